// Package runlimit works out the limits that a Team gives its pods. The scheduler writes each into the pod's
// activeDeadlineSeconds before the bind, so the kubelet enforces it whether or not a scheduler runs.
package runlimit

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Team is the limits of one Team. A limit of 0 is none.
type Team struct {
	Name         string
	Default, Max time.Duration
}

// Run is what a Team imposes on the pods that start together. The zero value imposes nothing.
type Run struct {
	team string
	// forUnlimited is the limit of a pod that gives none, and longest the most that any gets.
	forUnlimited, longest time.Duration
	// ends, unless zero, is when the limit of the run that the pods join is reached.
	ends time.Time
}

// Limit is an activeDeadlineSeconds that a pod has to be given before its bind. The zero value leaves the pod as it is.
type Limit struct {
	Team   string
	Length time.Duration
}

// ownLimit returns the limit that the pod's user has given it, as far as the pod still shows that.
func ownLimit(pod *corev1.Pod) time.Duration {
	if gang.HasTeamLimit(pod) {
		return 0
	}
	return gang.Limit(pod)
}

func isSpared(pod *corev1.Pod) bool { return gang.RunsForever(pod) && ownLimit(pod) == 0 }

func needsDefault(pod *corev1.Pod) bool {
	return ownLimit(pod) == 0 && !isSpared(pod) && gang.HasDevices(pod)
}

// NewRun returns the limits of pods that begin a run together. Those that give none all get the same, so that they end together.
// toCome stand for the members that do not exist yet.
func (t Team) NewRun(pods, toCome []*corev1.Pod) Run {
	if t.Default == 0 && t.Max == 0 {
		return Run{}
	}
	if !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !isSpared(pod) }) {
		return Run{}
	}
	run := Run{team: t.Name, forUnlimited: t.Max, longest: t.Max}
	takesDefault := t.Default > 0 && (slices.ContainsFunc(pods, needsDefault) || slices.ContainsFunc(toCome, needsDefault))
	if !takesDefault {
		return run
	}
	// The default must not cut short a gang of which some member has asked for longer.
	run.forUnlimited = t.Default
	for _, pod := range pods {
		run.forUnlimited = max(run.forUnlimited, ownLimit(pod))
	}
	run.forUnlimited = shorter(run.forUnlimited, t.Max)
	return run
}

// Staggered returns the limits of pods that follow others of their run, and each count from their own start.
func (t Team) Staggered(pods, running []*corev1.Pod) Run {
	if t.cameAfter(running) {
		return Run{}
	}
	return t.NewRun(pods, nil)
}

// Joining returns the limits of pods that join those which run, and end with them.
func (t Team) Joining(pods, running []*corev1.Pod, now time.Time) Run {
	var given Run
	var began time.Time
	for _, pod := range running {
		start := gang.StartOf(pod, now)
		if gang.HasTeamLimit(pod) {
			given.team = gang.TeamOfLimit(pod)
			given.ends = gang.Latest(given.ends, start.Add(gang.Limit(pod)))
		}
		if !isSpared(pod) {
			began = gang.Earliest(began, start)
		}
	}
	// The run keeps the limit that it was given, whatever has become of the Team.
	if !given.ends.IsZero() {
		return given
	}
	run := t.Staggered(pods, running)
	if run.longest > 0 && !began.IsZero() {
		run.ends = began.Add(run.longest)
	}
	return run
}

// cameAfter reports whether some pods began to run before the Team had its limits. It would have given them one otherwise.
func (t Team) cameAfter(running []*corev1.Pod) bool {
	run := t.NewRun(running, nil)
	return slices.ContainsFunc(running, func(pod *corev1.Pod) bool {
		return !gang.HasTeamLimit(pod) && run.For(pod, time.Time{}).Length > 0
	})
}

// IsOver reports whether the run that the pods would join has reached its limit.
func (r Run) IsOver(now time.Time) bool { return !r.ends.IsZero() && r.ends.Sub(now) < time.Second }

// lengthOf returns how long pod may run if it starts at the given time, or 0 if it has no limit.
func (r Run) lengthOf(pod *corev1.Pod, start time.Time) time.Duration {
	if isSpared(pod) {
		return 0
	}
	length := shorter(cmp.Or(ownLimit(pod), r.forUnlimited), r.longest)
	if r.ends.IsZero() {
		return length
	}
	return shorter(length, max(r.ends.Sub(start).Round(time.Second), time.Second))
}

// For returns the limit that pod has to be given if it starts at the given time.
func (r Run) For(pod *corev1.Pod, start time.Time) Limit {
	length := r.lengthOf(pod, start)
	// The API server lets a limit be lowered, and never raised.
	if shorter(length, gang.Limit(pod)) == gang.Limit(pod) {
		return Limit{}
	}
	return Limit{Team: r.team, Length: length}
}

// LongestRun returns how long pod keeps its room at most if it starts at the given time, or 0 if it has no limit.
// It is the same for all pods of one shape.
func (r Run) LongestRun(pod *corev1.Pod, start time.Time) time.Duration {
	length := r.lengthOf(pod, start)
	if length == 0 {
		return 0
	}
	return length + gang.GracePeriod(pod)
}

// shorter returns the shorter of two limits, where 0 is none.
func shorter(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// Applied returns pod as it is once it has the limit. It shares pod's other maps and slices.
func (l Limit) Applied(pod *corev1.Pod) *corev1.Pod {
	if l.Length == 0 {
		return pod
	}
	return gang.WithTeamLimit(pod, l.Team, l.Length)
}
