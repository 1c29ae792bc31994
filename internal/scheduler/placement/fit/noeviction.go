package fit

import (
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// NoEviction is the [Strategy] that makes no pod leave.
type NoEviction struct {
	Search *Search
}

// Leaving implements [Strategy].
func (NoEviction) Leaving(int) []fwk.PodInfo { return nil }

// Picker implements [Strategy].
func (f NoEviction) Picker(nodes []int) Picker { return f.picker(nodes, false) }

// Shortlist implements [Strategy]. The domains come with the best first.
func (NoEviction) Shortlist(domains []*Domain, _ *trial.Shape, _ int, _ PlaceFunc) []*Domain {
	return domains
}

// Capacity implements [Strategy].
func (f NoEviction) Capacity(sh *trial.Shape, nodes []int) []int {
	return f.Search.Tables.factsOf(sh).freeCapacity(nodes)
}

// Place implements [Strategy]. It starts from the room that the gang holds, and then follows packing and the profile's scores.
// Those can strand a gang of mixed shapes on a cluster that would hold it, so such a gang gets a second try, packed tightly.
func (f NoEviction) Place(leaves []*plan.Part, nodes []int) bool {
	s := f.Search
	batches := s.Capacities.HardestFirst(f, BatchesOf(s.Trial, leaves), nodes)
	placed := f.placeByScores(batches, nodes)
	if placed {
		return true
	}
	if s.Request.Budget.TimeIsUp() || s.Capacities.lacksCapacity(f, batches, nodes) {
		return false
	}
	placed = f.placeTightly(batches, nodes)
	if placed {
		return true
	}
	return f.placeUnpacked(batches, nodes)
}

// placeByScores fills the room that the gang holds, and gives each other member the best node.
func (f NoEviction) placeByScores(batches []*Batch, nodes []int) bool {
	s := f.Search
	start := s.Trial.Checkpoint()
	before := len(s.Trial.Slots)
	rest := s.Placer.claimHeld(batches, nodes)
	if s.Placer.placedSomeSince(before) {
		return true
	}
	placed := s.Placer.PlaceBatches(rest, s.PickerOf(f, nodes))
	if !placed {
		s.Trial.Rollback(start)
	}
	return placed
}

// placeTightly gives each member the node with the least room for its shape. It is only tried for several shapes.
func (f NoEviction) placeTightly(batches []*Batch, nodes []int) bool {
	s := f.Search
	if len(batches) < 2 {
		return false
	}
	return s.Placer.PlaceBatches(batches, s.sampling(f, nodes, f.picker(nodes, true)))
}

// placeUnpacked leaves the choice to the profile's scores, so that packing never keeps a gang from starting.
// It is only tried where the choice of one node can cost more than one member its place.
func (f NoEviction) placeUnpacked(batches []*Batch, nodes []int) bool {
	s := f.Search
	alike := len(batches) == 1 && batches[0].Shape.Cycle.Local && !s.Trial.Cluster.HasAntiAffinity()
	if !s.Tables.packing.On || alike || s.Request.Budget.TimeIsUp() {
		return false
	}
	s.Tables.packing.On = false
	defer func() { s.Tables.packing.On = true }()
	return s.Placer.PlaceBatches(batches, s.PickerOf(f, nodes))
}

// picker ranks the nodes once for a shape where it can. A member takes the best that passes the filters,
// and only that node is scored again.
func (f NoEviction) picker(nodes []int, tightly bool) Picker {
	s := f.Search
	ranked := map[*trial.Shape]rankings{}
	exact := s.Placer.exactPicker(nodes)
	// inexact holds the shapes whose ranking has dropped a node that another member might take.
	inexact := sets.New[*trial.Shape]()
	return func(sh *trial.Shape, member plan.Candidate, left int) bool {
		cycle := s.Placer.RankedCycle(sh, member)
		followsProfile := !tightly && s.Tables.spreadByProfile(sh)
		if cycle == nil || !s.Tables.Has(sh) || followsProfile {
			return exact(sh, member, left)
		}
		if ranked[sh] == nil {
			ranked[sh] = s.Placer.rankFor(sh, cycle, nodes, tightly)
		}
		for ranking := ranked[sh].next(cycle); ranking != nil && s.Trial.Err() == nil; ranking = ranked[sh].next(cycle) {
			node := ranking.Best().node
			placed := s.Placer.placeFiltered(cycle, member, node, true)
			if placed {
				ranking.ReplaceBest(ranking.rescore(node))
				return true
			}
			ranking.DropBest()
			if !cycle.Local {
				inexact.Insert(sh)
			}
		}
		if cycle.Local && !inexact.Has(sh) {
			s.Placer.explainLocalRefusal(sh, cycle, nodes)
			return false
		}
		delete(ranked, sh)
		return s.Placer.placeExactly(member, nodes, true)
	}
}
