package gang

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// The wait after a failed attempt or bind doubles between these bounds.
const (
	firstBackoff = 125 * time.Millisecond
	lastBackoff  = 8 * time.Second
)

func (s *State) find(uid types.UID) (*group, *member) {
	if g := s.members[uid]; g != nil {
		return g, g.roster.members[uid]
	}
	return nil, nil
}

// Commit gives members their nodes. From here each is out, until it is bound or [State.Returned].
// It changes nothing and returns false if one of them no longer waits.
func (s *State) Commit(t *Turn, slots []Slot) bool {
	for _, slot := range slots {
		if g, m := s.find(slot.Pod.UID); m == nil || g.entry != t.entry || m.standing != Waiting {
			return false
		}
	}
	t.slots, s.committed = slots, len(slots)
	for _, slot := range slots {
		g, m := s.find(slot.Pod.UID)
		s.edit(g, m, func() { m.node, m.out, m.committed = slot.Node, true, true })
	}
	return true
}

// Release is the point of no return, for when every committed member waits in Permit. If the gang
// is no longer whole with them, it changes nothing and returns false.
func (s *State) Release(t *Turn, now time.Time) bool {
	e := t.entry
	if s.current != e || !s.completes(t) {
		return false
	}
	retry := false
	for _, slot := range t.slots {
		g, m := s.find(slot.Pod.UID)
		s.edit(g, m, func() { m.standing, m.committed, m.released = Placed, false, true })
		retry = retry || !m.refusedAt.IsZero()
		// The scheduler's cache counts the members now, so their holds have done their work.
		s.dropBind(e, slot.Pod.UID)
	}
	if !retry {
		e.failures = 0
	}
	s.dropPlanned(e)
	s.committed, e.round, e.report.diagnosis = 0, round{}, Diagnosis{}
	s.endTurn(e, now)
	return true
}

// completes reports whether t's members are all still committed, and are all that their gang needs.
func (s *State) completes(t *Turn) bool {
	e, committed := t.entry, map[string]int{}
	for _, slot := range t.slots {
		g, m := s.find(slot.Pod.UID)
		if m == nil || g.entry != e || !m.committed || !e.quorum.admits(m) {
			return false
		}
		committed[g.name]++
	}
	for i, group := range e.Groups {
		if committed[group.Name] < e.quorum.Needs[i] {
			return false
		}
	}
	return e.quorum.Met()
}

// Abort ends a turn that failed before its release. The gang is tried again after a backoff, once its
// members have returned. cause is what to tell the user.
func (s *State) Abort(t *Turn, cause string, now time.Time) {
	s.committed = 0
	if e := t.entry; s.current == e {
		e.backOff(now)
		s.endTurn(e, now)
		if e.wantsTurn() {
			e.report.explain(Diagnosis{corev1.PodReasonSchedulerError, cause}, now)
		}
	}
}

// Requeue ends a turn that was not used. The gang keeps its place.
func (s *State) Requeue(t *Turn, now time.Time) {
	if s.current == t.entry {
		s.endTurn(t.entry, now)
	}
}

func (s *State) endTurn(e *entry, now time.Time) {
	s.setPhase(e, idle)
	s.refresh(e, now)
}

func (e *entry) backOff(now time.Time) {
	e.notBefore = now.Add(doubled(firstBackoff, e.failures, lastBackoff))
	e.failures++
}

func doubled(first time.Duration, times int, limit time.Duration) time.Duration {
	return min(first<<min(times, 16), limit)
}

// Unreserved records that a member is about to lose its place in the scheduler's cache. If it had
// been released, its room is held for the retry: the gang only goes forward.
func (s *State) Unreserved(uid types.UID, now time.Time) {
	g, m := s.find(uid)
	if m == nil {
		return
	}
	if m.committed = false; m.standing != Placed {
		return
	}
	s.edit(g, m, func() { m.standing = Waiting })
	e := g.entry
	if m.refusedAt.IsZero() {
		m.refusedAt = now
	}
	if until := m.refusedAt.Add(s.maxHold()); now.Before(until) {
		s.setBind(e, Hold{
			Gang: e.key, Kind: HoldBind, Pod: StandIn(m.pod, m.node), Shape: m.shape, Free: true, Until: until,
			Rank: Rank{Priority: Priority(m.pod), PartlyBound: true, Since: m.refusedAt, UID: e.uid},
		})
	}
	// The members of one attempt fail together, and share one backoff.
	if !now.Before(e.notBefore) {
		e.backOff(now)
	}
	s.refresh(e, now)
}

// Returned records that the framework is done with a committed member that it did not bind.
// It reports whether that was a failed bind, which cause then explains.
func (s *State) Returned(uid types.UID, cause string, now time.Time) (refused bool) {
	s.Unreserved(uid, now)
	g, m := s.find(uid)
	if m == nil || !m.out {
		return false
	}
	refused = m.released && m.standing == Waiting
	s.edit(g, m, func() { m.out, m.released = false, false })
	e := g.entry
	if m.standing == Waiting && g.roster.out == 0 {
		s.refresh(e, now)
	}
	if refused && e.wantsTurn() {
		message := fmt.Sprintf("the bind of %s to %s failed and is retried: %s", m.pod.Name, m.node, cause)
		diagnosis := Diagnosis{corev1.PodReasonSchedulerError, message}
		if len(e.holds.binds) > 0 {
			diagnosis = Diagnosis{schedulingv1alpha1.ReasonReserving, holdingPrefix + "a retry: " + message}
		}
		e.report.explain(diagnosis, now)
	}
	return refused
}
