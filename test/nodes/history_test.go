//go:build linux

package nodes_test

import (
	"fmt"
	"slices"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// history has every version of a namespace's pods, in the order in which the API server stored them.
// It shows how a pod ended after the pod has gone, and what came first without asking a clock.
type history struct {
	mu       sync.Mutex
	versions []*corev1.Pod
}

func recordPods(e *env) *history {
	e.Helper()
	watch, err := cluster.Kube.CoreV1().Pods(e.Namespace).Watch(e.Context(), metav1.ListOptions{ResourceVersion: "0"})
	e.Must(err)
	h := &history{}
	go func() {
		for event := range watch.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok {
				h.mu.Lock()
				h.versions = append(h.versions, pod)
				h.mu.Unlock()
			}
		}
	}()
	return h
}

// awaitUntil waits for a version for which holds returns true, and returns the history that ends with the first such.
func (e *env) awaitUntil(wanted string, holds func(*corev1.Pod) bool) (versions []*corev1.Pod) {
	e.Helper()
	e.Eventually(func() error {
		e.history.mu.Lock()
		defer e.history.mu.Unlock()
		i := slices.IndexFunc(e.history.versions, holds)
		if i < 0 {
			return fmt.Errorf("there has not been %s", wanted)
		}
		versions = slices.Clone(e.history.versions[:i+1])
		return nil
	})
	return versions
}

// awaitEnd returns the first version of a pod that shows how it ended.
func (e *env) awaitEnd(pod *corev1.Pod) *corev1.Pod {
	e.Helper()
	versions := e.awaitUntil("an end of "+pod.Name, func(version *corev1.Pod) bool { return version.UID == pod.UID && gang.Ended(version) })
	return versions[len(versions)-1]
}

// expectBoundAfter requires that no pod of a Job was bound until so many of the other pods had ended.
func (e *env) expectBoundAfter(job *batchv1.Job, count int, others []*corev1.Pod) {
	e.Helper()
	before := e.awaitUntil("a bind for "+job.Name, func(pod *corev1.Pod) bool { return metav1.IsControlledBy(pod, job) && bound(pod) })
	ended := 0
	for _, other := range others {
		if slices.ContainsFunc(before, func(version *corev1.Pod) bool { return version.UID == other.UID && gang.Ended(version) }) {
			ended++
		}
	}
	if ended < count {
		e.Fatalf("a pod of %s was bound when %d of the pods in its way had ended, want %d", job.Name, ended, count)
	}
}

// exitCode returns that of a pod's container, or -1 if it has none.
func exitCode(pod *corev1.Pod) int32 {
	for _, status := range pod.Status.ContainerStatuses {
		if status.State.Terminated != nil {
			return status.State.Terminated.ExitCode
		}
	}
	return -1
}
