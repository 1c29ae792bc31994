package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// OverviewName is the name of the one Overview.
const OverviewName = "cluster"

// Overview has the totals of the cluster, and names no tenant. There is one, named cluster.
// The scheduler writes it, and every authenticated user may read it.
//
// +genclient
// +genclient:nonNamespaced
// +genclient:noStatus
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'cluster'",message="the only Overview is named cluster"
// +kubebuilder:printcolumn:name="Devices",type=string,JSONPath=`.status.devices[0].resource`
// +kubebuilder:printcolumn:name="Total",type=integer,JSONPath=`.status.devices[0].total`
// +kubebuilder:printcolumn:name="In use",type=integer,JSONPath=`.status.devices[0].inUse`
// +kubebuilder:printcolumn:name="Held",type=integer,JSONPath=`.status.devices[0].held`
// +kubebuilder:printcolumn:name="Reserved",type=integer,JSONPath=`.status.devices[0].reserved`
// +kubebuilder:printcolumn:name="Unschedulable",type=integer,JSONPath=`.status.devices[0].unschedulable`
// +kubebuilder:printcolumn:name="Free",type=integer,JSONPath=`.status.devices[0].free`
// +kubebuilder:printcolumn:name="Waiting gangs",type=integer,JSONPath=`.status.line.gangs`
type Overview struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The totals.
	// +optional
	Status OverviewStatus `json:"status,omitzero"`
}

// OverviewStatus is what the scheduler last saw of the whole cluster.
type OverviewStatus struct {
	// The totals for each kind of device that some node has: GPUs first, and otherwise the most numerous. kubectl get shows the first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Devices []DeviceTotals `json:"devices,omitempty"`

	// Who waits for room.
	// +optional
	Line Line `json:"line"`

	// The NodeReservations that have not ended, the earliest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Reservations []ComingReservation `json:"reservations,omitempty"`

	// The scheduler's topologyLevels, outermost first. The last is what kubectl lockstep calls a rack.
	// +optional
	// +listType=atomic
	TopologyLevels []string `json:"topologyLevels,omitempty"`

	// The Lease of the scheduler that writes this. The totals are current while that is renewed. It is absent without leader election.
	// +optional
	Lease *LeaseReference `json:"lease,omitempty"`
}

// DeviceTotals counts the devices of one kind. Each is the first that applies of inUse, unschedulable, reserved, held and free,
// so those add up to total. DRA devices that claims can share, or that several nodes reach, are not counted.
type DeviceTotals struct {
	// An extended resource, such as nvidia.com/gpu, or the name of a DeviceClass.
	// +required
	Resource string `json:"resource"`

	// All that the nodes have.
	// +optional
	Total int64 `json:"total"`

	// Those that pods have, whichever scheduler bound them, until the pods have ended or gone.
	// +optional
	InUse int64 `json:"inUse"`

	// The part of inUse that is held for one gang and lent to another.
	// +optional
	Lent int64 `json:"lent"`

	// Those that are idle because they are held for a gang or a plain pod.
	// +optional
	Held int64 `json:"held"`

	// Those that are idle on the nodes of a NodeReservation which has started.
	// +optional
	Reserved int64 `json:"reserved"`

	// Those that are idle on nodes which are cordoned or not ready, or that their device plugin calls unhealthy.
	// +optional
	Unschedulable int64 `json:"unschedulable"`

	// All others.
	// +optional
	Free int64 `json:"free"`

	// Those that the line waits for, and the surplus members of gangs that run. It leaves out whoever can never fit, or waits at a Team's max.
	// +optional
	Waiting int64 `json:"waiting"`

	// How many nodes have such devices.
	// +optional
	Nodes int32 `json:"nodes"`

	// How many of those have all of them free.
	// +optional
	FreeNodes int32 `json:"freeNodes"`

	// What a job could get now, by when it ends. The longest limit comes first, and each further entry has more devices for an earlier end.
	// It is empty if no job could start. Only devices are counted: not CPUs, taints, quotas or a Team's max.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Openings []Opening `json:"openings,omitempty"`
}

// Opening is room in which a job could start now.
type Opening struct {
	// How many devices.
	// +required
	Devices int64 `json:"devices"`

	// How many whole nodes are among them.
	// +optional
	Nodes int32 `json:"nodes"`

	// The time before which the job has to have ended, its grace period included. It is absent if any limit will do, or none.
	// Held room is lent only to pods whose grace period is at most five minutes. The nodes of a coming NodeReservation count
	// only until shortly before its start, although they also take pods without a limit until they drain.
	// +optional
	Until *metav1.Time `json:"until,omitempty"`
}

// Line counts those who wait for room.
type Line struct {
	// The gangs that have their members and no room.
	// +optional
	Gangs int32 `json:"gangs"`

	// The plain pods that have found no node.
	// +optional
	PlainPods int32 `json:"plainPods"`

	// The UIDs of the first of them, in their order, whichever nodes they wait for. A gang has that of its GangGroup, or else of its PodGroup.
	// Those that can never fit, or wait at a Team's max, come last.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	Front []types.UID `json:"front,omitempty"`
}

// ComingReservation is what everybody may know about a NodeReservation.
type ComingReservation struct {
	// Its name, if it is for maintenance. One that is for some namespaces could give a tenant away, and has none.
	// +optional
	Name string `json:"name,omitempty"`

	// When its nodes have to be clear.
	// +required
	Start metav1.Time `json:"start"`

	// When they are open to all again, if it says so.
	// +optional
	End *metav1.Time `json:"end,omitempty"`

	// How many nodes it selects.
	// +optional
	Nodes int32 `json:"nodes"`
}

// LeaseReference names a Lease.
type LeaseReference struct {
	// The Lease's namespace.
	// +required
	Namespace string `json:"namespace"`

	// The Lease's name.
	// +required
	Name string `json:"name"`
}

// OverviewList is a list of Overviews.
//
// +kubebuilder:object:root=true
type OverviewList struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Overview `json:"items"`
}
