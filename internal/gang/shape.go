package gang

import (
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
)

// Shape is equal for pods that ask the same of a node. Labels and the names of claims are no
// part of it: the plugins that read those are run for each pod anyway.
type Shape struct {
	spec unique.Handle[string]
}

// ShapeOf leaves out what is known not to matter, so that a field new to Kubernetes splits shapes
// rather than merges them.
func ShapeOf(pod *corev1.Pod) Shape {
	spec := pod.Spec
	spec.NodeName, spec.Hostname, spec.Subdomain = "", "", ""
	spec.Containers, spec.InitContainers = bareContainers(spec.Containers), bareContainers(spec.InitContainers)
	spec.Volumes = slices.DeleteFunc(slices.Clone(spec.Volumes), func(v corev1.Volume) bool {
		return v.Projected != nil || v.ConfigMap != nil || v.Secret != nil || v.DownwardAPI != nil
	})
	for i := range spec.Volumes {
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
	return Shape{unique.Make(string(raw))}
}

func bareContainers(containers []corev1.Container) []corev1.Container {
	containers = slices.Clone(containers)
	for i := range containers {
		c := &containers[i]
		c.Name, c.Command, c.Args, c.Env, c.EnvFrom, c.VolumeMounts = "", nil, nil, nil, nil, nil
	}
	return containers
}
