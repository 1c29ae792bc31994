package install_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// The other tests use Helm 4. What they show of the objects holds for Helm 3 too, as long as it renders the same.
func TestHelm3RendersWhatHelm4Does(t *testing.T) {
	flags := []string{chart, "--values=" + tempFile(t, allMonitoring), "--values=" + tempFile(t, `
extraSchedulerNames: [other]
pluginArgs: {repairSeconds: 0, maxHoldSeconds: 10000000, packDevices: false}
profile: {plugins: {multiPoint: {disabled: [{name: ImageLocality}]}}}
`)}
	_, err := fixture.Helm3(t, slices.Concat([]string{"lint", "--strict"}, flags)...)
	fixture.Must(t, err)

	template := slices.Concat([]string{"template", release, "--kube-version=1.37.0"}, flags)
	want, err := fixture.Helm(t, template...)
	fixture.Must(t, err)
	got, err := fixture.Helm3(t, template...)
	fixture.Must(t, err)
	if diff := cmp.Diff(parseManifest(t, want), parseManifest(t, got)); diff != "" {
		t.Error(diff)
	}

	if _, err := fixture.Helm3(t, append(template, "--set=pluginArgs.repairSecs=1")...); err == nil || !strings.Contains(err.Error(), "repairSecs") {
		t.Errorf("an unknown value gave %v", err)
	}
}

// Helm 3 writes objects in another way than Helm 4: it computes patches itself.
func TestHelm3InstallsAndUpgrades(t *testing.T) {
	e := startCluster(t, testcluster.Options{})
	helm3 := func(args ...string) {
		t.Helper()
		_, err := fixture.Helm3(t, append(args, "--kubeconfig="+e.Cluster.Kubeconfig)...)
		e.Must(err)
	}
	e.installCommunityCRD()
	before := e.describe("pg/veteran")

	helm3("install", "--create-namespace", "--take-ownership", release, olderChart(t))
	e.awaitOurSchema()

	helm3("upgrade", release, chart, routed, "--reset-then-reuse-values", "--set=pluginArgs.repairSeconds=5")
	config := e.configOf(e.PodTemplate(scheduler))
	if names := e.shortNames(); !slices.Contains(names, "pgs") || !strings.Contains(config, "repairSeconds: 5\n") {
		t.Errorf("the upgrade left the short names %v and this configuration:\n%s", names, config)
	}

	// A release passes from Helm 3 to Helm 4.
	e.Install()
	helm3("uninstall", release)
	if after := e.describe("pg/veteran"); after != before {
		t.Errorf("the PodGroup was %s and is now %s", before, after)
	}
}
