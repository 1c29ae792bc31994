package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MaxRuns is how many runs a group's status keeps.
const MaxRuns = 10

// DeviceCounts counts devices by their kind: the name of an extended resource, such as nvidia.com/gpu, or of a DeviceClass.
// A DeviceClass that has an extendedResourceName goes by that.
//
// +kubebuilder:validation:MaxProperties=32
type DeviceCounts map[string]int64

// RunsStatus says what a gang does now, and what became of it before.
// For a PodGroup that is in a GangGroup, it is in the GangGroup's status, and only devices is repeated here.
type RunsStatus struct {
	// The gang's last ten runs, the oldest first. Only the last can be without an endTime: it waits or is under way.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	Runs []Run `json:"runs,omitempty"`

	// The devices that the gang's members have now, by extended resource or DeviceClass.
	// +optional
	DevicesInUse DeviceCounts `json:"devicesInUse,omitempty"`

	// The devices that further members wait for while the gang runs: replacements, those by which it grows, or the rest of a sweep.
	// +optional
	DevicesAwaited DeviceCounts `json:"devicesAwaited,omitempty"`

	// The devices that the gang has, or while it waits those that it asks for, such as "16 nvidia.com/gpu".
	// The PodGroups of a GangGroup show those of the GangGroup.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Devices string `json:"devices,omitempty"`
}

// Run is one stay of a gang in the line and on its nodes.
type Run struct {
	// When the gang began to wait.
	// +required
	QueuedTime metav1.Time `json:"queuedTime"`

	// When its first member was bound. It is absent while the gang waits, and if the workload stopped before that.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`

	// When its latest member was bound. By this a restarted controller tells its members from those of a later run.
	// +optional
	LastBindTime *metav1.Time `json:"lastBindTime,omitempty"`

	// When its last member ended, or when it left the line without a start. If the gang is back in line while its old members still stop, it is when that began.
	// +optional
	EndTime *metav1.Time `json:"endTime,omitempty"`

	// The most members that were bound at once. Until the start, it is those that wait.
	// +optional
	Members int32 `json:"members,omitempty"`

	// How many of those have devices.
	// +optional
	MembersWithDevices int32 `json:"membersWithDevices,omitempty"`

	// The most devices that it had at once, by extended resource or DeviceClass. Until the start, it is those that it asks for.
	// +optional
	Devices DeviceCounts `json:"devices,omitempty"`

	// The longest activeDeadlineSeconds among the members. It is absent if one of them has none.
	// +optional
	LimitSeconds int64 `json:"limitSeconds,omitempty"`

	// The members' label lockstep-scheduler.io/user.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	User string `json:"user,omitempty"`

	// Why it ended: Succeeded, Failed, EndedAtLimit, Preempted, Reclaimed, Evicted, Suspended, Deleted or Unknown.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Reason RunEndReason `json:"reason,omitempty"`

	// The same in words.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Message string `json:"message,omitempty"`

	// The gang or pod for which Lockstep evicted it.
	// +optional
	EvictedFor *Reference `json:"evictedFor,omitempty"`
}

// RunEndReason says why a run ended.
type RunEndReason string

const (
	// RunSucceeded means that its members completed, or that its workload did.
	RunSucceeded RunEndReason = "Succeeded"
	// RunFailed means that a member failed, or that its workload did.
	RunFailed RunEndReason = "Failed"
	// RunEndedAtLimit means that its own time limit ended it, or its Team's.
	RunEndedAtLimit RunEndReason = "EndedAtLimit"
	// RunPreempted means that a higher priority took its room.
	RunPreempted RunEndReason = "Preempted"
	// RunReclaimed means that a Team took its guarantee back.
	RunReclaimed RunEndReason = "Reclaimed"
	// RunEvicted is for any other eviction, such as a drain or a loan that was overstayed.
	RunEvicted RunEndReason = "Evicted"
	// RunSuspended means that its workload was suspended.
	RunSuspended RunEndReason = "Suspended"
	// RunDeleted means that somebody deleted its members.
	RunDeleted RunEndReason = "Deleted"
	// RunEndUnknown means that its members went while the controller was not watching.
	RunEndUnknown RunEndReason = "Unknown"
)
