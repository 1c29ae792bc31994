package operators_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/controller/quota"
)

func TestJobsTakeTurns(t *testing.T) {
	e := newEnv(t, 12)
	first := e.applyRecipe("Job", "first")
	e.awaitWhole(8)
	second := e.applyRecipe("Job", "second")
	e.awaitNoRoom(second, 0, 8)

	e.SetPhase(corev1.PodSucceeded, e.awaitPods(first, 8, 0)...)
	e.awaitPods(second, 8, 0)
}

func TestJobsThatSplitAResourceQuotaTakeTurns(t *testing.T) {
	e := newEnv(t, 0)
	// Each Job has its full size only once the quota is used up, so that the split depends on no race.
	first := e.applyRecipe("Job", "first", set("/spec/parallelism", "6"))
	second := e.applyRecipe("Job", "second", set("/spec/parallelism", "6"))
	e.awaitPods(first, 0, 6)
	e.awaitPods(second, 0, 6)
	e.addQuota(12 * nodeGPUs)
	e.update(first, set("/spec/parallelism", "8"))
	e.update(second, set("/spec/parallelism", "8"))
	e.awaitPods(first, 0, 8)
	e.awaitEventOn(second.GetUID(), quota.ReasonResumed)

	e.AddNodes(8, nodeGPUs)
	e.SetPhase(corev1.PodSucceeded, e.awaitPods(first, 8, 0)...)
	e.awaitPods(second, 8, 0)
}

func (e *env) addQuota(gpus int) {
	e.Helper()
	e.Kubectl("create", "quota", "gpus", "--namespace="+e.Namespace, fmt.Sprintf("--hard=requests.nvidia.com/gpu=%d", gpus))
	limit := &corev1.ResourceQuota{ObjectMeta: e.Meta("gpus")}
	e.Await(limit, "its usage", func() bool { return len(limit.Status.Used) > 0 })
}

func TestJobReplacesAFailedWorker(t *testing.T) {
	e := newEnv(t, 8)
	e.keepsRoom(e.applyRecipe("Job", "train"), 8, e.failWorker)
}

func TestJobSurvivesEvictions(t *testing.T) {
	e := newEnv(t, 8)
	job := e.applyRecipe("Job", "train")
	e.survivesEvictions(job, 8)
	e.expectStatus(job, "{.status.failed}{.status.succeeded}", "")
}
