package demand

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
)

// keepApart gives s the rules by which the members of r keep apart from those of their gang: required anti-affinities, hard spreads
// and host ports. Without them an autoscaler would count on nodes that members cannot share. It returns the UIDs of the groups concerned.
func (s *shape) keepApart(r role, roles []role) (concerned []string) {
	selectWhere := func(matches func(other *corev1.Pod) bool) *metav1.LabelSelector {
		var groups []string
		for _, other := range roles {
			if matches(other.model) {
				groups = append(groups, string(other.UID))
			}
		}
		if len(groups) == 0 {
			return nil
		}
		concerned = append(append(concerned, s.Group), groups...)
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: GroupLabel, Operator: metav1.LabelSelectorOpIn, Values: groups}}}
	}
	repel := func(topologyKey string, matches func(other *corev1.Pod) bool) {
		if selector := selectWhere(matches); selector != nil {
			s.Repels = append(s.Repels, corev1.PodAffinityTerm{LabelSelector: selector, TopologyKey: topologyKey})
		}
	}
	for _, term := range requiredAntiAffinity(r.model) {
		if term.NamespaceSelector != nil || len(term.Namespaces) == 0 || slices.Contains(term.Namespaces, r.Namespace) {
			repel(term.TopologyKey, selectedBy(term.LabelSelector))
		}
	}
	// The namespace of the demand pods may forbid host ports.
	if ports := hostPorts(r.model); len(ports) > 0 {
		repel(corev1.LabelHostname, func(other *corev1.Pod) bool { return hostPorts(other).Intersection(ports).Len() > 0 })
	}
	for _, spread := range r.model.Spec.TopologySpreadConstraints {
		if spread.WhenUnsatisfiable != corev1.DoNotSchedule {
			continue
		}
		spread.LabelSelector = selectWhere(selectedBy(spread.LabelSelector))
		spread.MatchLabelKeys = nil
		if spread.LabelSelector != nil {
			s.Spreads = append(s.Spreads, spread)
		}
	}
	return concerned
}

func requiredAntiAffinity(pod *corev1.Pod) []corev1.PodAffinityTerm {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return nil
	}
	return pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// selectedBy matches no pod if the selector is invalid.
func selectedBy(selector *metav1.LabelSelector) func(*corev1.Pod) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return func(pod *corev1.Pod) bool { return err == nil && parsed.Matches(labels.Set(pod.Labels)) }
}

func hostPorts(pod *corev1.Pod) sets.Set[corev1.ContainerPort] {
	ports := sets.New[corev1.ContainerPort]()
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, port := range container.Ports {
			if port.HostPort != 0 {
				ports.Insert(corev1.ContainerPort{HostPort: port.HostPort, Protocol: port.Protocol})
			}
		}
	}
	return ports
}
