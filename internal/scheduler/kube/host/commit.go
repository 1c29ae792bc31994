package host

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/draplugin"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Commit feeds the members of a plan to the scheduler, back to back. Each runs one real cycle on its planned
// node and waits in Permit. All of it happens on the scheduling goroutine, so a member is always seen waiting
// before it is allowed or rejected.
type Commit struct {
	Slots []plan.Slot
	// Nodes has an entry for each member whose cycle has begun: its node as it was then.
	Nodes []*corev1.Node
	// Barrier is nil if each member may bind as soon as its own volumes and devices are ready.
	Barrier *Barrier

	scheduler *Scheduler
	claims    *draplugin.Commit
	since     time.Time
	done      func(c *Commit, allWait bool)
	// fed counts the members that were handed to the scheduler. It skips some without calling any hook.
	fed int
}

// NewCommit returns the commit of slots, for a gang that has waited since the given time and must leave the held devices to others.
// done is called once every member waits in Permit, or as soon as one has failed. It must call Allow or Reject.
func (s *Scheduler) NewCommit(slots []plan.Slot, held []hold.Device, since time.Time, done func(c *Commit, allWait bool)) *Commit {
	return &Commit{Slots: slots, scheduler: s, claims: draplugin.NewCommit(held), since: since, done: done}
}

// advance returns the next member, or calls done and returns nil.
func (c *Commit) advance() *framework.QueuedPodInfo {
	failed := c.fed > 0 && (len(c.Nodes) < c.fed || c.waitingPod(c.Slots[c.fed-1]) == nil)
	if failed || c.fed == len(c.Slots) {
		c.done(c, !failed)
		return nil
	}
	// An affinity that does not parse was refused by the plan.
	info, _ := framework.NewPodInfo(c.Slots[c.fed].Pod)
	c.fed++
	// The time makes the member count in kube-scheduler's own metric of scheduling latency.
	return &framework.QueuedPodInfo{PodInfo: info, QueueingParams: framework.QueueingParams{Attempts: 1, InitialAttemptTimestamp: &c.since}}
}

// confirmPlannedNode replaces the search for a node in a member's cycle.
func (c *Commit) confirmPlannedNode(ctx context.Context, state fwk.CycleState, pod *corev1.Pod) (scheduler.ScheduleResult, error) {
	name := c.Slots[c.fed-1].Node
	state.Write(committedKey, &committedMember{commit: c, slot: c.Slots[c.fed-1], claims: c.claims.BeginMember(state, pod)})
	node, status := c.scheduler.Cluster.ProfileOf(pod).Confirm(ctx, state, pod, name)
	c.Nodes = append(c.Nodes, node)
	switch {
	case status.IsSuccess():
		return scheduler.ScheduleResult{SuggestedHost: name, EvaluatedNodes: 1, FeasibleNodes: 1}, nil
	case status.IsRejected():
		return scheduler.ScheduleResult{}, &framework.FitError{Pod: pod, NumAllNodes: 1, Diagnosis: framework.Diagnosis{
			NodeToStatus: framework.NewDefaultNodeToStatus(), PreFilterMsg: status.Message(),
		}}
	}
	return scheduler.ScheduleResult{}, status.AsError()
}

func (c *Commit) waitingPod(slot plan.Slot) fwk.WaitingPod {
	return c.scheduler.sched.Profiles[slot.Pod.Spec.SchedulerName].GetWaitingPod(slot.Pod.UID)
}

// Allow lets every member bind.
func (c *Commit) Allow() {
	if c.Barrier != nil {
		c.Barrier.raise(len(c.Slots))
	}
	for _, slot := range c.Slots {
		if waiting := c.waitingPod(slot); waiting != nil {
			waiting.Allow(configv1.PluginName)
		}
	}
}

// Reject turns the members back. Those whose cycle has begun come back through [Hooks.Returned].
func (c *Commit) Reject() {
	c.scheduler.rejections.Lock()
	defer c.scheduler.rejections.Unlock()
	for _, slot := range c.Slots[:len(c.Nodes)] {
		if waiting := c.waitingPod(slot); waiting != nil {
			waiting.Reject(configv1.PluginName, "its gang's attempt was abandoned")
		}
	}
}

// NotBegun returns the slots of the members whose cycle has not begun.
func (c *Commit) NotBegun() []plan.Slot { return c.Slots[len(c.Nodes):] }
