package amount

import (
	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	fwk "k8s.io/kube-scheduler/framework"
)

// In reads one resource, in thousandths for CPU.
func In(r fwk.Resource, resource corev1.ResourceName) int64 {
	switch resource {
	case corev1.ResourceCPU:
		return r.GetMilliCPU()
	case corev1.ResourceMemory:
		return r.GetMemory()
	case corev1.ResourceEphemeralStorage:
		return r.GetEphemeralStorage()
	case corev1.ResourcePods:
		return int64(r.GetAllowedPodNumber())
	default:
		return r.GetScalarResources()[resource]
	}
}

// FromQuantity converts a quantity to the unit of [In].
func FromQuantity(name corev1.ResourceName, quantity apiresource.Quantity) int64 {
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

// ToQuantity undoes [FromQuantity].
func ToQuantity(name corev1.ResourceName, value int64) apiresource.Quantity {
	if name == corev1.ResourceCPU {
		return *apiresource.NewMilliQuantity(value, apiresource.DecimalSI)
	}
	return *apiresource.NewQuantity(value, apiresource.DecimalSI)
}

// TakenBy returns how much of a resource a pod takes.
func TakenBy(pod fwk.PodInfo, resource corev1.ResourceName) int64 {
	if resource == corev1.ResourcePods {
		return 1
	}
	return In(pod.CalculateResource().Resource, resource)
}

// FreeOn returns how much of a resource a node has left. That is negative on an overfull node.
func FreeOn(node fwk.NodeInfo, resource corev1.ResourceName) int64 {
	if resource == corev1.ResourcePods {
		return int64(node.GetAllocatable().GetAllowedPodNumber() - len(node.GetPods()))
	}
	return In(node.GetAllocatable(), resource) - In(node.GetRequested(), resource)
}

// FreeWithout returns how much of a resource a node would have left without some of its pods.
func FreeWithout(node fwk.NodeInfo, resource corev1.ResourceName, without []fwk.PodInfo) int64 {
	free := FreeOn(node, resource)
	for _, pod := range without {
		free += TakenBy(pod, resource)
	}
	return free
}
