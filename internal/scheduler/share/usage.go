package share

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Usage is what the teams and the namespaces use and wait for at one moment. The book changes no part of it afterwards.
type Usage struct {
	// Teams are sorted by age, so a namespace belongs to the first that lists it.
	Teams []TeamUsage
	// Namespaces has an element for each namespace and each device that it uses or waits for, in no order.
	// Devices that no node has are left out, since anyone can make up their names.
	Namespaces []NamespaceUsage
}

// TeamUsage is the use of one Team.
type TeamUsage struct {
	*Team
	// Devices has an element for each of the team's entries.
	Devices []EntryUsage
}

// EntryUsage counts the devices of one entry.
type EntryUsage struct {
	// Entry has the name under which the resource is counted.
	Entry
	// Capacity is what the entry's nodes have.
	Capacity int64
	// Used is what the team runs and holds firmly, and Over the part of that in runs which are not within the guarantee.
	Used, Over int64
	Waiting    int64
	// Shortage is zero unless the entry's guarantee competes with others for too few devices.
	Shortage Shortage
}

// Ceiling returns the entry's Max, and reports whether it has one.
func (u *EntryUsage) Ceiling() (int64, bool) { return u.Max, u.hasMax() }

// Describe names the entry's resource and nodes as messages do.
func (u *EntryUsage) Describe() string { return u.describe() }

// NamespaceUsage counts one kind of device for one namespace.
type NamespaceUsage struct {
	// Team is empty if none lists the namespace.
	Team, Namespace string
	Resource        corev1.ResourceName
	Used, Waiting   int64
}

// Usage returns the use as of the last balance.
func (b *Book) Usage() (usage Usage) {
	if b.shortages == nil {
		b.shortages = findShortages(b.teams, b.nodes)
	}
	for _, t := range slices.SortedFunc(maps.Values(b.teams), func(a, b *team) int { return oldestFirst(a.Team, b.Team) }) {
		usage.Teams = append(usage.Teams, b.usageOf(t))
	}
	var waiting Amounts
	for _, ns := range b.namespaces {
		waiting = waiting[:0]
		for _, w := range ns.waiters {
			waiting.addAll(w.Wanted(), 1)
		}
		for _, supply := range b.capacity {
			u := NamespaceUsage{Team: b.TeamOf(ns.name), Namespace: ns.name, Resource: supply.Name}
			u.Used = ns.running.Of(supply.Name)
			u.Waiting = waiting.Of(supply.Name)
			if !supply.isCPU() && u.Used+u.Waiting > 0 {
				usage.Namespaces = append(usage.Namespaces, u)
			}
		}
	}
	return usage
}

func (b *Book) usageOf(t *team) TeamUsage {
	devices := make([]EntryUsage, len(t.entries))
	for i, entry := range t.entries {
		devices[i] = EntryUsage{Entry: entry, Capacity: t.capacity[i], Used: t.used[i], Shortage: b.shortages[teamEntry{t, i}]}
	}
	for _, r := range t.runs {
		if r.Guarantee != "" {
			continue
		}
		for i, n := range r.use {
			devices[i].Over += n
		}
	}
	for _, w := range t.waiters {
		if w.gone {
			continue
		}
		for _, amount := range w.Wanted() {
			if i := b.awaitedEntry(t, w, amount.Name); i != noEntry {
				devices[i].Waiting += amount.Value
			}
		}
	}
	return TeamUsage{t.Team, devices}
}

// Wanted returns all that a waiter would take.
func (w *Waiter) Wanted() Amounts {
	switch {
	case w.Surplus != nil:
		return w.Surplus
	case w.Sweep != nil:
		return w.Sweep
	}
	return w.Amounts
}

// awaitedEntry returns the one entry under which a waiter is shown for a resource, or noEntry.
func (b *Book) awaitedEntry(t *team, w *Waiter, resource corev1.ResourceName) int {
	if w.finding.HeldOn != "" {
		return t.entries.on(resource, b.nodes[w.finding.HeldOn].labels)
	}
	possible := t.entries.about(resource).where(func(i int) bool { return !labels.Conflicts(t.entries[i].NodeSelector, w.NodeSelector) })
	return cmp.Or(possible&w.Verdict.Entries, possible&^w.finding.Unfit, possible).first(func(int) bool { return true })
}
