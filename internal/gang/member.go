package gang

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// Standing is what a member means to its gang's quorum.
type Standing int

const (
	// Waiting members have no node, and this scheduler may give them one.
	Waiting Standing = iota
	// Gated members are behind a scheduling gate.
	Gated
	// Foreign members wait for another scheduler.
	Foreign
	// Placed members have been released, and the API server has not shown their bind yet.
	Placed
	// Bound members occupy a node.
	Bound
	// Succeeded members ran to completion.
	Succeeded
	// Failed members ended in failure.
	Failed
	// Leaving members are being deleted. Their phase says nothing: a killed pod may exit with 0.
	Leaving
	standings
)

// GroupOf returns the name of the PodGroup that pod names, or "" for a plain pod.
func GroupOf(pod *corev1.Pod) string { return pod.Labels[schedulingv1alpha1.PodGroupLabel] }

// Terminal reports whether pod has ended and so occupies no node.
func Terminal(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Priority returns pod's priority.
func Priority(pod *corev1.Pod) int32 { return ptr.Deref(pod.Spec.Priority, 0) }

// StandingOf classifies pod. ours says whether it names one of Lockstep's schedulers.
func StandingOf(pod *corev1.Pod, ours bool) Standing {
	switch {
	case pod.DeletionTimestamp != nil:
		return Leaving
	case pod.Status.Phase == corev1.PodSucceeded:
		return Succeeded
	case pod.Status.Phase == corev1.PodFailed:
		return Failed
	case pod.Spec.NodeName != "":
		return Bound
	case !ours:
		return Foreign
	case len(pod.Spec.SchedulingGates) > 0:
		return Gated
	}
	return Waiting
}

// Arrival is when an object was created. The API keeps whole seconds, so the moment at which
// it was seen orders the objects of one second.
func Arrival(created metav1.Time, seen time.Time) time.Time {
	return created.Add(min(max(seen.Sub(created.Time), 0), time.Second-1))
}

type member struct {
	pod      *corev1.Pod
	standing Standing
	arrival  time.Time

	// The rest is used by State only.
	shape Shape
	node  string
	// out is set from the start of a commit until the member is bound or the framework has
	// given it back. A gang is not tried while a waiting member is out, so there is never news
	// of an older attempt to tell apart.
	out bool
	// committed is set while it has its place in an attempt that can still be aborted. It stays
	// Waiting until then, so that an attempt cannot make its own gang look under way.
	committed bool
	// released is set once the member's attempt can no longer be aborted.
	released bool
	// refusedAt is when its bind first failed.
	refusedAt time.Time
	// mark is what its status was last asked to say, and told the reason of its last Event.
	mark Mark
	told string
}

func (m *member) occupies() bool { return m.standing == Bound || m.standing == Placed }

func (m *member) controller() types.UID {
	if owner := metav1.GetControllerOfNoCopy(m.pod); owner != nil {
		return owner.UID
	}
	return ""
}

// byAge puts the oldest first.
func byAge(a, b *member) int {
	if c := a.arrival.Compare(b.arrival); c != 0 {
		return c
	}
	return cmp.Or(cmp.Compare(a.pod.Name, b.pod.Name), cmp.Compare(a.pod.UID, b.pod.UID))
}
