package operators_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	community "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

func TestSparkDriverWaitsForMinResources(t *testing.T) {
	e := newReplay(t, 3)
	// More than all other nodes have together, so that it does not matter where the scheduler counts.
	cpus := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100k")}
	e.Must(communityClient.Create(t.Context(), e.podGroup(community.PodGroupSpec{MinMember: 1, MinResources: cpus})))
	e.Create(e.member("driver"))
	e.awaitWaiting(v1alpha1.ReasonUnschedulable, 1)

	large := e.AddNode(0, func(node *corev1.Node) {
		node.Status.Capacity[corev1.ResourceCPU] = *cpus.Cpu()
		node.Status.Allocatable[corev1.ResourceCPU] = *cpus.Cpu()
	})
	e.awaitPhase(v1alpha1.PhaseRunning, 1)

	// Executors are not held to minResources, which the application itself now uses up.
	e.Delete(large)
	e.Create(e.member("executor-1"), e.member("executor-2"))
	e.awaitPhase(v1alpha1.PhaseRunning, 3)
}

func TestSparkResubmissionReplacesTheWholeObject(t *testing.T) {
	e := newReplay(t, 1)
	// What the operator makes of Spark's "512m".
	spec := community.PodGroupSpec{MinMember: 1, MinResources: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("512m")}}
	e.Must(communityClient.Create(t.Context(), e.podGroup(spec)))
	e.Create(e.member("driver"))
	e.awaitPhase(v1alpha1.PhaseRunning, 1)
	e.SetPhase(corev1.PodSucceeded, e.ListPods()...)
	e.awaitPhase(v1alpha1.PhaseFinished, 0)

	e.DeleteAll(&corev1.Pod{})
	e.Must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var old community.PodGroup
		e.Must(communityClient.Get(t.Context(), e.groupKey(), &old))
		fresh := e.podGroup(spec)
		fresh.ResourceVersion = old.ResourceVersion
		return communityClient.Update(t.Context(), fresh)
	}))
	e.Eventually(func() error { return cluster.Create(t.Context(), e.member("driver")) })
	e.awaitPhase(v1alpha1.PhaseRunning, 1)
}

// The operator takes the end of its driver for the end of the application, unless that is INVALIDATING. It then submits it again.
func TestSparkApplicationIsInvalidatedBeforeItsDriverIsEvicted(t *testing.T) {
	e := newReplay(t, 1)
	e.Must(cluster.InstallCRDs("testdata/sparkapplications.yaml"))
	app := e.own("sparkoperator.k8s.io/v1beta2", "SparkApplication", `spec: {executor: {instances: 0}}`)
	e.EditStatus(app, func() {
		e.Must(unstructured.SetNestedField(app.Object, "RUNNING", "status", "applicationState", "state"))
		e.Must(unstructured.SetNestedField(app.Object, "first", "status", "submissionID"))
	})
	driver := e.member("driver")
	driver.Labels = map[string]string{
		lockstep.GangLabel: "auto", "spark-role": "driver", "sparkoperator.k8s.io/app-name": group, "sparkoperator.k8s.io/submission-id": "first",
	}
	e.Create(driver)
	e.AwaitRunning(driver)

	e.AddPod(1, func(pod *corev1.Pod) { pod.Spec.PriorityClassName = urgent })
	e.AwaitGone(driver)
	e.Refresh(app)
	if state, _, _ := unstructured.NestedString(app.Object, "status", "applicationState", "state"); state != "INVALIDATING" || app.GetGeneration() != 1 {
		t.Errorf("the application is %s, in generation %d", state, app.GetGeneration())
	}
	e.awaitEventOn(app.GetUID(), "Preempted")
}
