package hold

import (
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/multimap"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
)

// Ledger is every hold, indexed so that news about one member never walks those of its gang.
// A pod has at most one hold for each purpose. A ledger is not safe for concurrent use.
type Ledger struct {
	byOwner map[gang.Ref]map[section]map[types.UID]*Hold
	byNode  multimap.Map[string, *Hold]
	// frozen is a copy of byNode, or nil when that has to be made again.
	frozen ByNode
	// changed holds the namespaces whose holds have changed since they were last taken.
	changed sets.Set[string]
	// changedOwners is the same for their owners, and firmlyChanged for the owners of firm holds.
	changedOwners, firmlyChanged sets.Set[gang.Ref]
	// version counts the changes.
	version uint64
}

// section is the holds of one purpose for one group.
type section struct {
	group   gang.Ref
	purpose Purpose
}

// NewLedger returns an empty ledger.
func NewLedger() *Ledger {
	return &Ledger{
		byOwner: map[gang.Ref]map[section]map[types.UID]*Hold{},
		byNode:  multimap.Map[string, *Hold]{},
		changed: sets.New[string](),

		changedOwners: sets.New[gang.Ref](),
		firmlyChanged: sets.New[gang.Ref](),
	}
}

// Put enters h, in place of any hold of the same purpose for the same pod.
func (l *Ledger) Put(h *Hold) {
	owner := h.Owner.Ref
	if old := l.Find(owner, h.Group, h.Purpose, h.Pod.UID); old != nil {
		l.Remove(old)
	}
	if l.byOwner[owner] == nil {
		l.byOwner[owner] = map[section]map[types.UID]*Hold{}
	}
	sections := l.byOwner[owner]
	key := section{h.Group, h.Purpose}
	if sections[key] == nil {
		sections[key] = map[types.UID]*Hold{}
	}
	sections[key][h.Pod.UID] = h
	l.byNode.Insert(h.Node(), h)
	l.noteChange(h)
}

// Remove ends h, which must be in the ledger.
func (l *Ledger) Remove(h *Hold) {
	sections := l.byOwner[h.Owner.Ref]
	key := section{h.Group, h.Purpose}
	delete(sections[key], h.Pod.UID)
	if len(sections[key]) == 0 {
		delete(sections, key)
	}
	if len(sections) == 0 {
		delete(l.byOwner, h.Owner.Ref)
	}
	l.byNode.Delete(h.Node(), h)
	l.noteChange(h)
}

func (l *Ledger) noteChange(h *Hold) {
	l.changed.Insert(h.Owner.Namespace)
	l.changedOwners.Insert(h.Owner.Ref)
	if h.Purpose.Firm() {
		l.firmlyChanged.Insert(h.Owner.Ref)
	}
	l.frozen = nil
	l.version++
}

// Version returns a number that grows with each change.
func (l *Ledger) Version() uint64 { return l.version }

// Change is what a replacement of holds means to others. A hold that is renewed as it was is in neither list.
type Change struct {
	// Freed are the old holds whose room others may now use, or use more of.
	Freed []*Hold
	// Taken are the new holds that keep more from others than before.
	Taken []*Hold
}

// claim is what a hold keeps from others, whichever pod it is for.
type claim struct {
	node    string
	shape   gang.Shape
	purpose Purpose
	key     order.Key
}

func claimOf(h *Hold) claim {
	c := claim{node: h.Node(), shape: h.Shape, purpose: h.Purpose}
	// A retained hold yields by its pod's priority, which is part of the shape.
	if h.Purpose.Planned() {
		c.key = h.Key
	}
	return c
}

// Replace puts holds in the place of all of an owner's holds whose purposes match.
func (l *Ledger) Replace(owner gang.Ref, match func(Purpose) bool, holds []*Hold) (change Change) {
	unmatched := map[claim][]*Hold{}
	for _, old := range l.Of(owner, match) {
		l.Remove(old)
		unmatched[claimOf(old)] = append(unmatched[claimOf(old)], old)
	}
	for _, h := range holds {
		l.Put(h)
		alike := unmatched[claimOf(h)]
		if len(alike) == 0 {
			change.Taken = append(change.Taken, h)
			continue
		}
		unmatched[claimOf(h)] = alike[1:]
		if h.leavesMoreThan(alike[0]) {
			change.Freed = append(change.Freed, alike[0])
		}
	}
	for _, left := range unmatched {
		change.Freed = append(change.Freed, left...)
	}
	return change
}

// TakeChanged returns the namespaces whose holds have changed since the last call.
func (l *Ledger) TakeChanged() []string {
	defer clear(l.changed)
	return l.changed.UnsortedList()
}

// TakeFirmlyChanged returns the owners whose firm holds have changed since the last call.
func (l *Ledger) TakeFirmlyChanged() []gang.Ref {
	defer clear(l.firmlyChanged)
	return l.firmlyChanged.UnsortedList()
}

// TakeChangedOwners returns the owners whose holds of any purpose have changed since the last call.
func (l *Ledger) TakeChangedOwners() []gang.Ref {
	defer clear(l.changedOwners)
	return l.changedOwners.UnsortedList()
}

// Find returns the hold of one purpose for one pod, or nil.
func (l *Ledger) Find(owner, group gang.Ref, purpose Purpose, pod types.UID) *Hold {
	return l.byOwner[owner][section{group, purpose}][pod]
}

// Of returns an owner's holds whose purposes match, in no order.
func (l *Ledger) Of(owner gang.Ref, match func(Purpose) bool) (holds []*Hold) {
	for key, section := range l.byOwner[owner] {
		if match(key.purpose) {
			holds = slices.AppendSeq(holds, maps.Values(section))
		}
	}
	return holds
}

// All returns every hold, in no order.
func (l *Ledger) All() (holds []*Hold) {
	for _, onNode := range l.byNode {
		holds = slices.AppendSeq(holds, maps.Keys(onNode))
	}
	return holds
}

// Count returns the number of an owner's holds whose purposes match.
func (l *Ledger) Count(owner gang.Ref, match func(Purpose) bool) (n int) {
	for key, section := range l.byOwner[owner] {
		if match(key.purpose) {
			n += len(section)
		}
	}
	return n
}

// CountIn returns the number of holds of one purpose for one of an owner's groups.
func (l *Ledger) CountIn(owner, group gang.Ref, purpose Purpose) int {
	return len(l.byOwner[owner][section{group, purpose}])
}

// Owners yields those that hold room, in no order.
func (l *Ledger) Owners() iter.Seq[gang.Ref] { return maps.Keys(l.byOwner) }

// On yields the holds on one node, in no order.
func (l *Ledger) On(node string) iter.Seq[*Hold] { return maps.Keys(l.byNode[node]) }

// Freeze returns the holds as they are now, to be judged by ranking.
func (l *Ledger) Freeze(ranking order.Ranking) Set {
	if l.frozen == nil {
		l.frozen = make(ByNode, len(l.byNode))
		for node, holds := range l.byNode {
			l.frozen[node] = holds.UnsortedList()
		}
	}
	return Set{Ranking: ranking, ByNode: l.frozen}
}
