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

// SlotsForUnusedResources returns room for what the placed members leave of minResources. Nothing says what the members
// to come are like, so it takes the resources in proportion, on as few nodes as it can, and first on those that suit the others.
func (s *Search) SlotsForUnusedResources() (slots []plan.Slot) {
	unused := s.unusedResources()
	if len(unused) == 0 {
		return nil
	}
	t := s.Trial
	lent := hold.GroupByNode(s.Request.Lent)
	nodes := slices.DeleteFunc(t.AllNodes(), func(i int) bool { return t.Nodes[i].Node().Spec.Unschedulable || len(lent[t.Name(i)]) > 0 })
	shares := make([]float64, len(t.Nodes))
	suits := make([]bool, len(t.Nodes))
	for _, i := range s.UsableNodes() {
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
		pod := gang.Requesting(taken[i], s.Request.Gang.Namespace, s.Request.Gang.UID+types.UID("/"+t.Name(i)), t.Name(i), s.Request.Key.Priority)
		slots = append(slots, plan.Slot{Candidate: plan.Candidate{Pod: pod, Shape: gang.ShapeOf(pod), HeldAs: hold.MinResources}, Node: t.Name(i), Free: true})
	}
	return slots
}

// unusedResources leaves out the number of pods, which no hold can stand for.
func (s *Search) unusedResources() map[corev1.ResourceName]int64 {
	unused := map[corev1.ResourceName]int64{}
	for name, quantity := range s.Request.MinResources {
		if amount := trial.AmountOf(name, quantity) - s.takenByMembers(name); amount > 0 && quantity.Sign() > 0 && name != corev1.ResourcePods {
			unused[name] = amount
		}
	}
	return unused
}
