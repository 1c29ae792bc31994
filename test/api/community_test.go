package api_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	community "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	communityclient "sigs.k8s.io/scheduler-plugins/pkg/generated/clientset/versioned"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

const installCommand = "kubectl apply --server-side --force-conflicts -f config/crd"

func TestTheCommunityClientLosesNothing(t *testing.T) {
	e := newEnv(t, cluster)
	clientset, err := communityclient.NewForConfig(cluster.Config)
	fixture.Must(t, err)
	theirs := clientset.SchedulingV1alpha1().PodGroups(e.Namespace)
	resources := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1500m")}
	started := metav1.NewTime(time.Unix(1e9, 0))
	spec := community.PodGroupSpec{MinMember: 4, MinResources: resources, ScheduleTimeoutSeconds: new(int32(0))}
	status := community.PodGroupStatus{Phase: community.PodGroupUnknown, OccupiedBy: "x", Running: 1, Succeeded: 2, Failed: 3, ScheduleStartTime: started}

	pg, err := theirs.Create(t.Context(), &community.PodGroup{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: spec}, metav1.CreateOptions{})
	fixture.Must(t, err)
	pg.Status = status
	_, err = theirs.UpdateStatus(t.Context(), pg, metav1.UpdateOptions{})
	fixture.Must(t, err)

	ours := e.group("a", 0)
	e.Refresh(ours)
	wantSpec := schedulingv1alpha1.PodGroupSpec{MinMember: 4, MinResources: resources, ScheduleTimeoutSeconds: new(int32(0))}
	wantStatus := schedulingv1alpha1.PodGroupStatus{Phase: "Unknown", OccupiedBy: "x", Running: 1, Succeeded: 2, Failed: 3, ScheduleStartTime: &started}
	if diff := cmp.Diff(wantSpec, ours.Spec) + cmp.Diff(wantStatus, ours.Status); diff != "" {
		t.Errorf("our type reads their object differently:\n%s", diff)
	}

	ours.Spec.Mode = schedulingv1alpha1.ModeNonStrict
	e.Must(e.Cluster.Update(t.Context(), ours))
	ours.Status.Members = 6
	e.Must(e.Cluster.Status().Update(t.Context(), ours))
	pg, err = theirs.Get(t.Context(), "a", metav1.GetOptions{})
	fixture.Must(t, err)
	if diff := cmp.Diff(spec, pg.Spec) + cmp.Diff(status, pg.Status); diff != "" {
		t.Errorf("their type reads our object differently:\n%s", diff)
	}
}

// communityObjects are valid under the community's CRD, some of them barely.
var communityObjects = map[string]string{
	"bare":  "",
	"empty": "spec: {}",
	"full": `
spec: {minMember: 4, minResources: {cpu: 2, memory: 512m}, scheduleTimeoutSeconds: 0}
status: {phase: Running, occupiedBy: ns/job, running: 4, succeeded: 1, failed: 2, scheduleStartTime: "2026-01-02T03:04:05Z"}`,
	"odd": `
spec: {minMember: 2147483647, minResources: {"no such/resource!": "-1", cpu: "1e1.5"}, scheduleTimeoutSeconds: -5}
status: {phase: PreScheduling, running: -1, occupiedBy: ` + strings.Repeat("x", 100_000) + "}",
}

// TestMoveFromSchedulerPlugins takes one cluster from no CRD, through the community's, to ours.
// Its API server acts as the oldest release that Lockstep supports.
func TestMoveFromSchedulerPlugins(t *testing.T) {
	c := fixture.StartCluster(t, testcluster.Options{SkipCRDs: true, APIServerFlags: []string{"--emulated-version=1.34"}})
	for _, stage := range []struct {
		name string
		run  func(*env)
	}{
		{"without a CRD the controller says what to install", checkMissingCRD},
		{"a running controller follows the upgrade", checkUpgradeUnderController},
		{"validation", checkValidation},
		{"objects read back whole", checkObjectsSurvive},
	} {
		if !t.Run(stage.name, func(t *testing.T) { stage.run(newEnv(t, c)) }) {
			return
		}
	}
}

func checkMissingCRD(e *env) {
	controller, err := e.Cluster.StartController()
	e.Must(err)
	if code, log := e.AwaitExit(controller.Process); code != 1 || !strings.Contains(log, installCommand) {
		e.Errorf("exit code %d, after:\n%s", code, log)
	}
}

func checkUpgradeUnderController(e *env) {
	e.installCommunityCRD()
	controller, proxy := startProxiedController(e.T, e.Cluster)
	log, err := controller.Log()
	e.Must(err)
	if !strings.Contains(log, "older schema") || !strings.Contains(log, "GangGroup CRD") || !strings.Contains(log, "GangTemplate CRD") ||
		!strings.Contains(log, "Team CRD") || !strings.Contains(log, "NodeReservation CRD") || !strings.Contains(log, "Overview CRD") ||
		strings.Count(log, installCommand) != 6 {
		e.Errorf("the log should name all six faults and their fix:\n%s", log)
	}

	e.start("a0", "a1")
	e.AddPodGroup("a", 2)
	e.await("a", "Running 0/0/2/0/0")
	letTimePass(e.T, e.Cluster)
	if writes := proxy.Writes(e.Namespace); len(writes) != 1 {
		e.Errorf("the fields that the schema drops cause writes: %v", writes)
	}

	e.installOurCRDs()
	e.await("a", "Running 2/2/2/0/0 Scheduled=True")
	e.AddGangGroup("g", []string{"a"})
	e.awaitGang("g", "Running 1/1")
}

func checkObjectsSurvive(e *env) {
	e.installCommunityCRD()
	for name, manifest := range communityObjects {
		e.store(e.parse(name, podGroup+manifest))
	}
	e.installOurCRDs()
	fresh := newEnv(e.T, e.Cluster)
	for name, manifest := range communityObjects {
		want := fresh.parse(name, podGroup+manifest)
		fresh.store(want)
		for _, place := range []*env{e, fresh} {
			place.expectWhole(want, want.DeepCopy())
		}
	}
	startController(e.T, e.Cluster)
	e.await("odd", "Pending 0/0/0/0/0 Scheduled=False Unschedulable")
}

func (e *env) installCommunityCRD() {
	e.Helper()
	e.Must(e.Cluster.InstallCRDs(fixture.CommunityCRD(e)))
	e.awaitSchema(false)
}

func (e *env) installOurCRDs() {
	e.Helper()
	e.Kubectl(strings.Fields(installCommand)[1:]...)
	e.Kubectl("wait", "--for=condition=Established", "--timeout=2m", "-f", "config/crd")
	e.awaitSchema(true)
}

// awaitSchema waits until the API server keeps spec.mode, or drops it.
func (e *env) awaitSchema(ours bool) {
	e.Helper()
	e.Eventually(func() error {
		probe := e.parse("probe", podGroup+"spec: {mode: Strict}")
		if err := e.Cluster.Create(e.Context(), probe, client.DryRunAll); err != nil {
			return err
		}
		if _, kept, _ := unstructured.NestedString(probe.Object, "spec", "mode"); kept != ours {
			return errors.New("the previous schema is still served")
		}
		return nil
	})
}
