package gang_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

func TestShapeIsWhatAPodAsksOfANode(t *testing.T) {
	base := func(p *corev1.Pod) { p.Spec.Containers = requesting("1") }
	volume := func(source corev1.VolumeSource) podOption {
		return func(p *corev1.Pod) { p.Spec.Volumes = []corev1.Volume{{Name: "v", VolumeSource: source}} }
	}
	claim := func(name string) podOption {
		return volume(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}})
	}
	mount := func(m corev1.VolumeMount) podOption {
		return func(p *corev1.Pod) { p.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{m} }
	}
	for name, tc := range map[string]struct {
		a, b podOption
		same bool
	}{
		"labels":        {base, func(p *corev1.Pod) { p.Labels = map[string]string{"a": "b"} }, true},
		"node":          {base, onNode("n"), true},
		"hostname":      {base, func(p *corev1.Pod) { p.Spec.Hostname = "worker-1" }, true},
		"environment":   {base, func(p *corev1.Pod) { p.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "RANK"}} }, true},
		"token volume":  {base, volume(corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{}}), true},
		"plain mount":   {base, mount(corev1.VolumeMount{Name: "kube-api-access-x", MountPath: "/var/run", ReadOnly: true}), true},
		"mount options": {base, mount(corev1.VolumeMount{Name: "v", BindMountOptions: []string{"noexec"}}), false},
		"claim's name":  {claim("one"), claim("two"), true},
		"a claim":       {base, claim("one"), false},
		"resources":     {base, func(p *corev1.Pod) { p.Spec.Containers = requesting("2") }, false},
		"host port":     {base, func(p *corev1.Pod) { p.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}} }, false},
		"other port":    {base, func(p *corev1.Pod) { p.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80}} }, true},
		"probe":         {base, func(p *corev1.Pod) { p.Spec.Containers[0].ReadinessProbe = &corev1.Probe{PeriodSeconds: 1} }, true},
		"host path":     {base, volume(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/scratch/1"}}), true},
		"node selector": {base, func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"rack": "1"} }, false},
		"priority":      {base, func(p *corev1.Pod) { p.Spec.Priority = new(int32(1)) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			a := newPod("a", epoch, base, tc.a)
			b := newPod("b", epoch, base, tc.b)
			before := b.String()
			expect(t, "same shape", gang.ShapeOf(a) == gang.ShapeOf(b), tc.same)
			expect(t, "the pod afterwards", b.String(), before)
		})
	}
}

func requesting(cpu string) []corev1.Container {
	return []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}}}}
}
