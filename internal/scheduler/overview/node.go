package overview

import (
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// node is all that a census says about one node.
type node struct {
	*queue.NodeDevices
	// uses are those of the pods that are there, and nominated those of the plain pods that have evicted for room there.
	uses, nominated []*queue.Use
	holds           []queue.HeldRoom
	// reservation is the first to start of those that select the node and have not ended, or nil.
	reservation *calendar.Reservation
}

// nodesOf sorts a census by node. It drops what is on a node that does not exist.
func nodesOf(census queue.Census, windows []calendar.Window) map[string]*node {
	nodes := make(map[string]*node, len(census.Nodes))
	for _, n := range census.Nodes {
		nodes[n.Name] = &node{NodeDevices: n}
	}
	for _, use := range census.Uses {
		switch n := nodes[use.Node]; {
		case n == nil:
		case use.Nominated:
			n.nominated = append(n.nominated, use)
		default:
			n.uses = append(n.uses, use)
		}
	}
	for _, h := range census.Holds {
		// While the pod that it is for is on the node, a hold takes no further room.
		if n := nodes[h.Node()]; n != nil && n.useOf(h.Pod.UID) == nil {
			n.holds = append(n.holds, h)
		}
	}
	for name, n := range nodes {
		if i := slices.IndexFunc(windows, func(w calendar.Window) bool { return w.Nodes.Has(name) }); i >= 0 {
			n.reservation = windows[i].Reservation
		}
	}
	return nodes
}

// devices returns all that the node has, healthy or not. It leaves out those that cannot be counted.
func (n *node) devices() share.Amounts {
	return slices.DeleteFunc(n.Capacity.AtLeast(n.Allocatable), func(a share.Amount) bool {
		return a.Name == corev1.ResourceCPU || a.Value >= share.Countless
	})
}

// useOf returns what a pod has on the node, or nil.
func (n *node) useOf(pod types.UID) *queue.Use {
	for _, use := range n.uses {
		if use.UID == pod {
			return use
		}
	}
	return nil
}

// inUse returns what the node's pods ask for, and how much of that they have borrowed.
func (n *node) inUse(name corev1.ResourceName) (requested, borrowed int64) {
	for _, use := range n.uses {
		requested += use.Amounts.Of(name)
		if use.Borrowed {
			borrowed += use.Amounts.Of(name)
		}
	}
	return requested, borrowed
}

// lendable returns how many devices are held on terms that let others borrow them.
func (n *node) lendable(name corev1.ResourceName) (devices int64) {
	for _, h := range n.holds {
		if h.Purpose.Lent() {
			devices += h.Amounts.Of(name)
		}
	}
	return devices
}

// heldAgainst returns how many idle devices a newcomer has to leave alone, if it has ended by the given time. Zero is for no known end.
//
// It counts as the planner does: what an ageing gang gets back from the pods that it waits for is not held a second time.
// That goes for only one gang on a node, which may be any, so this takes the one that gets back least.
func (n *node) heldAgainst(name corev1.ResourceName, endsBy time.Time) (held int64) {
	for _, use := range n.nominated {
		held += use.Amounts.Of(name)
	}
	if len(n.holds) == 0 {
		return held
	}
	pledge := hold.Pledge{EndsBy: endsBy}
	type awaiting struct {
		pods []types.UID
		held int64
	}
	gangs := map[*hold.Terms]awaiting{}
	for _, h := range n.holds {
		if h.Purpose.Lent() && h.EndsInTime(pledge) {
			continue
		}
		held += h.Amounts.Of(name)
		if len(h.Awaited) > 0 {
			gangs[h.Terms] = awaiting{h.Awaited, gangs[h.Terms].held + h.Amounts.Of(name)}
		}
	}
	if len(gangs) == 0 {
		return held
	}
	var least int64 = math.MaxInt64
	for _, g := range gangs {
		least = min(least, g.held, n.usedBy(g.pods, name))
	}
	return held - least
}

func (n *node) usedBy(pods []types.UID, name corev1.ResourceName) (devices int64) {
	for _, use := range n.uses {
		if slices.Contains(pods, use.UID) {
			devices += use.Amounts.Of(name)
		}
	}
	return devices
}
