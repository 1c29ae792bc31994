// Package vacate finds where a gang would fit once some pods have left, and which pods those are.
// Preemption and ageing are one search. They differ only in the pods that may leave: victims, which are evicted,
// or pods that end by themselves. The search knows both as units.
package vacate

import (
	"cmp"
	"slices"
	"sort"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Preempt returns the room that the request gets by evictions, or nil if it would not fit even then.
// Pods that are terminating already are among those that leave.
func Preempt(s *fit.Search) *Result {
	t := s.Trial
	occupancy := occupancyOf(s)
	defer t.Rollback(t.Checkpoint())
	candidates, entitled := occupancy.evictable()
	if !entitled {
		return nil
	}
	// Nobody is evicted for room that the gang might then have to leave to an equal.
	cs := begin(s, candidates, t.AllNodes(), slices.Concat(s.Request.AllOthers(), s.Request.Overridden))
	if cs == nil {
		return nil
	}
	start := t.Checkpoint()
	fits := placeWithMinResources(s, cs, t.AllNodes())
	if !fits {
		return nil
	}
	slots := slices.Clone(t.Slots)
	chosen := slices.Clone(cs.chosen)
	t.Rollback(start)
	slots = cs.confirm(slots, chosen)
	if slots == nil {
		return nil
	}
	slots, chosen = cs.reprieve(slots, chosen)

	cs.remove(chosen...)
	result := occupancy.resultOf(slots, cs.chosen)
	// Waiting for equals to finish terminating is plain waiting, and holds nothing.
	if t.Err() != nil || !slices.ContainsFunc(result.Leaving, occupancy.entitled) {
		return nil
	}
	return result
}

// placeWithMinResources is [fit.Search.Place], and also fails if minResources is not free. The caller must roll the trial back.
func placeWithMinResources(s *fit.Search, strategy fit.Strategy, nodes []int) bool {
	placed := s.Place(strategy, nodes)
	if !placed {
		return false
	}
	return s.MinResources.WereFree()
}

// confirm returns slots that hold once all victims have left, or nil. A later victim may have been
// the pod that evened out an earlier member's spread, or satisfied its affinity.
func (cs *costSearch) confirm(slots []plan.Slot, victims []*unit) []plan.Slot {
	s := cs.search
	t := cs.trial
	if !slices.ContainsFunc(slots, func(slot plan.Slot) bool { return cycles.NeedsNeighbours(slot.Pod) }) {
		return slots
	}
	defer t.Rollback(t.Checkpoint())
	cs.remove(victims...)
	start := t.Checkpoint()
	refused := slices.ContainsFunc(slots, func(slot plan.Slot) bool {
		node, _ := t.Index(slot.Node)
		return !s.Placer.PlaceOn(t.Shape(slot.Candidate), slot.Candidate, node, slot.Free)
	})
	if !refused {
		return slots
	}
	t.Rollback(start)
	fits := placeWithMinResources(s, fit.NoEviction{Search: s}, t.AllNodes())
	if !fits {
		return nil
	}
	return slices.Clone(t.Slots)
}

// reprieve spares the victims that the others make unnecessary. The search takes the cheapest first,
// and a costly one that it needs later can free room enough to do without them.
func (cs *costSearch) reprieve(slots []plan.Slot, victims []*unit) ([]plan.Slot, []*unit) {
	t := cs.trial
	nodes := sets.New[int]()
	for _, on := range onNodesOf(victims) {
		nodes.Insert(on.node)
	}
	for _, slot := range slots {
		i, _ := t.Index(slot.Node)
		nodes.Insert(i)
	}
	onOffer := sets.List(nodes)
	members := len(slots)
	victims = slices.DeleteFunc(slices.Clone(victims), func(c *unit) bool { return c.parent != nil && slices.Contains(victims, c.parent) })
	slices.SortStableFunc(victims, func(a, b *unit) int {
		return cmp.Or(fit.CompareBool(a.class != terminating, b.class != terminating), byImportance(a, b))
	})
	// tryWith adopts fewer victims if they are enough.
	tryWith := func(fewer []*unit) bool {
		if cs.search.Request.Budget.TimeIsUp() {
			return false
		}
		defer t.Rollback(t.Checkpoint())
		cs.remove(fewer...)
		placed := cs.search.Place(fit.NoEviction{Search: cs.search}, onOffer)
		if !placed || len(t.Slots) < members {
			return false
		}
		enough := cs.search.MinResources.WereFree()
		if enough {
			slots = slices.Clone(t.Slots)
			victims = fewer
		}
		return enough
	}

	all := victims
	// A binary search finds how few of them, in that order, are enough.
	sort.Search(len(all), func(n int) bool {
		if n == 0 {
			return false
		}
		return tryWith(all[:n])
	})
	placements := cs.search.Request.Budget.ReprievePlacements()
	stopCharging := t.ChargePlacementsTo(&placements)
	defer stopCharging()
	for i := 0; i < len(victims) && len(victims) > 1 && !placements.UsedUp(); {
		// A try that places nothing is not free either.
		placements.Spend(1)
		spared := false
		if victims[i].class != terminating {
			spared = tryWith(slices.Delete(slices.Clone(victims), i, i+1))
		}
		if !spared {
			i++
		}
	}
	return slots, victims
}
