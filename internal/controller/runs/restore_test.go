package runs

import (
	"testing"
	"time"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

func TestRunThatStoppedUnseenEndsWithItsWorkload(t *testing.T) {
	started := time.Unix(1_000_000, 0)
	stopped := started.Add(time.Hour)
	back := started.Add(9 * time.Hour)
	past := Past{Root: &gang.Spec{}, Loss: Unexplained, Runs: []schedulingv1alpha1.Run{{QueuedTime: *stamp(started), StartTime: stamp(started), LastBindTime: stamp(started)}}}
	j := Restore(past, NewClaims(), Terms{}, back)

	// The group is stopped only once the controller is back.
	stop := &schedulingv1alpha1.Stop{Reason: schedulingv1alpha1.StopSuspended, Time: stamp(stopped)}
	j.Settle(Terms{Workload: &schedulingv1alpha1.Workload{Stopped: stop}}, back)
	if run := j.last(); run.Reason != schedulingv1alpha1.RunSuspended || !run.EndTime.Equal(stop.Time) {
		t.Errorf("the run is %+v, and should have been suspended at %v", run, stopped)
	}
}
