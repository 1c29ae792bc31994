// Package evict deletes the victims of an eviction so that their workloads lose nothing but time.
// Package workload knows what each kind needs for that, and this one makes the requests.
package evict

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

const parallelRequests = 16

var (
	// DefaultBackoff retries a request about a pod for about five minutes.
	DefaultBackoff = wait.Backoff{Duration: 250 * time.Millisecond, Factor: 1.3, Jitter: 0.1, Steps: 24}
	// shortBackoff retries for about ten seconds, and then the eviction goes on without that request.
	// An operator whose webhook is down must not make its pods safe from preemption.
	shortBackoff = wait.Backoff{Duration: 250 * time.Millisecond, Factor: 1.3, Jitter: 0.1, Steps: 11}
)

// Victim is a pod that has to go.
type Victim struct {
	Pod *corev1.Pod
	// Why is the reason and the message that the pod's owners are given.
	Why gang.Diagnosis
	// MaxGrace, unless nil, is the most time that the pod gets to stop, whatever its spec says and whoever has deleted it.
	MaxGrace *time.Duration
}

// shortenedGrace returns the grace period to delete the pod with, or nil if the one that it has will do.
func (v *Victim) shortenedGrace() *int64 {
	has := gang.GracePeriod(v.Pod)
	if v.Pod.DeletionTimestamp != nil {
		has = gang.DeletionGracePeriod(v.Pod)
	}
	if v.MaxGrace == nil || has <= *v.MaxGrace {
		return nil
	}
	return new(int64(*v.MaxGrace / time.Second))
}

// Outcome says what has become of a victim.
type Outcome int

const (
	// Spared victims could not be deleted, and go on running.
	Spared Outcome = iota
	// Gone victims had ended or were being deleted already.
	Gone
	// Deleted victims have been evicted.
	Deleted
)

// Result is what has become of one victim.
type Result struct {
	Victim
	Outcome Outcome
	// Owners are the pod's controller, the controller of that, and so on.
	Owners []metav1.OwnerReference
}

// Evictor evicts pods. All its evictions share one limit on the requests in flight.
type Evictor struct {
	client kubernetes.Interface
	pods   corelisters.PodLister
	// signature begins the message of each condition.
	signature string
	backoff   wait.Backoff
	slots     chan struct{}
}

// New returns an evictor that signs with the scheduler's name. backoff paces the requests about a pod, and says when to give up.
func New(client kubernetes.Interface, pods corelisters.PodLister, schedulerName string, backoff wait.Backoff) *Evictor {
	return &Evictor{client: client, pods: pods, signature: schedulerName + ": ", backoff: backoff, slots: make(chan struct{}, parallelRequests)}
}

// Evict returns once done has been called for each victim. Those calls may be concurrent.
func (e *Evictor) Evict(ctx context.Context, victims []Victim, done func(Result)) {
	targets := make([]*target, len(victims))
	for i, victim := range victims {
		targets[i] = &target{Victim: victim}
	}

	// 1. All are marked before any is stopped, because a member often crashes as soon as another has gone.
	owners := &ownerCache{evictor: e}
	forEach(targets, func(t *target) {
		t.owners = owners.of(ctx, t.Pod)
		e.mark(ctx, t)
	})
	// The preemptor has no use for a part of its room.
	allMarked := !slices.ContainsFunc(targets, func(t *target) bool { return t.state == unmarked })

	// 2. The workloads that would take the loss of a pod for their end are told to run again.
	if allMarked {
		forEach(targets, func(t *target) { e.rerunOwners(ctx, t) })
	}

	// 3. The pods are deleted. One that stays is given back to its controller.
	forEach(targets, func(t *target) {
		result := Result{Victim: t.Victim, Owners: referencesTo(t.owners)}
		switch {
		case t.state == gone && t.Pod.DeletionTimestamp != nil && t.shortenedGrace() != nil:
			result.Outcome = Gone
			e.delete(ctx, t.Pod, t.shortenedGrace())
		case t.state == gone:
			result.Outcome = Gone
		case allMarked && e.delete(ctx, t.Pod, t.shortenedGrace()):
			result.Outcome = Deleted
			e.finishEdits(ctx, t)
		default:
			result.Outcome = Spared
			e.unmark(ctx, t)
		}
		done(result)
	})
}

func forEach(targets []*target, do func(*target)) {
	var all sync.WaitGroup
	for _, t := range targets {
		all.Go(func() { do(t) })
	}
	all.Wait()
}

// delete reports whether pod is gone or going. It names the UID, because an operator may have given the name to a new pod meanwhile.
// A pod that has ended since it was marked is deleted too, so that neither its operator nor its gang counts it.
func (e *Evictor) delete(ctx context.Context, pod *corev1.Pod, gracePeriodSeconds *int64) bool {
	options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID)), GracePeriodSeconds: gracePeriodSeconds}
	return e.retry(ctx, e.backoff, "delete the pod", pod, func() error {
		err := e.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options)
		if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
			return nil
		}
		return err
	})
}

// retry reports whether request has succeeded before backoff ran out.
func (e *Evictor) retry(ctx context.Context, backoff wait.Backoff, step string, pod *corev1.Pod, request func() error) bool {
	logger := klog.FromContext(ctx).WithValues("step", step, "pod", klog.KObj(pod))
	var lastErr error
	err := wait.ExponentialBackoffWithContext(ctx, backoff, func(context.Context) (bool, error) {
		e.slots <- struct{}{}
		defer func() { <-e.slots }()
		lastErr = request()
		if lastErr != nil {
			logger.V(2).Info("Retrying a step of an eviction", "err", lastErr)
		}
		return lastErr == nil, nil
	})
	if err != nil {
		logger.Error(lastErr, "Giving up on a step of an eviction")
	}
	return err == nil
}
