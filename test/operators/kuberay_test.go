package operators_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	community "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

func (r *replay) rayPod(name string) *corev1.Pod {
	pod := r.member(name)
	pod.Spec.SchedulerName = raySchedulerName
	return pod
}

func TestKubeRayScalesAroundAFixedMinimum(t *testing.T) {
	r := newReplay(t, 4)
	podGroup := r.podGroup(community.PodGroupSpec{MinMember: 3, MinResources: gpus(3)})
	podGroup.OwnerReferences[0].Controller = nil
	r.must(operator.Create(t.Context(), podGroup))
	r.create(r.rayPod("head"), r.rayPod("worker-0"))
	r.awaitWaiting(v1alpha1.ReasonWaitingForMembers, 2)
	r.create(r.rayPod("worker-1"))
	r.awaitPhase(v1alpha1.PhaseRunning, 3)

	// Workers above the minimum start one by one, as room allows.
	r.create(r.rayPod("worker-2"), r.rayPod("worker-3"))
	r.awaitPhase(v1alpha1.PhaseRunning, 4)

	for i := range 4 {
		r.must(cluster.Delete(t.Context(), r.rayPod(fmt.Sprint("worker-", i))))
	}
	r.create(r.rayPod("worker-4"))
	r.awaitIncomplete("")
	// The way out that the recipe gives.
	r.patch(&v1alpha1.PodGroup{ObjectMeta: podGroup.ObjectMeta}, `{"spec": {"minMember": 2}}`)
	r.awaitPhase(v1alpha1.PhaseRunning, 2)
}

func TestKubeRayPodsOutsideAGangAreScheduled(t *testing.T) {
	r := newReplay(t, 1)
	head := r.rayPod("head")
	head.Labels = nil
	r.create(head)
	r.eventually(func() error {
		if phase := r.pods()[0].Status.Phase; phase != corev1.PodRunning {
			return fmt.Errorf("the head is %s", phase)
		}
		return nil
	})
}
