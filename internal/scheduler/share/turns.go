package share

import (
	"math"
	"slices"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
)

// longest is the most that a limit counts for in a turn, and what stands for none.
const longest = 24 * time.Hour

// ticket is a place in a namespace's line: when it was taken, and the lowest load that it has had.
type ticket struct {
	arrival time.Time
	load    float64
}

func newTicket(arrival time.Time) ticket { return ticket{arrival, math.Inf(1)} }

func (w *Waiter) length() time.Duration {
	if w.Limit == 0 {
		return longest
	}
	return min(w.Limit, longest)
}

// turnAt returns the turn that a ticket gives the waiter. Nothing puts back a gang that is partly bound.
func (w *Waiter) turnAt(t ticket, maxDelay time.Duration) time.Time {
	if w.Key.Standing == order.PartlyBound {
		return w.Key.Since
	}
	delay := time.Duration(min(float64(w.length())*(1+t.load), float64(maxDelay)))
	return gang.Earliest(t.arrival.Add(delay), w.KeptTurn)
}

// balanceTurns works out the turns that may have moved, and forgets the namespaces that neither run nor wait.
func (b *Book) balanceTurns(sharesChanged bool) {
	for ns := range b.changedNamespaces {
		if resourcesChanged := ns.takeStock(); resourcesChanged {
			sharesChanged = true
		}
	}
	if sharesChanged {
		b.divide()
	}
	for ns := range b.changedNamespaces {
		if len(ns.waitingByUser) > 1 && b.config.MaxDelay > 0 {
			ns.swapTickets(b.config.MaxDelay)
		} else {
			ns.people = nil
		}
		b.moveTurns(ns)
		if ns.isEmpty() {
			delete(b.namespaces, ns.name)
		}
	}
	b.changedNamespaces = emptied(b.changedNamespaces)
}

// moveTurns walks a namespace's waiters from the last to be due. Unless some load has fallen, it stops once the new ones have a turn.
func (b *Book) moveTurns(ns *namespace) {
	ahead := slices.Clone(ns.inUse)
	for i := len(ns.waiters) - 1; i >= 0 && (ns.eased || ns.fresh > 0); i-- {
		w := ns.waiters[i]
		ahead.addAll(w.counted(), -1)
		isFixed := !w.Key.HoldsSince.IsZero() && !w.fresh
		if isFixed {
			continue
		}
		w.ticket.load = min(w.ticket.load, ns.loadOf(ahead, w))
		if turn := w.turnAt(w.ticket, b.config.MaxDelay); w.fresh || !turn.Equal(w.Key.Turn) {
			w.Key.Turn = turn
			b.report(w)
			b.touchTeam(ns.team)
		}
		if w.fresh {
			w.fresh = false
			ns.fresh--
		}
	}
	ns.eased = false
}

// loadOf returns the highest part of the namespace's share that some amounts are: of a device, or for a waiter without devices, of CPUs.
func (ns *namespace) loadOf(amounts Amounts, w *Waiter) (load float64) {
	countsCPUs := !w.Amounts.HasDevices()
	for _, amount := range amounts {
		if share := ns.shareOf(amount.Name); amount.isCPU() == countsCPUs && share >= 0 {
			load = max(load, float64(amount.Value)/share)
		}
	}
	return load
}
