package kubeletcases

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

type env struct {
	*testing.T
	*fixture.Fixture

	kubelet Kubelet
}

func newEnv(t *testing.T, cluster *testcluster.Cluster, kubelet Kubelet) *env {
	e := &env{T: t, kubelet: kubelet}
	// Registered first, so that it runs after the fixture has logged the objects of a failed test.
	t.Cleanup(func() {
		fixture.Must(t, cluster.DeleteAllOf(context.Background(), &corev1.Pod{}, client.InNamespace(e.Namespace), client.GracePeriodSeconds(0)))
	})
	e.Fixture = fixture.New(t, cluster)
	return e
}

func (e *env) node() *corev1.Node {
	e.Helper()
	node := &corev1.Node{}
	e.Get("", e.kubelet.Node(), node)
	return node
}

// history steps through every version of a pod, so that a case can require states in order and miss none.
type history struct {
	// Pod is the version that the history has reached.
	*corev1.Pod

	env     *env
	changes <-chan watch.Event
	gone    bool
}

// addPod creates a pod on the kubelet's node.
func (e *env) addPod(behaviour Behaviour, options ...fixture.PodOption) *history {
	e.Helper()
	pod := testcluster.Pod(e.Namespace, e.NextName("pod"), 0)
	pod.Spec.NodeName = e.kubelet.Node()
	pod.Spec.AutomountServiceAccountToken = new(false)
	for _, option := range options {
		option(pod)
	}
	e.kubelet.Program(pod, behaviour)
	e.Create(pod)
	changes, err := e.Cluster.Kube.CoreV1().Pods(e.Namespace).Watch(e.Context(), metav1.SingleObject(pod.ObjectMeta))
	e.Must(err)
	e.Cleanup(changes.Stop)
	return &history{Pod: pod, env: e, changes: changes.ResultChan()}
}

// addReadyPod is addPod, and waits until the pod is ready.
func (e *env) addReadyPod(behaviour Behaviour, options ...fixture.PodOption) *history {
	e.Helper()
	pod := e.addPod(behaviour, options...)
	pod.await("to be ready", pod.ready)
	return pod
}

// await steps to the first version, from the present one on, for which holds returns true.
func (h *history) await(wanted string, holds func() bool) {
	h.env.Helper()
	timeout := time.After(testcluster.Patience)
	for !holds() {
		h.require("to stay until it is seen "+wanted, !h.gone)
		select {
		case change := <-h.changes:
			pod, ok := change.Object.(*corev1.Pod)
			if !ok {
				h.env.Fatalf("the watch of %s has ended: %v", h.Name, change.Object)
			}
			h.Pod = pod
			h.gone = change.Type == watch.Deleted
		case <-timeout:
			h.require(wanted, false)
		}
	}
}

// require fails the test, and shows the present version, unless holds is true.
func (h *history) require(wanted string, holds bool) {
	h.env.Helper()
	if !holds {
		status, err := json.Marshal(h.Status)
		h.env.Must(err)
		h.env.Fatalf("want %s %s; its deletionTimestamp is %v, and its status %s", h.Name, wanted, h.DeletionTimestamp, status)
	}
}

// awaitEnd steps to the first version that has ended, and requires this phase and reason, and that the pod is still there.
func (h *history) awaitEnd(phase corev1.PodPhase, reason string) {
	h.env.Helper()
	h.await("to end", h.ended)
	h.require("to be "+string(phase)+" with the reason '"+reason+"'", h.Status.Phase == phase && h.Status.Reason == reason)
	h.require("to show its end before it goes", !h.gone)
}

func (h *history) awaitGone() {
	h.env.Helper()
	h.await("to go", func() bool { return h.gone })
}

func (h *history) ended() bool {
	return h.Status.Phase == corev1.PodSucceeded || h.Status.Phase == corev1.PodFailed
}

func (h *history) ready() bool {
	for _, condition := range h.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}

// container is empty while the pod has no container status.
func (h *history) container() corev1.ContainerStatus {
	if len(h.Status.ContainerStatuses) == 0 {
		return corev1.ContainerStatus{}
	}
	return h.Status.ContainerStatuses[0]
}

func (h *history) waitsIn(reason string) bool {
	waiting := h.container().State.Waiting
	return waiting != nil && waiting.Reason == reason
}

func (h *history) exitedWith(code int32) bool {
	exit := h.container().State.Terminated
	return exit != nil && exit.ExitCode == code
}
