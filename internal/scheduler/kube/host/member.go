package host

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/dra"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/draplugin"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/runlimit"
)

// timedCycles is the share of cycles in which each plugin is timed for kube-scheduler's metrics.
const timedCycles = 0.1

// member is one pod of a commit. It passes the extension points in the order in which kube-scheduler runs them.
// It keeps nothing of the plan alive, since a large gang takes minutes to bind.
type member struct {
	scheduler *Scheduler
	profile   *profile
	// pod is a copy that names node and has limit, so that the next plans know when its room comes free.
	pod   *corev1.Pod
	node  string
	limit runlimit.Limit
	// since is when its gang began to wait, and began when its own cycle did.
	since, began time.Time

	state  fwk.CycleState
	claims *draplugin.Member
	// awaitsPermit is set if a plugin has it wait in Permit.
	awaitsPermit bool
	// hasPreBind is set if some plugin has work to do before its bind, and slow if that can take longer than a write.
	hasPreBind, slow bool
}

func newMember(c *Commit, slot *plan.Slot) *member {
	state := framework.NewCycleState()
	state.SetRecordPluginMetrics(rand.Float64() < timedCycles) //nolint:gosec // This only picks a sample.
	state.Write(framework.PodsToActivateKey, framework.NewPodsToActivate())
	return &member{
		scheduler: c.scheduler,
		profile:   c.scheduler.profiles[slot.Pod.Spec.SchedulerName],
		pod:       gang.Assigned(slot.Limit.Applied(slot.Pod), slot.Node),
		node:      slot.Node,
		limit:     slot.Limit,
		since:     c.since,
		began:     time.Now(),
		state:     state,
		claims:    c.claims.BeginMember(state, slot.Pod, slot.Node),
	}
}

// confirm runs PreFilter and Filter for the pending pod on the planned node, which it returns if that still exists.
func (m *member) confirm(ctx context.Context, pending *corev1.Pod) (*corev1.Node, *fwk.Status) {
	cluster := m.scheduler.Cluster
	if err := cluster.Refresh(ctx); err != nil {
		return nil, fwk.AsStatus(err)
	}
	return cluster.ProfileOf(pending).Confirm(ctx, m.state, pending, m.node)
}

// assume puts the member on its node in the scheduler's cache.
func (m *member) assume(ctx context.Context) *fwk.Status {
	logger := klog.FromContext(ctx)
	if utilfeature.DefaultFeatureGate.Enabled(features.DRANodeAllocatableResources) {
		m.pod.Status.NodeAllocatableResourceClaimStatuses = dynamicresources.ExtractPodNodeAllocatableResourceClaimStatus(logger, m.state, m.node)
	}
	return fwk.AsStatus(m.scheduler.sched.Cache.AssumePod(logger, m.pod))
}

// reserve runs Reserve and Permit, and asks the plugins what they have to do before the bind. devices are those of its plan.
func (m *member) reserve(ctx context.Context, devices []hold.Device) *fwk.Status {
	if status := m.profile.RunReservePluginsReserve(ctx, m.state, m.pod, m.node); !status.IsSuccess() {
		return status
	}
	timeouts, status := m.profile.RunPermitPlugins(ctx, m.state, m.pod, m.node)
	if status.IsWait() {
		m.awaitsPermit = true
		m.profile.AddWaitingPod(m.pod, timeouts)
	} else if !status.IsSuccess() {
		return status
	}
	m.activateOthers(ctx)
	status = m.profile.RunPreBindPreFlights(ctx, m.state, m.pod, m.node)
	if !status.IsSkip() {
		onlyDevices := m.state.GetSkipPreBindPlugins().IsSuperset(m.profile.slowPreBinds)
		devicesAttach := slices.ContainsFunc(devices, func(device hold.Device) bool { return len(device.BindingConditions) > 0 })
		m.hasPreBind = true
		m.slow = !onlyDevices || devicesAttach
		return status
	}
	if m.scheduler.Cluster.ProfileOf(m.pod).StockBinding {
		// Kubernetes' own plugins have then reserved nothing, and read the state no more. It is larger than the pod.
		m.state = framework.NewCycleState()
		m.claims = nil
	}
	return nil
}

// activateOthers wakes the plain pods that a plugin has asked for.
func (m *member) activateOthers(ctx context.Context) {
	data, _ := m.state.Read(framework.PodsToActivateKey)
	if others, ok := data.(*framework.PodsToActivate); ok && len(others.Map) > 0 {
		m.scheduler.sched.SchedulingQueue.Activate(klog.FromContext(ctx), others.Map)
		clear(others.Map)
	}
}

func (m *member) needsPreparing() bool {
	return m.awaitsPermit || m.hasPreBind || m.limit.Length > 0
}

// mayWait is false of a member whose preparation is no more than its own writes.
func (m *member) mayWait() bool {
	return m.awaitsPermit || m.slow || m.hasPreBind && m.claims.FollowsSharer()
}

// allowPreemption lets [Scheduler.TurnBack] stop a slow PreBind, until endPreemption.
func (m *member) allowPreemption(stop context.CancelCauseFunc) {
	if m.slow {
		m.profile.AddPodInPreBind(m.pod.UID, stop)
	}
}

func (m *member) endPreemption() (preempted bool) {
	if !m.slow {
		return false
	}
	defer m.profile.RemovePodInPreBind(m.pod.UID)
	return !m.profile.GetPodInPreBind(m.pod.UID).MarkPrebound()
}

// prepare waits in Permit, runs PreBind and gives the member its Team's limit.
func (m *member) prepare(ctx context.Context) (status *fwk.Status) {
	if m.hasPreBind {
		defer m.claims.EndTurn(false)
	}
	writer := m.scheduler.hooks.Writer()
	if m.slow {
		m.nominate(writer.AmongBinds(ctx))
	}
	if m.awaitsPermit {
		stop := context.AfterFunc(ctx, func() { m.profile.RejectWaitingPod(m.pod.UID) })
		status = m.profile.WaitOnPermit(ctx, m.pod)
		stop()
	}
	if status.IsSuccess() && m.hasPreBind {
		status = m.profile.Framework.RunPreBindPlugins(writer.AmongBinds(ctx), m.state, m.pod, m.node)
	}
	if status.IsSuccess() && m.limit.Length > 0 {
		writer.Bind(func() { status = imposeLimit(ctx, m.profile.ClientSet(), m.pod, m.limit) })
	}
	return status
}

// nominate shows autoscalers which node the member is about to have. Its bind does not depend on that.
func (m *member) nominate(ctx context.Context) {
	nominated := m.pod.Status
	nominated.NominatedNodeName = m.node
	err := schedulerutil.PatchPodStatus(ctx, m.profile.ClientSet(), m.pod.Name, m.pod.Namespace, &m.pod.Status, &nominated)
	if err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Could not nominate a member to its node", "pod", klog.KObj(m.pod))
	}
}

// prepareAndBind is for a member that waits for no other.
func (m *member) prepareAndBind(ctx context.Context) {
	preparing, stop := whileWanted(ctx, m.profile.pods, m.pod)
	defer stop(nil)
	m.allowPreemption(stop)
	status := m.prepare(preparing)
	if preempted := m.endPreemption(); preempted {
		status = fwk.NewStatus(fwk.Error, "it was preempted before its bind")
	}
	if status.IsSuccess() {
		m.bind(ctx)
	} else {
		m.turnBack(ctx, status)
	}
}

// bind waits for its turn among the binds. It leaves the member empty, or turns it back if the bind fails.
func (m *member) bind(ctx context.Context) {
	var status *fwk.Status
	m.scheduler.hooks.Writer().Bind(func() { status = m.runBinder(ctx) })
	if !status.IsSuccess() {
		m.turnBack(ctx, status)
		return
	}
	pod := m.pod
	// Recording waits while too many Events do, and the rest of the gang must not.
	go m.profile.EventRecorder().Eventf(pod, nil, corev1.EventTypeNormal, reasonScheduled, "Binding", "Successfully assigned %s/%s to %s", pod.Namespace, pod.Name, m.node)
	klog.FromContext(ctx).V(2).Info("Member bound", "pod", klog.KObj(pod), "node", m.node)
	metrics.PodScheduled(m.profile.ProfileName(), metrics.SinceInSeconds(m.began))
	metrics.PodSchedulingAttempts.Observe(1)
	metrics.PodSchedulingSLIDuration.WithLabelValues("1").Observe(metrics.SinceInSeconds(m.since))
	m.profile.RunPostBindPlugins(ctx, m.state, pod, m.node)
	m.activateOthers(ctx)
	*m = member{}
}

// runBinder has the first extender that binds such pods do it, and otherwise the plugins.
func (m *member) runBinder(ctx context.Context) *fwk.Status {
	for _, extender := range m.scheduler.sched.Extenders {
		if !extender.IsBinder() || !extender.IsInterested(m.pod) {
			continue
		}
		err := extender.Bind(&corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Namespace: m.pod.Namespace, Name: m.pod.Name, UID: m.pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: m.node},
		})
		if err == nil || !extender.IsIgnorable() {
			return fwk.AsStatus(err)
		}
		klog.FromContext(ctx).Info("An ignorable extender has failed to bind", "extender", extender.Name(), "pod", klog.KObj(m.pod), "err", err)
	}
	return m.profile.RunBindPlugins(ctx, m.state, m.pod, m.node)
}

// turnBack undoes all that has been reserved for the member.
func (m *member) turnBack(ctx context.Context, status *fwk.Status) {
	m.unreserve(ctx)
	m.forget(ctx, status)
}

// giveUp is turnBack for a gang that lets go of all its room. It also takes away the devices that the member's PreBind has stored.
func (m *member) giveUp(ctx context.Context, status *fwk.Status) {
	m.unreserve(ctx)
	m.scheduler.Claims.Release(ctx, dra.ClaimsOf(m.pod), []*corev1.Pod{m.pod})
	m.forget(ctx, status)
}

func (m *member) unreserve(ctx context.Context) {
	if m.awaitsPermit {
		// The framework forgets a waiting pod only once somebody has waited for it.
		m.profile.RejectWaitingPod(m.pod.UID)
		m.profile.WaitOnPermit(ctx, m.pod)
	}
	m.scheduler.hooks.Unreserved(m.pod)
	m.profile.RunReservePluginsUnreserve(ctx, m.state, m.pod, m.node)
}

func (m *member) forget(ctx context.Context, status *fwk.Status) {
	logger := klog.FromContext(ctx)
	s := m.scheduler
	// The cache refuses if the pod has been bound after all. Its room is then not free.
	if err := s.sched.Cache.ForgetPod(logger, m.pod); err == nil {
		s.sched.SchedulingQueue.MoveAllToActiveOrBackoffQueue(logger, framework.EventAssignedPodDelete, m.pod, nil, nil)
	}
	s.hooks.Returned(m.pod, status)
}
