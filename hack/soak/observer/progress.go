package observer

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// overstayAllowance is how long past its limit and grace period a borrower is left to its kubelet.
const overstayAllowance = 10 * time.Second

// waitsBesideIdleDevices is about a gang that fits the free room, where no other gang has a right to hold that.
func (r *Record) waitsBesideIdleDevices(w *world, g *gang, now time.Time) string {
	if !w.couldGoOn(g, supposing{}, now) || r.heldAgainst(w, g, now) {
		return ""
	}
	return fmt.Sprintf("%d of its %d members were bound, there was room for the next %d, and nobody had a right to hold it",
		g.count(active), g.minimum, len(g.next()))
}

// waitsForEvictablePods is about a gang that would fit without the pods of lower priority and its overdue borrowers.
func (r *Record) waitsForEvictablePods(w *world, g *gang, now time.Time) string {
	// A gang within a guarantee evicts on the nodes of one entry only.
	if !w.mustEvict(g, now) || w.mayBeFenced(g) && w.mayBeWithin(g) {
		return ""
	}
	within := r.isWithinEverywhere(w, g, now)
	evictable := func(owner *gang, pod *corev1.Pod) bool {
		overdue := slices.ContainsFunc(g.schedulerStatus().Loans, func(loan schedulingv1alpha1.Loan) bool {
			return loan.Borrower.UID == pod.UID && !loan.Until.IsZero() && now.Sub(loan.Until.Time) > overstayAllowance
		})
		unguarded := w.runsOver(owner, pod) || within && owner.sharesTeamWith(g)
		return g.preempts && owner.priority < g.priority && unguarded || overdue
	}
	if !w.couldGoOn(g, supposing{gone: evictable}, now) || r.heldAgainst(w, g, now) {
		return ""
	}
	return "only pods of lower priority and overdue borrowers were in its way"
}

// mustEvict is true of a gang whose minimum lacks room, and that has no cause to wait before it evicts.
func (w *world) mustEvict(g *gang, now time.Time) bool {
	status := g.schedulerStatus()
	paused := status.PausedUntil != nil && now.Before(status.PausedUntil.Time)
	return g.short() > 0 && !g.brokeWhileGrowing() && !paused && !w.hasPod(stopping) && !w.couldGoOn(g, supposing{}, now)
}

// isDeadlocked is about two gangs that have lost members, each of which could be whole only with the room of the other.
func isDeadlocked(w *world, g *gang, now time.Time) string {
	needsRoomOf := func(waiter, owner *gang) bool {
		withoutOwner := supposing{gone: func(other *gang, _ *corev1.Pod) bool { return other == owner }, closed: w.mayComeToClose(waiter, now)}
		withoutRest := supposing{gone: func(other *gang, _ *corev1.Pod) bool { return other != owner && other != waiter }, mended: true}
		ranks := waiter.unbound(waiter.short())
		complete := waiter.broken() && waiter.reached == waiter.minimum && waiter.absent() == 0
		return complete && !w.mayMeetCeiling(waiter) && w.fits(waiter, ranks, withoutOwner) && !w.fits(waiter, ranks, withoutRest)
	}
	for _, other := range w.others(g) {
		if needsRoomOf(g, other) && needsRoomOf(other, g) {
			return "it and " + other.name + " waited for each other's room"
		}
	}
	return ""
}

// couldGoOn reports whether a gang waits for room that it would find, under its Team's max and on nodes that are open to it.
// A rollout is judged by its end alone.
func (w *world) couldGoOn(g *gang, s supposing, now time.Time) bool {
	ranks := g.next()
	rollsOut := g.kind == kindDeployment && g.updating
	s = s.closing(w.mayBeClosed(g, now, now))
	return ranks != nil && !rollsOut && !g.isEnding(now) && w.quotaAllows(g, g.absent(), notEnded) && w.fits(g, ranks, w.underCeiling(g, max(len(ranks), g.short()), s, now))
}

// heldAgainst reports whether some gang may hold room that g has to respect. The API does not show where, so any hold counts.
func (r *Record) heldAgainst(w *world, g *gang, now time.Time) bool {
	_, limited := w.quotas[g.namespace]
	return slices.ContainsFunc(w.others(g), func(holder *gang) bool {
		sharesQuota := limited && holder.namespace == g.namespace
		return r.mayHold(w, holder, now) && (sharesQuota || r.mayGoFirst(w, holder, g, now))
	})
}

// mayHold follows the table "Holds" of docs/concepts.md.
func (r *Record) mayHold(w *world, g *gang, now time.Time) bool {
	if g.short() == 0 && !g.updating {
		return false
	}
	lacksRoom := g.next() != nil && !w.couldGoOn(g, supposing{}, now)
	awaitsVictims := w.hasPod(func(pod *corev1.Pod) bool { return stopping(pod) && evictionCause(pod) != "" })
	gathers := g.Mode == schedulingv1alpha1.ModeNonStrict && w.fitsEmptyPool(g)
	return g.awaitsMembers(now) || lacksRoom && (awaitsVictims || !w.isAtCeiling(g) && (gathers || r.mayAge(w, g, now)))
}

// awaitsMembers is true of a gang that may hold room for replacements or placeholders.
func (g *gang) awaitsMembers(now time.Time) bool {
	repairTime := Repair
	if !g.restartsForEver {
		// The Job controller's backoff comes first.
		repairTime = MaxHold
	}
	repairs := g.kind != kindPod && (g.has(stopping) || now.Sub(g.lastDeparture) < repairTime)
	hasPlaceholders := g.later > 0 && g.has(active) && now.Sub(g.lastBind) < MaxHold
	return repairs || hasPlaceholders
}

// outlasts reports whether g may wait for a pod to leave, or make it.
func (g *gang) outlasts(owner *gang, pod *corev1.Pod) bool {
	return owner.name != g.name && (!owner.isService() || owner.priority < g.priority) || !live(pod)
}

func (r *Record) mayAge(w *world, g *gang, now time.Time) bool {
	ranks := g.next()
	outlasts := func(owner *gang, pod *corev1.Pod) bool {
		return g.outlasts(owner, pod) || owner != g && g.reclaims() && w.mayBeWithin(g)
	}
	if g.reserveAfter() < 0 || !w.fits(g, ranks, supposing{gone: outlasts, mended: true, closed: w.closedToHolds(g, now)}) {
		return false
	}
	// The gangs that wait age in turn. When its patience is over, a gang ages on other nodes, unless an endless pod is on one that it must have.
	periods := len(slices.DeleteFunc(slices.Clone(w.gangs), func(other *gang) bool { return other.next() == nil || w.couldGoOn(other, supposing{}, now) }))
	indispensable := func(n *node) bool {
		butEndless := func(owner *gang, pod *corev1.Pod) bool {
			return outlasts(owner, pod) && (pod.Spec.NodeName != n.name || owner.hasEndOf(pod))
		}
		return !w.fits(g, ranks, supposing{gone: butEndless, mended: true})
	}
	if !slices.ContainsFunc(w.nodes, indispensable) {
		periods *= len(w.nodes)
	}
	patience := cmp.Or(time.Duration(g.schedulerStatus().PatienceSeconds)*time.Second, MaxHold)
	if g.kind == kindPod {
		// A plain pod has no status that would show how often its patience has doubled.
		patience = 2 * MaxHold
	}
	start := latest(g.waitingSince.Add(g.reserveAfter()), g.promotedAt(), w.lastDeparture, w.lastOpening(now), r.outages.lastBefore(now))
	withEnds := func(owner *gang, pod *corev1.Pod) bool { return outlasts(owner, pod) && owner.hasEndOf(pod) }
	return now.Sub(start) < time.Duration(periods)*patience || w.fits(g, ranks, supposing{gone: withEnds, mended: true})
}

const (
	// stallTime is how long a workload may stand still with room. It outlasts the Job controller's backoff after one failure.
	stallTime = Grace + 5*time.Second
	// settleTime is how long a pool stands still before a workload that is in the way of the others has to go.
	settleTime = 4 * time.Second
)

// Unblock returns the workloads that should be deleted, so that the others get their turn: those that have finished,
// run as they should, or never could. If there are none, and the pool has stood still since a time, it returns one that is stuck.
func (r *Record) Unblock(since, now time.Time) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	w := r.now()
	remaining := slices.DeleteFunc(slices.Clone(w.gangs), func(g *gang) bool { return g.kind == "" })
	var done []string
	for _, g := range remaining {
		since = latest(since, g.lastBind, w.lastDeparture)
		if g.satisfied() || !w.couldEverRun(g) {
			done = append(done, g.name)
		}
	}
	aboutToEnd := w.hasPod(func(pod *corev1.Pod) bool { return stopping(pod) || endsByItself(pod) && running(pod) })
	if done != nil || len(remaining) == 0 || aboutToEnd || now.Sub(since) < settleTime {
		return done
	}

	i := slices.IndexFunc(remaining, func(g *gang) bool {
		return w.fitsBesideOthers(g, since.Add(calmLag)) && !r.heldAgainst(w, g, since.Add(calmLag)) && !r.mayBeBackingOff(g)
	})
	if i < 0 {
		return []string{slices.MaxFunc(remaining, func(a, b *gang) int { return a.count(active) - b.count(active) }).name}
	}
	if now.Sub(since) < stallTime {
		return nil
	}
	r.stalled = append(r.stalled, w.stall(remaining[i], since))
	return []string{remaining[i].name}
}

func (w *world) stall(g *gang, since time.Time) Finding {
	rule := NeverRuns
	switch {
	case !w.quotaAllows(g, g.wanted+g.surge-g.count(live), notEnded):
		rule = QuotaSplit
	case g.updating:
		rule = RolloutStuck
	}
	return newFinding(rule, g.name, since, "with room for it, %d of its %d pods existed and %d were bound", g.count(live), g.wanted, g.count(active))
}

// satisfied is true of a workload that is over, and of one that has no end and runs whole, with its latest template.
func (g *gang) satisfied() bool {
	runsWhole := !g.updating && g.count(ready) >= g.wanted && !g.has(waits)
	return g.wanted == 0 || runsWhole && !g.finite
}

func (w *world) couldEverRun(g *gang) bool {
	pods := g.wanted + g.surge
	nobody := func(*corev1.Pod) bool { return false }
	tooSmall := func(n *node) bool {
		e := g.team.entryOn(n)
		return e != nil && g.gpus(pods) > e.max
	}
	return w.fits(g, g.ranks(pods, live), emptyPool.closing(tooSmall)) && w.quotaAllows(g, pods, nobody)
}

// fitsBesideOthers reports whether there is room, quota and ceiling for all that a workload lacks, beside the pods that are bound.
// The size of its pods is known only if it has one.
func (w *world) fitsBesideOthers(g *gang, now time.Time) bool {
	lacking := max(g.wanted+g.surge-g.count(active), 0)
	return len(g.pods) > 0 && w.fits(g, g.unbound(lacking), w.underCeiling(g, lacking, supposing{}, now)) && w.quotaAllows(g, lacking, occupies)
}

// mayBeBackingOff is true of a Job that lacks pods after failures. Its controller waits up to ten minutes.
func (r *Record) mayBeBackingOff(g *gang) bool {
	failed := slices.ContainsFunc(r.livesOf(g.name), func(l *life) bool {
		return !l.left.IsZero() && !l.evicted() && l.pod.Status.Phase != corev1.PodSucceeded
	})
	return !g.restartsForEver && g.count(live) < g.wanted && failed
}

// Empty reports whether every workload has gone, with its pods and the groups that it owned.
func (r *Record) Empty() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !slices.ContainsFunc(r.now().gangs, func(g *gang) bool {
		return g.kind != "" || len(g.pods) > 0 || len(g.stoppedGroups) > 0 || len(g.podGroups) > 0 && controllerOf(g.podGroups[0]) != ""
	})
}
