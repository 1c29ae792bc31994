package fit

import (
	"slices"
	"strings"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// RankedCycle returns member's cycle if it can take its node from its shape's ranking, and otherwise nil.
func (p *placer) RankedCycle(sh *trial.Shape, member plan.Candidate) *cycles.Cycle {
	first := sh.Cycle
	if !first.Ranked || first.Profile.PreEnqueue(p.Trial.Ctx, member.Pod) != nil {
		return nil
	}
	if p.interchangeable(sh) {
		return first
	}
	if own := p.Trial.BeginMember(member); own.Ranked {
		return own
	}
	return nil
}

// interchangeable reports whether no plugin tells the members of a shape apart, so that one cycle serves them all.
// Some pod's anti-affinity might single one out by its labels.
func (p *placer) interchangeable(sh *trial.Shape) bool {
	return sh.Cycle.Local && sh.Cycle.Profile.Stock && !p.Trial.Cluster.HasAntiAffinity()
}

// PlaceOn places member on one given node, if that takes it. free says that no pod has had to leave for it.
func (p *placer) PlaceOn(sh *trial.Shape, member plan.Candidate, node int, free bool) bool {
	if cycle := p.RankedCycle(sh, member); cycle != nil {
		return p.placeFiltered(cycle, member, node, free)
	}
	return p.placeExactly(member, []int{node}, free)
}

func (p *placer) placeFiltered(cycle *cycles.Cycle, member plan.Candidate, node int, free bool) bool {
	status := p.Trial.Filter(cycle, node)
	if !status.IsSuccess() {
		return false
	}
	return p.place(cycle, plan.Slot{Candidate: member, Node: p.Trial.Name(node), Free: free})
}

func (p *placer) place(cycle *cycles.Cycle, slot plan.Slot) bool {
	status := p.Trial.Place(cycle, slot)
	if !status.IsSuccess() {
		p.Explanation.latest = refusal{pod: slot.Pod, reason: status.Message()}
	}
	return status.IsSuccess()
}

// placeExactly places member on one of nodes with kube-scheduler's own search.
func (p *placer) placeExactly(member plan.Candidate, nodes []int, free bool) bool {
	t := p.Trial
	profile := p.Trial.Cluster.ProfileOf(member.Pod)
	if status := profile.PreEnqueue(t.Ctx, member.Pod); !status.IsSuccess() {
		t.Note(status)
		p.Explanation.latest = refusal{pod: member.Pod, reason: status.Message()}
		return false
	}
	candidates, refused := p.withoutStandIns(member, nodes)
	if len(candidates) == 0 {
		p.Explanation.latest = refusal{pod: member.Pod, reason: cycles.NoNodeReason(len(nodes), refused.reasons())}
		return false
	}
	result, err := profile.Search(t.Ctx, t.Cluster.PodInfo(member.Pod, member.Shape), candidates, p.Tables.packing, t.Devices)
	t.Fail(err)
	if result.Node == "" {
		t.RefusedBy.Insert(result.Plugins...)
		reason := strings.Join(append([]string{p.explainExactRefusal(member, candidates, result.Reason)}, refused.reasons()...), "; besides, ")
		p.Explanation.latest = refusal{pod: member.Pod, reason: reason}
		return false
	}
	return p.place(result.Cycle, plan.Slot{Candidate: member, Node: result.Node, Free: free})
}

// withoutStandIns leaves out the nodes that would suit member only because of pods that stand in for held room.
func (p *placer) withoutStandIns(member plan.Candidate, nodes []int) (left []fwk.NodeInfo, refused reasonCounts) {
	t := p.Trial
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
