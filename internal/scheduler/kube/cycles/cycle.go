package cycles

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/dra"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/draplugin"
)

// Cycle is a scheduling cycle that the planner runs for one pod, after its PreFilter.
type Cycle struct {
	Profile *Profile
	Pod     *corev1.Pod
	// Status is the verdict of PreFilter. Unless that is success, no other plugin can be asked.
	Status *fwk.Status
	// Ranked is set if placing the pod changes the score of no node but its own. One ranking of the
	// nodes then serves every pod of its shape.
	Ranked bool
	// Local is set if, besides, only local filters care about the pod. A verdict on a node then stands
	// until that node changes, and is the same for every pod of its shape.
	Local bool
	// Fence is nil unless the pod's Team or a reservation closes some nodes to it. Its verdicts then need not hold for other gangs' pods.
	// It is asked before the plugins, the first of which to refuse would say that pods could leave.
	Fence Fence

	state   fwk.CycleState
	devices *draplugin.Planned
	// withoutStandIns, unless nil, runs the neighbour plugins as if no room were held.
	withoutStandIns fwk.CycleState
	// readLabels is set by StartFollowing.
	readLabels sets.Set[string]
}

// Scope is what a cycle has to know of its plan, besides the snapshot.
type Scope struct {
	Devices *dra.Picture
	Fence   Fence
}

// newCycle passes nodeByNode on to [draplugin.BeginPlanned].
func (p *Profile) newCycle(pod *corev1.Pod, scope Scope, nodeByNode bool) *Cycle {
	state := framework.NewCycleState()
	return &Cycle{Profile: p, Pod: pod, Fence: scope.Fence, state: state, devices: draplugin.BeginPlanned(state, scope.Devices, nodeByNode)}
}

// Begin runs PreFilter for pod, on the snapshot as it is now.
//
// standIns are the pods on the snapshot that only stand in for held room. They can repel pod, but must not
// satisfy its affinity or even out its spread, because they may never come. So a node has to pass both with
// them and without, as kube-scheduler has it for nominated pods.
//
// Filter follows the changes to devices that come after this.
func (p *Profile) Begin(ctx context.Context, pod *corev1.Pod, standIns []PodInfo, scope Scope) *Cycle {
	c := p.newCycle(pod, scope, true)
	var result *fwk.PreFilterResult
	result, c.Status, _ = p.framework.RunPreFilterPlugins(ctx, c.state, pod)
	c.Ranked = c.Status.IsSuccess() && p.Known && result.AllNodes() && !p.scoresDependOnOthers(pod)
	c.Local = c.Ranked && c.state.GetSkipFilterPlugins().IsSuperset(p.remoteFilters)
	if c.Status.IsSuccess() && len(standIns) > 0 && NeedsNeighbours(pod) {
		c.leaveOut(ctx, standIns)
	}
	return c
}

// NeedsNeighbours reports whether other pods can make a node acceptable to pod that would not be without them.
func NeedsNeighbours(pod *corev1.Pod) bool {
	a := pod.Spec.Affinity
	hasAffinity := a != nil && a.PodAffinity != nil && len(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0
	return hasAffinity || MustSpread(pod)
}

// MustSpread reports whether pod has a topology spread constraint that can refuse a node.
func MustSpread(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.TopologySpreadConstraints,
		func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == corev1.DoNotSchedule })
}

func (c *Cycle) leaveOut(ctx context.Context, standIns []PodInfo) {
	c.withoutStandIns = c.state.Clone()
	others := localFilters.Union(c.Profile.remoteFilters).Difference(neighbourPlugins)
	c.withoutStandIns.SetSkipFilterPlugins(others.Union(c.state.GetSkipFilterPlugins()))
	for _, standIn := range standIns {
		node, _ := c.Profile.cluster.Node(standIn.GetPod().Spec.NodeName)
		if status := c.Profile.framework.RunPreFilterExtensionRemovePod(ctx, c.withoutStandIns, c.Pod, standIn, node); !status.IsSuccess() {
			c.Status = status
			c.Ranked = false
		}
	}
}

// Filter runs every filter on one node.
func (c *Cycle) Filter(ctx context.Context, node fwk.NodeInfo) *fwk.Status {
	if status := c.Fence.Filter(node.Node()); status != nil {
		return status
	}
	status := c.Profile.framework.RunFilterPluginsWithNominatedPods(ctx, c.state, c.Pod, node)
	if !status.IsSuccess() {
		return status
	}
	return c.FilterWithoutStandIns(ctx, node)
}

// FilterWithoutStandIns is the part of Filter that kube-scheduler's own search does not have.
func (c *Cycle) FilterWithoutStandIns(ctx context.Context, node fwk.NodeInfo) *fwk.Status {
	if c.withoutStandIns == nil {
		return nil
	}
	return c.Profile.framework.RunFilterPlugins(ctx, c.withoutStandIns, c.Pod, node)
}

// LocalFilter returns a function that runs only the local filters. It stays valid after the cycle,
// and be used on nodes that are not in the snapshot.
func (c *Cycle) LocalFilter() func(context.Context, fwk.NodeInfo) *fwk.Status {
	fw := c.Profile.framework
	pod := c.Pod
	state := c.state.Clone()
	// A filter that outlives the plan must not keep the plan's picture of all devices alive.
	draplugin.ForgetPlanned(state)
	state.SetSkipFilterPlugins(c.Profile.remoteFilters.Union(state.GetSkipFilterPlugins()))
	fence := c.Fence
	return c.Profile.cluster.withoutClassless(pod, func(ctx context.Context, node fwk.NodeInfo) *fwk.Status {
		if status := fence.Filter(node.Node()); status != nil {
			return status
		}
		return fw.RunFilterPlugins(ctx, state, pod, node)
	})
}

// NoteAdded tells the plugins of a pod that has been put on node since PreFilter.
func (c *Cycle) NoteAdded(ctx context.Context, pod fwk.PodInfo, node fwk.NodeInfo) *fwk.Status {
	return c.note(func(state fwk.CycleState) *fwk.Status {
		return c.Profile.framework.RunPreFilterExtensionAddPod(ctx, state, c.Pod, pod, node)
	})
}

// NoteRemoved tells the plugins of a pod that has been taken off node since PreFilter.
func (c *Cycle) NoteRemoved(ctx context.Context, pod fwk.PodInfo, node fwk.NodeInfo) *fwk.Status {
	return c.note(func(state fwk.CycleState) *fwk.Status {
		return c.Profile.framework.RunPreFilterExtensionRemovePod(ctx, state, c.Pod, pod, node)
	})
}

func (c *Cycle) note(tell func(fwk.CycleState) *fwk.Status) *fwk.Status {
	if c.Local {
		return nil
	}
	status := tell(c.state)
	if status.IsSuccess() && c.withoutStandIns != nil {
		return tell(c.withoutStandIns)
	}
	return status
}

// Reserve takes the pod's volumes and devices on a node, in memory. undo gives them back, and must
// be called even if Reserve fails.
func (c *Cycle) Reserve(ctx context.Context, node string) (status *fwk.Status, undo func()) {
	fw := c.Profile.framework
	assigned := gang.Assigned(c.Pod, node)
	return fw.RunReservePluginsReserve(ctx, c.state, assigned, node), func() { fw.RunReservePluginsUnreserve(ctx, c.state, assigned, node) }
}

// Devices returns the DRA devices that Reserve has taken.
func (c *Cycle) Devices() []hold.Device { return c.devices.Devices() }
