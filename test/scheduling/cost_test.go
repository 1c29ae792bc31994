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

// writes returns what both binaries have written in the arena so far.
func (a *arena) writes() []testcluster.Request {
	return slices.Concat(a.proxy.Writes(a.name), controllerProxy.Writes(a.name))
}

// settle waits for a quiet period without a write.
func (a *arena) settle() {
	a.Helper()
	a.eventually(func() error {
		before := len(a.writes())
		time.Sleep(quietPeriod)
		if after := a.writes(); len(after) != before {
			return fmt.Errorf("the writes go on: %v", summarize(after))
		}
		return nil
	})
}

func TestFirstAttemptCostsTwoWritesAPodAndTwoForTheGroup(t *testing.T) {
	const size = 4
	for try := 1; try <= 5; try++ {
		a := alone(t)
		a.node(size)
		a.showNodes()
		start := time.Now()
		a.runs(a.gang("job", size, 1)...)
		waited := time.Since(start) > time.Second
		a.reaches("job", scheduling.PhaseRunning)
		a.settle()

		scheduler, controller := summarize(a.proxy.Writes(a.name)), controllerProxy.Writes(a.name)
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
	a := alone(t)
	small, large := a.node(1), a.node(6)
	bystander := a.pod(1, on(small))
	first, second, third := a.pod(2, on(large)), a.pod(2, on(large)), a.pod(2, on(large))
	job := a.gang("job", 3, 2)
	a.reports("job", scheduling.ReasonUnschedulable, "0 of 3 members fit")
	a.settle()
	plans := a.metric("lockstep_planning_duration_seconds", "")

	a.end(corev1.PodSucceeded, bystander)
	a.awake()
	time.Sleep(quietPeriod)
	if now := a.metric("lockstep_planning_duration_seconds", ""); now != plans {
		t.Errorf("room on a node that is too small took the plans from %v to %v", plans, now)
	}

	a.end(corev1.PodSucceeded, first, second)
	a.reports("job", scheduling.ReasonUnschedulable, "2 of 3 members fit")
	a.end(corev1.PodSucceeded, third)
	a.binds(job...)
}

func TestWaitingCostsNoWritesAndNoPlanning(t *testing.T) {
	a := alone(t)
	node := a.node(3)
	occupant := a.pod(1, on(node))
	job := a.gang("job", 3, 1)
	a.group("incomplete", 2)
	a.waits(scheduling.ReasonWaitingForMembers, a.member("incomplete", 1))
	a.unschedulable(job...)
	a.reports("job", scheduling.ReasonUnschedulable, "")
	a.settle()
	writes, plans := summarize(a.writes()), a.metric("lockstep_planning_duration_seconds", "")

	a.editStatus(node, func() { node.Status.Conditions[0].LastHeartbeatTime = metav1.Now() })
	a.editStatus(occupant, func() { occupant.Status.Message = "still busy" })
	a.awake()
	time.Sleep(quietPeriod)
	if now := summarize(a.writes()); !maps.Equal(now, writes) {
		t.Errorf("the writes went from %v to %v", writes, now)
	}
	if now := a.metric("lockstep_planning_duration_seconds", ""); now != plans || plans == 0 {
		t.Errorf("the plans went from %v to %v", plans, now)
	}

	a.end(corev1.PodSucceeded, occupant)
	a.binds(job...)
}
