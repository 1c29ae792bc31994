package podgroup

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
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
	pg := g.podGroup
	phase := g.phase()
	run := g.Members.Run()
	degraded := v.degraded(g, now)
	scheduled := v.withQuota(v.withDegraded(v.scheduled(g), degraded))
	if scheduled.reason != schedulingv1alpha1.ReasonWaitingForMembers || g.count(gang.Foreign) == 0 {
		scheduled = scheduled.withForeign(g.foreign())
	}
	status := schedulingv1alpha1.PodGroupStatus{
		Phase:              phase,
		Members:            apiCount(g.Members.Earlier() + g.count(gang.Pending, gang.Gated, gang.Foreign, gang.Bound, gang.Succeeded, gang.Failed)),
		Scheduled:          apiCount(g.count(gang.Bound, gang.Succeeded)),
		Running:            apiCount(g.running()),
		Succeeded:          apiCount(g.count(gang.Succeeded)),
		Failed:             apiCount(g.count(gang.Failed)),
		Departures:         schedulingv1alpha1.Departures{CleanedUp: apiCount(run.CleanedUp), Lost: apiCount(g.lost), Unexplained: apiCount(g.unexplained)},
		Mode:               v.Policy.Mode,
		OccupiedBy:         g.occupiedBy(),
		ScheduleStartTime:  g.startTime(phase),
		ObservedGeneration: pg.Generation,
		Conditions:         updateConditions(pg.Status.Conditions, scheduled, degraded, pg.Generation, now),
	}
	if !run.Began.IsZero() {
		status.RunStartTime = &metav1.Time{Time: run.Began}
		status.RunReadiness = run.Readiness
	}
	// What the scheduler wrote before the PodGroup joined a GangGroup is dropped.
	if v.gangGroup == nil {
		status.Scheduler = pg.Status.Scheduler
		status.WaitingStatus = pg.Status.WaitingStatus
	} else {
		status.WaitingStatus = v.gangGroup.Status.WaitingStatus
	}
	return status
}

func apiCount(n int) int32 { return int32(min(n, math.MaxInt32)) } //nolint:gosec // It is bounded here.

func (g *groupView) running() int {
	return g.countWhere(func(m *gang.Member) bool { return m.Phase == corev1.PodRunning })
}

func (g *groupView) phase() schedulingv1alpha1.Phase {
	succeeded := g.count(gang.Succeeded) + g.Members.Run().CleanedUp
	// The last phase vouches for pods that were cleaned up unseen.
	done := succeeded >= g.MinMember || g.podGroup.Status.Phase == schedulingv1alpha1.PhaseFinished && g.count(gang.Failed) == 0 && g.lost == 0
	switch {
	case done && g.count(gang.Pending, gang.Gated, gang.Foreign, gang.Bound) == 0:
		return schedulingv1alpha1.PhaseFinished
	case g.Need == 0 && g.running()+succeeded >= g.MinMember:
		return schedulingv1alpha1.PhaseRunning
	case g.Need == 0:
		return schedulingv1alpha1.PhaseScheduling
	case g.Missing+g.Expected > 0 && g.count(gang.Failed) > 0:
		return schedulingv1alpha1.PhaseFailed
	}
	return schedulingv1alpha1.PhasePending
}

// scheduled returns a group's Scheduled condition, which is zero while the gang has yet to be tried.
func (v *view) scheduled(g *groupView) verdict {
	switch {
	case g.phase() == schedulingv1alpha1.PhaseFinished:
		return verdict{metav1.ConditionTrue, schedulingv1alpha1.ReasonScheduled, "the group has finished"}
	case g.Need == 0:
		return verdict{metav1.ConditionTrue, schedulingv1alpha1.ReasonScheduled,
			fmt.Sprintf("%s scheduled, of a minimum of %d", countedAre(g.Members.Started(), "member"), g.MinMember)}
	case v.quorum.Reason != schedulingv1alpha1.ReasonWaitingForMembers:
		return v.waiting()
	case len(g.Name) > validation.LabelValueMaxLength:
		return verdict{metav1.ConditionFalse, schedulingv1alpha1.ReasonWaitingForMembers,
			fmt.Sprintf("no pod can join: the name is too long for a label, which takes %d characters", validation.LabelValueMaxLength)}
	}
	return waitingFor(v.quorum.SeenFrom(g.Group, g.GroupQuorum))
}

// waiting says what a gang that is not whole waits for.
func (v *view) waiting() verdict {
	switch {
	case !v.quorum.Met():
		return waitingFor(v.quorum.Diagnosis)
	case v.scheduler.Reason == schedulingv1alpha1.ReasonReserving:
		return verdict{metav1.ConditionFalse, schedulingv1alpha1.ReasonReserving, v.scheduler.Message}
	case v.scheduler.Reason != "":
		return verdict{metav1.ConditionFalse, schedulingv1alpha1.ReasonUnschedulable, v.scheduler.Message}
	case v.awaitsCreation():
		return verdict{metav1.ConditionFalse, schedulingv1alpha1.ReasonReserving,
			fmt.Sprintf("%s bound and %s yet to be created", countedAre(v.Count(gang.Bound), "member"), more(v.quorum.Expected(), "has", "have"))}
	case v.Running():
		return verdict{metav1.ConditionFalse, schedulingv1alpha1.ReasonReserving,
			fmt.Sprintf("%s bound and %s", countedAre(v.Count(gang.Bound), "member"), more(v.quorum.Need(), "is waiting for its bind", "are waiting for their bind"))}
	}
	return verdict{}
}

// awaitsCreation reports whether the gang has started, and lacks only members that its placeholders stand for.
func (v *view) awaitsCreation() bool {
	return v.Running() && v.quorum.Expected() > 0 && v.quorum.Present() == 0
}

func (v *view) withQuota(scheduled verdict) verdict {
	if v.quota != "" && scheduled.status == metav1.ConditionFalse {
		scheduled.message += "; " + v.quota
	}
	return scheduled
}

// inPassing reports whether the gang is in a state that it will probably leave by itself in a moment:
// complete and not yet answered for, or reported as bound and still starting.
func (v *view) inPassing() bool {
	if v.quorum.Met() && v.quorum.Need() > 0 && !v.awaitsCreation() {
		return v.scheduler.Reason == ""
	}
	return slices.ContainsFunc(v.groups, func(g *groupView) bool {
		return g.podGroup.Status.Phase == schedulingv1alpha1.PhaseScheduling && g.phase() == schedulingv1alpha1.PhaseScheduling
	})
}

func (g *groupView) occupiedBy() string {
	names := sets.New[string]()
	for m := range g.Members.Current() {
		if m.ControllerName != "" && m.State != gang.Terminating {
			names.Insert(m.ControllerName)
		}
	}
	occupants := sets.List(names)[:min(names.Len(), maxOccupants)]
	for i, name := range occupants {
		occupants[i] = g.podGroup.Namespace + "/" + name
	}
	return gang.Truncate(strings.Join(occupants, ","))
}

// startTime is the creation of the youngest member at the time that the group was first seen complete.
func (g *groupView) startTime(phase schedulingv1alpha1.Phase) *metav1.Time {
	last := g.podGroup.Status
	ended := func(p schedulingv1alpha1.Phase) bool {
		return p == schedulingv1alpha1.PhaseFinished || p == schedulingv1alpha1.PhaseFailed
	}
	switch {
	case phase == schedulingv1alpha1.PhasePending && g.Missing > 0 && g.count(gang.Bound) == 0:
		return nil
	case last.ScheduleStartTime != nil && (ended(phase) || !ended(last.Phase)):
		return last.ScheduleStartTime
	}
	var youngest *metav1.Time
	for m := range g.Members.Current() {
		if youngest == nil || youngest.Time.Before(m.Created) {
			youngest = &metav1.Time{Time: m.Created}
		}
	}
	return youngest
}

func (v *view) gangGroupStatus(now time.Time) lockstepv1alpha1.GangGroupStatus {
	gg := v.gangGroup
	status := lockstepv1alpha1.GangGroupStatus{
		Phase:              v.phase(),
		Groups:             apiCount(len(gg.Spec.PodGroups)),
		Mode:               v.Policy.Mode,
		WaitingStatus:      gg.Status.WaitingStatus,
		Scheduler:          gg.Status.Scheduler,
		ObservedGeneration: gg.Generation,
	}
	for _, group := range v.groups {
		if group.Missing == 0 || group.phase() == schedulingv1alpha1.PhaseFinished {
			status.ReadyGroups++
		}
	}
	degraded := v.worstDegraded(now)
	var scheduled verdict
	switch status.Phase {
	case schedulingv1alpha1.PhasePending, schedulingv1alpha1.PhaseFailed:
		scheduled = v.waiting()
	default:
		scheduled = verdict{metav1.ConditionTrue, schedulingv1alpha1.ReasonScheduled, countedAre(len(gg.Spec.PodGroups), "PodGroup") + " scheduled"}
	}
	scheduled = v.withQuota(v.withDegraded(scheduled, degraded))
	if scheduled.reason != schedulingv1alpha1.ReasonWaitingForMembers {
		scheduled = scheduled.withForeign(v.foreign())
	}
	status.Conditions = updateConditions(gg.Status.Conditions, scheduled, degraded, gg.Generation, now)
	return status
}

// worstDegraded returns the Degraded condition of the first group that has lost members, or else that cannot run, or else that has one.
func (v *view) worstDegraded(now time.Time) (worst verdict) {
	for _, group := range v.groups {
		own := v.degraded(group, now)
		if own.status == metav1.ConditionTrue && !isTrouble(own.reason) {
			return own
		}
		if own.status != "" && worst.status != metav1.ConditionTrue {
			worst = own
		}
	}
	return worst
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
