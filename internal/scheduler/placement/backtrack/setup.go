package backtrack

import (
	"math/rand/v2"
	"slices"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

func newSolver(p Problem, budget plan.Budget) *solver {
	s := &solver{Problem: p, failedFrom: map[uint64]int{}}
	// The same problem gets the same answer.
	salts := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // These are hash factors, not secrets.
	ties := map[*Tie]*tie{}
	for _, given := range p.Batches {
		b := &batch{Batch: given, left: given.Count, salt: salts.Uint64()}
		for _, t := range given.Ties {
			if ties[t] == nil {
				ties[t] = newTie(t, salts.Uint64())
			}
			ties[t].size += given.Count
			b.ties = append(b.ties, ties[t])
		}
		b.lookAhead()
		s.batches = append(s.batches, b)
		s.left += given.Count
	}
	for i := 1; i < len(s.batches) && p.NodeByNode; i++ {
		if s.batches[i].mirrors(s.batches[i-1]) {
			s.batches[i].twin = s.batches[i-1]
		}
	}
	s.sumResources()
	s.steps = budget.Steps(s.left, len(p.Free), p.NodeByNode)
	return s
}

func newTie(given *Tie, salt uint64) *tie {
	t := &tie{Tie: given, salt: salt}
	if len(given.Domains) > 0 {
		t.lastNode = make([]int, slices.Max(given.Domains)+1)
	}
	for node, domain := range given.Domains {
		t.lastNode[domain] = node
	}
	return t
}

// lookAhead fills in capacityAfter and lastStart.
func (b *batch) lookAhead() {
	b.capacityAfter = make([]int, len(b.Most))
	b.lastStart = -1
	domainOf := func(int) int { return 0 }
	capacity := []int{0}
	if inner := b.innerTie(); inner != nil {
		domainOf = func(node int) int { return inner.Domains[node] }
		capacity = make([]int, len(inner.lastNode))
	}
	for node, most := range slices.Backward(b.Most) {
		b.capacityAfter[node] = capacity[domainOf(node)]
		capacity[domainOf(node)] += most
		if capacity[domainOf(node)] >= b.Count {
			b.lastStart = max(b.lastStart, node)
		}
	}
}

// mirrors reports whether two batches are alike, and each has a tie of its own, as two segments do.
func (b *batch) mirrors(other *batch) bool {
	ours := b.innerTie()
	theirs := other.innerTie()
	if ours == nil || theirs == nil {
		return false
	}
	haveOwnTies := ours.size == b.Count && theirs.size == other.Count
	shareOuterTies := slices.Equal(b.ties[:len(b.ties)-1], other.ties[:len(other.ties)-1])
	if !haveOwnTies || !shareOuterTies || b.Count != other.Count {
		return false
	}
	return slices.Equal(b.Demand, other.Demand) && slices.Equal(b.Most, other.Most) && slices.Equal(ours.Domains, theirs.Domains)
}

// sumResources fills in wanted and freeFrom. What a node has beyond the wants of the members that it could take does not count.
func (s *solver) sumResources() {
	resources := len(s.batches[0].Demand)
	s.wanted = make([]int64, resources)
	s.freeFrom = make([][]int64, len(s.Free)+1)
	s.freeFrom[len(s.Free)] = make([]int64, resources)
	for node, free := range slices.Backward(s.Free) {
		s.freeFrom[node] = slices.Clone(s.freeFrom[node+1])
		for r := range free {
			var useful int64
			for _, b := range s.batches {
				useful += int64(min(b.Most[node], b.Count)) * b.Demand[r]
			}
			s.freeFrom[node][r] += max(min(free[r], useful), 0)
		}
	}
	for _, b := range s.batches {
		for r, amount := range b.Demand {
			s.wanted[r] += amount * int64(b.Count)
		}
	}
}
