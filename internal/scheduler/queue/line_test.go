package queue_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// inLine names the gang that newLine puts at the given position.
func inLine(position int) string { return fmt.Sprintf("g%04d-", position) }

// newLine returns gangs that wait, have been told so, and have just been tried again.
func newLine(t *testing.T, gangs int) *script {
	s := newScript(t, "{reserveAfterSeconds: -1}")
	for i := range gangs {
		s.job(inLine(i+1), 1)
	}
	for range 3 {
		s.wait(5 * time.Minute)
		s.effects()
		s.failAll()
	}
	return s
}

func (s *script) waiting(name string) schedulingv1alpha1.WaitingStatus {
	s.effects()
	return s.stored.reports[podGroupRef(name)].Waiting
}

// writesIn lets time pass, with every attempt failing in the given words, and counts what has to be written.
func (s *script) writesIn(d time.Duration, message string) (n int) {
	for range d / time.Second {
		for t := s.Begin(s.now); t != nil; t = s.Begin(s.now) {
			t.Refuse(&plan.Decision{Refusal: plan.Refusal{Message: message, Wakeup: plan.Wakeup{RefusedBy: []string{refusedByRoom}}, Outlook: &plan.Outlook{}}}, s.now)
		}
		s.wait(time.Second)
		effects := s.effects()
		n += len(effects.Reports) + len(effects.Notices) + len(effects.Events)
	}
	return n
}

func TestOneStartCostsAFewWritesHoweverLongTheLineIs(t *testing.T) {
	s := newLine(t, 2000)
	expect(t, "writes while nothing changes", s.writesIn(6*time.Minute, "no room"), 0)

	s.Wake(refusedByRoom, judged(plan.Now))
	s.start(inLine(1), false)
	// The gang that starts has its status cleared and an Event. The other 19 at the front move up, and one passes each
	// of the steps 30 to 100, 200 to 1,000, and 2,000.
	expect(t, "writes for one start", s.writesIn(6*time.Minute, "no room"), 2+19+18)
	expect(t, "writes when the count in every message changes", s.writesIn(6*time.Minute, "0 of 1 fit"), 20)
}

func TestPositionsAreExactAtTheFrontAndRoundedBehind(t *testing.T) {
	s := newLine(t, 1200)
	for position, want := range map[int]int32{1: 1, 11: 11, 20: 20, 21: 20, 29: 20, 30: 30, 99: 90, 100: 100, 399: 300, 1200: 1000} {
		expect(t, fmt.Sprint("position ", position), s.waiting(inLine(position)).QueuePosition, want)
	}
}

func TestPositionsFollowTheOrderAndLeaveOutWhoCannotStart(t *testing.T) {
	s := newLine(t, 2)
	s.podGroup("incomplete", spec{MinMember: 2})
	s.add("incomplete", 1, priority(9))
	s.run("surplus", 1, priority(9))
	s.add("surplus", 1, priority(9))
	s.job("huge", 1, priority(10))
	s.begin("huge").Refuse(&plan.Decision{Refusal: plan.Refusal{Obstacle: plan.NeverFits, Outlook: &plan.Outlook{}}}, s.now)
	s.job("high", 1, priority(1))
	s.writesIn(time.Minute, "no room")
	for name, want := range map[string]int32{"high": 1, inLine(1): 2, inLine(2): 3, "huge": 0, "incomplete": 0, "surplus": 0} {
		expect(t, "position of "+name, s.waiting(name).QueuePosition, want)
	}
	s.remove("high0")
	s.writesIn(time.Minute, "no room")
	expect(t, "position once the first has gone", s.waiting(inLine(1)).QueuePosition, 1)
}

func TestStatusSaysWhatAGangWaitsForOnlyWhileItWaits(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 0}")
	s.roomFreeAt = s.now.Add(time.Hour)
	s.job("a", 2, priority(7), func(p *corev1.Pod) {
		p.Spec.Containers = requesting("1")
		p.Spec.Containers[0].Resources.Requests["example.com/gpu"] = resource.MustParse("4")
	})
	s.job("b", 1)
	s.failAll()
	s.wait(time.Second)
	first := s.waiting("a")
	expect(t, "expected start", first.ExpectedStartTime.Time, s.roomFreeAt)
	expect(t, "priority", *first.Priority, 7)
	expect(t, "expected start behind another gang", s.waiting("b").ExpectedStartTime, nil)

	s.Wake(refusedByRoom, judged(plan.Now))
	s.start("a", false)
	s.wait(5 * time.Second)
	expect(t, "status after the start", fmt.Sprint(s.waiting("a")), fmt.Sprint(schedulingv1alpha1.WaitingStatus{}))
}

func TestExpectedStartFollowsAChangeThatComesBeforeTheLineIsNumbered(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: -1}")
	s.roomFreeAt = s.now.Add(time.Hour)
	s.job("a", 1)
	s.failAll()

	s.roomFreeAt = s.now.Add(time.Minute)
	s.Wake(refusedByRoom, judged(plan.Later))
	for range 15 {
		s.wait(time.Second)
		s.effects()
		s.failAll()
	}
	expect(t, "expected start", s.waiting("a").ExpectedStartTime.Time, s.roomFreeAt)
}

func TestPodGroupThatComesBackFromAGangGroupLosesItsOldPosition(t *testing.T) {
	s := newLine(t, 1)
	s.gangGroup(inLine(1))
	s.gangGroup("other")
	s.start(inLine(1), false)
	s.wait(5 * time.Second)
	expect(t, "position", s.waiting(inLine(1)).QueuePosition, 0)
}
