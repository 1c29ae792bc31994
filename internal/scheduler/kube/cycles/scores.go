package cycles

import (
	"context"
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// Scores are what each Score plugin says about one node, before they are normalised.
type Scores []fwk.PluginScore

// SameButForLoad reports whether two sets of scores differ at most in those that follow the node's load.
func (s Scores) SameButForLoad(other Scores) bool {
	return slices.EqualFunc(s, other, func(a, b fwk.PluginScore) bool { return a == b || loadScores.Has(a.Name) })
}

// PreScore prepares a ranked cycle for Score. It reports whether a node's scores and the local filters'
// verdict on it depend on nothing but the pod's shape and that node, so that they can be cached for other pods.
func (c *Cycle) PreScore(ctx context.Context, nodes []fwk.NodeInfo) (cacheable bool, status *fwk.Status) {
	status = c.Profile.framework.RunPreScorePlugins(ctx, c.state, c.Pod, nodes)
	// These two score a node by what their Filter found there, which is nothing for a ranked pod.
	skipped := c.state.GetSkipScorePlugins().Clone().Insert(DynamicResources, names.VolumeBinding)
	c.state.SetSkipScorePlugins(skipped)
	// Where a device class stands in for a resource, even NodeResourcesFit reads more than the node.
	devices := c.Profile.remoteFilters.Has(DynamicResources) && !c.state.GetSkipFilterPlugins().Has(DynamicResources)
	return skipped.HasAll(c.Profile.neighbourScores...) && !devices, status
}

// Score runs the Score plugins on one node.
func (c *Cycle) Score(ctx context.Context, node fwk.NodeInfo) (Scores, *fwk.Status) {
	return c.Profile.framework.RunRawScorePlugins(ctx, c.state, c.Pod, node)
}

// Load returns the weighted sum of the scores that follow a node's load. Those need no normalising.
func (c *Cycle) Load(scores Scores) (sum int64) {
	for _, score := range scores {
		sum += c.Profile.loadWeights[score.Name] * score.Score
	}
	return sum
}

// Total is the sum of a node's weighted scores, and the part of it that is for what the pod itself prefers.
type Total struct {
	Score, Preference int64
}

// Normalise returns each node's total, given the scores of all the nodes that compete.
func (c *Cycle) Normalise(ctx context.Context, nodes []fwk.NodeInfo, scores []Scores) ([]Total, *fwk.Status) {
	all := make([]fwk.NodePluginScores, len(nodes))
	for i, node := range nodes {
		all[i] = fwk.NodePluginScores{Name: node.Node().Name, RawScores: scores[i]}
	}
	status := c.Profile.framework.NormalizeScores(ctx, c.state, c.Pod, all)
	totals := make([]Total, len(all))
	for i := range all {
		totals[i] = Total{all[i].TotalScore, preference(c.Pod, all[i].Scores)}
	}
	return totals, status
}
