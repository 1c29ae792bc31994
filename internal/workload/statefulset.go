package workload

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
)

// statefulSet is one gang over all its revisions, since an update replaces a few pods at a time.
type statefulSet struct{}

func (statefulSet) API() API { return served("StatefulSet", "apps", "v1", "statefulsets").withUID() }

func (k statefulSet) identify(pod *corev1.Pod) (Identity, bool) { return controlledBy(pod, k.API()) }

func (statefulSet) read(object *unstructured.Unstructured, w *Workload) error {
	s, err := decode[struct {
		Spec struct {
			Replicas            *int32                     `json:"replicas"`
			PodManagementPolicy string                     `json:"podManagementPolicy"`
			Ordinals            appsv1.StatefulSetOrdinals `json:"ordinals"`
			Template            podTemplate                `json:"template"`
		} `json:"spec"`
	}](object)
	role := w.addRole("", ptr.Deref(s.Spec.Replicas, 1), &s.Spec.Template)
	role.Exact = true
	role.FirstRank = s.Spec.Ordinals.Start
	// By default each pod is made once the one before it is ready.
	if s.Spec.PodManagementPolicy != "Parallel" {
		role.Later = s.Spec.Template.laterPods()
	}
	return errors.Join(err, w.readRollout(object))
}
