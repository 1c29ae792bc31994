package dedupe

import (
	"fmt"
	"math/rand"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	"k8s.io/apimachinery/pkg/api/resource"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
)

// worker returns a pod of a Job, which differs from the others in its name and in that of its token's volume.
func worker(job string, index int) *corev1.Pod {
	token := fmt.Sprint("kube-api-access-", index)
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprint(job, index), Labels: map[string]string{"job": job},
			OwnerReferences: []metav1.OwnerReference{{UID: types.UID(job), Controller: new(true)}},
		},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{
				Env:          []corev1.EnvVar{{Name: "JOB", Value: job}},
				Resources:    corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}},
				VolumeMounts: []corev1.VolumeMount{{Name: token}},
			}},
			Volumes: []corev1.Volume{
				{Name: token, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{DefaultMode: new(int32(0o644))}}},
				{Name: "shm", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: new(resource.MustParse("16Gi"))}}},
			},
		},
	}
}

func same[T any](a, b T) bool { return reflect.ValueOf(a).Pointer() == reflect.ValueOf(b).Pointer() }

func TestPodsOfOneWorkloadShareWhatIsEqual(t *testing.T) {
	pods := New()
	first := worker("a", 0)
	other := worker("b", 0)
	second := worker("a", 1)
	for _, pod := range []*corev1.Pod{first, other, second} {
		pods.Share(pod, nil)
	}
	a := first.Spec
	b := second.Spec
	for part, shared := range map[string]bool{
		"labels":                     same(first.Labels, second.Labels),
		"environment":                same(a.Containers[0].Env, b.Containers[0].Env),
		"token's source":             same(a.Volumes[0].Projected, b.Volumes[0].Projected),
		"limits":                     same(a.Containers[0].Resources.Limits, b.Containers[0].Resources.Limits),
		"limits of another workload": same(a.Containers[0].Resources.Limits, other.Spec.Containers[0].Resources.Limits),
	} {
		if !shared {
			t.Errorf("there are two copies of the %s", part)
		}
	}
	if same(a.Volumes[1].EmptyDir.SizeLimit, b.Volumes[1].EmptyDir.SizeLimit) {
		t.Error("two pods have one Quantity, which printing it would change")
	}
}

func TestAPodThatComesAgainIsLeftAlone(t *testing.T) {
	pods := New()
	first := worker("a", 0)
	pods.Share(first, nil)
	labels := first.Labels
	stranger := worker("a", 1)
	// Another Pods has no memory in common with the first pod.
	others := New()
	others.Share(stranger, nil)
	if others.Share(first, nil); !same(first.Labels, labels) {
		t.Error("a pod that others may be reading was changed")
	}
}

func TestAPodTakesTheSpecOfItsEarlierVersionOnlyInTheSameGeneration(t *testing.T) {
	for name, tc := range map[string]struct {
		uid                   types.UID
		generation, earlierIs int64
		shared                bool
	}{
		"a bind":                  {"first", 1, 1, true},
		"a changed spec":          {"first", 2, 1, false},
		"another pod of the name": {"second", 1, 1, false},
		"no generation is kept":   {"first", 0, 0, false},
	} {
		earlier := worker("a", 0)
		pod := worker("a", 0)
		earlier.UID = "first"
		earlier.Generation = tc.earlierIs
		pod.UID = tc.uid
		pod.Generation = tc.generation
		pod.Spec.NodeName = "node"
		want := pod.Spec.DeepCopy()
		// A new Pods has no sibling that could stand in for the earlier version.
		New().Share(pod, earlier)
		if got := same(pod.Spec.Volumes, earlier.Spec.Volumes); got != tc.shared {
			t.Errorf("%s: the spec is shared: %t", name, got)
		}
		if !reflect.DeepEqual(&pod.Spec, want) || earlier.Spec.NodeName != "" {
			t.Errorf("%s: the specs have become\n%v and\n%v", name, earlier.Spec, pod.Spec)
		}
	}
}

// The fuzzer fills every field that a pod has, also those that a later Kubernetes adds.
func TestSharingChangesNoValue(t *testing.T) {
	fill := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), serializer.NewCodecFactory(runtime.NewScheme())).NilChance(0.3).NumElements(0, 2)
	pods := New()
	template := &corev1.Pod{}
	var shared, want []*corev1.Pod
	for i := range 300 {
		if i%10 == 0 {
			fill.Fill(template)
		}
		pod := template.DeepCopy()
		for _, container := range pod.Spec.Containers {
			for j := range container.Env {
				fill.Fill(&container.Env[j].Value)
			}
		}
		fill.Fill([]any{&pod.Labels, &pod.Spec.Volumes, &pod.Spec.Affinity, &pod.Spec.Overhead, &pod.Spec.Priority, &pod.Status}[i%6])
		pod.ManagedFields = []metav1.ManagedFieldsEntry{}
		shared = append(shared, pod)
		want = append(want, pod.DeepCopy())
		pod.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubectl"}}
		pods.Share(pod, nil)
	}
	for i := range shared {
		if !reflect.DeepEqual(shared[i], want[i]) {
			t.Fatalf("pod %d has become\n%v\nand was\n%v", i, shared[i], want[i])
		}
	}
}
