package workload

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/utils/ptr"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// readOwners are the kinds that are read before one of their pods is evicted: for their failure policy, for their state, or to find their own controller.
var readOwners = []API{
	job{}.API(), jobSet{}.API(), replicaSetAPI, statefulSet{}.API(), rayCluster{}.API(), rayJobAPI, sparkApplication{}.API(), mpiJobV1.API(),
}

// ResourceOf returns where an owner of an evicted pod is served, and reports whether it has to be read.
func ResourceOf(owner metav1.OwnerReference) (schema.GroupVersionResource, bool) {
	i := slices.IndexFunc(readOwners, func(api API) bool { return api.isKindOf(&owner) })
	if i < 0 {
		return schema.GroupVersionResource{}, false
	}
	return readOwners[i].Resource, true
}

// EvictionEdits are what has to change on a pod before it is evicted, so that its controller takes its end for neither a failure nor a success.
type EvictionEdits struct {
	// Finalizer, unless empty, is removed from the pod.
	Finalizer string
	// Label, unless empty, is removed from the pod. Its controller then no longer finds it.
	Label string
	// LateAnnotation, unless empty, is removed from the pod once that is being deleted.
	LateAnnotation string
	// NoDisruption is set if the pod must not get the condition DisruptionTarget.
	NoDisruption bool
}

// EvictionEditsOf returns the edits for a pod that is to be evicted. controller is nil if the pod's controller has not been read.
func EvictionEditsOf(pod *corev1.Pod, controller *unstructured.Unstructured, now time.Time) EvictionEdits {
	if _, ofJob := (job{}).identify(pod); ofJob {
		return editsForJob(pod, controller, now)
	}
	if isListedByLabel(pod) && !isPastItsLimit(pod, now) {
		// The operator judges every pod that it lists by this label, also one that is being deleted.
		return EvictionEdits{Label: kubeflowPrefix + "operator-name"}
	}
	return EvictionEdits{}
}

// isPastItsLimit reports whether the kubelet is about to end pod. That is the job's own failure, which an eviction must not hide.
func isPastItsLimit(pod *corev1.Pod, now time.Time) bool {
	limit := gang.Limit(pod)
	return limit > 0 && now.Sub(gang.StartOf(pod, now)) >= limit
}

// jobPolicy is the fields of a Job's spec that say how it judges and replaces its pods.
type jobPolicy struct {
	Selector          *metav1.LabelSelector        `json:"selector"`
	ReplacementPolicy batchv1.PodReplacementPolicy `json:"podReplacementPolicy"`
	FailurePolicy     batchv1.PodFailurePolicy     `json:"podFailurePolicy"`
}

// editsForJob removes the tracking finalizer, as the Job controller itself does when it suspends a Job: it counts no pod that lacks it.
// Two of its checks look at all pods regardless. Where one of them could end the Job, the pod leaves the Job's selector too.
func editsForJob(pod *corev1.Pod, object *unstructured.Unstructured, now time.Time) EvictionEdits {
	policy := policyOf(object)
	if isPastItsLimit(pod, now) {
		// A rule on DisruptionTarget would excuse the failure.
		return EvictionEdits{NoDisruption: len(policy.FailurePolicy.Rules) > 0}
	}
	action, mayFailJob := policy.judgeEviction()
	switch action {
	case batchv1.PodFailurePolicyActionIgnore:
	case batchv1.PodFailurePolicyActionFailJob:
		// The rule needs no index to fail the Job, and a pod that exits with 0 completes none. A pod that lost its index
		// any earlier would be deleted by the Job controller, uncounted.
		return EvictionEdits{LateAnnotation: batchv1.JobCompletionIndexAnnotation}
	default:
		return EvictionEdits{}
	}
	// A container restarts if it crashes because another member was stopped a moment earlier, and restarts count towards backoffLimit.
	countsRestarts := pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
	replacesAtOnce := policy.ReplacementPolicy != batchv1.Failed
	restartsMayFailJob := countsRestarts && replacesAtOnce

	edits := EvictionEdits{Finalizer: batchv1.JobTrackingFinalizer}
	if mayFailJob || restartsMayFailJob {
		edits.Label = requiredLabel(policy.Selector)
	}
	return edits
}

// policyOf takes a Job that could not be read to have no policy.
func policyOf(object *unstructured.Unstructured) jobPolicy {
	if object == nil {
		return jobPolicy{}
	}
	// The API server has validated these fields.
	j, _ := decode[struct {
		Spec jobPolicy `json:"spec"`
	}](object)
	return j.Spec
}

// judgeEviction reads the rules up to the first for DisruptionTarget, since the first rule that matches a pod decides.
// It returns that rule's action, which is Ignore if there is none.
func (p *jobPolicy) judgeEviction() (action batchv1.PodFailurePolicyAction, mayFailJob bool) {
	disrupted := batchv1.PodFailurePolicyOnPodConditionsPattern{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}
	for _, rule := range p.FailurePolicy.Rules {
		if slices.Contains(rule.OnPodConditions, disrupted) {
			return rule.Action, mayFailJob
		}
		if rule.Action == batchv1.PodFailurePolicyActionFailJob {
			mayFailJob = true
		}
	}
	return batchv1.PodFailurePolicyActionIgnore, mayFailJob
}

// requiredLabel returns a label without which no pod matches selector, or "".
func requiredLabel(selector *metav1.LabelSelector) string {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return ""
	}
	requirements, _ := parsed.Requirements()
	for _, requirement := range requirements {
		if slices.Contains([]selection.Operator{selection.Equals, selection.In, selection.Exists}, requirement.Operator()) {
			return requirement.Key()
		}
	}
	return ""
}

// RerunStatus is the fields of a workload's status that make its operator tear the run down, and start it again at no charge.
// The operator leaves that state by itself, so nothing has to be set back, and the workload's spec stays as its user and Kueue have it.
type RerunStatus struct {
	RayJob string      `json:"jobDeploymentStatus,omitempty"`
	Spark  *sparkState `json:"applicationState,omitempty"`
}

// RerunOf returns the change that owner needs before pod is evicted, or nil. It is for the kinds whose run ends with one pod,
// and whose operators cannot be prevented from noticing that.
func RerunOf(pod *corev1.Pod, owner *unstructured.Unstructured, now time.Time) *Patch {
	if owner == nil || isPastItsLimit(pod, now) {
		return nil
	}
	if id, ofMPIJob := mpiJobV1.identify(pod); ofMPIJob && id.UID == owner.GetUID() {
		return interruptionOf(owner)
	}
	if status := rerunStatusOf(pod, owner); status != nil {
		return &Patch{Status: status}
	}
	return nil
}

func rerunStatusOf(pod *corev1.Pod, owner *unstructured.Unstructured) *RerunStatus {
	if !IsChief(pod) {
		return nil
	}
	switch owner.GetKind() {
	case rayJobAPI.Kind:
		return rerunOfRayJob(ptr.Deref(metav1.GetControllerOf(pod), metav1.OwnerReference{}).Name, owner)
	case sparkApplication{}.API().Kind:
		return rerunOfSpark(pod, owner)
	}
	return nil
}
