package host

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/draplugin"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

// podCheckInterval is how often a PreBind that waits is checked for a pod that no longer exists.
const podCheckInterval = time.Second

// Barrier keeps the members of a commit from binding until the PreBind of each has succeeded, which can take minutes
// if a volume is provisioned or a device attached. If one fails, none binds.
type Barrier struct {
	// Missing returns which member or group has gone, or "". It is asked again and again, because a PreBind can go on waiting for a pod that no longer exists.
	Missing func() string
	// Waits is called as often, with a member that is not ready yet and what it is known to lack.
	Waits func(member types.UID, detail string)
	// Check is called when the last member is ready. It returns why the gang must not start after all, or "".
	Check func() string
	// GiveUp is called once if the members will not be bound, before any of them is unreserved.
	GiveUp func(queue.Setback)
}

// notReadyError is the failure of a member's own preparation.
type notReadyError struct{ error }

// prepare returns nil once all the members of c may bind, or else why none may.
func (b *Barrier) prepare(ctx context.Context, c *Commit) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	cluster := c.scheduler.Cluster
	var unprepared []*member
	var preparations []*preparation
	for _, m := range c.members {
		if !m.needsPreparing() {
			continue
		}
		name := m.pod.Name
		m.allowPreemption(func(error) { fail(errors.New(name + " was turned back before its gang was ready")) })
		unprepared = append(unprepared, m)
		preparations = append(preparations, &preparation{pod: m.pod})
	}
	go b.followMembers(ctx, fail, cluster, preparations)
	prepareEach(ctx, unprepared, func(i int) {
		defer preparations[i].over.Store(true)
		m := unprepared[i]
		status := m.prepare(ctx)
		// A member that has waited for its turn at a claim in vain leaves the cause to the one that has failed.
		if !status.IsSuccess() && !errors.Is(status.AsError(), draplugin.ErrSharerFailed) {
			fail(notReadyError{errors.New(m.pod.Name + ": " + status.Message() + cluster.DescribeUnbound(m.pod))})
		}
	})
	// A preemptor that has come by now has ended ctx. One that comes later has to delete the members.
	for _, m := range c.members {
		m.endPreemption()
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if cause := cmp.Or(cluster.CheckSharedVolumes(c.Slots, c.Nodes), b.Missing(), b.Check()); cause != "" {
		return errors.New(cause)
	}
	return nil
}

// preparation is one member's way to the barrier.
type preparation struct {
	pod  *corev1.Pod
	over atomic.Bool
}

// followMembers calls fail if a member goes before ctx ends, and otherwise says whom the others wait for.
func (b *Barrier) followMembers(ctx context.Context, fail context.CancelCauseFunc, cluster *cycles.Cluster, preparations []*preparation) {
	// The only error is that ctx has ended.
	_ = wait.PollUntilContextCancel(ctx, podCheckInterval, false, func(context.Context) (bool, error) {
		first := slices.IndexFunc(preparations, func(p *preparation) bool { return !p.over.Load() })
		if cause := b.Missing(); cause != "" {
			fail(errors.New(cause))
		} else if first >= 0 {
			pod := preparations[first].pod
			b.Waits(pod.UID, cluster.DescribeUnbound(pod))
		}
		return false, nil
	})
}
