package scheduling

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const (
	rack = "test/rack"
	zone = "test/zone"
	// forever, in seconds, outlasts every test and the scheduling framework's cap on a wait in Permit.
	forever = 3000
)

type (
	nodeOption      = func(*corev1.Node)
	podOption       = func(*corev1.Pod)
	groupOption     = func(*scheduling.PodGroup)
	gangGroupOption = func(*lockstep.GangGroup)
)

func repeat[T any](count int, next func() T) []T {
	items := make([]T, count)
	for i := range items {
		items[i] = next()
	}
	return items
}

func (a *arena) node(gpus int64, options ...nodeOption) *corev1.Node {
	a.Helper()
	a.unseenNodes = true
	return create(a, testcluster.Node(a.next(a.name+"-node"), gpus, map[string]string{arenaLabel: a.name}), options)
}

func (a *arena) nodes(count int, gpus int64, options ...nodeOption) []*corev1.Node {
	a.Helper()
	return repeat(count, func() *corev1.Node { return a.node(gpus, options...) })
}

func in(key, domain string) nodeOption {
	return func(node *corev1.Node) { node.Labels[key] = domain }
}

func tainted(node *corev1.Node) {
	node.Spec.Taints = []corev1.Taint{{Key: "test/taint", Effect: corev1.TaintEffectNoSchedule}}
}

func (a *arena) createPod(pod *corev1.Pod, options []podOption) *corev1.Pod {
	a.Helper()
	pod.Spec.SchedulerName = a.schedulerName
	pod.Spec.NodeSelector = map[string]string{arenaLabel: a.name}
	for _, option := range options {
		option(pod)
	}
	if pod.Spec.NodeName == "" {
		a.showNodes()
	}
	a.create(pod)
	return pod
}

// pod creates a plain pod.
func (a *arena) pod(gpus int64, options ...podOption) *corev1.Pod {
	a.Helper()
	return a.createPod(testcluster.Pod(a.name, a.next("plain"), gpus), options)
}

func (a *arena) pods(count int, gpus int64, options ...podOption) []*corev1.Pod {
	a.Helper()
	return repeat(count, func() *corev1.Pod { return a.pod(gpus, options...) })
}

// members creates pods that are called after their group: job-0, job-1 and so on.
func (a *arena) members(group string, count int, gpus int64, options ...podOption) []*corev1.Pod {
	a.Helper()
	return repeat(count, func() *corev1.Pod { return a.member(group, gpus, options...) })
}

func (a *arena) member(group string, gpus int64, options ...podOption) *corev1.Pod {
	a.Helper()
	return a.createPod(testcluster.Member(a.name, a.next(group), group, gpus), options)
}

// gang creates a PodGroup with the default policy, and exactly its minimum of members.
func (a *arena) gang(name string, size int32, gpus int64, options ...podOption) []*corev1.Pod {
	a.Helper()
	a.group(name, size)
	return a.members(name, int(size), gpus, options...)
}

// on makes a pod bound from birth.
func on(node *corev1.Node) podOption {
	return func(pod *corev1.Pod) { pod.Spec.NodeName = node.Name }
}

func priority(class string) podOption {
	return func(pod *corev1.Pod) { pod.Spec.PriorityClassName = class }
}

func labelled(key, value string) podOption {
	return func(pod *corev1.Pod) { pod.Labels[key] = value }
}

func selectingRack(value string) podOption {
	return func(pod *corev1.Pod) { pod.Spec.NodeSelector[rack] = value }
}

func scheduledBy(name string) podOption {
	return func(pod *corev1.Pod) { pod.Spec.SchedulerName = name }
}

func gated(pod *corev1.Pod) {
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "test/gate"}}
}

func tolerant(pod *corev1.Pod) {
	pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: "test/taint", Operator: corev1.TolerationOpExists})
}

func slowToStop(pod *corev1.Pod) {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, testcluster.SlowToStop, "")
}

func withHostPort(pod *corev1.Pod) {
	pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 29500, HostPort: 29500}}
}

func membersOf(group string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{scheduling.PodGroupLabel: group}}
}

// awayFrom keeps a pod off the nodes of the selected pods.
func awayFrom(others *metav1.LabelSelector) podOption {
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: others, TopologyKey: corev1.LabelHostname}},
		}}
	}
}

// beside keeps a pod on a node of the selected pods.
func beside(others *metav1.LabelSelector) podOption {
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: others, TopologyKey: corev1.LabelHostname}},
		}}
	}
}

// newOwner makes pods share a controller. It is a real object, or the garbage collector would take them.
func (a *arena) newOwner() podOption {
	a.Helper()
	owner := &corev1.ConfigMap{ObjectMeta: a.meta(a.next("owner"))}
	a.create(owner)
	return func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
	}
}

func (a *arena) group(name string, minMember int32, options ...groupOption) *scheduling.PodGroup {
	a.Helper()
	return create(a, testcluster.PodGroup(a.name, name, minMember), options)
}

func nonStrict(timeoutSeconds int32) groupOption {
	return func(group *scheduling.PodGroup) {
		group.Spec.Mode, group.Spec.ScheduleTimeoutSeconds = scheduling.ModeNonStrict, &timeoutSeconds
	}
}

func reserveAfter(seconds int32) groupOption {
	return func(group *scheduling.PodGroup) { group.Spec.ReserveAfterSeconds = &seconds }
}

func repairFor(seconds int32) groupOption {
	return func(group *scheduling.PodGroup) { group.Spec.RepairSeconds = &seconds }
}

func deleteOnLoss(group *scheduling.PodGroup) {
	group.Spec.MemberLossPolicy = scheduling.MemberLossDeleteGroup
}

func partOf(gangGroup string) groupOption {
	return func(group *scheduling.PodGroup) {
		group.Spec.GangGroup = &scheduling.GangGroupReference{Name: gangGroup}
	}
}

func topology(required, preferred string) groupOption {
	return func(group *scheduling.PodGroup) {
		group.Spec.Topology = &scheduling.Topology{Required: required, Preferred: preferred}
	}
}

func minGPUs(gpus int64) groupOption {
	return func(group *scheduling.PodGroup) {
		group.Spec.MinResources = corev1.ResourceList{testcluster.GPU: *resource.NewQuantity(gpus, resource.DecimalSI)}
	}
}

func (a *arena) gangGroup(name string, podGroups []string, options ...gangGroupOption) *lockstep.GangGroup {
	a.Helper()
	return create(a, testcluster.GangGroup(a.name, name, podGroups...), options)
}
