package workload

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// inferenceServiceAPI is not among the kinds, since KServe makes its pods through Deployments.
var inferenceServiceAPI = served("InferenceService", "serving.kserve.io", "v1beta1", "inferenceservices")

// Pair is two workloads of one kind, with one role each, that are one gang.
type Pair struct{ Head, Workers string }

// readInferenceService finds out whether a Deployment is the head or the workers of a multi-node InferenceService.
// Each says so by itself, so neither starts in the moment before KServe makes the other.
func (w *Workload) readInferenceService(object *unstructured.Unstructured) {
	service := metav1.GetControllerOf(object)
	if service == nil || !inferenceServiceAPI.isKindOf(service) {
		return
	}
	w.Parent = service
	if name := strings.TrimPrefix(object.GetName(), service.Name+"-"); !strings.HasPrefix(name, "predictor") {
		w.Component = name
	}
	labels := object.GetLabels()
	if !has(labels, "isvc.generation") {
		return
	}
	workers := service.Name + "-predictor-worker"
	if object.GetName() == workers {
		w.Pair = &Pair{Head: strings.TrimSuffix(strings.TrimPrefix(labels["app"], "isvc."), "-worker"), Workers: workers}
	} else if hasWorkerNodes(object) {
		w.Pair = &Pair{Head: object.GetName(), Workers: workers}
	}
	if w.Pair != nil {
		// The head may have any name.
		w.Component = ""
	}
}

// hasWorkerNodes reads the variable from which KServe works out the number of workers. There are none if the head has GPUs enough.
func hasWorkerNodes(head *unstructured.Unstructured) bool {
	// The API server has validated these fields.
	d, _ := decode[struct {
		Spec struct {
			Template struct {
				Spec struct {
					Containers []struct {
						Env []corev1.EnvVar `json:"env"`
					} `json:"containers"`
				} `json:"spec"`
			} `json:"template"`
		} `json:"spec"`
	}](head)
	for _, container := range d.Spec.Template.Spec.Containers {
		if slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == "RAY_NODE_COUNT" && number(v.Value) > 1 }) {
			return true
		}
	}
	return false
}
