package share

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// namespace is the account of a namespace that runs or waits.
type namespace struct {
	name string
	// team is nil if no Team lists it.
	team *team
	// runs counts its runs.
	runs int

	// running is the sum of its charges, and runningByUser the same for each value of the user label.
	running       Amounts
	runningByUser map[string]Amounts
	// waiters are sorted by their due. waiting is the sum of what they count for, and waitingByUser counts them.
	waiters       []*Waiter
	waiting       Amounts
	waitingByUser map[string]int

	// people is nil until two people have jobs waiting.
	people *people

	// shares has an element for each resource that it ran or waited for at the last balance.
	shares []resourceShare
	// fresh counts the waiters that have yet to get a turn. eased is set if some load may have fallen.
	fresh int
	eased bool
	// inUse is what it ran and waited for at the last balance, and arrived what new waiters have added since.
	inUse, arrived Amounts
}

// resourceShare is a namespace's share of one resource.
type resourceShare struct {
	name corev1.ResourceName
	// value is negative for a resource that no node has. That counts for no load.
	value float64
}

// namespace returns an account that is about to change, and makes it if it has to.
func (b *Book) namespace(name string) *namespace {
	ns := b.namespaces[name]
	if ns == nil {
		ns = &namespace{name: name, team: b.teamOf[name], runningByUser: map[string]Amounts{}, waitingByUser: map[string]int{}}
		b.namespaces[name] = ns
	}
	b.changedNamespaces.Insert(ns)
	return ns
}

func (ns *namespace) isEmpty() bool {
	return ns.runs == 0 && len(ns.running) == 0 && len(ns.waiters) == 0
}

func (ns *namespace) charge(c *Charge, sign int64) {
	ns.running.addAll(c.Amounts, sign)
	own := ns.runningByUser[c.User]
	own.addAll(c.Amounts, sign)
	ns.runningByUser[c.User] = own
	if len(own) == 0 {
		delete(ns.runningByUser, c.User)
	}
}

// counted returns what a waiter adds to the load of those that are due after it.
func (w *Waiter) counted() Amounts {
	if w.finding.Hopeless {
		return nil
	}
	return w.Amounts
}

func (ns *namespace) count(w *Waiter, sign int64) { ns.waiting.addAll(w.counted(), sign) }

func byDue(a, b *Waiter) int {
	if c := a.due.Compare(b.due); c != 0 {
		return c
	}
	return cmp.Or(cmp.Compare(a.Key.TieBreak, b.Key.TieBreak), a.Owner.Compare(b.Owner))
}

func (ns *namespace) add(w *Waiter) {
	w.due = w.ticket.arrival.Add(w.length())
	i, _ := slices.BinarySearchFunc(ns.waiters, w, byDue)
	ns.waiters = slices.Insert(ns.waiters, i, w)
	ns.count(w, 1)
	ns.arrived.addAll(w.counted(), 1)
	ns.waitingByUser[w.User]++
	ns.fresh++
	ns.people.add(w)
}

func (ns *namespace) remove(w *Waiter) {
	i, _ := slices.BinarySearchFunc(ns.waiters, w, byDue)
	ns.waiters = slices.Delete(ns.waiters, i, i+1)
	ns.count(w, -1)
	ns.waitingByUser[w.User]--
	if ns.waitingByUser[w.User] == 0 {
		delete(ns.waitingByUser, w.User)
	}
	if w.fresh {
		ns.fresh--
	}
}

// takeStock compares what the namespace runs and waits for with the last balance. It reports whether it is after other resources now.
func (ns *namespace) takeStock() (resourcesChanged bool) {
	before := ns.inUse
	ns.inUse = ns.running.Plus(ns.waiting, 1)
	// A start moves an amount from waiting to running, which lowers nobody's load.
	hasFallen := func(a Amount) bool { return ns.inUse.Of(a.Name)-ns.arrived.Of(a.Name) < a.Value }
	ns.eased = ns.eased || slices.ContainsFunc(before, hasFallen)
	ns.arrived = ns.arrived[:0]
	return !slices.EqualFunc(before, ns.inUse, func(a, b Amount) bool { return a.Name == b.Name })
}

// shareOf returns the namespace's share of a resource, or 0.
func (ns *namespace) shareOf(name corev1.ResourceName) float64 {
	for _, share := range ns.shares {
		if share.name == name {
			return share.value
		}
	}
	return 0
}
