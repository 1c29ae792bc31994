package victims

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

// occupancy judges the pods on the nodes by the rights of one request.
type occupancy struct {
	search    *fit.Search
	rights    *rights.ToEvict
	occupants *rights.Occupants
}

func occupancyOf(s *fit.Search) *occupancy {
	return &occupancy{search: s, rights: &s.Request.Rights, occupants: s.Request.Occupants}
}

// spares returns until when a pod of lower priority is too young to be preempted, or zero. It has the request tried again then.
func (r *occupancy) spares(pod *corev1.Pod) time.Time {
	until := r.occupants.SafeUntil(pod, r.search.Request.Now)
	r.search.RetryAt = gang.Earliest(r.search.RetryAt, until)
	return until
}

func (r *occupancy) entitled(pod *corev1.Pod) bool {
	return r.rights.Entitles(pod, r.occupants.Gangs[pod.UID])
}

// lingers reports whether pod is so slow to stop that nobody else is evicted in the hope that it will. An overstayer is made to stop.
func (r *occupancy) lingers(pod *corev1.Pod) bool {
	return r.occupants.Lingers(pod, r.search.Request.Now) && !r.rights.Overstays(pod.UID)
}
