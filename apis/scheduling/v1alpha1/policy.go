package v1alpha1

// Mode says what a gang does with free room while there is too little for all of it.
//
// +kubebuilder:validation:Enum=Strict;NonStrict
type Mode string

const (
	// ModeStrict holds nothing until the whole gang fits.
	ModeStrict Mode = "Strict"
	// ModeNonStrict holds room as it comes free, until the gang is whole or its timeout passes.
	ModeNonStrict Mode = "NonStrict"
)

// MemberLossPolicy says what happens to a running gang that stays below its minimum.
//
// +kubebuilder:validation:Enum=Keep;DeleteGroup
type MemberLossPolicy string

const (
	// MemberLossKeep leaves the remaining members running.
	MemberLossKeep MemberLossPolicy = "Keep"
	// MemberLossDeleteGroup deletes the remaining bound members.
	MemberLossDeleteGroup MemberLossPolicy = "DeleteGroup"
)

// Policy is how a gang waits and how it is repaired. Each field is looked up on its own: in the GangGroup,
// then in its PodGroups in the order listed, then in their GangTemplates, then in the scheduler's arguments. So none has a CRD default.
type Policy struct {
	// What the gang does while there is too little room. Strict holds nothing until the whole gang fits.
	// NonStrict holds room as it comes free, for at most scheduleTimeoutSeconds.
	// If absent, it is inherited; the built-in default is Strict.
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// How long the gang waits before it starts to hold room as it comes free, so that smaller jobs
	// cannot starve it. 0 means at once and -1 never.
	// If absent, it is inherited; the built-in default is 300.
	// +optional
	// +kubebuilder:validation:Minimum=-1
	ReserveAfterSeconds *int32 `json:"reserveAfterSeconds,omitempty"`

	// How long the room of a lost member is kept for its replacement. 0 means not at all.
	// It counts from when a replacement could first exist: once the lost pod has gone, and the Job controller's backoff is over.
	// If absent, it is inherited; the built-in default is 30.
	// +optional
	// +kubebuilder:validation:Minimum=0
	RepairSeconds *int32 `json:"repairSeconds,omitempty"`

	// What happens when a running gang has lost members and is still below its minimum after repairSeconds.
	// Keep leaves the others running. DeleteGroup deletes the bound members of the whole gang.
	// If absent, it is inherited; the built-in default is Keep.
	// +optional
	MemberLossPolicy MemberLossPolicy `json:"memberLossPolicy,omitempty"`
}

// Topology keeps members close. A domain is the set of nodes that share one value of a label.
// If the label is one of the scheduler's topologyLevels, they share the values of the levels above it too.
type Topology struct {
	// A node label key. All members run in one domain of this label, or the gang waits.
	// Nodes without the label are left out.
	// +optional
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:XValidation:rule="!format.qualifiedName().validate(self).hasValue()",message="must be a label key, such as topology.kubernetes.io/zone"
	Required string `json:"required,omitempty"`

	// A node label key. Members use as few domains of this label as the scheduler can find,
	// inside the required domain if there is one.
	// +optional
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:XValidation:rule="!format.qualifiedName().validate(self).hasValue()",message="must be a label key, such as topology.kubernetes.io/zone"
	Preferred string `json:"preferred,omitempty"`

	// Cuts the members into runs of consecutive ranks, each of which needs one domain.
	// A PodGroup's own segments take the place of its GangGroup's.
	// +optional
	Segments *Segments `json:"segments,omitempty"`
}

// Segments cuts a group by rank. A member's rank is the index that its workload gives it.
type Segments struct {
	// How many consecutive ranks make a segment. The last segment may be shorter.
	// +required
	// +kubebuilder:validation:Minimum=1
	Size int32 `json:"size"`

	// A node label key. The members of each segment run in one domain of this label, or the gang waits.
	// Segments may share a domain.
	// +required
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:XValidation:rule="!format.qualifiedName().validate(self).hasValue()",message="must be a label key, such as topology.kubernetes.io/zone"
	Required string `json:"required"`
}
