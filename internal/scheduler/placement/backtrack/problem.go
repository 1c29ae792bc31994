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
	// Batches are tried in order, so the hardest to place should be first.
	Batches []Batch
	Checker Checker
	// NodeByNode is set if the checker's verdict on a node does not depend on the members on other nodes.
	NodeByNode bool
}

// Batch is members that can take each other's places.
type Batch struct {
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

// Checker confirms or refuses what arithmetic allows.
type Checker interface {
	// Place reports whether one more member of a batch can go on a node, and if so puts it there.
	Place(batch, node int) bool
	// Undo takes back the last member that Place has put.
	Undo(batch int)
	// Accept is asked once every member has a node. If it says yes, the search ends with them in place.
	Accept() bool
	// GivesUp reports whether the checker wants the search to end.
	GivesUp() bool
}

// Outcome is how a search has ended.
type Outcome int

const (
	// Found means that the checker has accepted a placement.
	Found Outcome = iota
	// Impossible means that there is none.
	Impossible
	// OutOfEffort means that the search has ended without an answer.
	OutOfEffort
)

// Solve searches. Unless it finds a placement, it undoes all that it has asked of the checker.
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
