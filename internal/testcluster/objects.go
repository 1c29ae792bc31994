package testcluster

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
)

const (
	// SchedulerName is the profile of config/scheduler.yaml.
	SchedulerName = "lockstep"
	// GPU is the resource that simulated nodes run short of.
	GPU = kubelet.GPU
)

// Node returns a ready node with the given GPUs, 64 CPUs and 512 GiB of memory.
func Node(name string, gpus int64, labels map[string]string) *corev1.Node {
	room := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("64"),
		corev1.ResourceMemory: resource.MustParse("512Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
		GPU:                   *resource.NewQuantity(gpus, resource.DecimalSI),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Status: corev1.NodeStatus{
			Capacity:    room,
			Allocatable: room.DeepCopy(),
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	maps.Copy(node.Labels, labels)
	return node
}

// Pod returns a pod for Lockstep to schedule that is in no group.
func Pod(namespace, name string, gpus int64) *corev1.Pod {
	container := corev1.Container{Name: "main", Image: "busybox"}
	if gpus > 0 {
		container.Resources.Limits = corev1.ResourceList{GPU: *resource.NewQuantity(gpus, resource.DecimalSI)}
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{}},
		Spec: corev1.PodSpec{
			SchedulerName: SchedulerName,
			RestartPolicy: corev1.RestartPolicyNever,
			Containers:    []corev1.Container{container},
		},
	}
}

// Member returns a pod that names a PodGroup.
func Member(namespace, name, group string, gpus int64) *corev1.Pod {
	pod := Pod(namespace, name, gpus)
	pod.Labels[schedulingv1alpha1.PodGroupLabel] = group
	return pod
}

// PodGroup returns a PodGroup with the default policy.
func PodGroup(namespace, name string, minMember int32) *schedulingv1alpha1.PodGroup {
	return &schedulingv1alpha1.PodGroup{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       schedulingv1alpha1.PodGroupSpec{MinMember: minMember},
	}
}

// GangGroup returns a GangGroup of the named PodGroups, with the default policy.
func GangGroup(namespace, name string, podGroups ...string) *lockstepv1alpha1.GangGroup {
	group := &lockstepv1alpha1.GangGroup{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	for _, podGroup := range podGroups {
		group.Spec.PodGroups = append(group.Spec.PodGroups, lockstepv1alpha1.PodGroupReference{Name: podGroup})
	}
	return group
}

// Team returns a Team of the namespaces that is guaranteed some GPUs on any nodes, and reclaims them at once.
func Team(name string, guaranteed int32, namespaces ...string) *lockstepv1alpha1.Team {
	return &lockstepv1alpha1.Team{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: lockstepv1alpha1.TeamSpec{
			Namespaces:          namespaces,
			Devices:             []lockstepv1alpha1.TeamDevices{{Resource: string(GPU), Guaranteed: guaranteed}},
			ReclaimAfterSeconds: new(int32(0)),
		},
	}
}
