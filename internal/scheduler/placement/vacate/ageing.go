package vacate

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

// FirstFree returns the room on nodes that will be free first, or nil if the request would never fit there.
// In that case, unless it is also nil, behindEndless is the room that it would have if some pods ended that are not expected to.
//
// Room that another gang holds firmly is waited for like the pod that will take it.
func FirstFree(s *fit.Search, nodes []int) (result, behindEndless *Result) {
	occupancy := occupancyOf(s)
	var firm, yielding []*hold.Hold
	for _, h := range slices.Concat(s.Request.AllOthers(), s.Request.Overridden) {
		if h.Purpose.Firm() {
			firm = append(firm, h)
		} else {
			yielding = append(yielding, h)
		}
	}
	search := func(candidates candidates) *Result {
		defer s.Trial.Rollback(s.Trial.Checkpoint())
		standIns := occupancy.addHeldRoom(candidates, firm)
		cs := begin(s, candidates, nodes, yielding)
		if cs == nil {
			return nil
		}
		for _, standIn := range standIns {
			s.Trial.AddStandIn(standIn)
		}
		cs.estimates = true
		if !s.Place(cs, nodes) {
			return nil
		}
		if !s.Request.Ages {
			return occupancy.resultOf(slices.Clone(s.Trial.Slots), cs.chosen)
		}
		if !cs.freeMinResources() {
			return nil
		}
		return occupancy.resultOf(slices.Concat(s.Trial.Slots, s.MinResources.SlotsForUnused()), cs.chosen)
	}
	candidates, endlessPods := occupancy.ending(unknownEnd)
	result = search(candidates)
	if result != nil {
		result.Start = result.lastEnd()
		if s.Request.Deferred && result.worst < unknownEnd {
			result.Start = gang.Latest(result.Start, s.Request.Stay.From)
		}
		return result, nil
	}
	if endlessPods == 0 {
		return nil, nil
	}
	candidates, _ = occupancy.ending(endless)
	behindEndless = search(candidates)
	if behindEndless == nil || behindEndless.worst <= unknownEnd {
		return nil, nil
	}
	return nil, behindEndless
}

// ending returns the pods that are not in a later class than last, classed by when their room can be had. It also counts
// those that will not end of their own accord, and that the request may not evict.
func (o *occupancy) ending(last int64) (found candidates, endlessPods int) {
	s := o.search
	found = make(candidates, len(s.Trial.Nodes))
	o.eachOtherPod(func(node int, info fwk.PodInfo, running *rights.RunningGang) {
		pod := info.GetPod()
		if s.Trial.Stays(pod) {
			return
		}
		class := o.endClass(pod, running)
		if class > unknownEnd {
			endlessPods++
		}
		if class <= last {
			size := s.FirstShape().Demand.ShareTakenBy(info, s.Trial.Nodes[node])
			found.add(&unit{class: class, size: size, endsWith: endsWith(pod, running)}, node, info)
		}
	})
	return found, endlessPods
}

// endsWith returns the UID of pod's gang if pod is of its minimum, and otherwise its own. The pods of a sweep end one by one.
func endsWith(pod *corev1.Pod, running *rights.RunningGang) types.UID {
	if running.Needs(pod.UID) {
		return running.Gang.UID
	}
	return pod.UID
}

func (o *occupancy) endClass(pod *corev1.Pod, running *rights.RunningGang) int64 {
	request := o.search.Request
	switch {
	case gang.Stuck(pod, request.Now), o.lingers(pod) && request.Endless.Has(pod.UID):
		return endless
	case o.lingers(pod):
		return pod.DeletionTimestamp.UnixMilli()
	case o.rights.PodForfeits(pod, running), o.occupants.Evicted.Has(pod.UID):
		return forfeit
	}
	// A borrower is taken at the word that it gave, whatever it says now.
	end := o.rights.DueAt(pod.UID)
	if !request.Endless.Has(pod.UID) {
		end = gang.Earliest(end, o.occupants.EndOf(pod, request.Now))
	}
	if cause, from := o.right(pod, running); cause != "" {
		if from.IsZero() {
			return forfeit
		}
		end = gang.Earliest(end, from)
	}
	switch {
	case !end.IsZero():
		return end.UnixMilli()
	case running != nil && request.Broken.Has(running.Gang.UID):
		return awaitsRepair
	case gang.RunsForever(pod), request.Endless.Has(pod.UID):
		return endless
	}
	return unknownEnd
}

// addHeldRoom adds to found the pods that fill the room of firm holds, unless that is held for a service or for another
// broken gang. It returns all those that are not on their nodes yet.
func (o *occupancy) addHeldRoom(found candidates, firm []*hold.Hold) (standIns []cycles.PodInfo) {
	s := o.search
	for _, h := range firm {
		i, exists := s.Trial.Index(h.Node())
		if !exists {
			continue
		}
		node := s.Trial.Nodes[i]
		var filling fwk.PodInfo
		if made := s.Trial.Cluster.StandIns(node, []*hold.Hold{h}); len(made) > 0 {
			standIns = append(standIns, made[0])
			filling = made[0]
		} else {
			filling = node.GetPods()[slices.IndexFunc(node.GetPods(), func(pod fwk.PodInfo) bool { return pod.GetPod().UID == h.Pod.UID })]
		}
		if !gang.IsService(h.Pod) && !s.Request.Broken.Has(h.Owner.UID) && !found.has(i, filling) {
			size := s.FirstShape().Demand.ShareTakenBy(filling, node)
			found.add(&unit{class: unknownEnd, size: size, endsWith: h.Owner.UID, heldBy: h}, i, filling)
		}
	}
	return standIns
}

// lastEnd returns when the last of the pods that leave ends, or zero if that is not known.
func (r *Result) lastEnd() time.Time {
	if r.worst <= forfeit || r.worst >= unknownEnd {
		return time.Time{}
	}
	return time.UnixMilli(r.worst)
}

// NodesToAgeOn returns the nodes on which the request may age. A gang that ages before it, and holds room that it
// could use, goes first on every node that suits that gang. Two holds in one pool would keep twice as much idle.
func NodesToAgeOn(s *fit.Search, contested []*hold.Hold) []int {
	nodes := slices.Clone(s.UsableNodes())
	for rival := range Rivals(contested) {
		nodes = slices.DeleteFunc(nodes, func(i int) bool { return rival.Nodes.Has(s.Trial.Name(i)) })
	}
	return nodes
}

// Rivals returns the terms of the gangs that age by some of these holds.
func Rivals(contested []*hold.Hold) sets.Set[*hold.Terms] {
	rivals := sets.New[*hold.Terms]()
	for _, h := range contested {
		if h.Terms != nil {
			rivals.Insert(h.Terms)
		}
	}
	return rivals
}
