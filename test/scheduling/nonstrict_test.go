package scheduling

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// expectElapsed requires that a limit was honoured. It sets no upper bound, as the machine may be slow.
func (e *env) expectElapsed(start time.Time, seconds int32) {
	e.Helper()
	if elapsed := time.Since(start); elapsed < time.Duration(seconds)*time.Second {
		e.Fatalf("it took %v, and should have taken at least %d s", elapsed, seconds)
	}
}

func TestNonStrictHoldsEachSlotThatComesFree(t *testing.T) {
	e := parallel(t)
	nodes := e.AddNodes(3, 1)
	first := e.AddPod(1, on(nodes[1]))
	second := e.AddPod(1, on(nodes[2]))
	e.AddPodGroup("job", 3, nonStrict(forever))
	job := e.AddMembers("job", 3, 1)
	e.awaitHolding(1, job...)
	e.AwaitReason("job", scheduling.ReasonReserving, "")
	nextSecond()
	latecomer := e.AddPod(1)
	e.awaitUnschedulable(latecomer)

	e.DeleteAndWait(first)
	e.awaitHolding(2, job...)
	e.DeleteAndWait(second)
	e.AwaitBound(job...)
	e.expectUnbound(latecomer)
}

func TestNonStrictLetsGoAtItsTimeoutAndComesBack(t *testing.T) {
	const timeout = 6
	e := parallel(t)
	occupant := e.AddPod(1, on(e.AddNode(2)))
	e.AddPodGroup("job", 2, nonStrict(timeout))
	start := time.Now()
	job := e.AddMembers("job", 2, 1)
	e.awaitHolding(1, job...)
	latecomer := e.AddPod(1)
	e.AwaitBound(latecomer)
	e.expectElapsed(start, timeout)
	e.expectUnbound(job...)

	e.DeleteAndWait(occupant)
	e.DeleteAndWait(latecomer)
	e.AwaitBound(job...)
}

func TestEarlierGangTakesHeldRoom(t *testing.T) {
	e := parallel(t)
	e.AddPod(1, on(e.AddNode(3)), priority(top))
	e.AddPodGroup("gatherer", 3, nonStrict(forever))
	gatherer := e.AddMembers("gatherer", 3, 1)
	e.awaitHolding(2, gatherer...)

	e.AwaitBound(e.AddGang("urgent", 2, 1, priority(highPolite))...)
	e.AwaitReason("gatherer", scheduling.ReasonUnschedulable, "^0 of 3 members fit")
}

func TestNonStrictRivalsDoNotSplitTheRoom(t *testing.T) {
	e := parallel(t)
	node := e.AddNode(3)
	occupants := e.AddPods(3, 1, on(node))
	e.AddPodGroup("older", 3, nonStrict(forever))
	e.AddPodGroup("younger", 3, nonStrict(forever))
	older := e.AddMembers("older", 3, 1)
	e.awaitUnschedulable(older...)
	nextSecond()
	younger := e.AddMembers("younger", 3, 1)
	e.awaitUnschedulable(younger...)

	for i, occupant := range occupants[:2] {
		e.SetPhase(corev1.PodSucceeded, occupant)
		e.awaitHolding(i+1, older...)
	}
	e.SetPhase(corev1.PodSucceeded, occupants[2])
	e.AwaitRunning(older...)
	e.expectUnbound(younger...)
	e.SetPhase(corev1.PodSucceeded, older...)
	e.AwaitBound(younger...)
}

func TestHoldCoversHostPorts(t *testing.T) {
	e := parallel(t)
	nodes := e.AddNodes(2, 8)
	occupant := e.AddPod(0, on(nodes[0]), withHostPort)
	e.AddPodGroup("job", 2, nonStrict(forever))
	job := e.AddMembers("job", 2, 1, withHostPort)
	e.awaitHolding(1, job...)
	nextSecond()
	e.awaitUnschedulable(e.AddPod(0, withHostPort))
	e.DeleteAndWait(occupant)
	e.AwaitBound(job...)
}

func TestGangThatCouldNeverFitHoldsNothing(t *testing.T) {
	t.Parallel()
	for name, policy := range map[string]fixture.PodGroupOption{"NonStrict": nonStrict(forever), "ageing": reserveAfter(0)} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			e.AddNode(2)
			e.AddPodGroup("giant", 3, policy)
			e.awaitMarked(scheduling.ReasonUnschedulable, 1, e.AddMembers("giant", 3, 1)...)
			e.AwaitBound(e.AddPod(2))
		})
	}
}

func TestHoldLeavesANodeThatBecomesUseless(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*env, *corev1.Node){
		"deleted":  func(e *env, node *corev1.Node) { e.DeleteAndWait(node) },
		"cordoned": func(e *env, node *corev1.Node) { e.Edit(node, func() { node.Spec.Unschedulable = true }) },
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			held := e.AddNode(1)
			busy := e.AddNode(2)
			occupant := e.AddPod(2, on(busy))
			e.AddPodGroup("job", 2, nonStrict(forever))
			job := e.AddMembers("job", 2, 1)
			e.awaitHolding(1, job...)

			spoil(e, held)
			e.AwaitReason("job", scheduling.ReasonUnschedulable, "^0 of 2 members fit")
			e.DeleteAndWait(occupant)
			e.awaitBoundOn(busy, job...)
		})
	}
}
