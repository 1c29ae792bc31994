package victims

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/amount"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
)

// makeRoomForMinResources is for after the members are placed. It takes further candidates off the snapshot,
// those that leave first first, until minResources is free. It reports whether that was enough.
func (v *victimSearch) makeRoomForMinResources() bool {
	missing := v.search.MinResources.Missing()
	if len(missing) == 0 {
		return true
	}
	var present []*victimOnNode
	for node := range v.candidates {
		if !v.trial.Nodes[node].Node().Spec.Unschedulable {
			present = append(present, v.candidates.present(node)...)
		}
	}
	slices.SortStableFunc(present, func(a, b *victimOnNode) int {
		return cmp.Or(cmp.Compare(a.victim.class, b.victim.class), fit.CompareBool(v.held[b.node], v.held[a.node]), cmp.Compare(a.victim.started, b.victim.started))
	})
	for _, on := range present {
		node := v.trial.Nodes[on.node]
		helps := slices.ContainsFunc(missing, func(a amount.Amount) bool {
			return slices.ContainsFunc(on.pods, func(pod fwk.PodInfo) bool { return amount.TakenBy(pod, a.Name) > 0 })
		})
		missing = missing.Less(func(name corev1.ResourceName) int64 {
			return max(amount.FreeWithout(node, name, on.pods), 0) - max(amount.FreeOn(node, name), 0)
		})
		if helps {
			v.remove(on.victim)
		}
		if len(missing) == 0 {
			return true
		}
	}
	return false
}
