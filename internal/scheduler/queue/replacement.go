package queue

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/utils/ptr"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// A gang that is partly bound goes before its equals, but only for as much room as it has had.

// noteLostRoom is for a member that is leaving its node without having succeeded. pod is its last version there.
// forfeited is set if its room was never the gang's to keep: it was borrowed, or others have counted on its limit.
func (g *group) noteLostRoom(lost *member, pod *corev1.Pod, forfeited bool) {
	model := g.entry.Groups[slices.Index(g.entry.groups, g)]
	started := model.Started()
	if lost.onNode() {
		started--
	}
	// Where members were lost before this process started, it is not known what the group had.
	if isFirstGap := started == model.Minimum()-1; isFirstGap && g.had == nil {
		others := g.where(func(m *member) bool { return m != lost && m.onNode() })
		g.had = quota.Add(requestsOfAll(others), requestsOf(pod))
	}
	if g.had != nil && forfeited {
		g.had = quota.SubtractWithNonNegativeResult(g.had, requestsOf(pod))
	}
}

// asksForMore reports whether a running gang asks for more room than it has had.
func asksForMore(e *entry, asked []*member) bool {
	for i, g := range e.groups {
		// A member whose bind has failed has had its room.
		newcomers := slices.DeleteFunc(slices.Clone(asked), func(m *member) bool {
			return m.group != g || !m.pending() || !m.refusedAt.IsZero() || !m.releasedAt.IsZero()
		})
		if outgrows(e, i, newcomers) {
			return true
		}
	}
	return false
}

// outgrows is asksForMore for the i-th group, which asks for newcomers and for its placeholders.
func outgrows(e *entry, i int, newcomers []*member) bool {
	g := e.groups[i]
	switch {
	case g.had != nil:
		return len(newcomers) > 0 && exceeds(requestsOfAll(slices.Concat(g.where((*member).onNode), newcomers)), g.had)
	case e.repairing():
		return false
	case e.Groups[i].Placeholder != nil:
		// A placeholder and its member may give one class of DRA device different names, so only their numbers are compared.
		wanted := devicesOrClaims(podToCome(e, i).Pod)
		held := ptr.Deref(g.heldDevices, wanted)
		hasGrown := e.quorum.Groups[i].Expected > 0 && wanted > held
		return hasGrown || mostDevices(newcomers) > held
	case e.history.inherited, len(newcomers) == 0:
		return false
	}
	// No scheduler has planned this gang: its bound members were running when they joined it.
	started := slices.DeleteFunc(slices.Collect(e.all), func(m *member) bool { return m.node == "" || m.pending() })
	return len(started) > 0 && mostDevices(newcomers) > mostDevices(started)
}

// uncountedClaims stands for the claims of a pod whose devices are not counted, such as a claim for all devices of a node.
const uncountedClaims corev1.ResourceName = "lockstep-scheduler.io/claims"

func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	if sumOfDevices(pod) > 0 {
		return gang.Requests(pod)
	}
	claims := resource.NewQuantity(int64(len(pod.Spec.ResourceClaims)), resource.DecimalSI)
	return quota.Add(gang.Requests(pod), corev1.ResourceList{uncountedClaims: *claims})
}

func requestsOfAll(members []*member) corev1.ResourceList {
	sum := corev1.ResourceList{}
	for _, m := range members {
		sum = quota.Add(sum, requestsOf(m.pod))
	}
	return sum
}

func sumOfDevices(pod *corev1.Pod) (sum int64) {
	for _, n := range gang.Devices(pod) {
		sum += n
	}
	return sum
}

// devicesOrClaims takes each claim for one device if pod has none that are counted.
func devicesOrClaims(pod *corev1.Pod) int64 {
	return cmp.Or(sumOfDevices(pod), int64(len(pod.Spec.ResourceClaims)))
}

func mostDevices(members []*member) (most int64) {
	for _, m := range members {
		most = max(most, devicesOrClaims(m.pod))
	}
	return most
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
