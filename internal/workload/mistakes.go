package workload

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// foreignMarks are the labels and annotations by which other schedulers know a gang.
var foreignMarks = []struct{ key, owner string }{
	{"scheduling.k8s.io/group-name", "Volcano"},
	{"scheduling.volcano.sh/group-name", "Volcano"},
	{"scheduling.volcano.sh/group-min-member", "Volcano"},
	{"gang.scheduling.koordinator.sh/name", "Koordinator"},
	{"yunikorn.apache.org/task-group-name", "YuniKorn"},
	{"yunikorn.apache.org/task-groups", "YuniKorn"},
	{"pod-group.scheduling.sigs.k8s.io", "an old scheduler-plugins"},
	{"pod-group.scheduling.sigs.k8s.io/name", "an old scheduler-plugins"},
}

const addTheLabel = "add the label " + lockstepv1alpha1.GangLabel + ": " + lockstepv1alpha1.AutoTemplate + " to the pod template"

func has(m map[string]string, key string) bool {
	_, found := m[key]
	return found
}

func (m marks) makeMember() bool {
	return ourKeyIn(m.Labels) != ""
}

// ourKeyIn returns one of our labels that labels or annotations have, or "". A PodGroup's empty name is as good as none.
func ourKeyIn(m map[string]string) string {
	switch {
	case has(m, lockstepv1alpha1.GangLabel):
		return lockstepv1alpha1.GangLabel
	case m[schedulingv1alpha1.PodGroupLabel] != "":
		return schedulingv1alpha1.PodGroupLabel
	}
	return ""
}

// MisplacedLabelOf returns the label that a pod has only as an annotation, or "". Such a pod must not start, since it would do so alone.
// One that has a node is left alone, as a plain pod.
func MisplacedLabelOf(pod *corev1.Pod) string {
	if pod.Spec.NodeName != "" || len(pod.Annotations) == 0 || ourKeyIn(pod.Labels) != "" {
		return ""
	}
	return ourKeyIn(pod.Annotations)
}

func describeMisplaced(label string) string {
	return label + " is written as an annotation, which makes no gang, so Lockstep starts none of the pods; make it a label of the pod template, or remove it"
}

// mistake describes a mark that was meant to make a gang and does not, or returns "". ours says whether the pods name Lockstep.
func (m marks) mistake(ours bool) string {
	if m.makeMember() {
		return ""
	}
	if label := ourKeyIn(m.Annotations); label != "" {
		return describeMisplaced(label)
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
	if label := ourKeyIn(labels); label != "" {
		w.warn(ReasonNotAGang, fmt.Sprintf("the label %s is on the %s itself, so its pods are scheduled one by one; move it to the pod template", label, kind))
	}
}

// WhyNoGroup says why the PodGroup of a pod that asks for a gang may be missing.
func WhyNoGroup(pod *corev1.Pod) string {
	const instead = "write a PodGroup and name it in the label " + schedulingv1alpha1.PodGroupLabel + ", or remove the label " + lockstepv1alpha1.GangLabel
	if label := MisplacedLabelOf(pod); label != "" {
		return describeMisplaced(label)
	}
	id := Identify(pod)
	owner := metav1.GetControllerOfNoCopy(pod)
	switch {
	case id.Kind == nativeKind:
		return fmt.Sprintf("there is no PodGroup %s of scheduling.k8s.io, or lockstep-controller has not read it yet", id.Name)
	case id.Kind != "":
		return fmt.Sprintf("lockstep-controller has not made a PodGroup from %s %s; check that it runs, and see the Events of that %[1]s, unless it is suspended or has ended", id.Kind, id.Name)
	case owner == nil:
		return "the pod has no workload that could give the size of its gang; " + instead + "; by itself it starts only if GangTemplate " + TemplateOf(pod.Labels) + " has minMember: 1"
	}
	return fmt.Sprintf("Lockstep cannot make a gang from a %s of %s; %s; or set minMember in GangTemplate %s, from which lockstep-controller then makes one",
		owner.Kind, owner.APIVersion, instead, TemplateOf(pod.Labels))
}
