package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const namespace = "amber"

// scene is two nodes of 8 GPUs in different racks, and a gang of three waiting members of 4 GPUs each.
type scene struct {
	a, b    *corev1.Node
	group   *schedulingv1alpha1.PodGroup
	members []*corev1.Pod
	others  []metav1.Object
}

func newScene() *scene {
	s := &scene{
		a:     testcluster.Node("a", 8, map[string]string{rackLabel: "1"}),
		b:     testcluster.Node("b", 8, map[string]string{rackLabel: "2"}),
		group: testcluster.PodGroup(namespace, "job", 3),
	}
	s.group.Labels = map[string]string{jobLabel: "job"}
	for i := range 3 {
		pod := testcluster.Member(namespace, fmt.Sprintf("job-%d", i), "job", 4)
		pod.Labels[jobLabel], pod.UID = "job", types.UID(pod.Name)
		s.members = append(s.members, pod)
	}
	return s
}

// bind runs the first members on the given nodes.
func (s *scene) bind(nodes ...string) {
	for i, node := range nodes {
		s.members[i].Spec.NodeName, s.members[i].Status.Phase = node, corev1.PodRunning
	}
}

func (s *scene) plain(gpus int64, node string) *corev1.Pod {
	pod := testcluster.Pod(namespace, "plain", gpus)
	pod.Labels[jobLabel], pod.UID, pod.Spec.NodeName = "plain", "plain", node
	s.others = append(s.others, pod)
	return pod
}

// ageing adds a gang at the given position that holds room for a member of 8 GPUs. The scene's own gang is second.
func (s *scene) ageing(position int32) *corev1.Pod {
	old, group := evenGang("old", 1, 8)
	old.label()
	group.Spec.MinMember = 2
	group.Status.Scheduler = &schedulingv1alpha1.SchedulerStatus{Reason: schedulingv1alpha1.ReasonReserving}
	group.Status.QueuePosition, s.group.Status.QueuePosition = position, 2
	s.others = append(s.others, group, old.pods()[0])
	return old.pods()[0]
}

func (s *scene) world() *world {
	objects := append([]metav1.Object{s.a, s.b, s.group}, s.others...)
	for _, pod := range s.members {
		objects = append(objects, pod)
	}
	return newWorld(objects...)
}

func expect(t *testing.T, found []finding, want ...findingKey) {
	t.Helper()
	if !slices.EqualFunc(found, want, func(f finding, key findingKey) bool { return f.key() == key }) {
		t.Errorf("found %v, want %v", found, want)
	}
}

func TestAGangIsStalledOnlyIfItSurelyFits(t *testing.T) {
	waiting, partial := []findingKey{{leftWaiting, "job"}}, []findingKey{{partlyStarted, "job"}}
	inOneRack := &schedulingv1alpha1.Topology{Required: rackLabel}
	for name, test := range map[string]struct {
		arrange func(*scene)
		want    []findingKey
	}{
		"it fits":                     {func(*scene) {}, waiting},
		"the rest fits":               {func(s *scene) { s.bind("a") }, partial},
		"a surplus member fits":       {func(s *scene) { s.bind("a", "a"); s.group.Spec.MinMember = 2 }, waiting},
		"an ended pod takes no room":  {func(s *scene) { s.plain(8, "b").Status.Phase = corev1.PodFailed }, waiting},
		"a plain pod fits":            {func(s *scene) { s.bind("a", "a", "b"); s.plain(4, "") }, []findingKey{{leftWaiting, "plain"}}},
		"it is whole":                 {func(s *scene) { s.bind("a", "a", "b") }, nil},
		"a member is missing":         {func(s *scene) { s.members = s.members[:2] }, nil},
		"its GangGroup is missing":    {func(s *scene) { s.group.Spec.GangGroup = &schedulingv1alpha1.GangGroupReference{Name: "job"} }, nil},
		"the room is in use":          {func(s *scene) { s.plain(5, "b") }, nil},
		"the room is cordoned":        {func(s *scene) { s.b.Spec.Unschedulable = true }, nil},
		"the room is held":            {func(s *scene) { s.plain(9, "").Status.NominatedNodeName = "b" }, nil},
		"a gang ahead holds room":     {func(s *scene) { s.ageing(1) }, nil},
		"a gang behind holds room":    {func(s *scene) { s.ageing(3) }, waiting},
		"a lower priority holds room": {func(s *scene) { s.ageing(0).Spec.Priority = new(int32(-1)) }, waiting},
		"an older plain pod ages":     {func(s *scene) { s.plain(9, "") }, nil},
		"a younger plain pod ages":    {func(s *scene) { s.plain(9, "").CreationTimestamp = metav1.Unix(1, 0) }, waiting},
		"no one rack has room":        {func(s *scene) { s.group.Spec.Topology = inOneRack }, nil},
		"its own rack is full":        {func(s *scene) { s.group.Spec.Topology = inOneRack; s.bind("a", "a") }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			test.arrange(s)
			expect(t, s.world().stalled(), test.want...)
		})
	}
}

func TestReplacementsStartOneByOne(t *testing.T) {
	want := []findingKey{{partlyStarted, "job"}}
	for name, test := range map[string]struct {
		play func(*story)
		want []findingKey
	}{
		"one of two fits":           {func(*story) {}, want},
		"the other is missing":      {func(s *story) { s.remove("job-2") }, want},
		"none fits":                 {func(s *story) { s.submit("more", 1); s.start("more") }, nil},
		"the group has been edited": {func(s *story) { s.groups["job"].Generation++ }, nil},
		"the run is over":           {func(s *story) { s.remove("job-0"); s.replace("job-0"); s.start("job-0") }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory()
			s.submitMany("job", 3, 2)
			s.start("job")
			s.pass(time.Second)
			for _, member := range []string{"job-1", "job-2"} {
				s.remove(member)
				s.replace(member)
			}
			s.submit("other", 2)
			s.start("other")
			test.play(s)
			expect(t, s.world().stalled(), test.want...)
		})
	}
}

func TestATerminatingPodCanOvercommitANode(t *testing.T) {
	s := newScene()
	s.bind("a", "a", "b")
	expect(t, s.world().overcommits())
	s.plain(1, "a").DeletionTimestamp = new(metav1.Now())
	expect(t, s.world().overcommits(), findingKey{overcommitted, "a"})
}

func TestStatusMustAgreeWithThePods(t *testing.T) {
	running := func() *scene {
		s := newScene()
		s.bind("a", "a", "b")
		s.group.Status = schedulingv1alpha1.PodGroupStatus{
			Phase: schedulingv1alpha1.PhaseRunning, Members: 3, Scheduled: 3, Running: 3,
			Conditions: []metav1.Condition{{Type: schedulingv1alpha1.ConditionScheduled, Status: metav1.ConditionTrue}},
		}
		return s
	}
	expect(t, running().world().wrongStatuses())
	for name, spoil := range map[string]func(*scene){
		"count":      func(s *scene) { s.members[0].Status.Phase = corev1.PodSucceeded },
		"phase":      func(s *scene) { s.group.Status.Phase = schedulingv1alpha1.PhaseScheduling },
		"condition":  func(s *scene) { s.group.Status.Conditions = nil },
		"position":   func(s *scene) { s.group.Status.QueuePosition = 1 },
		"generation": func(s *scene) { s.group.Generation++ },
	} {
		t.Run(name, func(t *testing.T) {
			s := running()
			spoil(s)
			expect(t, s.world().wrongStatuses(), findingKey{wrongStatus, "PodGroup job"})
		})
	}
	s, gangGroup := running(), testcluster.GangGroup(namespace, "job", "job")
	gangGroup.Labels, s.others = s.group.Labels, []metav1.Object{gangGroup}
	expect(t, s.world().wrongStatuses(), findingKey{wrongStatus, "GangGroup job"})
}

func TestAGangThatIsShortHasNotRecovered(t *testing.T) {
	s := newScene()
	s.group.Status = schedulingv1alpha1.PodGroupStatus{Phase: schedulingv1alpha1.PhasePending, Members: 3}
	expect(t, s.world().wrongStatuses())
	s.group.Status.Conditions = []metav1.Condition{
		{Type: schedulingv1alpha1.ConditionDegraded, Status: metav1.ConditionFalse, Reason: schedulingv1alpha1.ReasonRecovered},
	}
	expect(t, s.world().wrongStatuses(), findingKey{wrongStatus, "PodGroup job"})
}

func TestMembersOfAnEarlierRunCountOnlyAsMembers(t *testing.T) {
	s := newScene()
	s.bind("a")
	s.members[0].Status.Phase = corev1.PodFailed
	s.group.Status = schedulingv1alpha1.PodGroupStatus{Phase: schedulingv1alpha1.PhasePending, Members: 3}
	expect(t, s.world().wrongStatuses(), findingKey{wrongStatus, "PodGroup job"})
	s.group.Status.RunStartTime = new(metav1.Now())
	expect(t, s.world().wrongStatuses())
}

func TestARunThatExercisedTooLittleSaysSo(t *testing.T) {
	r := newReport()
	r.tally(jobsFinished)
	for _, what := range []string{loans, overstays, restartsJudged, stuckVictims} {
		if err := r.exercised(); err == nil || !strings.Contains(err.Error(), what) {
			t.Errorf("the complaint is %v, want one about %q", err, what)
		}
		r.tally(what)
	}
	if err := r.exercised(); err != nil {
		t.Error(err)
	}
}

func TestOnlyWhatStaysWrongWithoutABreakCounts(t *testing.T) {
	var s suspects
	steady, flickering, start := finding{count: leftWaiting, subject: "steady"}, finding{count: leftWaiting, subject: "flickering"}, time.Now()
	expect(t, s.overdue([]finding{steady, flickering}, start, grace))
	expect(t, s.overdue([]finding{steady}, start.Add(grace), grace))
	expect(t, s.overdue([]finding{steady, flickering}, start.Add(grace+time.Second), grace), steady.key())
}

func TestAGangThatSIGTERMCutShortCounts(t *testing.T) {
	bound := corev1.Pod{Spec: corev1.PodSpec{NodeName: "a"}}
	expect(t, unfinished("job", []corev1.Pod{bound, bound}))
	expect(t, unfinished("job", []corev1.Pod{bound, {}}), findingKey{cutShort, "job"})
}

func TestGrowthAndSlowTakeoversCount(t *testing.T) {
	r := newReport()
	before := map[string]footprint{"scheduler": {pid: 1, goroutines: 200, heapMiB: 20}}
	r.compare(before, map[string]footprint{"scheduler": {pid: 1, goroutines: 210, heapMiB: 30}})
	r.compare(before, map[string]footprint{"scheduler": {pid: 2, goroutines: 900, heapMiB: 90}})
	r.takeover("quick", "SIGKILL", time.Second)
	if !r.clean() {
		t.Fatalf("nothing should count yet:\n%s", r)
	}
	r.compare(map[string]footprint{"goroutines": {1, 200, 20}, "heap": {2, 200, 20}}, map[string]footprint{"goroutines": {1, 300, 20}, "heap": {2, 200, 60}})
	r.takeover("slow", "SIGKILL", time.Minute)
	for _, line := range []string{string(growing) + " | 2 |", string(slowTakeover) + " | 1 |"} {
		if r.clean() || !strings.Contains(r.String(), line) {
			t.Errorf("the report lacks %q:\n%s", line, r)
		}
	}
}
