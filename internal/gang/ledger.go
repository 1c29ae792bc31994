package gang

import (
	"slices"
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

func (k HoldKind) planned() bool { return k != HoldBind && k != HoldRepair }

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

// blocksNeighbour is Blocks for a gang with a firm hold on the same node. Among equals the order
// decides, or two gangs would block each other on a node that has room left for only one.
func (h Hold) blocksNeighbour(own Hold) bool {
	if h.Rank.Priority != own.Rank.Priority {
		return h.Rank.Priority > own.Rank.Priority
	}
	return h.Kind.firm() && h.Rank.Before(own.Rank)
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
		own := slices.IndexFunc(holds, func(h Hold) bool { return h.Gang == gang && h.Kind.firm() })
		for _, h := range holds {
			if h.Gang != gang && (own < 0 && h.Blocks(rank) || own >= 0 && h.blocksNeighbour(holds[own])) {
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
			for _, h := range e.holds {
				s.ledger[h.Node()] = append(s.ledger[h.Node()], h)
			}
		}
	}
	return s.ledger
}

func (s *State) addHold(e *entry, h Hold) {
	e.holds = append(e.holds, h)
	s.holders.Insert(e)
	s.ledger = nil
}

// takeHolds removes and returns the holds of e that match, without announcing free room.
func (s *State) takeHolds(e *entry, match func(Hold) bool) (taken []Hold) {
	e.holds = slices.DeleteFunc(e.holds, func(h Hold) bool {
		if !match(h) {
			return false
		}
		taken = append(taken, h)
		return true
	})
	if len(taken) > 0 {
		s.ledger = nil
	}
	if len(e.holds) == 0 {
		s.holders.Delete(e)
	}
	return taken
}

// dropHolds ends the holds of e that match and wakes whom they may have blocked.
func (s *State) dropHolds(e *entry, match func(Hold) bool) bool {
	dropped := s.takeHolds(e, match)
	if len(dropped) > 0 {
		s.announceFree(dropped[0])
	}
	if s.ageing == e && !e.holdsAny(HoldAgeing) {
		s.endAgeing()
	}
	return len(dropped) > 0
}

func (s *State) announceFree(h Hold) {
	s.freed = h.Pod
	for e := range s.sleepers[blockerHolds] {
		if e.key != h.Gang {
			s.wake(e)
		}
	}
	if s.current != nil && s.current.key != h.Gang {
		s.current.again = true
	}
}

// TakeFreed returns the stand-in of some hold that has ended since the last call, or nil.
// Plain pods that were turned away may fit now.
func (s *State) TakeFreed() *corev1.Pod {
	freed := s.freed
	s.freed = nil
	return freed
}

// wakeHolders makes the gangs that planned on node, and that match, plan again.
func (s *State) wakeHolders(ledger Ledger, node string, match func(Hold) bool) {
	for _, h := range ledger[node] {
		if h.Kind.planned() && match(h) {
			s.wake(s.entries[h.Gang])
		}
	}
}

func anyHold(Hold) bool       { return true }
func plannedHold(h Hold) bool { return h.Kind.planned() }

func ofKind(kind HoldKind) func(Hold) bool {
	return func(h Hold) bool { return h.Kind == kind }
}
