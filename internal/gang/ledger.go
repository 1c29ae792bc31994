package gang

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// HoldKind says why room is held.
type HoldKind string

// The first three kinds come from a plan, and the next plan replaces them.
const (
	// HoldGathering is a free slot that a NonStrict gang has collected.
	HoldGathering HoldKind = "gathering"
	// HoldAgeing is a slot, free or not, for the gang that has waited too long.
	HoldAgeing HoldKind = "ageing"
	// HoldPreemption is a slot of a gang that has evicted others.
	HoldPreemption HoldKind = "preemption"
	// HoldBind is the slot of a member whose bind failed.
	HoldBind HoldKind = "bind"
	// HoldRepair is the slot of a lost member.
	HoldRepair HoldKind = "repair"
)

// HoldKinds lists every kind.
func HoldKinds() []HoldKind {
	return []HoldKind{HoldGathering, HoldAgeing, HoldPreemption, HoldBind, HoldRepair}
}

// firm holds yield to higher priority only. The others yield to whatever ranks before them.
func (k HoldKind) firm() bool { return k != HoldGathering && k != HoldAgeing }

// Hold is room for one member on one node. The room may still be occupied.
type Hold struct {
	Gang Key
	Kind HoldKind
	// Pod stands in for the member: a copy of it, assigned to the node. While the pod with that
	// UID is on the node itself, the hold adds nothing.
	Pod   *corev1.Pod
	Shape Shape
	Rank  Rank
	Until time.Time
	// Free is set if the member has its room, or will once pods that are being evicted have gone.
	Free bool
}

// Node returns the name of the node on which room is held.
func (h Hold) Node() string { return h.Pod.Spec.NodeName }

// Blocks reports whether something of the given rank must leave the room alone.
func (h Hold) Blocks(rank Rank) bool {
	if h.Kind.firm() {
		return h.Rank.Priority >= rank.Priority
	}
	return h.Rank.Before(rank)
}

// prevails reports whether h, a firm hold, has the better claim to the node that it shares with
// other. Without that, two equals would block each other on a node that has room left for only one.
func (h Hold) prevails(other Hold) bool {
	return h.Blocks(other.Rank) && (!other.Kind.firm() || h.Rank.Before(other.Rank))
}

// StandIn returns a copy of pod that is assigned to node. It shares pod's maps and slices.
func StandIn(pod *corev1.Pod, node string) *corev1.Pod {
	standIn := *pod
	standIn.Spec.NodeName, standIn.DeletionTimestamp = node, nil
	return &standIn
}

// Ledger is every hold, by node. One that has been handed out never changes.
type Ledger map[string][]Hold

// Against returns the holds that a plain pod of the given rank must respect.
func (l Ledger) Against(rank Rank) []Hold { return l.against(Key{}, rank) }

func (l Ledger) against(gang Key, rank Rank) (blocking []Hold) {
	for _, holds := range l {
		var own *Hold
		for i, h := range holds {
			if h.Gang == gang && h.Kind.firm() && (own == nil || h.Rank.Before(own.Rank)) {
				own = &holds[i]
			}
		}
		for _, h := range holds {
			yields := own != nil && h.Rank.Priority == rank.Priority && own.prevails(h)
			if h.Gang != gang && h.Blocks(rank) && !yields {
				blocking = append(blocking, h)
			}
		}
	}
	return blocking
}

// Ledger returns the holds as they are now.
func (s *State) Ledger() Ledger {
	if s.ledger == nil {
		s.ledger = Ledger{}
		for e := range s.holders {
			for h := range e.holds.all {
				s.ledger[h.Node()] = append(s.ledger[h.Node()], h)
			}
		}
	}
	return s.ledger
}
