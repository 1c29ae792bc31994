package victims

import (
	"math"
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
	"github.com/lockstep-scheduler/lockstep/internal/placement/fit"
	"github.com/lockstep-scheduler/lockstep/internal/plan"
)

// candidates holds, by node, the pods that may leave.
type candidates [][]*victimOnNode

func (c candidates) add(v *victim, node int, info fwk.PodInfo) {
	if len(v.onNodes) == 0 || v.onNodes[len(v.onNodes)-1].node != node {
		onNode := &victimOnNode{victim: v, node: node}
		v.onNodes, c[node] = append(v.onNodes, onNode), append(c[node], onNode)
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

// present returns those on a node that have not been removed.
func (c candidates) present(node int) []*victimOnNode {
	return slices.DeleteFunc(slices.Clone(c[node]), func(on *victimOnNode) bool { return on.victim.removed })
}

// rights says which pods a request may evict.
type rights struct {
	search    *fit.Search
	occupants plan.Occupants
	// below is the priority below which it preempts.
	below int64
	// overstaying are the gangs whose minimum includes a borrower that is past its promise.
	overstaying sets.Set[*plan.VictimGang]
}

func rightsOf(s *fit.Search) *rights {
	r := &rights{search: s, occupants: s.Residents.Occupants(), below: math.MinInt64, overstaying: sets.New[*plan.VictimGang]()}
	if s.Request.MayPreempt && s.FirstShape().Cycle.Profile.Preempts {
		r.below = int64(s.Request.Precedence.Priority)
	}
	for pod := range s.Request.Borrowers {
		if running := r.occupants.Gangs[pod]; running != nil && !running.Surplus.Has(pod) && s.Request.Overstays(pod) {
			r.overstaying.Insert(running)
		}
	}
	return r
}

func (r *rights) overstays(pod *corev1.Pod, running *plan.VictimGang) bool {
	return r.search.Request.Overstays(pod.UID) || r.overstaying.Has(running)
}

// isAbove reports whether pod's priority is low enough, and that of all that would have to go with it.
func (r *rights) isAbove(pod *corev1.Pod, running *plan.VictimGang) bool {
	return int64(gang.Priority(pod)) < r.below && (running == nil || running.Surplus.Has(pod.UID) || int64(running.Priority) < r.below)
}

// spares returns until when a pod of lower priority is too young to be preempted, or zero. It has the request tried again then.
func (r *rights) spares(pod *corev1.Pod) time.Time {
	until := r.occupants.SafeUntil(pod, r.search.Request.Now)
	r.search.RetryAt = gang.Earliest(r.search.RetryAt, until)
	return until
}

// entitled reports whether the request has the right to pod's room, and does not merely wait for it.
func (r *rights) entitled(pod *corev1.Pod) bool {
	return int64(gang.Priority(pod)) < r.below || r.overstays(pod, r.occupants.Gangs[pod.UID])
}

func (r *rights) leavesAnyway(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || r.occupants.Evicted.Has(pod.UID)
}

// eachOtherPod calls visit for each pod whose leaving would give the request room. That is not so for
// its gang's own members, nor for a pod whose room is held for another gang.
func (r *rights) eachOtherPod(visit func(node int, info fwk.PodInfo, running *plan.VictimGang)) {
	s, held := r.search, sets.New[types.UID]()
	for _, h := range s.Request.Others {
		held.Insert(h.Pod.UID)
	}
	for i, node := range s.Trial.Nodes {
		for _, info := range node.GetPods() {
			uid := info.GetPod().UID
			if running := r.occupants.Gangs[uid]; !held.Has(uid) && (running == nil || running.Gang.Ref != s.Request.Gang) {
				visit(i, info, running)
			}
		}
	}
}

// evictable returns everything that the request may evict, or that is terminating. It reports whether it is entitled to any of it.
func (r *rights) evictable() (found candidates, entitled bool) {
	s := r.search
	found, budgets := make(candidates, len(s.Trial.Nodes)), readBudgets(s)
	minimums := map[*plan.VictimGang]*victim{}
	minimumOf := func(running *plan.VictimGang) *victim {
		if minimums[running] == nil {
			minimums[running] = &victim{class: int64(running.Priority), minimum: true}
			if r.overstaying.Has(running) {
				minimums[running].class = forfeit
			}
		}
		return minimums[running]
	}
	r.eachOtherPod(func(node int, info fwk.PodInfo, running *plan.VictimGang) {
		pod := info.GetPod()
		v := &victim{class: int64(gang.Priority(pod))}
		switch {
		case gang.Stuck(pod, s.Request.Now):
			return
		case r.leavesAnyway(pod):
			entitled = entitled || r.entitled(pod)
			found.add(&victim{class: terminating}, node, info)
			return
		case r.overstays(pod, running):
			v.class = forfeit
		case !r.isAbove(pod, running) || !r.spares(pod).IsZero():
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
		v.countUnder(budgets[pod.Namespace], pod)
		found.add(v, node, info)
	})
	return found, entitled
}

// ending returns each pod that will end of its own accord, or that the request may evict, classed by when its room can be had.
// The others are services and pods that are stuck. It counts those, and returns them too if they are asked for.
func (r *rights) ending(withEndless bool) (found candidates, endlessPods int) {
	s := r.search
	found, demand := make(candidates, len(s.Trial.Nodes)), s.FirstShape().Demand
	r.eachOtherPod(func(node int, info fwk.PodInfo, running *plan.VictimGang) {
		pod := info.GetPod()
		if gang.Permanent(pod) {
			return
		}
		class := r.endClass(pod, running)
		if class == endless {
			endlessPods++
		}
		if class != endless || withEndless {
			found.add(&victim{class: class, size: demand.ShareTakenBy(info, s.Trial.Nodes[node])}, node, info)
		}
	})
	return found, endlessPods
}

func (r *rights) endClass(pod *corev1.Pod, running *plan.VictimGang) int64 {
	request := r.search.Request
	switch {
	case gang.Stuck(pod, request.Now):
		return endless
	case r.overstays(pod, running), r.occupants.Evicted.Has(pod.UID):
		return forfeit
	}
	// A borrower is taken at the word that it gave, whatever it says now.
	end := gang.Earliest(request.Borrowers[pod.UID], r.search.Residents.EndOf(pod, request.Now))
	if r.isAbove(pod, running) {
		safeUntil := r.spares(pod)
		if safeUntil.IsZero() {
			return forfeit
		}
		end = gang.Earliest(end, safeUntil)
	}
	switch {
	case !end.IsZero():
		return end.UnixMilli()
	case gang.KeptRunning(pod):
		return endless
	}
	return unknownEnd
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
