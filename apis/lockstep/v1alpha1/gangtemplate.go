package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

const (
	// GangLabel asks for gangs with no PodGroup written, if it is on a workload's pod template. Its value names a GangTemplate.
	GangLabel = "lockstep-scheduler.io/gang"
	// AutoTemplate is the value of GangLabel that needs no GangTemplate. One of that name is used if it exists.
	AutoTemplate = "auto"
)

// GangTemplate holds the settings of every gang in its namespace that names it, in the pod label
// lockstep-scheduler.io/gang or in a PodGroup's gangTemplate. A change applies to those that exist too.
//
// +genclient
// +genclient:noStatus
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=gt
// +kubebuilder:printcolumn:name="Min",type=integer,JSONPath=`.spec.minMember`
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name="Required",type=string,JSONPath=`.spec.topology.required`
// +kubebuilder:printcolumn:name="Expected run",type=integer,JSONPath=`.spec.expectedRunSeconds`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type GangTemplate struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The settings. Each applies to a gang whose groups do not set it.
	// +optional
	Spec GangTemplateSpec `json:"spec,omitzero"`
}

// GangTemplateSpec is the settings that a gang takes from its template.
type GangTemplateSpec struct {
	// How many pods of a gang must start together. It replaces the size that is read from the workload, up to the number of pods that the workload makes.
	// At 1 the pods are independent, as in a sweep. With it, the pods of a controller of any kind are a gang.
	// A PodGroup that is written by hand takes it only if it has no minMember of its own.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100000
	MinMember int32 `json:"minMember,omitempty"`

	// The longest time for which a NonStrict gang gathers room, and for which unused minResources are held.
	// If absent, 0 or less, it is inherited; the built-in default is 60.
	// +optional
	ScheduleTimeoutSeconds *int32 `json:"scheduleTimeoutSeconds,omitempty"`

	// How long a run of the gang takes at most, from its first bind. It is a promise and no limit: see the PodGroup's field.
	// +optional
	// +kubebuilder:validation:Minimum=1
	ExpectedRunSeconds *int32 `json:"expectedRunSeconds,omitempty"`

	// How close the members must be to each other. It applies to the whole gang if all its PodGroups name
	// this template, and otherwise to each of those that do.
	// +optional
	Topology *schedulingv1alpha1.Topology `json:"topology,omitempty"`

	schedulingv1alpha1.Policy `json:",inline"`
}

// GangTemplateList is a list of GangTemplates.
//
// +kubebuilder:object:root=true
type GangTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []GangTemplate `json:"items"`
}
