package queue

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// holdForRepair holds the room that a lost member has had on node until the given time. pod is its last version there.
// Whether the gang needs a replacement is for trim to say.
func (ap *absentPods) holdForRepair(m *member, pod *corev1.Pod, node string, lostAt time.Time) {
	if m.group.entry.Policy.Repair > 0 {
		ap.holds.ledger.Put(ap.holds.newRetained(hold.Repair, m.group, gang.Assigned(pod, node), ap.holds.devicesOf(pod.UID), lostAt))
	}
}

// takeUpRepair ends a repair hold on the node of a member that is released. One of its own shape goes first, and then the oldest.
func (ap *absentPods) takeUpRepair(m *member) {
	var all, alike []*hold.Hold
	for h := range ap.holds.ledger.On(m.node) {
		if h.Purpose != hold.Repair || h.Group != m.group.ref {
			continue
		}
		all = append(all, h)
		if h.Shape == m.shape {
			alike = append(alike, h)
		}
	}
	switch {
	case len(alike) > 0:
		ap.holds.end(slices.MinFunc(alike, hold.OldestFirst))
	case len(all) > 0:
		ap.holds.end(slices.MinFunc(all, hold.OldestFirst))
	}
}

// renewRepairs moves the end of the repair holds that are due. The time for repair counts from when a replacement could first exist.
func (ap *absentPods) renewRepairs(e *entry, now time.Time) {
	due := slices.DeleteFunc(ap.holds.of(e, hold.Repair.Is), func(h *hold.Hold) bool { return now.Before(h.Until) })
	if len(due) == 0 {
		return
	}
	until := ap.replaceableFrom(e, now).Add(e.Policy.Repair)
	for _, h := range due {
		renewed := *h
		renewed.Until = gang.Earliest(until, h.Created.Add(ap.holds.maxHold))
		if now.Before(renewed.Until) {
			ap.holds.ledger.Put(&renewed)
		}
	}
}

func (ap *absentPods) replaceableFrom(e *entry, now time.Time) time.Time {
	from := e.history.restart.goneAt
	if !e.Running() {
		from = gang.Latest(from, e.history.restart.lostAt)
	}
	// A Job that has failed for good makes no replacement after its backoff. Its gang has no member left then, and only groups
	// that follow their workload would show it.
	mayHaveFailed := !e.Running() && !e.FollowsWorkload
	if !mayHaveFailed {
		from = gang.Latest(from, e.ReplaceableFrom(now))
	}
	for m := range e.all {
		isStopping := m.pod.DeletionTimestamp != nil && !gang.Ended(m.pod) && !gang.Stuck(m.pod, now)
		if isStopping && ap.holds.find(m, hold.Repair) != nil {
			from = gang.Latest(from, now)
		}
	}
	return from
}

// holdForUnseenFailures holds the room of the members that have failed while no scheduler ran, for what is left of their time.
func (ap *absentPods) holdForUnseenFailures(e *entry, now time.Time) {
	for m := range e.all {
		failed := m.counted()
		isRecent := !failed.EndedAt.Before(e.began()) && now.Sub(failed.EndedAt) < ap.holds.maxHold
		isLost := failed.State == gang.Failed && !failed.Preempted() && !gang.RanOutOfTime(m.pod)
		if !m.foundEnded || !isLost || !isRecent || failed.Node == "" || ap.holds.find(m, hold.Repair) != nil {
			continue
		}
		ap.holdForRepair(m, m.pod, failed.Node, failed.EndedAt)
		e.history.restart.noteEarlierLoss(failed.EndedAt)
	}
}
