package queue_test

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
)

// grow starts a gang of two, and a minute later has it wait for two more. It returns the time of that.
func (s *script) grow() time.Time {
	s.Helper()
	s.job("a", 2)
	s.start("a", false)
	s.stored.runs[podGroupRef("a")] = gang.StoredRun{Reached: 2}
	s.wait(time.Minute)
	s.podGroup("a", spec{MinMember: 4})
	s.add("a", 2)
	return s.now
}

func TestGrowthKeepsItsAgeWhenOneOfItsMembersReplacesALostOne(t *testing.T) {
	s := newScript(t, "")
	since := s.grow()
	s.failAll()
	s.wait(time.Minute)
	s.edit("a0", crashed)
	s.holds("repair a0 n0")
	repair := s.begin("a")
	expect(t, "standing", repair.Key.Standing, order.PartlyBound)
	expect(t, "size", repair.Root.Size(), 1)
	repair.Requeue(s.now)
	s.start("a", false)

	s.add("a", 1)
	for _, leader := range []string{"the first leader", "the next"} {
		growth := s.begin("a")
		expect(t, leader+": standing", growth.Key.Standing, order.Waiting)
		expect(t, leader+": since", growth.Key.Since, since)
		expect(t, leader+": size", growth.Root.Size(), 2)
		s.fail(growth)
		s.wait(time.Minute)
		s.effects()
		s.restart()
	}
}

func TestNewLeaderFinishesGrowthThatIsPartlyBoundBeforeItsEquals(t *testing.T) {
	for bound, want := range map[bool]order.Standing{false: order.Waiting, true: order.PartlyBound} {
		s := newScript(t, "")
		s.grow()
		if bound {
			s.release("a")
			s.edit("a2", onNode("n2"), boundAt(s.now))
		}
		s.restart()
		expect(t, "standing", s.begin("a").Key.Standing, want)
	}
}

func TestGrowthTakesThePlaceOfALostIndexOnlyOnceItsRoomIsNoLongerHeld(t *testing.T) {
	s := newScript(t, "")
	s.podGroup("a", spec{MinMember: 2})
	for i := range 4 {
		if i == 2 {
			s.start("a", false)
			s.podGroup("a", spec{MinMember: 4})
		}
		s.add("a", 1)
		s.edit(fmt.Sprint("a", i), func(pod *corev1.Pod) { pod.Labels[appsv1.PodIndexLabel] = fmt.Sprint(i) })
	}
	s.failAll()
	s.remove("a0")
	s.wait(29 * time.Second)
	s.noAttempt()
	s.wait(time.Second)
	expect(t, "replaces", s.begin("a").Replaces, true)
}

func TestGrowthWhoseFirstMemberStartedAsSurplusGetsRoomForItsPlaceholders(t *testing.T) {
	s := newScript(t, "")
	placeholder := &schedulingv1alpha1.Placeholder{}
	s.podGroup("a", spec{MinMember: 1, Placeholder: placeholder})
	for range 2 {
		s.add("a", 1)
		s.start("a", false)
	}
	s.podGroup("a", spec{MinMember: 3, Placeholder: placeholder})
	expect(t, "placeholders", s.begin("a").Root.Placeholders.Count, 1)
}

func TestNewLeaderOffersAReplacementBeforeItsFirstAttempt(t *testing.T) {
	s := newScript(t, "")
	s.grow()
	s.remove("a0")
	s.restart()
	head, _ := s.Head()
	expect(t, "standing", head.Standing, order.PartlyBound)
}
