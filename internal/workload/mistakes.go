package workload

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// ourLabels are those that make a pod a member.
var ourLabels = []string{lockstepv1alpha1.GangLabel, schedulingv1alpha1.PodGroupLabel}

// foreignMarks are the labels and annotations by which other schedulers know a gang.
var foreignMarks = []struct{ key, owner string }{
	{"scheduling.k8s.io/group-name", "Volcano"},
	{"scheduling.volcano.sh/group-name", "Volcano"},
	{"scheduling.volcano.sh/group-min-member", "Volcano"},
	{"gang.scheduling.koordinator.sh/name", "Koordinator"},
	{"pod-group.scheduling.sigs.k8s.io", "an old scheduler-plugins"},
	{"pod-group.scheduling.sigs.k8s.io/name", "an old scheduler-plugins"},
}

const addTheLabel = "add the label " + lockstepv1alpha1.GangLabel + ": " + lockstepv1alpha1.AutoTemplate + " to the pod template"

func has(m map[string]string, key string) bool {
	_, found := m[key]
	return found
}

func (m marks) makeMember() bool {
	return slices.ContainsFunc(ourLabels, func(label string) bool { return has(m.Labels, label) })
}

// mistake describes a mark that was meant to make a gang and does not, or returns "". ours says whether the pods name Lockstep.
func (m marks) mistake(ours bool) string {
	if m.makeMember() {
		return ""
	}
	for _, label := range ourLabels {
		if has(m.Annotations, label) {
			return fmt.Sprintf("%s is written as an annotation, so the pods are scheduled one by one; make it a label of the pod template", label)
		}
	}
	for _, mark := range foreignMarks {
		marked := has(m.Labels, mark.key) || has(m.Annotations, mark.key)
		if ours && marked {
			return fmt.Sprintf("%s is the mark of %s, which Lockstep does not read, so the pods are scheduled one by one; %s", mark.key, mark.owner, addTheLabel)
		}
	}
	return ""
}

// MistakeOf describes a mark that was meant to make a plain pod of Lockstep's a member, or returns "".
func MistakeOf(pod *corev1.Pod) string { return marks{pod.Labels, pod.Annotations}.mistake(true) }

// checkMarks warns of marks in the wrong place. labels are the workload's own.
func (w *Workload) checkMarks(kind string, labels map[string]string, schedulerNames []string) {
	for _, t := range w.templates {
		if mistake := t.Metadata.mistake(slices.Contains(schedulerNames, t.Spec.SchedulerName)); mistake != "" {
			w.warn(ReasonNotAGang, mistake)
		}
	}
	if len(w.templates) == 0 || slices.ContainsFunc(w.templates, func(t *podTemplate) bool { return t.Metadata.makeMember() }) {
		return
	}
	for _, label := range ourLabels {
		if has(labels, label) {
			w.warn(ReasonNotAGang, fmt.Sprintf("the label %s is on the %s itself, so its pods are scheduled one by one; move it to the pod template", label, kind))
		}
	}
}

// WhyNoGroup says why the PodGroup of a pod that asks for a gang may be missing.
func WhyNoGroup(pod *corev1.Pod) string {
	const instead = "write a PodGroup and name it in the label " + schedulingv1alpha1.PodGroupLabel + ", or remove the label " + lockstepv1alpha1.GangLabel
	id := Identify(pod)
	owner := metav1.GetControllerOfNoCopy(pod)
	switch {
	case id.Kind == nativeKind:
		return fmt.Sprintf("there is no PodGroup %s of scheduling.k8s.io, or lockstep-controller has not read it yet", id.Name)
	case id.Kind != "":
		return fmt.Sprintf("lockstep-controller has not made a PodGroup from %s %s; check that it runs, and see the Events of that %[1]s", id.Kind, id.Name)
	case owner == nil:
		return "the pod has no workload that could give the size of its gang; " + instead
	}
	return fmt.Sprintf("Lockstep cannot make a gang from a %s of %s; %s", owner.Kind, owner.APIVersion, instead)
}
