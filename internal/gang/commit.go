package gang

import (
	"fmt"
	"slices"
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
	t.slots = slots
	for _, slot := range slots {
		g, m := s.find(slot.Pod.UID)
		s.edit(g, m, func() { m.standing, m.node, m.out, m.released = Placed, slot.Node, true, false })
	}
	return true
}

// Release is the point of no return, for when every committed member waits in Permit. If the gang
// is no longer whole with them, it changes nothing and returns false.
func (s *State) Release(t *Turn, now time.Time) bool {
	e := t.entry
	if s.current != e {
		return false
	}
	if q := e.Quorum(); !q.Met() || q.Need() > 0 {
		return false
	}
	for _, slot := range t.slots {
		if g, m := s.find(slot.Pod.UID); m == nil || g.entry != e || m.standing != Placed {
			return false
		}
	}
	retry := false
	for _, slot := range t.slots {
		_, m := s.find(slot.Pod.UID)
		m.released = true
		retry = retry || !m.refusedAt.IsZero()
	}
	if !retry {
		e.failures = 0
	}
	// The scheduler's cache counts the members now, so their holds have done their work.
	s.dropHolds(e, func(h Hold) bool {
		_, m := s.find(h.Pod.UID)
		return h.Kind != HoldBind || m == nil || m.standing == Placed
	})
	e.round, e.rank, e.report.diagnosis = round{}, Rank{}, Diagnosis{}
	s.endTurn(e, now)
	return true
}

// Abort ends a turn that failed before its release. The gang is tried again after a backoff, once its
// members have returned. cause is what to tell the user.
func (s *State) Abort(t *Turn, cause string, now time.Time) {
	for _, slot := range t.slots {
		if g, m := s.find(slot.Pod.UID); m != nil && m.standing == Placed && !m.released {
			s.edit(g, m, func() { m.standing = Waiting })
			if g.entry != t.entry {
				s.refresh(g.entry, now)
			}
		}
	}
	if e := t.entry; s.current == e {
		e.backOff(now)
		s.endTurn(e, now)
		if e.wantsTurn() {
			e.report.explain(Diagnosis{corev1.PodReasonSchedulerError, cause}, now)
		}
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
	if m == nil || m.standing != Placed {
		return
	}
	s.edit(g, m, func() { m.standing = Waiting })
	e := g.entry
	if m.released {
		if m.refusedAt.IsZero() {
			m.refusedAt = now
		}
		if until := m.refusedAt.Add(s.maxHold()); now.Before(until) {
			s.addHold(e, Hold{
				Gang: e.key, Kind: HoldBind, Pod: StandIn(m.pod, m.node), Shape: m.shape, Free: true, Until: until,
				Rank: Rank{Priority: Priority(m.pod), PartlyBound: true, Since: m.refusedAt, UID: e.uid},
			})
		}
		// The members of one attempt fail together, and share one backoff.
		if !now.Before(e.notBefore) {
			e.backOff(now)
		}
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
		if slices.ContainsFunc(e.holds, ofKind(HoldBind)) {
			diagnosis = Diagnosis{schedulingv1alpha1.ReasonReserving, holdingPrefix + "a retry: " + message}
		}
		e.report.explain(diagnosis, now)
	}
	return refused
}
