package gang_test

import (
	"math"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

var unschedulable = marked(gang.Mark{Diagnosis: gang.Diagnosis{Reason: "Unschedulable", Message: "no room"}})

func TestGangThatStartsAtOnceIsToldNothing(t *testing.T) {
	s := newScript(t, "{}")
	s.add("a", 1)
	s.wait(time.Second)
	s.told()
	s.job("a", 2)
	s.remove("a2")
	s.miss(s.turn("a"))
	s.wait(900 * time.Millisecond)
	s.told()
	s.Wake(blockerRoom, judged(gang.Now))
	s.release("a")
	s.wait(time.Hour)
	s.told()
}

func TestWaitingGangIsToldOnceAndThenOnlyOneMemberHearsTheNumbers(t *testing.T) {
	s := newScript(t, "{}")
	s.job("a", 2)
	s.miss(s.turn("a"))
	s.wait(time.Second)
	s.told("a0 Unschedulable/Unschedulable/", "a1 Unschedulable/Unschedulable/")
	expect(t, "unschedulable gangs", s.Waiting()["Unschedulable"], 1)

	s.edit("a0", unschedulable)
	s.Wake(blockerRoom, judged(gang.Now))
	s.Missed(s.turn("a"), gang.Miss{Message: "1 of 2 fit"}, s.now)
	s.wait(4 * time.Second)
	s.told()
	s.wait(time.Second)
	s.told("a0 /Unschedulable/")

	s.add("a", 1, gated)
	s.Missed(s.turn("a"), gang.Miss{Message: "1 of 2 fit"}, s.now)
	s.wait(time.Minute)
	s.told()
}

func TestIncompleteGangIsReportedWhenItsMembersStopArrivingOrAfterHalfAMinute(t *testing.T) {
	s := newScript(t, "{}")
	s.add("a", 1)
	s.wait(2 * time.Second)
	s.told("a0 PodGroupNotFound//")
	s.podGroup("a", spec{MinMember: 100})
	for range 30 {
		s.told()
		s.add("a", 1, gated)
		s.wait(time.Second)
	}
	s.told("a0 WaitingForMembers//")
}

func TestRestartedSchedulerDoesNotRepeatItself(t *testing.T) {
	s := newScript(t, "{}")
	s.job("a", 2, unschedulable)
	s.miss(s.turn("a"))
	s.wait(time.Minute)
	s.told()
}

func TestAutoscalersSeeOnlyTheMembersThatLackRoom(t *testing.T) {
	s := newScript(t, "{mode: NonStrict}")
	s.job("a", 2)
	s.miss(s.turn("a"))
	s.wait(time.Second)
	s.told("a0 Reserving/Reserving/n0", "a1 Reserving/Unschedulable/")
	s.podGroup("a", spec{MinMember: 3})
	s.wait(2 * time.Second)
	s.told("a0 WaitingForMembers/WaitingForMembers/", "a1 WaitingForMembers/WaitingForMembers/")
	s.podGroup("a", spec{MinMember: math.MaxInt32})
	s.wait(2 * time.Second)
	s.told("a0 Unschedulable/GangTooLarge/", "a1 Unschedulable/GangTooLarge/")
}

func TestAutoscalersSeeARefusedMemberThatHasLostItsRoom(t *testing.T) {
	s := refused(t)
	s.wait(time.Second)
	s.told("a0 Reserving/Reserving/n0")
	s.miss(s.turn("x"))
	s.wait(time.Second)
	s.told("a0 Unschedulable/Unschedulable/")
}

func TestMarkThatOthersWroteIsCorrected(t *testing.T) {
	for name, write := range map[string]podOption{
		"condition":  unschedulable,
		"nomination": func(p *corev1.Pod) { p.Status.NominatedNodeName = "n0" },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, "{}")
			s.add("a", 1)
			s.wait(time.Minute)
			s.told("a0 PodGroupNotFound//")
			s.edit("a0", write)
			s.wait(time.Minute)
			s.told("a0 /PodGroupNotFound/")
		})
	}
}

func TestControllerReadsTheDiagnosisBackFromTheMarks(t *testing.T) {
	for mode, want := range map[string]string{"Strict": "Unschedulable", "NonStrict": "Reserving"} {
		s := newScript(t, "mode: "+mode)
		s.job("a", 2)
		s.miss(s.turn("a"))
		s.wait(time.Second)
		var roster gang.Roster
		for _, n := range s.Notices(s.now) {
			roster.Add(newPod(n.Pod.Name, epoch, marked(n.Mark)), true)
		}
		expect(t, mode, roster.Diagnosis().Reason, want)
	}
}
