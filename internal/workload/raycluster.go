package workload

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// rayHead is the value of the label ray.io/group on the head.
const rayHead = "headgroup"

// rayCluster is a head and a role for each worker group, also where a RayJob has made it.
type rayCluster struct{}

func (rayCluster) API() API { return served("RayCluster", "ray.io", "v1", "rayclusters").withUID() }

func (k rayCluster) identify(pod *corev1.Pod) (Identity, bool) {
	id, controlled := controlledBy(pod, k.API())
	id.Role = pod.Labels["ray.io/group"]
	return id, controlled
}

func (rayCluster) read(object *unstructured.Unstructured, w *Workload) error {
	c, err := decode[struct {
		Spec struct {
			Suspend    bool `json:"suspend"`
			Idle       bool `json:"idleSuspend"`
			Autoscales bool `json:"enableInTreeAutoscaling"`
			Head       struct {
				Template podTemplate `json:"template"`
			} `json:"headGroupSpec"`
			Groups []struct {
				Name        string      `json:"groupName"`
				Suspend     bool        `json:"suspend"`
				Replicas    int32       `json:"replicas"`
				MinReplicas int32       `json:"minReplicas"`
				MaxReplicas *int32      `json:"maxReplicas"`
				Hosts       int32       `json:"numOfHosts"`
				Template    podTemplate `json:"template"`
			} `json:"workerGroupSpecs"`
		} `json:"spec"`
		Status struct {
			Conditions conditions `json:"conditions"`
		} `json:"status"`
	}](object)
	if c.Spec.Suspend {
		w.Stop = c.Status.Conditions.suspension()
	} else if c.Spec.Idle {
		w.Stop = newStop(schedulingv1alpha1.StopSuspended, "it is idle", "")
	}
	// A RayJob has a new cluster for each run.
	if w.Parent != nil && rayJobAPI.isKindOf(w.Parent) {
		w.Lineage = string(w.Parent.UID)
		w.Heir = w.Parent
	}
	w.addRole(rayHead, 1, &c.Spec.Head.Template)
	for _, group := range c.Spec.Groups {
		replicas := min(max(group.Replicas, group.MinReplicas), ptr.Deref(group.MaxReplicas, math.MaxInt32))
		hosts := max(group.Hosts, 1)
		switch {
		case group.Suspend:
		case !c.Spec.Autoscales:
			role := w.addRole(group.Name, times(replicas, hosts), &group.Template)
			role.Exact = true
			role.Step = hosts
		case group.MinReplicas > 0:
			role := w.addRole(group.Name, times(group.MinReplicas, hosts), &group.Template)
			role.Spare = times(replicas-group.MinReplicas, hosts)
			role.Step = hosts
		default:
			// The cluster runs without this group, which must therefore keep no other waiting.
			role := w.addRole(group.Name, times(min(replicas, 1), hosts), &group.Template)
			role.Gang = group.Name
			role.Elastic = true
			role.Step = hosts
		}
	}
	return err
}
