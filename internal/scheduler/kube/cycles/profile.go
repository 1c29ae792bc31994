package cycles

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedulerplugins "k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/draplugin"
)

// The plugins that other packages have to name.
const (
	// DynamicResources is Lockstep's wrapper of the plugin of that name. A configuration names that one.
	DynamicResources = draplugin.Name
	NodeResourcesFit = names.NodeResourcesFit
	// Extender stands for every extender.
	Extender = framework.ExtenderName
)

// What is known of Kubernetes' own plugins. Any other plugin is assumed to depend on everything.
var (
	// localFilters read nothing but the pod's shape and the one node.
	localFilters = sets.New(names.NodeName, names.NodeUnschedulable, names.TaintToleration, names.NodeAffinity,
		names.NodePorts, names.NodeResourcesFit, names.NodeDeclaredFeatures)
	// loadScores change with each pod on a node, and are not normalised.
	loadScores = sets.New(names.NodeResourcesFit, names.NodeResourcesBalancedAllocation)
	// neighbourPlugins read the labels of the pod and of the pods on other nodes.
	neighbourPlugins = sets.New(names.PodTopologySpread, names.InterPodAffinity)
	// knownPlugins score in ways that [Profile.Begin] can foresee, and reserve nothing if they skip Filter.
	knownPlugins = localFilters.Union(loadScores).Union(neighbourPlugins).
			Insert(names.ImageLocality, names.VolumeBinding, DynamicResources, names.DynamicResources, configv1.PluginName)
)

// IsLocalFilter reports whether the named plugin reads nothing but the pod's shape and the one node.
func IsLocalFilter(plugin string) bool { return localFilters.Has(plugin) }

// LocalFilters returns the names of those plugins.
func LocalFilters() []string { return sets.List(localFilters) }

// Profile is a scheduler profile, with what the planner needs to know about its plugins.
type Profile struct {
	// Known is set if all Score and Reserve plugins are known to this package.
	Known bool
	// Stock is set if all PreFilter and Filter plugins are Kubernetes' own.
	Stock bool
	// StockBinding is the same for the plugins from Reserve to PostBind.
	StockBinding bool
	// Countable is set if the filters admit no more pods to a node than its resources and ports allow.
	Countable bool
	// Preempts is set unless the user has turned DefaultPreemption off.
	Preempts bool

	framework       framework.Framework
	cluster         *Cluster
	remoteFilters   sets.Set[string]
	neighbourScores []string
	loadWeights     map[string]int64
}

func newProfile(cluster *Cluster, fw framework.Framework, completed config.KubeSchedulerProfile) *Profile {
	plugins := fw.ListPlugins()
	filters := NamesOf(plugins.Filter)
	inTree := sets.KeySet(schedulerplugins.NewInTreeRegistry()).Insert(configv1.PluginName, DynamicResources)
	p := &Profile{
		Known:        knownPlugins.IsSuperset(NamesOf(plugins.Score, plugins.Reserve)),
		Stock:        inTree.IsSuperset(NamesOf(plugins.PreFilter, plugins.Filter)),
		StockBinding: inTree.IsSuperset(NamesOf(plugins.Reserve, plugins.Permit, plugins.PreBind, plugins.Bind, plugins.PostBind)),
		Countable: filters.HasAll(names.NodeResourcesFit, names.NodePorts, names.InterPodAffinity) &&
			!slices.ContainsFunc(completed.PluginConfig, ignoresResources),
		Preempts: NamesOf(plugins.PostFilter).Has(names.DefaultPreemption),

		framework:       fw,
		cluster:         cluster,
		remoteFilters:   filters.Difference(localFilters),
		loadWeights:     map[string]int64{},
		neighbourScores: sets.List(NamesOf(plugins.Score).Intersection(neighbourPlugins)),
	}
	for _, plugin := range plugins.Score.Enabled {
		if loadScores.Has(plugin.Name) {
			p.loadWeights[plugin.Name] = int64(plugin.Weight)
		}
	}
	return p
}

// NamesOf returns the names of the plugins that are enabled in any of the sets.
func NamesOf(pluginSets ...config.PluginSet) sets.Set[string] {
	enabled := sets.New[string]()
	for _, set := range pluginSets {
		for _, plugin := range set.Enabled {
			enabled.Insert(plugin.Name)
		}
	}
	return enabled
}

func ignoresResources(plugin config.PluginConfig) bool {
	args, ok := plugin.Args.(*config.NodeResourcesFitArgs)
	return ok && len(args.IgnoredResources)+len(args.IgnoredResourceGroups) > 0
}

// PreEnqueue asks the plugins that would have kept pod out of the scheduler's queue.
func (p *Profile) PreEnqueue(ctx context.Context, pod *corev1.Pod) *fwk.Status {
	for _, plugin := range p.framework.PreEnqueuePlugins() {
		name := plugin.Name()
		if name == configv1.PluginName || name == names.DefaultPreemption {
			continue
		}
		if status := plugin.PreEnqueue(ctx, pod); !status.IsSuccess() {
			return fwk.NewStatus(status.Code(), status.Reasons()...).WithPlugin(name)
		}
	}
	// The plugin can hear of a claim before the counts do, and the member would not be packed.
	if p.cluster.Devices.Enabled() && p.cluster.Devices.Users.Behind(pod) {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "its ResourceClaim has only just been made").WithPlugin(DynamicResources)
	}
	return nil
}

// InParallel calls do for each number below n, on as many goroutines as the scheduler uses for its filters.
func (p *Profile) InParallel(ctx context.Context, n int, do func(int)) {
	p.framework.Parallelizer().Until(ctx, n, do, metrics.Filter)
}

// claim returns one of pod's ResourceClaims, or nil if it does not exist yet.
func (p *Profile) claim(pod *corev1.Pod, ref corev1.PodResourceClaim) *resourcev1.ResourceClaim {
	name, _, err := resourceclaim.Name(pod, &ref)
	if err != nil || name == nil || p.framework.SharedDRAManager() == nil {
		return nil
	}
	claim, _ := p.framework.SharedDRAManager().ResourceClaims().Get(pod.Namespace, *name)
	return claim
}

// scoresDependOnOthers reports whether placing one pod like this can change its score on other nodes, or
// whether its claims or an extender decide scores in a way of their own.
func (p *Profile) scoresDependOnOthers(pod *corev1.Pod) bool {
	return PrefersNeighbours(pod) || p.prefersDevices(pod) || p.prefersVolumes(pod) ||
		slices.ContainsFunc(p.framework.Extenders(), func(e fwk.Extender) bool { return e.IsInterested(pod) })
}

// PrefersNeighbours reports whether pod would rather be near some pods, or away from them.
func PrefersNeighbours(pod *corev1.Pod) bool { return len(PreferenceKeys(pod)) > 0 }

// PreferenceKeys returns the node labels by which pod would rather be near some pods, or away from them.
func PreferenceKeys(pod *corev1.Pod) (keys []string) {
	var terms []corev1.WeightedPodAffinityTerm
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		terms = a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		terms = slices.Concat(terms, a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	for _, term := range terms {
		keys = append(keys, term.PodAffinityTerm.TopologyKey)
	}
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.ScheduleAnyway {
			keys = append(keys, constraint.TopologyKey)
		}
	}
	return keys
}

// prefersDevices is true if a claim lists alternatives, by which nodes are then scored.
func (p *Profile) prefersDevices(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.ResourceClaims, func(ref corev1.PodResourceClaim) bool {
		claim := p.claim(pod, ref)
		return claim != nil && slices.ContainsFunc(claim.Spec.Devices.Requests,
			func(r resourcev1.DeviceRequest) bool { return len(r.FirstAvailable) > 0 })
	})
}

// prefersVolumes is true if a volume is still to be chosen, by which nodes are then scored.
func (p *Profile) prefersVolumes(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		if v.PersistentVolumeClaim == nil {
			return v.Ephemeral != nil
		}
		claim := p.cluster.volumeClaim(pod.Namespace, v.PersistentVolumeClaim.ClaimName)
		return claim == nil || claim.Spec.VolumeName == ""
	})
}
