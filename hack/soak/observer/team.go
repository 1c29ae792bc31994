package observer

import (
	"math"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
)

// team is what a Team says. All entries of the soak's Teams are about GPUs.
type team struct {
	name       string
	namespaces []string
	entries    []*entry
	// reclaimAfter is negative for a team that never reclaims.
	reclaimAfter time.Duration
	// defaultRun and maxRun are 0 for none.
	defaultRun time.Duration
	maxRun     time.Duration
}

type entry struct {
	selector   labels.Selector
	guaranteed int64
	max        int64
}

func newTeam(object *lockstepv1alpha1.Team) *team {
	t := &team{name: object.Name, namespaces: object.Spec.Namespaces, reclaimAfter: seconds(object.Spec.ReclaimAfterSeconds)}
	t.defaultRun = seconds(object.Spec.DefaultRunSeconds)
	t.maxRun = seconds(object.Spec.MaxRunSeconds)
	for _, devices := range object.Spec.Devices {
		t.entries = append(t.entries, &entry{
			selector:   labels.SelectorFromSet(devices.NodeSelector),
			guaranteed: int64(devices.Guaranteed),
			max:        int64(ptr.Deref(devices.Max, math.MaxInt32)),
		})
	}
	return t
}

// teamOf returns the oldest Team that lists a namespace. Any other namespace is a team with no entry.
func (w *world) teamOf(namespace string) *team {
	if i := slices.IndexFunc(w.teams, func(t *team) bool { return slices.Contains(t.namespaces, namespace) }); i >= 0 {
		return w.teams[i]
	}
	return &team{name: "of " + namespace, reclaimAfter: -1}
}

// entryOn returns the first entry that matches a node. It returns nil if none does, or if the node has been deleted.
func (t *team) entryOn(n *node) *entry {
	if i := slices.IndexFunc(t.entries, func(e *entry) bool { return n != nil && e.selector.Matches(n.labels) }); i >= 0 {
		return t.entries[i]
	}
	return nil
}

// outside returns a test for the nodes that do not count for an entry.
func (t *team) outside(e *entry) func(*node) bool {
	return func(n *node) bool { return t.entryOn(n) != e }
}

// soleEntry returns the entry of g's Team for which all nodes of the pool count, or nil.
func (w *world) soleEntry(g *gang) *entry {
	if i := slices.IndexFunc(g.team.entries, func(e *entry) bool { return !slices.ContainsFunc(w.nodes, g.team.outside(e)) }); i >= 0 {
		return g.team.entries[i]
	}
	return nil
}

// mayBeFenced is true of a gang whose Team treats some nodes of the pool differently from the others.
func (w *world) mayBeFenced(g *gang) bool { return len(g.team.entries) > 0 && w.soleEntry(g) == nil }

func (g *gang) sharesTeamWith(other *gang) bool { return g.team.name == other.team.name }

// sumOverMates adds up some number of GPUs over the other gangs of g's team.
func (w *world) sumOverMates(g *gang, gpusOf func(mate *gang) int64) (sum int64) {
	for _, mate := range w.others(g) {
		if mate.sharesTeamWith(g) {
			sum += gpusOf(mate)
		}
	}
	return sum
}

// leastOn returns the GPUs that surely count for an entry, of those pods of g that pass a test.
func (w *world) leastOn(e *entry, g *gang, counts func(*corev1.Pod) bool) int64 {
	return g.gpus(g.count(func(pod *corev1.Pod) bool { return counts(pod) && g.team.entryOn(w.node(pod.Spec.NodeName)) == e }))
}

// mostOn returns the GPUs of g's pods that may count for an entry, stopping ones included.
func (w *world) mostOn(e *entry, g *gang) int64 {
	return g.gpus(g.count(func(pod *corev1.Pod) bool {
		n := w.node(pod.Spec.NodeName)
		return occupies(pod) && (n == nil || g.team.entryOn(n) == e)
	}))
}

// mayHoldFirmly is true of a gang that may have room which counts as its team's use, and which no pod of it is in.
func (w *world) mayHoldFirmly(g *gang, now time.Time) bool {
	awaitsVictims := g.has(waits) && slices.ContainsFunc(w.others(g), func(other *gang) bool { return other.has(stopping) })
	return awaitsVictims || g.awaitsMembers(now)
}

func (w *world) hasTeamsOf(other *world) bool { return reflect.DeepEqual(w.teams, other.teams) }
