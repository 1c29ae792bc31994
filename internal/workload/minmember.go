package workload

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// MinMembers has the minMember of GangTemplates, by their names.
type MinMembers map[string]int32

// Resize returns the roles of one replica with the sizes that their templates give them.
func (m MinMembers) Resize(roles []Role) []Role {
	type share struct{ gang, template string }
	sharers := map[share][]*Role{}
	roles = slices.Clone(roles)
	for i := range roles {
		role := &roles[i]
		switch minMember := m[role.Template]; {
		case minMember == 1:
			role.makeIndependent()
		case minMember > 1:
			key := share{role.Gang, role.Template}
			sharers[key] = append(sharers[key], role)
		}
	}
	for key, roles := range sharers {
		divide(int64(m[key.template]), roles)
	}
	return roles
}

// makeIndependent takes the role out of its gang. Each of its pods starts, and is lost, by itself.
func (r *Role) makeIndependent() {
	r.resize(1)
	r.Gang = "only " + r.Name
	r.Elastic = true
	r.Exact = false
	r.Step = 0
	r.Later = LaterPods{}
}

func (r *Role) most() int64 { return min(int64(r.Size)+int64(r.Spare), math.MaxInt32) }

// resize takes a size of at most [Role.most].
func (r *Role) resize(size int64) {
	r.Spare = int32(r.most() - size) //nolint:gosec // Both are within most.
	r.Size = int32(size)             //nolint:gosec // As above.
	r.Exact = r.Exact && r.Spare == 0
}

// divide shares a minimum among the roles of a gang. Each gets one step, since a gang needs all its roles. In their order,
// they are then filled up to their own sizes, and last up to the pods that their workload makes: a gang that needed more would wait for ever.
func divide(minMember int64, roles []*Role) {
	sizes := make([]int64, len(roles))
	left := minMember
	fill := func(limit func(*Role) int64, wanted func() int64) {
		for i, role := range roles {
			step := int64(max(role.Step, 1))
			wholeSteps := (wanted() + step - 1) / step * step
			more := max(min(wholeSteps, limit(role)-sizes[i]), 0)
			sizes[i] += more
			left -= more
		}
	}
	rest := func() int64 { return max(left, 0) }
	fill((*Role).most, func() int64 { return 1 })
	fill(func(r *Role) int64 { return int64(r.Size) }, rest)
	fill((*Role).most, rest)
	for i, role := range roles {
		// Pods that have to start together are missed when they go.
		role.Elastic = role.Elastic && sizes[i] <= int64(role.Size)
		role.resize(sizes[i])
	}
}

// Controller is what has made a pod, where that is of no known kind. It is the pod itself if nothing has.
type Controller struct{ APIVersion, Kind string }

// ControllerOf is for a pod whose identity has no kind.
func ControllerOf(pod *corev1.Pod) (_ Controller, bare bool) {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return Controller{owner.APIVersion, owner.Kind}, false
	}
	return Controller{corev1.SchemeGroupVersion.String(), "Pod"}, true
}

// API stands in for a kind that Lockstep does not read. It has no resource.
func (c Controller) API() API {
	return API{Kind: c.Kind, Resource: schema.FromAPIVersionAndKind(c.APIVersion, c.Kind).GroupVersion().WithResource(""), PodsKnowUID: true, unknown: true}
}

// IsOfUnknownKind reports whether a group has been made for the pods of an owner that Lockstep does not read.
// The owner's kind does not tell: a ReplicaSet is known only under a Deployment.
func IsOfUnknownKind(group metav1.Object) bool {
	owner := metav1.GetControllerOfNoCopy(group)
	return owner != nil && Identity{Name: owner.Name, UID: owner.UID}.PodGroupName() == group.GetName()
}
