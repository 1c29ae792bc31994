package scheduling

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
)

const (
	rack = "test/rack"
	zone = "test/zone"
	// forever, in seconds, outlasts every test and the scheduling framework's cap on a wait in Permit.
	forever = 3000
)

func in(key, domain string) fixture.NodeOption {
	return func(node *corev1.Node) { node.Labels[key] = domain }
}

func tainted(node *corev1.Node) {
	node.Spec.Taints = []corev1.Taint{{Key: "test/taint", Effect: corev1.TaintEffectNoSchedule}}
}

func cordoned(node *corev1.Node) { node.Spec.Unschedulable = true }

// on makes a pod bound from birth.
func on(node *corev1.Node) fixture.PodOption {
	return func(pod *corev1.Pod) { pod.Spec.NodeName = node.Name }
}

func priority(class string) fixture.PodOption {
	return func(pod *corev1.Pod) { pod.Spec.PriorityClassName = class }
}

func labelled(key, value string) fixture.PodOption {
	return func(pod *corev1.Pod) { pod.Labels[key] = value }
}

func selectingRack(value string) fixture.PodOption {
	return func(pod *corev1.Pod) { pod.Spec.NodeSelector[rack] = value }
}

func scheduledBy(name string) fixture.PodOption {
	return func(pod *corev1.Pod) { pod.Spec.SchedulerName = name }
}

func gated(pod *corev1.Pod) {
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "test/gate"}}
}

func tolerant(pod *corev1.Pod) {
	pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: "test/taint", Operator: corev1.TolerationOpExists})
}

// limit gives a pod a known end. A pod outlasts it only if it is slow to stop.
func limit(seconds int64) fixture.PodOption {
	return func(pod *corev1.Pod) { pod.Spec.ActiveDeadlineSeconds = &seconds }
}

func grace(seconds int64) fixture.PodOption {
	return func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = &seconds }
}

func annotated(key, value string) fixture.PodOption {
	return func(pod *corev1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value) }
}

func slowToStop(pod *corev1.Pod) {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, kubelet.SlowToStop, "")
}

func withHostPort(pod *corev1.Pod) {
	pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 29500, HostPort: 29500}}
}

func membersOf(group string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{scheduling.PodGroupLabel: group}}
}

// awayFrom keeps a pod off the nodes of the selected pods.
func awayFrom(others *metav1.LabelSelector) fixture.PodOption {
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: others, TopologyKey: corev1.LabelHostname}},
		}}
	}
}

// beside keeps a pod on a node of the selected pods.
func beside(others *metav1.LabelSelector) fixture.PodOption {
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: others, TopologyKey: corev1.LabelHostname}},
		}}
	}
}

// newOwner makes pods share a new controller.
func (e *env) newOwner() fixture.PodOption {
	e.Helper()
	owner := e.AddOwner()
	return func(pod *corev1.Pod) { pod.OwnerReferences = []metav1.OwnerReference{owner} }
}

func nonStrict(timeoutSeconds int32) fixture.PodGroupOption {
	return func(group *scheduling.PodGroup) {
		group.Spec.Mode = scheduling.ModeNonStrict
		group.Spec.ScheduleTimeoutSeconds = &timeoutSeconds
	}
}

func reserveAfter(seconds int32) fixture.PodGroupOption {
	return func(group *scheduling.PodGroup) { group.Spec.ReserveAfterSeconds = &seconds }
}

func promising(seconds int32) fixture.PodGroupOption {
	return func(group *scheduling.PodGroup) { group.Spec.ExpectedRunSeconds = &seconds }
}

func repairFor(seconds int32) fixture.PodGroupOption {
	return func(group *scheduling.PodGroup) { group.Spec.RepairSeconds = &seconds }
}

func deleteOnLoss(group *scheduling.PodGroup) {
	group.Spec.MemberLossPolicy = scheduling.MemberLossDeleteGroup
}

func partOf(gangGroup string) fixture.PodGroupOption {
	return func(group *scheduling.PodGroup) {
		group.Spec.GangGroup = &scheduling.GangGroupReference{Name: gangGroup}
	}
}

func topology(required, preferred string) fixture.PodGroupOption {
	return func(group *scheduling.PodGroup) {
		group.Spec.Topology = &scheduling.Topology{Required: required, Preferred: preferred}
	}
}

// inPairs asks for a rack for each two members.
func inPairs(group *scheduling.PodGroup) {
	group.Spec.Topology = &scheduling.Topology{Segments: &scheduling.Segments{Size: 2, Required: rack}}
}

func minGPUs(gpus int64) fixture.PodGroupOption {
	return func(group *scheduling.PodGroup) {
		group.Spec.MinResources = corev1.ResourceList{testcluster.GPU: *resource.NewQuantity(gpus, resource.DecimalSI)}
	}
}
