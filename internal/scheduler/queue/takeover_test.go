package queue_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/report"
)

func TestDeadlinesOfHoldsSurviveARestart(t *testing.T) {
	replan := func(s *script) { s.fail(s.begin("a")) }
	for name, tc := range map[string]struct {
		begin, resume func(*script)
		hold          string
	}{
		"gathering": {hold: "gathering a0 n0", resume: replan, begin: func(s *script) {
			s.podGroup("a", spec{ScheduleTimeoutSeconds: new(int32(100)), Policy: policy{Mode: "NonStrict"}})
			s.add("a", 1)
			replan(s)
		}},
		"ageing": {hold: "ageing a0 n0", resume: replan, begin: func(s *script) {
			s.podGroup("a", spec{Policy: policy{ReserveAfterSeconds: new(int32(0))}})
			s.add("a", 1)
			replan(s)
		}},
		"preemption": {
			hold:   "preemption a0 n0",
			begin:  func(s *script) { s.run("v", 1); s.job("a", 1, priority(1)); s.fail(s.begin("a"), "v0") },
			resume: func(s *script) { s.fail(s.begin("a"), "v0") },
		},
		"bind": {
			hold:   "bind a0 n0",
			begin:  func(s *script) { s.job("a", 1); s.release("a"); s.refuse("a0") },
			resume: func(s *script) { s.release("a"); s.refuse("a0") },
		},
		"repair": {hold: "repair a0 n0", begin: func(s *script) { s.run("a", 2); s.remove("a0") }, resume: func(*script) {}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, "{maxHoldSeconds: 100, maxAgeingSeconds: 100, repairSeconds: 100}")
			tc.begin(s)
			s.wait(60 * time.Second)
			s.effects()
			s.restart()
			tc.resume(s)
			s.wait(39 * time.Second)
			s.holds(tc.hold)
			s.wait(time.Second)
			s.holds()
		})
	}
}

func TestAMemberThatFailsWhileNoSchedulerRunsHasItsRoomHeld(t *testing.T) {
	for name, size := range map[string]int{"one of two": 2, "the only one": 1} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, "{repairSeconds: 30}")
			s.run("a", size)
			s.wait(time.Minute)
			// The queue is not shown this.
			failed := s.pods["a0"].DeepCopy()
			failed.Status.Phase = corev1.PodFailed
			end := &corev1.ContainerStateTerminated{ExitCode: 1, FinishedAt: metav1.NewTime(s.now)}
			failed.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: end}}}
			s.pods["a0"] = failed
			s.wait(10 * time.Second)
			s.restart()
			s.wait(19 * time.Second)
			s.holds("repair a0 n0")
			s.wait(time.Second)
			s.holds()
		})
	}
}

func TestAPauseSurvivesARestart(t *testing.T) {
	s := newScript(t, "{mode: NonStrict}")
	s.job("a", 2)
	s.fail(s.begin("a"))
	s.wait(time.Minute)
	s.fail(s.begin("a"))
	s.wait(time.Second)
	s.effects()
	s.restart()
	expect(t, "gathers", s.begin("a").Gathers, false)
}

func TestAStoredDeadlineGivesNoMoreTimeThanANewHold(t *testing.T) {
	s := newScript(t, "{repairSeconds: 3000}")
	s.run("a", 2)
	s.remove("a0")
	s.wait(time.Second)
	s.effects()
	s.podGroup("a", spec{MinMember: 2, Policy: policy{RepairSeconds: new(int32(10))}})
	s.restart()
	s.holds("repair a0 n0")
	s.wait(10 * time.Second)
	s.holds()
}

func TestTheNextLeaderFinishesAnEviction(t *testing.T) {
	s := newScript(t, "{}")
	s.run("v", 3)
	s.Evictions.ForPlainPod(urgent, []*corev1.Pod{s.pods["v0"], s.pods["v1"], s.pods["v2"]}, s.now)
	expect(t, "gang whose status is stored first", s.effects().Evictions[0].Recorded["v0"], podGroupRef("v"))
	s.remove("v0")
	s.wait(5 * time.Second)
	s.add("v", 1, onNode("n0"))

	s.restart()
	eviction := s.effects().Evictions[0]
	expect(t, "preemptor", eviction.Preemptor, urgent)
	expectAll(t, "victims", []string{eviction.Victims[0].Name, eviction.Victims[len(eviction.Victims)-1].Name}, "v1", "v2")

	s.edit("v1", leaving)
	s.edit("v2", leaving)
	s.wait(time.Second)
	expect(t, "eviction is still stored", s.status("v").Eviction != nil, false)
}

func TestAnUnplaceableMemberIsTakenBackBeforeTheGangActs(t *testing.T) {
	for policy, want := range map[string]string{"DeleteGroup": "a2", "Keep": ""} {
		s := newScript(t, "memberLossPolicy: "+policy)
		retraction := func() *report.Report { return s.loop.Reporter.Retraction(podGroupRef("a")) }
		s.run("a", 2)
		s.remove("a0")
		s.add("a", 1)
		attempt := s.begin("a")
		expect(t, "has a retraction before any report", retraction() != nil, false)
		s.fail(attempt)
		s.wait(time.Second)
		expect(t, "unplaceable member", string(s.status("a").UnplaceableMember), want)

		s.restart()
		attempt = s.begin("a")
		expect(t, "has a retraction", retraction() != nil, want != "")
		if want == "" {
			continue
		}
		expect(t, "member in the retraction", retraction().Status.UnplaceableMember, "")
		attempt.Abort("the write failed", s.now)
		s.wait(time.Second)
		s.effects()
		attempt = s.begin("a")
		expect(t, "has a retraction until one is known to be stored", retraction() != nil, true)
		s.loop.Reporter.Retracted(retraction(), s.now)
		attempt.Requeue(s.now)
		expect(t, "has a retraction afterwards", retraction() != nil, false)
	}
}

func TestAReportThatWasLostIsSentAgain(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: -1}")
	s.job("a", 1)
	s.fail(s.begin("a"))
	s.wait(time.Second)
	s.effects()
	clear(s.stored.reports)
	s.wait(5 * time.Minute)
	s.fail(s.begin("a"))
	s.wait(time.Second)
	expect(t, "reason", s.status("a").Reason, "Unschedulable")

	s.Wake(refusedByRoom, judged(plan.Now))
	s.release("a")
	s.wait(time.Second)
	expect(t, "reason once it has started", s.status("a").Reason, "")
}

func TestARestartedSchedulerLearnsOfCleanedUpMembers(t *testing.T) {
	stored := gang.StoredRun{Run: gang.Run{Began: epoch, CleanedUp: 1}}
	for name, learn := range map[string]func(*script){
		"stored before it starts": func(s *script) { s.stored.runs[podGroupRef("a")] = stored; s.restart() },
		"stored afterwards": func(s *script) {
			s.restart()
			s.noAttempt()
			s.stored.runs[podGroupRef("a")] = stored
			s.Gangs.FollowRun(podGroupRef("a"), s.now)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, "{}")
			s.run("a", 3)
			s.edit("a0", succeeded)
			s.remove("a0")
			s.remove("a1")
			s.add("a", 1)
			learn(s)
			expect(t, "members to place", s.begin("a").Root.Size(), 1)
		})
	}
}

func TestPodGroupsThatAreListedBeforeTheirGangGroupRaiseNoMinimum(t *testing.T) {
	s := newScript(t, "{}")
	s.run("a", 1)
	s.job("b", 1)
	s.gangGroup("a", "b")
	s.Gangs.RestoreRuns(s.now)
	expect(t, "standing", s.begin("x").Key.Standing, order.PartlyBound)
}
