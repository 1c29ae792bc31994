package podgroup

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// maxOccupants bounds status.occupiedBy, for gangs in which each pod has a controller of its own.
const maxOccupants = 8

// progress lists the phases that a gang passes through, in order.
var progress = []schedulingv1alpha1.Phase{schedulingv1alpha1.PhasePending, schedulingv1alpha1.PhaseScheduling, schedulingv1alpha1.PhaseRunning, schedulingv1alpha1.PhaseFinished}

func (v *view) podGroupStatus(g *groupView, now time.Time) schedulingv1alpha1.PodGroupStatus {
	pg, phase, degraded := g.PodGroup, g.phase(), v.degraded(g)
	scheduled := v.scheduled(g).after(degraded)
	if scheduled.reason != schedulingv1alpha1.ReasonWaitingForMembers || g.count(gang.Foreign) == 0 {
		scheduled = scheduled.withForeign(g.foreign)
	}
	return schedulingv1alpha1.PodGroupStatus{
		Phase:              phase,
		Members:            g.count(gang.Waiting, gang.Gated, gang.Foreign, gang.Bound, gang.Succeeded, gang.Failed),
		Scheduled:          g.count(gang.Bound, gang.Succeeded),
		Running:            g.running,
		Succeeded:          g.count(gang.Succeeded),
		Failed:             g.count(gang.Failed),
		Departures:         g.Departures,
		Mode:               v.policy.Mode,
		OccupiedBy:         g.occupiedBy(),
		ScheduleStartTime:  g.startTime(phase),
		ObservedGeneration: pg.Generation,
		Conditions:         updateConditions(pg.Status.Conditions, scheduled, degraded, pg.Generation, now),
	}
}

func (g *groupView) phase() schedulingv1alpha1.Phase {
	succeeded := g.count(gang.Succeeded) + g.CleanedUp
	// The last phase vouches for pods that were cleaned up unseen.
	done := succeeded >= g.minimum() || g.PodGroup.Status.Phase == schedulingv1alpha1.PhaseFinished && g.count(gang.Failed) == 0 && g.Lost == 0
	switch {
	case done && g.count(gang.Waiting, gang.Gated, gang.Foreign, gang.Bound) == 0:
		return schedulingv1alpha1.PhaseFinished
	case g.need == 0 && g.running+succeeded >= g.minimum():
		return schedulingv1alpha1.PhaseRunning
	case g.need == 0:
		return schedulingv1alpha1.PhaseScheduling
	case g.short > 0 && g.count(gang.Failed) > 0:
		return schedulingv1alpha1.PhaseFailed
	}
	return schedulingv1alpha1.PhasePending
}

// scheduled returns a group's Scheduled condition, which is zero while the gang has yet to be tried.
func (v *view) scheduled(g *groupView) verdict {
	switch {
	case g.phase() == schedulingv1alpha1.PhaseFinished:
		return verdict{metav1.ConditionTrue, schedulingv1alpha1.ReasonScheduled, "the group has finished"}
	case g.need == 0:
		return verdict{metav1.ConditionTrue, schedulingv1alpha1.ReasonScheduled, fmt.Sprintf("%d members are scheduled, of a minimum of %d", g.started(), g.minimum())}
	case v.quorum.Reason != schedulingv1alpha1.ReasonWaitingForMembers:
		return v.waiting()
	case len(g.Name) > validation.LabelValueMaxLength:
		return verdict{metav1.ConditionFalse, schedulingv1alpha1.ReasonWaitingForMembers,
			fmt.Sprintf("no pod can join: the name is too long for a label, which takes %d characters", validation.LabelValueMaxLength)}
	}
	return waitingFor(v.quorum.Of(g.Group, g.short))
}

// waiting says what a gang that is not whole waits for.
func (v *view) waiting() verdict {
	switch {
	case !v.quorum.Met():
		return waitingFor(v.quorum.Diagnosis)
	case v.diagnosis.Reason != "":
		return waitingFor(v.diagnosis)
	case v.Occupying() > 0:
		return verdict{metav1.ConditionFalse, schedulingv1alpha1.ReasonReserving,
			fmt.Sprintf("%d members are bound and %d more are waiting for their bind", v.Occupying(), v.quorum.Need())}
	}
	return verdict{}
}

// inPassing reports whether the gang is in a state that it will probably leave by itself in a moment:
// complete and not yet answered for, or reported as bound and still starting.
func (v *view) inPassing() bool {
	if v.quorum.Met() && v.quorum.Need() > 0 {
		return v.diagnosis.Reason == ""
	}
	return slices.ContainsFunc(v.groups, func(g *groupView) bool {
		return g.PodGroup.Status.Phase == schedulingv1alpha1.PhaseScheduling && g.phase() == schedulingv1alpha1.PhaseScheduling
	})
}

func (g *groupView) occupiedBy() string {
	names := sets.New[string]()
	for _, pod := range g.pods {
		if name := controllerOf(pod); name != "" && pod.DeletionTimestamp == nil {
			names.Insert(name)
		}
	}
	occupants := sets.List(names)[:min(names.Len(), maxOccupants)]
	for i, name := range occupants {
		occupants[i] = g.PodGroup.Namespace + "/" + name
	}
	return gang.Bounded(strings.Join(occupants, ","))
}

// startTime is the creation of the youngest member at the time that the group was first seen complete.
func (g *groupView) startTime(phase schedulingv1alpha1.Phase) *metav1.Time {
	last := g.PodGroup.Status
	ended := func(p schedulingv1alpha1.Phase) bool {
		return p == schedulingv1alpha1.PhaseFinished || p == schedulingv1alpha1.PhaseFailed
	}
	switch {
	case phase == schedulingv1alpha1.PhasePending && g.short > 0 && g.count(gang.Bound) == 0:
		return nil
	case last.ScheduleStartTime != nil && (ended(phase) || !ended(last.Phase)):
		return last.ScheduleStartTime
	}
	var youngest *metav1.Time
	for _, pod := range g.pods {
		if youngest == nil || youngest.Before(&pod.CreationTimestamp) {
			youngest = pod.CreationTimestamp.DeepCopy()
		}
	}
	return youngest
}

func (v *view) gangGroupStatus(now time.Time) lockstepv1alpha1.GangGroupStatus {
	gg := v.GangGroup
	status := lockstepv1alpha1.GangGroupStatus{
		Phase:              v.phase(),
		Groups:             int32(len(gg.Spec.PodGroups)), //nolint:gosec // The CRD bounds the list.
		Mode:               v.policy.Mode,
		ObservedGeneration: gg.Generation,
	}
	var degraded verdict
	for _, group := range v.groups {
		if group.short == 0 || group.phase() == schedulingv1alpha1.PhaseFinished {
			status.ReadyGroups++
		}
		if own := v.degraded(group); own.status != "" && degraded.status != metav1.ConditionTrue {
			degraded = own
		}
	}
	var scheduled verdict
	switch status.Phase {
	case schedulingv1alpha1.PhasePending, schedulingv1alpha1.PhaseFailed:
		scheduled = v.waiting().after(degraded)
	default:
		scheduled = verdict{metav1.ConditionTrue, schedulingv1alpha1.ReasonScheduled, fmt.Sprintf("all %d PodGroups are scheduled", status.Groups)}
	}
	if scheduled.reason != schedulingv1alpha1.ReasonWaitingForMembers {
		scheduled = scheduled.withForeign(v.foreign())
	}
	status.Conditions = updateConditions(gg.Status.Conditions, scheduled, degraded, gg.Generation, now)
	return status
}

func (v *view) phase() schedulingv1alpha1.Phase {
	slowest := len(progress) - 1
	if v.Obstacle.Reason != "" {
		slowest = 0
	}
	for _, group := range v.groups {
		phase := group.phase()
		if phase == schedulingv1alpha1.PhaseFailed {
			return phase
		}
		slowest = min(slowest, slices.Index(progress, phase))
	}
	return progress[slowest]
}
