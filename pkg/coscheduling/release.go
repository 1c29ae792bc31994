package coscheduling

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/dra"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/host"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/loop"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

// commit reserves the nodes that a plan has given the members. It lets them all bind if nothing has changed, and otherwise turns them all back.
func (a *attempts) commit(attempt *loop.Attempt) {
	c := a.scheduler.NewCommit(attempt.Members(), devicesToLeave(attempt), attempt.CompleteAt)
	cycles := loop.Cycles{AllReserved: c.Reserve(a.ctx)}
	if cycles.AllReserved {
		cycles.NodeChange = a.findNodeChange(attempt.Root, c)
	} else {
		cycles.NotTried = c.NotTried()
	}
	if cause := attempt.Finish(cycles); cause != "" {
		c.Abandon(a.ctx)
		a.metrics.attempts.WithLabelValues(resultAborted).Inc()
		a.logger.V(2).Info("Gang's attempt abandoned", "gang", attempt.Gang.Ref, "why", cause)
		return
	}
	c.Release(a.ctx, a.barrierOf(attempt, c))
	a.metrics.attempts.WithLabelValues(resultStarted).Inc()
	if !attempt.Surplus && len(c.Slots) > 0 {
		a.metrics.start.Observe(time.Since(attempt.CompleteAt).Seconds())
	}
	a.logger.V(2).Info("Gang released", "gang", attempt.Gang.Ref, "members", len(c.Slots))
	a.rules.writer.Pace()
}

// devicesToLeave returns the devices that the plan has left alone. The members choose theirs again, and must see what it saw.
func devicesToLeave(attempt *loop.Attempt) []hold.Device {
	held := hold.DevicesOf(attempt.Others)
	if !slices.ContainsFunc(attempt.Members(), func(slot plan.Slot) bool { return slot.Borrowed }) {
		held = append(held, hold.DevicesOf(attempt.Lent)...)
	}
	return append(held, devicesOfPlaceholders(attempt.Decision.Slots)...)
}

// barrierOf returns nil if the members need not wait for each other.
func (a *attempts) barrierOf(attempt *loop.Attempt, c *host.Commit) *host.Barrier {
	if !attempt.BindsTogether() {
		return nil
	}
	return &host.Barrier{
		Missing: func() string {
			if name := read(a.rules, func(q *queue.Queue) string { return q.Binds.Withdrawn(c.Slots) }); name != "" {
				return name + " has gone while volumes and devices were being prepared"
			}
			return ""
		},
		Waits: func(member types.UID, detail string) {
			a.rules.apply(func(q *queue.Queue, _ time.Time) { q.Binds.Preparing(member, detail) })
		},
		Check: func() string {
			return cmp.Or(a.findNodeChange(attempt.Root, c), read(a.rules, func(*queue.Queue) string { return attempt.Closes(time.Now()) }))
		},
		GiveUp: func(setback queue.Setback) {
			a.logger.Info("Gang gives up before any bind", "gang", attempt.Gang.Ref, "why", setback.Cause)
			a.rules.apply(func(q *queue.Queue, now time.Time) { q.Binds.GiveUp(c.Slots, setback, now) })
		},
	}
}

// devicesOfPlaceholders returns the devices that a plan has chosen for members to come. It leaves out those
// of a placeholder that shares a claim with a member, since that member has to take them now.
func devicesOfPlaceholders(slots []plan.Slot) (devices []hold.Device) {
	claimed := sets.New[types.NamespacedName]()
	for _, slot := range slots {
		if slot.HeldAs == "" {
			claimed.Insert(dra.ClaimsOf(slot.Pod)...)
		}
	}
	for _, slot := range slots {
		if slot.HeldAs == hold.Placeholder && !claimed.HasAny(dra.ClaimsOf(slot.Pod)...) {
			devices = append(devices, slot.Devices...)
		}
	}
	return devices
}

// findNodeChange describes a node that has stopped suiting its member since that member's cycle, or returns "".
// A bind checks nothing about its node.
func (a *attempts) findNodeChange(root *plan.Part, c *host.Commit) string {
	var required []string
	for _, key := range root.RequiredLabels() {
		required = append(required, a.scheduler.Cluster.Domains.Path(key)...)
	}
	for i, then := range c.Nodes {
		now, err := a.nodes.Get(then.Name)
		pod := c.Slots[i].Pod
		switch {
		case err != nil:
			return fmt.Sprintf("node %s was deleted", then.Name)
		case now == then:
		case a.admits(then, pod) && !a.admits(now, pod):
			return fmt.Sprintf("node %s was cordoned, tainted or relabelled, and no longer takes %s", then.Name, pod.Name)
		case slices.ContainsFunc(required, func(key string) bool { return now.Labels[key] != then.Labels[key] }):
			return fmt.Sprintf("node %s has moved to another domain", then.Name)
		}
	}
	return ""
}

// admits reports whether pod tolerates node's cordon and taints, and selects its labels.
func (a *attempts) admits(node *corev1.Node, pod *corev1.Pod) bool {
	taints := node.Spec.Taints
	if node.Spec.Unschedulable {
		taints = append(slices.Clip(taints), corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	_, untolerated := schedulinghelpers.FindMatchingUntoleratedTaint(a.logger, taints, pod.Spec.Tolerations,
		func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }, true)
	selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return selected && !untolerated
}

func (a *attempts) Unreserved(member *corev1.Pod) {
	a.rules.apply(func(q *queue.Queue, now time.Time) { q.Binds.Unreserved(member.UID, now) })
}

func (a *attempts) Returned(member *corev1.Pod, status *fwk.Status) {
	bindFailed := false
	a.rules.Apply(func(now time.Time) { bindFailed = a.rules.loop.Returned(member, status.Message(), now) })
	if bindFailed {
		a.metrics.bindFailures.Inc()
		a.logger.Error(status.AsError(), "Bind failed; retrying", "pod", klog.KObj(member))
	}
}
