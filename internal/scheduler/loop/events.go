package loop

import (
	"time"

	"k8s.io/klog/v2"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

// ClusterChange tells a queue of something that the scheduler's cache has already. It may be called twice.
type ClusterChange func(q *queue.Queue, now time.Time)

// Observe shows a change to the gangs that sleep. If a plan is under way and fails, its gang is shown the change afterwards.
func (l *Loop) Observe(change ClusterChange, now time.Time) {
	if l.planning {
		l.missed = append(l.missed, change)
	}
	change(l.Queue, now)
}

// ChangeOf returns the change that a cluster event stands for. It wakes the gangs that the plugins' hints say it could help.
func ChangeOf(logger klog.Logger, all *hints.Hints, event hints.ClusterEvent) ClusterChange {
	return func(q *queue.Queue, now time.Time) {
		if node := event.DeletedNode(); node != nil {
			q.Nodes.Remove(func(name string) bool { return name == node.Name }, now)
		}
		if node := event.AddedNode(); node != nil {
			q.Nodes.Add(node.Name, now)
		}
		if event.ShrinksNode() {
			q.Nodes.Shrunk(now)
		}
		for _, hint := range all.For(event) {
			q.Wake(hint.Plugin, func(w *plan.Wakeup) plan.Urgency { return hint.Urgency(logger, w, event) })
		}
	}
}
