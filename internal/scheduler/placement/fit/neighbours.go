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
	seats := newSeating(s, found)
	if seats == nil {
		return found
	}
	seats.arrange(s.Request.Root)
	swapped := slices.Clone(found)
	askAgain := false
	for _, m := range seats.members {
		swapped[m.slot].Candidate = m.Candidate
		askAgain = askAgain || m.Pod != found[m.slot].Pod && !s.Placer.interchangeable(s.Trial.Shape(m.Candidate))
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

// seating says which slot each member that has a rank takes.
type seating struct {
	members map[types.UID]*seated
	// places orders the slots so that those of each domain, and of each node, are next to each other.
	places []int
}

type seated struct {
	plan.Candidate
	rank workload.Rank
	slot int
}

// newSeating returns nil if fewer than two members have a rank.
func newSeating(s *Search, slots []plan.Slot) *seating {
	seats := &seating{members: map[types.UID]*seated{}}
	for i, slot := range slots {
		if rank, ranked := workload.RankOf(slot.Pod); ranked {
			seats.members[slot.Pod.UID] = &seated{slot.Candidate, rank, i}
		}
	}
	if len(seats.members) < 2 {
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
	seats.places = s.Topology.placesOf(slots, keys)
	return seats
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
func (seats *seating) arrange(part *plan.Part) {
	single, together := splitChildren(part)
	if len(part.Children) == 0 {
		together = []*plan.Part{part}
	}
	singles := map[gang.Shape][][]*seated{}
	for _, m := range seats.under(together) {
		singles[m.Shape] = append(singles[m.Shape], []*seated{m})
	}
	for _, sets := range singles {
		seats.swap(sets)
	}

	type sort struct {
		shape gang.Shape
		size  int
	}
	segments := map[sort][][]*seated{}
	for _, child := range single {
		seats.arrange(child)
		members := seats.under(child.Leaves())
		mixed := slices.ContainsFunc(members, func(m *seated) bool { return m.Shape != members[0].Shape })
		if child.Segment != "" && len(members) == child.Size() && !mixed && !isPinned(child) {
			its := sort{members[0].Shape, len(members)}
			segments[its] = append(segments[its], members)
		}
	}
	for _, sets := range segments {
		seats.swap(sets)
	}
}

// under returns the members of leaves that have a rank and a slot, leaf by leaf in the order of their ranks.
func (seats *seating) under(leaves []*plan.Part) (members []*seated) {
	for _, leaf := range leaves {
		before := len(members)
		for _, member := range slices.Concat(leaf.Members, leaf.Substitutes) {
			if m := seats.members[member.Pod.UID]; m != nil {
				members = append(members, m)
			}
		}
		slices.SortStableFunc(members[before:], func(a, b *seated) int { return a.rank.Compare(b.rank) })
	}
	return members
}

// swap gives the first of several like sets of members the slots of the set that has the first place, and so on.
func (seats *seating) swap(sets [][]*seated) {
	slots := make([][]int, len(sets))
	for i, members := range sets {
		for _, m := range members {
			slots[i] = append(slots[i], m.slot)
		}
	}
	slices.SortFunc(slots, func(a, b []int) int { return seats.places[a[0]] - seats.places[b[0]] })
	for i, members := range sets {
		for n, m := range members {
			m.slot = slots[i][n]
		}
	}
}
