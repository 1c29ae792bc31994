package podgroup

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// restoredHistory returns a group's history for a controller that has just started: what its status records, plus
// what the pods prove to have happened since. Whatever else has changed is unexplained.
func (o *observedGang) restoredHistory(g *observedGroup, now time.Time) history {
	status := g.podGroup.Status
	h := g.history
	// The order in which the members were listed says nothing about when they came.
	h.late = nil
	h.started = o.gang.Running() || status.Phase == schedulingv1alpha1.PhaseRunning
	for m := range g.Members.Current() {
		if m.Node == "" && m.Created.After(g.Members.Run().Began) {
			h.noteLate(m)
		}
	}
	if g.Members.Supersede(source.RunOf(g.podGroup)) {
		return h
	}
	failed := max(g.count(gang.Failed)-int(status.Failed)-h.lost, 0)
	found := g.count(gang.Bound, gang.Succeeded) + failed + h.lost + h.unexplained
	h.unexplained += int(status.Departures.Unexplained) + max(int(status.Scheduled)-found, 0)

	lost := int(status.Departures.Lost) + failed
	switch {
	case !o.unchangedSince(g.podGroup):
		gap := g.Minimum() - g.Started() - h.unexplained - h.lost
		h.unexplained += max(min(lost, gap), 0)
	case lost > 0:
		h.addLost(gang.NoIndex, lost)
		h.lostAt = now
		h.spec = specOf(o.gang, g.Ref)
		h.cause = g.restoredCause()
		endedDegraded := !o.gang.Running() && isLoss(degradedBy(status.Conditions).Reason)
		h.failed = failed > 0 || endedDegraded
	}
	return h
}

// unchangedSince reports whether pg's status still describes this gang: same specs, and no member bound later.
// Such a member may have replaced the lost one, while a third succeeded and was cleaned up unseen.
func (o *observedGang) unchangedSince(pg *schedulingv1alpha1.PodGroup) bool {
	scheduled := meta.FindStatusCondition(pg.Status.Conditions, schedulingv1alpha1.ConditionScheduled)
	if scheduled == nil || pg.Status.ObservedGeneration != pg.Generation {
		return false
	}
	if gg := o.gangGroup; gg != nil && gg.Status.ObservedGeneration != gg.Generation {
		return false
	}
	for _, group := range o.groups {
		for m := range group.Members.Current() {
			if m.Node != "" && !m.BoundAt.Before(scheduled.LastTransitionTime.Time) {
				return false
			}
		}
	}
	return true
}

func (g *observedGroup) restoredCause() gang.Diagnosis {
	stored := degradedBy(g.podGroup.Status.Conditions)
	saysLittle := !isLoss(stored.Reason) || stored.Reason == schedulingv1alpha1.ReasonMemberLost
	if m := g.outOfTime(); m != nil && saysLittle {
		return causeOf(m)
	}
	if isLoss(stored.Reason) {
		if strings.Contains(stored.Message, corev1.PodReasonPreemptionByScheduler) {
			stored.Message = gang.WithoutOtherTenants(stored.Message, g.Namespace)
		}
		return stored
	}
	for m := range g.Members.Current() {
		if m.State == gang.Failed {
			return causeOf(m)
		}
	}
	return gang.Diagnosis{Reason: schedulingv1alpha1.ReasonMemberLost, Message: "a member was lost"}
}
