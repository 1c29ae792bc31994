package host

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corelisters "k8s.io/client-go/listers/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/dra"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/draplugin"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Barrier keeps the members of a commit from binding until the PreBind of each has succeeded, which can take minutes
// if a volume is provisioned or a device attached. If one fails, none binds.
type Barrier struct {
	// Missing returns which member has gone, or "". It is asked again and again, because a PreBind can go on waiting for a pod that no longer exists.
	Missing func() string
	// Check is called when the last member is ready. It returns why the gang must not start after all, or "".
	Check func() string
	// GiveUp is called once if the members will not be bound, before any of them is unreserved.
	GiveUp func(cause string)

	mu sync.Mutex
	// unready counts the members whose PreBind has yet to succeed. It is 0 before the commit is released.
	unready int
	// early is why a member has failed just before that.
	early string
	// settled ends once all members may bind, with errAllReady, or once none may.
	settled context.Context
	settle  context.CancelCauseFunc
}

const podCheckInterval = time.Second

var errAllReady = errors.New("all members are ready")

// raise is for the release of a commit of so many members.
func (b *Barrier) raise(members int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unready = members
	b.settled, b.settle = context.WithCancelCause(context.Background())
	if b.early != "" {
		b.failLocked(b.early)
	}
	time.AfterFunc(podCheckInterval, b.checkMembers)
}

// checkMembers gives up if a member has gone, and repeats itself until the barrier is settled.
func (b *Barrier) checkMembers() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.settled.Err() != nil {
		return
	}
	if cause := b.Missing(); cause != "" {
		b.failLocked(cause)
		return
	}
	time.AfterFunc(podCheckInterval, b.checkMembers)
}

// fail reports whether the gang gives up, now or earlier. It does not before its release, or after all have been ready.
func (b *Barrier) fail(cause string) (gaveUp bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.settled == nil {
		b.early = cause
		return false
	}
	b.failLocked(cause)
	return !errors.Is(context.Cause(b.settled), errAllReady)
}

func (b *Barrier) failLocked(cause string) {
	if b.settled.Err() == nil {
		b.GiveUp(cause)
		b.settle(errors.New(cause))
	}
}

// arrive counts a member as ready. check adds to the barrier's own.
func (b *Barrier) arrive(check func() string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unready--
	if b.unready > 0 || b.settled.Err() != nil {
		return
	}
	for _, check := range []func() string{check, b.Missing, b.Check} {
		if cause := check(); cause != "" {
			b.failLocked(cause)
		}
	}
	b.settle(errAllReady)
}

// whileWanted returns a context that ends soon after pod is deleted. It is for the PreBind of a pod that has no barrier,
// in which Kubernetes would keep the pod's devices for two minutes, waiting for a claim that has gone with it.
func whileWanted(ctx context.Context, pods corelisters.PodLister, pod *corev1.Pod) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		// The only error is that the PreBind is over.
		_ = wait.PollUntilContextCancel(ctx, podCheckInterval, false, func(context.Context) (bool, error) { return isDeleted(pods, pod), nil })
	}()
	return ctx, cancel
}

func isDeleted(pods corelisters.PodLister, pod *corev1.Pod) bool {
	now, err := pods.Pods(pod.Namespace).Get(pod.Name)
	return err != nil || now.UID != pod.UID || now.DeletionTimestamp != nil
}

// committedMember is a member's part in its commit, from its real cycle to its bind.
type committedMember struct {
	commit *Commit
	slot   plan.Slot
	claims *draplugin.Member
}

func (m *committedMember) Clone() fwk.StateData { return m }

// preBind runs the member's PreBind, and waits for that of all the others.
func (m *committedMember) preBind(ctx context.Context, run func(context.Context) *fwk.Status) *fwk.Status {
	b := m.commit.Barrier
	name := m.slot.Pod.Name
	cluster := m.commit.scheduler.Cluster
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Cancelling takes a goroutine, so the barrier does that only to a PreBind that is still running.
	stopFollowing := context.AfterFunc(b.settled, cancel)
	status := run(ctx)
	stopFollowing()
	switch {
	case ctx.Err() != nil, errors.Is(status.AsError(), draplugin.ErrSharerFailed):
		// Another member has the cause, or this one has been preempted.
	case status.IsSuccess():
		b.arrive(func() string { return cluster.CheckSharedVolumes(m.commit.Slots, m.commit.Nodes) })
	default:
		b.fail(name + ": " + status.Message() + cluster.DescribeUnbound(m.slot.Pod))
	}
	select {
	case <-ctx.Done():
	case <-b.settled.Done():
	}
	if gaveUp := b.fail(name + " was turned back while it waited for the others"); gaveUp {
		return fwk.AsStatus(context.Cause(b.settled))
	}
	return nil
}

// unreserve runs the member's Unreserve. If its gang gives up, it also takes away the devices that its PreBind has stored.
func (m *committedMember) unreserve(ctx context.Context, run func()) {
	c := m.commit
	gaveUp := c.Barrier != nil && c.Barrier.fail(m.slot.Pod.Name+" was turned back before its volumes and devices were ready")
	m.claims.EndTurn(false)
	run()
	if gaveUp {
		c.scheduler.Claims.Release(ctx, dra.ClaimsOf(m.slot.Pod), []*corev1.Pod{m.slot.Pod})
	}
}
