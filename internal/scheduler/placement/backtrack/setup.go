package backtrack

import (
	"math/rand/v2"
	"slices"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

func newSolver(p Problem, budget plan.Budget) *solver {
	s := &solver{Problem: p, failedFrom: map[uint64]int{}}
	// The same problem gets the same answer.
	salts := rand.New(rand.NewPCG(1, 1))
	ties := map[*Tie]*tie{} //nolint:gosec // These are hash factors, not secrets.
	for _, given := range p.Kinds {
		k := &kind{Kind: given, left: given.Count, salt: salts.Uint64()}
		for _, t := range given.Ties {
			if ties[t] == nil {
				ties[t] = newTie(t, salts.Uint64())
			}
			ties[t].size += given.Count
			k.ties = append(k.ties, ties[t])
		}
		k.lookAhead()
		s.kinds = append(s.kinds, k)
		s.left = s.left + given.Count
	}
	for i := 1; i < len(s.kinds) && p.NodeByNode; i++ {
		if s.kinds[i].mirrors(s.kinds[i-1]) {
			s.kinds[i].twin = s.kinds[i-1]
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

// lookAhead fills in roomAfter and lastStart.
func (k *kind) lookAhead() {
	k.roomAfter = make([]int, len(k.Most))
	k.lastStart = -1
	domainOf := func(int) int { return 0 }
	room := []int{0}
	if inner := k.innerTie(); inner != nil {
		domainOf = func(node int) int { return inner.Domains[node] }
		room = make([]int, len(inner.lastNode))
	}
	for node, most := range slices.Backward(k.Most) {
		k.roomAfter[node] = room[domainOf(node)]
		if room[domainOf(node)] += most; room[domainOf(node)] >= k.Count {
			k.lastStart = max(k.lastStart, node)
		}
	}
}

// mirrors reports whether two kinds are alike, and each has a tie of its own, as two segments do.
func (k *kind) mirrors(other *kind) bool {
	a := k.innerTie()
	b := other.innerTie()
	return a != nil && b != nil && a.size == k.Count && b.size == other.Count && k.Count == other.Count &&
		slices.Equal(k.ties[:len(k.ties)-1], other.ties[:len(other.ties)-1]) &&
		slices.Equal(k.Demand, other.Demand) && slices.Equal(k.Most, other.Most) && slices.Equal(a.Domains, b.Domains)
}

// sumResources fills in wanted and freeFrom. What a node has beyond the wants of the members that it could take does not count.
func (s *solver) sumResources() {
	resources := len(s.kinds[0].Demand)
	s.wanted = make([]int64, resources)
	s.freeFrom = make([][]int64, len(s.Free)+1)
	s.freeFrom[len(s.Free)] = make([]int64, resources)
	for node, free := range slices.Backward(s.Free) {
		s.freeFrom[node] = slices.Clone(s.freeFrom[node+1])
		for r := range free {
			var useful int64
			for _, k := range s.kinds {
				useful += int64(min(k.Most[node], k.Count)) * k.Demand[r]
			}
			s.freeFrom[node][r] += max(min(free[r], useful), 0)
		}
	}
	for _, k := range s.kinds {
		for r, amount := range k.Demand {
			s.wanted[r] += amount * int64(k.Count)
		}
	}
}
