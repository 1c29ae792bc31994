package operators_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

var jobSet = &operator{
	program: "jobset", module: "sigs.k8s.io/jobset", crds: "config/components/crd/bases", webhooks: "config/components/webhook",
	config: `
apiVersion: config.jobset.x-k8s.io/v1alpha1
kind: Configuration
webhook: {host: 127.0.0.1, port: $port, certDir: $certs}
internalCertManagement: {enable: false}`,
}

var exclusiveJobs = set("/metadata/annotations", "{alpha.jobset.sigs.k8s.io/exclusive-topology: "+rack+"}")

func TestJobSetsTakeTurnsAndSuspend(t *testing.T) {
	e := newEnv(t, 6, jobSet)
	first := e.applyRecipe("JobSet", "first")
	e.awaitWhole(4)
	second := e.applyRecipe("JobSet", "second")
	e.awaitNoRoom(second, 0, 4)

	e.update(first, set("/spec/suspend", "true"))
	e.awaitPods(first, 0, 0)
	e.AwaitStopped("first", v1alpha1.PhaseSuspended, "^JobSet first is suspended")
	pods := e.awaitPods(second, 4, 0)
	e.awaitWhole(4)

	e.update(first, set("/spec/suspend", "false"))
	e.awaitNoRoom(first, 0, 4)
	e.SetPhase(corev1.PodSucceeded, pods...)
	e.awaitPods(first, 4, 0)
}

func TestJobSetKeepsItsRoomOverARestart(t *testing.T) {
	e := newEnv(t, 4, jobSet)
	train := e.applyRecipe("JobSet", "train")
	for range 2 {
		e.keepsRoom(train, 4, e.failWorkerAndExpectARestart)
		e.awaitWhole(4)
	}
}

func TestJobSetSurvivesEvictionsWithoutARestart(t *testing.T) {
	e := newEnv(t, 4, jobSet)
	train := e.applyRecipe("JobSet", "train", remove("/spec/failurePolicy"))
	e.SetPhase(corev1.PodSucceeded, e.survivesEvictions(train, 4)...)
	e.expectStatus(train, "{.status.terminalState} after {.status.restarts} restarts", "Completed after 0 restarts")
	e.AwaitStopped("train", v1alpha1.PhaseFinished, "^JobSet train has succeeded: AllJobsCompleted")
	e.awaitRunsAfterEvictions(train, "Succeeded", 4)
}

func TestJobSetWithExclusivePlacementSurvivesEvictions(t *testing.T) {
	e := newEnv(t, 0, jobSet)
	e.addRack("a", 2)
	e.addRack("b", 2)
	train := e.applyRecipe("JobSet", "train", remove("/spec/failurePolicy"), exclusiveJobs)
	e.expectOwnRacks(e.survivesEvictions(train, 4), "jobset.sigs.k8s.io/job-index")
}

func TestJobSetStages(t *testing.T) {
	e := newEnv(t, 2, jobSet)
	train := e.applyRecipe("Stages", "train")
	// The download is a gang of its own, and starts although the rest would not fit.
	e.SetPhase(corev1.PodSucceeded, e.awaitPods(train, 1, 0)...)
	// The two workers fit, but the launcher that will follow them does not.
	e.awaitNoRoom(train, 0, 2)
	e.AddNode(nodeGPUs)
	pods := e.awaitPods(train, 3, 0)
	e.awaitWhole(1, 2)
	e.SetPhase(corev1.PodSucceeded, pods...)
	groups := e.AwaitStopped("train", v1alpha1.PhaseFinished, "^part .* of JobSet train has succeeded: AllJobsCompleted")
	if !slices.ContainsFunc(groups, func(pg v1alpha1.PodGroup) bool { return pg.Spec.Workload.Part == "download" }) {
		t.Errorf("the first stage has lost its group: %v", groups)
	}
}

func TestJobSetExclusivePlacement(t *testing.T) {
	e := newEnv(t, 0, jobSet)
	e.addRack("a", 3)
	e.addRack("b", 1)
	train := e.applyRecipe("JobSet", "train", exclusiveJobs)
	// Only the first pod of each Job is admitted.
	e.awaitNoRoom(train, 0, 2)
	e.addRack("c", 2)
	e.expectOwnRacks(e.awaitPods(train, 4, 0), "jobset.sigs.k8s.io/job-index")
}
