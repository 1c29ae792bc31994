package operators_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

const trainerJobs = "/spec/template/spec/replicatedJobs"

var trainer = &operator{
	program: "trainer", module: "github.com/kubeflow/trainer/v2", pinnedIn: "kueue", crds: "manifests/base/crds", webhooks: "manifests/base/webhook",
	prepare: (*env).prepareTrainer, config: `
apiVersion: config.trainer.kubeflow.org/v1alpha1
kind: Configuration
webhook: {host: 127.0.0.1, port: $port}
certManagement: {enable: false}`,
}

// prepareTrainer links the certificate to the one place where Trainer looks for it, under its TMPDIR.
func (e *env) prepareTrainer(string) {
	e.Helper()
	dir := filepath.Join(cluster.Dir, "k8s-webhook-server")
	e.Must(os.Mkdir(dir, 0o700))
	e.Must(os.Symlink(cluster.Dir, filepath.Join(dir, "serving-certs")))
}

// applyTrainJob creates the recipe's TrainJob, and a runtime of the same name with the changes.
func (e *env) applyTrainJob(name string, changes ...change) client.Object {
	e.Helper()
	e.applyRecipe("TrainJob", name, changes...)
	job := e.render("A job for that runtime", name, set("/spec/runtimeRef/name", name))
	// Trainer refuses the job until its cache has the runtime.
	e.Eventually(func() error { return cluster.Create(e.Context(), job, client.FieldValidation("Strict")) })
	return job
}

func TestTrainJobsTakeTurnsAndSuspend(t *testing.T) {
	e := newEnv(t, 4, jobSet, trainer)
	first := e.applyTrainJob("first")
	e.awaitWhole(3)
	second := e.applyTrainJob("second")
	e.awaitNoRoom(second, 0, 3)

	e.update(first, set("/spec/suspend", "true"))
	e.awaitPods(first, 0, 0)
	pods := e.awaitPods(second, 3, 0)

	e.update(first, set("/spec/suspend", "false"))
	e.awaitNoRoom(first, 0, 3)
	e.SetPhase(corev1.PodSucceeded, pods...)
	e.awaitPods(first, 3, 0)
	e.AwaitRunsOf("first", "Suspended 3, runs 3")
}

func TestTrainJobKeepsItsRoomOverARestart(t *testing.T) {
	e := newEnv(t, 3, jobSet, trainer)
	e.keepsRoom(e.applyTrainJob("train"), 3, e.failWorkerAndExpectARestart)
}

func TestTrainJobSurvivesEvictions(t *testing.T) {
	e := newEnv(t, 3, jobSet, trainer)
	e.survivesEvictions(e.applyTrainJob("train", remove("/spec/template/spec/failurePolicy")), 3)
}

// lateLauncher gives a runtime the shape of the one for DeepSpeed: the launcher is one of the job's nodes, and waits for the others.
var lateLauncher = []change{
	set("/spec/mlPolicy", "{mpi: {runLauncherAsNode: true}}"),
	change("{op: copy, from: " + trainerJobs + "/0, path: " + trainerJobs + "/1}"),
	set(trainerJobs+"/0/template/metadata", "{}"),
	set(trainerJobs+"/1/name", "launcher"),
	set(trainerJobs+"/1/dependsOn", "[{name: node, status: Ready}]"),
}

var ownPodGroup = []change{set("/spec/podGroupPolicy", "{coscheduling: {}}"), withoutGangLabel(trainerJobs + "/0/template/spec")}

func TestTrainJobWithALauncherThatWaitsForItsNodes(t *testing.T) {
	e := newEnv(t, 2, jobSet, trainer)
	train := e.applyTrainJob("train", lateLauncher...)
	e.awaitNoRoom(train, 0, 2)
	e.AddNode(nodeGPUs)
	e.awaitPods(train, 3, 0)
	e.awaitWhole(1, 2)
}

func TestTrainersOwnPodGroup(t *testing.T) {
	e := newEnv(t, 2, jobSet, trainer)
	train := e.applyTrainJob("train", ownPodGroup...)
	e.awaitMinimums(3)
	e.AwaitReason("train", v1alpha1.ReasonUnschedulable, "")
	e.awaitPods(train, 0, 3)
	e.AddNode(nodeGPUs)
	e.awaitWhole(3)

	// The PodGroup outlasts a suspension, and the next run needs its whole minimum again.
	e.update(train, set("/spec/suspend", "true"))
	e.awaitPods(train, 0, 0)
	other := e.AddPod(nodeGPUs)
	e.AwaitRunning(other)
	e.update(train, set("/spec/suspend", "false"))
	e.AwaitReason("train", v1alpha1.ReasonUnschedulable, "")
	e.awaitPods(train, 0, 3)
	e.Delete(other)
	e.awaitPods(train, 3, 0)
}

func TestTrainersOwnPodGroupWaitsForALateLauncher(t *testing.T) {
	e := newEnv(t, 3, jobSet, trainer)
	train := e.applyTrainJob("train", slices.Concat(ownPodGroup, lateLauncher)...)
	e.awaitMinimums(3)
	e.awaitPods(train, 0, 2)
	e.AwaitStatus("train", "two members, none scheduled", func(status v1alpha1.PodGroupStatus) bool {
		return status.Members == 2 && status.Scheduled == 0
	})
	e.AwaitReason("train", v1alpha1.ReasonWaitingForMembers, "")
}
