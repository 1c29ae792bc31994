package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WorkloadLabel is on the groups that are made from a workload. Its value is the workload's name, cut to the length of a label.
const WorkloadLabel = "lockstep-scheduler.io/workload"

// Workload is the object from which the controller has made a group.
type Workload struct {
	// The kind of the object that the user wrote, such as Job. For the RayCluster of a RayJob it is RayJob,
	// and for the JobSet of a TrainJob it is TrainJob.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// The name of that object.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// Which of the workload's gangs this is, if it has several, such as the index of a LeaderWorkerSet's replica
	// or the first replicated job of a JobSet's stage. A main gang, such as that of a RayCluster's head, has none.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Part string `json:"part,omitempty"`

	// Present while the workload is suspended or scaled to 0, and once it or this part of it has ended.
	// The group then only keeps its runs: it holds no room, and none of its members starts.
	// +optional
	Stopped *Stop `json:"stopped,omitempty"`

	// When the group last ceased to be stopped. From then on it counts as a new one, but for its runs.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	ResumeTime *metav1.Time `json:"resumeTime,omitempty"`
}

// Stop says why a workload has stopped.
type Stop struct {
	// Suspended, Succeeded or Failed.
	// +required
	Reason StopReason `json:"reason"`

	// What the workload's own status says about it: its reason, a colon and its message.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Message string `json:"message,omitempty"`

	// When it stopped, if its status says so.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	Time *metav1.Time `json:"time,omitempty"`
}

// StopReason says how a workload has stopped.
//
// +kubebuilder:validation:Enum=Suspended;Succeeded;Failed
type StopReason string

// The values of StopReason.
const (
	StopSuspended StopReason = "Suspended"
	StopSucceeded StopReason = "Succeeded"
	StopFailed    StopReason = "Failed"
)
