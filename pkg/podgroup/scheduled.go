package podgroup

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// scheduled returns a group's Scheduled condition, which is zero while the gang has yet to be tried.
func (b statusBuilder) scheduled(g *observedGroup) conditionValue {
	switch {
	case g.phase() == schedulingv1alpha1.PhaseFinished:
		return conditionValue{metav1.ConditionTrue, schedulingv1alpha1.ReasonScheduled, "the group has finished"}
	case g.quorum.Need == 0, g.isBetweenPods():
		return conditionValue{metav1.ConditionTrue, schedulingv1alpha1.ReasonScheduled,
			fmt.Sprintf("%s scheduled, of a minimum of %d", countedAre(g.count(gang.Bound)+g.Members.Completed(), "member"), g.MinMember)}
	case b.observed.quorum.Reason != schedulingv1alpha1.ReasonWaitingForMembers:
		return b.waiting()
	case len(g.Name) > validation.LabelValueMaxLength:
		return conditionValue{metav1.ConditionFalse, schedulingv1alpha1.ReasonWaitingForMembers,
			fmt.Sprintf("no pod can join: the name is too long for a label, which takes %d characters", validation.LabelValueMaxLength)}
	}
	return waitingFor(b.observed.quorum.SeenFrom(g.Group, g.quorum))
}

// reasonsPassedOn are those of the scheduler's that the Scheduled condition has too. It calls any other Unschedulable.
var reasonsPassedOn = []string{
	schedulingv1alpha1.ReasonReserving, schedulingv1alpha1.ReasonPreparing, schedulingv1alpha1.ReasonExceedsTeamMax, schedulingv1alpha1.ReasonRunLimitReached,
}

// waiting says what a gang that is not whole waits for.
func (b statusBuilder) waiting() conditionValue {
	switch {
	case !b.observed.quorum.Met():
		return waitingFor(b.observed.quorum.Diagnosis)
	case slices.Contains(reasonsPassedOn, b.observed.scheduler.Reason):
		return conditionValue{metav1.ConditionFalse, b.observed.scheduler.Reason, b.observed.scheduler.Message}
	case b.observed.scheduler.Reason != "":
		return conditionValue{metav1.ConditionFalse, schedulingv1alpha1.ReasonUnschedulable, b.observed.scheduler.Message}
	case b.observed.awaitsCreation():
		return conditionValue{metav1.ConditionFalse, schedulingv1alpha1.ReasonReserving,
			fmt.Sprintf("%s bound and %s yet to be created", countedAre(b.observed.gang.Count(gang.Bound), "member"), more(b.observed.quorum.Expected(), "has", "have"))}
	case b.observed.gang.Running():
		return conditionValue{metav1.ConditionFalse, schedulingv1alpha1.ReasonReserving,
			fmt.Sprintf("%s bound and %s", countedAre(b.observed.gang.Count(gang.Bound), "member"), more(b.observed.quorum.Need(), "is waiting for its bind", "are waiting for their bind"))}
	}
	return conditionValue{}
}

func (b statusBuilder) withQuota(scheduled conditionValue) conditionValue {
	if b.quotaRefusal != "" && scheduled.status == metav1.ConditionFalse {
		scheduled.message += "; " + b.quotaRefusal
	}
	return scheduled
}
