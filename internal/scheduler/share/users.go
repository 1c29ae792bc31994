package share

import (
	"cmp"
	"slices"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
)

// swapTickets lets the people of a namespace take turns. Their jobs are ordered as if each person had a namespace, and the first
// gets the oldest ticket. The namespace could have submitted them in that order, so it gains nothing over another.
func (ns *namespace) swapTickets(maxDelay time.Duration) {
	ns.moveUserTurns(maxDelay)
	swapping := slices.DeleteFunc(slices.Clone(ns.waiters), func(w *Waiter) bool { return !w.swaps() })
	byPriority := func(a, b *Waiter) int { return cmp.Compare(a.Key.Priority, b.Key.Priority) }
	slices.SortFunc(swapping, func(a, b *Waiter) int {
		return cmp.Or(byPriority(a, b), a.ticket.arrival.Compare(b.ticket.arrival), cmp.Compare(a.ticket.load, b.ticket.load))
	})
	tickets := make([]ticket, len(swapping))
	for i, w := range swapping {
		tickets[i] = w.ticket
	}
	slices.SortFunc(swapping, func(a, b *Waiter) int {
		return cmp.Or(byPriority(a, b), a.userTurn.Compare(b.userTurn), a.Key.Since.Compare(b.Key.Since), cmp.Compare(a.Key.TieBreak, b.Key.TieBreak))
	})
	for i, w := range swapping {
		if w.ticket != tickets[i] {
			w.ticket = tickets[i]
			w.due = w.ticket.arrival.Add(w.length())
			ns.eased = true
		}
	}
	slices.SortFunc(ns.waiters, byDue)
}

// swaps is false for a waiter whose turn is its own for some reason, or is of no use to it.
func (w *Waiter) swaps() bool {
	return w.Key.Standing == order.Waiting && w.Key.HoldsSince.IsZero() && w.KeptTurn.IsZero() && !w.finding.Hopeless
}

// moveUserTurns works out the turns that the waiters would have if the namespace's people split its share evenly.
func (ns *namespace) moveUserTurns(maxDelay time.Duration) {
	people := len(ns.waitingByUser)
	for user := range ns.runningByUser {
		if ns.waitingByUser[user] == 0 {
			people++
		}
	}
	ahead := make(map[string]Amounts, len(ns.waitingByUser))
	for user := range ns.waitingByUser {
		ahead[user] = slices.Clone(ns.runningByUser[user])
	}
	byOwnDue := func(a, b *Waiter) int {
		return cmp.Or(a.Key.Since.Add(a.length()).Compare(b.Key.Since.Add(b.length())), cmp.Compare(a.Key.TieBreak, b.Key.TieBreak))
	}
	for _, w := range slices.SortedFunc(slices.Values(ns.waiters), byOwnDue) {
		own := ahead[w.User]
		load := ns.loadOf(own, w) * float64(people)
		w.userTurn = gang.Earliest(w.userTurn, w.turnAt(ticket{w.Key.Since, load}, maxDelay))
		own.addAll(w.counted(), 1)
		ahead[w.User] = own
	}
}
