package podgroup

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// trim is the informers' transform. A status update ignores metadata, so groups can do without their bulkiest.
func trim(obj any) (any, error) {
	switch obj := obj.(type) {
	case *corev1.Pod:
		trimPod(obj)
	case metav1.Object:
		obj.SetManagedFields(nil)
		obj.SetAnnotations(nil)
	}
	return obj, nil
}

// trimPod leaves only what this package and the counting in package gang read.
func trimPod(pod *corev1.Pod) {
	var owners []metav1.OwnerReference
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		owners = []metav1.OwnerReference{{Name: owner.Name, UID: owner.UID, Controller: owner.Controller}}
	}
	var conditions []corev1.PodCondition
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled || c.Type == corev1.DisruptionTarget {
			c.Message = bounded(c.Message)
			conditions = append(conditions, c)
		}
	}
	pod.ObjectMeta = metav1.ObjectMeta{
		Namespace:         pod.Namespace,
		Name:              pod.Name,
		UID:               pod.UID,
		ResourceVersion:   pod.ResourceVersion,
		CreationTimestamp: pod.CreationTimestamp,
		DeletionTimestamp: pod.DeletionTimestamp,
		Labels:            map[string]string{schedulingv1alpha1.PodGroupLabel: gang.GroupOf(pod)},
		OwnerReferences:   owners,
	}
	pod.Spec = corev1.PodSpec{NodeName: pod.Spec.NodeName, SchedulerName: pod.Spec.SchedulerName, SchedulingGates: pod.Spec.SchedulingGates}
	pod.Status = corev1.PodStatus{Phase: pod.Status.Phase, NominatedNodeName: pod.Status.NominatedNodeName, Conditions: conditions}
}

// standing classifies a pod where it does not matter which scheduler it waits for.
func standing(pod *corev1.Pod) gang.Standing { return gang.StandingOf(pod, true) }

// alike reports whether two versions of a pod mean the same to its gang.
func alike(a, b *corev1.Pod) bool {
	return a.UID == b.UID && gang.GroupOf(a) == gang.GroupOf(b) && controllerOf(a) == controllerOf(b) &&
		standing(a) == standing(b) && a.Status.Phase == b.Status.Phase && gang.MarkOf(a) == gang.MarkOf(b)
}

func controllerOf(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.Name
	}
	return ""
}

// boundAt returns when a pod that has a node got it.
func boundAt(pod *corev1.Pod) time.Time {
	if c := trueCondition(pod, corev1.PodScheduled); c != nil && !c.LastTransitionTime.IsZero() {
		return c.LastTransitionTime.Time
	}
	return pod.CreationTimestamp.Time
}

func trueCondition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i, c := range pod.Status.Conditions {
		if c.Type == kind && c.Status == corev1.ConditionTrue {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}
