package hold

import (
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
)

// Claimant is a gang or a plain pod that looks for room.
type Claimant struct {
	Gang gang.ID
	Key  order.Key
	Pledge
}

// Set is every hold at one moment, with the ranking of that moment. It never changes, so it can be read without a lock.
type Set struct {
	Ranking order.Ranking
	ByNode  ByNode
}

// Against returns the holds that have a better right than c: those whose room it must leave alone, and those that lend it theirs.
func (s Set) Against(c Claimant) (blocking, lent []*Hold) {
	for node := range s.ByNode {
		blocking, lent = s.appendAgainst(blocking, lent, node, c)
	}
	return blocking, lent
}

// AgainstOn is [Set.Against] for one node.
func (s Set) AgainstOn(node string, c Claimant) (blocking, lent []*Hold) {
	return s.appendAgainst(nil, nil, node, c)
}

// Overridden returns the holds that would block c, but for its own on the same nodes.
func (s Set) Overridden(c Claimant, own []*Hold) (overridden []*Hold) {
	for node := range GroupByNode(own) {
		best := s.bestFirmHoldOf(c, node)
		for _, h := range s.ByNode[node] {
			if s.precedes(h, c) && s.overrides(best, h, c) {
				overridden = append(overridden, h)
			}
		}
	}
	return overridden
}

func (s Set) appendAgainst(blocking, lent []*Hold, node string, c Claimant) (_, _ []*Hold) {
	best := s.bestFirmHoldOf(c, node)
	for _, h := range s.ByNode[node] {
		switch {
		case !s.precedes(h, c), s.overrides(best, h, c):
		case h.LendsTo(c.Pledge):
			lent = append(lent, h)
		default:
			blocking = append(blocking, h)
		}
	}
	return blocking, lent
}

// precedes reports whether h is another's, and does not yield to c.
func (s Set) precedes(h *Hold, c Claimant) bool {
	return h.Owner.Ref != c.Gang.Ref && !h.YieldsTo(s.Ranking, c.Key)
}

// bestFirmHoldOf returns the first of c's own firm holds on a node, or nil.
func (s Set) bestFirmHoldOf(c Claimant, node string) (best *Hold) {
	for _, h := range s.ByNode[node] {
		// Room for pods to come gives surplus members no better place in the order.
		isForOthers := c.Key.Standing == order.Surplus && h.Purpose.ForPodToCome()
		if h.Owner.Ref != c.Gang.Ref || !h.Purpose.Firm() || isForOthers {
			continue
		}
		if best == nil || s.Ranking.Before(h.Key, best.Key) {
			best = h
		}
	}
	return best
}

// overrides reports whether c may ignore another's hold, thanks to its own firm one on the same node, which may be nil.
// Two gangs of one priority would otherwise block each other on a node that has room left for only one.
func (s Set) overrides(own, other *Hold, c Claimant) bool {
	switch {
	case own == nil, s.Ranking.Outranks(other.Key, c.Key), own.YieldsTo(s.Ranking, other.Key):
		return false
	case other.Purpose.Firm():
		return s.Ranking.Before(own.Key, other.Key)
	}
	// A preemption is planned around what others have gathered or aged for, and they plan around it, so it has no need to ignore that.
	return own.Purpose.Retained()
}

// YieldsTo reports whether a claimant with that key has a better right to h's room than its owner.
func (h *Hold) YieldsTo(ranking order.Ranking, claimant order.Key) bool {
	if h.Purpose.Firm() {
		return ranking.Outranks(claimant, h.Key)
	}
	return !ranking.Before(h.Key, claimant)
}
