// Package warning decides when gangs and plain pods hear of their limits, and of the reservations that they are in the way of.
package warning

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
)

// The reasons of the Events.
const (
	// ReasonRunLimitNear comes in time to save the work.
	ReasonRunLimitNear = "RunLimitNear"
	// ReasonEndedAtLimit comes once a kubelet has ended a pod at its limit.
	ReasonEndedAtLimit = schedulingv1alpha1.ReasonEndedAtLimit
	// ReasonInReservationsWay is for pods that may still run when their node has to be clear.
	ReasonInReservationsWay = "InReservationsWay"
)

// recentEnd is how long ago a limit may have been reached for a new leader to tell of it. An Event
// of the last leader's is still there then, since an API server keeps them for an hour by default.
const recentEnd = 30 * time.Minute

// Warning is an Event for a gang or a plain pod, and for the workloads above some pods.
type Warning struct {
	// Regarding is zero if it is only for workloads.
	Regarding gang.ID
	// WorkloadsOf are those pods.
	WorkloadsOf []*corev1.Pod
	gang.Diagnosis
	// Occasion is the same if the next leader gives the same warning.
	Occasion string
}

// Watch follows the pods that have a node. It is not safe for concurrent use.
type Watch struct {
	pods         map[types.UID]*resident
	runs         runs
	limits       limits
	reservations reservations
}

// resident is a pod that has a node, has not ended and is not being deleted.
type resident struct {
	pod  *corev1.Pod
	runs []*run
	// warnAt is when its limit is near, and position its place among those that wait for that, or notWaiting.
	warnAt   time.Time
	position int
}

// NewWatch returns a watch that knows no pods. gangOf returns the gang of a PodGroup's members.
func NewWatch(gangOf func(podGroup gang.Ref) *gang.Definition) *Watch {
	return &Watch{pods: map[types.UID]*resident{}, runs: runs{gangOf: gangOf, current: map[gang.ID]*run{}}}
}

// Restore takes in the pods that a new leader finds, before any other. Some may have reached their limit while nobody led.
func (w *Watch) Restore(pods []*corev1.Pod, now time.Time) {
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !isResident(pod) && !endedLately(pod, now) })
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(gang.BoundAt(a).Compare(gang.BoundAt(b)), cmp.Compare(a.Name, b.Name))
	})
	for _, pod := range pods {
		w.pods[pod.UID] = w.admit(pod)
		w.SetPod(pod)
	}
}

func isResident(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && gang.StateOf(pod, true) == gang.Bound && !gang.Permanent(pod)
}

func endedLately(pod *corev1.Pod, now time.Time) bool {
	return gang.Ended(pod) && gang.RanOutOfTime(pod) && now.Sub(deadlineOf(pod)) < recentEnd
}

func (w *Watch) admit(pod *corev1.Pod) *resident {
	return &resident{pod: pod, runs: w.runs.join(pod), position: notWaiting}
}

// SetPod records a pod as it is now.
func (w *Watch) SetPod(pod *corev1.Pod) {
	if !isResident(pod) {
		w.DeletePod(pod)
		return
	}
	r := w.pods[pod.UID]
	if r == nil {
		r = w.admit(pod)
		w.pods[pod.UID] = r
	}
	r.pod = pod
	w.limits.follow(r)
	w.reservations.follow(r)
}

// DeletePod forgets a pod. pod is the last that was seen of it.
func (w *Watch) DeletePod(pod *corev1.Pod) {
	r := w.pods[pod.UID]
	if r == nil {
		return
	}
	delete(w.pods, pod.UID)
	r.pod = pod
	w.limits.forget(r)
	w.runs.leave(r.runs)
}

// Due returns the warnings that have to be given now. windows are all reservations, the first to start first.
func (w *Watch) Due(windows []calendar.Window, now time.Time) []Warning {
	w.runs.forgetEmpty()
	w.reservations.set(windows, w.pods, now)
	return append(w.limits.due(now), w.reservations.due(w.pods, now)...)
}
