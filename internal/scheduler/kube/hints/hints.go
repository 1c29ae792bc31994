// Package hints asks the plugins' queueing hints whether a change in the cluster could help a gang that they have refused.
package hints

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Hint is one plugin's way to tell whether an event can help a pod that it has refused.
type Hint struct {
	Plugin  string
	profile string
	fwk.ClusterEventWithHint
}

// Urgency says what event means to a sleeping gang that the hint's plugin has refused. The scheduler's cache must have the event already.
func (h Hint) Urgency(logger klog.Logger, wakeup *plan.Wakeup, event ClusterEvent) plan.Urgency {
	urgency := plan.Now
	left := event.vacated()
	freesRoom := left != nil || event.deallocates()
	if freesRoom && wakeup.Filter != nil {
		urgency = wakeup.Filter.PodLeft(h.Plugin, left)
	}
	// Most gangs of a backlog are still short of room, and then the plugin need not be asked.
	if urgency > plan.Later && !slices.ContainsFunc(wakeup.HintPods, func(pod *corev1.Pod) bool { return h.helps(logger, pod, event) }) {
		return plan.Never
	}
	return urgency
}

// helps reports whether event could make the plugin accept pod.
func (h Hint) helps(logger klog.Logger, pod *corev1.Pod, event ClusterEvent) bool {
	if pod.Spec.SchedulerName != h.profile {
		return false
	}
	if h.QueueingHintFn == nil {
		return true
	}
	verdict, err := h.QueueingHintFn(logger, pod, event.Old, event.New)
	return err != nil || verdict == fwk.Queue
}

// Hints are the queueing hints of every plugin, so that a gang wakes when its member would have.
// They are not safe for concurrent use.
type Hints struct {
	all     []Hint
	byEvent map[fwk.ClusterEvent][]Hint
}

// New collects the hints of all profiles.
func New(ctx context.Context, profiles map[string]framework.Framework) (*Hints, error) {
	h := &Hints{byEvent: map[fwk.ClusterEvent][]Hint{}}
	for profile, fw := range profiles {
		for _, plugin := range fw.EnqueueExtensions() {
			events, err := plugin.EventsToRegister(ctx)
			if err != nil {
				return nil, fmt.Errorf("list the events of plugin %s: %w", plugin.Name(), err)
			}
			for _, event := range append(events, missingEvents(plugin)...) {
				h.all = append(h.all, Hint{plugin.Name(), profile, event})
			}
		}
	}
	return h, nil
}

// missingEvents returns the events that can help a pod which plugin has refused, and that it does not register.
// kube-scheduler leaves such pods to its retry every five minutes.
func missingEvents(plugin fwk.Plugin) (events []fwk.ClusterEventWithHint) {
	if _, reserves := plugin.(fwk.ReservePlugin); reserves && plugin.Name() != configv1.PluginName {
		events = append(events, fwk.ClusterEventWithHint{Event: unreserved})
	}
	switch plugin.Name() {
	case names.InterPodAffinity:
		events = append(events, fwk.ClusterEventWithHint{Event: namespaceRelabelled})
	case names.NodeVolumeLimits:
		events = append(events,
			fwk.ClusterEventWithHint{Event: fwk.ClusterEvent{Resource: fwk.CSINode, ActionType: fwk.Update}, QueueingHintFn: driverArrived},
			fwk.ClusterEventWithHint{Event: fwk.ClusterEvent{Resource: fwk.CSIDriver, ActionType: fwk.Update | fwk.Delete}})
	}
	return events
}

// driverArrived is the hint for a pod that waits for its CSI driver. The plugin's own looks only at the limits of volumes.
func driverArrived(_ klog.Logger, _ *corev1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
	old, _ := oldObj.(*storagev1.CSINode)
	node, _ := newObj.(*storagev1.CSINode)
	if old == nil || node == nil || !equality.Semantic.DeepEqual(old.Spec.Drivers, node.Spec.Drivers) {
		return fwk.Queue, nil
	}
	return fwk.QueueSkip, nil
}

// For returns the hints that are registered for event.
func (h *Hints) For(event ClusterEvent) []Hint {
	found, known := h.byEvent[event.Type]
	if !known {
		for _, hint := range h.all {
			if framework.MatchClusterEvents(hint.Event, event.Type) {
				found = append(found, hint)
			}
		}
		h.byEvent[event.Type] = found
	}
	return found
}
