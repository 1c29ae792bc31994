package queue

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// giveUpPause is the longest that a gang which has given up waits before it is tried again, so that others can take its room.
const giveUpPause = 10 * time.Second

// Binds follows members from their commit until they are bound, or have come back.
type Binds struct {
	registry *registry
	line     *line
	holds    *holdBook
	retries  *retryHolds
	settler  *settler
	// committed counts the members of the commit that is under way.
	committed int
}

// UnderWay returns the number of members that have been given a node and are not yet seen bound.
func (b *Binds) UnderWay() int { return b.committed + b.registry.binding }

// Unreserved records that a committed member is about to lose its place in the scheduler's cache. If it had
// been released, its room is held for the retry, because a gang only goes forward.
func (b *Binds) Unreserved(uid types.UID, now time.Time) {
	m := b.registry.members[uid]
	if m == nil {
		return
	}
	b.line.notePreparing(m.group.entry, "")
	released := m.state == binding
	b.registry.transition(m, unreserve)
	if !released {
		return
	}
	e := m.group.entry
	m.refusedAt = gang.Earliest(m.refusedAt, now)
	b.retries.hold(m, now)
	// The members of one attempt fail together, and share one backoff.
	if !now.Before(e.backoff.until) {
		e.backoff.extend(now)
	}
	b.settler.refresh(e, now)
}

// Returned records that kube-scheduler is done with a committed member that it did not bind.
// It reports whether that was a failed bind, which cause then explains.
func (b *Binds) Returned(uid types.UID, cause string, now time.Time) (bindFailed bool) {
	b.Unreserved(uid, now)
	m := b.registry.members[uid]
	if m == nil || !m.state.inCycle() {
		return false
	}
	e := m.group.entry
	bindFailed = m.state == refused && m.pending()
	b.registry.transition(m, giveBack)
	if m.pending() && len(m.group.inCycle) == 0 {
		b.settler.refresh(e, now)
	}
	if bindFailed && e.hasMembersToPlace() {
		message := fmt.Sprintf("the bind of %s to %s failed and is retried: %s", m.pod.Name, m.node, cause)
		diagnosis := gang.Diagnosis{Reason: corev1.PodReasonSchedulerError, Message: message}
		if b.holds.has(e, hold.Bind.Is) {
			diagnosis = gang.Diagnosis{Reason: schedulingv1alpha1.ReasonReserving, Message: "holding room for a retry: " + message}
		}
		b.line.explain(e, diagnosis)
	}
	return bindFailed
}

// Withdrawn returns the name of a member of slots that has been released and is no longer to be bound, or that of its group if that has gone.
// It returns "" if all are still wanted.
func (b *Binds) Withdrawn(slots []plan.Slot) string {
	for _, slot := range slots {
		m := b.registry.members[slot.Pod.UID]
		switch {
		case m == nil || !slices.Contains([]memberState{binding, bound}, m.state):
			return slot.Pod.Name
		case !m.group.entry.exists():
			return m.group.entry.ref().Kind + " " + m.group.entry.ref().Name
		}
	}
	return ""
}

// Preparing is for a released member whose volumes or devices are not ready, so that its gang waits. detail may say what is missing.
func (b *Binds) Preparing(uid types.UID, detail string) {
	if m := b.registry.members[uid]; m != nil && m.state == binding {
		b.line.notePreparing(m.group.entry, "the gang has its nodes, and waits for the volumes and devices of "+m.pod.Name+detail)
	}
}

// Setback is why none of a gang's released members will be bound.
type Setback struct {
	Cause string
	// NotReady is set if the volumes or devices of one did not get ready. Otherwise a member or a node has changed meanwhile.
	NotReady bool
}

// GiveUp has the gang of such members let go of all its room. It goes on as after a failed bind if some member is bound,
// and for a short time if it has earned that room.
func (b *Binds) GiveUp(slots []plan.Slot, setback Setback, now time.Time) {
	released := map[*entry][]*member{}
	for _, slot := range slots {
		if m := b.registry.members[slot.Pod.UID]; m != nil && m.state == binding {
			released[m.group.entry] = append(released[m.group.entry], m)
		}
	}
	for e, members := range released {
		if hasBoundMember(e) {
			continue
		}
		if setback.NotReady {
			e.earned.pause(now)
		}
		if kept := e.earned.keep(now); !kept {
			b.letGo(e, members, setback.Cause, now)
		}
	}
}

func (b *Binds) letGo(e *entry, members []*member, cause string, now time.Time) {
	for _, m := range members {
		m.refusedAt = time.Time{}
		b.registry.transition(m, withdraw)
	}
	waited := now.Sub(members[0].releasedAt)
	e.backoff.giveUp(min(waited, giveUpPause), now)
	b.settler.refresh(e, now)
	if e.hasMembersToPlace() {
		b.line.explain(e, gang.Diagnosis{Reason: corev1.PodReasonSchedulerError, Message: "no member was bound, and the gang is tried again: " + cause})
	}
}

// hasBoundMember reports whether the API server shows some member of e on a node that it takes room on.
func hasBoundMember(e *entry) bool {
	for m := range e.all {
		if m.state == bound && m.onNode() {
			return true
		}
	}
	return false
}
