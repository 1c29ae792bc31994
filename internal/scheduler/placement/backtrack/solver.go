package backtrack

import (
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// solver is a search in progress. It takes what it places from the problem's Free, and gives it back.
type solver struct {
	Problem
	batches []*batch
	// left counts the members that have no node yet, and wanted sums up their demands.
	left   int
	wanted []int64
	// freeFrom sums up, for each node, what it and all later ones had free at the start.
	freeFrom [][]int64
	// state is a hash of the members that are placed, and of the domains of the ties that are partly placed.
	state uint64
	// failedFrom holds, by state, the first node from which the other members were found not to fit.
	failedFrom map[uint64]int
	// steps pays for each look at a batch.
	steps plan.Allowance
}

type batch struct {
	Batch
	ties []*tie
	left int
	salt uint64
	// capacityAfter is how many members the later nodes could take, in the same domain of the innermost tie.
	capacityAfter []int
	// lastStart is the last node from which there is room for all members.
	lastStart int
	// twin, unless nil, is a batch just like this one. Only the placements in which that one starts first are tried.
	twin *batch
}

type tie struct {
	*Tie
	size, placed int
	// domain is chosen by the first member.
	domain int
	// lastNode is that of each domain.
	lastNode []int
	salt     uint64
}

func (b *batch) innerTie() *tie {
	if len(b.ties) == 0 {
		return nil
	}
	return b.ties[len(b.ties)-1]
}

// hash is 0 unless the tie's domain matters to members that are still to be placed.
func (t *tie) hash() uint64 {
	if t.placed == 0 || t.placed == t.size {
		return 0
	}
	return t.salt * uint64(t.domain+1) //nolint:gosec // Domains are not negative.
}

func (s *solver) spent() bool { return s.steps.Exceeded() || s.Checker.GivesUp() }

// fillFrom places the members that are left on the given node and those after it.
func (s *solver) fillFrom(node int) bool {
	if s.left == 0 {
		return s.Checker.Accept()
	}
	from, failed := s.failedFrom[s.state]
	knownToFail := failed && from <= node
	if knownToFail || s.spent() {
		return false
	}
	if !s.mayFitFrom(node) {
		return false
	}
	found := s.fill(node, 0, 0)
	if !found && s.NodeByNode {
		s.failedFrom[s.state] = node
	}
	return found
}

// fill adds members to a node that has so many of the given batch already, and none of a later batch. Then it goes on to the next node.
func (s *solver) fill(node, first, taken int) bool {
	for i := first; i < len(s.batches); i++ {
		if i > first {
			taken = 0
		}
		s.steps.Spend(1)
		b := s.batches[i]
		if taken >= b.Most[node] || !s.admits(node, b) {
			continue
		}
		placed := s.Checker.Place(i, node)
		if !placed {
			continue
		}
		s.move(b, node, 1)
		found := s.fill(node, i, taken+1)
		if found {
			return true
		}
		s.move(b, node, -1)
		s.Checker.Undo(i)
		if s.spent() {
			return false
		}
	}
	return s.fillFrom(node + 1)
}

func (s *solver) admits(node int, b *batch) bool {
	waitsForTwin := b.twin != nil && b.twin.left == b.twin.Count
	startsTooLate := b.left == b.Count && b.Most[node]+b.capacityAfter[node] < b.Count
	if b.left == 0 || waitsForTwin || startsTooLate {
		return false
	}
	for _, t := range b.ties {
		if t.placed > 0 && t.domain != t.Domains[node] {
			return false
		}
	}
	for r, amount := range b.Demand {
		if amount > 0 && amount > s.Free[node][r] {
			return false
		}
	}
	return true
}

// move puts a member on a node if n is 1, and takes it off if n is -1.
func (s *solver) move(b *batch, node, n int) {
	b.left -= n
	s.left -= n
	s.state += b.salt * uint64(n) //nolint:gosec // The hash is meant to wrap around.
	for r, amount := range b.Demand {
		s.Free[node][r] -= amount * int64(n)
		s.wanted[r] -= amount * int64(n)
	}
	for _, t := range b.ties {
		s.state -= t.hash()
		t.placed += n
		t.domain = t.Domains[node]
		s.state += t.hash()
	}
}

// mayFitFrom is false if the nodes from the given one on plainly lack room for the members that are left.
func (s *solver) mayFitFrom(node int) bool {
	for r, wanted := range s.wanted {
		if wanted > s.freeFrom[node][r] {
			return false
		}
	}
	s.steps.Spend(len(s.batches))
	for _, b := range s.batches {
		if b.left == 0 {
			continue
		}
		if node == len(s.Free) || !b.mayFitFrom(node) {
			return false
		}
	}
	return true
}

func (b *batch) mayFitFrom(node int) bool {
	for _, t := range b.ties {
		if t.placed > 0 && t.lastNode[t.domain] < node {
			return false
		}
	}
	switch inner := b.innerTie(); {
	case inner != nil && inner.placed == 0:
		return node <= b.lastStart
	case inner != nil && inner.domain != inner.Domains[node]:
		return true
	}
	return b.left <= b.Most[node]+b.capacityAfter[node]
}
