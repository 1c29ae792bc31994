package operators_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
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
