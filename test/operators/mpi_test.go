package operators_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const (
	mpiLauncher = "/spec/mpiReplicaSpecs/Launcher"
	mpiWorkers  = "/spec/mpiReplicaSpecs/Worker"
)

var mpi = &operator{program: "mpi", module: "github.com/kubeflow/mpi-operator", crds: "manifests/base/kubeflow.org_mpijobs.yaml"}

func newMPIEnv(t *testing.T, nodes int, flags ...string) *env {
	t.Helper()
	e := newEnv(t, nodes, mpi)
	t.Cleanup(e.run(mpi, append(flags, "--namespace="+e.Namespace)...).Kill)
	return e
}

// suspendMPIJob returns once the operator has finished with the suspension. A change before that would make its sync fail,
// and it then backs off for minutes: its delay doubles with each event since the last sync that succeeded.
func (e *env) suspendMPIJob(job client.Object) {
	e.Helper()
	e.update(job, set("/spec/runPolicy/suspend", "true"))
	e.awaitPods(job, 0, 0)
	e.Kubectl("wait", "--for=condition=Suspended", "--timeout="+testcluster.Patience.String(), "--namespace="+e.Namespace,
		"mpijob/"+job.GetName(), "job/"+job.GetName()+"-launcher")
}

func TestMPIJobsTakeTurnsAndSuspend(t *testing.T) {
	e := newMPIEnv(t, 3)
	first := e.applyRecipe("MPIJob", "first")
	e.awaitWhole(1, 2)
	second := e.applyRecipe("MPIJob", "second")
	e.awaitNoRoom(second, 0, 3)

	e.suspendMPIJob(first)
	launcher := e.awaitPods(second, 3, 0)[0]
	e.awaitWhole(1, 2)

	e.update(first, set("/spec/runPolicy/suspend", "false"))
	e.awaitNoRoom(first, 0, 3)
	e.SetPhase(corev1.PodSucceeded, launcher)
	e.awaitPods(first, 3, 0)
}

func TestMPIJobScalesAndReplacesAWorker(t *testing.T) {
	e := newMPIEnv(t, 3)
	job := e.applyRecipe("MPIJob", "train")
	e.awaitWhole(1, 2)
	e.update(job, set(mpiWorkers+"/replicas", "1"))
	e.awaitPods(job, 2, 0)
	e.awaitWhole(1, 1)
	e.update(job, set(mpiWorkers+"/replicas", "3"))
	e.awaitWhole(1, 3)
	e.expectNoLoss()

	e.keepsRoom(job, 4, e.deleteWorker)
}

func TestMPIJobSurvivesEvictions(t *testing.T) {
	e := newMPIEnv(t, 2)
	job := e.applyRecipe("MPIJob", "train", set("/spec/runPolicy/backoffLimit", "0"))
	launcher := e.survivesEvictions(job, 3)[0]
	e.SetPhase(corev1.PodSucceeded, launcher)
	e.expectStatus(job, "{.status.replicaStatuses.Launcher}", `{"succeeded":1}`)
	e.awaitRunsAfterEvictions(job, "Succeeded", 3)
}

func TestMPIJobWaitForWorkersReady(t *testing.T) {
	e := newMPIEnv(t, 2)
	job := e.applyRecipe("MPIJob", "train", set("/spec/launcherCreationPolicy", "WaitForWorkersReady"),
		set(mpiLauncher+"/template/spec/containers/0/resources", "{limits: {nvidia.com/gpu: 8}}"))
	// The workers fit, but the launcher that will follow them does not.
	e.awaitNoRoom(job, 0, 2)
	e.AddNode(nodeGPUs)
	e.awaitWhole(1, 2)

	// The operator leaves a failed worker, and the launcher must not count in its place.
	e.failWorker(e.awaitPods(job, 3, 0))
	groups := e.awaitMinimums(1, 2)
	workers := groups[slices.IndexFunc(groups, func(pg v1alpha1.PodGroup) bool { return pg.Spec.MinMember == 2 })]
	e.AwaitStatus(workers.Name, v1alpha1.ConditionDegraded, degraded)
}

func TestMPIJobPreemptsIfItsLauncherHasThePriorityToo(t *testing.T) {
	e := newMPIEnv(t, 2)
	low := e.AddGang("low", 2, nodeGPUs)
	e.AwaitRunning(low...)
	urgentWorkers := set(mpiWorkers+"/template/spec/priorityClassName", urgent)
	e.awaitNoRoom(e.applyRecipe("MPIJob", "half", urgentWorkers, set("/spec/runPolicy/schedulingPolicy", "{priorityClass: "+urgent+"}")), 0, 3)
	e.AwaitRunning(low...)

	e.awaitPods(e.applyRecipe("MPIJob", "whole", urgentWorkers, set(mpiLauncher+"/template/spec/priorityClassName", urgent)), 3, 0)
}

func TestMPIOperatorsOwnPodGroup(t *testing.T) {
	e := newMPIEnv(t, 1, "--gang-scheduling=lockstep")
	job := e.applyRecipe("MPIJob", "train", withoutGangLabel(mpiLauncher), withoutGangLabel(mpiWorkers))
	e.awaitMinimums(3)
	e.AwaitReason("train", v1alpha1.ReasonUnschedulable, "")
	e.awaitPods(job, 0, 3)
	e.AddNode(nodeGPUs)
	e.awaitWhole(3)

	e.suspendMPIJob(job)
	e.update(job, set("/spec/runPolicy/suspend", "false"))
	e.awaitWhole(3)
}

func TestMPIOperatorsOwnPodGroupCountsALateLauncherAsAWorker(t *testing.T) {
	e := newMPIEnv(t, 2, "--gang-scheduling=lockstep")
	job := e.applyRecipe("MPIJob", "train", withoutGangLabel(mpiLauncher), withoutGangLabel(mpiWorkers),
		set("/spec/launcherCreationPolicy", "WaitForWorkersReady"))
	e.awaitMinimums(3)
	e.AwaitReason("train", v1alpha1.ReasonWaitingForMembers, "")
	e.awaitPods(job, 0, 2)

	e.update(job, set("/spec/runPolicy/schedulingPolicy", "{minAvailable: 2}"))
	e.failWorker(e.awaitPods(job, 3, 0))
	e.AwaitStatus("train", "one failed member, and not Degraded", func(status v1alpha1.PodGroupStatus) bool {
		return status.Failed == 1 && status.Running == 2 && !degraded(status)
	})
}

// The operator writes a timeout of zero. Taken literally, that would let go of each slot as soon as it was held.
func TestMPIOperatorsOwnPodGroupGathers(t *testing.T) {
	e := newMPIEnv(t, 2, "--gang-scheduling=lockstep")
	occupant := e.AddPod(nodeGPUs)
	e.AwaitRunning(occupant)
	e.applyRecipe("Setting a policy on an operator's PodGroup", "gather")
	job := e.applyRecipe("MPIJob", "train", gathering(mpiLauncher), gathering(mpiWorkers))
	e.awaitMinimums(3)
	e.AwaitReason("train", v1alpha1.ReasonReserving, "^holding room")
	rival := e.addRival()
	e.Delete(occupant)
	e.awaitPods(job, 3, 0)
	e.ExpectNoNode(rival)
}
