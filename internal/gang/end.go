package gang

import (
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// overrunTolerance is how long past its time a pod is still expected to end: after its promise, or after its grace period.
const overrunTolerance = time.Minute

// Limit returns how long the kubelet lets pod run, or 0 if it has no limit.
func Limit(pod *corev1.Pod) time.Duration {
	return time.Duration(ptr.Deref(pod.Spec.ActiveDeadlineSeconds, 0)) * time.Second
}

// TeamOfLimit returns the name of the Team that has given pod its limit, or "".
func TeamOfLimit(pod *corev1.Pod) string {
	if Limit(pod) == 0 {
		return ""
	}
	return pod.Annotations[schedulingv1alpha1.TeamLimitAnnotation]
}

// HasTeamLimit reports whether pod's limit is one that its Team has given it.
func HasTeamLimit(pod *corev1.Pod) bool { return TeamOfLimit(pod) != "" }

// WithTeamLimit returns a copy of pod that a Team has given a limit. It shares pod's other maps and slices.
func WithTeamLimit(pod *corev1.Pod, team string, limit time.Duration) *corev1.Pod {
	limited := *pod
	limited.Annotations = labels.Merge(pod.Annotations, labels.Set{schedulingv1alpha1.TeamLimitAnnotation: team})
	limited.Spec.ActiveDeadlineSeconds = new(int64(limit / time.Second))
	return &limited
}

// GracePeriod returns how long pod may take to stop.
func GracePeriod(pod *corev1.Pod) time.Duration {
	return time.Duration(min(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0), math.MaxInt32)) * time.Second
}

// LongestRun returns how long pod can keep its room, or 0 if it has no limit. At its limit the kubelet only begins to stop it.
func LongestRun(pod *corev1.Pod) time.Duration {
	if Limit(pod) == 0 {
		return 0
	}
	return Limit(pod) + GracePeriod(pod)
}

// EndOf returns when pod will have ended, or zero if that is not known. promised is the end that its gang has promised, if any.
// The end of a pod that has overrun is not known.
func EndOf(pod *corev1.Pod, promised, now time.Time) (end time.Time) {
	credible := func(t time.Time) time.Time {
		if IsOverdue(t, now) {
			return time.Time{}
		}
		return t
	}
	if pod.DeletionTimestamp != nil {
		return credible(pod.DeletionTimestamp.Time)
	}
	if longest := LongestRun(pod); longest > 0 {
		end = credible(StartOf(pod, now).Add(longest))
	}
	return Earliest(end, credible(promised))
}

// LimitedEnd returns when a pod that has a node will have ended by its limit or its deletion, or zero if it has neither.
// It does not change as time passes.
func LimitedEnd(pod *corev1.Pod) time.Time { return EndOf(pod, time.Time{}, BoundAt(pod)) }

// IsOverdue reports whether a pod with the given end is no longer expected to keep to it.
func IsOverdue(end, now time.Time) bool { return now.Sub(end) > overrunTolerance }

// StartOf returns when pod began to run, which is when the kubelet counts its limit from. That is still to come for a pod that is only assumed.
func StartOf(pod *corev1.Pod, now time.Time) time.Time {
	switch {
	case pod.Status.StartTime != nil:
		return pod.Status.StartTime.Time
	case pod.Status.Phase == corev1.PodRunning, Condition(pod, corev1.PodScheduled, corev1.ConditionTrue) != nil:
		return BoundAt(pod)
	}
	return now
}

// RanOutOfTime reports whether the kubelet has ended pod at its limit.
func RanOutOfTime(pod *corev1.Pod) bool { return pod.Status.Reason == reasonOutOfTime }

// reasonOutOfTime is the kubelet's word for that.
const reasonOutOfTime = "DeadlineExceeded"

// DescribeLimit says how long pod's limit is, and whose.
func DescribeLimit(pod *corev1.Pod) string {
	if team := TeamOfLimit(pod); team != "" {
		return fmt.Sprintf("the limit of %s that Team %s sets", Limit(pod), team)
	}
	return fmt.Sprintf("its own limit of %s (activeDeadlineSeconds)", Limit(pod))
}

// DeletionGracePeriod returns how long a pod that is being deleted has been given to stop. Whoever deletes a pod can choose that.
func DeletionGracePeriod(pod *corev1.Pod) time.Duration {
	return time.Duration(min(ptr.Deref(pod.DeletionGracePeriodSeconds, 0), math.MaxInt32)) * time.Second
}

// DeletedAt returns when pod's deletion was asked for, or zero.
func DeletedAt(pod *corev1.Pod) time.Time {
	if pod.DeletionTimestamp.IsZero() {
		return time.Time{}
	}
	return pod.DeletionTimestamp.Add(-DeletionGracePeriod(pod))
}

// TimeToStop returns how long pod keeps its room at most, if it is evicted now.
func TimeToStop(pod *corev1.Pod, now time.Time) time.Duration {
	if pod.DeletionTimestamp != nil {
		return max(pod.DeletionTimestamp.Sub(now), 0)
	}
	return GracePeriod(pod)
}

// StoppingFor returns how long ago pod was deleted, or 0 if it has not been.
func StoppingFor(pod *corev1.Pod, now time.Time) time.Duration {
	if pod.DeletionTimestamp == nil {
		return 0
	}
	return now.Sub(DeletedAt(pod))
}

// Stuck reports whether pod is terminating, and should have gone long ago.
func Stuck(pod *corev1.Pod, now time.Time) bool {
	return pod.DeletionTimestamp != nil && now.Sub(pod.DeletionTimestamp.Time) > overrunTolerance
}

// StuckFrom returns when pod, which is being deleted, is stuck if it is still there.
func StuckFrom(pod *corev1.Pod, now time.Time) time.Time {
	gone := now.Add(GracePeriod(pod))
	if pod.DeletionTimestamp != nil {
		gone = pod.DeletionTimestamp.Time
	}
	return gone.Add(overrunTolerance + time.Second)
}

// Permanent is true of the pods that come with a node. An empty cluster still has them.
func Permanent(pod *corev1.Pod) bool { return controlledBy(pod, "DaemonSet", "Node") }

// RunsForever is true of the pods that are meant to run for ever. Unless its end is known, such a pod is a service.
func RunsForever(pod *corev1.Pod) bool {
	if metav1.GetControllerOfNoCopy(pod) == nil {
		return pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
	}
	// KubeRay puts this label on the pods of a RayService only.
	servesRay := controlledBy(pod, "RayCluster") && metav1.HasLabel(pod.ObjectMeta, "ray.io/serve")
	return Permanent(pod) || servesRay || controlledBy(pod, "ReplicaSet", "ReplicationController", "StatefulSet")
}

// IsService is true of a pod that is meant to run for ever, and has no limit.
func IsService(pod *corev1.Pod) bool { return RunsForever(pod) && Limit(pod) == 0 }

func controlledBy(pod *corev1.Pod, kinds ...string) bool {
	for i := range pod.OwnerReferences {
		if owner := &pod.OwnerReferences[i]; ptr.Deref(owner.Controller, false) {
			return slices.Contains(kinds, owner.Kind)
		}
	}
	return false
}
