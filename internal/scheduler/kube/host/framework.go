package host

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/events"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cyclestate"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
)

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
	member, committed := cyclestate.Read[*committedMember](state, committedKey)
	if !committed || !status.IsSuccess() || !state.GetSkipPreBindPlugins().IsSuperset(f.slowPreBinds) ||
		slices.ContainsFunc(member.slot.Devices, func(device hold.Device) bool { return len(device.BindingConditions) > 0 }) {
		return status
	}
	return fwk.NewStatus(fwk.Skip)
}

func (f *memberFramework) RunPreBindPlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	run := func(ctx context.Context) *fwk.Status {
		if status := f.Framework.RunPreBindPlugins(ctx, state, pod, node); !status.IsSuccess() {
			return status
		}
		return f.keepToCalendar(ctx, state, pod, node)
	}
	if member, committed := cyclestate.Read[*committedMember](state, committedKey); committed && member.commit.Barrier != nil {
		return member.preBind(ctx, run)
	}
	ctx, stop := whileWanted(ctx, f.pods, pod)
	defer stop()
	return run(ctx)
}

// keepToCalendar is the last step of a pod's PreBind. A gang's barrier looks at the reservations for its members.
func (f *memberFramework) keepToCalendar(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) (status *fwk.Status) {
	if claim, plain := cyclestate.Read[*claimState](state, claimKey); plain {
		if cause := f.hooks.Closes(pod, &claim.Claim, node); cause != "" {
			return fwk.NewStatus(fwk.Error, cause)
		}
		return imposeLimit(ctx, f.ClientSet(), pod, claim.Stay.Limits.For(pod, claim.Stay.From))
	}
	if member, committed := cyclestate.Read[*committedMember](state, committedKey); committed && member.slot.Limit.Length > 0 {
		f.hooks.Writer().Bind(func() { status = imposeLimit(ctx, f.ClientSet(), pod, member.slot.Limit) })
	}
	return status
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
	if member, committed := cyclestate.Read[*committedMember](state, committedKey); committed {
		member.unreserve(ctx, run)
	} else {
		run()
	}
	f.hooks.Observe(hints.Unreserved(pod))
}

// RunPostFilterPlugins asks the hooks first, since a plain pod could evict a gang. A member has no claim, and evicts nobody here.
func (f *memberFramework) RunPostFilterPlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	claim, _ := cyclestate.Read[*claimState](state, claimKey)
	if claim == nil || claim.evictsNobody {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable)
	}
	if f.preempts && gang.MayPreempt(pod) {
		node, err := f.hooks.Preempt(ctx, pod, &claim.Claim)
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
