package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Placeholder is what one member that does not exist yet will ask of a node, as its pod template says it.
// The namespace's LimitRanges and the RuntimeClass are applied to it, as they will be to the pod.
type Placeholder struct {
	// The member's requests, as if it had one container. They are not read if containers is set.
	// More than 100 resources, or an amount that is negative or over 1P, keep the gang from starting.
	// +optional
	Resources corev1.ResourceList `json:"resources,omitempty"`

	// The member's containers, with its init containers in their order.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	Containers []PlaceholderContainer `json:"containers,omitempty"`

	// As in a pod's own spec.resources.
	// +optional
	PodResources *Requirements `json:"podResources,omitempty"`

	// The member's labels, which affinities and spreads select by. One that gives a rank is set anew for each member.
	// +optional
	// +mapType=atomic
	Labels map[string]string `json:"labels,omitempty"`

	// As in a pod.
	// +optional
	// +mapType=atomic
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// As in a pod's affinity.
	// +optional
	NodeAffinity *corev1.NodeAffinity `json:"nodeAffinity,omitempty"`

	// As in a pod's affinity.
	// +optional
	PodAffinity *corev1.PodAffinity `json:"podAffinity,omitempty"`

	// As in a pod's affinity.
	// +optional
	PodAntiAffinity *corev1.PodAntiAffinity `json:"podAntiAffinity,omitempty"`

	// As in a pod.
	// +optional
	// +listType=atomic
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`

	// As in a pod.
	// +optional
	// +listType=atomic
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// As in a pod. The gang waits until the RuntimeClass exists.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	RuntimeClassName string `json:"runtimeClassName,omitempty"`

	// As in a pod. Each member gets a claim of its own from a template. The gang waits until the claims and the templates exist.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	ResourceClaims []corev1.PodResourceClaim `json:"resourceClaims,omitempty"`

	// Those of the member's volumes that have a PersistentVolumeClaim.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	Volumes []PlaceholderVolume `json:"volumes,omitempty"`

	// Which members are made from the same template. While there is one, the placeholder is a copy of the newest,
	// and so has all that admission has added to that. If absent, no member is copied.
	// +optional
	CopyOf *MemberSelector `json:"copyOf,omitempty"`

	// How many ranks each Job has, if the members come from several Jobs of a JobSet.
	// +optional
	// +kubebuilder:validation:Minimum=1
	PodsPerJob int32 `json:"podsPerJob,omitempty"`
}

// Requirements are the requests and the limits of a container or of a pod.
type Requirements struct {
	// As in a container. The bounds of the placeholder's resources apply.
	// +optional
	Requests corev1.ResourceList `json:"requests,omitempty"`

	// As in a container. The bounds of the placeholder's resources apply.
	// +optional
	Limits corev1.ResourceList `json:"limits,omitempty"`
}

// PlaceholderContainer is what one container asks of a node.
type PlaceholderContainer struct {
	// As in a container.
	// +optional
	Name string `json:"name,omitempty"`

	// Init for an init container, and Sidecar for one with restartPolicy Always. It is absent for any other container.
	// +optional
	Type ContainerType `json:"type,omitempty"`

	// As in a container.
	// +optional
	Resources Requirements `json:"resources,omitzero"`

	// The ports of the node that the container takes.
	// +optional
	// +listType=atomic
	HostPorts []HostPort `json:"hostPorts,omitempty"`
}

// ContainerType tells the two sorts of init container from the others.
// +kubebuilder:validation:Enum=Init;Sidecar
type ContainerType string

// The values of ContainerType.
const (
	ContainerInit    ContainerType = "Init"
	ContainerSidecar ContainerType = "Sidecar"
)

// HostPort is a port of a node.
type HostPort struct {
	// The port's number.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`

	// Absent counts as TCP.
	// +optional
	// +kubebuilder:validation:Enum=TCP;UDP;SCTP
	Protocol corev1.Protocol `json:"protocol,omitempty"`

	// The node's address. Absent counts as all of them.
	// +optional
	IP string `json:"ip,omitempty"`
}

// PlaceholderVolume is a volume that has a PersistentVolumeClaim.
//
// +kubebuilder:validation:ExactlyOneOf=claimName;claimTemplate;ephemeral
type PlaceholderVolume struct {
	// As in a pod's volume.
	// +required
	Name string `json:"name"`

	// A claim that all members mount. The gang waits until it exists.
	// +optional
	ClaimName string `json:"claimName,omitempty"`

	// As in a StatefulSet's volumeClaimTemplates: the claim is named after the volume and the pod, and made from this unless it exists.
	// +optional
	ClaimTemplate *VolumeClaimTemplate `json:"claimTemplate,omitempty"`

	// As in an ephemeral volume: each member gets a new claim that is made from this.
	// +optional
	Ephemeral *VolumeClaimTemplate `json:"ephemeral,omitempty"`
}

// VolumeClaimTemplate is those fields of a PersistentVolumeClaim that decide where its volume can be.
type VolumeClaimTemplate struct {
	// As in a claim. Absent counts as the default class.
	// +optional
	StorageClassName *string `json:"storageClassName,omitempty"`

	// As in a claim.
	// +optional
	// +listType=atomic
	AccessModes []corev1.PersistentVolumeAccessMode `json:"accessModes,omitempty"`

	// As in a claim.
	// +optional
	VolumeMode *corev1.PersistentVolumeMode `json:"volumeMode,omitempty"`

	// As in a claim.
	// +optional
	VolumeAttributesClassName *string `json:"volumeAttributesClassName,omitempty"`

	// As in a claim.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// As in a claim.
	// +optional
	Resources Requirements `json:"resources,omitzero"`
}

// MemberSelector chooses among the members of a group that wait or run.
type MemberSelector struct {
	// The labels that a member must have. If absent, any member will do.
	// +optional
	// +mapType=atomic
	MatchLabels map[string]string `json:"matchLabels,omitempty"`

	// Set if a member of another PodGroup of the gang will do when this group has none. Its labels, pod affinities, spreads and volumes are not copied.
	// +optional
	WholeGang bool `json:"wholeGang,omitempty"`
}
