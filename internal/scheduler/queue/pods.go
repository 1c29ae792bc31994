package queue

import (
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// Pods takes in every version of every pod, member or not.
type Pods struct {
	registry     *registry
	book         *share.Book
	holds        *holdBook
	planned      *plannedHolds
	retries      *retryHolds
	absent       *absentPods
	loans        *loans
	idlers       *idlers
	settler      *settler
	placeholders *placeholderWatch
	quotas       *Quotas
	gangs        *Gangs
	effects      *Effects
}

// Set records a pod as it is now.
func (ps *Pods) Set(pod *corev1.Pod, now time.Time) {
	if ps.registry.pods.movesEnd(pod) {
		ps.settler.phases.renewOutlooks()
	}
	arrived := ps.registry.pods.set(pod)
	ps.quotas.use.charge(pod, false)
	ps.followPlainPod(pod, gang.Arrival(pod, now))
	ref, isMember := ps.groupOf(pod)
	m := ps.registry.members[pod.UID]
	if m != nil && m.group.ref == ref {
		ps.update(m, pod, now)
	} else {
		// A member that changes groups may still be in a cycle for the old one.
		state := unplaced
		if m != nil {
			ps.remove(m, pod, now)
			state = m.state
		}
		if isMember {
			ps.add(pod, ref, state, gang.Arrival(pod, now), now)
		}
	}
	if gang.Ended(pod) {
		ps.loans.endFor(pod.UID)
	}
	if arrived {
		ps.noteArrival(pod, now)
	}
}

// Delete forgets a pod. pod is the last that was seen of it.
func (ps *Pods) Delete(pod *corev1.Pod, now time.Time) {
	if m := ps.registry.members[pod.UID]; m != nil {
		ps.remove(m, pod, now)
	}
	ps.registry.pods.delete(pod.UID)
	ps.followPlainPod(pod, now)
	ps.quotas.use.charge(pod, true)
	ps.loans.endFor(pod.UID)
}

// followPlainPod has pod count as a waiter for as long as it waits as a plain pod. If it has not so far, it has waited since the given time.
func (ps *Pods) followPlainPod(pod *corev1.Pod, since time.Time) {
	w := ps.waiterOf(pod)
	_, isPlaced := ps.registry.pods.placed[pod.UID]
	isPending := gang.StateOf(pod, ps.registry.isOurs(pod)) == gang.Pending && !ps.registry.pods.hasGone(pod.UID)
	switch {
	case isPending && !isPlaced && !source.IsMember(pod):
		if w != nil {
			since = w.Key.Since
		}
		ps.book.Wait(plainPodRequest(pod, since, ps.book, ps.registry.claims))
	case w != nil:
		ps.book.StopWaiting(gang.PodRef(pod))
	}
}

// waiterOf returns the waiter of a plain pod, or nil. That of another pod with the same name does not count.
func (ps *Pods) waiterOf(pod *corev1.Pod) *share.Waiter {
	if w := ps.book.Waiter(gang.PodRef(pod)); w != nil && w.Run == pod.UID {
		return w
	}
	return nil
}

// InGang reports whether the pod is a member of a group that exists.
func (ps *Pods) InGang(uid types.UID) bool { return ps.registry.gangOf(uid) != "" }

// EndOf returns when a pod that has a node will have ended, or zero if that is not known.
func (ps *Pods) EndOf(pod *corev1.Pod, now time.Time) time.Time { return ps.registry.endOf(pod, now) }

// groupOf returns the group in which the queue counts pod. It reports false for a plain pod that has no entry, or needs it no longer.
func (ps *Pods) groupOf(pod *corev1.Pod) (gang.Ref, bool) {
	if m := ps.registry.members[pod.UID]; m != nil && m.group.entry.isPlainPod() && needsEntry(pod) {
		return m.group.ref, true
	}
	return source.GroupOf(pod)
}

// noteArrival is for a pod that has come to a node. It may have taken held room, by its rank or through another scheduler.
func (ps *Pods) noteArrival(pod *corev1.Pod, now time.Time) {
	var own gang.Ref
	if m := ps.registry.members[pod.UID]; m != nil {
		own = m.group.entry.ref()
	}
	ps.planned.wakeOn(pod.Spec.NodeName, func(h *hold.Hold) bool { return h.Owner.Ref != own })
	if !ps.registry.isOurs(pod) {
		ps.planned.noteIntruder(pod)
	}
	ps.placeholders.noteArrival(pod, now)
}

func (ps *Pods) add(pod *corev1.Pod, ref gang.Ref, state memberState, arrival, now time.Time) {
	g := ps.registry.group(ref)
	if g.entry == nil {
		ps.gangs.define(source.Undefined(ref, pod), now)
	}
	m := &member{pod: pod, group: g, state: state, index: workload.IndexOf(pod), arrival: arrival, troubledSince: now, foundEnded: gang.Ended(pod)}
	ps.registry.add(m)
	if m.onNode() {
		ps.noteBound(m, now)
	}
	if m.pending() {
		m.shape = gang.ShapeOf(pod)
	}
	ps.settler.refresh(g.entry, now)
}

// update takes in a new version of a member. It is also for the same version, if the queue has come to count that differently.
func (ps *Pods) update(m *member, pod *corev1.Pod, now time.Time) {
	e := m.group.entry
	oldPod := m.pod
	was := m.counted()
	m.pod = pod
	ps.registry.recount(m)
	is := m.counted()
	if is.Trouble != was.Trouble {
		ps.idlers.noteChangeOfTrouble(m, was.Trouble, now)
	}

	needsShape := m.pending() || m.state == binding
	asksAnew := needsShape && (m.shape == gang.Shape{} || !sameRequest(oldPod, pod))
	if asksAnew {
		m.shape = gang.ShapeOf(pod)
	}
	if was.State == gang.Gated {
		m.arrival = now
	}
	if pod.Spec.NodeName == "" {
		ps.effects.tellWith(e, News{Topic: MemberUpdated, Member: pod, Before: oldPod})
	} else if oldPod.Spec.NodeName == "" {
		e.earned = earnedRoom{}
		ps.settler.line.noteBind(e)
	}
	switch {
	case is.State == gang.Bound && m.state == bound:
		ps.noteBound(m, now)
	case is.State != was.State:
		ps.noteDeparture(m, oldPod, was, is, now)
	}
	if claimsChanged := ps.followClaims(m); claimsChanged || asksAnew || countsDifferently(was, is) {
		ps.settler.refresh(e, now)
	}
}

// followClaims notes what a pending member's claims add to its requests, and reports whether that has changed.
func (ps *Pods) followClaims(m *member) (changed bool) {
	if !m.pending() || len(m.pod.Spec.ResourceClaims) == 0 {
		return false
	}
	before := m.claims
	m.claims = ps.registry.claims.of(m.pod.UID)
	return !share.SameClaims(before, m.claims)
}

func countsDifferently(was, is *gang.Member) bool {
	completesLate := is.CompletedWhileDeleted() && !was.CompletedWhileDeleted()
	return completesLate || is.State != was.State || is.Controller != was.Controller || is.Node != was.Node
}

// sameRequest is false if something has changed that a plugin could read.
func sameRequest(a, b *corev1.Pod) bool {
	return a.Generation == b.Generation && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		len(a.Status.ResourceClaimStatuses) == len(b.Status.ResourceClaimStatuses) && equality.Semantic.DeepEqual(a.Spec.Overhead, b.Spec.Overhead)
}

// noteBound is for a member that the API server shows on a node. If it had been taken for lost, it needs no replacement now.
func (ps *Pods) noteBound(m *member, now time.Time) {
	ps.holds.endFor(m, hold.Repair)
	ps.retries.noteBound(m, now)
}

// noteDeparture is for a member that no longer counts as it did. pod is its last version before.
func (ps *Pods) noteDeparture(m *member, pod *corev1.Pod, was, is *gang.Member, now time.Time) {
	evicted := is.Preempted() || ps.registry.pods.evicted.Has(is.UID)
	succeeded := is.State == gang.Succeeded
	borrowed := ps.loans.owes(is.UID)
	outOfTime := gang.RanOutOfTime(m.pod)
	// Borrowed room goes back to its lender, and others have counted on the room of a member that has reached its limit.
	forfeited := borrowed || outOfTime
	if node := ps.vacate(m, was); node != "" && !succeeded && !evicted && !forfeited {
		ps.absent.holdForRepair(m, pod, node, now)
	}
	if was.State != gang.Bound {
		return
	}
	e := m.group.entry
	if succeeded {
		e.history.restart.noteSuccess()
		e.history.runsAtLimit = RunsAtLimit{}
		return
	}
	m.group.noteLostRoom(m, pod, forfeited)
	switch {
	case outOfTime:
		e.history.runsAtLimit.note(e, m, pod)
		e.history.noteLimitReached()
	case !e.history.restart.outOfTime:
		failed := is.State == gang.Failed || is.Disruption.Reason != "" || m.stranded
		noteLoss(e, loss{failed: failed, evicted: evicted, borrowed: borrowed}, now)
		if is.State == gang.Failed && !evicted {
			ps.noteFailure(e, was.Node, now)
		}
	}
}

// vacate ends the hold for the retry of m's bind. It returns the node on which m has had room, or "".
func (ps *Pods) vacate(m *member, was *gang.Member) string {
	held := ps.holds.endFor(m, hold.Bind)
	switch {
	case was.State == gang.Bound:
		return was.Node
	case held != nil:
		return held.Node()
	}
	return ""
}

// noteFailure is for a member that has failed on node.
func (ps *Pods) noteFailure(e *entry, node string, now time.Time) {
	if !e.exists() {
		return
	}
	if count, beginsToAvoid := e.history.failures.add(node, now); beginsToAvoid {
		ps.effects.record(e.id(), corev1.EventTypeWarning, ReasonNodeAvoided, fmt.Sprintf(
			"members have failed on node %s %d times; until an hour after the last failure, new members go there only if no other node has room", node, count))
	}
}

func (ps *Pods) remove(m *member, last *corev1.Pod, now time.Time) {
	g := m.group
	e := g.entry
	was := m.counted()
	gone := gang.MemberOf(last, g.ref, true)
	gone.State = gang.Terminating
	before := m.pod
	m.pod = last
	ps.noteDeparture(m, before, was, &gone, now)
	if ps.holds.find(m, hold.Repair) != nil {
		e.history.restart.goneAt = now
	}
	ps.registry.remove(m)
	ps.effects.tellWith(e, News{Topic: MemberRemoved, Member: last})
	if len(g.members) == 0 && !e.exists() {
		ps.settler.forget(e)
		delete(ps.registry.groups, g.ref)
		return
	}
	ps.settler.refresh(e, now)
}
