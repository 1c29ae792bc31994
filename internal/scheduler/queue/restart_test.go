package queue_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// manage makes the PodGroup a one that follows a workload.
func (s *script) manage(minMember int32) {
	pg := newPodGroup("a", spec{MinMember: minMember})
	s.generation++
	pg.Generation = s.generation
	pg.Labels = map[string]string{source.ManagedByLabel: source.Manager}
	s.Gangs.Set(s.catalog.SetPodGroup(podGroupRef("a"), pg), s.now)
}

func (s *script) loseNode(name string) {
	s.Nodes.Remove(func(node string) bool { return node == name }, s.now)
}

// place releases the gang a, with its first few members on the given nodes, and shows them bound.
func (s *script) place(nodes ...string) {
	s.Helper()
	t := s.begin("a")
	slots := slotsOf(t, len(nodes))[:len(nodes)]
	for i, node := range nodes {
		slots[i].Node = node
	}
	expect(s.T, "released", t.Commit(slots) && t.Release(s.now), true)
	for _, slot := range slots {
		s.edit(slot.Pod.Name, onNode(slot.Node), boundAt(s.now))
	}
}

func leavingAt(t time.Time) podOption {
	return func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.NewTime(t)) }
}

func TestWhatEndsTheFirstMemberDecidesBetweenRestartAndTeardown(t *testing.T) {
	edit := func(options ...podOption) func(*script) { return func(s *script) { s.edit("a0", options...) } }
	for name, tc := range map[string]struct {
		first func(*script)
		// These say whether the gang keeps its room once the other member is deleted, if it follows no workload and if it does.
		plain, managed bool
	}{
		"failure":             {edit(crashed), true, true},
		"drain":               {edit(drained, leaving), true, true},
		"deleted node":        {func(s *script) { s.loseNode("n0") }, true, true},
		"deletion":            {edit(leaving), false, true},
		"preempted by others": {edit(preempted, leaving), false, false},
		"evicted":             {func(s *script) { s.Evictions.ForPlainPod(urgent, []*corev1.Pod{s.pods["a0"]}, s.now) }, false, false},
		"limit":               {edit(outOfTime), false, false},
	} {
		for managed, keeps := range map[bool]bool{false: tc.plain, true: tc.managed} {
			t.Run(fmt.Sprint(name, " ", managed), func(t *testing.T) {
				s := newScript(t, "{}")
				if s.run("a", 2); managed {
					s.manage(2)
				}
				tc.first(s)
				s.wait(time.Second)
				if s.remove("a1"); keeps {
					s.holds("repair a0 n0", "repair a1 n1")
				} else {
					s.holds()
				}
				s.wait(2 * time.Minute)
				s.holds()
			})
		}
	}
}

func TestDeletionsAreARestartOnlyWhileTheyFollowEachOther(t *testing.T) {
	for gap, want := range map[time.Duration][]string{29 * time.Second: {"repair a0 n0", "repair a1 n1", "repair a2 n2"}, 30 * time.Second: nil} {
		s := newScript(t, "{}")
		s.run("a", 3)
		s.edit("a0", crashed)
		s.wait(29 * time.Second)
		s.remove("a1")
		s.wait(time.Second)
		s.now = s.now.Add(gap - time.Second)
		s.remove("a2")
		s.holds(want...)
	}
}

func TestSuccessOfTheLastMemberEndsARestart(t *testing.T) {
	s := newScript(t, "{}")
	s.run("a", 2)
	s.edit("a0", crashed)
	s.edit("a1", succeeded)
	s.holds()
}

func TestDeleteGroupFreesTheRoom(t *testing.T) {
	for after, want := range map[time.Duration][]string{10 * time.Second: {"repair a0 n0", "repair a1 n1"}, 29 * time.Second: nil} {
		s := newScript(t, "{memberLossPolicy: DeleteGroup}")
		s.run("a", 2)
		s.edit("a0", crashed)
		s.wait(after)
		s.remove("a1")
		s.holds(want...)
	}
}

func TestNewLeaderKeepsTheRoomOfARestart(t *testing.T) {
	s := newScript(t, "{}")
	s.run("a", 2)
	s.edit("a0", crashed)
	s.remove("a1")
	s.wait(10 * time.Second)
	s.effects()
	s.restart()
	s.holds("repair a0 n0", "repair a1 n1")
	s.wait(20 * time.Second)
	s.holds()
}

func TestRepairTimeCountsFromWhenThePodHasGone(t *testing.T) {
	s := newScript(t, "{}")
	s.run("a", 3)
	s.edit("a0", leavingAt(s.now.Add(2*time.Minute)))
	s.edit("a1", leavingAt(s.now.Add(2*time.Minute)))
	for range 110 {
		s.wait(time.Second)
	}
	s.remove("a0")
	s.remove("a1")
	s.add("a", 1)
	s.place("n0")
	s.wait(29 * time.Second)
	s.holds("repair a1 n1")
	s.wait(time.Second)
	s.holds()
}

func TestPodThatDoesNotGoKeepsNoRoomForEver(t *testing.T) {
	for grace, lasts := range map[time.Duration]int{0: 90, time.Hour: 200} {
		s := newScript(t, "{maxHoldSeconds: 200}")
		s.run("a", 2)
		s.edit("a0", leavingAt(s.now.Add(grace)))
		for range lasts - 1 {
			s.wait(time.Second)
		}
		s.holds("repair a0 n0")
		s.wait(time.Second)
		s.holds()
	}
}

func TestReplacementStartsByItselfAndUsesUpTheHoldThatItTakes(t *testing.T) {
	for node, left := range map[string]string{"n0": "repair a1 n1", "n1": "repair a0 n0"} {
		s := newScript(t, "{}")
		s.run("a", 3)
		s.remove("a0")
		s.wait(time.Second)
		s.remove("a1")
		s.add("a", 1)
		s.place(node)
		s.holds(left)
	}
}

func TestReplacementsAreAGangAgainOnceNobodyRuns(t *testing.T) {
	s := newScript(t, "{}")
	s.run("a", 3)
	s.edit("a0", crashed)
	s.remove("a1")
	s.add("a", 1)
	attempt := s.commit("a")
	s.remove("a2")
	expect(t, "released", attempt.Release(s.now), false)
}

func TestBorrowerThatFailsKeepsNoRoom(t *testing.T) {
	s := newLender(t)
	s.promise("a", 2, 60)
	s.start("a", true)
	s.edit("a0", crashed)
	s.remove("a1")
	s.holds("ageing lender0 n0")
}

func TestRunThatReachesItsLimitKeepsNeitherRoomNorAge(t *testing.T) {
	for name, tc := range map[string]struct {
		first, second podOption
		keeps         bool
	}{
		"both reach it":               {outOfTime, outOfTime, false},
		"the other fails over it":     {outOfTime, crashed, false},
		"that failure is heard first": {crashed, outOfTime, false},
		"neither reaches it":          {crashed, crashed, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, "{}")
			s.job("a", 2)
			s.start("a", false)
			s.wait(time.Minute)
			s.edit("a0", tc.first)
			s.edit("a1", tc.second)
			expect(t, "keeps room", len(s.Holds().ByNode) > 0, tc.keeps)
			s.add("a", 2)
			expect(t, "keeps its age", s.begin("a").Key.Since.Before(s.now), tc.keeps)
		})
	}
}

func TestMemberCountsAgainIfItsNodeComesBack(t *testing.T) {
	s := newScript(t, "{}")
	s.run("a", 2)
	s.loseNode("n0")
	s.add("a", 1)
	attempt := s.begin("a")
	expect(t, "is surplus while the node is gone", attempt.Surplus, false)
	s.fail(attempt)
	s.Nodes.Add("n0", s.now)
	expect(t, "is surplus once it is back", s.begin("a").Surplus, true)
	s.holds()
}

func TestMemberThatCountsAgainLeavesTheHoldOfAnotherLoss(t *testing.T) {
	for name, tc := range map[string]struct{ leave, comeBack func(*script) }{
		"its node":  {func(s *script) { s.loseNode("n0") }, func(s *script) { s.Nodes.Add("n0", s.now) }},
		"its label": {func(s *script) { s.edit("a0", inGroup("b")) }, func(s *script) { s.edit("a0", inGroup("a")) }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, "{}")
			s.run("a", 3)
			tc.leave(s)
			s.wait(time.Second)
			s.edit("a1", crashed)
			tc.comeBack(s)
			s.holds("repair a1 n1")
		})
	}
}

func TestNodeIsAvoidedForAnHourAfterItsSecondFirstFailure(t *testing.T) {
	s := newScript(t, "{}")
	s.run("a", 2)
	avoided := func(want ...string) {
		t.Helper()
		attempt := s.begin("a")
		expectAll(t, "avoided", sets.List(attempt.Avoid), want...)
		attempt.Requeue(s.now)
	}
	s.edit("a0", crashed)
	s.edit("a1", crashed)
	s.add("a", 2)
	avoided()
	s.place("n0", "n1")
	s.edit("a2", crashed)
	s.edit("a3", crashed)
	s.events("a NodeAvoided")
	s.add("a", 2)
	s.wait(time.Hour - time.Second)
	avoided("n0")
	s.wait(time.Second)
	avoided()
}

func TestPreemptorPausesOnceAnotherSchedulerTakesItsRoom(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: -1}")
	s.job("a", 1, priority(1))
	s.run("v", 1)
	victim := "v0"
	for i, seconds := range []time.Duration{30, 60, 120, 240, 480, 960, 1920, 3600, 3600} {
		s.fail(s.begin("a"), victim)
		expect(t, "evictions", len(s.effects().Evictions), 1)
		s.remove(victim)
		victim = fmt.Sprint("intruder", i)
		s.pods[victim] = newPod(victim, s.now, foreign, onNode("n0"))
		s.Pods.Set(s.pods[victim], s.now)
		attempt := s.begin("a")
		attempt.Refuse(&plan.Decision{Slots: slotsOf(attempt, 0), Action: plan.Evict, Victims: []*corev1.Pod{s.pods[victim]}}, s.now)
		expect(t, "evictions after the theft", len(s.effects().Evictions), 0)
		s.holds()

		pause := seconds * time.Second
		s.wait(pause - time.Millisecond)
		attempt = s.begin("a")
		expect(t, "may evict in its pause", attempt.Rights.PreemptsNow(), false)
		s.fail(attempt)
		s.wait(pause/2 + time.Millisecond)
	}
}

func TestMinRunDoesNotSplitAGangWhoseReplacementBorrows(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 0, minRunSeconds: 600}")
	s.run("a", 2)
	s.run("b", 1)
	s.job(lender, 1, priority(1))
	s.fail(s.begin(lender))
	s.remove("a0")
	s.add("a", 1)
	s.start("a", true)
	occupants := s.Occupants()
	for name, safe := range map[string]bool{"a1": false, "a2": false, "b0": true} {
		expect(t, name+" is safe", !occupants.SafeUntil(s.pods[name], s.now).IsZero(), safe)
	}
}
