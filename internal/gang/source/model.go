package source

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// PodToCome returns the pod that a group's placeholder stands for, as admission will leave it. The group must have a placeholder.
// own yields those of the group's members that wait or run, and others those of the rest of the gang. Either may yield none.
func PodToCome(group *gang.Spec, own, others iter.Seq[*corev1.Pod]) *Coming {
	p := group.Placeholder
	var pod *corev1.Pod
	if model := newest(own, p.CopyOf); model != nil {
		pod = copyOfMember(model, p)
	} else {
		pod = fromTemplate(group, own, others)
	}
	defaultResources(pod, p)
	if p.RuntimeClass != nil {
		applyRuntimeClass(pod, p.RuntimeClass)
	}
	coming := newComing(group, pod)
	coming.Obstacle = checkAmounts("with its LimitRange and RuntimeClass, the placeholder of PodGroup "+group.Name, gang.Requests(pod))
	if p.RuntimeClassName != "" && p.RuntimeClass == nil {
		coming.Obstacle = fmt.Sprintf("RuntimeClass %s does not exist, and the members that PodGroup %s still lacks cannot be created without it", p.RuntimeClassName, group.Name)
	}
	return coming
}

// CopyOf returns a pod to come that is like one of the group's members. The group need not have a placeholder.
func CopyOf(group *gang.Spec, member *corev1.Pod) *Coming { return newComing(group, bareCopy(member)) }

// newest returns the youngest of the members that a selector chooses, or nil. A nil selector chooses none.
func newest(members iter.Seq[*corev1.Pod], selector *schedulingv1alpha1.MemberSelector) (found *corev1.Pod) {
	if selector == nil {
		return nil
	}
	// Creation times are in whole seconds. Of one second's pods, that with the highest rank was made last.
	isNewer := func(a, b *corev1.Pod) bool {
		if order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); order != 0 {
			return order > 0
		}
		return cmp.Or(cmp.Compare(workload.IndexOf(a), workload.IndexOf(b)), cmp.Compare(a.Name, b.Name)) > 0
	}
	for member := range members {
		isBetter := found == nil || isNewer(member, found)
		if isBetter && hasAll(member.Labels, selector.MatchLabels) {
			found = member
		}
	}
	return found
}

// bareCopy returns a copy of member without what belongs to that one pod: its node, its status and the claims that were made for it alone.
func bareCopy(member *corev1.Pod) *corev1.Pod {
	pod := &corev1.Pod{Spec: *member.Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
		Name:            member.Name,
		GenerateName:    member.GenerateName,
		Labels:          maps.Clone(member.Labels),
		Annotations:     member.Annotations,
		OwnerReferences: member.OwnerReferences,
	}}
	pod.Spec.NodeName = ""
	pod.Spec.SchedulingGates = nil
	pod.Spec.EphemeralContainers = nil
	// The scheduler counts a pod's DRA devices in its overhead.
	maps.DeleteFunc(pod.Spec.Overhead, func(name corev1.ResourceName, _ resource.Quantity) bool { return gang.IsDevice(name) })
	// Spark makes such a claim for each executor.
	pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && strings.HasPrefix(v.PersistentVolumeClaim.ClaimName, member.Name+"-pvc-")
	})
	return pod
}

// copyOfMember returns a copy of member without what may be different for a pod that is created now.
func copyOfMember(member *corev1.Pod, p *gang.Placeholder) *corev1.Pod {
	pod := bareCopy(member)
	if !member.CreationTimestamp.After(p.DefaultsSince.Time) {
		undoLimitRanges(pod, p)
	}
	if p.RuntimeClass != nil && predatesRuntimeClass(member, p.RuntimeClass) {
		pod.Spec.NodeSelector = maps.Clone(p.NodeSelector)
		pod.Spec.Tolerations = slices.Clone(p.Tolerations)
	}
	// Kueue's topology-aware scheduling gives each pod a node of its own in this way.
	if _, written := p.NodeSelector[corev1.LabelHostname]; !written {
		delete(pod.Spec.NodeSelector, corev1.LabelHostname)
	}
	return pod
}

// fromTemplate returns the pod of a group that has no member to copy, with what the gang's other members show about it.
func fromTemplate(group *gang.Spec, own, others iter.Seq[*corev1.Pod]) *corev1.Pod {
	p := group.Placeholder
	pod := podOf(p.DeepCopy())
	anyMember := &schedulingv1alpha1.MemberSelector{}
	sibling := newest(own, anyMember)
	if sibling == nil {
		sibling = newest(others, anyMember)
	}
	if sibling != nil && IsDerived(sibling) {
		workload.Adopt(pod, sibling)
	}
	applyLabelKeys(pod)
	if p.CopyOf != nil && p.CopyOf.WholeGang {
		if model := newest(others, p.CopyOf); model != nil {
			takeSpec(pod, copyOfMember(model, p), group.Topology.Required)
		}
	}
	if p.ToleratesDevices {
		defaultResources(pod, p)
		for _, toleration := range deviceTolerations(pod) {
			tolerate(pod, toleration)
		}
	}
	return pod
}

// takeSpec gives pod the spec of a member of another group, but for what says where that group is. domain is the node label of which each group has one value.
func takeSpec(pod, model *corev1.Pod, domain string) {
	own := pod.Spec
	pod.Spec = model.Spec
	delete(pod.Spec.NodeSelector, domain)
	pod.Spec.NodeSelector = overlaid(pod.Spec.NodeSelector, own.NodeSelector)
	pod.Spec.Affinity = own.Affinity
	if model.Spec.Affinity != nil {
		pod.Spec.Affinity.NodeAffinity = model.Spec.Affinity.NodeAffinity
	}
	pod.Spec.TopologySpreadConstraints = own.TopologySpreadConstraints
	pod.Spec.Volumes = own.Volumes
}

// podOf returns the pod that p describes, before admission. It shares p's fields.
func podOf(p *schedulingv1alpha1.Placeholder) *corev1.Pod {
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		NodeSelector:              p.NodeSelector,
		Affinity:                  &corev1.Affinity{NodeAffinity: p.NodeAffinity, PodAffinity: p.PodAffinity, PodAntiAffinity: p.PodAntiAffinity},
		TopologySpreadConstraints: p.TopologySpreadConstraints,
		Tolerations:               p.Tolerations,
		ResourceClaims:            p.ResourceClaims,
	}}
	pod.Labels = map[string]string{}
	maps.Copy(pod.Labels, p.Labels)
	if p.RuntimeClassName != "" {
		pod.Spec.RuntimeClassName = &p.RuntimeClassName
	}
	if len(p.Containers) == 0 {
		pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: p.Resources}}}
	}
	for _, c := range p.Containers {
		if c.Type == "" {
			pod.Spec.Containers = append(pod.Spec.Containers, containerOf(c))
		} else {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, containerOf(c))
		}
	}
	for _, v := range p.Volumes {
		volume := corev1.Volume{Name: v.Name}
		if v.Ephemeral != nil {
			volume.Ephemeral = &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: claimSpecOf(v.Ephemeral)}}
		} else {
			volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: v.ClaimName}
		}
		pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
	}
	return pod
}

func containerOf(c schedulingv1alpha1.PlaceholderContainer) corev1.Container {
	container := corev1.Container{Name: c.Name, Resources: corev1.ResourceRequirements{Requests: c.Resources.Requests, Limits: c.Resources.Limits}}
	if c.Type == schedulingv1alpha1.ContainerSidecar {
		container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	}
	for _, port := range c.HostPorts {
		container.Ports = append(container.Ports, corev1.ContainerPort{
			HostPort: port.Port, ContainerPort: port.Port, HostIP: port.IP, Protocol: cmp.Or(port.Protocol, corev1.ProtocolTCP),
		})
	}
	return container
}

func claimSpecOf(t *schedulingv1alpha1.VolumeClaimTemplate) corev1.PersistentVolumeClaimSpec {
	return corev1.PersistentVolumeClaimSpec{
		StorageClassName:          t.StorageClassName,
		AccessModes:               t.AccessModes,
		VolumeMode:                t.VolumeMode,
		VolumeAttributesClassName: t.VolumeAttributesClassName,
		Selector:                  t.Selector,
		Resources:                 corev1.VolumeResourceRequirements{Requests: t.Resources.Requests, Limits: t.Resources.Limits},
	}
}
