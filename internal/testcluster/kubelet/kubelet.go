package kubelet

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

type state int

const (
	up state = iota
	shuttingDown
	down
)

// kubelet is that of one node. It is known by the node's name, and outlives the Node object.
type kubelet struct {
	*apiServer
	name string

	// mu is held through each sync with its requests, so a kubelet writes nothing once it has been killed.
	mu    sync.Mutex
	state state
	// runs has the pods that the kubelet has admitted or refused.
	runs         map[types.UID]*podRun
	absentImages sets.Set[string]
	// healthyDevices is nil until it has been set. The Node shows it from publishDevicesAt on.
	healthyDevices   *int64
	publishDevicesAt time.Time
	// reportsReadiness is false while a test may write the Node's conditions itself.
	reportsReadiness bool
	leaseRenewedAt   time.Time
}

// syncPod brings a pod of this node up to date, with one write at most. That write brings the pod back for the next.
func (k *kubelet) syncPod(ctx context.Context, pod *corev1.Pod, clock *clock) error {
	if k.state == down {
		return nil
	}
	if terminal(pod) {
		return k.cleanUp(ctx, pod, clock)
	}
	run, known := k.runs[pod.UID]
	if !known {
		refusal, err := k.admit(ctx, pod)
		if err != nil {
			return err
		}
		run = newPodRun(pod, clock.now)
		if refusal != nil {
			run = &podRun{startTime: clock.now, endedAt: clock.now, refusal: refusal}
		}
		k.runs[pod.UID] = run
	}
	if k.state == shuttingDown {
		run.stop(nodeShutdown, clock.now)
	}
	run.advance(pod, k.absentImages, clock)

	updated := pod.DeepCopy()
	run.report(updated, clock.now)
	if equality.Semantic.DeepEqual(pod.Status, updated.Status) {
		return nil
	}
	// An update, unlike a patch, does not overwrite a phase that a test has set meanwhile.
	_, err := k.kube.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{})
	return err
}

func (k *kubelet) admit(ctx context.Context, pod *corev1.Pod) (*refusal, error) {
	if pod.DeletionTimestamp != nil {
		return nil, nil
	}
	if k.state == shuttingDown {
		return shuttingDownRefusal, nil
	}
	others := slices.DeleteFunc(k.podsOn(k.name), func(other *corev1.Pod) bool {
		run := k.runs[other.UID]
		return run == nil || run.ended() || terminal(other)
	})
	// A pod whose Node is not known is let in.
	node := k.node(k.name)
	if node == nil || admit(pod, others, node, k.healthyDevices) == nil {
		return nil, nil
	}
	// The scheduler may have seen a newer Node than the cache has.
	node, err := k.kube.CoreV1().Nodes().Get(ctx, k.name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("read node %s: %w", k.name, err)
	}
	return admit(pod, others, node, k.healthyDevices), nil
}

// cleanUp lets a deleted pod go that has ended.
func (k *kubelet) cleanUp(ctx context.Context, pod *corev1.Pod, clock *clock) error {
	if !awaitsRemoval(pod) || isSlowToStop(pod) {
		return nil
	}
	if run := k.runs[pod.UID]; run != nil && !clock.reached(run.endedAt.Add(durationOf(pod, CleanUpSeconds, defaultCleanUp))) {
		return nil
	}
	return k.kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
}

// awaitsRemoval is false for a pod that only its finalizers keep.
func awaitsRemoval(pod *corev1.Pod) bool {
	return ptr.Deref(pod.DeletionGracePeriodSeconds, 0) > 0
}
