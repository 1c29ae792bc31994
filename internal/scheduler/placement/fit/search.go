// Package fit searches for a node for each member of a request, inside the request's topology, and
// explains why there is none. [NoEviction] is the strategy that uses only room that is free now.
package fit

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/domain"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Strategy is a way to find room: in what is free, or by making pods leave.
type Strategy interface {
	Estimator
	// Leaving returns the pods whose room it may take on a node.
	Leaving(node int) []fwk.PodInfo
	// Picker returns its way to choose one of nodes for a member.
	Picker(nodes []int) Picker
	// Place puts the members of leaves on nodes, or fails and changes nothing.
	Place(leaves []*plan.Part, nodes []int) bool
	// Shortlist returns those of several domains that are worth trying, in order, for so many members that are mostly
	// of one shape. It may try them out with place.
	Shortlist(domains []*Domain, sh *trial.Shape, members int, place PlaceFunc) []*Domain
}

// PlaceFunc places some members on nodes, or fails and changes nothing.
type PlaceFunc func(nodes []int) bool

// Search is the work on one request. It chooses which placements to try, and in what order.
type Search struct {
	Request *plan.Request
	Trial   *trial.Trial
	// Leaves are the parts of the request that have members to place, and Size is the number of those.
	Leaves []*plan.Part
	Size   int

	// Tables, Capacities, Topology and MinResources answer questions about the nodes. Only Placer puts members on them.
	Tables       *Tables
	Capacities   *Capacities
	Topology     *Topology
	MinResources *MinResources
	Placer       *Placer

	Explanation Explanation
	// RetryAt is when the first of the pods that are too young to be preempted no longer is, or zero.
	RetryAt time.Time

	// closeAt are the topology levels that apply to the members.
	closeAt []string
	// usable is the result of UsableNodes, once that has been called.
	usable []int
}

// NewSearch starts the work on request. cache holds what earlier searches have found out about the nodes.
func NewSearch(t *trial.Trial, request *plan.Request, cache *TableCache) *Search {
	t.Fence = request.Fence
	t.Stay = request.Stay
	s := &Search{Request: request, Trial: t, Leaves: withMembers(request.Root.Leaves()), Size: request.Root.Size()}
	s.Tables = newTables(t, cache, request.Root, cycles.Packing{
		On:     t.Cluster.Packs,
		Alone:  s.lone(),
		EndsBy: request.EndsBy,
		EndOf:  func(pod *corev1.Pod) time.Time { return request.Occupants.EndOf(pod, request.Now) },
	})
	s.Capacities = &Capacities{trial: t, tables: s.Tables, measured: map[measuredKey]*measured{}}
	s.Topology = &Topology{request: request, trial: t, capacities: s.Capacities, maps: map[string]*domain.Map{}}
	s.MinResources = &MinResources{request: request, trial: t, explanation: &s.Explanation, usableNodes: s.UsableNodes, fences: map[corev1.ResourceName]cycles.Fence{}}
	s.Placer = &Placer{request: request, trial: t, tables: s.Tables, explanation: &s.Explanation, size: s.Size}
	s.closeAt = s.levels()
	return s
}

// AllBatches sorts all members to place by shape.
func (s *Search) AllBatches() []*Batch { return BatchesOf(s.Trial, s.Leaves) }

func withMembers(parts []*plan.Part) []*plan.Part {
	return slices.DeleteFunc(slices.Clone(parts), func(part *plan.Part) bool { return part.Size() == 0 })
}

// FirstShape returns the shape of the first member to place.
func (s *Search) FirstShape() *trial.Shape { return s.Trial.Shape(s.Leaves[0].Members[0]) }

// Place places the whole request on nodes, with each part of its tree inside the domain that it requires.
// It takes the best choice for each part and member first, and looks through the others only if that fails.
// If there is no placement, it changes nothing.
func (s *Search) Place(strategy Strategy, nodes []int) bool {
	placed := s.placeAsRequired(strategy, nodes)
	if placed {
		return true
	}
	return s.exhaust(strategy, nodes)
}

// placeAsRequired walks down the tree, and heeds only the domains that are required.
func (s *Search) placeAsRequired(strategy Strategy, nodes []int) bool {
	w := &walk{search: s, strategy: strategy}
	return w.placeAll(nodes)
}

// placeClosely is like placeAsRequired, but offers each part few domains first.
func (s *Search) placeClosely(strategy Strategy, nodes []int) bool {
	w := &walk{search: s, strategy: strategy, closeTries: s.Request.Budget.CloseTries()}
	return w.placeAll(nodes)
}
