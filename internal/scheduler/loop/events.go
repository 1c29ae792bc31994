// Package loop is the way of a gang from the head of the queue to its binds.
package loop

import (
	"time"

	"k8s.io/klog/v2"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

// Wake tells q of a node that has come or gone, and wakes the gangs that event could help. The scheduler's cache must have the event already.
func Wake(logger klog.Logger, h *hints.Hints, q *queue.Queue, event hints.ClusterEvent, now time.Time) {
	if node := event.DeletedNode(); node != nil {
		q.StrandMembers(func(name string) bool { return name == node.Name }, now)
	}
	if node := event.AddedNode(); node != nil {
		q.AddNode(node.Name, now)
	}
	if event.ShrinksNode() {
		q.Replan(now)
	}
	for _, hint := range h.For(event) {
		q.Wake(hint.Plugin, func(w *plan.Wakeup) plan.Urgency { return hint.Urgency(logger, w, event) })
	}
}
