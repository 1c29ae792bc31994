package runs

import (
	"slices"
	"time"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Close ends the open run of a stopped gang whose place another took at the given time. It reports false while members are still bound.
func (j *Journal) Close(terms Terms, replaced time.Time) bool {
	if terms.stop() == nil || j.bound.members > 0 {
		return false
	}
	if j.open() != nil {
		j.end(terms, replaced)
	}
	// The wait goes on in the other gang.
	for isAbandonedWait(j.last()) {
		j.dropLast()
	}
	return true
}

// Inherit takes the runs of a closed journal, as far as it lacks them.
func (j *Journal) Inherit(former *Journal) {
	j.runs = merge(former.runs, j.runs, schedulingv1alpha1.MaxRuns+1)
}

// IsKeptIn reports whether a status has the runs of a closed journal, or has no room for them.
func (j *Journal) IsKeptIn(stored []schedulingv1alpha1.Run) bool {
	return slices.EqualFunc(merge(j.runs, stored, schedulingv1alpha1.MaxRuns), stored, isSameRun)
}

// merge returns at most so many of the latest runs of both, each once. The earlier ones have all ended.
func merge(earlier, later []schedulingv1alpha1.Run, most int) []schedulingv1alpha1.Run {
	var ended, open []schedulingv1alpha1.Run
	for _, run := range earlier {
		if !slices.ContainsFunc(later, func(other schedulingv1alpha1.Run) bool { return isSameRun(run, other) }) {
			ended = append(ended, *run.DeepCopy())
		}
	}
	for _, run := range later {
		if run.EndTime == nil {
			open = append(open, run)
		} else {
			ended = append(ended, run)
		}
	}
	slices.SortStableFunc(ended, func(a, b schedulingv1alpha1.Run) int { return a.QueuedTime.Compare(b.QueuedTime.Time) })
	all := slices.Concat(ended, open)
	return all[max(len(all)-most, 0):]
}

// isSameRun leaves out when and why a run has ended, since a restarted controller may tell that otherwise.
func isSameRun(a, b schedulingv1alpha1.Run) bool {
	return a.QueuedTime.Equal(&b.QueuedTime) && gang.TimeOf(a.StartTime).Equal(gang.TimeOf(b.StartTime)) && (a.EndTime == nil) == (b.EndTime == nil)
}
