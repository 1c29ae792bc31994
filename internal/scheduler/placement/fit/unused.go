package fit

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// SlotsForUnused returns room for what the placed members leave of minResources. Nothing says what the members
// to come are like, so it takes the resources in proportion, on as few nodes as it can, and first on those that suit the others.
func (m *MinResources) SlotsForUnused() (slots []plan.Slot) {
	unused := m.unused()
	if len(unused) == 0 {
		return nil
	}
	t := m.trial
	lent := hold.GroupByNode(m.request.Lent)
	nodes := slices.DeleteFunc(t.AllNodes(), func(i int) bool { return t.Nodes[i].Node().Spec.Unschedulable || len(lent[t.Name(i)]) > 0 })
	shares := make([]float64, len(t.Nodes))
	suits := make([]bool, len(t.Nodes))
	for _, i := range m.usableNodes() {
		suits[i] = true
	}
	for _, i := range nodes {
		shares[i] = 1
		for name, amount := range unused {
			shares[i] = min(shares[i], float64(max(trial.FreeOn(t.Nodes[i], name), 0))/float64(amount))
		}
	}
	slices.SortStableFunc(nodes, func(a, b int) int { return cmp.Or(CompareBool(suits[b], suits[a]), cmp.Compare(shares[b], shares[a])) })

	taken := map[int]corev1.ResourceList{}
	for name, amount := range unused {
		left := amount
		amounts := map[int]int64{}
		// What the shares do not cover is taken wherever it is free.
		for _, inProportion := range []bool{true, false} {
			for _, i := range nodes {
				more := min(left, trial.FreeOn(t.Nodes[i], name)-amounts[i])
				if inProportion {
					more = min(more, int64(math.Ceil(shares[i]*float64(amount))))
				}
				if more > 0 {
					amounts[i] = amounts[i] + more
					left = left - more
				}
			}
		}
		for i, n := range amounts {
			if taken[i] == nil {
				taken[i] = corev1.ResourceList{}
			}
			taken[i][name] = trial.QuantityOf(name, n)
		}
	}
	for _, i := range slices.DeleteFunc(nodes, func(i int) bool { return taken[i] == nil }) {
		pod := gang.Requesting(taken[i], m.request.Gang.Namespace, m.request.Gang.UID+types.UID("/"+t.Name(i)), t.Name(i), m.request.Key.Priority)
		slots = append(slots, plan.Slot{Candidate: plan.Candidate{Pod: pod, Shape: gang.ShapeOf(pod), HeldAs: hold.MinResources}, Node: t.Name(i), Free: true})
	}
	return slots
}

// unused leaves out the number of pods, which no hold can stand for.
func (m *MinResources) unused() map[corev1.ResourceName]int64 {
	unused := map[corev1.ResourceName]int64{}
	for name, quantity := range m.request.MinResources {
		if amount := trial.AmountOf(name, quantity) - m.takenByMembers(name); amount > 0 && quantity.Sign() > 0 && name != corev1.ResourcePods {
			unused[name] = amount
		}
	}
	return unused
}
