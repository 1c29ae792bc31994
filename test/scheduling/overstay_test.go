package scheduling

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// moment, in seconds, is the promise that these tests break.
const moment = 1

// overstay waits until the pods have run for longer than a moment, and requires that they are left alone.
func (e *env) overstay(pods ...*corev1.Pod) {
	e.Helper()
	e.AwaitRunning(pods...)
	// A stored promise is rounded up to a whole second.
	time.Sleep((moment + 1) * time.Second)
	e.expectSurvivors(len(pods), pods...)
}

func TestOverstayerRunsOnUntilItAloneIsInTheWayAndThenGoesWhole(t *testing.T) {
	t.Parallel()
	// Each case returns the pods that are on the loan in the end.
	for name, borrow := range map[string]claimant{
		"a gang":      func(e *env) []*corev1.Pod { return e.addPromisingGang("job", moment, slowToStop) },
		"a plain pod": func(e *env) []*corev1.Pod { return e.AddPods(1, 2, limit(moment), grace(1), slowToStop) },
		"a gang that edits its promise": func(e *env) []*corev1.Pod {
			job := e.addPromisingGang("job", moment, slowToStop)
			e.AwaitRunning(job...)
			e.Patch(&scheduling.PodGroup{ObjectMeta: e.Meta("job")}, `{"spec": {"expectedRunSeconds": 1000}}`)
			return job
		},
		"a gang that deletes its PodGroup": func(e *env) []*corev1.Pod {
			e.AddPodGroup("job", 1, promising(moment))
			job := e.AddMembers("job", 1, 2, slowToStop)
			e.AwaitRunning(job...)
			e.DeleteAndWait(&scheduling.PodGroup{ObjectMeta: e.Meta("job")})
			return job
		},
		"a member that drops its label": func(e *env) []*corev1.Pod {
			e.AddPodGroup("job", 1, promising(moment))
			job := e.AddMembers("job", 1, 2, slowToStop)
			e.AwaitRunning(job...)
			e.Edit(job[0], func() { delete(job[0].Labels, scheduling.PodGroupLabel) })
			return job
		},
		"a gang whose node registers again": func(e *env) []*corev1.Pod {
			job := e.addPromisingGang("job", moment, slowToStop)
			e.AwaitRunning(job...)
			node := &corev1.Node{}
			e.Get("", job[0].Spec.NodeName, node)
			e.DeleteAndWait(node)
			e.Create(testcluster.Node(node.Name, 4, node.Labels))
			return job
		},
		"a gang that starts again and again": func(e *env) []*corev1.Pod {
			job := e.addPromisingGang("job", moment, slowToStop)
			for range 3 {
				e.AwaitRunning(job...)
				e.SetPhase(corev1.PodFailed, job...)
				job = e.AddMembers("job", 2, 1, slowToStop)
			}
			return job
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			occupant, holder := e.addLender()
			borrowers := borrow(e)
			e.overstay(borrowers...)
			e.SetPhase(corev1.PodSucceeded, occupant)
			e.awaitTerminating(borrowers...)
			e.LetStop(borrowers...)
			e.AwaitBound(holder...)
			e.AwaitGone(borrowers...)
		})
	}
}

func TestOverstayerCannotKeepItsRoomByDeletingItselfSlowly(t *testing.T) {
	e := parallel(t)
	occupant, holder := e.addLender()
	e.AddPodGroup("job", 1, promising(moment))
	borrower := e.AddMember("job", 2, slowToStop, grace(1))
	e.AwaitRunning(borrower)
	e.Delete(borrower, client.GracePeriodSeconds(forever))
	e.SetPhase(corev1.PodSucceeded, occupant)
	e.Await(borrower, "its own grace period", func() bool { return *borrower.DeletionGracePeriodSeconds <= 1 })
	e.LetStop(borrower)
	e.AwaitBound(holder...)
}

func TestOverstayerCannotKeepItsRoomByReplacingItsMembers(t *testing.T) {
	e := parallel(t)
	occupant, holder := e.addLender()
	job := e.addPromisingGang("job", moment)
	e.overstay(job...)
	e.SetPhase(corev1.PodFailed, job[0])
	replacement := e.AddMember("job", 1)
	e.awaitTicks()
	e.SetPhase(corev1.PodSucceeded, occupant)
	e.AwaitBound(holder...)
	e.expectUnbound(replacement)
}

func TestABorrowerAtItsLimitIsLeftForTheKubeletToEnd(t *testing.T) {
	e := parallel(t)
	occupant, holder := e.addLender()
	borrower := e.AddPod(2, limit(moment), grace(300), slowToStop)
	e.AwaitRunning(borrower)
	e.SetPhase(corev1.PodSucceeded, occupant)
	e.overstay(borrower)
	e.LetStop(borrower)
	e.AwaitBound(holder...)
}

func TestBorrowerThatAloneIsInTheWayGoesWhenItsPromiseIsDue(t *testing.T) {
	const promise = 4
	// Nothing but the clock may wake the holder.
	e := alone(t)
	occupant, holder := e.addLender()
	start := time.Now()
	job := e.addPromisingGang("job", promise)
	e.AwaitRunning(job...)
	e.SetPhase(corev1.PodSucceeded, occupant)
	e.AwaitGone(job...)
	e.expectElapsed(start, promise)
	e.AwaitBound(holder...)
}

func TestEvictedOverstayerGetsNeitherTheRoomNorItsPlaceInLineBack(t *testing.T) {
	e := parallel(t)
	occupant, holder := e.addLender()
	job := e.addPromisingGang("job", moment, slowToStop)
	e.overstay(job...)
	rival := e.AddGang("rival", 3, 1)
	e.awaitUnschedulable(rival...)
	e.SetPhase(corev1.PodSucceeded, occupant)
	e.awaitTerminating(job...)
	e.awaitNominated(holder...)

	retry := e.AddMembers("job", 2, 1)
	e.awaitUnschedulable(retry...)
	e.LetStop(job...)
	e.AwaitRunning(holder...)
	e.SetPhase(corev1.PodSucceeded, holder...)
	e.AwaitBound(rival...)
	e.expectUnbound(retry...)
}

func TestALoanOutlivesARestartOfTheScheduler(t *testing.T) {
	t.Parallel()
	for name, borrow := range map[string]claimant{
		"a gang":      func(e *env) []*corev1.Pod { return e.addPromisingGang("job", moment, slowToStop) },
		"a plain pod": func(e *env) []*corev1.Pod { return e.AddPods(1, 2, limit(moment), grace(1), slowToStop) },
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			e.startOwnScheduler()
			occupant, holder := e.addLender()
			borrowers := borrow(e)
			e.awaitLoans(len(borrowers))
			e.scheduler.Kill()

			e.startOwnScheduler()
			e.overstay(borrowers...)
			e.SetPhase(corev1.PodSucceeded, occupant)
			e.awaitTerminating(borrowers...)
			e.LetStop(borrowers...)
			e.AwaitBound(holder...)
			e.AwaitGone(borrowers...)
		})
	}
}

func TestALoanEndsWhenTheLenderStopsWaiting(t *testing.T) {
	e := parallel(t)
	occupant, holder := e.addLender()
	job := e.addPromisingGang("job", moment)
	e.AwaitRunning(job...)
	e.DeleteAndWait(holder[0])
	e.SetPhase(corev1.PodSucceeded, occupant)
	next := e.AddMembers("holder", 1, 3)
	e.awaitHolding(1, next...)
	e.overstay(job...)
	e.expectUnbound(next...)
}

func TestGangThatHasNotBorrowedIsNeverEvictedForRunningLong(t *testing.T) {
	e := parallel(t)
	e.AddNode(4)
	job := e.addPromisingGang("job", moment)
	e.AwaitRunning(job...)
	holder := e.addAgeingGang("holder", 1, 3)
	e.overstay(job...)
	e.expectUnbound(holder...)
	e.SetPhase(corev1.PodSucceeded, job...)
	e.AwaitBound(holder...)
}
