package cycles

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// volumeClaimOf returns the name of the PersistentVolumeClaim behind one of pod's volumes, or "".
func volumeClaimOf(pod *corev1.Pod, v *corev1.Volume) string {
	switch {
	case v.PersistentVolumeClaim != nil:
		return v.PersistentVolumeClaim.ClaimName
	case v.Ephemeral != nil:
		return ephemeral.VolumeClaimName(pod, v)
	}
	return ""
}

func (c *Cluster) volumeClaim(namespace, name string) *corev1.PersistentVolumeClaim {
	claim, _ := c.volumeClaims.PersistentVolumeClaims(namespace).Get(name) // It is nil if it is not found, and nothing else can fail.
	return claim
}

// IsNewSharedVolume reports whether a PersistentVolumeClaim has no volume yet, and asks for one that several nodes can mount.
func (c *Cluster) IsNewSharedVolume(namespace, name string) bool {
	claim := c.volumeClaim(namespace, name)
	if claim == nil || claim.Spec.VolumeName != "" {
		return false
	}
	return slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) || slices.Contains(claim.Spec.AccessModes, corev1.ReadOnlyMany)
}

// DescribeUnbound names pod's claims that have no volume, which the VolumeBinding plugin leaves out when it stops waiting.
func (c *Cluster) DescribeUnbound(pod *corev1.Pod) string {
	var unbound []string
	for i := range pod.Spec.Volumes {
		if claim := c.volumeClaim(pod.Namespace, volumeClaimOf(pod, &pod.Spec.Volumes[i])); claim != nil && claim.Spec.VolumeName == "" {
			unbound = append(unbound, claim.Name)
		}
	}
	if len(unbound) == 0 {
		return ""
	}
	return "; no volume has been provided for the PersistentVolumeClaim " + strings.Join(unbound, ", ")
}

// CheckSharedVolumes describes a volume that one member has asked for and another cannot mount, or returns "".
// nodes has the node of each slot.
func (c *Cluster) CheckSharedVolumes(slots []plan.Slot, nodes []*corev1.Node) string {
	for i, slot := range slots {
		for _, name := range slot.SharedVolumes {
			var bound *corev1.PersistentVolume
			if claim := c.volumeClaim(slot.Pod.Namespace, name); claim != nil {
				bound, _ = c.volumes.Get(claim.Spec.VolumeName) // It is nil if it is not found.
			}
			if bound == nil {
				return "no volume has been provided for the PersistentVolumeClaim " + name
			}
			if volume.CheckNodeAffinity(bound, nodes[i].Labels) != nil {
				return fmt.Sprintf("the new volume of the PersistentVolumeClaim %s cannot be mounted on node %s", name, slot.Node)
			}
		}
	}
	return ""
}

// withNamedVolumes returns pod's volumes with each ephemeral one as a reference to its claim. Plugins fail on an
// ephemeral volume whose claim does not belong to the pod's UID.
func withNamedVolumes(pod *corev1.Pod) []corev1.Volume {
	if !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil }) {
		return pod.Spec.Volumes
	}
	volumes := slices.Clone(pod.Spec.Volumes)
	for i := range volumes {
		if v := &volumes[i]; v.Ephemeral != nil {
			v.VolumeSource = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: volumeClaimOf(pod, v)}}
		}
	}
	return volumes
}
