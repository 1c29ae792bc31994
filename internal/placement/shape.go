package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// shape is what a session knows about the members of one shape, from the first of them.
type shape struct {
	*cycle
	key   gang.Shape
	info  *framework.PodInfo
	table *table
	// demand is what one member requests.
	demand []amount
	// solitary is set if two members can never share a node.
	solitary bool
	// follows is set if members need other pods to be placed first.
	follows bool
	// huddlesBy is the label by which members must be near each other, if they must.
	huddlesBy string
	// lossy is set once a ranking has dropped a node that another member might take.
	lossy bool
}

type amount struct {
	resource corev1.ResourceName
	value    int64
}

func (s *session) shape(member gang.Candidate) *shape {
	if known := s.shapes[member.Shape]; known != nil {
		return known
	}
	pod := member.Pod
	info, _ := framework.NewPodInfo(pod)
	sh := &shape{
		cycle: s.profiles[pod.Spec.SchedulerName].begin(s.ctx, pod), key: member.Shape, info: info,
		demand: []amount{{corev1.ResourcePods, 1}}, follows: len(info.RequiredAffinityTerms) > 0,
		solitary: len(schedutil.GetHostPorts(pod)) > 0 || slices.ContainsFunc(info.RequiredAntiAffinityTerms,
			func(term fwk.AffinityTerm) bool {
				return term.TopologyKey == corev1.LabelHostname && term.Matches(pod, nil)
			}),
	}
	for _, term := range info.RequiredAffinityTerms {
		if term.Matches(pod, nil) {
			sh.huddlesBy = term.TopologyKey
		}
	}
	request := info.CalculateResource().Resource
	resources := sets.KeySet(request.GetScalarResources()).Insert(corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage)
	for resource := range resources {
		if value := valueOf(request, resource); value > 0 {
			sh.demand = append(sh.demand, amount{resource, value})
		}
	}
	s.shapes[member.Shape] = sh
	return sh
}

// sample returns the shape of the first member to place.
func (s *session) sample() *shape {
	i := slices.IndexFunc(s.parts, func(part gang.Part) bool { return len(part.Needed) > 0 })
	return s.shape(s.parts[i].Needed[0])
}

// valueOf reads one resource, in thousandths for CPU.
func valueOf(r fwk.Resource, resource corev1.ResourceName) int64 {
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

// takenBy is how much of a resource a pod takes.
func takenBy(pod fwk.PodInfo, resource corev1.ResourceName) int64 {
	if resource == corev1.ResourcePods {
		return 1
	}
	return valueOf(pod.CalculateResource().Resource, resource)
}

// freeOn is how much of a resource a node has left. It is negative on an overfull node.
func freeOn(node fwk.NodeInfo, resource corev1.ResourceName) int64 {
	if resource == corev1.ResourcePods {
		return int64(node.GetAllocatable().GetAllowedPodNumber() - len(node.GetPods()))
	}
	return valueOf(node.GetAllocatable(), resource) - valueOf(node.GetRequested(), resource)
}

// copies is how many members a node's resources would take without some of its pods, and with some
// others. It only orders the search and rules hopeless choices out; the plugins decide.
func (sh *shape) copies(node fwk.NodeInfo, without []fwk.PodInfo, with ...fwk.PodInfo) int {
	most := int64(gang.MaxMembers)
	if sh.solitary {
		most = 1
	}
	for _, d := range sh.demand {
		// What a node does not have at all, the plugins refuse or leave to a driver or an extender.
		if valueOf(node.GetAllocatable(), d.resource) == 0 {
			continue
		}
		free := freeOn(node, d.resource)
		for _, pod := range without {
			free += takenBy(pod, d.resource)
		}
		for _, pod := range with {
			free -= takenBy(pod, d.resource)
		}
		most = min(most, max(free, 0)/d.value)
	}
	return int(most)
}

// batch is the members of one shape that are to be placed.
type batch struct {
	*shape
	members []wanted
}

// wanted is a needed member, with the index of its part.
type wanted struct {
	gang.Candidate
	part int
}

// batches sorts the needed members of parts by shape, in the order of first appearance.
func (s *session) batches(parts []gang.Part) (batches []*batch) {
	byShape := map[gang.Shape]*batch{}
	for i, part := range parts {
		for _, member := range part.Needed {
			b := byShape[member.Shape]
			if b == nil {
				b = &batch{shape: s.shape(member)}
				byShape[member.Shape], batches = b, append(batches, b)
			}
			b.members = append(b.members, wanted{member, i})
		}
	}
	return batches
}
