package gang

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"
)

// Ended reports whether pod has succeeded or failed, and so takes no room.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Priority returns pod's priority.
func Priority(pod *corev1.Pod) int32 { return ptr.Deref(pod.Spec.Priority, 0) }

// MayPreempt reports whether pod's preemption policy lets it evict others.
func MayPreempt(pod *corev1.Pod) bool {
	return ptr.Deref(pod.Spec.PreemptionPolicy, "") != corev1.PreemptNever
}

// Assigned returns a copy of pod that names node and is not being deleted. It shares pod's maps and slices.
func Assigned(pod *corev1.Pod, node string) *corev1.Pod {
	assigned := *pod
	assigned.Spec.NodeName = node
	assigned.DeletionTimestamp = nil
	return &assigned
}

// Condition returns pod's condition of the given type if it has the given status, and otherwise nil.
func Condition(pod *corev1.Pod, conditionType corev1.PodConditionType, status corev1.ConditionStatus) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if c := &pod.Status.Conditions[i]; c.Type == conditionType && c.Status == status {
			return c
		}
	}
	return nil
}

// Requests returns all that pod requests, and what its devices take of its node's CPUs and memory.
func Requests(pod *corev1.Pod) corev1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseDRANodeAllocatableResourceClaimStatus: true})
}

// Requesting returns a made-up pod that takes so much room on a node, and does nothing else.
func Requesting(requests corev1.ResourceList, namespace string, uid types.UID, node string, priority int32) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: string(uid), UID: uid},
		Spec: corev1.PodSpec{
			NodeName: node, Priority: &priority, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}},
		},
	}
}
