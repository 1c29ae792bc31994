package podgroup

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// stoppedPodGroup returns the status of a group whose workload has stopped. live is the one that its pods alone would give it.
// Nothing is left in it that either program would read back once the group is resumed, but for its runs.
func (b statusBuilder) stoppedPodGroup(g *observedGroup, live schedulingv1alpha1.PodGroupStatus) schedulingv1alpha1.PodGroupStatus {
	pg := g.podGroup
	phase, conditions := b.stopped(pg.Spec.Workload, pg.Status.Conditions, pg.Generation, g)
	return schedulingv1alpha1.PodGroupStatus{
		Phase: phase, Conditions: conditions, ObservedGeneration: pg.Generation, Mode: live.Mode, RunsStatus: live.RunsStatus,
		Members: live.Members, Scheduled: live.Scheduled, Running: live.Running, Succeeded: live.Succeeded, Failed: live.Failed,
	}
}

// stoppedGangGroup is stoppedPodGroup for the GangGroup.
func (b statusBuilder) stoppedGangGroup(live lockstepv1alpha1.GangGroupStatus) lockstepv1alpha1.GangGroupStatus {
	gg := b.observed.gangGroup
	phase, conditions := b.stopped(gg.Spec.Workload, gg.Status.Conditions, gg.Generation, b.observed.groups...)
	return lockstepv1alpha1.GangGroupStatus{
		Phase: phase, Conditions: conditions, ObservedGeneration: gg.Generation, Mode: live.Mode, RunsStatus: live.RunsStatus, Groups: live.Groups,
	}
}

// stopped returns the phase and the conditions of a stopped group, whose members are those of the given PodGroups.
func (b statusBuilder) stopped(w *schedulingv1alpha1.Workload, old []metav1.Condition, generation int64, groups ...*observedGroup) (schedulingv1alpha1.Phase, []metav1.Condition) {
	phase := schedulingv1alpha1.PhaseSuspended
	scheduled := conditionValue{metav1.ConditionFalse, schedulingv1alpha1.ReasonSuspended, "is suspended"}
	switch w.Stopped.Reason {
	case schedulingv1alpha1.StopSucceeded:
		phase = schedulingv1alpha1.PhaseFinished
		scheduled = conditionValue{metav1.ConditionTrue, schedulingv1alpha1.ReasonSucceeded, "has succeeded"}
	case schedulingv1alpha1.StopFailed:
		phase = schedulingv1alpha1.PhaseFailed
		scheduled = conditionValue{metav1.ConditionFalse, schedulingv1alpha1.ReasonFailed, "has failed"}
	case schedulingv1alpha1.StopSuspended:
	}
	subject := w.Kind + " " + w.Name
	if w.Part != "" {
		subject = "part " + w.Part + " of " + subject
	}
	scheduled.message = subject + " " + scheduled.message + gang.AfterColon(w.Stopped.Message)
	var degraded conditionValue
	if cause := lastingCause(w.Stopped.Reason, degradedBy(old), groups); cause.Reason != "" {
		degraded = conditionValue{metav1.ConditionTrue, cause.Reason, cause.Message}
		scheduled.message += "; " + cause.Message
	}
	return phase, updateConditions(old, scheduled, degraded, generation, b.now)
}

// lastingCause returns the loss that may explain why a workload has stopped, or zero. stored is the one that the status has.
// The workload's controller deletes the members as it stops, which is no loss.
func lastingCause(reason schedulingv1alpha1.StopReason, stored gang.Diagnosis, groups []*observedGroup) gang.Diagnosis {
	if reason == schedulingv1alpha1.StopSucceeded {
		return gang.Diagnosis{}
	}
	causes := []gang.Diagnosis{stored}
	for _, g := range groups {
		if g.history.failed || g.history.cause.Reason != schedulingv1alpha1.ReasonMemberLost {
			causes = append(causes, g.history.cause)
		}
		if m := g.outOfTime(); m != nil {
			causes = append(causes, causeOf(m))
		}
	}
	saysMore := func(cause gang.Diagnosis) bool {
		return isLoss(cause.Reason) && cause.Reason != schedulingv1alpha1.ReasonMemberLost
	}
	i := slices.IndexFunc(causes, saysMore)
	if i < 0 && reason == schedulingv1alpha1.StopFailed {
		i = slices.IndexFunc(causes, func(cause gang.Diagnosis) bool { return isLoss(cause.Reason) })
	}
	if i < 0 {
		return gang.Diagnosis{}
	}
	return causes[i]
}

// isSuspended reports whether a group of the gang is. It cannot be resumed until its status says so.
func (o *observedGang) isSuspended() bool {
	return slices.ContainsFunc(o.groups, func(g *observedGroup) bool {
		stop := source.StopOf(g.podGroup.Spec.Workload)
		return stop != nil && stop.Reason == schedulingv1alpha1.StopSuspended
	})
}

// freshPodGroup returns pg without what its status says about a stop that is over. pg may be nil.
func freshPodGroup(pg *schedulingv1alpha1.PodGroup) *schedulingv1alpha1.PodGroup {
	if source.LivePodGroup(pg) == nil || !source.SaysStopped(pg.Status.Conditions) {
		return pg
	}
	fresh := *pg
	fresh.Status = schedulingv1alpha1.PodGroupStatus{
		RunsStatus: pg.Status.RunsStatus, WaitingStatus: pg.Status.WaitingStatus, Scheduler: pg.Status.Scheduler, PromotedAt: pg.Status.PromotedAt,
		Conditions: othersConditions(pg.Status.Conditions),
	}
	return &fresh
}

// freshGangGroup is freshPodGroup for a GangGroup.
func freshGangGroup(gg *lockstepv1alpha1.GangGroup) *lockstepv1alpha1.GangGroup {
	if source.LiveGangGroup(gg) == nil || !source.SaysStopped(gg.Status.Conditions) {
		return gg
	}
	fresh := *gg
	fresh.Status = lockstepv1alpha1.GangGroupStatus{
		RunsStatus: gg.Status.RunsStatus, WaitingStatus: gg.Status.WaitingStatus, Scheduler: gg.Status.Scheduler, PromotedAt: gg.Status.PromotedAt,
		Conditions: othersConditions(gg.Status.Conditions),
	}
	return &fresh
}

// othersConditions returns those that the controller does not write.
func othersConditions(conditions []metav1.Condition) []metav1.Condition {
	return slices.DeleteFunc(slices.Clone(conditions), func(c metav1.Condition) bool {
		return c.Type == schedulingv1alpha1.ConditionScheduled || c.Type == schedulingv1alpha1.ConditionDegraded
	})
}

// forgetStoppedRun drops what a stopped group without members knows of its last run. A workload's next pods may be seen before it is resumed.
func (t *memberTracker) forgetStoppedRun(group gang.Ref) {
	pg := t.catalog.PodGroup(group)
	if r := t.records[group]; r != nil && r.members.Len() == 0 && pg != nil && source.LivePodGroup(pg) == nil {
		r.members = gang.Members{}
	}
}

// forgetIfResumed has a PodGroup that is resumed count as one that was deleted and is made again. next is its new version, or nil.
func (t *memberTracker) forgetIfResumed(ref gang.Ref, next *schedulingv1alpha1.PodGroup) {
	last := t.catalog.PodGroup(ref)
	if last == nil || next == nil || !source.ResumeTimeOf(next.Spec.Workload).After(source.ResumeTimeOf(last.Spec.Workload)) {
		return
	}
	t.catalog.SetPodGroup(ref, nil)
	t.gang(t.catalog.GangOf(ref)).ForgetMinimum()
	t.prune(ref)
}
