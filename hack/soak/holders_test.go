package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

func TestAHolderIsStarvedOnlyByThoseWhoOweItRoom(t *testing.T) {
	now, want := time.Now(), []findingKey{{starved, "job"}}
	lend := func(s *scene, until time.Time) *corev1.Pod {
		pod := s.plain(8, "b")
		s.group.Status.Scheduler.Loans = []schedulingv1alpha1.Loan{{Borrower: schedulingv1alpha1.Reference{Kind: "Pod", UID: pod.UID}, Until: metav1.NewTime(until)}}
		return pod
	}
	for name, test := range map[string]struct {
		arrange func(*scene)
		want    []findingKey
	}{
		"a pod overstays":         {func(s *scene) { lend(s, now.Add(-time.Second)) }, want},
		"the loan has no promise": {func(s *scene) { lend(s, time.Time{}) }, nil},
		"the kubelet still has time": {func(s *scene) {
			pod := lend(s, now.Add(-time.Second))
			pod.Spec.ActiveDeadlineSeconds = new(int64(1))
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(now.Add(-5 * time.Second))}}
		}, nil},
		"a lower priority stays":    {func(s *scene) { s.plain(8, "b").Spec.Priority = new(int32(-1)) }, want},
		"the promise is not due":    {func(s *scene) { lend(s, now.Add(time.Second)) }, nil},
		"an equal has not borrowed": {func(s *scene) { s.plain(8, "b") }, nil},
		"it would not fit anyway":   {func(s *scene) { lend(s, now.Add(-time.Second)); s.a.Spec.Unschedulable = true }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			s.group.Status.Scheduler = &schedulingv1alpha1.SchedulerStatus{Reason: schedulingv1alpha1.ReasonReserving}
			test.arrange(s)
			expect(t, s.world().starvedHolders(now), test.want...)
		})
	}
}

func ageing(group *schedulingv1alpha1.PodGroup, _ *corev1.Pod) {
	group.Status.Scheduler = &schedulingv1alpha1.SchedulerStatus{Reason: schedulingv1alpha1.ReasonReserving, AgesUntil: new(metav1.Now())}
}

func TestLatecomersDoNotTakeTheRoomOfAnAgeingGang(t *testing.T) {
	want := []findingKey{{starved, "holder"}}
	age := func(s *story, size int64) { s.submit("holder", size, ageing); s.pass(5 * time.Second) }
	for name, test := range map[string]struct {
		play func(*story)
		want []findingKey
	}{
		"it made no promise":          {func(s *story) { age(s, 3); s.run() }, want},
		"its promise has passed":      {func(s *story) { age(s, 3); s.run(promises(5)) }, want},
		"its promise is not due":      {func(s *story) { age(s, 3); s.run(promises(60)) }, nil},
		"it has higher priority":      {func(s *story) { age(s, 3); s.run(urgent) }, nil},
		"it leaves room enough":       {func(s *story) { age(s, 2); s.run() }, nil},
		"the gang would not fit":      {func(s *story) { age(s, 5); s.run() }, nil},
		"the gang does not age":       {func(s *story) { s.submit("holder", 3); s.run() }, nil},
		"it came in the same second":  {func(s *story) { s.submit("victim", 2); s.start("victim"); age(s, 3) }, nil},
		"it came first":               {func(s *story) { s.submit("victim", 2); s.pass(time.Second); age(s, 3); s.start("victim") }, nil},
		"it ran before the gang aged": {func(s *story) { s.submit("holder", 3); s.run(); ageing(s.groups["holder"], nil); s.pass(time.Second) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory()
			test.play(s)
			expect(t, s.world().overtaken(s.evictions.history, s.now), test.want...)
		})
	}
}

func TestHoldersThatWouldAllFitAreDeadlocked(t *testing.T) {
	s := newStory()
	s.submit("one", 3, ageing)
	s.submit("two", 4, ageing)
	s.nominate("one-0")
	s.nominate("two-0")
	found := s.world().deadlocked()
	slices.SortFunc(found, func(a, b finding) int { return strings.Compare(a.subject, b.subject) })
	expect(t, found, findingKey{deadlock, "one"}, findingKey{deadlock, "two"})

	// Now the larger one waits for pods to end, and the other may be behind it.
	s.submit("small", 1)
	s.start("small")
	expect(t, s.world().deadlocked())
}

func TestNobodyHoldsRoomBehindAPodThatNeverEnds(t *testing.T) {
	serves := func(_ *schedulingv1alpha1.PodGroup, pod *corev1.Pod) { makeService(pod) }
	servesBare := func(_ *schedulingv1alpha1.PodGroup, pod *corev1.Pod) { makeBareService(pod) }
	want := []findingKey{{heldInVain, "holder"}}
	for name, test := range map[string]struct {
		play func(*story)
		want []findingKey
	}{
		"it holds":           {func(s *story) { s.run(serves); s.submit("holder", 3, ageing) }, want},
		"it is a bare pod":   {func(s *story) { s.run(servesBare); s.submit("holder", 3, ageing) }, want},
		"it holds nothing":   {func(s *story) { s.run(serves); s.submit("holder", 3) }, nil},
		"it fits beside one": {func(s *story) { s.run(serves); s.submit("holder", 2, ageing) }, nil},
		"it may preempt one": {func(s *story) { s.run(serves); s.submit("holder", 3, ageing, urgent) }, nil},
		"that is no service": {func(s *story) { s.run(); s.submit("holder", 3, ageing) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory()
			test.play(s)
			expect(t, s.world().heldForEndlessPods(s.now), test.want...)
		})
	}
}

func TestAGangGivesUpOnTheStagedEndlessPod(t *testing.T) {
	staged := func(_ *schedulingv1alpha1.PodGroup, pod *corev1.Pod) {
		pod.Spec.NodeSelector = map[string]string{poolLabel: endlessPool}
	}
	s := newStory()
	s.run(staged)
	s.submit("holder", 3, staged, ageing)
	found := func() []finding {
		w := s.world()
		w.nodes["a"].Labels[poolLabel] = endlessPool
		return w.heldForEndlessPods(s.now)
	}
	s.pass(maxHold)
	expect(t, found())
	s.pass(time.Second)
	expect(t, found(), findingKey{heldInVain, "holder"})
}

func TestMembersStayNominatedOnlyWhilePodsLeave(t *testing.T) {
	s := newScene()
	expect(t, s.world().idleNominations())
	s.members[0].Status.NominatedNodeName = "a"
	expect(t, s.world().idleNominations(), findingKey{misnominated, "job"})
	s.plain(8, "a").DeletionTimestamp = new(metav1.Now())
	expect(t, s.world().idleNominations())
}
