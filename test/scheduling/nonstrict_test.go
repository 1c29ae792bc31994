package scheduling

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// notBefore requires that a limit was honoured. It sets no upper bound, as the machine may be slow.
func (a *arena) notBefore(start time.Time, seconds int32) {
	a.Helper()
	if elapsed := time.Since(start); elapsed < time.Duration(seconds)*time.Second {
		a.Fatalf("it took %v, and should have taken at least %d s", elapsed, seconds)
	}
}

func TestNonStrictHoldsEachSlotThatComesFree(t *testing.T) {
	a := parallel(t)
	nodes := a.nodes(3, 1)
	first, second := a.pod(1, on(nodes[1])), a.pod(1, on(nodes[2]))
	a.group("job", 3, nonStrict(forever))
	job := a.members("job", 3, 1)
	if held := a.reserving(1, job...)[0]; held.Status.NominatedNodeName != nodes[0].Name {
		t.Errorf("%s is nominated to %q, want the free node", held.Name, held.Status.NominatedNodeName)
	}
	a.marked(scheduling.ReasonUnschedulable, 2, job...)
	a.reports("job", scheduling.ReasonReserving, "")
	nextSecond()
	latecomer := a.pod(1)
	a.unschedulable(latecomer)

	a.remove(first)
	a.reserving(2, job...)
	a.remove(second)
	a.binds(job...)
	a.unbound(latecomer)
}

func TestNonStrictLetsGoAtItsTimeoutAndComesBack(t *testing.T) {
	const timeout = 6
	a := parallel(t)
	occupant := a.pod(1, on(a.node(2)))
	a.group("job", 2, nonStrict(timeout))
	start := time.Now()
	job := a.members("job", 2, 1)
	a.reserving(1, job...)
	latecomer := a.pod(1)
	a.binds(latecomer)
	a.notBefore(start, timeout)
	a.unbound(job...)

	a.remove(occupant)
	a.remove(latecomer)
	a.binds(job...)
}

func TestEarlierGangTakesHeldRoom(t *testing.T) {
	a := parallel(t)
	a.pod(1, on(a.node(3)), priority(top))
	a.group("gatherer", 3, nonStrict(forever))
	gatherer := a.members("gatherer", 3, 1)
	a.reserving(2, gatherer...)

	a.binds(a.gang("urgent", 2, 1, priority(highPolite))...)
	a.marked(scheduling.ReasonUnschedulable, 3, gatherer...)
}

func TestNonStrictRivalsDoNotSplitTheRoom(t *testing.T) {
	a := parallel(t)
	node := a.node(3)
	occupants := a.pods(3, 1, on(node))
	a.group("older", 3, nonStrict(forever))
	a.group("younger", 3, nonStrict(forever))
	older := a.members("older", 3, 1)
	a.unschedulable(older...)
	nextSecond()
	younger := a.members("younger", 3, 1)
	a.unschedulable(younger...)

	for i, occupant := range occupants[:2] {
		a.end(corev1.PodSucceeded, occupant)
		a.reserving(i+1, older...)
	}
	a.end(corev1.PodSucceeded, occupants[2])
	a.runs(older...)
	a.unbound(younger...)
	a.end(corev1.PodSucceeded, older...)
	a.binds(younger...)
}

func TestHoldCoversHostPorts(t *testing.T) {
	a := parallel(t)
	nodes := a.nodes(2, 8)
	occupant := a.pod(0, on(nodes[0]), withHostPort)
	a.group("job", 2, nonStrict(forever))
	job := a.members("job", 2, 1, withHostPort)
	a.reserving(1, job...)
	nextSecond()
	a.unschedulable(a.pod(0, withHostPort))
	a.remove(occupant)
	a.binds(job...)
}

func TestGangThatCouldNeverFitHoldsNothing(t *testing.T) {
	for name, policy := range map[string]groupOption{"NonStrict": nonStrict(forever), "ageing": reserveAfter(0)} {
		t.Run(name, func(t *testing.T) {
			a := parallel(t)
			a.node(2)
			a.group("giant", 3, policy)
			a.marked(scheduling.ReasonUnschedulable, 1, a.members("giant", 3, 1)...)
			a.binds(a.pod(2))
		})
	}
}

func TestHoldLeavesANodeThatBecomesUseless(t *testing.T) {
	for name, spoil := range map[string]func(*arena, *corev1.Node){
		"deleted":  func(a *arena, node *corev1.Node) { a.remove(node) },
		"cordoned": func(a *arena, node *corev1.Node) { a.edit(node, func() { node.Spec.Unschedulable = true }) },
	} {
		t.Run(name, func(t *testing.T) {
			a := parallel(t)
			held, busy := a.node(1), a.node(2)
			occupant := a.pod(2, on(busy))
			a.group("job", 2, nonStrict(forever))
			job := a.members("job", 2, 1)
			a.reserving(1, job...)

			spoil(a, held)
			a.awaitEach(job, "rid of its nomination", func(pod *corev1.Pod) bool { return pod.Status.NominatedNodeName == "" })
			a.remove(occupant)
			a.bindOn(busy, job...)
		})
	}
}
