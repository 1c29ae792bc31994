package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

const (
	// A gang is huge once its members times the nodes are more than hugePairs. kube-scheduler's search is then first given windowSize nodes.
	hugePairs, windowSize = 1_000_000, 50
	recentNodes           = 16
	// Scoring a preference about other pods walks the whole cluster. For each scoredPairs, one more member follows one that was scored.
	scoredPairs = 1_000_000
)

// windows offers the members of a huge gang a few nodes each, in turn. kube-scheduler does the same on any large cluster, with more nodes.
// It lists the nodes of the zones alternately, so each window has some of each.
type windows struct {
	placer *Placer
	nodes  []int
	// next is where in nodes the next window begins.
	next int
	// recent are the last few nodes that members have taken, the latest first. They are offered again, so that they fill up.
	recent []int
	used   sets.Set[int]
	// unscored is how many more members may follow the last one.
	unscored int
}

// place puts member on a recent node or on one of the next window. It is false if the gang is not huge.
func (w *windows) place(member plan.Candidate) bool {
	pairs := w.placer.size * len(w.nodes)
	if pairs <= hugePairs || len(w.nodes) <= windowSize {
		return false
	}
	if w.unscored > 0 {
		w.unscored--
		placed := w.placeLikeLast(member)
		if placed {
			return true
		}
	}
	window := sets.New(w.recent...)
	for range windowSize {
		window.Insert(w.take())
	}
	placed := w.placeOn(member, sets.List(window)...)
	if placed && cycles.PrefersNeighbours(member.Pod) {
		w.unscored = pairs / scoredPairs
	}
	return placed
}

// placeLikeLast puts member in the same domains as the last one, as far as its preferences tell domains apart.
// If they speak of hosts, it takes a node that no member has. A search among one node scores nothing.
func (w *windows) placeLikeLast(member plan.Candidate) bool {
	t := w.placer.trial
	keys := cycles.PreferenceKeys(member.Pod)
	sh := t.Shape(member)
	last := t.Nodes[w.recent[0]].Node()
	suits := func(node int) bool {
		labels := t.Nodes[node].Node().Labels
		differs := func(key string) bool {
			if key == corev1.LabelHostname {
				return w.used.Has(node)
			}
			return labels[key] != last.Labels[key]
		}
		return !slices.ContainsFunc(keys, differs) && sh.Demand.Copies(t.Nodes[node], nil) > 0
	}
	if i := slices.IndexFunc(w.recent, suits); i >= 0 {
		return w.placeOn(member, w.recent[i])
	}
	for range windowSize {
		if node := w.take(); suits(node) {
			return w.placeOn(member, node)
		}
	}
	return false
}

func (w *windows) take() (node int) {
	node = w.nodes[w.next]
	w.next = (w.next + 1) % len(w.nodes)
	return node
}

func (w *windows) placeOn(member plan.Candidate, nodes ...int) bool {
	t := w.placer.trial
	placed := w.placer.placeExactly(member, nodes, true)
	if placed {
		node, _ := t.Index(t.Slots[len(t.Slots)-1].Node)
		w.used.Insert(node)
		others := slices.DeleteFunc(w.recent, func(other int) bool { return other == node })
		w.recent = slices.Insert(others[:min(len(others), recentNodes-1)], 0, node)
	}
	return placed
}
