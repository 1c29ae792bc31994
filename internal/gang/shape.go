package gang

import (
	"slices"
	"strconv"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// Shape is equal for pods that ask the same of a node. Labels and the names of claims are not
// part of it, because the plugins that read those are run for each pod. Whether the pod's affinities select the pod itself is.
type Shape struct {
	spec unique.Handle[string]
}

// ShapeOf returns pod's shape. It leaves out only the fields that are known not to matter, so a field
// that is new to Kubernetes makes two shapes of one, which is slower and never wrong.
func ShapeOf(pod *corev1.Pod) Shape {
	spec := pod.Spec
	spec.NodeName = ""
	if HasTeamLimit(pod) {
		// The pod's replacement will have the same shape.
		spec.ActiveDeadlineSeconds = nil
	}
	spec.Hostname = ""
	spec.Subdomain = ""
	spec.HostnameOverride = nil
	spec.HostAliases = nil
	spec.Containers = bareContainers(spec.Containers)
	spec.InitContainers = bareContainers(spec.InitContainers)
	spec.Volumes = slices.DeleteFunc(slices.Clone(spec.Volumes), func(v corev1.Volume) bool {
		return v.Projected != nil || v.ConfigMap != nil || v.Secret != nil || v.DownwardAPI != nil || v.HostPath != nil
	})
	for i := range spec.Volumes {
		spec.Volumes[i].Name = ""
		if spec.Volumes[i].PersistentVolumeClaim != nil {
			spec.Volumes[i].PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{}
		}
	}
	spec.ResourceClaims = make([]corev1.PodResourceClaim, len(spec.ResourceClaims))
	raw, err := spec.Marshal()
	if err != nil {
		// A shape of its own is always right, only slower.
		raw = []byte(pod.UID)
	}
	for _, term := range requiredAffinityTerms(pod) {
		// A selector that does not parse selects nothing here, and the plugin refuses the pod.
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		raw = strconv.AppendBool(raw, err == nil && selector.Matches(labels.Set(pod.Labels)))
	}
	return Shape{unique.Make(string(raw))}
}

func requiredAffinityTerms(pod *corev1.Pod) []corev1.PodAffinityTerm {
	affinity := ptr.Deref(pod.Spec.Affinity, corev1.Affinity{})
	return slices.Concat(
		ptr.Deref(affinity.PodAffinity, corev1.PodAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution,
		ptr.Deref(affinity.PodAntiAffinity, corev1.PodAntiAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution)
}

func bareContainers(containers []corev1.Container) []corev1.Container {
	containers = slices.Clone(containers)
	for i := range containers {
		c := &containers[i]
		c.Name = ""
		c.Command = nil
		c.Args = nil
		c.Env = nil
		c.EnvFrom = nil
		c.LivenessProbe = nil
		c.ReadinessProbe = nil
		c.StartupProbe = nil
		c.Lifecycle = nil
		c.WorkingDir = ""
		c.TerminationMessagePath = ""
		c.Ports = slices.DeleteFunc(slices.Clone(c.Ports), func(port corev1.ContainerPort) bool { return port.HostPort == 0 })
		c.VolumeMounts = bareMounts(c.VolumeMounts)
	}
	return containers
}

// bareMounts keeps the options of mounts, some of which need a feature that not every node declares.
// A mount that only says what goes where, such as that of the service account's token, is dropped.
func bareMounts(mounts []corev1.VolumeMount) (bare []corev1.VolumeMount) {
	for _, mount := range mounts {
		mount.Name = ""
		mount.MountPath = ""
		mount.SubPath = ""
		mount.SubPathExpr = ""
		mount.ReadOnly = false
		if mount.Size() > (&corev1.VolumeMount{}).Size() {
			bare = append(bare, mount)
		}
	}
	return bare
}
