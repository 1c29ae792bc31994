package cycles

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/pack"
)

// sampleSize is the number of nodes up to which kube-scheduler looks at all of them.
const sampleSize = 100

// preferenceScores are the Score plugins that say what a pod prefers. PodTopologySpread does too, if the pod has constraints of its own.
var preferenceScores = sets.New(names.NodeAffinity, names.TaintToleration, names.InterPodAffinity, names.VolumeBinding, DynamicResources)

// preference sums the weighted scores for what pod prefers.
func preference(pod *corev1.Pod, scores []fwk.PluginScore) (sum int64) {
	for _, score := range scores {
		isOwnSpread := score.Name == names.PodTopologySpread && len(pod.Spec.TopologySpreadConstraints) > 0
		if preferenceScores.Has(score.Name) || isOwnSpread {
			sum += score.Score
		}
	}
	return sum
}

// Packing is what a search has to know in order to pack one pod.
type Packing struct {
	// On is false if the choice is left to the profile's scores.
	On bool
	// Alone is set if the pod has no other members to be close to. It then fills used domains before whole ones.
	Alone bool
	// EndsBy is when the pod will have ended, or zero.
	EndsBy time.Time
	EndOf  pack.EndFunc
}

// Search is kube-scheduler's own choice among nodes, with packing if that is on.
//
// Packing is no Score plugin, because it has to win over the load scores whatever their weights are, and a score of 0 to 100 is too coarse for it.
func (c *Cluster) Search(ctx context.Context, fw framework.Framework, state fwk.CycleState, info *framework.QueuedPodInfo,
	nodes []fwk.NodeInfo, packing Packing,
) (scheduler.ScheduleResult, error) {
	if !packing.On {
		return c.searchAmong(ctx, fw, state, info, nodes)
	}
	demand := pack.DemandOf(info.PodInfo)
	promising := slices.DeleteFunc(slices.Clone(nodes), func(node fwk.NodeInfo) bool { return !demand.Promising(node) })
	if !demand.AsksForDevices() && len(promising) == len(nodes) {
		return c.searchAmong(ctx, fw, state, info, nodes)
	}
	// Without a signature the pod is not given the runner-up of the last pod like it, which was scored without packing.
	unsigned := *info
	unsigned.PodSignature = nil
	filling := c.Filling(demand, packing)
	fw = packingFramework{fw, demand, filling, packing}
	// On a large cluster kube-scheduler scores only a sample of the nodes, which could miss every one that packing looks for.
	if len(promising) == 0 && len(nodes) > sampleSize && filling != nil {
		promising = filling.Promising(nodes)
	}
	promising = slices.DeleteFunc(promising, discourages)
	if len(nodes) > sampleSize && len(promising) > 0 && !hasPreferences(info.Pod) {
		result, err := c.searchAmong(ctx, fw, state, &unsigned, promising)
		if _, refused := errors.AsType[*framework.FitError](err); !refused {
			return result, err
		}
	}
	return c.searchAmong(ctx, fw, state, &unsigned, nodes)
}

// Filling returns the order in which a pod takes the cluster's domains, or nil if it has none.
func (c *Cluster) Filling(demand pack.Demand, packing Packing) *pack.Filling {
	if !packing.Alone || !demand.AsksForDevices() {
		return nil
	}
	return demand.FillingOf(c.Domains.Carried(c.Nodes()), c.Nodes())
}

func (c *Cluster) searchAmong(ctx context.Context, fw framework.Framework, state fwk.CycleState, info *framework.QueuedPodInfo, nodes []fwk.NodeInfo) (scheduler.ScheduleResult, error) {
	if len(nodes) < len(c.Nodes()) {
		if err := c.snapshot.AssumePlacement(&fwk.Placement{Nodes: nodes}); err != nil {
			return scheduler.ScheduleResult{}, fmt.Errorf("narrow the snapshot: %w", err)
		}
		defer c.snapshot.ForgetPlacement()
	}
	return c.schedulePod(ctx, fw, state, info)
}

// hasPreferences reports whether pod could prefer a node that packing does not look for.
func hasPreferences(pod *corev1.Pod) bool {
	a := pod.Spec.Affinity
	prefersNodes := a != nil && a.NodeAffinity != nil && len(a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0
	return prefersNodes || pod.Status.NominatedNodeName != "" || PrefersNeighbours(pod)
}

func discourages(node fwk.NodeInfo) bool {
	return slices.ContainsFunc(node.Node().Spec.Taints, func(taint corev1.Taint) bool { return taint.Effect == corev1.TaintEffectPreferNoSchedule })
}

// packingFramework scores nodes for one pod.
type packingFramework struct {
	framework.Framework
	demand  pack.Demand
	filling *pack.Filling
	Packing
}

// RunScorePlugins gives each node its score for the pod's preferences, and the best choices one point more. An extender's scores are added to that.
func (f packingFramework) RunScorePlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) ([]fwk.NodePluginScores, *fwk.Status) {
	scores, status := f.Framework.RunScorePlugins(ctx, state, pod, nodes)
	if !status.IsSuccess() {
		return scores, status
	}
	choices := make([]pack.Choice, len(nodes))
	best := 0
	for i, node := range nodes {
		choices[i] = pack.Choice{
			Preference: preference(pod, scores[i].Scores),
			Fit:        f.demand.UsageOf(node, f.EndOf).FitFor(f.EndsBy),
			Turn:       f.filling.TurnOf(node),
			Score:      scores[i].TotalScore,
		}
		if choices[i].Compare(&choices[best]) < 0 {
			best = i
		}
	}
	for i := range scores {
		scores[i].TotalScore = choices[i].Preference
		if choices[i] == choices[best] {
			scores[i].TotalScore++
		}
	}
	return scores, nil
}
