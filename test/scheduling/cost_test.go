package scheduling

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// quietPeriod outlasts the time for which either binary defers a write.
const quietPeriod = 3 * time.Second

// summarize counts requests by verb and resource.
func summarize(requests []testcluster.Request) map[string]int {
	counts := map[string]int{}
	for _, r := range requests {
		counts[r.Verb+" "+path.Join(r.Resource, r.Subresource)]++
	}
	return counts
}

// writes returns what both binaries have written in the test's namespace so far.
func (e *env) writes() []testcluster.Request {
	return slices.Concat(e.proxy.Writes(e.Namespace), controllerProxy.Writes(e.Namespace))
}

// awaitNoWrites waits for a quiet period without a write.
func (e *env) awaitNoWrites() {
	e.Helper()
	e.Eventually(func() error {
		before := len(e.writes())
		time.Sleep(quietPeriod)
		if after := e.writes(); len(after) != before {
			return fmt.Errorf("the writes go on: %v", summarize(after))
		}
		return nil
	})
}

func TestFirstAttemptCostsTwoWritesAPodAndTwoForTheGroup(t *testing.T) {
	const size = 4
	for try := 1; try <= 5; try++ {
		e := alone(t)
		e.AddNode(size)
		e.awaitNodesKnown()
		start := time.Now()
		e.AddPodGroup("job", size, promising(forever), reserveAfter(0))
		e.AwaitRunning(e.AddMembers("job", size, 1)...)
		waited := time.Since(start) > time.Second
		e.AwaitPhase("job", scheduling.PhaseRunning)
		e.awaitNoWrites()

		scheduler := summarize(e.proxy.Writes(e.Namespace))
		controller := controllerProxy.Writes(e.Namespace)
		if maps.Equal(scheduler, map[string]int{"create pods/binding": size, "create events": size}) && len(controller) <= 2 {
			return
		}
		t.Logf("the scheduler wrote %v and the controller %v", scheduler, summarize(controller))
		// On a slow machine the gang waits for its members, and saying so is no waste.
		if !waited {
			break
		}
	}
	t.Fatalf("want %d binds, %d Events and at most 2 status writes", size, size)
}

func TestPodsThatEndCostNoPlanningUntilAGangMayFit(t *testing.T) {
	e := alone(t)
	small := e.AddNode(1)
	large := e.AddNode(6)
	bystander := e.AddPod(1, on(small))
	first := e.AddPod(2, on(large))
	second := e.AddPod(2, on(large))
	third := e.AddPod(2, on(large))
	job := e.AddGang("job", 3, 2)
	e.AwaitReason("job", scheduling.ReasonUnschedulable, "0 of 3 members fit")
	e.awaitNoWrites()
	plans := e.metric("lockstep_planning_duration_seconds", "")

	e.SetPhase(corev1.PodSucceeded, bystander)
	e.expectSchedulerAwake()
	time.Sleep(quietPeriod)
	if now := e.metric("lockstep_planning_duration_seconds", ""); now != plans {
		t.Errorf("room on a node that is too small took the plans from %v to %v", plans, now)
	}

	e.SetPhase(corev1.PodSucceeded, first, second)
	e.AwaitReason("job", scheduling.ReasonUnschedulable, "2 of 3 members fit")
	e.SetPhase(corev1.PodSucceeded, third)
	e.AwaitBound(job...)
}

func TestWaitingCostsNoWritesAndNoPlanning(t *testing.T) {
	e := alone(t)
	node := e.AddNode(3)
	occupant := e.AddPod(1, on(node))
	job := e.AddGang("job", 3, 1)
	e.AddPodGroup("incomplete", 2)
	e.awaitWaiting(scheduling.ReasonWaitingForMembers, e.AddMember("incomplete", 1))
	e.awaitUnschedulable(job...)
	e.AwaitReason("job", scheduling.ReasonUnschedulable, "")
	e.awaitNoWrites()
	writes := summarize(e.writes())
	plans := e.metric("lockstep_planning_duration_seconds", "")

	e.EditStatus(node, func() { node.Status.Conditions[0].LastHeartbeatTime = metav1.Now() })
	e.EditStatus(occupant, func() { occupant.Status.Message = "still busy" })
	e.expectSchedulerAwake()
	time.Sleep(quietPeriod)
	if now := summarize(e.writes()); !maps.Equal(now, writes) {
		t.Errorf("the writes went from %v to %v", writes, now)
	}
	if now := e.metric("lockstep_planning_duration_seconds", ""); now != plans || plans == 0 {
		t.Errorf("the plans went from %v to %v", plans, now)
	}

	e.SetPhase(corev1.PodSucceeded, occupant)
	e.AwaitBound(job...)
}

func TestAStartCostsNoWritesForGangsFarBackInLine(t *testing.T) {
	const length = 32
	e := alone(t)
	occupant := e.AddPod(1, on(e.AddNode(1)))
	var line []string
	for range length {
		name := e.NextName("job")
		e.AddGang(name, 1, 1)
		line = append(line, name)
	}
	awaitPositions := func(line []string) {
		for i, name := range line {
			want := int32(i + 1)
			if want > 20 {
				want -= want % 10
			}
			e.AwaitStatus(name, fmt.Sprint("position ", want), func(s scheduling.PodGroupStatus) bool { return s.QueuePosition == want })
		}
		e.awaitNoWrites()
	}
	// These show 20 before and after.
	farBack := func() map[string]int {
		return summarize(slices.DeleteFunc(e.writes(), func(r testcluster.Request) bool { return !slices.Contains(line[21:29], r.Name) }))
	}
	awaitPositions(line)
	before := farBack()

	e.SetPhase(corev1.PodSucceeded, occupant)
	e.AwaitBoundMembers(line[0], 1)
	awaitPositions(line[1:])
	if after := farBack(); len(before) == 0 || !maps.Equal(before, after) {
		t.Errorf("their writes went from %v to %v", before, after)
	}
}
