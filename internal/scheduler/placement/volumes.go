package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// shareNewVolumes gives the request a tree in which each new volume that members share is left to the first of them. kube-scheduler would
// keep all the others to that member's node until the volume exists, and it is not asked for until all of them have a node.
// Members that bind one by one need none of this.
func (p *Planner) shareNewVolumes(request *plan.Request) {
	p.provideClaims(request)
	if !request.BindsTogether() || !slices.ContainsFunc(request.Root.Leaves(), hasVolumeClaims) {
		return
	}
	asked := sets.New[types.NamespacedName]()
	// The members come first, because a volume that is left to a placeholder is not asked for.
	for _, heldAs := range []hold.Purpose{"", hold.Placeholder} {
		request.Root = request.Root.Map(func(leaf *plan.Part) {
			leaf.Members = slices.Clone(leaf.Members)
			for i := range leaf.Members {
				if leaf.Members[i].HeldAs == heldAs {
					p.leaveOutAsked(&leaf.Members[i], asked)
				}
			}
		})
	}
}

func hasVolumeClaims(leaf *plan.Part) bool {
	return slices.ContainsFunc(leaf.Members, func(member plan.Candidate) bool {
		return slices.ContainsFunc(member.Pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	})
}

// leaveOutAsked takes from member the new shared volumes that an earlier one has asked for, and adds its others to asked.
func (p *Planner) leaveOutAsked(member *plan.Candidate, asked sets.Set[types.NamespacedName]) {
	pod := member.Pod
	var own []types.NamespacedName
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim == nil {
			continue
		}
		switch name := (types.NamespacedName{Namespace: pod.Namespace, Name: v.PersistentVolumeClaim.ClaimName}); {
		case asked.Has(name):
			member.SharedVolumes = append(member.SharedVolumes, name.Name)
		case p.cluster.IsNewSharedVolume(name.Namespace, name.Name):
			own = append(own, name)
		}
	}
	asked.Insert(own...)
	if len(member.SharedVolumes) == 0 {
		return
	}
	without := *pod
	without.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && slices.Contains(member.SharedVolumes, v.PersistentVolumeClaim.ClaimName)
	})
	member.Pod = &without
	member.Shape = gang.ShapeOf(&without)
}
