package report

import (
	"maps"
	"slices"
	"time"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

const (
	// These are the most that the CRD lets a status have: of held nodes, and of kinds of device on one.
	maxListedNodes = 256
	maxListedKinds = 32
	// moveInterval is the least time after a report until one that only names other held nodes. Each plan may choose anew among equal ones.
	moveInterval = 30 * time.Second
)

// heldNodesOf lists the first nodes on which room is held, by name, and counts all. That is for people: no leader reads it back.
func heldNodesOf(held []queue.HeldRoom, occupied map[string]share.Amounts) (nodes []schedulingv1alpha1.HeldNode, count int32) {
	byNode := map[string]share.Amounts{}
	for _, h := range held {
		byNode[h.Node()] = byNode[h.Node()].Plus(h.Amounts, 1)
	}
	names := slices.Sorted(maps.Keys(byNode))
	for _, name := range names[:min(len(names), maxListedNodes)] {
		nodes = append(nodes, schedulingv1alpha1.HeldNode{Name: name, Devices: deviceCountsOf(byNode[name]), Occupied: deviceCountsOf(occupied[name])})
	}
	return nodes, gang.APICount(len(names))
}

func deviceCountsOf(amounts share.Amounts) schedulingv1alpha1.DeviceCounts {
	counts := schedulingv1alpha1.DeviceCounts{}
	for _, amount := range amounts {
		if gang.IsDevice(amount.Name) && len(counts) < maxListedKinds {
			counts[gang.DeviceKind(amount.Name)] = amount.Value
		}
	}
	return counts
}

// onlyMoves reports whether r says the same as last, but for which nodes are held.
func (r *Report) onlyMoves(last *Report) bool {
	if r.Status == nil || last.Status == nil {
		return false
	}
	unmoved := *r.Status
	unmoved.HeldNodes = last.Status.HeldNodes
	return last.says(&unmoved, r.Waiting)
}
