package report

import (
	"reflect"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

func TestTheNextLeaderReadsBackAllThatIsStored(t *testing.T) {
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0) }
	id := gang.ID{Ref: gang.Ref{Kind: "PodGroup", Namespace: "team", Name: "job"}, UID: "job"}
	requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}
	want := queue.Durable{
		Period:        queue.Period{AgesUntil: at(1), HoldsUntil: at(2), GathersUntil: at(3), PausedUntil: at(4), Pauses: 5},
		Patience:      6 * time.Second,
		WaitingSince:  at(7),
		Turn:          at(15),
		Guarantee:     schedulingv1alpha1.GuaranteeWithin,
		HeldRoom:      true,
		AsksForMore:   true,
		BindRefusedAt: at(8),
		RunsAtLimit:   queue.RunsAtLimit{Owner: "job", Count: 3},
		Eviction:      &queue.EvictionRecord{Preemptor: id, Cause: rights.Deadlocked, CreatedUntil: at(9), BoundUntil: at(10)},
		Holds: []*hold.Hold{
			{Purpose: hold.Repair, Group: gang.Ref{Name: "workers"}, Pod: gang.Requesting(requests, "team", "lost", "a", 0), Until: at(11)},
			{Purpose: hold.MinResources, Pod: hold.UnusedResourcesPod(id, requests, "b", 0), Until: at(12)},
		},
		Loans: []hold.Loan{{Borrower: id, Granted: at(13), Start: at(13), Length: 14 * time.Second, Surplus: true}},
	}
	// A field that is added has to be added above, and so has to be stored.
	for field, value := range reflect.ValueOf(want).Fields() {
		if value.IsZero() {
			t.Errorf("the test does not set %s", field.Name)
		}
	}
	status := statusOf(id, &want)
	status.Reason = schedulingv1alpha1.ReasonReserving
	got := durableOf(id, status)
	if diff := gocmp.Diff(want, got, cmpopts.EquateComparable(gang.Shape{})); diff != "" {
		t.Error(diff)
	}
}

func TestAStatusListsTheHoldsOfEveryStoredPurposeAndNoOthers(t *testing.T) {
	for _, purpose := range hold.Purposes() {
		h := &hold.Hold{Purpose: purpose, Pod: gang.Requesting(nil, "team", "pod", "n", 0), Until: time.Unix(1, 0)}
		restored := durableOf(gang.ID{}, statusOf(gang.ID{}, &queue.Durable{Holds: []*hold.Hold{h}}))
		if isListed := len(restored.Holds) > 0; isListed != purpose.Stored() {
			t.Errorf("a hold for %s is listed: %t", purpose, isListed)
		}
	}
}
