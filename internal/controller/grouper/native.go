package grouper

import (
	"context"
	"errors"
	"fmt"

	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1apply "k8s.io/client-go/applyconfigurations/meta/v1"
	schedulingapply "k8s.io/client-go/applyconfigurations/scheduling/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// nativeProblems returns what is not honoured in one of Kubernetes' own PodGroups, of the things that matter only with certain pods.
func nativeProblems(w *workload.Workload, pods map[Pod]int) (problems []workload.Problem) {
	if w.Native == nil || len(w.Roles) == 0 {
		return nil
	}
	warnIf := func(applies bool, message string) {
		if applies {
			problems = append(problems, workload.Problem{Reason: workload.ReasonNotHonoured, Message: message})
		}
	}
	total := 0
	otherPriority := false
	for pod, n := range pods {
		total += n
		if w.Native.Priority != nil && pod.priority != *w.Native.Priority {
			otherPriority = true
		}
	}
	warnIf(otherPriority, "priority is not honoured: that of the pods applies; give them the group's priorityClassName")
	warnIf(!w.Native.DisruptedWhole && total > 1, "disruptionMode single is not honoured: if the group's minimum is preempted, all its pods are; set it to all")
	warnIf(w.Native.DisruptedWhole && total > int(w.Roles[0].Size), "disruptionMode all is not honoured for the pods beyond minCount, which are preempted one by one; raise minCount")
	return problems
}

// reportToNatives sets the conditions of the PodGroups of scheduling.k8s.io that w's pods are in. unseen is set if the cache lacks one.
func (g *Grouper) reportToNatives(ctx context.Context, w *workload.Workload, now state) (unseen bool, err error) {
	for pod := range now.pods {
		pg := now.have.podGroups[pod.PodGroupName()]
		if pod.overruled == "" || pg == nil || !metav1.IsControlledBy(pg, &w.Meta) {
			continue
		}
		native := g.kinds[workload.NativeAPI.Name()].get(gang.Ref{Namespace: w.Meta.Namespace, Name: pod.overruled})
		if native == nil {
			unseen = true
			continue
		}
		err = errors.Join(err, g.reportToNative(ctx, native, pg))
	}
	for _, pg := range now.have.podGroups {
		if metav1.IsControlledBy(pg, &w.Meta) {
			err = errors.Join(err, g.reportToNative(ctx, w, pg))
		}
	}
	return unseen, err
}

// reportToNative sets the condition of one of Kubernetes' own PodGroups from that of its gang. Once true it stays so.
func (g *Grouper) reportToNative(ctx context.Context, w *workload.Workload, pg *schedulingv1alpha1.PodGroup) error {
	if w.Native == nil || w.Native.Scheduled.Status == metav1.ConditionTrue {
		return nil
	}
	c := meta.FindStatusCondition(pg.Status.Conditions, schedulingv1alpha1.ConditionScheduled)
	old := w.Native.Scheduled
	unchanged := c != nil && c.Status == old.Status && c.Message == old.Message
	if c == nil || unchanged {
		return nil
	}
	reason := c.Reason
	switch {
	case c.Status == metav1.ConditionTrue:
		// The condition is never written again, so it must not keep a passing trouble.
		reason = schedulingv1alpha1.ReasonScheduled
	case reason == schedulingv1alpha1.ReasonReserving:
		reason = schedulingv1beta1.PodGroupReasonUnschedulable
	}
	status := schedulingapply.PodGroup(w.Meta.Name, w.Meta.Namespace).WithUID(w.Meta.UID).WithStatus(schedulingapply.PodGroupStatus().WithConditions(
		metav1apply.Condition().WithType(schedulingv1beta1.PodGroupInitiallyScheduled).WithStatus(c.Status).
			WithReason(reason).WithMessage(c.Message).WithLastTransitionTime(c.LastTransitionTime)))
	_, err := g.config.Kube.SchedulingV1beta1().PodGroups(w.Meta.Namespace).ApplyStatus(ctx, status, metav1.ApplyOptions{FieldManager: source.Manager, Force: true})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("write the status of PodGroup %s of scheduling.k8s.io: %w", w.Meta.Name, err)
	}
	return nil
}
