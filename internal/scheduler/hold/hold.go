// Package hold owns the ledger of held room, and decides who has to leave that room alone.
// When room is held is for package queue to say.
package hold

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
)

// Device is a DRA device, or a share of one.
type Device = resourcev1.DeviceRequestAllocationResult

// Hold is room for one pod on one node. The room may still be occupied. A hold never changes.
type Hold struct {
	// Owner is the object for which the room is held, and Group the part of it that the pod belongs to.
	Owner   gang.ID
	Group   gang.Ref
	Purpose Purpose
	// Key is what the hold is ranked by.
	Key order.Key

	// Pod stands in for the member: it is a copy, assigned to the node. While the pod with that UID
	// is on the node itself, the hold takes no further room.
	Pod   *corev1.Pod
	Shape gang.Shape
	// Devices are the DRA devices that go with the room. Where they are not known, Pod's requests hold their number.
	Devices []Device
	// Free is set if the member has its room, or will once the pods that are being evicted have gone.
	Free bool

	// Created is when the room began to be held, and Until when that ends.
	Created, Until time.Time
	// From is when the owner expects to need the room. It is zero if that is now, or if the owner cannot tell.
	From time.Time

	// Terms are set if the room is lent. All the holds of one plan share them.
	Terms *Terms
	// Awaited are the pods that have to leave the node before the members of an ageing gang fit there. What they
	// will give back is not held a second time. All the holds of a gang on one node share them.
	Awaited []types.UID
}

// Node returns the name of the node on which room is held.
func (h *Hold) Node() string { return h.Pod.Spec.NodeName }

// UnusedResourcesPod returns the stand-in for what a gang holds of its minResources on one node.
func UnusedResourcesPod(owner gang.ID, resources corev1.ResourceList, node string, priority int32) *corev1.Pod {
	return gang.Requesting(resources, owner.Namespace, owner.UID+types.UID("/"+node), node, priority)
}

// OldestFirst orders holds by their creation.
func OldestFirst(a, b *Hold) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Pod.UID, b.Pod.UID))
}

// First returns the hold that goes first. holds must not be empty.
func First(ranking order.Ranking, holds []*Hold) *Hold {
	return slices.MinFunc(holds, func(a, b *Hold) int { return ranking(a.Key, b.Key) })
}

// ByNode holds holds by the names of their nodes.
type ByNode map[string][]*Hold

// GroupByNode sorts holds by their nodes.
func GroupByNode(holds []*Hold) ByNode {
	byNode := ByNode{}
	for _, h := range holds {
		byNode[h.Node()] = append(byNode[h.Node()], h)
	}
	return byNode
}

// DevicesOf returns the devices of all of holds.
func DevicesOf(holds []*Hold) (devices []Device) {
	for _, h := range holds {
		devices = append(devices, h.Devices...)
	}
	return devices
}
