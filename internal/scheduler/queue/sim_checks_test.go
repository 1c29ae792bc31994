package queue_test

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/report"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

// The checks compare what the queue does with the model. Each message starts with the promise.

func (w *world) checkAttempt(t *queue.Attempt) {
	g := w.gang(t.Gang.Ref)
	c := w.claim(g)
	w.require(c != nil, "all or nothing: %v has an attempt without its quorum", t.Gang.Ref)
	w.require(!w.has(g, func(p *seenPod) bool { return p.waits() && p.flight != home }), "forward only: %v has an attempt while a member is out", t.Gang.Ref)
	var asked []*seenPod
	for _, part := range t.Root.Leaves() {
		for _, m := range part.Members {
			if m.HeldAs == "" {
				asked = append(asked, w.byUID[m.Pod.UID])
			}
		}
	}
	if c.whole && w.meetsCeiling(g, c, w.mayBeKept(g)) {
		// It asks for as much of its surplus as the ceiling has room for.
		c.members = slices.DeleteFunc(slices.Clone(c.members), func(p *seenPod) bool { return !slices.Contains(asked, p) })
	}
	w.require(t.Root.Size() == len(c.all()), "placeholders: %v asks for %d, want %d", t.Gang.Ref, t.Root.Size()-len(asked), len(c.placeholders))
	w.require(amountIn(t.MinResources) == c.minResources, "minResources: %v asks for %d, want %d", t.Gang.Ref, amountIn(t.MinResources), c.minResources)
	w.checkAvoided(t.Avoid.Has, g)
	w.require(slices.Equal(asked, c.members) && c.whole == t.Surplus && c.replaces == t.Replaces, "all or nothing: %v asks for the wrong members", t.Gang.Ref)
	w.checkPromotion(t, g, c)
	w.checkKey(t, g, c)
	w.checkTurn(g)
	w.checkPassing(t, g)
	w.checkGuarantees(t.Occupants)
	w.checkVerdict(g, c, t.Occupants)
	w.checkPledge(t, g, c)
	others := slices.Clone(t.Others)
	for _, h := range w.holds(func(h *hold.Hold) bool { return t.Surplus && isPlaceholder(h) && h.Owner.Ref == t.Gang.Ref }) {
		i := slices.Index(others, h)
		w.require(i >= 0, "placeholders: the surplus of %v may take their room", t.Gang.Ref)
		others = slices.Delete(others, i, i+1)
	}
	w.checkOthers(t.Claimant, t.Own, others, t.Lent)
	w.checkRights(t, g, c)
	w.voidExpectations(t.Key)
}

// checkRetracted is for an attempt that is about to commit, hold or evict.
func (w *world) checkRetracted(t *queue.Attempt) {
	report := w.api.statuses.reports[t.Gang.Ref]
	if report.Status == nil || report.UID != t.Gang.UID {
		return
	}
	p := w.byUID[report.Status.UnplaceableMember]
	w.require(p == nil || !p.waits() || w.gangOf[p.group].key != t.Gang.Ref, "DeleteGroup: the status of %v says that it is beyond repair", t.Gang.Ref)
}

// checkEvictionsGoOn is for after a restart, with the victims that the old process had not deleted.
func (w *world) checkEvictionsGoOn(unfinished []*seenPod) {
	for _, old := range unfinished {
		p := w.byUID[old.obj.UID]
		if old.recordedIn == "" || p == nil || p.leaving || p.stranded || !p.runs() || p.group != old.group || w.gangOf[p.group].uid != old.recordedIn {
			continue
		}
		w.require(p.evicted, "preemption: pod %d outlives the eviction of its gang", p.id)
		w.reached[resumedEvictions]++
	}
}

// checkOthers allows exceptions between equals on one node: if both have a firm hold there, or the claimant has had room there.
func (w *world) checkOthers(c hold.Claimant, own, blocking, lent []*hold.Hold) {
	better := w.inTheWay(c.Gang.Ref, c.Key)
	against := slices.Concat(blocking, lent)
	for _, h := range against {
		w.require(slices.Contains(better, h), "no deadlock: %v waits for %v, which is after it", c.Gang.Ref, h.Owner.Ref)
		w.require(slices.Contains(lent, h) == lends(h, c.Pledge), "lending: the %s hold of %v is wrongly lent to %v, or not", h.Purpose, h.Owner.Ref, c.Gang.Ref)
	}
	for _, h := range better {
		shares := slices.ContainsFunc(own, func(own *hold.Hold) bool {
			return own.Node() == h.Node() && (!byPlan(own) || !yields(own) && !yields(h))
		})
		w.require(slices.Contains(against, h) || shares && !outranks(h.Key, c.Key),
			"order: %v may take the %s hold of %v", c.Gang.Ref, h.Purpose, h.Owner.Ref)
	}
}

func (w *world) checkRights(t *queue.Attempt, g *modelGang, c *claim) {
	hasNone := !t.Ages && !t.Gathers && !t.Rights.Preempts && len(borrowersOf(t)) == 0
	if w.isBehind(g) {
		w.require(hasNone, "ceilings: %v may hold room or evict, though others of its team get that first", t.Gang.Ref)
		return
	}
	if w.mayBePaused(g) && hasNone {
		return
	}
	gathers := !c.whole && w.policy(g).Mode == schedulingv1alpha1.ModeNonStrict
	w.require(t.Ages == w.overdue(g, c) && t.Gathers == gathers, "holds: %v may age: %t, and gather: %t", t.Gang.Ref, t.Ages, t.Gathers)
	preempts := !slices.ContainsFunc(c.speakers, func(p *seenPod) bool { return p.polite })
	hasLower := slices.ContainsFunc(w.pods, func(p *seenPod) bool { return !p.ended() && p.priority < c.rank.Priority })
	w.require(t.Rights.Preempts == preempts && t.Rights.PreemptsNow() == (preempts && hasLower), "preemption: %v may preempt: %t", t.Gang.Ref, t.Rights.PreemptsNow())
	w.checkBorrowers(t, g)
}

func (w *world) checkRelease(t *toyAttempt) {
	g := w.gang(t.Gang.Ref)
	d := w.demand(g)
	for _, slot := range t.slots {
		p := w.byUID[slot.Pod.UID]
		w.require(p != nil && p.flight == inPermit && d.eligible(p) && w.gangOf[p.group] == g, "all or nothing: %v is released without a member", t.Gang.Ref)
		d.needs[p.group]--
	}
	for _, slot := range heldAs(t.plan, hold.Placeholder) {
		d.needs[slices.Index(podGroupNames[:], slot.Pod.Labels[schedulingv1alpha1.PodGroupLabel])]--
	}
	w.require(d.complete && (d.replaces || t.hadRoom || slices.Max(d.needs[:]) <= 0), "all or nothing: %v is released below its minimum", t.Gang.Ref)
}

func (w *world) checkFailure(t *toyAttempt) {
	held := w.holds(func(h *hold.Hold) bool { return h.Owner.Ref == t.Gang.Ref && byPlan(h) })
	g := w.gang(t.Gang.Ref)
	if !slices.ContainsFunc(t.Own, byPlan) {
		g.heldSince = w.now
	}
	if !slices.ContainsFunc(t.Own, func(h *hold.Hold) bool { return byPlan(h) && !isAgeing(h) }) {
		g.boundedSince = w.now
	}
	for _, h := range held {
		bound := g.boundedSince.Add(maxHold)
		if isAgeing(h) {
			bound = g.heldSince.Add(maxAgeing)
		}
		w.require(!h.Until.After(bound), "bounded holds: a new plan has extended those of %v", t.Gang.Ref)
	}
	if len(held) > 0 && !w.mayBePaused(g) {
		g.periodEnds = held[0].Until
	}
	switch {
	case len(t.failure.Victims) > 0:
		w.require(len(held) == len(t.failure.Slots) && !yields(held[0]), "preemption: %v evicts without holding all of its room", t.Gang.Ref)
	case !t.Ages && !t.Gathers && !awaitsVictims(t.failure):
		w.require(len(held) == 0, "Strict holds nothing: %v does", t.Gang.Ref)
	}
}

func (w *world) checkOccupants(o *rights.Occupants) {
	for _, p := range w.pods {
		running := o.Gangs[p.obj.UID]
		w.require(o.Evicted.Has(p.obj.UID) == p.evicted, "preemption: pod %d is wrongly taken for evicted, or not", p.id)
		if p.group == none || !p.occupies() || w.seen.podGroups[p.group] == nil {
			w.require(running == nil, "preemption: pod %d runs in no gang", p.id)
			continue
		}
		g := w.gangOf[p.group]
		w.require(running != nil && running.Gang.Ref == g.key && running.Priority >= p.priority &&
			w.has(g, func(m *seenPod) bool { return m.occupies() && m.priority == running.Priority }),
			"preemption: %v is not evicted whole and at its highest priority", g.key)
		surplus := w.isSurplus(p)
		w.require(running.Surplus.Has(p.obj.UID) == surplus, "preemption: pod %d is surplus: %t", p.id, surplus)
	}
}

// checkLoss is for a member that no longer occupies its node.
func (w *world) checkLoss(was, p *seenPod) {
	g := w.gangOf[p.group]
	d := w.demand(g)
	repairs := w.holds(func(h *hold.Hold) bool {
		return h.Purpose == hold.Repair && h.Group.Name == podGroupNames[p.group]
	})
	held := slices.ContainsFunc(repairs, func(h *hold.Hold) bool { return h.Pod.UID == p.obj.UID && nodeIndex(h.Node()) == was.host() })
	if p.succeeded() || p.preempted || p.timedOut || w.owes(p) || *w.policy(g).RepairSeconds == 0 || w.seen.podGroups[p.group] == nil {
		w.require(!held || p.moved, "repair: room is held for pod %d, which is no loss", p.id)
		return
	}
	if d.runs {
		placeholders := w.holds(func(h *hold.Hold) bool { return isPlaceholder(h) && h.Group.Name == podGroupNames[p.group] })
		w.require(held || len(repairs)+len(placeholders) >= w.lacksOfMinimum(g, p.group), "repair: the room of pod %d is not held", p.id)
	} else if g.mustKeepRoom() {
		w.require(held || len(repairs) >= w.minMember(p.group), "restart: the room of pod %d is not held", p.id)
		w.reached[keptRooms]++
	}
}

// checkRepairsAreUsed is for after a release. Room that a replacement has taken is not held on in place of another's.
func (w *world) checkRepairsAreUsed(t *toyAttempt, before []*hold.Hold) {
	after := w.holds(isRepair)
	for _, slot := range t.slots {
		p := w.byUID[slot.Pod.UID]
		elsewhere := func(h *hold.Hold) bool { return h.Group.Name != podGroupNames[p.group] || h.Node() != slot.Node }
		had := len(slices.DeleteFunc(slices.Clone(before), elsewhere))
		has := len(slices.DeleteFunc(slices.Clone(after), elsewhere))
		w.require(has == 0 || has < had || !p.refused.IsZero(), "repair: the room that pod %d has taken is still held", p.id)
	}
	if t.Replaces && !t.Surplus && w.demand(w.gang(t.Gang.Ref)).needs != [podGroups]int{} {
		w.reached[loneReplacements]++
	}
}

func (w *world) checkRefusal(p *seenPod) {
	d := w.demand(w.gangOf[p.group])
	held := w.holds(func(h *hold.Hold) bool {
		return h.Purpose == hold.Bind && h.Pod.UID == p.obj.UID && nodeIndex(h.Node()) == p.assumed
	})
	w.require(len(held) == 1 || w.now.Sub(p.refused) >= maxHold || !d.runs && !d.complete, "forward only: pod %d loses its room", p.id)
}

// inAttempt is true of a gang whose holds are not looked at until its attempt ends.
func (w *world) inAttempt(key gang.Ref) bool { return w.attempt != nil && w.attempt.Gang.Ref == key }

// checkHolds asks of each hold why it is there.
func (w *world) checkHolds() {
	var repairs [podGroups]int
	var planners []*modelGang
	for _, h := range w.holds(always) {
		w.reached[string(h.Purpose)+" holds"]++
		g := w.gang(h.Owner.Ref)
		group := slices.Index(podGroupNames[:], h.Group.Name)
		left := h.Until.Sub(w.now)
		w.require(left <= maxHold || isAgeing(h) && left <= maxAgeing, "bounded holds: the %s hold of %v outlasts its bound", h.Purpose, h.Owner.Ref)
		switch {
		case byPlan(h) && !slices.Contains(planners, g):
			planners = append(planners, g)
			w.require(w.inAttempt(g.key) || w.claim(g) != nil, "bounded holds: %v holds room without its quorum", h.Owner.Ref)
		case h.Purpose == hold.Bind:
			w.checkBindHold(g, h)
		case byPlan(h), w.inAttempt(g.key):
		case isRepair(h):
			repairs[group]++
			w.checkRepairHold(g, h, group, repairs[group])
		default:
			w.checkHoldForPodToCome(g, h)
		}
	}
}

// checkRepairHold is for the nth of a group.
func (w *world) checkRepairHold(g *modelGang, h *hold.Hold, group, n int) {
	d := w.demand(g)
	w.require(d.runs || g.mayKeepRoom(), "teardown: %v keeps its room", h.Owner.Ref)
	w.require(n <= w.lacksOfMinimum(g, group) || !d.runs && n <= w.minMember(group), "repair: %v holds more than it lacks", h.Owner.Ref)
	lostAt, known := w.lostAt[h.Pod.UID]
	w.require(!known || !h.Until.After(lostAt.Add(maxHold)), "bounded holds: the room of pod %s is held on and on", h.Pod.UID)
}

func (w *world) checkBindHold(g *modelGang, h *hold.Hold) {
	p := w.byUID[h.Pod.UID]
	w.require(p != nil && w.gangOf[p.group] == g && (p.waits() || p.occupies() && h.Until.Sub(w.now) <= time.Second),
		"bounded holds: %v holds room for pod %s, whose bind it will not retry", h.Owner.Ref, h.Pod.UID)
	w.require(!h.Until.After(p.refused.Add(maxHold)), "bounded holds: a retry has extended the hold of pod %d", p.id)
	d := w.demand(g)
	w.require(d.runs || d.complete || w.inAttempt(g.key), "bounded holds: %v keeps room although it has to start again", h.Owner.Ref)
}

// checkDeadlines is for just after a tick.
func (w *world) checkDeadlines() {
	for _, h := range w.holds(func(h *hold.Hold) bool { return !w.inAttempt(h.Owner.Ref) }) {
		w.require(w.now.Before(h.Until), "bounded holds: the %s hold of %v outlives its deadline", h.Purpose, h.Owner.Ref)
	}
	for _, g := range w.gangs {
		if !w.inAttempt(g.key) {
			w.checkRechecks(g)
		}
	}
}

func (w *world) checkBinding() {
	n := 0
	if w.attempt != nil && w.attempt.committed {
		n = len(w.attempt.slots)
	}
	for _, p := range w.pods {
		if p.placed {
			n++
		}
	}
	w.require(w.state.Binds.UnderWay() == n, "forward only: %d binds are counted as under way, want %d", w.state.Binds.UnderWay(), n)
}

// checkAsleep is for when no attempt is due. Whatever gang waits must have nothing to gain from one.
func (w *world) checkAsleep() {
	for _, g := range w.gangs {
		c := w.claim(g)
		if c == nil || !w.isUpToDate(g) {
			continue
		}
		if w.isBarred(g) {
			// It is refused without a plan.
			g.retryAt = time.Time{}
			continue
		}
		if w.checkRetry(g); !w.isExact(c) {
			continue
		}
		c.rank.Since = g.waitsSince
		others := w.holdsAgainst(g, c)
		w.checkDoesNotFit(g, *c)
		if !w.isBehind(g) {
			w.checkAgeing(g, c, others)
			w.checkOverstayersGo(g, c, others)
			w.checkReclaims(g, c, others)
		}
	}
}

// holdsAgainst returns the holds that are in the way of a claim, lent or not.
func (w *world) holdsAgainst(g *modelGang, c *claim) []*hold.Hold {
	return append(w.inTheWay(g.key, c.rank), w.holds(func(h *hold.Hold) bool { return c.whole && isPlaceholder(h) && h.Owner.Ref == g.key })...)
}

// checkDoesNotFit is for a gang that sleeps. Outside the nodes of its guarantee it has the rights of one that is over.
func (w *world) checkDoesNotFit(g *modelGang, c claim) {
	if c.whole && areAlike(c.members) {
		c.members = c.members[:1]
	} else if c.whole && w.meetsCeiling(g, &c, w.mayBeKept(g)) {
		// Which of its surplus it asks for is decided by the fullest ceiling, before it is known what fits where.
		return
	}
	fitsOn := func(open [nodes]bool) bool {
		pledge := w.pledge(g, &c)
		blocking := slices.DeleteFunc(w.holdsAgainst(g, &c), func(h *hold.Hold) bool { return lends(h, pledge) })
		return c.starts(w.freeRoom(blocking).only(open).only(w.openNow(g, &c)))
	}
	w.require(!fitsOn(w.surelyOpen(g, &c)), "no lost wake-up: %v fits and sleeps", g.key)
	if isWithin(c.rank) && w.teamOf(g.key.Namespace).selectsNodes() && !w.hasEvictedFor(g) {
		c.rank.Share = order.Share{Turn: c.rank.Turn}
		w.require(!fitsOn(w.belowCeilings(g, &c, w.mayBeKept(g))), "no lost wake-up: %v fits outside its guarantee and sleeps", g.key)
	} else if w.isToldOfCeiling(g) && fitsOn(allNodes) {
		w.reached[ceilings]++
	}
}

// checkAgeing is for a gang that sleeps. others are the holds in its way.
func (w *world) checkAgeing(g *modelGang, c *claim, others []*hold.Hold) {
	own := w.holds(func(h *hold.Hold) bool { return h.Owner.Ref == g.key })
	open := w.openNodes(c.all(), w.fenceOf(g), others)
	// It need not see a gang that ages on nodes which are closed to it.
	unreserved := w.unreserved(g)
	mayBeOpen := w.openNodes(c.all(), w.fenceOf(g), slices.DeleteFunc(slices.Clone(others), func(h *hold.Hold) bool { return !unreserved[nodeIndex(h.Node())] }))
	// A gang that has had room on a node does not see what an equal holds there.
	seesAll := !slices.ContainsFunc(own, func(h *hold.Hold) bool { return !byPlan(h) })
	for _, h := range own {
		if isAgeing(h) && seesAll {
			w.require(mayBeOpen[nodeIndex(h.Node())] || w.isForMinResources(h), "one ages in a pool: %v does behind another", g.key)
			if slices.ContainsFunc(others, isAgeing) {
				w.reached[sideBySide]++
			}
		}
	}
	// A member that takes its placeholder's room wakes nobody. The model does not know where the real planner ages for minResources.
	if slices.ContainsFunc(others, isPlaceholder) || w.real != nil && c.minResources > 0 {
		return
	}
	surelyEnds := func(p *seenPod) bool { return w.surelyWaitsFor(g, p) }
	if w.overdue(g, c) && w.lastTick.Equal(w.now) && !w.mayBePaused(g) && c.fits(w.roomWithout(surelyEnds, others).only(open).only(w.surelyOpen(g, c)).only(unreserved)) {
		w.require(len(own) > 0, "no starvation: %v is overdue and holds nothing", g.key)
	}
}

// isForMinResources reports whether h is for no member and no placeholder. Such room can be on a node that suits none of them.
func (w *world) isForMinResources(h *hold.Hold) bool {
	return w.byUID[h.Pod.UID] == nil && h.Pod.Labels[schedulingv1alpha1.PodGroupLabel] == ""
}

// surelyWaitsFor reports whether g has to expect that p ends.
func (w *world) surelyWaitsFor(g *modelGang, p *seenPod) bool {
	bothBroken := p.group != none && !g.brokenSince.IsZero() && !w.gangOf[p.group].brokenSince.IsZero()
	return !w.runsIn(p, g.key) && !p.service && !p.leaving && !bothBroken && !w.state.GivesUpOn(g.key, p.obj.UID)
}

func (w *world) checkNotice(p *seenPod, n report.Notice) {
	w.require(p.waits(), "marks: pod %d does not wait", p.id)
	w.require(n.Status.Reason != corev1.PodReasonUnschedulable || n.Status.Node == "" && w.demand(w.gangOf[p.group]).complete,
		"marks: pod %d is called unschedulable, but has room or an incomplete gang", p.id)
	w.require(n.Event.Reason == "" || n.Event.Reason != p.event, "marks: pod %d is told the same twice", p.id)
}

// hasRoomAsMarked reports whether room is held for p where its mark says.
func (w *world) hasRoomAsMarked(p *seenPod) bool {
	return len(w.holds(func(h *hold.Hold) bool {
		return h.Pod.UID == p.obj.UID && w.seen.capacity[nodeIndex(h.Node())] >= p.size &&
			(h.Purpose == hold.Preemption && h.Node() == p.mark.Node || isBind(h) && p.mark.Node == "")
	})) > 0
}

// checkMarks is for when everything has been said.
func (w *world) checkMarks() {
	for _, p := range w.pods {
		if p.group == none || !p.waits() {
			continue
		}
		w.require(p.event != "" || p.mark.Reason != "", "marks: pod %d waits in silence", p.id)
		unschedulable := p.mark.Reason == corev1.PodReasonUnschedulable
		if !w.demand(w.gangOf[p.group]).complete {
			w.require(!unschedulable && p.mark.Node == "", "marks: pod %d of an incomplete gang says %v", p.id, p.mark)
			continue
		}
		if p.mark.Reason == schedulingv1alpha1.ReasonRunLimitReached {
			w.require(w.isBarred(w.gangOf[p.group]), "marks: pod %d is told of a limit that does not keep it waiting", p.id)
			continue
		}
		if w.checkCeilingMark(p); p.mark.Reason == schedulingv1alpha1.ReasonExceedsTeamMax {
			continue
		}
		w.require(unschedulable && p.mark.Node == "" || p.mark.Reason == schedulingv1alpha1.ReasonReserving && w.hasRoomAsMarked(p),
			"marks: pod %d has no room and says %v", p.id, p.mark)
	}
}
