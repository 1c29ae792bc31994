package queue

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Unreserved records that a committed member is about to lose its place in the scheduler's cache. If it had
// been released, its room is held for the retry, because a gang only goes forward.
func (q *Queue) Unreserved(uid types.UID, now time.Time) {
	m := q.members[uid]
	if m == nil {
		return
	}
	released := m.state == binding
	q.transition(m, unreserve)
	if !released {
		return
	}
	e := m.group.entry
	m.refusedAt = gang.Earliest(m.refusedAt, now)
	q.holds.holdForRetry(m, now)
	// The members of one attempt fail together, and share one backoff.
	if !now.Before(e.backoff.until) {
		e.backoff.extend(now)
	}
	q.refresh(e, now)
}

// Returned records that kube-scheduler is done with a committed member that it did not bind.
// It reports whether that was a failed bind, which cause then explains.
func (q *Queue) Returned(uid types.UID, cause string, now time.Time) (bindFailed bool) {
	q.Unreserved(uid, now)
	m := q.members[uid]
	if m == nil || !m.state.inCycle() {
		return false
	}
	e := m.group.entry
	bindFailed = m.state == refused && m.pending()
	q.transition(m, giveBack)
	if m.pending() && len(m.group.inCycle) == 0 {
		q.refresh(e, now)
	}
	if bindFailed && e.hasMembersToPlace() {
		message := fmt.Sprintf("the bind of %s to %s failed and is retried: %s", m.pod.Name, m.node, cause)
		diagnosis := gang.Diagnosis{Reason: corev1.PodReasonSchedulerError, Message: message}
		if q.holds.ledger.Count(e.ref(), hold.Bind.Is) > 0 {
			diagnosis = gang.Diagnosis{Reason: schedulingv1alpha1.ReasonReserving, Message: "holding room for a retry: " + message}
		}
		q.reporter.explain(e, diagnosis, now)
	}
	return bindFailed
}

// giveUpPause is the longest that a gang which has given up waits before it is tried again, so that others can take its room.
const giveUpPause = 10 * time.Second

// Withdrawn returns the name of a member of slots that has been released and is no longer to be bound, or "".
func (q *Queue) Withdrawn(slots []plan.Slot) string {
	for _, slot := range slots {
		if m := q.members[slot.Pod.UID]; m == nil || m.state != binding && m.state != bound {
			return slot.Pod.Name
		}
	}
	return ""
}

// GiveUp is for members that were released, and none of which will be bound because the volumes or devices of one did not
// get ready. Their gang lets go of all its room. One that has some member bound goes forward instead, as after a failed bind.
func (q *Queue) GiveUp(slots []plan.Slot, cause string, now time.Time) {
	waited := map[*entry]time.Duration{}
	for _, slot := range slots {
		m := q.members[slot.Pod.UID]
		if m == nil || m.state != binding {
			continue
		}
		e := m.group.entry
		if _, known := waited[e]; !known && e.hasBoundMember() {
			return
		}
		waited[e] = now.Sub(m.releasedAt)
		q.transition(m, withdraw)
	}
	for e, wait := range waited {
		e.backoff.extend(now)
		e.backoff.until = gang.Latest(e.backoff.until, now.Add(min(wait, giveUpPause)))
		e.backoff.gaveUp = true
		q.refresh(e, now)
		if e.hasMembersToPlace() {
			q.reporter.explain(e, gang.Diagnosis{Reason: corev1.PodReasonSchedulerError, Message: "no member was bound, and the gang is tried again: " + cause}, now)
		}
	}
}

// hasBoundMember reports whether the API server shows some member of e on a node that it takes room on.
func (e *entry) hasBoundMember() bool {
	for m := range e.all {
		if m.state == bound && m.onNode() {
			return true
		}
	}
	return false
}
