package queue_test

// The checks of a plan, whichever planner has made it.

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// checkSlots wants each slot in its pool, and all of them within limit.
func (w *world) checkSlots(t *toyAttempt, slots []plan.Slot, limit room) {
	for _, slot := range slots {
		node := nodeIndex(slot.Node)
		limit[node] -= sizeOf(slot.Pod)
		p := w.byUID[slot.Pod.UID]
		w.require(limit[node] >= 0 && (p == nil || p.pool.has(node)), "plans: %v has no room for %s on %s", t.Gang.Ref, slot.Pod.Name, slot.Node)
	}
}

func (w *world) checkPlan(t *toyAttempt) {
	w.checkPlanAgainstTeam(t)
	if len(t.planned.Decision.Slots) > 0 {
		w.voidEvictors(t)
	}
	if t.failure == nil {
		w.checkStart(t)
		return
	}
	w.checkPlanAgainstCalendar(t)
	// A gang that fits, and only its ceiling keeps from starting, has no need of its victims' room.
	awaited := slices.ContainsFunc(t.Victims, w.isWorthWaitingFor) && !t.failure.PastCeiling
	w.require(awaitsVictims(t.failure) == awaited && (!awaited || t.failure.RetryAt.After(w.now)), "stuck victims: %v waits for them: %t", t.Gang.Ref, awaitsVictims(t.failure))
	if t.failure.Purpose() == hold.Ageing {
		w.checkAwaited(t)
	}
	if len(t.failure.Victims) == 0 {
		return
	}
	if slices.ContainsFunc(t.Victims, func(pod *corev1.Pod) bool { return w.byUID[pod.UID] != nil && w.stuck(w.byUID[pod.UID]) }) {
		w.reached[stuckVictims]++
	}
	isVictim := func(p *seenPod) bool {
		return slices.ContainsFunc(t.failure.Victims, func(pod *corev1.Pod) bool { return pod.UID == p.obj.UID })
	}
	w.require(t.Surplus || len(t.failure.Slots) == t.Root.Size(), "preemption: %v evicts for a part of itself", t.Gang.Ref)
	w.checkSlots(t, t.failure.Slots, w.roomAfter(isVictim, t.AllOthers()))
	w.checkVictims(t, t.failure.Victims)
	w.checkVictimsFreeRoom(t, isVictim)
	for _, victim := range t.failure.Victims {
		if p := w.byUID[victim.UID]; p.occupies() {
			w.checkGangGoesWhole(p, isVictim)
			w.checkMinRun(p)
		}
	}
}

func (w *world) checkStart(t *toyAttempt) {
	request := &t.Request
	if t.planned.Decision.Wider {
		request = t.Wider
		w.require(!isWithin(request.Key) || t.Fence.Guaranteed() == 0, "guarantees: %v counts on its own where that is of no use", t.Gang.Ref)
	}
	free := w.freeRoom(request.Others)
	w.checkSlots(t, t.plan, free)
	w.require(free.sum() >= amountIn(t.MinResources), "minResources: %v starts without them", t.Gang.Ref)
	c := w.claim(w.gang(t.Gang.Ref))
	if slices.ContainsFunc(t.slots, func(slot plan.Slot) bool { return t.Avoid.Has(slot.Node) }) && w.isExact(c) {
		free = w.freeRoom(request.AllOthers()).only(w.nodesInside(request.Fence)).only(w.openNow(w.gang(t.Gang.Ref), c))
		for node := range t.Avoid {
			free[nodeIndex(node)] = 0
		}
		w.require(c.whole || pack(c.all(), free, free) == nil, "failing nodes: %v goes back to one without need", t.Gang.Ref)
	}
}

// checkVictimsFreeRoom wants each victim, or one that it has to go with, on a node that the gang needs.
func (w *world) checkVictimsFreeRoom(t *toyAttempt, isVictim func(*seenPod) bool) {
	frees := func(p *seenPod) bool {
		return isVictim(p) && slices.ContainsFunc(t.failure.Slots, func(slot plan.Slot) bool { return nodeIndex(slot.Node) == p.host() })
	}
	for _, p := range w.pods {
		if isVictim(p) && p.counts() && len(t.MinResources) == 0 {
			w.require(frees(p) || p.group != none && w.has(w.gangOf[p.group], frees), "no vain eviction: pod %d frees nothing for %v", p.id, t.Gang.Ref)
		}
	}
}

func (w *world) isWorthWaitingFor(victim *corev1.Pod) bool {
	p := w.byUID[victim.UID]
	return p != nil && p.host() == nodeIndex(victim.Spec.NodeName) && w.seen.capacity[p.host()] > 0 && !w.stuck(p)
}

// checkGangGoesWhole is for a victim that runs.
func (w *world) checkGangGoesWhole(p *seenPod, isVictim func(*seenPod) bool) {
	if p.group == none || w.seen.podGroups[p.group] == nil || w.isSurplus(p) {
		return
	}
	// A member whose node was deleted before its bind showed still counts, but it does not run and no planner sees it.
	spared := func(m *seenPod) bool {
		return m.occupies() && !isVictim(m) && (m.host() == none || w.seen.capacity[m.host()] > 0)
	}
	w.require(!w.has(w.gangOf[p.group], spared), "preemption: %v is left running without pod %d", w.gangOf[p.group].key, p.id)
}

// checkMinRun is for a victim that runs. The model knows the start of a run only for a PodGroup that it has seen released.
func (w *world) checkMinRun(p *seenPod) {
	if w.borrows(p) {
		return
	}
	began := p.boundAt
	if p.group != none && w.seen.podGroups[p.group] != nil {
		if w.seen.owner(w.seen.podGroups[p.group]) != nil {
			return
		}
		began = w.gangOf[p.group].began
	}
	if *w.args.MinRunSeconds > 0 {
		w.reached[evictionsAfterMinRun]++
	}
	w.require(w.now.Sub(began) >= secondsOf(w.args.MinRunSeconds), "minRunSeconds: pod %d is evicted after %v", p.id, w.now.Sub(began))
}

// followArrival is for a pod that has just been bound. It may have taken held room, by its priority or through another scheduler.
func (w *world) followArrival(p *seenPod) {
	for _, h := range w.holds(func(h *hold.Hold) bool { return nodeIndex(h.Node()) == p.node }) {
		g := w.gang(h.Owner.Ref)
		g.robbed = g.robbed || p.foreign && h.Purpose == hold.Preemption
		rank := order.Key{Priority: p.priority, Share: order.Share{Guarantee: p.guarantee}}
		if w.runsIn(p, g.key) {
			rank.Guarantee = h.Key.Guarantee
		}
		if isPlaceholder(h) && (p.foreign || outranks(rank, h.Key)) && w.now.Before(h.Until) && w.settled(g) {
			w.checkPlansAgain(g, "has been taken")
		}
	}
}

// checkAwaited is for an ageing hold. The pods that it waits for must make room enough, and none may be there for good.
func (w *world) checkAwaited(t *toyAttempt) {
	awaited := func(p *seenPod) bool {
		return p.host() != none && slices.Contains(t.failure.Ageing.Awaited[nodeNames[p.host()]], p.obj.UID)
	}
	// Room that is held firmly is waited for like a pod, and so is the pod that is still in it.
	firm := func(p *seenPod) bool {
		return slices.ContainsFunc(slices.Concat(t.Others, t.Overridden), func(h *hold.Hold) bool { return !yields(h) && h.Pod.UID == p.obj.UID })
	}
	yielding := slices.DeleteFunc(t.AllOthers(), func(h *hold.Hold) bool { return !yields(h) })
	w.checkSlots(t, t.failure.Slots, w.roomAfter(func(p *seenPod) bool { return awaited(p) || firm(p) }, yielding))
	for _, p := range w.pods {
		if awaited(p) {
			w.checkMayLeave(t, p)
		}
	}
}

func (w *world) checkMayLeave(t *toyAttempt, p *seenPod) {
	mayBeEvicted := w.mayBeEvicted(t, p)
	w.require(!t.Endless.Has(p.obj.UID) || p.evicted || mayBeEvicted, "endless pods: %v ages again for the room of pod %d", t.Gang.Ref, p.id)
	w.require(!w.stuck(p), "stuck pods: %v ages for the room of pod %d", t.Gang.Ref, p.id)
	mayEnd := p.limit > 0 || p.leaving || p.evicted || p.group != none && w.gangOf[p.group].promise > 0
	w.require(!p.service || p.owner == "" || mayEnd || mayBeEvicted, "services: %v ages for the room of pod %d", t.Gang.Ref, p.id)
}

func (w *world) mayBeEvicted(t *toyAttempt, p *seenPod) bool {
	mayBeReclaimed := isWithin(t.Key) && w.guaranteeOver(p, t.Occupants) == ""
	return t.Rights.Preempts && (p.priority < t.Key.Priority || mayBeReclaimed) || w.borrows(p) || len(t.Rights.Forfeits) > 0
}

// borrows reports whether p is on some loan, or another member of its gang is.
func (w *world) borrows(p *seenPod) bool {
	return w.owes(p) || p.group != none && w.seen.podGroups[p.group] != nil && w.has(w.gangOf[p.group], w.owes)
}

// checkBackOff is for the end of an attempt that wanted to evict.
func (w *world) checkBackOff(t *toyAttempt, evicts bool) {
	if !t.of.robbed {
		return
	}
	w.require(!evicts || w.mayBePaused(w.gang(t.Gang.Ref)), "other schedulers: %v evicts again, though its room was taken", t.Gang.Ref)
	if !evicts {
		t.of.periodEnds = w.now
		w.reached[backOffs]++
	}
}

// checkRetry is for a gang that sleeps.
func (w *world) checkRetry(g *modelGang) {
	w.require(g.retryAt.IsZero() || w.lastTick.Before(g.retryAt), "no lost wake-up: %v sleeps, though it may evict others by now", g.key)
}

// checkAvoided wants the nodes with two first failures, the last within the hour.
func (w *world) checkAvoided(avoid func(node string) bool, g *modelGang) {
	for node, times := range g.firstFailures {
		n := len(times)
		want := n > 1 && w.now.Sub(times[n-1]) < time.Hour && times[n-1].Sub(times[n-2]) < 24*time.Hour
		w.require(avoid(nodeNames[node]) == want, "failing nodes: %v avoids %s: %t", g.key, nodeNames[node], !want)
		if want {
			w.reached[avoidedNodes]++
		}
	}
}
