package queue_test

import (
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

// What a gang's past means for its place in the order: a kept age, a raised minimum, a postponement, a pause.

// past is what the model remembers of a gang, for as long as the gang exists.
type past struct {
	// heldSince is when it last began to hold room by plan, and boundedSince when it began to for something other than its age.
	heldSince, boundedSince time.Time
	// periodEnds is the deadline of its holds. Once that has passed, it stays until the gang is released.
	periodEnds time.Time
	// interrupted is when it last lost a member to a failure or an eviction, unless it has been whole since.
	interrupted time.Time
	// waitsSince is the time in the rank of its last attempt.
	waitsSince time.Time
	postponed  bool
	// hasFollowed is set if its groups are or were made from a workload. An age that it took over then outlasts an edit of their labels.
	hasFollowed bool
	// departures are those of its members since some were last released.
	departures []departure
	// firstFailures has, for each node, the times of the failures there that were the first since a release.
	firstFailures [nodes][]time.Time
	// began is no later than the start of its run, and retryAt is when its last plan wanted to be made again.
	began, retryAt time.Time
	// lastStart is when it was last released while no member ran, once one of those members is bound. pendingStart is that time until then.
	lastStart, pendingStart time.Time
	// growsSince is no later than when it began to wait for members on top of the minimum that it has had.
	growsSince time.Time
	// asksForMore is set if its last attempt did not go first although it runs.
	asksForMore bool
	// brokenSince is since when it has run and lacked room for members, or zero.
	brokenSince time.Time
	// robbed is set once another scheduler has bound a pod where it holds room by preemption.
	robbed bool
	// awaitsSince is when it first held room for placeholders, and unusedSince for minResources.
	awaitsSince, unusedSince time.Time
	// inherited is set if that wait began under another leader.
	inherited bool
	// lastRank is the one that it was last seen with. It is zero if the gang has changed since.
	lastRank order.Key
	// leastLoad is the least part of the cluster that its namespace has run while it has waited.
	leastLoad float64
	// holding is nil unless it holds room that yields to whoever goes first.
	holding *holding
	// hasEvicted is set while it can count on the room of its victims.
	hasEvicted bool
	// keepsCeiling is set if its last plan has found it overdue and at its ceiling.
	keepsCeiling bool
}

// mayBePaused is true once a hold period of g could have ended. The model does not know the jitter.
func (w *world) mayBePaused(g *modelGang) bool {
	return !g.periodEnds.IsZero() && !w.now.Before(g.periodEnds)
}

// settled is false for the gang whose attempt is under way. Its changes are looked at when that ends.
func (w *world) settled(g *modelGang) bool { return w.attempt == nil || w.attempt.of != g.past }

// observe brings the past of each gang up to date, after any change.
func (w *world) observe() {
	for _, g := range w.gangs {
		w.observeMinimum(g)
		w.observeHolding(g)
		if !w.settled(g) {
			continue
		}
		runs := w.has(g, (*seenPod).occupies)
		var d demand
		if runs {
			d = w.demand(g)
		}
		whole := w.hasBeenWhole(g) && !slices.ContainsFunc(g.groups, func(i int) bool { return w.started(i) < w.hadMinimum[i] })
		w.observeAbsent(g, d)
		g.robbed = g.robbed && !w.isIdle(g)
		if whole {
			g.interrupted = time.Time{}
			g.forgiveDepartures()
		}
		if runs && d.complete && w.lacksRoom(g, d) {
			g.brokenSince = gang.Earliest(g.brokenSince, w.now)
		} else {
			g.brokenSince = time.Time{}
		}
		for _, i := range g.groups {
			if whole {
				w.brokenAt[i] = 0
				w.lostForGood[i] = false
			}
		}
		if d.grows {
			g.growsSince = gang.Earliest(g.growsSince, w.firstArrival(g))
		} else if whole {
			g.growsSince = time.Time{}
		}
	}
	w.loans = slices.DeleteFunc(w.loans, w.loanIsOver)
	w.observeLoads()
}

// observeMinimum follows the minimum that a gang has had. Members that start on top of it raise it, up to minMember.
func (w *world) observeMinimum(g *modelGang) {
	runs := g.uid != "" && w.has(g, (*seenPod).occupies)
	hasAll := !g.blocked && !slices.ContainsFunc(g.groups, func(i int) bool { return w.started(i) < w.minMember(i) })
	wasWhole := runs && (hasAll || w.hasBeenWhole(g))
	for _, i := range g.groups {
		w.wasWhole[i] = wasWhole
		w.hadMinimum[i] = min(max(w.hadMinimum[i], w.started(i)), w.minMember(i))
		if !wasWhole {
			w.hadMinimum[i] = 0
		}
	}
}

// firstArrival returns when the oldest member came that waits, or that speaks for the gang if none does.
func (w *world) firstArrival(g *modelGang) (first time.Time) {
	waits := w.has(g, (*seenPod).waits)
	for _, i := range g.groups {
		for _, p := range w.members(i, func(p *seenPod) bool { return p.waits() || !waits && p.occupies() }) {
			first = gang.Earliest(first, p.arrival)
		}
	}
	return first
}

func (w *world) minimumRaised(g *modelGang) bool {
	return w.hasBeenWhole(g) && slices.ContainsFunc(g.groups, func(i int) bool { return w.hadMinimum[i] < w.minMember(i) })
}

// restorePast takes in the status that the last leader has left.
func (w *world) restorePast(g *modelGang, status *schedulingv1alpha1.SchedulerStatus) {
	for _, deadline := range []*metav1.Time{status.AgesUntil, status.HoldsUntil, status.GathersUntil} {
		if deadline != nil && (g.periodEnds.IsZero() || deadline.Time.Before(g.periodEnds)) {
			g.periodEnds = deadline.Time
		}
	}
	if status.GathersUntil != nil {
		g.periodEnds = earlier(g.periodEnds, w.now.Add(shortestPeriod))
	}
	if status.PausedUntil != nil {
		g.periodEnds = epoch
	}
	if status.WaitingSince != nil {
		g.interrupted = w.now
	}
	if status.MinimumRaised && w.has(g, (*seenPod).occupies) {
		for _, i := range g.groups {
			w.wasWhole[i] = true
		}
		w.observeMinimum(g)
		if status.WaitingSince != nil {
			g.growsSince = status.WaitingSince.Time
		}
	}
}

// checkKey lets a gang be older than its members only if its last run was cut short, at most an hour before they came.
func (w *world) checkKey(t *queue.Attempt, g *modelGang, c *claim) {
	if !c.runs && !g.interrupted.IsZero() && c.rank.Since.Sub(g.interrupted) <= time.Hour && t.Key.Since.Before(c.rank.Since) {
		c.rank.Since = t.Key.Since
		w.reached[keptAges]++
	}
	if mayHaveAgeOfGrowth(g, c, t.Key.Since) || w.mayHaveAgeFromBeforeSuspension(g, c, t.Key) {
		c.rank.Since = earlier(c.rank.Since, t.Key.Since)
	}
	if c.runs && !c.whole {
		w.checkStanding(t, g, c)
	}
	g.waitsSince = c.rank.Since
	w.require(!precedes(t.Key, c.rank) && !precedes(c.rank, t.Key), "order: %v has the key %v, want %v", t.Gang.Ref, &t.Key, &c.rank)

	head, queued := w.state.Head()
	w.require(!queued || precedes(t.Key, head) || areEquals(t.Key, head) && slices.ContainsFunc(w.gangs, func(other *modelGang) bool {
		return other.uid == types.UID(head.TieBreak) && w.isPostponed(other)
	}), "order: %v goes before a gang that precedes it: %v against %v", t.Gang.Ref, traced(t.Key), traced(head))
}

func mayHaveAgeOfGrowth(g *modelGang, c *claim, since time.Time) bool {
	continuesRun := c.grows || c.retries
	return continuesRun && !g.growsSince.IsZero() && !since.Before(g.growsSince)
}

// mayHaveAgeFromBeforeSuspension is for a gang whose workload has had other groups of the same name.
func (w *world) mayHaveAgeFromBeforeSuspension(g *modelGang, c *claim, key order.Key) bool {
	first := w.firstOfName[g.key]
	return g.hasFollowed && !c.runs && first.past != g.past && !key.Since.Before(gang.Earliest(first.created, first.waitsSince))
}

// checkStanding is for a gang that runs and lacks members.
func (w *world) checkStanding(t *queue.Attempt, g *modelGang, c *claim) {
	if c.grows {
		w.reached[raisedMinimums]++
		return
	}
	if w.minimumRaised(g) {
		w.reached[repairsBeforeGrowth]++
	}
	g.asksForMore = t.Key.Standing == order.Waiting
	w.require(!g.asksForMore || w.mayAskForMore(g), "order: %v has lost its standing, though it asks for no more than it had", t.Gang.Ref)
	c.rank.Standing = w.claim(g).rank.Standing
}

// mayAskForMore bounds who loses the first standing. Scripted tests show who does. Members come in two sizes.
func (w *world) mayAskForMore(g *modelGang) bool {
	isLarge := func(p *seenPod) bool { return p.size > 1 }
	hasMoved := func(p *seenPod) bool { return p.moved }
	raisedSinceLoss := slices.ContainsFunc(g.groups, func(i int) bool { return w.brokenAt[i] > 0 && w.brokenAt[i] < w.minMember(i) })
	lostForGood := slices.ContainsFunc(g.groups, func(i int) bool { return w.lostForGood[i] })
	return lostForGood || raisedSinceLoss || w.has(g, isLarge) || w.has(g, hasMoved)
}

func areEquals(a, b order.Key) bool {
	return isWithin(a) == isWithin(b) && a.Priority == b.Priority && a.Standing == b.Standing && a.Promoted == b.Promoted
}

// isPostponed believes the queue if the wake filters are real, since those can show without a plan that a gang would be postponed.
func (w *world) isPostponed(g *modelGang) bool {
	return g.postponed || w.real != nil && w.state.HasPostponed(g.key)
}

// checkPostponed is for a gang that fits and lets others try first.
func (w *world) checkPostponed(t *toyAttempt) {
	w.logf("  postponed")
	w.reached[postponements]++
	t.of.postponed = true
	w.require(t.Key.Standing == order.Waiting && len(t.Own) == 0 && slices.ContainsFunc(t.AllOthers(), isAgeing),
		"order: %v is postponed, though it passes nobody", t.Gang.Ref)
	// The borrowed room may be that which the gang only holds, for its minResources.
	borrows := slices.ContainsFunc(t.plan, func(slot plan.Slot) bool { return slot.Borrowed })
	length := func(g *modelGang) (d time.Duration) {
		if d = w.limit(g); d == 0 {
			d = math.MaxInt64
		}
		if borrows && g.promise > 0 {
			return min(d, g.promise)
		}
		return d
	}
	own := length(w.gang(t.Gang.Ref))
	w.require(w.faulty || slices.ContainsFunc(w.gangs, func(other *modelGang) bool {
		c := w.claim(other)
		return other.key != t.Gang.Ref && c != nil && areEquals(c.rank, w.keyOf(w.gang(t.Gang.Ref))) && (length(other) < own || w.isPostponed(other))
	}), "order: %v is postponed, though no equal is shorter", t.Gang.Ref)
}

// checkPositions is for when everything has been said.
func (w *world) checkPositions() {
	line := map[*modelGang]modelPlace{}
	for _, g := range w.gangs {
		c := w.claim(g)
		if c != nil && !w.knowsLineOf(g, c) {
			return
		}
		if c != nil && !c.whole && c.fits(w.seen.capacity) && !w.isToldOfCeiling(g) {
			c.rank.Since = g.waitsSince
			usable, selected := w.poolsOf(c)
			line[g] = modelPlace{c.rank, usable, selected}
		}
	}
	for _, g := range w.gangs {
		var least, most, got int32
		if _, waits := line[g]; waits {
			least, most = positionIn(line, g)
		}
		if report := w.api.statuses.reports[g.key]; report.UID == g.uid && len(g.groups) > 0 {
			got = report.Waiting.QueuePosition
		}
		w.require(least <= got && got <= most, "positions: %v is told %d, want %d to %d", g.key, got, least, most)
	}
}

// knowsLineOf is false if a Team or a reservation may keep a gang to some nodes, if its run is ending, and if the real planner may not recognise that it never fits.
func (w *world) knowsLineOf(g *modelGang, c *claim) bool {
	return !w.teamOf(g.key.Namespace).selectsNodes() && w.unreserved(g) == allNodes && !w.isBarred(g) &&
		(w.real == nil || w.isExact(c) && c.fits(w.seen.capacity))
}

// modelPlace is a waiting gang. Its pool has at least the nodes that are usable now, and at most those that its pods select.
type modelPlace struct {
	rank             order.Key
	usable, selected pool
}

func positionIn(line map[*modelGang]modelPlace, g *modelGang) (least, most int32) {
	own := line[g]
	for other, place := range line {
		if precedes(own.rank, place.rank) {
			continue
		}
		if other == g || own.usable&place.usable != 0 {
			least++
		}
		if own.selected&place.selected != 0 {
			most++
		}
	}
	return least, most
}

// poolsOf returns the nodes that c's members could use, and those that they and its spares select. The toy planner tells no pools apart.
func (w *world) poolsOf(c *claim) (usable, selected pool) {
	open := w.openNodes(c.all(), allNodes, nil)
	for node := range nodes {
		if w.real == nil || open[node] {
			usable |= 1 << node
		}
		if w.real == nil || slices.ContainsFunc(append(c.all(), c.spares...), func(p *seenPod) bool { return p.pool.has(node) }) {
			selected |= 1 << node
		}
	}
	return usable, selected
}

// hasEvictedFor reports whether g holds the room of its victims.
func (w *world) hasEvictedFor(g *modelGang) bool {
	return len(w.holds(func(h *hold.Hold) bool { return h.Purpose == hold.Preemption && h.Owner.Ref == g.key })) > 0
}

// hasBindHold reports whether g keeps room for a bind that it will retry.
func (w *world) hasBindHold(g *modelGang) bool {
	return len(w.holds(func(h *hold.Hold) bool { return isBind(h) && h.Owner.Ref == g.key })) > 0
}
