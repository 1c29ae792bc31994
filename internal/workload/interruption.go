package workload

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// SuspendedForEviction is the annotation of a workload that the scheduler has suspended, and that the controller has yet to resume.
// Only the training-operator's MPIJob needs that. Its operator finds the pods by name, and takes the end of any for that of the job.
const SuspendedForEviction = "lockstep-scheduler.io/suspended-for-eviction"

// Interruption is the state of a workload that has the annotation [SuspendedForEviction].
type Interruption struct {
	// Noticed is set once the operator has acted on the suspension.
	Noticed bool
	// Resumed is set if somebody else has ended the suspension, as Kueue does.
	Resumed bool
	// PodSelector matches at least the workload's pods. The operator would judge one that is left when it resumes.
	PodSelector string
}

// Patch is a merge patch of a workload.
type Patch struct {
	Metadata struct {
		// ResourceVersion makes the patch fail on a workload that has ended or been suspended since it was read.
		ResourceVersion string `json:"resourceVersion,omitempty"`
		// Annotations has nil for a key that is removed.
		Annotations map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata,omitzero"`
	Spec   *suspension  `json:"spec,omitempty"`
	Status *RerunStatus `json:"status,omitempty"`
}

// Subresources returns what follows the workload's name in the request's path.
func (p *Patch) Subresources() []string {
	if p.Status != nil {
		return []string{"status"}
	}
	return nil
}

type suspension struct {
	RunPolicy struct {
		Suspend bool `json:"suspend"`
	} `json:"runPolicy"`
}

func isRunPolicySuspended(object *unstructured.Unstructured) bool {
	suspended, _, _ := unstructured.NestedBool(object.Object, "spec", "runPolicy", "suspend")
	return suspended
}

// interruptionOf suspends a Kubeflow job that is under way. It returns nil for any other.
func interruptionOf(object *unstructured.Unstructured) *Patch {
	j, err := decode[kubeflowFields](object)
	if err != nil || j.Spec.RunPolicy.Suspend || j.Status.Conditions.anyTrue("Succeeded", "Failed") {
		return nil
	}
	patch := &Patch{Spec: &suspension{}}
	patch.Spec.RunPolicy.Suspend = true
	patch.Metadata.Annotations = map[string]*string{SuspendedForEviction: new("true")}
	return patch
}

// Resumption returns the patch that ends the interruption of this version of w.
func (w *Workload) Resumption() *Patch {
	patch := &Patch{Spec: &suspension{}}
	patch.Metadata.ResourceVersion = w.Meta.ResourceVersion
	patch.Metadata.Annotations = map[string]*string{SuspendedForEviction: nil}
	return patch
}
