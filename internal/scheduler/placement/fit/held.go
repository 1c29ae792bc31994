package fit

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// heldSlot is room that is held for the gang on one of the nodes on offer.
type heldSlot struct {
	node int
	// spent is set once a member has taken it, or one of the shape that it is held for has been refused there.
	spent bool
}

// isOpen is false of a nil slot.
func (s *heldSlot) isOpen() bool { return s != nil && !s.spent }

// heldSlots finds them by the member that they are held for, and otherwise by shape and by group.
type heldSlots struct {
	byMember map[types.UID]*heldSlot
	byShape  map[gang.Shape][]*heldSlot
	byGroup  map[gang.Ref][]*heldSlot
}

// placeAsHeld puts every member into the room that is held for the gang on nodes, if that keeps its topology.
// So a placement for which pods were evicted, or room has stood idle, is never lost to a later search.
func (s *Search) placeAsHeld(strategy Strategy, nodes []int) bool {
	start := s.Trial.Checkpoint()
	before := len(s.Trial.Slots)
	offered := sets.New(nodes...)
	heldOn := map[types.UID]int{}
	for _, h := range s.Request.Own {
		if node, exists := s.Trial.Index(h.Node()); exists && offered.Has(node) {
			heldOn[h.Pod.UID] = node
		}
	}
	// What is left are members that have had to wait for others, and those whose place a substitute has taken.
	rest := s.Placer.claimHeld(s.Capacities.HardestFirst(strategy, s.AllBatches(), nodes), nodes)
	placed := s.Placer.placedSomeSince(before)
	if !placed {
		placed = s.Placer.PlaceBatches(rest, func(sh *trial.Shape, member plan.Candidate, _ int) bool {
			node, held := heldOn[member.Pod.UID]
			if !held {
				return false
			}
			return s.Placer.PlaceOn(sh, member, node, true)
		})
	}
	nodeOf := map[types.UID]int{}
	for _, slot := range s.Trial.Slots {
		nodeOf[slot.Pod.UID], _ = s.Trial.Index(slot.Node)
	}
	if placed && s.Topology.keepsTopology(s.Request.Root, nodeOf) {
		return true
	}
	s.Trial.Rollback(start)
	return false
}

// claimHeld puts members into the room that is held for their gang on nodes, and returns the others.
//
// A member takes its own slot or that of the member which it replaces, else one of its shape, else any of its group that it fits. Placeholders get what is left.
func (p *Placer) claimHeld(batches []*Batch, nodes []int) (rest []*Batch) {
	if len(p.request.Own) == 0 {
		return batches
	}
	held := p.heldSlotsOn(nodes, batches)
	placed := sets.New[types.UID]()
	for _, placeholders := range []bool{false, true} {
		for _, claim := range []func(*heldSlots, *trial.Shape, []Member) []types.UID{p.claimExact, p.claimInGroup} {
			for _, b := range batches {
				placed.Insert(claim(held, b.Shape, slices.DeleteFunc(slices.Clone(b.Members), func(m Member) bool {
					return placed.Has(m.Pod.UID) || (m.HeldAs != "") != placeholders
				}))...)
			}
		}
	}
	for _, b := range batches {
		if left := slices.DeleteFunc(slices.Clone(b.Members), func(m Member) bool { return placed.Has(m.Pod.UID) }); len(left) > 0 {
			rest = append(rest, &Batch{b.Shape, left})
		}
	}
	return rest
}

func (p *Placer) heldSlotsOn(nodes []int, batches []*Batch) *heldSlots {
	type rankInGroup struct {
		group gang.Ref
		rank  workload.Rank
	}
	allowed := sets.New(nodes...)
	members := sets.New[types.UID]()
	byRank := map[rankInGroup]types.UID{}
	for _, b := range batches {
		for _, member := range b.Members {
			if member.HeldAs == "" {
				members.Insert(member.Pod.UID)
			}
			if rank, ranked := workload.RankOf(member.Pod); ranked {
				byRank[rankInGroup{member.part.Group, rank}] = member.Pod.UID
			}
		}
	}
	held := &heldSlots{map[types.UID]*heldSlot{}, map[gang.Shape][]*heldSlot{}, map[gang.Ref][]*heldSlot{}}
	for _, h := range p.request.Own {
		node, exists := p.trial.Index(h.Node())
		if !exists || !allowed.Has(node) {
			continue
		}
		slot := &heldSlot{node: node}
		member := h.Pod.UID
		rank, ranked := workload.RankOf(h.Pod)
		if ranked && !members.Has(member) {
			member = byRank[rankInGroup{h.Group, rank}]
		}
		switch {
		case members.Has(member):
			held.byMember[member] = slot
			members.Delete(member)
		case h.Purpose != hold.MinResources:
			// A placeholder goes back to the slot of its rank, unless a member takes that first.
			if ranked && member != "" {
				held.byMember[member] = slot
			}
			held.byShape[h.Shape] = append(held.byShape[h.Shape], slot)
			held.byGroup[h.Group] = append(held.byGroup[h.Group], slot)
		}
	}
	return held
}

// claimExact gives each member one try, on its own slot or on one of its shape. It returns those that it has placed.
func (p *Placer) claimExact(held *heldSlots, sh *trial.Shape, members []Member) (placed []types.UID) {
	for _, member := range members {
		slot := held.byMember[member.Pod.UID]
		for !slot.isOpen() && len(held.byShape[sh.Key]) > 0 {
			slot = held.byShape[sh.Key][0]
			held.byShape[sh.Key] = held.byShape[sh.Key][1:]
		}
		if !slot.isOpen() {
			continue
		}
		fits := p.PlaceOn(sh, member.Candidate, slot.node, true)
		if fits {
			placed = append(placed, member.Pod.UID)
		}
		// A member with a volume of its own may be refused where another of its shape is not.
		slot.spent = fits || sh.Cycle.Local
	}
	return placed
}

// claimInGroup puts each member into the first slot of its group that it fits. It returns those that it has placed.
func (p *Placer) claimInGroup(held *heldSlots, sh *trial.Shape, members []Member) (placed []types.UID) {
	// next is the first slot that may be worth trying, and misses counts the members that fitted none.
	next := map[gang.Ref]int{}
	misses := 0
	for _, member := range members {
		group := member.part.Group
		slots := held.byGroup[group][next[group]:]
		i := p.placeInFirst(slots, sh, member.Candidate)
		switch {
		case i >= 0:
			slots[i].spent = true
			placed = append(placed, member.Pod.UID)
			if sh.Cycle.Local {
				next[group] += i + 1
			}
		case sh.Cycle.Local || misses >= p.request.Budget.Limits().ClaimTries:
			next[group] += len(slots)
		default:
			misses++
		}
	}
	return placed
}

// placeInFirst places member in the first of slots that is not spent and takes it. It returns its index, or -1.
func (p *Placer) placeInFirst(slots []*heldSlot, sh *trial.Shape, member plan.Candidate) int {
	for i, slot := range slots {
		if slot.spent {
			continue
		}
		placed := p.PlaceOn(sh, member, slot.node, true)
		if placed {
			return i
		}
	}
	return -1
}
