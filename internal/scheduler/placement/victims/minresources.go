package victims

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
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
		helps := false
		for name := range missing {
			gain := max(trial.FreeWithout(node, name, on.pods), 0) - max(trial.FreeOn(node, name), 0)
			helps = helps || slices.ContainsFunc(on.pods, func(pod fwk.PodInfo) bool { return trial.TakenBy(pod, name) > 0 })
			missing[name] -= gain
		}
		if helps {
			v.remove(on.victim)
		}
		maps.DeleteFunc(missing, func(_ corev1.ResourceName, amount int64) bool { return amount <= 0 })
		if len(missing) == 0 {
			return true
		}
	}
	return false
}
