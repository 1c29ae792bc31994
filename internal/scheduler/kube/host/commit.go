package host

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/apiwriter"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/draplugin"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

// Commit takes the members of a plan through the profile's plugins to their binds. [Commit.Reserve] is followed by
// [Commit.Release] or [Commit.Abandon]. All three are for the scheduling goroutine, and wait for no request.
//
// kube-scheduler's own cycles are not used, because they keep a goroutine for each pod from its turn to its bind.
type Commit struct {
	Slots []plan.Slot
	// Nodes has an entry for each member that has been tried: its node as it was then.
	Nodes []*corev1.Node

	scheduler *Scheduler
	claims    *draplugin.Commit
	since     time.Time
	// members are those that are reserved.
	members []*member
}

// NewCommit returns the commit of slots, for a gang that has waited since the given time and must leave the held devices to others.
func (s *Scheduler) NewCommit(slots []plan.Slot, held []hold.Device, since time.Time) *Commit {
	return &Commit{Slots: slots, scheduler: s, claims: draplugin.NewCommit(s.Cluster.Devices, held), since: since}
}

// Reserve gives each member its planned node in memory, and reports whether all have got theirs.
// It stops at the first that fails, which has then come back through [Hooks.Returned].
func (c *Commit) Reserve(ctx context.Context) bool {
	for i := range c.Slots {
		slot := &c.Slots[i]
		m := newMember(c, slot)
		node, status := m.confirm(ctx, slot.Pod)
		c.Nodes = append(c.Nodes, node)
		if status.IsSuccess() {
			status = m.assume(ctx)
		}
		if !status.IsSuccess() {
			c.scheduler.hooks.Returned(slot.Pod, status)
			return false
		}
		if status := m.reserve(ctx, slot.Devices); !status.IsSuccess() {
			m.turnBack(ctx, status)
			return false
		}
		c.members = append(c.members, m)
	}
	return true
}

// NotTried returns the slots that come after a member which has failed.
func (c *Commit) NotTried() []plan.Slot { return c.Slots[len(c.Nodes):] }

// Abandon turns the reserved members back. They come back through [Hooks.Returned].
func (c *Commit) Abandon(ctx context.Context) {
	status := fwk.NewStatus(fwk.Unschedulable, "its gang's attempt was abandoned")
	go forEach(ctx, c.members, func(m *member) { m.turnBack(ctx, status) })
}

// Release binds the members. barrier is nil if each may bind as soon as its own volumes and devices are ready.
// Those that are not bound come back through [Hooks.Returned].
func (c *Commit) Release(ctx context.Context, barrier *Barrier) {
	if barrier == nil {
		go c.bindEach(ctx)
	} else {
		go c.bindTogether(ctx, barrier)
	}
}

func (c *Commit) bindEach(ctx context.Context) {
	prepareEach(ctx, c.members, func(i int) {
		m := c.members[i]
		if m.needsPreparing() {
			m.prepareAndBind(ctx)
		} else {
			m.bind(ctx)
		}
	})
}

func (c *Commit) bindTogether(ctx context.Context, barrier *Barrier) {
	cause := barrier.prepare(ctx, c)
	if cause == nil {
		forEach(ctx, c.members, func(m *member) { m.bind(ctx) })
		return
	}
	barrier.GiveUp(queue.Setback{Cause: cause.Error(), NotReady: errors.As(cause, &notReadyError{})})
	forEach(ctx, c.members, func(m *member) { m.giveUp(ctx, fwk.AsStatus(cause)) })
}

// forEach calls do for as many members at a time as binds may be in flight.
func forEach(ctx context.Context, members []*member, do func(*member)) {
	workqueue.ParallelizeUntil(ctx, apiwriter.ParallelBinds, len(members), func(i int) { do(members[i]) })
}

// prepareEach calls do with the index of each member, and returns when all the calls have. A member that may have to wait gets a goroutine
// of its own, so that it keeps no other waiting. The others take turns, since the stack of a goroutine in PreBind is larger than a pod.
func prepareEach(ctx context.Context, members []*member, do func(i int)) {
	var waiting sync.WaitGroup
	var quick []int
	for i, m := range members {
		if m.mayWait() {
			waiting.Go(func() { do(i) })
		} else {
			quick = append(quick, i)
		}
	}
	workqueue.ParallelizeUntil(ctx, apiwriter.ParallelBinds, len(quick), func(turn int) { do(quick[turn]) })
	waiting.Wait()
}
