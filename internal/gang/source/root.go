package source

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Root is the group that has a gang's runs. A RayJob has a new one with each cluster, and the latest takes the runs of the others.
type Root struct {
	gang.Ref
	created  time.Time
	workload *schedulingv1alpha1.Workload
}

// NewRoot describes a GangGroup, or a PodGroup that is in none. w is its spec.workload, and may be nil.
func NewRoot(kind string, group metav1.Object, w *schedulingv1alpha1.Workload) Root {
	return Root{gang.Ref{Kind: kind, Namespace: group.GetNamespace(), Name: group.GetName()}, group.GetCreationTimestamp().Time, w}
}

// Part says which of its workload's gangs this is.
func (r Root) Part() string {
	if r.workload == nil {
		return ""
	}
	return r.workload.Part
}

// Compare puts the earlier root first. Of two from one second, that is the one which has stopped.
func (r Root) Compare(other Root) int {
	rank := func(r Root) int {
		if StopOf(r.workload) != nil {
			return 0
		}
		return 1
	}
	return cmp.Or(r.created.Compare(other.created), cmp.Compare(rank(r), rank(other)), cmp.Compare(r.Name, other.Name))
}
