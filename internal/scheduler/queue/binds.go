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

// Withdrawn returns the name of a member of slots that has been released and is no longer to be bound, or "".
func (b *Binds) Withdrawn(slots []plan.Slot) string {
	for _, slot := range slots {
		m := b.registry.members[slot.Pod.UID]
		if m == nil || !slices.Contains([]memberState{binding, bound}, m.state) {
			return slot.Pod.Name
		}
	}
	return ""
}

// GiveUp is for members that were released, and none of which will be bound because the volumes or devices of one did not
// get ready. Their gang lets go of all its room. One that has some member bound goes forward instead, as after a failed bind.
func (b *Binds) GiveUp(slots []plan.Slot, cause string, now time.Time) {
	waited := map[*entry]time.Duration{}
	for _, slot := range slots {
		m := b.registry.members[slot.Pod.UID]
		if m == nil || m.state != binding {
			continue
		}
		e := m.group.entry
		if _, known := waited[e]; !known && hasBoundMember(e) {
			return
		}
		waited[e] = now.Sub(m.releasedAt)
		b.registry.transition(m, withdraw)
	}
	for e, wait := range waited {
		e.backoff.giveUp(min(wait, giveUpPause), now)
		b.settler.refresh(e, now)
		if e.hasMembersToPlace() {
			b.line.explain(e, gang.Diagnosis{Reason: corev1.PodReasonSchedulerError, Message: "no member was bound, and the gang is tried again: " + cause})
		}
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

// StaleClaims are ResourceClaims in which an earlier attempt has left devices with pending members.
type StaleClaims struct {
	Claims  []types.NamespacedName
	Members []*corev1.Pod
}

// releaseClaims has stale claims released. Until that is over the members count as still in their old cycles, since a commit
// would otherwise count on devices that are being taken away.
func (b *Binds) releaseClaims(claims []types.NamespacedName, members []*corev1.Pod) {
	for _, pod := range members {
		b.registry.transition(b.registry.members[pod.UID], cleanUp)
	}
	effects := b.line.effects
	effects.StaleClaims = append(effects.StaleClaims, StaleClaims{Claims: claims, Members: members})
}

// ClaimsReleased records that the release of stale claims is over. Whether or not it has succeeded, the gang is tried again after a backoff.
func (b *Binds) ClaimsReleased(stale StaleClaims, now time.Time) {
	for _, pod := range stale.Members {
		if m := b.registry.members[pod.UID]; m != nil && !now.Before(m.group.entry.backoff.until) {
			m.group.entry.backoff.extend(now)
		}
		b.Returned(pod.UID, "", now)
	}
}
