package segment

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// hasSteps reports whether part is a leaf whose members have to be sorted into steps.
func (c *cutter) hasSteps(part *plan.Part) bool {
	return part.SurplusStep > 1 && len(part.Children) == 0 && !c.request.BindsTogether()
}

// cutSteps returns leaf with a child for each SurplusStep consecutive ranks. Members without a rank are counted off, the bound ones first.
func (c *cutter) cutSteps(leaf *plan.Part) *plan.Part {
	steps := map[workload.Rank]*plan.Part{}
	present := map[workload.Rank]int{}
	unranked := 0
	stepOf := func(pod *corev1.Pod) *plan.Part {
		first, ranked := plan.SetOfPod(pod, leaf.FirstRank, leaf.SurplusStep)
		if !ranked {
			first = plan.SetOf(workload.Rank{SeriesIndex: -1, Number: unranked}, 0, leaf.SurplusStep)
			unranked++
		}
		if steps[first] == nil {
			steps[first] = &plan.Part{Group: leaf.Group, FirstRank: leaf.FirstRank}
		}
		present[first]++
		return steps[first]
	}
	for _, member := range leaf.Bound {
		step := stepOf(member.Pod)
		step.Bound = append(step.Bound, member)
	}
	for _, member := range leaf.Members {
		step := stepOf(member.Pod)
		step.Members = append(step.Members, member)
	}
	for _, member := range leaf.Substitutes {
		step := stepOf(member.Pod)
		step.Substitutes = append(step.Substitutes, member)
	}
	cut := &plan.Part{Group: leaf.Group, Topology: leaf.Topology}
	for _, first := range slices.SortedFunc(maps.Keys(steps), workload.Rank.Compare) {
		step := steps[first]
		if len(step.Members) > 0 {
			name := fmt.Sprint("the step of surplus with ", step.Members[0].Pod.Name)
			c.keepWhole(set{Part: step, name: name, size: leaf.SurplusStep, lacks: leaf.SurplusStep - present[first]})
		}
		cut.Children = append(cut.Children, step)
	}
	return cut
}
