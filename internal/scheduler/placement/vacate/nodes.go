package vacate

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
	known bool
	cost  cost
	units []*unit
}

func (c nodeCost) before(other nodeCost) bool {
	return cmp.Or(fit.CompareBool(c.known, other.known), c.cost.compare(other.cost), cmp.Compare(c.node, other.node)) < 0
}

// costHeap holds a lower bound of each node's cost, for one shape.
type costHeap struct {
	search *costSearch
	shape  *trial.Shape
	costs  *fit.Heap[nodeCost]
	nodes  sets.Set[int]
	// gains is how many slots the leaving of each unit would open.
	gains map[*unit]int
	// since is the number of members that were placed when the heap was made.
	since int
}

func (cs *costSearch) Picker(nodes []int) fit.Picker {
	heaps := map[*trial.Shape]*costHeap{}
	return func(sh *trial.Shape, member plan.Candidate, left int) bool {
		cycle := cs.search.Placer.RankedCycle(sh, member)
		if cycle == nil {
			cycle = cs.trial.Begin(member.Pod)
		}
		cs.trial.Note(cycle.Status)
		if !cycle.Status.IsSuccess() {
			return false
		}
		if h := heaps[sh]; h != nil {
			placed := h.takeCheapest(cycle, member, left)
			// A node that an affinity or a spread refused may pass now that more members are placed.
			if placed || cycle.Local || h.since == len(cs.trial.Slots) {
				return placed
			}
		}
		costs := make([]nodeCost, len(nodes))
		for n, i := range nodes {
			costs[n].node = i
		}
		heaps[sh] = &costHeap{
			search: cs,
			shape:  sh,
			costs:  fit.NewHeap(costs, nodeCost.before),
			nodes:  sets.New(nodes...),
			gains:  map[*unit]int{},
			since:  len(cs.trial.Slots),
		}
		return heaps[sh].takeCheapest(cycle, member, left)
	}
}

// takeCheapest places member on the node where room costs least. It works that node's cost out again before it takes it.
func (h *costHeap) takeCheapest(cycle *cycles.Cycle, member plan.Candidate, left int) bool {
	cs := h.search
	for h.costs.Len() > 0 && !cs.nodeCosts.UsedUp() && cs.trial.Err() == nil {
		cs.nodeCosts.Spend(1)
		best, possible := h.costOn(h.costs.Best().node, cycle, left)
		if !possible {
			h.costs.DropBest()
			continue
		}
		h.costs.ReplaceBest(best)
		if h.costs.Best().before(best) {
			continue
		}
		start := cs.trial.Checkpoint()
		cs.remove(best.units...)
		free := !slices.ContainsFunc(cs.candidates[best.node], func(on *unitOnNode) bool { return on.unit.removed })
		placed := cs.search.Placer.PlaceOn(h.shape, member, best.node, free)
		if !placed {
			cs.trial.Rollback(start)
			h.costs.DropBest()
			continue
		}
		h.forgetCosts(best)
		return true
	}
	return false
}

// forgetCosts is for after a slot on the top node has been taken. Its units may have left other nodes too.
func (h *costHeap) forgetCosts(taken nodeCost) {
	h.costs.ReplaceBest(nodeCost{node: taken.node})
	for _, u := range taken.units {
		for _, on := range onNodesOf(append([]*unit{u}, u.surplus...)) {
			if on.node != taken.node && h.nodes.Has(on.node) {
				h.costs.Add(nodeCost{node: on.node})
			}
		}
	}
}

// costOn finds the cheapest units whose leaving lets one more member onto a node.
func (h *costHeap) costOn(node int, cycle *cycles.Cycle, left int) (best nodeCost, possible bool) {
	cs := h.search
	costWith := func(units []*unit, gained int) nodeCost {
		for _, leaving := range units {
			gained = max(gained, h.gain(leaving))
		}
		c := nodeCost{node: node, known: true, units: units, cost: costOf(withSurplus(units...), max(min(gained, left), 1))}
		c.cost.notHeld = !cs.held[node]
		return c
	}
	present := cs.candidates.present(node)
	slices.SortStableFunc(present, func(a, b *unitOnNode) int { return byImportance(a.unit, b.unit) })
	if cs.estimates && cycle.Local && h.shape.Exact() {
		units, gained := h.estimateUnitsOnNode(node, present)
		return costWith(units, gained), gained > 0
	}
	status := cs.trial.Filter(cycle, node)
	if status.IsSuccess() {
		return costWith(nil, 1), true
	}
	if status.Code() != fwk.Unschedulable || len(present) == 0 {
		return best, false
	}
	units, gained := h.selectUnitsOnNode(node, cycle, present)
	if units == nil {
		return best, false
	}
	best = costWith(units, gained)
	// Sparing the large first can cost several small units where one that is no larger than their sum would have done.
	if len(units) > 1 && !cs.estimates {
		slices.SortStableFunc(present, func(a, b *unitOnNode) int {
			return cmp.Or(byClass(a.unit, b.unit), cmp.Compare(a.unit.devices, b.unit.devices), cmp.Compare(a.unit.size, b.unit.size))
		})
		if other := costWith(h.selectUnitsOnNode(node, cycle, present)); other.before(best) {
			best = other
		}
	}
	return best, true
}

// selectUnitsOnNode takes all of present off a node and puts back as many as it can, in order. It returns the units
// that have to go, or nil if even all are not enough, and how many members the node would then take. It changes nothing.
func (h *costHeap) selectUnitsOnNode(node int, cycle *cycles.Cycle, present []*unitOnNode) (units []*unit, capacity int) {
	t := h.search.trial
	setHidden := func(on *unitOnNode, hidden bool) {
		switch {
		case on.unit.hidden == hidden:
		case hidden:
			t.Hide(cycle, node, on.pods)
		default:
			t.Unhide(cycle, node, on.pods)
		}
		on.unit.hidden = hidden
	}
	for _, on := range present {
		setHidden(on, true)
	}
	defer func() {
		for _, on := range present {
			setHidden(on, false)
		}
	}()
	if !t.Filter(cycle, node).IsSuccess() {
		return nil, 0
	}
	for _, on := range present {
		if on.unit.parent != nil && slices.Contains(units, on.unit.parent) {
			continue
		}
		setHidden(on, false)
		if !t.Filter(cycle, node).IsSuccess() {
			setHidden(on, true)
			units = append(units, on.unit)
		}
	}
	return units, h.shape.Demand.Copies(t.Nodes[node], nil)
}

// estimateUnitsOnNode is selectUnitsOnNode by arithmetic. The capacity is 0 if even all of present are not enough.
func (h *costHeap) estimateUnitsOnNode(node int, present []*unitOnNode) (units []*unit, capacity int) {
	if !h.search.search.Tables.Rows(h.shape, nil)[node].Usable() {
		return nil, 0
	}
	var off []fwk.PodInfo
	for _, on := range present {
		off = append(off, on.pods...)
	}
	copies := func(off []fwk.PodInfo) int { return h.shape.Demand.Copies(h.search.trial.Nodes[node], off) }
	capacity = copies(off)
	var leaving []fwk.PodInfo
	for i := 0; i < len(present) && capacity > 0; i++ {
		off = off[len(present[i].pods):]
		if ifSpared := copies(slices.Concat(leaving, off)); ifSpared > 0 {
			capacity = ifSpared
		} else {
			units = append(units, present[i].unit)
			leaving = append(leaving, present[i].pods...)
		}
	}
	return units, capacity
}

// gain estimates how many slots the leaving of a gang's minimum, or of a set on several nodes, would open. It is 0 for any other unit.
func (h *costHeap) gain(u *unit) int {
	reachesOtherNodes := u.minimum || len(u.onNodes) > 1
	if gain, known := h.gains[u]; known || !reachesOtherNodes {
		return gain
	}
	byNode := map[int][]fwk.PodInfo{}
	rows := h.search.search.Tables.Rows(h.shape, nil)
	for _, on := range onNodesOf(withSurplus(u)) {
		if h.nodes.Has(on.node) && rows[on.node].Usable() {
			byNode[on.node] = append(byNode[on.node], on.pods...)
		}
	}
	h.gains[u] = 0
	for i, pods := range byNode {
		node := h.search.trial.Nodes[i]
		h.gains[u] += h.shape.Demand.Copies(node, pods) - h.shape.Demand.Copies(node, nil)
	}
	return h.gains[u]
}
