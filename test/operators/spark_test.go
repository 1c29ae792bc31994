package operators_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/util/retry"
	community "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

func TestSparkDriverWaitsForMinResources(t *testing.T) {
	r := newReplay(t, 3)
	// More than all other nodes have together, so that it does not matter where the scheduler counts.
	cpus := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100k")}
	r.must(operator.Create(t.Context(), r.podGroup(community.PodGroupSpec{MinMember: 1, MinResources: cpus})))
	r.create(r.member("driver"))
	r.awaitWaiting(v1alpha1.ReasonUnschedulable, 1)

	large := testcluster.Node(r.namespace+"-large", 0, r.member("").Spec.NodeSelector)
	large.Status.Capacity[corev1.ResourceCPU], large.Status.Allocatable[corev1.ResourceCPU] = *cpus.Cpu(), *cpus.Cpu()
	r.create(large)
	r.awaitPhase(v1alpha1.PhaseRunning, 1)

	// Executors are not held to minResources, which the application itself now uses up.
	r.must(cluster.Delete(t.Context(), large))
	r.create(r.member("executor-1"), r.member("executor-2"))
	r.awaitPhase(v1alpha1.PhaseRunning, 3)
}

func TestSparkResubmissionReplacesTheWholeObject(t *testing.T) {
	r := newReplay(t, 1)
	// What the operator makes of Spark's "512m".
	spec := community.PodGroupSpec{MinMember: 1, MinResources: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("512m")}}
	r.must(operator.Create(t.Context(), r.podGroup(spec)))
	r.create(r.member("driver"))
	r.awaitPhase(v1alpha1.PhaseRunning, 1)
	r.end(corev1.PodSucceeded, r.pods()...)
	r.awaitPhase(v1alpha1.PhaseFinished, 0)

	r.deletePods()
	r.must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var old community.PodGroup
		r.must(operator.Get(t.Context(), r.groupKey(), &old))
		fresh := r.podGroup(spec)
		fresh.ResourceVersion = old.ResourceVersion
		return operator.Update(t.Context(), fresh)
	}))
	r.eventually(func() error { return cluster.Create(t.Context(), r.member("driver")) })
	r.awaitPhase(v1alpha1.PhaseRunning, 1)
}
