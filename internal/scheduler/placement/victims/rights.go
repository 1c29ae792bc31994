package victims

import (
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// rights says which pods a request may evict.
type rights struct {
	search    *fit.Search
	occupants plan.Occupants
	// below is the priority below which it preempts.
	below int64
	// overstaying are the gangs whose minimum includes a borrower that is past its promise.
	overstaying sets.Set[*plan.VictimGang]
}

func rightsOf(s *fit.Search) *rights {
	r := &rights{search: s, occupants: s.Residents.Occupants(), below: math.MinInt64, overstaying: sets.New[*plan.VictimGang]()}
	if s.Request.MayPreempt && s.FirstShape().Cycle.Profile.Preempts {
		r.below = int64(s.Request.Precedence.Priority)
	}
	for pod := range s.Request.Borrowers {
		if running := r.occupants.Gangs[pod]; running != nil && !running.Surplus.Has(pod) && s.Request.Overstays(pod) {
			r.overstaying.Insert(running)
		}
	}
	return r
}

// gangForfeits reports whether a running gang, or nil, has to give its room to the request whatever their priorities.
func (r *rights) gangForfeits(running *plan.VictimGang) bool {
	return running != nil && (r.overstaying.Has(running) || r.search.Request.Forfeits.Has(running.Gang.UID))
}

// forfeits is gangForfeits for one pod. running is its gang, or nil.
func (r *rights) forfeits(pod *corev1.Pod, running *plan.VictimGang) bool {
	return r.search.Request.Overstays(pod.UID) || r.gangForfeits(running)
}

// isAbove reports whether pod's priority is low enough, and that of all that would have to go with it.
func (r *rights) isAbove(pod *corev1.Pod, running *plan.VictimGang) bool {
	return int64(gang.Priority(pod)) < r.below && (running == nil || running.Surplus.Has(pod.UID) || int64(running.Priority) < r.below)
}

// spares returns until when a pod of lower priority is too young to be preempted, or zero. It has the request tried again then.
func (r *rights) spares(pod *corev1.Pod) time.Time {
	until := r.occupants.SafeUntil(pod, r.search.Request.Now)
	r.search.RetryAt = gang.Earliest(r.search.RetryAt, until)
	return until
}

// entitled reports whether the request has the right to pod's room, and does not merely wait for it.
func (r *rights) entitled(pod *corev1.Pod) bool {
	return int64(gang.Priority(pod)) < r.below || r.forfeits(pod, r.occupants.Gangs[pod.UID])
}

func (r *rights) leavesAnyway(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || r.occupants.Evicted.Has(pod.UID)
}

// lingers reports whether pod is so slow to stop that nobody else is evicted in the hope that it will. An overstayer is made to stop.
func (r *rights) lingers(pod *corev1.Pod) bool {
	request := r.search.Request
	return r.occupants.Lingers(pod, request.Now) && !request.Overstays(pod.UID)
}
