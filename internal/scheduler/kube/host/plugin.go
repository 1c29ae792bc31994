package host

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cyclestate"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
)

// plugin is Lockstep's part of one profile.
type plugin struct {
	scheduler *Scheduler
	handle    fwk.Handle
}

var _ interface {
	fwk.PreEnqueuePlugin
	fwk.QueueSortPlugin
	fwk.EnqueueExtensions
	fwk.SignPlugin
	fwk.PreFilterPlugin
	fwk.FilterPlugin
} = (*plugin)(nil)

// What the plugin keeps in a cycle's state. The cycle of a member has none of it, and at most a fence.
const (
	// claimantKey holds a plain pod's right to room.
	claimantKey fwk.StateKey = configv1.PluginName + "/claimant"
	// claimKey holds its place in the order.
	claimKey fwk.StateKey = configv1.PluginName + "/claim"
	// holdsKey holds the room that is held during a plain pod's cycle.
	holdsKey fwk.StateKey = configv1.PluginName + "/holds"
)

type (
	claimantState hold.Claimant
	holdsState    hold.Set
)

func (s claimantState) Clone() fwk.StateData { return s }
func (s holdsState) Clone() fwk.StateData    { return s }

func (*plugin) Name() string { return configv1.PluginName }

// PreEnqueue holds every member, since one is scheduled only as part of its gang's commit.
func (*plugin) PreEnqueue(_ context.Context, pod *corev1.Pod) *fwk.Status {
	if source.IsMember(pod) {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "waiting for its gang")
	}
	return nil
}

// Less puts plain pods and the next gang's ticket in the one order.
func (p *plugin) Less(a, b fwk.QueuedEntityInfo) bool {
	return order.ByTurn(p.scheduler.keys.of(a), p.scheduler.keys.of(b)) < 0
}

// SignPod adds nothing, since a node that batching suggests still has to pass Filter.
func (*plugin) SignPod(context.Context, *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	return nil, nil
}

// EventsToRegister lists what can help if a hold, minResources, a topology or an extender is in the way.
func (*plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: hints.PodShrinks}},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | hints.NodeShrinks}},
	}, nil
}

// PreFilter notes the holds for a plain pod. The planner sees to those that members must respect.
func (p *plugin) PreFilter(_ context.Context, state fwk.CycleState, _ *corev1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if _, plain := cyclestate.Read[claimantState](state, claimantKey); plain {
		if holds := p.scheduler.hooks.Holds(); len(holds.ByNode) > 0 {
			state.Write(holdsKey, holdsState(holds))
			return nil, nil
		}
	}
	if cycles.FenceOf(state) != nil {
		return nil, nil
	}
	return nil, fwk.NewStatus(fwk.Skip)
}

func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// Filter keeps to the fence of the pod's Team and of the reservations. Then it runs the other filters once more, with the held room filled.
func (p *plugin) Filter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	holds, found := cyclestate.Read[holdsState](state, holdsKey)
	if status := cycles.FenceOf(state).Filter(node.Node()); status != nil || !found {
		return status
	}
	claimant, _ := cyclestate.Read[claimantState](state, claimantKey)
	blocking, _ := hold.Set(holds).AgainstOn(node.Node().Name, hold.Claimant(claimant))
	standIns := p.scheduler.Cluster.StandInsNow(node, blocking)
	if len(standIns) == 0 {
		return nil
	}
	node = node.Snapshot()
	state = state.Clone()
	state.Delete(holdsKey)
	for _, standIn := range standIns {
		node.AddPodInfo(standIn)
		if status := p.handle.RunPreFilterExtensionAddPod(ctx, state, pod, standIn, node); !status.IsSuccess() {
			return status
		}
	}
	status := p.handle.RunFilterPlugins(ctx, state, pod, node)
	if status.IsRejected() || someRepel(standIns, pod, node.Node()) {
		return fwk.NewStatus(fwk.Unschedulable, "node(s) had room held for "+hold.First(holds.Ranking, blocking).Owner.DescribeTo(pod.Namespace))
	}
	return status
}

// someRepel reports whether a stand-in on node has a required anti-affinity against pod. The plugin for that
// is skipped for the whole cycle unless a real pod has one too.
func someRepel(standIns []cycles.PodInfo, pod *corev1.Pod, node *corev1.Node) bool {
	repels := func(term fwk.AffinityTerm) bool {
		return metav1.HasLabel(node.ObjectMeta, term.TopologyKey) && term.Matches(pod, nil)
	}
	return slices.ContainsFunc(standIns, func(standIn cycles.PodInfo) bool {
		return slices.ContainsFunc(standIn.RequiredAntiAffinityTerms, repels)
	})
}
