package gang

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Latest returns the later of two times.
func Latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Earliest returns the earlier of two times. A zero time is not set, and so gives way to the other.
func Earliest(a, b time.Time) time.Time {
	bIsEarlier := !b.IsZero() && b.Before(a)
	if a.IsZero() || bIsEarlier {
		return b
	}
	return a
}

// TimeOf returns a time that the API may leave out, or zero if it has.
func TimeOf(t *metav1.Time) time.Time { return ptr.Deref(t, metav1.Time{}).Time }

// Timestamp returns a time as the API writes it.
func Timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Arrival says when a pod began to wait, given when it was first seen without a scheduling gate.
//
// That is its creation. The API keeps whole seconds, so the pods of one second are ordered by the moment at which they were seen.
// Time behind a gate is no waiting, and nothing records when a gate was lifted. So a pod whose spec has changed arrives when it is seen.
func Arrival(pod *corev1.Pod, seen time.Time) time.Time {
	if MayHaveBeenGated(pod) {
		return seen
	}
	created := pod.CreationTimestamp.Time
	return created.Add(min(max(seen.Sub(created), 0), time.Second-1))
}

// MayHaveBeenGated reports whether pod's spec has changed since its creation, as it does when a scheduling gate is lifted.
func MayHaveBeenGated(pod *corev1.Pod) bool { return pod.Generation > 1 && pod.Spec.NodeName == "" }
