package fit

import "github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"

// PlaceOn returns the slots that the members would get in the free room of some nodes, without borrowing. It changes nothing.
func (s *Search) PlaceOn(nodes []int) []plan.Slot {
	if !s.claimsExist() {
		return nil
	}
	defer s.Trial.Rollback(s.Trial.Checkpoint())
	s.Trial.Occupy(s.Request.AllOthers(), s.Trial.Cluster.StandInsNow)
	start := s.Trial.Checkpoint()
	placed := s.placeAsRequired(NoEviction{s}, nodes)
	if !placed {
		return nil
	}
	return s.inRankOrder(start)
}
