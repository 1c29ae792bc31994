package order_test

import (
	"math"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
)

func TestOrderIsGuaranteeThenPriorityThenStandingThenTurn(t *testing.T) {
	epoch := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	newPod := func(uid types.UID, created time.Time) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: uid, CreationTimestamp: metav1.NewTime(created)}}
	}
	late := epoch.Add(time.Hour)
	keys := []order.Key{
		{Priority: order.SystemCritical, Since: late, TieBreak: "z"},
		{Priority: math.MinInt32, Share: order.Share{Guarantee: "a", Turn: late}},
		{Priority: order.SystemCritical - 1, Since: late, TieBreak: "z"},
		{Standing: order.PartlyBound, Since: late, TieBreak: "z"},
		{Since: late, Share: order.Share{HoldsSince: epoch, Turn: late.Add(time.Hour)}},
		{Since: late, Share: order.Share{HoldsSince: late, Turn: late}},
		order.KeyOf(newPod("z", epoch), epoch),
		// Being seen late costs a pod less than a second.
		order.KeyOf(newPod("a", epoch), late),
		{Since: epoch.Add(time.Minute), Share: order.Share{Turn: epoch.Add(time.Minute)}},
		{Since: epoch, TieBreak: "z", Share: order.Share{Turn: late}},
		{Since: epoch.Add(time.Second), TieBreak: "a", Share: order.Share{Turn: late}},
		{Since: epoch.Add(time.Second), TieBreak: "b", Share: order.Share{Turn: late}},
		{Standing: order.Surplus, Since: epoch, TieBreak: "a"},
		{Priority: math.MinInt32, Standing: order.PartlyBound},
	}
	for i, a := range keys {
		for j, b := range keys {
			if before := order.ByTurn(a, b) < 0; before != (i < j) {
				t.Errorf("key %d before key %d: got %t", i, j, before)
			}
		}
	}
}

func TestNoPriorityOutranksAnotherTeamsGuarantee(t *testing.T) {
	key := func(team string, priority int32) order.Key {
		return order.Key{Priority: priority, Share: order.Share{Guarantee: team}}
	}
	for _, tc := range []struct {
		a, b order.Key
		want bool
	}{
		{key("", 1), key("", 0), true},
		{key("a", 0), key("", 1), true},
		{key("", 1), key("a", 0), false},
		{key("a", 1), key("a", 0), true},
		{key("b", 1), key("a", 0), false},
		{key("a", 0), key("a", 0), false},
		{key("", order.SystemCritical), key("a", 0), true},
		{key("a", 0), key("", order.SystemCritical), false},
	} {
		if got := order.Ranking(order.ByTurn).Outranks(tc.a, tc.b); got != tc.want {
			t.Errorf("%+v outranks %+v: got %t", tc.a, tc.b, got)
		}
	}
}
