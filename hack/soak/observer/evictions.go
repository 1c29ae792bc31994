package observer

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

const reasonBorrowing = "Borrowing"

func (l *life) finding(rule Rule, subject, detail string) []Finding {
	return []Finding{newFinding(rule, subject, l.left, "%s was evicted as %s, %s", l.pod.Name, l.cause, detail)}
}

// judgeEviction asks who could have evicted a pod, and to what end.
func (r *Record) judgeEviction(victim *life) []Finding {
	claimants := r.claimants(victim, victim.cause)
	switch {
	case claimants == nil && victim.cause == causePreempted && r.claimants(victim, causeOverstayed) != nil:
		return victim.finding(EvictedUntold, victim.workload, "but it had overstayed")
	case claimants == nil:
		return victim.finding(EvictedUnjustly, victim.workload, "and no waiting gang had that right")
	case victim.cause == causeReclaimed:
		return r.judgeReclaim(claimants, victim)
	case !slices.ContainsFunc(claimants, func(name string) bool { return r.gainsRoom(name, victim) }):
		return victim.finding(EvictedInVain, claimants[0], "and that gave no gang its room")
	case victim.cause == causePreempted && len(claimants) == 1:
		return r.judgeChoice(claimants[0], victim)
	}
	return nil
}

// judgeReclaim takes the gangs that may have been within their guarantee. One of them must have waited its time, and gain room.
func (r *Record) judgeReclaim(claimants []string, victim *life) []Finding {
	gaining := slices.DeleteFunc(slices.Clone(claimants), func(name string) bool { return !r.gainsRoom(name, victim) })
	switch {
	case len(gaining) == 0:
		return victim.finding(ReclaimedInVain, claimants[0], "and that gave no gang its room within its guarantee")
	case !slices.ContainsFunc(gaining, func(name string) bool { return r.waitedToReclaim(name, victim) }):
		return victim.finding(ReclaimedEarly, gaining[0], "before a gang that gained by it had waited reclaimAfterSeconds")
	}
	return nil
}

// judgeAftermath asks what an eviction has left of a gang, and whether its workload was told. That takes a moment.
func (r *Record) judgeAftermath(victim *life, end time.Time) []Finding {
	if end.Sub(victim.left) < Grace {
		return nil
	}
	found := r.judgeSurvivors(victim)
	onWorkload := func(event *corev1.Event) bool {
		return event.Reason == victim.cause && slices.Contains([]string{kindJob, kindStatefulSet, kindDeployment}, event.InvolvedObject.Kind)
	}
	hasWorkload := controllerOf(victim.pod) != "" && r.worldAt(victim.left.Add(calmLag)).gang(victim.workload).kind != ""
	if hasWorkload && r.outages.calm(victim.left, victim.left.Add(calmLag)) && !r.hasEvent(victim.workload, onWorkload) {
		found = append(found, victim.finding(EvictedUntold, victim.workload, "and its workload has no Event for that")...)
	}
	return found
}

// claimants returns the waiting gangs that had the right to evict a pod for a cause.
func (r *Record) claimants(victim *life, cause string) []string {
	var names []string
	for _, w := range r.around(victim.left) {
		g := w.gang(victim.workload)
		for _, other := range w.others(g) {
			if other.has(waits) && !slices.Contains(names, other.name) && r.hasRight(w, other, victim, cause) {
				names = append(names, other.name)
			}
		}
	}
	return names
}

func (r *Record) hasRight(w *world, claimant *gang, victim *life, cause string) bool {
	longAgo := r.between(victim.left.Add(-MaxHold-watchSkew), victim.left.Add(-MaxHold+calmLag))
	switch cause {
	case causePreempted:
		return claimant.preempts && claimant.priority > *victim.pod.Spec.Priority
	case causeReclaimed:
		return claimant.reclaims() && w.mayBeWithin(claimant) && claimant.mayStayWithin()
	case causeOverstayed:
		return r.borrowed(victim.workload) && slices.ContainsFunc(r.livesOf(victim.workload), func(l *life) bool { return r.overstays(l, claimant.name, victim.left) })
	case causeDeadlocked:
		return slices.ContainsFunc(longAgo, func(w *world) bool {
			own := w.gang(victim.workload)
			theirs := w.gang(claimant.name)
			return own.has(active) && own.short() > 0 && theirs.has(active) && theirs.short() > 0
		})
	case causeNeverRan:
		wasBound := slices.ContainsFunc(longAgo, func(w *world) bool { return w.gang(victim.workload).has(active) })
		wasReady := slices.ContainsFunc(r.between(victim.left.Add(-MaxHold+calmLag), victim.left.Add(-calmLag)), func(w *world) bool {
			g := w.gang(victim.workload)
			return g.minimum > 0 && g.count(ready) >= g.minimum
		})
		return wasBound && !wasReady
	}
	return false
}

// overstays reports whether a pod started while the lender waited, and was still there past its own promise.
func (r *Record) overstays(l *life, lender string, at time.Time) bool {
	lag := r.outages.lagAt(at)
	leftBefore := !l.left.IsZero() && at.Sub(l.left) > lag
	if l.bound.IsZero() || leftBefore || !slices.ContainsFunc(r.around(l.bound), func(w *world) bool { return w.gang(lender).has(waits) }) {
		return false
	}
	g := r.worldAt(l.bound).gang(l.workload)
	// The API rounds times down to a second.
	ran := at.Sub(l.bound) + time.Second + watchSkew
	pastPromise := g.promise > 0 && ran > g.promise
	pastLimit := l.limit > 0 && ran > l.limit+g.grace+overstayAllowance
	return pastPromise || pastLimit
}

// borrowed reports whether an Event or a lender's status has ever shown a loan to the workload.
func (r *Record) borrowed(workload string) bool {
	isOwn := func(loan schedulingv1alpha1.Loan) bool {
		l := r.lives[loan.Borrower.UID]
		return l != nil && l.workload == workload
	}
	listed := slices.ContainsFunc(r.worlds, func(w *world) bool {
		return slices.ContainsFunc(w.gangs, func(g *gang) bool { return slices.ContainsFunc(g.schedulerStatus().Loans, isOwn) })
	})
	return listed || r.hasEvent(workload, func(event *corev1.Event) bool { return event.Reason == reasonBorrowing })
}

// gainsRoom reports whether a gang had room once the pods had left that were evicted or stopping at about that time.
// It may yet lose that to a fault or a newcomer.
func (r *Record) gainsRoom(name string, victim *life) bool {
	lag := r.outages.lagAt(victim.left)
	leaving := supposing{gone: func(_ *gang, pod *corev1.Pod) bool {
		l := r.lives[pod.UID]
		// Another victim may have ended before it could be marked.
		leftFirst := !l.left.IsZero() && l.left.Before(victim.left)
		return !live(pod) || leftFirst || l.evicted() && l.left.Sub(victim.left) < lag
	}}
	return slices.ContainsFunc(r.around(victim.left), func(w *world) bool {
		g := w.gang(name)
		ranks := g.unbound(g.fewest())
		// A gang may take the room that is held for it past its Team's max.
		capped := w.isAtCeiling(g) && !g.awaitsMembers(w.at)
		if !g.has(waits) || capped || !w.quotaAllows(g, min(len(ranks), g.absent()), live) {
			return false
		}
		open := leaving.closing(w.surelyClosed(g, victim.left.Add(-lag), victim.left))
		if victim.cause != causeReclaimed {
			return w.fits(g, ranks, open)
		}
		return slices.ContainsFunc(g.team.entries, func(e *entry) bool {
			return e.guaranteed > 0 && w.fits(g, ranks, open.closing(g.team.outside(e)))
		})
	})
}

// judgeChoice looks for a gang that should have gone in the place of the victim's whole gang.
// It judges only a pool that has stood still, in which nobody else may hold room.
func (r *Record) judgeChoice(preemptor string, victim *life) []Finding {
	decided := victim.left.Add(-watchSkew)
	w := r.worldAt(decided)
	g := w.gang(preemptor)
	evicted := w.gang(victim.workload)
	moved := slices.ContainsFunc(r.livesOf(""), func(l *life) bool {
		recent := func(at time.Time) bool { return at.After(decided.Add(-calmLag)) && at.Before(victim.left) }
		return recent(l.bound) || !l.evicted() && recent(l.gone)
	})
	if moved || evicted.mayHaveSurplus() || w.mayBeFenced(g) || w.hasPod(stopping) || !r.outages.calm(decided, victim.left) || r.heldAgainst(w, g, decided) {
		return nil
	}
	// The preemptor's own pods may have come in the last second.
	g = r.worldAt(victim.left).gang(preemptor)
	for _, other := range w.others(g) {
		without := supposing{gone: func(owner *gang, _ *corev1.Pod) bool { return owner == other }, closed: w.mayBeClosed(g, decided, decided.Add(Grace))}
		if w.isCheaperToEvict(other, evicted) && w.fits(g, g.unbound(max(g.short(), 1)), without) {
			return victim.finding(EvictedTooMuch, preemptor, "though "+other.name+" had fewer devices and would have done")
		}
	}
	return nil
}

func (w *world) isCheaperToEvict(g, other *gang) bool {
	isSmaller := g.gpus(g.count(active)) < other.gpus(other.count(active))
	return g.has(active) && isSmaller && g.priority <= other.priority && !w.mayBeWithin(g)
}

// judgeSurvivors looks for a member that should not have outlived the victim.
func (r *Record) judgeSurvivors(victim *life) []Finding {
	lag := r.outages.lagAt(victim.left.Add(calmLag))
	// A member that was lost just before may have seemed to make the victim a surplus one, so it counts as spared.
	spared := slices.DeleteFunc(r.livesOf(victim.workload), func(l *life) bool {
		cameLater := l.bound.IsZero() || l.bound.After(victim.left.Add(watchSkew))
		leftBefore := !l.left.IsZero() && victim.left.Sub(l.left) > lag
		goesToo := l.evicted() && l.left.Sub(victim.left) < lag
		return cameLater || leftBefore || goesToo
	})
	survivor := slices.IndexFunc(spared, func(l *life) bool {
		staysOn := l.left.IsZero() || l.left.Sub(victim.left) > max(lag, Grace)
		return staysOn && victim.left.Sub(l.bound) > watchSkew
	})
	minimum := r.smallestMinimum(victim.workload, victim.left)
	ahead := slices.DeleteFunc(slices.Clone(spared), func(l *life) bool { return indexOf(l.pod) > indexOf(victim.pod) })
	switch {
	case survivor < 0:
	case len(spared) < minimum:
		return victim.finding(EvictedInPart, victim.workload, "and "+spared[survivor].pod.Name+" ran on")
	case len(ahead) < minimum && !r.borrowed(victim.workload):
		return victim.finding(EvictedAsSurplus, victim.workload, "and "+spared[survivor].pod.Name+" ran on")
	}
	return nil
}

// smallestMinimum returns the fewest members that a gang may have seemed to need at some time.
func (r *Record) smallestMinimum(workload string, at time.Time) int {
	smallest := r.worldAt(at).gang(workload).minimum
	for _, w := range r.around(at) {
		g := w.gang(workload)
		if g.undefined && g.has(live) {
			return 0
		}
		if g.minimum > 0 {
			smallest = min(smallest, g.toStart())
		}
	}
	return smallest
}
