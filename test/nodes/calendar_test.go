//go:build linux

package nodes_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

func TestKubeletsEndAGangAtItsTeamsLimitWhileNoSchedulerRuns(t *testing.T) {
	e := alone(t)
	const limit = 12
	team := e.AddTeam(0, func(team *lockstep.Team) { team.Spec.MaxRunSeconds = new(int32(limit)) })
	e.deleteAtEnd(team)
	e.Await(team, "a status", func() bool { return team.Status.ObservedGeneration == team.Generation })

	// The Job waits for its nodes first.
	job := e.addJob("limited", 2, 1, timeLimit(3600), onSIGTERM("exit 0", longGrace), outlivesOneFailure)
	e.awaitWaiting(job, scheduling.ReasonUnschedulable, "")
	e.addNodes(2, 1)
	pods := e.awaitPods(job, "a bound pod", bound)
	e.stopSchedulers()

	for _, pod := range pods {
		end := e.awaitEndAtLimit(pod)
		if *end.Spec.ActiveDeadlineSeconds != limit || end.Annotations[scheduling.TeamLimitAnnotation] != team.Name {
			t.Errorf("pod %s has a limit of %d s and the annotations %v", pod.Name, *end.Spec.ActiveDeadlineSeconds, end.Annotations)
		}
		if ran := stoppedAt(end).Sub(boundAt(end)); ran < limit*time.Second {
			t.Errorf("pod %s was stopped %s after its bind", pod.Name, ran)
		}
	}
	e.Await(job, "two failed pods and no success", func() bool { return job.Status.Failed == 2 && job.Status.Succeeded == 0 })
}

func TestAMaintenanceFindsItsNodeClearAndSparesDaemonSets(t *testing.T) {
	e := parallel(t)
	e.addNodes(1, 3)
	start := metav1.NewTime(time.Now().Add(25 * time.Second).Truncate(time.Second))
	maintenance := e.reserveNodes(start)

	short := e.addJob("short", 2, 1, timeLimit(6), onSIGTERM(neverStop, 2), outlivesOneFailure)
	long := e.addJob("long", 1, 1, timeLimit(3600))
	for _, pod := range e.awaitPods(short, "a bound pod", bound) {
		if stopped := stoppedAt(e.awaitEndAtLimit(pod)); stopped.After(start.Time) {
			t.Errorf("the container of %s ran until %s, and the maintenance began at %s", pod.Name, stopped, start)
		}
	}

	time.Sleep(time.Until(start.Time))
	daemons := e.addDaemonSet()
	e.Await(daemons, "a ready pod", func() bool { return daemons.Status.NumberReady == 1 })
	e.awaitWaiting(long, scheduling.ReasonUnschedulable, "NodeReservation "+maintenance.Name)

	end := metav1.NewTime(time.Now().Add(3 * time.Second).Truncate(time.Second))
	e.Edit(maintenance, func() { maintenance.Spec.End = &end })
	if at := boundAt(e.awaitRunning(long)[0]); at.Before(end.Time) {
		t.Errorf("the long Job was bound at %s, and the maintenance ended at %s", at, end)
	}
}

// outlivesOneFailure keeps a Job of two pods from deleting the second when the first has failed.
func outlivesOneFailure(job *batchv1.Job) { job.Spec.BackoffLimit = new(int32(1)) }

// deleteAtEnd is for an object that has no namespace.
func (e *env) deleteAtEnd(object client.Object) {
	e.Cleanup(func() { e.Must(cluster.Delete(context.Background(), object)) })
}

// stopSchedulers returns once their pods have gone. They are back when the test has ended.
func (e *env) stopSchedulers() {
	e.Helper()
	schedulers := e.awaitRelease()[replicas/2:]
	scale := func(count int) {
		_, err := cluster.Kubectl(context.Background(), "scale", "deployment", fixture.Scheduler, "--namespace="+fixture.ReleaseNamespace, fmt.Sprint("--replicas=", count))
		e.Must(err)
	}
	scale(0)
	e.Cleanup(func() {
		scale(len(schedulers))
		_, err := cluster.Kubectl(context.Background(), "rollout", "status", "deployment", fixture.Scheduler, "--namespace="+fixture.ReleaseNamespace, "--timeout=2m")
		e.Must(err)
	})
	e.AwaitGone(schedulers...)
}

// reserveNodes announces a maintenance of the test's nodes that has no end.
func (e *env) reserveNodes(start metav1.Time) *lockstep.NodeReservation {
	e.Helper()
	selector := &lockstep.NodeSelector{MatchLabels: map[string]lockstep.NodeLabelValue{}}
	for key, value := range e.Labels() {
		selector.MatchLabels[key] = lockstep.NodeLabelValue(value)
	}
	reservation := &lockstep.NodeReservation{
		ObjectMeta: metav1.ObjectMeta{Name: e.Namespace},
		Spec:       lockstep.NodeReservationSpec{NodeSelector: selector, Start: start},
	}
	e.Create(reservation)
	e.deleteAtEnd(reservation)
	return reservation
}

// addDaemonSet gives each of the test's nodes a worker with a GPU, which Lockstep schedules.
func (e *env) addDaemonSet() *appsv1.DaemonSet {
	e.Helper()
	labels := map[string]string{"app": "daemon"}
	daemons := &appsv1.DaemonSet{ObjectMeta: e.Meta("daemon"), Spec: appsv1.DaemonSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: e.NewPod("", "", 1).Spec},
	}}
	daemons.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyAlways
	makeWorker(&daemons.Spec.Template.Spec, stopAtOnce)
	e.Create(daemons)
	return daemons
}

// awaitEndAtLimit requires that a pod's kubelet ends it for its limit, before anybody has deleted it.
func (e *env) awaitEndAtLimit(pod *corev1.Pod) *corev1.Pod {
	e.Helper()
	end := e.awaitEnd(pod)
	if end.Status.Phase != corev1.PodFailed || end.Status.Reason != "DeadlineExceeded" || end.DeletionTimestamp != nil || exitCode(end) < 0 {
		e.Fatalf("pod %s has the deletion timestamp %v and the status %+v", pod.Name, end.DeletionTimestamp, end.Status)
	}
	return end
}

func boundAt(pod *corev1.Pod) time.Time {
	return trueCondition(pod, corev1.PodScheduled).LastTransitionTime.Time
}

// stoppedAt returns when the container of a pod that has ended did so.
func stoppedAt(pod *corev1.Pod) time.Time {
	return pod.Status.ContainerStatuses[0].State.Terminated.FinishedAt.Time
}
