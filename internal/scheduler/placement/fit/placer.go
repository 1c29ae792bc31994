package fit

import (
	"slices"
	"strings"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Placer puts members on nodes, and notes what refuses them.
type Placer struct {
	request     *plan.Request
	trial       *trial.Trial
	tables      *Tables
	explanation *Explanation
	// size is the number of members that the request has to place.
	size int
	// whole is set while a part is being placed that has to be whole, in a request that is otherwise content with any member.
	whole *wholePart
}

// wholePart is the size of such a part, and how many members were placed before it.
type wholePart struct {
	size, before int
}

// requireAllOf makes every member of part needed, until done is called.
func (p *Placer) requireAllOf(part *plan.Part) (done func()) {
	p.whole = &wholePart{size: part.Size(), before: len(p.trial.Slots)}
	return func() { p.whole = nil }
}

// contentWithAny reports whether one of the members that are being placed is of use without the others.
func (p *Placer) contentWithAny() bool { return p.request.Min == plan.AnyMember && p.whole == nil }

// RankedCycle returns member's cycle if it can take its node from its shape's ranking, and otherwise nil.
func (p *Placer) RankedCycle(sh *trial.Shape, member plan.Candidate) *cycles.Cycle {
	first := sh.Cycle
	if !first.Ranked || first.Profile.PreEnqueue(p.trial.Ctx, member.Pod) != nil {
		return nil
	}
	if p.interchangeable(sh) {
		return first
	}
	if own := p.trial.BeginMember(member); own.Ranked {
		return own
	}
	return nil
}

// interchangeable reports whether no plugin tells the members of a shape apart, so that one cycle serves them all.
// Some pod's anti-affinity might single one out by its labels.
func (p *Placer) interchangeable(sh *trial.Shape) bool {
	return sh.Cycle.Local && sh.Cycle.Profile.Stock && !p.trial.Cluster.HasAntiAffinity()
}

// PlaceOn places member on one given node, if that takes it. free says that no pod has had to leave for it.
func (p *Placer) PlaceOn(sh *trial.Shape, member plan.Candidate, node int, free bool) bool {
	if cycle := p.RankedCycle(sh, member); cycle != nil {
		return p.placeFiltered(cycle, member, node, free)
	}
	return p.placeExactly(member, []int{node}, free)
}

func (p *Placer) placeFiltered(cycle *cycles.Cycle, member plan.Candidate, node int, free bool) bool {
	status := p.trial.Filter(cycle, node)
	if !status.IsSuccess() {
		return false
	}
	return p.place(cycle, plan.Slot{Candidate: member, Node: p.trial.Name(node), Free: free})
}

func (p *Placer) place(cycle *cycles.Cycle, slot plan.Slot) bool {
	slot.Pod = cycle.WithNodeResources(p.trial.Ctx, slot.Pod, slot.Node)
	status := p.trial.Place(cycle, slot)
	if !status.IsSuccess() {
		p.explanation.latest = refusal{pod: slot.Pod, reason: status.Message()}
	}
	return status.IsSuccess()
}

// placeExactly places member on one of nodes with kube-scheduler's own search.
func (p *Placer) placeExactly(member plan.Candidate, nodes []int, free bool) bool {
	t := p.trial
	profile := p.trial.Cluster.ProfileOf(member.Pod)
	if status := profile.PreEnqueue(t.Ctx, member.Pod); !status.IsSuccess() {
		t.Note(status)
		p.explanation.latest = refusal{pod: member.Pod, reason: status.Message()}
		return false
	}
	candidates, refused := p.withoutStandIns(member, nodes)
	if len(candidates) == 0 {
		p.explanation.latest = refusal{pod: member.Pod, reason: cycles.NoNodeReason(len(nodes), refused.reasons())}
		return false
	}
	result, err := profile.Search(t.Ctx, t.Cluster.PodInfo(member.Pod, member.Shape), candidates, p.tables.packing, t.Scope(member.Pod))
	t.Fail(err)
	if result.Node == "" {
		t.RefusedBy.Insert(result.Plugins...)
		reason := strings.Join(append([]string{p.explainExactRefusal(member, candidates, result.Reason)}, refused.reasons()...), "; besides, ")
		p.explanation.latest = refusal{pod: member.Pod, reason: reason}
		return false
	}
	return p.place(result.Cycle, plan.Slot{Candidate: member, Node: result.Node, Free: free})
}

// withoutStandIns leaves out the nodes that would suit member only because of pods that stand in for held room.
func (p *Placer) withoutStandIns(member plan.Candidate, nodes []int) (left []fwk.NodeInfo, refused reasonCounts) {
	t := p.trial
	left = t.Nodes
	if len(nodes) < len(t.Nodes) {
		left = make([]fwk.NodeInfo, len(nodes))
		for n, i := range nodes {
			left[n] = t.Nodes[i]
		}
	}
	if !t.HasStandIns() || !cycles.NeedsNeighbours(member.Pod) {
		return left, nil
	}
	cycle := t.Begin(member.Pod)
	refused = reasonCounts{}
	return slices.DeleteFunc(slices.Clone(left), func(node fwk.NodeInfo) bool {
		status := cycle.FilterWithoutStandIns(t.Ctx, node)
		t.Note(status)
		refused.add(status)
		return !status.IsSuccess()
	}), refused
}
