package cycles

import (
	"math"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// StartFollowing prepares [Cycle.HandOn]. It reports whether [Cycle.NoteAdded] and [Cycle.NoteRemoved] keep the cycle as a new
// PreFilter would make it. They do so only for pods of the cycle's own shape that come, and for pods that go and were not terminating.
func (c *Cycle) StartFollowing() bool {
	skipped := c.state.GetSkipFilterPlugins()
	// A profile's default spread selects pods by their Services and controllers.
	ownSpread := skipped.Has(names.PodTopologySpread) || MustSpread(c.Pod)
	if !c.Ranked || !c.Profile.Stock || !ownSpread || !skipped.IsSuperset(c.Profile.remoteFilters.Difference(neighbourPlugins)) {
		return false
	}
	c.readLabels = c.labelsThatAreRead()
	return true
}

// HandOn returns a cycle for another pod of the same shape, which shares the state of one that follows. That saves a PreFilter,
// which walks every pod of the cluster. It returns nil if some affinity or spread could tell the two pods apart.
func (c *Cycle) HandOn(pod *corev1.Pod) *Cycle {
	for key := range c.readLabels {
		ours, weHave := c.Pod.Labels[key]
		if theirs, theyHave := pod.Labels[key]; ours != theirs || weHave != theyHave {
			return nil
		}
	}
	for _, state := range []fwk.CycleState{c.state, c.withoutStandIns} {
		for _, spread := range spreadsOf(state) {
			spread.findEmptiest()
		}
	}
	next := *c
	next.Pod = pod
	return &next
}

// labelsThatAreRead returns the keys of those labels of the cycle's pod that its PreFilter may have read.
func (c *Cycle) labelsThatAreRead() sets.Set[string] {
	keys := sets.New[string]()
	add := func(terms []fwk.AffinityTerm) {
		for _, term := range terms {
			requirements, _ := term.Selector.Requirements()
			for _, requirement := range requirements {
				keys.Insert(requirement.Key())
			}
		}
	}
	own := c.Profile.cluster.PodInfo(c.Pod, gang.ShapeOf(c.Pod))
	add(own.RequiredAffinityTerms)
	add(own.RequiredAntiAffinityTerms)
	for _, constraint := range c.Pod.Spec.TopologySpreadConstraints {
		keys.Insert(constraint.MatchLabelKeys...)
	}
	nodes, _ := c.Profile.cluster.snapshot.HavePodsWithRequiredAntiAffinityList() // It cannot fail.
	for _, node := range nodes {
		for _, pod := range node.GetPodsWithRequiredAntiAffinity() {
			add(pod.GetRequiredAntiAffinityTerms())
		}
	}
	return keys
}

// Spread is what PodTopologySpread has counted for one constraint that can refuse a node.
type Spread struct {
	Key string
	// Counts holds the number of matching pods for each value of the label Key. It must not be changed.
	Counts map[string]int
	// emptiest is the plugin's note of the two lowest counts.
	emptiest reflect.Value
}

// CoarsestSpread returns the cycle's constraint that has the fewest domains, or a zero value if it has none.
func (c *Cycle) CoarsestSpread() Spread {
	spreads := spreadsOf(c.state)
	if len(spreads) == 0 {
		return Spread{}
	}
	return slices.MinFunc(spreads, func(a, b Spread) int { return len(a.Counts) - len(b.Counts) })
}

// spreadsOf reads the plugin's state, whose type is private and whose fields are not.
func spreadsOf(state fwk.CycleState) (spreads []Spread) {
	if state == nil {
		return nil
	}
	data, err := state.Read("PreFilter" + names.PodTopologySpread)
	if err != nil {
		return nil
	}
	fields := reflect.ValueOf(data).Elem()
	for i, counts := range fields.FieldByName("TpValueToMatchNum").Interface().([]map[string]int) {
		spreads = append(spreads, Spread{
			Key:      fields.FieldByName("Constraints").Index(i).FieldByName("TopologyKey").String(),
			Counts:   counts,
			emptiest: fields.FieldByName("CriticalPaths").Index(i).Elem(),
		})
	}
	return spreads
}

// findEmptiest corrects the plugin's note, which stays right only while the pods of a single node change.
func (s Spread) findEmptiest() {
	values := [2]string{}
	counts := [2]int{math.MaxInt32, math.MaxInt32}
	for value, count := range s.Counts {
		switch {
		case count < counts[0]:
			values = [2]string{value, values[0]}
			counts = [2]int{count, counts[0]}
		case count < counts[1]:
			values[1] = value
			counts[1] = count
		}
		// No domain is emptier than two empty ones. A spread by host has thousands.
		if counts[1] == 0 {
			break
		}
	}
	for i := range values {
		s.emptiest.Index(i).FieldByName("TopologyValue").SetString(values[i])
		s.emptiest.Index(i).FieldByName("MatchNum").SetInt(int64(counts[i]))
	}
}
