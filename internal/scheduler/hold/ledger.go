package hold

import (
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/multimap"
)

// Ledger is every hold, indexed so that an event about one member never walks those of its gang.
// A member has at most one hold of each kind. A ledger is not safe for concurrent use.
type Ledger struct {
	byGang map[gang.Ref]map[section]map[types.UID]*Hold
	byNode multimap.Map[string, *Hold]
	// view is nil when it has to be built again.
	view View
	// changed holds the namespaces whose holds have changed since they were last taken.
	changed sets.Set[string]
}

// section is the holds of one kind for one group.
type section struct {
	group gang.Ref
	kind  Kind
}

// NewLedger returns an empty ledger.
func NewLedger() *Ledger {
	return &Ledger{byGang: map[gang.Ref]map[section]map[types.UID]*Hold{}, byNode: multimap.Map[string, *Hold]{}, changed: sets.New[string]()}
}

// Add enters h, in place of any hold of the same kind for the same member.
func (l *Ledger) Add(h *Hold) {
	if old := l.Find(h.Gang, h.Group, h.Kind, h.Pod.UID); old != nil {
		l.Remove(old)
	}
	if l.byGang[h.Gang] == nil {
		l.byGang[h.Gang] = map[section]map[types.UID]*Hold{}
	}
	sections := l.byGang[h.Gang]
	key := section{h.Group, h.Kind}
	if sections[key] == nil {
		sections[key] = map[types.UID]*Hold{}
	}
	sections[key][h.Pod.UID] = h
	l.byNode.Insert(h.Node(), h)
	l.changed.Insert(h.Gang.Namespace)
	l.view = nil
}

// Remove ends h, which must be in the ledger.
func (l *Ledger) Remove(h *Hold) {
	sections := l.byGang[h.Gang]
	key := section{h.Group, h.Kind}
	delete(sections[key], h.Pod.UID)
	if len(sections[key]) == 0 {
		delete(sections, key)
	}
	if len(sections) == 0 {
		delete(l.byGang, h.Gang)
	}
	l.byNode.Delete(h.Node(), h)
	l.changed.Insert(h.Gang.Namespace)
	l.view = nil
}

// TakeChanged returns the namespaces whose holds have changed since the last call.
func (l *Ledger) TakeChanged() []string {
	defer clear(l.changed)
	return l.changed.UnsortedList()
}

// Find returns the hold of one kind for one member, or nil.
func (l *Ledger) Find(holder, group gang.Ref, kind Kind, member types.UID) *Hold {
	return l.byGang[holder][section{group, kind}][member]
}

// Of returns a gang's holds of the kinds that match, in no order.
func (l *Ledger) Of(holder gang.Ref, match func(Kind) bool) (holds []*Hold) {
	for key, section := range l.byGang[holder] {
		if match(key.kind) {
			holds = slices.AppendSeq(holds, maps.Values(section))
		}
	}
	return holds
}

// Count returns the number of a gang's holds of the kinds that match.
func (l *Ledger) Count(holder gang.Ref, match func(Kind) bool) (n int) {
	for key, section := range l.byGang[holder] {
		if match(key.kind) {
			n += len(section)
		}
	}
	return n
}

// CountIn returns the number of holds of one kind for one group of a gang.
func (l *Ledger) CountIn(holder, group gang.Ref, kind Kind) int {
	return len(l.byGang[holder][section{group, kind}])
}

// Any matches every kind.
func Any(Kind) bool { return true }

// Is matches the kind k.
func (k Kind) Is(other Kind) bool { return k == other }

// Holders yields the gangs that hold room, in no order.
func (l *Ledger) Holders() iter.Seq[gang.Ref] { return maps.Keys(l.byGang) }

// On yields the holds on one node, in no order.
func (l *Ledger) On(node string) iter.Seq[*Hold] { return maps.Keys(l.byNode[node]) }

// View returns the holds as they are now.
func (l *Ledger) View() View {
	if l.view == nil {
		l.view = make(View, len(l.byNode))
		for node, holds := range l.byNode {
			l.view[node] = holds.UnsortedList()
		}
	}
	return l.view
}
