package source

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// maxAmount keeps the scheduler's sums from overflowing, which would make held room look free.
var maxAmount = resource.MustParse("1P")

// maxResources bounds what one placeholder costs, which is multiplied by minMember.
const maxResources = 100

// podSpecOf returns a pod that asks for what p does, or nil if p is.
func podSpecOf(p *schedulingv1alpha1.Placeholder) *corev1.PodSpec {
	if p == nil {
		return nil
	}
	return &corev1.PodSpec{
		Containers:   []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: p.Resources}}},
		NodeSelector: p.NodeSelector, Affinity: &corev1.Affinity{NodeAffinity: p.NodeAffinity}, Tolerations: p.Tolerations,
	}
}

// checkPlaceholder returns the obstacle of a PodGroup whose placeholder asks for too many resources or an impossible amount, or zero.
func checkPlaceholder(pg *schedulingv1alpha1.PodGroup) gang.Diagnosis {
	if pg.Spec.Placeholder == nil {
		return gang.Diagnosis{}
	}
	amounts := pg.Spec.Placeholder.Resources
	if len(amounts) > maxResources {
		return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonUnschedulable,
			Message: fmt.Sprintf("placeholder.resources of PodGroup %s names %d resources, and may name %d", pg.Name, len(amounts), maxResources)}
	}
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		if amount := amounts[name]; amount.Sign() < 0 || amount.Cmp(maxAmount) > 0 {
			return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonUnschedulable,
				Message: fmt.Sprintf("placeholder.resources of PodGroup %s: the amount of %s must be from 0 to 1P", pg.Name, name)}
		}
	}
	return gang.Diagnosis{}
}
