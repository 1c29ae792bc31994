package victims

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/plan"
)

// MaxBlockers is how many gangs and pods an outlook names.
const MaxBlockers = 3

// Room is a slot for each member, once some pods have left.
type Room struct {
	Slots   []plan.Slot
	Leaving []*corev1.Pod
	plan.Outlook

	// worst is the highest class among the victims.
	worst int64
}

// roomOf names the victims of the highest class first, and of those the largest.
func (r *rights) roomOf(slots []plan.Slot, victims []*victim) *Room {
	room, costs := &Room{Slots: slots, worst: terminating}, map[gang.ID]cost{}
	for _, on := range onNodesOf(victims) {
		room.worst = max(room.worst, on.victim.class)
		for _, info := range on.pods {
			pod := info.GetPod()
			ref := gang.PodID(pod)
			if running := r.occupants.Gangs[pod.UID]; running != nil {
				ref = running.Gang
			}
			sum, known := costs[ref]
			if !known {
				sum.class = terminating
			}
			room.Leaving, costs[ref] = append(room.Leaving, pod), cost{class: max(sum.class, on.victim.class), size: sum.size + on.victim.size}
		}
	}
	refs := slices.SortedFunc(maps.Keys(costs), func(a, b gang.ID) int { return cmp.Or(costs[b].compare(costs[a]), a.Compare(b.Ref)) })
	if room.worst == endless {
		refs = slices.DeleteFunc(refs, func(ref gang.ID) bool { return costs[ref].class != endless })
	}
	room.BlockedBy = refs[:min(len(refs), MaxBlockers)]
	return room
}

// Awaited returns the pods that leave, by node.
func (r *Room) Awaited() map[string][]types.UID {
	awaited := map[string][]types.UID{}
	for _, pod := range r.Leaving {
		awaited[pod.Spec.NodeName] = append(awaited[pod.Spec.NodeName], pod.UID)
	}
	return awaited
}
