package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// ceiling is how many members of one shape the snapshot has room for, as the last miss found.
// When one event wakes a backlog of like gangs, it answers for all that are larger.
type ceiling struct {
	shape    gang.Shape
	fits     int
	holds    int
	reason   string
	blockers []string
	watch    *Watch
}

// uniform returns the first member of a request that is nothing but a number of like members.
func uniform(r *gang.Request) (first gang.Candidate, ok bool) {
	var none schedulingv1alpha1.Topology
	if len(r.Parts) != 1 || len(r.Own) > 0 || r.Topology != none {
		return first, false
	}
	part := r.Parts[0]
	if len(part.Needed) == 0 || len(part.Spare) > 0 || part.Topology != none {
		return first, false
	}
	first = part.Needed[0]
	return first, !slices.ContainsFunc(part.Needed, func(c gang.Candidate) bool { return c.Shape != first.Shape })
}

// ceiling returns what the failed plan proves about other gangs, or nil.
func (s *session) ceiling() *ceiling {
	first, ok := uniform(s.request)
	if !ok || s.closest.pod == nil || !s.anonymous(s.shape(first)) {
		return nil
	}
	return &ceiling{shape: first.Shape, fits: s.closest.fitted, holds: len(s.request.Others), reason: s.closest.reason, blockers: s.blockerNames()}
}

// Recall returns the miss that Decide would, if the last miss since Refresh proves it, and else nil.
// turn must not rank before the turn of that miss, so that it respects the same holds or more.
func (p *Planner) Recall(turn *gang.Turn) *Miss {
	c := p.lastCeiling
	first, ok := uniform(&turn.Request)
	if c == nil || !ok || first.Shape != c.shape || turn.Need() <= c.fits || len(turn.Others) != c.holds ||
		turn.MayPreempt || len(turn.Victims) > 0 || reserves(turn, c.fits) {
		return nil
	}
	return &Miss{
		gang.Miss{Message: shortBy(c.fits, turn.Need(), c.reason), Blockers: c.blockers, Members: []*corev1.Pod{first.Pod}},
		c.watch.shared(turn, c.fits),
	}
}
