package vacate

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

// occupancy sorts the pods on the nodes by the rights of one request.
type occupancy struct {
	search    *fit.Search
	rights    *rights.ToEvict
	occupants *rights.Occupants
}

func occupancyOf(s *fit.Search) *occupancy {
	return &occupancy{search: s, rights: &s.Request.Rights, occupants: s.Request.Occupants}
}

// safeUntil returns until when a pod of lower priority is too young to be preempted, or zero. It has the request tried again then.
func (o *occupancy) safeUntil(pod *corev1.Pod) time.Time {
	until := o.occupants.SafeUntil(pod, o.search.Request.Now)
	o.search.RetryAt = gang.Earliest(o.search.RetryAt, until)
	return until
}

func (o *occupancy) entitled(pod *corev1.Pod) bool {
	return o.rights.Entitles(pod, o.occupants.Gangs[pod.UID])
}

// lingers reports whether pod is so slow to stop that nobody else is evicted in the hope that it will. An overstayer is made to stop.
func (o *occupancy) lingers(pod *corev1.Pod) bool {
	return o.occupants.Lingers(pod, o.search.Request.Now) && !o.rights.Overstays(pod.UID)
}
