package observer

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

var calendarCases = []ruleCase{
	{InTheWay, "a limit reaches past the start", func(s *script, breaks bool) {
		s.reserve(window{start: time.Minute, drain: 600})
		s.wait(2 * calmLag)
		s.start("amber-a", submission{limit: new(either[int64](breaks, 60, 50))}, "n0")
	}},
	{InTheWay, "a pod without a limit comes while the nodes drain", func(s *script, breaks bool) {
		s.reserve(window{start: time.Minute, drain: either[int32](breaks, 60, 40)})
		s.wait(2 * calmLag)
		s.start("amber-a", promises, "n0")
	}},
	{InTheWay, "the nodes are another namespace's", func(s *script, breaks bool) {
		s.reserve(window{owner: either(breaks, "cobalt", "amber")})
		s.wait(2 * calmLag)
		s.start("amber-a", plain, "n0")
	}},
	{InTheWay, "Lockstep must have seen the reservation", func(s *script, breaks bool) {
		s.reserve(window{start: -time.Minute})
		s.wait(either(breaks, 2*calmLag, calmLag/2))
		s.start("amber-a", plain, "n0")
	}},
	{InTheWay, "a bind comes just before the end", func(s *script, breaks bool) {
		s.reserve(window{end: time.Minute})
		s.wait(time.Minute - either(breaks, time.Second, 0))
		s.start("amber-a", plain, "n0")
	}},
	{InTheWay, "a replacement takes another place than its lost member's", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n2", "n0")
		s.reserve(window{start: time.Minute, drain: 600})
		s.wait(2 * calmLag)
		s.remove("amber-a-1")
		s.addPods("amber-a", 2, 1, plain)
		s.startFor("amber-a-2", either(breaks, "n1", "n0"), 0)
	}},
	{Idle, "the other rack has room during a maintenance", func(s *script, breaks bool) {
		s.reserve(window{})
		s.wait(2 * calmLag)
		s.submit("amber-a", either[int32](breaks, 2, 3), plain)
		s.wait(2 * Grace)
	}},
	{Idle, "no room is held for the end of a namespace's reservation", func(s *script, breaks bool) {
		s.reserve(window{end: time.Hour, owner: either(breaks, "cobalt", "")})
		s.submit("amber-a", 4, plain)
		s.wait(2 * calmLag)
		s.submit("amber-b", 1, plain)
		s.wait(2 * Grace)
	}},
	{WaitsAfterWindow, "the maintenance has ended", func(s *script, breaks bool) {
		s.reserve(window{end: either(breaks, time.Minute, time.Hour)})
		s.submit("amber-a", 4, plain)
		s.wait(time.Minute + 2*Grace)
	}},
	{NamesPastWindow, "the maintenance has ended", func(s *script, breaks bool) {
		s.reserve(window{end: either(breaks, time.Second, time.Hour)})
		s.submit("amber-a", 5, plain)
		s.publish("amber-a", func(status *schedulingv1alpha1.SchedulerStatus) {
			status.Message = "it waits for NodeReservation window"
		})
		s.wait(2 * Grace)
	}},
	{EvictedUnjustly, "for the namespace whose nodes they are", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0")
		s.reserve(window{owner: "cobalt"})
		s.submit("cobalt-b", 4, either(breaks, plain, urgent))
		s.evict(causePreempted, "amber-a-0")
	}},
	{EvictedInVain, "the room is closed to the preemptor", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0")
		s.reserve(window{owner: either(breaks, "amber", "cobalt")})
		s.wait(2 * calmLag)
		s.submit("cobalt-b", 4, urgent)
		s.evict(causePreempted, "amber-a-0")
	}},
	{WrongLimit, "a pod that gives none lacks the default", func(s *script, breaks bool) {
		s.limitRuns(30, 90)
		s.submit("amber-a", 1, plain)
		s.startFor("amber-a-0", "n0", either[int64](breaks, 90, 30))
	}},
	{WrongLimit, "a pod keeps its own above the maximum", func(s *script, breaks bool) {
		s.limitRuns(0, 60)
		s.start("amber-a", submission{limit: new(either[int64](breaks, 61, 59))}, "n0")
	}},
	{WrongLimit, "the second member has none", func(s *script, breaks bool) {
		s.limitRuns(0, 60)
		s.submit("amber-a", 2, plain)
		s.startFor("amber-a-0", "n0", 60)
		s.startFor("amber-a-1", "n1", either[int64](breaks, 0, 60))
	}},
	{WrongLimit, "a pod keeps the limit of an earlier attempt only under a longer one", func(s *script, breaks bool) {
		s.limitRuns(0, 60)
		s.submit("amber-a", 1, plain)
		s.giveLimit("amber-a-0", 60)
		s.limitRuns(0, either[int32](breaks, 30, 90))
		s.startFor("amber-a-0", "n0", 60)
	}},
	{WrongLimit, "a pod gets a limit that its Team no longer has", func(s *script, breaks bool) {
		s.limitRuns(0, 60)
		s.submit("amber-a", 1, plain)
		if !breaks {
			s.giveLimit("amber-a-0", 60)
		}
		s.limitRuns(0, 0)
		s.startFor("amber-a-0", "n0", 60)
	}},
	{InTheWay, "the limit of an earlier attempt does not count once the Team has none", func(s *script, breaks bool) {
		s.limitRuns(0, 60)
		s.submit("amber-a", 1, plain)
		s.giveLimit("amber-a-0", 60)
		s.reserve(window{start: time.Minute, drain: either[int32](breaks, 60, 0)})
		s.limitRuns(0, 0)
		s.startFor("amber-a-0", "n0", 60)
	}},
	{WrongLimit, "a service gets one", func(s *script, breaks bool) {
		s.limitRuns(0, 60)
		pod := newPod("amber-a")
		pod.Spec.RestartPolicy = either(breaks, corev1.RestartPolicyAlways, corev1.RestartPolicyNever)
		s.put(pod)
		s.startFor("amber-a", "n0", 60)
	}},
	{OutlastsRun, "a replacement gets the whole limit anew", func(s *script, breaks bool) {
		s.limitRuns(0, 60)
		s.submit("amber-a", 2, plain)
		s.startFor("amber-a-0", "n0", 60)
		s.startFor("amber-a-1", "n1", 60)
		s.wait(20 * time.Second)
		s.remove("amber-a-1")
		s.addPods("amber-a", 2, 1, plain)
		s.startFor("amber-a-2", "n1", either[int64](breaks, 60, 40))
	}},
	{Overtaken, "an earlier gang starts in the room of one that was promoted", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0")
		s.submit("amber-b", 1, plain)
		s.submit("amber-c", 4, plain)
		edit(s, either(breaks, "amber-c", "amber-b"), func(group *schedulingv1alpha1.PodGroup) { group.Status.PromotedAt = &metav1.Time{Time: s.clock} })
		s.wait(2 * calmLag)
		s.bind("amber-b", "n1")
	}},
}
