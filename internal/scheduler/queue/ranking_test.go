package queue_test

import (
	"cmp"
	"testing"
	"time"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

// youngestFirst is a ranking that agrees with [order.ByTurn] on no two gangs of different ages.
func youngestFirst(a, b order.Key) int {
	return cmp.Or(b.Since.Compare(a.Since), order.ByTurn(a, b))
}

func TestTurnsHoldsAndPositionsAllFollowTheOneRanking(t *testing.T) {
	for first, ranking := range map[string]order.Ranking{"old": order.ByTurn, "young": youngestFirst} {
		second := map[string]string{"old": "young", "young": "old"}[first]
		s := newScript(t, "reserveAfterSeconds: 0")
		s.ranking = ranking
		s.restart()
		s.job(second, 1)
		s.job(first, 1)
		s.wait(time.Second)
		s.remove("young0")
		s.add("young", 1)
		s.fail(s.begin(first))
		behind := s.begin(second)
		expect(t, "holds in the way of "+second, len(behind.AllOthers()), 1)
		s.fail(behind)

		s.Wake(refusedByRoom, judged(plan.Now))
		ahead := s.begin(first)
		expect(t, "holds in the way of "+first, len(ahead.AllOthers()), 0)
		s.fail(ahead)
		s.failAll()
		s.wait(time.Second)
		s.effects()
		expect(t, "position of "+first, s.stored.reports[podGroupRef(first)].Waiting.QueuePosition, 1)
		expect(t, "position of "+second, s.stored.reports[podGroupRef(second)].Waiting.QueuePosition, 2)
	}
}

func TestAHoldWhoseOwnerIsNoGangIsRespectedAndLent(t *testing.T) {
	s := newScript(t, "{}")
	s.HoldForOther(&hold.Hold{
		Owner:   gang.ID{Ref: gang.Ref{Kind: "Other", Name: "owner"}, UID: "owner"},
		Purpose: hold.Ageing,
		Pod:     newPod("stand-in", s.now, onNode("n0")),
		From:    s.now.Add(time.Hour),
		Until:   s.now.Add(2 * time.Hour),
		Terms:   &hold.Terms{},
	})
	s.job("long", 1)
	attempt := s.begin("long")
	expect(t, "holds in the way of a job without a limit", len(attempt.Others), 1)
	s.fail(attempt)

	s.job("short", 1, limited(time.Minute))
	s.start("short", true)
	s.Nodes.Shrunk(s.now)
	s.wait(time.Second)
	s.holds("ageing stand-in n0")
}

func TestASnapshotStaysAsItWas(t *testing.T) {
	s := newScript(t, "reserveAfterSeconds: 0")
	s.job("a", 2)
	s.fail(s.begin("a"))
	state := s.Snapshot([]gang.Ref{podGroupRef("a"), podGroupRef("unknown")}, s.now).Gangs
	expect(t, "gangs", len(state), 1)

	s.Wake(refusedByRoom, judged(plan.Now))
	s.start("a", false)
	expect(t, "phase", state[0].Phase, queue.Sleeping)
	expect(t, "reason", state[0].Diagnosis.Reason, schedulingv1alpha1.ReasonReserving)
	expect(t, "holds", len(state[0].Holds), 2)
	expect(t, "node of a pending member", state[0].Groups[0].Pending[0].Spec.NodeName, "")
}
