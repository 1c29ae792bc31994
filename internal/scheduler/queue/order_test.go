package queue_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

func TestSurplusGoesAfterTheMinimumOfAYoungerEqual(t *testing.T) {
	s := newScript(t, "{}")
	s.run("a", 1)
	s.add("a", 1)
	s.wait(time.Second)
	s.job("b", 1)
	s.job("low", 1, priority(-1))
	for _, name := range []string{"b", "a", "low"} {
		s.fail(s.begin(name))
	}
}

func TestOnlyALossMakesARunningGangPartlyBound(t *testing.T) {
	for want, change := range map[order.Standing]func(*script){
		order.PartlyBound: func(s *script) { s.remove("a0") },
		order.Waiting:     func(s *script) { s.podGroup("a", spec{MinMember: 3}) },
	} {
		s := newScript(t, "{}")
		s.run("a", 2)
		change(s)
		s.add("a", 1)
		for range 2 {
			attempt := s.begin("a")
			expect(t, "standing", attempt.Key.Standing, want)
			s.fail(attempt)
			s.wait(time.Second)
			s.effects()
			s.restart()
		}
	}
}

func TestOnlyARunThatWasCutShortKeepsItsAge(t *testing.T) {
	evict := func(s *script) { s.Evictions.ForPlainPod(urgent, []*corev1.Pod{s.pods["a0"]}, s.now) }
	for name, tc := range map[string]struct {
		end   func(*script)
		gap   time.Duration
		keeps bool
	}{
		"evicted":              {evict, time.Hour, true},
		"failed":               {func(s *script) { s.edit("a0", crashed) }, time.Second, true},
		"evicted too long ago": {evict, time.Hour + time.Second, false},
		"succeeded":            {func(s *script) { s.edit("a0", succeeded) }, time.Second, false},
		"deleted":              {func(*script) {}, time.Second, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, "{}")
			s.job("a", 1)
			s.wait(time.Minute)
			s.start("a", false)
			s.wait(24 * time.Hour)
			tc.end(s)
			s.remove("a0")
			s.wait(tc.gap)
			s.add("a", 1)
			for range 2 {
				attempt := s.begin("a")
				expect(t, "has the age of its first wait", attempt.Key.Since.Equal(epoch), tc.keeps)
				s.fail(attempt)
				s.wait(time.Second)
				s.effects()
				s.restart()
			}
		})
	}
}

// startAll gives every gang that is due a place, and returns their names in the order in which they start.
func (s *script) startAll(borrowed bool) (names []string) {
	for t := s.Begin(s.now); t != nil; t = s.Begin(s.now) {
		slots := slotsOf(t, 1)
		slots[0].Borrowed = borrowed
		switch {
		case t.Gang.Name == lender:
			s.fail(t)
		case t.Postpone(slots, s.now):
		case t.Commit(slots) && t.Release(s.now):
			names = append(names, t.Gang.Name)
		}
	}
	return names
}

// byAge leaves it to the rule under test alone to put short gangs first.
const byAge = "maxTurnDelaySeconds: 0"

func TestEqualsPassAnAgeingGangShortestFirst(t *testing.T) {
	for name, tc := range map[string]struct {
		ages, borrowed bool
		want           []string
	}{
		"nobody ages":                     {false, false, []string{"high", "a-endless", "b-long", "c-promises", "d-short"}},
		"a promise buys no free room":     {true, false, []string{"high", "d-short", "b-long", "a-endless", "c-promises"}},
		"a promise counts for a borrower": {true, true, []string{"high", "c-promises", "d-short", "b-long", "a-endless"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newLenderWith(t, byAge)
			if !tc.ages {
				s.remove(lender + "0")
			}
			s.job("a-endless", 1)
			s.job("b-long", 1, limited(time.Minute))
			s.promise("c-promises", 1, 1)
			s.job("d-short", 1, limited(time.Second*10))
			s.job("high", 1, priority(1))
			expectAll(t, "starts", s.startAll(tc.borrowed), tc.want...)
		})
	}
}

func TestAPostponedGangThatNoLongerFitsHasItsPlaceBack(t *testing.T) {
	s := newLenderWith(t, byAge)
	s.job("a", 1)
	s.job("b", 1, limited(time.Minute))
	attempt := s.begin("a")
	expect(t, "postponed", attempt.Postpone(slotsOf(attempt, 1), s.now), true)
	s.fail(s.begin("b"))
	s.fail(s.begin("a"))
	s.Wake(refusedByRoom, judged(plan.Now))
	s.fail(s.begin(lender))
	s.begin("a")
}

func TestAReplacementGoesFirstOnlyForAsMuchAsWasLost(t *testing.T) {
	moreCPU := withRequests(cpus(8))
	withClaim := func(p *corev1.Pod) { p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "all"}} }
	for name, tc := range map[string]struct {
		lost, replacement []podOption
		want              order.Standing
	}{
		"the same devices":            {[]podOption{withGPUs(2)}, []podOption{withGPUs(2)}, order.PartlyBound},
		"with more CPU":               {[]podOption{withGPUs(2)}, []podOption{withGPUs(2), moreCPU}, order.PartlyBound},
		"more devices":                {[]podOption{withGPUs(2)}, []podOption{withGPUs(3)}, order.Waiting},
		"devices in place of none":    {nil, []podOption{withGPUs(1)}, order.Waiting},
		"a claim that is not counted": {[]podOption{withGPUs(2)}, []podOption{withClaim}, order.Waiting},
		"the same claim":              {[]podOption{withClaim}, []podOption{withClaim}, order.PartlyBound},
		"more CPU, without devices":   {[]podOption{withRequests(cpus(1))}, []podOption{moreCPU}, order.Waiting},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, "{reserveAfterSeconds: -1}")
			s.run("a", 2, tc.lost...)
			s.remove("a0")
			s.add("a", 1, tc.replacement...)
			attempt := s.begin("a")
			expect(t, "standing", attempt.Key.Standing, tc.want)
			s.fail(attempt)
			s.wait(time.Second)
			s.effects()
			s.restart()
			expect(t, "standing under the next leader", s.begin("a").Key.Standing, tc.want)
		})
	}
}

func TestAMemberGoesFirstOnlyForTheDevicesOfItsPlaceholder(t *testing.T) {
	for gpus, want := range map[int64]order.Standing{0: order.PartlyBound, 1: order.Waiting} {
		s := newScript(t, "{}")
		s.podGroup("a", spec{MinMember: 2, Placeholder: &schedulingv1alpha1.Placeholder{Resources: cpus(1)}})
		s.add("a", 1)
		s.start("a", false)
		s.add("a", 1, withGPUs(gpus))
		expect(t, "standing", s.begin("a").Key.Standing, want)
	}
}

func TestAPlaceholderThatGrowsDoesNotGoFirst(t *testing.T) {
	s := newScript(t, "{}")
	s.podGroup("a", spec{MinMember: 2, Placeholder: &schedulingv1alpha1.Placeholder{Resources: cpus(1)}})
	s.add("a", 1)
	s.start("a", false)
	gpus := corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("8")}
	s.podGroup("a", spec{MinMember: 2, Placeholder: &schedulingv1alpha1.Placeholder{Resources: gpus}})
	s.add("a", 1, withGPUs(8))
	expect(t, "standing", s.begin("a").Key.Standing, order.Waiting)
}

func TestAGangThatNoSchedulerHasPlannedGoesFirstOnlyForMembersLikeItsBoundOnes(t *testing.T) {
	for gpus, want := range map[int64]order.Standing{1: order.PartlyBound, 8: order.Waiting} {
		s := newScript(t, "{}")
		s.podGroup("a", spec{MinMember: 2})
		s.add("a", 1, withGPUs(1), onNode("n0"))
		s.add("a", 1, withGPUs(gpus))
		expect(t, "standing", s.begin("a").Key.Standing, want)
	}
}

func TestTheNextLeaderFinishesBindsWhateverTheirSize(t *testing.T) {
	s := newScript(t, "{}")
	s.podGroup("a", spec{MinMember: 2})
	s.add("a", 1, onNode("n0"))
	s.add("a", 1, withGPUs(8))
	s.restart()
	expect(t, "standing", s.begin("a").Key.Standing, order.PartlyBound)
}

func TestALargerRunDoesNotKeepTheAgeOfTheLastOne(t *testing.T) {
	for gpus, keepsAge := range map[int64]bool{1: true, 8: false} {
		s := newScript(t, "{repairSeconds: 0}")
		began := s.now
		s.job("a", 1, withGPUs(1))
		s.start("a", false)
		s.wait(time.Minute)
		s.edit("a0", func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed })
		s.add("a", 1, withGPUs(gpus))
		expect(t, "keeps its age", s.begin("a").Key.Since.Equal(began), keepsAge)
	}
}

func TestTimeBehindAGateIsNoAgeUnderTheNextLeader(t *testing.T) {
	ungated := func(p *corev1.Pod) {
		p.Spec.SchedulingGates = nil
		p.Generation = 2
	}
	for name, stored := range map[string]bool{"the wait is stored": true, "it is not": false} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, "{}")
			s.job("a", 1, gated)
			s.wait(time.Hour)
			s.edit("a0", ungated)
			since := s.now
			s.fail(s.begin("a"))
			s.wait(time.Minute)
			if stored {
				s.effects()
			} else {
				since = s.now
			}
			s.restart()
			expect(t, "waits since", s.begin("a").Key.Since, since)
		})
	}
}

func TestAPostponedGangIsTriedAlthoughEqualsKeepComing(t *testing.T) {
	s := newLenderWith(t, byAge)
	s.promise("long", 1, 600)
	s.wait(time.Second)
	s.promise("short", 1, 1)
	attempt := s.begin("long")
	slots := slotsOf(attempt, 1)
	slots[0].Borrowed = true
	expect(t, "postponed", attempt.Postpone(slots, s.now), true)
	for i := range 100 {
		s.promise(fmt.Sprint("next", i, "-"), 1, 1)
		if attempt = s.Begin(s.now); attempt.Gang.Name == "long" {
			expect(t, "postponed again", attempt.Postpone(slots, s.now), false)
			return
		}
		s.fail(attempt)
	}
	t.Fatal("the postponed gang is never tried")
}

func TestAStandbyRecordsNoEvents(t *testing.T) {
	s := newScript(t, "{}")
	s.loop = newLoop(s.args, s.ranking, s.stored, nil)
	s.Queue = s.loop.Queue
	s.run("a", 2)
	for _, name := range []string{"a0", "a2", "a3"} {
		s.edit(name, crashed)
		s.add("a", 1)
		s.start("a", false)
	}
	expect(t, "Events", len(s.effects().Events), 0)
}
