package queue

import (
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// NextDeadline returns the first time at which [Queue.Tick] has something to do, or zero if there is none. That time
// may have passed. It lets a virtual clock skip the ticks in between, so it must know every deadline that Tick acts on.
func (q *Queue) NextDeadline() (next time.Time) {
	for ref := range q.holds.ledger.Holders() {
		for _, h := range q.holds.ledger.Of(ref, hold.Kind.Kept) {
			next = gang.Earliest(next, h.Until)
		}
	}
	for e, told := range q.idlers.neverRan {
		if !told {
			next = gang.Earliest(next, q.neverRanFrom(e))
		}
	}
	for e := range q.phases.waiting {
		next = gang.Earliest(next, gang.Earliest(e.period.deadline(), e.wakesAt()))
		if e.anticipation.unsure {
			next = gang.Earliest(next, e.anticipation.until)
		}
	}
	return next
}

// wakesAt returns the time from which wakeIfDue queues the gang, or zero.
func (e *entry) wakesAt() time.Time {
	switch e.phase {
	case BackingOff:
		return e.backoff.until
	case Sleeping:
		at := gang.Earliest(e.sleep.until, e.period.pausedUntil)
		if ages := e.precedence.Since.Add(e.Policy.ReserveAfter); !e.period.triedWhileOverdue && e.overdue(ages) {
			return gang.Earliest(at, ages)
		}
		return at
	default:
		return time.Time{}
	}
}
