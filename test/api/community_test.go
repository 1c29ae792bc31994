package api_test

import (
	"errors"
	"os/exec"
	"path/filepath"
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
)

const installCommand = "kubectl apply --server-side --force-conflicts -f config/crd"

func TestTheCommunityClientLosesNothing(t *testing.T) {
	s := newSite(t, cluster)
	clientset, err := communityclient.NewForConfig(cluster.Config)
	must(t, err)
	theirs := clientset.SchedulingV1alpha1().PodGroups(s.namespace)
	resources := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1500m")}
	started := metav1.NewTime(time.Unix(1e9, 0))
	spec := community.PodGroupSpec{MinMember: 4, MinResources: resources, ScheduleTimeoutSeconds: new(int32(0))}
	status := community.PodGroupStatus{Phase: community.PodGroupUnknown, OccupiedBy: "x", Running: 1, Succeeded: 2, Failed: 3, ScheduleStartTime: started}

	pg, err := theirs.Create(t.Context(), &community.PodGroup{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: spec}, metav1.CreateOptions{})
	must(t, err)
	pg.Status = status
	_, err = theirs.UpdateStatus(t.Context(), pg, metav1.UpdateOptions{})
	must(t, err)

	ours := s.group("a", 0)
	must(t, s.Get(t.Context(), client.ObjectKeyFromObject(ours), ours))
	wantSpec := schedulingv1alpha1.PodGroupSpec{MinMember: 4, MinResources: resources, ScheduleTimeoutSeconds: new(int32(0))}
	wantStatus := schedulingv1alpha1.PodGroupStatus{Phase: "Unknown", OccupiedBy: "x", Running: 1, Succeeded: 2, Failed: 3, ScheduleStartTime: &started}
	if diff := cmp.Diff(wantSpec, ours.Spec) + cmp.Diff(wantStatus, ours.Status); diff != "" {
		t.Errorf("our type reads their object differently:\n%s", diff)
	}

	ours.Spec.Mode = schedulingv1alpha1.ModeNonStrict
	must(t, s.Update(t.Context(), ours))
	ours.Status.Members = 6
	must(t, s.Status().Update(t.Context(), ours))
	pg, err = theirs.Get(t.Context(), "a", metav1.GetOptions{})
	must(t, err)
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
	c, err := testcluster.Start(t.Context(), testcluster.Options{SkipCRDs: true, APIServerFlags: []string{"--emulated-version=1.34"}})
	must(t, err)
	t.Cleanup(func() { c.Stop(t.Failed()) })
	for _, stage := range []struct {
		name string
		run  func(*testing.T, *testcluster.Cluster)
	}{
		{"without a CRD the controller says what to install", checkMissingCRD},
		{"a running controller follows the upgrade", checkUpgradeUnderController},
		{"validation", checkValidation},
		{"objects read back whole", checkObjectsSurvive},
	} {
		if !t.Run(stage.name, func(t *testing.T) { stage.run(t, c) }) {
			return
		}
	}
	must(t, c.Check())
}

func checkMissingCRD(t *testing.T, c *testcluster.Cluster) {
	controller, err := c.StartController()
	must(t, err)
	code, err := controller.Wait(t.Context())
	must(t, err)
	if log, _ := controller.Log(); code != 1 || !strings.Contains(log, installCommand) {
		t.Errorf("exit code %d, after:\n%s", code, log)
	}
}

func checkUpgradeUnderController(t *testing.T, c *testcluster.Cluster) {
	installCommunityCRD(t, c)
	controller, proxy := startProxiedController(t, c)
	log, err := controller.Log()
	must(t, err)
	if !strings.Contains(log, "older schema") || !strings.Contains(log, "GangGroup CRD") || strings.Count(log, installCommand) != 2 {
		t.Errorf("the log should name both faults and their fix:\n%s", log)
	}

	s := newSite(t, c)
	s.start("a0", "a1")
	s.create(s.group("a", 2))
	s.await("a", "Running 0/0/2/0/0")
	letTimePass(t, c)
	if writes := proxy.Writes(s.namespace); len(writes) != 1 {
		t.Errorf("the fields that the schema drops cause writes: %v", writes)
	}

	installOurCRDs(t, c)
	s.await("a", "Running 2/2/2/0/0 Scheduled=True")
	s.create(testcluster.GangGroup(s.namespace, "g", "a"))
	s.awaitGang("g", "Running 1/1")
}

func checkObjectsSurvive(t *testing.T, c *testcluster.Cluster) {
	installCommunityCRD(t, c)
	s := newSite(t, c)
	for name, manifest := range communityObjects {
		s.store(parse(t, name, podGroup+manifest))
	}
	installOurCRDs(t, c)
	fresh := newSite(t, c)
	for name, manifest := range communityObjects {
		want := parse(t, name, podGroup+manifest)
		fresh.store(want)
		for _, place := range []site{s, fresh} {
			place.expectWhole(want, want.DeepCopy())
		}
	}
	startController(t, c)
	s.await("odd", "Pending 0/0/0/0/0 Scheduled=False Unschedulable")
}

func installCommunityCRD(t *testing.T, c *testcluster.Cluster) {
	t.Helper()
	module, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f={{.Dir}}", "sigs.k8s.io/scheduler-plugins").Output()
	must(t, err)
	must(t, c.InstallCRDs(filepath.Join(strings.TrimSpace(string(module)), "config/crd/bases/scheduling.x-k8s.io_podgroups.yaml")))
	awaitSchema(t, c, false)
}

func installOurCRDs(t *testing.T, c *testcluster.Cluster) {
	t.Helper()
	_, err := c.Kubectl(t.Context(), strings.Fields(installCommand)[1:]...)
	must(t, err)
	_, err = c.Kubectl(t.Context(), "wait", "--for=condition=Established", "--timeout=2m", "-f", "config/crd")
	must(t, err)
	awaitSchema(t, c, true)
}

// awaitSchema waits until the API server keeps spec.mode, or drops it.
func awaitSchema(t *testing.T, c *testcluster.Cluster, ours bool) {
	t.Helper()
	must(t, testcluster.Eventually(t.Context(), func() error {
		probe := parse(t, "probe", podGroup+"metadata: {namespace: default}\nspec: {mode: Strict}")
		if err := c.Create(t.Context(), probe, client.DryRunAll); err != nil {
			return err
		}
		if _, kept, _ := unstructured.NestedString(probe.Object, "spec", "mode"); kept != ours {
			return errors.New("the previous schema is still served")
		}
		return nil
	}))
}
