package observer

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

func limitOf(pod *corev1.Pod) time.Duration { return seconds(pod.Spec.ActiveDeadlineSeconds) }

func limitedByTeam(pod *corev1.Pod) bool {
	return pod.Annotations[schedulingv1alpha1.TeamLimitAnnotation] != ""
}

func ranOutOfTime(pod *corev1.Pod) bool { return pod.Status.Reason == "DeadlineExceeded" }

func endedAtTeamsLimit(pod *corev1.Pod) bool { return limitedByTeam(pod) && ranOutOfTime(pod) }

// limitUnder returns the limit of a run of g that starts under a Team, or 0 for none. Every pod of the soak has devices.
func (g *gang) limitUnder(t *team) time.Duration {
	if g.restartsForEver && g.limit == 0 {
		return 0
	}
	limit := cmp.Or(g.limit, t.defaultRun, t.maxRun)
	return min(limit, cmp.Or(t.maxRun, limit))
}

// runLimit returns the limit of a run that starts now.
func (g *gang) runLimit() time.Duration { return g.limitUnder(g.team) }

// possibleLimits returns those that the next pod of g may be bound with. One that joins a run has that run's, or what is left of it.
func (g *gang) possibleLimits() []time.Duration {
	limits := []time.Duration{g.runLimit()}
	for _, pod := range g.pods {
		if occupies(pod) {
			limits = append(limits, g.limit, limitOf(pod))
		}
	}
	return limits
}

// isEnding is true of a gang whose run has reached its Team's limit, and has yet to stop. No member joins that.
func (g *gang) isEnding(now time.Time) bool {
	return g.has(func(pod *corev1.Pod) bool {
		due := pod.Status.StartTime != nil && now.Sub(pod.Status.StartTime.Time) > limitOf(pod)-time.Second
		return occupies(pod) && limitedByTeam(pod) && due
	})
}

// deadline returns when the kubelet begins to stop a pod that has a limit, or a later time if it has not started.
func (l *life) deadline(otherwise time.Time) time.Time {
	if l.pod.Status.StartTime == nil {
		return otherwise.Add(l.limit)
	}
	return l.pod.Status.StartTime.Add(l.limit)
}

// keptEarlierLimit reports whether a pod was bound with a limit that was due in an earlier attempt, and is shorter than the one
// that is due now. The API server lets nobody raise or remove a limit.
func (r *Record) keptEarlierLimit(l *life, due time.Duration) bool {
	if !limitedByTeam(l.pod) || l.limit == 0 || due > 0 && due <= l.limit {
		return false
	}
	g := r.worldAt(l.bound).gang(l.workload)
	return slices.ContainsFunc(r.around(l.limited), func(w *world) bool { return g.limitUnder(w.teamOf(g.namespace)) == l.limit })
}

// hasWrongLimit compares the limit with which a pod was bound with its Team's. One that joins a run may have less, or what the run began with.
func (r *Record) hasWrongLimit(l *life) string {
	g := r.worldAt(l.bound).gang(l.workload)
	companions := r.companions(l)
	// During an outage, the observer may not see when a limit was written.
	mayBeLeftOver := limitedByTeam(l.pod) && !r.outages.calm(l.pod.CreationTimestamp.Time, l.bound)
	var due time.Duration
	for _, w := range r.between(latest(l.bound.Add(-r.outages.lagAt(l.bound)), r.firstPod), l.bound.Add(watchSkew)) {
		due = g.limitUnder(w.teamOf(g.namespace))
		joins := slices.ContainsFunc(companions, func(other *life) bool {
			return l.limit == other.limit || l.limit > 0 && l.limit < cmp.Or(other.limit, due)
		})
		isService := g.restartsForEver && g.limit == 0
		if l.limit == due || !isService && (joins || mayBeLeftOver || r.keptEarlierLimit(l, due)) || g.kind == "" {
			return ""
		}
	}
	return fmt.Sprintf("with a limit of %s where %s was due", l.limit, due)
}

// outlastsItsRun is about a member that joins a run which its Team limits, and would run on after the others.
// A Job's pods count from their own start once one has succeeded.
func (r *Record) outlastsItsRun(l *life) string {
	lag := r.outages.lagAt(l.bound)
	hasSucceeded := slices.ContainsFunc(r.livesOf(l.workload), func(other *life) bool { return succeeded(other.pod) && other.gone.Before(l.bound) })
	var ends time.Time
	surelyJoins := false
	for _, other := range r.companions(l) {
		if !limitedByTeam(other.pod) {
			return ""
		}
		ends = latest(ends, other.deadline(l.bound))
		surelyJoins = surelyJoins || other.left.IsZero() || other.left.After(l.bound)
	}
	if hasSucceeded || !surelyJoins || l.limit > 0 && l.bound.Add(l.limit).Sub(ends) < lag {
		return ""
	}
	return fmt.Sprintf("with a limit of %s, when its run had %s left", l.limit, ends.Sub(l.bound).Round(time.Second))
}
