package queue_test

import (
	"testing"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// holdAddedNode ends an attempt in which one member fits a new node.
func (s *script) holdAddedNode(name string) {
	attempt := s.begin(name)
	attempt.Refuse(&plan.Decision{Action: plan.Hold, OnAddedNodes: true, Slots: slotsOf(attempt, 1)[:1], Refusal: plan.Refusal{Message: "no room"}}, s.now)
}

func TestGangThatWaitsForAddedNodesInVainRests(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 100000, maxHoldSeconds: 3600}")
	s.job("a", 2)
	s.holdAddedNode("a")
	s.wait(hold.NewNodeAge - time.Millisecond)
	s.holdAddedNode("a")
	s.holds("added a0 n0")
	s.wait(time.Millisecond)
	s.holds()

	restEnds := s.now.Add(time.Hour)
	attempt := s.begin("a")
	expect(t, "may hold added room while it rests", attempt.AddedAfter.IsZero(), true)
	s.fail(attempt)
	s.wait(time.Hour)
	expect(t, "since when nodes count", s.begin("a").AddedAfter, restEnds)
}

func TestAgeingOutlastsTheWaitForAddedNodes(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 60}")
	s.job("a", 2)
	s.holdAddedNode("a")
	s.wait(time.Minute)
	s.fail(s.begin("a"))
	s.wait(hold.NewNodeAge)
	s.holds("ageing a0 n0", "ageing a1 n1")
}

func TestGangThatNeverAgesHoldsNoAddedNodes(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: -1}")
	s.job("a", 2)
	expect(t, "may not hold added room", s.begin("a").AddedAfter.IsZero(), true)
}
