package fit

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/dra"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/amount"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// claimsExist is false if a member that the gang cannot do without still lacks a claim. Kubernetes makes those one by one, and
// each has the gang planned again, so this spares placing all the others every time.
func (s *Search) claimsExist() bool {
	if !s.Request.BindsTogether() {
		return true
	}
	for _, part := range s.Leaves {
		// The youngest member is the likeliest to lack one.
		for _, member := range slices.Backward(part.Members) {
			if len(member.Pod.Spec.ResourceClaims) == 0 || len(part.Substitutes) > 0 {
				continue
			}
			if status := s.Trial.Cluster.ProfileOf(member.Pod).PreEnqueue(s.Trial.Ctx, member.Pod); !status.IsSuccess() {
				s.Trial.Note(status)
				s.Explanation.refused = append(s.Explanation.refused, member.Pod)
				s.Explanation.Closest = Shortfall{Unresolvable: true, Message: member.Pod.Name + " cannot be placed yet: " + status.Message()}
				return false
			}
		}
	}
	return true
}

// withoutTriedDevices is for after a placement on nodes has failed. The first member that shares a claim picks its devices
// without regard to the others, and these may not fit on the nodes that reach them. It returns the other nodes, or nil
// if there is no such claim.
func (w *walk) withoutTriedDevices(nodes []int) []int {
	s := w.search
	seen := sets.New[types.NamespacedName]()
	for _, member := range s.Request.Root.Pods() {
		for _, claim := range dra.ClaimsOf(member) {
			if !seen.Has(claim) {
				seen.Insert(claim)
			} else if tried := s.Trial.Devices.TakeTried(claim); tried != nil {
				reach := nodeaffinity.NewLazyErrorNodeSelector(tried)
				return slices.DeleteFunc(slices.Clone(nodes), func(i int) bool {
					reaches, _ := reach.Match(s.Trial.Nodes[i].Node()) // The plugin has parsed the same selector.
					return reaches
				})
			}
		}
	}
	return nil
}

// DescribeDeviceShortage names the first class of which the members need more devices than are free on the nodes that suit them, or returns "".
func (s *Search) DescribeDeviceShortage() string {
	if s.Request.Min == plan.AnyMember {
		return ""
	}
	var needed amount.List
	for _, b := range s.AllBatches() {
		if b.Shape.Cycle.Status.IsSuccess() && !b.Shape.Cycle.Local {
			needed = needed.Plus(b.Shape.Demand.Amounts, len(b.Members))
		}
	}
	for _, need := range needed {
		class := s.Trial.Cluster.Devices.ClassOf(need.Name)
		if class == "" {
			continue
		}
		var free int64
		for _, i := range s.UsableNodes() {
			free += max(amount.FreeOn(s.Trial.Nodes[i], need.Name), 0)
		}
		if free < need.Value {
			return fmt.Sprintf("; it needs %d of class %s, and %d are free", need.Value, class, free)
		}
	}
	return ""
}
