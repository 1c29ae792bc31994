package cycles

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
)

// WithNodeResources returns pod as its bind will leave it on a node that has passed Filter: its status says how much
// of the node's CPUs and memory its devices take. That is pod itself if they take none.
func (c *Cycle) WithNodeResources(ctx context.Context, pod *corev1.Pod, node string) *corev1.Pod {
	if c.Local {
		return pod
	}
	taken := dynamicresources.ExtractPodNodeAllocatableResourceClaimStatus(klog.FromContext(ctx), c.state, node)
	if len(taken) == 0 && !TakesNodeResources(pod) {
		return pod
	}
	placed := *pod
	placed.Status.NodeAllocatableResourceClaimStatuses = taken
	return &placed
}

// TakesNodeResources reports whether pod takes more of its node than its shape says, because of its devices.
func TakesNodeResources(pod *corev1.Pod) bool {
	return len(pod.Status.NodeAllocatableResourceClaimStatuses) > 0
}
