//go:build linux

package nodes_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/realnode"
)

// replicas is how many pods the chart runs, of the scheduler and the controller together.
const replicas = 4

// install runs the install command of the docs, and waits until the API server has loaded the chart's routing.
func install(f *fixture.Fixture) {
	f.Must(f.TryHelm("install", fixture.Release, chart, "--create-namespace", "--wait"))
	awaitRouting(f, testcluster.SchedulerName)
}

// awaitRouting waits until a pod that asks for a GPU and names no scheduler would go to this one.
func awaitRouting(f *fixture.Fixture, scheduler string) {
	f.Eventually(func() error {
		pod := testcluster.Pod(f.Namespace, "probe", 1)
		pod.Spec.SchedulerName = ""
		restrict(&pod.Spec)
		if err := cluster.Create(context.Background(), pod, client.DryRunAll); err != nil {
			return err
		}
		if pod.Spec.SchedulerName != scheduler {
			return fmt.Errorf("a new pod goes to %s, want %s", pod.Spec.SchedulerName, scheduler)
		}
		return nil
	})
}

func (e *env) upgrade(flags ...string) error {
	e.Helper()
	return e.TryHelm(append([]string{"upgrade", fixture.Release, chart, "--reset-then-reuse-values"}, flags...)...)
}

// releasePods returns Lockstep's own pods, by name: the controllers and then the schedulers.
func (e *env) releasePods() (pods []*corev1.Pod) {
	e.Helper()
	var list corev1.PodList
	e.Must(cluster.List(e.Context(), &list, client.InNamespace(fixture.ReleaseNamespace)))
	for i := range list.Items {
		pods = append(pods, &list.Items[i])
	}
	return pods
}

// awaitRelease waits until Lockstep has all its pods ready, and no others.
func (e *env) awaitRelease() (pods []*corev1.Pod) {
	e.Helper()
	e.Eventually(func() error {
		pods = e.releasePods()
		unsettled := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !ready(pod) || pod.DeletionTimestamp != nil })
		if unsettled || len(pods) != replicas {
			return fmt.Errorf("Lockstep has these pods:\n%s", e.Kubectl("get", "pods", "--namespace="+fixture.ReleaseNamespace, "--output=wide"))
		}
		return nil
	})
	return pods
}

// awaitLeader returns the pod that holds the Lease of the scheduler or of the controller.
func (e *env) awaitLeader(component string) (leader *corev1.Pod) {
	e.Helper()
	e.Eventually(func() error {
		var lease coordinationv1.Lease
		if err := cluster.Get(e.Context(), client.ObjectKey{Namespace: fixture.ReleaseNamespace, Name: component}, &lease); err != nil {
			return err
		}
		holder := ptr.Deref(lease.Spec.HolderIdentity, "")
		for _, leader = range e.releasePods() {
			if strings.HasPrefix(holder, leader.Name) {
				return nil
			}
		}
		return fmt.Errorf("the Lease %s is held by %q, which is no pod", component, holder)
	})
	return leader
}

func restarts(pods ...*corev1.Pod) (count int32) {
	for _, pod := range pods {
		for _, status := range pod.Status.ContainerStatuses {
			count += status.RestartCount
		}
	}
	return count
}

// line is a gang that runs on two of three GPUs, and one that needs all three and holds the free one.
type line struct {
	running   *batchv1.Job
	pods      []*corev1.Pod
	waiting   *batchv1.Job
	agesUntil *metav1.Time
}

func (e *env) formLine() (l line) {
	e.Helper()
	e.addNodes(1, 3)
	l.running = e.addJob("running", 2, 1)
	l.pods = e.awaitRunning(l.running)
	l.waiting = e.addJob("waiting", 3, 1, e.agesAtOnce())
	l.agesUntil = e.awaitHold(l.waiting)
	return l
}

// awaitHold returns when the ageing hold of a Job's gang ends.
func (e *env) awaitHold(job *batchv1.Job) *metav1.Time {
	e.Helper()
	return e.awaitGroup(job, "an ageing hold", func(status scheduling.PodGroupStatus) bool {
		return status.Scheduler != nil && status.Scheduler.AgesUntil != nil
	}).Scheduler.AgesUntil
}

// expectLineMovesOn requires that the running gang was left alone, that the hold still stands, and that the waiting gang is next.
func (e *env) expectLineMovesOn(l line) {
	e.Helper()
	// Only today's leaders can have judged a new Job.
	late := e.addJob("late", 1, 1)
	e.awaitWaiting(late, scheduling.ReasonUnschedulable, "room is held for")
	if agesUntil := e.awaitHold(l.waiting); !agesUntil.Equal(l.agesUntil) {
		e.Errorf("the hold ends at %s, want still %s", agesUntil, l.agesUntil)
	}
	e.expectUntouched(l.pods...)
	e.finish(l.running)
	e.awaitRunning(l.waiting)
	e.expectBoundAfter(l.waiting, 2, l.pods)
}

func TestAnUpgradeKeepsRunningGangsAndTheLine(t *testing.T) {
	e := alone(t)
	l := e.formLine()
	old := e.awaitRelease()

	e.Must(e.upgrade("--set=pluginArgs.repairSeconds=60", "--wait"))
	e.AwaitGone(old...)
	e.expectUntouched(e.awaitRelease()...)
	e.expectLineMovesOn(l)
}

func TestAFailedUpgradeLeavesTheOldPodsWorking(t *testing.T) {
	e := alone(t)
	l := e.formLine()
	oldSchedulers := e.awaitRelease()[replicas/2:]

	// The chart cannot see this mistake.
	e.Must(e.upgrade(`--set-json=profile.pluginConfig=[{"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "Mistyped"}}}]`))
	e.awaitCrashThatNames("Mistyped")
	e.expectUntouched(oldSchedulers...)

	// Each old pod has to start again with its own configuration.
	for _, pod := range oldSchedulers {
		e.crash(pod)
	}
	e.expectLineMovesOn(l)

	e.Must(e.TryHelm("rollback", fixture.Release, "--wait"))
	e.awaitRelease()
	e.finish(l.waiting)
}

// awaitCrashThatNames waits until one of Lockstep's pods has exited with an error, and has a word in its log.
func (e *env) awaitCrashThatNames(word string) {
	e.Helper()
	e.Eventually(func() error {
		for _, pod := range e.releasePods() {
			if restarts(pod) == 0 {
				continue
			}
			// There is no log while the kubelet swaps containers.
			if log, err := e.log(pod); err == nil && strings.Contains(log, word) {
				return nil
			}
		}
		return fmt.Errorf("no pod of Lockstep has exited and named %s", word)
	})
}

// crash kills the container of one of Lockstep's pods, and waits until the next one is ready.
func (e *env) crash(pod *corev1.Pod) {
	e.Helper()
	before := restarts(pod)
	node := systemNodes[slices.IndexFunc(systemNodes, func(node *realnode.Node) bool { return node.Name == pod.Spec.NodeName })]
	e.Must(node.KillContainer(e.Context(), pod.Status.ContainerStatuses[0].ContainerID))
	e.Await(pod, "a restart", func() bool { return restarts(pod) > before && ready(pod) })
}

func TestADrainOfTheLeadersNodeKeepsRunningGangsAndTheLine(t *testing.T) {
	e := alone(t)
	l := e.formLine()
	leader := e.awaitLeader(fixture.Scheduler)

	e.drain(leader.Spec.NodeName)
	e.AwaitGone(leader)
	e.awaitRelease()
	e.Kubectl("uncordon", leader.Spec.NodeName)
	e.expectLineMovesOn(l)
}

func TestAnUninstallLeavesGangsRunningAndANewReleaseTakesThemBack(t *testing.T) {
	e := alone(t)
	l := e.formLine()
	old := e.awaitRelease()
	e.Must(cluster.Check())

	e.Must(e.TryHelm("uninstall", fixture.Release))
	e.AwaitGone(old...)
	// Helm takes the roles away while the pods still stop.
	e.Must(cluster.ForgiveDenials())
	for _, name := range []string{fixture.Scheduler, fixture.Controller} {
		e.Eventually(func() error {
			err := cluster.Get(e.Context(), client.ObjectKey{Namespace: fixture.ReleaseNamespace, Name: name}, &coordinationv1.Lease{})
			if !apierrors.IsNotFound(err) {
				return errors.Join(fmt.Errorf("the Lease %s is still there", name), err)
			}
			return nil
		})
	}
	awaitRouting(e.Fixture, corev1.DefaultSchedulerName)
	e.expectUntouched(l.pods...)
	e.awaitHold(l.waiting)

	install(e.Fixture)
	e.expectLineMovesOn(l)
}
