package queue_test

// Who is within a guarantee, and who may be evicted for one.

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/report"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

// modelRun is GPUs that are within a guarantee together or not at all: a gang's minimum, or a pod by itself.
type modelRun struct {
	team *toyTeam
	use  usage
	// guarantee is the queue's word.
	guarantee string
	priority  int32
	service   bool
	// mustBeOver is set for surplus, for a pod that is on its way out, and for a run on nodes that no entry is about.
	mustBeOver bool
	// mayBeOver is set for one that has borrowed its room.
	mayBeOver bool
}

// runOf returns the name of the run that a pod on a node belongs to, and whether it is a part of its gang's minimum or in no gang.
func (w *world) runOf(p *seenPod) (id types.UID, isNeeded bool) {
	switch {
	case !p.occupies():
		return p.obj.UID, false
	case p.group == none, w.gangOf[p.group].uid == "":
		return p.obj.UID, true
	case w.isSurplus(p):
		return p.obj.UID, false
	}
	return w.gangOf[p.group].uid, true
}

// runOfHold is runOf for a firm hold.
func (w *world) runOfHold(h *hold.Hold) (id types.UID, isNeeded bool) {
	g := w.gang(h.Owner.Ref)
	isForMember := h.Purpose == hold.Preemption || isBind(h)
	if h.Key.Standing == order.Surplus || isForMember && !w.lacksRoom(g, w.demand(g)) {
		return h.Pod.UID, false
	}
	if g.uid == "" {
		return h.Pod.UID, true
	}
	return g.uid, true
}

// runs sorts the charges into runs.
func (w *world) runs(guarantees rights.Guarantees) map[types.UID]modelRun {
	runs := map[types.UID]modelRun{}
	for _, c := range w.charges() {
		id, isNeeded := w.runOfCharge(c)
		r, known := runs[id]
		if !known {
			r = modelRun{team: w.teamOf(c.namespace), guarantee: guarantees[id], priority: c.priority()}
		}
		entry := none
		if r.team != nil {
			entry = w.entryOn(r.team, c.node)
		}
		if entry != none {
			r.use[entry] += c.size
		}
		r.priority = min(r.priority, c.priority())
		r.service = r.service || c.hold != nil || c.pod.service
		r.mustBeOver = r.mustBeOver || !isNeeded || entry == none
		r.mayBeOver = r.mayBeOver || c.pod != nil && w.owes(c.pod)
		runs[id] = r
	}
	return runs
}

func (w *world) runOfCharge(c charge) (id types.UID, isNeeded bool) {
	if c.hold != nil {
		return w.runOfHold(c.hold)
	}
	return w.runOf(c.pod)
}

func (c charge) priority() int32 {
	if c.hold != nil {
		return *c.hold.Pod.Spec.Priority
	}
	return c.pod.priority
}

// guaranteeOver returns the Team within whose guarantee the queue has a pod, or "". checkGuarantees bounds that.
func (w *world) guaranteeOver(p *seenPod, o *rights.Occupants) string {
	id, _ := w.runOf(p)
	return o.Guarantees[id]
}

// covers reports whether a Team guarantees the sum of two uses.
func (t *toyTeam) covers(a, b usage) bool {
	for i, e := range t.entries {
		if a[i]+b[i] > int(e.guaranteed) {
			return false
		}
	}
	return true
}

// isSurelyWithin is true of a pod whose Team uses no more than it is guaranteed.
func (w *world) isSurelyWithin(p *seenPod) bool {
	id, _ := w.runOf(p)
	r, found := w.runs(nil)[id]
	return found && w.byUID[p.obj.UID] == p && !r.mustBeOver && !r.mayBeOver && w.knowsUseOf(r.team) && r.team.covers(w.useOf(r.team, always), usage{})
}

// checkShares is for when the queue has taken in every change, and no attempt is under way.
func (w *world) checkShares() {
	o := w.state.Occupants()
	w.checkGuarantees(o)
	for _, g := range w.gangs {
		if c := w.claim(g); c != nil && w.isUpToDate(g) {
			w.checkTurn(g)
			w.checkVerdict(g, c, o)
			w.checkIsNotLeftOver(g, c)
			w.require(!w.isBehind(g) || w.meetsCeiling(g, c, w.askedByMatesThatFit(g)), "ceilings: %v is behind a gang that can never fit", g.key)
		}
	}
}

// checkSharesAreRestored is for a new leader, which has only pods and statuses to go by.
func (w *world) checkSharesAreRestored(reports map[gang.Ref]report.Report) {
	o := w.state.Occupants()
	w.checkGuarantees(o)
	runs := w.runs(o.Guarantees)
	for _, g := range w.gangs {
		stored := reports[g.key]
		w.checkKeepsHeldRoom(g, stored)
		r, found := runs[g.uid]
		if !found || !w.knowsUseOf(r.team) || stored.Status == nil || stored.Status.Guarantee != schedulingv1alpha1.GuaranteeWithin {
			continue
		}
		if r.guarantee != "" {
			w.reached[restoredGuarantees]++
		}
		for _, other := range w.gangs {
			if status := reports[other.key].Status; status != nil && status.Guarantee == schedulingv1alpha1.GuaranteeOver {
				w.require(!r.losesPlaceTo(runs[other.uid]), "guarantees: a new leader gives that of %v to %v", g.key, other.key)
			}
		}
	}
}

// losesPlaceTo reports whether r is over, though it could take the place of one that is within and has no better right.
func (r modelRun) losesPlaceTo(other modelRun) bool {
	if r.guarantee != "" || r.mustBeOver || r.mayBeOver || other.guarantee == "" || other.team != r.team {
		return false
	}
	hasBetterRight := other.priority > r.priority || other.priority == r.priority && other.service
	return !hasBetterRight && r.use[0] <= other.use[0] && r.use[1] <= other.use[1]
}

// checkGuarantees wants the runs that are within to fit in their guarantee, and no other to fit beside them.
func (w *world) checkGuarantees(o *rights.Occupants) {
	w.checkUse()
	if w.seen.teams == [teams]*toyTeam{} {
		w.require(len(o.Guarantees) == 0, "guarantees: some outlive their Team")
		return
	}
	runs := w.runs(o.Guarantees)
	within := map[*toyTeam]usage{}
	for id := range o.Guarantees {
		_, found := runs[id]
		w.require(found, "guarantees: %s is within one, and has no GPUs", id)
	}
	maps.DeleteFunc(runs, func(_ types.UID, r modelRun) bool { return !w.knowsUseOf(r.team) })
	for id, r := range runs {
		if r.guarantee == "" {
			continue
		}
		w.require(!r.mustBeOver && r.guarantee == r.team.name, "guarantees: %s is within that of %s, and has no right to it", id, r.guarantee)
		sum := within[r.team]
		w.require(r.team.covers(sum, r.use), "guarantees: the runs within that of %s add up to more", r.team.name)
		within[r.team] = usage{sum[0] + r.use[0], sum[1] + r.use[1]}
	}
	for id, r := range runs {
		if r.guarantee == "" && !r.mustBeOver && !r.mayBeOver {
			w.require(!r.team.covers(within[r.team], r.use), "guarantees: %s is over, though that of %s has room for it", id, r.team.name)
		}
	}
}

// checkVerdict bounds what the queue says that its Team means to a gang that waits.
func (w *world) checkVerdict(g *modelGang, c *claim, o *rights.Occupants) {
	t := w.teamOf(g.key.Namespace)
	w.require(!w.isBehind(g) || w.meetsCeiling(g, c, w.askedByMates(g)), "ceilings: %v is behind at one that has room for all who wait", g.key)
	if !isWithin(c.rank) {
		return
	}
	w.require(t != nil && c.rank.Guarantee == t.name && !c.whole, "guarantees: %v waits within that of %s, and has no right to it", g.key, c.rank.Guarantee)
	// A gang that runs, or has evicted, keeps the place that it has.
	runs := w.runs(o.Guarantees)
	if own, found := runs[g.uid]; found {
		w.require(own.guarantee != "", "guarantees: %v waits within one, and runs over it", g.key)
		return
	}
	fits := false
	for i, e := range t.entries {
		taken := 0
		for _, r := range runs {
			if r.team == t && r.priority >= c.rank.Priority {
				taken += r.use[i]
			}
		}
		fits = fits || taken+c.size() <= int(e.guaranteed)
	}
	w.require(fits, "guarantees: %v waits within that of %s, which has no room for it", g.key, t.name)
}

// checkIsNotLeftOver is for a gang that sleeps. It is within a guarantee that has room for all who wait, and whose nodes could take it.
func (w *world) checkIsNotLeftOver(g *modelGang, c *claim) {
	t := w.teamOf(g.key.Namespace)
	if t == nil || !w.knowsUseOf(t) || isWithin(c.rank) || c.runs || c.whole || !w.isExact(c) || slices.ContainsFunc(w.charges(), func(c charge) bool { return c.isHeldFor(g.key) }) {
		return
	}
	use := w.useOf(t, always)
	asked := w.mostOf(g, c) + w.askedByMatesThatFit(g)
	for i, e := range t.entries {
		w.require(use[i]+asked > int(e.guaranteed) || !c.fits(w.seen.capacity.only(w.nodesOf(t, i))), "guarantees: %v waits as over, though that of %s has room for it", g.key, t.name)
	}
}

// checkPlanAgainstGuarantee wants a gang that counts on its guarantee on the nodes of one entry.
func (w *world) checkPlanAgainstGuarantee(t *toyAttempt, team *toyTeam) {
	d := t.planned.Decision
	slots := d.Slots
	if !isWithin(t.Key) || len(slots) == 0 || !team.selectsNodes() {
		return
	}
	if d.Wider {
		w.reached[widerStarts]++
		return
	}
	entryOf := func(slot plan.Slot) int { return w.entryOn(team, nodeIndex(slot.Node)) }
	spans := slices.ContainsFunc(slots, func(slot plan.Slot) bool { return entryOf(slot) != entryOf(slots[0]) })
	isOutside := slices.ContainsFunc(slots, func(slot plan.Slot) bool { return entryOf(slot) == none })
	_, runs := w.runs(nil)[t.Gang.UID]
	w.require(!isOutside && (!spans || runs), "guarantees: %v counts on its own outside the nodes of one entry", t.Gang.Ref)
	w.reached[fencedPlans]++
}

// reclaimsBy reports whether a gang has the right to reclaim at the given time. Only the wait of its present members counts.
func (w *world) reclaimsBy(g *modelGang, at time.Time) bool {
	c := w.claim(g)
	t := w.teamOf(g.key.Namespace)
	return isWithin(c.rank) && t.reclaimAfter >= 0 && at.Sub(c.rank.Since) >= secondsOf(&t.reclaimAfter)
}

// objectionTo returns the promise that is broken if an attempt evicts p for its rank, or "".
func (w *world) objectionTo(t *toyAttempt, p *seenPod) string {
	guarantee := w.guaranteeOver(p, t.Occupants)
	switch {
	case guarantee != "" && guarantee != t.Key.Guarantee:
		return "nobody within a guarantee is evicted"
	case p.priority < t.Key.Priority:
		return ""
	case guarantee != "" || !isWithin(t.Key):
		return "only overstayers are evicted"
	case !w.reclaimsBy(w.gang(t.Gang.Ref), w.now):
		return "reclaimAfterSeconds"
	}
	return ""
}

// followVictim is for one that goes for the rank of the attempt's gang.
func (w *world) followVictim(t *toyAttempt, p *seenPod) {
	isDeadlocked := p.group != none && t.Rights.Forfeits[w.gangOf[p.group].uid] != ""
	if w.guaranteeOver(p, t.Occupants) == "" && !isDeadlocked {
		t.byRank = append(t.byRank, p)
	}
	if p.priority >= t.Key.Priority {
		w.reached[reclaims]++
	}
}

// mayRefrain is true where the model cannot tell whether a gang has to evict those that it may.
func (w *world) mayRefrain(g *modelGang, c *claim) bool {
	return *w.args.MinRunSeconds > 0 || c.minResources > 0 || w.mayBePaused(g) || g.robbed || w.mayEndFirst(g, c)
}

// checkReclaims is for a gang that sleeps, while no pod is on its way out. others are the holds in its way.
func (w *world) checkReclaims(g *modelGang, c *claim, others []*hold.Hold) {
	if !w.hasTeams || w.mayRefrain(g, c) || slices.ContainsFunc(c.speakers, func(p *seenPod) bool { return p.polite }) ||
		slices.ContainsFunc(w.pods, func(p *seenPod) bool { return p.host() != none && !p.occupies() }) {
		return
	}
	o := w.state.Occupants()
	isLower := func(p *seenPod) bool { return !w.runsIn(p, g.key) && p.priority < c.rank.Priority }
	if c.fits(w.roomWithout(func(p *seenPod) bool { return isLower(p) && w.guaranteeOver(p, o) != "" }, others)) && !isWithin(c.rank) {
		w.reached[sparedGuarantees]++
	}
	if w.reclaimsBy(g, w.lastTick) {
		isOver := func(p *seenPod) bool { return !w.runsIn(p, g.key) && w.guaranteeOver(p, o) == "" }
		w.require(!c.fits(w.roomWithout(isOver, others).only(w.surelyOpen(g, c)).only(w.unreserved(g))), "no starvation: %v does not reclaim its guarantee", g.key)
	}
}

// checkEvictorsHaveStarted is for an orderly history, once all victims have gone.
func (w *world) checkEvictorsHaveStarted() {
	for _, g := range w.gangs {
		w.require(!g.hasEvicted, "no vain eviction: %v has evicted, and does not start", g.key)
	}
}

// voidEvictors is for an attempt that takes room. The gangs that it outranks cannot count on that of their victims.
// Nor can those that it has passed since they evicted, if it ages for that room.
func (w *world) voidEvictors(t *toyAttempt) {
	for _, g := range w.gangs {
		agesAhead := t.planned.Decision.Ageing != nil && g.key != t.Gang.Ref && precedes(t.Key, w.keyOf(g))
		g.hasEvicted = g.hasEvicted && !outranks(t.Key, w.keyOf(g)) && !agesAhead
	}
}
