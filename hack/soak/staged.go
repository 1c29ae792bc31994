package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const (
	// poolLabel is on the nodes for probes and staged scenes, whose outcome is certain. A taint keeps the load away.
	poolLabel = "soak/pool"
	// pairPool has two nodes, and the others have one.
	loanPool    = "loans"
	pairPool    = "pair"
	endlessPool = "endless"
	// stagedPromise outlasts a change of leader, unless the machine is overloaded, so that the new one has to wait for it.
	stagedPromise = 45
)

func newPoolNode(pool string, number int, gpus int64) *corev1.Node {
	node := testcluster.Node(fmt.Sprintf("%s-%d", pool, number), gpus, map[string]string{poolLabel: pool})
	node.Spec.Taints = []corev1.Taint{{Key: pool, Effect: corev1.TaintEffectNoSchedule}}
	return node
}

// poolOf returns "" for a pod of the load.
func poolOf(pod *corev1.Pod) string { return pod.Spec.NodeSelector[poolLabel] }

// step is a job of a staged scene, and the state in which the next step finds it.
type step struct {
	job     *job
	awaited string
	reached func(*gang) bool
}

func (f *faults) stage(ctx context.Context, pool string, steps ...step) error {
	for _, s := range steps {
		if err := f.createOn(ctx, pool, s.job); err != nil {
			return err
		}
		if err := f.await(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (f *faults) await(ctx context.Context, s step) error {
	return testcluster.Eventually(ctx, func() error {
		if !s.reached(f.observer.world().gang(s.job.name)) {
			return fmt.Errorf("%s has yet %s", s.job.name, s.awaited)
		}
		return nil
	})
}

func starts(j *job) step { return step{j, "to start", (*gang).whole} }

// isTried is reached once the job's first pod has been given a node or refused one.
func isTried(j *job) step {
	return step{j, "to be tried", func(g *gang) bool { return len(g.pods) > 0 && len(g.pods[0].Status.Conditions) > 0 }}
}

// impatientGang needs 6 of a node's 8 GPUs, and ages at once.
func (f *faults) impatientGang() *job {
	j, group := evenGang(f.nextProbe(), 2, 3)
	group.Spec.ReserveAfterSeconds = new(int32(0))
	return j
}

// passEndlessPod has a gang wait behind a pod of 4 GPUs that never ends. After the given time, it must leave the other 4 to a pod that comes later.
func (f *faults) passEndlessPod(ctx context.Context, after time.Duration, edits ...func(*corev1.Pod)) error {
	blocker, pod := plainJob(f.nextProbe(), 4)
	for _, edit := range edits {
		edit(pod)
	}
	waiter := f.impatientGang()
	latecomer, _ := plainJob(f.nextProbe(), 4)
	if err := f.stage(ctx, endlessPool, starts(blocker), isTried(waiter), isTried(latecomer)); err != nil {
		return err
	}
	sleep(ctx, after)
	if err := errors.Join(f.await(ctx, starts(latecomer)), f.remove(ctx, latecomer)); err != nil {
		return err
	}
	// A hold that had only paused would be back by then.
	sleep(ctx, after/4)
	held := f.observer.world().heldForEndlessPods(time.Now())
	f.report.add(slices.DeleteFunc(held, func(found finding) bool { return found.subject != waiter.name })...)
	return f.remove(ctx, waiter, blocker)
}

// preemptSurplus has a pod take half the room of a gang that needs one of its two members. The younger has the lower index, and must stay.
func (f *faults) preemptSurplus(ctx context.Context) error {
	elastic, group := evenGang(f.nextProbe(), 2, gpusPerNode/2)
	group.Spec.MinMember = 1
	worker, chief := elastic.pods()[0], elastic.pods()[1]
	worker.Labels[batchv1.JobCompletionIndexAnnotation], chief.Labels[batchv1.JobCompletionIndexAnnotation] = "1", "0"
	preemptor, pod := plainJob(f.nextProbe(), gpusPerNode/2)
	pod.Spec.PriorityClassName = highClass
	bothRun := step{elastic, "to start its surplus", func(g *gang) bool { return len(g.filter(active)) == 2 }}
	if err := f.stage(ctx, loanPool, bothRun, starts(preemptor)); err != nil {
		return err
	}
	if !slices.ContainsFunc(f.observer.world().filter(active), func(pod *corev1.Pod) bool { return pod.UID == chief.UID }) {
		f.report.add(finding{wrongSurplus, chief.Name, "it has the lowest index, and its gang had a surplus member"})
	}
	return f.remove(ctx, preemptor, elastic)
}

// stagedLoan is four jobs of one priority. The blocker has 4 GPUs, and the lender ages for 6. The latecomer wants 3 and promises
// nothing, so it has to wait. The borrower has two members of 2 and never ends. One member's room would do for the lender, but both have to go.
type stagedLoan struct {
	blocker, lender, latecomer, borrower *job
	// due is about when the promise is.
	due time.Time
}

// stageLoan returns once the lender's status lists the loan.
func (f *faults) stageLoan(ctx context.Context) (scene stagedLoan, err error) {
	var pod *corev1.Pod
	scene.blocker, pod = plainJob(f.nextProbe(), 4)
	pod.Spec.ActiveDeadlineSeconds = new(int64(3600))
	scene.lender = f.impatientGang()
	if scene.latecomer, _ = plainJob(f.nextProbe(), 3); f.dice.IntN(2) == 0 {
		scene.latecomer, _ = evenGang(scene.latecomer.name, 3, 1)
	}
	scene.borrower, _ = evenGang(f.nextProbe(), 2, 2)
	scene.borrower.promise(stagedPromise)

	err = f.stage(ctx, loanPool, starts(scene.blocker), step{scene.lender, "to age", (*gang).ages}, isTried(scene.latecomer), starts(scene.borrower))
	if err != nil {
		return scene, err
	}
	scene.due = time.Now().Add(stagedPromise * time.Second)
	return scene, f.await(ctx, step{scene.lender, "to list its loan", func(g *gang) bool { return len(g.root().Loans) > 0 }})
}

// callIn removes the blocker, so that the borrower alone keeps the lender waiting.
func (f *faults) callIn(ctx context.Context, scene stagedLoan) error {
	return f.remove(ctx, scene.blocker)
}

// awaitRepayment waits for the lender to start and for all of the borrower to go. The observer judges the eviction.
func (f *faults) awaitRepayment(ctx context.Context, scene stagedLoan) error {
	sleep(ctx, time.Until(scene.due))
	if _, err := f.awaitProbe(ctx, scene.lender.name, 2, starved); err != nil {
		return err
	}
	if _, err := f.awaitProbe(ctx, scene.borrower.name, 0, halfEvicted); err != nil {
		return err
	}
	f.report.tally("Seen: staged loans that the next leader called in")
	return f.remove(ctx, scene.latecomer)
}

func (f *faults) remove(ctx context.Context, jobs ...*job) error {
	var errs []error
	for _, j := range jobs {
		errs = append(errs, f.removeByName(ctx, j.name))
	}
	return errors.Join(errs...)
}

// removeByName outlasts a restart of the API server, which a scene that runs beside the faults can meet.
func (f *faults) removeByName(ctx context.Context, job string) error {
	return testcluster.Eventually(ctx, func() error { return removeJob(ctx, f.cluster, f.observer, job) })
}
