package queue

import (
	"cmp"
	"iter"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Besides plugins, these can refuse a gang. Only the queue can tell when they change.
const (
	// refusedByHolds is for a gang that was planned around the holds of others.
	refusedByHolds = "held room"
	// refusedByGangs is for a gang that preempts or ages. Whom it may evict, and who ends first, depends on the running gangs' specs.
	refusedByGangs = "running gangs"
	// refusedByReservations is for a gang that one keeps off some nodes.
	refusedByReservations = "reservations"
)

// maxSleep ends every sleep. kube-scheduler retries its own pods as often, and some plugins' hints count on that.
const maxSleep = 5 * time.Minute

// mostPassedOver bounds the gangs that are sent back to sleep in one step, during which no other change reaches the queue.
const mostPassedOver = 256

// sleep is what ends a gang's phase of Sleeping. A gang that is woken in turn keeps it while it is Queued, because it may go back to sleep.
type sleep struct {
	plan.Wakeup
	since, until time.Time
	// holdsRoom is set if the gang has holds of its own. Room that others free could make those better, though it is not enough to start.
	holdsRoom bool
	// atCeiling is set if its Team's ceiling has no room for the gang. Only another verdict can help it then.
	atCeiling bool
}

// putToSleepAtCeiling ends the attempt of a gang that its verdict keeps from starting.
func (p *phases) putToSleepAtCeiling(e *entry, now time.Time) {
	p.putToSleep(e, plan.Wakeup{}, false, now)
	e.sleep.atCeiling = true
}

// putToSleep ends the attempt of a gang that did not fit.
func (p *phases) putToSleep(e *entry, wakeup plan.Wakeup, holdsRoom bool, now time.Time) {
	until := gang.Earliest(now.Add(cmp.Or(wakeup.RetryAfter, maxSleep)), wakeup.RetryAt)
	e.sleep = sleep{Wakeup: wakeup, since: now, until: until, holdsRoom: holdsRoom}
	for _, refuser := range wakeup.RefusedBy {
		p.sleeping.Insert(refuser, e)
	}
	p.set(e, Sleeping)
}

func (p *phases) endSleep(e *entry) {
	for _, refuser := range e.sleep.RefusedBy {
		p.sleeping.Delete(refuser, e)
	}
	e.sleep = sleep{}
}

// wake has a gang tried again, if it sleeps or is about to.
func (p *phases) wake(e *entry) {
	switch e.phase {
	case Sleeping, Queued:
		p.endSleep(e)
		p.set(e, Queued)
	case Attempting:
		p.attempt.woken = true
	default:
	}
}

// wakeRefusedBy is for a change of the holds or of the running gangs, which comes from the given gang. It wakes
// the others in turn, so that only those are planned which it can still help by then.
func (p *phases) wakeRefusedBy(refuser string, cause gang.Ref) {
	for e := range p.sleeping[refuser] {
		switch {
		case e.ref() == cause:
		case e.sleep.Filter == nil, e.sleep.holdsRoom:
			p.urge(e, plan.Now)
		default:
			p.urge(e, plan.InTurn)
		}
	}
	if p.attempt != nil && p.attempt.Gang.Ref != cause {
		p.attempt.woken = true
	}
}

// wakeAll is for a change that no wake filter knows of.
func (p *phases) wakeAll(refuser string) {
	for e := range p.sleeping[refuser] {
		p.wake(e)
	}
	if p.attempt != nil {
		p.attempt.woken = true
	}
}

// renewOutlooks is for a change of when some room comes free. It has the gangs at the front of the line planned again soon.
func (p *phases) renewOutlooks() {
	for e := range p.waiting {
		e.renewOutlook()
	}
	if p.attempt != nil {
		p.attempt.woken = true
	}
}

// urge wakes a sleeping gang, or brings the end of its sleep forward.
func (p *phases) urge(e *entry, urgency plan.Urgency) {
	switch urgency {
	case plan.Now:
		p.wake(e)
	case plan.InTurn:
		p.set(e, Queued)
	case plan.Later:
		e.renewOutlook()
	case plan.Never:
	}
}

// renewOutlook has a sleeping gang planned again soon, or once it is at the front of the line. So the cost does not grow with the backlog.
func (e *entry) renewOutlook() {
	switch {
	case e.phase != Sleeping, e.sleep.atCeiling:
	case e.place.Front:
		e.sleep.until = gang.Earliest(e.sleep.until, e.sleep.since.Add(forecastInterval))
	default:
		e.place.outdated = true
	}
}

// passOver sends the first gangs back to sleep as long as they were woken in turn, and the room has gone. When a job ends
// or a holder starts, that saves a plan for each gang of a backlog. It also postpones those that a plan would only
// get postponed. It reports whether there were any of either.
func (p *phases) passOver(holds hold.Set, holders iter.Seq[*entry], now time.Time) (passed bool) {
	for range mostPassedOver {
		e := p.head()
		if e == nil {
			break
		}
		if !p.isStillBlocked(e, holds, now) {
			if postponed := p.postponeUnplanned(e, holders); !postponed {
				break
			}
			passed = true
			continue
		}
		p.set(e, Sleeping)
		e.renewOutlook()
		if isDue(wakesAt(e), now) {
			p.endWait(e, now)
		}
		passed = true
	}
	return passed
}

func (p *phases) isStillBlocked(e *entry, holds hold.Set, now time.Time) bool {
	if e.sleep.atCeiling {
		return p.book.Waiter(e.ref()).Verdict == e.plannedWith
	}
	if e.sleep.Filter == nil {
		return false
	}
	// Only a gang that hears of the end of a hold may count on that hold.
	if !p.sleeping[refusedByHolds].Has(e) {
		return e.sleep.Filter.StillBlocked(nil, nil)
	}
	return e.sleep.Filter.StillBlocked(holds.Against(claimantOf(e, now)))
}

// wakesAt returns when a gang that sleeps or backs off is queued again, or zero.
func wakesAt(e *entry) time.Time {
	switch e.phase {
	case BackingOff:
		return e.backoff.until
	case Sleeping:
		at := gang.Earliest(e.sleep.until, e.period.PausedUntil)
		if e.period.triedWhileOverdue {
			return at
		}
		return gang.Earliest(at, e.agesAt())
	default:
		return time.Time{}
	}
}

// endWait queues a gang whose time to wake has come.
func (p *phases) endWait(e *entry, now time.Time) {
	if e.phase == Sleeping {
		e.period.endPause(now)
	}
	p.endSleep(e)
	p.set(e, Queued)
}
