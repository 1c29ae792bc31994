package kubesched

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/plan"
	"github.com/lockstep-scheduler/lockstep/internal/queue"
)

// Wake tells q of a node that has come or gone, and wakes the gangs that event could help. The scheduler's cache must have the event already.
func (h *Hints) Wake(logger klog.Logger, q *queue.Queue, event Event, now time.Time) {
	if node, ok := event.Old.(*corev1.Node); ok && event.Kind == nodeDelete {
		q.StrandMembers(func(name string) bool { return name == node.Name }, now)
	}
	if node, ok := event.New.(*corev1.Node); ok && event.Kind.ActionType == fwk.Add {
		q.AddNode(node.Name, now)
	}
	if event.ShrinksNode() {
		q.Replan(now)
	}
	left := event.Vacated()
	freesRoom := left != nil || event.deallocates()
	for _, hint := range h.For(event) {
		q.Wake(hint.Plugin, func(w *plan.Wakeup) plan.Urgency {
			urgency := plan.Now
			if freesRoom && w.Filter != nil {
				urgency = w.Filter(hint.Plugin, left)
			}
			// Most gangs of a backlog are still short of room, and then the plugin need not be asked.
			if urgency > plan.Later && !slices.ContainsFunc(w.HintPods, func(pod *corev1.Pod) bool { return hint.Helps(logger, pod, event) }) {
				return plan.Never
			}
			return urgency
		})
	}
}
