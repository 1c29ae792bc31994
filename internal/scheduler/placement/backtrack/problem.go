// Package backtrack looks through every way to put members on nodes, by arithmetic on their requests.
// It knows nothing of Kubernetes: nodes, resources and domains are numbers.
//
// It fills one node after the other, and remembers which sets of members did not fit on the nodes that were left. So its
// work grows with the number of subsets of the members, and not with the much larger number of placements.
package backtrack

import (
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Problem asks for a node for each member.
type Problem struct {
	// Free holds how much of each resource each node has. Nodes of one domain should be next to each other.
	Free [][]int64
	// Kinds are tried in order, so the hardest to place should be first.
	Kinds []Kind
	Judge Judge
	// NodeByNode is set if the judge's verdict on a node does not depend on the members on other nodes.
	NodeByNode bool
}

// Kind is members that can take each other's places.
type Kind struct {
	Count  int
	Demand []int64
	// Most is how many of them each node could take if it took no others.
	Most []int
	// Ties are those that the members are part of, outermost first.
	Ties []*Tie
}

// Tie is a set of members that must share a domain.
type Tie struct {
	// Domains holds the domain of each node. Those are small numbers.
	Domains []int
}

// Judge has the last word on what arithmetic allows.
type Judge interface {
	// Place reports whether one more member of a kind can go on a node, and if so puts it there.
	Place(kind, node int) bool
	// Undo takes back the last member that Place has put.
	Undo(kind int)
	// Accept is asked once every member has a node. If it says yes, the search ends with them in place.
	Accept() bool
	// GivesUp reports whether the judge wants the search to end.
	GivesUp() bool
}

// Outcome is how a search has ended.
type Outcome int

const (
	// Found means that the judge has accepted a placement.
	Found Outcome = iota
	// Impossible means that there is none.
	Impossible
	// OutOfEffort means that the search has ended without an answer.
	OutOfEffort
)

// Solve searches. Unless it finds a placement, it undoes all that it has asked of the judge.
func Solve(p Problem, budget plan.Budget) Outcome {
	s := newSolver(p, budget)
	switch found := s.fillFrom(0); {
	case found:
		return Found
	case s.spent():
		return OutOfEffort
	}
	return Impossible
}
