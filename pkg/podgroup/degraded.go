package podgroup

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// degraded returns a group's Degraded condition, which is zero if all is well.
func (b statusBuilder) degraded(g *observedGroup) conditionValue {
	trouble := g.trouble(b.now)
	deletedByOwner := !b.observed.gang.FollowsWorkload && !g.history.failed && g.history.cause.Reason == schedulingv1alpha1.ReasonMemberLost
	tornDown := deletedByOwner && !b.observed.gang.Running()
	switch started := g.Started(); {
	case g.broken() && !tornDown:
		// If the gang is gone, and not by its owner's wish, the reason stays until it starts again.
		return conditionValue{metav1.ConditionTrue, g.history.cause.Reason, g.history.cause.Message}
	case trouble.status != "":
		return trouble
	case b.observed.gang.Running() && started < g.Minimum() && g.history.unexplained > 0 && g.gap() <= 0:
		return conditionValue{metav1.ConditionUnknown, schedulingv1alpha1.ReasonMemberMissing,
			fmt.Sprintf("%d of %s accounted for; the others may have succeeded, so nothing is deleted", started, countedAre(g.Minimum(), "member"))}
	case !b.observed.gang.Running() && started < g.Minimum() && !g.continues():
		return g.unseenEnd()
	}
	return conditionValue{}
}

// unseenEnd returns the Degraded condition of a group that has stopped with no loss on record, as it has if no
// controller saw it run. That is zero unless its pods show that it has ended at its limit.
func (g *observedGroup) unseenEnd() conditionValue {
	m := g.outOfTime()
	if m == nil {
		return conditionValue{}
	}
	cause := causeOf(m)
	return conditionValue{metav1.ConditionTrue, cause.Reason, cause.Message}
}

// withDegraded adds to the Scheduled condition why a group is degraded and what will follow, because kubectl shows only that condition.
func (b statusBuilder) withDegraded(scheduled, degraded conditionValue) conditionValue {
	if scheduled.status == "" || degraded.status != metav1.ConditionTrue {
		return scheduled
	}
	if scheduled.status == metav1.ConditionTrue {
		if !isTrouble(degraded.reason) {
			return scheduled
		}
		scheduled.reason = degraded.reason
	}
	scheduled.message += "; " + degraded.message
	switch {
	case !b.observed.gang.Running(), isTrouble(degraded.reason):
	case b.observed.gang.Policy.MemberLossPolicy != schedulingv1alpha1.MemberLossDeleteGroup:
		scheduled.message += "; memberLossPolicy is Keep, so the other members stay"
	case b.observed.deletionBlockedBy() != "":
		scheduled.message += "; memberLossPolicy is DeleteGroup, but nothing is deleted: " + b.observed.deletionBlockedBy()
	default:
		scheduled.message += fmt.Sprintf("; memberLossPolicy is DeleteGroup, so the other members are deleted unless it is replaced within %s of when it can be", b.observed.gang.Policy.Repair)
	}
	return scheduled
}

// worstDegraded returns the Degraded condition of the first group that has ended at its limit, or else that has lost members,
// or else that cannot run, or else that has one.
func (b statusBuilder) worstDegraded() (worst conditionValue) {
	hasLost := func(v conditionValue) bool { return v.status == metav1.ConditionTrue && !isTrouble(v.reason) }
	for _, group := range b.observed.groups {
		switch own := b.degraded(group); {
		case own.reason == schedulingv1alpha1.ReasonEndedAtLimit:
			return own
		case hasLost(own) && !hasLost(worst), own.status != "" && worst.status != metav1.ConditionTrue:
			worst = own
		}
	}
	return worst
}
