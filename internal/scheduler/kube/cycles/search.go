package cycles

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// SearchResult is the outcome of kube-scheduler's own search for a node.
type SearchResult struct {
	// Cycle is ready for Reserve.
	Cycle *Cycle
	// Node is empty if none takes the pod. Reason then says why, and Plugins names those that refused.
	Node    string
	Reason  string
	Plugins []string
}

// NoNodeReason says in kube-scheduler's words that none of n nodes takes a pod. counts are like "2 Insufficient cpu".
func NoNodeReason(n int, counts []string) string {
	if n == 0 {
		return "there are no nodes"
	}
	return fmt.Sprintf(framework.NoNodeAvailableMsg+": %s", n, strings.Join(counts, ", "))
}

// Search chooses one of nodes for a member as kube-scheduler would, extenders included.
func (p *Profile) Search(ctx context.Context, member PodInfo, nodes []fwk.NodeInfo, packing Packing, scope Scope) (SearchResult, error) {
	// A nominated node would be tried first, wherever it is.
	pod := member.Pod
	info := *member
	unnominated := *pod
	unnominated.Status.NominatedNodeName = ""
	info.Pod = &unnominated
	result := SearchResult{Cycle: p.newCycle(pod, scope, false)}
	scope.Fence.WriteTo(result.Cycle.state)
	found, err := p.cluster.Search(ctx, p.framework, result.Cycle.state, &framework.QueuedPodInfo{PodInfo: &info}, nodes, packing)
	fitError, refused := errors.AsType[*framework.FitError](err)
	switch {
	case refused:
		result.Reason = strings.TrimSuffix(fitError.Error(), ".")
		result.Plugins = sets.List(fitError.Diagnosis.UnschedulablePlugins.Union(fitError.Diagnosis.PendingPlugins))
	case errors.Is(err, scheduler.ErrNoNodesAvailable):
		result.Reason = NoNodeReason(0, nil)
	case err != nil:
		return result, err
	}
	result.Node = found.SuggestedHost
	return result, nil
}

// Confirm runs PreFilter and Filter for a member on its planned node, which it returns if that still exists.
// It fills state for Reserve and PreBind.
func (p *Profile) Confirm(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, name string) (*corev1.Node, *fwk.Status) {
	node, found := p.cluster.Node(name)
	if !found {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, fmt.Sprintf("node %s is gone", name))
	}
	result, status, _ := p.framework.RunPreFilterPlugins(ctx, state, pod)
	switch {
	case !status.IsSuccess():
	case !result.AllNodes() && !result.NodeNames.Has(name):
		status = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, fmt.Sprintf("node %s is ruled out", name))
	default:
		status = p.framework.RunFilterPluginsWithNominatedPods(ctx, state, pod, node)
	}
	return node.Node(), status
}
