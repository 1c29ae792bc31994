package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// GangGroup makes one gang out of several PodGroups: no member of any of them is bound
// until each of them has nodes for its minimum.
//
// +genclient
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=gg
// +kubebuilder:subresource:status
// +kubebuilder:selectablefield:JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Groups",type=integer,JSONPath=`.status.groups`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.readyGroups`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Scheduled")].reason`
// +kubebuilder:printcolumn:name="Guarantee",type=string,JSONPath=`.status.scheduler.guarantee`
// +kubebuilder:printcolumn:name="Position",type=integer,JSONPath=`.status.queuePosition`
// +kubebuilder:printcolumn:name="Expected start",type=string,JSONPath=`.status.expectedStartTime`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Workload",type=string,JSONPath=`.spec.workload.name`
// +kubebuilder:printcolumn:name="Mode",type=string,priority=1,JSONPath=`.status.mode`
// +kubebuilder:printcolumn:name="Devices",type=string,priority=1,JSONPath=`.status.devices`
// +kubebuilder:printcolumn:name="Priority",type=integer,priority=1,JSONPath=`.status.priority`
// +kubebuilder:printcolumn:name="Blocked by",type=string,priority=1,JSONPath=`.status.blockedBy[0].name`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Scheduled")].message`
type GangGroup struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The PodGroups of the gang, and the rules for all of them.
	// +required
	Spec GangGroupSpec `json:"spec"`

	// What the controller and the scheduler last saw of the gang.
	// +optional
	Status GangGroupStatus `json:"status,omitzero"`
}

// GangGroupSpec lists the PodGroups of a gang and sets the rules for all of them.
type GangGroupSpec struct {
	// The PodGroups that start together. One that two GangGroups list belongs to the one that it names,
	// or else to the older; the other reports Conflict.
	// +required
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	PodGroups []PodGroupReference `json:"podGroups"`

	// The longest time for which a NonStrict gang gathers room, and for which unused minResources are held.
	// If absent, 0 or less, it is inherited; the built-in default is 60.
	// +optional
	ScheduleTimeoutSeconds *int32 `json:"scheduleTimeoutSeconds,omitempty"`

	// How long a run of the gang takes at most, from its first bind. With it the gang may borrow room that is
	// held for another, and those that wait for its room learn when they will start. It is a promise and no
	// limit: a gang that runs longer is evicted only if it has borrowed its room and keeps the lender waiting.
	// If absent, it is taken from the first PodGroup that sets it.
	// +optional
	// +kubebuilder:validation:Minimum=1
	ExpectedRunSeconds *int32 `json:"expectedRunSeconds,omitempty"`

	// How close all members of the gang must be to each other. Each PodGroup's own topology applies as well.
	// +optional
	Topology *schedulingv1alpha1.Topology `json:"topology,omitempty"`

	// The workload from which the controller has made this group. Leave it out of a group that you write.
	// +optional
	Workload *schedulingv1alpha1.Workload `json:"workload,omitempty"`

	schedulingv1alpha1.Policy `json:",inline"`
}

// PodGroupReference names a PodGroup in the same namespace.
type PodGroupReference struct {
	// The name of a PodGroup in the same namespace.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Name string `json:"name"`
}

// GangGroupStatus is what the controller and the scheduler last saw of a GangGroup.
type GangGroupStatus struct {
	// Failed if one of the PodGroups has failed. Otherwise the phase of the one that is furthest behind,
	// in the order Pending, Scheduling, Running, Finished. Once the workload has stopped, it is Finished, Failed or Suspended as that says.
	// +optional
	Phase schedulingv1alpha1.Phase `json:"phase,omitempty"`

	// How many PodGroups are listed.
	// +optional
	Groups int32 `json:"groups"`

	// How many of the PodGroups exist, belong to this gang and have their minimum of members.
	// +optional
	ReadyGroups int32 `json:"readyGroups"`

	// The mode in force, whether set here or inherited.
	// +optional
	Mode schedulingv1alpha1.Mode `json:"mode,omitempty"`

	schedulingv1alpha1.WaitingStatus `json:",inline"`
	schedulingv1alpha1.RunsStatus    `json:",inline"`

	// Set by an administrator, to the present time, to give the waiting gang the first turn of its priority. The latest promotion goes first.
	// It lasts for one start, and over an eviction. The roles edit and admin cannot write it.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	PromotedAt *metav1.Time `json:"promotedAt,omitempty"`

	// Written by the scheduler, while the gang waits, holds room, is evicted or has devices that a Team guarantees. It has the same fields as a PodGroup's.
	// +optional
	Scheduler *schedulingv1alpha1.SchedulerStatus `json:"scheduler,omitempty"`

	// The generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Scheduled says whether every PodGroup has its minimum bound, or else what the gang waits for.
	// Degraded appears when a gang that had started loses members, or has members that cannot run.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// GangGroupList is a list of GangGroups.
//
// +kubebuilder:object:root=true
type GangGroupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []GangGroup `json:"items"`
}
