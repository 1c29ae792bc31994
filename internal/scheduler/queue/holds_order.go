package queue

import (
	"container/heap"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// holdOrder keeps held room from changing hands when turns cross. A gang that begins to hold room gets a time in its key, which
// counts before any turn. Those that were ahead of it for the same nodes get the same time, and so stay ahead.
type holdOrder struct {
	book     *share.Book
	registry *registry
	phases   *phases
	line     *line
	holds    *holdBook
	// turnsMove is false if the order is by age. No gang can pass another then.
	turnsMove bool
	// last is the latest time that was given out.
	last time.Time
	// holderOf maps each waiter that has such a time to the gang whose hold period it lasts for.
	holderOf map[gang.Ref]*entry
}

// noteHolds is for a gang that holds room by a plan.
func (o *holdOrder) noteHolds(e *entry, purpose hold.Purpose, holds []*hold.Hold, now time.Time) {
	w := o.book.Waiter(e.ref())
	if !o.turnsMove || purpose.Firm() || w.Key.Standing == order.PartlyBound {
		return
	}
	o.holderOf[e.ref()] = e
	if !w.Key.HoldsSince.IsZero() {
		return
	}
	o.last = gang.Latest(now, o.last.Add(time.Nanosecond))
	contests := contestsOneOf(holds)
	for other := range o.book.Waiters() {
		if staysAhead(other, w, purpose, o.phases.ranking) && contests(o.line.poolOf(other, o.registry.gangs[other.Owner])) {
			o.holderOf[other.Owner] = e
			o.set(other, o.last)
		}
	}
	o.set(w, o.last)
}

// staysAhead reports whether other keeps its right to the room that holder is about to hold. A gang that ages has waited
// its time, and keeps the room against all who came later.
func staysAhead(other, holder *share.Waiter, purpose hold.Purpose, ranking order.Ranking) bool {
	switch {
	case !other.Key.HoldsSince.IsZero(), other.Verdict.Yields:
		return false
	case purpose == hold.Ageing && other.Key.Since.After(holder.Key.Since):
		return false
	}
	return ranking.ArePeers(other.Key, holder.Key) && ranking.Before(other.Key, holder.Key)
}

// contestsOneOf returns a test for the pools that have a node on which some of holds is.
func contestsOneOf(holds []*hold.Hold) func(plan.Pool) bool {
	nodes := sets.KeySet(hold.GroupByNode(holds))
	known := map[plan.Pool]bool{{}: true}
	return func(pool plan.Pool) bool {
		if contests, found := known[pool]; found {
			return contests
		}
		known[pool] = false
		for node := range pool.Nodes() {
			known[pool] = known[pool] || nodes.Has(node)
		}
		return known[pool]
	}
}

// review takes the time away again where the hold period that it came from is over.
func (o *holdOrder) review() {
	for ref, holder := range o.holderOf {
		w := o.book.Waiter(ref)
		holding := o.book.Waiter(holder.ref())
		if w != nil && holding != nil && holder.period.underWay() && holding.Key.HoldsSince.Equal(w.Key.HoldsSince) {
			continue
		}
		delete(o.holderOf, ref)
		if w != nil {
			o.set(w, time.Time{})
		}
	}
}

// restore puts a gang that held room under the last leader before those that did not. One that aged there goes by when it began to.
func (o *holdOrder) restore(e *entry, now time.Time) {
	w := o.book.Waiter(e.ref())
	if !o.turnsMove || w == nil || !e.period.underWay() || w.Key.Standing == order.PartlyBound {
		return
	}
	since := now
	if e.period.HoldsUntil.IsZero() {
		since = e.period.AgesUntil.Add(-o.holds.maxAgeing)
	}
	o.last = now
	o.holderOf[e.ref()] = e
	o.set(w, since)
}

func (o *holdOrder) set(w *share.Waiter, since time.Time) {
	o.book.SetHoldsSince(w, since)
	o.line.changed = true
	if e := o.registry.gangs[w.Owner]; e != nil {
		o.rekey(e, w)
	}
}

// rekey gives a gang, and the room that it holds by plan, the share of the key that its waiter has now.
func (o *holdOrder) rekey(e *entry, w *share.Waiter) {
	e.summary.key.Share = w.Key.Share
	if e.phase == Queued {
		heap.Fix(&o.phases.queued, e.heapIndex)
	}
	e.period.key.Share = w.Key.Share
	o.holds.rekey(e)
}
