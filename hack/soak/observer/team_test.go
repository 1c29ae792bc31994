package observer

import (
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

var teamCases = []ruleCase{
	{PastMax, "two gangs start where one had room", func(s *script, breaks bool) {
		s.grant("amber", teamTerms{max: either[int32](breaks, 3, 4)})
		s.start("amber-a", plain, "n0", "n1")
		s.start("amber-b", plain, "n2", "n3")
	}},
	{PastMax, "an outage does not hide a Team that was there before the first pod", func(s *script, breaks bool) {
		s.grant("amber", teamTerms{max: either[int32](breaks, 1, 2)})
		s.outages.Note(s.clock, s.clock.Add(Grace))
		s.start("amber-a", plain, "n0", "n1")
	}},
	{PastMax, "the max is for one rack", func(s *script, breaks bool) {
		s.grant("amber", teamTerms{max: 1, rack: "0"})
		s.start("amber-a", plain, "n2", "n0", either(breaks, "n1", "n3"))
	}},
	{PastMax, "only a replacement passes a lowered max", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0", "n1")
		s.grant("amber", teamTerms{max: 1})
		s.remove("amber-a-1")
		name := either(breaks, "amber-b", "amber-a-2")
		s.put(newPod(name))
		edit(s, name, func(pod *corev1.Pod) { pod.Spec.NodeName = "n1" })
	}},
	{GuaranteeBroken, "for a higher priority of another team", func(s *script, breaks bool) {
		s.grant("amber", teamTerms{guaranteed: either[int32](breaks, 2, 1)})
		s.start("amber-a", plain, "n0", "n1")
		s.submit("cobalt-b", 4, urgent)
		s.evict(causePreempted, "amber-a-0", "amber-a-1")
	}},
	{GuaranteeBroken, "for a higher priority that is not within the same guarantee", func(s *script, breaks bool) {
		s.grant("amber", teamTerms{guaranteed: either[int32](breaks, 3, 4)})
		s.start("amber-a", plain, "n0")
		s.submit("amber-b", 4, urgent)
		s.evict(causePreempted, "amber-a-0")
	}},
	{GuaranteeBroken, "a higher priority of its team may have taken the guarantee", func(s *script, breaks bool) {
		s.grant("amber", teamTerms{guaranteed: 1})
		s.grant("cobalt", teamTerms{guaranteed: 3})
		s.start("amber-a", plain, "n0")
		s.start("amber-b", either(breaks, submission{priority: -1}, urgent), "n1")
		s.submit("cobalt-c", 3, plain)
		s.evict(causeReclaimed, "amber-a-0")
	}},
	{EvictedUnjustly, "reclaimed for a team that runs its guarantee already", func(s *script, breaks bool) {
		s.grant("cobalt", teamTerms{guaranteed: either[int32](breaks, 3, 4)})
		s.start("amber-a", plain, "n0")
		s.start("cobalt-b", plain, "n1")
		s.submit("cobalt-c", 3, plain)
		s.evict(causeReclaimed, "amber-a-0")
	}},
	{EvictedUnjustly, "reclaimed for a gang that is within only while it lacks a member", func(s *script, breaks bool) {
		s.grant("cobalt", teamTerms{guaranteed: either[int32](breaks, 2, 3)})
		s.start("cobalt-b", plain, "n0", "n1", "n2")
		s.remove("cobalt-b-2")
		s.start("amber-a", plain, "n2", "n3")
		s.addPods("cobalt-b", 3, 1, plain)
		s.evict(causeReclaimed, "amber-a-0", "amber-a-1")
	}},
	{EvictedUnjustly, "reclaimed for preemptionPolicy Never", func(s *script, breaks bool) {
		s.grant("cobalt", teamTerms{guaranteed: 4})
		s.start("amber-a", plain, "n0")
		s.submit("cobalt-b", 4, either(breaks, patient, plain))
		s.evict(causeReclaimed, "amber-a-0")
	}},
	{ReclaimedEarly, "the gang has waited 5 of 8 seconds", func(s *script, breaks bool) {
		s.grant("cobalt", teamTerms{guaranteed: 4, reclaimAfter: 8})
		s.start("amber-a", plain, "n0")
		s.submit("cobalt-b", 4, plain)
		s.wait(either(breaks, 5*time.Second, 8*time.Second))
		s.evict(causeReclaimed, "amber-a-0")
	}},
	{ReclaimedInVain, "the gang could never fit", func(s *script, breaks bool) {
		s.grant("cobalt", teamTerms{guaranteed: 8})
		s.start("amber-a", plain, "n0")
		s.submit("cobalt-b", either[int32](breaks, 5, 4), plain)
		s.evict(causeReclaimed, "amber-a-0")
	}},
	{ReclaimedInVain, "the room is outside the guarantee's rack", func(s *script, breaks bool) {
		s.grant("cobalt", teamTerms{guaranteed: 2, rack: either(breaks, "1", "0")})
		s.start("amber-a", plain, "n0", "n1")
		s.start("amber-b", plain, "n2", "n3")
		s.submit("cobalt-c", 2, plain)
		s.evict(causeReclaimed, "amber-a-0", "amber-a-1")
	}},
	{EvictedInVain, "the preemptor is at its ceiling", func(s *script, breaks bool) {
		s.grant("cobalt", teamTerms{max: either[int32](breaks, 3, 4)})
		s.start("amber-a", plain, "n0")
		s.submit("cobalt-b", 4, urgent)
		s.evict(causePreempted, "amber-a-0")
	}},
	{NotReclaiming, "a higher priority fills the pool, over its guarantee", func(s *script, breaks bool) {
		s.grant("amber", teamTerms{guaranteed: either[int32](breaks, 3, 4)})
		s.grant("cobalt", teamTerms{guaranteed: 1})
		s.start("amber-a", urgent, "n0", "n1", "n2", "n3")
		s.submit("cobalt-b", 1, plain)
		s.wait(2 * Grace)
	}},
	{NotReclaiming, "its time has come", func(s *script, breaks bool) {
		s.grant("cobalt", teamTerms{guaranteed: 1, reclaimAfter: either[int32](breaks, 10, 20)})
		s.start("amber-a", plain, "n0", "n1", "n2", "n3")
		s.submit("cobalt-b", 1, plain)
		s.wait(2 * Grace)
	}},
	{NotReclaiming, "the gang ahead of it could never run within the guarantee", func(s *script, breaks bool) {
		s.grant("cobalt", teamTerms{guaranteed: 2})
		s.start("amber-a", plain, "n0", "n1", "n2", "n3")
		s.submit("cobalt-b", either[int32](breaks, 3, 2), plain)
		s.submit("cobalt-c", 1, plain)
		s.wait(2 * Grace)
	}},
	{NotPreempting, "the lower priority is over its guarantee", func(s *script, breaks bool) {
		s.grant("amber", teamTerms{guaranteed: either[int32](breaks, 3, 4)})
		s.start("amber-a", plain, "n0", "n1", "n2", "n3")
		s.submit("cobalt-b", 1, urgent)
		s.wait(2 * Grace)
	}},
	{EvictionLoop, "the victim's replacement takes the room", func(s *script, breaks bool) {
		s.grant("cobalt", teamTerms{guaranteed: 4})
		s.start("amber-a", plain, "n0")
		s.submit("cobalt-b", 4, plain)
		for i := range either(breaks, 2, 1) {
			s.evict(causeReclaimed, fmt.Sprint("amber-a-", i))
			s.addPods("amber-a", i+1, 1, plain)
			edit(s, fmt.Sprint("amber-a-", i+1), func(pod *corev1.Pod) { pod.Spec.NodeName = "n0" })
		}
	}},
	{EvictionLoop, "two gangs evict each other, and no Team is edited between", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0")
		s.submit("cobalt-b", 1, plain)
		names := []string{"amber-a", "cobalt-b"}
		for i := range 5 {
			if !breaks {
				s.grant("amber", teamTerms{guaranteed: int32(i % 2)})
			}
			s.evict(causeReclaimed, fmt.Sprint(names[i%2], "-", i/2))
			s.addPods(names[i%2], i/2+1, 1, plain)
			edit(s, fmt.Sprint(names[(i+1)%2], "-", (i+1)/2), func(pod *corev1.Pod) { pod.Spec.NodeName = "n0" })
		}
	}},
	{Idle, "the ceiling has room", func(s *script, breaks bool) {
		s.grant("amber", teamTerms{max: either[int32](breaks, 3, 2)})
		s.start("amber-a", plain, "n0", "n1")
		s.submit("amber-b", 1, plain)
		s.wait(2 * Grace)
	}},
	{Idle, "the gang that would age is at its ceiling", func(s *script, breaks bool) {
		s.grant("amber", teamTerms{max: either[int32](breaks, 3, 5)})
		s.start("amber-a", promises, "n0")
		s.submit("amber-b", 4, plain)
		s.submit("cobalt-c", 1, plain)
		s.wait(2 * Grace)
	}},
	{Idle, "the gang ahead of it could never be under the ceiling", func(s *script, breaks bool) {
		s.grant("amber", teamTerms{max: 2})
		s.start("amber-a", promises, "n0")
		s.submit("amber-b", either[int32](breaks, 3, 2), plain)
		s.submit("amber-c", 1, plain)
		s.wait(2 * Grace)
	}},
	{Idle, "the lower priority that ages is over its guarantee", func(s *script, breaks bool) {
		s.grant("amber", teamTerms{guaranteed: either[int32](breaks, 3, 4), reclaimAfter: -1})
		s.start("cobalt-a", promises, "n0")
		s.submit("amber-b", 4, plain)
		s.submit("cobalt-c", 1, urgent)
		s.wait(2 * Grace)
	}},
	{Idle, "the higher priority that ages is over its guarantee, and the gang within its own", func(s *script, breaks bool) {
		s.grant("cobalt", teamTerms{guaranteed: either[int32](breaks, 1, 0)})
		s.start("amber-a", submission{priority: urgent.priority, template: promises.template}, "n0")
		s.submit("amber-b", 4, urgent)
		s.submit("cobalt-c", 1, plain)
		s.wait(2 * Grace)
	}},
	{RoomLost, "a higher priority of another team takes guaranteed room", func(s *script, breaks bool) {
		s.grant("amber", teamTerms{guaranteed: either[int32](breaks, 2, 1)})
		s.start("amber-a", plain, "n0", "n1")
		s.fail("amber-a-1")
		s.wait(Repair + time.Second)
		s.start("cobalt-b", urgent, "n1")
	}},
	{NeverRuns, "the max has room for the gang", func(s *script, breaks bool) {
		s.grant("amber", teamTerms{max: either[int32](breaks, 4, 3)})
		s.submit("amber-a", 4, plain)
		s.Unblock(s.clock, s.clock.Add(stallTime))
	}},
	{AsksForNodes, "the team runs its max", func(s *script, breaks bool) {
		s.grant("amber", teamTerms{max: 1})
		s.start("amber-a", plain, "n0")
		s.submit("amber-b", 1, plain)
		s.tell("amber-b-0", either(breaks, corev1.PodReasonUnschedulable, reasonExceedsTeamMax))
		s.wait(2 * Grace)
	}},
	{AsksForNodes, "the max is for all nodes, and the gang is too large for those that there are", func(s *script, breaks bool) {
		s.note(s.clock, s.byName[key(&corev1.Node{}, "n2")], true)
		s.note(s.clock, s.byName[key(&corev1.Node{}, "n3")], true)
		s.grant("amber", teamTerms{max: 2, rack: either(breaks, "", "0")})
		s.submit("amber-a", 3, plain)
		s.tell("amber-a-0", corev1.PodReasonUnschedulable)
		s.wait(2 * Grace)
	}},
	{WrongCeiling, "only nodes are lacking", func(s *script, breaks bool) {
		s.grant("amber", teamTerms{max: either[int32](breaks, 5, 4)})
		s.submit("amber-a", 5, plain)
		s.tell("amber-a-0", reasonExceedsTeamMax)
		s.wait(2 * Grace)
	}},
	{WrongGuarantee, "a gang says Within", func(s *script, breaks bool) {
		s.grant("amber", teamTerms{guaranteed: either[int32](breaks, 1, 2)})
		s.start("amber-a", plain, "n0", "n1")
		s.publish("amber-a", func(status *schedulingv1alpha1.SchedulerStatus) {
			status.Guarantee = schedulingv1alpha1.GuaranteeWithin
		})
		s.wait(2 * Grace)
	}},
	{WrongGuarantee, "a gang that waits says Over, and the quota has room for its placeholder", func(s *script, breaks bool) {
		s.grant("amber", teamTerms{guaranteed: 2})
		s.limit(either(breaks, "2", "1"))
		s.submit("amber-b", 1, plain)
		edit(s, "amber-b", func(job *batchv1.Job) {
			job.Spec.Template.Labels = map[string]string{schedulingv1alpha1.PodGroupLabel: "amber-b"}
		})
		edit(s, "amber-b", func(group *schedulingv1alpha1.PodGroup) {
			group.Spec.MinMember = 2
			group.Spec.Placeholder = &schedulingv1alpha1.Placeholder{}
		})
		s.publish("amber-b", func(status *schedulingv1alpha1.SchedulerStatus) { status.Guarantee = schedulingv1alpha1.GuaranteeOver })
		s.wait(2 * Grace)
	}},
	{WrongGuarantee, "a gang says Over", func(s *script, breaks bool) {
		s.grant("amber", teamTerms{guaranteed: 2, rack: "0"})
		s.start("amber-a", plain, "n0", either(breaks, "n1", "n2"))
		s.publish("amber-a", func(status *schedulingv1alpha1.SchedulerStatus) { status.Guarantee = schedulingv1alpha1.GuaranteeOver })
		s.wait(2 * Grace)
	}},
}
