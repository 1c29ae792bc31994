package install_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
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
func (c *cluster) installCommunityCRD(t *testing.T) {
	t.Helper()
	module, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f={{.Dir}}", "sigs.k8s.io/scheduler-plugins").Output()
	must(t, err)
	c.kubectl(t, "apply", "--filename="+filepath.Join(strings.TrimSpace(string(module)), "config/crd/bases/scheduling.x-k8s.io_podgroups.yaml"))
	c.eventually(t, func() error {
		_, err := c.Kubectl(t.Context(), "apply", "--filename="+tempFile(t, communityGroup))
		return err
	})
}

// describe returns what must outlive any change to the release.
func (c *cluster) describe(t *testing.T, resource string) string {
	t.Helper()
	return c.kubectl(t, "get", resource, "--namespace=default", "--output=jsonpath={.metadata.uid} {.metadata.labels} {.spec}")
}

// awaitOurSchema waits until a PodGroup keeps a field that the community's schema would drop.
func (c *cluster) awaitOurSchema(t *testing.T) {
	t.Helper()
	c.eventually(t, func() error {
		group := testcluster.PodGroup("default", "probe", 1)
		group.Spec.Mode = v1alpha1.ModeNonStrict
		return c.Create(t.Context(), group, client.DryRunAll, client.FieldValidation("Strict"))
	})
}

func TestMovingFromSchedulerPlugins(t *testing.T) {
	c := startCluster(t, testcluster.Options{})
	c.installCommunityCRD(t)
	before := c.describe(t, "pg/veteran")

	if err := c.tryHelm(t, "install", "--create-namespace", release, chart); err == nil || !strings.Contains(err.Error(), podGroupCRD) {
		t.Fatalf("Helm should refuse a CRD that is not its own, but gave: %v", err)
	}

	c.install(t, "--set=crds.install=false")
	for _, name := range []string{scheduler, controller} {
		log, err := c.startReplica(t, name).Log()
		must(t, err)
		if !strings.Contains(log, "older schema") || !strings.Contains(log, crdCommand) {
			t.Errorf("%s does not say how to replace the older schema:\n%s", name, log)
		}
	}
	t.Run("OlderSchema", func(t *testing.T) { gangStartsWhole(c.site(t)) })

	c.install(t, "--set=crds.install=true", "--take-ownership", "--force-conflicts")
	c.awaitOurSchema(t)
	if after := c.describe(t, "pg/veteran"); after != before {
		t.Errorf("the PodGroup was %s and is now %s", before, after)
	}
	t.Run("GangGroupsWorkWithoutARestart", func(t *testing.T) { gangGroupStarts(c.site(t)) })
}

func TestWithoutCRDsBothBinariesExitWithTheCommand(t *testing.T) {
	c := startCluster(t, testcluster.Options{})
	c.install(t, "--set=crds.install=false")
	for _, name := range []string{scheduler, controller} {
		r, _ := c.launch(t, name)
		code, err := r.Wait(t.Context())
		must(t, err)
		log, err := r.Log()
		must(t, err)
		if code == 0 || !strings.Contains(log, crdCommand) {
			t.Errorf("%s exited with code %d and said:\n%s", name, code, log)
		}
	}
}

func TestUpgradeAndUninstallLoseNoGroup(t *testing.T) {
	c := startCluster(t, testcluster.Options{})
	c.installCommunityCRD(t)
	must(t, c.tryHelm(t, "install", "--create-namespace", "--take-ownership", "--force-conflicts", release, olderChart(t)))
	c.awaitOurSchema(t)
	c.eventually(t, func() error { return c.Create(t.Context(), testcluster.GangGroup("default", "job", "veteran")) })
	groups := func() string { return c.describe(t, "pg/veteran") + c.describe(t, "gg/job") }
	before := groups()

	t.Run("UpgradeReplacesTheCRDs", func(t *testing.T) {
		old := c.shortNames(t)
		c.install(t)
		if diff := cmp.Diff([][]string{{"pg", "old"}, {"pg", "pgs"}}, [][]string{old, c.shortNames(t)}); diff != "" {
			t.Error(diff)
		}
	})
	t.Run("PodsRestartOnlyForANewConfiguration", func(t *testing.T) {
		first := c.generations(t)
		c.install(t)
		same := c.generations(t)
		c.install(t, "--set=pluginArgs.repairSeconds=5")
		if changed := c.generations(t); same != first || changed[0] == first[0] || changed[1] == first[1] {
			t.Errorf("the Deployments' generations went from %v to %v, then to %v", first, same, changed)
		}
	})
	t.Run("OneReplicaNeedsNoElection", func(t *testing.T) {
		c.install(t, "--set=scheduler.replicas=1,scheduler.leaderElect=false,controller.replicas=1,controller.leaderElect=false")
		replicas := []*replica{c.startReplica(t, scheduler), c.startReplica(t, controller)}
		gangStartsWhole(c.site(t))
		if leases := c.kubectl(t, "get", "leases", "--namespace="+home, "--output=name"); leases != "" {
			t.Errorf("a Lease was taken: %s", leases)
		}
		for _, r := range replicas {
			r.stop(t)
		}
	})
	t.Run("SecondReleaseIsRefused", func(t *testing.T) {
		if err := c.tryHelm(t, "install", "second", chart, "--set=crds.install=false"); err == nil || !strings.Contains(err.Error(), "ownership") {
			t.Errorf("got %v", err)
		}
	})
	t.Run("UninstallLeavesOnlyTheCRDs", func(t *testing.T) {
		must(t, c.tryHelm(t, "uninstall", release))
		const kinds = "crd,all,cm,sa,pdb,roles,rolebindings,clusterroles,clusterrolebindings,flowschemas,priorityclasses"
		left := c.kubectl(t, "get", kinds, "--all-namespaces", "--selector=app.kubernetes.io/name=lockstep", "--output=jsonpath={.items[*].metadata.name}")
		if left != "ganggroups.lockstep-scheduler.io "+podGroupCRD {
			t.Errorf("left behind: %s", left)
		}
	})
	c.install(t)
	if after := groups(); after != before {
		t.Errorf("the groups were %s and are now %s", before, after)
	}
}

// olderChart returns a copy of the chart whose PodGroup CRD has another short name.
func olderChart(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	_, err := helm(t, "package", chart, "--version=0.0.1", "--destination="+dir)
	must(t, err)
	if out, err := exec.CommandContext(t.Context(), "tar", "-C", dir, "-xzf", dir+"/lockstep-0.0.1.tgz").CombinedOutput(); err != nil { //nolint:gosec // The test's own directory.
		t.Fatalf("%v: %s", err, out)
	}
	crd := filepath.Join(dir, "lockstep/files/crd/scheduling.x-k8s.io_podgroups.yaml")
	must(t, os.WriteFile(crd, bytes.Replace(readFile(t, crd), []byte("- pgs\n"), []byte("- old\n"), 1), 0o600))
	return filepath.Join(dir, "lockstep")
}

func (c *cluster) shortNames(t *testing.T) []string {
	t.Helper()
	var crd apiextensionsv1.CustomResourceDefinition
	c.get(t, "", podGroupCRD, &crd)
	return crd.Spec.Names.ShortNames
}

func (c *cluster) generations(t *testing.T) (generations [2]int64) {
	t.Helper()
	for i, name := range []string{scheduler, controller} {
		var deployment appsv1.Deployment
		c.get(t, home, name, &deployment)
		generations[i] = deployment.Generation
	}
	return generations
}
