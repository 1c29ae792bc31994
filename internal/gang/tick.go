package gang

import (
	"slices"
	"strings"
	"time"
)

// Tick acts on the deadlines that have passed. Their precision is the time between two calls.
func (s *State) Tick(now time.Time) {
	for e := range s.holders {
		if e.phase != taking {
			s.expireKept(e, now)
		}
	}
	var over []*entry
	for e := range s.waiters {
		if e.phase != taking && e.round.over(now) {
			over = append(over, e)
		}
		s.wakeIfDue(e, now)
	}
	// A fixed order keeps the jitter a function of the seed.
	slices.SortFunc(over, func(a, b *entry) int { return strings.Compare(a.key.String(), b.key.String()) })
	for _, e := range over {
		s.endRound(e, now)
	}
}

func (s *State) expireKept(e *entry, now time.Time) {
	if s.dropKept(e, func(h Hold) bool { return !now.Before(h.Until) }) && e.wantsTurn() {
		s.wake(e)
		e.report.schedule(now)
	}
}

func (s *State) wakeIfDue(e *entry, now time.Time) {
	passed := func(t time.Time) bool { return !t.IsZero() && !now.Before(t) }
	switch {
	case e.phase == backingOff && passed(e.notBefore):
		s.setPhase(e, queued)
	case e.phase != asleep:
	case passed(e.round.pausedUntil):
		e.round.pausedUntil = time.Time{}
		s.wake(e)
	case passed(e.sleep.until), !e.round.offered && e.overdue(now):
		s.wake(e)
	}
}
