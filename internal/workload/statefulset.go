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
	role.FirstRank = s.Spec.Ordinals.Start
	// By default each pod is made once the one before it is ready.
	if s.Spec.PodManagementPolicy != "Parallel" {
		role.Later = s.Spec.Template.laterPods()
	}
	if err := errors.Join(err, w.readRollout(object)); err != nil {
		return err
	}
	// An ordered set deletes the pods that it has too many only once those that it wants are ready.
	role.Exact = s.Spec.PodManagementPolicy == "Parallel" || w.Rollout.Pods <= role.Size
	return nil
}
