package source

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// podSelector is the selector of an affinity or a spread, with the keys that take their values from the pod's own labels.
type podSelector struct {
	*metav1.LabelSelector
	matchKeys, mismatchKeys []string
}

// selectorsOf returns the selectors of spec, to be changed in place.
func selectorsOf(spec *corev1.PodSpec) (selectors []podSelector) {
	add := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		for _, term := range required {
			selectors = append(selectors, podSelector{term.LabelSelector, term.MatchLabelKeys, term.MismatchLabelKeys})
		}
		for _, weighted := range preferred {
			term := weighted.PodAffinityTerm
			selectors = append(selectors, podSelector{term.LabelSelector, term.MatchLabelKeys, term.MismatchLabelKeys})
		}
	}
	if a := spec.Affinity; a != nil && a.PodAffinity != nil {
		add(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		add(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	for _, constraint := range spec.TopologySpreadConstraints {
		selectors = append(selectors, podSelector{LabelSelector: constraint.LabelSelector, matchKeys: constraint.MatchLabelKeys})
	}
	return slices.DeleteFunc(selectors, func(s podSelector) bool { return s.LabelSelector == nil })
}

// applyLabelKeys writes matchLabelKeys and mismatchLabelKeys into their selectors, as the API server does when a pod is created.
func applyLabelKeys(pod *corev1.Pod) {
	for _, selector := range selectorsOf(&pod.Spec) {
		require := func(keys []string, operator metav1.LabelSelectorOperator) {
			for _, key := range keys {
				if value, found := pod.Labels[key]; found {
					selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
				}
			}
		}
		require(selector.matchKeys, metav1.LabelSelectorOpIn)
		require(selector.mismatchKeys, metav1.LabelSelectorOpNotIn)
	}
}

// outdatedRequirements returns the requirements of pod's selectors that were made from a label which it had before, and has no longer.
func outdatedRequirements(pod *corev1.Pod, before map[string]string) (outdated []*metav1.LabelSelectorRequirement) {
	for _, selector := range selectorsOf(&pod.Spec) {
		for i := range selector.MatchExpressions {
			r := &selector.MatchExpressions[i]
			fromLabel := slices.Contains(selector.matchKeys, r.Key) || slices.Contains(selector.mismatchKeys, r.Key) || workload.IsExclusiveKey(r.Key)
			if fromLabel && pod.Labels[r.Key] != before[r.Key] && slices.Equal(r.Values, []string{before[r.Key]}) {
				outdated = append(outdated, r)
			}
		}
	}
	return outdated
}

// followLabels brings pod's selectors in line with a change of its labels. It reports whether they have changed, and leaves the old ones as they are.
func followLabels(pod *corev1.Pod, before map[string]string) bool {
	if len(outdatedRequirements(pod, before)) == 0 {
		return false
	}
	own := (&corev1.PodSpec{Affinity: pod.Spec.Affinity, TopologySpreadConstraints: pod.Spec.TopologySpreadConstraints}).DeepCopy()
	pod.Spec.Affinity = own.Affinity
	pod.Spec.TopologySpreadConstraints = own.TopologySpreadConstraints
	for _, r := range outdatedRequirements(pod, before) {
		r.Values = []string{pod.Labels[r.Key]}
	}
	return true
}
