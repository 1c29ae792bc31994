package workload

import (
	"cmp"
	"math"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// LifeOf says how the groups of a workload follow it.
func LifeOf(workload *metav1.OwnerReference) gang.Life {
	switch {
	case job{}.API().isKindOf(workload), jobSet{}.API().isKindOf(workload):
		return gang.Batch
	case deployment{}.API().isKindOf(workload), statefulSet{}.API().isKindOf(workload), rayCluster{}.API().isKindOf(workload):
		return gang.Service
	}
	return gang.Fixed
}

// TemplateHashOf returns what tells the pods of a Deployment or a StatefulSet from those before an update, and "" for any other pod.
func TemplateHashOf(pod *corev1.Pod) string {
	return cmp.Or(pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], pod.Labels[appsv1.StatefulSetRevisionLabel])
}

// Rollout describes a workload that replaces its pods a few at a time. Some of them may be from before it had the label, or after.
type Rollout struct {
	// Selector selects all its pods.
	Selector string
	// Pods and UpdatedPods change with each step of an update.
	Pods, UpdatedPods int32
	// Settled is set if its controller has seen its spec, and all its pods are of its latest template.
	Settled bool
	// UnderWay is set while its controller deletes pods in order to update them.
	UnderWay bool
}

func (w *Workload) readRollout(object *unstructured.Unstructured) error {
	r, err := decode[struct {
		Spec struct {
			Selector *metav1.LabelSelector            `json:"selector"`
			Paused   bool                             `json:"paused"`
			Strategy appsv1.StatefulSetUpdateStrategy `json:"updateStrategy"`
		} `json:"spec"`
		Status struct {
			ObservedGeneration int64 `json:"observedGeneration"`
			Replicas           int32 `json:"replicas"`
			UpdatedReplicas    int32 `json:"updatedReplicas"`
		} `json:"status"`
	}](object)
	if err != nil {
		return err
	}
	selector, err := metav1.LabelSelectorAsSelector(r.Spec.Selector)
	if err != nil {
		return err
	}
	strategy := r.Spec.Strategy
	partition := ptr.Deref(ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{}).Partition, 0)
	goesOn := !r.Spec.Paused && strategy.Type != appsv1.OnDeleteStatefulSetStrategyType
	w.Rollout = &Rollout{
		Selector: selector.String(), Pods: r.Status.Replicas, UpdatedPods: r.Status.UpdatedReplicas,
		Settled:  r.Status.ObservedGeneration == object.GetGeneration() && r.Status.UpdatedReplicas == r.Status.Replicas,
		UnderWay: goesOn && r.Status.UpdatedReplicas < r.Status.Replicas-partition,
	}
	return nil
}

// Completion is what one Job takes out of the minimum of its JobSet.
type Completion struct {
	// Of is the identity of the Job's pods.
	Of Identity
	// Pods is how many fewer of them it wants to run than at its start.
	Pods int32
	// Failed is set if it has given up on some of them.
	Failed bool
}

// endOfDeadline returns when a workload's own deadline ends it, or nil if it has none or has yet to start.
func endOfDeadline(object *unstructured.Unstructured, seconds int64) *metav1.Time {
	if seconds <= 0 || seconds > math.MaxInt32 {
		return nil
	}
	// The API server has validated the time.
	o, _ := decode[struct {
		Status struct {
			StartTime *metav1.Time `json:"startTime"`
		} `json:"status"`
	}](object)
	if o.Status.StartTime == nil {
		return nil
	}
	return new(metav1.NewTime(o.Status.StartTime.Add(time.Duration(seconds) * time.Second)))
}
