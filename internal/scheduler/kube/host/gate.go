package host

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/dra"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
)

// memberGate keeps members out of the scheduler's queue, which would walk all of them on every bind, and
// shows the queue's cluster events to the hooks.
type memberGate struct {
	queue.SchedulingQueue
	hooks Hooks
	users *dra.Users
	keys  *sortKeys
}

func (g memberGate) Add(ctx context.Context, pod *corev1.Pod) {
	if !source.IsMember(pod) {
		g.keys.add(pod.UID, g.hooks.ClaimOf(pod).Key)
		g.SchedulingQueue.Add(ctx, pod)
	}
}

func (g memberGate) Delete(logger klog.Logger, pod *corev1.Pod) {
	g.SchedulingQueue.Delete(logger, pod)
	g.keys.delete(pod.UID)
}

func (g memberGate) Update(ctx context.Context, old, pod *corev1.Pod) {
	if source.IsMember(old) != source.IsMember(pod) {
		g.Delete(klog.FromContext(ctx), old)
	}
	if !source.IsMember(pod) {
		g.SchedulingQueue.Update(ctx, old, pod)
	}
}

// AddUnschedulablePodIfNotPresent drops a pod that ended during its cycle. The scheduler counts on
// its lister to hide such a pod, and ours does not.
func (g memberGate) AddUnschedulablePodIfNotPresent(logger klog.Logger, info *framework.QueuedPodInfo, cycle int64) error {
	if gang.Ended(info.Pod) {
		g.Done(info.Pod.UID)
		return nil
	}
	// While the pod is nominated, it keeps its devices from others by their number.
	countDevices(g.users, info)
	return g.SchedulingQueue.AddUnschedulablePodIfNotPresent(logger, info, cycle)
}

// countDevices is for a plain pod that the scheduler has read from its lister, or before the pod's claims were known.
func countDevices(users *dra.Users, info *framework.QueuedPodInfo) {
	if counted := users.Counted(info.Pod); counted != info.Pod {
		// A pod whose affinity does not parse is refused by PreFilter.
		info.PodInfo, _ = framework.NewPodInfo(counted)
	}
}

// MoveAllToActiveOrBackoffQueue wakes gangs first, or a later plain pod would get to the room before them.
func (g memberGate) MoveAllToActiveOrBackoffQueue(logger klog.Logger, eventType fwk.ClusterEvent, old, obj any, check queue.PreEnqueueCheck) {
	// The scheduler takes a cleared nomination for freed room. That of a member only mirrors a hold.
	pod, isPod := old.(*corev1.Pod)
	nomination := isPod && pod.Spec.NodeName == "" && source.IsMember(pod)
	event := hints.ClusterEvent{Type: eventType, Old: old, New: obj}
	if event.DeletedNode() == nil && !nomination {
		g.hooks.Observe(event)
	}
	g.SchedulingQueue.MoveAllToActiveOrBackoffQueue(logger, eventType, old, obj, check)
}
