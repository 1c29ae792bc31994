package queue

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// turnsPerGang bounds how long gangs stay postponed: for so many attempts for each gang that was waiting.
const turnsPerGang = 4

// unknownLength is the length of a run that has no known end.
const unknownLength time.Duration = math.MaxInt64

// goesBefore is the order in which queued gangs are tried. It is that of their precedence, except that those which are postponed
// come after their equals, the shortest first.
func (e *entry) goesBefore(other *entry) bool {
	if e.postponed != other.postponed && areEquals(e.precedence, other.precedence) {
		return e.postponed < other.postponed
	}
	return e.precedence.Before(other.precedence)
}

func areEquals(a, b gang.Precedence) bool {
	return a.Priority == b.Priority && a.Standing == b.Standing
}

// length returns how long the gang would run. A limit is enforced by the kubelet. A promise is enforced only on
// a borrower, so it counts only for held room, or anyone could get ahead by promising a second.
func (e *entry) length(borrows bool) time.Duration {
	length := cmp.Or(e.asks.limit, unknownLength)
	if borrows && e.Policy.ExpectedRun > 0 {
		return min(length, e.Policy.ExpectedRun)
	}
	return length
}

// Postpone ends the attempt of a gang that would pass an ageing one, if a shorter gang is due that may want to do the same.
// Letting the shortest go first lets the most through, and starves nobody, since gangs age in the order of their precedence.
// The gang is tried again after the others, and is not postponed a second time.
func (a *Attempt) Postpone(slots []plan.Slot, now time.Time) bool {
	e := a.entry
	mayWait := e.postponed == 0 && !e.resumed && a.Precedence.Standing == gang.Waiting && e.version == a.version && len(a.Own) == 0
	if !a.current() || !mayWait || !a.passesAgeingGang(slots) {
		return false
	}
	borrows := slices.ContainsFunc(slots, func(slot plan.Slot) bool { return slot.Borrowed })
	length := e.length(borrows)
	shorter := func(other *entry) bool {
		theirs := cmp.Or(other.postponed, other.length(borrows))
		return areEquals(e.precedence, other.precedence) && (theirs < length || theirs == length && other.postponed != 0 && other.precedence.Before(e.precedence))
	}
	if !slices.ContainsFunc(a.queue.phases.queued, shorter) {
		return false
	}
	e.postponed = length
	a.queue.phases.turnsLeft = cmp.Or(a.queue.phases.turnsLeft, turnsPerGang*len(a.queue.phases.waiting))
	a.Requeue(now)
	return true
}

// countTurn is for each attempt. It gives postponed gangs their place back in the end, or equals that keep coming would starve them.
func (p *phases) countTurn() {
	if p.turnsLeft == 0 {
		return
	}
	p.turnsLeft--
	if len(p.queued) == 0 {
		p.turnsLeft = 0
	}
	if p.turnsLeft > 0 {
		return
	}
	for _, e := range p.queued {
		e.resumed = e.resumed || e.postponed != 0
		e.postponed = 0
	}
	heap.Init(&p.queued)
}

// passesAgeingGang reports whether one of the slots is on a node that an ageing gang ahead holds, or could use.
func (a *Attempt) passesAgeingGang(slots []plan.Slot) bool {
	nodes := sets.New[string]()
	for _, slot := range slots {
		nodes.Insert(slot.Node)
	}
	pools := sets.New[*hold.Terms]()
	for _, h := range a.AllOthers() {
		if h.Kind != hold.Ageing {
			continue
		}
		if nodes.Has(h.Node()) {
			return true
		}
		pools.Insert(h.Terms)
	}
	used := nodes.UnsortedList()
	return slices.ContainsFunc(pools.UnsortedList(), func(pool *hold.Terms) bool { return pool.Nodes.HasAny(used...) })
}
