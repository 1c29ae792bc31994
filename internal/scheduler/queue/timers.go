package queue

import (
	"iter"
	"maps"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// timer is one sort of deadline. [Queue.Tick] and [Queue.NextDeadline] read the same list of them.
type timer struct {
	// gangs yields those that may have such a deadline.
	gangs iter.Seq[*entry]
	// at returns a gang's deadline, or zero.
	at   func(*entry) time.Time
	fire func(e *entry, now time.Time)
}

// newTimers returns the timers in the order in which they fire.
func (q *Queue) newTimers() []timer {
	waiting := maps.Keys(q.phases.waiting)
	return []timer{
		{maps.Keys(q.idlers.neverRan), q.idlers.announcesNeverRanAt, q.idlers.announceNeverRan},
		{q.holds.holders, q.holds.retainedUntil, q.settler.expireRetained},
		{q.holds.holders, q.Reservations.makesWayAt, q.Reservations.makeWay},
		{waiting, q.settler.forgetsIndexesAt, q.settler.forgetIndexes},
		{waiting, recheckEndsAt, q.placeholders.giveUp},
		{waiting, wakesAt, q.phases.endWait},
		{waiting, func(e *entry) time.Time { return e.period.deadline() }, q.planned.endPeriod},
		{waiting, func(e *entry) time.Time { return e.period.added.until }, q.planned.giveUpAddedRoom},
	}
}

// Tick acts on the deadlines that have passed. Their precision is the time between two calls.
// Those of the gang that is being tried wait for the end of its attempt.
func (q *Queue) Tick(now time.Time) {
	q.Quotas.review(now)
	q.Reservations.advance(now)
	for _, t := range q.timers {
		var due []*entry
		for e := range t.gangs {
			if e.phase != Attempting && isDue(t.at(e), now) {
				due = append(due, e)
			}
		}
		// A fixed order keeps the jitter of pauses a function of the seed.
		for _, e := range sortByName(due) {
			t.fire(e, now)
		}
	}
	q.Teams.balance(now)
}

// tickFor is [Queue.Tick] for the deadlines of one gang.
func (q *Queue) tickFor(e *entry, now time.Time) {
	for _, t := range q.timers {
		if isDue(t.at(e), now) {
			t.fire(e, now)
		}
	}
}

// NextDeadline returns the first time at which [Queue.Tick] has a deadline to act on, or zero if there is none. That time
// may have passed. It lets a virtual clock skip the ticks in between.
func (q *Queue) NextDeadline() (next time.Time) {
	next = gang.Earliest(q.book.NextDeadline(), q.Reservations.calendar.NextChange())
	for _, t := range q.timers {
		for e := range t.gangs {
			next = gang.Earliest(next, t.at(e))
		}
	}
	return next
}
