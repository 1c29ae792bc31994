package queue

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

// idlers are the gangs that have room and may be doing no work.
//
// Such a gang forfeits its room after maxHoldSeconds, to a gang that can start in it. There are two ways to do no work:
// never to have run, and to wait for the room of another gang that waits for this one's.
type idlers struct {
	registry *registry
	phases   *phases
	maxHold  time.Duration

	// neverRan holds those that a member keeps from ever running. The value is true once the others have been woken to evict it.
	neverRan map[*entry]bool
	// broken holds those that run and wait for room for members that they lack. The value is since when each has found
	// room only in that of the others, or zero.
	broken map[*entry]time.Time
}

func newIdlers(registry *registry, phases *phases, maxHold time.Duration) *idlers {
	return &idlers{registry: registry, phases: phases, maxHold: maxHold, neverRan: map[*entry]bool{}, broken: map[*entry]time.Time{}}
}

func (is *idlers) forget(e *entry) {
	is.followBroken(e, false)
	delete(is.neverRan, e)
}

// noteTrouble is for a gang whose members or run have changed.
func (is *idlers) noteTrouble(e *entry) {
	_, known := is.neverRan[e]
	switch {
	case !e.exists() || e.NeverRan() == nil:
		delete(is.neverRan, e)
	case !known:
		is.neverRan[e] = false
	}
}

// noteChangeOfTrouble keeps the time at which m's trouble began, for as long as one trouble follows another.
func (is *idlers) noteChangeOfTrouble(m *member, before gang.Trouble, now time.Time) {
	if !before.Lasts(now) {
		m.troubledSince = now
	}
	is.noteTrouble(m.group.entry)
}

// neverRanFrom returns the time from which e may be evicted because it has never run, or zero if it may not.
func (is *idlers) neverRanFrom(e *entry) time.Time {
	if culprit := e.NeverRan(); culprit != nil {
		return is.registry.members[culprit.UID].troubledSince.Add(is.maxHold)
	}
	return time.Time{}
}

// announcesNeverRanAt returns when the waiting gangs have to be woken because they may evict e, or zero.
func (is *idlers) announcesNeverRanAt(e *entry) time.Time {
	if announced, known := is.neverRan[e]; announced || !known {
		return time.Time{}
	}
	return is.neverRanFrom(e)
}

func (is *idlers) announceNeverRan(e *entry, _ time.Time) {
	is.neverRan[e] = true
	for waiting := range is.phases.waiting {
		is.phases.wake(waiting)
	}
}

// isBroken is true of a gang that runs and cannot work until more of its members have room. One that only grows is not.
func isBroken(e *entry) bool { return e.Running() && e.lacksRoom() && !e.growing() }

// followBroken takes in a change of e. What a broken gang waits for depends on which others are broken.
func (is *idlers) followBroken(e *entry, isBroken bool) {
	if _, wasBroken := is.broken[e]; wasBroken == isBroken {
		return
	}
	delete(is.broken, e)
	is.wakeBroken()
	if isBroken {
		is.broken[e] = time.Time{}
	}
}

func (is *idlers) wakeBroken() {
	for e := range is.broken {
		is.phases.wake(e)
	}
}

// brokenBesides returns the UIDs of the other broken gangs if e is broken, and otherwise nil.
func (is *idlers) brokenBesides(e *entry) (others sets.Set[types.UID]) {
	if _, isBroken := is.broken[e]; !isBroken || len(is.broken) == 1 {
		return nil
	}
	others = sets.New[types.UID]()
	for other := range is.broken {
		others.Insert(other.Root.UID)
	}
	return others.Delete(e.Root.UID)
}

// noteDeadlock is for a plan that has failed. It returns the next time at which the gang may get the right to evict another, or zero.
func (is *idlers) noteDeadlock(e *entry, deadlocked bool, now time.Time) (next time.Time) {
	since, isBroken := is.broken[e]
	switch {
	case !isBroken:
		return time.Time{}
	case !deadlocked:
		is.broken[e] = time.Time{}
		return time.Time{}
	case since.IsZero():
		is.broken[e] = now
		is.wakeBroken()
	}
	for _, since := range is.broken {
		if due := since.Add(is.maxHold); !since.IsZero() && due.After(now) {
			next = gang.Earliest(next, due)
		}
	}
	return next
}

func (is *idlers) hasLongBeenDeadlocked(e *entry, now time.Time) bool {
	since := is.broken[e]
	return !since.IsZero() && now.Sub(since) >= is.maxHold
}

// forfeitsTo returns the gangs, by UID, that e may evict whatever their priority, and why.
func (is *idlers) forfeitsTo(e *entry, now time.Time) map[types.UID]rights.Cause {
	forfeits := map[types.UID]rights.Cause{}
	if is.hasLongBeenDeadlocked(e, now) {
		for other := range is.broken {
			if other.exists() && is.hasLongBeenDeadlocked(other, now) && is.phases.ranking.Before(e.summary.key, other.summary.key) {
				forfeits[other.Root.UID] = rights.Deadlocked
			}
		}
	}
	for other := range is.neverRan {
		// A gang that is within its guarantee would come back and reclaim the room, so only its own team may take that.
		mayTake := other.guarantee.team == "" || other.guarantee.team == is.phases.book.TeamOf(e.Root.Namespace)
		if other != e && mayTake && isDue(is.neverRanFrom(other), now) {
			forfeits[other.Root.UID] = rights.NeverRan
		}
	}
	return forfeits
}
