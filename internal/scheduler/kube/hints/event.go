package hints

import (
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

const (
	// NodeShrinks are the changes after which a node may take less than it did. Each can go the other way too.
	NodeShrinks = fwk.Delete | fwk.UpdateNodeAllocatable | fwk.UpdateNodeLabel | fwk.UpdateNodeTaint
	// PodShrinks are the changes after which a pod takes less of its node.
	PodShrinks = fwk.Delete | fwk.UpdatePodScaleDown
)

var (
	nodeDelete = fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Delete}
	// kube-scheduler has no events for these two.
	namespaceRelabelled = fwk.ClusterEvent{Resource: "Namespace", ActionType: fwk.Update}
	unreserved          = fwk.ClusterEvent{Resource: "Reservation", ActionType: fwk.Delete}
)

// ClusterEvent is a change in the cluster, as the scheduler shows it to its queue.
type ClusterEvent struct {
	Type     fwk.ClusterEvent
	Old, New any
}

// PodGone returns the event for a pod that has left its node.
func PodGone(pod *corev1.Pod) ClusterEvent {
	return ClusterEvent{framework.EventAssignedPodDelete, pod, nil}
}

// standInKey marks the pod in the event for the end of a hold.
const standInKey = "lockstep-scheduler.io/stand-in"

// HoldEnded returns the event for the end of a hold. To a plugin, that is its stand-in leaving the node.
func HoldEnded(standIn *corev1.Pod) ClusterEvent {
	marked := *standIn
	marked.Annotations = labels.Merge(standIn.Annotations, labels.Set{standInKey: ""})
	return PodGone(&marked)
}

// OnlyHolds is the hint for a plugin that the end of a hold can help, and the end of a pod cannot.
func OnlyHolds(_ klog.Logger, _ *corev1.Pod, left, _ any) (fwk.QueueingHint, error) {
	if pod, ok := left.(*corev1.Pod); ok && metav1.HasAnnotation(pod.ObjectMeta, standInKey) {
		return fwk.Queue, nil
	}
	return fwk.QueueSkip, nil
}

// ShrinksNode reports whether some node may now take less than it did.
func (e ClusterEvent) ShrinksNode() bool {
	return e.Type.Resource == fwk.Node && e.Type.ActionType&NodeShrinks != 0
}

// vacated returns the pod that has left room on its node, or nil if the event is about something else.
func (e ClusterEvent) vacated() *corev1.Pod {
	if pod, ok := e.Old.(*corev1.Pod); ok && e.Type.Resource == fwk.AssignedPod && e.Type.ActionType&PodShrinks != 0 {
		return pod
	}
	return nil
}

// deallocates reports whether a claim has given up its devices.
func (e ClusterEvent) deallocates() bool {
	old, _ := e.Old.(*resourcev1.ResourceClaim)
	now, _ := e.New.(*resourcev1.ResourceClaim)
	return old != nil && old.Status.Allocation != nil && (now == nil || now.Status.Allocation == nil)
}

// NodeGone returns the event for a node that has been deleted.
func NodeGone(node *corev1.Node) ClusterEvent { return ClusterEvent{Type: nodeDelete, Old: node} }

// NamespaceRelabelled returns the event for changed labels, which the namespaceSelector of an affinity reads.
func NamespaceRelabelled(old, namespace *corev1.Namespace) ClusterEvent {
	return ClusterEvent{Type: namespaceRelabelled, Old: old, New: namespace}
}

// Unreserved returns the event for a pod that has given back the devices and volumes which it had taken in memory.
func Unreserved(pod *corev1.Pod) ClusterEvent { return ClusterEvent{Type: unreserved, Old: pod} }

// DeletedNode returns the node that has been deleted, or nil if the event is about something else.
func (e ClusterEvent) DeletedNode() *corev1.Node {
	if node, ok := e.Old.(*corev1.Node); ok && e.Type == nodeDelete {
		return node
	}
	return nil
}

// AddedNode returns the node that has been added, or nil if the event is about something else.
func (e ClusterEvent) AddedNode() *corev1.Node {
	if node, ok := e.New.(*corev1.Node); ok && e.Type.ActionType == fwk.Add {
		return node
	}
	return nil
}
