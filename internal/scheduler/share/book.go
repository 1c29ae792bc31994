// Package share says how a cluster is shared: when it is whose turn, who is within a Team's guarantee, and who is at its ceiling.
//
// A [Book] is told of the nodes, the Teams, the room that is taken and who waits. It works everything out from those as they
// are now, and keeps no past use. All that it remembers is the earliest turn that each waiter has had, and which runs are within.
package share

import (
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/runlimit"
)

// Config is what a book is made from.
type Config struct {
	// MaxDelay is the most by which a turn comes after the arrival.
	MaxDelay time.Duration
	// Patience is how long a waiter keeps its part of a ceiling at first, if none of the runs in its way ends.
	Patience time.Duration
	// ResourceOfClass, unless nil, returns the name under which the devices of a DeviceClass are counted.
	ResourceOfClass func(class string) corev1.ResourceName
}

// Book is the accounts of all namespaces and teams. Changes cost little, and take effect in [Book.Balance].
// It is not safe for concurrent use.
type Book struct {
	config Config
	// sumsVersion counts the changes to what waiters have as their Surplus or their Sweep.
	sumsVersion uint64

	nodes    map[string]node
	capacity Amounts
	specs    map[string]*Team
	// limits has the run limits of each namespace whose Team sets any. Unlike the accounts, it is always up to date.
	limits map[string]runlimit.Team

	// teams and teamOf are made from the specs and the nodes. outdated is set once either has changed.
	teams    map[string]*team
	teamOf   map[string]*team
	outdated bool
	// keepingTeams are those in which a waiter keeps a part of the ceiling.
	keepingTeams sets.Set[*team]
	// guarantees is set if some Team guarantees something.
	guarantees bool
	// shortages is nil until it is asked for, and again when the teams have been made anew.
	shortages map[teamEntry]Shortage

	namespaces map[string]*namespace
	charges    map[types.UID]*Charge
	runs       map[types.UID]*Run
	waiters    map[gang.Ref]*Waiter

	// These hold what has changed since the last balance.
	changedNamespaces sets.Set[*namespace]
	changedRuns       sets.Set[*Run]
	changedTeams      sets.Set[*team]
	changes           Changes
}

type node struct {
	labels      map[string]string
	allocatable Amounts
}

// New returns a book of an empty cluster.
func New(config Config) *Book {
	if config.ResourceOfClass == nil {
		config.ResourceOfClass = gang.ResourceOfClass
	}
	return &Book{
		config:            config,
		nodes:             map[string]node{},
		specs:             map[string]*Team{},
		namespaces:        map[string]*namespace{},
		charges:           map[types.UID]*Charge{},
		runs:              map[types.UID]*Run{},
		waiters:           map[gang.Ref]*Waiter{},
		changedNamespaces: sets.New[*namespace](),
		changedRuns:       sets.New[*Run](),
		keepingTeams:      sets.New[*team](),
		changedTeams:      sets.New[*team](),
	}
}

// SetNode records the named node as it is now, with nil if it is gone.
func (b *Book) SetNode(name string, object *corev1.Node) {
	old, existed := b.nodes[name]
	if object == nil {
		delete(b.nodes, name)
		b.capacity.addAll(old.allocatable, -1)
		b.outdated = b.outdated || existed
		return
	}
	current := node{labels: object.Labels, allocatable: AmountsOf(object.Status.Allocatable)}
	b.nodes[name] = current
	b.capacity.addAll(old.allocatable, -1)
	b.capacity.addAll(current.allocatable, 1)
	b.outdated = b.outdated || !slices.Equal(old.allocatable, current.allocatable) || !maps.Equal(old.labels, current.labels)
}

// SetTeam records the named Team as it is now, with nil if it is gone. It returns the namespaces whose run limits that has changed.
func (b *Book) SetTeam(name string, spec *Team) (limitsChanged sets.Set[string]) {
	if reflect.DeepEqual(b.specs[name], spec) {
		return nil
	}
	b.outdated = true
	b.specs[name] = spec
	if spec == nil {
		delete(b.specs, name)
	}
	return b.renewLimits()
}

// Changes is what a balance has found.
type Changes struct {
	// Waiters are those whose key or verdict has changed.
	Waiters []*Waiter
	// Runs are those that are new, gone, or have come within a guarantee or left it.
	Runs []*Run
	// Teams is set if the Teams have changed, or what their entries mean.
	Teams bool
	// Nodes is set if there are Teams, and the nodes may have changed.
	Nodes bool
}

// Balance brings the turns, the guarantees and the ceilings up to date, all in one step.
func (b *Book) Balance(now time.Time) Changes {
	sharesChanged := b.outdated
	if b.outdated {
		b.rebuildTeams()
	}
	b.sumUpRuns()
	b.balanceTurns(sharesChanged)
	for t := range b.keepingTeams {
		if now.Sub(t.balancedAt) >= time.Second || (!t.keepsUntil.IsZero() && !now.Before(t.keepsUntil)) {
			b.touchTeam(t)
		}
	}
	for t := range b.changedTeams {
		b.balanceTeam(t, now)
	}
	clear(b.changedTeams)
	changes := b.changes
	b.changes = Changes{}
	for _, w := range changes.Waiters {
		w.reported = false
	}
	return changes
}

// Forget drops all that the book remembers: the turns, and which runs were within. It is for a new leader, which has worked those out
// without the holds and ages that the last one has stored.
func (b *Book) Forget() {
	for _, r := range b.runs {
		b.Remember(r.ID, r.Owner, false)
	}
	for _, w := range b.waiters {
		ns := b.namespace(w.Owner.Namespace)
		w.ticket = newTicket(w.Key.Since)
		w.due = w.Key.Since.Add(w.length())
		w.userTurn = time.Time{}
		w.fresh = true
		ns.fresh = len(ns.waiters)
	}
	for _, ns := range b.namespaces {
		slices.SortFunc(ns.waiters, byDue)
	}
}

// NextDeadline returns when a balance may next change some verdict, or zero if none will by itself. That time may have passed.
func (b *Book) NextDeadline() (next time.Time) {
	if len(b.changedTeams) > 0 {
		return time.Unix(0, 0)
	}
	for t := range b.keepingTeams {
		next = gang.Earliest(next, t.keepsUntil)
	}
	return next
}

// TeamOf returns the name of the Team that has a namespace, or "".
func (b *Book) TeamOf(namespace string) string {
	if t := b.teamOf[namespace]; t != nil {
		return t.Name
	}
	return ""
}

// HasGuarantees reports whether some Team guarantees something, so that work can be reclaimed.
func (b *Book) HasGuarantees() bool { return b.guarantees }

// Len returns the number of namespaces, charges, runs and waiters that the book remembers.
func (b *Book) Len() int { return len(b.namespaces) + len(b.charges) + len(b.runs) + len(b.waiters) }
