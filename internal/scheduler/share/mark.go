package share

import (
	corev1 "k8s.io/api/core/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Mark says whether a pod that runs by itself is within its Team's guarantee. Such a pod has no group whose status could
// tell that to its owner, and to the next leader.
type Mark struct {
	Pod    *corev1.Pod
	Within bool
}

// Condition returns the mark as a condition of its pod, without a time.
func (m *Mark) Condition() corev1.PodCondition {
	condition := corev1.PodCondition{Type: lockstepv1alpha1.PodWithinGuarantee, Status: corev1.ConditionFalse}
	if m.Within {
		condition.Status = corev1.ConditionTrue
	}
	return condition
}

// IsMarkedWithin reports whether a pod's condition says that it is within its Team's guarantee.
func IsMarkedWithin(pod *corev1.Pod) bool {
	return gang.Condition(pod, lockstepv1alpha1.PodWithinGuarantee, corev1.ConditionTrue) != nil
}
