package kubesched

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	internalcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"github.com/lockstep-scheduler/lockstep/internal/apiwriter"
	"github.com/lockstep-scheduler/lockstep/internal/dra"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/hold"
	"github.com/lockstep-scheduler/lockstep/internal/plan"
)

// memberGate keeps members out of the scheduler's queue, which would walk all of them on every bind, and
// shows the queue's events to the hooks.
type memberGate struct {
	queue.SchedulingQueue
	hooks Hooks
	users *dra.Users
}

func (g memberGate) Add(ctx context.Context, pod *corev1.Pod) {
	if !source.IsMember(pod) {
		g.SchedulingQueue.Add(ctx, pod)
	}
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
func (g memberGate) MoveAllToActiveOrBackoffQueue(logger klog.Logger, kind fwk.ClusterEvent, old, obj any, check queue.PreEnqueueCheck) {
	// The scheduler takes a cleared nomination for freed room. That of a member only mirrors a hold.
	pod, isPod := old.(*corev1.Pod)
	nomination := isPod && pod.Spec.NodeName == "" && source.IsMember(pod)
	if kind != nodeDelete && !nomination {
		g.hooks.Observe(Event{kind, old, obj})
	}
	g.SchedulingQueue.MoveAllToActiveOrBackoffQueue(logger, kind, old, obj, check)
}

// nodeRemovals announces a deleted node once the cache has dropped it. The scheduler announces it before.
type nodeRemovals struct {
	internalcache.Cache
	hooks Hooks
}

func (c nodeRemovals) RemoveNode(logger klog.Logger, node *corev1.Node) error {
	defer c.hooks.Observe(Event{nodeDelete, node, nil})
	return c.Cache.RemoveNode(logger, node)
}

// assumedMembers keeps the scheduler's deep copy of a committed member from staying in memory until its bind.
type assumedMembers struct {
	internalcache.Cache
	scheduler *Scheduler
}

// AssumePod is called on the scheduling goroutine, before anybody else has the copy. In that the scheduler
// changes only the node's name and the status, so the rest can be the member's own.
func (c assumedMembers) AssumePod(logger klog.Logger, pod *corev1.Pod) error {
	if commit := c.scheduler.commit; commit != nil {
		member := commit.Slots[commit.fed-1].Pod
		node := pod.Spec.NodeName
		pod.ObjectMeta = member.ObjectMeta
		pod.Spec = member.Spec
		pod.Spec.NodeName = node
	}
	return c.Cache.AssumePod(logger, pod)
}

// memberFramework changes what the scheduler does around a profile's plugins. The planner does not use it.
type memberFramework struct {
	framework.Framework
	hooks    Hooks
	pods     corelisters.PodLister
	preempts bool
	// slowPreBinds are the PreBind plugins other than that for devices.
	slowPreBinds sets.Set[string]
	rejections   *sync.Mutex
}

// RejectWaitingPod is called when a pod that may wait in Permit is deleted.
func (f *memberFramework) RejectWaitingPod(uid types.UID) bool {
	f.rejections.Lock()
	defer f.rejections.Unlock()
	return f.Framework.RejectWaitingPod(uid)
}

// WillWaitOnPermit is false for members, whose wait is too short to be worth a nominatedNodeName.
func (f *memberFramework) WillWaitOnPermit(ctx context.Context, pod *corev1.Pod) bool {
	return !source.IsMember(pod) && f.Framework.WillWaitOnPermit(ctx, pod)
}

// RunPreBindPreFlights spares a member its nominatedNodeName if all that it has to do is store its devices. That takes
// no longer than the nomination would. The plugins that have work to do still run.
func (f *memberFramework) RunPreBindPreFlights(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	status := f.Framework.RunPreBindPreFlights(ctx, state, pod, node)
	member, committed := stored[*committedMember](state, committedKey)
	if !committed || !status.IsSuccess() || !state.GetSkipPreBindPlugins().IsSuperset(f.slowPreBinds) ||
		slices.ContainsFunc(member.slot.Devices, func(device hold.Device) bool { return len(device.BindingConditions) > 0 }) {
		return status
	}
	return fwk.NewStatus(fwk.Skip)
}

func (f *memberFramework) RunPreBindPlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	run := func(ctx context.Context) *fwk.Status { return f.Framework.RunPreBindPlugins(ctx, state, pod, node) }
	if member, committed := stored[*committedMember](state, committedKey); committed && member.commit.Barrier != nil {
		return member.preBind(ctx, run)
	}
	ctx, stop := whileWanted(ctx, f.pods, pod)
	defer stop()
	return run(ctx)
}

func (f *memberFramework) RunBindPlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	var status *fwk.Status
	bind := func() {
		status = f.Framework.RunBindPlugins(ctx, state, pod, node)
		if status.Code() == fwk.Error && boundAfterAll(ctx, f.ClientSet(), pod, node, status.AsError()) {
			status = nil
		}
	}
	if source.IsMember(pod) {
		f.hooks.Writer().Bind(bind)
	} else {
		bind()
	}
	return status
}

// RunReservePluginsUnreserve announces the devices and volumes that a pod gives back. They were taken in
// memory only, so no informer does.
func (f *memberFramework) RunReservePluginsUnreserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) {
	run := func() { f.Framework.RunReservePluginsUnreserve(ctx, state, pod, node) }
	if member, committed := stored[*committedMember](state, committedKey); committed {
		member.unreserve(ctx, run)
	} else {
		run()
	}
	f.hooks.Observe(Event{unreserved, pod, nil})
}

// RunPostFilterPlugins asks the hooks first, since a plain pod could evict a gang.
func (f *memberFramework) RunPostFilterPlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	if source.IsMember(pod) {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable)
	}
	if f.preempts && gang.MayPreempt(pod) {
		claimant, _ := stored[claimantState](state, claimantKey)
		node, err := f.hooks.Preempt(ctx, pod, hold.Claimant(claimant))
		if err != nil {
			return nil, fwk.AsStatus(err)
		}
		if node != "" {
			return framework.NewPostFilterResultWithNominatedNode(node), nil
		}
	}
	return f.Framework.RunPostFilterPlugins(ctx, state, pod, statuses)
}

func (f *memberFramework) EventRecorder() events.EventRecorderLogger {
	return recorder{f.Framework.EventRecorder(), f.hooks.Writer(), f.ProfileName()}
}

// reasonScheduled is that of the Event which the scheduler records after a bind.
const reasonScheduled = "Scheduled"

// recorder sends to the writer the Events of members, and those that no later attempt would repeat: a bind's.
// The scheduler's own broadcaster drops Events in silence, once a thousand are waiting and when it stops.
type recorder struct {
	events.EventRecorderLogger
	writer  *apiwriter.Writer
	profile string
}

func (r recorder) WithLogger(logger klog.Logger) events.EventRecorderLogger {
	return recorder{r.EventRecorderLogger.WithLogger(logger), r.writer, r.profile}
}

func (r recorder) Eventf(regarding, related runtime.Object, eventType, reason, action, note string, args ...any) {
	if pod, ok := regarding.(*corev1.Pod); ok && (reason == reasonScheduled || source.IsMember(pod)) {
		r.writer.Record(apiwriter.Event{
			Regarding: apiwriter.PodReference(pod), Profile: r.profile,
			Type: eventType, Reason: reason, Action: action, Note: fmt.Sprintf(note, args...),
		})
		return
	}
	r.EventRecorderLogger.Eventf(regarding, related, eventType, reason, action, note, args...)
}

// restrictStockPreemption is for kube-scheduler's own preemption, which chooses victims only where an extender has a say in that.
// Its victims are evicted like any other. It leaves members to the planner, which evicts gangs whole. It also leaves it the pods that have run for less than
// minRunSeconds, and every preemptor that uses DRA devices, since only the planner knows that an earlier victim's are about to come free.
func (s *Scheduler) restrictStockPreemption(fw framework.Framework) {
	hooks := s.hooks
	occupants := plan.Occupants{
		MinRun:  time.Duration(*s.Args.MinRunSeconds) * time.Second,
		MaxHold: time.Duration(*s.Args.MaxHoldSeconds) * time.Second,
	}
	spared := func(info fwk.PodInfo) bool {
		pod := info.GetPod()
		inGang := source.IsMember(pod) && hooks.InGang(pod.UID)
		tooYoung := !occupants.SafeUntil(pod, time.Now()).IsZero()
		return inGang || tooYoung || occupants.Lingers(pod, time.Now())
	}
	for _, plugin := range fw.EnqueueExtensions() {
		if stock, ok := plugin.(*defaultpreemption.DefaultPreemption); ok {
			stock.Executor.PreemptPod = func(_ context.Context, _ preemption.Candidate, by preemption.ExecutorPreemptor, victim *corev1.Pod, _ string) (bool, error) {
				hooks.ChoseVictim(gang.ID{Ref: gang.Ref{Kind: gang.KindPod, Namespace: by.GetNamespace(), Name: by.GetName()}, UID: by.UID()}, victim)
				return false, nil
			}
			stock.IsEligiblePod = func(_ fwk.NodeInfo, victim preemption.Victim, preemptor *corev1.Pod) bool {
				return !s.Cluster.UsesDevices(preemptor) && !slices.ContainsFunc(victim.Pods(), spared)
			}
		}
	}
}
