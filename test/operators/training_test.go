package operators_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

const (
	trainingModule = "github.com/kubeflow/training-operator"
	mpiJobV1       = "MPIJob v1"
	torchMaster    = "/spec/pytorchReplicaSpecs/Master"
	torchWorkers   = "/spec/pytorchReplicaSpecs/Worker"
)

// The pattern leaves out the CRD of MPIJob, whose name is that of MPI Operator's.
var training = &operator{program: "training", module: trainingModule, crds: "manifests/base/crds/kubeflow.org_[^m]*.yaml"}

// trainingRecipes has, by heading, how many pods each recipe makes, and the minimums of its roles. Each has three pods with GPUs.
var trainingRecipes = map[string]trainingRecipe{
	"PyTorchJob": {3, []int32{1, 2}},
	"TFJob":      {4, []int32{1, 1, 2}},
	"XGBoostJob": {3, []int32{1, 2}},
	"JAXJob":     {3, []int32{3}},
	"PaddleJob":  {3, []int32{3}},
	mpiJobV1:     {4, []int32{1, 3}},
}

type trainingRecipe struct {
	pods     int
	minimums []int32
}

// newTrainingEnv runs the operator's controller for the kind of one recipe.
func newTrainingEnv(t *testing.T, heading string, nodes int, flags ...string) (e *env) {
	t.Helper()
	if heading == mpiJobV1 {
		e = newEnvWithMPIJobV1(t, nodes)
	} else {
		e = newEnv(t, nodes, training)
	}
	kind := strings.Fields(heading)[0]
	t.Cleanup(e.run(training, append(flags, "--namespace="+e.Namespace, "--enable-scheme="+kind)...).Kill)
	return e
}

// newEnvWithMPIJobV1 starts a cluster of its own, since one cannot serve both kinds of MPIJob.
func newEnvWithMPIJobV1(t *testing.T, nodes int) *env {
	t.Helper()
	skipWithoutOperators(t)
	t.Parallel()
	e := &env{t, fixture.New(t, fixture.StartCluster(t, clusterOptions))}
	setUp(e.Fixture)
	e.install(&operator{module: trainingModule, crds: "manifests/base/crds/kubeflow.org_mpijobs.yaml"})
	// The operator's init container in the launcher asks for storage.
	e.AddNodes(nodes, nodeGPUs, withCapacity(corev1.ResourceEphemeralStorage, "100Gi"))
	return e
}

func TestTrainingOperatorsJobsTakeTurnsAndSurviveEvictions(t *testing.T) {
	for heading, recipe := range trainingRecipes {
		t.Run(heading, func(t *testing.T) {
			e := newTrainingEnv(t, heading, 3)
			first := e.applyRecipe(heading, "first")
			e.awaitWhole(recipe.minimums...)
			second := e.applyRecipe(heading, "second")
			e.awaitNoRoom(second, 0, recipe.pods)

			e.update(first, set("/spec/runPolicy", "{suspend: true}"))
			e.awaitPods(first, 0, 0)
			e.SetPhase(corev1.PodSucceeded, e.survivesEvictions(second, recipe.pods)...)
			e.expectStatus(second, `{.status.conditions[?(@.type=="Succeeded")].status}{.status.conditions[?(@.type=="Failed")].status}`, "True")
			e.awaitRunsAfterEvictions(second, "Succeeded", recipe.pods)

			e.update(first, set("/spec/runPolicy/suspend", "false"))
			e.awaitPods(first, recipe.pods, 0)
			e.AwaitRunsOf("first", fmt.Sprintf("Suspended %[1]d, runs %[1]d", recipe.pods))
		})
	}
}

func TestPyTorchJobKeepsTheRoomOfADeletedWorker(t *testing.T) {
	e := newTrainingEnv(t, "PyTorchJob", 3)
	e.keepsRoom(e.applyRecipe("PyTorchJob", "train"), 3, e.deleteWorker)
}

func TestElasticPyTorchJobStartsWithItsLeastWorkers(t *testing.T) {
	e := newTrainingEnv(t, "PyTorchJob", 2)
	job := e.applyRecipe("PyTorchJob", "train", remove(torchMaster), set(torchWorkers+"/replicas", "3"),
		set("/spec/elasticPolicy", "{minReplicas: 2, maxReplicas: 3}"))
	e.awaitPods(job, 2, 1)
	e.AddNode(nodeGPUs)
	e.awaitPods(job, 3, 0)
}

func TestTrainingOperatorsOwnPodGroupTakesItsPolicyFromATemplate(t *testing.T) {
	e := newTrainingEnv(t, "PyTorchJob", 2, "--gang-scheduler-name=lockstep")
	e.applyRecipe("Setting a policy on an operator's PodGroup", "gather")
	job := e.applyRecipe("PyTorchJob", "train", gathering(torchMaster), gathering(torchWorkers))
	e.awaitMinimums(3)
	e.AwaitStatus("train", "three members and the template's mode", func(status v1alpha1.PodGroupStatus) bool {
		return status.Members == 3 && status.Mode == v1alpha1.ModeNonStrict
	})
	e.awaitPods(job, 0, 3)
	e.AddNode(nodeGPUs)
	e.awaitWhole(3)
	// The operator overwrites its PodGroup on every change to it, so an update that changed anything would loop for ever.
	if generation := e.awaitMinimums(3)[0].Generation; generation != 1 {
		t.Errorf("the PodGroup is in generation %d", generation)
	}

	e.update(job, set("/spec/runPolicy", "{suspend: true}"))
	e.awaitPods(job, 0, 0)
	// The operator deletes its PodGroup too, and makes another before the next pods.
	e.awaitMinimums()
	e.update(job, set("/spec/runPolicy/suspend", "false"))
	e.awaitPods(job, 3, 0)
	e.awaitWhole(3)
}
