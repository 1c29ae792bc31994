package placement

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

func TestAGangSleepsOnWhileOneAgeingHolderFollowsAnother(t *testing.T) {
	for name, tc := range map[string]struct {
		// next is the pool of the next holder, if there is one. The first could use the racks a and b, and so can the gang.
		next    []podOption
		blocked bool
	}{
		"the next has the same pool":  {[]podOption{priority(0)}, true},
		"the next has a smaller pool": {[]podOption{selecting("a")}, false},
		"there is no next":            {nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.fill("a", 2, endsIn(10))
			c.fill("b", 2, endsIn(20))
			_, holder := c.decide(aged(c.members("first", 1, 1)))
			request := behind(holder, aged(c.members("job", 1, 1)))
			_, failure := c.decide(request)
			expect(t, "action behind the first holder", failure.Action, plan.Wait)

			next := &plan.Decision{}
			if tc.next != nil {
				_, next = c.decide(aged(c.members("next", 2, 1, tc.next...)))
			}
			expect(t, "still blocked", c.stillBlocked(behind(next, request), failure), tc.blocked)
			_, again := c.decide(request)
			expect(t, "a plan gains something", improves(failure, again), !tc.blocked)
		})
	}
}

func TestAGangIsPlannedOnceTheHoldInItsWayHasEnded(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 2, 2)
	request := needs(c.members("job", 2, 2))
	request.Others = []*hold.Hold{holdOn(c, "a-0", 1), holdOn(c, "a-1", 1)}
	_, failure := c.decide(request)
	request.Others = request.Others[1:]
	expect(t, "blocked by one hold", c.stillBlocked(request, failure), true)
	request.Others = []*hold.Hold{holdOn(c, "a-0", 1)}
	expect(t, "blocked by a new hold on the other node", c.stillBlocked(request, failure), true)
	request.Others = nil
	expect(t, "blocked without holds", c.stillBlocked(request, failure), false)
}

// A gang gathers free slots only if the rest of its room will come free, so even a hold on a full node can be in its way.
func TestAGatheringGangIsPlannedWhenAHoldOnAFullNodeEnds(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 2, 2)
	c.run("other", 2, on("a-1"))
	request := needs(c.members("job", 2, 2))
	request.Gathers = true
	request.Others = []*hold.Hold{holdOn(c, "a-1", 2)}
	request.Others[0].Purpose = hold.Gathering
	_, failure := c.decide(request)
	expect(t, "action", failure.Action, plan.Wait)
	expect(t, "blocked while the hold stands", c.stillBlocked(request, failure), true)
	request.Others = nil
	expect(t, "blocked once it has ended", c.stillBlocked(request, failure), false)
	_, again := c.decide(request)
	expect(t, "action without the hold", again.Action, plan.Hold)
}

func TestAHolderThatOnlyASubstituteCouldMeetKeepsNoGangAsleep(t *testing.T) {
	c := newCluster(t)
	c.fill("b", 1, endsIn(20))
	c.fill("a", 1, endsIn(10))
	_, holder := c.decide(aged(c.members("first", 1, 1)))
	request := aged(c.members("job", 1, 1, selecting("a")))
	request.Root.Children[0].Substitutes = c.members("spare", 1, 1, priority(-1))
	_, failure := c.decide(behind(holder, request))
	expect(t, "action", failure.Action, plan.Wait)
	// The holder moves to the rack that the member cannot use.
	holder.Slots[0].Node = "b-0"
	expect(t, "still blocked", c.stillBlocked(behind(holder, request), failure), false)
	_, again := c.decide(request)
	expect(t, "action after the move", again.Action, plan.Hold)
}

// randomPool keeps a pod to one rack, or lets it run anywhere.
func (c *cluster) randomPool(t *rapid.T) podOption {
	if rapid.IntRange(0, 2).Draw(t, "selects") > 0 {
		return func(*corev1.Pod) {}
	}
	return selecting(rapid.SampledFrom(c.nodes).Draw(t, "pool").Labels[rack])
}

// randomHolds returns the holds of one gang that is ahead of all others. Ageing holds come from a real plan, and may be none.
func (c *cluster) randomHolds(t *rapid.T) []*hold.Hold {
	gpus := rapid.IntRange(1, 6).Draw(t, "holderGPUs")
	purpose := rapid.SampledFrom([]hold.Purpose{hold.Ageing, hold.Ageing, hold.Gathering, hold.Preemption, hold.Repair}).Draw(t, "purpose")
	if purpose != hold.Ageing {
		owner := ownedBy(rapid.SampledFrom([]string{"Job", "StatefulSet"}).Draw(t, "owner"))
		h := holdFor(gang.Assigned(c.pod("held", gpus, owner), rapid.SampledFrom(c.nodes).Draw(t, "heldOn").Name))
		h.Purpose = purpose
		return []*hold.Hold{h}
	}
	holder := aged(c.members("holder", rapid.IntRange(1, 3).Draw(t, "holderSize"), gpus, c.randomPool(t)))
	if _, failure := c.decide(holder); failure != nil {
		return holdsOf(failure)
	}
	return nil
}

// holder is one gang's holds, and whether it lends them to the gang that sleeps.
type holder struct {
	holds []*hold.Hold
	lends bool
}

// changeHolders ends the holds of some holders and adds others, and tells request of the result.
func (c *cluster) changeHolders(t *rapid.T, holders []holder, request *plan.Request) []holder {
	holders = slices.DeleteFunc(holders, func(holder) bool { return rapid.Bool().Draw(t, "ends") })
	for range rapid.IntRange(0, 2).Draw(t, "newHolders") {
		holds := c.randomHolds(t)
		lends := len(holds) > 0 && holds[0].Purpose.Lent() && rapid.IntRange(0, 2).Draw(t, "lends") == 0
		holders = append(holders, holder{holds, lends})
	}
	request.Others = nil
	request.Lent = nil
	for _, h := range holders {
		if h.lends {
			request.Lent = append(request.Lent, h.holds...)
		} else {
			request.Others = append(request.Others, h.holds...)
		}
	}
	return holders
}

func TestAGangThatSleepsThroughTheEndOfHoldsHasNothingToGain(t *testing.T) {
	seen := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		c := randomCluster(t)
		c.populate(t)
		for range 12 {
			request := c.randomRequest(t, c.randomPool(t))
			if request.Min != plan.AnyMember && rapid.Bool().Draw(t, "overdue") {
				request.Ages = true
			}
			holders := c.changeHolders(t, nil, request)
			_, first := c.decide(request)
			for round := 0; first != nil && round < 4; round++ {
				before := request.AllOthers()
				holders = c.changeHolders(t, holders, request)
				if !c.stillBlocked(request, first) {
					seen["is planned"]++
					break
				}
				if _, again := c.decide(request); improves(first, again) {
					t.Fatalf("the gang goes back to sleep, although a plan goes from %+v to %+v", first, again)
				}
				for _, h := range before {
					if !slices.Contains(request.AllOthers(), h) {
						seen[fmt.Sprintf("sleeps on after %s, overdue %t", h.Purpose, request.Ages)]++
					}
				}
			}
		}
	})
	// Each of four purposes has ended for gangs that are overdue and for others.
	if len(seen) != 1+4*2 {
		t.Errorf("not every case came up: %v", seen)
	}
}
