package vacate

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// MaxBlockers is how many gangs and pods an outlook names.
const MaxBlockers = 3

// Result is a slot for each member, once some pods have left.
type Result struct {
	Slots   []plan.Slot
	Leaving []*corev1.Pod
	// Outwaited are those of the leaving pods that the request may not evict.
	Outwaited []types.UID
	plan.Outlook

	// worst is the highest class among the units.
	worst int64
}

// resultOf names the units of the highest class first, and of those the largest.
func (o *occupancy) resultOf(slots []plan.Slot, units []*unit) *Result {
	result := &Result{Slots: slots, worst: terminating}
	costs := map[gang.ID]cost{}
	for _, on := range onNodesOf(units) {
		u := on.unit
		result.worst = max(result.worst, u.class)
		for _, info := range on.pods {
			pod := info.GetPod()
			owner := o.ownerOf(u, pod)
			sum, known := costs[owner]
			if !known {
				sum.class = terminating
			}
			costs[owner] = cost{class: max(sum.class, u.class), size: sum.size + u.size}
			if u.heldBy != nil {
				continue
			}
			result.Leaving = append(result.Leaving, pod)
			if u.class > forfeit {
				result.Outwaited = append(result.Outwaited, pod.UID)
			}
		}
	}
	owners := slices.SortedFunc(maps.Keys(costs), func(a, b gang.ID) int { return cmp.Or(costs[b].compare(costs[a]), a.Compare(b.Ref)) })
	if result.worst > unknownEnd {
		owners = slices.DeleteFunc(owners, func(owner gang.ID) bool { return costs[owner].class <= unknownEnd })
	}
	result.BlockedBy = owners[:min(len(owners), MaxBlockers)]
	return result
}

// ownerOf returns the gang that has or holds the room of one of u's pods, or else that pod.
func (o *occupancy) ownerOf(u *unit, pod *corev1.Pod) gang.ID {
	if u.heldBy != nil {
		return u.heldBy.Owner
	}
	if running := o.occupants.Gangs[pod.UID]; running != nil {
		return running.Gang
	}
	return gang.PodID(pod)
}

// Deadlocked reports whether broken gangs are all that keeps the room from coming free some time.
func (r *Result) Deadlocked() bool { return r.worst == awaitsRepair }

// Awaited returns the pods that leave, by node.
func (r *Result) Awaited() map[string][]types.UID {
	awaited := map[string][]types.UID{}
	for _, pod := range r.Leaving {
		awaited[pod.Spec.NodeName] = append(awaited[pod.Spec.NodeName], pod.UID)
	}
	return awaited
}
