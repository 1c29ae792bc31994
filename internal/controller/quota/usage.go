package quota

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// podObjects is the one resource that a pod still counts for once it has ended.
const podObjects = "count/pods"

// Refusing returns a limit for which the API server would refuse one more pod like this one.
func Refusing(quotas []*corev1.ResourceQuota, pod *corev1.Pod) (Limit, bool) {
	exceeded := demandOf(pod).against(quotas).beyond(leftOf(quotas))
	if len(exceeded) == 0 {
		return Limit{}, false
	}
	return exceeded[0], true
}

// Charge returns what pod counts for against a quota, under the names that this limits. It is empty if the quota's scopes leave the pod out.
func Charge(quota *corev1.ResourceQuota, pod *corev1.Pod) corev1.ResourceList {
	d := demandOf(pod)
	if !d.isInScopes(&quota.Spec) {
		return nil
	}
	maps.DeleteFunc(d.usage, func(name corev1.ResourceName, _ resource.Quantity) bool {
		_, limited := quota.Spec.Hard[name]
		return !limited
	})
	return d.usage
}

// demand is all that a ResourceQuota sees of a pod.
type demand struct {
	// usage is under the names that quotas use.
	usage         corev1.ResourceList
	priorityClass string
	// The other scopes ask for these.
	hasDeadline, bestEffort, crossesNamespaces bool
}

func demandOf(pod *corev1.Pod) demand {
	one := *resource.NewQuantity(1, resource.DecimalSI)
	d := demand{
		usage: corev1.ResourceList{podObjects: one}, priorityClass: pod.Spec.PriorityClassName,
		hasDeadline: pod.Spec.ActiveDeadlineSeconds != nil, crossesNamespaces: crossesNamespaces(pod.Spec.Affinity),
	}
	requests := gang.Requests(pod)
	d.bestEffort = requests.Cpu().IsZero() && requests.Memory().IsZero()
	if gang.Ended(pod) {
		return d
	}
	d.usage[corev1.ResourcePods] = one
	for name, amount := range requests {
		d.usage[corev1.DefaultResourceRequestsPrefix+name] = amount
		if !gang.IsDevice(name) {
			d.usage[name] = amount
		}
	}
	limits := resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		d.usage["limits."+name] = limits[name]
	}
	return d
}

func crossesNamespaces(affinity *corev1.Affinity) bool {
	if affinity == nil {
		return false
	}
	var terms []corev1.PodAffinityTerm
	for _, rules := range []*corev1.PodAffinity{affinity.PodAffinity, (*corev1.PodAffinity)(affinity.PodAntiAffinity)} {
		if rules == nil {
			continue
		}
		terms = append(terms, rules.RequiredDuringSchedulingIgnoredDuringExecution...)
		for _, weighted := range rules.PreferredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, weighted.PodAffinityTerm)
		}
	}
	return slices.ContainsFunc(terms, func(t corev1.PodAffinityTerm) bool { return len(t.Namespaces) > 0 || t.NamespaceSelector != nil })
}

// against returns what the pod counts for against each of the quotas whose scopes take it in.
func (d demand) against(quotas []*corev1.ResourceQuota) amounts {
	counted := amounts{}
	for _, quota := range quotas {
		if !d.isInScopes(&quota.Spec) {
			continue
		}
		for name := range quota.Status.Hard {
			if amount := d.usage[name]; amount.Sign() > 0 {
				counted[Limit{quota.Name, name}] = amount
			}
		}
	}
	return counted
}

func (d demand) isInScopes(spec *corev1.ResourceQuotaSpec) bool {
	var required []corev1.ScopedResourceSelectorRequirement
	for _, scope := range spec.Scopes {
		required = append(required, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if spec.ScopeSelector != nil {
		required = append(required, spec.ScopeSelector.MatchExpressions...)
	}
	return !slices.ContainsFunc(required, func(r corev1.ScopedResourceSelectorRequirement) bool { return !d.meets(r) })
}

func (d demand) meets(r corev1.ScopedResourceSelectorRequirement) bool {
	if r.ScopeName == corev1.ResourceQuotaScopePriorityClass {
		listed := slices.Contains(r.Values, d.priorityClass)
		return map[corev1.ScopeSelectorOperator]bool{
			corev1.ScopeSelectorOpIn: listed, corev1.ScopeSelectorOpNotIn: !listed,
			corev1.ScopeSelectorOpExists: d.priorityClass != "", corev1.ScopeSelectorOpDoesNotExist: d.priorityClass == "",
		}[r.Operator]
	}
	return map[corev1.ResourceQuotaScope]bool{
		corev1.ResourceQuotaScopeTerminating: d.hasDeadline, corev1.ResourceQuotaScopeNotTerminating: !d.hasDeadline,
		corev1.ResourceQuotaScopeBestEffort: d.bestEffort, corev1.ResourceQuotaScopeNotBestEffort: !d.bestEffort,
		corev1.ResourceQuotaScopeCrossNamespacePodAffinity: d.crossesNamespaces,
	}[r.ScopeName]
}
