package scheduling

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// starter starts count pods with the given GPUs each, and waits until they are bound.
type starter func(count int32, gpus int64, options ...fixture.PodOption) []*corev1.Pod

// testPacking runs test once with gangs and once with plain pods.
func testPacking(t *testing.T, newEnv func(*testing.T) *env, test func(*env, starter)) {
	for _, kind := range []string{"gang", "plain pods"} {
		t.Run(kind, func(t *testing.T) {
			e := newEnv(t)
			test(e, func(count int32, gpus int64, options ...fixture.PodOption) []*corev1.Pod {
				e.Helper()
				group := ""
				if kind == "gang" {
					group = e.AddPodGroup(e.NextName("job"), count).Name
				}
				// With a request for processors, kube-scheduler's own scores prefer the emptiest node.
				pods := e.AddMembers(group, int(count), gpus, append(options, cpus("4"))...)
				e.AwaitBound(pods...)
				return pods
			})
		})
	}
}

func preferringRack(value string) fixture.PodOption {
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: corev1.NodeSelectorTerm{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: rack, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}},
			}}},
		}}
	}
}

func TestPodsFillOneNodeBeforeTheyOpenAnother(t *testing.T) {
	t.Parallel()
	testPacking(t, parallel, func(e *env, start starter) {
		e.AddNodes(4, 4)
		first := start(3, 1)
		e.awaitBoundAcross(1, corev1.LabelHostname, first...)
		e.awaitBoundAcross(2, corev1.LabelHostname, append(first, start(5, 1)...)...)
	})
}

func TestDevicesOfAnyVendorArePacked(t *testing.T) {
	t.Parallel()
	const npu = "example.com/npu"
	testPacking(t, parallel, func(e *env, start starter) {
		e.AddNodes(4, 0, func(node *corev1.Node) {
			node.Status.Capacity[npu] = resource.MustParse("4")
			node.Status.Allocatable[npu] = resource.MustParse("4")
		})
		e.awaitBoundAcross(1, corev1.LabelHostname, start(4, 0, func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{npu: resource.MustParse("1")}
		})...)
	})
}

func TestDeviceClaimsArePacked(t *testing.T) {
	t.Parallel()
	testPacking(t, parallel, func(e *env, start starter) {
		for _, node := range e.AddNodes(4, 0) {
			e.AddDevices(node, 4)
		}
		e.awaitBoundAcross(1, corev1.LabelHostname, start(4, 0, e.WithDevice())...)
	})
}

func TestPodsGoToTheFullestNodeThatTakesThem(t *testing.T) {
	t.Parallel()
	testPacking(t, parallel, func(e *env, start starter) {
		nodes := e.AddNodes(4, 8)
		for i, gpus := range []int64{2, 4, 7} {
			e.AddPod(gpus, on(nodes[i]))
		}
		e.awaitBoundOn(nodes[1], start(2, 2)...)
	})
}

func TestPodsWithAKnownEndJoinThoseThatEndLater(t *testing.T) {
	t.Parallel()
	testPacking(t, parallel, func(e *env, start starter) {
		fuller := e.AddNode(8)
		later := e.AddNode(8)
		e.AddPod(4, on(fuller), limit(forever))
		e.AddPod(1, on(later), limit(3*forever))
		e.awaitBoundOn(later, start(2, 1, limit(2*forever))...)
		e.awaitBoundOn(fuller, start(2, 1)...)
	})
}

func TestAPreferredNodeAffinityBeatsPacking(t *testing.T) {
	t.Parallel()
	testPacking(t, parallel, func(e *env, start starter) {
		e.AddPod(4, on(e.AddNode(8)))
		e.AddNodes(2, 8, in(rack, "preferred"))
		pods := start(3, 1, preferringRack("preferred"))
		e.awaitBoundIn(rack, "preferred", pods...)
		e.awaitBoundAcross(1, corev1.LabelHostname, pods...)
	})
}

func TestPodsWithoutDevicesSpreadOverNodesWithoutDevicesWhileThoseWillDo(t *testing.T) {
	t.Parallel()
	testPacking(t, parallel, func(e *env, start starter) {
		e.AddNodes(2, 8, in(rack, "gpu"))
		plain := e.AddNodes(2, 0, in(rack, "cpu"))
		for _, node := range plain {
			e.AddPod(0, on(node), cpus("52"))
		}
		pods := start(2, 0)
		e.awaitBoundAcross(2, corev1.LabelHostname, pods...)
		e.awaitBoundIn(rack, "cpu", append(pods, start(4, 0)...)...)
		e.awaitBoundIn(rack, "gpu", start(2, 0)...)
	})
}

func TestWithoutPackDevicesTheProfilesScoresDecide(t *testing.T) {
	t.Parallel()
	testPacking(t, parallel, func(e *env, start starter) {
		e.startOwnScheduler(withArguments(`{"packDevices": false}`))
		e.AddNodes(4, 4)
		e.awaitBoundAcross(4, corev1.LabelHostname, start(4, 1)...)
	})
}

func TestPackingFindsItsNodeInAClusterOfWhichKubeSchedulerScoresASample(t *testing.T) {
	testPacking(t, alone, func(e *env, start starter) {
		nodes := e.AddNodes(250, 8)
		withoutDevices := e.AddNode(0)
		e.AddPod(1, on(nodes[170]))
		// Each search takes its sample from where the last one stopped.
		for range 3 {
			e.awaitBoundOn(nodes[170], start(2, 1)...)
		}
		for range 3 {
			e.awaitBoundOn(withoutDevices, start(2, 0)...)
		}
	})
}
