package observer

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// The API shows neither the holds that count as a team's use nor the order inside a team.
// So a gang is surely within its guarantee, surely over it, or may be either.

// mayBeWithin is false of a gang that is surely over its guarantee.
func (w *world) mayBeWithin(g *gang) bool {
	if g.has(active) && len(g.team.entries) > 1 {
		// A gang that runs may have grown into the nodes of several entries.
		return slices.ContainsFunc(g.team.entries, func(e *entry) bool { return e.guaranteed > 0 })
	}
	return slices.ContainsFunc(g.team.entries, func(e *entry) bool { return w.mayBeWithinEntry(g, e) })
}

// mayBeWithinEntry reports whether g fits an entry's guarantee, beside what its team has run since before g began to wait.
func (w *world) mayBeWithinEntry(g *gang, e *entry) bool {
	if g.has(active) {
		return g.gpus(max(min(g.count(active), g.toStart()-g.completed), 1)) <= e.guaranteed
	}
	since := g.firstWaitingPod()
	// Room that is held since its last run keeps the guarantee that the run had.
	mayHaveRun := since.Sub(g.lastDeparture) < MaxHold
	taken := w.sumOverMates(g, func(mate *gang) int64 {
		if mayHaveRun || mate.priority < g.priority || !mate.lastBind.Before(since) {
			return 0
		}
		return w.leastOn(e, mate, active)
	})
	return taken+g.gpus(g.fewest()) <= e.guaranteed
}

// mayStayWithin is false of a gang that would be over its guarantee with one more member.
func (g *gang) mayStayWithin() bool {
	var guaranteed int64
	for _, e := range g.team.entries {
		guaranteed += e.guaranteed
	}
	return g.gpus(min(g.count(active), max(g.toStart()-1, 0))+1) <= guaranteed
}

// runsWithin reports whether all that g runs is surely within its guarantee.
func (r *Record) runsWithin(w *world, g *gang, now time.Time) bool {
	outside := func(pod *corev1.Pod) bool { return active(pod) && g.team.entryOn(w.node(pod.Spec.NodeName)) == nil }
	if !g.has(active) || g.has(outside) || g.undefined || g.short() > 0 && w.mayBeFenced(g) {
		return false
	}
	fits := func(e *entry) bool {
		own := w.leastOn(e, g, active)
		return own == 0 || own+g.gpus(g.short())+w.sumOverMates(g, func(mate *gang) int64 {
			switch {
			case mate.priority < g.priority:
				return 0
			case w.mayHoldFirmly(mate, now):
				return w.mostOn(e, mate) + mate.gpus(mate.lacking())
			}
			return w.mostOn(e, mate)
		}) <= e.guaranteed
	}
	// A borrower gets no guarantee that it did not start with.
	return !slices.ContainsFunc(g.team.entries, func(e *entry) bool { return !fits(e) }) && !r.borrowed(g.name)
}

// waitsWithin returns the entry within which a gang that lacks members surely is, or nil.
func (r *Record) waitsWithin(w *world, g *gang, now time.Time) *entry {
	// It gets the first entry that has room for it.
	i := slices.IndexFunc(g.team.entries, func(e *entry) bool { return w.mayBeWithinEntry(g, e) })
	if i < 0 || !w.minimumWaits(g) || g.has(active) && !r.runsWithin(w, g, now) {
		return nil
	}
	e := g.team.entries[i]
	taken := w.sumOverMates(g, func(mate *gang) int64 {
		// One that could never run within the entry is skipped.
		skipped := !mate.has(active) && (mate.gpus(mate.fewest()) > e.guaranteed || w.neverFits(mate))
		switch {
		case mate.priority < g.priority:
			return 0
		case skipped && !w.mayHoldFirmly(mate, now):
			return w.mostOn(e, mate)
		}
		return w.mostOn(e, mate) + mate.gpus(mate.lacking())
	})
	onItsNodes := supposing{gone: emptyPool.gone, closed: g.team.outside(e)}.closing(w.mayComeToClose(g, now))
	if taken+w.mostOn(e, g)+g.gpus(g.short()) > e.guaranteed || !w.fits(g, g.ranks(g.minimum, live), onItsNodes) {
		return nil
	}
	return e
}

// minimumWaits is true of a gang whose minimum lacks nothing but room. One whose quota refuses its placeholders is over its guarantee.
func (w *world) minimumWaits(g *gang) bool {
	return g.next() != nil && g.short() > 0 && !g.updating && w.quotaAllows(g, g.absent(), notEnded)
}

// isWithinEverywhere reports whether a gang that lacks members is surely within its guarantee, on any node of the pool.
func (r *Record) isWithinEverywhere(w *world, g *gang, now time.Time) bool {
	return !w.mayBeFenced(g) && r.waitsWithin(w, g, now) != nil
}

// runsOver reports whether a bound pod is surely over its guarantee, or its group says so.
func (w *world) runsOver(g *gang, pod *corev1.Pod) bool {
	before := g.count(func(other *corev1.Pod) bool { return active(other) && indexOf(other) < indexOf(pod) })
	isSurplus := g.kind == kindHandWritten && !g.undefined && g.gangGroup == nil && before >= g.minimum
	return isSurplus || !w.mayBeWithin(g) || g.schedulerStatus().Guarantee == schedulingv1alpha1.GuaranteeOver
}

// mayGoFirst reports whether other may be before g in the order, or its equal.
func (r *Record) mayGoFirst(w *world, other, g *gang, now time.Time) bool {
	switch within := r.isWithinEverywhere(w, g, now); {
	case !w.mayBeWithin(other):
		return !within && other.priority >= g.priority
	case within && other.sharesTeamWith(g):
		return other.priority >= g.priority
	}
	return true
}

// waitsToReclaim is about a gang within its guarantee that has waited its time, and would fit without the work that is over one.
func (r *Record) waitsToReclaim(w *world, g *gang, now time.Time) string {
	if !g.reclaims() || !w.mustEvict(g, now) || now.Sub(g.waitingSince) < g.team.reclaimAfter {
		return ""
	}
	e := r.waitsWithin(w, g, now)
	over := func(owner *gang, pod *corev1.Pod) bool { return owner != g && w.runsOver(owner, pod) }
	if e == nil || !w.couldGoOn(g, supposing{gone: over, closed: g.team.outside(e)}, now) || r.heldAgainst(w, g, now) {
		return ""
	}
	return fmt.Sprintf("it was within the guarantee of Team %s, and only work that was over one was in its way", g.team.name)
}

func (g *gang) reclaims() bool { return g.preempts && g.team.reclaimAfter >= 0 }

// hasWrongGuarantee compares what a group says of its guarantee with what is sure.
func (r *Record) hasWrongGuarantee(w *world, g *gang, now time.Time) string {
	switch said := g.schedulerStatus().Guarantee; {
	case g.undefined || g.updating || !g.has(active) && g.next() == nil:
	case said == schedulingv1alpha1.GuaranteeWithin && !w.mayBeWithin(g):
		return "it was over its guarantee, and said Within"
	case said == schedulingv1alpha1.GuaranteeOver && (r.runsWithin(w, g, now) || r.waitsWithin(w, g, now) != nil):
		return "it was within its guarantee, and said Over"
	}
	return ""
}

// wasGuaranteed reports whether a victim was within its guarantee in all that Lockstep could have seen.
func (r *Record) wasGuaranteed(victim *life) bool {
	seen := false
	for _, w := range r.around(victim.left) {
		g := w.gang(victim.workload)
		// The gang's own eviction changes nothing, but a Team's edit may reach the observer after that.
		if w.at.After(victim.left.Add(-watchSkew)) && g.count(active) < g.toStart() && seen {
			if !w.hasTeamsOf(r.worldAt(victim.left.Add(-watchSkew))) {
				return false
			}
			continue
		}
		if !g.has(active) {
			continue
		}
		if g.mayHaveSurplus() || !r.runsWithin(w, g, w.at) {
			return false
		}
		seen = true
	}
	return seen
}

// judgeGuarantee is about a victim that was within its guarantee. Only a higher priority that is within the same one may evict that.
func (r *Record) judgeGuarantee(victim *life) []Finding {
	if victim.cause != causePreempted && victim.cause != causeReclaimed || !r.wasGuaranteed(victim) {
		return nil
	}
	for _, w := range r.around(victim.left) {
		g := w.gang(victim.workload)
		if victim.cause == causePreempted && slices.ContainsFunc(w.others(g), func(mate *gang) bool {
			return mate.sharesTeamWith(g) && mate.has(waits) && mate.priority > g.priority && w.mayBeWithin(mate)
		}) {
			return nil
		}
	}
	return victim.finding(GuaranteeBroken, victim.workload, "though it was within its Team's guarantee")
}

// waitedToReclaim reports whether some pod of a gang had waited for its Team's reclaimAfterSeconds when the victim left.
func (r *Record) waitedToReclaim(name string, victim *life) bool {
	return slices.ContainsFunc(r.around(victim.left), func(w *world) bool {
		g := w.gang(name)
		return g.reclaims() && g.has(waits) && victim.left.Sub(g.firstWaitingPod()) >= g.team.reclaimAfter
	})
}
