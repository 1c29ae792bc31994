package observer

import (
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

var (
	plain    = submission{}
	urgent   = submission{priority: 100}
	promises = submission{template: lockstepv1alpha1.GangTemplateSpec{ExpectedRunSeconds: new(int32(20))}}
	oneRack  = submission{template: lockstepv1alpha1.GangTemplateSpec{Topology: &schedulingv1alpha1.Topology{Required: RackLabel}}}
	inPairs  = submission{template: lockstepv1alpha1.GangTemplateSpec{
		Topology: &schedulingv1alpha1.Topology{Segments: &schedulingv1alpha1.Segments{Size: 2, Required: RackLabel}},
	}}
	agesAtOnce   = submission{template: lockstepv1alpha1.GangTemplateSpec{Policy: schedulingv1alpha1.Policy{ReserveAfterSeconds: new(int32(0))}}}
	patient      = submission{preemption: new(corev1.PreemptNever)}
	deletesGroup = submission{template: lockstepv1alpha1.GangTemplateSpec{
		Policy: schedulingv1alpha1.Policy{MemberLossPolicy: schedulingv1alpha1.MemberLossDeleteGroup},
	}}
)

func either[T any](breaks bool, wrong, right T) T {
	if breaks {
		return wrong
	}
	return right
}

// ruleCase is played twice. It differs in one thing, which breaks the rule or keeps it.
type ruleCase struct {
	rule Rule
	name string
	play func(s *script, breaks bool)
}

var cases = []ruleCase{
	{Overcommitted, "two pods have one GPU", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0", either(breaks, "n0", "n1"))
	}},
	{Overcommitted, "a bind is seen just before the end of the pod that had the GPU, also after a gap in the watch", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0")
		s.submit("amber-b", 1, plain)
		s.outages.Note(s.clock, s.clock.Add(either(breaks, 0, Grace)))
		s.bind("amber-b", "n0")
		s.fail("amber-a-0")
	}},
	{StartedInPart, "the rest has no room", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0", "n1")
		s.submit("amber-b", either[int32](breaks, 3, 2), plain)
		s.bind("amber-b", "n2")
	}},
	{StartedInPart, "a lost segment comes back in a rack with one slot", func(s *script, breaks bool) {
		s.submit("amber-a", 2, inPairs)
		s.start("amber-b", plain, "n0")
		s.bind("amber-a", either(breaks, "n1", "n2"))
	}},
	{StartedInPart, "a Job that was scaled down keeps two ranks of one segment, or one of each", func(s *script, breaks bool) {
		s.start("amber-b", plain, "n0", "n2")
		s.submit("amber-a", 3, inPairs)
		edit(s, "amber-a", func(job *batchv1.Job) { job.Spec.Parallelism = new(int32(2)) })
		s.remove(either(breaks, "amber-a-2", "amber-a-0"))
		edit(s, "amber-a-1", func(pod *corev1.Pod) { pod.Spec.NodeName = "n1" })
	}},
	{TopologyBroken, "a gang spans two racks", func(s *script, breaks bool) {
		s.start("amber-a", oneRack, "n0", either(breaks, "n2", "n1"))
	}},
	{Idle, "the only other waiter could never fit", func(s *script, breaks bool) {
		s.start("amber-a", promises, "n0")
		s.submit("amber-b", either[int32](breaks, 5, 4), plain)
		s.submit("amber-c", 1, plain)
		s.wait(2 * Grace)
	}},
	{Idle, "a gang ages behind an endless job for longer than its patience", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0")
		s.submit("amber-b", 4, plain)
		s.submit("amber-c", 1, plain)
		s.wait(ReserveAfter + MaxHold + either(breaks, Grace+time.Second, 0))
	}},
	{Idle, "the wait is not during an outage", func(s *script, breaks bool) {
		s.outages.Note(s.clock, s.clock.Add(either(breaks, 0, 2*Grace)))
		s.submit("amber-a", 1, plain)
		s.wait(2 * Grace)
	}},
	{WaitsForGrowth, "a Job that has grown beyond the pool loses a pod", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0", "n1")
		edit(s, "amber-a", func(job *batchv1.Job) {
			job.Spec = batchv1.JobSpec{Parallelism: new(int32(6)), Completions: new(int32(6)), Suspend: new(false)}
		})
		s.put(newPod("amber-a-2"))
		s.remove(either(breaks, []string{"amber-a-1"}, nil)...)
		s.wait(2 * Grace)
	}},
	{NotPreempting, "lower priorities fill the pool", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0", "n1", "n2", "n3")
		s.submit("amber-b", 1, either(breaks, urgent, plain))
		s.wait(2 * Grace)
	}},
	{Deadlock, "two gangs have lost a node each", func(s *script, breaks bool) {
		for name, nodes := range map[string][]string{"amber-a": {"n0", "n1"}, "amber-b": {"n2", "n3"}} {
			s.start(name, plain, nodes...)
			s.note(s.clock, s.byName[key(&corev1.Node{}, nodes[1])], true)
			s.remove(name + "-1")
			s.put(newPod(name + "-again"))
		}
		s.wait(MaxHold + either(breaks, Grace+time.Second, 0))
	}},
	{Overtaken, "a latecomer without an end starts in the room of a gang that ages", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0")
		s.submit("amber-b", 4, plain)
		s.wait(ReserveAfter + calmLag + time.Second)
		s.start("amber-c", either(breaks, plain, promises), "n1")
	}},
	{Overtaken, "no later gang began to hold the room first", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0")
		s.submit("amber-b", 4, plain)
		s.wait(2 * watchSkew)
		s.submit("amber-c", 1, either(breaks, plain, agesAtOnce))
		s.wait(ReserveAfter + calmLag)
		s.bind("amber-c", "n1")
	}},
	{RoomLost, "an equal takes a failed member's room during the Job's backoff", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0", "n1")
		s.fail("amber-a-1")
		s.wait(Repair + time.Second)
		s.start("amber-b", either(breaks, plain, urgent), "n1")
	}},
	{RoomLost, "the rest of the gang has not reached its limit", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0", "n1")
		s.fail("amber-a-1")
		s.wait(Repair)
		edit(s, "amber-a-0", func(pod *corev1.Pod) {
			pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: either(breaks, "", "DeadlineExceeded")}
		})
		s.start("amber-b", plain, "n1")
	}},
	{EvictedUnjustly, "for an equal", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0")
		s.submit("amber-b", 4, either(breaks, plain, urgent))
		s.evict(causePreempted, "amber-a-0")
	}},
	{EvictedUnjustly, "a borrower before its promise is due", func(s *script, breaks bool) {
		s.submit("amber-b", 4, plain)
		s.start("amber-a", promises, "n0")
		s.event("amber-a", reasonBorrowing)
		s.wait(either(breaks, 0, 11*time.Second))
		s.evict(causeOverstayed, "amber-a-0")
	}},
	{EvictedUnjustly, "a gang that has been unable to run for too short a time", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0")
		s.submit("amber-b", 4, plain)
		s.wait(either(breaks, 0, MaxHold))
		s.evict(causeNeverRan, "amber-a-0")
	}},
	{EvictedInVain, "the preemptor could never fit", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0")
		s.submit("amber-b", either[int32](breaks, 5, 4), urgent)
		s.evict(causePreempted, "amber-a-0")
	}},
	{EvictedInVain, "the other victim has gone with its node meanwhile", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0", "n1")
		s.submit("amber-b", 4, urgent)
		s.wait(time.Second)
		edit(s, "n0", func(node *corev1.Node) { node.Spec.Unschedulable = true })
		s.fail("amber-a-0")
		s.wait(either(breaks, 2*calmLag, time.Second))
		s.evict(causePreempted, "amber-a-1")
	}},
	{EvictedTooMuch, "a gang of three goes for one pod", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0", "n1", "n2")
		s.start("amber-b", plain, "n3")
		s.submit("amber-c", 1, urgent)
		s.evict(causePreempted, either(breaks, []string{"amber-a-0", "amber-a-1", "amber-a-2"}, []string{"amber-b-0"})...)
	}},
	{EvictedInPart, "one of two runs on", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0", "n1")
		s.submit("amber-b", 3, urgent)
		s.evict(causePreempted, either(breaks, []string{"amber-a-0"}, []string{"amber-a-0", "amber-a-1"})...)
		s.wait(2 * Grace)
	}},
	{EvictedAsSurplus, "rank 0 goes and rank 1 stays", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0", "n1")
		edit(s, "amber-a", func(group *schedulingv1alpha1.PodGroup) { group.Spec.MinMember = 1 })
		edit(s, "amber-a", func(job *batchv1.Job) {
			job.Spec.Template.Labels = map[string]string{schedulingv1alpha1.PodGroupLabel: "amber-a"}
		})
		s.submit("amber-b", 3, urgent)
		s.evict(causePreempted, either(breaks, "amber-a-0", "amber-a-1"))
		s.wait(2 * Grace)
	}},
	{EvictedUntold, "the Job has no Event", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0")
		s.submit("amber-b", 4, urgent)
		s.event(either(breaks, "amber-b", "amber-a"), causePreempted)
		s.mark(causePreempted, "amber-a-0")
		s.remove("amber-a-0")
		s.wait(2 * Grace)
	}},
	{EvictionCounted, "the Job counts a victim as failed", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0", "n1")
		s.fail("amber-a-0")
		s.evict(causePreempted, "amber-a-1")
		edit(s, "amber-a", func(job *batchv1.Job) { job.Status.Failed = either[int32](breaks, 2, 1) })
	}},
	{GroupDeletedEarly, "it acts before a replacement could exist", func(s *script, breaks bool) {
		s.start("amber-a", deletesGroup, "n0", "n1")
		s.fail("amber-a-1")
		s.wait(Repair + either(breaks, 0, jobBackoff))
		s.deletions = []Deletion{{At: s.clock, Pod: "amber-a-0", ByController: true}}
		s.remove("amber-a-0")
	}},
	{DeletionCounted, "the Job counts a deleted member as a success", func(s *script, breaks bool) {
		s.start("amber-a", deletesGroup, "n0", "n1")
		s.deletions = []Deletion{{At: s.clock, Pod: "amber-a-0", ByController: true}}
		s.remove("amber-a-0")
		edit(s, "amber-a", func(job *batchv1.Job) { job.Status.Succeeded = either[int32](breaks, 1, 0) })
	}},
	{DeletedUnjustly, "the scheduler gives no cause", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0")
		s.mark(either(breaks, "", causePreempted), "amber-a-0")
		s.deletions = []Deletion{{At: s.clock, Pod: "amber-a-0"}}
		s.remove("amber-a-0")
	}},
	{NeverRuns, "a gang waits on the empty pool", func(s *script, breaks bool) {
		s.submit("amber-a", either[int32](breaks, 4, 5), plain)
		s.Unblock(s.clock, s.clock.Add(stallTime))
	}},
	{QuotaSplit, "two Jobs have two of their three pods each", func(s *script, breaks bool) {
		s.limit(either(breaks, "4", "6"))
		for _, name := range []string{"amber-a", "amber-b"} {
			s.submit(name, 2, plain)
			edit(s, name, func(job *batchv1.Job) {
				job.Spec = batchv1.JobSpec{Parallelism: new(int32(3)), Completions: new(int32(3)), Suspend: new(false)}
			})
		}
		s.Unblock(s.clock, s.clock.Add(stallTime))
	}},
	{RolloutStuck, "a new pod waits beside free nodes", func(s *script, breaks bool) {
		s.deploy("amber-a", either(breaks, []string{"n0"}, []string{"n0", "n1", "n2", "n3"})...)
		s.Unblock(s.clock, s.clock.Add(stallTime))
	}},
	{NominatedInVain, "nothing leaves", func(s *script, breaks bool) {
		s.submit("amber-a", 5, plain)
		edit(s, "amber-a-0", func(pod *corev1.Pod) { pod.Status.NominatedNodeName = either(breaks, "n0", "") })
		s.wait(2 * Grace)
	}},
	{BeyondQuota, "a repair needs more than is left", func(s *script, breaks bool) {
		s.limit(either(breaks, "1", "2"))
		s.start("amber-a", plain, "n0")
		s.publish("amber-a", func(status *schedulingv1alpha1.SchedulerStatus) {
			status.Repairs = make([]schedulingv1alpha1.RepairHold, 1)
		})
		s.wait(2 * Grace)
	}},
	{WrongDevices, "a pod has a device of another node", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0")
		claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "amber-a-0"}}
		claim.OwnerReferences = []metav1.OwnerReference{{UID: s.livesOf("amber-a")[0].pod.UID, Controller: new(true)}}
		claim.Status.Allocation = &resourcev1.AllocationResult{}
		claim.Status.Allocation.Devices.Results = []resourcev1.DeviceRequestAllocationResult{{Pool: either(breaks, "n1", "n0")}}
		s.put(claim)
		s.wait(2 * Grace)
	}},
	{WrongStatus, "a group counts a member that does not run", func(s *script, breaks bool) {
		s.start("amber-a", plain, "n0")
		edit(s, "amber-a", func(group *schedulingv1alpha1.PodGroup) { group.Status.Running = either[int32](breaks, 1, 0) })
		s.wait(2 * Grace)
	}},
	{WrongRuns, "a bind is in no run", func(s *script, breaks bool) {
		queued := metav1.NewTime(s.clock.Add(-time.Minute))
		start := metav1.NewTime(s.clock.Add(either(breaks, -time.Minute, 0)))
		s.start("amber-a", plain, "n0")
		edit(s, "amber-a", func(group *schedulingv1alpha1.PodGroup) {
			group.Status.Runs = []schedulingv1alpha1.Run{{QueuedTime: queued, StartTime: &start, LastBindTime: &start, Members: 1}}
		})
		s.wait(2 * Grace)
	}},
	{WrongRuns, "a run is queued before the last has ended", func(s *script, breaks bool) {
		s.submit("amber-a", 5, plain)
		end := metav1.NewTime(s.clock.Add(either(breaks, time.Second, 0)))
		edit(s, "amber-a", func(group *schedulingv1alpha1.PodGroup) {
			group.Status.Runs = []schedulingv1alpha1.Run{{EndTime: &end, Reason: schedulingv1alpha1.RunSuspended}, {QueuedTime: metav1.NewTime(s.clock)}}
		})
		s.wait(2 * Grace)
	}},
	{WrongRuns, "pods that replace pending ones have a run of their own", func(s *script, breaks bool) {
		s.submit("amber-a", 5, plain)
		end := metav1.NewTime(s.clock.Add(either(breaks, -time.Second, -time.Hour)))
		edit(s, "amber-a", func(group *schedulingv1alpha1.PodGroup) {
			group.Status.Runs = []schedulingv1alpha1.Run{{EndTime: &end, Reason: schedulingv1alpha1.RunDeleted}, {QueuedTime: metav1.NewTime(s.clock)}}
		})
		s.wait(2 * Grace)
	}},
	{WrongStop, "a suspended Job's group goes on", func(s *script, breaks bool) {
		s.submit("amber-a", 5, plain)
		edit(s, "amber-a", func(job *batchv1.Job) { job.Spec.Suspend = new(true) })
		if !breaks {
			s.stopGroup("amber-a", schedulingv1alpha1.PhaseSuspended)
		}
		s.wait(2 * Grace)
	}},
	{WrongStop, "a stopped group holds room", func(s *script, breaks bool) {
		s.submit("amber-a", 5, plain)
		edit(s, "amber-a", func(job *batchv1.Job) { job.Spec.Suspend = new(true) })
		s.stopGroup("amber-a", schedulingv1alpha1.PhaseSuspended)
		if breaks {
			s.publish("amber-a", func(status *schedulingv1alpha1.SchedulerStatus) { status.HeldNodeCount = 1 })
		}
		s.wait(2 * Grace)
	}},
	{WrongStop, "a Job that has ended loses its group", func(s *script, breaks bool) {
		s.submit("amber-a", 5, plain)
		edit(s, "amber-a", func(job *batchv1.Job) {
			job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue}}
		})
		s.stopGroup("amber-a", schedulingv1alpha1.PhaseFailed)
		s.note(s.clock, s.byName[key(&schedulingv1alpha1.PodGroup{}, "amber-a")], breaks)
		s.wait(2 * Grace)
	}},
	{WrongMessage, "a gang of the pool's size", func(s *script, breaks bool) {
		s.submit("amber-a", either[int32](breaks, 4, 5), plain)
		s.publish("amber-a", func(status *schedulingv1alpha1.SchedulerStatus) { status.Message = "it would not fit an empty cluster" })
		s.wait(2 * Grace)
	}},
	{NamesOtherTenants, "in a message", func(s *script, breaks bool) {
		s.submit("amber-a", 1, plain)
		s.publish("amber-a", func(status *schedulingv1alpha1.SchedulerStatus) {
			status.Message = either(breaks, "cobalt-b", "amber-b")
		})
	}},
}

func TestEachRuleTellsRightFromWrong(t *testing.T) {
	untested := slices.Clone(Rules)
	for _, c := range slices.Concat(cases, teamCases, calendarCases, overviewCases) {
		untested = slices.DeleteFunc(untested, func(rule Rule) bool { return rule == c.rule })
		t.Run(string(c.rule)+": "+c.name, func(t *testing.T) {
			for _, breaks := range []bool{true, false} {
				s := newScript()
				start := s.clock
				c.play(s, breaks)
				findings := append(s.Judge(s.clock), s.overviews.Judge([]*Record{s.Record}, start, s.clock)...)
				if found := slices.ContainsFunc(findings, func(f Finding) bool { return f.Rule == c.rule }); found != breaks {
					t.Errorf("the rule is broken: %t, but the findings are %v\n%s", breaks, findings, s.Transcript())
				}
			}
		})
	}
	if len(untested) > 0 {
		t.Errorf("these rules have no case: %v", untested)
	}
}

func TestShortOutagesCanLeaveNoTimeToJudge(t *testing.T) {
	s := newScript()
	end := s.clock.Add(10 * time.Minute)
	if share := s.outages.JudgedShare(s.clock, end); share != 1 {
		t.Errorf("with no outage, the share is %v", share)
	}
	for at := s.clock; at.Before(end); at = at.Add(Grace) {
		s.outages.Note(at, at.Add(2*time.Second))
	}
	if share := s.outages.JudgedShare(s.clock, end); share != 0 {
		t.Errorf("with an outage of 2 s in every 15, the share is %v", share)
	}
}
