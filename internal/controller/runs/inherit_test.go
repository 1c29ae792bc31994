package runs

import (
	"slices"
	"testing"
	"time"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

func TestInheritedRunsAreKeptOnceAndInOrder(t *testing.T) {
	ended := func(seconds ...int64) *Journal {
		j := newJournal("team", NewClaims())
		for _, second := range seconds {
			at := stamp(time.Unix(second, 0))
			j.runs = append(j.runs, schedulingv1alpha1.Run{QueuedTime: *at, EndTime: at})
		}
		return j
	}
	next := ended()
	// It waits since the second in which the last of the others did.
	next.begin(time.Unix(12, 0))
	stored := func() []schedulingv1alpha1.Run { return next.Status(func() []Expected { return nil }).Runs }
	formers := []*Journal{ended(11, 12), ended(1, 2, 3, 4, 5, 6, 7, 8, 9, 10)}
	for _, former := range formers {
		if former.IsKeptIn(stored()) {
			t.Error("runs count as kept before they are inherited")
		}
		next.Inherit(former)
	}
	for _, former := range formers {
		if next.Inherit(former); !former.IsKeptIn(stored()) {
			t.Error("inherited runs do not count as kept")
		}
	}
	var got []int64
	for _, run := range stored() {
		got = append(got, run.QueuedTime.Unix())
	}
	if want := []int64{4, 5, 6, 7, 8, 9, 10, 11, 12, 12}; !slices.Equal(got, want) || !next.waits() {
		t.Errorf("the runs were queued at %v, want %v and a last one that waits", got, want)
	}
}

// KubeRay can make the pods of an evicted cluster again before it deletes that cluster.
func TestAWaitThatGoesOnInAnotherGangIsNotInherited(t *testing.T) {
	at := stamp(time.Unix(10, 0))
	preempted := schedulingv1alpha1.Run{QueuedTime: *at, StartTime: at, EndTime: at, Reason: schedulingv1alpha1.RunPreempted}
	stopped := Terms{Workload: &schedulingv1alpha1.Workload{Stopped: &schedulingv1alpha1.Stop{Message: workload.BetweenClusters}}}
	for reason, inherited := range map[schedulingv1alpha1.RunEndReason]int{schedulingv1alpha1.RunDeleted: 1, schedulingv1alpha1.RunSuspended: 2} {
		former := newJournal("team", NewClaims())
		former.runs = []schedulingv1alpha1.Run{preempted, {QueuedTime: *at, EndTime: at, Reason: reason}}
		if !former.Close(stopped, at.Time) {
			t.Fatal("a stopped gang without members was not closed")
		}
		next := newJournal("team", NewClaims())
		next.Inherit(former)
		if len(next.runs) != inherited {
			t.Errorf("after a wait that ended as %s, the runs are %+v, want %d", reason, next.runs, inherited)
		}
	}
}
