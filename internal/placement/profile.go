package placement

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedulerplugins "k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
)

// What is known of Kubernetes' own plugins. Any other plugin is assumed to depend on everything.
var (
	// localFilters read nothing but the pod's shape and the one node.
	localFilters = sets.New(names.NodeName, names.NodeUnschedulable, names.TaintToleration, names.NodeAffinity,
		names.NodePorts, names.NodeResourcesFit, names.NodeDeclaredFeatures)
	// loadScores change with each pod on a node, and are not normalised.
	loadScores = sets.New(names.NodeResourcesFit, names.NodeResourcesBalancedAllocation)
	// labelScores read the pod's labels and other nodes.
	labelScores = sets.New(names.PodTopologySpread, names.InterPodAffinity)
	// knownPlugins need neither Reserve nor a new Score for a pod that only local filters care about.
	knownPlugins = localFilters.Union(loadScores).Union(labelScores).
			Insert(names.ImageLocality, names.VolumeBinding, names.DynamicResources, configv1.PluginName)
)

// profile is a scheduler profile, with what the planner needs to know about its plugins.
type profile struct {
	framework.Framework
	remoteFilters sets.Set[string]
	labelScores   []string
	loadWeights   map[string]int64
	// known is set if all Score and Reserve plugins are among knownPlugins.
	known bool
	// stock is set if all PreFilter and Filter plugins are Kubernetes' own.
	stock bool
	// preempts is set unless the user has turned DefaultPreemption off.
	preempts bool
	// claims frees the devices of a pod that cannot use them where they are. It may be nil.
	claims fwk.PostFilterPlugin
}

func newProfile(fw framework.Framework) *profile {
	plugins := fw.ListPlugins()
	p := &profile{Framework: fw, remoteFilters: sets.New[string](), loadWeights: map[string]int64{}, preempts: Preempts(fw)}
	for _, plugin := range plugins.Filter.Enabled {
		if !localFilters.Has(plugin.Name) {
			p.remoteFilters.Insert(plugin.Name)
		}
	}
	for _, plugin := range plugins.Score.Enabled {
		if loadScores.Has(plugin.Name) {
			p.loadWeights[plugin.Name] = int64(plugin.Weight)
		} else if labelScores.Has(plugin.Name) {
			p.labelScores = append(p.labelScores, plugin.Name)
		}
	}
	p.known = !slices.ContainsFunc(slices.Concat(plugins.Score.Enabled, plugins.Reserve.Enabled),
		func(plugin config.Plugin) bool { return !knownPlugins.Has(plugin.Name) })
	inTree := schedulerplugins.NewInTreeRegistry()
	p.stock = !slices.ContainsFunc(slices.Concat(plugins.PreFilter.Enabled, plugins.Filter.Enabled),
		func(plugin config.Plugin) bool {
			return inTree[plugin.Name] == nil && plugin.Name != configv1.PluginName
		})
	for _, plugin := range fw.EnqueueExtensions() {
		if plugin.Name() == names.DynamicResources {
			p.claims, _ = plugin.(fwk.PostFilterPlugin)
		}
	}
	return p
}

// Preempts reports whether a profile lets its pods evict others.
func Preempts(fw framework.Framework) bool {
	return slices.ContainsFunc(fw.ListPlugins().PostFilter.Enabled,
		func(plugin config.Plugin) bool { return plugin.Name == names.DefaultPreemption })
}

// cycle is one pod after PreFilter.
type cycle struct {
	*profile
	pod   *corev1.Pod
	state fwk.CycleState
	// status is the verdict of PreFilter.
	status *fwk.Status
	// local is set if only local filters care about the pod. A verdict on a node then stands
	// until that node changes, and is the same for every pod of the shape.
	local bool
}

func (p *profile) begin(ctx context.Context, pod *corev1.Pod) *cycle {
	c := &cycle{profile: p, pod: pod, state: framework.NewCycleState()}
	var result *fwk.PreFilterResult
	result, c.status, _ = p.RunPreFilterPlugins(ctx, c.state, pod)
	affinity := pod.Spec.Affinity
	c.local = c.status.IsSuccess() && p.known && result.AllNodes() &&
		c.state.GetSkipFilterPlugins().IsSuperset(p.remoteFilters) &&
		len(pod.Spec.TopologySpreadConstraints) == 0 &&
		(affinity == nil || affinity.PodAffinity == nil && affinity.PodAntiAffinity == nil) &&
		!slices.ContainsFunc(p.Extenders(), func(e fwk.Extender) bool { return e.IsInterested(pod) })
	return c
}

// admit asks the plugins that would have kept pod out of the scheduler's queue.
func (p *profile) admit(ctx context.Context, pod *corev1.Pod) *fwk.Status {
	for _, plugin := range p.PreEnqueuePlugins() {
		if name := plugin.Name(); name != configv1.PluginName && name != names.DefaultPreemption {
			if status := plugin.PreEnqueue(ctx, pod); !status.IsSuccess() {
				return fwk.NewStatus(status.Code(), status.Reasons()...).WithPlugin(name)
			}
		}
	}
	return nil
}

// Confirm runs a member's real cycle against its planned node, which it returns if it still exists.
// It fills state for Reserve and PreBind.
func (p *Planner) Confirm(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, name string) (*corev1.Node, *fwk.Status) {
	fw := p.profiles[pod.Spec.SchedulerName]
	node, err := p.snapshot.Get(name)
	if err != nil {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, fmt.Sprintf("node %s is gone", name))
	}
	result, status, _ := fw.RunPreFilterPlugins(ctx, state, pod)
	switch {
	case !status.IsSuccess():
	case !result.AllNodes() && !result.NodeNames.Has(name):
		status = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, fmt.Sprintf("node %s is ruled out", name))
	default:
		status = fw.RunFilterPluginsWithNominatedPods(ctx, state, pod, node)
	}
	return node.Node(), status
}
