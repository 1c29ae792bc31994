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
			ClaimTemplates      []volumeClaimTemplate      `json:"volumeClaimTemplates"`
		} `json:"spec"`
	}](object)
	role := w.addRole("", ptr.Deref(s.Spec.Replicas, 1), &s.Spec.Template)
	role.FirstRank = s.Spec.Ordinals.Start
	// By default each pod is made once the one before it is ready.
	if s.Spec.PodManagementPolicy != "Parallel" {
		role.Later = s.Spec.Template.laterPods()
		role.Later.addClaimTemplates(s.Spec.ClaimTemplates)
		if revision := revisionOfNewPods(object); revision != "" {
			role.Later.Placeholder.Labels[appsv1.ControllerRevisionHashLabelKey] = revision
			role.Later.Placeholder.CopyOf.MatchLabels = map[string]string{appsv1.ControllerRevisionHashLabelKey: revision}
		}
	}
	if err := errors.Join(err, w.readRollout(object)); err != nil {
		return err
	}
	// An ordered set deletes the pods that it has too many only once those that it wants are ready.
	role.Exact = s.Spec.PodManagementPolicy == "Parallel" || w.Rollout.Pods <= role.Size
	return nil
}

// revisionOfNewPods returns the revision of the pods that a StatefulSet makes now. It returns "" if the status has yet to say, or if a partition makes it depend on the pod.
func revisionOfNewPods(set *unstructured.Unstructured) string {
	// A field that is missing reads as zero.
	revision, _, _ := unstructured.NestedString(set.Object, "status", "updateRevision")
	observed, _, _ := unstructured.NestedInt64(set.Object, "status", "observedGeneration")
	partition, _, _ := unstructured.NestedInt64(set.Object, "spec", "updateStrategy", "rollingUpdate", "partition")
	if observed < set.GetGeneration() || partition > 0 {
		return ""
	}
	return revision
}
