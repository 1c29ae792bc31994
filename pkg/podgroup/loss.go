package podgroup

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// gap is how far the group is below its minimum even if every unexplained member succeeded.
func (g *groupView) gap() int { return g.MinMember - g.Members.Started() - g.unexplained }

// broken reports whether the group is below its minimum and would not be but for the members that it lost.
func (g *groupView) broken() bool { return g.gap() > 0 && g.lost >= g.gap() }

// broken reports whether some group of the gang is broken.
func (v *view) broken() bool { return slices.ContainsFunc(v.groups, (*groupView).broken) }

// beyondRepair reports whether a broken group's replacements are missing, or the scheduler says that they have no
// room. The scheduler takes that back before it does anything for them, so it is true whenever it is read.
func (v *view) beyondRepair(g *groupView) bool {
	return g.count(gang.Pending) < g.gap() || slices.ContainsFunc(v.groups, func(group *groupView) bool {
		unplaceable := group.Members.Get(v.scheduler.UnplaceableMember)
		return unplaceable != nil && unplaceable.State == gang.Pending
	})
}

// deletionBlockedBy says why DeleteGroup does not apply to this gang, or is empty.
func (v *view) deletionBlockedBy() string {
	switch {
	case v.Obstacle.Reason != "":
		return v.Obstacle.Message
	case v.foreign() > 0:
		return "members name another scheduler"
	}
	return ""
}

// dueForDeletion returns the group for whose sake the gang's bound members are to be deleted, and from when.
// It returns nil if nothing but a further change can lead to that.
func (v *view) dueForDeletion(now time.Time) (culprit *groupView, due time.Time) {
	if v.Policy.MemberLossPolicy != schedulingv1alpha1.MemberLossDeleteGroup || !v.Running() || v.deletionBlockedBy() != "" {
		return nil, time.Time{}
	}
	for _, group := range v.groups {
		if group.broken() && v.beyondRepair(group) && (culprit == nil || group.lostAt.Before(culprit.lostAt)) {
			culprit = group
		}
	}
	if culprit == nil {
		return nil, time.Time{}
	}
	return culprit, v.repairEnd(culprit, now)
}

// repairEnd returns when a broken group's time for repair is up. As for the scheduler's hold, that counts from when a replacement
// could first exist, and the wait for that ends maxHoldSeconds after the loss. While a pod is stopping, it moves with now.
func (v *view) repairEnd(g *groupView, now time.Time) time.Time {
	earliest := g.lostAt.Add(v.Policy.Repair)
	if v.Policy.Repair == 0 || g.deleting {
		return earliest
	}
	from := v.ReplaceableFrom(now)
	for _, group := range v.groups {
		from = gang.Latest(from, group.goneAt)
	}
	return gang.Latest(earliest, gang.Earliest(from.Add(v.Policy.Repair), g.lostAt.Add(v.maxHold)))
}

// planDeletion returns the deletion of a gang that is due for it, and the members to delete.
func (v *view) planDeletion(culprit *groupView) (*gangDeletion, []*gang.Member) {
	d := &gangDeletion{members: sets.New[types.UID](), cause: culprit.cause, lostAt: culprit.lostAt}
	if d.cause.Reason != schedulingv1alpha1.ReasonGroupDeleted {
		d.cause = gang.Diagnosis{Reason: schedulingv1alpha1.ReasonGroupDeleted,
			Message: fmt.Sprintf("the gang was deleted because PodGroup %s stayed below its minimum of %d for %s after %s",
				culprit.Name, culprit.MinMember, v.Policy.Repair, d.cause.Message)}
	}
	var members []*gang.Member
	for _, group := range v.groups {
		for m := range group.Members.Current() {
			if m.State == gang.Bound {
				members = append(members, m)
				d.members.Insert(m.UID)
			}
		}
	}
	return d, members
}

// degraded returns a group's Degraded condition, which is zero if all is well.
func (v *view) degraded(g *groupView, now time.Time) verdict {
	trouble := g.trouble(now)
	switch started := g.Members.Started(); {
	case g.broken() && (v.Running() || v.FollowsWorkload || g.failed || g.cause.Reason != schedulingv1alpha1.ReasonMemberLost):
		// If the gang is gone, and not by its owner's wish, the reason stays until it starts again.
		return verdict{metav1.ConditionTrue, g.cause.Reason, g.cause.Message}
	case trouble.status != "":
		return trouble
	case v.Running() && started < g.MinMember && g.unexplained > 0 && g.gap() <= 0:
		return verdict{metav1.ConditionUnknown, schedulingv1alpha1.ReasonMemberMissing,
			fmt.Sprintf("%d of %s accounted for; the others may have succeeded, so nothing is deleted", started, countedAre(g.MinMember, "member"))}
	}
	return verdict{}
}

// withDegraded adds to the Scheduled condition why a group is degraded and what will follow, because kubectl shows only that condition.
func (v *view) withDegraded(scheduled, degraded verdict) verdict {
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
	case !v.Running(), isTrouble(degraded.reason):
	case v.Policy.MemberLossPolicy != schedulingv1alpha1.MemberLossDeleteGroup:
		scheduled.message += "; memberLossPolicy is Keep, so the other members stay"
	case v.deletionBlockedBy() != "":
		scheduled.message += "; memberLossPolicy is DeleteGroup, but nothing is deleted: " + v.deletionBlockedBy()
	default:
		scheduled.message += fmt.Sprintf("; memberLossPolicy is DeleteGroup, so the other members are deleted unless it is replaced within %s of when it can be", v.Policy.Repair)
	}
	return scheduled
}
