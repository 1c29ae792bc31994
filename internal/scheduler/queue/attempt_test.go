package queue_test

import (
	"runtime"
	"testing"
	"time"
	"weak"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

func TestStrictGangSleepsUntilSomethingCanHelp(t *testing.T) {
	s := newScript(t, "{}")
	s.job("a", 2)
	s.fail(s.begin("a"))
	s.holds()
	s.Wake("taints", judged(plan.Now))
	s.Wake(refusedByRoom, judged(plan.Never))
	s.edit("a0", func(p *corev1.Pod) { p.Status.Message = "status only" })
	s.wait(299 * time.Second)
	s.noAttempt()
	s.Wake(refusedByRoom, judged(plan.Now))
	s.begin("a")
}

func TestOnlyTheFrontOfTheLineIsPlannedToReword(t *testing.T) {
	s := newLine(t, 200)
	for range 10 {
		s.noAttempt()
		s.Wake(refusedByRoom, judged(plan.Later))
		s.wait(500 * time.Millisecond)
	}
	expect(t, "attempts", s.failAll(), 20)
}

func TestAGangThatIsWokenInTurnSleepsOnIfTheRoomHasGone(t *testing.T) {
	for name, tc := range map[string]struct {
		meanwhile func(*script)
		tried     bool
	}{
		"nothing else happens":     {func(*script) {}, false},
		"more room comes and goes": {func(s *script) { s.Wake(refusedByRoom, judged(plan.InTurn)) }, false},
		"another event could help": {func(s *script) { s.Wake(refusedByRoom, judged(plan.Now)) }, true},
		"the gang changes":         {func(s *script) { s.add("a", 1) }, true},
		"its sleep runs out":       {func(s *script) { s.now = s.now.Add(5 * time.Minute) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, "{}")
			filter := &scriptedFilter{blocked: true}
			s.job("a", 1)
			s.begin("a").Refuse(&plan.Decision{Refusal: plan.Refusal{Wakeup: plan.Wakeup{RefusedBy: []string{refusedByRoom}, Filter: filter}}}, s.now)
			s.Wake(refusedByRoom, judged(plan.InTurn))
			tc.meanwhile(s)
			attempt := s.Begin(s.now)
			if attempt == nil {
				attempt = s.Begin(s.now)
			}
			expect(t, "tried", attempt != nil, tc.tried)
			if !tc.tried {
				filter.blocked = false
				s.noAttempt()
				s.Wake(refusedByRoom, judged(plan.InTurn))
				s.begin("a")
			}
		})
	}
}

func TestAgeRunsFromTheQuorum(t *testing.T) {
	s := newScript(t, "{}")
	s.podGroup("a", spec{MinMember: 2})
	s.add("a", 1)
	s.podGroup("c", spec{GangGroup: &schedulingv1alpha1.GangGroupReference{Name: "x"}})
	s.add("c", 1)
	s.wait(time.Second)
	s.job("b", 1)
	s.wait(time.Second)
	s.add("a", 1)
	s.wait(time.Second)
	s.gangGroup("c")
	for _, name := range []string{"b", "a", "x"} {
		s.fail(s.begin(name))
	}
}

func TestQueuedGangMovesUpWithItsKey(t *testing.T) {
	s := newScript(t, "{}")
	s.job("a", 1, priority(1))
	s.job("b", 1)
	s.add("b", 1, priority(2))
	s.remove("b0")
	s.begin("b")
}

func TestAdoptedRetryIsNotHeldUp(t *testing.T) {
	s := newScript(t, "{}")
	s.job("a", 2, ownedBy("job"), succeeded)
	s.add("a", 1)
	s.noAttempt()
	s.edit("a2", ownedBy("job"))
	s.begin("a")
}

func TestGangThatChangesDuringItsCommitIsNotReleased(t *testing.T) {
	for name, change := range map[string]func(*script){
		"member deleted":    func(s *script) { s.remove("a2") },
		"member unreserved": func(s *script) { s.Binds.Unreserved("a2", s.now) },
		"member relabelled": func(s *script) { s.edit("a2", inGroup("b")) },
		"group deleted":     func(s *script) { s.Gangs.Set(s.catalog.SetPodGroup(podGroupRef("a"), nil), s.now) },
		"group listed":      func(s *script) { s.gangGroup("a", "b") },
		"minMember raised":  func(s *script) { s.podGroup("a", spec{MinMember: 3}) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, "{}")
			// The members of an earlier run must not make up for what is missing.
			s.job("a", 2, succeeded)
			s.add("a", 2)
			attempt := s.commit("a")
			change(s)
			expect(t, "released", attempt.Release(s.now), false)
		})
	}
}

func TestAbortedGangWaitsForItsMembersAndItsBackoff(t *testing.T) {
	s := newScript(t, "{}")
	s.job("a", 1)
	for _, backoff := range []time.Duration{125, 250, 500, 1000, 2000, 4000, 8000, 8000} {
		s.commit("a").Abort("aborted", s.now)
		expect(t, "taken for a failed bind", s.refuse("a0"), false)
		s.wait((backoff - 1) * time.Millisecond)
		s.noAttempt()
		s.wait(time.Millisecond)
	}
	s.commit("a").Abort("aborted", s.now)
	s.wait(time.Hour)
	s.noAttempt()
	s.refuse("a0")
	s.begin("a")
}

func TestRelabelledMemberIsNotPlacedWhileItsBindIsUnderWay(t *testing.T) {
	s := newScript(t, "{}")
	s.podGroup("b", spec{})
	s.job("a", 1)
	s.release("a")
	s.edit("a0", inGroup("b"))
	s.noAttempt()
	s.refuse("a0")
	s.begin("b")
}

func TestMinResourcesAreNotCheckedForARetry(t *testing.T) {
	s := newScript(t, "{}")
	for _, name := range []string{"a", "b"} {
		s.podGroup(name, spec{MinResources: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("3")}})
		s.add(name, 1)
	}
	s.gangGroup("a", "b")
	attempt := s.begin("x")
	expect(t, "CPUs", attempt.MinResources.Cpu().Value(), 6)
	s.fail(attempt)
	s.edit("a0", onNode("n0"))
	expect(t, "resources of a retry", len(s.begin("x").MinResources), 0)
}

func TestBoundMembersPinTheTopology(t *testing.T) {
	s := newScript(t, "{}")
	s.podGroup("a", spec{MinMember: 2, Topology: &schedulingv1alpha1.Topology{Required: "rack"}})
	s.add("a", 1, onNode("n7"))
	s.add("a", 1)
	part := s.begin("a").Root
	expect(t, "key", part.Topology.Required, "rack")
	expect(t, "bound members", len(part.Bound), 1)
	expect(t, "node", part.Bound[0].Node, "n7")
}

func TestPlanThatIsOvertakenEvictsNobody(t *testing.T) {
	s := newScript(t, "{}")
	s.run("v", 1)
	s.job("a", 2, priority(1))
	attempt := s.begin("a")
	s.remove("a1")
	s.fail(attempt, "v0")
	expect(t, "evicted pods", len(s.Occupants().Evicted), 0)
	s.holds()
}

func TestPlannerChoosesVictimsOnlyAmongLowerGangsAndEvictions(t *testing.T) {
	s := newScript(t, "{}")
	s.add("missing", 1, onNode("n0"))
	expect(t, "in a gang without a PodGroup", s.Pods.InGang("missing0"), false)
	expect(t, "at stake without a gang", s.Occupants().MatterTo(rights.ByPriority{Preempts: true, Priority: 1}), false)
	s.Evictions.ForPlainPod(urgent, []*corev1.Pod{s.pods["missing0"]}, s.now)
	expect(t, "at stake during an eviction", s.Occupants().MatterTo(rights.ByPriority{Preempts: true, Priority: 1}), true)
	s.edit("missing0", succeeded)
	s.run("a", 1, priority(1))
	s.add("missing", 1, onNode("n0"))
	expect(t, "at stake for an equal, after the victim has ended", s.Occupants().MatterTo(rights.ByPriority{Preempts: true, Priority: 1}), false)
	expect(t, "at stake for a higher pod", s.Occupants().MatterTo(rights.ByPriority{Preempts: true, Priority: 2}), true)
}

func TestPreemptorWakesWhenARunningGangsMinimumChanges(t *testing.T) {
	s := newScript(t, "{}")
	s.run("low", 2)
	s.job("a", 1, func(p *corev1.Pod) { p.Spec.Priority = new(int32(100)) })
	s.fail(s.begin("a"))
	s.noAttempt()
	s.podGroup("low", spec{MinMember: 1})
	s.begin("a")
}

func TestASleepingGangIsTriedAgainAfterFiveMinutes(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: -1}")
	s.job("a", 1)
	for range 2 {
		s.fail(s.begin("a"))
		s.wait(5*time.Minute - time.Millisecond)
		s.noAttempt()
		s.wait(time.Millisecond)
	}
	s.begin("a")
}

func TestAGangPassesThroughNamedPhases(t *testing.T) {
	s := newScript(t, "{}")
	s.job("a", 2)
	s.fail(s.begin("a"))
	s.Wake(refusedByRoom, judged(plan.Now))
	s.commit("a").Abort("aborted", s.now)
	s.refuse("a0")
	s.refuse("a1")
	s.wait(time.Second)
	s.release("a")
	var phases []string
	for _, transition := range s.effects().Transitions {
		phases = append(phases, transition.To.String())
	}
	expectAll(t, "phases", phases, "AwaitingMembers", "Queued", "Attempting", "Sleeping", "Queued", "Attempting",
		"AwaitingReturn", "BackingOff", "Queued", "Attempting", "Idle")
}

func TestARunningGangLetsGoOfItsMembersPendingVersions(t *testing.T) {
	s := newScript(t, "{}")
	s.job("a", 2)
	attempt := s.commit("a")
	request := weak.Make(attempt.Root)
	expect(t, "released", attempt.Release(s.now), true)
	runtime.GC()
	expect(t, "the request is kept", request.Value() != nil, false)
	runtime.KeepAlive(s)
}
