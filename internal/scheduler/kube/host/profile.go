package host

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/events"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cyclestate"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
)

// profile changes what the scheduler does around a profile's plugins. The planner does not use it.
type profile struct {
	framework.Framework
	hooks    Hooks
	pods     corelisters.PodLister
	preempts bool
	// slowPreBinds are the PreBind plugins other than that for devices.
	slowPreBinds sets.Set[string]
}

// RunPreBindPlugins is for plain pods. It ends with a look at the reservations, and gives the pod its Team's limit.
func (f *profile) RunPreBindPlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	ctx, stop := whileWanted(ctx, f.pods, pod)
	defer stop(nil)
	status := f.Framework.RunPreBindPlugins(ctx, state, pod, node)
	claim, claimed := cyclestate.Read[*claimState](state, claimKey)
	if !status.IsSuccess() || !claimed {
		return status
	}
	if cause := f.hooks.Closes(pod, &claim.Claim, node); cause != "" {
		return fwk.NewStatus(fwk.Error, cause)
	}
	return imposeLimit(ctx, f.ClientSet(), pod, claim.Stay.Limits.For(pod, claim.Stay.From))
}

// whileWanted returns a context that ends soon after pod is deleted. It is for the PreBind of a pod that has no barrier,
// in which Kubernetes would keep the pod's devices for two minutes, waiting for a claim that has gone with it.
func whileWanted(ctx context.Context, pods corelisters.PodLister, pod *corev1.Pod) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		defer cancel(nil)
		// The only error is that the PreBind is over.
		_ = wait.PollUntilContextCancel(ctx, podCheckInterval, false, func(context.Context) (bool, error) { return isDeleted(pods, pod), nil })
	}()
	return ctx, cancel
}

func isDeleted(pods corelisters.PodLister, pod *corev1.Pod) bool {
	now, err := pods.Pods(pod.Namespace).Get(pod.Name)
	return err != nil || now.UID != pod.UID || now.DeletionTimestamp != nil
}

func (f *profile) RunBindPlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	status := f.Framework.RunBindPlugins(ctx, state, pod, node)
	if status.Code() == fwk.Error && boundAfterAll(ctx, f.ClientSet(), pod, node, status.AsError()) {
		return nil
	}
	return status
}

// RunReservePluginsUnreserve announces the devices and volumes that a pod gives back. They were taken in
// memory only, so no informer does.
func (f *profile) RunReservePluginsUnreserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) {
	f.Framework.RunReservePluginsUnreserve(ctx, state, pod, node)
	f.hooks.Observe(hints.Unreserved(pod))
}

// RunPostFilterPlugins asks the hooks first, since a plain pod could evict a gang.
func (f *profile) RunPostFilterPlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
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

func (f *profile) EventRecorder() events.EventRecorderLogger {
	return recorder{f.Framework.EventRecorder(), f.hooks.Writer(), f.ProfileName()}
}
