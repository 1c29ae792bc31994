package queue

import (
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// setID names members of one gang that are of use only together: a segment or a step, whichever is larger.
type setID struct {
	// numberedBy is the group in which their ranks count.
	numberedBy *gang.Spec
	first      workload.Rank
}

// setsOf returns how many members of a leaf of e make a set, and the group in which their ranks count.
func setsOf(e *entry, leaf *gang.Spec) (size int, numberedBy *gang.Spec) {
	size = leaf.Topology.Segments.Size
	numberedBy = leaf
	if size == 0 {
		size = e.Root.Topology.Segments.Size
		numberedBy = e.Root
	}
	if leaf.SurplusStep > 1 {
		numberedBy = leaf
	}
	return max(size, leaf.SurplusStep, 1), numberedBy
}

// surplusSetsOf returns the set of each surplus member that is evicted together with others. Members without a rank are counted off in steps.
func surplusSetsOf(e *entry, surplus sets.Set[types.UID]) map[types.UID]*rights.SurplusSet {
	if len(surplus) == 0 {
		return nil
	}
	byID := map[setID]*rights.SurplusSet{}
	byMember := map[types.UID]*rights.SurplusSet{}
	for i, g := range e.groups {
		leaf := e.Groups[i].Spec
		size, numberedBy := setsOf(e, leaf)
		if size == 1 {
			continue
		}
		for n, m := range g.where(func(m *member) bool { return surplus.Has(m.pod.UID) }) {
			first, ranked := plan.SetOfPod(m.pod, leaf.FirstRank, size)
			id := setID{numberedBy, first}
			if !ranked {
				id = setID{leaf, plan.SetOf(workload.Rank{SeriesIndex: -1, Number: n}, 0, max(leaf.SurplusStep, 1))}
			}
			if byID[id] == nil {
				byID[id] = &rights.SurplusSet{Priority: math.MinInt32}
			}
			set := byID[id]
			set.Members = append(set.Members, m.pod.UID)
			set.Priority = max(set.Priority, gang.Priority(m.pod))
			byMember[m.pod.UID] = set
		}
	}
	return byMember
}

// holdForRestOfSets is for replacements that are released before the rest of their set exists. The room that the plan
// has found for the rest is held in place of the room that the set has had.
func (ap *absentPods) holdForRestOfSets(a *Attempt, now time.Time) {
	e := a.entry
	slots := a.slotsHeldAs(hold.Repair)
	if len(slots) == 0 || e.Policy.Repair == 0 {
		return
	}
	leaves := map[gang.Ref]*gang.Spec{}
	for _, g := range e.Groups {
		leaves[g.Ref] = g.Spec
	}
	setOf := func(leaf *gang.Spec, pod *corev1.Pod) setID {
		size, _ := setsOf(e, leaf)
		first, ranked := plan.SetOfPod(pod, leaf.FirstRank, size)
		if size == 1 || !ranked {
			return setID{numberedBy: leaf}
		}
		return setID{leaf, first}
	}
	moved := sets.New[setID]()
	var holds []*hold.Hold
	for _, slot := range slots {
		// The group may have left the gang since the plan.
		if ref, _ := source.GroupOf(slot.Pod); leaves[ref] != nil {
			moved.Insert(setOf(leaves[ref], slot.Pod))
			holds = append(holds, ap.holds.newRetained(hold.Repair, groupNamed(e, ref.Name), gang.Assigned(slot.Pod, slot.Node), slot.Devices, now))
		}
	}
	ap.holds.endWhere(e, hold.Repair.Is, func(h *hold.Hold) bool { return leaves[h.Group] != nil && moved.Has(setOf(leaves[h.Group], h.Pod)) })
	for _, h := range holds {
		ap.holds.ledger.Put(h)
	}
}
