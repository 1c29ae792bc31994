package queue_test

// The run limits of Teams, and promotions.

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/runlimit"
)

// setsLimits is false for nil.
func (t *toyTeam) setsLimits() bool { return t != nil && t.defaultRun+t.maxRun > 0 }

// shortest returns the shortest of some limits, where 0 is none.
func shortest(limits ...time.Duration) time.Duration {
	limits = slices.DeleteFunc(limits, func(limit time.Duration) bool { return limit == 0 })
	if len(limits) == 0 {
		return 0
	}
	return slices.Min(limits)
}

// followLimits is for a change that may give gangs other lengths, and so other turns. Those decide among the gangs that hold room since the same time.
func (w *world) followLimits() {
	w.forgetTurns()
	for _, g := range w.gangs {
		g.holding = nil
	}
}

// impose gives a stored pod the limit of its Team, as the scheduler does before the bind.
func (w *world) impose(p *toyPod, limit runlimit.Limit) {
	if limit.Length == 0 {
		return
	}
	w.require(p.limit == 0 || limit.Length <= p.limit, "limits: that of pod %d is raised, which the API server refuses", p.id)
	if p.limitedBy == "" {
		p.askedLimit = p.limit
	}
	p.limit = limit.Length
	p.limitedBy = limit.Team
	w.write(p)
}

// ownLimit is the limit that p's user has given it.
func (p *toyPod) ownLimit() time.Duration {
	if p.limitedBy != "" {
		return p.askedLimit
	}
	return p.limit
}

func (p *toyPod) isSpared() bool { return p.service && p.owner != "" && p.ownLimit() == 0 }

// hasTeamLimit is also true of a member whose limit has yet to show.
func (p *seenPod) hasTeamLimit() bool { return p.limitedBy != "" || p.occupies() && p.given.Length > 0 }

// mayGetLimit is false if the pending members of g surely keep the limits that their users have given them.
func (w *world) mayGetLimit(g *modelGang) bool {
	return w.hasLimits && (w.teamOf(g.key.Namespace).setsLimits() || w.has(g, (*seenPod).hasTeamLimit))
}

// mayEndFirst is true of a gang whose run may reach its limit before a victim has gone.
func (w *world) mayEndFirst(g *modelGang, c *claim) bool { return c.runs && w.mayGetLimit(g) }

// runEnds returns the last end among the members that run under a Team's limit, or zero.
func (w *world) runEnds(g *modelGang) (end time.Time) {
	for _, i := range g.groups {
		for _, p := range w.members(i, func(p *seenPod) bool { return p.occupies() && p.hasTeamLimit() }) {
			end = later(end, cmp.Or(p.boundAt, w.now).Add(cmp.Or(p.given.Length, p.limit)))
		}
	}
	return end
}

// isBarred is the queue's word that its Team's limit keeps a gang from starting members. That takes a run which is ending, or several that have ended so.
func (w *world) isBarred(g *modelGang) bool {
	if !w.hasLimits || !w.state.IsBarred(g.key, w.now) {
		return false
	}
	soon := w.now.Add(time.Minute + time.Second)
	t := w.teamOf(g.key.Namespace)
	isEnding := func(p *seenPod) bool {
		// The queue may count from the release, if the bind had not shown when it last looked.
		start := cmp.Or(p.releasedAt, p.boundAt)
		if p.hasTeamLimit() {
			return p.occupies() && start.Add(cmp.Or(p.given.Length, p.limit)).Before(soon)
		}
		return p.occupies() && t.setsLimits() && t.maxRun > 0 && start.Add(t.maxRun).Before(soon)
	}
	w.require(w.has(g, isEnding) || w.endsAtLimit >= 7, "limits: %v is kept from starting, though its run has time left", g.key)
	w.reached[barredGangs]++
	return true
}

// checkLimits is for a commit of a gang that has not changed since its plan.
func (w *world) checkLimits(t *toyAttempt) {
	g := w.gang(t.Gang.Ref)
	team := w.teamOf(g.key.Namespace)
	runs := w.has(g, (*seenPod).occupies)
	hasSuccess := slices.ContainsFunc(g.groups, func(i int) bool { return w.count(i, (*seenPod).succeeded)+w.cleanedUp[i] > 0 })
	ends := w.runEnds(g)
	var byDefault []time.Duration
	for _, slot := range t.Members() {
		p := w.byUID[slot.Pod.UID]
		limit := cmp.Or(slot.Limit.Length, p.limit)
		w.require(t.length == 0 || limit > 0 && limit+p.grace() <= t.length, "limits: pod %d may run for longer than the %v that others count on", p.id, t.length)
		switch {
		case p.limitedBy != "":
			// A limit from an earlier attempt cannot be raised.
		case p.isSpared(), !w.mayGetLimit(g):
			w.require(slot.Limit.Length == 0, "limits: pod %d gets one, and nothing calls for it", p.id)
		case !runs && team.setsLimits():
			w.checkFirstLimit(p, limit, team)
			if p.limit == 0 {
				byDefault = append(byDefault, limit)
			}
		case !ends.IsZero() && !hasSuccess:
			w.require(limit > 0 && t.began.Add(limit).Sub(ends) <= time.Second, "a run ends whole: pod %d outlasts it", p.id)
			w.reached[joinedLimits]++
		}
	}
	w.require(len(slices.Compact(byDefault)) <= 1, "a run ends whole: the members of %v get the limits %v", g.key, byDefault)
}

// checkFirstLimit is for a pod that begins a run. The default gives way to a member that has asked for longer.
func (w *world) checkFirstLimit(p *seenPod, limit time.Duration, team *toyTeam) {
	least := shortest(cmp.Or(p.limit, team.defaultRun), team.maxRun)
	most := least
	if p.limit == 0 && p.group != none {
		for _, i := range w.gangOf[p.group].groups {
			for _, other := range w.members(i, (*seenPod).waits) {
				most = max(most, shortest(max(other.limit, least), team.maxRun))
			}
		}
	}
	w.require(least <= limit && limit <= most, "limits: pod %d starts with %v, want %v to %v", p.id, limit, least, most)
	w.reached[teamLimits]++
}

// promote is for a PodGroup that has a pending member.
func (w *world) promote() {
	p, found := some(w, w.api.pods, func(p *toyPod) bool { return p.pending() && p.group != none && w.api.podGroups[p.group] != nil })
	if !found {
		return
	}
	pg := w.api.podGroups[p.group].DeepCopy()
	pg.Status.PromotedAt = new(metav1.NewTime(w.now.Truncate(time.Second)))
	w.api.podGroups[p.group] = pg
	w.logSpec(pg)
}

// promotedAt returns the latest promotion of one of g's PodGroups, or zero.
func (w *world) promotedAt(g *modelGang) (at time.Time) {
	for _, i := range g.groups {
		if pg := w.seen.podGroups[i]; pg != nil && pg.Status.PromotedAt != nil {
			at = later(at, pg.Status.PromotedAt.Time)
		}
	}
	return at
}

// followStart is for a new version of a pod, which may show the bind of a member.
func (w *world) followStart(was, p *seenPod) {
	if was.placed && was.group == p.group && p.runs() && p.counts() {
		w.gangOf[p.group].lastStart = w.gangOf[p.group].pendingStart
	}
}

// ranAfter reports whether this leader has seen a member bound that it released for a start after the given time.
func (p *past) ranAfter(t time.Time) bool { return p.lastStart.After(t) }

// checkPromotion bounds the queue's word, by which the order is judged. A promotion is for the wait in which it was given, or else for the next start.
func (w *world) checkPromotion(t *queue.Attempt, g *modelGang, c *claim) {
	at := w.promotedAt(g)
	isWaiting := !at.IsZero() && t.Key.Standing == order.Waiting
	switch {
	case isWaiting && !t.Key.Since.After(at):
		w.require(t.Key.Promoted == at.Unix(), "promotion: %v has lost it", g.key)
		w.reached[promotions]++
	case !isWaiting, t.Key.Since.Sub(at) >= time.Second && (c.runs || g.ranAfter(at)):
		w.require(t.Key.Promoted == 0, "promotion: %v has one that is not for this start", g.key)
	}
}
