package gang

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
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
)

// Notice is news for one waiting member.
type Notice struct {
	Pod *corev1.Pod
	// Event, unless zero, is the Event to record.
	Event Diagnosis
	// Mark, unless zero, is what the pod's status should say.
	Mark Mark
}

// report paces what a gang's members are told.
type report struct {
	diagnosis Diagnosis
	// due is zero while there is no news, and pending is since when there has been some.
	due, pending time.Time
	sentAt       time.Time
	sentReason   string
}

func (r *report) schedule(now time.Time) {
	due := now.Add(reportDelay)
	if r.diagnosis.Reason == r.sentReason {
		due = latest(due, r.sentAt.Add(reportInterval))
	}
	if r.due.IsZero() {
		r.due, r.pending = due, now
	}
	r.due = earliest(r.due, due)
}

// explain records why a gang that has its quorum waits.
func (r *report) explain(d Diagnosis, now time.Time) {
	r.diagnosis = d
	r.schedule(now)
}

// incomplete records why a gang has no quorum.
func (r *report) incomplete(d Diagnosis, now time.Time) {
	if r.diagnosis = d; d.Reason == "" {
		return
	}
	if r.due.IsZero() {
		r.pending = now
	}
	r.due = earliest(now.Add(arrivalPause), r.pending.Add(arrivalLimit))
}

// noteMark has a member's mark corrected if someone else has changed it: an earlier leader whose
// write came late, or the framework, which nominates a member that has PreBind work.
func (e *entry) noteMark(m *member, before Mark, now time.Time) {
	if mark := MarkOf(m.pod); !mark.says(before) && !mark.says(m.mark) {
		m.mark = mark
		e.report.schedule(now)
	}
}

// Notices returns what waiting members are due to be told, and counts it as told.
func (s *State) Notices(now time.Time) (notices []Notice) {
	for e := range s.waiters {
		if e != s.current {
			notices = append(notices, e.notices(now)...)
		}
	}
	return notices
}

func (e *entry) notices(now time.Time) (notices []Notice) {
	r := &e.report
	if r.due.IsZero() || now.Before(r.due) {
		return nil
	}
	if r.due = (time.Time{}); r.diagnosis.Reason == "" {
		return nil
	}
	r.sentAt, r.sentReason = now, r.diagnosis.Reason
	rooms := map[types.UID]string{}
	for h := range e.holds.all {
		if h.Free {
			rooms[h.Pod.UID] = h.Node()
		}
	}
	for i, group := range e.Groups {
		d, speaker := r.diagnosis, group.Roster.speaker()
		if !e.quorum.Met() {
			d = e.quorum.Of(group, e.quorum.Short[i])
		}
		for _, m := range group.Roster.oldest(func(m *member) bool { return m.standing == Waiting }) {
			if notice, ok := e.notice(m, d, rooms[m.pod.UID], m == speaker); ok {
				notices = append(notices, notice)
			}
		}
	}
	return notices
}

// notice works out what m has not been told yet. room is the node on which it has room, if any.
func (e *entry) notice(m *member, d Diagnosis, room string, speaker bool) (Notice, bool) {
	notice, mark := Notice{Pod: m.pod}, Mark{Diagnosis: d}
	switch {
	case !e.quorum.Met():
		// An autoscaler must not add nodes for a gang that could not start on them. A mark is
		// written only to take an earlier one back.
		if mark.Reason == schedulingv1alpha1.ReasonUnschedulable {
			mark.Reason = reasonTooLarge
		}
		if m.mark == (Mark{}) {
			mark = Mark{}
		}
	case room != "":
		mark.Reason, mark.Node = schedulingv1alpha1.ReasonReserving, room
	case d.Reason != corev1.PodReasonSchedulerError:
		mark.Reason = corev1.PodReasonUnschedulable
	}
	if !mark.says(m.mark) || speaker && mark != m.mark {
		m.mark, notice.Mark = mark, mark
	}
	if d.Reason != m.told {
		m.told, notice.Event = d.Reason, d
	}
	return notice, notice != Notice{Pod: m.pod}
}

// reasonTooLarge replaces the mark of a member whose gang has outgrown [MaxMembers].
const reasonTooLarge = "GangTooLarge"

// Waiting counts the gangs that have members waiting, by the reason. One that has not had its
// first turn yet is left out.
func (s *State) Waiting() map[string]int {
	counts := map[string]int{}
	for e := range s.waiters {
		if reason := e.report.diagnosis.Reason; reason != "" {
			counts[reason]++
		}
	}
	return counts
}
