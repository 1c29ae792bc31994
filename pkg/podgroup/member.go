package podgroup

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// member is how a pod is stored: only what this package and the counting in package gang read.
// Even an empty corev1.Pod is three times as large.
type member struct {
	metav1.ObjectMeta

	group, schedulerName, node, nominatedNode string
	gates                                     []corev1.PodSchedulingGate
	phase                                     corev1.PodPhase
	conditions                                []corev1.PodCondition
}

func newMember(pod *corev1.Pod) *member {
	m := &member{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:         pod.Namespace,
			Name:              pod.Name,
			UID:               pod.UID,
			ResourceVersion:   pod.ResourceVersion,
			CreationTimestamp: pod.CreationTimestamp,
			DeletionTimestamp: pod.DeletionTimestamp,
		},
		group:         gang.GroupOf(pod),
		schedulerName: pod.Spec.SchedulerName,
		node:          pod.Spec.NodeName,
		nominatedNode: pod.Status.NominatedNodeName,
		gates:         pod.Spec.SchedulingGates,
		phase:         pod.Status.Phase,
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		m.OwnerReferences = []metav1.OwnerReference{{Name: owner.Name, UID: owner.UID, Controller: owner.Controller}}
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled || c.Type == corev1.DisruptionTarget {
			c.Message = gang.Bounded(c.Message)
			m.conditions = append(m.conditions, c)
		}
	}
	return m
}

// pod returns the member in the form that package gang reads, without its labels.
func (m *member) pod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: m.ObjectMeta,
		Spec:       corev1.PodSpec{NodeName: m.node, SchedulerName: m.schedulerName, SchedulingGates: m.gates},
		Status:     corev1.PodStatus{Phase: m.phase, NominatedNodeName: m.nominatedNode, Conditions: m.conditions},
	}
}

func (m *member) groupName() cache.ObjectName { return cache.NewObjectName(m.Namespace, m.group) }

// trim is the informers' transform. A status update ignores metadata, so groups can do without their bulkiest.
func trim(obj any) (any, error) {
	switch obj := obj.(type) {
	case *corev1.Pod:
		return newMember(obj), nil
	case metav1.Object:
		obj.SetManagedFields(nil)
		obj.SetAnnotations(nil)
	}
	return obj, nil
}

// standing classifies a pod where it does not matter which scheduler it waits for.
func standing(pod *corev1.Pod) gang.Standing { return gang.StandingOf(pod, true) }

// alike reports whether two versions of a pod mean the same to its gang.
func alike(a, b *corev1.Pod) bool {
	return a.UID == b.UID && controllerOf(a) == controllerOf(b) &&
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
