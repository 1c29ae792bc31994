package queue_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

func TestNonStrictGathersUntilItsTimeoutAndThenStandsBack(t *testing.T) {
	for _, timeout := range []time.Duration{time.Minute, 40 * time.Minute} {
		s := newScript(t, fmt.Sprintf("{mode: NonStrict, reserveAfterSeconds: -1, scheduleTimeoutSeconds: %.0f}", timeout.Seconds()))
		s.run("v", 1)
		s.job("a", 2, priority(1))
		for _, seconds := range []time.Duration{5, 10, 20, 40, 80, 160, 300, 300} {
			s.fail(s.begin("a"))
			s.wait(timeout - time.Millisecond)
			s.Wake(refusedByRoom, judged(plan.Now))
			s.fail(s.begin("a"))
			s.holds("gathering a0 n0")
			s.wait(time.Millisecond)
			s.holds()

			pause := seconds * time.Second
			s.wait(pause - time.Millisecond)
			attempt := s.begin("a")
			expect(t, "may hold or evict in its pause", attempt.Ages || attempt.Gathers || attempt.Rights.PreemptsNow(), false)
			s.fail(attempt)
			s.wait(pause/2 + time.Millisecond)
		}
	}
}

func TestTimeoutRunsNeitherDuringACommitNorWhileVictimsLeave(t *testing.T) {
	s := newScript(t, "{mode: NonStrict, reserveAfterSeconds: -1}")
	s.run("v", 1)
	s.job("a", 2, priority(1))
	s.fail(s.begin("a"))
	s.Wake(refusedByRoom, judged(plan.Now))
	s.fail(s.begin("a"), "v0")
	s.wait(10 * time.Minute)
	s.holds("preemption a0 n0", "preemption a1 n1")
	s.Wake(refusedByRoom, judged(plan.Now))
	attempt := s.commit("a")
	s.wait(2 * time.Hour)
	expect(t, "released", attempt.Release(s.now), true)
	s.holds()
}

func TestTheAdministratorsBoundsEndEveryHold(t *testing.T) {
	for want, begin := range map[string]func(*script){
		"gathering a0 n0": func(s *script) {
			s.podGroup("a", spec{ScheduleTimeoutSeconds: new(int32(2e9)), Policy: policy{Mode: "NonStrict"}})
			s.add("a", 1)
			s.fail(s.begin("a"))
		},
		"ageing a0 n0": func(s *script) {
			s.podGroup("a", spec{Policy: policy{ReserveAfterSeconds: new(int32(0))}})
			s.add("a", 1)
			s.fail(s.begin("a"))
		},
		"preemption a0 n0": func(s *script) { s.run("v", 1); s.job("a", 1, priority(1)); s.fail(s.begin("a"), "v0") },
		"bind a0 n0":       func(s *script) { s.job("a", 1); s.release("a"); s.refuse("a0") },
		"repair a0 n0":     func(s *script) { s.run("a", 2); s.remove("a0") },
	} {
		t.Run(want, func(t *testing.T) {
			s := newScript(t, "{maxHoldSeconds: 100, maxAgeingSeconds: 100, repairSeconds: 2000000000}")
			begin(s)
			s.wait(99 * time.Second)
			s.Wake(refusedByRoom, judged(plan.Now))
			if attempt := s.Begin(s.now); attempt != nil {
				s.fail(attempt)
			}
			s.holds(want)
			s.wait(time.Second)
			s.holds()
		})
	}
}

func TestAgeingOutlastsMaxHoldAndEndsWithMaxAgeing(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 0, maxHoldSeconds: 100, maxAgeingSeconds: 1000}")
	s.job("a", 1)
	for range 3 {
		s.failAll()
		s.wait(333 * time.Second)
	}
	s.holds("ageing a0 n0")
	s.wait(time.Second)
	s.holds()
}

func TestHoldOfAGangThatIsAlwaysInItsAttemptEndsToo(t *testing.T) {
	s := newScript(t, "{mode: NonStrict}")
	s.job("a", 2)
	for range 3 {
		attempt := s.begin("a")
		s.wait(time.Minute)
		s.fail(attempt)
		s.Wake(refusedByRoom, judged(plan.Now))
	}
	s.holds()
}

func TestOnlyTheFirstOverdueGangAges(t *testing.T) {
	s := newScript(t, "{}")
	s.job("a", 1)
	s.job("b", 1)
	s.fail(s.begin("a"))
	s.fail(s.begin("b"))
	s.wait(300 * time.Second)
	s.fail(s.begin("a"))
	s.fail(s.begin("b"))
	s.holds("ageing a0 n0")

	s.job("c", 1, priority(1))
	s.fail(s.begin("c"))
	s.wait(300 * time.Second)
	s.failAll()
	s.holds("ageing c0 n0")
	s.remove("c0")
	s.fail(s.begin("a"))
	s.holds("ageing a0 n0")
}

func TestGangThatFallsDueDuringItsAttemptAges(t *testing.T) {
	s := newScript(t, "{}")
	s.job("a", 1)
	attempt := s.begin("a")
	s.wait(300 * time.Second)
	s.fail(attempt)
	s.wait(time.Second)
	expect(t, "ages", s.begin("a").Ages, true)
}

func TestOverduePreemptorSleepsWhileItsVictimsLeave(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 10}")
	s.run("v", 1)
	s.job("a", 1, priority(1))
	s.fail(s.begin("a"), "v0")
	s.wait(10 * time.Second)
	s.fail(s.begin("a"))
	s.wait(time.Second)
	s.noAttempt()
}

func TestGangWakesWhenAHoldInItsWayEnds(t *testing.T) {
	s := newScript(t, "{mode: NonStrict}")
	s.job("a", 2)
	s.job("b", 2)
	s.fail(s.begin("a"))
	s.fail(s.begin("b"))
	s.noAttempt()
	s.remove("a1")
	s.begin("b")
}

func TestGangWakesWhenAHolderFallsBehindIt(t *testing.T) {
	s := newScript(t, "{mode: NonStrict}")
	s.job("a", 2)
	s.wait(time.Second)
	s.podGroup("b", spec{Policy: policy{Mode: "Strict"}})
	s.add("b", 1)
	s.fail(s.begin("a"))
	s.fail(s.begin("b"))
	s.wait(time.Second)
	s.add("a", 1)
	s.remove("a1")
	s.fail(s.begin("a"))
	expect(t, "holds in its way", len(s.begin("b").Others), 0)
}

func TestFreedRoomStaysHeldWhileVictimsLeave(t *testing.T) {
	t.Run("past a repair hold", func(t *testing.T) {
		s := newScript(t, "{}")
		s.run("v", 1)
		s.run("a", 2, priority(1))
		s.remove("a0")
		s.add("a", 1, priority(1))
		s.fail(s.begin("a"), "v0")
		s.wait(time.Minute)
		s.holds("preemption a2 n0")
	})
	t.Run("past a member's replacement", func(t *testing.T) {
		s := newScript(t, "{}")
		s.run("v", 1)
		s.job("a", 2, priority(1))
		s.fail(s.begin("a"), "v0")
		s.remove("a1")
		s.add("a", 1, priority(1))
		s.fail(s.begin("a"), "v0")
		s.holds("preemption a0 n0", "preemption a2 n1")
	})
}

func TestRerunDoesNotInheritAnOldHoldPeriod(t *testing.T) {
	s := newScript(t, "{mode: NonStrict}")
	s.job("a", 1)
	s.fail(s.begin("a"))
	s.remove("a0")
	s.wait(24 * time.Hour)
	s.add("a", 1)
	s.wait(time.Millisecond)
	expect(t, "gathers", s.begin("a").Gathers, true)
}

// refused releases a gang of two in a GangGroup, and fails the bind of a0.
func refused(t *testing.T) *script {
	s := newScript(t, "{maxHoldSeconds: 100, repairSeconds: 0}")
	s.job("a", 1)
	s.job("b", 1)
	s.gangGroup("a", "b")
	s.release("x")
	s.edit("b0", onNode("n1"))
	expect(t, "taken for a failed bind", s.refuse("a0"), true)
	s.holds("bind a0 n0")
	return s
}

func TestFailedBindIsRetriedFirstAndRetriesDoNotExtendItsHold(t *testing.T) {
	s := refused(t)
	s.wait(99 * time.Second)
	s.job("c", 1)
	s.release("x")
	s.refuse("a0")
	expect(t, "holds in an equal's way", len(s.begin("c").Others), 1)
	s.wait(time.Second)
	s.holds()
}

func TestHoldOfAFailedBindEndsWithTheNeedForIt(t *testing.T) {
	for name, end := range map[string]func(*script){
		"the reply was lost": func(s *script) { s.edit("a0", onNode("n0")) },
		"seen bound during the retry": func(s *script) {
			attempt := s.commit("x")
			s.edit("a0", onNode("n0"))
			attempt.Abort("aborted", s.now)
		},
		"seen only once it has succeeded": func(s *script) { s.edit("a0", onNode("n0"), succeeded) },
		"the member is deleted":           func(s *script) { s.remove("a0") },
		"its PodGroup leaves the gang":    func(s *script) { s.gangGroup("b") },
		"the rest of the gang is deleted": func(s *script) { s.remove("b0") },
	} {
		t.Run(name, func(t *testing.T) {
			s := refused(t)
			s.wait(time.Second)
			end(s)
			s.wait(time.Second)
			s.holds()
		})
	}
}

func TestOnlyLossIsRepaired(t *testing.T) {
	held := []string{"repair a0 n0"}
	for name, tc := range map[string]struct {
		event func(*script)
		holds []string
	}{
		"failure":              {func(s *script) { s.edit("a0", crashed) }, held},
		"deletion":             {func(s *script) { s.edit("a0", leaving); s.remove("a0") }, held},
		"killed, exits with 0": {func(s *script) { s.edit("a0", leaving, succeeded); s.remove("a0") }, held},
		"completion":           {func(s *script) { s.edit("a0", succeeded); s.remove("a0") }, nil},
		"its limit":            {func(s *script) { s.edit("a0", outOfTime) }, nil},
		"raised minMember":     {func(s *script) { s.podGroup("a", spec{MinMember: 3}) }, nil},
		"surplus takes over":   {func(s *script) { s.add("a", 1, onNode("n2")); s.remove("a0") }, nil},
		"the rest goes":        {func(s *script) { s.remove("a0"); s.remove("a1") }, nil},
		"replaced":             {func(s *script) { s.remove("a0"); s.add("a", 1); s.release("a") }, nil},
		"preempted by others":  {func(s *script) { s.edit("a0", preempted, leaving) }, nil},
		"evicted":              {func(s *script) { s.Evictions.ForPlainPod(urgent, []*corev1.Pod{s.pods["a0"]}, s.now); s.remove("a0") }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, "{}")
			s.run("a", 2)
			tc.event(s)
			s.wait(29 * time.Second)
			s.holds(tc.holds...)
			s.wait(time.Second)
			s.holds()
		})
	}
}

func TestRepairHoldYieldsToHigherPriorityOnly(t *testing.T) {
	s := newScript(t, "{}")
	s.run("a", 2, priority(1))
	s.remove("a0")
	against := func(rank order.Key) int {
		blocking, _ := s.Holds().Against(hold.Claimant{Key: rank})
		return len(blocking)
	}
	expect(t, "holds against an older equal", against(order.Key{Priority: 1, Standing: order.PartlyBound}), 1)
	expect(t, "holds against a higher pod", against(order.Key{Priority: 2}), 0)
	expect(t, "room announced while it is held", s.loop.TakeEffects(s.now).Freed != nil, false)
	s.wait(30 * time.Second)
	expect(t, "room announced at the end", s.loop.TakeEffects(s.now).Freed != nil, true)
}

func TestEqualsWithHoldsOnOneNodeDoNotBlockEachOther(t *testing.T) {
	s := newScript(t, "{}")
	for _, name := range []string{"a", "b"} {
		s.run(name, 2)
		s.remove(name + "0")
		s.add(name, 1)
		s.wait(time.Second)
	}
	first := s.begin("a")
	expect(t, "holds in the way of the first", len(first.Others), 0)
	s.fail(first)
	expect(t, "holds in the way of the second", len(s.begin("b").Others), 1)
}

func TestPreemptorLeavesTheRoomOfAnOlderEqualAlone(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 0}")
	s.run("v", 1)
	s.job("a", 1, priority(1), polite)
	s.job("b", 2, priority(1))
	s.fail(s.begin("a"))
	s.fail(s.begin("b"), "v0")
	s.holds("ageing a0 n0", "preemption b0 n0", "preemption b1 n1")
	s.Wake(refusedByRoom, judged(plan.Now))
	s.fail(s.begin("a"))
	expect(t, "holds in its way", len(s.begin("b").Others), 1)
}

// Work for each member that grew with the gang would make this test run for minutes.
func TestLargeGangStartsFailsAndGoes(t *testing.T) {
	const size = 20_000
	s := newScript(t, "{}")
	s.job("a", size)
	s.release("a")
	for i := range size {
		s.refuse(fmt.Sprint("a", i))
	}
	expect(t, "nodes held for retries", len(s.Holds().ByNode), size)
	s.wait(time.Second)
	s.release("a")
	for i := range size {
		s.edit(fmt.Sprint("a", i), onNode(fmt.Sprint("n", i)))
	}
	for i := range size - 1 {
		s.remove(fmt.Sprint("a", i))
	}
	expect(t, "nodes held for repair", len(s.Holds().ByNode), size-1)
	s.remove(fmt.Sprint("a", size-1))
	s.holds()
}

func TestALossInARerunIsRepairedThoughTheFirstRunsPodsRemain(t *testing.T) {
	s := newScript(t, "{}")
	s.run("a", 2, ownedBy("first"))
	s.edit("a0", succeeded)
	s.edit("a1", succeeded)
	s.add("a", 2, ownedBy("second"))
	s.release("a")
	s.edit("a2", onNode("n0"), crashed)
	s.holds("repair a2 n0")
}

func TestSurplusMemberThatEvictsHoldsItsRoomByPreemption(t *testing.T) {
	s := newScript(t, "{}")
	s.run("v", 1)
	s.run("a", 1, priority(1))
	s.add("a", 1, priority(1))
	s.release("a")
	s.refuse("a1")
	s.wait(time.Second)
	s.fail(s.begin("a"), "v0")
	s.holds("preemption a1 n0")
}

func TestGangThatGivesUpHoldsNothingAndLeavesOthersTimeToStart(t *testing.T) {
	s := newScript(t, "{}")
	s.job("a", 2)
	slots := s.releaseInto("a", false)
	s.wait(time.Minute)
	s.Binds.GiveUp(slots, queue.Setback{Cause: "no volume", NotReady: true}, s.now)
	expect(t, "a bind has failed", s.refuse("a0") || s.refuse("a1"), false)
	s.holds()
	s.wait(9 * time.Second)
	s.noAttempt()
	s.wait(time.Second)
	s.begin("a")
}

func TestPreemptorThatGivesUpKeepsItsRoomBrieflyAndThenPauses(t *testing.T) {
	s := newScript(t, "{}")
	s.podGroup("v", spec{MinMember: 1})
	s.job("a", 1, priority(1))
	for i, pause := range []time.Duration{30 * time.Second, time.Minute} {
		s.add("v", 1, onNode("n0"))
		victim := fmt.Sprint("v", i)
		attempt := s.begin("a")
		expect(t, "it may evict", attempt.Rights.PreemptsNow(), true)
		s.fail(attempt, victim)
		s.remove(victim)
		s.wait(5 * time.Minute)
		s.Binds.GiveUp(s.releaseInto("a", false), queue.Setback{Cause: "no device", NotReady: true}, s.now)
		s.refuse("a0")
		s.holds("bind a0 n0")

		s.wait(30 * time.Second)
		s.holds()
		paused := s.begin("a")
		expect(t, "it may evict during its pause", paused.Rights.PreemptsNow(), false)
		s.fail(paused)
		s.wait(pause - time.Second)
		s.noAttempt()
		s.wait(time.Second)
	}
}

func TestPreemptorThatLosesANodeBeforeItsBindsMayEvictAgainAtOnce(t *testing.T) {
	s := newScript(t, "{}")
	s.run("v", 2)
	s.job("a", 1, priority(1))
	s.fail(s.begin("a"), "v0")
	s.remove("v0")
	s.wait(5 * time.Minute)
	s.Binds.GiveUp(s.releaseInto("a", false), queue.Setback{Cause: "node n0 was cordoned"}, s.now)
	s.refuse("a0")
	s.wait(time.Second)
	expect(t, "it may evict", s.begin("a").Rights.PreemptsNow(), true)
}

func TestPartlyBoundGangDoesNotGiveUp(t *testing.T) {
	s := newScript(t, "{}")
	s.podGroup("a", spec{MinMember: 2})
	s.add("a", 1, onNode("n1"))
	s.add("a", 1)
	s.Binds.GiveUp(s.releaseInto("a", false), queue.Setback{Cause: "no volume", NotReady: true}, s.now)
	expect(t, "a bind has failed", s.refuse("a1"), true)
	s.holds("bind a1 n0")
}
