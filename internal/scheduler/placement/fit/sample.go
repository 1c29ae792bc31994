package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// This file has the two pickers that look at only some of the nodes, where all would cost too much: samples for
// the rare shapes of a gang that has many, and windows for a huge gang that needs kube-scheduler's own search.

const (
	// A gang with more than manyShapes gets no table for a shape that has fewer members than one for each nodesPerMember.
	// Filling the table would cost more than placing those members on samples of the nodes.
	manyShapes, nodesPerMember = 16, 100
	// firstSample is the size of the first sample.
	firstSample = 8
	// capacitySample is how many nodes tell how hard a rare shape is to place.
	capacitySample = 100
)

// rareShapes knows which shapes of a search get no table.
type rareShapes struct {
	// isRare is nil unless the gang has many shapes.
	isRare map[gang.Shape]bool
	// blank has a row for each node, in which that passes.
	blank []Row
}

func findRareShapes(root *plan.Part, nodes int) rareShapes {
	if nodes <= nodesPerMember {
		return rareShapes{}
	}
	counts := map[gang.Shape]int{}
	for _, leaf := range root.Leaves() {
		for _, members := range [][]plan.Candidate{leaf.Members, leaf.Substitutes} {
			for _, member := range members {
				counts[member.Shape]++
			}
		}
	}
	if len(counts) <= manyShapes {
		return rareShapes{}
	}
	rare := rareShapes{isRare: map[gang.Shape]bool{}, blank: make([]Row, nodes)}
	for shape, n := range counts {
		rare.isRare[shape] = n*nodesPerMember < nodes
	}
	return rare
}

// Has reports whether a shape has a table. The rows of any other say nothing.
func (ts *Tables) Has(sh *trial.Shape) bool { return !ts.sampled.isRare[sh.Key] }

// factsOf returns a shape's table, or what takes its place.
func (ts *Tables) factsOf(sh *trial.Shape) nodeFacts {
	if !ts.Has(sh) {
		return withoutTable{trial: ts.trial, shape: sh, blank: ts.sampled.blank}
	}
	return fromTable{tables: ts, shape: sh}
}

// withoutTable is the [nodeFacts] of a rare shape. It goes by arithmetic, and stores nothing.
type withoutTable struct {
	trial *trial.Trial
	shape *trial.Shape
	blank []Row
}

func (w withoutTable) rows([]int) []Row { return w.blank }

func (w withoutTable) freeCapacity(nodes []int) []int {
	capacity := make([]int, len(nodes))
	for n, i := range nodes {
		capacity[n] = w.shape.Demand.Copies(w.trial.Nodes[i], nil)
	}
	return capacity
}

func (w withoutTable) emptyCapacity(nodes []int) []int {
	capacity := make([]int, len(nodes))
	for n, i := range nodes {
		capacity[n] = w.shape.Demand.Copies(w.trial.Nodes[i], w.trial.Nodes[i].GetPods())
	}
	return capacity
}

func (w withoutTable) unusable(nodes []int) []int {
	if !w.shape.Cycle.Status.IsSuccess() || len(nodes) == 0 {
		return nil
	}
	filter := w.shape.Cycle.LocalFilter()
	return slices.DeleteFunc(nodes, func(i int) bool {
		row := Row{Status: filter(w.trial.Ctx, w.trial.Nodes[i])}
		return row.Usable()
	})
}

func (withoutTable) preference() func([]int) int64 {
	return func([]int) int64 { return 0 }
}

// PickerOf returns the strategy's picker for nodes, which looks at samples of them for a member of a rare shape.
func (s *Search) PickerOf(strategy Strategy, nodes []int) Picker {
	return s.sampling(strategy, nodes, strategy.Picker(nodes))
}

// sampling leaves all but the rare shapes to pick.
func (s *Search) sampling(strategy Strategy, nodes []int, pick Picker) Picker {
	if s.Tables.sampled.isRare == nil {
		return pick
	}
	samples := &samples{search: s, strategy: strategy, nodes: nodes, others: pick}
	return samples.pick
}

// samples offers a member of a rare shape a few nodes that have room, and then four times as many, until it has a node.
type samples struct {
	search   *Search
	strategy Strategy
	nodes    []int
	// others is the picker for the shapes that have a table.
	others Picker
	// start is where in nodes the last member found room. The next sample begins there.
	start int
	// explained is set once a refusal has been put to others, which can say why.
	explained bool
}

// pick is a [Picker].
func (sm *samples) pick(sh *trial.Shape, member plan.Candidate, left int) bool {
	tables := sm.search.Tables
	if tables.Has(sh) {
		return sm.others(sh, member, left)
	}
	for _, estimator := range slices.Compact([]Estimator{NoEviction{sm.search}, sm.strategy}) {
		placed := sm.pickBy(estimator, sh, member, left)
		if placed {
			return true
		}
	}
	// Only the first refusal is shown to the user. Where arithmetic is no guide, every one has to be checked.
	if sm.explained && sh.Cycle.Profile.Countable {
		return false
	}
	// What else is said of the gang, and what wakes it, may depend on this shape, so it gets a table after all.
	sm.explained = true
	tables.sampled.isRare[sh.Key] = false
	return sm.others(sh, member, left)
}

// pickBy samples the nodes on which estimator sees room.
func (sm *samples) pickBy(estimator Estimator, sh *trial.Shape, member plan.Candidate, left int) bool {
	next := 0
	for size := firstSample; next < len(sm.nodes); size *= 4 {
		var sample []int
		first := sm.start
		for ; next < len(sm.nodes) && len(sample) < size; next++ {
			at := (sm.start + next) % len(sm.nodes)
			if estimator.Capacity(sh, sm.nodes[at:at+1])[0] == 0 {
				continue
			}
			if len(sample) == 0 {
				first = at
			}
			sample = append(sample, sm.nodes[at])
		}
		if len(sample) == 0 {
			continue
		}
		placed := sm.strategy.Picker(sample)(sh, member, left)
		if placed {
			sm.start = first
			return true
		}
	}
	return false
}

// estimateTotal is Total, but goes by a sample of the nodes for a rare shape.
func (c *Capacities) estimateTotal(estimator Estimator, sh *trial.Shape, nodes []int) (total int) {
	step := len(nodes) / capacitySample
	if c.tables.Has(sh) || step < 2 {
		return c.Total(estimator, sh, nodes)
	}
	var sample []int
	for n := 0; n < len(nodes); n += step {
		sample = append(sample, nodes[n])
	}
	for _, capacity := range estimator.Capacity(sh, sample) {
		total += capacity * step
	}
	return total
}

const (
	// A gang is huge once its members times the nodes are more than hugePairs. kube-scheduler's search is then first given windowSize nodes.
	hugePairs, windowSize = 1_000_000, 50
	recentNodes           = 16
	// Scoring a preference about other pods walks the whole cluster. For each scoredPairs, one more member follows one that was scored.
	scoredPairs = 1_000_000
)

// exactPicker places members with kube-scheduler's own search: on a window of nodes if the gang is huge, and otherwise on all.
func (p *Placer) exactPicker(nodes []int) Picker {
	inTurn := &windows{placer: p, nodes: nodes, used: sets.New[int]()}
	return func(_ *trial.Shape, member plan.Candidate, _ int) bool {
		placed := inTurn.place(member)
		if placed {
			return true
		}
		return p.placeExactly(member, nodes, true)
	}
}

// windows offers the members of a huge gang a few nodes each, in turn. kube-scheduler does the same on any large cluster, with more nodes.
// It lists the nodes of the zones alternately, so each window has some of each.
type windows struct {
	placer *Placer
	nodes  []int
	// next is where in nodes the next window begins.
	next int
	// recent are the last few nodes that members have taken, the latest first. They are offered again, so that they fill up.
	recent []int
	used   sets.Set[int]
	// unscored is how many more members may follow the last one.
	unscored int
}

// place puts member on a recent node or on one of the next window. It is false if the gang is not huge.
func (w *windows) place(member plan.Candidate) bool {
	pairs := w.placer.size * len(w.nodes)
	if pairs <= hugePairs || len(w.nodes) <= windowSize {
		return false
	}
	if w.unscored > 0 {
		w.unscored--
		placed := w.placeLikeLast(member)
		if placed {
			return true
		}
	}
	window := sets.New(w.recent...)
	for range windowSize {
		window.Insert(w.take())
	}
	placed := w.placeOn(member, sets.List(window)...)
	if placed && cycles.PrefersNeighbours(member.Pod) {
		w.unscored = pairs / scoredPairs
	}
	return placed
}

// placeLikeLast puts member in the same domains as the last one, as far as its preferences tell domains apart.
// If they speak of hosts, it takes a node that no member has. A search among one node scores nothing.
func (w *windows) placeLikeLast(member plan.Candidate) bool {
	t := w.placer.trial
	keys := cycles.PreferenceKeys(member.Pod)
	sh := t.Shape(member)
	last := t.Nodes[w.recent[0]].Node()
	suits := func(node int) bool {
		labels := t.Nodes[node].Node().Labels
		differs := func(key string) bool {
			if key == corev1.LabelHostname {
				return w.used.Has(node)
			}
			return labels[key] != last.Labels[key]
		}
		return !slices.ContainsFunc(keys, differs) && sh.Demand.Copies(t.Nodes[node], nil) > 0
	}
	if i := slices.IndexFunc(w.recent, suits); i >= 0 {
		return w.placeOn(member, w.recent[i])
	}
	for range windowSize {
		if node := w.take(); suits(node) {
			return w.placeOn(member, node)
		}
	}
	return false
}

func (w *windows) take() (node int) {
	node = w.nodes[w.next]
	w.next = (w.next + 1) % len(w.nodes)
	return node
}

func (w *windows) placeOn(member plan.Candidate, nodes ...int) bool {
	t := w.placer.trial
	placed := w.placer.placeExactly(member, nodes, true)
	if placed {
		node, _ := t.Index(t.Slots[len(t.Slots)-1].Node)
		w.used.Insert(node)
		others := slices.DeleteFunc(w.recent, func(other int) bool { return other == node })
		w.recent = slices.Insert(others[:min(len(others), recentNodes-1)], 0, node)
	}
	return placed
}
