package queue

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// PlainPods takes in what becomes of the cycles of pods that are no members.
//
// A plain pod that asks for devices and finds no room waits, ages and reclaims like a gang of one. For that it has an entry.
// kube-scheduler's own cycle still binds it and tells it why it waits, so the entry only ever gets it room.
type PlainPods struct {
	registry     *registry
	book         *share.Book
	loans        *loans
	pods         *Pods
	teams        *Teams
	reservations *Reservations
	// policy is that of a plain pod's entry.
	policy gang.Policy
}

func newPlainPods(args *configv1.LockstepArgs, pods *Pods, teams *Teams, reservations *Reservations) *PlainPods {
	return &PlainPods{registry: pods.registry, book: pods.book, loans: pods.loans, pods: pods, teams: teams, reservations: reservations, policy: gang.Policy{
		Mode:         schedulingv1alpha1.ModeStrict,
		Timeout:      seconds(args.ScheduleTimeoutSeconds),
		ReserveAfter: seconds(args.ReserveAfterSeconds),
	}}
}

// needsEntry is true of a plain pod that needs an entry if it has no room. One that is nominated has its room.
func needsEntry(pod *corev1.Pod) bool {
	return !source.IsMember(pod) && gang.StateOf(pod, true) == gang.Pending && pod.Status.NominatedNodeName == ""
}

// plainPodsIn returns those of the plain pods that wait in the book which match, in a fixed order.
func (r *registry) plainPodsIn(book *share.Book, match func(*corev1.Pod) bool) (pods []*corev1.Pod) {
	for w := range book.Waiters() {
		if pod := r.pods.byUID[w.Run]; pod != nil && w.Owner.Kind == gang.KindPod && match(pod) {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.UID, b.UID) })
	return pods
}

// Claim is what the cycle of a plain pod has to know about its place in the order.
type Claim struct {
	Key   order.Key
	Fence share.Fence
	// Stay has the limit that its Team gives it, and the nodes that reservations close to it.
	Stay calendar.Stay
	// Ceiling, unless zero, is what to tell the pod if its Team's ceiling keeps it waiting. That is so if it is Capped, if its
	// fence leaves it no node, and if it finds no room while it is Behind.
	Ceiling        gang.Diagnosis
	Capped, Behind bool
	// HasEvicted is set while it waits for the victims of its entry.
	HasEvicted bool
	// GangIsAhead is set if one that goes before it is due to be tried.
	GangIsAhead bool
}

// WiderKey is the pod's key outside the nodes of its guarantee.
func (c *Claim) WiderKey() order.Key { return overGuarantee(hold.Claimant{Key: c.Key}).Key }

// ClaimOf returns a plain pod's place in the order as it is now.
func (pp *PlainPods) ClaimOf(pod *corev1.Pod, now time.Time) Claim {
	phases := pp.teams.phases
	pp.reservations.advance(now)
	phases.sortQueued()
	pp.teams.balance(now)
	c := Claim{Key: order.KeyOf(pod, now)}
	if w := pp.pods.waiterOf(pod); w != nil {
		c = Claim{Key: w.Key, Fence: w.Fence(), Capped: w.Verdict.Capped, Behind: w.Verdict.Behind}
		if w.Verdict.Behind || w.Verdict.Full != 0 {
			c.Ceiling = ceilingDiagnosis(w)
		}
	}
	c.Stay = pp.reservations.stayIn(pod.Namespace, limitsOfPlainPod(pod, pp.book), now)
	own := pp.registry.gangs[gang.PodRef(pod)]
	c.HasEvicted = own != nil && pp.teams.holds.has(own, hold.Preemption.Is)
	head := phases.head()
	c.GangIsAhead = head != nil && head != own && phases.ranking.Before(head.summary.key, c.Key)
	return c
}

// Closes is [Attempt.Closes] for a plain pod that has been given a node.
func (pp *PlainPods) Closes(pod *corev1.Pod, claim *Claim, node string, now time.Time) string {
	return describeClosure(pp.reservations.stayIn(pod.Namespace, claim.Stay.Limits, now).Blocker(pod)(node))
}

// NotBound records that a plain pod's cycle has failed. pool is nil unless it has found no node, and then has those that could take it.
// nominated is set if it has evicted others.
func (pp *PlainPods) NotBound(uid types.UID, pool *plan.Pool, nominated bool, now time.Time) {
	pp.loans.endFor(uid)
	pod := pp.registry.pods.byUID[uid]
	if pod == nil {
		return
	}
	placed, hadNode := pp.registry.pods.placed[uid]
	if hadNode {
		pp.registry.pods.unplace(uid)
		pp.pods.followPlainPod(pod, placed.waitedSince)
	}
	if pool == nil || pp.pods.waiterOf(pod) == nil {
		return
	}
	pp.teams.line.notePlainPod(pod, *pool)
	// It is not for lack of room that a bind fails, and an entry would have the pod tried again without its backoff.
	if !nominated && !hadNode {
		pp.addEntry(pod, now)
	}
}

func (pp *PlainPods) addEntry(pod *corev1.Pod, now time.Time) {
	w := pp.pods.waiterOf(pod)
	if w == nil || pp.registry.members[pod.UID] != nil || !needsEntry(pod) || devicesOrClaims(pod) == 0 {
		return
	}
	ref := gang.PodRef(pod)
	pp.pods.gangs.define(&gang.Definition{Root: &gang.Spec{Ref: ref, UID: pod.UID, MinMember: 1}, Policy: pp.policy}, now)
	pp.pods.add(pod, ref, unplaced, w.Key.Since, now)
}

// restore gives the plain pods an entry that the last leader has found no room for. Their own cycles would come by age.
func (pp *PlainPods) restore(now time.Time) {
	for _, pod := range pp.registry.pods.byUID {
		if gang.Condition(pod, corev1.PodScheduled, corev1.ConditionFalse) != nil {
			pp.addEntry(pod, now)
		}
	}
}

// Placement is the node that a plain pod's cycle has found for it.
type Placement struct {
	Node     string
	Claimant hold.Claimant
	// Lent are the holds thanks to whose room it has, if any.
	Lent []*hold.Hold
}

// Placed records that a plain pod's cycle has found a node for it. It counts for its namespace from now on.
func (pp *PlainPods) Placed(pod *corev1.Pod, p Placement, now time.Time) {
	if m := pp.registry.members[pod.UID]; m != nil && m.group.entry.isPlainPod() {
		pp.pods.remove(m, m.pod, now)
	}
	if pp.registry.pods.hasGone(pod.UID) {
		return
	}
	if w := pp.pods.waiterOf(pod); w != nil {
		pp.registry.pods.place(pod.UID, placement{node: p.Node, waitedSince: w.Key.Since})
		pp.book.StopWaiting(w.Owner)
	}
	if p.Claimant.Key.Within() {
		pp.book.Remember(pod.UID, gang.PodRef(pod), true)
	}
	if len(p.Lent) > 0 {
		slot := plan.Slot{Candidate: plan.Candidate{Pod: pod}, Node: p.Node, Borrowed: true}
		pp.loans.borrow(p.Claimant, []plan.Slot{slot}, p.Lent, false, now)
	}
}

// RightsOf returns whom the cycle of a plain pod may evict. Only its entry reclaims, since a nomination would not
// keep the room from a victim's replacement that has a higher priority.
func (pp *PlainPods) RightsOf(key order.Key) rights.ToEvict {
	toEvict := pp.registry.pods.rightsAt(key.Priority, true)
	toEvict.Guarantee = key.Guarantee
	return toEvict
}

// IsGuaranteed reports whether a pod that runs by itself is within its Team's guarantee.
func (pp *PlainPods) IsGuaranteed(pod types.UID) bool { return pp.book.IsWithin(pod) }

// ForPlainPod reports whether the attempt only looks for room. If that is free, it ends with [Attempt.HandOver].
func (a *Attempt) ForPlainPod() bool { return a.Gang.Kind == gang.KindPod }

// HandOver ends the attempt of a plain pod that fits. The slot is held like gathered room, until the pod's own cycle has had its turn.
func (a *Attempt) HandOver(slots []plan.Slot, now time.Time) {
	decision := &plan.Decision{Action: plan.Wait}
	switch {
	case a.queue.holds.has(a.entry, hold.Preemption.Is):
		// It keeps the firm hold on the room that it has evicted for.
		decision.Obstacle = plan.AwaitsVictims
	case a.mayHold:
		decision = &plan.Decision{Action: plan.Hold, Slots: slots}
	}
	a.queue.effects.Activate = append(a.queue.effects.Activate, slots[0].Pod)
	a.Refuse(decision, now)
}
