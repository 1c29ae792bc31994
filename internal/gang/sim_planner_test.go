package gang_test

// The toy planner. Its search is exhaustive, so "fits" has one meaning for it and for the model.

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

const blockerRoom = "room"

func sizeOf(pod *corev1.Pod) int {
	cpu := pod.Spec.Containers[0].Resources.Limits[corev1.ResourceCPU]
	return int(cpu.Value())
}

func nodeIndex(name string) int { return slices.Index(nodeNames[:], name) }

// pack returns a node for each size within limit, or nil. It tries the nodes with free room first.
func pack(sizes []int, limit, free room) []int {
	left := 0
	for _, n := range limit {
		left += max(n, 0)
	}
	for _, size := range sizes {
		left -= size
	}
	if left < 0 {
		return nil
	}
	if len(sizes) == 0 {
		return []int{}
	}
	for _, wantFree := range []bool{true, false} {
		for node := range nodes {
			if limit[node] < sizes[0] || (free[node] >= sizes[0]) != wantFree {
				continue
			}
			limit, free := limit, free
			limit[node] -= sizes[0]
			free[node] -= sizes[0]
			if rest := pack(sizes[1:], limit, free); rest != nil {
				return append([]int{node}, rest...)
			}
		}
	}
	return nil
}

// roomWithout returns the room there would be without the pods that match, around the given holds.
func (w *world) roomWithout(match func(*seenPod) bool, holds []gang.Hold) room {
	left := w.seen.capacity
	for _, p := range w.pods {
		if node := p.host(); node != none && !match(p) {
			left[node] -= p.size
		}
	}
	for _, h := range holds {
		node := nodeIndex(h.Node())
		if p := w.byUID[h.Pod.UID]; p == nil || p.host() != node || match(p) {
			left[node] -= sizeOf(h.Pod)
		}
	}
	return left
}

// place returns slots for all of members or, if any will do, for as many as fit.
func place(members []gang.Candidate, anyWillDo bool, limit, free room) (slots []gang.Slot) {
	var sizes []int
	var chosen []gang.Candidate
	for _, m := range members {
		sizes, chosen = append(sizes, sizeOf(m.Pod)), append(chosen, m)
		if last := len(sizes) - 1; anyWillDo && pack(sizes, limit, free) == nil {
			sizes, chosen = sizes[:last], chosen[:last]
		}
	}
	for i, node := range pack(sizes, limit, free) {
		free[node] -= sizes[i]
		slots = append(slots, gang.Slot{Candidate: chosen[i], Node: nodeNames[node], Free: free[node] >= 0})
	}
	return slots
}

// decide answers a turn as the real planner would.
func (w *world) decide(t *gang.Turn) ([]gang.Slot, *gang.Miss) {
	var members []gang.Candidate
	surplus := t.Need() == 0
	for _, part := range t.Parts {
		if members = append(members, part.Needed...); surplus {
			members = append(members, part.Spare...)
		}
	}
	free := w.roomWithout(never, t.Others)
	if slots := place(members, surplus, free, free); slots != nil {
		return slots, nil
	}
	miss := &gang.Miss{Message: "no room", Blockers: []string{blockerRoom}, Members: []*corev1.Pod{members[0].Pod}}
	miss.Awaits = slices.ContainsFunc(t.Victims, func(pod *corev1.Pod) bool {
		return w.byUID[pod.UID] != nil && w.byUID[pod.UID].host() != none
	})
	if !miss.Awaits && t.MayPreempt {
		miss.Slots, miss.Victims = w.preempt(t, members, free)
	}
	if !miss.Awaits && miss.Slots == nil && t.Reserve != "" {
		miss.Slots = place(members, false, w.drained(t.Gang, t.Others), free)
	}
	return nil, miss
}

// drained is the room that a gang would have if every other pod ended.
func (w *world) drained(key gang.Key, holds []gang.Hold) room {
	return w.roomWithout(func(p *seenPod) bool { return !p.occupies() || p.group == none || w.gangOf[p.group].key != key }, holds)
}

// preempt evicts all that it may from the nodes that it needs, and with them the rest of their gangs.
func (w *world) preempt(t *gang.Turn, members []gang.Candidate, free room) (slots []gang.Slot, victims []*corev1.Pod) {
	occupants := w.state.Occupants()
	w.checkOccupants(occupants)
	mayGo := func(p *seenPod) bool {
		running := occupants.Gangs[p.obj.UID]
		return p.leaving || occupants.Evicted.Has(p.obj.UID) || p.priority < t.Rank.Priority &&
			(running == nil || running.Gang != t.Gang && (running.Priority < t.Rank.Priority || running.Surplus.Has(p.obj.UID)))
	}
	slots = place(members, t.Need() == 0, w.roomWithout(mayGo, t.Others), free)
	victims = w.withTheirGangs(occupants, func(p *seenPod) bool {
		return mayGo(p) && slices.ContainsFunc(slots, func(s gang.Slot) bool { return !s.Free && s.Node == nodeNames[p.host()] })
	})
	if !slices.ContainsFunc(victims, func(pod *corev1.Pod) bool { return *pod.Spec.Priority < t.Rank.Priority }) {
		return nil, nil
	}
	return slots, victims
}

func (w *world) withTheirGangs(occupants gang.Occupants, inTheWay func(*seenPod) bool) (victims []*corev1.Pod) {
	var whole []*gang.Running
	for _, p := range w.pods {
		if running := occupants.Gangs[p.obj.UID]; running != nil && p.host() != none && inTheWay(p) && !running.Surplus.Has(p.obj.UID) {
			whole = append(whole, running)
		}
	}
	for _, p := range w.pods {
		if p.host() != none && (inTheWay(p) || slices.Contains(whole, occupants.Gangs[p.obj.UID])) {
			victims = append(victims, gang.StandIn(p.obj, nodeNames[p.host()]))
		}
	}
	return victims
}
