package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PodGroupLabel is the pod label whose value names the pod's PodGroup, in the pod's namespace.
const PodGroupLabel = "scheduling.x-k8s.io/pod-group"

// TeamLimitAnnotation is put on a pod along with an activeDeadlineSeconds that its Team has given it. It holds the name of the Team.
const TeamLimitAnnotation = "lockstep-scheduler.io/limited-by-team"

// PodGroup is a set of pods that start together or not at all. A pod becomes a member by naming
// the PodGroup in its label scheduling.x-k8s.io/pod-group.
//
// +genclient
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=pg;pgs
// +kubebuilder:subresource:status
// +kubebuilder:selectablefield:JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Min",type=integer,JSONPath=`.spec.minMember`
// +kubebuilder:printcolumn:name="Scheduled",type=integer,JSONPath=`.status.scheduled`
// +kubebuilder:printcolumn:name="Running",type=integer,JSONPath=`.status.running`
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
type PodGroup struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What the group needs in order to start.
	// +optional
	Spec PodGroupSpec `json:"spec,omitzero"`

	// What the controller and the scheduler last saw of the group.
	// +optional
	Status PodGroupStatus `json:"status,omitzero"`
}

// PodGroupSpec is what a PodGroup needs in order to start.
type PodGroupSpec struct {
	// How many members must have a node before any of them is bound. Absent counts as 1.
	// A gang that needs more than 100,000 members is not scheduled.
	// +optional
	// +kubebuilder:validation:Minimum=1
	MinMember int32 `json:"minMember,omitempty"`

	// What members do that would run on top of minMember. Start, the default, starts them as room allows.
	// Wait keeps them waiting until minMember is raised, so that the pods of a workload that grows cannot start before its group has followed.
	// +optional
	SurplusPolicy SurplusPolicy `json:"surplusPolicy,omitempty"`

	// How many consecutive ranks are of use only together, such as the hosts of one Ray replica. Beyond the minimum,
	// they start together or not at all. Absent counts as 1.
	// +optional
	// +kubebuilder:validation:Minimum=1
	SurplusStep int32 `json:"surplusStep,omitempty"`

	// The rank of the first member, as in a StatefulSet's ordinals.start. Segments and placeholders count from it.
	// +optional
	// +kubebuilder:validation:Minimum=0
	FirstRank int32 `json:"firstRank,omitempty"`

	// Resources that must be free in the cluster before the first member is bound.
	// What the members do not use of them at once is held for scheduleTimeoutSeconds. They are not checked again for a retry.
	// An amount with a fractional or three-digit exponent, or of over 64 characters, is never free.
	// +optional
	MinResources corev1.ResourceList `json:"minResources,omitempty"`

	// The longest time for which a NonStrict gang gathers room, and for which unused minResources are held.
	// If absent, 0 or less, it is inherited; the built-in default is 60.
	// +optional
	ScheduleTimeoutSeconds *int32 `json:"scheduleTimeoutSeconds,omitempty"`

	// How long a run of the gang takes at most, from its first bind. With it the gang may borrow room that is
	// held for another, and those that wait for its room learn when they will start. It is a promise and no
	// limit: a gang that runs longer is evicted only if it has borrowed its room and keeps the lender waiting.
	// If the GangGroup or a PodGroup listed earlier in it sets this field, that value applies.
	// +optional
	// +kubebuilder:validation:Minimum=1
	ExpectedRunSeconds *int32 `json:"expectedRunSeconds,omitempty"`

	// When the group's members will have ended, whenever they start, such as 2027-01-05T08:00:00Z. It is a promise like expectedRunSeconds, and the earlier of the two counts.
	// In a GangGroup it counts only if every PodGroup has one, and then the latest does.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	ExpectedEndTime *metav1.Time `json:"expectedEndTime,omitempty"`

	// The GangGroup that this group waits for, even if that does not exist yet.
	// The GangGroup must list this group in turn.
	// +optional
	GangGroup *GangGroupReference `json:"gangGroup,omitempty"`

	// The GangTemplate that supplies what the groups of the gang do not set. The gang waits until it exists,
	// unless its name is auto. If absent, it is the one that the members name in their label lockstep-scheduler.io/gang.
	// +optional
	GangTemplate *GangTemplateReference `json:"gangTemplate,omitempty"`

	// What a member that does not exist yet will ask for. With it the gang starts without this group's members, as long as
	// it has some member. The missing ones are planned with the rest, and their room is held until they come,
	// the gang ends, or maxHoldSeconds have passed.
	// +optional
	Placeholder *Placeholder `json:"placeholder,omitempty"`

	// How close the members of this group must be to each other.
	// +optional
	Topology *Topology `json:"topology,omitempty"`

	// The workload from which the controller has made this group. Leave it out of a group that you write.
	// +optional
	Workload *Workload `json:"workload,omitempty"`

	Policy `json:",inline"`
}

// SurplusPolicy says whether members start on top of minMember.
// +kubebuilder:validation:Enum=Start;Wait
type SurplusPolicy string

// The values of SurplusPolicy.
const (
	SurplusStart SurplusPolicy = "Start"
	SurplusWait  SurplusPolicy = "Wait"
)

// GangGroupReference names a GangGroup in the same namespace.
type GangGroupReference struct {
	// The name of a GangGroup in the same namespace.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Name string `json:"name"`
}

// GangTemplateReference names a GangTemplate in the same namespace.
type GangTemplateReference struct {
	// The name of a GangTemplate in the same namespace.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// PodGroupStatus is what the controller and the scheduler last saw of a PodGroup.
type PodGroupStatus struct {
	// Scheduling: the minimum is bound. Running: it runs or has succeeded. Finished: it has succeeded and
	// no member is left to run. Failed: a member failed and the others are too few. Otherwise Pending.
	// Once the workload has stopped, it is Finished, Failed or Suspended as that says, whatever pods are left.
	// +optional
	Phase Phase `json:"phase,omitempty"`

	// How many pods name this group, apart from those that are being deleted.
	// +optional
	Members int32 `json:"members"`

	// How many members of this run are bound to a node and have not failed.
	// +optional
	Scheduled int32 `json:"scheduled"`

	// How many members are running.
	// +optional
	Running int32 `json:"running"`

	// How many members of this run have succeeded.
	// +optional
	Succeeded int32 `json:"succeeded"`

	// How many members of this run have failed.
	// +optional
	Failed int32 `json:"failed"`

	// When the first member of this run was bound. Members that were bound earlier and have ended
	// belong to an earlier run, and count only under members.
	// +optional
	RunStartTime *metav1.Time `json:"runStartTime,omitempty"`

	// Whether the minimum of the whole gang has been ready all at once in this run. Only a gang that is NeverReady
	// can be evicted because a member cannot start. It is absent if that is not known.
	// +optional
	RunReadiness RunReadiness `json:"runReadiness,omitempty"`

	// The minimum that the group has had. Replacements up to it go first, and never wait for members by which minMember is larger.
	// It is absent until the gang has been whole.
	// +optional
	// +kubebuilder:validation:Minimum=0
	ReachedMinimum int32 `json:"reachedMinimum,omitempty"`

	// What became of the members of this run that were bound and no longer count. A deleted pod leaves
	// no trace, so this is how a restarted controller tells loss from completion.
	// +optional
	Departures Departures `json:"departures,omitzero"`

	// The mode in force, whether set here or inherited.
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// The workload that controls the members, as namespace/name. Several are separated by commas.
	// +optional
	OccupiedBy string `json:"occupiedBy,omitempty"`

	// When the group last came to have minMember members.
	// +optional
	ScheduleStartTime *metav1.Time `json:"scheduleStartTime,omitempty"`

	WaitingStatus `json:",inline"`
	RunsStatus    `json:",inline"`

	// Set by an administrator, to the present time, to give the waiting gang the first turn of its priority. The latest promotion goes first.
	// It lasts for one start, and over an eviction. A PodGroup that is in a GangGroup promotes all of that.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	PromotedAt *metav1.Time `json:"promotedAt,omitempty"`

	// Written by the scheduler, while the gang waits, holds room, is evicted or has devices that a Team guarantees.
	// For a PodGroup that is in a GangGroup, it is in the GangGroup's status, and only guarantee is repeated here.
	// +optional
	Scheduler *SchedulerStatus `json:"scheduler,omitempty"`

	// The generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Scheduled says whether the minimum is bound, or else what the group waits for. Like a pod's PodScheduled,
	// it is absent while a complete gang has yet to be tried.
	// Degraded appears when a group that had started loses members, or has members that cannot run.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// RunReadiness says whether a gang's minimum has ever been ready all at once in a run.
//
// +kubebuilder:validation:Enum=NeverReady;WasReady
type RunReadiness string

const (
	// RunNeverReady means that it has not.
	RunNeverReady RunReadiness = "NeverReady"
	// RunWasReady means that it has, or that the pods show that it may have. Members that have succeeded count as ready.
	RunWasReady RunReadiness = "WasReady"
)

// Departures counts the members that have left a group, by cause.
type Departures struct {
	// Members that succeeded and were then deleted. They go on counting towards the minimum.
	// +optional
	// +kubebuilder:validation:Minimum=0
	CleanedUp int32 `json:"cleanedUp,omitempty"`

	// Members that failed, or were deleted before they ended, since the group last had its minimum, and have not been replaced.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Lost int32 `json:"lost,omitempty"`

	// Members that went while the controller was not watching, or whose label was changed.
	// They may have succeeded, so they never cause a deletion.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Unexplained int32 `json:"unexplained,omitempty"`
}

// PodGroupList is a list of PodGroups.
//
// +kubebuilder:object:root=true
type PodGroupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PodGroup `json:"items"`
}
