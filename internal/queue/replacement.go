package queue

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// A gang that is partly bound goes before its equals, but only for as much room as it has had.

// noteLostRoom is for a member that is leaving its node without having succeeded. pod is its last version there.
// forfeited is set if its room was never the gang's to keep: it was borrowed, or others have counted on its limit.
func (g *group) noteLostRoom(lost *member, pod *corev1.Pod, forfeited bool) {
	started := g.counts.Started()
	if lost.onNode() {
		started--
	}
	// Where members were lost before this process started, it is not known what the group had.
	if isFirstGap := started == g.entry.Groups[slices.Index(g.entry.groups, g)].MinMember-1; isFirstGap && g.had == nil {
		others := g.where(func(m *member) bool { return m != lost && m.onNode() })
		g.had = quota.Add(requestsOf(others), gang.Requests(pod))
	}
	if g.had != nil && forfeited {
		g.had = quota.SubtractWithNonNegativeResult(g.had, gang.Requests(pod))
	}
}

// asksForMore reports whether the members that a running gang asks for need more room than it has lost, or holds for placeholders.
// Those whose bind has failed have had their room.
func (e *entry) asksForMore(asked []*member) bool {
	for i, g := range e.groups {
		newcomers := slices.DeleteFunc(slices.Clone(asked), func(m *member) bool { return m.group != g || !m.pending() || !m.refusedAt.IsZero() })
		placeholder := e.Groups[i].Placeholder
		switch {
		case len(newcomers) == 0:
		case g.had != nil:
			if exceeds(requestsOf(slices.Concat(g.where((*member).onNode), newcomers)), g.had) {
				return true
			}
		case placeholder != nil && !e.repairing():
			// A placeholder and its member may give one kind of DRA device different names.
			held := countDevices(&corev1.Pod{Spec: *placeholder})
			if slices.ContainsFunc(newcomers, func(m *member) bool { return countDevices(m.pod) > held }) {
				return true
			}
		}
	}
	return false
}

func requestsOf(members []*member) corev1.ResourceList {
	sum := corev1.ResourceList{}
	for _, m := range members {
		sum = quota.Add(sum, gang.Requests(m.pod))
	}
	return sum
}

func countDevices(pod *corev1.Pod) (sum int64) {
	for _, n := range gang.Devices(pod) {
		sum += n
	}
	return sum
}

// exceeds compares only the devices if any are asked for, so that a worker which comes back with more memory still goes first.
func exceeds(asked, had corev1.ResourceList) bool {
	asked = quota.RemoveZeros(asked)
	names := quota.ResourceNames(asked)
	if slices.ContainsFunc(names, gang.IsDevice) {
		names = slices.DeleteFunc(names, func(name corev1.ResourceName) bool { return !gang.IsDevice(name) })
	}
	return slices.ContainsFunc(names, func(name corev1.ResourceName) bool {
		amount := asked[name]
		return amount.Cmp(had[name]) > 0
	})
}
