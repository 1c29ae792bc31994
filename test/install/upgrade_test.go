package install_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// firstRelease holds the packaged chart of commit 1142def, values for it, and the objects that its programs left.
var firstRelease = testcluster.Path("test", "install", "testdata", "1142def")

// Under the release's values, a gang that is wrongly taken to have lost a member is deleted a second later.
func TestUpgradeFromTheFirstReleaseLosesAndEvictsNothing(t *testing.T) {
	e := startCluster(t, testcluster.Options{})
	e.Must(e.TryHelm("install", "--create-namespace", release, filepath.Join(firstRelease, "lockstep-0.1.0.tgz"),
		"--values="+filepath.Join(firstRelease, "values.yaml")))
	e.awaitOurSchema()
	replicas := e.leaveOldGangs()
	oldPod := e.PodTemplate(scheduler)
	oldConfig := e.configOf(oldPod)
	started := e.describeGangs(startedGangs)
	waiting := e.describeGangs(waitingGangs)

	// This flag also keeps the old chart's defaults, so the values that were added since are absent.
	e.Must(e.TryHelm("upgrade", release, chart, "--reuse-values", "--dry-run=server"))
	e.Must(e.TryHelm("upgrade", release, chart, "--reset-then-reuse-values"))
	if diff := cmp.Diff(e.effective(oldConfig), e.effective(e.configOf(e.PodTemplate(scheduler)))); diff != "" {
		t.Errorf("the upgrade changed the configuration:\n%s", diff)
	}
	if diff := cmp.Diff(oldConfig, e.configOf(oldPod)); diff != "" {
		t.Errorf("an old pod would restart with another configuration file:\n%s", diff)
	}
	e.awaitScheduler(ours, asksFor(testcluster.GPU, "1"))
	replicas = e.rollOut(replicas)
	for name, reason := range waitingReasons {
		e.awaitSchedulersReason(name, reason)
	}
	e.outwaitRepairs("canary-1")
	e.expectUnchanged(started, e.describeGangs(startedGangs))
	e.expectUnchanged(waiting, e.describeGangs(waitingGangs))

	// Those who install without the chart keep their configuration file.
	for _, name := range []string{scheduler, controller} {
		deployment := &appsv1.Deployment{}
		e.Get(home, name, deployment)
		e.Edit(deployment, func() { deployment.Spec.Template.Annotations[configAnnotation] = oldConfig })
	}
	e.rollOut(replicas)
	e.endTheWaits()
	e.outwaitRepairs("canary-2")
	e.expectUnchanged(started, e.describeGangs(startedGangs))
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

// rollOut replaces the replicas as a Deployment does: each old one stops once a new one is ready.
func (e *env) rollOut(old []*fixture.Replica) []*fixture.Replica {
	e.Helper()
	replicas := []*fixture.Replica{e.StartReplica(scheduler), e.StartReplica(controller)}
	for _, r := range old {
		e.stopReplica(r)
	}
	return replicas
}

// awaitSchedulersReason reads status.scheduler, which the first release did not have, so today's scheduler has judged the gang.
func (e *env) awaitSchedulersReason(name, reason string) {
	e.Helper()
	group := &v1alpha1.PodGroup{ObjectMeta: e.Meta(name)}
	e.Await(group, "the scheduler's reason "+reason, func() bool { return group.Status.Scheduler != nil && group.Status.Scheduler.Reason == reason })
	e.AwaitReason(name, reason, "")
}

// outwaitRepairs breaks a gang of the first release, and waits until it is deleted.
// By then the controller has had the time to do the same to any other gang.
func (e *env) outwaitRepairs(canary string) {
	e.Helper()
	members := e.ListMembers(canary)
	e.SetPhase(corev1.PodFailed, members[0])
	e.AwaitGone(members[1])
}

// endTheWaits gives each waiting gang what it lacks, and waits until they all run.
func (e *env) endTheWaits() {
	e.Helper()
	e.Create(e.NewPod("incomplete-late", "incomplete", 1))
	for _, name := range waitingGangs {
		node := testcluster.Node("more-"+name, 2, e.Labels())
		node.Labels[pool] = name
		e.Create(node)
	}
	for _, name := range waitingGangs {
		e.awaitGroupRunning(name, 2)
	}
}

// describeGangs returns what an upgrade must not change of some PodGroups, their GangGroups and their members.
func (e *env) describeGangs(names []string) (lines []string) {
	e.Helper()
	for _, name := range names {
		var group v1alpha1.PodGroup
		e.Get(e.Namespace, name, &group)
		status := group.Status
		lines = append(lines, fmt.Sprintf("PodGroup %s %s, %s, %s, counts %v, departures %+v, started %v, degraded %t",
			name, group.UID, asJSON(e, group.Spec), status.Phase,
			[]int32{status.Members, status.Scheduled, status.Running, status.Succeeded, status.Failed}, status.Departures,
			status.ScheduleStartTime, meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionDegraded)))
		if group.Spec.GangGroup != nil {
			var parent lockstep.GangGroup
			e.Get(e.Namespace, group.Spec.GangGroup.Name, &parent)
			lines = append(lines, fmt.Sprintf("GangGroup %s %s, %s, %s", parent.Name, parent.UID, asJSON(e, parent.Spec), parent.Status.Phase))
		}
		for _, pod := range e.ListMembers(name) {
			disrupted := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget })
			lines = append(lines, fmt.Sprintf("Pod %s %s %s on %q, deleted %v, disrupted %t",
				pod.Name, pod.UID, pod.Status.Phase, pod.Spec.NodeName, pod.DeletionTimestamp, disrupted))
		}
	}
	return lines
}

func asJSON[Spec v1alpha1.PodGroupSpec | lockstep.GangGroupSpec](e *env, spec Spec) []byte {
	e.Helper()
	content, err := json.Marshal(spec)
	e.Must(err)
	return content
}

func (e *env) expectUnchanged(before, after []string) {
	e.Helper()
	if diff := cmp.Diff(before, after); diff != "" {
		e.Errorf("the upgrade changed these:\n%s", diff)
	}
}
