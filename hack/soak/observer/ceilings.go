package observer

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

const reasonExceedsTeamMax = "ExceedsTeamMax"

// isAtCeiling reports whether the pods that g's team runs surely leave it no room under the max.
func (w *world) isAtCeiling(g *gang) bool {
	e := w.soleEntry(g)
	if e == nil {
		return false
	}
	used := w.leastOn(e, g, active) + w.sumOverMates(g, func(mate *gang) int64 { return w.leastOn(e, mate, active) })
	return used+g.gpus(g.fewest()) > e.max
}

// fullNodes returns a test for the nodes whose ceiling may have no room for n more members of g.
// claims returns how many members another gang of its team may have a claim to, beyond those on nodes.
func (w *world) fullNodes(g *gang, n int, claims func(mate *gang) int) func(*node) bool {
	return func(candidate *node) bool {
		e := g.team.entryOn(candidate)
		return e != nil && w.mostOn(e, g)+g.gpus(n)+w.sumOverMates(g, func(mate *gang) int64 {
			return w.mostOn(e, mate) + mate.gpus(claims(mate))
		}) > e.max
	}
}

func noClaims(*gang) int { return 0 }

// underCeiling adds to s that g stays off the nodes whose ceiling may have no room for n more of its members.
// Room under a ceiling may be held for another gang, or kept by one that cannot start now.
func (w *world) underCeiling(g *gang, n int, s supposing, now time.Time) supposing {
	return s.closing(w.fullNodes(g, n, func(mate *gang) int {
		ranks := mate.next()
		couldStart := ranks != nil && w.quotaAllows(mate, mate.absent(), notEnded) &&
			w.fits(mate, ranks, supposing{closed: w.fullNodes(mate, mate.lacking(), noClaims)}.closing(w.mayBeClosed(mate, now, now)))
		if w.mayHoldFirmly(mate, now) || mate.has(waits) && !couldStart && !w.neverFits(mate) {
			return mate.lacking()
		}
		return 0
	}))
}

// mayMeetCeiling is false if the ceilings of g's team have room for all that it runs and waits for.
func (w *world) mayMeetCeiling(g *gang) bool {
	return slices.ContainsFunc(w.nodes, w.fullNodes(g, g.lacking(), (*gang).lacking))
}

// neverFits is true of a gang that has no member on a node, and is too large for its pool or for its Team's max.
func (w *world) neverFits(g *gang) bool {
	e := w.soleEntry(g)
	return !g.has(active) && (!w.fits(g, g.ranks(g.fewest(), live), emptyPool) || e != nil && g.gpus(g.fewest()) > e.max)
}

// passesMax is about a bind after which a team's pods have more than its max. Room that was held before the max was lowered may be taken.
func (r *Record) passesMax(l *life) string {
	now := r.worldOfBind(l)
	g := now.gang(l.workload)
	from := l.bound
	mayHaveHeld := l.bound.Sub(g.lastDeparture) < 2*MaxHold || g.later > 0 || slices.ContainsFunc(r.livesOf(""), func(victim *life) bool {
		return victim.evicted() && victim.left.Before(l.bound) && l.bound.Sub(victim.left) < MaxHold
	})
	if mayHaveHeld {
		from = r.livesOf(l.workload)[0].pod.CreationTimestamp.Time
	}
	// No workload is submitted before the status of the first Teams shows that the scheduler knows them.
	from = latest(from.Add(-r.outages.lagAt(from)), r.firstPod)
	var detail string
	for _, then := range r.between(from, l.bound.Add(watchSkew)) {
		t := then.teamOf(g.namespace)
		e := t.entryOn(then.node(l.pod.Spec.NodeName))
		var used int64
		for _, mate := range now.gangs {
			if then.teamOf(mate.namespace).name == t.name {
				used += mate.gpus(mate.count(func(pod *corev1.Pod) bool { return occupies(pod) && t.entryOn(then.node(pod.Spec.NodeName)) == e }))
			}
		}
		if e == nil || used <= e.max {
			return ""
		}
		detail = fmt.Sprintf("which gave Team %s %d GPUs with a max of %d", t.name, used, e.max)
	}
	return detail
}

// waitsAs returns a test for the pods that wait, and say so with a reason.
func waitsAs(reason string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool {
		_, scheduled := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled)
		return waits(pod) && scheduled != nil && scheduled.Reason == reason
	}
}

// isUnschedulableAtCeiling is about a pod for which an autoscaler would add a node that it could not use.
func isUnschedulableAtCeiling(w *world, g *gang, now time.Time) string {
	if g.next() == nil || !w.isAtCeiling(g) || w.mayHoldFirmly(g, now) || !g.has(waitsAs(corev1.PodReasonUnschedulable)) {
		return ""
	}
	// A gang that is too large for the nodes of an entry may be helped by new ones that count for no entry, or for another.
	if !w.soleEntry(g).selector.Empty() && !w.fitsEmptyPool(g) {
		return ""
	}
	return "its Team's max had no room for it, and a pod of it was Unschedulable"
}

// isWronglyToldOfCeiling is about a pod that hides from autoscalers for no reason.
func isWronglyToldOfCeiling(w *world, g *gang, _ time.Time) string {
	if g.next() == nil || w.mayMeetCeiling(g) || !g.has(waitsAs(reasonExceedsTeamMax)) {
		return ""
	}
	return "no max was in its way, and a pod of it said " + reasonExceedsTeamMax
}
