package workloads_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// No operator runs here, so the test makes and deletes the pods as the training-operator would.
func TestMPIJobV1IsSuspendedForAnEvictionUntilItsPodsHaveGone(t *testing.T) {
	e := newEnv(t, 2)
	e.Must(cluster.InstallCRDs("testdata/mpijobs.yaml"))
	job := &unstructured.Unstructured{}
	e.Must(yaml.Unmarshal([]byte(`
apiVersion: kubeflow.org/v1
kind: MPIJob
metadata: {namespace: `+e.Namespace+`, name: mpi}
spec:
  mpiReplicaSpecs: {Launcher: {}, Worker: {replicas: 2}}
`), job))
	e.Create(job)
	ofJob := func(replicaType string) fixture.PodOption {
		return func(pod *corev1.Pod) {
			pod.Labels = map[string]string{"training.kubeflow.org/job-name": "mpi", "training.kubeflow.org/replica-type": replicaType}
			pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, job.GroupVersionKind())}
		}
	}
	label := func(pod *corev1.Pod) { pod.Labels[lockstep.GangLabel] = lockstep.AutoTemplate }
	suspended := func() bool {
		is, _, _ := unstructured.NestedBool(job.Object, "spec", "runPolicy", "suspend")
		return is
	}
	workers := e.AddPods(2, 1, ofJob("worker"), label)
	groups := e.awaitMinimums(1, 2)
	e.ExpectNoNode(workers...)
	launcher := e.AddPod(0, ofJob("launcher"), label)
	e.AwaitRunning(append(workers, launcher)...)
	// It is in no gang, and so outlasts the eviction.
	last := e.AddPod(0, ofJob("worker"))

	e.preempt(2)
	e.Await(job, "the suspension", suspended)
	e.Patch(job, `{"status": {"conditions": [{"type": "Suspended", "status": "True"}]}}`)
	// The controller has seen that once it has followed a later change.
	e.Patch(job, `{"spec": {"mpiReplicaSpecs": {"Worker": {"replicas": 3}}}}`)
	if after := e.awaitMinimums(1, 3, 2); after[0].UID != groups[0].UID {
		t.Error("the suspension has cost the job its groups")
	}
	if e.Refresh(job); !suspended() {
		t.Fatal("the job was resumed while it had a pod")
	}
	e.Delete(last)
	e.Await(job, "its resumption", func() bool { return !suspended() && job.GetAnnotations()[workload.SuspendedForEviction] == "" })
}

func TestTFJobStartsAgainWithoutTheReplicasThatHaveSucceeded(t *testing.T) {
	e := newEnv(t, 3)
	e.Must(cluster.InstallCRDs("testdata/tfjobs.yaml"))
	job := &unstructured.Unstructured{}
	e.Must(yaml.Unmarshal([]byte(`
apiVersion: kubeflow.org/v1
kind: TFJob
metadata: {namespace: `+e.Namespace+`, name: tf}
spec:
  tfReplicaSpecs: {Evaluator: {}, Worker: {replicas: 3}}
`), job))
	e.Create(job)
	ofJob := func(replicaType string) fixture.PodOption {
		return func(pod *corev1.Pod) {
			pod.Labels = map[string]string{lockstep.GangLabel: lockstep.AutoTemplate, "training.kubeflow.org/replica-type": replicaType}
			pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, job.GroupVersionKind())}
		}
	}
	evaluator := e.AddPod(0, ofJob("evaluator"))
	workers := e.AddPods(3, 1, ofJob("worker"))
	e.AwaitRunning(append(workers, evaluator)...)
	e.SetPhase(corev1.PodSucceeded, evaluator, workers[0])

	urgentPods := e.preempt(3)
	e.AwaitGone(workers[1:]...)
	again := e.AddPods(2, 1, ofJob("worker"))
	e.SetPhase(corev1.PodSucceeded, urgentPods[0])
	e.AwaitEvent(scheduling.ReasonUnschedulable, "of 2 members fit", again...)
	e.ExpectNoNode(again...)
	e.SetPhase(corev1.PodSucceeded, urgentPods[1])
	e.AwaitRunning(again...)
}
