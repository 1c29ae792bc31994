package podgroup

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// gap is how far the group is below its minimum even if every unexplained member succeeded.
func (g *observedGroup) gap() int { return g.Minimum() - g.Started() - g.history.unexplained }

// broken reports whether the group is below its minimum and would not be but for the members that it lost.
func (g *observedGroup) broken() bool { return g.gap() > 0 && g.history.lost >= g.gap() }

// broken reports whether some group of the gang is broken.
func (o *observedGang) broken() bool { return slices.ContainsFunc(o.groups, (*observedGroup).broken) }

// beyondRepair reports whether a broken group's replacements are missing, or the scheduler says that they have no
// room. The scheduler takes that back before it does anything for them, so it is true whenever it is read.
func (o *observedGang) beyondRepair(g *observedGroup) bool {
	return g.count(gang.Pending) < g.gap() || slices.ContainsFunc(o.groups, func(group *observedGroup) bool {
		unplaceable := group.Members.Get(o.scheduler.UnplaceableMember)
		return unplaceable != nil && unplaceable.State == gang.Pending
	})
}

// deletionBlockedBy says why DeleteGroup does not apply to this gang, or is empty.
func (o *observedGang) deletionBlockedBy() string {
	switch {
	case o.gang.Obstacle.Reason != "":
		return o.gang.Obstacle.Message
	case o.foreign() > 0:
		return "members name another scheduler"
	}
	return ""
}

// dueForDeletion returns the broken group because of which the gang's bound members are to be deleted, and from when.
// It returns nil if nothing but a further change can lead to that.
func (o *observedGang) dueForDeletion(now time.Time) (brokenGroup *observedGroup, due time.Time) {
	if o.gang.Policy.MemberLossPolicy != schedulingv1alpha1.MemberLossDeleteGroup || !o.gang.Running() || o.deletionBlockedBy() != "" {
		return nil, time.Time{}
	}
	for _, group := range o.groups {
		lostFirst := brokenGroup == nil || group.history.lostAt.Before(brokenGroup.history.lostAt)
		if group.broken() && o.beyondRepair(group) && lostFirst {
			brokenGroup = group
		}
	}
	if brokenGroup == nil {
		return nil, time.Time{}
	}
	return brokenGroup, o.repairEnd(brokenGroup, now)
}

// repairEnd returns when a broken group's time for repair is up. As for the scheduler's hold, that counts from when a replacement
// could first exist, and the wait for that ends maxHoldSeconds after the loss. While a pod is stopping, it moves with now.
func (o *observedGang) repairEnd(g *observedGroup, now time.Time) time.Time {
	earliest := g.history.lostAt.Add(o.gang.Policy.Repair)
	if o.gang.Policy.Repair == 0 || g.history.deleting {
		return earliest
	}
	from := o.gang.ReplaceableFrom(now)
	for _, group := range o.groups {
		from = gang.Latest(from, group.history.goneAt)
	}
	return gang.Latest(earliest, gang.Earliest(from.Add(o.gang.Policy.Repair), g.history.lostAt.Add(o.maxHold)))
}

// planDeletion returns the deletion of a gang that is due for it, and the members to delete.
func (o *observedGang) planDeletion(brokenGroup *observedGroup) (*gangDeletion, []*gang.Member) {
	d := &gangDeletion{members: sets.New[types.UID](), cause: brokenGroup.history.cause, lostAt: brokenGroup.history.lostAt}
	if d.cause.Reason != schedulingv1alpha1.ReasonGroupDeleted {
		d.cause = gang.Diagnosis{Reason: schedulingv1alpha1.ReasonGroupDeleted,
			Message: fmt.Sprintf("the gang was deleted because PodGroup %s stayed below its minimum of %d for %s after %s",
				brokenGroup.Name, brokenGroup.Minimum(), o.gang.Policy.Repair, d.cause.Message)}
	}
	var members []*gang.Member
	for _, group := range o.groups {
		for m := range group.Members.Current() {
			if m.State == gang.Bound {
				members = append(members, m)
				d.members.Insert(m.UID)
			}
		}
	}
	return d, members
}
