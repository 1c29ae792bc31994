package podgroup

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// outlookPrefix parts the cause in a Degraded message from what will be done about it.
const outlookPrefix = "; memberLossPolicy is "

// gap is how far the group is below its minimum even if every unexplained member succeeded.
func (g *groupView) gap() int32 { return g.minimum() - g.started() - g.Unexplained }

// broken reports whether the group is below its minimum and would not be but for the members that it lost.
func (g *groupView) broken() bool { return g.gap() > 0 && g.Lost >= g.gap() }

// beyondRepair reports whether a broken group's replacements are missing or have been found no room.
// One that the scheduler has not answered for, holds room for or failed to bind is a bind still under way.
func (g *groupView) beyondRepair() bool {
	if g.count(gang.Waiting) < g.gap() {
		return true
	}
	return g.Roster.Diagnosis().Reason == schedulingv1alpha1.ReasonUnschedulable &&
		slices.ContainsFunc(g.pods, func(pod *corev1.Pod) bool {
			mark := gang.MarkOf(pod)
			return standing(pod) == gang.Waiting && mark.Reason == corev1.PodReasonUnschedulable && mark.Node == ""
		})
}

// reprieve says why DeleteGroup does not apply to this gang, or is empty.
func (v *view) reprieve() string {
	switch {
	case v.Obstacle.Reason != "":
		return v.Obstacle.Message
	case v.foreign() > 0:
		return "members name another scheduler"
	}
	return ""
}

// condemned returns the group for whose sake the gang's bound members are to be deleted, and from when.
// It returns nil if nothing but a further change can lead to that.
func (v *view) condemned() (culprit *groupView, due time.Time) {
	if v.policy.MemberLossPolicy != schedulingv1alpha1.MemberLossDeleteGroup || v.Occupying() == 0 || v.reprieve() != "" {
		return nil, time.Time{}
	}
	for _, group := range v.groups {
		if group.broken() && group.beyondRepair() && (culprit == nil || group.lostAt.Before(culprit.lostAt)) {
			culprit, due = group, group.lostAt.Add(v.policy.Repair)
		}
	}
	return culprit, due
}

// planClearing returns the clearing of a condemned gang, and the members to delete.
func (v *view) planClearing(culprit *groupView) (*clearing, []*corev1.Pod) {
	c := &clearing{members: sets.New[types.UID](), cause: culprit.cause, lostAt: culprit.lostAt}
	if c.cause.Reason != schedulingv1alpha1.ReasonGroupDeleted {
		c.cause = gang.Diagnosis{Reason: schedulingv1alpha1.ReasonGroupDeleted,
			Message: fmt.Sprintf("the gang was deleted because PodGroup %s stayed below its minimum of %d for %s after %s",
				culprit.Name, culprit.minimum(), v.policy.Repair, c.cause.Message)}
	}
	var members []*corev1.Pod
	for _, group := range v.groups {
		for _, pod := range group.pods {
			if standing(pod) == gang.Bound {
				members = append(members, pod)
				c.members.Insert(pod.UID)
			}
		}
	}
	return c, members
}

// degraded returns a group's Degraded condition, which is zero if all is well.
func (v *view) degraded(g *groupView) verdict {
	running := v.Occupying() > 0
	switch {
	case g.broken() && running:
		return verdict{metav1.ConditionTrue, g.cause.Reason, g.cause.Message + outlookPrefix + v.outlook()}
	case g.broken() && g.cause.Reason != schedulingv1alpha1.ReasonMemberLost:
		// The gang is gone, and not by its owner's wish. The reason stays until it starts again.
		return verdict{metav1.ConditionTrue, g.cause.Reason, g.cause.Message}
	case running && g.started() < g.minimum() && g.Unexplained > 0 && g.gap() <= 0:
		return verdict{metav1.ConditionUnknown, schedulingv1alpha1.ReasonMemberMissing,
			fmt.Sprintf("%d of %d members are accounted for; the others may have succeeded, so nothing is deleted", g.started(), g.minimum())}
	}
	return verdict{}
}

func (v *view) outlook() string {
	switch {
	case v.policy.MemberLossPolicy != schedulingv1alpha1.MemberLossDeleteGroup:
		return "Keep, so the other members stay"
	case v.reprieve() != "":
		return "DeleteGroup, but nothing is deleted: " + v.reprieve()
	}
	return fmt.Sprintf("DeleteGroup, so the other members are deleted unless it is replaced within %s", v.policy.Repair)
}

func withoutOutlook(message string) string {
	cause, _, _ := strings.Cut(message, outlookPrefix)
	return cause
}
