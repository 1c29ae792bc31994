package queue

import (
	"cmp"
	"container/heap"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/multimap"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Phase says what a gang is waiting for.
type Phase uint8

const (
	// Idle gangs have nothing to place.
	Idle Phase = iota
	// AwaitingMembers gangs have pending members, and no quorum.
	AwaitingMembers
	// AwaitingReturn gangs have members that kube-scheduler has yet to give back from an attempt that failed.
	AwaitingReturn
	// BackingOff gangs wait for a time, after an aborted attempt or a failed bind.
	BackingOff
	// Queued gangs are due to be tried, in the order of their precedence.
	Queued
	// Attempting is the one gang that is being planned or committed.
	Attempting
	// Sleeping gangs did not fit, and wait for an event that could help.
	Sleeping
)

func (p Phase) String() string {
	return [...]string{"Idle", "AwaitingMembers", "AwaitingReturn", "BackingOff", "Queued", "Attempting", "Sleeping"}[p]
}

// Transition is a gang's change of phase.
type Transition struct {
	Gang     gang.Ref
	From, To Phase
}

const (
	// blockerHolds is in the way of a gang that was planned around the holds of others.
	blockerHolds = "held room"
	// blockerGangs is in the way of a gang that preempts or ages. Whom it may evict, and who ends first, depends on the running gangs' specs.
	blockerGangs = "running gangs"

	// maxSleep ends every sleep. kube-scheduler retries its own pods as often, and some plugins' hints count on that.
	maxSleep = 5 * time.Minute
	// The wait after an aborted attempt or a failed bind doubles between these bounds.
	firstBackoff = 125 * time.Millisecond
	lastBackoff  = 8 * time.Second
)

// sleep is what ends a gang's phase of Sleeping. A gang that is woken in turn keeps it while it is Queued, because it may go back to sleep.
type sleep struct {
	plan.Wakeup
	since, until time.Time
}

// backoff is what ends a gang's phase of BackingOff.
type backoff struct {
	failures int
	until    time.Time
	// gaveUp is set if the last release came to nothing. The next is then a retry.
	gaveUp bool
}

func (b *backoff) extend(now time.Time) {
	b.until = now.Add(doubled(firstBackoff, b.failures, lastBackoff))
	b.failures++
}

func doubled(first time.Duration, times int, limit time.Duration) time.Duration {
	return min(first<<min(times, 16), limit)
}

// phases moves gangs from phase to phase, and keeps an index for each phase that needs one.
type phases struct {
	effects *Effects
	// waiting holds every gang that is not Idle.
	waiting sets.Set[*entry]
	queued  gangHeap
	// unsorted holds the queued gangs that have changed since they were sorted.
	unsorted sets.Set[*entry]
	// sleeping holds the gangs that have a sleep, by what was in their way.
	sleeping multimap.Map[string, *entry]
	// turnsLeft counts down the attempts for which postponed gangs still wait. It is 0 if none does.
	turnsLeft int
	// attempt is the one that is under way, or nil.
	attempt *Attempt
}

func newPhases(effects *Effects) *phases {
	return &phases{effects: effects, waiting: sets.New[*entry](), unsorted: sets.New[*entry](), sleeping: multimap.Map[string, *entry]{}}
}

// settle puts a gang that has changed, or whose attempt has ended, into the phase that its members call for.
func (p *phases) settle(e *entry, now time.Time) {
	p.endSleep(e)
	switch {
	case e.idle():
		p.set(e, Idle)
	case !e.quorum.Met():
		p.set(e, AwaitingMembers)
	case slices.ContainsFunc(e.groups, func(g *group) bool { return len(g.inCycle) > 0 }):
		p.set(e, AwaitingReturn)
	case now.Before(e.backoff.until):
		p.set(e, BackingOff)
	case e.phase == Queued:
		// Working out the precedence sorts the members, which would be quadratic if it were done for each one that changes.
		p.unsorted.Insert(e)
	default:
		p.set(e, Queued)
	}
}

// putToSleep ends the attempt of a gang that did not fit. It is tried again at the given time at the latest, if that is set.
func (p *phases) putToSleep(e *entry, wakeup plan.Wakeup, until, now time.Time) {
	e.sleep = sleep{Wakeup: wakeup, since: now, until: now.Add(cmp.Or(wakeup.RetryAfter, maxSleep))}
	e.sleep.until = gang.Earliest(e.sleep.until, gang.Earliest(until, wakeup.RetryAt))
	for _, blocker := range wakeup.Blockers {
		p.sleeping.Insert(blocker, e)
	}
	p.set(e, Sleeping)
}

func (p *phases) endSleep(e *entry) {
	for _, blocker := range e.sleep.Blockers {
		p.sleeping.Delete(blocker, e)
	}
	e.sleep = sleep{}
}

// passOver sends the first gangs back to sleep as long as they were woken in turn, and the room has gone. When a large job
// ends, that saves a plan for each small gang of a backlog. It reports whether there were any.
func (p *phases) passOver(now time.Time) (passed bool) {
	for e := p.head(); e != nil && e.sleep.StillShort != nil && e.sleep.StillShort(); e = p.head() {
		p.set(e, Sleeping)
		p.urge(e, plan.Later)
		p.wakeIfDue(e, now)
		passed = true
	}
	return passed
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

// wakeAll wakes the gangs that blocker may be in the way of, but for the one that it comes from.
func (p *phases) wakeAll(blocker string, except gang.Ref) {
	for e := range p.sleeping[blocker] {
		if e.ref() != except {
			p.wake(e)
		}
	}
	if p.attempt != nil && p.attempt.Gang != except {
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
		// Further back in the line a message is not rewritten, so the cost of this does not grow with the backlog.
		if e.phase == Sleeping && e.report.front {
			e.sleep.until = gang.Earliest(e.sleep.until, e.sleep.since.Add(reportInterval))
		}
	case plan.Never:
	}
}

func (p *phases) wakeIfDue(e *entry, now time.Time) {
	passed := func(t time.Time) bool { return !t.IsZero() && !now.Before(t) }
	switch {
	case e.phase == BackingOff && passed(e.backoff.until):
		p.set(e, Queued)
	case e.phase != Sleeping:
	case passed(e.period.pausedUntil):
		e.period.endPause()
		p.wake(e)
	case passed(e.sleep.until), !e.period.triedWhileOverdue && e.overdue(now):
		p.wake(e)
	}
}

func (p *phases) forget(e *entry) { p.set(e, Idle) }

// head returns the first queued gang as they were last sorted, or nil.
func (p *phases) head() *entry {
	if len(p.queued) == 0 {
		return nil
	}
	return p.queued[0]
}

// sortQueued brings the order of the queued gangs up to date.
func (p *phases) sortQueued() {
	for e := range p.unsorted {
		e.rebuildRequest()
		heap.Fix(&p.queued, e.heapIndex)
	}
	clear(p.unsorted)
}

// set is the only way to change a gang's phase.
func (p *phases) set(e *entry, to Phase) {
	from := e.phase
	if from == to {
		return
	}
	switch from {
	case Idle:
		p.waiting.Insert(e)
	case Queued:
		heap.Remove(&p.queued, e.heapIndex)
		p.unsorted.Delete(e)
	case Attempting:
		p.attempt = nil
	default:
	}
	e.phase = to
	if to != Queued && to != Sleeping {
		p.endSleep(e)
	}
	if to != Queued && to != Attempting {
		e.postponed = 0
		e.resumed = false
	}
	switch to {
	case Idle:
		p.waiting.Delete(e)
	case Queued:
		if e.root == nil {
			e.rebuildRequest()
		}
		heap.Push(&p.queued, e)
	default:
	}
	p.effects.Transitions = append(p.effects.Transitions, Transition{e.ref(), from, to})
}
