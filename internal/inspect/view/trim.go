package view

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/controller/runs"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// PodOf keeps what is shown of a pod.
func PodOf(pod *corev1.Pod) *Pod {
	p := &Pod{
		Namespace:       pod.Namespace,
		Name:            pod.Name,
		UID:             pod.UID,
		Controller:      metav1.GetControllerOf(pod),
		Node:            pod.Spec.NodeName,
		Phase:           pod.Status.Phase,
		Devices:         devicesIn(gang.Requests(pod)),
		Claims:          gang.ClaimNames(pod),
		Created:         pod.CreationTimestamp.Time,
		LimitSeconds:    ptr.Deref(pod.Spec.ActiveDeadlineSeconds, 0),
		Priority:        gang.Priority(pod),
		User:            pod.Labels[lockstepv1alpha1.UserLabel],
		WithinGuarantee: gang.Condition(pod, lockstepv1alpha1.PodWithinGuarantee, corev1.ConditionTrue) != nil,
	}
	if group, isMember := source.GroupOf(pod); isMember {
		p.Group = group.Name
		if p.Node == "" {
			p.WithoutGroup = source.Undefined(group, pod).Obstacle.Message
		}
	}
	if p.Node != "" {
		p.Bound = gang.BoundAt(pod)
		p.Deadline = gang.LimitedEnd(pod)
	}
	if waits := gang.Condition(pod, corev1.PodScheduled, corev1.ConditionFalse); waits != nil {
		p.Reason = waits.Reason
		p.Message = waits.Message
	}
	if gang.Ended(pod) {
		p.Ended = endOf(pod)
		p.Ending = runs.EndingOfPod(pod)
	}
	return p
}

// endOf returns when a pod has ended. One that the kubelet has refused has had no container, and only its conditions tell.
func endOf(pod *corev1.Pod) (end time.Time) {
	for _, container := range pod.Status.ContainerStatuses {
		if terminated := container.State.Terminated; terminated != nil {
			end = gang.Latest(end, terminated.FinishedAt.Time)
		}
	}
	if !end.IsZero() {
		return end
	}
	for _, condition := range pod.Status.Conditions {
		end = gang.Latest(end, condition.LastTransitionTime.Time)
	}
	return cmp.Or(end, pod.CreationTimestamp.Time)
}

// devicesIn returns nil if there are none.
func devicesIn(resources corev1.ResourceList) (devices DeviceCounts) {
	for name, amount := range resources {
		if gang.IsDevice(name) && amount.Value() > 0 {
			devices = plus(devices, gang.DeviceKind(name), amount.Value())
		}
	}
	return devices
}

// plus adds to counts, which may be nil.
func plus(counts DeviceCounts, resource string, n int64) DeviceCounts {
	if counts == nil {
		counts = DeviceCounts{}
	}
	counts[resource] += n
	return counts
}

// ClaimOf keeps what is shown of a ResourceClaim.
func ClaimOf(claim *resourcev1.ResourceClaim) *Claim {
	c := &Claim{Namespace: claim.Namespace, Name: claim.Name, Devices: runs.ClaimOf(claim).ByClass()}
	if users := claim.Status.ReservedFor; len(users) > 0 {
		c.FirstUser = users[0].UID
	}
	return c
}

// NodeOf keeps what is shown of a node.
func NodeOf(node *corev1.Node) *Node {
	return &Node{Name: node.Name, Labels: node.Labels, State: stateOf(node), Capacity: devicesIn(node.Status.Capacity), Allocatable: devicesIn(node.Status.Allocatable)}
}

// stateOf goes by the taints, as the scheduler does, so that the nodes add up to the Overview.
func stateOf(node *corev1.Node) NodeState {
	isDown := func(taint corev1.Taint) bool {
		return gang.IsOutageTaint(taint) && taint.Key != corev1.TaintNodeUnschedulable
	}
	switch {
	case !gang.IsOutOfService(node):
		return NodeReady
	case slices.ContainsFunc(node.Spec.Taints, isDown):
		return NodeDown
	}
	return NodeCordoned
}
