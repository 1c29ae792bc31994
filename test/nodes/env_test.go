//go:build linux

package nodes_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/realnode"
)

// env is one test's namespace and GPU nodes.
type env struct {
	*testing.T
	*fixture.Fixture
	history *history
}

// alone is for a test that disturbs Lockstep itself. Such tests run first, one by one.
func alone(t *testing.T) *env {
	t.Helper()
	if !*runNodes {
		t.Skip("needs root and real nodes: run `make test-nodes`")
	}
	e := &env{T: t, Fixture: fixture.New(t, cluster.Cluster)}
	e.history = recordPods(e)
	return e
}

// parallel is for a test that touches only its own namespace and nodes. It fails if a pod of Lockstep restarts meanwhile.
func parallel(t *testing.T) *env {
	t.Helper()
	t.Parallel()
	e := alone(t)
	before := restarts(e.releasePods()...)
	e.Abort = func() error {
		if now := restarts(e.releasePods()...); now > before {
			return fmt.Errorf("Lockstep's pods have restarted %d times", now-before)
		}
		return nil
	}
	return e
}

// addNodes starts nodes that only this test's pods select and tolerate, and stops them when it ends.
func (e *env) addNodes(count, gpus int) []*realnode.Node {
	e.Helper()
	specs := make([]realnode.NodeSpec, count)
	for i := range specs {
		specs[i] = realnode.NodeSpec{Name: e.NextName(e.Namespace + "-node"), GPUs: gpus, Labels: e.Labels(), Taint: string(testcluster.GPU) + ":NoSchedule"}
	}
	nodes, err := startNodes(e.Context(), specs...)
	e.Must(err)
	e.Cleanup(func() {
		ctx := context.Background()
		// Otherwise the Jobs would replace the pods of the nodes that go. A failed test's objects are still to be logged.
		if !e.Failed() {
			e.Must(cluster.DeleteAllOf(ctx, &batchv1.Job{}, client.InNamespace(e.Namespace), client.PropagationPolicy(metav1.DeletePropagationBackground)))
		}
		for _, node := range nodes {
			e.Must(node.Stop(ctx))
		}
	})
	return nodes
}

// awaitGroup waits until the PodGroup of a Job has a status for which holds returns true, and returns that.
func (e *env) awaitGroup(job *batchv1.Job, wanted string, holds func(scheduling.PodGroupStatus) bool) (status scheduling.PodGroupStatus) {
	e.Helper()
	e.Eventually(func() error {
		var groups scheduling.PodGroupList
		e.Must(cluster.List(e.Context(), &groups, client.InNamespace(e.Namespace)))
		i := slices.IndexFunc(groups.Items, func(group scheduling.PodGroup) bool { return metav1.IsControlledBy(&group, job) })
		if i < 0 {
			return fmt.Errorf("the Job %s has no PodGroup", job.Name)
		}
		if status = groups.Items[i].Status; !holds(status) {
			return fmt.Errorf("the PodGroup of %s: want %s, got %+v", job.Name, wanted, status)
		}
		return nil
	})
	return status
}

// awaitCondition waits until the PodGroup of a Job has a condition with this reason and a matching message.
func (e *env) awaitCondition(job *batchv1.Job, conditionType, reason, messagePattern string) {
	e.Helper()
	message := regexp.MustCompile(messagePattern)
	e.awaitGroup(job, fmt.Sprintf("%s for the reason %s, %q", conditionType, reason, messagePattern), func(status scheduling.PodGroupStatus) bool {
		condition := meta.FindStatusCondition(status.Conditions, conditionType)
		return condition != nil && condition.Reason == reason && message.MatchString(condition.Message)
	})
}

// awaitWaiting waits until Lockstep has judged a Job's gang, and requires that it has bound none of its pods.
func (e *env) awaitWaiting(job *batchv1.Job, reason, messagePattern string) {
	e.Helper()
	e.awaitCondition(job, scheduling.ConditionScheduled, reason, messagePattern)
	e.ExpectNoNode(e.awaitPods(job, "a pod", func(*corev1.Pod) bool { return true })...)
}

// awaitTold waits until a Job has an Event with this reason.
func (e *env) awaitTold(job *batchv1.Job, reason string) {
	e.Helper()
	e.Eventually(func() error {
		if !slices.ContainsFunc(e.ListEvents(reason), func(event corev1.Event) bool { return event.InvolvedObject.UID == job.UID }) {
			return fmt.Errorf("the Job %s has no Event %s", job.Name, reason)
		}
		return nil
	})
}

// log returns what a pod has printed, by way of its kubelet.
func (e *env) log(pod *corev1.Pod) (string, error) {
	out, err := cluster.Kube.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(e.Context())
	return string(out), err
}

// podOn picks the pod that is bound to a node.
func (e *env) podOn(node *realnode.Node, pods []*corev1.Pod) *corev1.Pod {
	e.Helper()
	i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node.Name })
	if i < 0 {
		e.Fatalf("none of the pods is on %s", node.Name)
	}
	return pods[i]
}
