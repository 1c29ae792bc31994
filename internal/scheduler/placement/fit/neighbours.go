package fit

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// inRankOrder returns the trial's slots with like members swapped, so that neighbouring ranks share a node, and then
// each domain. start is the trial's state before they were placed. It may be rolled back to that.
func (s *Search) inRankOrder(start trial.Mark) []plan.Slot {
	found := slices.Clone(s.Trial.Slots)
	// A member whose bind has failed may have its devices already, and those that join a gang go where there is room.
	if !s.Request.BindsTogether() || slices.ContainsFunc(s.Request.Own, func(h *hold.Hold) bool { return h.Purpose == hold.Bind }) {
		return found
	}
	a := newAssignment(s, found)
	if a == nil {
		return found
	}
	a.arrange(s.Request.Root)
	swapped := slices.Clone(found)
	askAgain := false
	for _, m := range a.members {
		swapped[m.slot].Candidate = m.Candidate
		moves := m.Pod != found[m.slot].Pod
		if moves && !s.Placer.interchangeable(s.Trial.Shape(m.Candidate)) {
			askAgain = true
		}
	}
	if !askAgain {
		return swapped
	}
	s.Trial.Rollback(start)
	for _, slot := range swapped {
		node, _ := s.Trial.Index(slot.Node)
		if s.Request.Budget.TimeIsUp() {
			return found
		}
		placed := s.Placer.PlaceOn(s.Trial.Shape(slot.Candidate), slot.Candidate, node, true)
		if !placed {
			return found
		}
	}
	return slices.Clone(s.Trial.Slots)
}

// assignment says which slot each member that has a rank takes.
type assignment struct {
	members map[types.UID]*rankedMember
	// places orders the slots so that those of each domain, and of each node, are next to each other.
	places []int
}

type rankedMember struct {
	plan.Candidate
	rank workload.Rank
	slot int
}

// newAssignment returns nil if fewer than two members have a rank.
func newAssignment(s *Search, slots []plan.Slot) *assignment {
	a := &assignment{members: map[types.UID]*rankedMember{}}
	for i, slot := range slots {
		if rank, ranked := workload.RankOf(slot.Pod); ranked {
			a.members[slot.Pod.UID] = &rankedMember{slot.Candidate, rank, i}
		}
	}
	if len(a.members) < 2 {
		return nil
	}
	keys := slices.Clone(s.Trial.Cluster.Domains.Levels())
	var addKeys func(*plan.Part)
	addKeys = func(part *plan.Part) {
		for _, key := range []string{part.Topology.Required, part.Topology.Preferred} {
			if key != "" && !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
		for _, child := range part.Children {
			addKeys(child)
		}
	}
	addKeys(s.Request.Root)
	a.places = s.Topology.placesOf(slots, keys)
	return a
}

// placesOf sorts slots by their domain of each key in turn, and then by node. It returns the place of each.
// The domains with most slots are first, so that a group of ranks that fills a node or a rack starts at its beginning.
func (top *Topology) placesOf(slots []plan.Slot, keys []string) []int {
	type share struct{ slots, first int }
	paths := make([][]*share, len(slots))
	for level := range len(keys) + 1 {
		shares := map[string]*share{}
		for i, slot := range slots {
			name := slot.Node
			if level < len(keys) {
				node, _ := top.trial.Cluster.Node(slot.Node)
				m := top.domainsOf(keys[level])
				name = m.Name(m.Find(node.Node()))
			}
			if shares[name] == nil {
				shares[name] = &share{first: i}
			}
			shares[name].slots++
			paths[i] = append(paths[i], shares[name])
		}
	}
	order := make([]int, len(slots))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return slices.CompareFunc(paths[a], paths[b], func(a, b *share) int { return cmp.Or(b.slots-a.slots, a.first-b.first) })
	})
	places := make([]int, len(slots))
	for place, slot := range order {
		places[slot] = place
	}
	return places
}

// arrange swaps the members under part that can take each other's slots, and then its segments that can.
func (a *assignment) arrange(part *plan.Part) {
	single, together := splitChildren(part)
	if len(part.Children) == 0 {
		together = []*plan.Part{part}
	}
	singles := map[gang.Shape][][]*rankedMember{}
	for _, m := range a.under(together) {
		singles[m.Shape] = append(singles[m.Shape], []*rankedMember{m})
	}
	for _, sets := range singles {
		a.swap(sets)
	}

	type sort struct {
		shape gang.Shape
		size  int
	}
	segments := map[sort][][]*rankedMember{}
	for _, child := range single {
		a.arrange(child)
		members := a.under(child.Leaves())
		mixed := slices.ContainsFunc(members, func(m *rankedMember) bool { return m.Shape != members[0].Shape })
		if child.Segment != "" && len(members) == child.Size() && !mixed && !child.Pinned() {
			its := sort{members[0].Shape, len(members)}
			segments[its] = append(segments[its], members)
		}
	}
	for _, sets := range segments {
		a.swap(sets)
	}
}

// under returns the members of leaves that have a rank and a slot, leaf by leaf in the order of their ranks.
func (a *assignment) under(leaves []*plan.Part) (members []*rankedMember) {
	for _, leaf := range leaves {
		before := len(members)
		for _, member := range slices.Concat(leaf.Members, leaf.Substitutes) {
			if m := a.members[member.Pod.UID]; m != nil {
				members = append(members, m)
			}
		}
		slices.SortStableFunc(members[before:], func(x, y *rankedMember) int { return x.rank.Compare(y.rank) })
	}
	return members
}

// swap gives the first of several like sets of members the slots of the set that has the first place, and so on.
func (a *assignment) swap(sets [][]*rankedMember) {
	slots := make([][]int, len(sets))
	for i, members := range sets {
		for _, m := range members {
			slots[i] = append(slots[i], m.slot)
		}
	}
	slices.SortFunc(slots, func(x, y []int) int { return a.places[x[0]] - a.places[y[0]] })
	for i, members := range sets {
		for n, m := range members {
			m.slot = slots[i][n]
		}
	}
}
