package source

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// The functions of this file do to a made-up pod what the API server will do to the real one. The pod must share nothing with another.

// limitRangerAnnotation lists the amounts that a LimitRange has given a pod, as in
// "LimitRanger plugin set: cpu, memory request for container main; cpu limit for init container setup".
const limitRangerAnnotation = "kubernetes.io/limit-ranger"

// filledIn returns amounts with those of defaults that it lacks. It changes neither.
func filledIn(amounts, defaults corev1.ResourceList) corev1.ResourceList {
	if len(defaults) == 0 {
		return amounts
	}
	filled := maps.Clone(defaults)
	maps.Copy(filled, amounts)
	return filled
}

// containerDefaults sums up the LimitRanges of a namespace. Kubernetes does not say which of two defaults wins, so the larger counts.
func containerDefaults(limitRanges map[string]*corev1.LimitRange) corev1.ResourceRequirements {
	defaults := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	raise := func(amounts, to corev1.ResourceList) {
		for name, amount := range to {
			if known, found := amounts[name]; !found || amount.Cmp(known) > 0 {
				amounts[name] = amount
			}
		}
	}
	for _, limitRange := range limitRanges {
		for _, limit := range limitRange.Spec.Limits {
			if limit.Type == corev1.LimitTypeContainer {
				raise(defaults.Requests, limit.DefaultRequest)
				raise(defaults.Limits, limit.Default)
			}
		}
	}
	return defaults
}

// containersOf returns pod's containers and init containers, to be changed in place.
func containersOf(pod *corev1.Pod) (all []*corev1.Container) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			all = append(all, &containers[i])
		}
	}
	return all
}

// defaultResources gives each container the requests that it lacks: its own limits, and then the LimitRanges' defaults.
// The pod's own requests, if it has any resources, default to the sum of those and only then to its limits.
func defaultResources(pod *corev1.Pod, p *gang.Placeholder) {
	for _, container := range containersOf(pod) {
		r := &container.Resources
		r.Requests = filledIn(filledIn(r.Requests, r.Limits), p.ContainerDefaults.Requests)
		r.Limits = filledIn(r.Limits, p.ContainerDefaults.Limits)
	}
	if p.PodResources == nil {
		return
	}
	summed := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
	maps.DeleteFunc(summed, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return name != corev1.ResourceCPU && name != corev1.ResourceMemory
	})
	pod.Spec.Resources = &corev1.ResourceRequirements{
		Requests: filledIn(filledIn(p.PodResources.Requests, summed), p.PodResources.Limits),
		Limits:   p.PodResources.Limits,
	}
}

// undoLimitRanges takes from the copy of a member what LimitRanges have given it, so that they can be applied as they are now.
// The annotation names only what the last of them has set. An amount that the template lacks is taken to be from an earlier one.
func undoLimitRanges(pod *corev1.Pod, p *gang.Placeholder) {
	note, defaulted := strings.CutPrefix(pod.Annotations[limitRangerAnnotation], "LimitRanger plugin set: ")
	if !defaulted {
		return
	}
	for _, container := range containersOf(pod) {
		i := slices.IndexFunc(p.Containers, func(c schedulingv1alpha1.PlaceholderContainer) bool { return c.Name == container.Name })
		if i >= 0 {
			written := p.Containers[i].Resources
			deleteDefaulted(container.Resources.Requests, filledIn(written.Requests, written.Limits), p.ContainerDefaults.Requests)
			deleteDefaulted(container.Resources.Limits, written.Limits, p.ContainerDefaults.Limits)
		}
		for entry := range strings.SplitSeq(note, "; ") {
			if strings.HasSuffix(entry, " container "+container.Name) {
				deleteListed(container.Resources.Requests, entry, " request for ")
				deleteListed(container.Resources.Limits, entry, " limit for ")
			}
		}
	}
}

// deleteDefaulted deletes the amounts that are not written and that have a default.
func deleteDefaulted(amounts, written, defaults corev1.ResourceList) {
	for name := range defaults {
		if _, isWritten := written[name]; !isWritten {
			delete(amounts, name)
		}
	}
}

// deleteListed deletes the amounts that an entry of the annotation lists before the given words.
func deleteListed(amounts corev1.ResourceList, entry, words string) {
	if list, _, found := strings.Cut(entry, words); found {
		for name := range strings.SplitSeq(list, ", ") {
			delete(amounts, corev1.ResourceName(name))
		}
	}
}

// applyRuntimeClass gives pod the overhead, the node selector and the tolerations of a class.
func applyRuntimeClass(pod *corev1.Pod, class *nodev1.RuntimeClass) {
	pod.Spec.Overhead = nil
	if class.Overhead != nil {
		pod.Spec.Overhead = maps.Clone(class.Overhead.PodFixed)
	}
	if class.Scheduling == nil {
		return
	}
	pod.Spec.NodeSelector = overlaid(pod.Spec.NodeSelector, class.Scheduling.NodeSelector)
	for _, toleration := range class.Scheduling.Tolerations {
		tolerate(pod, toleration)
	}
}

// predatesRuntimeClass reports whether a member lacks some of what its class now says about nodes.
func predatesRuntimeClass(member *corev1.Pod, class *nodev1.RuntimeClass) bool {
	if class.Scheduling == nil {
		return false
	}
	lacks := func(toleration corev1.Toleration) bool { return !covers(member.Spec.Tolerations, toleration) }
	return !hasAll(member.Spec.NodeSelector, class.Scheduling.NodeSelector) || slices.ContainsFunc(class.Scheduling.Tolerations, lacks)
}

// covers reports whether one of tolerations is as wide as wanted. Admission does not add a toleration that is covered.
func covers(tolerations []corev1.Toleration, wanted corev1.Toleration) bool {
	return slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool {
		anyValue := t.Operator == corev1.TolerationOpExists
		sameValue := wanted.Operator != corev1.TolerationOpExists && t.Value == wanted.Value
		coversKey := t.Key == "" || t.Key == wanted.Key
		coversValue := anyValue || sameValue
		coversEffect := t.Effect == "" || t.Effect == wanted.Effect
		return coversKey && coversValue && coversEffect
	})
}

func tolerate(pod *corev1.Pod, toleration corev1.Toleration) {
	if !covers(pod.Spec.Tolerations, toleration) {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
	}
}

// deviceTolerations returns what the admission plugin ExtendedResourceToleration gives pod, in a cluster that has it on.
func deviceTolerations(pod *corev1.Pod) (tolerations []corev1.Toleration) {
	for _, container := range containersOf(pod) {
		for _, name := range slices.Sorted(maps.Keys(container.Resources.Requests)) {
			if gang.IsDevice(name) && !strings.HasPrefix(string(name), resourcev1.ResourceDeviceClassPrefix) {
				tolerations = append(tolerations, corev1.Toleration{Key: string(name), Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
			}
		}
	}
	return tolerations
}

// overlaid returns a new map with the entries of all layers, of which the last wins. It is nil if there are none.
func overlaid(layers ...map[string]string) (all map[string]string) {
	for _, layer := range layers {
		if all == nil && len(layer) > 0 {
			all = make(map[string]string, len(layer))
		}
		maps.Copy(all, layer)
	}
	return all
}

func hasAll(labels, wanted map[string]string) bool {
	for key, value := range wanted {
		if given, found := labels[key]; !found || given != value {
			return false
		}
	}
	return true
}
