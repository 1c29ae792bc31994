package api_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The scheduler keeps one spec for all versions of a pod that have the same generation.
func TestWithinAGenerationOnlyTheNodeOfAPodChanges(t *testing.T) {
	e := newEnv(t, cluster)
	pod := e.pod("a1")
	node := e.AddNode(0)
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "test/gate"}}
	pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
	e.Create(pod)
	container := pod.Spec.Containers[0].Name
	patch := func(subresource, spec string) func() {
		return func() {
			e.Must(e.Cluster.SubResource(subresource).Patch(e.Context(), pod, client.RawPatch(types.StrategicMergePatchType, []byte(`{"spec":`+spec+`}`))))
		}
	}
	for _, step := range []struct {
		name        string
		do          func()
		changesSpec bool
	}{
		{"a node selector", patch("", `{"nodeSelector":{"pool":"a"}}`), true},
		{"the gate's removal", patch("", `{"schedulingGates":null}`), true},
		{"a bind", func() { e.bindTo(node.Name, "a1") }, false},
		{"a spec that comes with a status", patch("status", `{"activeDeadlineSeconds":5}`), false},
		{"a deadline", patch("", `{"activeDeadlineSeconds":60}`), true},
		{"an image", patch("", `{"containers":[{"name":"`+container+`","image":"other"}]}`), true},
		{"a resize", patch("resize", `{"containers":[{"name":"`+container+`","resources":{"requests":{"cpu":"7"}}}]}`), true},
		{"a debugger", patch("ephemeralcontainers", `{"ephemeralContainers":[{"name":"debug","image":"shell"}]}`), true},
	} {
		before := pod.DeepCopy()
		step.do()
		e.Refresh(pod)
		before.Spec.NodeName = pod.Spec.NodeName
		changed := !equality.Semantic.DeepEqual(before.Spec, pod.Spec)
		raised := pod.Generation > before.Generation
		if changed != step.changesSpec || raised != step.changesSpec {
			t.Errorf("%s changes the spec: %t, and raises the generation: %t; want %t for both", step.name, changed, raised, step.changesSpec)
		}
	}
}
