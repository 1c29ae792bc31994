package gang

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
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

// IsDevice reports whether a resource is an extended one, such as nvidia.com/gpu, or stands for a DeviceClass.
func IsDevice(name corev1.ResourceName) bool {
	extended := strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
	return extended || strings.HasPrefix(string(name), resourcev1.ResourceDeviceClassPrefix)
}

// CountedRequests returns those of a claim's requests that take a known number of devices of one class.
func CountedRequests(claim *resourcev1.ResourceClaimSpec) (requests []*resourcev1.ExactDeviceRequest) {
	for _, request := range claim.Devices.Requests {
		if r := request.Exactly; r != nil && r.Count > 0 && !ptr.Deref(r.AdminAccess, false) {
			requests = append(requests, r)
		}
	}
	return requests
}

// Devices sums the extended resources that pods ask for.
func Devices(pods ...*corev1.Pod) map[corev1.ResourceName]int64 {
	sums := map[corev1.ResourceName]int64{}
	for _, pod := range pods {
		for name, quantity := range Requests(pod) {
			if IsDevice(name) {
				sums[name] += quantity.Value()
			}
		}
	}
	return sums
}

// HasDevices reports whether pod asks for a device in any way.
func HasDevices(pod *corev1.Pod) bool {
	for _, n := range Devices(pod) {
		if n > 0 {
			return true
		}
	}
	return len(pod.Spec.ResourceClaims) > 0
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
