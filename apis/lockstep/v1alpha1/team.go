package v1alpha1

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// UserLabel names the person whose job a pod is. The people of one namespace take turns.
const UserLabel = "lockstep-scheduler.io/user"

// PodWithinGuarantee is a condition of a plain pod, or of one of a sweep. It is true while the pod is within its Team's guarantee.
const PodWithinGuarantee = "lockstep-scheduler.io/WithinGuarantee"

// DefaultReclaimAfterSeconds applies to a Team that gives no reclaimAfterSeconds.
const DefaultReclaimAfterSeconds = 300

// Team gives some namespaces a guarantee of devices, a ceiling, limits on how long they run, or all of those. Others may use what it leaves idle, until it wants that back.
//
// +genclient
// +genclient:nonNamespaced
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Devices",type=string,JSONPath=`.status.summary.devices`
// +kubebuilder:printcolumn:name="Guaranteed",type=string,JSONPath=`.status.summary.guaranteed`
// +kubebuilder:printcolumn:name="Max",type=string,JSONPath=`.status.summary.max`
// +kubebuilder:printcolumn:name="In use",type=string,JSONPath=`.status.summary.inUse`
// +kubebuilder:printcolumn:name="Over",type=string,JSONPath=`.status.summary.over`
// +kubebuilder:printcolumn:name="Waiting",type=string,JSONPath=`.status.summary.waiting`
// +kubebuilder:printcolumn:name="Problems",type=string,JSONPath=`.status.summary.problems`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Reclaim after",type=integer,priority=1,JSONPath=`.spec.reclaimAfterSeconds`
// +kubebuilder:printcolumn:name="Default run",type=integer,priority=1,JSONPath=`.spec.defaultRunSeconds`
// +kubebuilder:printcolumn:name="Max run",type=integer,priority=1,JSONPath=`.spec.maxRunSeconds`
// +kubebuilder:printcolumn:name="Namespaces",type=string,priority=1,JSONPath=`.spec.namespaces`
type Team struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Who belongs to the team, and what it owns.
	// +required
	Spec TeamSpec `json:"spec"`

	// What the team uses and waits for. The scheduler writes it.
	// +optional
	Status TeamStatus `json:"status,omitzero"`
}

// TeamSpec is what an administrator says about a team.
//
// +kubebuilder:validation:XValidation:rule="!has(self.defaultRunSeconds) || !has(self.maxRunSeconds) || self.defaultRunSeconds <= self.maxRunSeconds",message="defaultRunSeconds must not be above maxRunSeconds",fieldPath=".defaultRunSeconds"
type TeamSpec struct {
	// The namespaces whose pods belong to the team. If two Teams list one, the older Team has it.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=1024
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespaces []string `json:"namespaces,omitempty"`

	// The devices that the team owns or is limited in. A node counts for the first entry of each resource that matches it.
	// A resource that no entry names is ignored.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:XValidation:rule="!self.exists(j, b, self.exists(i, a, i < j && (a.resource == b.resource || a.resource == 'deviceclass.resource.kubernetes.io/' + b.resource || b.resource == 'deviceclass.resource.kubernetes.io/' + a.resource) && (has(a.nodeSelector) && has(b.nodeSelector) ? a.nodeSelector == b.nodeSelector : size(a.?nodeSelector.orValue({})) + size(b.?nodeSelector.orValue({})) == 0)))",message="no entry repeats the resource and the nodeSelector of another",messageExpression="'an entry for ' + self[self.transformList(j, b, self.exists(i, a, i < j && (a.resource == b.resource || a.resource == 'deviceclass.resource.kubernetes.io/' + b.resource || b.resource == 'deviceclass.resource.kubernetes.io/' + a.resource) && (has(a.nodeSelector) && has(b.nodeSelector) ? a.nodeSelector == b.nodeSelector : size(a.?nodeSelector.orValue({})) + size(b.?nodeSelector.orValue({})) == 0)), j)[0]].resource + ' repeats the resource and the nodeSelector of an earlier one'"
	// +kubebuilder:validation:XValidation:rule="!self.exists(j, b, self.exists(i, a, i < j && (a.resource == b.resource || a.resource == 'deviceclass.resource.kubernetes.io/' + b.resource || b.resource == 'deviceclass.resource.kubernetes.io/' + a.resource) && size(a.?nodeSelector.orValue({})) < size(b.?nodeSelector.orValue({})) && (!has(a.nodeSelector) || a.nodeSelector.all(k, k in b.nodeSelector && b.nodeSelector[k] == a.nodeSelector[k]))))",message="no entry follows one for the same resource that matches all its nodes",messageExpression="'an entry for ' + self[self.transformList(j, b, self.exists(i, a, i < j && (a.resource == b.resource || a.resource == 'deviceclass.resource.kubernetes.io/' + b.resource || b.resource == 'deviceclass.resource.kubernetes.io/' + a.resource) && size(a.?nodeSelector.orValue({})) < size(b.?nodeSelector.orValue({})) && (!has(a.nodeSelector) || a.nodeSelector.all(k, k in b.nodeSelector && b.nodeSelector[k] == a.nodeSelector[k]))), j)[0]].resource + ' is unreachable, since an earlier one matches all its nodes: put the narrower nodeSelector first'"
	Devices []TeamDevices `json:"devices,omitempty"`

	// How long a gang within the guarantee waits before it evicts work that is over its own. -1 means never.
	// +optional
	// +kubebuilder:default=300
	// +kubebuilder:validation:Minimum=-1
	ReclaimAfterSeconds *int32 `json:"reclaimAfterSeconds,omitempty"`

	// The limit of a pod with devices that gives no activeDeadlineSeconds, and of the others in its gang that give none.
	// It counts from the start, spares services, and applies to the runs that start after it is set.
	// +optional
	// +kubebuilder:validation:Minimum=1
	DefaultRunSeconds *int32 `json:"defaultRunSeconds,omitempty"`

	// The longest that any gang or plain pod runs, whatever limit it gives, and also if it gives none.
	// It counts from the start, spares services, and applies to the runs that start after it is set.
	// +optional
	// +kubebuilder:validation:Minimum=1
	MaxRunSeconds *int32 `json:"maxRunSeconds,omitempty"`
}

// TeamDevices is a team's guarantee and ceiling for one resource on some nodes.
//
// +kubebuilder:validation:XValidation:rule="!has(self.max) || !has(self.guaranteed) || self.max >= self.guaranteed",message="max must not be below guaranteed",fieldPath=".max"
type TeamDevices struct {
	// An extended resource, such as nvidia.com/gpu, or a DeviceClass, as CLASS or as deviceclass.resource.kubernetes.io/CLASS.
	// +required
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(/[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$`
	// +kubebuilder:validation:XValidation:rule="self.startsWith('deviceclass.resource.kubernetes.io/') || !(self in ['cpu', 'memory', 'pods', 'storage', 'ephemeral-storage'] || self.startsWith('hugepages-') || self.startsWith('attachable-volumes-') || self.startsWith('requests.') || self.startsWith('limits.') || self.contains('kubernetes.io/'))",message="must be a device: an extended resource or a DeviceClass"
	Resource string `json:"resource"`

	// The labels of the nodes that the entry is about. Without any, it is about all nodes.
	// +optional
	// +kubebuilder:validation:MaxProperties=16
	// +kubebuilder:validation:XValidation:rule="self.all(k, !format.qualifiedName().validate(k).hasValue())",message="each key must be a label key"
	NodeSelector map[string]LabelValue `json:"nodeSelector,omitempty"`

	// How many of the devices the team can always get.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000000
	Guaranteed int32 `json:"guaranteed,omitempty"`

	// How many it may use at most. Without this, it may use all that are idle.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000000
	Max *int32 `json:"max,omitempty"`
}

// DeepCopyInto is written by hand, because controller-gen cannot copy a map whose values are of an alias.
func (in *TeamDevices) DeepCopyInto(out *TeamDevices) {
	*out = *in
	out.NodeSelector = maps.Clone(in.NodeSelector)
	if in.Max != nil {
		out.Max = new(*in.Max)
	}
}

// LabelValue is the value of a label. It is a string that the CRD has rules for.
//
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$`
type LabelValue = string

// TeamList is a list of Teams.
//
// +kubebuilder:object:root=true
type TeamList struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Team `json:"items"`
}
