package hold

import (
	"slices"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Claimant is a gang or a plain pod that looks for room.
type Claimant struct {
	// Gang is zero for a plain pod.
	Gang       gang.Ref
	Precedence gang.Precedence
	Pledge
}

// View is every hold at one moment, by node. It never changes, so it can be read without a lock.
type View map[string][]*Hold

// Against returns the holds that have a better right than c: those whose room it must leave alone, and those that lend it theirs.
func (v View) Against(c Claimant) (blocking, lent []*Hold) {
	for node := range v {
		blocking, lent = v.appendAgainst(blocking, lent, node, c)
	}
	return blocking, lent
}

// AgainstOn is [View.Against] for one node.
func (v View) AgainstOn(node string, c Claimant) (blocking, lent []*Hold) {
	return v.appendAgainst(nil, nil, node, c)
}

// Overridden returns the holds that would block c, but for its own on the same nodes.
func (v View) Overridden(c Claimant, own []*Hold) (overridden []*Hold) {
	for node := range ByNode(own) {
		blocking, lent := v.AgainstOn(node, c)
		for _, h := range v[node] {
			if h.Gang != c.Gang && h.Precedes(c.Precedence) && !slices.Contains(blocking, h) && !slices.Contains(lent, h) {
				overridden = append(overridden, h)
			}
		}
	}
	return overridden
}

// appendAgainst is the one place that decides who yields.
func (v View) appendAgainst(blocking, lent []*Hold, node string, c Claimant) (_, _ []*Hold) {
	var own *Hold
	for _, h := range v[node] {
		// Room for members to come gives surplus members no better place in the order.
		if c.Precedence.Standing == gang.Surplus && h.Kind.Anticipates() {
			continue
		}
		if h.Gang == c.Gang && h.Kind.Firm() && (own == nil || h.Precedence.Before(own.Precedence)) {
			own = h
		}
	}
	for _, h := range v[node] {
		if h.Gang == c.Gang || !h.Precedes(c.Precedence) {
			continue
		}
		// Two gangs of one priority would block each other on a node that has room left for only one.
		// If the claimant has a firm hold there too, the better of the two holds decides.
		if own != nil && h.Precedence.Priority == c.Precedence.Priority && own.overrides(h) {
			continue
		}
		if h.LendsTo(c.Pledge) {
			lent = append(lent, h)
		} else {
			blocking = append(blocking, h)
		}
	}
	return blocking, lent
}

// overrides reports whether the gang of the firm hold h may ignore another hold on the same node. A preemption
// is planned around what others have gathered or aged for, and they plan around it, so it has no need to ignore that.
func (h *Hold) overrides(other *Hold) bool {
	if other.Kind.Firm() {
		return h.Precedes(other.Precedence) && h.Precedence.Before(other.Precedence)
	}
	return h.Precedes(other.Precedence) && h.Kind.Kept()
}

// Precedes reports whether h has a better right to its room than something of the given precedence.
func (h *Hold) Precedes(precedence gang.Precedence) bool {
	if h.Kind.Firm() {
		return h.Precedence.Priority >= precedence.Priority
	}
	return h.Precedence.Before(precedence)
}

// First returns the hold that comes first in the order. holds must not be empty.
func First(holds []*Hold) *Hold {
	return slices.MinFunc(holds, func(a, b *Hold) int { return a.Precedence.Compare(b.Precedence) })
}

// ByNode sorts holds by their nodes.
func ByNode(holds []*Hold) View {
	view := View{}
	for _, h := range holds {
		view[h.Node()] = append(view[h.Node()], h)
	}
	return view
}
