package fit

import (
	"iter"
	"slices"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// try is one look for room that is free now.
type try struct {
	// members says how many of them have to fit.
	members quantifier
	// when says whether the try is made, given what the earlier ones have found. holds returns the holds whose room it leaves alone.
	when  func(*progress) bool
	holds func(*progress) []*hold.Hold
	// mandatory is set if what the earlier tries have found must not be used. The try is then repeated for as long as its condition is true.
	// Any other try only replaces that if it succeeds.
	mandatory bool
}

type quantifier uint8

const (
	asRequested quantifier = iota
	anyReplacement
)

// tries is the order in which a gang looks for room to start in. The first leaves the most room, so most gangs that
// do not fit cost only that one. Each try goes through [Search.placements], which lists the nodes and the strategies.
var tries = []try{
	// The gang goes around the holds that it must respect.
	{members: asRequested, when: always, holds: blockingHolds},
	// If it fits, it would rather not override other holds,
	{members: asRequested, when: mayOverride, holds: plusOverridden},
	// and where it has to, it takes no more of a node than it holds there.
	{members: asRequested, when: takesMoreThanItHolds, holds: plusOverriddenOnThatNode, mandatory: true},
	// It borrows only if there is no other room.
	{members: asRequested, when: borrows, holds: plusLent},

	// One replacement that has no room does not hold up another that has.
	{members: anyReplacement, when: always, holds: blockingHolds},
	{members: anyReplacement, when: mayOverride, holds: plusOverridden},
	{members: anyReplacement, when: takesMoreThanItHolds, holds: plusOverriddenOnThatNode, mandatory: true},
	{members: anyReplacement, when: borrows, holds: plusLent},
}

// placement is one way to put the members on some nodes.
type placement struct {
	// when is false if it does not apply to the request.
	when  bool
	nodes []int
	place func(Strategy, []int) bool
	// explains is set if its failure says something about the cluster as a whole, which the user is told.
	explains bool
}

// placements yields the ways to place the members, in order. A placement that is better than just any comes first and a plain one
// after it, so neither an avoided node nor a preference for closeness ever keeps a gang from starting.
func (s *Search) placements() iter.Seq[placement] {
	return func(yield func(placement) bool) {
		offers := s.nodeOffers()
		for i, nodes := range offers {
			hasAllNodes := i == len(offers)-1
			wants := s.wantsOn(nodes)
			for _, p := range []placement{
				{when: wants.retainedSlots, nodes: nodes, place: s.placeAsHeld},
				{when: wants.closeness, nodes: nodes, place: s.placeClosely},
				{when: wants.plannedSlots, nodes: nodes, place: s.placeAsHeld},
				{when: true, nodes: nodes, place: s.placeAsRequired, explains: hasAllNodes},
				{when: true, nodes: nodes, place: s.exhaust, explains: hasAllNodes},
			} {
				if p.when && !yield(p) {
					return
				}
			}
		}
	}
}

// nodeOffers returns ever more nodes. The first are those that meet all the request's preferences, and the last are all nodes.
func (s *Search) nodeOffers() [][]int {
	offers := [][]int{s.Trial.AllNodes()}
	for _, prefers := range s.Request.Preferences() {
		wider := offers[0]
		narrower := slices.DeleteFunc(slices.Clone(wider), func(i int) bool { return !prefers(s.Trial.Name(i)) })
		if len(narrower) > 0 && len(narrower) < len(wider) {
			offers = slices.Insert(offers, 0, narrower)
		}
	}
	return offers
}

// wants says which placements would be better than just any.
type wants struct {
	// retainedSlots is for a gang that has had its held room before, and plannedSlots for one that holds room by an earlier plan.
	retainedSlots, plannedSlots bool
	closeness                   bool
}

// wantsOn wants nothing if arithmetic shows that nodes are too few.
func (s *Search) wantsOn(nodes []int) wants {
	// Like members without a topology find their held room by themselves.
	needsHeldPlacement := false
	if len(s.Request.Own) > 0 {
		needsHeldPlacement = len(s.Request.Root.RequiredLabels()) > 0 || len(s.AllBatches()) > 1
	}
	closeness := s.wantsCloseness()
	if !needsHeldPlacement && !closeness {
		return wants{}
	}
	whole := needOf(s.Trial, s.Request.Root)
	if s.Request.Min != plan.AnyMember && !s.Topology.mayFit(NoEviction{s}, whole, whole.least, nodes) {
		return wants{}
	}
	retains := len(s.Topology.retainedNodes()) > 0
	return wants{retainedSlots: retains, plannedSlots: needsHeldPlacement && !retains, closeness: closeness}
}

// PlaceNow returns a slot for each member that can start in the room that is free now, or nil if the request does not fit.
func (s *Search) PlaceNow() []plan.Slot {
	if !s.claimsExist() {
		return nil
	}
	p := &progress{search: s, members: asRequested}
	for _, t := range tries {
		if t.members != p.members {
			if p.slots != nil || !s.hasSeveralReplacements() {
				break
			}
			p = &progress{search: s.forAnyMember(), members: t.members}
		}
		p.run(t)
	}
	return p.slots
}

func (s *Search) hasSeveralReplacements() bool {
	return s.Request.Min == plan.AllOrElseAny && s.Size > 1
}

// forAnyMember returns a search that is content with any of the members. What it finds in its way is not told to the user.
func (s *Search) forAnyMember() *Search {
	request := *s.Request
	request.Min = plan.AnyMember
	return NewSearch(s.Trial, &request, s.Tables.cache)
}

// placeAround takes the first placement that succeeds in the room that holds leave free. It changes nothing.
func (s *Search) placeAround(holds []*hold.Hold) []plan.Slot {
	defer s.Trial.Rollback(s.Trial.Checkpoint())
	s.Trial.Occupy(holds, s.Trial.Cluster.StandInsNow)
	start := s.Trial.Checkpoint()
	for p := range s.placements() {
		before := s.Explanation
		placed := p.place(NoEviction{s}, p.nodes)
		if !p.explains {
			s.Explanation.Closest = before.Closest
			s.Explanation.OutOfEffort = before.OutOfEffort
		}
		if placed {
			return s.finish(start)
		}
	}
	return nil
}

// finish returns the slots of the members that have been placed since start, and those for the rest of minResources.
// It returns nil if that is not free.
func (s *Search) finish(start trial.Mark) []plan.Slot {
	hasMinResources := s.MinResources.WereFree()
	if !hasMinResources {
		return nil
	}
	unused := s.MinResources.SlotsForUnused()
	return append(s.inRankOrder(start), unused...)
}
