package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The condition types of a Team. Each is true while the Team has that problem, and its message has the details.
const (
	// ConditionNamespaceConflict means that another Team lists one of the namespaces too. The older Team has it.
	ConditionNamespaceConflict = "NamespaceConflict"
	// ConditionNamespaceNotFound means that one of the namespaces does not exist.
	ConditionNamespaceNotFound = "NamespaceNotFound"
	// ConditionResourceNotFound means that no node which an entry is about has the entry's resource.
	ConditionResourceNotFound = "ResourceNotFound"
	// ConditionOvercommitted means that the Teams together are guaranteed more devices than the nodes of an entry have.
	ConditionOvercommitted = "Overcommitted"
)

// TeamStatus is what a team uses and waits for.
type TeamStatus struct {
	// The numbers for each entry of spec.devices, in the same order.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Devices []TeamDevicesStatus `json:"devices,omitempty"`

	// The columns of kubectl get teams. Each has one value for each entry, separated by commas.
	// +optional
	Summary TeamSummary `json:"summary,omitzero"`

	// The generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// NamespaceConflict, NamespaceNotFound, ResourceNotFound and Overcommitted. Each is true while the Team has that problem.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// TeamDevicesStatus counts the devices of one entry.
type TeamDevicesStatus struct {
	// The entry's resource.
	// +required
	Resource string `json:"resource"`

	// The entry's nodeSelector.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// The entry's guarantee.
	// +optional
	Guaranteed int64 `json:"guaranteed"`

	// The devices that the team's pods have, whichever scheduler bound them, and those that are held for a gang which has started or evicted others.
	// +optional
	InUse int64 `json:"inUse"`

	// The part of inUse that the guarantee does not cover, and that others can reclaim.
	// A gang is covered whole or not at all, so this can be more than inUse less guaranteed.
	// +optional
	Over int64 `json:"over"`

	// The devices that the team's complete gangs, surplus members and plain pods wait for.
	// +optional
	Waiting int64 `json:"waiting"`
}

// TeamSummary is a Team's status as text, since a column of kubectl can show only one field.
type TeamSummary struct {
	// The resources, each with the values of its nodeSelector.
	// +optional
	Devices string `json:"devices,omitempty"`

	// The guarantees.
	// +optional
	Guaranteed string `json:"guaranteed,omitempty"`

	// The ceilings, with a dash where there is none.
	// +optional
	Max string `json:"max,omitempty"`

	// The devices in use.
	// +optional
	InUse string `json:"inUse,omitempty"`

	// The devices that can be reclaimed.
	// +optional
	Over string `json:"over,omitempty"`

	// The devices that are waited for.
	// +optional
	Waiting string `json:"waiting,omitempty"`

	// The types of the conditions that are true.
	// +optional
	Problems string `json:"problems,omitempty"`
}
