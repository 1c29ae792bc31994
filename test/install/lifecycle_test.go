package install_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

const (
	podGroupCRD = "podgroups.scheduling.x-k8s.io"
	crdCommand  = "kubectl apply --server-side --force-conflicts -f config/crd"
)

const communityGroup = `
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata: {namespace: default, name: veteran, labels: {team: ml}}
spec: {minMember: 3, minResources: {cpu: 1500m, nvidia.com/gpu: 3}, scheduleTimeoutSeconds: 0}
`

// installCommunityCRD leaves the cluster as scheduler-plugins would, with one PodGroup.
func (e *env) installCommunityCRD() {
	e.Helper()
	e.Kubectl("apply", "--filename="+fixture.CommunityCRD(e))
	e.Eventually(func() error {
		_, err := e.Cluster.Kubectl(e.Context(), "apply", "--filename="+tempFile(e.T, communityGroup))
		return err
	})
}

// describe returns what must outlive any change to the release.
func (e *env) describe(resource string) string {
	e.Helper()
	return e.Kubectl("get", resource, "--namespace=default", "--output=jsonpath={.metadata.uid} {.metadata.labels} {.spec}")
}

// awaitOurSchema waits until a PodGroup keeps a field that the community's schema would drop.
func (e *env) awaitOurSchema() {
	e.Helper()
	e.Eventually(func() error {
		group := testcluster.PodGroup("default", "probe", 1)
		group.Spec.Mode = v1alpha1.ModeNonStrict
		return e.Cluster.Create(e.Context(), group, client.DryRunAll, client.FieldValidation("Strict"))
	})
}

func TestMovingFromSchedulerPlugins(t *testing.T) {
	e := startCluster(t, testcluster.Options{ControllerManager: true})
	e.installCommunityCRD()
	before := e.describe("pg/veteran")

	if err := e.TryHelm("install", "--create-namespace", release, chart); err == nil || !strings.Contains(err.Error(), podGroupCRD) {
		t.Fatalf("Helm should refuse a CRD that is not its own, but gave: %v", err)
	}

	e.Install("--set=crds.install=false")
	for _, name := range []string{scheduler, controller} {
		log, err := e.StartReplica(name).Log()
		fixture.Must(t, err)
		if !strings.Contains(log, "older schema") || !strings.Contains(log, crdCommand) {
			t.Errorf("%s does not say how to replace the older schema:\n%s", name, log)
		}
	}
	e.subtest("OlderSchema", gangStartsWhole)

	e.Install("--set=crds.install=true", "--take-ownership", "--force-conflicts")
	e.awaitOurSchema()
	if after := e.describe("pg/veteran"); after != before {
		t.Errorf("the PodGroup was %s and is now %s", before, after)
	}
	e.subtest("GangGroupsWorkWithoutARestart", gangGroupStarts)
	e.subtest("LabelledJobsWorkWithoutARestart", labelledJobFollowsItsTemplate)
	e.subtest("OverviewComesWithoutARestart", (*env).awaitOverview)
}

func TestWithoutCRDsBothBinariesExitWithTheCommand(t *testing.T) {
	e := startCluster(t, testcluster.Options{})
	e.Install("--set=crds.install=false")
	for _, name := range []string{scheduler, controller} {
		r := e.Launch(name, e.Cluster.Config.Host)
		if code, log := e.AwaitExit(r.Process); code == 0 || !strings.Contains(log, crdCommand) {
			t.Errorf("%s exited with code %d and said:\n%s", name, code, log)
		}
	}
}

func TestUpgradeAndUninstallLoseNoGroup(t *testing.T) {
	e := startCluster(t, testcluster.Options{})
	e.installCommunityCRD()
	e.Must(e.TryHelm("install", "--create-namespace", "--take-ownership", "--force-conflicts", release, olderChart(t)))
	e.awaitOurSchema()
	e.Eventually(func() error { return e.Cluster.Create(t.Context(), testcluster.GangGroup("default", "job", "veteran")) })
	groups := func() string { return e.describe("pg/veteran") + e.describe("gg/job") }
	before := groups()

	e.subtest("UpgradeReplacesTheCRDs", func(e *env) {
		old := e.shortNames()
		e.Install()
		if diff := cmp.Diff([][]string{{"pg", "old"}, {"pg", "pgs"}}, [][]string{old, e.shortNames()}); diff != "" {
			e.Error(diff)
		}
	})
	e.subtest("PodsRestartOnlyForANewConfiguration", func(e *env) {
		first := e.generations()
		e.Install()
		same := e.generations()
		e.Install("--set=pluginArgs.repairSeconds=5")
		if changed := e.generations(); same != first || changed[0] == first[0] || changed[1] == first[1] {
			e.Errorf("the Deployments' generations went from %v to %v, then to %v", first, same, changed)
		}
	})
	e.subtest("OneReplicaNeedsNoElection", func(e *env) {
		e.Install("--set=scheduler.replicas=1,scheduler.leaderElect=false,controller.replicas=1,controller.leaderElect=false")
		replicas := []*fixture.Replica{e.StartReplica(scheduler), e.StartReplica(controller)}
		gangStartsWhole(e)
		if leases := e.Kubectl("get", "leases", "--namespace="+home, "--output=name"); leases != "" {
			e.Errorf("a Lease was taken: %s", leases)
		}
		for _, r := range replicas {
			e.stopReplica(r)
		}
	})
	e.subtest("SecondReleaseIsRefused", func(e *env) {
		if err := e.TryHelm("install", "second", chart, "--set=crds.install=false"); err == nil || !strings.Contains(err.Error(), "ownership") {
			e.Errorf("got %v", err)
		}
	})
	e.subtest("UninstallLeavesOnlyTheCRDs", func(e *env) {
		e.awaitScheduler(ours, labelled(v1alpha1.PodGroupLabel, "job"))
		e.Must(e.TryHelm("uninstall", release))
		const kinds = "crd,all,cm,sa,pdb,roles,rolebindings,clusterroles,clusterrolebindings,flowschemas,priorityclasses," +
			"mutatingadmissionpolicies,mutatingadmissionpolicybindings,validatingadmissionpolicies,validatingadmissionpolicybindings"
		left := e.Kubectl("get", kinds, "--all-namespaces", "--selector=app.kubernetes.io/name=lockstep", "--output=jsonpath={.items[*].metadata.name}")
		const crds = "ganggroups.lockstep-scheduler.io gangtemplates.lockstep-scheduler.io nodereservations.lockstep-scheduler.io " +
			"overviews.lockstep-scheduler.io " + podGroupCRD + " teams.lockstep-scheduler.io"
		if left != crds {
			e.Errorf("left behind: %s", left)
		}
		e.awaitScheduler(stock, labelled(v1alpha1.PodGroupLabel, "job"))
	})
	e.Install()
	if after := groups(); after != before {
		t.Errorf("the groups were %s and are now %s", before, after)
	}
}

func TestUninstallLeavesNoLease(t *testing.T) {
	e := startCluster(t, testcluster.Options{ControllerManager: true})
	e.Install()
	e.awaitOurSchema()
	// The scheduler finds a Lease that an earlier release has made, and the controller finds none.
	e.Create(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: scheduler}})
	for _, name := range []string{scheduler, controller} {
		leader := e.StartReplica(name)
		e.awaitLeader(name, "")
		// Like one that an uninstall has robbed of its rights, a leader that is killed does not release its Lease.
		leader.Kill()
	}

	e.Must(e.TryHelm("uninstall", release))
	e.Eventually(func() error {
		if left := e.Kubectl("get", "leases", "--namespace="+home, "--output=name"); left != "" {
			return fmt.Errorf("left behind: %s", left)
		}
		return nil
	})
}

// olderChart returns a copy of the chart whose PodGroup CRD has another short name.
func olderChart(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	_, err := fixture.Helm(t, "package", chart, "--version=0.0.1", "--destination="+dir)
	fixture.Must(t, err)
	run(t, dir, "tar", "-xzf", "lockstep-0.0.1.tgz")
	crd := filepath.Join(dir, "lockstep/files/crd/scheduling.x-k8s.io_podgroups.yaml")
	fixture.Must(t, os.WriteFile(crd, bytes.Replace(readFile(t, crd), []byte("- pgs\n"), []byte("- old\n"), 1), 0o600))
	return filepath.Join(dir, "lockstep")
}

func (e *env) shortNames() []string {
	e.Helper()
	var crd apiextensionsv1.CustomResourceDefinition
	e.Get("", podGroupCRD, &crd)
	return crd.Spec.Names.ShortNames
}

func (e *env) generations() (generations [2]int64) {
	e.Helper()
	for i, name := range []string{scheduler, controller} {
		var deployment appsv1.Deployment
		e.Get(home, name, &deployment)
		generations[i] = deployment.Generation
	}
	return generations
}
