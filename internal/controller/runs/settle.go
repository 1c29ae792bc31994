package runs

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// teardown is how soon after a run its pending members have to go, for them to have made no run of their own.
const teardown = 3 * time.Second

// replacement is how soon after the last pending member was deleted another has to come, for the wait to go on.
// A controller that restarts a workload often makes some pods twice.
const replacement = time.Minute

// Settle ends the run that is over, and begins one if members wait. It is called after any change of the terms.
func (j *Journal) Settle(terms Terms, now time.Time) {
	if j.bound.members > 0 {
		return
	}
	wasOpen := j.open() != nil
	if wasOpen && j.isOver(terms, now) {
		j.end(terms, now)
	}
	switch last := j.last(); {
	case j.open() != nil:
		// The workload may be resumed before its pods have gone.
		if stop := terms.stop(); stop != nil && stop.Reason == schedulingv1alpha1.StopSuspended {
			j.cause = j.loss().withVerdict(terms.Workload)
		}
	case terms.stop() != nil:
		if last != nil {
			backdate(last, terms.stop())
			// The pods' deletion can be seen before the workload's word on it.
			j.cause = endingIn(last).withVerdict(terms.Workload)
			j.cause.storeIn(last)
		}
	case j.waiting.members == 0:
	case j.retries > 0 && j.goesOn(j.waiting.members, terms):
		// Nothing had said that more pods would come.
		last.EndTime = nil
		Ending{}.storeIn(last)
	default:
		leftover := wasOpen && !endingIn(last).isImposed() && j.waitingSince.Before(last.EndTime.Time)
		j.begin(j.waitingSince)
		j.leftover = leftover
		j.raise()
	}
}

// backdate lets a run whose members went unseen end when its workload stopped, and not when the controller came back.
func backdate(run *schedulingv1alpha1.Run, stop *schedulingv1alpha1.Stop) {
	if run.Reason == schedulingv1alpha1.RunEndUnknown && stop.Time.Before(run.EndTime) && run.LastBindTime.Before(stop.Time) {
		run.EndTime = stamp(stop.Time.Time)
	}
}

// isOver is for an open run that has no member bound.
func (j *Journal) isOver(terms Terms, now time.Time) bool {
	waits := j.waiting.members > 0 && terms.stop() == nil
	if j.waits() {
		return !waits
	}
	// A gang that is back in line does not wait for the last of its old members to stop.
	isStopping := j.stopping.Len() > 0 && !now.After(j.stuckAt) && !waits
	return !isStopping && !j.goesOn(j.waiting.members, terms)
}

// Due returns when the open run ends if nothing changes, or zero.
func (j *Journal) Due() time.Time {
	if j.open() == nil || j.bound.members > 0 || j.stopping.Len() == 0 {
		return time.Time{}
	}
	return j.stuckAt.Add(time.Second)
}

// begin opens a run for members that wait since the given time. Those that replace pending members go on with their wait.
func (j *Journal) begin(queued time.Time) {
	if last := j.last(); isAbandonedWait(last) && queued.Sub(last.EndTime.Time) <= replacement {
		queued = last.QueuedTime.Time
		j.dropLast()
	}
	j.runs = append(j.runs, schedulingv1alpha1.Run{})
	j.runs = slices.Delete(j.runs, 0, max(len(j.runs)-schedulingv1alpha1.MaxRuns-1, 0))
	j.last().QueuedTime = *stamp(gang.Latest(queued, j.previousEnd()))
	j.course = newCourse()
}

func (j *Journal) end(terms Terms, now time.Time) {
	run := j.open()
	at := j.lastEnd
	switch stop := terms.stop(); {
	case j.stopping.Len() > 0:
		at = gang.Latest(at, gang.Earliest(j.stuckAt, now))
	case stop != nil && (at.IsZero() || j.waits() && j.waiting.members > 0):
		at = gang.Earliest(gang.TimeOf(stop.Time), now)
	case at.IsZero():
		at = now
	}
	if j.waits() && j.leftover && at.Sub(run.QueuedTime.Time) < teardown {
		j.dropLast()
		return
	}
	j.ending(run.StartTime != nil, terms).storeIn(run)
	for _, earlier := range []*metav1.Time{&run.QueuedTime, run.StartTime, run.LastBindTime} {
		at = gang.Latest(at, gang.TimeOf(earlier))
	}
	run.EndTime = stamp(at)
}

// isAbandonedWait is true of a run that has ended before it started, only because its members have gone. run may be nil.
func isAbandonedWait(run *schedulingv1alpha1.Run) bool {
	return run != nil && run.StartTime == nil && run.EndTime != nil && endingIn(run).saysLittle()
}
