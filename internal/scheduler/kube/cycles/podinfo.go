package cycles

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// PodInfo is a pod with its affinity parsed and its requests summed.
type PodInfo = *framework.PodInfo

// PodInfo returns the PodInfo of pod, which has the given shape. It is safe for concurrent use.
func (c *Cluster) PodInfo(pod *corev1.Pod, shape gang.Shape) PodInfo {
	if TakesNodeResources(pod) {
		// Others of its shape may have been given devices that take more or less.
		own, _ := framework.NewPodInfo(&corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec, Status: corev1.PodStatus{
			NodeAllocatableResourceClaimStatuses: pod.Status.NodeAllocatableResourceClaimStatuses,
		}})
		own.CalculateResource()
		own.Pod = pod
		return own
	}
	key := struct {
		namespace string
		shape     gang.Shape
	}{pod.Namespace, shape}
	parsed, found := c.parsedShapes.Get(key)
	if !found {
		// A pod whose affinity does not parse still takes its room, and PreFilter refuses it.
		fresh, _ := framework.NewPodInfo(&corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec})
		fresh.CalculateResource()
		parsed = fresh
		c.parsedShapes.Add(key, fresh)
	}
	info := *parsed.(PodInfo)
	info.Pod = pod
	return &info
}

// UsesHostPorts reports whether pod takes some port of its node.
func UsesHostPorts(pod *corev1.Pod) bool { return len(schedutil.GetHostPorts(pod)) > 0 }

// Hosts reports whether a pod with pod's UID is on node.
func Hosts(node fwk.NodeInfo, pod *corev1.Pod) bool {
	return slices.ContainsFunc(node.GetPods(), func(info fwk.PodInfo) bool { return info.GetPod().UID == pod.UID })
}
