package fit

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// placeBySelfAffinity finds a domain for each set of members that have an affinity for each other, and then places the rest.
// Left to itself, the first of a set picks a domain without regard to the others.
func (w *walk) placeBySelfAffinity(leaves []*plan.Part, nodes []int) bool {
	var affinitySets [][]*Batch
	var rest []*Batch
	indexes := map[trial.SelfAffinity]int{}
	for _, b := range BatchesOf(w.search.Trial, leaves) {
		switch i, known := indexes[b.Shape.SelfAffinity]; {
		case b.Shape.SelfAffinity.Key == "":
			rest = append(rest, b)
		case known:
			affinitySets[i] = append(affinitySets[i], b)
		default:
			indexes[b.Shape.SelfAffinity] = len(affinitySets)
			affinitySets = append(affinitySets, []*Batch{b})
		}
	}
	if len(affinitySets) == 0 {
		return false
	}
	slices.SortStableFunc(affinitySets, func(a, b []*Batch) int { return partOf(b).Size() - partOf(a).Size() })
	start := w.search.Trial.Checkpoint()
	used := sets.New[int]()
	for _, set := range affinitySets {
		placed := w.placeAffinitySet(set, nodes, used)
		if !placed {
			w.search.Trial.Rollback(start)
			return false
		}
	}
	placed := w.search.Placer.PlaceBatches(w.search.Capacities.HardestFirst(w.strategy, rest, nodes), w.search.PickerOf(w.strategy, nodes))
	if !placed {
		w.search.Trial.Rollback(start)
	}
	return placed
}

// placeAffinitySet adds the first node of the domain that it takes to used. Such sets often repel each other, so those domains come last.
func (w *walk) placeAffinitySet(set []*Batch, nodes []int, used sets.Set[int]) bool {
	pt := w.search.Topology.partition(w.strategy, set[0].Shape.SelfAffinity.Key, needOf(w.search.Trial, partOf(set)), nodes)
	domains := pt.fitting(pt.members)
	slices.SortStableFunc(domains, func(a, b *Domain) int { return CompareBool(used.Has(a.Nodes[0]), used.Has(b.Nodes[0])) })
	for i, d := range domains {
		if i > 0 && w.search.Request.Budget.TimeIsUp() {
			w.search.Explanation.OutOfEffort = true
			break
		}
		placed := w.search.Placer.PlaceBatches(set, w.search.PickerOf(w.strategy, d.Nodes))
		if placed {
			used.Insert(d.Nodes[0])
			return true
		}
	}
	return false
}

func partOf(batches []*Batch) *plan.Part {
	part := &plan.Part{}
	for _, b := range batches {
		for _, member := range b.Members {
			part.Members = append(part.Members, member.Candidate)
		}
	}
	return part
}
