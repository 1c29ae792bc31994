package queue_test

// No ceiling is passed, and none keeps a gang waiting that it has room for.

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// fullCeilings says which of the ceilings of g's Team may lack room for all of a claim, and for so many GPUs more.
func (w *world) fullCeilings(g *modelGang, c *claim, more int) (full [maxEntries]bool) {
	t := w.teamOf(g.key.Namespace)
	if t == nil {
		return full
	}
	use := w.useOf(t, func(ch charge) bool { return c.whole || !ch.isHeldFor(g.key) })
	for i, e := range t.entries {
		full[i] = e.max != noMax && (use[i]+w.mostOf(g, c)+more > int(e.max) || !w.knowsUseOf(t))
	}
	return full
}

func (w *world) meetsCeiling(g *modelGang, c *claim, more int) bool {
	return w.fullCeilings(g, c, more) != [maxEntries]bool{}
}

// belowCeilings returns the nodes that count for none of the full ceilings.
func (w *world) belowCeilings(g *modelGang, c *claim, more int) [nodes]bool {
	below := allNodes
	for entry, isFull := range w.fullCeilings(g, c, more) {
		for node := range nodes {
			if isFull && w.entryOn(w.teamOf(g.key.Namespace), node) == entry {
				below[node] = false
			}
		}
	}
	return below
}

// mayBeKept returns the most of a ceiling that g has to leave to a gang that is overdue. That may be waiting for a partly bound gang to end.
func (w *world) mayBeKept(g *modelGang) (most int) {
	if w.teamOf(g.key.Namespace) == nil || w.keyOf(g).Standing == order.PartlyBound {
		return 0
	}
	for _, other := range w.teamMates(g) {
		if c := w.claim(other); c == nil || !w.isUpToDate(other) || w.mayKeepCeiling(other, c) {
			most = max(most, w.mayAskFor(other))
		}
	}
	return most
}

// mayKeepCeiling is false for a gang that is not overdue, and for one that could never start.
func (w *world) mayKeepCeiling(g *modelGang, c *claim) bool {
	c.rank.Since = g.waitsSince
	return w.overdue(g, c) && (c.fits(w.seen.capacity) || w.real != nil)
}

// surelyOpen returns the nodes on which its Team surely lets a gang start, with all its rights.
func (w *world) surelyOpen(g *modelGang, c *claim) [nodes]bool {
	open := w.belowCeilings(g, c, w.mayBeKept(g))
	if isWithin(c.rank) {
		for node, inside := range w.fenceOf(g) {
			open[node] = open[node] && inside
		}
	}
	return open
}

// isBehind is the queue's word that a ceiling has no room for a gang beside those ahead of it. checkVerdict bounds that.
func (w *world) isBehind(g *modelGang) bool { return w.state.Waiter(g.key).Verdict.Yields }

func (w *world) isToldOfCeiling(g *modelGang) bool {
	status := w.api.statuses.reports[g.key].Status
	return status != nil && status.Reason == schedulingv1alpha1.ReasonExceedsTeamMax
}

// checkCeilings is for room that is about to be taken or held. A gang may take what it holds firmly, even under a ceiling that was lowered since.
func (w *world) checkCeilings(owner gang.Ref, slots []plan.Slot) {
	t := w.teamOf(owner.Namespace)
	isLost := func(c charge) bool { return c.isHeldFor(owner) && w.seen.capacity[c.node] == 0 }
	if t == nil || !w.knowsUseOf(t) && slices.ContainsFunc(w.charges(), isLost) {
		return
	}
	var asked usage
	for _, slot := range slots {
		if entry := w.entryOn(t, nodeIndex(slot.Node)); entry != none {
			asked[entry] += sizeOf(slot.Pod)
		}
	}
	held := w.useOf(t, func(c charge) bool { return c.isHeldFor(owner) })
	use := w.useOf(t, always)
	for i, e := range t.entries {
		more := asked[i] - held[i]
		w.require(more <= 0 || use[i]+more <= int(e.max), "ceilings: %v takes %d GPUs more, and %s has %d of %d", owner, more, t.name, use[i], e.max)
	}
}

// checkPlanAgainstTeam is for any plan.
func (w *world) checkPlanAgainstTeam(t *toyAttempt) {
	g := w.gang(t.Gang.Ref)
	team := w.teamOf(g.key.Namespace)
	g.keepsCeiling = false
	if team == nil {
		return
	}
	w.checkCeilings(g.key, t.planned.Decision.Slots)
	w.checkPlanAgainstGuarantee(t, team)
	if team.selectsNodes() {
		return
	}
	w.followCeiling(t, g, team)
	if len(t.Own) == 0 && w.limit(g) == 0 && t.Key.Standing != order.PartlyBound {
		w.checkLeavesCeiling(t, g)
	}
}

// followCeiling notes whether a plan finds its gang overdue at the one ceiling of its Team, which will have room for it some day.
func (w *world) followCeiling(t *toyAttempt, g *modelGang, team *toyTeam) {
	c := w.claim(g)
	room := int(team.entries[0].max) - w.useOf(team, always)[0]
	unseen := w.useOf(team, func(c charge) bool { return c.pod != nil && c.pod.placed })[0]
	if room < c.least() && c.least() <= room+unseen {
		w.reached[unseenBinds]++
	}
	services := w.useOf(team, func(c charge) bool {
		return c.hold != nil || c.pod.service || c.pod.group != none && w.has(w.gangOf[c.pod.group], isService)
	})[0]
	couldStart := w.isExact(c) && c.fits(w.roomWithout(func(p *seenPod) bool { return w.surelyWaitsFor(g, p) && !w.stuck(p) }, nil).only(w.unreserved(g))) && !w.isBarred(g)
	g.keepsCeiling = w.overdue(g, c) && room < c.size() && w.mostOf(g, c)+services <= int(team.entries[0].max) && couldStart && len(t.Own) == 0
}

func isService(p *seenPod) bool { return p.service }

// checkLeavesCeiling is for a gang without a limit. It must not pass one of its Team that is overdue at the ceiling.
func (w *world) checkLeavesCeiling(t *toyAttempt, g *modelGang) {
	for _, other := range w.teamMates(g) {
		if w.keepsCeilingFrom(other, g) {
			w.require(len(t.planned.Decision.Slots) == 0, "no starvation: %v passes %v, which is overdue at their ceiling", t.Gang.Ref, other.key)
			w.reached[keptCeilings]++
		}
	}
}

// keepsCeilingFrom reports whether g surely keeps its part of a ceiling, which has too little room for it, from another gang.
func (w *world) keepsCeilingFrom(g, other *modelGang) bool {
	c := w.claim(g)
	key := w.keyOf(g)
	if !g.keepsCeiling || c == nil || !w.isUpToDate(g) || g.lastRank.Since.IsZero() || key.Standing != order.Waiting || w.has(other, isService) {
		return false
	}
	t := w.teamOf(g.key.Namespace)
	isFull := w.useOf(t, always)[0]+c.size() > int(t.entries[0].max)
	// Its patience with jobs that do not end lasts at least so long.
	isPatient := w.now.Sub(c.rank.Since) < secondsOf(w.policy(g).ReserveAfterSeconds)+secondsOf(w.args.MaxHoldSeconds)
	return isFull && isPatient && precedes(key, w.keyOf(other)) && w.mayAskFor(g) == w.askedByMates(other)
}

// checkCeilingMark is for a member of a complete gang, when everything has been said. No autoscaler may act on a gang that is at its ceiling.
func (w *world) checkCeilingMark(p *seenPod) {
	g := w.gangOf[p.group]
	c := w.claim(g)
	if p.mark.Reason == schedulingv1alpha1.ReasonExceedsTeamMax {
		w.require(w.meetsCeiling(g, c, w.askedByMates(g)), "marks: pod %d is told of a ceiling that has room for it", p.id)
	}
	if t := w.teamOf(p.namespace); t != nil && !t.selectsNodes() && p.mark.Reason == corev1.PodReasonUnschedulable {
		use := w.useOf(t, func(c charge) bool { return !c.isHeldFor(g.key) })
		holdsRoom := slices.ContainsFunc(w.charges(), func(c charge) bool { return c.isHeldFor(g.key) })
		w.require(holdsRoom || use[0]+c.least() <= int(t.entries[0].max), "marks: pod %d asks for a node, though it is at its ceiling", p.id)
	}
}
