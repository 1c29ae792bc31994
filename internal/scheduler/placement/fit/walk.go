package fit

import (
	"cmp"
	"fmt"
	"slices"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// walk places a request's tree part by part. Once a part is placed, it does not come back to it.
type walk struct {
	search   *Search
	strategy Strategy
	// closeTries is how many more sets of nodes it may try in vain to keep members close. With none, it follows only what is required.
	closeTries plan.Allowance
}

// placeAll places the whole request on nodes. If it fails, it changes nothing.
func (w *walk) placeAll(nodes []int) bool {
	for range w.search.Request.Budget.Limits().SharedClaimTries {
		placed := w.placePart(w.search.Request.Root, nodes)
		if placed {
			return true
		}
		nodes = w.withoutTriedDevices(nodes)
		if len(nodes) == 0 {
			break
		}
	}
	return false
}

// placePart narrows nodes down to what part's topology allows, and places its members on the best choice.
func (w *walk) placePart(part *plan.Part, nodes []int) bool {
	if placer := w.search.Placer; part.Whole && placer.contentWithAny() {
		defer placer.requireAllOf(part)()
	}
	place := w.closely(part, func(nodes []int) bool { return w.placeChildren(part, nodes) })
	if part.Topology.Required == "" {
		return place(nodes)
	}
	// Most domains are ruled out without asking a plugin, so any of these may be in the way.
	w.search.Trial.RefusedBy.Insert(cycles.LocalFilters()...).Insert(configv1.PluginName)
	return w.placeInOne(part, w.search.Topology.partition(w.strategy, part.Topology.Required, needOf(w.search.Trial, part), nodes), place)
}

// splitChildren returns the children that are placed one by one, and the leaves that need no domain and need not be whole, which are placed together
// after those. Children that have no choice of a domain are first, and then the largest.
func splitChildren(part *plan.Part) (single, together []*plan.Part) {
	for _, child := range withMembers(part.Children) {
		if child.Topology == (gang.Topology{}) && len(child.Children) == 0 && !child.Whole {
			together = append(together, child)
		} else {
			single = append(single, child)
		}
	}
	slices.SortStableFunc(single, func(a, b *plan.Part) int { return cmp.Or(CompareBool(b.Pinned(), a.Pinned()), b.Size()-a.Size()) })
	return single, together
}

// tiedUnder returns the outermost parts below the given one that require a domain, in the order in which they are placed.
func tiedUnder(part *plan.Part) (tied []*plan.Part) {
	single, _ := splitChildren(part)
	for _, child := range single {
		if child.Topology.Required != "" {
			tied = append(tied, child)
		} else {
			tied = append(tied, tiedUnder(child)...)
		}
	}
	return tied
}

func (w *walk) placeChildren(part *plan.Part, nodes []int) bool {
	if len(part.Children) == 0 {
		return w.placeLeaves([]*plan.Part{part}, nodes)
	}
	single, together := splitChildren(part)
	start := w.search.Trial.Checkpoint()
	before := len(w.search.Trial.Slots)
	all := true
	goesOn := func() bool { return all || w.search.Placer.contentWithAny() }
	for _, child := range single {
		if goesOn() {
			placed := w.placePart(child, nodes)
			all = all && placed
		}
	}
	if len(together) > 0 && goesOn() {
		placed := w.placeLeaves(together, nodes)
		all = all && placed
	}
	if all || w.search.Placer.placedSomeSince(before) {
		return true
	}
	w.search.Trial.Rollback(start)
	return false
}

func (w *walk) placeLeaves(leaves []*plan.Part, nodes []int) bool {
	placed := w.strategy.Place(leaves, nodes)
	if placed {
		return true
	}
	return w.placeBySelfAffinity(leaves, nodes)
}

// placeInOne places part's members in a single domain: the one that bound members pin, or else one that fits.
func (w *walk) placeInOne(part *plan.Part, pt partition, place PlaceFunc) bool {
	closest := &w.search.Explanation.Closest
	if len(pt.domains) == 0 {
		*closest = Shortfall{Message: describeMissingLabel(part)}
		return false
	}
	candidates := w.candidates(pt)
	if len(candidates) > 1 {
		candidates = w.strategy.Shortlist(candidates, pt.largest(), totalOf(pt.members), place)
	}
	outer := *closest
	before := len(w.search.Trial.Slots)
	var best Shortfall
	for i, d := range candidates {
		if i > 0 && w.search.Request.Budget.TimeIsUp() {
			w.search.Explanation.OutOfEffort = true
			break
		}
		*closest = Shortfall{}
		placed := place(d.Nodes)
		if placed {
			*closest = outer
			return true
		}
		if i == 0 || closest.Fitted > best.Fitted {
			best = *closest
			best.Message = pt.explain(part, d, best, best.Fitted-before, w.search.Request.Min == plan.AnyMember)
			best.namesDomain = true
		}
	}
	*closest = outer
	if outer.Message == "" || best.Fitted > outer.Fitted {
		*closest = best
	}
	return false
}

// candidates returns the domains to choose from if all members must be in one.
func (w *walk) candidates(pt partition) []*Domain {
	if pinned := pt.pinned(); len(pinned) > 0 {
		return pinned[:1]
	}
	if fitting := pt.fitting(pt.members); len(fitting) > 0 {
		return pt.bestFirst(w.search.Tables, fitting, func(*Domain) int { return 0 })
	}
	// The members will not fit, and trying the best domain tells by how much.
	return []*Domain{slices.MaxFunc(pt.domains, func(a, b *Domain) int { return a.covers(pt.members) - b.covers(pt.members) })}
}

// bestFirst orders domains that each take the members. The first is where the gang retains room, then the one that takes
// most of its surplus too, then the one that its pods prefer, then the one with the least spread, and then the tightest.
func (pt partition) bestFirst(tables *Tables, domains []*Domain, spread func(*Domain) int) []*Domain {
	if len(domains) < 2 {
		return domains
	}
	type rated struct {
		*Domain
		surplus, spread int
		preference      int64
	}
	all := make([]rated, len(domains))
	preferenceOn := tables.factsOf(pt.largest()).preference()
	for i, d := range domains {
		all[i] = rated{d, d.covers(pt.withSurplus), spread(d), preferenceOn(d.Nodes)}
	}
	slices.SortStableFunc(all, func(a, b rated) int {
		return cmp.Or(CompareBool(b.retained, a.retained), b.surplus-a.surplus, cmp.Compare(b.preference, a.preference), a.spread-b.spread)
	})
	for i := range all {
		domains[i] = all[i].Domain
	}
	return domains
}

func describeMissingLabel(part *plan.Part) string {
	field := "topology.required"
	if part.Segment != "" {
		field = "topology.segments.required"
	}
	return fmt.Sprintf("no node has the label %s, which %s names", part.Topology.Required, field)
}

func (pt partition) explain(part *plan.Part, d *Domain, shortfall Shortfall, fitted int, surplus bool) string {
	cause := "; " + shortfall.Message
	if shortfall.refusal.pod != nil && !shortfall.namesDomain {
		cause = "; the next: " + shortfall.refusal.reason
	}
	needs := "needs"
	who := "the gang"
	members := totalOf(pt.members)
	if part.Segment != "" {
		needs = part.Segment + " needs"
		who = "it"
	}
	switch {
	case surplus && d.members > 0:
		return fmt.Sprintf("%s runs in %s %s; %s", cmp.Or(part.Segment, who), pt.key, d.name, shortfall.Message)
	case d.members > 0:
		return fmt.Sprintf("%s %d more members in %s %s, where %s runs; it fits %d%s", needs, members, pt.key, d.name, who, max(fitted, 0), cause)
	}
	return fmt.Sprintf("%s %d members in one %s; the best, %s, fits %d%s", needs, members, pt.key, d.name, max(fitted, 0), cause)
}
