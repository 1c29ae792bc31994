package install_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// released holds the chart and the programs of the last release. See hack/upgrade.mk.
var released = testcluster.Path("bin", "released")

// Under the release's values, a gang that is wrongly taken to have lost a member is deleted a second later.
func TestUpgradeFromTheLastReleaseLosesAndEvictsNothing(t *testing.T) {
	if _, err := os.Stat(released); err != nil {
		t.Fatal("run `make bin/released` first:", err)
	}
	e := startCluster(t, testcluster.Options{ControllerManager: true})
	e.Must(e.TryHelm("install", "--create-namespace", release, filepath.Join(released, "chart"), "--values=testdata/released-values.yaml"))
	e.awaitOurSchema()
	old := e.startReleased()

	var prepared, ended sync.WaitGroup
	upgraded := make(chan struct{})
	goOn := sync.OnceFunc(func() { close(upgraded) })
	defer ended.Wait()
	defer goOn()
	// The cases wait for each other, so they cannot be parallel tests, of which only a few run at once.
	for name, test := range upgradeCases {
		prepared.Add(1)
		isPrepared := sync.OnceFunc(prepared.Done)
		ended.Go(func() {
			defer isPrepared()
			e.subtest(name, func(e *env) {
				test(e, func() {
					isPrepared()
					if <-upgraded; t.Failed() {
						e.Skip("the upgrade has failed")
					}
				})
			})
		})
	}
	e.AddNode(2)
	canary := e.startGang("canary")
	if prepared.Wait(); t.Failed() {
		return
	}

	before := e.readAtRest()
	e.upgradeRelease(old)
	e.expectReadBack(before)
	e.awaitScheduler(ours, asksFor(testcluster.GPU, "1"))
	// Once the canary has been deleted for its loss and its room used again, today's programs have had the time to judge every gang.
	e.SetPhase(corev1.PodFailed, canary[0])
	e.AwaitGone(canary[1])
	e.startGang("successor")
	e.expectUnchanged(before, e.readStored())
}

// startReleased starts one replica of each program of the last release.
func (e *env) startReleased() map[string]*fixture.Replica {
	e.Helper()
	const variable = "LOCKSTEP_BINARIES"
	defer e.Setenv(variable, os.Getenv(variable))
	e.Setenv(variable, released)
	return map[string]*fixture.Replica{scheduler: e.StartReplica(scheduler), controller: e.StartReplica(controller)}
}

// upgradeRelease takes the steps of docs/install.md and CHANGELOG.md that apply to the release's values.
func (e *env) upgradeRelease(old map[string]*fixture.Replica) {
	e.Helper()
	oldPod := e.PodTemplate(scheduler)
	oldConfig := e.configOf(oldPod)

	// This flag also keeps the old chart's defaults, so the values that were added since are absent.
	e.Must(e.TryHelm("upgrade", release, chart, "--reuse-values", "--dry-run=server"))
	e.Must(e.TryHelm("upgrade", release, chart, "--reset-then-reuse-values", "--set=controller.replicas=0,pluginArgs.maxAgeingSeconds=7200"))
	want := strings.ReplaceAll(oldConfig, "      maxHoldSeconds: 7200\n", "      maxHoldSeconds: 7200\n      maxAgeingSeconds: 7200\n")
	if diff := cmp.Diff(e.effective(want), e.effective(e.configOf(e.PodTemplate(scheduler)))); diff != "" {
		e.Errorf("the upgrade changed the configuration:\n%s", diff)
	}
	if diff := cmp.Diff(oldConfig, e.configOf(oldPod)); diff != "" {
		e.Errorf("an old pod would restart with another configuration file:\n%s", diff)
	}

	e.stopReplica(old[controller])
	// As in a Deployment, the old scheduler stops once a new one is ready.
	leader := e.awaitLeader(scheduler, "")
	e.StartReplica(scheduler)
	e.stopReplica(old[scheduler])
	e.awaitLeader(scheduler, leader)

	e.Must(e.TryHelm("upgrade", release, chart, "--reset-then-reuse-values", "--set=controller.replicas=3"))
	e.StartReplica(controller)
	e.Delete(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "lockstep-config"}})
}

func TestAFailedUpgradeLeavesTheOldPodsAbleToRestart(t *testing.T) {
	e := startCluster(t, testcluster.Options{})
	e.Install()
	e.awaitOurSchema()
	oldPods := []corev1.PodTemplateSpec{e.PodTemplate(scheduler), e.PodTemplate(controller)}

	// The chart can see neither of these mistakes.
	e.Install("--values=" + tempFile(t, `
priorityClassName: mistyped
profile: {pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: Mistyped}}}]}
`))
	broken := e.Launch(scheduler, e.Cluster.Config.Host)
	if code, log := e.AwaitExit(broken.Process); code == 0 || !strings.Contains(log, "Mistyped") {
		t.Fatalf("the new scheduler exited with code %d and said:\n%s", code, log)
	}

	for _, pod := range oldPods {
		// The old ReplicaSet can replace its pod, and a kubelet can start that.
		replacement := fixture.ReleasePod(pod)
		replacement.GenerateName = "replacement-"
		e.Create(replacement)
		e.AwaitProbes(e.LaunchPod(pod, e.Cluster.Config.Host))
	}
	gangStartsWhole(e)
}

// effective returns a configuration with the defaults of Lockstep's arguments filled in.
func (e *env) effective(file string) (config schedulerv1.KubeSchedulerConfiguration) {
	e.Helper()
	e.Must(yaml.UnmarshalStrict([]byte(file), &config))
	for _, profile := range config.Profiles {
		raw := &profile.PluginConfig[0].Args.Raw
		args, err := configv1.ParseArgs(*raw)
		e.Must(err)
		*raw, err = yaml.Marshal(args)
		e.Must(err)
	}
	return config
}
