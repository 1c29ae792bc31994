package gang

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// blockerHolds is in the way of a gang that was planned around the holds of others.
	blockerHolds = "held room"
	// blockerGangs is in the way of a preemptor. Whom it may evict depends on the running gangs' specs.
	blockerGangs = "running gangs"

	// rewordingShare spaces out the turns that can only change a message: each waiting gang adds this
	// much to the time between two, so that their cost does not grow with the backlog.
	rewordingShare = 100 * time.Millisecond
)

// Urgency is what an event means to a gang that sleeps.
type Urgency int

const (
	// Never is for an event that changes nothing for the gang.
	Never Urgency = iota
	// Later is for one after which it still cannot start, hold or evict, but may have something else to say.
	Later
	// Now is for one that could help it.
	Now
)

type sleep struct {
	blockers []string
	members  []*corev1.Pod
	// until is zero if only an event ends the sleep.
	since, until time.Time
}

// Wake shows an event to each gang that has blocker in its way. judge is given the members about
// which the event is to be judged.
func (s *State) Wake(blocker string, judge func(Key, []*corev1.Pod) Urgency) {
	for e := range s.sleepers[blocker] {
		switch judge(e.key, e.sleep.members) {
		case Now:
			s.wake(e)
		case Later:
			due := e.sleep.since.Add(max(reportInterval, time.Duration(len(s.waiters))*rewordingShare))
			if e.sleep.until.IsZero() || due.Before(e.sleep.until) {
				e.sleep.until = due
			}
		case Never:
		}
	}
}

// Asleep reports whether the gang did not fit, and nothing has woken it since.
func (s *State) Asleep(gang Key) bool {
	e := s.entries[gang]
	return e != nil && e.phase == asleep
}

// Replan makes every gang that holds room by a plan check that plan. It is for when a node has
// gone or changed: the room may be useless now, or the gang may never fit.
func (s *State) Replan() {
	for e := range s.holders {
		if len(e.holds.planned) > 0 {
			s.wake(e)
		}
	}
}

// wakeAll wakes the gangs that blocker may be in the way of, but for the one that it comes from.
func (s *State) wakeAll(blocker string, except Key) {
	for e := range s.sleepers[blocker] {
		if e.key != except {
			s.wake(e)
		}
	}
	if s.current != nil && s.current.key != except {
		s.current.again = true
	}
}

func (s *State) wake(e *entry) {
	switch e.phase {
	case asleep:
		s.setPhase(e, queued)
	case taking:
		e.again = true
	case idle, queued, backingOff:
	}
}
