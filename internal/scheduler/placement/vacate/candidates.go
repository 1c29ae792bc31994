package vacate

import (
	"slices"
	"sync"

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
type candidates [][]*unitOnNode

func (c candidates) add(u *unit, node int, info fwk.PodInfo) {
	if len(u.onNodes) == 0 || u.onNodes[len(u.onNodes)-1].node != node {
		onNode := &unitOnNode{unit: u, node: node}
		u.onNodes = append(u.onNodes, onNode)
		c[node] = append(c[node], onNode)
	}
	onNode := u.onNodes[len(u.onNodes)-1]
	onNode.pods = append(onNode.pods, info)
	started := info.GetPod().CreationTimestamp.UnixNano()
	if t := info.GetPod().Status.StartTime; t != nil {
		started = t.UnixNano()
	}
	if u.started == 0 || started < u.started {
		u.started = started
	}
}

// leaving returns a function that tells whether a pod is, at that moment, one of a unit that is removed or hidden.
func (c candidates) leaving() func(types.UID) bool {
	units := sync.OnceValue(func() map[types.UID]*unit {
		byPod := map[types.UID]*unit{}
		for _, on := range slices.Concat(c...) {
			for _, pod := range on.pods {
				byPod[pod.GetPod().UID] = on.unit
			}
		}
		return byPod
	})
	return func(pod types.UID) bool {
		u := units()[pod]
		if u == nil {
			return false
		}
		return u.removed || u.hidden
	}
}

// has reports whether pod is among those on a node.
func (c candidates) has(node int, pod fwk.PodInfo) bool {
	return slices.ContainsFunc(c[node], func(on *unitOnNode) bool { return slices.Contains(on.pods, pod) })
}

// present returns those on a node that have not been removed.
func (c candidates) present(node int) []*unitOnNode {
	return slices.DeleteFunc(slices.Clone(c[node]), func(on *unitOnNode) bool { return on.unit.removed })
}

// eachOtherPod calls visit for each pod whose leaving would give the request room. That is not so for
// its gang's own members, nor for a pod whose room is held for another gang.
func (o *occupancy) eachOtherPod(visit func(node int, info fwk.PodInfo, running *rights.RunningGang)) {
	s := o.search
	held := sets.New[types.UID]()
	for _, h := range slices.Concat(s.Request.Others, s.Request.Overridden) {
		held.Insert(h.Pod.UID)
	}
	for i, node := range s.Trial.Nodes {
		for _, info := range node.GetPods() {
			uid := info.GetPod().UID
			running := o.occupants.Gangs[uid]
			isOwn := running != nil && running.Gang.Ref == s.Request.Gang.Ref
			if !isOwn && !held.Has(uid) {
				visit(i, info, running)
			}
		}
	}
}

// evictable returns everything that the request may evict, or that is terminating. It reports whether it is entitled to any of it.
func (o *occupancy) evictable() (found candidates, entitled bool) {
	s := o.search
	found = make(candidates, len(s.Trial.Nodes))
	budgets := readDisruptionBudgets(s)
	minimums := map[*rights.RunningGang]*unit{}
	minimumOf := func(running *rights.RunningGang) *unit {
		if minimums[running] == nil {
			minimums[running] = &unit{class: int64(running.Priority), minimum: true}
			if o.rights.GangForfeits(running) {
				minimums[running].class = forfeit
			}
		}
		return minimums[running]
	}
	bySet := map[*rights.SurplusSet]*unit{}
	o.eachOtherPod(func(node int, info fwk.PodInfo, running *rights.RunningGang) {
		pod := info.GetPod()
		u := &unit{class: forfeit}
		switch {
		case gang.Stuck(pod, s.Request.Now), o.lingers(pod):
			return
		case o.occupants.Leaves(pod):
			entitled = entitled || o.entitled(pod)
			found.add(&unit{class: terminating, stopsIn: gang.TimeToStop(pod, s.Request.Now)}, node, info)
			return
		case !o.rights.PodForfeits(pod, running):
			cause, from := o.right(pod, running)
			if cause == "" || !from.IsZero() {
				return
			}
			u.class = o.classOf(pod, running, cause)
		}
		switch set := running.SetOf(pod.UID); {
		case running == nil:
		case running.Needs(pod.UID):
			minimum := minimumOf(running)
			minimum.class = max(minimum.class, u.class)
			u = minimum
		case bySet[set] != nil:
			bySet[set].class = max(bySet[set].class, u.class)
			u = bySet[set]
		default:
			u.parent = minimumOf(running)
			u.parent.surplus = append(u.parent.surplus, u)
			if set != nil {
				bySet[set] = u
			}
		}
		entitled = true
		u.size++
		u.devices += devicesOf(info)
		u.stopsIn = max(u.stopsIn, gang.TimeToStop(pod, s.Request.Now))
		u.countUnder(budgets[pod.Namespace], pod)
		found.add(u, node, info)
	})
	return found, entitled
}

func devicesOf(pod fwk.PodInfo) (n float64) {
	for name, count := range pod.CalculateResource().Resource.GetScalarResources() {
		if gang.IsDevice(name) {
			n += float64(count)
		}
	}
	return n
}

// readDisruptionBudgets returns the disruption budgets by namespace.
func readDisruptionBudgets(s *fit.Search) map[string][]*disruptionBudget {
	all, err := s.Trial.Cluster.Budgets.List(labels.Everything())
	s.Trial.Fail(err)
	budgets := map[string][]*disruptionBudget{}
	for _, pdb := range all {
		if selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector); err == nil {
			budgets[pdb.Namespace] = append(budgets[pdb.Namespace], &disruptionBudget{selector, pdb.Status.DisruptedPods, int(pdb.Status.DisruptionsAllowed)})
		}
	}
	return budgets
}
