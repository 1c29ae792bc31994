// Package wakeup tells, without a plan, what the end of a pod or of a hold means to a gang that did not fit. To the plugins'
// queueing hints, every pod that ends anywhere could help, so a backlog would be planned again for each.
//
// It follows pods and holds only. A change to a node that could help wakes a gang through those hints.
package wakeup

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/vacate"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// maxProbes bounds what a filter keeps, and its work for each pod that ends.
const maxProbes = 16

// maxRemembered bounds each kind of answer that the filters share.
const maxRemembered = 256

// Filters makes the wake filters of all gangs. Those read the cache and not the snapshot, so they can be used on
// any goroutine, but no two at the same time.
type Filters struct {
	cluster *cycles.Cluster
	// last is the vacancy that some filter has looked at last. The next gang's is asked about the same.
	last *vacancy
	// held has some nodes on which room is held, by their generation, which is unique across nodes.
	held map[int64]*vacancy
	// covers says, for the terms of a holder and those of an earlier one, whether the first has all the nodes of the second.
	covers map[[2]*hold.Terms]bool
}

// NewFilters returns filters that read the nodes from cluster's cache.
func NewFilters(cluster *cycles.Cluster) *Filters {
	return &Filters{cluster: cluster, held: map[int64]*vacancy{}, covers: map[[2]*hold.Terms]bool{}}
}

// vacancy is a node on which room has come free.
type vacancy struct {
	pod *corev1.Pod
	// node is nil if it is gone.
	node  fwk.NodeInfo
	codes map[gang.Shape]fwk.Code
}

func newVacancy(node fwk.NodeInfo) *vacancy {
	return &vacancy{node: node, codes: map[gang.Shape]fwk.Code{}}
}

func (fs *Filters) vacancyOf(pod *corev1.Pod) *vacancy {
	if fs.last == nil || fs.last.pod != pod {
		fs.last = newVacancy(nil)
		fs.last.pod = pod
		if node, exists := fs.cluster.CachedNode(pod.Spec.NodeName); exists {
			fs.last.node = node
		}
	}
	return fs.last
}

// heldVacancy returns a vacancy for a node of the snapshot, whose verdicts all the gangs of a backlog share.
func (fs *Filters) heldVacancy(node fwk.NodeInfo) *vacancy {
	v := fs.held[node.GetGeneration()]
	if v == nil {
		v = newVacancy(node)
		remember(fs.held, node.GetGeneration(), v)
	}
	v.node = node
	return v
}

// takesPlaceOf reports whether a holder closes all the nodes that a rival did.
func (fs *Filters) takesPlaceOf(holder, rival *hold.Terms) bool {
	pair := [2]*hold.Terms{holder, rival}
	covers, known := fs.covers[pair]
	if !known {
		covers = holder == rival || holder.Nodes.IsSuperset(rival.Nodes)
		remember(fs.covers, pair, covers)
	}
	return covers
}

func remember[K comparable, V any](known map[K]V, key K, value V) {
	if len(known) == maxRemembered {
		clear(known)
	}
	known[key] = value
}

// probe reports whether a vacancy's node could take one of certain members, if enough pods left.
type probe func(*vacancy) bool

// probeOf is for the members of one shape. It keeps nothing of the trial alive.
func probeOf(ctx context.Context, sh *trial.Shape) probe {
	shape := sh.Key
	filter := sh.Cycle.LocalFilter()
	if sh.Cycle.Fence != nil {
		// The verdicts that other gangs have had for the shape do not hold for this one.
		return func(v *vacancy) bool { return filter(ctx, v.node).Code() != fwk.UnschedulableAndUnresolvable }
	}
	return func(v *vacancy) bool {
		code, known := v.codes[shape]
		if !known {
			code = filter(ctx, v.node).Code()
			v.codes[shape] = code
		}
		return code != fwk.UnschedulableAndUnresolvable
	}
}

// probeOfAll is for the members of some shapes. If there are many, it goes by the nodes that the search has found usable.
func probeOfAll(s *fit.Search, shapes []*trial.Shape) probe {
	if len(shapes) > maxProbes {
		usable := sets.New[string]()
		for _, i := range s.UsableNodes() {
			usable.Insert(s.Trial.Name(i))
		}
		return func(v *vacancy) bool { return usable.Has(v.node.Node().Name) }
	}
	var probes []probe
	for _, sh := range shapes {
		probes = append(probes, probeOf(s.Trial.Ctx, sh))
	}
	return func(v *vacancy) bool { return slices.ContainsFunc(probes, func(suits probe) bool { return suits(v) }) }
}

// shapesOfMembers leaves out the shapes that only substitutes have.
func shapesOfMembers(s *fit.Search) (shapes []*trial.Shape) {
	for _, b := range s.AllBatches() {
		shapes = append(shapes, b.Shape)
	}
	return shapes
}

// filter is the wake filter of one gang.
type filter struct {
	filters *Filters
	suits   probe
	// Each of bounds counts the room for some of the members.
	bounds []*capacityBound
	// global is set if room counts on any node: for minResources, or for an extender.
	global bool
	// preempts is set if the gang may evict.
	preempts bool
	// ages is set if it would hold room that is not free yet. If only the ageing holds of others keep it from that, rivals has their terms.
	ages   bool
	rivals sets.Set[*hold.Terms]
	// suitsMember goes with rivals. A plan may overlook a rival on a node that only a substitute could take, so it leaves those out.
	suitsMember probe
	// againstGathering are the holds that may keep the gang from gathering the slots that are free. It gathers only if it can
	// foresee room for all members, so a hold can be in its way without taking any room that the bounds count.
	againstGathering []*hold.Hold
}

// For returns the filter for a search in which only so many members fitted, or nil if any pod's end could help. ages says whether
// the gang would hold room that is not free yet. contested are the holds of others on nodes that it could use.
func (fs *Filters) For(s *fit.Search, fitted int, ages bool, contested []*hold.Hold) plan.WakeFilter {
	t := s.Trial
	for _, part := range s.Leaves {
		for _, members := range [][]plan.Candidate{part.Members, part.Substitutes} {
			if slices.ContainsFunc(members, func(m plan.Candidate) bool { return !t.Shape(m).Cycle.Status.IsSuccess() }) {
				return nil
			}
		}
	}
	f := &filter{
		filters:  fs,
		suits:    probeOfAll(s, slices.Collect(maps.Values(t.Shapes()))),
		global:   len(s.Request.MinResources) > 0 || t.RefusedBy.Has(cycles.Extender),
		preempts: s.Request.Rights.PreemptsNow() || s.Request.Rights.ReclaimsNow(),
		ages:     ages,
	}
	if s.Request.Ages && !ages {
		f.rivals = vacate.Rivals(contested)
		f.suitsMember = probeOfAll(s, shapesOfMembers(s))
	}
	if s.Request.Gathers && !ages && fitted > 0 {
		f.againstGathering = contested
	}
	// A bound is right only if it hears of every pod that ends, as it does through these two.
	if t.RefusedBy.HasAny(cycles.NodeResourcesFit, configv1.PluginName) {
		f.bounds = findShortages(s, f.suits, fitted, ages)
	}
	return f
}

// short reports whether the cluster is known to have too little room for the gang.
func (f *filter) short() bool {
	return slices.ContainsFunc(f.bounds, func(b *capacityBound) bool { return b.lack() > 0 })
}

// StillBlocked implements [plan.WakeFilter]. It runs on the scheduling goroutine and reads the snapshot, because the cache
// would copy a node for each gang of a backlog.
func (f *filter) StillBlocked(blocking, lent []*hold.Hold) bool {
	all := slices.Concat(blocking, lent)
	if len(f.bounds) == 0 || !f.stillHasRivals(all) || f.mayGatherMore(all) {
		return false
	}
	holds := holdsInTheWay(blocking, f.ages)
	for _, b := range f.bounds {
		b.replaceHolds(holds)
	}
	return f.stillShort()
}

// mayGatherMore reports whether a hold has ended that may have kept the gang from gathering.
func (f *filter) mayGatherMore(holds []*hold.Hold) bool {
	return len(f.againstGathering) > 0 && !sets.New(holds...).HasAll(f.againstGathering...)
}

// stillHasRivals reports whether all the nodes on which others have kept the gang from ageing are still closed to it.
func (f *filter) stillHasRivals(holds []*hold.Hold) bool {
	if len(f.rivals) == 0 {
		return true
	}
	if f.global {
		return false
	}
	current := sets.New[*hold.Terms]()
	for _, h := range holds {
		if h.Terms == nil || current.Has(h.Terms) {
			continue
		}
		if node, exists := f.filters.cluster.Node(h.Node()); exists && f.suitsMember(f.filters.heldVacancy(node)) {
			current.Insert(h.Terms)
		}
	}
	for rival := range f.rivals {
		takesItsPlace := func(other *hold.Terms) bool { return f.filters.takesPlaceOf(other, rival) }
		if !slices.ContainsFunc(current.UnsortedList(), takesItsPlace) {
			return false
		}
	}
	return true
}

// stillShort counts the nodes again that had room, since others may have taken it.
func (f *filter) stillShort() bool {
	for _, b := range f.bounds {
		for name := range b.byNode {
			if node, exists := f.filters.cluster.Node(name); exists {
				b.count(node)
			}
			if b.lack() > 0 {
				return true
			}
		}
	}
	return f.short()
}

// urgency is that of a cluster event which could help the gang if the cluster had room enough.
func (f *filter) urgency() plan.Urgency {
	switch {
	case f.short():
		return plan.Later
	case len(f.bounds) > 0:
		return plan.InTurn
	}
	return plan.Now
}

// PodLeft implements [plan.WakeFilter].
func (f *filter) PodLeft(plugin string, left *corev1.Pod) plan.Urgency {
	if left == nil {
		// The devices have been counted already, when their pod ended.
		return f.urgency()
	}
	v := f.filters.vacancyOf(left)
	if v.node == nil {
		return plan.Now
	}
	for _, b := range f.bounds {
		if b.suits(v) {
			b.count(v.node)
		}
	}
	// Without this member, its gang may count at a priority that can be evicted.
	cheapensVictim := f.preempts && !f.short() && source.IsMember(left)
	isOursAndLocal := plugin == configv1.PluginName && !f.global
	perNode := cycles.IsLocalFilter(plugin) || isOursAndLocal
	if perNode && !cheapensVictim && !f.suits(v) {
		return plan.Never
	}
	return f.urgency()
}
