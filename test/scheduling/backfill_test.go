package scheduling

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// In seconds, these end before and after the occupant of addLender does.
const (
	inTime  = forever / 2
	tooLate = forever * 2
)

// addLender makes a gang called holder age for 3 GPUs of a node of 4. Nobody can evict the occupant, which has 2
// and a known end. So 2 are free, and whoever takes both has to borrow.
func (e *env) addLender(options ...fixture.PodOption) (occupant *corev1.Pod, holder []*corev1.Pod) {
	e.Helper()
	occupant = e.AddPod(2, on(e.AddNode(4)), priority(top), limit(forever))
	e.AwaitRunning(occupant)
	return occupant, e.addAgeingGang("holder", 1, 3, options...)
}

// addPromisingGang creates a gang of two members with one GPU each, and expectedRunSeconds.
func (e *env) addPromisingGang(name string, seconds int32, options ...fixture.PodOption) []*corev1.Pod {
	e.Helper()
	e.AddPodGroup(name, 2, promising(seconds))
	return e.AddMembers(name, 2, 1, options...)
}

// claimant creates pods that ask for 2 GPUs in all.
type claimant func(*env) []*corev1.Pod

func TestHeldRoomIsLentToWhoEndsInTime(t *testing.T) {
	t.Parallel()
	for name, claim := range map[string]claimant{
		"a gang with a promise":    func(e *env) []*corev1.Pod { return e.addPromisingGang("job", inTime) },
		"a gang with limits":       func(e *env) []*corev1.Pod { return e.AddGang("job", 2, 1, limit(inTime)) },
		"a plain pod with a limit": func(e *env) []*corev1.Pod { return e.AddPods(1, 2, limit(inTime)) },
		"a GangGroup with a promise": func(e *env) []*corev1.Pod {
			e.addServersAndWorkers(1, func(group *lockstep.GangGroup) { group.Spec.ExpectedRunSeconds = new(int32(inTime)) })
			return append(e.AddMembers("workers", 2, 1), e.AddMember("servers", 0))
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			occupant, holder := e.addLender()
			borrowers := claim(e)
			e.AwaitRunning(borrowers...)
			e.awaitLoans(len(borrowers))
			e.awaitExpectedStart("holder", occupant, forever)

			// A borrower that keeps its promise may stay until then.
			e.SetPhase(corev1.PodSucceeded, occupant)
			e.awaitExpectedStart("holder", borrowers[0], inTime)
			e.expectSurvivors(len(borrowers), borrowers...)
			e.SetPhase(corev1.PodSucceeded, borrowers...)
			e.AwaitBound(holder...)
		})
	}
}

// awaitLoans waits until the holder's status lists count loans.
func (e *env) awaitLoans(count int) {
	e.Helper()
	e.AwaitStatus("holder", "its loans", func(s scheduling.PodGroupStatus) bool { return s.Scheduler != nil && len(s.Scheduler.Loans) == count })
}

func TestHeldRoomIsLentToWhomTheHolderMayPreempt(t *testing.T) {
	t.Parallel()
	for name, claim := range map[string]claimant{
		"a gang":      func(e *env) []*corev1.Pod { return e.AddGang("job", 2, 1) },
		"a plain pod": func(e *env) []*corev1.Pod { return e.AddPods(1, 2) },
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			occupant, holder := e.addLender(priority(high))
			borrowers := claim(e)
			e.AwaitRunning(borrowers...)
			e.expectSurvivors(len(borrowers), borrowers...)
			e.SetPhase(corev1.PodSucceeded, occupant)
			e.AwaitBound(holder...)
			e.AwaitGone(borrowers...)
		})
	}
}

func TestHeldRoomIsNotLentToWhoCouldDelayTheHolder(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		holderPriority string
		claim          claimant
	}{
		"a gang that ends too late":      {"", func(e *env) []*corev1.Pod { return e.addPromisingGang("job", tooLate) }},
		"a plain pod that ends too late": {"", func(e *env) []*corev1.Pod { return e.AddPods(1, 2, limit(tooLate)) }},
		"a gang that is slow to stop":    {"", func(e *env) []*corev1.Pod { return e.addPromisingGang("job", inTime, grace(301)) }},
		"a pod that is slow to stop":     {high, func(e *env) []*corev1.Pod { return e.AddPods(1, 2, grace(301)) }},
		"a holder that never preempts":   {highPolite, func(e *env) []*corev1.Pod { return e.AddGang("job", 2, 1) }},
		"one member without a limit": {"", func(e *env) []*corev1.Pod {
			e.AddPodGroup("job", 2)
			return []*corev1.Pod{e.AddMember("job", 1, limit(inTime)), e.AddMember("job", 1)}
		}},
		"one member that the holder cannot evict": {high, func(e *env) []*corev1.Pod {
			e.AddPodGroup("job", 2)
			return []*corev1.Pod{e.AddMember("job", 1, priority(high)), e.AddMember("job", 1)}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			occupant, holder := e.addLender(priority(c.holderPriority))
			refused := c.claim(e)
			e.awaitUnschedulable(refused...)
			e.SetPhase(corev1.PodSucceeded, occupant)
			e.AwaitBound(holder...)
			e.expectUnbound(refused...)
		})
	}
}

func TestAHolderLendsOnceItKnowsWhenItStarts(t *testing.T) {
	for name, claim := range map[string]claimant{
		"a gang":      func(e *env) []*corev1.Pod { return e.addPromisingGang("job", inTime) },
		"a plain pod": func(e *env) []*corev1.Pod { return e.AddPods(1, 2, limit(inTime)) },
	} {
		t.Run(name, func(t *testing.T) {
			// Another test's events could stand in for a lost wake-up.
			e := alone(t)
			e.AddNode(4)
			occupant := e.AddPodGroup("occupant", 1)
			e.AwaitRunning(e.AddMember("occupant", 2))
			e.addAgeingGang("holder", 1, 3)
			borrowers := claim(e)
			e.awaitUnschedulable(borrowers...)
			e.Edit(occupant, func() { promising(forever)(occupant) })
			e.AwaitBound(borrowers...)
		})
	}
}

func TestNobodyBorrowsWhoFitsElsewhere(t *testing.T) {
	t.Parallel()
	// Each is one pod, since one of the two free GPUs is not held.
	for name, claim := range map[string]claimant{
		"a gang":      func(e *env) []*corev1.Pod { return e.AddGang("job", 1, 2, limit(inTime)) },
		"a plain pod": func(e *env) []*corev1.Pod { return e.AddPods(1, 2, limit(inTime)) },
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			e.addLender()
			// Packing alone would prefer the node that is partly used.
			empty := e.AddNode(2)
			e.awaitBoundOn(empty, claim(e)...)
		})
	}
}

func TestNobodyEvictsInOrderToBorrow(t *testing.T) {
	e := parallel(t)
	e.addLender(priority(top))
	bystander := e.AddPod(1)
	e.AwaitRunning(bystander)
	e.awaitUnschedulable(e.addPromisingGang("job", inTime, priority(high))...)
	e.expectSurvivors(1, bystander)
}

func TestBehindAnAgeingGangTheShortestBorrowsFirst(t *testing.T) {
	e := parallel(t)
	e.addLender()
	first := e.AddPod(2, limit(inTime))
	e.AwaitRunning(first)
	long := e.addPromisingGang("long", inTime)
	e.awaitUnschedulable(long...)
	short := e.addPromisingGang("short", inTime/2)
	e.awaitUnschedulable(short...)

	e.SetPhase(corev1.PodSucceeded, first)
	e.AwaitRunning(short...)
	e.expectUnbound(long...)
	e.SetPhase(corev1.PodSucceeded, short...)
	e.AwaitBound(long...)
}
