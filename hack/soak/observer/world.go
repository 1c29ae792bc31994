package observer

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// RackLabel is the only label that the soak's topologies name.
const RackLabel = "example.com/rack"

// world is what the API server showed of one pool and its namespaces at one moment. It never changes.
type world struct {
	at    time.Time
	nodes []*node
	gangs []*gang
	// teams has the oldest first.
	teams []*team
	// reservations include those that have ended. One was last written or deleted at reservationsChanged.
	reservations        []*reservation
	reservationsChanged time.Time
	// quotas has the GPUs of each namespace that has a ResourceQuota.
	quotas map[string]int64
	// devices has the node of each device that a pod's claims give it.
	devices map[types.UID][]string
	// lastDeparture is when a pod last gave its room back.
	lastDeparture time.Time
}

type node struct {
	name   string
	rack   string
	labels labels.Set
	// size is all that the node has, and allocatable leaves out devices that are unhealthy.
	size        room
	allocatable room
	// inService is false for a node that is cordoned or not ready.
	inService bool
}

// room is an amount of the two resources that the soak's nodes run short of.
type room struct {
	gpus int64
	cpus int64
}

func roomOf(resources corev1.ResourceList) room {
	gpus := resources[testcluster.GPU]
	return room{gpus: gpus.Value(), cpus: resources.Cpu().Value()}
}

func (r room) minus(other room) room { return room{r.gpus - other.gpus, r.cpus - other.cpus} }

// holds returns how many requests fit in r. Every pod of the soak asks for a GPU.
func (r room) holds(request room) int {
	n := r.gpus / max(request.gpus, 1)
	if request.cpus > 0 {
		n = min(n, r.cpus/request.cpus)
	}
	return int(max(n, 0))
}

// newWorld takes the objects in the order of their creation.
func newWorld(at time.Time, objects []metav1.Object) *world {
	w := &world{at: at, quotas: map[string]int64{}, devices: map[types.UID][]string{}}
	draDevices := map[string]int64{}
	for _, object := range objects {
		switch o := object.(type) {
		case *corev1.Node:
			w.nodes = append(w.nodes, newNode(o))
		case *lockstepv1alpha1.Team:
			w.teams = append(w.teams, newTeam(o))
		case *lockstepv1alpha1.NodeReservation:
			w.reservations = append(w.reservations, newReservation(o))
		case *resourcev1.ResourceSlice:
			draDevices[*o.Spec.NodeName] += int64(len(o.Spec.Devices))
		case *resourcev1.ResourceClaim:
			nodes := w.devices[controllerOf(o)]
			for _, result := range ptr.Deref(o.Status.Allocation, resourcev1.AllocationResult{}).Devices.Results {
				nodes = append(nodes, result.Pool)
			}
			w.devices[controllerOf(o)] = nodes
		case *corev1.ResourceQuota:
			hard := o.Spec.Hard[corev1.DefaultResourceRequestsPrefix+testcluster.GPU]
			w.quotas[o.Namespace] = hard.Value()
		default:
			w.gangFor(object).read(object)
		}
	}
	for _, n := range w.nodes {
		n.size.gpus += draDevices[n.name]
		n.allocatable.gpus += draDevices[n.name]
	}
	for _, g := range w.gangs {
		g.readHandWrittenGroups()
		g.team = w.teamOf(g.namespace)
	}
	return w
}

func newNode(object *corev1.Node) *node {
	troubled := slices.ContainsFunc(object.Spec.Taints, func(taint corev1.Taint) bool {
		return strings.HasPrefix(taint.Key, "node.kubernetes.io/")
	})
	return &node{
		name:        object.Name,
		labels:      object.Labels,
		rack:        object.Labels[RackLabel],
		size:        roomOf(object.Status.Capacity),
		allocatable: roomOf(object.Status.Allocatable),
		inService:   !troubled && !object.Spec.Unschedulable,
	}
}

func (w *world) gangFor(object metav1.Object) *gang {
	g := w.gang(workloadOf(object.GetName()))
	if g.namespace == "" {
		g.namespace = object.GetNamespace()
		w.gangs = append(w.gangs, g)
	}
	return g
}

// gang returns an empty gang for a workload that does not exist.
func (w *world) gang(name string) *gang {
	if i := slices.IndexFunc(w.gangs, func(g *gang) bool { return g.name == name }); i >= 0 {
		return w.gangs[i]
	}
	return &gang{name: name, team: w.teamOf("")}
}

// node returns nil for a node that has been deleted.
func (w *world) node(name string) *node {
	if i := slices.IndexFunc(w.nodes, func(n *node) bool { return n.name == name }); i >= 0 {
		return w.nodes[i]
	}
	return nil
}

func (w *world) others(g *gang) []*gang {
	return slices.DeleteFunc(slices.Clone(w.gangs), func(other *gang) bool { return other.name == g.name })
}

func (w *world) hasPod(test func(*corev1.Pod) bool) bool {
	return slices.ContainsFunc(w.gangs, func(g *gang) bool { return g.has(test) })
}

// quotaAllows reports whether g may have n more pods beside those that count.
func (w *world) quotaAllows(g *gang, n int, counts func(*corev1.Pod) bool) bool {
	left, limited := w.quotas[g.namespace]
	for _, other := range w.gangs {
		if other.namespace == g.namespace {
			left -= other.gpus(other.count(counts))
		}
	}
	return !limited || n == 0 || g.gpus(n) <= left
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func byCreation(a, b metav1.Object) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
}

// supposing changes a world for the question whether a gang would fit. The zero value changes nothing.
type supposing struct {
	// gone, unless nil, picks pods that have given their room back.
	gone func(*gang, *corev1.Pod) bool
	// mended brings every node back into service, with all its devices.
	mended bool
	// closed, unless nil, picks nodes that the gang may not use.
	closed func(*node) bool
}

// closing returns s with some more nodes closed.
func (s supposing) closing(more func(*node) bool) supposing {
	closed := s.closed
	s.closed = func(n *node) bool { return more(n) || closed != nil && closed(n) }
	return s
}

// emptyPool leaves nothing that could be in a gang's way.
var emptyPool = supposing{gone: func(*gang, *corev1.Pod) bool { return true }, mended: true}

func (s supposing) stays(g *gang, pod *corev1.Pod) bool {
	return occupies(pod) && (s.gone == nil || !s.gone(g, pod))
}

// free returns the room that is left on a node.
func (w *world) free(n *node, s supposing) room {
	free := n.allocatable
	if s.mended {
		free = n.size
	}
	for _, g := range w.gangs {
		for _, pod := range g.pods {
			if pod.Spec.NodeName == n.name && s.stays(g, pod) {
				free = free.minus(g.request)
			}
		}
	}
	return free
}

// slots returns how many more members of g each rack could take.
func (w *world) slots(g *gang, s supposing) map[string]int {
	slots := map[string]int{}
	for _, n := range w.nodes {
		if !n.inService && !s.mended || s.closed != nil && s.closed(n) {
			continue
		}
		count := w.free(n, s).holds(g.request)
		if g.apart {
			neighbours := g.count(func(pod *corev1.Pod) bool { return pod.Spec.NodeName == n.name && s.stays(g, pod) })
			count = max(min(count, 1-neighbours), 0)
		}
		slots[n.rack] += count
	}
	return slots
}

// fits reports whether the members of these ranks all find a node. The answer is exact, since the members are alike.
func (w *world) fits(g *gang, ranks []int, s supposing) bool {
	slots := w.slots(g, s)
	if g.Required == "" && g.Segments == nil {
		total := 0
		for _, n := range slots {
			total += n
		}
		return total >= len(ranks)
	}

	// A gang that requires a rack is one segment.
	sizes := map[int]int{}
	for _, rank := range ranks {
		sizes[g.segmentOf(rank)]++
	}
	racks := w.racksOfSegments(g, s)
	var place func(segments []int) bool
	place = func(segments []int) bool {
		if len(segments) == 0 {
			return true
		}
		size := sizes[segments[0]]
		ownRack, pinned := racks[segments[0]]
		for _, rack := range slices.Sorted(maps.Keys(slots)) {
			if slots[rack] < size || pinned && rack != ownRack {
				continue
			}
			slots[rack] -= size
			if place(segments[1:]) {
				return true
			}
			slots[rack] += size
		}
		return false
	}
	return place(slices.Sorted(maps.Keys(sizes)))
}

// racksOfSegments returns the rack of each segment that has a bound member. One on a deleted node counts for nothing.
func (w *world) racksOfSegments(g *gang, s supposing) map[int]string {
	racks := map[int]string{}
	for _, pod := range g.pods {
		if n := w.node(pod.Spec.NodeName); n != nil && active(pod) && s.stays(g, pod) {
			racks[g.segmentOf(g.rankOf(pod))] = n.rack
		}
	}
	return racks
}

// fitsEmptyPool reports whether the gang's minimum would fit if it had the pool to itself.
func (w *world) fitsEmptyPool(g *gang) bool { return w.fits(g, g.ranks(g.minimum, live), emptyPool) }
