package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// grace is how long something may look wrong. It covers a change of leader and a watch's backoff,
// and is well below the five minutes after which kube-scheduler would retry a forgotten pod.
const grace = time.Minute

// suspects remembers since when each finding has been made without a break.
type suspects map[findingKey]time.Time

// overdue takes all that looks wrong now, and returns what has for longer than the given time.
func (s *suspects) overdue(wrong []finding, now time.Time, after time.Duration) (overdue []finding) {
	next := suspects{}
	for _, f := range wrong {
		next[f.key()] = cmp.Or((*s)[f.key()], now)
		if now.Sub(next[f.key()]) > after {
			overdue = append(overdue, f)
		}
	}
	*s = next
	return overdue
}

// overcommits needs no grace: pods arrive on one watch, in order, so what the world shows of them was once true.
func (w *world) overcommits() (found []finding) {
	used := map[string][]*corev1.Pod{}
	for _, pod := range w.pods {
		if occupies(pod) {
			used[pod.Spec.NodeName] = append(used[pod.Spec.NodeName], pod)
		}
	}
	for name, node := range w.nodes {
		var total int64
		var names []string
		for _, pod := range used[name] {
			total, names = total+request(pod), append(names, pod.Name)
		}
		if room := gpusOf(node); total > room {
			found = append(found, finding{overcommitted, name, fmt.Sprintf("%v use %d of %d GPUs", names, total, room)})
		}
	}
	return found
}

// stalled returns the gangs that have members waiting although there is room for them.
func (w *world) stalled() (found []finding) {
	for _, g := range w.gangs {
		step, exist := g.firstStep()
		waiting, bound := g.filter(waits), g.filter(active)
		if !exist || len(waiting) == 0 || w.slots(g) < int64(step) {
			continue
		}
		need, _ := g.need()
		f := finding{leftWaiting, g.name, fmt.Sprintf("%d members are bound, %d wait and %d more are needed", len(bound), len(waiting), need)}
		if need > 0 && len(bound) > 0 {
			f.count = partlyStarted
		}
		found = append(found, f)
	}
	return found
}

// summary is the part of a status that follows from the pods alone.
type summary struct {
	phase                                          schedulingv1alpha1.Phase
	members, scheduled, running, succeeded, failed int32
	conditionTrue, runsInLine, recoveredShort      bool
	generation                                     int64
}

// phases is ordered so that a GangGroup has the first that any of its PodGroups has.
var phases = []schedulingv1alpha1.Phase{
	schedulingv1alpha1.PhaseFailed, schedulingv1alpha1.PhasePending, schedulingv1alpha1.PhaseScheduling,
	schedulingv1alpha1.PhaseRunning, schedulingv1alpha1.PhaseFinished,
}

func (c census) phase(minimum int32) schedulingv1alpha1.Phase {
	switch {
	case c.succeeded >= minimum && c.bound+c.waiting == 0:
		return schedulingv1alpha1.PhaseFinished
	case c.running+c.succeeded >= minimum:
		return schedulingv1alpha1.PhaseRunning
	case c.bound+c.succeeded >= minimum:
		return schedulingv1alpha1.PhaseScheduling
	case c.failed > 0 && c.waiting+c.bound+c.succeeded < minimum:
		return schedulingv1alpha1.PhaseFailed
	}
	return schedulingv1alpha1.PhasePending
}

func recovered(conditions []metav1.Condition) bool {
	degraded := meta.FindStatusCondition(conditions, schedulingv1alpha1.ConditionDegraded)
	return degraded != nil && degraded.Reason == schedulingv1alpha1.ReasonRecovered
}

func (w *world) wrongStatuses() (found []finding) {
	check := func(subject string, got, want summary) {
		if got != want {
			found = append(found, finding{wrongStatus, subject, fmt.Sprintf("it says %+v, the pods say %+v", got, want)})
		}
	}
	for _, g := range w.gangs {
		slowest := len(phases) - 1
		runsInLine := func(s schedulingv1alpha1.WaitingStatus) bool {
			return g.whole() && (s.QueuePosition != 0 || s.ExpectedStartTime != nil || len(s.BlockedBy) > 0)
		}
		for name, group := range g.podGroups {
			c, s, minimum := g.census(name), group.Status, group.Spec.MinMember
			scheduled := c.bound + c.succeeded
			check("PodGroup "+name,
				summary{s.Phase, s.Members, s.Scheduled, s.Running, s.Succeeded, s.Failed,
					meta.IsStatusConditionTrue(s.Conditions, schedulingv1alpha1.ConditionScheduled), runsInLine(s.WaitingStatus),
					recovered(s.Conditions) && scheduled < minimum, s.ObservedGeneration},
				summary{c.phase(minimum), c.waiting + scheduled + c.failed + c.earlier, scheduled, c.running, c.succeeded, c.failed,
					scheduled >= minimum, false, false, group.Generation})
			slowest = min(slowest, slices.Index(phases, c.phase(minimum)))
		}
		if group := g.gangGroup; group != nil && g.minimums() != nil {
			s := group.Status
			check("GangGroup "+group.Name,
				summary{phase: s.Phase, conditionTrue: meta.IsStatusConditionTrue(s.Conditions, schedulingv1alpha1.ConditionScheduled),
					runsInLine: runsInLine(s.WaitingStatus), recoveredShort: recovered(s.Conditions) && !g.whole(), generation: s.ObservedGeneration},
				summary{phase: phases[slowest], conditionTrue: g.whole(), generation: group.Generation})
		}
	}
	return found
}
