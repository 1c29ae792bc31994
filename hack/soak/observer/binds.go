package observer

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// judgeBind applies the rules that a bind can break. A bind is right if any world that Lockstep may have seen makes it so.
func (r *Record) judgeBind(l *life) []Finding {
	var found []Finding
	for _, rule := range []struct {
		rule  Rule
		check func(*life) string
	}{
		{Overcommitted, r.overcommits},
		{PastMax, r.passesMax},
		{StartedInPart, r.startsInPart},
		{StartedInPart, r.startsPartOfSegment},
		{TopologyBroken, r.breaksTopology},
		{InTheWay, r.isInTheWay},
		{WrongLimit, r.hasWrongLimit},
		{OutlastsRun, r.outlastsItsRun},
	} {
		if detail := rule.check(l); detail != "" {
			found = append(found, newFinding(rule.rule, l.workload, l.bound, "%s was bound to %s, %s", l.pod.Name, l.pod.Spec.NodeName, detail))
		}
	}
	return slices.Concat(found, r.judgeOvertaking(l), r.judgeRepairRoom(l))
}

// worldOfBind has the pods that were there together with a pod that has just been bound, since pods arrive on one watch and in order.
// Only an outage breaks that watch. The pods are then listed again, in any order.
func (r *Record) worldOfBind(l *life) *world {
	if !r.outages.calm(l.bound, l.bound) {
		return r.worldAt(l.bound.Add(watchSkew))
	}
	return r.worldAt(l.bound)
}

func (r *Record) overcommits(l *life) string {
	w := r.worldOfBind(l)
	n := w.node(l.pod.Spec.NodeName)
	if n == nil {
		return ""
	}
	if free := w.free(n, supposing{mended: true}); free.gpus < 0 || free.cpus < 0 {
		return "which had too little room"
	}
	return ""
}

// startsInPart is about the first bind of a run: the minimum must exist or have placeholders, and fit the free room and the quota.
func (r *Record) startsInPart(l *life) string {
	minimum := r.smallestMinimum(l.workload, l.bound)
	couldStart := func(w *world) bool {
		g := w.gang(l.workload)
		absent := max(minimum-g.count(live), 0)
		withoutOwn := supposing{gone: func(owner *gang, _ *corev1.Pod) bool { return owner == g }}
		return g.has(live) && absent <= g.later && w.quotaAllows(g, absent, live) && w.fits(g, g.ranks(minimum, live), withoutOwn)
	}
	if minimum <= 1 || r.followsOthers(l, func(*life) bool { return true }) || slices.ContainsFunc(r.around(l.bound), couldStart) {
		return ""
	}
	return "though its minimum lacked members, room or quota"
}

// startsPartOfSegment is about the first bind of a segment: its rack must have room for all of it.
func (r *Record) startsPartOfSegment(l *life) string {
	g := r.worldAt(l.bound).gang(l.workload)
	segment := g.segmentOf(g.rankOf(l.pod))
	inSegment := func(pod *corev1.Pod) bool { return g.segmentOf(g.rankOf(pod)) == segment }
	if g.Segments == nil || g.completed > 0 || r.followsOthers(l, func(other *life) bool { return inSegment(other.pod) }) {
		return ""
	}
	minimum := r.smallestMinimum(l.workload, l.bound)
	hadRoom := func(w *world) bool {
		then := w.gang(l.workload)
		ranks := then.ranks(minimum, live)
		size := len(slices.DeleteFunc(ranks, func(rank int) bool { return g.segmentOf(rank) != segment }))
		withoutOwn := supposing{gone: func(owner *gang, pod *corev1.Pod) bool { return owner == then && inSegment(pod) }}
		n := w.node(l.pod.Spec.NodeName)
		return then.has(live) && (n == nil || w.slots(then, withoutOwn)[n.rack] >= size)
	}
	if slices.ContainsFunc(r.around(l.bound), hadRoom) {
		return ""
	}
	return "in a rack that had no room for the rest of its segment"
}

// companions returns the members that Lockstep may have taken to be bound when it bound this one.
func (r *Record) companions(l *life) []*life {
	return slices.DeleteFunc(r.livesOf(l.workload), func(other *life) bool {
		cameFirst := !other.bound.IsZero() && other.bound.Before(l.bound)
		stillThere := other.left.IsZero() || l.bound.Sub(other.left) < r.outages.lagAt(l.bound)
		return !cameFirst || !stillThere
	})
}

// followsOthers reports whether Lockstep may have known of another bound member when it bound this one.
func (r *Record) followsOthers(l *life, counts func(*life) bool) bool {
	return slices.ContainsFunc(r.companions(l), counts)
}

// breaksTopology compares a member's rack with those of the others of its gang or segment. A new revision of a Deployment may take another.
func (r *Record) breaksTopology(l *life) string {
	g := r.worldAt(l.bound).gang(l.workload)
	if g.Required == "" && g.Segments == nil {
		return ""
	}
	var others []string
	for _, pod := range g.pods {
		sameGang := g.kind != kindDeployment || controllerOf(pod) == controllerOf(l.pod)
		if !active(pod) || !sameGang || g.segmentOf(g.rankOf(pod)) != g.segmentOf(g.rankOf(l.pod)) {
			continue
		}
		excused := func(w *world) bool {
			own := w.node(l.pod.Spec.NodeName)
			theirs := w.node(pod.Spec.NodeName)
			return own == nil || theirs == nil || own.rack == theirs.rack || w.gang(l.workload).undefined
		}
		// A member whose node was deleted for a while may have been left behind then.
		if !slices.ContainsFunc(r.between(r.lives[pod.UID].bound.Add(-calmLag), l.bound.Add(watchSkew)), excused) {
			others = append(others, pod.Name)
		}
	}
	if others == nil {
		return ""
	}
	return "in another rack than " + strings.Join(others, ", ")
}

// judgeOvertaking finds the gang that a bind has starved. That gang was the first in the order and had aged, for less than its
// patience. The pod came later or was not promoted, it gave no end, and the gang cannot start unless it or a service leaves.
func (r *Record) judgeOvertaking(l *life) []Finding {
	now := r.worldAt(l.bound)
	latecomer := now.gang(l.workload)
	if latecomer.hasEndOf(l.pod) || r.followsOthers(l, func(*life) bool { return true }) {
		return nil
	}
	var found []Finding
	for _, g := range now.others(latecomer) {
		aged := g.agedAt()
		holds := g.reserveAfter() >= 0 && l.bound.Sub(aged) > calmLag && l.bound.Sub(aged) < MaxHold-calmLag
		cameLater := g.isSurelyPromoted() || r.livesOf(l.workload)[0].pod.CreationTimestamp.After(g.waitingSince.Add(watchSkew))
		if g.waitingSince.IsZero() || !holds || !cameLater || latecomer.priority != g.priority || !r.outages.calm(g.waitingSince, l.bound) {
			continue
		}
		heldThroughout := !slices.ContainsFunc(r.between(aged, l.bound.Add(-time.Nanosecond)), func(w *world) bool { return !w.agesFirst(g.name) })
		allButLatecomer := supposing{gone: func(owner *gang, pod *corev1.Pod) bool { return owner != latecomer && g.outlasts(owner, pod) }}
		if heldThroughout && !now.fits(g, g.next(), allButLatecomer) {
			found = append(found, newFinding(Overtaken, g.name, l.bound, "%s was behind it, and took room that it needs", l.pod.Name))
		}
	}
	return found
}

// agedAt returns by when a gang that waits has begun to age. A promoted one need not wait for that.
func (g *gang) agedAt() time.Time {
	if g.isSurelyPromoted() {
		return latest(g.waitingSince, g.promotedAt().Add(time.Second))
	}
	return g.waitingSince.Add(g.reserveAfter())
}

// agesFirst reports whether a gang is surely the one that ages in its pool.
func (w *world) agesFirst(name string) bool {
	g := w.gang(name)
	rival := func(other *gang) bool { return other.has(waits) && (w.mayBeWithin(other) || other.mayHoldBefore(g)) }
	// A gang within its guarantee lends its room to those that it could reclaim.
	overAndUncapped := !w.mayBeWithin(g) && !w.mayMeetCeiling(g)
	unguaranteed := func(owner *gang, pod *corev1.Pod) bool {
		return g.outlasts(owner, pod) && (!owner.isService() || !w.mayBeWithin(owner))
	}
	_, limited := w.quotas[g.namespace]
	simple := g.Mode == "" && !g.updating && !limited && g.schedulerStatus().Pauses == 0
	unreserved := !slices.ContainsFunc(w.nodes, w.mayComeToClose(g, w.at))
	return simple && overAndUncapped && unreserved && !slices.ContainsFunc(w.others(g), rival) && w.fits(g, g.next(), supposing{gone: unguaranteed})
}

// mayHoldBefore is true of a gang that waits, and may be ahead of other or have begun to hold room first.
func (g *gang) mayHoldBefore(other *gang) bool {
	ahead := g.priority > other.priority || !g.lastBind.IsZero() || g.mayBePromoted()
	earlier := g.waitingSince.Before(other.waitingSince.Add(watchSkew))
	// A later gang with an earlier turn keeps the room that it has begun to hold.
	agesFirst := g.reserveAfter() >= 0 && g.waitingSince.Add(g.reserveAfter()).Before(other.waitingSince.Add(other.reserveAfter()+watchSkew))
	byTurn := !other.isSurelyPromoted() && (earlier || agesFirst)
	return (ahead || byTurn || g.Mode == schedulingv1alpha1.ModeNonStrict) && (!g.waitingSince.IsZero() || g.has(active))
}

// judgeRepairRoom finds the gangs whose room a bind has taken while it should have been held for a replacement.
func (r *Record) judgeRepairRoom(l *life) []Finding {
	now := r.worldAt(l.bound)
	n := now.node(l.pod.Spec.NodeName)
	var found []Finding
	for _, lost := range r.livesOf("") {
		g := now.gang(lost.workload)
		if n == nil || lost.workload == l.workload || lost.pod.Spec.NodeName != n.name || now.free(n, supposing{}).holds(g.request) > 0 {
			continue
		}
		if r.holdsForRepair(lost, l.bound) {
			found = append(found, newFinding(RoomLost, g.name, l.bound, "%s took the room of %s, %s after its loss",
				l.pod.Name, lost.pod.Name, l.bound.Sub(lost.left).Round(time.Second)))
		}
	}
	return found
}

// holdsForRepair reports whether a lost member's room is surely held at some time, against all that are in the pool.
func (r *Record) holdsForRepair(lost *life, at time.Time) bool {
	if !lost.isLoss() || lost.evicted() || at.Before(lost.gone) || !r.outages.calm(lost.bound, at) || r.borrowed(lost.workload) {
		return false
	}
	before := r.worldAt(lost.left.Add(-calmLag)).gang(lost.workload)
	_, limited := r.now().quotas[before.namespace]
	expiry := earliest(r.replacementPossible(lost).Add(Repair), lost.left.Add(MaxHold))
	if before.kind == kindPod || before.short() > 0 || limited || expiry.Sub(at) < watchSkew {
		return false
	}
	stillShort := r.worldAt(at).gang(lost.workload).short() > 0 && r.worldAt(lost.left).gang(lost.workload).broken()
	return stillShort && !slices.ContainsFunc(r.between(lost.left.Add(-calmLag), at.Add(watchSkew)), func(w *world) bool {
		return r.mayEndRepair(w, lost, before) || w.isReservedAgainst(before, w.node(lost.pod.Spec.NodeName), lost.left, at)
	})
}

// mayEndRepair reports whether something has happened since a loss that could have ended the hold for it.
func (r *Record) mayEndRepair(w *world, lost *life, before *gang) bool {
	g := w.gang(lost.workload)
	n := w.node(lost.pod.Spec.NodeName)
	within := r.runsWithin(w, g, w.at)
	outranked := slices.ContainsFunc(w.others(g), func(other *gang) bool {
		outranks := other.priority > g.priority || w.mayBeWithin(other)
		if within {
			outranks = other.priority > g.priority && other.sharesTeamWith(g)
		}
		return outranks && (other.has(waits) || other.absent() > 0 || other.lastBind.After(lost.left))
	})
	gangChanged := g.demand != before.demand || g.updating || g.lastBind.After(lost.left)
	reachedLimit := g.has(ranOutOfTime)
	return outranked || gangChanged || reachedLimit || n == nil || !n.inService || n.allocatable != n.size
}
