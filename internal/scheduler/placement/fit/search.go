// Package fit searches for a node for each member of a request, inside the request's topology, and
// explains why there is none. [FreeRoom] is the strategy that uses only room that is free now.
package fit

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/domain"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Strategy is a way to find room: in what is free, or by making pods leave.
type Strategy interface {
	Gauge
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
	placer
	// RetryAt is when the first of the pods that are too young to be preempted no longer is, or zero.
	RetryAt time.Time

	// closeAt are the topology levels that apply to the members.
	closeAt []string
}

// placer puts members on nodes, and notes what refuses them.
type placer struct {
	surveyor
	Explanation Explanation
}

// surveyor counts room and domains for a request, by arithmetic. It places nothing.
type surveyor struct {
	Request *plan.Request
	Trial   *trial.Trial
	Tables  *Tables
	// Leaves are the parts of the request that have members to place, and Size is the number of those.
	Leaves []*plan.Part
	Size   int

	// These are filled as they are needed.
	usable   []int
	kept     map[gang.Ref][]int
	maps     map[string]*domain.Map
	measured map[measuredKey]*measured
}

// NewSearch starts the work on request. kept holds what earlier searches have found out about the nodes.
func NewSearch(t *trial.Trial, request *plan.Request, kept *KeptTables) *Search {
	s := &Search{}
	s.surveyor = surveyor{
		Request: request, Trial: t, Leaves: withMembers(request.Root.Leaves()), Size: request.Root.Size(),
		maps: map[string]*domain.Map{}, measured: map[measuredKey]*measured{},
	}
	s.closeAt = s.levels()
	s.Tables = newTables(t, kept, rareShapes(request.Root, len(t.Nodes)), cycles.Packing{
		On: t.Cluster.Packs, Alone: s.lone(), EndsBy: request.EndsBy, EndOf: func(pod *corev1.Pod) time.Time { return request.Occupants.EndOf(pod, request.Now) },
	})
	return s
}

func withMembers(parts []*plan.Part) []*plan.Part {
	return slices.DeleteFunc(slices.Clone(parts), func(part *plan.Part) bool { return part.Size() == 0 })
}

// FirstShape returns the shape of the first member to place.
func (s *surveyor) FirstShape() *trial.Shape { return s.Trial.Shape(s.Leaves[0].Members[0]) }

// InFreeRoom places the request in the room that is free now. It returns nil if it does not fit.
// It borrows held room only if it has to.
func (s *Search) InFreeRoom() []plan.Slot {
	if !s.claimsExist() {
		return nil
	}
	slots, others := s.aroundOthers()
	if slots == nil || len(s.Request.Lent) == 0 {
		return slots
	}
	lent := hold.GroupByNode(s.Request.Lent)
	borrows := false
	for i := range slots {
		slots[i].Borrowed = len(lent[slots[i].Node]) > 0
		borrows = borrows || slots[i].Borrowed
	}
	if !borrows {
		return slots
	}
	if own := s.around(slices.Concat(others, s.Request.Lent)); own != nil {
		return own
	}
	return slots
}

// aroundOthers places the request around the holds of other gangs. It also returns the holds that it has left alone.
// It overrides a hold only if it has to, and then takes no more of that node than it holds itself.
func (s *Search) aroundOthers() (slots []plan.Slot, respected []*hold.Hold) {
	respected = s.Request.Others
	overridden := hold.GroupByNode(s.Request.Overridden)
	slots = s.around(respected)
	if slots == nil || len(overridden) == 0 {
		return slots, respected
	}
	all := slices.Concat(respected, s.Request.Overridden)
	if sparing := s.around(all); sparing != nil {
		return sparing, all
	}
	for slots != nil {
		node := s.takesMoreThanHeld(slots, overridden)
		if node == "" {
			break
		}
		respected = slices.Concat(respected, overridden[node])
		delete(overridden, node)
		slots = s.around(respected)
	}
	return slots, respected
}

// takesMoreThanHeld returns a node of contested on which slots take more of something than the gang holds there, or "".
func (s *Search) takesMoreThanHeld(slots []plan.Slot, contested hold.ByNode) string {
	left := map[string]corev1.ResourceList{}
	for _, h := range s.Request.Own {
		left[h.Node()] = quota.Add(left[h.Node()], gang.Requests(h.Pod))
	}
	for _, slot := range slots {
		if len(contested[slot.Node]) == 0 {
			continue
		}
		if left[slot.Node] = quota.Subtract(left[slot.Node], gang.Requests(slot.Pod)); len(quota.IsNegative(left[slot.Node])) > 0 {
			return slot.Node
		}
	}
	return ""
}

// around places the request in the free room that these holds leave.
func (s *Search) around(holds []*hold.Hold) []plan.Slot {
	defer s.Trial.Rollback(s.Trial.Checkpoint())
	s.Trial.Occupy(holds, s.Trial.Cluster.StandInsNow)
	start := s.Trial.Checkpoint()
	placed := s.placeOffAvoidedNodes() || s.placeInFreeRoom(s.Trial.AllNodes())
	if !placed || !s.HasMinResources() {
		return nil
	}
	unused := s.SlotsForUnusedResources()
	return append(s.inRankOrder(start), unused...)
}

// placeOffAvoidedNodes is false if the request avoids none.
func (s *Search) placeOffAvoidedNodes() bool {
	return len(s.Request.Avoid) > 0 && s.unexplained(func() bool {
		return s.placeInFreeRoom(slices.DeleteFunc(s.Trial.AllNodes(), func(i int) bool { return s.Request.Avoid.Has(s.Trial.Name(i)) }))
	})
}

// unexplained runs a try whose failure says nothing about the cluster as a whole.
func (p *placer) unexplained(try func() bool) bool {
	e := &p.Explanation
	defer func(closest Shortfall, outOfEffort bool) {
		e.Closest = closest
		e.OutOfEffort = outOfEffort
	}(e.Closest, e.OutOfEffort)
	return try()
}

// placeInFreeRoom tries for a placement that is better than just any, and then for any.
// So a wish to be close never keeps a gang from starting.
func (s *Search) placeInFreeRoom(nodes []int) bool {
	return s.unexplained(func() bool { return s.placeWell(nodes) }) || s.Place(FreeRoom{s}, nodes)
}

// placeWell keeps the members close, or else puts them where their room is held. A gang that has had that room goes back to it first.
func (s *Search) placeWell(nodes []int) bool {
	// Like members without a topology find their held room by themselves.
	held := len(s.Request.Own) > 0 && (len(s.Request.Root.RequiredLabels()) > 0 || len(s.Batches(s.Leaves)) > 1)
	closely := s.wantsCloseness()
	if !held && !closely {
		return false
	}
	if whole := s.needOf(s.Request.Root); !s.Request.Surplus && !s.mayFit(FreeRoom{s}, whole, whole.least, nodes) {
		return false
	}
	returns := len(s.keptNodes()) > 0
	return returns && s.placeAsHeld(nodes) || closely && (&walk{s, FreeRoom{s}, s.Request.Budget.CloseTries()}).placeAll(nodes) || held && !returns && s.placeAsHeld(nodes)
}

// Place places the whole request on nodes, with each part of its tree inside the domain that it requires.
// It takes the best choice for each part and member first, and looks through the others only if that fails.
// If there is no placement, it changes nothing.
func (s *Search) Place(strategy Strategy, nodes []int) bool {
	return (&walk{Search: s, strategy: strategy}).placeAll(nodes) || s.exhaust(strategy, nodes)
}

// enough reports whether a step has succeeded in which all of its members were placed, or else some since before.
func (p *placer) enough(all bool, before int) bool {
	return all || p.Request.Surplus && len(p.Trial.Slots) > before
}
