package victims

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

// Room is a slot for each member, once some pods have left.
type Room struct {
	Slots   []plan.Slot
	Leaving []*corev1.Pod
	// Outwaited are those of the leaving pods that the request may not evict.
	Outwaited []types.UID
	plan.Outlook

	// worst is the highest class among the victims.
	worst int64
}

// roomOf names the victims of the highest class first, and of those the largest.
func (r *occupancy) roomOf(slots []plan.Slot, victims []*victim) *Room {
	room := &Room{Slots: slots, worst: terminating}
	costs := map[gang.ID]cost{}
	for _, on := range onNodesOf(victims) {
		v := on.victim
		room.worst = max(room.worst, v.class)
		for _, info := range on.pods {
			pod := info.GetPod()
			owner := r.ownerOf(v, pod)
			sum, known := costs[owner]
			if !known {
				sum.class = terminating
			}
			costs[owner] = cost{class: max(sum.class, v.class), size: sum.size + v.size}
			if v.heldBy != nil {
				continue
			}
			room.Leaving = append(room.Leaving, pod)
			if v.class > forfeit {
				room.Outwaited = append(room.Outwaited, pod.UID)
			}
		}
	}
	owners := slices.SortedFunc(maps.Keys(costs), func(a, b gang.ID) int { return cmp.Or(costs[b].compare(costs[a]), a.Compare(b.Ref)) })
	if room.worst > unknownEnd {
		owners = slices.DeleteFunc(owners, func(owner gang.ID) bool { return costs[owner].class <= unknownEnd })
	}
	room.BlockedBy = owners[:min(len(owners), MaxBlockers)]
	return room
}

// ownerOf returns the gang that has or holds the room of one of v's pods, or else that pod.
func (r *occupancy) ownerOf(v *victim, pod *corev1.Pod) gang.ID {
	if v.heldBy != nil {
		return v.heldBy.Owner
	}
	if running := r.occupants.Gangs[pod.UID]; running != nil {
		return running.Gang
	}
	return gang.PodID(pod)
}

// Deadlocked reports whether broken gangs are all that keeps the room from coming free some time.
func (r *Room) Deadlocked() bool { return r.worst == awaitsRepair }

// Awaited returns the pods that leave, by node.
func (r *Room) Awaited() map[string][]types.UID {
	awaited := map[string][]types.UID{}
	for _, pod := range r.Leaving {
		awaited[pod.Spec.NodeName] = append(awaited[pod.Spec.NodeName], pod.UID)
	}
	return awaited
}
