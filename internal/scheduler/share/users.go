package share

import (
	"cmp"
	"slices"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
)

// people holds a namespace's waiters in the two orders that its people's turns need. Both stay from one balance to the next,
// because a list that is nearly in order is sorted in one pass.
type people struct {
	byOwnDue, byUserTurn []*Waiter
}

// add does nothing for nil.
func (p *people) add(w *Waiter) {
	if p != nil {
		p.byOwnDue = append(p.byOwnDue, w)
		p.byUserTurn = append(p.byUserTurn, w)
	}
}

func isGone(w *Waiter) bool { return w.gone }

// swapTickets lets the people of a namespace take turns. Their jobs are ordered as if each person had a namespace, and the first
// gets the oldest ticket. The namespace could have submitted them in that order, so it gains nothing over another.
func (ns *namespace) swapTickets(maxDelay time.Duration) {
	if ns.people == nil {
		ns.people = &people{slices.Clone(ns.waiters), slices.Clone(ns.waiters)}
	}
	ns.moveUserTurns(maxDelay)
	ns.people.byUserTurn = slices.DeleteFunc(ns.people.byUserTurn, isGone)
	slices.SortFunc(ns.people.byUserTurn, byUserTurn)
	swapping := slices.DeleteFunc(slices.Clone(ns.people.byUserTurn), func(w *Waiter) bool { return !w.swaps() })
	tickets := make([]ticket, len(swapping))
	for i, w := range slices.SortedFunc(slices.Values(swapping), byTicket) {
		tickets[i] = w.ticket
	}
	for i, w := range swapping {
		if w.ticket != tickets[i] {
			w.ticket = tickets[i]
			w.due = w.ticket.arrival.Add(w.length())
			ns.eased = true
		}
	}
	slices.SortFunc(ns.waiters, byDue)
}

func byUserTurn(a, b *Waiter) int {
	if c := cmp.Or(cmp.Compare(a.Key.Priority, b.Key.Priority), a.userTurn.Compare(b.userTurn)); c != 0 {
		return c
	}
	return cmp.Or(a.Key.Since.Compare(b.Key.Since), cmp.Compare(a.Key.TieBreak, b.Key.TieBreak))
}

func byTicket(a, b *Waiter) int {
	return cmp.Or(cmp.Compare(a.Key.Priority, b.Key.Priority), a.ticket.arrival.Compare(b.ticket.arrival), cmp.Compare(a.ticket.load, b.ticket.load))
}

func byOwnDue(a, b *Waiter) int {
	if c := cmp.Compare(a.Key.Since.Sub(b.Key.Since), b.length()-a.length()); c != 0 {
		return c
	}
	return cmp.Compare(a.Key.TieBreak, b.Key.TieBreak)
}

// swaps is false for a waiter whose turn is its own for some reason, or is of no use to it.
func (w *Waiter) swaps() bool {
	return w.Key.Standing == order.Waiting && w.Key.HoldsSince.IsZero() && w.KeptTurn.IsZero() && !w.finding.Hopeless
}

// moveUserTurns works out the turns that the waiters would have if the namespace's people split its share evenly.
func (ns *namespace) moveUserTurns(maxDelay time.Duration) {
	count := len(ns.waitingByUser)
	for user := range ns.runningByUser {
		if ns.waitingByUser[user] == 0 {
			count++
		}
	}
	ahead := make(map[string]Amounts, len(ns.waitingByUser))
	for user := range ns.waitingByUser {
		ahead[user] = slices.Clone(ns.runningByUser[user])
	}
	ns.people.byOwnDue = slices.DeleteFunc(ns.people.byOwnDue, isGone)
	slices.SortFunc(ns.people.byOwnDue, byOwnDue)
	for _, w := range ns.people.byOwnDue {
		own := ahead[w.User]
		load := ns.loadOf(own, w) * float64(count)
		w.userTurn = gang.Earliest(w.userTurn, w.turnAt(ticket{w.Key.Since, load}, maxDelay))
		own.addAll(w.counted(), 1)
		ahead[w.User] = own
	}
}
