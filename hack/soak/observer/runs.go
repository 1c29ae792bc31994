package observer

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// runSkew allows for a run's times that are the controller's own, where the pods have none.
const runSkew = 2 * time.Second

// hasWrongRuns compares the runs in the status of a gang's root with each other, and with its pods.
func hasWrongRuns(_ *world, g *gang, _ time.Time) string {
	var runs []schedulingv1alpha1.Run
	var workload *schedulingv1alpha1.Workload
	switch {
	case g.kind == "" || g.undefined:
		return ""
	case g.gangGroup != nil:
		runs = g.gangGroup.Status.Runs
		workload = g.gangGroup.Spec.Workload
	case len(g.podGroups) == 1:
		runs = g.podGroups[0].Status.Runs
		workload = g.podGroups[0].Spec.Workload
	case len(g.stoppedGroups) == 1:
		runs = g.stoppedGroups[0].Status.Runs
		workload = g.stoppedGroups[0].Spec.Workload
	default:
		return ""
	}
	mayBeBetweenPods := g.kind == kindJob && (workload == nil || workload.Stopped == nil)
	return cmp.Or(disorderIn(runs), splitWaitIn(runs), g.wrongInLastRun(runs, mayBeBetweenPods), g.bindOutside(runs))
}

func (g *gang) wrongInLastRun(runs []schedulingv1alpha1.Run, mayBeBetweenPods bool) string {
	if len(runs) == 0 || runs[len(runs)-1].EndTime != nil {
		if g.has(active) || g.has(waits) && g.minimum > 0 {
			return "it had members that waited or were bound, and no open run"
		}
		return ""
	}
	switch open := runs[len(runs)-1]; {
	case g.has(active) && open.StartTime == nil:
		return "it had bound members, and its run had not started"
	case int(open.Members) < g.count(active):
		return fmt.Sprintf("it had %d bound members, and its run %d at most", g.count(active), open.Members)
	case !g.has(notEnded) && !mayBeBetweenPods:
		return "it had an open run, and no member that waited or took room"
	}
	return ""
}

// bindOutside leaves out the binds from before the oldest run that is kept.
func (g *gang) bindOutside(runs []schedulingv1alpha1.Run) string {
	for _, pod := range g.pods {
		if at := boundAt(pod); len(runs) > 0 && at.After(runs[0].QueuedTime.Time) && !slices.ContainsFunc(runs, covers(at)) {
			return fmt.Sprintf("%s was bound at %s, outside its runs", pod.Name, at.Format(time.TimeOnly))
		}
	}
	return ""
}

// disorderIn requires that each run has ended, with a reason, before the next was queued.
func disorderIn(runs []schedulingv1alpha1.Run) string {
	var last time.Time
	for i, run := range runs {
		isOpen := run.EndTime == nil
		if isOpen != (run.Reason == "") || isOpen && i < len(runs)-1 {
			return fmt.Sprintf("run %d of %d had the reason %q and the end %v", i+1, len(runs), run.Reason, run.EndTime)
		}
		for _, at := range []*metav1.Time{&run.QueuedTime, run.StartTime, run.LastBindTime, run.EndTime} {
			if at == nil {
				continue
			}
			if at.Time.Before(last) {
				return fmt.Sprintf("the times of run %d were out of order", i+1)
			}
			last = at.Time
		}
	}
	return ""
}

// splitWaitIn requires that members which replace those that waited make no run of their own.
func splitWaitIn(runs []schedulingv1alpha1.Run) string {
	for i := 1; i < len(runs); i++ {
		earlier := runs[i-1]
		wasDeletedInLine := earlier.StartTime == nil && earlier.EndTime != nil && earlier.Reason == schedulingv1alpha1.RunDeleted
		if wasDeletedInLine && runs[i].QueuedTime.Sub(earlier.EndTime.Time) < time.Minute-runSkew {
			return fmt.Sprintf("runs %d and %d were one wait", i, i+1)
		}
	}
	return ""
}

// covers returns whether a bind at the given time is one of a run's.
func covers(at time.Time) func(schedulingv1alpha1.Run) bool {
	return func(run schedulingv1alpha1.Run) bool {
		return run.StartTime != nil && run.LastBindTime != nil && run.StartTime.Sub(at) <= runSkew && at.Sub(run.LastBindTime.Time) <= runSkew
	}
}

// boundAt returns zero for a pod that does not say when it was bound.
func boundAt(pod *corev1.Pod) time.Time {
	if _, c := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled); c != nil && c.Status == corev1.ConditionTrue {
		return c.LastTransitionTime.Time
	}
	return time.Time{}
}
