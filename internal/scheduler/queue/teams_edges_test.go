package queue_test

// Where guarantees and ceilings meet failed binds, holds, node selectors and sleep.

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// setTeamOn gives the script's namespace a Team with an entry for the given pool, and further ones.
func (s *script) setTeamOn(selected pool, guaranteed, ceiling int32, more ...toyEntry) {
	t := toyTeam{name: "t", namespaces: []string{namespace}, entries: append([]toyEntry{{selected, guaranteed, ceiling}}, more...)}
	s.Teams.Set(t.name, share.TeamOf(t.object()), s.now)
}

func (s *script) isWithin(name string) bool {
	s.Balance(s.now)
	return s.Occupants().Guarantees[newMeta(name, epoch).UID] != ""
}

// refuseAll ends every attempt that is due as decide says. They must come to an end.
func (s *script) refuseAll(decide func(*plan.Request) plan.Refusal) {
	s.Helper()
	for range 10 {
		attempt := s.Begin(s.now)
		if attempt == nil {
			return
		}
		attempt.Refuse(&plan.Decision{Refusal: decide(&attempt.Request)}, s.now)
	}
	s.Fatal("the attempts do not end")
}

func TestGangStaysWithinWhenTheReplyToItsBindIsLost(t *testing.T) {
	s := newScript(t, "")
	s.setTeam(1, 100)
	s.job("a", 1, withGPUs(1))
	s.release("a")
	s.refuse("a0")
	s.edit("a0", onNode("n0"))
	s.holds("bind a0 n0")
	expect(t, "within", s.isWithin("a"), true)
}

func TestRoomForARefusedBindIsWithinAlsoIfTheGangHadAskedForSurplus(t *testing.T) {
	s := newScript(t, "")
	s.setTeam(1, 100)
	s.job("a", 1, withGPUs(1))
	s.add("a", 1, withGPUs(1))
	s.release("a")
	s.fail(s.begin("a"))
	s.refuse("a0")
	expect(t, "within", s.isWithin("a"), true)
}

func TestPodThatLeavesItsGangCountsOnceAndAsItself(t *testing.T) {
	s := newScript(t, "")
	s.setTeam(2, 100)
	s.run("a", 2, withGPUs(1))
	s.edit("a1", func(p *corev1.Pod) { p.Labels = nil })
	s.holds("repair a1 n1")
	expect(t, "the pod is within", s.isWithin("a1"), true)
	expect(t, "GPUs in use", s.Teams.Usage().Teams[0].Devices[0].Used, 2)
}

func TestGangThatFitsNeitherItsGuaranteeNorTheOpenNodesComesToRest(t *testing.T) {
	s := newScript(t, "")
	s.setTeamOn(0b001, 0, 1, toyEntry{0, 4, noMax})
	s.job("a", 2, withGPUs(1))
	s.refuseAll(func(r *plan.Request) plan.Refusal {
		// Only all nodes together could take it.
		return plan.Refusal{Obstacle: plan.NeverFits, Fenced: !r.Wider.Fence.ClosesNodes()}
	})
}

func TestGangBehindAServiceAndAHopelessGangAtTheCeilingComesToRest(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 0}")
	s.setTeam(0, 3)
	s.job("hopeless", 1, withGPUs(3))
	s.wait(time.Second)
	s.job("stuck", 1, withGPUs(1))
	s.refuseAll(func(r *plan.Request) plan.Refusal {
		if r.Gang.Name == "hopeless" {
			return plan.Refusal{Obstacle: plan.NeverFits}
		}
		return plan.Refusal{NoRoomInSight: r.Ages}
	})
	s.wait(time.Minute)
	expect(t, "reason", s.status("stuck").Reason, schedulingv1alpha1.ReasonExceedsTeamMax)
}

func TestGangWhoseNodesAreAtTheirCeilingWakesForANewNode(t *testing.T) {
	s := newScript(t, "")
	s.setTeamOn(0b001, 0, 0)
	s.job("a", 1, withGPUs(1))
	s.refuseAll(func(*plan.Request) plan.Refusal { return plan.Refusal{Obstacle: plan.NeverFits, Fenced: true} })
	s.Nodes.Set("n1", nodeObject(1, 1), s.now)
	s.begin("a")
}

func TestGangWithinHearsOfHoldsAndMayBorrowOutsideItsGuarantee(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 0}")
	s.setTeamOn(0b001, 1, noMax)
	s.job("lender", 1, withGPUs(2), priority(1))
	s.fail(s.begin("lender"))
	s.job("a", 1, withGPUs(1))
	attempt := s.begin("a")
	expect(t, "holds in its way", len(attempt.AllOthers()), 0)
	expect(t, "holds that it may borrow outside", len(attempt.Wider.Lent), 1)
	attempt.Refuse(&plan.Decision{}, s.now)
	s.remove("lender0")
	s.begin("a")
}

func TestGangThatAgesOnMoreNodesWakesThoseThatAgeAfterIt(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 0}")
	ageOn := func(name string, nodes ...string) {
		attempt := s.begin(name)
		slots := slotsOf(attempt, 0)
		slots[0].Node = nodes[0]
		d := &plan.Decision{Action: plan.Hold, Slots: slots}
		d.Ageing = &plan.Ageing{Terms: &hold.Terms{Nodes: sets.New(nodes...)}}
		d.RefusedBy = []string{name}
		attempt.Refuse(d, s.now)
	}
	s.job("first", 1)
	ageOn("first", "n0")
	s.job("second", 1)
	ageOn("second", "n1")
	s.Wake("first", judged(plan.Now))
	ageOn("first", "n0", "n1")
	s.begin("second")
}

func TestOverdueGangKeepsNoCeilingFromAReplacement(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 0, repairSeconds: 0}")
	s.setTeam(0, 2)
	s.run("broken", 2, withGPUs(1))
	s.job("urgent", 2, withGPUs(1), priority(1))
	s.failAll()
	s.edit("broken1", crashed)
	s.add("broken", 1, withGPUs(1))
	s.failAll()
	expect(t, "capped", s.Waiter(podGroupRef("broken")).Verdict.Capped, false)
}

func TestPodWithinAGuaranteeHasPlaceholdersThatAreOverPlannedAgain(t *testing.T) {
	s := newScript(t, "")
	s.setTeam(1, 100)
	s.podGroup("a", spec{MinMember: 2, Placeholder: &schedulingv1alpha1.Placeholder{Resources: cpus(1)}})
	s.add("a", 1)
	s.start("a", false)
	s.podGroup("within", spec{MinMember: 1})
	s.add("within", 1, withGPUs(1), onNode("n1"))
	expect(t, "plans again", s.Rechecks(podGroupRef("a")), true)
}

func TestHoldFollowsTheTurnOfAGangThatAsksAnew(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 0}")
	s.job("a", 1, withGPUs(1), limited(time.Minute))
	s.fail(s.begin("a"))
	s.add("a", 1, withGPUs(1), limited(time.Hour))
	s.setGPUs(1)
	s.run("load", 1, withGPUs(100))
	attempt := s.begin("a")
	expect(t, "turn of the hold", attempt.Own[0].Key.Turn, attempt.Key.Turn)
}

func TestSurplusDoesNotGetTheTurnOfItsGangsStart(t *testing.T) {
	s := newScript(t, "")
	s.job("a", 1, ownedBy("job"), limited(time.Minute))
	s.start("a", false)
	s.wait(time.Hour)
	s.add("a", 1, ownedBy("job"), limited(time.Minute))
	s.wait(time.Hour)
	s.edit("a0", succeeded)
	s.add("a", 1, ownedBy("job"), limited(2*time.Minute))
	key := s.begin("a").Key
	expect(t, "delay", key.Turn.Sub(key.Since), 2*time.Minute)
}

func TestMemberThatBecomesSurplusWakesThoseWhoCouldNotEvictIt(t *testing.T) {
	s := newScript(t, "")
	s.setTeam(1, 100)
	s.run("within", 1, withGPUs(1))
	s.job("a", 1, withGPUs(2), priority(1))
	s.failAll()
	s.add("within", 1, withGPUs(1), priority(1), onNode("n1"))
	s.begin("a")
}
