package queue_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

const lender = "lender"

// newLender returns a gang that ages on n0, and expects to start in an hour.
func newLender(t *testing.T) *script { return newLenderWith(t, "") }

// newLenderWith takes further arguments of the plugin.
func newLenderWith(t *testing.T, args string) *script {
	s := newScript(t, "{reserveAfterSeconds: 0, maxHoldSeconds: 100, maxAgeingSeconds: 100000, "+args+"}")
	s.roomFreeAt = s.now.Add(time.Hour)
	s.job(lender, 1)
	s.fail(s.begin(lender))
	s.wait(time.Second)
	s.events("lender Reserving")
	return s
}

// newLoanToLowerPriority returns a gang that ages, and a gang b that runs in its room.
func newLoanToLowerPriority(t *testing.T, args string) *script {
	s := newScript(t, args)
	s.job(lender, 1, priority(1))
	s.fail(s.begin(lender))
	s.job("b", 1)
	s.start("b", true)
	return s
}

// promise creates a gang with an expectedRunSeconds.
func (s *script) promise(name string, size, seconds int32) {
	s.podGroup(name, spec{MinMember: size, ExpectedRunSeconds: &seconds})
	s.add(name, int(size))
}

// owed plans the lender, and checks its borrowers. Each is written as "member time left".
func (s *script) owed(want ...string) {
	s.Helper()
	s.Wake(refusedByRoom, judged(plan.Now))
	t := s.begin(lender)
	var got []string
	for _, uid := range slices.Sorted(maps.Keys(borrowersOf(t))) {
		got = append(got, fmt.Sprintf("%s %v", uid, borrowersOf(t)[uid].Sub(s.now)))
	}
	s.fail(t)
	expectAll(s.T, "borrowers", got, want...)
}

func TestLenderIsTriedWhenAPromiseFallsDue(t *testing.T) {
	s := newLender(t)
	s.promise("b", 2, 60)
	s.start("b", true)
	s.events("b Borrowing")
	// The lender holds only n0, so b1 has borrowed nothing.
	s.owed("b0 1m0s")
	expect(t, "next deadline", s.NextDeadline(), s.now.Add(time.Minute))
	s.wait(59 * time.Second)
	s.noAttempt()
	s.wait(time.Second)
	expect(t, "overstays", s.begin(lender).Rights.Overstays("b0"), true)
}

func TestLoanKeepsItsFirstPromise(t *testing.T) {
	for name, event := range map[string]func(*script){
		"the promise is raised":  func(s *script) { s.podGroup("b", spec{MinMember: 1, ExpectedRunSeconds: new(int32(3000))}) },
		"the promise is removed": func(s *script) { s.podGroup("b", spec{MinMember: 1}) },
		"the leader changes":     func(s *script) { s.effects(); s.restart() },
	} {
		t.Run(name, func(t *testing.T) {
			s := newLender(t)
			s.promise("b", 1, 60)
			s.start("b", true)
			s.owed("b0 1m0s")
			s.wait(10 * time.Second)
			event(s)
			s.owed("b0 50s")
		})
	}
}

func TestGangThatBorrowsNothingOwesNothing(t *testing.T) {
	for name, before := range map[string]func(*script){
		"it never borrowed": func(s *script) { s.promise("b", 1, 1) },
		"its last run did, and the leader has changed": func(s *script) {
			s.promise("b", 1, 1)
			s.start("b", true)
			s.failAll()
			s.wait(5 * time.Second)
			expect(t, "stored loans", len(s.status(lender).Loans), 1)
			s.remove("b0")
			s.failAll()
			s.add("b", 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newLender(t)
			before(s)
			s.start("b", false)
			s.owed()
			s.restart()
			s.wait(time.Minute)
			s.owed()
		})
	}
}

func TestPlainPodOwesUntilItEndsOrItsBindFails(t *testing.T) {
	for name, end := range map[string]func(*script){
		"it ends":        func(s *script) { s.edit("p", succeeded) },
		"its bind fails": func(s *script) { s.PlainPods.NotBound("p", nil, false, s.now) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newLender(t)
			s.pods["p"] = newPod("p", s.now, limited(time.Minute))
			s.edit("p")
			borrower := hold.Claimant{Gang: gang.PodID(s.pods["p"]), Pledge: hold.PledgeOf(s.pods["p"], s.now)}
			s.PlainPods.Placed(s.pods["p"], queue.Placement{Node: "n0", Claimant: borrower, Lent: s.Holds().ByNode["n0"]}, s.now)
			s.events("p Borrowing")
			s.owed("p 1m10s")
			end(s)
			s.owed()
		})
	}
}

func TestPromisingASecondAndRunningForEverGainsOnlyAnEviction(t *testing.T) {
	s := newLender(t)
	s.promise("liar", 1, 1)
	s.start("liar", true)
	s.owed("liar0 1s")
	// Until the lender needs its room, the liar can start again as often as it likes. It owes each time.
	for i := range 20 {
		s.wait(time.Minute)
		s.owed(fmt.Sprintf("liar%d -59s", i))
		s.edit(fmt.Sprint("liar", i), crashed)
		s.add("liar", 1)
		s.start("liar", true)
		s.owed(fmt.Sprintf("liar%d 1s", i+1))
	}
	s.wait(s.roomFreeAt.Sub(s.now))
	s.effects()
	s.fail(s.begin(lender), "liar20")
	s.events("liar Overstayed")

	for i := range 20 {
		s.wait(time.Second)
		s.add("liar", 1)
		attempt := s.begin("liar")
		expect(t, "waits since", attempt.Key.Since, s.now)
		expect(t, "holds that it may borrow", len(attempt.Lent), 0)
		expect(t, "holds in its way", len(attempt.Others), 1)
		attempt.Requeue(s.now)
		s.remove(fmt.Sprint("liar", 21+i))
	}
	s.remove("liar20")
	s.add("liar", 1)
	s.Wake(refusedByRoom, judged(plan.Now))
	s.start(lender, false)
}

func TestHugePromiseIsHarmless(t *testing.T) {
	s := newLender(t)
	const forEver = math.MaxInt32 * time.Second
	s.promise("blocker", 1, math.MaxInt32)
	attempt := s.begin("blocker")
	expect(t, "holds that it may borrow", len(attempt.Lent), 0)
	attempt.Requeue(s.now)
	s.start("blocker", false)
	s.roomFreeAt = s.Pods.EndOf(s.pods["blocker0"], s.now)
	expect(t, "end", s.roomFreeAt, s.now.Add(forEver))
	s.owed()

	// Those that wait for it lend no further than their holds last.
	for seconds, want := range map[int32]int{99_999: 1, 100_000: 0, math.MaxInt32: 0} {
		name := fmt.Sprint("b", seconds, "-")
		s.promise(name, 1, seconds)
		attempt := s.begin(name)
		expect(t, "holds lent to "+name, len(attempt.Lent), want)
		s.fail(attempt)
	}
}

func TestLendingWakesThoseWhoMayNowBorrow(t *testing.T) {
	s := newLender(t)
	s.promise("b", 1, 7000)
	s.fail(s.begin("b"))
	s.Nodes.Shrunk(s.now)
	s.fail(s.begin(lender))
	s.noAttempt()
	s.roomFreeAt = s.now.Add(2 * time.Hour)
	s.Nodes.Shrunk(s.now)
	s.fail(s.begin(lender))
	s.start("b", true)
}

func TestOverstayerWhoseDeletionFailsStillOwes(t *testing.T) {
	s := newLender(t)
	s.promise("b", 1, 1)
	s.start("b", true)
	s.wait(time.Minute)
	s.fail(s.begin(lender), "b0")
	s.Evictions.Cancel("b0", s.now)
	s.owed("b0 -59s")
}

func TestOverstayerLosesItsAgeAtOnce(t *testing.T) {
	s := newLender(t)
	s.promise("b", 1, 1)
	s.start("b", true)
	s.wait(time.Minute)
	// No hold is in the way of this surplus member, so nothing but the eviction wakes its gang.
	s.add("b", 1, priority(1))
	s.failAll()
	s.Nodes.Shrunk(s.now)
	s.fail(s.begin(lender), "b0")
	expect(t, "waits since", s.begin("b").Key.Since, s.now)
}

func TestNextLeaderKnowsThatTheVictimHasOverstayed(t *testing.T) {
	s := newLender(t)
	s.promise("b", 2, 1)
	s.start("b", true)
	s.failAll()
	s.wait(time.Minute)
	s.effects()
	s.fail(s.begin(lender), "b0", "b1")
	s.events("b Overstayed")
	s.restart()
	s.events("b Overstayed")
}

func TestLoanDoesNotPassToTheNextRun(t *testing.T) {
	for name, nextRun := range map[string]func(*script){
		"its binds failed until the hold ended": func(s *script) {
			s.releaseInto("b", true)
			s.refuse("b0")
			s.wait(100 * time.Second)
			s.fail(s.begin(lender))
			s.start("b", false)
		},
		"its run ended while its surplus was planned": func(s *script) {
			s.start("b", true)
			s.failAll()
			s.add("b", 1)
			attempt := s.commit("b")
			s.edit("b0", succeeded)
			expect(t, "released", attempt.Release(s.now), true)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newLender(t)
			s.promise("b", 1, 60)
			nextRun(s)
			s.owed()
		})
	}
}

func TestBorrowerThatIsPreemptedInTimeHasNotOverstayed(t *testing.T) {
	s := newLender(t)
	s.promise("b", 1, 60)
	s.start("b", true)
	s.effects()
	s.Evictions.ForPlainPod(urgent, []*corev1.Pod{s.pods["b0"]}, s.now)
	s.events("b Preempted")
}

func TestBorrowerOwesWhateverBecomesOfItsGang(t *testing.T) {
	deleteGroup := func(s *script) { s.Gangs.Set(s.catalog.SetPodGroup(podGroupRef("b"), nil), s.now) }
	for name, leave := range map[string]func(*script){
		"its PodGroup is deleted":        deleteGroup,
		"its PodGroup is made anew":      func(s *script) { deleteGroup(s); s.podGroup("b", spec{MinMember: 1}) },
		"its PodGroup joins a GangGroup": func(s *script) { s.gangGroup("b") },
		"it drops its label":             func(s *script) { s.edit("b0", inGroup("")) },
		"it names another PodGroup":      func(s *script) { s.edit("b0", inGroup("c")) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newLender(t)
			s.promise("b", 1, 60)
			s.start("b", true)
			s.owed("b0 1m0s")
			s.wait(5 * time.Second)
			s.effects()
			leave(s)
			s.wait(5 * time.Second)
			s.effects()
			s.restart()
			s.owed("b0 50s")
			s.wait(time.Minute)
			s.effects()
			s.fail(s.begin(lender), "b0")
			expect(t, "cause", s.effects().Evictions[0].Causes["b0"], rights.Overstayed)
		})
	}
}

func TestPodGroupThatLeavesItsGangGroupStillOwes(t *testing.T) {
	s := newLender(t)
	s.podGroup("c", spec{MinMember: 1})
	s.gangGroup("b", "c")
	s.promise("b", 1, 60)
	s.add("c", 1)
	s.start("x", true)
	s.gangGroup("c")
	s.owed("b0 1m0s")
	s.edit("c0", inGroup(""), succeeded)
	s.edit("b0", inGroup(""), succeeded)
	s.owed()
}

func TestMemberDoesNotOweForRoomThatItsBindNeverGot(t *testing.T) {
	s := newLender(t)
	s.run("b", 1, priority(-1))
	s.fail(s.begin(lender))
	s.add("b", 1, limited(10*time.Minute))
	s.releaseInto("b", true)
	s.refuse("b1")
	s.wait(100 * time.Second)
	s.fail(s.begin(lender))
	s.start("b", false)
	s.owed()
}

func TestLowerPriorityThatLeavesItsGangGainsNoMinRun(t *testing.T) {
	s := newLoanToLowerPriority(t, "{reserveAfterSeconds: 0, minRunSeconds: 600}")
	s.edit("b0", inGroup(""))
	occupants := s.Occupants()
	expect(t, "safe until", occupants.SafeUntil(s.pods["b0"], s.now), time.Time{})
}

func TestLowerPriorityCannotShieldItsLoanBehindAHigherMember(t *testing.T) {
	s := newLoanToLowerPriority(t, "{reserveAfterSeconds: 0}")
	forfeits := func() int {
		s.Wake(refusedByRoom, judged(plan.Now))
		attempt := s.begin(lender)
		s.fail(attempt)
		return len(attempt.Rights.Forfeits)
	}
	expect(t, "gangs that forfeit their room", forfeits(), 0)
	s.add("b", 1, priority(1), onNode("n1"))
	s.podGroup("b", spec{MinMember: 2})
	expect(t, "gangs that forfeit their room", forfeits(), 1)
}

func TestAPromiseCountsFromTheBind(t *testing.T) {
	s := newLender(t)
	s.promise("b", 1, 60)
	s.releaseInto("b", true)
	s.wait(90 * time.Second)
	s.owed("b0 1m0s")
	s.edit("b0", onNode("n0"), boundAt(s.now))
	s.wait(31 * time.Second)
	s.owed("b0 30s")
	s.effects()
	s.restart()
	s.owed("b0 30s")
}

func TestALoanIsStoredAtOnceWhateverTheBorrowersPriority(t *testing.T) {
	s := newLoanToLowerPriority(t, "{reserveAfterSeconds: 0, minRunSeconds: 600}")
	s.effects()
	s.restart()
	occupants := s.Occupants()
	expect(t, "safe until", occupants.SafeUntil(s.pods["b0"], s.now), time.Time{})
}

func TestALoanOutlastsANodeThatRegistersAgain(t *testing.T) {
	s := newLender(t)
	s.promise("b", 1, 60)
	s.start("b", true)
	s.Nodes.Remove(func(string) bool { return true }, s.now)
	s.Nodes.Add("n0", s.now)
	s.owed("b0 1m0s")
}

func TestTheNextPodOfAGangOwesOnlyWhatItHasPromised(t *testing.T) {
	s := newLender(t)
	s.job("b", 2, limited(time.Minute))
	s.start("b", true)
	s.owed("b0 1m10s")
	s.wait(50 * time.Second)
	s.edit("b0", succeeded)
	s.add("b", 1, limited(time.Minute))
	s.start("b", true)
	s.owed("b2 1m10s")
}

func TestAMemberThatBorrowsAsSurplusStaysSurplus(t *testing.T) {
	s := newLender(t)
	s.run("b", 2, limited(time.Hour))
	s.fail(s.begin(lender))
	s.add("b", 1, limited(time.Minute), priority(-1))
	s.start("b", true)
	// Now it outranks the others.
	s.edit("b2", priority(1))
	s.effects()
	s.restart()
	expectAll(t, "surplus", sets.List(s.Occupants().Gangs["b2"].Surplus), "b2")
}

func TestABorrowerThatIsLostLeavesItsReplacementNoRoomAndNoStanding(t *testing.T) {
	s := newLender(t)
	s.job("b", 2, limited(time.Minute), withGPUs(1))
	s.start("b", true)
	s.failAll()
	s.edit("b0", crashed)
	s.holds("ageing lender0 n0")
	s.add("b", 1, withGPUs(1))
	attempt := s.begin("b")
	expect(t, "holds in its way", len(attempt.Others), 1)
}
