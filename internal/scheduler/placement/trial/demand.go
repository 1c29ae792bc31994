package trial

import (
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/amount"
)

// Demand is what one member requests. Arithmetic on it only orders a search and rules hopeless choices out.
// The plugins decide.
type Demand struct {
	Amounts amount.List
	// onePerNode is set if two members can never share a node.
	onePerNode bool
}

// DemandOf returns what pod requests.
func DemandOf(pod fwk.PodInfo) Demand { return Demand{Amounts: amount.RequestedBy(pod)} }

// Copies returns how many members a node's resources would take without some of its pods, and with some others.
func (d Demand) Copies(node fwk.NodeInfo, without []fwk.PodInfo, with ...fwk.PodInfo) int {
	most := int64(gang.MaxMembers)
	if d.onePerNode {
		most = 1
	}
	for _, a := range d.Amounts {
		// What a node does not have at all, the plugins refuse or leave to a driver or an extender.
		if amount.In(node.GetAllocatable(), a.Name) == 0 {
			continue
		}
		free := amount.FreeWithout(node, a.Name, without)
		for _, pod := range with {
			free -= amount.TakenBy(pod, a.Name)
		}
		most = min(most, max(free, 0)/a.Value)
	}
	return int(most)
}

// Least returns a demand that is nowhere greater than d or other.
func (d Demand) Least(other Demand) Demand { return Demand{Amounts: d.Amounts.Least(other.Amounts)} }

// CopiesOn is [Demand.Copies] without the node's pods that leave, and with some others.
func (d Demand) CopiesOn(node fwk.NodeInfo, leaves func(fwk.PodInfo) bool, with ...fwk.PodInfo) int {
	without := make([]fwk.PodInfo, 0, 16)
	for _, pod := range node.GetPods() {
		if leaves(pod) {
			without = append(without, pod)
		}
	}
	return d.Copies(node, without, with...)
}

// ShareTakenBy returns the largest share that pod takes of any resource of node which the member requests.
func (d Demand) ShareTakenBy(pod fwk.PodInfo, node fwk.NodeInfo) (share float64) {
	for _, a := range d.Amounts {
		if has := amount.In(node.GetAllocatable(), a.Name); has > 0 {
			share = max(share, float64(amount.TakenBy(pod, a.Name))/float64(has))
		}
	}
	return share
}
