package queue

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

const (
	// reportDelay keeps a short wait from costing any write.
	reportDelay = time.Second
	// reportInterval is the least time between two messages with the same reason.
	reportInterval = 5 * time.Second
	// A gang whose members are still arriving is reported once they have paused for
	// arrivalPause, or after arrivalLimit.
	arrivalPause = 2 * time.Second
	arrivalLimit = 30 * time.Second
	// resendAfter is how long a report may take to show in the gang's status. After that it is taken to be lost.
	resendAfter = time.Minute
)

// Report is what the scheduler's part of a gang's status should say.
type Report struct {
	Gang gang.Ref
	UID  types.UID
	// Status is nil if there is nothing to say. Waiting is zero then, too.
	Status  *schedulingv1alpha1.SchedulerStatus
	Waiting schedulingv1alpha1.WaitingStatus
}

func (r *Report) says(status *schedulingv1alpha1.SchedulerStatus, waiting schedulingv1alpha1.WaitingStatus) bool {
	return equality.Semantic.DeepEqual(r.Status, status) && equality.Semantic.DeepEqual(r.Waiting, waiting)
}

// report is what one gang has to say, and what it has said.
type report struct {
	diagnosis gang.Diagnosis
	eviction  *schedulingv1alpha1.Eviction
	place

	// due is zero while there is no news, and pendingSince is since when there has been some.
	due, pendingSince time.Time
	sentAt            time.Time
	sentReason        string
	// lastEvent is the reason of the last Event that the group itself has had in this wait.
	lastEvent string

	published   Report
	publishedAt time.Time
	// unplaceable is set from when a report names an unplaceable member until its retraction is known to be stored.
	unplaceable bool
}

// reporter decides when a gang's members and its status are brought up to date.
type reporter struct {
	stored  Stored
	ledger  *hold.Ledger
	loans   *loans
	phases  *phases
	effects *Effects
	// due holds the gangs that have news.
	due sets.Set[*entry]
	// leading is set once this replica has taken over or reports, and lineChanged while some gang's place may be out of date.
	leading, lineChanged bool
}

func (r *reporter) forget(e *entry) {
	r.due.Delete(e)
	r.lineChanged = true
}

// inherit is for a gang that is new to the queue. If it is a PodGroup that has come back from a GangGroup,
// its status may still say what it did before, and has to be taken back.
func (r *reporter) inherit(e *entry, now time.Time) {
	if status, waiting := r.stored.SchedulerStatus(e.ref()); r.leading && e.exists() && status != nil {
		r.publish(e, Report{e.ref(), e.Root.UID, status, waiting}, now)
	}
}

// schedule has e reported soon.
func (r *reporter) schedule(e *entry, now time.Time) {
	due := now.Add(reportDelay)
	if e.report.diagnosis.Reason == e.report.sentReason {
		due = gang.Latest(due, e.report.sentAt.Add(reportInterval))
	}
	r.setDue(e, gang.Earliest(e.report.due, due), now)
}

// scheduleAtOnce is for news that the next leader cannot do without.
func (r *reporter) scheduleAtOnce(e *entry, now time.Time) { r.setDue(e, now, now) }

func (r *reporter) setDue(e *entry, due, now time.Time) {
	// kube-scheduler tells a plain pod why it waits.
	if e.isPlainPod() {
		return
	}
	if e.report.due.IsZero() {
		e.report.pendingSince = now
	}
	e.report.due = due
	r.due.Insert(e)
}

// explain records why a gang that has its quorum waits.
func (r *reporter) explain(e *entry, diagnosis gang.Diagnosis, now time.Time) {
	if e.isPlainPod() {
		return
	}
	r.lineChanged = true
	e.report.diagnosis = diagnosis
	e.report.holders = nil
	r.schedule(e, now)
}

// noteStart ends the story of a gang's wait, if it has been told.
func (r *reporter) noteStart(e *entry, now time.Time) {
	if e.report.lastEvent != "" {
		r.effects.record(e.id(), corev1.EventTypeNormal, schedulingv1alpha1.ReasonScheduled,
			"starts after a wait of "+duration.HumanDuration(now.Sub(e.asks.completeAt)))
	}
	e.report.diagnosis = gang.Diagnosis{}
	e.report.lastEvent = ""
}

// follow takes in a change of e's members or definition.
func (r *reporter) follow(e *entry, hadQuorum bool, now time.Time) {
	report := &e.report
	r.lineChanged = r.lineChanged || report.front || report.position > 0
	switch {
	case e.idle():
		*report = reportAfterWaiting(report)
		r.due.Delete(e)
	case !e.quorum.Met():
		report.diagnosis = e.quorum.Diagnosis
		r.setDue(e, now.Add(arrivalPause), now)
		report.due = gang.Earliest(report.due, report.pendingSince.Add(arrivalLimit))
		return
	case !hadQuorum:
		report.diagnosis = gang.Diagnosis{}
	}
	if report.published.Status != nil || r.ledger.Count(e.ref(), isStored) > 0 {
		r.schedule(e, now)
	}
}

// reportAfterWaiting keeps of a gang's report what does not concern its pending members.
func reportAfterWaiting(old *report) report {
	return report{eviction: old.eviction, published: old.published, publishedAt: old.publishedAt}
}

// noteStatus has a member's status corrected if someone else has changed it: an earlier leader whose
// write came late, or kube-scheduler, which nominates a member that has PreBind work.
func (r *reporter) noteStatus(m *member, before PodStatus, now time.Time) {
	if status := StatusOf(m.pod); !status.means(before) && !status.means(m.status) {
		m.status = status
		r.schedule(m.group.entry, now)
	}
}

// send adds e's news to the effects, if they are due.
func (r *reporter) send(e *entry, now time.Time) {
	report := &e.report
	if now.Before(report.due) {
		return
	}
	report.due = time.Time{}
	r.due.Delete(e)
	if report.diagnosis.Reason != "" {
		report.sentAt = now
		report.sentReason = report.diagnosis.Reason
		r.effects.Notices = append(r.effects.Notices, e.notices(r.ledger.Of(e.ref(), hold.Any))...)
	}
	if !e.exists() {
		return
	}
	if reason := report.diagnosis.Reason; e.lacksRoom() && reason != "" && reason != report.lastEvent {
		eventType := corev1.EventTypeWarning
		if reason == schedulingv1alpha1.ReasonReserving {
			eventType = corev1.EventTypeNormal
		}
		report.lastEvent = reason
		r.effects.record(e.id(), eventType, reason, e.fullDiagnosis().Message)
	}
	current := r.current(e)
	lost := now.Sub(report.publishedAt) >= resendAfter && !current.says(r.stored.SchedulerStatus(e.ref()))
	if lost || !current.says(report.published.Status, report.published.Waiting) {
		r.effects.Reports = append(r.effects.Reports, r.publish(e, current, now))
	} else {
		r.watchForEnd(e, now)
	}
}

// publish counts report as said, and returns it.
func (r *reporter) publish(e *entry, report Report, now time.Time) Report {
	e.report.published = report
	e.report.publishedAt = now
	e.report.publishedCause = e.report.cause
	e.report.unplaceable = e.report.unplaceable || report.Status != nil && report.Status.UnplaceableMember != ""
	r.watchForEnd(e, now)
	return report
}

// watchForEnd looks at a gang again while its status lists holds or an eviction, since those end without a change to the gang.
func (r *reporter) watchForEnd(e *entry, now time.Time) {
	if status := e.report.published.Status; status != nil && (len(status.Repairs)+len(status.UnusedResources) > 0 || status.Eviction != nil) {
		r.setDue(e, gang.Earliest(e.report.due, now.Add(reportDelay)), now)
	}
}

// retraction returns the report that takes back an unplaceable member, or nil if the status cannot have one.
func (e *entry) retraction() *Report {
	if !e.report.unplaceable {
		return nil
	}
	status := e.report.published.Status.DeepCopy()
	if status != nil {
		status.UnplaceableMember = ""
	}
	return &Report{Gang: e.ref(), UID: e.Root.UID, Status: status, Waiting: e.report.published.Waiting}
}

func (r *reporter) retracted(e *entry, retraction *Report, now time.Time) {
	e.report.unplaceable = false
	r.publish(e, *retraction, now)
}
