package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
)

const noNodes = "there are no nodes"

// refusal says why one member has no node.
type refusal struct {
	pod    *corev1.Pod
	reason string
	// state is that of the failed cycle, on the exact path.
	state fwk.CycleState
}

// shortfall says why a request does not fit.
type shortfall struct {
	refusal
	fitted  int
	message string
	// nested is set if the message already speaks of a domain.
	nested bool
	// hopeless is set if no pod's leaving would make the members fit any better.
	hopeless bool
}

func (s *session) recordShortfall(r refusal) {
	if s.closest.message != "" && s.closest.fitted >= len(s.slots) {
		return
	}
	s.closest = shortfall{refusal: r, fitted: len(s.slots), message: shortBy(len(s.slots), s.need, r.reason)}
	if s.partial {
		s.closest.message = "the minimum is placed, and no surplus member fits: " + r.reason
	}
}

func shortBy(fitted, need int, reason string) string {
	return fmt.Sprintf("%d of %d members fit; the next: %s", fitted, need, reason)
}

// blockerNames falls back on our own plugin's events where nobody else has any: for an extender,
// or with no node to refuse.
func (s *session) blockerNames() []string {
	if s.blockers.Has(framework.ExtenderName) || s.blockers.Len() == 0 {
		s.blockers.Insert(configv1.PluginName)
	}
	return sets.List(s.blockers)
}

func (s *session) refuseExact(pod *corev1.Pod, state fwk.CycleState, err *framework.FitError) {
	s.blockers = s.blockers.Union(err.Diagnosis.UnschedulablePlugins).Union(err.Diagnosis.PendingPlugins)
	s.refusal = refusal{pod: pod, reason: strings.TrimSuffix(err.Error(), "."), state: state}
}

// refuseLocal counts the reasons why no node takes c, in kube-scheduler's words.
func (s *session) refuseLocal(sh *shape, c *cycle, nodes []int) {
	counts, plugin := map[string]int{}, ""
	for _, i := range nodes {
		status := sh.table.rows[i].status
		if status.IsSuccess() {
			status = c.RunFilterPluginsWithNominatedPods(s.ctx, c.state, c.pod, s.nodes[i])
		}
		if status.IsSuccess() {
			continue
		}
		if status.Plugin() != plugin {
			plugin = status.Plugin()
			s.passes(status)
		}
		for _, reason := range status.Reasons() {
			counts[reason]++
		}
	}
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		reasons = append(reasons, fmt.Sprintf("%d %s", counts[reason], reason))
	}
	s.refusal = refusal{pod: c.pod, reason: fmt.Sprintf(framework.NoNodeAvailableMsg+": %s", len(nodes), strings.Join(reasons, ", "))}
	if len(nodes) == 0 {
		s.refusal.reason = noNodes
	}
}

// witnesses returns the members about which events are to be judged: those that were refused,
// and one of each shape, since room for any shape can change what is left for the others.
func (s *session) witnesses() []*corev1.Pod {
	pods := sets.New(s.refused...)
	for _, sh := range s.shapes {
		pods.Insert(sh.pod)
	}
	return pods.UnsortedList()
}

// freeStuckClaim does what PostFilter would have done for a member whose devices were allocated
// by an attempt that failed, on a node that no longer takes it.
func (s *session) freeStuckClaim(closest shortfall) {
	if closest.state == nil || len(closest.pod.Spec.ResourceClaims) == 0 {
		return
	}
	if plugin := s.profiles[closest.pod.Spec.SchedulerName].deallocator; plugin != nil {
		// It fails if the cycle stopped before its PreFilter, and then has nothing to free.
		_, _ = plugin.PostFilter(s.ctx, closest.state, closest.pod, framework.NewDefaultNodeToStatus())
	}
}

// sharesUnallocatedClaim detects members that could never be reserved together: a claim is
// allocated when its first user binds, and no member binds first.
func (s *session) sharesUnallocatedClaim() bool {
	if s.partial {
		return false
	}
	users := map[string]*corev1.Pod{}
	for _, part := range s.parts {
		for _, member := range part.Needed {
			pod := member.Pod
			for _, ref := range pod.Spec.ResourceClaims {
				claim := s.profiles[pod.Spec.SchedulerName].claim(pod, ref)
				if claim == nil || claim.Status.Allocation != nil {
					continue
				}
				if other := users[claim.Name]; other != nil && other != pod {
					s.blockers.Insert(names.DynamicResources)
					s.refused = append(s.refused, pod)
					s.closest = shortfall{hopeless: true, message: fmt.Sprintf("members share the unallocated ResourceClaim %s, "+
						"so they cannot be placed together; give each its own claim with a ResourceClaimTemplate", claim.Name)}
					return true
				}
				users[claim.Name] = pod
			}
		}
	}
	return false
}

// hasMinResources checks, with the members placed, that minResources was free before they were.
func (s *session) hasMinResources() bool {
	if len(s.request.MinResources) == 0 {
		return true
	}
	members := make([]fwk.PodInfo, len(s.slots))
	for i, slot := range s.slots {
		members[i] = &framework.PodInfo{Pod: slot.Pod}
	}
	name, free, ok := s.covers(func(name corev1.ResourceName) (sum int64) {
		for _, member := range members {
			sum += takenBy(member, name)
		}
		return sum + s.sumOverNodes(func(node fwk.NodeInfo) int64 { return max(freeOn(node, name), 0) })
	})
	if !ok {
		want := s.request.MinResources[name]
		s.blockers.Insert(configv1.PluginName)
		s.closest = shortfall{hopeless: true,
			message: fmt.Sprintf("minResources needs %s %s, and %s is free", want.String(), name, free.String())}
	}
	return ok
}

// covers compares minResources with what the cluster has, and returns the first resource that is short.
func (s *session) covers(has func(corev1.ResourceName) int64) (corev1.ResourceName, *resource.Quantity, bool) {
	for _, name := range slices.Sorted(maps.Keys(s.request.MinResources)) {
		want := s.request.MinResources[name]
		got := resource.NewQuantity(has(name), want.Format)
		if name == corev1.ResourceCPU {
			got = resource.NewMilliQuantity(got.Value(), want.Format)
		}
		if got.Cmp(want) < 0 {
			return name, got, false
		}
	}
	return "", nil, true
}

// sumOverNodes leaves cordoned nodes out.
func (s *session) sumOverNodes(of func(fwk.NodeInfo) int64) (sum int64) {
	for _, node := range s.nodes {
		if !node.Node().Spec.Unschedulable {
			sum += of(node)
		}
	}
	return sum
}
