//go:build linux

package nodes_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// holdOneGPU starts a Job with a limit of an hour on one of two GPUs, and a gang that needs both and holds the other.
func (e *env) holdOneGPU() (running, holder *batchv1.Job) {
	e.Helper()
	e.addNodes(1, 2)
	running = e.addJob("running", 1, 1, timeLimit(3600))
	e.awaitRunning(running)
	holder = e.addJob("holder", 2, 1, e.agesAtOnce())
	e.awaitWaiting(holder, scheduling.ReasonReserving, "")
	e.awaitGroup(holder, "an expected start", func(status scheduling.PodGroupStatus) bool { return status.ExpectedStartTime != nil })
	return running, holder
}

func TestABorrowerAtItsLimitIsLeftToItsKubelet(t *testing.T) {
	e := parallel(t)
	running, holder := e.holdOneGPU()
	endless := e.addJob("endless", 1, 1)
	e.awaitWaiting(endless, scheduling.ReasonUnschedulable, "room is held for")

	// The borrower uses up its limit and its grace period, while it alone keeps the holder waiting.
	const (
		limit = 20
		grace = 5
	)
	borrower := e.addJob("borrower", 1, 1, timeLimit(limit), onSIGTERM(neverStop, grace))
	borrowed := e.awaitPods(borrower, "a bound pod", bound)
	e.finish(running)
	end := e.awaitEnd(borrowed[0])
	if end.Status.Reason != "DeadlineExceeded" {
		t.Fatalf("the borrower was not ended for its limit: %+v", end.Status)
	}
	// A kubelet on a loaded machine may be late. After ten seconds of that, Lockstep has the right to evict.
	if eviction := trueCondition(end, evictedByLockstep); eviction != nil {
		ran := eviction.LastTransitionTime.Sub(trueCondition(end, corev1.PodScheduled).LastTransitionTime.Time)
		if ran < (limit+grace+10)*time.Second {
			t.Fatalf("the borrower was evicted %s after its bind", ran)
		}
	}
	e.Await(borrower, "a failed pod", func() bool { return borrower.Status.Failed == 1 })

	held := e.awaitRunning(holder)
	e.expectBoundAfter(holder, 1, borrowed)
	e.finish(holder)
	e.expectBoundAfter(endless, 1, held)
}

func TestABorrowerThatBreaksItsPromiseIsEvictedAndRunsAgain(t *testing.T) {
	e := parallel(t)
	running, holder := e.holdOneGPU()
	promise := e.template(lockstep.GangTemplateSpec{ExpectedRunSeconds: new(int32(5))})
	borrower := e.addJob("borrower", 1, 1, promise, onSIGTERM(stopSlowly(0), 200))
	borrowed := e.awaitRunning(borrower)

	e.finish(running)
	e.awaitTold(borrower, "Overstayed")
	e.expectEvicted(borrowed[0], 200)
	e.connect(stopPort, borrowed...)
	e.expectBoundAfter(holder, 1, borrowed)
	e.finish(holder)
	e.finish(borrower)
}
