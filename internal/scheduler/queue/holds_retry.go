package queue

import (
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// lostReplyGrace is how long a refused member's hold outlives the news that it was bound after all.
// A cycle that took its snapshot before that news still has to see the hold.
const lostReplyGrace = time.Second

// retryHolds holds the room of members whose bind has failed.
type retryHolds struct {
	holds *holdBook
}

// hold holds m's room. Retries do not extend the hold.
func (r *retryHolds) hold(m *member, now time.Time) {
	h := r.holds.newRetained(hold.Bind, m.group, gang.Assigned(m.pod, m.node), r.holds.devicesOf(m.pod.UID), m.refusedAt)
	h.Until = gang.Earliest(h.Until, m.group.entry.earned.keptUntil())
	if now.Before(h.Until) {
		r.holds.ledger.Put(h)
	}
}

// noteBound is for a member that the API server shows on a node.
func (r *retryHolds) noteBound(m *member, now time.Time) {
	if h := r.holds.find(m, hold.Bind); h != nil {
		shortened := *h
		shortened.Until = gang.Earliest(h.Until, now.Add(lostReplyGrace))
		r.holds.ledger.Put(&shortened)
	}
}

// markOccupied stops telling refused members that they have room, after a plan that failed. That room
// may be the very room that was missing, taken by a higher priority or gone with its node, and an autoscaler has to know.
func (r *retryHolds) markOccupied(e *entry) {
	for _, h := range r.holds.of(e, hold.Bind.Is) {
		occupied := *h
		occupied.Free = false
		r.holds.ledger.Put(&occupied)
	}
}
