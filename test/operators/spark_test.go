package operators_test

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

const sparkState = "{.status.applicationState.state}"

var spark = &operator{program: "spark", module: "github.com/kubeflow/spark-operator/v2", pinnedIn: "kueue", crds: "config/crd/bases"}

func newSparkEnv(t *testing.T, nodes int, flags ...string) *env {
	t.Helper()
	e := newEnv(t, nodes, spark)
	home := t.TempDir()
	self, err := os.Executable()
	e.Must(err)
	e.Must(os.Mkdir(filepath.Join(home, "bin"), 0o700))
	e.Must(os.Symlink(self, filepath.Join(home, "bin", sparkSubmit)))
	server, err := url.Parse(cluster.Config.Host)
	e.Must(err)
	t.Cleanup(e.runWith(
		[]string{"SPARK_HOME=" + home, "KUBECONFIG=" + cluster.Kubeconfig, "KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port()},
		spark, append(flags, "--namespaces="+e.Namespace, "--health-probe-bind-address=0", "--enable-ui-service=false")...).Kill)

	ended := make(chan error, 1)
	go func() { ended <- runDrivers(t.Context(), cluster, e.Namespace) }()
	t.Cleanup(func() { e.Must(<-ended) })
	return e
}

func TestSparkDriverStartsOnlyWithRoomForItsExecutors(t *testing.T) {
	e := newSparkEnv(t, 3)
	first := e.applyRecipe("SparkApplication", "first")
	e.awaitWhole(1, 2)
	second := e.applyRecipe("SparkApplication", "second")
	e.awaitNoRoom(second, 0, 1)

	e.update(first, set("/spec/suspend", "true"))
	driver := e.awaitPods(second, 3, 0)[0]
	e.update(first, set("/spec/suspend", "false"))
	e.awaitPods(first, 0, 1)
	e.SetPhase(corev1.PodSucceeded, driver)
	e.expectStatus(second, sparkState, "COMPLETED")
	e.awaitPods(first, 3, 0)
	e.AwaitRunsOf("first", "Suspended 3, runs 3")
}

func TestSparkApplicationSurvivesEvictions(t *testing.T) {
	// The driver has GPUs too, so that it has to go.
	e := newSparkEnv(t, 3)
	app := e.applyRecipe("SparkApplication", "train", set("/spec/driver/template/spec/containers/0/resources", "{limits: {nvidia.com/gpu: 8}}"))
	driver := e.survivesEvictions(app, 3)[0]
	e.SetPhase(corev1.PodSucceeded, driver)
	e.expectStatus(app, sparkState+" {.metadata.generation}", "COMPLETED 1")
	e.awaitRunsAfterEvictions(app, "Succeeded", 3)
}

func TestSparkOperatorsOwnPodGroup(t *testing.T) {
	e := newSparkEnv(t, 1, "--enable-batch-scheduler", "--kube-scheduler-names=lockstep")
	// The PodGroup's minimum is the driver, and only its minResources stand for the executors.
	// Those are more than the nodes of all other tests have, so that it does not matter where the scheduler counts.
	app := e.applyRecipe("SparkApplication", "train", withoutGangLabel("/spec/driver"), withoutGangLabel("/spec/executor"),
		set("/spec/batchScheduler", "lockstep"), set("/spec/executor/cores", "100000"))
	e.AwaitReason(e.awaitMinimums(1)[0].Name, v1alpha1.ReasonUnschedulable, "")
	e.awaitPods(app, 0, 1)
	e.AddNodes(2, nodeGPUs, withCapacity(corev1.ResourceCPU, "101k"))
	pods := e.awaitPods(app, 3, 0)

	// The operator submits a changed application again.
	e.update(app, set("/spec/executor/instances", "1"))
	e.awaitPodsExcept(app, pods, 2, 0)
}
