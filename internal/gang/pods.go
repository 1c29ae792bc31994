package gang

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

type podRecord struct {
	priority int32
	bound    bool
}

// SetPod records a pod, member or not, as it is now.
func (s *State) SetPod(pod *corev1.Pod, now time.Time) {
	arrived := pod.Spec.NodeName != "" && !s.pods[pod.UID].bound && !Terminal(pod)
	s.forgetPod(pod.UID)
	if Terminal(pod) {
		s.evicted.Delete(pod.UID)
	} else {
		s.pods[pod.UID] = podRecord{Priority(pod), pod.Spec.NodeName != ""}
		count(s.priorities, Priority(pod), 1)
	}

	g, m := s.find(pod.UID)
	if g != nil && g.name != GroupOf(pod) {
		s.removeMember(g, pod, now)
		g = nil
	}
	switch {
	case g != nil:
		s.updateMember(g, m, pod, now)
	case GroupOf(pod) != "":
		// A member that changes groups is still out.
		g = s.addMember(pod, m != nil && m.out, now)
	}
	if arrived {
		// The pod may have taken held room, by rank or through another scheduler.
		s.wakePlanners(pod.Spec.NodeName, func(h Hold) bool { return g == nil || h.Gang != g.entry.key })
	}
}

// DeletePod forgets a pod. pod is the last that was seen of it.
func (s *State) DeletePod(pod *corev1.Pod, now time.Time) {
	s.forgetPod(pod.UID)
	if g := s.members[pod.UID]; g != nil {
		s.removeMember(g, pod, now)
	}
	s.evicted.Delete(pod.UID)
}

func (s *State) forgetPod(uid types.UID) {
	if record, ok := s.pods[uid]; ok {
		count(s.priorities, record.priority, -1)
		delete(s.pods, uid)
	}
}

func (s *State) standingOf(pod *corev1.Pod) Standing {
	if s.evicted.Has(pod.UID) {
		return Leaving
	}
	return StandingOf(pod, s.schedulers.Has(pod.Spec.SchedulerName))
}

func (s *State) addMember(pod *corev1.Pod, out bool, now time.Time) *group {
	g := s.namespace(pod.Namespace).group(GroupOf(pod))
	m := &member{
		pod: pod, standing: s.standingOf(pod), arrival: Arrival(pod.CreationTimestamp, now),
		node: pod.Spec.NodeName, out: out,
	}
	if m.standing == Waiting {
		// A scheduler that has restarted does not repeat itself.
		m.shape, m.mark = ShapeOf(pod), MarkOf(pod)
		m.told = m.mark.ofGang().Reason
	}
	g.roster.add(m)
	s.members[pod.UID] = g
	if g.entry == nil {
		s.regroup(g.namespace, []string{g.name}, now)
	} else {
		s.refresh(g.entry, now)
	}
	return g
}

func (s *State) updateMember(g *group, m *member, pod *corev1.Pod, now time.Time) {
	was, standing := *m, s.standingOf(pod)
	if was.standing == Placed && standing == Waiting {
		standing = Placed
	}
	asksAnew := (standing == Waiting || standing == Placed) && (m.shape == Shape{} || !sameRequest(was.pod, pod))
	s.edit(g, m, func() {
		m.pod, m.standing = pod, standing
		if pod.Spec.NodeName != "" {
			m.node, m.out = pod.Spec.NodeName, false
		}
	})
	if asksAnew {
		m.shape = ShapeOf(pod)
	}
	if pod.Spec.NodeName == "" {
		g.entry.noteMark(m, MarkOf(was.pod), now)
	}
	if was.standing == Gated {
		m.arrival = now
	}
	if standing != was.standing {
		s.noteEnd(g, &was, standing, pod, now)
	}
	if asksAnew || !countsAlike(&was, m) {
		s.refresh(g.entry, now)
	}
}

// countsAlike reports whether the change from was to m leaves the quorum and the plan as they are.
func countsAlike(was, m *member) bool {
	confirmed := was.standing == Placed && m.standing == Bound && was.node == m.node
	return (confirmed || was.standing == m.standing) && was.controller() == m.controller()
}

// sameRequest is false if something has changed that a plugin could read.
func sameRequest(a, b *corev1.Pod) bool {
	return a.Generation == b.Generation && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		len(a.Status.ResourceClaimStatuses) == len(b.Status.ResourceClaimStatuses)
}

func (s *State) removeMember(g *group, last *corev1.Pod, now time.Time) {
	m := g.roster.members[last.UID]
	if m.standing == Placed {
		s.placed--
	}
	g.roster.remove(m)
	delete(s.members, last.UID)
	s.noteEnd(g, m, Leaving, last, now)
	if g.spec == nil && len(g.roster.members) == 0 {
		s.regroup(g.namespace, []string{g.name}, now)
	} else {
		s.refresh(g.entry, now)
	}
}

// edit is [Roster.edit], and keeps the count of placed members.
func (s *State) edit(g *group, m *member, change func()) {
	s.placed -= g.roster.counts[Placed]
	g.roster.edit(m, change)
	s.placed += g.roster.counts[Placed]
}
