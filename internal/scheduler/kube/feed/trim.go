package feed

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/dedupe"
)

// trimmer makes objects smaller on their way into the informers. Those transform one pod at a time.
type trimmer struct {
	pods *dedupe.Pods
	// known is the store of the pod informer.
	known cache.Store
}

// trim drops what nothing in the scheduler reads, and what another pod has too.
func (t trimmer) trim(obj any) (any, error) {
	switch obj := obj.(type) {
	case *corev1.Node:
		obj.ManagedFields = nil
	case *corev1.Pod:
		if gang.Ended(obj) {
			trimEnded(obj)
		} else {
			t.pods.Share(obj, t.namesake(obj))
		}
	}
	return obj, nil
}

// namesake returns the pod that the informer has under pod's name, unless that has ended and so lacks most of its spec.
func (t trimmer) namesake(pod *corev1.Pod) *corev1.Pod {
	// A store's only errors are about keys.
	if obj, found, _ := t.known.Get(pod); found && !gang.Ended(obj.(*corev1.Pod)) {
		return obj.(*corev1.Pod)
	}
	return nil
}

func trimEnded(pod *corev1.Pod) {
	pod.ManagedFields = nil
	// Whoever is told that a pod has ended at its limit also hears which limit that was.
	var limit *int64
	var start *metav1.Time
	if gang.RanOutOfTime(pod) {
		limit = pod.Spec.ActiveDeadlineSeconds
		start = pod.Status.StartTime
	}
	// Which group is made from a pod's workload can depend on its annotations.
	if !source.IsDerived(pod) {
		pod.Annotations = keptAnnotations(pod)
	}
	// A scheduler that starts after a member has failed still has to hold that member's room, from the end of its containers.
	var containers []corev1.Container
	if gang.PhaseOf(pod) == corev1.PodFailed && len(pod.Status.ContainerStatuses) > 0 && source.IsMember(pod) {
		containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: gang.Requests(pod)}}}
	}
	pod.Spec = corev1.PodSpec{
		Containers: containers, NodeName: pod.Spec.NodeName, SchedulerName: pod.Spec.SchedulerName, Priority: pod.Spec.Priority, SchedulingGroup: pod.Spec.SchedulingGroup,
		ActiveDeadlineSeconds: limit,
	}
	pod.Status = corev1.PodStatus{
		Phase: pod.Status.Phase, Reason: pod.Status.Reason, Conditions: pod.Status.Conditions, StartTime: start,
		InitContainerStatuses: pod.Status.InitContainerStatuses, ContainerStatuses: pod.Status.ContainerStatuses,
	}
}

// keptAnnotations returns the annotations that say how long the Job controller waits before it replaces pod, and whose limit has ended it, or nil.
func keptAnnotations(pod *corev1.Pod) (annotations map[string]string) {
	keys := gang.BackoffAnnotations
	if gang.RanOutOfTime(pod) {
		keys = append(slices.Clip(keys), schedulingv1alpha1.TeamLimitAnnotation)
	}
	for _, key := range keys {
		if value, found := pod.Annotations[key]; found {
			if annotations == nil {
				annotations = map[string]string{}
			}
			annotations[key] = value
		}
	}
	return annotations
}
