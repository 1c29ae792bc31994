package gang

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// holds are one gang's, laid out so that an event about one member never walks them.
type holds struct {
	// planned come from one plan, and share its kind and rank.
	planned []Hold
	// binds, by member, and repairs, by PodGroup and oldest first, keep room that the gang has had.
	binds   map[types.UID]Hold
	repairs map[string][]Hold
}

func (hs *holds) all(yield func(Hold) bool) {
	for _, h := range hs.planned {
		if !yield(h) {
			return
		}
	}
	hs.kept(yield)
}

// kept yields the holds that do not come from a plan.
func (hs *holds) kept(yield func(Hold) bool) {
	for _, h := range hs.binds {
		if !yield(h) {
			return
		}
	}
	for _, repairs := range hs.repairs {
		for _, h := range repairs {
			if !yield(h) {
				return
			}
		}
	}
}

func (s *State) holdsChanged(e *entry) {
	s.ledger = nil
	if len(e.holds.planned)+len(e.holds.binds)+len(e.holds.repairs) > 0 {
		s.holders.Insert(e)
	} else {
		s.holders.Delete(e)
	}
}

// setPlanned replaces what e holds by plan, without announcing free room.
func (s *State) setPlanned(e *entry, planned []Hold) {
	if len(e.holds.planned)+len(planned) == 0 {
		return
	}
	for _, h := range e.holds.planned {
		s.planners.remove(h.Node(), e)
	}
	for _, h := range planned {
		s.planners.add(h.Node(), e)
	}
	e.holds.planned = planned
	s.holdsChanged(e)
}

func (s *State) dropPlanned(e *entry) {
	if old := e.holds.planned; len(old) > 0 {
		s.setPlanned(e, nil)
		s.announceFree(old[0])
		s.setAgeing(e, false)
	}
}

func (s *State) setBind(e *entry, h Hold) {
	if e.holds.binds == nil {
		e.holds.binds = map[types.UID]Hold{}
	}
	e.holds.binds[h.Pod.UID] = h
	s.holdsChanged(e)
}

func (s *State) dropBind(e *entry, uid types.UID) (Hold, bool) {
	h, ok := e.holds.binds[uid]
	if ok {
		delete(e.holds.binds, uid)
		s.holdsChanged(e)
		s.announceFree(h)
	}
	return h, ok
}

func (s *State) setRepairs(e *entry, podGroup string, repairs []Hold) {
	switch {
	case len(repairs) == 0:
		delete(e.holds.repairs, podGroup)
	case e.holds.repairs == nil:
		e.holds.repairs = map[string][]Hold{podGroup: repairs}
	default:
		e.holds.repairs[podGroup] = repairs
	}
	s.holdsChanged(e)
}

// limitRepairs ends all but the oldest n repair holds of a PodGroup.
func (s *State) limitRepairs(e *entry, podGroup string, n int) {
	if repairs := e.holds.repairs[podGroup]; len(repairs) > n {
		s.announceFree(repairs[n])
		s.setRepairs(e, podGroup, repairs[:n])
	}
}

// dropKept ends the bind and repair holds of e that match, and reports whether there were any.
func (s *State) dropKept(e *entry, match func(Hold) bool) (dropped bool) {
	for uid, h := range e.holds.binds {
		if match(h) {
			_, dropped = s.dropBind(e, uid)
		}
	}
	for podGroup, repairs := range e.holds.repairs {
		if i := slices.IndexFunc(repairs, match); i >= 0 {
			s.announceFree(repairs[i])
			s.setRepairs(e, podGroup, slices.DeleteFunc(repairs, match))
			dropped = true
		}
	}
	return dropped
}

func anyHold(Hold) bool { return true }

// announceFree wakes whom h, which has ended, may have blocked.
func (s *State) announceFree(h Hold) {
	s.freed = h.Pod
	s.wakeAll(blockerHolds, h.Gang)
}

// TakeFreed returns the stand-in of some hold that has ended since the last call, or nil.
// Plain pods that were turned away may fit now.
func (s *State) TakeFreed() *corev1.Pod {
	freed := s.freed
	s.freed = nil
	return freed
}

// wakePlanners makes the gangs that planned on node, and whose holds match, plan again.
func (s *State) wakePlanners(node string, match func(Hold) bool) {
	for e := range s.planners[node] {
		if match(e.holds.planned[0]) {
			s.wake(e)
		}
	}
}
