package queue_test

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

// newOutwaiter returns a gang called a that ages, with a patience of 100 s. The pods p and q run and have no end.
func newOutwaiter(t *testing.T) *script { return newOutwaiterThatAgesFor(t, 100000) }

func newOutwaiterThatAgesFor(t *testing.T, seconds int) *script {
	s := newScript(t, fmt.Sprintf("{reserveAfterSeconds: 0, maxHoldSeconds: 100, maxAgeingSeconds: %d}", seconds))
	for _, name := range []string{"p", "q", "r"} {
		s.pods[name] = newPod(name, s.now)
		s.edit(name, onNode("n0"), boundAt(s.now))
	}
	s.job("a", 1)
	s.outwait("p", "q")
	return s
}

// outwait plans a, and has it hold n0 behind these pods unless it takes one for a service. It returns those that it does.
func (s *script) outwait(pods ...types.UID) []types.UID {
	s.Helper()
	s.Wake(refusedByRoom, judged(plan.Now))
	t := s.begin("a")
	failure := &plan.Decision{Refusal: plan.Refusal{Wakeup: plan.Wakeup{RefusedBy: []string{refusedByRoom}}}}
	if !t.Endless.HasAny(pods...) {
		failure.Action = plan.Hold
		failure.Slots = slotsOf(t, 0)
		failure.Ageing = &plan.Ageing{Terms: &hold.Terms{}, Awaited: map[string][]types.UID{"n0": pods}, Outwaited: pods}
	}
	t.Refuse(failure, s.now)
	return sets.List(t.Endless)
}

func TestGangGivesUpOnPodsNoneOfWhichHasLeft(t *testing.T) {
	s := newOutwaiter(t)
	s.wait(99 * time.Second)
	s.noAttempt()
	expect(t, "next deadline", s.NextDeadline(), s.now.Add(time.Second))
	s.wait(time.Second)
	expectAll(t, "services", s.outwait("p", "q"), "p", "q")
	s.holds()

	// The hold does not come back, neither after a pause nor at the end of its period.
	s.wait(200000 * time.Second)
	s.failAll()
	s.wait(time.Hour)
	expectAll(t, "services", s.outwait("p", "q"), "p", "q")
}

func TestGangGivesUpAlsoIfItsHoldEndsBeforeItsPatience(t *testing.T) {
	s := newOutwaiterThatAgesFor(t, 99)
	s.wait(99 * time.Second)
	s.failAll()
	s.holds()
	s.wait(time.Minute)
	expectAll(t, "services", s.outwait("p", "q"), "p", "q")
}

func TestAPodThatLeavesStartsThePatienceAgainUnlessItCameLater(t *testing.T) {
	for leaver, want := range map[string][]types.UID{"q": nil, "r": {"p"}} {
		s := newOutwaiter(t)
		s.wait(60 * time.Second)
		s.outwait("p", "q", "r")
		s.edit(leaver, succeeded)
		s.outwait("p")
		s.wait(60 * time.Second)
		expectAll(t, "services after "+leaver+" has left", s.outwait("p"), want...)
	}
}

func TestGangAgesAgainWithMorePatienceIfAServiceEndsAfterAll(t *testing.T) {
	s := newOutwaiter(t)
	s.wait(100 * time.Second)
	s.outwait("p", "q")
	s.edit("q", succeeded)
	expectAll(t, "services", s.outwait("p"))
	s.wait(5 * time.Second)
	patience := time.Duration(s.status("a").PatienceSeconds) * time.Second
	expect(t, "has twice the patience", patience >= 200*time.Second, true)

	s.restart()
	s.outwait("p")
	s.wait(patience - time.Second)
	expectAll(t, "services", s.outwait("p"))
	s.wait(time.Second)
	expectAll(t, "services", s.outwait("p"), "p")
}

func TestOnlyAPodWithNoEndWithinTheHoldsLifeIsGivenUpOn(t *testing.T) {
	s := newOutwaiter(t)
	s.edit("p", limited(90000*time.Second))
	s.edit("q", limited(110000*time.Second))
	s.wait(100 * time.Second)
	expectAll(t, "services", s.outwait("p", "q"), "q")
}

func TestPlainPodAgesFromReserveAfterSecondsUntilItIsPlaced(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 60}")
	for name, options := range map[string][]podOption{"p": {withGPUs(1)}, "no-devices": nil} {
		s.pods[name] = newPod(name, s.now, options...)
		s.edit(name)
		s.PlainPods.NotBound(types.UID(name), &plan.Pool{}, false, s.now)
	}
	s.fail(s.begin("p"))
	s.holds()
	s.wait(59 * time.Second)
	s.noAttempt()
	s.wait(time.Second)
	s.fail(s.begin("p"))
	s.noAttempt()
	s.holds("ageing p n0")
	s.wait(time.Minute)
	s.told()

	s.Wake(refusedByRoom, judged(plan.Now))
	attempt := s.begin("p")
	attempt.HandOver(slotsOf(attempt, 1), s.now)
	expectAll(t, "pods to try", s.effects().Activate, s.pods["p"])
	s.holds("gathering p n0")
	s.PlainPods.Placed(s.pods["p"], queue.Placement{Node: "n0"}, s.now)
	s.holds()
	s.remove("p")
	s.remove("no-devices")
	expect(t, "what is left", len(s.Remains()), 0)
}
