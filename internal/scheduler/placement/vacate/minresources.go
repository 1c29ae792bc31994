package vacate

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/amount"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
)

// freeMinResources is for after the members are placed. It takes further candidates off the snapshot,
// those that leave first first, until minResources is free. It reports whether that was enough.
func (cs *costSearch) freeMinResources() bool {
	missing := cs.search.MinResources.Missing()
	if len(missing) == 0 {
		return true
	}
	var present []*unitOnNode
	for node := range cs.candidates {
		if !cs.trial.Nodes[node].Node().Spec.Unschedulable {
			present = append(present, cs.candidates.present(node)...)
		}
	}
	slices.SortStableFunc(present, func(a, b *unitOnNode) int {
		return cmp.Or(cmp.Compare(a.unit.class, b.unit.class), fit.CompareBool(cs.held[b.node], cs.held[a.node]), cmp.Compare(a.unit.started, b.unit.started))
	})
	for _, on := range present {
		node := cs.trial.Nodes[on.node]
		helps := slices.ContainsFunc(missing, func(a amount.Amount) bool {
			return cs.search.MinResources.CountsOn(node, a.Name) && slices.ContainsFunc(on.pods, func(pod fwk.PodInfo) bool { return amount.TakenBy(pod, a.Name) > 0 })
		})
		missing = missing.Less(func(name corev1.ResourceName) int64 {
			if !cs.search.MinResources.CountsOn(node, name) {
				return 0
			}
			return max(amount.FreeWithout(node, name, on.pods), 0) - max(amount.FreeOn(node, name), 0)
		})
		if helps {
			cs.remove(on.unit)
		}
		if len(missing) == 0 {
			return true
		}
	}
	return false
}
