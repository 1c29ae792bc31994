package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// returnToService shows the nodes that match as uncordoned and ready, until the trial is rolled back.
func returnToService(t *trial.Trial, match func(*corev1.Node) bool) {
	for i, info := range t.Nodes {
		if node := info.Node(); gang.IsOutOfService(node) && match(node) {
			back := *node
			back.Spec.Unschedulable = false
			back.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), gang.IsOutageTaint)
			t.ReplaceNode(i, &back)
		}
	}
}

// heldNodeOutOfService returns a node on which the gang has aged and that is now cordoned or not ready, or "".
func heldNodeOutOfService(s *fit.Search) (first string) {
	for _, h := range s.Request.Own {
		node, exists := s.Trial.Cluster.Node(h.Node())
		if h.Purpose != hold.Ageing || !exists || !gang.IsOutOfService(node.Node()) {
			continue
		}
		if first == "" || h.Node() < first {
			first = h.Node()
		}
	}
	return first
}

// missedNode is for a gang that is too large for the nodes in service. If those that are cordoned or not ready
// could make up for that, it returns one of them, and otherwise "".
func missedNode(s *fit.Search, cache *fit.TableCache) string {
	isOut := func(node fwk.NodeInfo) bool { return gang.IsOutOfService(node.Node()) }
	if !slices.ContainsFunc(s.Trial.Nodes, isOut) {
		return ""
	}
	request := *s.Request
	request.Root = toleratingOutages(request.Root)
	// These shapes are not the gang's, so they get a trial of their own.
	tolerant := fit.NewSearch(trial.New(s.Trial.Ctx, s.Trial.Cluster), &request, cache)
	suitable := tolerant.UsableNodes()
	if tolerant.TooLargeFor(suitable) || !tolerant.MinResources.FitEmptyNodes(s.Trial.Nodes) {
		return ""
	}
	if len(request.MinResources) > 0 {
		suitable = tolerant.Trial.AllNodes()
	}
	if i := slices.IndexFunc(suitable, func(node int) bool { return isOut(s.Trial.Nodes[node]) }); i >= 0 {
		return s.Trial.Name(suitable[i])
	}
	return ""
}

// toleratingOutages returns a tree that is good for counting only: all members of one shape are the same pod.
func toleratingOutages(root *plan.Part) *plan.Part {
	byShape := map[gang.Shape]plan.Candidate{}
	convert := func(members []plan.Candidate) (converted []plan.Candidate) {
		for _, member := range members {
			if _, known := byShape[member.Shape]; !known {
				pod := *member.Pod
				pod.Spec.Tolerations = slices.Clone(pod.Spec.Tolerations)
				for _, key := range gang.OutageTaints {
					pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
				}
				byShape[member.Shape] = plan.Candidate{Pod: &pod, Shape: gang.ShapeOf(&pod), HeldAs: member.HeldAs}
			}
			converted = append(converted, byShape[member.Shape])
		}
		return converted
	}
	return root.Map(func(leaf *plan.Part) {
		leaf.Members = convert(leaf.Members)
		leaf.Substitutes = convert(leaf.Substitutes)
	})
}
