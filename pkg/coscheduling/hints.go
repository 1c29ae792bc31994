package coscheduling

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// nodeShrinks are the changes after which a node may take less than it did. Each can go the other way too.
const nodeShrinks = fwk.Delete | fwk.UpdateNodeAllocatable | fwk.UpdateNodeLabel | fwk.UpdateNodeTaint

var nodeDelete = fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Delete}

// event is a change in the cluster, as the scheduler shows it to its queue. The scheduler's cache has it already.
type event struct {
	kind     fwk.ClusterEvent
	old, obj any
}

// hint is one plugin's way to tell whether an event can help a pod that it refused.
type hint struct {
	fwk.ClusterEventWithHint
	profile, plugin string
}

// hints are the queueing hints of every plugin, so a gang wakes exactly when its member would have.
type hints struct {
	all     []hint
	byEvent map[fwk.ClusterEvent][]hint
}

func (h *hints) add(ctx context.Context, fw framework.Framework) error {
	h.byEvent = map[fwk.ClusterEvent][]hint{}
	for _, plugin := range fw.EnqueueExtensions() {
		events, err := plugin.EventsToRegister(ctx)
		if err != nil {
			return fmt.Errorf("list the events of plugin %s: %w", plugin.Name(), err)
		}
		for _, ev := range events {
			h.all = append(h.all, hint{ev, fw.ProfileName(), plugin.Name()})
		}
	}
	return nil
}

func (h *hints) matching(kind fwk.ClusterEvent) []hint {
	found, known := h.byEvent[kind]
	if !known {
		for _, hint := range h.all {
			if framework.MatchClusterEvents(hint.Event, kind) {
				found = append(found, hint)
			}
		}
		h.byEvent[kind] = found
	}
	return found
}

// observe wakes the gangs that ev could help.
func (e *engine) observe(ev event) {
	// The scheduler takes a cleared nomination for freed room. A member's only mirrors a hold.
	if pod, ok := ev.old.(*corev1.Pod); ok && pod.Spec.NodeName == "" && isMember(pod) {
		return
	}
	e.apply(func(s *gang.State, _ time.Time) {
		if e.planning {
			e.unseen = append(e.unseen, ev)
		}
		e.wake(s, ev)
	})
}

func (e *engine) wake(s *gang.State, ev event) {
	if ev.kind.Resource == fwk.Node && ev.kind.ActionType&nodeShrinks != 0 {
		s.Replan()
	}
	for _, h := range e.hints.matching(ev.kind) {
		s.Wake(h.plugin, func(member *corev1.Pod) bool {
			if member.Spec.SchedulerName != h.profile {
				return false
			}
			if h.QueueingHintFn == nil {
				return true
			}
			verdict, err := h.QueueingHintFn(e.logger, member, ev.old, ev.obj)
			return err != nil || verdict == fwk.Queue
		})
	}
}
