package podgroup

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// maxOccupants bounds status.occupiedBy, for gangs in which each pod has a controller of its own.
const maxOccupants = 8

// progress lists the phases that a gang passes through, in order.
var progress = []schedulingv1alpha1.Phase{schedulingv1alpha1.PhasePending, schedulingv1alpha1.PhaseScheduling, schedulingv1alpha1.PhaseRunning, schedulingv1alpha1.PhaseFinished}

// statusBuilder works out the status of a gang's GangGroup and of each of its PodGroups.
type statusBuilder struct {
	observed *observedGang
	// quotaRefusal, unless empty, says which ResourceQuota refuses the missing members.
	quotaRefusal string
	now          time.Time
}

func (b statusBuilder) podGroupStatus(g *observedGroup) schedulingv1alpha1.PodGroupStatus {
	pg := g.podGroup
	phase := g.phase()
	run := g.Members.Run()
	degraded := b.degraded(g)
	scheduled := b.withQuota(b.withDegraded(b.scheduled(g), degraded))
	if scheduled.reason != schedulingv1alpha1.ReasonWaitingForMembers || g.count(gang.Foreign) == 0 {
		scheduled = scheduled.withForeign(g.foreign())
	}
	status := schedulingv1alpha1.PodGroupStatus{
		Phase:              phase,
		Members:            gang.APICount(g.Members.Earlier() + g.count(gang.Pending, gang.Gated, gang.Foreign, gang.Bound, gang.Succeeded, gang.Failed)),
		Scheduled:          gang.APICount(g.count(gang.Bound, gang.Succeeded)),
		Running:            gang.APICount(g.running()),
		Succeeded:          gang.APICount(g.count(gang.Succeeded)),
		Failed:             gang.APICount(g.count(gang.Failed)),
		Departures:         schedulingv1alpha1.Departures{CleanedUp: gang.APICount(run.CleanedUp), Lost: gang.APICount(g.history.lost), Unexplained: gang.APICount(g.history.unexplained)},
		ReachedMinimum:     gang.APICount(g.Reached()),
		Mode:               b.observed.gang.Policy.Mode,
		OccupiedBy:         g.occupiedBy(),
		ScheduleStartTime:  g.startTime(phase),
		PromotedAt:         pg.Status.PromotedAt,
		ObservedGeneration: pg.Generation,
		Conditions:         updateConditions(pg.Status.Conditions, scheduled, degraded, pg.Generation, b.now),
	}
	if !run.Began.IsZero() {
		status.RunStartTime = &metav1.Time{Time: run.Began}
		status.RunReadiness = run.Readiness
	}
	// What the scheduler wrote before the PodGroup joined a GangGroup is dropped.
	if b.observed.gangGroup == nil {
		status.Scheduler = pg.Status.Scheduler
		status.WaitingStatus = pg.Status.WaitingStatus
		status.RunsStatus = b.observed.runs
	} else {
		status.Devices = b.observed.runs.Devices
		status.WaitingStatus = b.observed.gangGroup.Status.WaitingStatus
		if guarantee := b.observed.scheduler.Guarantee; guarantee != "" {
			status.Scheduler = &schedulingv1alpha1.SchedulerStatus{Guarantee: guarantee}
		}
	}
	if source.StopOf(pg.Spec.Workload) != nil {
		return b.stoppedPodGroup(g, status)
	}
	return status
}

func (g *observedGroup) running() int {
	return g.countWhere(func(m *gang.Member) bool { return m.Phase == corev1.PodRunning })
}

func (g *observedGroup) phase() schedulingv1alpha1.Phase {
	if g.continues() {
		return schedulingv1alpha1.PhaseRunning
	}
	succeeded := g.Members.Completed()
	// A stored phase of Finished covers the pods that were cleaned up unseen.
	stillFinished := g.podGroup.Status.Phase == schedulingv1alpha1.PhaseFinished && g.count(gang.Failed) == 0 && g.history.lost == 0
	done := succeeded >= g.MinMember || stillFinished
	switch {
	case done && g.Life != gang.Batch && g.count(gang.Pending, gang.Gated, gang.Foreign, gang.Bound) == 0:
		return schedulingv1alpha1.PhaseFinished
	case g.quorum.Need == 0 && g.running()+succeeded >= g.MinMember:
		return schedulingv1alpha1.PhaseRunning
	case g.quorum.Need == 0:
		return schedulingv1alpha1.PhaseScheduling
	case g.quorum.Missing+g.quorum.Expected > 0 && g.count(gang.Failed) > 0 && !g.hasLongRecovered():
		return schedulingv1alpha1.PhaseFailed
	}
	return schedulingv1alpha1.PhasePending
}

// continues is true of a Job that is past its first success, and has lost nothing. Its later pods belong to the same run.
func (g *observedGroup) continues() bool {
	return g.Life == gang.Batch && g.history.started && g.Members.Completed() > 0 && g.history.lost == 0
}

// isBetweenPods is true of such a Job while it has no pod waiting. Either its next pod comes in a moment, or its minMember is lowered.
func (g *observedGroup) isBetweenPods() bool {
	return g.continues() && g.count(gang.Pending, gang.Gated) == 0
}

// hasLongRecovered is true of a service whose failed members have been replaced. Nothing may ever clean those up.
func (g *observedGroup) hasLongRecovered() bool { return g.Life == gang.Service && g.history.lost == 0 }

func (g *observedGroup) occupiedBy() string {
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
func (g *observedGroup) startTime(phase schedulingv1alpha1.Phase) *metav1.Time {
	last := g.podGroup.Status
	ended := func(p schedulingv1alpha1.Phase) bool {
		return p == schedulingv1alpha1.PhaseFinished || p == schedulingv1alpha1.PhaseFailed
	}
	restarted := ended(last.Phase) && !ended(phase)
	switch {
	case phase == schedulingv1alpha1.PhasePending && g.quorum.Missing > 0 && g.count(gang.Bound) == 0:
		return nil
	case last.ScheduleStartTime != nil && !restarted:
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

func (b statusBuilder) gangGroupStatus() lockstepv1alpha1.GangGroupStatus {
	gg := b.observed.gangGroup
	status := lockstepv1alpha1.GangGroupStatus{
		Phase:              b.phase(),
		Groups:             gang.APICount(len(gg.Spec.PodGroups)),
		Mode:               b.observed.gang.Policy.Mode,
		WaitingStatus:      gg.Status.WaitingStatus,
		RunsStatus:         b.observed.runs,
		Scheduler:          gg.Status.Scheduler,
		PromotedAt:         gg.Status.PromotedAt,
		ObservedGeneration: gg.Generation,
	}
	for _, group := range b.observed.groups {
		if group.quorum.Missing == 0 || group.phase() == schedulingv1alpha1.PhaseFinished {
			status.ReadyGroups++
		}
	}
	degraded := b.worstDegraded()
	var scheduled conditionValue
	hasLaterPods := slices.ContainsFunc(b.observed.groups, func(g *observedGroup) bool { return g.continues() && g.quorum.Present() > 0 })
	switch {
	case status.Phase == schedulingv1alpha1.PhasePending, status.Phase == schedulingv1alpha1.PhaseFailed, hasLaterPods:
		scheduled = b.waiting()
	default:
		scheduled = conditionValue{metav1.ConditionTrue, schedulingv1alpha1.ReasonScheduled, countedAre(len(gg.Spec.PodGroups), "PodGroup") + " scheduled"}
	}
	scheduled = b.withQuota(b.withDegraded(scheduled, degraded))
	if scheduled.reason != schedulingv1alpha1.ReasonWaitingForMembers {
		scheduled = scheduled.withForeign(b.observed.foreign())
	}
	status.Conditions = updateConditions(gg.Status.Conditions, scheduled, degraded, gg.Generation, b.now)
	if source.StopOf(gg.Spec.Workload) != nil {
		return b.stoppedGangGroup(status)
	}
	return status
}

func (b statusBuilder) phase() schedulingv1alpha1.Phase {
	slowest := len(progress) - 1
	if b.observed.gang.Obstacle.Reason != "" {
		slowest = 0
	}
	for _, group := range b.observed.groups {
		phase := group.phase()
		if phase == schedulingv1alpha1.PhaseFailed {
			return phase
		}
		slowest = min(slowest, slices.Index(progress, phase))
	}
	return progress[slowest]
}
