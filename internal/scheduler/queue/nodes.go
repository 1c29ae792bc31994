package queue

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// Nodes takes in the nodes that come, go and change.
type Nodes struct {
	book         *share.Book
	stock        *stock
	registry     *registry
	phases       *phases
	holds        *holdBook
	placeholders *placeholderWatch
	pods         *Pods
	reservations *Reservations
}

// Set records the labels of the named node and what it has, with its DRA devices counted. It is nil if it is gone.
func (ns *Nodes) Set(name string, node *corev1.Node, now time.Time) {
	ns.book.SetNode(name, node)
	ns.stock.setNode(name, node)
	if changed := ns.reservations.calendar.SetNode(name, node); changed {
		ns.reservations.announce(now)
	}
}

// Remove stops counting the members whose node is gone. Their pods stay for a while, and would pin their gang to its domain.
func (ns *Nodes) Remove(gone func(node string) bool, now time.Time) {
	var members []*member
	for _, m := range ns.registry.members {
		if m.state == bound && m.onNode() && gone(m.node) {
			members = append(members, m)
		}
	}
	slices.SortFunc(members, byAge)
	for _, m := range members {
		m.stranded = true
		ns.registry.stranded.Insert(m.node, m)
		ns.pods.update(m, m.pod, now)
	}
}

// Add counts the members on a node again, if it has come back.
func (ns *Nodes) Add(name string, now time.Time) {
	for _, m := range slices.SortedFunc(maps.Keys(ns.registry.stranded[name]), byAge) {
		m.stranded = false
		ns.registry.stranded.Delete(name, m)
		ns.pods.update(m, m.pod, now)
	}
}

// Shrunk is for when some node has gone or may take less than it did. Every gang that holds room by a plan checks that plan,
// because the room may be useless now, or the gang may never fit.
func (ns *Nodes) Shrunk(now time.Time) {
	if a := ns.phases.attempt; a != nil {
		a.nodesChanged = true
	}
	for _, e := range slices.Collect(ns.holds.holders) {
		if ns.holds.has(e, hold.Purpose.Planned) {
			ns.phases.wake(e)
		}
		if ns.holds.has(e, hold.Placeholder.Is) {
			ns.placeholders.recheck(e, now)
		}
	}
}
