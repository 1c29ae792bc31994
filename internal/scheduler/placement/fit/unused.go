package fit

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/amount"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// SlotsForUnused returns room for what the placed members leave of minResources. Nothing says what the members
// to come are like, so it takes the resources in proportion, on as few nodes as it can, and first on those that suit the others.
func (m *MinResources) SlotsForUnused() (slots []plan.Slot) {
	unused := m.unused()
	if len(unused) == 0 {
		return nil
	}
	nodes, shares := m.nodesFor(unused)
	taken := map[int]amount.List{}
	for _, a := range unused {
		for i, value := range m.spread(a, nodes, shares) {
			taken[i] = taken[i].Plus(amount.List{{Name: a.Name, Value: value}}, 1)
		}
	}
	for _, i := range nodes {
		if taken[i] == nil {
			continue
		}
		node := m.trial.Name(i)
		pod := hold.UnusedResourcesPod(m.request.Gang, taken[i].ResourceList(), node, m.request.Key.Priority)
		slots = append(slots, plan.Slot{Candidate: plan.Candidate{Pod: pod, Shape: gang.ShapeOf(pod), HeldAs: hold.MinResources}, Node: node, Free: true})
	}
	return slots
}

// unused leaves out the number of pods, which no hold can stand for.
func (m *MinResources) unused() amount.List {
	holdable := amount.FromResourceList(m.request.MinResources).Where(func(a amount.Amount) bool {
		// A hugely negative quantity can overflow into a positive amount.
		quantity := m.request.MinResources[a.Name]
		return quantity.Sign() > 0 && a.Name != corev1.ResourcePods
	})
	return holdable.Less(m.takenByMembers)
}

// nodesFor returns the nodes that may hold unused, the best first. shares says, by node, what part of it is free there.
func (m *MinResources) nodesFor(unused amount.List) (nodes []int, shares []float64) {
	t := m.trial
	lent := hold.GroupByNode(m.request.Lent)
	nodes = slices.DeleteFunc(t.AllNodes(), func(i int) bool { return t.Nodes[i].Node().Spec.Unschedulable || len(lent[t.Name(i)]) > 0 })
	suits := make([]bool, len(t.Nodes))
	for _, i := range m.usableNodes() {
		suits[i] = true
	}
	shares = make([]float64, len(t.Nodes))
	for _, i := range nodes {
		shares[i] = 1
		for _, a := range unused {
			shares[i] = min(shares[i], float64(m.freeOn(t.Nodes[i], a.Name))/float64(a.Value))
		}
	}
	slices.SortStableFunc(nodes, func(a, b int) int { return cmp.Or(CompareBool(suits[b], suits[a]), cmp.Compare(shares[b], shares[a])) })
	return nodes, shares
}

// spread divides one amount among nodes by their shares. What those do not cover is taken wherever it is free.
func (m *MinResources) spread(a amount.Amount, nodes []int, shares []float64) map[int]int64 {
	left := a.Value
	byNode := map[int]int64{}
	for _, inProportion := range []bool{true, false} {
		for _, i := range nodes {
			more := min(left, m.freeOn(m.trial.Nodes[i], a.Name)-byNode[i])
			if inProportion {
				more = min(more, int64(math.Ceil(shares[i]*float64(a.Value))))
			}
			if more > 0 {
				byNode[i] += more
				left -= more
			}
		}
	}
	return byNode
}
