// Package view turns the objects that a user may read into what `kubectl lockstep` and its page show:
// totals, jobs, teams and racks. Its JSON is what `-o json` prints.
//
// It has no client, goroutine or clock. Its strings come from tenants, so whoever shows them has to escape them.
package view

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/controller/runs"
)

// DeviceCounts counts devices by extended resource or DeviceClass.
type DeviceCounts = schedulingv1alpha1.DeviceCounts

// Objects is what was read of a cluster at one moment. Nothing in it may be changed.
type Objects struct {
	Access Access
	// Overview is nil if it has been deleted.
	Overview   *lockstepv1alpha1.Overview
	Leaderless Leaderless

	PodGroups    []*schedulingv1alpha1.PodGroup
	GangGroups   []*lockstepv1alpha1.GangGroup
	Teams        []*lockstepv1alpha1.Team
	Reservations []*lockstepv1alpha1.NodeReservation
	// PlainPods are the pods that are in no group, in any phase.
	PlainPods []*Pod
	// BoundPods are all pods that have a node and have not ended.
	BoundPods []*Pod
	Claims    []*Claim
	Nodes     []*Node
	// SliceDevices counts the DRA devices of each node.
	SliceDevices map[string]DeviceCounts
	// ExtendedNames maps each DeviceClass that has an extendedResourceName to that. Its devices are counted under that name.
	ExtendedNames map[string]string
}

// Leaderless says which of Lockstep's programs is known to have no replica that renews its Lease.
type Leaderless struct {
	Scheduler  bool `json:"scheduler,omitempty"`
	Controller bool `json:"controller,omitempty"`
}

// Warning returns what to tell a user, or "" if all is well.
func (l Leaderless) Warning() string {
	switch {
	case l.Scheduler:
		return "No Lockstep scheduler is leading, so nothing starts, and the totals and the line may be out of date."
	case l.Controller:
		return "No Lockstep controller is leading, so new workloads get no gang, and what is said about jobs may be out of date."
	}
	return ""
}

// Access says how much of the cluster the objects cover.
type Access struct {
	// Namespace is the only one whose jobs were read. It is empty if those of all were.
	Namespace string `json:"namespace,omitempty"`
	// Narrowed is set if all namespaces were asked for, and the caller may read only that one.
	Narrowed bool `json:"narrowed,omitempty"`
	// Denied lists the resources that were asked for and that the caller may not read, such as nodes and teams.
	Denied []string `json:"denied,omitempty"`
}

// Pod is as much of a pod as is shown.
type Pod struct {
	Namespace, Name string
	UID             types.UID
	// Group is the name of its PodGroup. It is empty for a plain pod.
	Group string
	// Controller is nil if it has none.
	Controller *metav1.OwnerReference
	Node       string
	Phase      corev1.PodPhase
	// Devices counts its extended resources. Claims names its ResourceClaims.
	Devices DeviceCounts
	Claims  []string
	// Bound and Ended are zero until then. Deadline is when its limit will have ended it, or zero.
	Created, Bound, Ended, Deadline time.Time
	LimitSeconds                    int64
	Priority                        int32
	User                            string
	WithinGuarantee                 bool
	// Reason and Message say why it waits.
	Reason, Message string
	// WithoutGroup is why a member waits if its group does not exist. No condition says that.
	WithoutGroup string
	// Ending is zero until it has ended.
	Ending runs.Ending
}

// Claim is as much of a ResourceClaim as is shown.
type Claim struct {
	Namespace, Name string
	// Devices counts by DeviceClass what it has, or else what it asks for.
	Devices DeviceCounts
	// FirstUser is the first pod that it is reserved for, if any. A shared claim counts for that one alone.
	FirstUser types.UID
}

// Node is as much of a node as is shown.
type Node struct {
	Name   string
	Labels map[string]string
	State  NodeState
	// Capacity and Allocatable count its extended resources. They differ by the devices that are unhealthy.
	Capacity, Allocatable DeviceCounts
}

// NodeState says whether a node takes pods.
type NodeState string

// The values of NodeState.
const (
	NodeReady    NodeState = "Ready"
	NodeCordoned NodeState = "Cordoned"
	NodeDown     NodeState = "Down"
)
