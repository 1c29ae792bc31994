package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WaitingStatus tells the owner of a complete gang that has no room what to expect. It is present only while the
// gang waits. The PodGroups of a GangGroup show that of the GangGroup.
type WaitingStatus struct {
	// The gang's place among the gangs and plain pods that wait for the same nodes: 1 is next. Past 20 it is rounded down to its first digit,
	// so 300 stands for 300 to 399. A gang that would not fit an empty cluster has none.
	// +optional
	// +kubebuilder:validation:Minimum=0
	QueuePosition int32 `json:"queuePosition,omitempty"`

	// When the pods in the gang's way will have ended, if they all say when they end. It is given for a gang that
	// ages, and for the first in line. The gang starts sooner if they end sooner.
	// +optional
	ExpectedStartTime *metav1.Time `json:"expectedStartTime,omitempty"`

	// The gangs and plain pods that have or hold the room, those that matter most first. It is given for a gang
	// that holds room, and for the first 20 in line.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	BlockedBy []Reference `json:"blockedBy,omitempty"`

	// The priority at which the gang waits and preempts: the lowest among the members that it needs.
	// +optional
	Priority *int32 `json:"priority,omitempty"`
}
