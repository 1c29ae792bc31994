package queue

import (
	"container/heap"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/multimap"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// Phase says what a gang is waiting for.
type Phase uint8

const (
	// Idle gangs have nothing to place.
	Idle Phase = iota
	// AwaitingMembers gangs have pending members, and no quorum.
	AwaitingMembers
	// AwaitingReturn gangs have members that have yet to come back from an attempt that failed.
	AwaitingReturn
	// BackingOff gangs wait for a time, after an aborted attempt or a failed bind.
	BackingOff
	// Queued gangs are due to be tried, in the order of the ranking.
	Queued
	// Attempting is the one gang that is being planned or committed.
	Attempting
	// Sleeping gangs did not fit, and wait for a change that could help.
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

// The wait after an aborted attempt or a failed bind doubles between these bounds.
const (
	firstBackoff = 125 * time.Millisecond
	lastBackoff  = 8 * time.Second
)

// schedule says when a gang is tried.
type schedule struct {
	phase     Phase
	heapIndex int
	sleep     sleep
	backoff   backoff
	// postponed is set while the gang, which fits, lets shorter ones try first. It is how long the gang runs.
	postponed time.Duration
	// resumed is set once such a gang has let enough others go first.
	resumed bool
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

// giveUp is for a release that has come to nothing. The gang waits for pause at least.
func (b *backoff) giveUp(pause time.Duration, now time.Time) {
	b.extend(now)
	b.until = gang.Latest(b.until, now.Add(pause))
	b.gaveUp = true
}

// noteRelease forgets the failures so far, unless the release is a retry of one of them.
func (b *backoff) noteRelease(retriesBind bool) {
	if !retriesBind && !b.gaveUp {
		b.failures = 0
	}
	b.gaveUp = false
}

func doubled(first time.Duration, times int, limit time.Duration) time.Duration {
	return min(first<<min(times, 16), limit)
}

// phases moves gangs from phase to phase, and keeps an index for each phase that needs one.
type phases struct {
	ranking order.Ranking
	book    *share.Book
	claims  *claimUsers
	effects *Effects
	// waiting holds every gang that is not Idle.
	waiting sets.Set[*entry]
	queued  gangHeap
	// unsorted holds the queued gangs that have changed since they were sorted.
	unsorted sets.Set[*entry]
	// sleeping holds the gangs that have a sleep, by what has refused them.
	sleeping multimap.Map[string, *entry]
	// turnsLeft counts down the attempts for which postponed gangs still wait. It is 0 if none does.
	turnsLeft int
	// attempt is the one that is under way, or nil.
	attempt *Attempt
}

func newPhases(ranking order.Ranking, book *share.Book, claims *claimUsers, effects *Effects) *phases {
	return &phases{
		ranking:  ranking,
		book:     book,
		claims:   claims,
		effects:  effects,
		waiting:  sets.New[*entry](),
		queued:   gangHeap{ranking: ranking},
		unsorted: sets.New[*entry](),
		sleeping: multimap.Map[string, *entry]{},
	}
}

// settle puts a gang that has changed, or whose attempt has ended, into the phase that its members call for.
func (p *phases) settle(e *entry, now time.Time) {
	p.endSleep(e)
	if !e.hasMembersToPlace() {
		p.stopWaiting(e)
	}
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
		// Working out the key sorts the members, which would be quadratic if it were done for each one that changes.
		p.unsorted.Insert(e)
	default:
		p.set(e, Queued)
	}
}

// head returns the first queued gang as they were last sorted, or nil.
func (p *phases) head() *entry {
	if p.queued.Len() == 0 {
		return nil
	}
	return p.queued.gangs[0]
}

// sortQueued brings the order of the queued gangs up to date.
func (p *phases) sortQueued() {
	for e := range p.unsorted {
		p.summarize(e)
		heap.Fix(&p.queued, e.heapIndex)
	}
	clear(p.unsorted)
}

// summarize sums up what e asks for, and enters that in the book of shares.
func (p *phases) summarize(e *entry) {
	e.summary = summarize(e, p.book.LimitsOf(e.Root.Namespace))
	e.summary.key = p.book.Wait(shareRequestOf(e, p.book, p.claims)).Key
}

// stopWaiting takes a gang out of the book of shares. A plain pod stays there for as long as it waits, with an entry or without.
func (p *phases) stopWaiting(e *entry) {
	e.plannedWith = share.Verdict{}
	if !e.isPlainPod() {
		p.book.StopWaiting(e.ref())
	}
}

// begin makes a the attempt that is under way.
func (p *phases) begin(a *Attempt) {
	p.set(a.entry, Attempting)
	p.attempt = a
	p.countTurn()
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
		if e.summary.outdated {
			p.summarize(e)
		}
		heap.Push(&p.queued, e)
	default:
	}
	p.effects.Transitions = append(p.effects.Transitions, Transition{e.ref(), from, to})
}
