package workload

import (
	"errors"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
)

// replicaSetAPI is not among the kinds, since a ReplicaSet's gang is that of its Deployment.
var replicaSetAPI = served("ReplicaSet", "apps", "v1", "replicasets")

// deployment is one gang over all its ReplicaSets, so that an update is no new start.
type deployment struct{}

func (deployment) API() API { return served("Deployment", "apps", "v1", "deployments") }

// identify goes by the name of the pod's ReplicaSet, which is that of its Deployment and the hash of its template.
func (deployment) identify(pod *corev1.Pod) (Identity, bool) {
	replicaSet, controlled := controlledBy(pod, replicaSetAPI)
	name, hashed := strings.CutSuffix(replicaSet.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	return Identity{Name: name}, controlled && hashed
}

func (deployment) read(object *unstructured.Unstructured, w *Workload) error {
	d, err := decode[struct {
		Spec struct {
			Replicas *int32      `json:"replicas"`
			Template podTemplate `json:"template"`
		} `json:"spec"`
	}](object)
	w.addRole("", ptr.Deref(d.Spec.Replicas, 1), &d.Spec.Template).Exact = true
	return errors.Join(err, w.readRollout(object))
}
