package kubesched

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/lockstep-scheduler/lockstep/internal/dedupe"
)

// The API server lets a pod's phase go back, and its generation stays the same.
func TestAPodKeepsItsSpecThroughEveryPhase(t *testing.T) {
	trimmer := trimmer{dedupe.New(), cache.NewStore(cache.MetaNamespaceKeyFunc)}
	for _, step := range []struct {
		phase      corev1.PodPhase
		node       string
		containers int
	}{{corev1.PodPending, "", 1}, {corev1.PodRunning, "n", 1}, {corev1.PodFailed, "n", 0}, {corev1.PodRunning, "n", 1}} {
		pod := newPod("a", "job", step.node)
		pod.Generation, pod.Status.Phase = 1, step.phase
		_, err := trimmer.trim(pod)
		must(t, err)
		must(t, trimmer.known.Update(pod))
		if pod.Spec.NodeName != step.node || len(pod.Spec.Containers) != step.containers {
			t.Errorf("a %s pod has node %q and %d containers, want %q and %d", step.phase, pod.Spec.NodeName, len(pod.Spec.Containers), step.node, step.containers)
		}
	}
}
