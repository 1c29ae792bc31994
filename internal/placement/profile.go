package placement

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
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
	// knownPlugins score in ways that begin can foresee, and reserve nothing if they skip Filter.
	knownPlugins = localFilters.Union(loadScores).Union(labelScores).
			Insert(names.ImageLocality, names.VolumeBinding, names.DynamicResources, configv1.PluginName)
)

// profile is a scheduler profile, with what the planner needs to know about its plugins.
type profile struct {
	framework.Framework
	remoteFilters sets.Set[string]
	labelScores   []string
	loadWeights   map[string]int64
	volumeClaims  corelisters.PersistentVolumeClaimLister
	// known is set if all Score and Reserve plugins are among knownPlugins.
	known bool
	// stock is set if all PreFilter and Filter plugins are Kubernetes' own.
	stock bool
	// countable is set if the filters admit no more members to a node than [shape.copies] counts.
	countable bool
	// preempts is set unless the user has turned DefaultPreemption off.
	preempts bool
	// deallocator frees the devices of a pod that cannot use them where they are. It may be nil.
	deallocator fwk.PostFilterPlugin
}

func newProfile(fw framework.Framework, completed config.KubeSchedulerProfile) *profile {
	plugins := fw.ListPlugins()
	p := &profile{
		Framework: fw, remoteFilters: sets.New[string](), loadWeights: map[string]int64{}, preempts: Preempts(fw),
		volumeClaims: fw.SharedInformerFactory().Core().V1().PersistentVolumeClaims().Lister(),
	}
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
	p.countable = enabled(plugins.Filter, names.NodeResourcesFit) && enabled(plugins.Filter, names.NodePorts) &&
		enabled(plugins.Filter, names.InterPodAffinity) && !slices.ContainsFunc(completed.PluginConfig, ignoresResources)
	for _, plugin := range fw.EnqueueExtensions() {
		if plugin.Name() == names.DynamicResources {
			p.deallocator, _ = plugin.(fwk.PostFilterPlugin)
		}
	}
	return p
}

// Preempts reports whether a profile lets its pods evict others.
func Preempts(fw framework.Framework) bool {
	return enabled(fw.ListPlugins().PostFilter, names.DefaultPreemption)
}

func enabled(set config.PluginSet, name string) bool {
	return slices.ContainsFunc(set.Enabled, func(plugin config.Plugin) bool { return plugin.Name == name })
}

func ignoresResources(plugin config.PluginConfig) bool {
	args, ok := plugin.Args.(*config.NodeResourcesFitArgs)
	return ok && len(args.IgnoredResources)+len(args.IgnoredResourceGroups) > 0
}
