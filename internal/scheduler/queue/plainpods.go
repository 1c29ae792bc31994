package queue

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// A plain pod that asks for devices and finds no room ages like a gang of one. For that it has an entry while it waits.
// kube-scheduler's own cycle still binds it and tells it why it waits, so the entry only ever holds room.

func (e *entry) isPlainPod() bool { return e.Root.Kind == gang.KindPod }

// mayAge is true of a plain pod that needs an entry if it has no room. One that is nominated has its room.
func mayAge(pod *corev1.Pod) bool {
	return !source.IsMember(pod) && gang.StateOf(pod, true) == gang.Pending && pod.Status.NominatedNodeName == ""
}

func asksForDevices(pod *corev1.Pod) bool { return devicesOrClaims(pod) > 0 }

// groupOf returns the group in which the queue counts pod. It reports false for a plain pod that has no entry, or needs it no longer.
func (q *Queue) groupOf(pod *corev1.Pod) (gang.Ref, bool) {
	if m := q.members[pod.UID]; m != nil && m.group.entry.isPlainPod() && mayAge(pod) {
		return m.group.ref, true
	}
	return source.GroupOf(pod)
}

// NoRoomFor records that a plain pod's cycle has found no node for it. The pod has waited since the given time.
func (q *Queue) NoRoomFor(uid types.UID, since, now time.Time) {
	pod := q.pods.byUID[uid]
	if pod == nil || q.members[uid] != nil || q.plainPolicy.ReserveAfter < 0 || !mayAge(pod) || !asksForDevices(pod) {
		return
	}
	ref := gang.PodRef(pod)
	q.define(&gang.Definition{Root: &gang.Spec{Ref: ref, UID: uid, MinMember: 1}, Policy: q.plainPolicy}, now)
	// Until it is old enough to age, a plan would do nothing that its own cycles do not.
	q.gangs[ref].backoff.until = since.Add(q.plainPolicy.ReserveAfter)
	q.addMember(pod, ref, unplaced, since, now)
}

// Placed records that a plain pod's cycle has found a node for it. lent are the holds thanks to whose room it has, if any.
func (q *Queue) Placed(pod *corev1.Pod, pledge hold.Pledge, lent []*hold.Hold, now time.Time) {
	if m := q.members[pod.UID]; m != nil && m.group.entry.isPlainPod() {
		q.removeMember(m, m.pod, now)
	}
	if _, exists := q.pods.byUID[pod.UID]; exists && len(lent) > 0 {
		q.lend(pod.UID, pledge, lent, false, now)
		q.announceLoan(gang.PodID(pod), pledge, lent)
	}
}

// NotBound takes back the loans of a plain pod whose cycle has failed.
func (q *Queue) NotBound(pod types.UID, now time.Time) { q.endLoans(pod, now) }

// ForPlainPod reports whether the attempt only looks for room to hold. If that is free, it ends with [Attempt.HandOver].
func (a *Attempt) ForPlainPod() bool { return a.Gang.Kind == gang.KindPod }

// HandOver ends the attempt of a plain pod that fits. The slot is held like gathered room, until the pod's own cycle has had its turn.
func (a *Attempt) HandOver(slots []plan.Slot, now time.Time) {
	failure := &plan.Failure{}
	if a.Ages {
		failure.Slots = slots
		failure.HoldKind = hold.Gathering
	}
	a.queue.effects.Activate = append(a.queue.effects.Activate, slots[0].Pod)
	a.Fail(failure, now)
}
