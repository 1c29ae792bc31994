package coscheduling

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/placement"
)

// permitWait is the framework's cap. A member waits only for the rest of its commit.
const permitWait = 15 * time.Minute

// plugin is the engine's hooks in one profile.
type plugin struct {
	engine *engine
	handle fwk.Handle
}

var _ interface {
	fwk.PreEnqueuePlugin
	fwk.QueueSortPlugin
	fwk.EnqueueExtensions
	fwk.SignPlugin
	fwk.PreFilterPlugin
	fwk.FilterPlugin
	fwk.ReservePlugin
	fwk.PermitPlugin
} = (*plugin)(nil)

// What the plugin keeps in a cycle's state.
const (
	// rankKey holds a plain pod's rank.
	rankKey fwk.StateKey = configv1.PluginName + "/rank"
	// holdsKey holds the room that a plain pod must leave alone.
	holdsKey fwk.StateKey = configv1.PluginName + "/holds"
	// committedKey marks the real cycle of a member.
	committedKey fwk.StateKey = configv1.PluginName + "/committed"
)

type (
	rankState  gang.Rank
	committed  struct{}
	holdsState struct {
		ledger gang.Ledger
		// standIns has the shape of every hold that blocks the pod, since Filter runs in parallel.
		standIns placement.StandIns
	}
)

func (r rankState) Clone() fwk.StateData  { return r }
func (h holdsState) Clone() fwk.StateData { return h }
func (c committed) Clone() fwk.StateData  { return c }

func stored[T fwk.StateData](state fwk.CycleState, key fwk.StateKey) (value T, ok bool) {
	if data, err := state.Read(key); err == nil {
		value, ok = data.(T)
	}
	return value, ok
}

func (*plugin) Name() string { return configv1.PluginName }

// PreEnqueue holds every member: one is scheduled only as part of its gang's commit.
func (*plugin) PreEnqueue(_ context.Context, pod *corev1.Pod) *fwk.Status {
	if isMember(pod) {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "waiting for its gang")
	}
	return nil
}

// Less puts plain pods and the next gang's ticket in the one order.
func (*plugin) Less(a, b fwk.QueuedEntityInfo) bool { return rankOf(a).Before(rankOf(b)) }

// rankOf reads nothing that changes while the entity is in a heap.
func rankOf(entity fwk.QueuedEntityInfo) gang.Rank {
	info, ok := entity.(*framework.QueuedPodInfo)
	if !ok {
		return gang.Rank{Priority: entity.GetPriority(), Since: entity.GetTimestamp()}
	}
	if isTicket(info.Pod) {
		return ticketRank(info.Pod)
	}
	seen := info.Timestamp
	if info.InitialAttemptTimestamp != nil {
		seen = *info.InitialAttemptTimestamp
	}
	return gang.RankOf(info.Pod, seen)
}

// SignPod adds nothing, since a node that batching suggests still has to pass Filter.
func (*plugin) SignPod(context.Context, *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	return nil, nil
}

// EventsToRegister lists what can help if a hold, minResources, a topology or an extender is in the way.
func (*plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: podShrinks}},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | nodeShrinks}},
	}, nil
}

// PreFilter notes the holds that a plain pod must respect. The planner sees to those of members.
func (p *plugin) PreFilter(_ context.Context, state fwk.CycleState, _ *corev1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	rank, plain := stored[rankState](state, rankKey)
	if !plain {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	held := holdsState{standIns: placement.StandIns{}}
	p.engine.read(func(s *gang.State) { held.ledger = s.Ledger() })
	for _, holds := range held.ledger {
		for _, hold := range holds {
			if hold.Blocks(gang.Rank(rank)) {
				held.standIns.Like(hold)
			}
		}
	}
	if len(held.standIns) == 0 {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	state.Write(holdsKey, held)
	return nil, nil
}

func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// Filter runs the other filters once more, with the held room filled.
func (p *plugin) Filter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	held, _ := stored[holdsState](state, holdsKey)
	rank, _ := stored[rankState](state, rankKey)
	var holder *gang.Key
	for _, hold := range held.ledger[node.Node().Name] {
		if !hold.Blocks(gang.Rank(rank)) || placement.Hosts(node, hold.Pod) {
			continue
		}
		if holder == nil {
			holder, node, state = &hold.Gang, node.Snapshot(), state.Clone()
			state.Delete(holdsKey)
		}
		standIn := held.standIns.Of(hold)
		node.AddPodInfo(standIn)
		if status := p.handle.RunPreFilterExtensionAddPod(ctx, state, pod, standIn, node); !status.IsSuccess() {
			return status
		}
	}
	if holder == nil {
		return nil
	}
	status := p.handle.RunFilterPlugins(ctx, state, pod, node)
	if status.IsRejected() {
		return fwk.NewStatus(fwk.Unschedulable, fmt.Sprintf("node(s) had room held for %s", holder))
	}
	return status
}

func (*plugin) Reserve(context.Context, fwk.CycleState, *corev1.Pod, string) *fwk.Status { return nil }

// Unreserve comes before the cache lets the member go, so its room is never unguarded.
func (p *plugin) Unreserve(_ context.Context, state fwk.CycleState, pod *corev1.Pod, _ string) {
	if _, ok := stored[committed](state, committedKey); ok {
		p.engine.apply(func(s *gang.State, now time.Time) { s.Unreserved(pod.UID, now) })
	}
}

// Permit makes each member wait until its whole gang has been reserved.
func (*plugin) Permit(_ context.Context, state fwk.CycleState, _ *corev1.Pod, _ string) (*fwk.Status, time.Duration) {
	if _, ok := stored[committed](state, committedKey); ok {
		return fwk.NewStatus(fwk.Wait), permitWait
	}
	return nil, 0
}
