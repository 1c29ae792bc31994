package placement

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// watchedShapes bounds what a watch keeps, and its work for each pod that ends.
const watchedShapes = 16

// Watch tells, without a plan, what the end of a pod means to a gang that did not fit. Otherwise a
// backlog would be planned anew for every pod that ends, and nothing behind it would get a turn.
//
// It follows pods only: a change to a node that could help wakes the gang through the plugins' hints.
// It does not touch the snapshot, but no two watches may be used at the same time.
type Watch struct {
	probes []probe
	// census, unless nil, counts the room for one shape. The gang gains nothing until that reaches need.
	census *census
	need   int
	// global is set if room counts on any node: for minResources, or for an extender.
	global bool
	// evicts is set if the gang may preempt.
	evicts bool
}

// probe is a shape without what a plan keeps for every node.
type probe struct {
	*shape
	// filters is the state with which only the local filters run.
	filters fwk.CycleState
}

// Vacancy is a node on which a pod has ended or shrunk. It keeps what one watch finds for the next.
type Vacancy struct {
	cache cache.Cache
	pod   *corev1.Pod
	node  *framework.NodeInfo
	codes map[gang.Shape]fwk.Code
}

// Vacancy returns the room that pod has left. The scheduler's cache must show it already.
func (p *Planner) Vacancy(pod *corev1.Pod) *Vacancy { return &Vacancy{cache: p.cache, pod: pod} }

// exists reads the node, when the first watch asks.
func (v *Vacancy) exists() bool {
	if v.codes == nil {
		v.node, _ = v.cache.GetNode(v.pod.Spec.NodeName)
		v.codes = map[gang.Shape]fwk.Code{}
	}
	return v.node != nil && v.node.Node() != nil
}

// suits reports whether the node could take a member of p's shape, if enough pods left.
func (v *Vacancy) suits(ctx context.Context, p probe) bool {
	code, known := v.codes[p.key]
	if !known {
		code = p.RunFilterPlugins(ctx, p.filters, p.pod, v.node).Code()
		v.codes[p.key] = code
	}
	return code != fwk.UnschedulableAndUnresolvable
}

// Judge says how soon the gang must be planned, given that the hint of the named plugin asks for it.
func (w *Watch) Judge(ctx context.Context, plugin string, v *Vacancy) gang.Urgency {
	if !v.exists() {
		return gang.Now
	}
	if c := w.census; c != nil && v.suits(ctx, c.probe) {
		c.count(v.node)
	}
	short := w.census != nil && w.census.total < w.need
	// Without this member, its gang may count at a priority that can be evicted.
	cheapens := w.evicts && !short && gang.GroupOf(v.pod) != ""
	perNode := localFilters.Has(plugin) || plugin == configv1.PluginName && !w.global
	switch {
	case perNode && !cheapens && !slices.ContainsFunc(w.probes, func(p probe) bool { return v.suits(ctx, p) }):
		return gang.Never
	case short:
		return gang.Later
	}
	return gang.Now
}

// watch returns the watch for a turn in which only so many members fitted, or nil.
func (s *session) watch(turn *gang.Turn, fitted int) *Watch {
	for _, part := range s.parts {
		for _, member := range slices.Concat(part.Needed, part.Spare) {
			if !s.shape(member).status.IsSuccess() || len(s.shapes) > watchedShapes {
				return nil
			}
		}
	}
	w := &Watch{evicts: turn.MayPreempt, global: len(turn.MinResources) > 0 || s.blockers.Has(framework.ExtenderName)}
	// A census is right only if it hears of every pod that ends, as it does through these two.
	hears := s.blockers.HasAny(names.NodeResourcesFit, configv1.PluginName)
	for _, sh := range s.shapes {
		bare := *sh
		bare.table = nil
		p := probe{&bare, sh.localState()}
		w.probes = append(w.probes, p)
		if need := s.needOf(sh, turn, fitted); w.census == nil && hears && sh.countable && need > 0 {
			w.census, w.need = s.takeCensus(sh, p, turn, need), need
		}
	}
	return w
}

// needOf returns how many members of sh there must be room for before the gang can do more than it has.
// It is 0 if room for another shape could do.
func (s *session) needOf(sh *shape, turn *gang.Turn, fitted int) (need int) {
	if s.partial || turn.Reserve == gang.HoldGathering {
		if len(s.shapes) > 1 {
			return 0
		}
		return min(fitted+1, s.need)
	}
	for _, part := range s.parts {
		// A spare member of another shape may stand in for one of this.
		own := countShape(part.Needed, sh.key) - len(part.Spare) + countShape(part.Spare, sh.key)
		need += max(own, 0)
	}
	return need
}

func countShape(members []gang.Candidate, key gang.Shape) (n int) {
	for _, member := range members {
		if member.Shape == key {
			n++
		}
	}
	return n
}

// shared returns the watch of a like gang, of which as many members fit as of w's. w may be nil.
func (w *Watch) shared(turn *gang.Turn, fitted int) *Watch {
	if w == nil {
		return nil
	}
	like := &Watch{probes: w.probes, census: w.census, need: turn.Need(), global: len(turn.MinResources) > 0}
	if turn.Reserve == gang.HoldGathering {
		like.need = fitted + 1
	}
	return like
}
