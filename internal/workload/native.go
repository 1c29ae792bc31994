package workload

import (
	"math"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
)

const nativeKind = "PodGroup"

// NativeAPI is where Kubernetes' own PodGroup is served.
var NativeAPI = served(nativeKind, schedulingv1beta1.GroupName, "v1beta1", "podgroups")

// Native is what only Kubernetes' own PodGroup has.
type Native struct {
	// Priority, unless nil, is the group's own.
	Priority *int32
	// DisruptedWhole is set if no member may be evicted without the others.
	DisruptedWhole bool
	// Scheduled is its condition PodGroupInitiallyScheduled, or zero.
	Scheduled metav1.Condition
}

// nativePodGroup is read like a workload with one role, so that its gang has a status and holds like any other.
type nativePodGroup struct{}

func (nativePodGroup) API() API { return NativeAPI }

func (nativePodGroup) identify(pod *corev1.Pod) (Identity, bool) {
	name := ptr.Deref(pod.Spec.SchedulingGroup, corev1.PodSchedulingGroup{}).PodGroupName
	return Identity{Name: ptr.Deref(name, "")}, name != nil && OverruledGroupOf(pod) == ""
}

// OverruledGroupOf returns the name of the PodGroup of scheduling.k8s.io that a labelled pod has from the Job controller, or "".
// With the gate WorkloadWithJob each Job gets one without asking, so the label decides. Nothing on the pod but the form of that name tells it from one that a user has chosen.
func OverruledGroupOf(pod *corev1.Pod) string {
	if pod.Spec.SchedulingGroup == nil || TemplateOf(pod.Labels) == "" {
		return ""
	}
	name := ptr.Deref(pod.Spec.SchedulingGroup.PodGroupName, "")
	if id, ofJob := (job{}).identify(pod); ofJob && strings.HasPrefix(name, id.Name+"-") && strings.Contains(name, "-"+id.Name+"-pgt-0-") {
		return name
	}
	return ""
}

// readJobScheduling honours what a Job's own spec asks of that PodGroup.
func (w *Workload) readJobScheduling(object *unstructured.Unstructured) {
	// The API server has validated these fields.
	j, _ := decode[struct {
		Spec struct {
			Scheduling batchv1.JobSchedulingConfiguration `json:"scheduling"`
		} `json:"spec"`
	}](object)
	if len(w.Roles) == 0 {
		return
	}
	role := &w.Roles[0]
	if policy := j.Spec.Scheduling.SchedulingPolicy; policy != nil && policy.Gang != nil && policy.Gang.MinCount != nil {
		role.resize(int64(min(*policy.Gang.MinCount, role.Size)))
	}
	if constraints := j.Spec.Scheduling.SchedulingConstraints; constraints != nil && len(constraints.Topology) > 0 {
		role.Domain = constraints.Topology[0].Key
	}
}

func (nativePodGroup) read(object *unstructured.Unstructured, w *Workload) error {
	pg, err := decode[schedulingv1beta1.PodGroup](object)
	spec := &pg.Spec
	role := Role{Size: 1, Elastic: true}
	if gang := spec.SchedulingPolicy.Gang; gang != nil {
		role = Role{Size: gang.MinCount}
	}
	if constraints := spec.SchedulingConstraints; constraints != nil && len(constraints.Topology) > 0 {
		role.Domain = constraints.Topology[0].Key
	}
	// It does not say how many pods will come.
	role.Spare = math.MaxInt32 - role.Size
	w.Roles = []Role{role}
	w.Native = &Native{
		Priority: spec.Priority, DisruptedWhole: spec.DisruptionMode != nil && spec.DisruptionMode.All != nil,
		Scheduled: ptr.Deref(meta.FindStatusCondition(pg.Status.Conditions, schedulingv1beta1.PodGroupInitiallyScheduled), metav1.Condition{}),
	}
	if spec.ParentCompositePodGroupName != nil {
		w.warn(ReasonNotHonoured, "parentCompositePodGroupName is not honoured: the group starts without its siblings; use Lockstep's PodGroups and a GangGroup")
	}
	if len(spec.ResourceClaims) > 0 {
		w.warn(ReasonNotHonoured, "resourceClaims is not honoured: no claim is reserved for the group; give each pod a claim of its own")
	}
	if spec.PreemptionPolicy != nil && string(*spec.PreemptionPolicy) == string(corev1.PreemptNever) {
		w.warn(ReasonNotHonoured, "preemptionPolicy is not honoured: that of the pods applies; set it in their PriorityClass")
	}
	return err
}
