package queue

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// A gang that has its room and does no work there forfeits it after maxHoldSeconds, to a gang that can start in it.
// There are two ways to do no work: never to have run, and to wait for the room of another gang that waits for this one's.

// idlers are the gangs that have room and may be doing no work.
type idlers struct {
	// neverRan holds those that a member keeps from ever running. The value is true once the others have been woken to evict it.
	neverRan map[*entry]bool
	// broken holds those that run and wait for room for members that they lack. The value is since when each has found
	// room only in that of the others, or zero.
	broken map[*entry]time.Time
}

func newIdlers() idlers { return idlers{neverRan: map[*entry]bool{}, broken: map[*entry]time.Time{}} }

// noteTrouble is for a gang whose members or run have changed.
func (q *Queue) noteTrouble(e *entry) {
	if _, known := q.idlers.neverRan[e]; !known && e.exists() && e.NeverRan() != nil {
		q.idlers.neverRan[e] = false
	}
}

// noteChangeOfTrouble keeps the time at which m's trouble began, for as long as one trouble follows another.
func (q *Queue) noteChangeOfTrouble(m *member, before gang.Trouble, now time.Time) {
	if !before.Lasts(now) {
		m.troubledSince = now
	}
	q.noteTrouble(m.group.entry)
}

// neverRanFrom returns the time from which e may be evicted because it has never run, or zero if it may not.
func (q *Queue) neverRanFrom(e *entry) time.Time {
	if culprit := e.NeverRan(); culprit != nil {
		return q.members[culprit.UID].troubledSince.Add(q.holds.maxHold)
	}
	return time.Time{}
}

// reviewNeverRan wakes the waiting gangs when they get the right to evict one that has never run.
func (q *Queue) reviewNeverRan(now time.Time) {
	for e, told := range q.idlers.neverRan {
		switch from := q.neverRanFrom(e); {
		case from.IsZero():
			delete(q.idlers.neverRan, e)
		case !told && !now.Before(from):
			q.idlers.neverRan[e] = true
			for waiting := range q.phases.waiting {
				q.phases.wake(waiting)
			}
		}
	}
}

// isBroken is true of a gang that runs and cannot work until more of its members have room. One that only grows is not.
func (e *entry) isBroken() bool { return e.Running() && e.lacksRoom() && !e.minimumRaised() }

// followBroken takes in a change of e. What a broken gang waits for depends on which others are broken.
func (q *Queue) followBroken(e *entry, isBroken bool) {
	if _, wasBroken := q.idlers.broken[e]; wasBroken == isBroken {
		return
	}
	delete(q.idlers.broken, e)
	q.wakeBroken()
	if isBroken {
		q.idlers.broken[e] = time.Time{}
	}
}

func (q *Queue) wakeBroken() {
	for e := range q.idlers.broken {
		q.phases.wake(e)
	}
}

// brokenBesides returns the UIDs of the other broken gangs if e is broken, and otherwise nil.
func (q *Queue) brokenBesides(e *entry) (others sets.Set[types.UID]) {
	if _, isBroken := q.idlers.broken[e]; !isBroken || len(q.idlers.broken) == 1 {
		return nil
	}
	others = sets.New[types.UID]()
	for other := range q.idlers.broken {
		others.Insert(other.Root.UID)
	}
	return others.Delete(e.Root.UID)
}

// noteDeadlock is for a plan that has failed. It returns the next time at which the gang may get the right to evict another, or zero.
func (q *Queue) noteDeadlock(e *entry, deadlocked bool, now time.Time) (next time.Time) {
	since, isBroken := q.idlers.broken[e]
	switch {
	case !isBroken:
		return time.Time{}
	case !deadlocked:
		q.idlers.broken[e] = time.Time{}
		return time.Time{}
	case since.IsZero():
		q.idlers.broken[e] = now
		q.wakeBroken()
	}
	for _, since := range q.idlers.broken {
		if due := since.Add(q.holds.maxHold); !since.IsZero() && due.After(now) {
			next = gang.Earliest(next, due)
		}
	}
	return next
}

func (q *Queue) hasLongBeenDeadlocked(e *entry, now time.Time) bool {
	since := q.idlers.broken[e]
	return !since.IsZero() && now.Sub(since) >= q.holds.maxHold
}

// forfeitsTo returns the gangs that e may evict whatever their priority, and why.
func (q *Queue) forfeitsTo(e *entry, now time.Time) map[*entry]Cause {
	forfeits := map[*entry]Cause{}
	if q.hasLongBeenDeadlocked(e, now) {
		for other := range q.idlers.broken {
			if q.hasLongBeenDeadlocked(other, now) && e.precedence.Before(other.precedence) {
				forfeits[other] = Deadlocked
			}
		}
	}
	for other := range q.idlers.neverRan {
		if from := q.neverRanFrom(other); other != e && !from.IsZero() && !now.Before(from) {
			forfeits[other] = NeverRan
		}
	}
	for _, other := range q.shieldingBorrowers(e) {
		forfeits[other] = Preempted
	}
	return forfeits
}
