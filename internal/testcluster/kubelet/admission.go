package kubelet

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// GPU is the resource of the nodes' device plugin.
const GPU corev1.ResourceName = "nvidia.com/gpu"

// refusal is why a kubelet does not admit a pod.
type refusal struct {
	reason  string
	message string
}

var shuttingDownRefusal = &refusal{"NodeShutdown", "Pod was rejected as the node is shutting down."}

// admit returns nil if pod fits on node beside the others. With a nil healthyDevices, the node's allocatable GPUs are the healthy ones.
func admit(pod *corev1.Pod, others []*corev1.Pod, node *corev1.Node, healthyDevices *int64) *refusal {
	requests := requestsOf(pod)
	used := requestsOf(others...)
	if capacity := amountOf(node.Status.Capacity, GPU); capacity > 0 {
		healthy := amountOf(node.Status.Allocatable, GPU)
		if healthyDevices != nil {
			healthy = *healthyDevices
		}
		if refusal := allocateDevices(requests[GPU], used[GPU], healthy); refusal != nil {
			return refusal
		}
		delete(requests, GPU)
	}
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		// A kubelet ignores an extended resource that its node does not list.
		_, listed := node.Status.Allocatable[name]
		capacity := amountOf(node.Status.Allocatable, name)
		if listed && requests[name] > 0 && used[name]+requests[name] > capacity {
			return &refusal{"OutOf" + string(name), fmt.Sprintf(
				"Node didn't have enough resource: %s, requested: %d, used: %d, capacity: %d", name, requests[name], used[name], capacity)}
		}
	}
	return nil
}

// allocateDevices takes the free devices to be those that fail first.
func allocateDevices(requested, used, healthy int64) *refusal {
	available := max(healthy-used, 0)
	if requested <= available {
		return nil
	}
	cause := fmt.Sprintf("requested number of devices unavailable for %s. Requested: %d, Available: %d", GPU, requested, available)
	if healthy == 0 {
		cause = fmt.Sprintf("no healthy devices present; cannot allocate unhealthy devices %s", GPU)
	}
	return &refusal{"UnexpectedAdmissionError", fmt.Sprintf("Allocate failed due to %s, which is unexpected", cause)}
}

// requestsOf sums what the pods take from their node's allocatable, which leaves out what a DRA driver provides.
func requestsOf(pods ...*corev1.Pod) map[corev1.ResourceName]int64 {
	sum := map[corev1.ResourceName]int64{}
	for _, pod := range pods {
		requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
		requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
		if claim := pod.Status.ExtendedResourceClaimStatus; claim != nil {
			for _, mapping := range claim.RequestMappings {
				delete(requests, corev1.ResourceName(mapping.ResourceName))
			}
		}
		for name := range requests {
			sum[name] += amountOf(requests, name)
		}
	}
	return sum
}

// amountOf counts CPUs in thousandths, and all else in units.
func amountOf(list corev1.ResourceList, name corev1.ResourceName) int64 {
	quantity := list[name]
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}
