package queue

import (
	"cmp"
	"container/heap"
	"iter"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// turnsPerGang bounds how long gangs stay postponed: for so many attempts for each gang that was waiting.
const turnsPerGang = 4

// unknownLength is the length of a run that has no known end.
const unknownLength time.Duration = math.MaxInt64

// lengthOf returns how long a gang would run. A limit is enforced by the kubelet. A promise is enforced only on
// a borrower, so it counts only for held room, or anyone could get ahead by promising a second.
func lengthOf(e *entry, borrows bool) time.Duration {
	length := cmp.Or(e.summary.limit, unknownLength)
	if borrows && e.Policy.ExpectedRun > 0 {
		return min(length, e.Policy.ExpectedRun)
	}
	return length
}

// Postpone ends the attempt of a gang that would pass an ageing one, if a shorter gang is due that may want to do the same.
// Letting the shortest go first lets the most through, and starves nobody, since gangs age in the order of the ranking.
// The gang is tried again after the others, and is not postponed a second time.
func (a *Attempt) Postpone(slots []plan.Slot, now time.Time) bool {
	e := a.entry
	mayWait := a.Key.Standing == order.Waiting && !a.gangHasChanged() && len(a.Own) == 0
	if !a.current() || !mayWait || !passesAgeingGang(slots, a.AllOthers()) {
		return false
	}
	borrows := slices.ContainsFunc(slots, func(slot plan.Slot) bool { return slot.Borrowed })
	if postponed := a.queue.phases.postpone(e, borrows); !postponed {
		return false
	}
	a.Requeue(now)
	return true
}

// postponeUnplanned is [Attempt.Postpone] for a gang that was woken in turn, and that would pass an ageing one on whichever node it fitted.
// It keeps its sleep, so it is never planned if shorter gangs take the room.
func (p *phases) postponeUnplanned(e *entry, holders iter.Seq[*entry]) bool {
	mayWait := e.sleep.Filter != nil && !e.sleep.holdsRoom && e.summary.key.Standing == order.Waiting
	// What a promise counts for depends on the room that a plan finds.
	if !mayWait || e.isPlainPod() || e.Policy.ExpectedRun > 0 {
		return false
	}
	for holder := range holders {
		agesAhead := holder.period.purpose == hold.Ageing && p.ranking.Before(holder.period.key, e.summary.key)
		if agesAhead && !holder.isPlainPod() && holder.place.pool == e.place.pool {
			postponed := p.postpone(e, false)
			heap.Fix(&p.queued, e.heapIndex)
			return postponed
		}
	}
	return false
}

// postpone puts e behind its peers, and reports whether it has. That takes a queued peer which is shorter.
func (p *phases) postpone(e *entry, borrows bool) bool {
	if e.postponed != 0 || e.resumed {
		return false
	}
	length := lengthOf(e, borrows)
	goesFirst := func(other *entry) bool {
		if !p.ranking.ArePeers(e.summary.key, other.summary.key) {
			return false
		}
		if other.postponed == length {
			return p.ranking.Before(other.summary.key, e.summary.key)
		}
		return cmp.Or(other.postponed, lengthOf(other, borrows)) < length
	}
	if !slices.ContainsFunc(p.queued.gangs, goesFirst) {
		return false
	}
	e.postponed = length
	p.turnsLeft = cmp.Or(p.turnsLeft, turnsPerGang*len(p.waiting))
	return true
}

// countTurn is for each attempt. It gives postponed gangs their place back in the end, or peers that keep coming would starve them.
func (p *phases) countTurn() {
	if p.turnsLeft == 0 {
		return
	}
	p.turnsLeft--
	if p.queued.Len() == 0 {
		p.turnsLeft = 0
	}
	if p.turnsLeft > 0 {
		return
	}
	for _, e := range p.queued.gangs {
		e.resumed = e.resumed || e.postponed != 0
		e.postponed = 0
	}
	heap.Init(&p.queued)
}

// passesAgeingGang reports whether one of the slots is on a node that an ageing gang ahead holds, or could use.
func passesAgeingGang(slots []plan.Slot, others []*hold.Hold) bool {
	nodes := sets.New[string]()
	for _, slot := range slots {
		nodes.Insert(slot.Node)
	}
	pools := sets.New[*hold.Terms]()
	for _, h := range others {
		if h.Purpose != hold.Ageing {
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
