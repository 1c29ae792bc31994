package queue

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// lostReplyGrace is how long a refused member's hold outlives the news that it was bound after all.
// A cycle that took its snapshot before that news still has to see the hold.
const lostReplyGrace = time.Second

// keep holds the room of one member of g, which had it until the given time. pod names the node.
func (r *holdRules) keep(kind hold.Kind, g *group, pod *corev1.Pod, devices []hold.Device, since, until time.Time) {
	r.ledger.Add(&hold.Hold{
		Gang: g.entry.ref(), Group: g.ref, Kind: kind, Pod: pod, Shape: gang.ShapeOf(pod), Devices: devices, Free: true, Until: until,
		Precedence: gang.Precedence{Priority: gang.Priority(pod), Standing: gang.PartlyBound, Since: since, UID: g.entry.Root.UID},
	})
}

// holdForRetry holds the room of a member whose bind has failed. Retries do not extend the hold.
func (r *holdRules) holdForRetry(m *member, now time.Time) {
	if until := m.refusedAt.Add(r.maxHold); now.Before(until) {
		r.keep(hold.Bind, m.group, gang.Assigned(m.pod, m.node), r.devicesOf(m.pod.UID), m.refusedAt, until)
	}
}

func (r *holdRules) bindHoldOf(m *member) *hold.Hold {
	return r.ledger.Find(m.group.entry.ref(), m.group.ref, hold.Bind, m.pod.UID)
}

// dropBind ends the hold for the retry of m's bind, and returns it. It returns nil if there is none.
func (r *holdRules) dropBind(m *member) *hold.Hold {
	h := r.bindHoldOf(m)
	if h != nil {
		r.ledger.Remove(h)
		r.announceFree(h)
	}
	return h
}

// noteBound is for a member that the API server shows on a node. If it had been taken for lost, it needs no replacement now.
func (r *holdRules) noteBound(m *member, now time.Time) {
	if h := r.repairHoldOf(m); h != nil {
		r.ledger.Remove(h)
		r.announceFree(h)
	}
	if h := r.bindHoldOf(m); h != nil {
		shortened := *h
		shortened.Until = gang.Earliest(h.Until, now.Add(lostReplyGrace))
		r.ledger.Add(&shortened)
	}
}

// markBindHoldsOccupied stops telling refused members that they have room, after a plan that failed. That room
// may be the very room that was missing, taken by a higher priority or gone with its node, and an autoscaler has to know.
func (r *holdRules) markBindHoldsOccupied(e *entry) {
	for _, h := range r.ledger.Of(e.ref(), hold.Bind.Is) {
		occupied := *h
		occupied.Free = false
		r.ledger.Add(&occupied)
	}
}

// noteDeparture is for a member that no longer counts as it did. If it had room and is lost, that room is held
// for a replacement. pod is its last version before. Whether the gang needs the replacement is for trim to say.
func (r *holdRules) noteDeparture(m *member, pod *corev1.Pod, was *gang.Member, lost bool, now time.Time) {
	var node string
	bindHold := r.dropBind(m)
	if was.State == gang.Bound {
		node = was.Node
	} else if bindHold != nil {
		node = bindHold.Node()
	}
	if repair := m.group.entry.Policy.Repair; lost && node != "" && repair > 0 {
		r.keep(hold.Repair, m.group, gang.Assigned(pod, node), r.devicesOf(pod.UID), now, now.Add(min(repair, r.maxHold)))
	}
}

// useRepair ends the repair hold whose room a member that is released takes, if there is one. That of its own shape goes first.
func (r *holdRules) useRepair(m *member) {
	var used *hold.Hold
	for h := range r.ledger.On(m.node) {
		if h.Kind != hold.Repair || h.Group != m.group.ref {
			continue
		}
		if fits := h.Shape == m.shape; used == nil || fits && used.Shape != m.shape || fits == (used.Shape == m.shape) && oldestHold(h, used) < 0 {
			used = h
		}
	}
	if used != nil {
		r.ledger.Remove(used)
		r.announceFree(used)
	}
}

// limit ends all but the oldest n holds of one kind for a group.
func (r *holdRules) limit(g *group, kind hold.Kind, n int) {
	if r.ledger.CountIn(g.entry.ref(), g.ref, kind) <= n {
		return
	}
	holds := slices.DeleteFunc(r.ledger.Of(g.entry.ref(), kind.Is), func(h *hold.Hold) bool { return h.Group != g.ref })
	slices.SortFunc(holds, oldestHold)
	for _, h := range holds[n:] {
		r.ledger.Remove(h)
	}
	r.announceFree(holds[n])
}

// renewRepairs moves the end of the repair holds that are due. The time for repair counts from when a replacement could first exist.
func (r *holdRules) renewRepairs(e *entry, now time.Time) {
	due := slices.DeleteFunc(r.ledger.Of(e.ref(), hold.Repair.Is), func(h *hold.Hold) bool { return now.Before(h.Until) })
	if len(due) == 0 {
		return
	}
	from := e.restart.goneAt
	if !e.Running() {
		from = gang.Latest(from, e.restart.lostAt)
	}
	// A Job that has failed for good makes no replacement after its backoff. Its gang has no member left then, and only groups
	// that follow their workload would show it.
	mayHaveFailed := !e.Running() && !e.FollowsWorkload
	if !mayHaveFailed {
		from = gang.Latest(from, e.ReplaceableFrom(now))
	}
	for m := range e.all {
		if m.pod.DeletionTimestamp != nil && !gang.Ended(m.pod) && !gang.Stuck(m.pod, now) && r.repairHoldOf(m) != nil {
			from = gang.Latest(from, now)
		}
	}
	for _, h := range due {
		renewed := *h
		if renewed.Until = gang.Earliest(from.Add(e.Policy.Repair), h.Precedence.Since.Add(r.maxHold)); now.Before(renewed.Until) {
			r.ledger.Add(&renewed)
		}
	}
}

func (r *holdRules) repairHoldOf(m *member) *hold.Hold {
	return r.ledger.Find(m.group.entry.ref(), m.group.ref, hold.Repair, m.pod.UID)
}

func oldestHold(a, b *hold.Hold) int {
	return cmp.Or(a.Precedence.Since.Compare(b.Precedence.Since), cmp.Compare(a.Pod.UID, b.Pod.UID))
}
