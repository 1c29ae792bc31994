package coscheduling

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/placement"
)

// nodeShrinks are the changes after which a node may take less than it did. Each can go the other way too.
const nodeShrinks = fwk.Delete | fwk.UpdateNodeAllocatable | fwk.UpdateNodeLabel | fwk.UpdateNodeTaint

// podShrinks are the changes after which a pod takes less of its node.
const podShrinks = fwk.Delete | fwk.UpdatePodScaleDown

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
	var vacancy *placement.Vacancy
	if pod, ok := ev.old.(*corev1.Pod); ok && ev.kind.Resource == fwk.AssignedPod && ev.kind.ActionType&podShrinks != 0 {
		vacancy = e.planner.Vacancy(pod)
	}
	for _, h := range e.hints.matching(ev.kind) {
		s.Wake(h.plugin, func(key gang.Key, members []*corev1.Pod) gang.Urgency {
			if !slices.ContainsFunc(members, func(member *corev1.Pod) bool { return h.helps(e.logger, member, ev) }) {
				return gang.Never
			}
			// To the hints, every pod that ends anywhere could help.
			if watch := e.watches[key]; watch != nil && vacancy != nil {
				return watch.Judge(e.ctx, h.plugin, vacancy)
			}
			return gang.Now
		})
	}
}

func (h hint) helps(logger klog.Logger, member *corev1.Pod, ev event) bool {
	if member.Spec.SchedulerName != h.profile {
		return false
	}
	if h.QueueingHintFn == nil {
		return true
	}
	verdict, err := h.QueueingHintFn(logger, member, ev.old, ev.obj)
	return err != nil || verdict == fwk.Queue
}
