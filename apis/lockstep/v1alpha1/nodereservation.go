package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// DefaultDrainSeconds applies to a NodeReservation that gives no drainSeconds.
const DefaultDrainSeconds = 86400

// NodeReservation keeps some nodes clear for a time, for maintenance or for some namespaces. Until then they run the work that ends in time.
// It evicts nobody.
//
// +genclient
// +genclient:nonNamespaced
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Start",type=string,JSONPath=`.spec.start`
// +kubebuilder:printcolumn:name="End",type=string,JSONPath=`.spec.end`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name="Clear",type=integer,JSONPath=`.status.clearNodes`
// +kubebuilder:printcolumn:name="All clear",type=string,JSONPath=`.status.allClear`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Namespaces",type=string,priority=1,JSONPath=`.spec.namespaces`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.message`
type NodeReservation struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Which nodes are reserved, when, and for whom.
	// +required
	Spec NodeReservationSpec `json:"spec"`

	// How far the nodes have been cleared. The scheduler writes it.
	// +optional
	Status NodeReservationStatus `json:"status,omitzero"`
}

// NodeReservationSpec is what an administrator says about a reservation.
//
// +kubebuilder:validation:XValidation:rule="!has(self.end) || self.end > self.start",message="end must be after start",fieldPath=".end"
type NodeReservationSpec struct {
	// The nodes, by their labels. Write {} for every node.
	// +required
	NodeSelector *NodeSelector `json:"nodeSelector,omitempty"`

	// When the nodes have to be clear, such as 2027-01-05T08:00:00Z.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	Start metav1.Time `json:"start"`

	// When they are open to all again. Without this, they stay reserved until the reservation is deleted.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	End *metav1.Time `json:"end,omitempty"`

	// The namespaces that may use the nodes meanwhile. There are none for maintenance.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=1024
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespaces []string `json:"namespaces,omitempty"`

	// How long before the start the nodes stop taking pods that have no limit.
	// +optional
	// +kubebuilder:default=86400
	// +kubebuilder:validation:Minimum=0
	DrainSeconds *int32 `json:"drainSeconds,omitempty"`
}

// NodeSelector is a label selector that the API server checks. A node has to meet all of it.
//
// +structType=atomic
type NodeSelector struct {
	// The labels that a node must have.
	// +optional
	// +kubebuilder:validation:MaxProperties=16
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="must have a label with a value; for every node, write nodeSelector: {}"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !format.qualifiedName().validate(k).hasValue())",message="each key must be a label key"
	MatchLabels map[string]NodeLabelValue `json:"matchLabels,omitempty"`

	// As in any label selector. To name nodes, use the key kubernetes.io/hostname.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="must have an expression; for every node, write nodeSelector: {}"
	MatchExpressions []NodeSelectorRequirement `json:"matchExpressions,omitempty"`
}

// AsSelector returns the same as a label selector. It selects no node for nil, and for what the CRD would not have admitted.
func (s *NodeSelector) AsSelector() labels.Selector {
	if s == nil {
		return labels.Nothing()
	}
	standard := &metav1.LabelSelector{MatchLabels: map[string]string{}}
	for key, value := range s.MatchLabels {
		standard.MatchLabels[key] = string(value)
	}
	for _, expression := range s.MatchExpressions {
		requirement := metav1.LabelSelectorRequirement{Key: expression.Key, Operator: expression.Operator}
		for _, value := range expression.Values {
			requirement.Values = append(requirement.Values, string(value))
		}
		standard.MatchExpressions = append(standard.MatchExpressions, requirement)
	}
	selector, err := metav1.LabelSelectorAsSelector(standard)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// NodeLabelValue is the value of a node's label.
//
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$`
type NodeLabelValue string

// NodeSelectorRequirement is one expression of a selector.
//
// +kubebuilder:validation:XValidation:rule="(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",message="In and NotIn need values, and Exists and DoesNotExist take none",fieldPath=".values"
type NodeSelectorRequirement struct {
	// The label.
	// +required
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:XValidation:rule="!format.qualifiedName().validate(self).hasValue()",message="must be a label key"
	Key string `json:"key"`

	// How the label is compared with the values.
	// +required
	// +kubebuilder:validation:Enum=In;NotIn;Exists;DoesNotExist
	Operator metav1.LabelSelectorOperator `json:"operator"`

	// The values, for In and NotIn.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=5000
	Values []NodeLabelValue `json:"values,omitempty"`
}

// ReservationPhase says where a reservation stands.
//
// +kubebuilder:validation:Enum=Upcoming;Draining;Active;Ended;NoNodes
type ReservationPhase string

const (
	// ReservationUpcoming keeps off the pods whose limit reaches past the start.
	ReservationUpcoming ReservationPhase = "Upcoming"
	// ReservationDraining also keeps off those that have no limit.
	ReservationDraining ReservationPhase = "Draining"
	// ReservationActive has started.
	ReservationActive ReservationPhase = "Active"
	// ReservationEnded is in the past, and does nothing.
	ReservationEnded ReservationPhase = "Ended"
	// ReservationNoNodes has not ended, and selects no node.
	ReservationNoNodes ReservationPhase = "NoNodes"
)

// NodeReservationStatus says how far the nodes have been cleared.
type NodeReservationStatus struct {
	// Upcoming, then Draining from drainSeconds before the start, Active from the start, and Ended. NoNodes while the selector matches none.
	// +optional
	Phase ReservationPhase `json:"phase,omitempty"`

	// How many nodes the selector matches.
	// +optional
	Nodes int32 `json:"nodes"`

	// How many of those run no pod now, but for DaemonSets' and static pods without devices, and the pods of the reservation's namespaces.
	// +optional
	ClearNodes int32 `json:"clearNodes"`

	// When the last of the pods that are on the nodes now will have ended, by their limits. It is absent if there are none, or if one has no limit.
	// +optional
	AllClearTime *metav1.Time `json:"allClearTime,omitempty"`

	// The same as a column of kubectl: that time, "now" or "unknown".
	// +optional
	AllClear string `json:"allClear,omitempty"`

	// What is in the way, in words.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`

	// The generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// NodeReservationList is a list of NodeReservations.
//
// +kubebuilder:object:root=true
type NodeReservationList struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeReservation `json:"items"`
}
