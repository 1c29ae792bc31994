package queue_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/report"
)

var unschedulable = marked(report.PodStatus{Diagnosis: gang.Diagnosis{Reason: "Unschedulable", Message: "no room"}})

func TestGangThatStartsAtOnceIsToldNothing(t *testing.T) {
	s := newScript(t, "{}")
	s.add("a", 1)
	s.wait(time.Second)
	s.told()
	s.job("a", 2)
	s.remove("a2")
	s.fail(s.begin("a"))
	s.wait(900 * time.Millisecond)
	s.told()
	s.Wake(refusedByRoom, judged(plan.Now))
	s.release("a")
	s.wait(time.Hour)
	s.told()
	expect(t, "stored reports", len(s.stored.reports), 0)
}

func TestGroupThatStartsAtOnceHasNoEvent(t *testing.T) {
	s := newScript(t, "{}")
	s.podGroup("a", spec{MinMember: 2})
	s.add("a", 1)
	s.wait(time.Minute)
	s.events()
	s.add("a", 1)
	s.start("a", false)
	s.wait(time.Hour)
	s.events()
}

func TestGroupHasOneEventForEachTurnOfItsWait(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 60}")
	s.job("a", 2)
	retry := func() {
		s.Wake(refusedByRoom, judged(plan.Now))
		s.fail(s.begin("a"))
		s.wait(30 * time.Second)
	}
	for _, want := range [][]string{{"a Unschedulable"}, nil, {"a Reserving"}, nil} {
		retry()
		s.events(want...)
	}
	s.restart()
	retry()
	s.events()
	s.Wake(refusedByRoom, judged(plan.Now))
	s.start("a", false)
	s.events("a Scheduled")
	s.Evictions.ForPlainPod(urgent, []*corev1.Pod{s.pods["a0"], s.pods["a1"]}, s.now)
	s.events("a Preempted")
}

func TestWaitingGangIsToldOnceAndThenOnlyItsStatusHasTheNumbers(t *testing.T) {
	s := newScript(t, "{}")
	s.job("a", 2)
	s.fail(s.begin("a"))
	s.wait(time.Second)
	s.told("a0 Unschedulable/Unschedulable/", "a1 Unschedulable/Unschedulable/")
	expect(t, "unschedulable gangs", s.Waiting()["Unschedulable"], 1)

	s.edit("a0", unschedulable)
	s.Wake(refusedByRoom, judged(plan.Now))
	s.begin("a").Refuse(&plan.Decision{Refusal: plan.Refusal{Message: "1 of 2 fit"}}, s.now)
	s.wait(4 * time.Second)
	expect(t, "message", s.status("a").Message, "no room")
	s.wait(time.Second)
	s.told()
	expect(t, "message", s.status("a").Message, "1 of 2 fit")

	s.add("a", 1, gated)
	s.begin("a").Refuse(&plan.Decision{Refusal: plan.Refusal{Message: "1 of 2 fit"}}, s.now)
	s.wait(time.Minute)
	effects := s.effects()
	expect(t, "writes while nothing changes", len(effects.Notices)+len(effects.Reports), 0)
}

func TestIncompleteGangIsReportedWhenItsMembersStopArrivingOrAfterHalfAMinute(t *testing.T) {
	s := newScript(t, "{}")
	s.add("a", 1)
	s.wait(2 * time.Second)
	s.told("a0 PodGroupNotFound//")
	s.podGroup("a", spec{MinMember: 100})
	for range 30 {
		s.told()
		s.add("a", 1, gated)
		s.wait(time.Second)
	}
	s.told("a0 WaitingForMembers//")
}

func TestRestartedSchedulerDoesNotRepeatItself(t *testing.T) {
	s := newScript(t, "{}")
	s.job("a", 2, unschedulable)
	s.fail(s.begin("a"))
	s.wait(time.Minute)
	s.told()
}

func TestAutoscalersSeeEveryMemberOfAGangThatGathers(t *testing.T) {
	s := newScript(t, "{mode: NonStrict}")
	s.job("a", 2)
	s.fail(s.begin("a"))
	s.wait(time.Second)
	s.told("a0 Reserving/Unschedulable/", "a1 Reserving/Unschedulable/")
	s.podGroup("a", spec{MinMember: 3})
	s.wait(2 * time.Second)
	s.told("a0 WaitingForMembers/WaitingForMembers/", "a1 WaitingForMembers/WaitingForMembers/")
	s.podGroup("a", spec{MinMember: math.MaxInt32})
	s.wait(2 * time.Second)
	s.told("a0 Unschedulable/GangTooLarge/", "a1 Unschedulable/GangTooLarge/")
}

func TestMembersAreNominatedOnlyWhileTheirVictimsLeave(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 0}")
	s.run("v", 1)
	s.job("a", 2, priority(1))
	s.fail(s.begin("a"))
	s.wait(time.Second)
	s.told("a0 Reserving/Unschedulable/", "a1 Reserving/Unschedulable/")
	s.Wake(refusedByRoom, judged(plan.Now))
	s.fail(s.begin("a"), "v0")
	s.wait(5 * time.Second)
	s.told("a0 /Reserving/n0", "a1 /Reserving/n1")
}

func TestAutoscalersSeeARefusedMemberThatHasLostItsRoom(t *testing.T) {
	s := refused(t)
	s.wait(time.Second)
	s.told("a0 Reserving/Reserving/")
	s.fail(s.begin("x"))
	s.wait(time.Second)
	s.told("a0 Unschedulable/Unschedulable/")
}

func TestPodStatusThatOthersWroteIsCorrected(t *testing.T) {
	for name, write := range map[string]podOption{
		"condition":  unschedulable,
		"nomination": func(p *corev1.Pod) { p.Status.NominatedNodeName = "n0" },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, "{}")
			s.add("a", 1)
			s.wait(time.Minute)
			s.told("a0 PodGroupNotFound//")
			s.edit("a0", write)
			s.wait(time.Minute)
			s.told("a0 /PodGroupNotFound/")
		})
	}
}

// heldNodes returns what the status of the PodGroup a says about the nodes that it holds.
func (s *script) heldNodes() string {
	status := s.status("a")
	return fmt.Sprint(status.HeldNodeCount, status.HeldNodes)
}

func TestHeldNodesAreListedAndAMoveAloneIsWrittenSeldom(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 0}")
	s.job("a", 3, withGPUs(2))
	holdOn := func(nodes ...string) {
		s.Wake(refusedByRoom, judged(plan.Now))
		attempt := s.begin("a")
		slots := slotsOf(attempt, 0)
		for i := range slots {
			slots[i].Node = nodes[i]
		}
		refusal := plan.Refusal{Message: "no room", Wakeup: plan.Wakeup{RefusedBy: []string{refusedByRoom}}}
		attempt.Refuse(&plan.Decision{Action: plan.Hold, Slots: slots, Ageing: &plan.Ageing{Terms: &hold.Terms{}}, Refusal: refusal}, s.now)
	}
	const first = "2 [{n1 map[nvidia.com/gpu:2] map[]} {n2 map[nvidia.com/gpu:4] map[]}]"
	holdOn("n2", "n1", "n2")
	s.wait(time.Second)
	expect(t, "held nodes", s.heldNodes(), first)
	for i := range 5 {
		holdOn("n2", fmt.Sprint("n", i+3), "n2")
		s.wait(5 * time.Second)
		expect(t, "held nodes soon after a move", s.heldNodes(), first)
	}
	s.wait(5 * time.Second)
	expect(t, "held nodes", s.heldNodes(), "2 [{n2 map[nvidia.com/gpu:4] map[]} {n7 map[nvidia.com/gpu:2] map[]}]")

	s.restart()
	s.holds()
	s.start("a", false)
	s.wait(time.Second)
	expect(t, "held nodes after the start", s.heldNodes(), "0 []")
}

func TestHeldNodesAreCountedBeyondThoseThatAreListed(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 0}")
	s.job("a", 300)
	s.fail(s.begin("a"))
	s.wait(time.Second)
	status := s.status("a")
	expect(t, "counted", status.HeldNodeCount, 300)
	expect(t, "listed", len(status.HeldNodes), 256)
}

func TestReportIsSentAgainOnlyIfSomebodyElseHasOverwrittenIt(t *testing.T) {
	s := newScript(t, "{}")
	s.job("a", 2)
	s.fail(s.begin("a"))
	s.wait(time.Second)
	reported := s.status("a")
	id := gang.ID{Ref: podGroupRef("a"), UID: "a"}
	other := reported.DeepCopy()
	other.Message = "something else"
	reportsAfter := func(before, after *schedulingv1alpha1.SchedulerStatus) []report.Report {
		s.loop.Reporter.StatusChanged(id, before, after, s.now)
		s.now = s.now.Add(5 * time.Second)
		return s.effects().Reports
	}

	expect(t, "reports after the scheduler's own write", len(reportsAfter(other, &reported)), 0)
	for _, overwritten := range []*schedulingv1alpha1.SchedulerStatus{other, nil} {
		reports := reportsAfter(&reported, overwritten)
		if len(reports) != 1 || reports[0].Status.Message != reported.Message {
			t.Errorf("after %+v, got the reports %+v", overwritten, reports)
		}
	}
}
