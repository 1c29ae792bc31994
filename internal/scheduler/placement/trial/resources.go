package trial

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Demand is what one member requests. Arithmetic on it only orders a search and rules hopeless choices out.
// The plugins decide.
type Demand struct {
	amounts []amount
	// onePerNode is set if two members can never share a node.
	onePerNode bool
}

type amount struct {
	resource corev1.ResourceName
	value    int64
}

// DemandOf returns what pod requests.
func DemandOf(pod fwk.PodInfo) Demand {
	d := Demand{amounts: []amount{{corev1.ResourcePods, 1}}}
	request := pod.CalculateResource().Resource
	for resource := range sets.KeySet(request.GetScalarResources()).Insert(corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage) {
		if value := ValueOf(request, resource); value > 0 {
			d.amounts = append(d.amounts, amount{resource, value})
		}
	}
	return d
}

// Copies returns how many members a node's resources would take without some of its pods, and with some others.
func (d Demand) Copies(node fwk.NodeInfo, without []fwk.PodInfo, with ...fwk.PodInfo) int {
	most := int64(gang.MaxMembers)
	if d.onePerNode {
		most = 1
	}
	for _, a := range d.amounts {
		// What a node does not have at all, the plugins refuse or leave to a driver or an extender.
		if ValueOf(node.GetAllocatable(), a.resource) == 0 {
			continue
		}
		free := FreeWithout(node, a.resource, without)
		for _, pod := range with {
			free -= TakenBy(pod, a.resource)
		}
		most = min(most, max(free, 0)/a.value)
	}
	return int(most)
}

// Least returns a demand that is nowhere greater than d or other.
func (d Demand) Least(other Demand) (least Demand) {
	for _, a := range d.amounts {
		if i := slices.IndexFunc(other.amounts, func(b amount) bool { return b.resource == a.resource }); i >= 0 {
			least.amounts = append(least.amounts, amount{a.resource, min(a.value, other.amounts[i].value)})
		}
	}
	return least
}

// AddTo adds the demand of n members to sums.
func (d Demand) AddTo(sums map[corev1.ResourceName]int64, n int) {
	for _, a := range d.amounts {
		sums[a.resource] += a.value * int64(n)
	}
}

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
	for _, a := range d.amounts {
		if has := ValueOf(node.GetAllocatable(), a.resource); has > 0 {
			share = max(share, float64(TakenBy(pod, a.resource))/float64(has))
		}
	}
	return share
}

// ValueOf reads one resource, in thousandths for CPU.
func ValueOf(r fwk.Resource, resource corev1.ResourceName) int64 {
	switch resource {
	case corev1.ResourceCPU:
		return r.GetMilliCPU()
	case corev1.ResourceMemory:
		return r.GetMemory()
	case corev1.ResourceEphemeralStorage:
		return r.GetEphemeralStorage()
	case corev1.ResourcePods:
		return int64(r.GetAllowedPodNumber())
	default:
		return r.GetScalarResources()[resource]
	}
}

// AmountOf converts a quantity to the unit of [ValueOf].
func AmountOf(name corev1.ResourceName, quantity apiresource.Quantity) int64 {
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

// QuantityOf undoes [ValueOf].
func QuantityOf(name corev1.ResourceName, value int64) apiresource.Quantity {
	if name == corev1.ResourceCPU {
		return *apiresource.NewMilliQuantity(value, apiresource.DecimalSI)
	}
	return *apiresource.NewQuantity(value, apiresource.DecimalSI)
}

// TakenBy returns how much of a resource a pod takes.
func TakenBy(pod fwk.PodInfo, resource corev1.ResourceName) int64 {
	if resource == corev1.ResourcePods {
		return 1
	}
	return ValueOf(pod.CalculateResource().Resource, resource)
}

// FreeOn returns how much of a resource a node has left. That is negative on an overfull node.
func FreeOn(node fwk.NodeInfo, resource corev1.ResourceName) int64 {
	if resource == corev1.ResourcePods {
		return int64(node.GetAllocatable().GetAllowedPodNumber() - len(node.GetPods()))
	}
	return ValueOf(node.GetAllocatable(), resource) - ValueOf(node.GetRequested(), resource)
}

// FreeWithout returns how much of a resource a node would have left without some of its pods.
func FreeWithout(node fwk.NodeInfo, resource corev1.ResourceName, without []fwk.PodInfo) int64 {
	free := FreeOn(node, resource)
	for _, pod := range without {
		free += TakenBy(pod, resource)
	}
	return free
}
