package observer

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"
)

// The causes of an eviction, as docs/troubleshooting.md lists them.
const (
	causePreempted  = "Preempted"
	causeReclaimed  = "Reclaimed"
	causeOverstayed = "Overstayed"
	causeNeverRan   = "NeverRan"
	causeDeadlocked = "Deadlocked"

	evictedCondition = "lockstep-scheduler.io/Evicted"
)

// workloadOf returns the workload that an object belongs to: the first two words of its name.
func workloadOf(name string) string {
	words := strings.SplitN(name, "-", 3)
	return strings.Join(words[:min(2, len(words))], "-")
}

func bound(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" }

func ended(pod *corev1.Pod) bool { return podutil.IsPodTerminal(pod) }

func succeeded(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded }

func notEnded(pod *corev1.Pod) bool { return !ended(pod) }

// live is true of a pod that has neither ended nor been deleted.
func live(pod *corev1.Pod) bool { return !ended(pod) && pod.DeletionTimestamp == nil }

func waits(pod *corev1.Pod) bool { return live(pod) && !bound(pod) }

func active(pod *corev1.Pod) bool { return live(pod) && bound(pod) }

func running(pod *corev1.Pod) bool { return active(pod) && pod.Status.Phase == corev1.PodRunning }

// occupies is true of a pod that takes room on a node, also while it stops.
func occupies(pod *corev1.Pod) bool { return bound(pod) && !ended(pod) }

func stopping(pod *corev1.Pod) bool { return occupies(pod) && pod.DeletionTimestamp != nil }

func ready(pod *corev1.Pod) bool { return active(pod) && podutil.IsPodReady(pod) }

// evictionCause returns what a pod was told of its eviction by the scheduler, or "" if it has no such mark.
func evictionCause(pod *corev1.Pod) string {
	_, mark := podutil.GetPodCondition(&pod.Status, evictedCondition)
	if mark != nil && mark.Status == corev1.ConditionTrue {
		return mark.Reason
	}
	_, mark = podutil.GetPodCondition(&pod.Status, corev1.DisruptionTarget)
	if mark != nil && mark.Status == corev1.ConditionTrue && mark.Reason == corev1.PodReasonPreemptionByScheduler {
		return causePreempted
	}
	return ""
}

// indexOf returns the index that a pod's workload gave it, or 0.
func indexOf(pod *corev1.Pod) int {
	index, _ := strconv.Atoi(cmp.Or(pod.Labels[batchv1.JobCompletionIndexAnnotation], pod.Labels[appsv1.PodIndexLabel]))
	return index
}

// controllerOf returns "" for a bare pod.
func controllerOf(object metav1.Object) types.UID {
	return ptr.Deref(metav1.GetControllerOf(object), metav1.OwnerReference{}).UID
}

// endsByItself is true of a pod that sleeps for a time and then exits.
func endsByItself(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.Containers[0].Command, "sleep")
}

func seconds[T int32 | int64](n *T) time.Duration {
	return time.Duration(ptr.Deref(n, 0)) * time.Second
}
