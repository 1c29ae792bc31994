package workload

import (
	"cmp"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// desiredReplicas is where a Deployment writes its replicas on its ReplicaSets.
const desiredReplicas = "deployment.kubernetes.io/desired-replicas"

// replicaSet is one revision of a Deployment, and one gang.
type replicaSet struct{}

func (replicaSet) API() API {
	api := served("ReplicaSet", "apps", "v1", "replicasets").withUID()
	api.Selector = appsv1.DefaultDeploymentUniqueLabelKey
	return api
}

func (k replicaSet) identify(pod *corev1.Pod) (Identity, bool) {
	id, controlled := controlledBy(pod, k.API())
	return id, controlled && has(pod.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
}

func (replicaSet) read(object *unstructured.Unstructured, w *Workload) error {
	r, err := decode[struct {
		Spec struct {
			Replicas int32       `json:"replicas"`
			Template podTemplate `json:"template"`
		} `json:"spec"`
	}](object)
	w.Stopped = r.Spec.Replicas == 0
	// During a rollout the new ReplicaSet grows towards the Deployment's replicas, and the old one shrinks from them.
	w.addRole("", cmp.Or(number(object.GetAnnotations()[desiredReplicas]), r.Spec.Replicas), &r.Spec.Template).Wanted = &r.Spec.Replicas
	// The Deployment is told of marks in the wrong place.
	w.templates = nil
	return err
}

// deployment has no gang, since each of its ReplicaSets is one. It is read for what would go wrong.
type deployment struct{}

func (deployment) API() API { return served("Deployment", "apps", "v1", "deployments") }

func (deployment) identify(*corev1.Pod) (Identity, bool) { return Identity{}, false }

func (deployment) read(object *unstructured.Unstructured, w *Workload) error {
	d, err := decode[struct {
		Spec struct {
			Replicas *int32                    `json:"replicas"`
			Strategy appsv1.DeploymentStrategy `json:"strategy"`
			Template podTemplate               `json:"template"`
		} `json:"spec"`
	}](object)
	w.templates = []*podTemplate{&d.Spec.Template}
	rolling := d.Spec.Strategy.RollingUpdate
	replicas := int(ptr.Deref(d.Spec.Replicas, 1))
	if err != nil || rolling == nil || TemplateOf(d.Spec.Template.Metadata.Labels) == "" {
		return err
	}
	surge, surgeErr := intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, replicas, true)
	unavailable, unavailableErr := intstr.GetScaledValueFromIntOrPercent(rolling.MaxUnavailable, replicas, false)
	// Where both come to 0, the Deployment controller takes one pod down.
	if atOnce := max(surge+unavailable, 1); atOnce < replicas {
		w.warn(ReasonGangCannotForm, fmt.Sprintf("a rolling update makes %d new pods and waits for them, and their gang needs %d, so it would never finish; "+
			"set strategy.type to Recreate, or maxSurge to 100%%", atOnce, replicas))
	}
	return errors.Join(surgeErr, unavailableErr)
}
