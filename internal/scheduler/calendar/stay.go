package calendar

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/runlimit"
)

// Stay is when the pods of a gang, or a plain pod, would be on their nodes. It never changes, and to its zero value all nodes are open.
type Stay struct {
	// View is nil if there is no reservation.
	View      *View
	Namespace string
	// The pods start between From and By, and run for as long as Limits lets them.
	From, By time.Time
	Limits   runlimit.Run
	// Retained has the nodes on which the gang has room already, and the longest limit of a pod that this was for, where 0 is none.
	// Until a reservation begins, they are open to the pods that run no longer.
	Retained map[string]time.Duration
}

// At returns the stay of the same pods, if they start at the given time.
func (s Stay) At(start time.Time) Stay {
	s.From = start
	s.By = start
	return s
}

// stayKey is all that a pod's closure depends on, besides the view.
type stayKey struct {
	namespace string
	from, by  time.Time
	length    time.Duration
}

// ClosureFor returns the reservations that pod would be in the way of, or nil.
func (s Stay) ClosureFor(pod *corev1.Pod) *Closure {
	if s.View == nil || gang.Permanent(pod) {
		return nil
	}
	length := s.Limits.LongestRun(pod, s.By)
	key := stayKey{s.Namespace, s.From, s.By, length}
	if known, found := s.View.byStay.Get(key); found {
		return known.(*Closure)
	}
	reach := length + maxMargin
	if length == 0 {
		reach = s.View.longestDrain
	}
	c := s.View.closureOf(s.By.Add(reach), func(w *Window) bool { return s.mustRespect(w) && !s.By.Before(w.closesAt(length)) })
	s.View.byStay.Add(key, c)
	return c
}

func (s Stay) mustRespect(w *Window) bool {
	return !w.HasEnded(s.From) && !w.Namespaces.Has(s.Namespace)
}

// blocker returns the reservation of pod's closure that keeps it off a node, or nil.
func (s Stay) blocker(c *Closure, pod *corev1.Pod, node string) *Window {
	w := c.on(node)
	if w == nil || (!w.HasBegun(s.By) && s.retains(pod, node)) {
		return nil
	}
	return w
}

func (s Stay) retains(pod *corev1.Pod, node string) bool {
	had, retained := s.Retained[node]
	if !retained || had == 0 {
		return retained
	}
	length := s.Limits.LongestRun(pod, s.By)
	return length > 0 && length <= had
}

// Retain returns the stay of a gang that has room for the given pods, on the nodes that they name.
func (s Stay) Retain(pods []*corev1.Pod) Stay {
	s.Retained = map[string]time.Duration{}
	for _, pod := range pods {
		length := gang.LongestRun(pod)
		if had, known := s.Retained[pod.Spec.NodeName]; !known || length == 0 || (had > 0 && length > had) {
			s.Retained[pod.Spec.NodeName] = length
		}
	}
	return s
}

// Fence returns the test of nodes for one pod, or nil if all are open to it. The test says why a node is closed, or returns "".
// It leaves a node that the pod does not select to the plugin which says so.
func (s Stay) Fence(pod *corev1.Pod) func(*corev1.Node) string {
	c := s.ClosureFor(pod)
	if c == nil {
		return nil
	}
	selects := selectorFor(pod)
	return func(node *corev1.Node) string {
		if w := s.blocker(c, pod, node.Name); w != nil && selects(node) {
			return "node(s) were kept clear for NodeReservation " + w.Name
		}
		return ""
	}
}

func selectorFor(pod *corev1.Pod) func(*corev1.Node) bool {
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	return func(node *corev1.Node) bool {
		// An affinity that does not parse selects nothing.
		selected, _ := affinity.Match(node)
		return selected
	}
}

func selectAlike(a, b *corev1.Pod) bool {
	return maps.Equal(a.Spec.NodeSelector, b.Spec.NodeSelector) && equality.Semantic.DeepEqual(a.Spec.Affinity, b.Spec.Affinity)
}

// Blocker returns a function that finds a reservation which keeps pod off a node, or nil.
func (s Stay) Blocker(pod *corev1.Pod) func(node string) *Reservation {
	c := s.ClosureFor(pod)
	return func(node string) *Reservation {
		if w := s.blocker(c, pod, node); w != nil {
			return w.Reservation
		}
		return nil
	}
}

// Blockers returns the reservations that keep one of pods off a node which it selects, the first to start first.
// nodeOf returns nil for a node that does not count.
func (s Stay) Blockers(pods []*corev1.Pod, nodeOf func(name string) *corev1.Node) (blockers []*Reservation) {
	found := sets.New[*Window]()
	last := map[*Closure]*corev1.Pod{}
	for _, pod := range pods {
		c := s.ClosureFor(pod)
		// The many shapes of a gang mostly differ in their requests only.
		if c == nil || (last[c] != nil && selectAlike(last[c], pod)) {
			continue
		}
		last[c] = pod
		selects := selectorFor(pod)
		for _, w := range c.windows {
			for name := range w.Nodes {
				if found.Has(w) {
					break
				}
				if node := nodeOf(name); node != nil && s.blocker(c, pod, name) != nil && selects(node) {
					found.Insert(w)
				}
			}
		}
	}
	if len(found) == 0 {
		return nil
	}
	for i := range s.View.windows {
		if w := &s.View.windows[i]; found.Has(w) {
			blockers = append(blockers, w.Reservation)
		}
	}
	return blockers
}

// NextClosing returns the first time after By from which a further reservation would be in the way of one of pods, or zero.
func (s Stay) NextClosing(pods []*corev1.Pod) (next time.Time) {
	if s.View == nil {
		return time.Time{}
	}
	for _, pod := range pods {
		length := s.Limits.LongestRun(pod, s.By)
		for i := range s.View.windows {
			w := &s.View.windows[i]
			if at := w.closesAt(length); at.After(s.By) && s.mustRespect(w) {
				next = gang.Earliest(next, at)
			}
		}
	}
	return next
}

// leavingRetained is for replacements. They go back to a place that is in a reservation's way only if there is no other.
func (s Stay) leavingRetained(pods []*corev1.Pod) (tests []func(node string) bool) {
	var closures []*Closure
	for _, pod := range pods {
		if c := s.ClosureFor(pod); c != nil && !slices.Contains(closures, c) {
			closures = append(closures, c)
			tests = append(tests, func(node string) bool { return c.on(node) == nil })
		}
	}
	return tests
}

// Preferences returns tests for the nodes that pods take if they can, the strongest first. A namespace uses the nodes that are
// reserved for it before those that others could use too. A pod without a limit keeps off the nodes that it would have to be cleared from.
func (s Stay) Preferences(pods []*corev1.Pod) (tests []func(node string) bool) {
	if s.View == nil {
		return nil
	}
	if len(s.Retained) > 0 {
		return s.leavingRetained(pods)
	}
	if s.View.namespaces.Has(s.Namespace) && slices.ContainsFunc(pods, gang.HasDevices) {
		own := s.View.closureOf(s.By, func(w *Window) bool { return w.Namespaces.Has(s.Namespace) && !w.HasEnded(s.From) })
		if own != nil {
			tests = append(tests, func(node string) bool { return own.on(node) != nil })
		}
	}
	hasNoEnd := func(pod *corev1.Pod) bool { return !gang.Permanent(pod) && s.Limits.LongestRun(pod, s.By) == 0 }
	if slices.ContainsFunc(pods, hasNoEnd) {
		if coming := s.View.closureOf(time.Time{}, s.mustRespect); coming != nil {
			tests = append(tests, func(node string) bool { return coming.on(node) == nil })
		}
	}
	return tests
}
