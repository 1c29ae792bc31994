package demand

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// request is the demand pods that a gang would like.
type request struct {
	priority int32
	batches  []batch
}

// batch is some demand pods that are alike.
type batch struct {
	shape
	// prefix starts their names.
	prefix string
	count  int
	// charged is what each counts for against the tenant's quotas. It is nil if they are for members that exist, and are charged themselves.
	charged *corev1.Pod
}

// role is a group of a gang, with a pod that is like its members.
type role struct {
	Group
	model *corev1.Pod
}

// newRequest takes the gang's samples by their UIDs. At least one group has one. A gang that cannot become whole asks for nothing.
func newRequest(g *Gang, samples map[types.UID]*corev1.Pod) *request {
	weakest := weakestOf(g, samples)
	var roles []role
	for _, group := range g.Groups {
		model := samples[group.Sample.UID]
		if group.Placeholder != nil {
			model = podToCome(group, samples, weakest)
		}
		if model == nil && group.Expected > 0 {
			return &request{}
		}
		if model != nil {
			roles = append(roles, role{group, model})
		}
	}
	shapes := make([]shape, len(roles))
	apart := sets.New[string]()
	for i, r := range roles {
		shapes[i] = shapeOf(r, weakest.Spec.PriorityClassName)
		apart.Insert(shapes[i].keepApart(r, roles)...)
	}
	req := &request{priority: gang.Priority(weakest)}
	for i, r := range roles {
		req.add(batch{shape: shapes[i], count: r.Expected, charged: r.model}, "expected")
		// A demand pod cannot name the tenant's pods. So where members keep apart, those that exist get demand pods too, for the
		// others to keep apart from. One that has a node takes its room there itself.
		if apart.Has(string(r.UID)) {
			req.add(batch{shape: shapes[i], count: r.Pending}, "pending")
			req.add(batch{shape: shapes[i].withoutResources(), count: r.Placed}, "placed")
		}
	}
	return req
}

// weakestOf returns the sample of the lowest priority, at which the gang waits.
func weakestOf(g *Gang, samples map[types.UID]*corev1.Pod) (weakest *corev1.Pod) {
	for _, group := range g.Groups {
		pod := samples[group.Sample.UID]
		weakest = cmp.Or(weakest, pod)
		if pod != nil && gang.Priority(pod) < gang.Priority(weakest) {
			weakest = pod
		}
	}
	return weakest
}

// podToCome returns a member of group that does not exist yet, or nil if none could be created. like is the gang's weakest member.
func podToCome(group Group, samples map[types.UID]*corev1.Pod, like *corev1.Pod) *corev1.Pod {
	var own, others []*corev1.Pod
	for uid, pod := range samples {
		if uid == group.Sample.UID {
			own = append(own, pod)
		} else {
			others = append(others, pod)
		}
	}
	coming := source.PodToCome(group.Spec, slices.Values(own), slices.Values(others))
	if coming.Obstacle != "" {
		return nil
	}
	pod := coming.Pod
	pod.Spec.Overhead = quota.Add(pod.Spec.Overhead, coming.Devices)
	// A quota's scopes go by these.
	pod.Spec.PriorityClassName = like.Spec.PriorityClassName
	pod.Spec.ActiveDeadlineSeconds = like.Spec.ActiveDeadlineSeconds
	return pod
}

func (r *request) add(b batch, purpose string) {
	if b.count > 0 {
		b.prefix = "demand-" + digest(purpose+b.String()) + "-"
		r.batches = append(r.batches, b)
	}
}

func (r *request) size() (n int) {
	for _, b := range r.batches {
		n += b.count
	}
	return n
}
