package victims

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

// candidates holds, by node, the pods that may leave.
type candidates [][]*victimOnNode

func (c candidates) add(v *victim, node int, info fwk.PodInfo) {
	if len(v.onNodes) == 0 || v.onNodes[len(v.onNodes)-1].node != node {
		onNode := &victimOnNode{victim: v, node: node}
		v.onNodes = append(v.onNodes, onNode)
		c[node] = append(c[node], onNode)
	}
	onNode := v.onNodes[len(v.onNodes)-1]
	onNode.pods = append(onNode.pods, info)
	started := info.GetPod().CreationTimestamp.UnixNano()
	if t := info.GetPod().Status.StartTime; t != nil {
		started = t.UnixNano()
	}
	if v.started == 0 || started < v.started {
		v.started = started
	}
}

// leaving returns a function that tells whether a pod is, at that moment, one of a victim that is removed or lifted.
func (c candidates) leaving() func(types.UID) bool {
	victims := sync.OnceValue(func() map[types.UID]*victim {
		byPod := map[types.UID]*victim{}
		for _, on := range slices.Concat(c...) {
			for _, pod := range on.pods {
				byPod[pod.GetPod().UID] = on.victim
			}
		}
		return byPod
	})
	return func(pod types.UID) bool {
		v := victims()[pod]
		return v != nil && (v.removed || v.lifted)
	}
}

// has reports whether pod is among those on a node.
func (c candidates) has(node int, pod fwk.PodInfo) bool {
	return slices.ContainsFunc(c[node], func(on *victimOnNode) bool { return slices.Contains(on.pods, pod) })
}

// present returns those on a node that have not been removed.
func (c candidates) present(node int) []*victimOnNode {
	return slices.DeleteFunc(slices.Clone(c[node]), func(on *victimOnNode) bool { return on.victim.removed })
}

// eachOtherPod calls visit for each pod whose leaving would give the request room. That is not so for
// its gang's own members, nor for a pod whose room is held for another gang.
func (r *occupancy) eachOtherPod(visit func(node int, info fwk.PodInfo, running *rights.RunningGang)) {
	s := r.search
	held := sets.New[types.UID]()
	for _, h := range slices.Concat(s.Request.Others, s.Request.Overridden) {
		held.Insert(h.Pod.UID)
	}
	for i, node := range s.Trial.Nodes {
		for _, info := range node.GetPods() {
			uid := info.GetPod().UID
			if running := r.occupants.Gangs[uid]; !held.Has(uid) && (running == nil || running.Gang.Ref != s.Request.Gang.Ref) {
				visit(i, info, running)
			}
		}
	}
}

// evictable returns everything that the request may evict, or that is terminating. It reports whether it is entitled to any of it.
func (r *occupancy) evictable() (found candidates, entitled bool) {
	s := r.search
	found = make(candidates, len(s.Trial.Nodes))
	budgets := readBudgets(s)
	minimums := map[*rights.RunningGang]*victim{}
	minimumOf := func(running *rights.RunningGang) *victim {
		if minimums[running] == nil {
			minimums[running] = &victim{class: int64(running.Priority), minimum: true}
			if r.rights.GangForfeits(running) {
				minimums[running].class = forfeit
			}
		}
		return minimums[running]
	}
	r.eachOtherPod(func(node int, info fwk.PodInfo, running *rights.RunningGang) {
		pod := info.GetPod()
		v := &victim{class: int64(gang.Priority(pod))}
		switch {
		case gang.Stuck(pod, s.Request.Now), r.lingers(pod):
			return
		case r.occupants.Leaves(pod):
			entitled = entitled || r.entitled(pod)
			found.add(&victim{class: terminating, stopsIn: timeToStop(pod, s.Request.Now)}, node, info)
			return
		case r.rights.PodForfeits(pod, running):
			v.class = forfeit
		case !r.rights.MayPreempt(pod, running) || !r.spares(pod).IsZero():
			return
		}
		switch {
		case running == nil:
		case running.Surplus.Has(pod.UID):
			v.parent = minimumOf(running)
			v.parent.surplus = append(v.parent.surplus, v)
		default:
			v = minimumOf(running)
		}
		entitled = true
		v.size++
		v.devices += devicesOf(info)
		v.stopsIn = max(v.stopsIn, timeToStop(pod, s.Request.Now))
		v.countUnder(budgets[pod.Namespace], pod)
		found.add(v, node, info)
	})
	return found, entitled
}

// timeToStop returns how long pod keeps its room at most, if it is evicted now.
func timeToStop(pod *corev1.Pod, now time.Time) time.Duration {
	if pod.DeletionTimestamp != nil {
		return max(pod.DeletionTimestamp.Sub(now), 0)
	}
	return gang.GracePeriod(pod)
}

func devicesOf(pod fwk.PodInfo) (n float64) {
	for name, count := range pod.CalculateResource().Resource.GetScalarResources() {
		if gang.IsDevice(name) {
			n += float64(count)
		}
	}
	return n
}

// readBudgets returns the disruption budgets by namespace.
func readBudgets(s *fit.Search) map[string][]*budget {
	all, err := s.Trial.Cluster.Budgets.List(labels.Everything())
	s.Trial.Fail(err)
	budgets := map[string][]*budget{}
	for _, pdb := range all {
		if selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector); err == nil {
			budgets[pdb.Namespace] = append(budgets[pdb.Namespace], &budget{selector, pdb.Status.DisruptedPods, int(pdb.Status.DisruptionsAllowed)})
		}
	}
	return budgets
}
