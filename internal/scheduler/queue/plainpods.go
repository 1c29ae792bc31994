package queue

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

// PlainPods takes in what becomes of the cycles of pods that are no members.
//
// A plain pod that asks for devices and finds no room ages like a gang of one. For that it has an entry while it waits.
// kube-scheduler's own cycle still binds it and tells it why it waits, so the entry only ever holds room.
type PlainPods struct {
	registry *registry
	loans    *loans
	pods     *Pods
	// policy is that of a plain pod that ages.
	policy gang.Policy
}

func newPlainPods(args *configv1.LockstepArgs, pods *Pods) *PlainPods {
	return &PlainPods{registry: pods.registry, loans: pods.loans, pods: pods, policy: gang.Policy{
		Mode:         schedulingv1alpha1.ModeStrict,
		Timeout:      seconds(args.ScheduleTimeoutSeconds),
		ReserveAfter: seconds(args.ReserveAfterSeconds),
	}}
}

// mayAge is true of a plain pod that needs an entry if it has no room. One that is nominated has its room.
func mayAge(pod *corev1.Pod) bool {
	return !source.IsMember(pod) && gang.StateOf(pod, true) == gang.Pending && pod.Status.NominatedNodeName == ""
}

// NoRoomFor records that a plain pod's cycle has found no node for it. The pod has waited since the given time.
func (pp *PlainPods) NoRoomFor(uid types.UID, since, now time.Time) {
	pod := pp.registry.pods.byUID[uid]
	if pod == nil || pp.registry.members[uid] != nil || pp.policy.ReserveAfter < 0 || !mayAge(pod) || devicesOrClaims(pod) == 0 {
		return
	}
	ref := gang.PodRef(pod)
	e := pp.pods.gangs.define(&gang.Definition{Root: &gang.Spec{Ref: ref, UID: uid, MinMember: 1}, Policy: pp.policy}, now)
	// Until it is old enough to age, a plan would do nothing that its own cycles do not.
	e.backoff.until = since.Add(pp.policy.ReserveAfter)
	pp.pods.add(pod, ref, unplaced, since, now)
}

// WaitsFor counts such a pod for the positions of the gangs that could use some node of its pool.
func (pp *PlainPods) WaitsFor(pod *corev1.Pod, pool plan.Pool, since time.Time) {
	key := order.KeyOf(pod, since)
	key.Since = since
	pp.pods.settler.line.notePlainPod(pod.UID, waiter{key: key, pool: pool})
}

// Placed records that a plain pod's cycle has found a node for it. lent are the holds thanks to whose room it has, if any.
func (pp *PlainPods) Placed(pod *corev1.Pod, pledge hold.Pledge, lent []*hold.Hold, now time.Time) {
	if m := pp.registry.members[pod.UID]; m != nil && m.group.entry.isPlainPod() {
		pp.pods.remove(m, m.pod, now)
	}
	if !pp.registry.pods.hasGone(pod.UID) && len(lent) > 0 {
		slot := plan.Slot{Candidate: plan.Candidate{Pod: pod}, Node: lent[0].Node(), Borrowed: true}
		pp.loans.borrow(hold.Claimant{Gang: gang.PodID(pod), Pledge: pledge}, []plan.Slot{slot}, lent, false, now)
	}
}

// NotBound takes back the loans of a plain pod whose cycle has failed.
func (pp *PlainPods) NotBound(pod types.UID) { pp.loans.endFor(pod) }

// RightsOf returns whom a plain pod that preempts may evict.
func (pp *PlainPods) RightsOf(pod *corev1.Pod) rights.ToEvict {
	return pp.registry.pods.rightsAt(gang.Priority(pod), true)
}

// ForPlainPod reports whether the attempt only looks for room to hold. If that is free, it ends with [Attempt.HandOver].
func (a *Attempt) ForPlainPod() bool { return a.Gang.Kind == gang.KindPod }

// HandOver ends the attempt of a plain pod that fits. The slot is held like gathered room, until the pod's own cycle has had its turn.
func (a *Attempt) HandOver(slots []plan.Slot, now time.Time) {
	decision := &plan.Decision{Action: plan.Wait}
	if a.Ages {
		decision = &plan.Decision{Action: plan.Hold, Slots: slots}
	}
	a.queue.effects.Activate = append(a.queue.effects.Activate, slots[0].Pod)
	a.Refuse(decision, now)
}
