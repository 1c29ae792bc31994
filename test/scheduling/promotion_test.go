package scheduling

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

func (e *env) promote(group *scheduling.PodGroup) {
	e.Helper()
	e.EditStatus(group, func() { group.Status.PromotedAt = new(metav1.Now()) })
}

func (e *env) awaitPositionOf(group string, position int32) {
	e.Helper()
	e.AwaitStatus(group, "another position", func(s scheduling.PodGroupStatus) bool { return s.QueuePosition == position })
}

func TestPromotedGangTakesHeldRoomOnce(t *testing.T) {
	e := parallel(t)
	e.AddNodes(2, 1)
	running := e.AddPod(1)
	e.AwaitRunning(running)
	older := e.addAgeingGang("older", 2, 1)
	group := e.AddPodGroup("urgent", 2)
	urgent := e.AddMembers("urgent", 2, 1)
	e.awaitPositionOf("urgent", 2)

	e.promote(group)
	e.awaitHolding(2, urgent...)
	e.awaitPositionOf("older", 2)
	e.Await(group, "an Event", func() bool { return len(e.ListEvents("Promoted")) == 1 })
	e.SetPhase(corev1.PodSucceeded, running)
	e.AwaitRunning(urgent...)

	third := e.AddGang("third", 2, 1)
	e.awaitUnschedulable(third...)
	e.SetPhase(corev1.PodSucceeded, urgent...)
	e.AwaitRunning(older...)
	nextSecond()
	e.AddMembers("urgent", 2, 1)
	e.awaitPositionOf("urgent", 2)
}

func TestPromotionInTheFutureCountsFromNow(t *testing.T) {
	e := parallel(t)
	e.AwaitRunning(e.AddPod(1, on(e.AddNode(1))))
	var groups []*scheduling.PodGroup
	for _, name := range []string{"next", "mistyped"} {
		groups = append(groups, e.AddPodGroup(name, 1))
		e.awaitUnschedulable(e.AddMember(name, 1))
	}
	e.EditStatus(groups[1], func() { groups[1].Status.PromotedAt = new(metav1.NewTime(time.Now().AddDate(1, 0, 0))) })
	e.awaitPositionOf("mistyped", 1)
	nextSecond()
	e.promote(groups[0])
	e.awaitPositionOf("mistyped", 2)
}

func TestPromotionPassesNoHigherPriorityAndOutlastsARestart(t *testing.T) {
	e := parallel(t)
	e.leaveSharedScheduler()
	e.AddNode(1)
	older := e.AddGang("older", 1, 1)
	nextSecond()
	gangGroup := e.AddGangGroup("urgent", []string{"workers"})
	urgent := e.AddGang("workers", 1, 1)
	higher := e.AddGang("higher", 1, 1, priority(high))
	e.EditStatus(gangGroup, func() { gangGroup.Status.PromotedAt = new(metav1.Now()) })

	e.startOwnScheduler()
	e.AwaitRunning(higher...)
	e.SetPhase(corev1.PodSucceeded, higher...)
	e.AwaitBound(urgent...)
	e.expectUnbound(older...)
}
