package dra

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// A driver may take a device out of its slice while a pod has it, or change it so that its class no longer selects it.
// That pod still counts it, so its node has to as well, or the node would seem to have one free device less than it has.

// localClaim is the devices of an allocated claim that can be used on one node only.
type localClaim struct {
	node    string
	devices []usedDevice
}

type usedDevice struct {
	id    structured.DeviceID
	class string
}

// SetClaim records the named claim, which is nil if it has been deleted. It returns the nodes whose counts may have changed.
func (s *Supply) SetClaim(name types.NamespacedName, claim *resourcev1.ResourceClaim) (nodes []string) {
	next := localClaimOf(claim)
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.claims[name]
	for _, local := range []*localClaim{old, next} {
		if local != nil && slices.ContainsFunc(local.devices, func(device usedDevice) bool { return !s.offers(local.node, device) }) {
			nodes = append(nodes, local.node)
		}
	}
	if old != nil {
		delete(s.claims, name)
		s.claimsByNode.Delete(old.node, old)
	}
	if next != nil {
		s.claims[name] = next
		s.claimsByNode.Insert(next.node, next)
	}
	return nodes
}

// localClaimOf returns nil unless claim is allocated on one node. It leaves out the devices that no pod counts.
func localClaimOf(claim *resourcev1.ResourceClaim) *localClaim {
	if claim == nil || claim.Status.Allocation == nil {
		return nil
	}
	local := &localClaim{node: onlyNodeOf(claim.Status.Allocation)}
	if local.node == "" {
		return nil
	}
	for _, request := range claim.Spec.Devices.Requests {
		if request.Exactly == nil || ptr.Deref(request.Exactly.AdminAccess, false) {
			continue
		}
		for i := range claim.Status.Allocation.Devices.Results {
			if result := &claim.Status.Allocation.Devices.Results[i]; result.Request == request.Name {
				local.devices = append(local.devices, usedDevice{idOf(result), request.Exactly.DeviceClassName})
			}
		}
	}
	return local
}

// onlyNodeOf reads the selector that the allocator writes for devices of one node. It returns "" for any other.
func onlyNodeOf(allocation *resourcev1.AllocationResult) string {
	if allocation.NodeSelector == nil || len(allocation.NodeSelector.NodeSelectorTerms) != 1 {
		return ""
	}
	for _, field := range allocation.NodeSelector.NodeSelectorTerms[0].MatchFields {
		if field.Key == metav1.ObjectNameField && len(field.Values) == 1 {
			return field.Values[0]
		}
	}
	return ""
}

// offers reports whether a slice of node counts device for its class.
func (s *Supply) offers(node string, device usedDevice) bool {
	for slice := range s.byNode[node] {
		if slice.offered.Has(device) {
			return true
		}
	}
	return false
}

// addWithdrawn adds to total the devices that are in use on node, and that its slices do not count.
func (s *Supply) addWithdrawn(node string, total counts) {
	for claim := range s.claimsByNode[node] {
		for _, device := range claim.devices {
			if !s.offers(node, device) {
				name := s.resourceOf(device.class)
				total[name] = min(total[name]+1, share.Countless)
			}
		}
	}
}
