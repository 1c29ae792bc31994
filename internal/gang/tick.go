package gang

import (
	"slices"
	"strings"
	"time"
)

// Tick acts on the deadlines that have passed. Their precision is the time between two calls.
func (s *State) Tick(now time.Time) {
	var over []*entry
	for e := range s.waiters.Union(s.holders) {
		if e.phase == taking {
			continue
		}
		expired := func(h Hold) bool { return !h.Kind.planned() && !now.Before(h.Until) }
		if s.dropHolds(e, expired) && e.wantsTurn() {
			s.wake(e)
			e.report.schedule(now)
		}
		if !e.round.ends.IsZero() && !now.Before(e.round.deadline()) {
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
