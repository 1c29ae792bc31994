package placement

import (
	"cmp"
	"fmt"
	"slices"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// attempt places some members on nodes, or fails and changes nothing.
type attempt func(nodes []int) bool

// arrange places the whole request on nodes: inside the gang's topology, each part inside its own.
func (s *session) arrange(m method, nodes []int) bool {
	var bound, loose []gang.Part
	for _, part := range s.parts {
		switch {
		case len(part.Needed) == 0:
		case part.Topology == schedulingv1alpha1.Topology{}:
			loose = append(loose, part)
		default:
			bound = append(bound, part)
		}
	}
	slices.SortStableFunc(bound, func(a, b gang.Part) int { return cmp.Compare(len(b.Needed), len(a.Needed)) })

	return s.within(m, s.request.Topology, s.parts, nodes, func(nodes []int) bool {
		start, before, all := s.checkpoint(), len(s.slots), true
		for i := 0; i < len(bound) && (all || s.partial); i++ {
			part := bound[i : i+1]
			all = s.within(m, part[0].Topology, part, nodes, func(nodes []int) bool { return m.place(part, nodes) }) && all
		}
		if len(loose) > 0 && (all || s.partial) {
			all = m.place(loose, nodes) && all
		}
		if all || s.partial && len(s.slots) > before {
			return true
		}
		s.rollback(start)
		return false
	})
}

// within narrows nodes down to what topology allows parts, and calls try on the best choices.
func (s *session) within(m method, topology schedulingv1alpha1.Topology, parts []gang.Part, nodes []int, try attempt) bool {
	// Closeness is not worth evicting for. The plan that follows the evictions still looks for it.
	if _, free := m.(filling); free && topology.Preferred != "" {
		anywhere := try
		try = func(nodes []int) bool {
			return s.inFewest(s.survey(m, topology.Preferred, parts, nodes), nodes, anywhere)
		}
	}
	if topology.Required == "" {
		return try(nodes)
	}
	// Most domains are ruled out without asking a plugin, so any of these may be in the way.
	s.blockers = s.blockers.Union(localFilters).Insert(configv1.PluginName)
	return s.inOne(m, s.survey(m, topology.Required, parts, nodes), try)
}

// inOne places the members in a single domain: the one that bound members pin, or else the fitting
// one with the least room left over.
func (s *session) inOne(m method, v survey, try attempt) bool {
	if len(v.domains) == 0 {
		s.closest = shortfall{message: fmt.Sprintf("no node has the label %s, which topology.required names", v.key)}
		return false
	}
	candidates := v.fitting()
	if pinned := v.pinned(); len(pinned) > 0 {
		candidates = pinned[:1]
	} else if len(candidates) == 0 {
		// It will not fit, and the trial tells by how much.
		candidates = []*domain{slices.MaxFunc(v.domains, func(a, b *domain) int {
			return cmp.Compare(a.covers(v.counts), b.covers(v.counts))
		})}
	}
	if c, ok := m.(*clearing); ok && len(candidates) > 1 {
		return c.inCheapest(candidates, try)
	}

	outer, before := s.closest, len(s.slots)
	var best shortfall
	var bestDomain *domain
	for _, d := range candidates {
		if s.closest = (shortfall{}); try(d.nodes) {
			s.closest = outer
			return true
		}
		if bestDomain == nil || s.closest.fitted > best.fitted {
			best, bestDomain = s.closest, d
		}
	}
	best.message, best.nested = v.explain(bestDomain, best, best.fitted-before, s.partial), true
	if s.closest = outer; outer.message == "" || best.fitted > outer.fitted {
		s.closest = best
	}
	return false
}

func (v survey) explain(d *domain, miss shortfall, fitted int, surplus bool) string {
	cause := "; " + miss.message
	if miss.pod != nil && !miss.nested {
		cause = "; the next: " + miss.reason
	}
	switch {
	case surplus:
		return fmt.Sprintf("the gang runs in %s %s; %s", v.key, d.name, miss.message)
	case d.members > 0:
		return fmt.Sprintf("needs %d more members in %s %s, where the gang runs; it fits %d%s", v.need(), v.key, d.name, max(fitted, 0), cause)
	}
	return fmt.Sprintf("needs %d members in one %s; the best, %s, fits %d%s", v.need(), v.key, d.name, max(fitted, 0), cause)
}

// inFewest places the members in as few domains as it can find, and failing that on any of nodes.
func (s *session) inFewest(v survey, nodes []int, try attempt) bool {
	if len(v.pinned()) == 0 {
		for _, d := range v.fitting() {
			if try(d.nodes) {
				return true
			}
		}
	}
	order, enough := v.greediest()
	// The estimate can be too hopeful, so the choice grows, in ever larger steps.
	for n := enough; n > 0 && n <= len(order); n += 1 + (n-enough)/2 {
		var union []int
		for _, d := range order[:n] {
			union = append(union, d.nodes...)
		}
		if len(union) == len(nodes) {
			break
		}
		if try(union) {
			return true
		}
	}
	// Only this last trial speaks for the cluster.
	s.closest = shortfall{}
	return try(nodes)
}
