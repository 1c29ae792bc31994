package queue

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

// podIndex is what the rules need to know about every pod that has not ended, member or not.
type podIndex struct {
	byUID      map[types.UID]*corev1.Pod
	priorities map[int32]int
	// evicted holds the pods whose eviction has been decided.
	evicted sets.Set[types.UID]
	// placed holds the plain pods that have been given a node, until the API server shows that.
	placed map[types.UID]placement
	// changed holds the pods that have to be charged anew.
	changed sets.Set[types.UID]
}

type placement struct {
	node        string
	waitedSince time.Time
}

func newPodIndex() *podIndex {
	return &podIndex{
		byUID:      map[types.UID]*corev1.Pod{},
		priorities: map[int32]int{},
		evicted:    sets.New[types.UID](),
		placed:     map[types.UID]placement{},
		changed:    sets.New[types.UID](),
	}
}

func (x *podIndex) place(uid types.UID, p placement) {
	x.placed[uid] = p
	x.changed.Insert(uid)
}

func (x *podIndex) unplace(uid types.UID) {
	delete(x.placed, uid)
	x.changed.Insert(uid)
}

// setEvicted records that a pod's eviction has been decided, or taken back.
func (x *podIndex) setEvicted(uid types.UID, evicted bool) {
	x.changed.Insert(uid)
	if evicted {
		x.evicted.Insert(uid)
	} else {
		x.evicted.Delete(uid)
	}
}

func (x *podIndex) takeChanged() []types.UID { return takeAll(&x.changed) }

// movesEnd reports whether a new version of a pod on a node has another limit than plans have seen there.
// A plain pod is assumed on its node before it gets its Team's limit.
func (x *podIndex) movesEnd(pod *corev1.Pod) bool {
	old := x.byUID[pod.UID]
	if old == nil || pod.Spec.NodeName == "" || gang.Ended(pod) {
		return false
	}
	if _, assumed := x.placed[pod.UID]; assumed {
		return gang.HasTeamLimit(pod)
	}
	return gang.Limit(old) != gang.Limit(pod)
}

// set records a pod as it is now, and reports whether it has just arrived on a node.
func (x *podIndex) set(pod *corev1.Pod) (arrived bool) {
	if gang.Ended(pod) {
		x.delete(pod.UID)
		return false
	}
	old, known := x.byUID[pod.UID]
	if known {
		x.uncount(old)
	}
	x.byUID[pod.UID] = pod
	x.changed.Insert(pod.UID)
	if pod.Spec.NodeName != "" {
		delete(x.placed, pod.UID)
	}
	x.priorities[gang.Priority(pod)]++
	return pod.Spec.NodeName != "" && (!known || old.Spec.NodeName == "")
}

func (x *podIndex) delete(uid types.UID) {
	if pod, known := x.byUID[uid]; known {
		x.uncount(pod)
	}
	delete(x.byUID, uid)
	delete(x.evicted, uid)
	x.unplace(uid)
}

func (x *podIndex) uncount(pod *corev1.Pod) {
	priority := gang.Priority(pod)
	x.priorities[priority]--
	if x.priorities[priority] == 0 {
		delete(x.priorities, priority)
	}
}

// hasGone reports whether a pod has ended, or does not exist.
func (x *podIndex) hasGone(uid types.UID) bool { return x.byUID[uid] == nil }

// rightsAt returns whom a claimant of the given priority may evict by that priority.
func (x *podIndex) rightsAt(priority int32, preempts bool) rights.ToEvict {
	toEvict := rights.ToEvict{ByPriority: rights.ByPriority{Preempts: preempts, Priority: priority}}
	for other := range x.priorities {
		toEvict.SomeAreLower = toEvict.SomeAreLower || other < priority
	}
	return toEvict
}
