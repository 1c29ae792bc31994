// Package source turns API objects into the model of package gang: which group a pod is in, and which
// gangs the PodGroups, GangGroups and GangTemplates define. It is the only package of the rules that knows the kinds.
package source

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// The kinds of group.
const (
	KindPodGroup  = "PodGroup"
	KindGangGroup = "GangGroup"
)

// The groups that are made from workloads have the label ManagedByLabel, with the value Manager.
const (
	ManagedByLabel = "app.kubernetes.io/managed-by"
	Manager        = "lockstep-controller"
)

// PodGroupRef names a PodGroup.
func PodGroupRef(namespace, name string) gang.Ref {
	return gang.Ref{Kind: KindPodGroup, Namespace: namespace, Name: name}
}

// GangGroupRef names a GangGroup.
func GangGroupRef(namespace, name string) gang.Ref {
	return gang.Ref{Kind: KindGangGroup, Namespace: namespace, Name: name}
}

// APIVersionOf returns the API version of a kind of group. Any other kind is taken to be in the core API.
func APIVersionOf(kind string) string {
	switch kind {
	case KindPodGroup:
		return schedulingv1alpha1.SchemeGroupVersion.String()
	case KindGangGroup:
		return lockstepv1alpha1.SchemeGroupVersion.String()
	}
	return corev1.SchemeGroupVersion.String()
}

// GroupOf returns the group that pod is a member of: the one that it names, or else the one that is made from its workload.
// It reports false for a plain pod.
func GroupOf(pod *corev1.Pod) (gang.Ref, bool) {
	if label := workload.MisplacedLabelOf(pod); label != "" {
		// No object can have this name, so the pod waits.
		return PodGroupRef(pod.Namespace, "annotation "+label), true
	}
	if IsDerived(pod) {
		return PodGroupRef(pod.Namespace, workload.Identify(pod).PodGroupName()), true
	}
	name := pod.Labels[schedulingv1alpha1.PodGroupLabel]
	return PodGroupRef(pod.Namespace, name), name != ""
}

// IsMember reports whether pod is in a group.
func IsMember(pod *corev1.Pod) bool {
	return pod.Labels[schedulingv1alpha1.PodGroupLabel] != "" || workload.AsksForGang(pod) || workload.MisplacedLabelOf(pod) != ""
}

// IsDerived reports whether pod's group is made from its workload.
func IsDerived(pod *corev1.Pod) bool {
	return pod.Labels[schedulingv1alpha1.PodGroupLabel] == "" && workload.AsksForGang(pod) && workload.MisplacedLabelOf(pod) == ""
}

// MemberOf describes pod as a member of group. ours says whether it names one of Lockstep's profiles.
func MemberOf(pod *corev1.Pod, group gang.Ref, ours bool) gang.Member {
	m := gang.MemberOf(pod, group, ours)
	m.Index = workload.IndexOf(pod)
	if IsDerived(pod) {
		m.Revision = workload.Identify(pod).Revision
		m.Template = workload.TemplateHashOf(pod)
	}
	return m
}

// Undefined returns the gang of the members of a group that does not exist. member is one of them, or nil.
func Undefined(group gang.Ref, member *corev1.Pod) *gang.Definition {
	message := fmt.Sprintf("PodGroup %s does not exist", group.Name)
	if member != nil && member.Labels[schedulingv1alpha1.PodGroupLabel] == "" {
		message = workload.WhyNoGroup(member)
	}
	return &gang.Definition{Root: &gang.Spec{Ref: group, MinMember: 1}, Obstacle: gang.Diagnosis{Reason: gang.ReasonPodGroupNotFound, Message: message}}
}

// Managed reports whether the controller has made group from a workload.
func Managed(group metav1.Object) bool { return group.GetLabels()[ManagedByLabel] == Manager }

// RunOf returns the run that pg's status records. pg may be nil.
func RunOf(pg *schedulingv1alpha1.PodGroup) gang.StoredRun {
	if pg == nil {
		return gang.StoredRun{}
	}
	return gang.StoredRun{
		Run: gang.Run{
			Began:     ptr.Deref(pg.Status.RunStartTime, metav1.Time{}).Time,
			CleanedUp: int(pg.Status.Departures.CleanedUp),
			Readiness: pg.Status.RunReadiness,
		},
		Finished: pg.Status.Phase == schedulingv1alpha1.PhaseFinished,
		Reached:  int(pg.Status.ReachedMinimum),
	}
}
