package workload

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

const (
	lwsPrefix = "leaderworkerset.sigs.k8s.io/"
	// RoleLeader is the role without which a replica is on its way out.
	RoleLeader = "leader"
	// RoleWorkers is the role of a replica's other pods.
	RoleWorkers = "workers"
)

// leaderWorkerSet has a gang for each replica. The groups outlast its revisions, so that a replica keeps its room over an update.
type leaderWorkerSet struct{}

func (leaderWorkerSet) API() API {
	return served("LeaderWorkerSet", "leaderworkerset.x-k8s.io", "v1", "leaderworkersets")
}

func (leaderWorkerSet) identify(pod *corev1.Pod) (Identity, bool) {
	label := func(key string) string { return pod.Labels[lwsPrefix+key] }
	id := Identity{Name: label("name"), Replica: label("group-index"), Role: RoleWorkers, Revision: label("template-revision-hash")}
	if label("worker-index") == "0" {
		id.Role = RoleLeader
		id.Size = number(pod.Annotations[lwsPrefix+"size"])
	}
	return id, id.Name != ""
}

func (leaderWorkerSet) read(object *unstructured.Unstructured, w *Workload) error {
	set, err := decode[struct {
		Spec struct {
			Replicas      *int32 `json:"replicas"`
			StartupPolicy string `json:"startupPolicy"`
			Template      struct {
				Size      *int32       `json:"size"`
				Leader    *podTemplate `json:"leaderTemplate"`
				Worker    podTemplate  `json:"workerTemplate"`
				Subgroups struct {
					Size int32 `json:"subGroupSize"`
				} `json:"subGroupPolicy"`
				ClaimTemplates []volumeClaimTemplate `json:"volumeClaimTemplates"`
			} `json:"leaderWorkerTemplate"`
		} `json:"spec"`
	}](object)
	template := &set.Spec.Template
	w.Replicas = int(ptr.Deref(set.Spec.Replicas, 1))
	w.Domain = object.GetAnnotations()[lwsPrefix+"exclusive-topology"]
	if key := object.GetAnnotations()[lwsPrefix+"subgroup-exclusive-topology"]; key != "" && template.Subgroups.Size > 0 {
		w.Segments = &schedulingv1alpha1.Segments{Size: template.Subgroups.Size, Required: key}
	}
	w.addRole(RoleLeader, 1, cmp.Or(template.Leader, &template.Worker))
	workers := w.addRole(RoleWorkers, ptr.Deref(template.Size, 1)-1, &template.Worker)
	// With exclusive placement the workers are made once their leader has a node.
	if set.Spec.StartupPolicy == "LeaderReady" || w.Domain != "" {
		workers.Later = template.Worker.laterPods()
		workers.Later.addClaimTemplates(template.ClaimTemplates)
		workers.Later.Placeholder.CopyOf.WholeGang = template.Leader == nil
		if w.Segments != nil {
			workers.Later.keepExclusive(w.Segments.Required, subgroupKeyLabel)
		}
	}
	return err
}
