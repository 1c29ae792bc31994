// Package page_test uses the page of `kubectl lockstep ui` in a real browser, against the installed chart.
// It skips every test without the flag -chromium, which `make test-page` sets.
package page_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/page/browser"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

const rackLabel = "example.com/rack"

var (
	program = flag.String("chromium", "", "run the tests in this browser: a path, or a name on PATH")

	cluster   *testcluster.Cluster
	scheduler *fixture.Replica
	chromium  context.Context
)

func TestMain(m *testing.M) {
	flag.Parse()
	if *program == "" {
		os.Exit(m.Run())
	}
	if err := fixture.Run(context.Background(), fixture.ForRelease(testcluster.Options{ControllerManager: true}), func(f *fixture.Fixture) {
		ctx, stop, err := browser.Start(context.Background(), *program)
		f.Must(err)
		defer stop()
		chromium = ctx
		cluster = f.Cluster
		f.Install()
		f.StartReplica(fixture.Controller)
		scheduler = f.StartReplica(fixture.Scheduler)
		setScene(f)
		// The page does not start before the first Overview has been written.
		f.AwaitPlugin(cluster.Kubeconfig, "nvidia.com/gpu", "status")
		if m.Run() != 0 {
			f.Must(errors.New("tests failed"))
		}
	}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// setScene makes what all tests see, on four nodes of 8 GPUs. gpu-3 is cordoned. vision's detector runs on two nodes, and speech's
// transcribe holds all three that are open. speech's homework borrows half of the idle one.
func setScene(f *fixture.Fixture) {
	for i := range 4 {
		node := testcluster.Node(fmt.Sprint("gpu-", i), 8, map[string]string{rackLabel: fmt.Sprint("rack-", i/2)})
		node.Spec.Unschedulable = i == 3
		f.Create(node)
	}
	for _, namespace := range []string{"vision", "speech"} {
		f.Must(cluster.CreateNamespace(context.Background(), namespace))
	}
	team := testcluster.Team("eyes", 16, "vision")
	team.Spec.Devices[0].Max = new(int32(24))
	template := &lockstep.GangTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: "speech", Name: lockstep.AutoTemplate}}
	template.Spec.ReserveAfterSeconds = new(int32(0))
	start := time.Now().Add(30 * time.Hour)
	f.Create(team, template, testcluster.NodeReservation("firmware", map[string]string{rackLabel: "rack-1"}, start, start.Add(time.Hour)))

	isRunning := func(status scheduling.PodGroupStatus) bool { return status.Phase == scheduling.PhaseRunning }
	submit(f, "vision", "detector", 2, 8, 2*time.Hour, isRunning)
	submit(f, "speech", "transcribe", 3, 8, time.Hour, func(status scheduling.PodGroupStatus) bool { return status.ExpectedStartTime != nil })
	submit(f, "speech", "homework", 1, 4, 30*time.Minute, isRunning)
}

// submit creates a labelled Job, and waits until the status of its group is as wanted.
func submit(f *fixture.Fixture, namespace, name string, pods int32, gpus int64, limit time.Duration, isWanted func(scheduling.PodGroupStatus) bool) {
	pod := testcluster.Pod("", "", gpus)
	pod.Labels[lockstep.GangLabel] = lockstep.AutoTemplate
	pod.Spec.ActiveDeadlineSeconds = new(int64(limit.Seconds()))
	f.Create(&batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       batchv1.JobSpec{Completions: &pods, Parallelism: &pods, Template: corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}},
	})
	f.Eventually(func() error {
		var groups scheduling.PodGroupList
		f.Must(cluster.List(context.Background(), &groups, client.InNamespace(namespace), client.MatchingLabels{scheduling.WorkloadLabel: name}))
		if len(groups.Items) != 1 || !isWanted(groups.Items[0].Status) {
			return fmt.Errorf("the groups of job %s are %+v", name, groups.Items)
		}
		return nil
	})
}

type env struct {
	*testing.T
	*fixture.Fixture
}

// alone is for a test that changes what the others see.
func alone(t *testing.T) *env {
	if *program == "" {
		t.Skip("needs a browser; run `make test-page`")
	}
	return &env{t, fixture.New(t, cluster)}
}

func parallel(t *testing.T) *env {
	t.Parallel()
	return alone(t)
}

// ui is a running `kubectl lockstep ui`.
type ui struct {
	*testcluster.Process
	address string
}

var printedAddress = regexp.MustCompile(`(?m)^http://127\.0\.0\.1:\d+/\w{26}/$`)

// startUI runs the plugin as an administrator, unless the flags have a kubeconfig.
func (e *env) startUI(flags ...string) ui {
	e.Helper()
	u := ui{Process: e.launchUI(flags...)}
	e.Eventually(func() error {
		printed, err := u.Log()
		if u.address = printedAddress.FindString(printed); u.address == "" {
			return errors.Join(err, fmt.Errorf("no address in %q", printed))
		}
		return nil
	})
	return u
}

func (e *env) launchUI(flags ...string) *testcluster.Process {
	e.Helper()
	env := []string{"HOME=" + e.TempDir(), "KUBECONFIG=" + cluster.Kubeconfig}
	process, err := cluster.RunWithEnv(env, testcluster.Binary("kubectl-lockstep"), append([]string{"ui"}, flags...)...)
	e.Must(err)
	e.Cleanup(process.Kill)
	return process
}

// addGated creates a plain pod that is listed as waiting, and that changes nothing for the scene.
func (e *env) addGated(name string) *corev1.Pod {
	e.Helper()
	pod := e.NewPod(name, "", 1)
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/never"}}
	e.Create(pod)
	return pod
}
