package queue

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// absentPods holds room for pods that do not exist yet: the replacements of lost members, the members that placeholders
// stand for, and the pods that a gang's minResources are for.
//
// All such room has one life. It is retained in the name of a stand-in, for as long as its purpose allows. Members take it up when
// they are released. What the gang no longer needs is trimmed, a quota may cut it short, and a new leader restores what is stored.
// The three differ in where a stand-in comes from and in how a member takes it up, which is in absent_repair.go,
// absent_placeholders.go and absent_minresources.go.
type absentPods struct {
	holds *holdBook
}

// takeUp is for an attempt that is released. Its members take the room that was held for them, and what it has planned for pods to come is held.
func (ap *absentPods) takeUp(a *Attempt, newcomers []*member, now time.Time) {
	for _, m := range newcomers {
		ap.takeUpRepair(m)
	}
	ap.takeUpMinResources(a, now)
	switch {
	case a.Replaces:
		// A replacement may have taken the room of a member by which the gang has begun to grow.
		a.entry.awaited.recheck = ap.holds.has(a.entry, hold.Placeholder.Is)
	case !a.Surplus:
		ap.takeUpPlaceholders(a, now)
	}
}

// trim ends what e's members no longer call for.
func (ap *absentPods) trim(e *entry) {
	// A gang whose first binds are retried has started, although none of its members runs.
	hasStarted := e.Running() || ap.holds.has(e, hold.Bind.Is)
	if !hasStarted {
		ap.holds.endAll(e, hold.Purpose.ForPodToCome)
	}
	for i, g := range e.groups {
		switch {
		case e.Running():
			started := e.Groups[i].Started()
			need := max(e.Groups[i].MinMember-started, 0)
			lost := max(e.Groups[i].Minimum()-started, 0)
			placeholders := ap.limit(g, hold.Placeholder, need)
			ap.limit(g, hold.Repair, min(lost, need-placeholders))
		case e.history.restart.underWay():
			ap.limit(g, hold.Repair, e.Groups[i].Minimum())
		default:
			// A gang that has nobody left is not repaired. It starts again, in its place in the order.
			ap.limit(g, hold.Repair, 0)
		}
	}
}

// limit ends all but the oldest n holds of one purpose for a group, and returns how many are left.
func (ap *absentPods) limit(g *group, purpose hold.Purpose, n int) int {
	if count := ap.holds.ledger.CountIn(g.entry.ref(), g.ref, purpose); count <= n {
		return count
	}
	holds := slices.DeleteFunc(ap.holds.of(g.entry, purpose.Is), func(h *hold.Hold) bool { return h.Group != g.ref })
	slices.SortFunc(holds, hold.OldestFirst)
	ap.holds.end(holds[n:]...)
	return n
}

// restore holds again the room that the last leader has stored. Of each hold it reads the purpose, the name of the group, the pod and the end.
func (ap *absentPods) restore(e *entry, stored []*hold.Hold, now time.Time) {
	for _, s := range stored {
		limit := ap.holds.limit(e, s.Purpose)
		until := atMost(s.Until, now.Add(limit))
		g := groupNamed(e, cmp.Or(s.Group.Name, e.groups[0].ref.Name))
		if g == nil || !now.Before(until) || ap.holds.ledger.Find(e.ref(), g.ref, s.Purpose, s.Pod.UID) != nil {
			continue
		}
		h := ap.holds.newRetained(s.Purpose, g, scopedLike(s.Pod, e), nil, until.Add(-limit))
		ap.holds.ledger.Put(h)
		// With no member running, the last leader held this room for a restart. One that begins now is seen for what it is.
		if h.Purpose == hold.Repair && !e.Running() {
			e.history.restart.noteEarlierLoss(h.Created)
		}
	}
}

// scopedLike returns a copy of a made-up pod that the ResourceQuotas of e's members apply to.
func scopedLike(pod *corev1.Pod, e *entry) *corev1.Pod {
	scoped := *pod
	for m := range e.all {
		inheritScope(&scoped.Spec, m.pod)
		if !gang.Ended(m.pod) {
			break
		}
	}
	return &scoped
}

// inheritScope gives a made-up pod those fields of like by which a ResourceQuota chooses its pods.
func inheritScope(spec *corev1.PodSpec, like *corev1.Pod) {
	spec.PriorityClassName = like.Spec.PriorityClassName
	spec.ActiveDeadlineSeconds = like.Spec.ActiveDeadlineSeconds
}
