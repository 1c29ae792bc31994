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

// right returns the cause for which the request may evict a pod that has not forfeited its room, or "".
// Unless from is zero, it may only from then on.
func (o *occupancy) right(pod *corev1.Pod, running *rights.RunningGang) (cause rights.Cause, from time.Time) {
	cause = o.rights.CauseFor(pod, running, o.occupants.Guarantees.Of(pod.UID, running))
	switch {
	case cause == "":
		return "", time.Time{}
	case cause == rights.Reclaimed && !o.rights.Reclaims:
		return cause, gang.Latest(o.rights.ReclaimsFrom, o.occupants.SafeUntil(pod, o.search.Request.Now))
	}
	return cause, o.safeUntil(pod)
}

// classOf returns the class of a victim that has not forfeited its room.
func (o *occupancy) classOf(pod *corev1.Pod, running *rights.RunningGang, cause rights.Cause) int64 {
	class := int64(gang.Priority(pod))
	if running.Needs(pod.UID) {
		class = int64(running.Priority)
	}
	switch {
	case o.occupants.Guarantees.Of(pod.UID, running) != "":
		return class + guaranteed
	case cause == rights.Reclaimed && gang.IsService(pod):
		return class + reclaimedService
	}
	return class
}

func (o *occupancy) entitled(pod *corev1.Pod) bool {
	return o.rights.Entitles(pod, o.occupants.Gangs[pod.UID])
}

// lingers reports whether pod is so slow to stop that nobody else is evicted in the hope that it will. An overstayer is made to stop,
// and so is a pod whose devices are reclaimed.
func (o *occupancy) lingers(pod *corev1.Pod) bool {
	if !o.occupants.Lingers(pod, o.search.Request.Now) {
		return false
	}
	return !o.rights.Overstays(pod.UID) && !o.rights.HurriesUp(pod, o.occupants.Gangs[pod.UID])
}
