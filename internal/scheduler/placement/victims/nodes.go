package victims

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// nodeCost is the cost of one more slot on a node.
type nodeCost struct {
	node int
	// known is false until the node has been looked at, and again after it has changed.
	known   bool
	cost    cost
	victims []*victim
}

func (c nodeCost) before(other nodeCost) bool {
	return cmp.Or(fit.CompareBool(c.known, other.known), c.cost.compare(other.cost), cmp.Compare(c.node, other.node)) < 0
}

// costHeap holds a lower bound of each node's cost, for one shape.
type costHeap struct {
	search *victimSearch
	shape  *trial.Shape
	costs  *fit.Heap[nodeCost]
	nodes  sets.Set[int]
	// gains is how many slots the leaving of each gang's minimum would open.
	gains map[*victim]int
	// since is the number of members that were placed when the heap was made.
	since int
}

func (v *victimSearch) Picker(nodes []int) fit.Picker {
	heaps := map[*trial.Shape]*costHeap{}
	return func(sh *trial.Shape, member plan.Candidate, left int) bool {
		cycle := v.search.Placer.RankedCycle(sh, member)
		if cycle == nil {
			cycle = v.trial.Begin(member.Pod)
		}
		v.trial.Note(cycle.Status)
		if !cycle.Status.IsSuccess() {
			return false
		}
		if h := heaps[sh]; h != nil {
			placed := h.takeCheapest(cycle, member, left)
			// A node that an affinity or a spread refused may pass now that more members are placed.
			if placed || cycle.Local || h.since == len(v.trial.Slots) {
				return placed
			}
		}
		costs := make([]nodeCost, len(nodes))
		for n, i := range nodes {
			costs[n].node = i
		}
		heaps[sh] = &costHeap{v, sh, fit.NewHeap(costs, nodeCost.before), sets.New(nodes...), map[*victim]int{}, len(v.trial.Slots)}
		return heaps[sh].takeCheapest(cycle, member, left)
	}
}

// takeCheapest places member on the node where room costs least. It works that node's cost out again before it takes it.
func (h *costHeap) takeCheapest(cycle *cycles.Cycle, member plan.Candidate, left int) bool {
	v := h.search
	for h.costs.Len() > 0 && !v.nodeCosts.UsedUp() && v.trial.Err() == nil {
		v.nodeCosts.Spend(1)
		best, possible := h.costOn(h.costs.Best().node, cycle, left)
		if !possible {
			h.costs.DropBest()
			continue
		}
		h.costs.ReplaceBest(best)
		if h.costs.Best().before(best) {
			continue
		}
		start := v.trial.Checkpoint()
		v.remove(best.victims...)
		free := !slices.ContainsFunc(v.candidates[best.node], func(on *victimOnNode) bool { return on.victim.removed })
		placed := v.search.Placer.PlaceOn(h.shape, member, best.node, free)
		if !placed {
			v.trial.Rollback(start)
			h.costs.DropBest()
			continue
		}
		h.forgetCosts(best)
		return true
	}
	return false
}

// forgetCosts is for after a slot on the top node has been taken. Its victims may have left other nodes too.
func (h *costHeap) forgetCosts(taken nodeCost) {
	h.costs.ReplaceBest(nodeCost{node: taken.node})
	for _, v := range taken.victims {
		for _, on := range onNodesOf(append([]*victim{v}, v.surplus...)) {
			if on.node != taken.node && h.nodes.Has(on.node) {
				h.costs.Add(nodeCost{node: on.node})
			}
		}
	}
}

// costOn finds the cheapest victims whose leaving lets one more member onto a node.
func (h *costHeap) costOn(node int, cycle *cycles.Cycle, left int) (best nodeCost, possible bool) {
	v := h.search
	costWith := func(victims []*victim, gained int) nodeCost {
		for _, leaving := range victims {
			gained = max(gained, h.gain(leaving))
		}
		c := nodeCost{node: node, known: true, victims: victims, cost: costOf(withSurplus(victims...), max(min(gained, left), 1))}
		c.cost.notHeld = !v.held[node]
		return c
	}
	present := v.candidates.present(node)
	slices.SortStableFunc(present, func(a, b *victimOnNode) int { return byImportance(a.victim, b.victim) })
	if v.estimates && cycle.Local && h.shape.Exact() {
		victims, gained := h.estimateVictimsOnNode(node, present)
		return costWith(victims, gained), gained > 0
	}
	status := v.trial.Filter(cycle, node)
	if status.IsSuccess() {
		return costWith(nil, 1), true
	}
	if status.Code() != fwk.Unschedulable || len(present) == 0 {
		return best, false
	}
	victims, gained := h.selectVictimsOnNode(node, cycle, present)
	if victims == nil {
		return best, false
	}
	best = costWith(victims, gained)
	// Sparing the large first can cost several small victims where one that is no larger than their sum would have done.
	if len(victims) > 1 && !v.estimates {
		slices.SortStableFunc(present, func(a, b *victimOnNode) int {
			return cmp.Or(byClass(a.victim, b.victim), cmp.Compare(a.victim.devices, b.victim.devices), cmp.Compare(a.victim.size, b.victim.size))
		})
		if other := costWith(h.selectVictimsOnNode(node, cycle, present)); other.before(best) {
			best = other
		}
	}
	return best, true
}

// selectVictimsOnNode takes all of present off a node and puts back as many as it can, in order. It returns the victims
// that have to go, or nil if even all are not enough, and how many members the node would then take. It changes nothing.
func (h *costHeap) selectVictimsOnNode(node int, cycle *cycles.Cycle, present []*victimOnNode) (victims []*victim, room int) {
	t := h.search.trial
	setLifted := func(on *victimOnNode, lifted bool) {
		switch {
		case on.victim.lifted == lifted:
		case lifted:
			t.Lift(cycle, node, on.pods)
		default:
			t.Restore(cycle, node, on.pods)
		}
		on.victim.lifted = lifted
	}
	for _, on := range present {
		setLifted(on, true)
	}
	defer func() {
		for _, on := range present {
			setLifted(on, false)
		}
	}()
	if !t.Filter(cycle, node).IsSuccess() {
		return nil, 0
	}
	for _, on := range present {
		if on.victim.parent != nil && slices.Contains(victims, on.victim.parent) {
			continue
		}
		setLifted(on, false)
		if !t.Filter(cycle, node).IsSuccess() {
			setLifted(on, true)
			victims = append(victims, on.victim)
		}
	}
	return victims, h.shape.Demand.Copies(t.Nodes[node], nil)
}

// estimateVictimsOnNode is selectVictimsOnNode by arithmetic. The room is 0 if even all of present are not enough.
func (h *costHeap) estimateVictimsOnNode(node int, present []*victimOnNode) (victims []*victim, room int) {
	if !h.search.search.Tables.Rows(h.shape, nil)[node].Usable() {
		return nil, 0
	}
	var off []fwk.PodInfo
	for _, on := range present {
		off = append(off, on.pods...)
	}
	copies := func(off []fwk.PodInfo) int { return h.shape.Demand.Copies(h.search.trial.Nodes[node], off) }
	room = copies(off)
	var leaving []fwk.PodInfo
	for i := 0; i < len(present) && room > 0; i++ {
		off = off[len(present[i].pods):]
		if ifSpared := copies(slices.Concat(leaving, off)); ifSpared > 0 {
			room = ifSpared
		} else {
			victims = append(victims, present[i].victim)
			leaving = append(leaving, present[i].pods...)
		}
	}
	return victims, room
}

// gain estimates how many slots the leaving of a gang's minimum would open. It is 0 for any other victim.
func (h *costHeap) gain(v *victim) int {
	if gain, known := h.gains[v]; known || !v.minimum {
		return gain
	}
	byNode := map[int][]fwk.PodInfo{}
	rows := h.search.search.Tables.Rows(h.shape, nil)
	for _, on := range onNodesOf(withSurplus(v)) {
		if h.nodes.Has(on.node) && rows[on.node].Usable() {
			byNode[on.node] = append(byNode[on.node], on.pods...)
		}
	}
	h.gains[v] = 0
	for i, pods := range byNode {
		node := h.search.trial.Nodes[i]
		h.gains[v] += h.shape.Demand.Copies(node, pods) - h.shape.Demand.Copies(node, nil)
	}
	return h.gains[v]
}
