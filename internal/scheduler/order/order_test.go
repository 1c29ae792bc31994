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

func TestOrderIsPriorityThenStandingThenAgeThenUID(t *testing.T) {
	epoch := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	newPod := func(uid types.UID, created time.Time) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: uid, CreationTimestamp: metav1.NewTime(created)}}
	}
	late := epoch.Add(time.Hour)
	keys := []order.Key{
		{Priority: math.MaxInt32, Since: late, TieBreak: "z"},
		{Standing: order.PartlyBound, Since: late, TieBreak: "z"},
		order.KeyOf(newPod("z", epoch), epoch),
		// Being seen late costs a pod less than a second.
		order.KeyOf(newPod("a", epoch), late),
		{Since: epoch.Add(time.Second), TieBreak: "a"},
		{Since: epoch.Add(time.Second), TieBreak: "b"},
		{Standing: order.Surplus, Since: epoch, TieBreak: "a"},
		{Priority: math.MinInt32, Standing: order.PartlyBound},
	}
	for i, a := range keys {
		for j, b := range keys {
			if before := order.ByAge(a, b) < 0; before != (i < j) {
				t.Errorf("key %d before key %d: got %t", i, j, before)
			}
		}
	}
}
