package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// UserLabel, on a pod, names the person whose job it is. The people of one namespace take turns.
const UserLabel = "lockstep-scheduler.io/user"

// DefaultReclaimAfterSeconds applies to a Team that gives no reclaimAfterSeconds.
const DefaultReclaimAfterSeconds = 300

// Team gives some namespaces a guarantee of devices, a ceiling, or both. Others may use what it leaves idle, until it wants that back.
//
// +genclient
// +genclient:nonNamespaced
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
type Team struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Who belongs to the team, and what it owns.
	Spec TeamSpec `json:"spec"`

	// What the team uses and waits for. The scheduler writes it.
	// +optional
	Status TeamStatus `json:"status,omitzero"`
}

// TeamSpec is what an administrator says about a team.
type TeamSpec struct {
	// The namespaces whose pods belong to the team. If two Teams list one, the older Team has it.
	// +optional
	Namespaces []string `json:"namespaces,omitempty"`

	// The devices that the team owns or is limited in. A node counts for the first entry of each resource that matches it.
	// A resource that no entry names is ignored.
	// +optional
	Devices []TeamDevices `json:"devices,omitempty"`

	// How long a gang within the guarantee waits before it evicts work that is over its own. -1 means never.
	// +optional
	// +kubebuilder:default=300
	// +kubebuilder:validation:Minimum=-1
	ReclaimAfterSeconds *int32 `json:"reclaimAfterSeconds,omitempty"`
}

// TeamDevices is a team's guarantee and ceiling for one resource on some nodes.
type TeamDevices struct {
	// An extended resource, such as nvidia.com/gpu, or the name of a DeviceClass.
	Resource string `json:"resource"`

	// The labels of the nodes that the entry is about. Without any, it is about all nodes.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// How many of the devices the team can always get.
	// +optional
	Guaranteed int32 `json:"guaranteed,omitempty"`

	// How many it may use at most. Without this, it may use all that are idle.
	// +optional
	Max *int32 `json:"max,omitempty"`
}

// TeamStatus is what a team uses and waits for.
type TeamStatus struct {
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// TeamList is a list of Teams.
//
// +kubebuilder:object:root=true
type TeamList struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Team `json:"items"`
}
