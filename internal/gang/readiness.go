package gang

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// firstStatusDelay is how long after it has taken a pod the kubelet may first say that the pod is not ready.
const firstStatusDelay = 5 * time.Second

// readinessOf reports whether pod is ready, and whether it is or has been.
// The Ready condition of a pod that has never been ready still has the time of the pod's start.
func readinessOf(pod *corev1.Pod) (ready, hasBeenReady bool) {
	if Condition(pod, corev1.PodReady, corev1.ConditionTrue) != nil {
		return true, true
	}
	notReady := Condition(pod, corev1.PodReady, corev1.ConditionFalse)
	start := pod.Status.StartTime
	return false, notReady != nil && start != nil && notReady.LastTransitionTime.After(start.Add(firstStatusDelay))
}

// ready is true of a member that counts towards a minimum that is all ready at once.
func (m runMember) ready() bool {
	countsAsReady := m.Ready || m.readyUnseen
	return m.State == Bound && countsAsReady
}

// noteReadiness records it in the run if every group has its minimum ready, or succeeded.
func (g Gang) noteReadiness() {
	for _, group := range g.Groups {
		ms := group.Members
		if ms.ready+ms.Completed() < group.Minimum() {
			return
		}
	}
	for _, group := range g.Groups {
		group.Members.run.Readiness = schedulingv1alpha1.RunWasReady
	}
}

// adoptReadiness takes in what a status says about the current run. What this process has seen itself stands, unless the status knows of more.
func (ms *Members) adoptReadiness(stored schedulingv1alpha1.RunReadiness) {
	if stored == schedulingv1alpha1.RunWasReady || ms.run.Readiness == "" {
		ms.run.Readiness = stored
	}
}

// NeverRan returns a member whose image, configuration or crash loop keeps the gang from running, if the gang has started and its
// minimum is known never to have been ready all at once in this run. Of several, it is the one that was bound first. Otherwise it returns nil.
//
// A container in a crash loop may be past its last crash, so it does not count in the moments for which it runs.
func (g Gang) NeverRan() (troubled *Member) {
	for _, group := range g.Groups {
		if group.Members.run.Readiness != schedulingv1alpha1.RunNeverReady {
			return nil
		}
	}
	for _, group := range g.Groups {
		var first *Member
		healthy := group.Started()
		for uid := range group.Members.troubled {
			if m := group.Members.Get(uid); m.Trouble.SettlesAt.IsZero() {
				healthy--
				first = FirstBound(first, m)
			}
		}
		if healthy < group.Minimum() {
			troubled = FirstBound(troubled, first)
		}
	}
	return troubled
}

// FirstBound returns the member that was bound first, or else whose name comes first. Either may be nil.
func FirstBound(a, b *Member) *Member {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	if cmp.Or(b.BoundAt.Compare(a.BoundAt), cmp.Compare(b.Name, a.Name)) < 0 {
		return b
	}
	return a
}
