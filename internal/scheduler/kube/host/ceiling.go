package host

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/report"
)

// atCeiling marks the refusal of a plain pod that its Team's ceiling keeps waiting. The mark stands among the plugins that have refused it.
func atCeiling(refusal *framework.FitError, claim *claimState) *framework.FitError {
	claim.evictsNobody = true
	refusal.Diagnosis.UnschedulablePlugins = sets.New(schedulingv1alpha1.ReasonExceedsTeamMax)
	refusal.Diagnosis.PreFilterMsg = claim.Ceiling.Message
	return refusal
}

// ceilingOf returns the message of a refusal that has that mark, or "".
func ceilingOf(status *fwk.Status) string {
	refusal, refused := errors.AsType[*framework.FitError](status.AsError())
	if !refused || !refusal.Diagnosis.UnschedulablePlugins.Has(schedulingv1alpha1.ReasonExceedsTeamMax) {
		return ""
	}
	return refusal.Diagnosis.PreFilterMsg
}

// waitAtCeiling takes the place of the scheduler's failure handler, which would call the pod Unschedulable and have an autoscaler add a node for it.
func (s *Scheduler) waitAtCeiling(ctx context.Context, info *framework.QueuedPodInfo, message string) {
	logger := klog.FromContext(ctx)
	podQueue := s.sched.SchedulingQueue
	// A lister's only error is NotFound, and it comes with nil.
	pod, _ := s.Informers.Core().V1().Pods().Lister().Pods(info.Pod.Namespace).Get(info.Pod.Name)
	if pod == nil || pod.UID != info.Pod.UID || pod.Spec.NodeName != "" {
		podQueue.Done(info.Pod.UID)
		return
	}
	info = info.DeepCopy()
	info.ClearRejectorPlugins()
	// The pod's entry in the queue of gangs has it tried again. This plugin's events only bring its message up to date.
	info.UnschedulablePlugins = sets.New(configv1.PluginName)
	// A pod whose affinity does not parse is refused by PreFilter.
	info.PodInfo, _ = framework.NewPodInfo(pod)
	podQueue.DeleteNominatedPodIfExists(pod)
	if err := podQueue.AddUnschedulablePodIfNotPresent(logger, info, podQueue.SchedulingCycle()); err != nil {
		logger.Error(err, "Could not put a pod back in the queue", "pod", klog.KObj(pod))
	}
	why := gang.Diagnosis{Reason: schedulingv1alpha1.ReasonExceedsTeamMax, Message: message}
	if status := (report.PodStatus{Diagnosis: why}); report.StatusOf(pod) != status {
		s.hooks.Writer().Notify([]report.Notice{{Pod: pod, Event: why, Status: status}})
	}
}
