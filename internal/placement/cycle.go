package placement

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
)

// cycle is one pod after PreFilter.
type cycle struct {
	*profile
	pod   *corev1.Pod
	state fwk.CycleState
	// status is the verdict of PreFilter.
	status *fwk.Status
	// ranked is set if placing a member changes the score of no node but its own. One ranking of the
	// nodes then serves the whole shape.
	ranked bool
	// local is set if, besides, only local filters care about the pod. A verdict on a node then
	// stands until that node changes, and is the same for every pod of the shape.
	local bool
}

func (p *profile) begin(ctx context.Context, pod *corev1.Pod) *cycle {
	c := &cycle{profile: p, pod: pod, state: framework.NewCycleState()}
	var result *fwk.PreFilterResult
	result, c.status, _ = p.RunPreFilterPlugins(ctx, c.state, pod)
	c.ranked = c.status.IsSuccess() && p.known && result.AllNodes() &&
		!prefersNeighbours(pod) && !p.prefersDevices(pod) && !p.prefersVolumes(pod) &&
		!slices.ContainsFunc(p.Extenders(), func(e fwk.Extender) bool { return e.IsInterested(pod) })
	c.local = c.ranked && c.state.GetSkipFilterPlugins().IsSuperset(p.remoteFilters)
	return c
}

// localState returns a state with which only the local filters run.
func (c *cycle) localState() fwk.CycleState {
	if c.local {
		return c.state
	}
	state := c.state.Clone()
	state.SetSkipFilterPlugins(c.remoteFilters.Union(state.GetSkipFilterPlugins()))
	return state
}

func prefersNeighbours(pod *corev1.Pod) bool {
	if a := pod.Spec.Affinity; a != nil &&
		(a.PodAffinity != nil && len(a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
			a.PodAntiAffinity != nil && len(a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0) {
		return true
	}
	return slices.ContainsFunc(pod.Spec.TopologySpreadConstraints,
		func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == corev1.ScheduleAnyway })
}

// prefersDevices is true if a claim lists alternatives, by which nodes are then scored.
func (p *profile) prefersDevices(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.ResourceClaims, func(ref corev1.PodResourceClaim) bool {
		claim := p.claim(pod, ref)
		return claim != nil && slices.ContainsFunc(claim.Spec.Devices.Requests,
			func(r resourcev1.DeviceRequest) bool { return len(r.FirstAvailable) > 0 })
	})
}

// prefersVolumes is true if a volume is still to be chosen, by which nodes are then scored.
func (p *profile) prefersVolumes(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		if v.PersistentVolumeClaim == nil {
			return v.Ephemeral != nil
		}
		claim, err := p.volumeClaims.PersistentVolumeClaims(pod.Namespace).Get(v.PersistentVolumeClaim.ClaimName)
		return err != nil || claim.Spec.VolumeName == ""
	})
}

// claim returns one of pod's claims, or nil if it does not exist yet.
func (p *profile) claim(pod *corev1.Pod, ref corev1.PodResourceClaim) *resourcev1.ResourceClaim {
	name, _, err := resourceclaim.Name(pod, &ref)
	if err != nil || name == nil || p.SharedDRAManager() == nil {
		return nil
	}
	claim, _ := p.SharedDRAManager().ResourceClaims().Get(pod.Namespace, *name)
	return claim
}

// admit asks the plugins that would have kept pod out of the scheduler's queue.
func (p *profile) admit(ctx context.Context, pod *corev1.Pod) *fwk.Status {
	for _, plugin := range p.PreEnqueuePlugins() {
		if name := plugin.Name(); name != configv1.PluginName && name != names.DefaultPreemption {
			if status := plugin.PreEnqueue(ctx, pod); !status.IsSuccess() {
				return fwk.NewStatus(status.Code(), status.Reasons()...).WithPlugin(name)
			}
		}
	}
	return nil
}

// Confirm runs a member's real cycle against its planned node, which it returns if it still exists.
// It fills state for Reserve and PreBind.
func (p *Planner) Confirm(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, name string) (*corev1.Node, *fwk.Status) {
	fw := p.profiles[pod.Spec.SchedulerName]
	node, err := p.snapshot.Get(name)
	if err != nil {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, fmt.Sprintf("node %s is gone", name))
	}
	result, status, _ := fw.RunPreFilterPlugins(ctx, state, pod)
	switch {
	case !status.IsSuccess():
	case !result.AllNodes() && !result.NodeNames.Has(name):
		status = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, fmt.Sprintf("node %s is ruled out", name))
	default:
		status = fw.RunFilterPluginsWithNominatedPods(ctx, state, pod, node)
	}
	return node.Node(), status
}
