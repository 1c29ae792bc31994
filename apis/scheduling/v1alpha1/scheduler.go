package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// SchedulerStatus is the part of a gang's status that the scheduler writes. The controller builds the
// conditions on it, and a scheduler that takes over the Lease reads its deadlines and evictions back.
type SchedulerStatus struct {
	// Why the complete gang waits: Unschedulable, Reserving, Preparing, ExceedsQuota, ExceedsTeamMax, RunLimitReached or SchedulerError.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Reason string `json:"reason,omitempty"`

	// The same in words.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`

	// The UID of a replacement for which there is no room, in a gang with memberLossPolicy DeleteGroup.
	// The scheduler removes this field before it places the gang, holds room for it or evicts for it.
	// +optional
	UnplaceableMember types.UID `json:"unplaceableMember,omitempty"`

	// The time by which the gang takes its place in line, if the creation of its members does not show that.
	// +optional
	WaitingSince *metav1.Time `json:"waitingSince,omitempty"`

	// The turn that the gang had before it was evicted, and keeps. Any other gang's turn is worked out from what its namespace uses.
	// +optional
	Turn *metav1.Time `json:"turn,omitempty"`

	// Within for a gang that is within its Team's guarantee, and that no other team can evict. Over for one whose devices
	// can be reclaimed. It is absent if the gang has no devices, or no Team guarantees any.
	// +optional
	Guarantee Guarantee `json:"guarantee,omitempty"`

	// Set if a running gang asks for more room than it has had, because its minimum was raised or its replacements are larger.
	// That does not put it ahead of others.
	// +optional
	MinimumRaised bool `json:"minimumRaised,omitempty"`

	// When the gang lets go of the room that it holds for its age.
	// +optional
	AgesUntil *metav1.Time `json:"agesUntil,omitempty"`

	// How long the gang waits for one of the pods in its way to leave, before it takes them for services.
	// Absent means maxHoldSeconds.
	// +optional
	// +kubebuilder:validation:Minimum=0
	PatienceSeconds int32 `json:"patienceSeconds,omitempty"`

	// When the gang lets go of the room that it has gathered or preempted for.
	// +optional
	HoldsUntil *metav1.Time `json:"holdsUntil,omitempty"`

	// When a NonStrict gang stops gathering.
	// +optional
	GathersUntil *metav1.Time `json:"gathersUntil,omitempty"`

	// When a gang that has let go may hold room and evict again.
	// +optional
	PausedUntil *metav1.Time `json:"pausedUntil,omitempty"`

	// How often the gang has let go. Each pause is longer than the one before.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Pauses int32 `json:"pauses,omitempty"`

	// When the bind of a member that still waits first failed. Its room is held for maxHoldSeconds from then.
	// +optional
	BindRefusedAt *metav1.Time `json:"bindRefusedAt,omitempty"`

	// The nodes on which room is held for the gang, for any purpose, by name. Of more than 256, the first are listed.
	// A move to as many other nodes can take 30 seconds to show.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	HeldNodes []HeldNode `json:"heldNodes,omitempty"`

	// How many such nodes there are in all.
	// +optional
	// +kubebuilder:validation:Minimum=0
	HeldNodeCount int32 `json:"heldNodeCount,omitempty"`

	// The room that is held for the replacements of lost members.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	Repairs []RepairHold `json:"repairs,omitempty"`

	// The room that is held for members which have yet to be created.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	Placeholders []PlaceholderHold `json:"placeholders,omitempty"`

	// The part of minResources that is held for members which have yet to come.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	UnusedResources []HeldResources `json:"unusedResources,omitempty"`

	// The pods that run in the room which this gang holds.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1024
	Loans []Loan `json:"loans,omitempty"`

	// Present while the scheduler deletes this gang's members for a preemptor.
	// +optional
	Eviction *Eviction `json:"eviction,omitempty"`

	// Present once a run has ended at the limit that the gang's Team has given it.
	// +optional
	RunsAtLimit *RunsAtLimit `json:"runsAtLimit,omitempty"`
}

// RunsAtLimit counts the runs of one job that have ended at their Team's limit.
type RunsAtLimit struct {
	// The UID of the pods' controller, or that of the group itself if it is made from a workload.
	// +required
	Owner types.UID `json:"owner"`

	// How many such runs it has had since a member last succeeded. After seven, its pods are not started again.
	// +required
	// +kubebuilder:validation:Minimum=1
	Count int32 `json:"count"`
}

// HeldNode is a node on which room is held for a gang.
type HeldNode struct {
	// The node's name.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// The devices that are held there, by extended resource or DeviceClass.
	// +optional
	Devices DeviceCounts `json:"devices,omitempty"`

	// The devices of the pods there whose end the gang waits for. So many of those that are held are still in use.
	// +optional
	Occupied DeviceCounts `json:"occupied,omitempty"`
}

// RepairHold is the room of one lost member.
type RepairHold struct {
	// The PodGroup that lost the member.
	// +required
	// +kubebuilder:validation:MaxLength=253
	PodGroup string `json:"podGroup"`

	// The UID of the member.
	// +required
	Member types.UID `json:"member"`

	// The node that it ran on.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node"`

	// Its priority. Only a higher one may take the room.
	// +optional
	Priority int32 `json:"priority,omitempty"`

	// Its resource requests.
	// +optional
	Requests corev1.ResourceList `json:"requests,omitempty"`

	// When the room is given up.
	// +required
	Until metav1.Time `json:"until"`
}

// PlaceholderHold is the room of one member that has yet to be created.
type PlaceholderHold struct {
	// The PodGroup that waits for the member.
	// +required
	// +kubebuilder:validation:MaxLength=253
	PodGroup string `json:"podGroup"`

	HeldResources `json:",inline"`
}

// HeldResources is room on one node that is held for no member in particular.
type HeldResources struct {
	// The node that has the room.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node"`

	// The gang's priority. Only a higher one may take the room.
	// +optional
	Priority int32 `json:"priority,omitempty"`

	// The amounts.
	// +required
	Resources corev1.ResourceList `json:"resources"`

	// When the room is given up.
	// +required
	Until metav1.Time `json:"until"`
}

// Loan is held room that a pod has borrowed.
type Loan struct {
	// The pod that runs in the room.
	// +required
	Borrower Reference `json:"borrower"`

	// When it got the room.
	// +required
	Since metav1.Time `json:"since"`

	// When it has promised to end. After that it is evicted, once nothing else keeps the lender waiting.
	// It is absent if the pod has borrowed the room by its lower priority.
	// +optional
	Until metav1.Time `json:"until,omitzero"`

	// Set if the pod's gang had its minimum without it. It is then evicted alone.
	// +optional
	Surplus bool `json:"surplus,omitempty"`
}

// Eviction is the decision to evict a whole gang.
type Eviction struct {
	// Why the gang goes: the reason of its Event, such as Reclaimed. Absent means Preempted.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Reason string `json:"reason,omitempty"`

	// The gang or pod that gets the room.
	// +required
	Preemptor Reference `json:"preemptor"`

	// Only members that were created up to this time are evicted.
	// +required
	CreatedUntil metav1.Time `json:"createdUntil"`

	// Only members that were bound up to this time are evicted. It is absent if some victim's bind was still under way.
	// +optional
	BoundUntil *metav1.Time `json:"boundUntil,omitempty"`
}

// Reference identifies a gang or a pod. For one of another namespace, it has only the kind and the UID.
type Reference struct {
	// PodGroup, GangGroup or Pod.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// The object's namespace. It is absent if that is another.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`

	// The object's name. It is absent if the object is in another namespace.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name,omitempty"`

	// The object's UID.
	// +optional
	UID types.UID `json:"uid,omitempty"`
}

// Guarantee says where a gang stands against its Team's guarantee.
//
// +kubebuilder:validation:Enum=Within;Over
type Guarantee string

const (
	// GuaranteeWithin is for a gang that its Team's guarantee covers, but for its surplus.
	GuaranteeWithin Guarantee = "Within"
	// GuaranteeOver is for a gang that can be reclaimed.
	GuaranteeOver Guarantee = "Over"
)
