package queue

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// SetPod records a pod, member or not, as it is now.
func (q *Queue) SetPod(pod *corev1.Pod, now time.Time) {
	arrived := q.pods.set(pod)
	q.quotas.charge(pod, false)
	ref, isMember := q.groupOf(pod)
	m := q.members[pod.UID]
	if m != nil && m.group.ref == ref {
		q.updateMember(m, pod, now)
	} else {
		// A member that changes groups may still be in a cycle for the old one.
		state := unplaced
		if m != nil {
			q.removeMember(m, pod, now)
			state = m.state
		}
		if isMember {
			q.addMember(pod, ref, state, gang.Arrival(pod, now), now)
		}
	}
	if gang.Ended(pod) {
		q.endLoans(pod.UID, now)
	}
	if arrived {
		// The pod may have taken held room, by its precedence or through another scheduler.
		q.holds.wakePlannersOn(pod.Spec.NodeName, func(h *hold.Hold) bool { return !isMember || h.Gang != q.groups[ref].entry.ref() })
		if !q.profiles.Has(pod.Spec.SchedulerName) {
			q.holds.noteIntruder(pod)
		}
		q.checkPlaceholdersUnder(pod, now)
	}
}

// DeletePod forgets a pod. pod is the last that was seen of it.
func (q *Queue) DeletePod(pod *corev1.Pod, now time.Time) {
	if m := q.members[pod.UID]; m != nil {
		q.removeMember(m, pod, now)
	}
	q.pods.delete(pod.UID)
	q.quotas.charge(pod, true)
	q.endLoans(pod.UID, now)
}

func (q *Queue) addMember(pod *corev1.Pod, ref gang.Ref, state memberState, arrival, now time.Time) {
	g := q.group(ref)
	if g.entry == nil {
		q.define(source.Undefined(ref, pod), now)
	}
	m := &member{pod: pod, group: g, state: state, index: workload.IndexOf(pod), arrival: arrival, troubledSince: now, foundEnded: gang.Ended(pod)}
	q.add(m)
	if m.onNode() {
		q.holds.noteBound(m, now)
	}
	if m.pending() {
		// A scheduler that has restarted does not repeat itself.
		m.shape = gang.ShapeOf(pod)
		m.status = StatusOf(pod)
		m.lastEvent = m.status.Reason
	}
	q.refresh(g.entry, now)
}

func (q *Queue) updateMember(m *member, pod *corev1.Pod, now time.Time) {
	e := m.group.entry
	oldPod := m.pod
	was := m.counted()
	m.pod = pod
	q.recount(m)
	is := m.counted()
	if is.Trouble != was.Trouble {
		q.noteChangeOfTrouble(m, was.Trouble, now)
	}

	asksAnew := (m.pending() || m.state == binding) && (m.shape == gang.Shape{} || !sameRequest(oldPod, pod))
	if asksAnew {
		m.shape = gang.ShapeOf(pod)
	}
	if was.State == gang.Gated {
		m.arrival = now
	}
	if pod.Spec.NodeName == "" {
		q.reporter.noteStatus(m, StatusOf(oldPod), now)
	}
	switch {
	case is.State == gang.Bound && m.state == bound:
		q.holds.noteBound(m, now)
	case is.State != was.State:
		q.noteDeparture(m, oldPod, was, is, now)
	}
	if asksAnew || is.State != was.State || is.Controller != was.Controller || is.Node != was.Node {
		q.refresh(e, now)
	}
}

// sameRequest is false if something has changed that a plugin could read.
func sameRequest(a, b *corev1.Pod) bool {
	return a.Generation == b.Generation && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		len(a.Status.ResourceClaimStatuses) == len(b.Status.ResourceClaimStatuses) && equality.Semantic.DeepEqual(a.Spec.Overhead, b.Spec.Overhead)
}

// noteDeparture is for a member that no longer counts as it did. pod is its last version before.
func (q *Queue) noteDeparture(m *member, pod *corev1.Pod, was, is *gang.Member, now time.Time) {
	evicted := q.pods.evicted.Has(is.UID)
	// A member is worth replacing unless it has succeeded or been preempted.
	lost := is.State != gang.Succeeded && !is.Preempted() && !evicted
	// Borrowed room goes back to its lender, and others have counted on the room of a member that has reached its limit.
	forfeited := q.loans.owes(is.UID) || gang.RanOutOfTime(m.pod)
	q.holds.noteDeparture(m, pod, was, lost && !forfeited, now)
	if was.State != gang.Bound {
		return
	}
	if is.State != gang.Succeeded {
		m.group.noteLostRoom(m, pod, forfeited)
	}
	e := m.group.entry
	failed := is.State == gang.Failed || is.Disruption.Reason != "" || m.stranded
	switch {
	case is.State == gang.Succeeded:
		e.restart.lostAt = time.Time{}
	case gang.RanOutOfTime(m.pod):
		// The run has ended as planned, and others have counted on that. Members that fail over it change nothing.
		e.restart.outOfTime = true
		e.age = age{}
	case !e.restart.outOfTime:
		q.noteLoss(e, was.Node, is, failed, lost, now)
	}
}

// noteLoss is for a member that has left its node before its time.
func (q *Queue) noteLoss(e *entry, node string, is *gang.Member, failed, lost bool, now time.Time) {
	if failed || !lost || e.FollowsWorkload {
		e.noteInterruption(now)
	}
	e.noteLoss(failed, now)
	// A borrower's next run would have its room with no promise.
	e.restart.tornDown = e.restart.tornDown || !lost || q.loans.owes(is.UID)
	if lost && is.State == gang.Failed {
		q.noteFailure(e, node, now)
	}
}

func (q *Queue) removeMember(m *member, last *corev1.Pod, now time.Time) {
	g := m.group
	was := m.counted()
	gone := gang.MemberOf(last, g.ref, true)
	gone.State = gang.Terminating
	before := m.pod
	m.pod = last
	q.noteDeparture(m, before, was, &gone, now)
	if q.holds.repairHoldOf(m) != nil {
		g.entry.restart.goneAt = now
	}
	q.remove(m)
	if len(g.members) == 0 && !g.entry.exists() {
		q.forget(g.entry)
		delete(q.groups, g.ref)
		return
	}
	q.refresh(g.entry, now)
}
