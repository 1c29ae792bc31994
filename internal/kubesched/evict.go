package kubesched

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/apiwriter"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Evict deletes victim, with the condition and the Event that kube-scheduler's preemption gives. A victim that
// was still being bound to node is only turned back, and then deleted is false. by, unless nil, is the preemptor.
//
// kube-scheduler's own eviction goes by name. If a request is slow and an operator has replaced the victim meanwhile, it hits the new pod.
func (s *Scheduler) Evict(ctx context.Context, victim *corev1.Pod, node string, why gang.Diagnosis, by *corev1.ObjectReference) (deleted bool, err error) {
	profile := sets.List(s.Profiles)[0]
	turnedBack := s.turnBack(profile, victim.UID)
	if !turnedBack {
		err := s.deleteVictim(ctx, victim, profile+": "+why.Message)
		if apierrors.IsNotFound(err) {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
	s.hooks.Writer().Record(apiwriter.Event{
		Regarding: apiwriter.PodReference(victim), Related: by, Profile: profile,
		Type: corev1.EventTypeNormal, Reason: why.Reason, Action: "Preempting", Note: fmt.Sprintf("%s; it was on node %s", why.Message, node),
	})
	return !turnedBack, nil
}

// turnBack stops the bind of a pod that waits in Permit or PreBind, and reports whether it could. All profiles share those pods.
func (s *Scheduler) turnBack(profile string, pod types.UID) bool {
	fw := s.sched.Profiles[profile]
	if waiting := fw.GetWaitingPod(pod); waiting != nil {
		return waiting.Preempt(configv1.PluginName, "preempted")
	}
	preparing := fw.GetPodInPreBind(pod)
	return preparing != nil && preparing.CancelPod("preempted by "+configv1.PluginName)
}

// deleteVictim names the victim's UID in both requests, so that they fail on another pod of its name.
func (s *Scheduler) deleteVictim(ctx context.Context, victim *corev1.Pod, message string) error {
	pods := s.Client.CoreV1().Pods(victim.Namespace)
	if marked := gang.Condition(victim, corev1.DisruptionTarget, corev1.ConditionTrue); marked == nil || marked.Message != message {
		patch, err := json.Marshal(corev1apply.Pod(victim.Name, victim.Namespace).WithUID(victim.UID).WithStatus(corev1apply.PodStatus().WithConditions(
			corev1apply.PodCondition().WithType(corev1.DisruptionTarget).WithStatus(corev1.ConditionTrue).WithObservedGeneration(victim.Generation).
				WithReason(corev1.PodReasonPreemptionByScheduler).WithMessage(message).WithLastTransitionTime(metav1.Now()))))
		if err != nil {
			return err
		}
		if _, err := pods.Patch(ctx, victim.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status"); err != nil {
			return err
		}
	}
	return pods.Delete(ctx, victim.Name, *metav1.NewPreconditionDeleteOptions(string(victim.UID)))
}
