package view

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// Job is a gang, or a plain pod that asks for devices.
type Job struct {
	Namespace string `json:"namespace"`
	// Kind and Name are those of the workload, or else of the group or the pod. Part tells apart the gangs of one workload.
	Kind string `json:"kind"`
	Name string `json:"name"`
	Part string `json:"part,omitempty"`
	// Object is the GangGroup, the PodGroup or the pod.
	Object Object `json:"object"`
	// Team is empty if no Team lists the namespace, or if the caller may not read Teams.
	Team string `json:"team,omitempty"`
	User string `json:"user,omitempty"`

	State State `json:"state"`
	// Since is when it began to wait, started or stopped.
	Since time.Time `json:"since"`
	// Reason and Message say why it waits or has stopped, or what is wrong with it while it runs.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Position is its place among those that wait for the same nodes, or 0. Past 20 it is rounded down to its first digit.
	Position int32 `json:"position,omitempty"`
	// LatestStart is when it will have started, if the scheduler can tell.
	LatestStart time.Time `json:"latestStart,omitzero"`
	// BlockedBy are the jobs that have or hold the room it waits for.
	BlockedBy []Other `json:"blockedBy,omitempty"`
	Promoted  bool    `json:"promoted,omitempty"`

	Pods int32 `json:"pods"`
	// Devices are those that it has while it runs, and otherwise those that it asks for or last had.
	Devices DeviceCounts `json:"devices,omitempty"`
	// Awaited are those that further pods of a job that runs wait for.
	Awaited DeviceCounts `json:"awaited,omitempty"`
	// LimitSeconds is 0 if it has no limit.
	LimitSeconds int64 `json:"limitSeconds,omitempty"`
	// EndsBy is when a job that runs will have ended by its limit or its promise, if it has either.
	EndsBy time.Time `json:"endsBy,omitzero"`
	// EndIsPromised is set if that is by a promise, which nothing enforces unless the job has borrowed its room.
	EndIsPromised bool `json:"endIsPromised,omitempty"`
	// Priority is not known for a gang that runs.
	Priority  *int32                       `json:"priority,omitempty"`
	Guarantee schedulingv1alpha1.Guarantee `json:"guarantee,omitempty"`
	// HeldNodeCount is the number of nodes on which room is held for it. HeldNodes has the first 256.
	HeldNodeCount int32                         `json:"heldNodeCount,omitempty"`
	HeldNodes     []schedulingv1alpha1.HeldNode `json:"heldNodes,omitempty"`

	// Runs are its last ten, the oldest first.
	Runs []Run `json:"runs,omitempty"`
	// Controller is that of its group or pod, or nil.
	Controller *metav1.OwnerReference `json:"-"`
	// Stop is set if its workload is suspended or has ended. It still runs for as long as it has pods on nodes.
	Stop *schedulingv1alpha1.Stop `json:"stop,omitempty"`
	// PromotedGroups are those of its groups that have a promotion stored, whether or not that still counts.
	PromotedGroups []Object `json:"-"`
	// Loans are the pods that run in the room which it holds.
	Loans []schedulingv1alpha1.Loan `json:"-"`
}

// Object identifies an object of the job's namespace.
type Object struct {
	Kind string    `json:"kind"`
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
}

// State sums a job up in a word.
type State string

// The values of State.
const (
	Running   State = "Running"
	Waiting   State = "Waiting"
	Suspended State = "Suspended"
	Succeeded State = "Succeeded"
	Failed    State = "Failed"
	// Idle is for a group that has no pod which waits or runs, and whose workload has not said that it has ended.
	Idle State = "Idle"
)

// The reasons of a job that runs, besides those of its conditions.
const (
	// ReasonPodsLeft is for a job whose workload has stopped, and has left pods on nodes.
	ReasonPodsLeft = "PodsLeft"
	// ReasonGrowing is for one that waits for more room than it has had.
	ReasonGrowing = "Growing"
)

// Other is a job that another refers to.
type Other struct {
	// Kind is PodGroup, GangGroup or Pod.
	Kind string    `json:"kind"`
	UID  types.UID `json:"uid"`
	// Namespace and Title are empty if the caller cannot see it.
	Namespace string `json:"namespace,omitempty"`
	Title     string `json:"title,omitempty"`
}

// Run is one stay of a job in the line and on its nodes.
type Run struct {
	Queued time.Time `json:"queued"`
	// Started and Ended are zero until then. A run can end without having started.
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	Pods    int32     `json:"pods"`
	// PodsWithDevices is how many of the pods have the devices.
	PodsWithDevices int32                           `json:"podsWithDevices,omitempty"`
	Devices         DeviceCounts                    `json:"devices,omitempty"`
	LimitSeconds    int64                           `json:"limitSeconds,omitempty"`
	User            string                          `json:"user,omitempty"`
	Reason          schedulingv1alpha1.RunEndReason `json:"reason,omitempty"`
	Message         string                          `json:"message,omitempty"`
	EvictedFor      *Other                          `json:"evictedFor,omitempty"`
}

// Title names the job as kubectl would, such as job/train. A part follows in brackets.
func (j *Job) Title() string {
	title := strings.ToLower(j.Kind) + "/" + j.Name
	if j.Part != "" {
		title += "[" + j.Part + "]"
	}
	return title
}

// IsActive reports whether the job runs or waits.
func (j *Job) IsActive() bool { return j.State == Running || j.State == Waiting }

// IsPlainPod reports whether the job is no gang.
func (j *Job) IsPlainPod() bool { return j.Object.Kind == "Pod" }

// Describe names the other job for a reader who looks at namespace.
func (o Other) Describe(namespace string) string {
	switch {
	case o.Title == "" && o.Kind == "Pod":
		return "a pod of another namespace"
	case o.Title == "":
		return "a job of another namespace"
	case o.Namespace == namespace:
		return o.Title
	}
	return o.Title + " in " + o.Namespace
}

// Waited returns how long an ended run was in the line.
func (r *Run) Waited() time.Duration {
	if r.Started.IsZero() {
		return r.Ended.Sub(r.Queued)
	}
	return r.Started.Sub(r.Queued)
}

// Ran returns how long an ended run was on its nodes.
func (r *Run) Ran() time.Duration {
	if r.Started.IsZero() {
		return 0
	}
	return r.Ended.Sub(r.Started)
}
