package operators_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

const (
	rayHead    = "/spec/headGroupSpec"
	rayWorkers = "/spec/workerGroupSpecs/0"
)

var kubeRay = &operator{program: "kuberay", module: "github.com/ray-project/kuberay/ray-operator", crds: "config/crd/bases"}

func newRayEnv(t *testing.T, nodes int, flags ...string) *env {
	t.Helper()
	e := newEnv(t, nodes, kubeRay)
	e.runKubeRay(flags...)
	return e
}

func (e *env) runKubeRay(flags ...string) *testcluster.Process {
	e.Helper()
	process := e.run(kubeRay, append(flags, "--watch-namespace="+e.Namespace,
		"--metrics-addr=0", "--health-probe-bind-address=0", "--enable-leader-election=false",
		// It then asks the API server for a RayJob's dashboard. No pod here has an address, so that goes no further.
		"--use-kubernetes-proxy",
	)...)
	e.Cleanup(process.Kill)
	return process
}

func TestRayClustersTakeTurnsAndSuspend(t *testing.T) {
	e := newRayEnv(t, 4)
	first := e.applyRecipe("RayCluster", "first")
	e.awaitWhole(1, 3)
	second := e.applyRecipe("RayCluster", "second")
	e.awaitNoRoom(second, 0, 4)

	e.update(first, set("/spec/suspend", "true"))
	e.awaitPods(first, 0, 0)
	e.awaitPods(second, 4, 0)
	e.awaitWhole(1, 3)

	e.update(first, set("/spec/suspend", "false"))
	e.awaitNoRoom(first, 0, 4)
	e.Delete(second)
	e.awaitPods(first, 4, 0)
}

func TestRayClusterScalesDownAndUpAgain(t *testing.T) {
	e := newRayEnv(t, 3)
	ray := e.applyRecipe("RayCluster", "ray")
	e.awaitWhole(1, 3)
	e.update(ray, set(rayWorkers+"/replicas", "1"))
	e.awaitPods(ray, 2, 0)
	e.awaitWhole(1, 1)
	// What it has given up is free at once.
	other := e.AddPod(nodeGPUs)
	e.AwaitRunning(other)
	e.update(ray, set(rayWorkers+"/replicas", "2"))
	e.awaitWhole(1, 2)
	e.expectNoLoss()
}

// The test writes what Ray's autoscaler would.
func TestRayClusterWithTheAutoscaler(t *testing.T) {
	e := newRayEnv(t, 2)
	ray := e.applyRecipe("RayCluster", "ray", set("/spec/enableInTreeAutoscaling", "true"))
	// The minimum is minReplicas, and the others start as room allows.
	idle := lastWorker(e.awaitPods(ray, 3, 1))
	e.AddNode(nodeGPUs)
	e.awaitPods(ray, 4, 0)
	e.update(ray, set(rayWorkers+"/replicas", "2"), set(rayWorkers+"/scaleStrategy", fmt.Sprintf("{workersToDelete: [%s]}", idle.Name)))
	e.awaitPods(ray, 3, 0)
	e.awaitWhole(1, 1)
	e.update(ray, set(rayWorkers+"/replicas", "3"), set(rayWorkers+"/scaleStrategy", "{}"))
	e.awaitPods(ray, 4, 0)
	e.expectNoLoss()
}

func TestRayClusterKeepsItsRoomOverAFailureAndAnUpgrade(t *testing.T) {
	e := newRayEnv(t, 3)
	ray := e.applyRecipe("RayCluster", "ray", set("/spec/upgradeStrategy", "{type: Recreate}"))
	e.keepsRoom(ray, 4, e.failWorker)
	e.awaitWhole(1, 3)
	e.keepsRoom(ray, 4, func(pods []*corev1.Pod) []*corev1.Pod {
		e.update(ray, set(rayWorkers+"/template/spec/containers/0/image", "newer"))
		return pods
	})
}

func TestRayJobsTakeTurns(t *testing.T) {
	e := newRayEnv(t, 3)
	first := e.applyRecipe("RayJob", "first")
	e.awaitWhole(1, 2)
	// KubeRay makes the submitter once the cluster is ready.
	e.Eventually(func() error {
		return cluster.Get(t.Context(), client.ObjectKeyFromObject(first), &batchv1.Job{})
	})
	second := e.applyRecipe("RayJob", "second")
	e.awaitNoRoom(second, 0, 3)

	e.update(first, set("/spec/suspend", "true"))
	e.awaitPods(second, 3, 0)
	// KubeRay has deleted its cluster, and makes another when it is resumed.
	e.AwaitStopped("first", v1alpha1.PhaseSuspended, "^RayJob first is suspended")
	e.update(first, set("/spec/suspend", "false"))
	e.awaitNoRoom(first, 0, 3)
	e.AwaitRunsOf("first", "Suspended 3, waits 3")

	e.update(second, set("/spec/activeDeadlineSeconds", "1"))
	e.awaitPods(first, 3, 0)
	e.AwaitStopped("second", v1alpha1.PhaseFailed, "^RayJob second has failed: DeadlineExceeded")
	e.AwaitRunsOf("second", "EndedAtLimit 3")
}

func TestRayJobKeepsItsRunsOverARetryAndTheLossOfItsCluster(t *testing.T) {
	e := newRayEnv(t, 2)
	job := e.applyRecipe("RayJob", "train", set("/spec/backoffLimit", "1"))
	pods := e.awaitPods(job, 3, 0)
	e.expectStatus(job, "{.status.jobDeploymentStatus}", "Running")
	awaitNextSecond()
	e.Kubectl("delete", "raycluster", pods[0].OwnerReferences[0].Name, "--namespace="+e.Namespace)
	pods = e.awaitPodsExcept(job, pods, 3, 0)
	e.AwaitRunsOf("train", "Deleted 3, runs 3")

	// This is what KubeRay writes when an attempt has failed.
	e.Kubectl("patch", "rayjob", "train", "--namespace="+e.Namespace, "--subresource=status", "--type=merge",
		`--patch={"status": {"jobDeploymentStatus": "Retrying", "failed": 1}}`)
	e.awaitPodsExcept(job, pods, 3, 0)
	e.AwaitRunsOf("train", "Deleted 3, Failed 3, runs 3")
}

// The test has a cluster of its own, since it ends the controller.
func TestRayJobKeepsItsRunsOverRestartsOfTheController(t *testing.T) {
	skipWithoutOperators(t)
	t.Parallel()
	e := &env{t, fixture.New(t, fixture.StartCluster(t, clusterOptions))}
	controller := setUp(e.Fixture)
	e.install(&operator{module: kubeRay.module, crds: kubeRay.crds})
	e.AddNodes(2, nodeGPUs)
	process := e.runKubeRay()
	job := e.applyRecipe("RayJob", "train")
	pods := e.awaitPods(job, 3, 0)
	e.AwaitRunsOf("train", "runs 3")

	// One controller sees the eviction, and the next one the new cluster.
	process.Kill()
	end := e.preempt(2)
	e.awaitRemoval(pods)
	e.AwaitRunsOf("train", "Preempted 3")
	e.Must(controller.Terminate())
	e.AwaitExit(controller.Process)
	e.runKubeRay()
	e.awaitPods(job, 0, 3)
	controller = e.StartReplica(fixture.Controller)
	e.AwaitRunsOf("train", "Preempted 3, waits 3")
	end()
	pods = e.awaitPods(job, 3, 0)
	e.AwaitRunsOf("train", "Preempted 3, runs 3")

	// No controller sees this cluster go.
	e.Must(controller.Terminate())
	e.AwaitExit(controller.Process)
	e.Kubectl("delete", "raycluster", pods[0].OwnerReferences[0].Name, "--namespace="+e.Namespace)
	e.awaitRemoval(pods)
	e.awaitPods(job, 0, 3)
	e.StartReplica(fixture.Controller)
	e.AwaitRunsOf("train", "Preempted 3, Unknown 3, runs 3")
}

func TestRayClusterSurvivesEvictions(t *testing.T) {
	e := newRayEnv(t, 3)
	e.survivesEvictions(e.applyRecipe("RayCluster", "ray"), 4)
}

// This also pins that KubeRay resumes a job by itself whose status alone says Suspending.
func TestRayJobIsSubmittedAgainAfterAnEviction(t *testing.T) {
	e := newRayEnv(t, 2)
	job := e.applyRecipe("RayJob", "train", remove("/spec/shutdownAfterJobFinishes"))
	e.expectStatus(job, "{.status.jobDeploymentStatus}", "Running")
	first := &batchv1.Job{ObjectMeta: e.Meta("train")}
	e.Refresh(first)

	e.survivesEvictions(job, 3)
	e.expectStatus(job, "{.status.jobDeploymentStatus} after {.status.failed} failures", "Running after 0 failures")
	submitter := &batchv1.Job{ObjectMeta: e.Meta("train")}
	e.Await(submitter, "to be a new one", func() bool { return submitter.UID != first.UID })
}

func TestRayJobKeepsItsPlaceInLineOverAnEviction(t *testing.T) {
	e := newRayEnv(t, 2)
	old := e.applyRecipe("RayJob", "old")
	pods := e.awaitPods(old, 3, 0)
	awaitNextSecond()
	young := e.applyRecipe("RayJob", "young")
	e.awaitNoRoom(young, 0, 3)

	end := e.preempt(2)
	e.awaitRemoval(pods)
	e.Eventually(func() error {
		var groups lockstep.GangGroupList
		e.Must(cluster.List(t.Context(), &groups, client.InNamespace(e.Namespace)))
		waits := func(gg lockstep.GangGroup) bool {
			owner := gg.OwnerReferences[0]
			return strings.HasPrefix(owner.Name, "old-") && owner.UID != pods[0].OwnerReferences[0].UID && gg.Status.Scheduler != nil
		}
		if !slices.ContainsFunc(groups.Items, waits) {
			return errors.New("the evicted job's new cluster does not wait yet")
		}
		return nil
	})
	e.awaitPods(old, 0, 3)
	end()
	e.awaitPods(old, 3, 0)
	e.awaitPods(young, 0, 3)
}

func TestKubeRaysOwnPodGroup(t *testing.T) {
	e := newRayEnv(t, 2, "--batch-scheduler=scheduler-plugins")
	ray := e.applyRecipe("RayCluster", "ray", withoutGangLabel(rayHead), withoutGangLabel(rayWorkers),
		set("/metadata/labels", `{ray.io/gang-scheduling-enabled: "true"}`))
	podGroup := &e.awaitMinimums(4)[0]
	e.AwaitReason("ray", v1alpha1.ReasonUnschedulable, "")
	e.awaitPods(ray, 0, 4)
	e.AddNode(nodeGPUs)
	e.awaitWhole(4)

	// The minimum stays as it was, and the way out is to lower it and remove minResources.
	e.update(ray, set(rayWorkers+"/replicas", "1"))
	e.AwaitStatus("ray", v1alpha1.ConditionDegraded, degraded)
	e.update(ray, set(rayWorkers+"/replicas", "2"))
	e.Patch(podGroup, `{"spec": {"minMember": 3, "minResources": null}}`)
	e.awaitWhole(3)
}

func TestKubeRaysFlagStopsARayJobThatAsksForNoPodGroup(t *testing.T) {
	e := newEnv(t, 2, kubeRay)
	process := e.runKubeRay("--batch-scheduler=scheduler-plugins")
	job := e.applyRecipe("RayJob", "train")
	// KubeRay says so only in its log.
	e.Eventually(func() error {
		log, err := process.Log()
		if e.Must(err); !strings.Contains(log, "only RayCluster is supported") {
			return errors.New("KubeRay has not refused the RayJob")
		}
		return nil
	})
	e.awaitPods(job, 0, 0)
}
