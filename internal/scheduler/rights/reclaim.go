package rights

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
)

// Guarantees maps the UID of a gang, or of a pod that runs by itself, to the Team within whose guarantee it is.
type Guarantees map[types.UID]string

// Of returns the Team whose guarantee covers a pod, or "". running is nil for a pod that is no member.
func (g Guarantees) Of(pod types.UID, running *RunningGang) string {
	if running.Needs(pod) {
		return g[running.Gang.UID]
	}
	return g[pod]
}

// ByGuarantee is what Teams add to the right to evict, and take from it.
//
// A claimant evicts only a lower pair of (within its guarantee, priority). So each eviction puts a higher pair
// in the place of lower ones, and no chain of them leads back to where it began.
type ByGuarantee struct {
	// Guarantee names the Team within whose guarantee the claimant is, or is empty.
	Guarantee string
	// ReclaimsFrom, unless zero, is when it may evict work that is over its guarantee, whatever the priority of that.
	// Reclaims is set if that time has come.
	ReclaimsFrom time.Time
	Reclaims     bool
	// MaxGrace is how long its victims get to stop at most, once it reclaims. A tenant could otherwise keep another's devices for as long as it likes.
	MaxGrace time.Duration
}

// ReclaimsNow reports whether the claimant may evict work that is over its guarantee now.
func (r *ToEvict) ReclaimsNow() bool { return r.Preempts && r.Reclaims }

// HurriesUp reports whether the claimant may shorten the time that a pod which is being deleted has been given to stop.
func (r *ToEvict) HurriesUp(pod *corev1.Pod, running *RunningGang) bool {
	return r.Reclaims && gang.DeletionGracePeriod(pod) > r.MaxGrace && r.mayReclaim(pod, running)
}

// mayTouch reports whether the claimant's priority counts against a pod that the given Team guarantees, if any does.
func (r *ToEvict) mayTouch(guarantee string) bool {
	return guarantee == "" || guarantee == r.Guarantee || r.Priority >= order.SystemCritical
}

// mayReclaim reports whether a pod that is over its guarantee may be evicted from ReclaimsFrom on.
func (r *ToEvict) mayReclaim(pod *corev1.Pod, running *RunningGang) bool {
	switch {
	case !r.Preempts, r.ReclaimsFrom.IsZero():
		return false
	case running != nil:
		return running.HasDevices && running.Priority < order.SystemCritical
	}
	return gang.HasDevices(pod) && gang.Priority(pod) < order.SystemCritical
}

// CauseFor says by what right a pod could be evicted, now or from ReclaimsFrom on, or returns "". It leaves forfeits out.
// guarantee is that of the pod.
func (r *ToEvict) CauseFor(pod *corev1.Pod, running *RunningGang, guarantee string) Cause {
	switch {
	case r.mayTouch(guarantee) && r.outranks(pod, running):
		return Preempted
	case guarantee == "" && r.mayReclaim(pod, running):
		return Reclaimed
	}
	return ""
}
