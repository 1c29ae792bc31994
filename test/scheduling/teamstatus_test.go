package scheduling

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// These tests run alone, since every scheduler in the cluster writes the status of every Team.

// teamRound is longer than the scheduler's pause between two writes of a Team.
const teamRound = 4 * time.Second

// createTeam creates a Team that goes with the test.
func (e *env) createTeam(team *lockstep.Team) *lockstep.Team {
	e.Helper()
	e.Create(team)
	e.Cleanup(func() { e.Must(client.IgnoreNotFound(cluster.Delete(context.Background(), team))) })
	return team
}

func (e *env) ownTeam(guaranteed int32) *lockstep.Team {
	return testcluster.Team(e.Namespace, guaranteed, e.Namespace)
}

// onOwnNodes keeps a Team's entry from counting the nodes of a test that has begun, and waits for its turn to go on.
func (e *env) onOwnNodes(team *lockstep.Team) *lockstep.Team {
	team.Spec.Devices[0].NodeSelector = e.Labels()
	return team
}

func isTeamWrite(r testcluster.Request) bool { return r.Resource == "teams" && r.Verb == "update" }

// startOwnTeamScheduler starts a scheduler for this test, and keeps the shared one from writing Teams and the conditions of the test's pods.
// Any scheduler marks every pod that it finds within a guarantee, and one that lags finds others.
func (e *env) startOwnTeamScheduler(options ...configOption) {
	e.Helper()
	e.Cleanup(sharedProxy.Refuse(isTeamWrite).Lift)
	isMark := func(r testcluster.Request) bool {
		return r.Namespace == e.Namespace && r.Resource == "pods" && r.Subresource == "status"
	}
	e.Cleanup(sharedProxy.RefuseWith(isMark, apierrors.NewNotFound(corev1.Resource("pods"), "")).Lift)
	e.startOwnScheduler(options...)
}

// awaitUse waits for the numbers of a Team's entries, each as "in use/over/waiting".
func (e *env) awaitUse(team *lockstep.Team, want ...string) {
	e.Helper()
	e.Await(team, fmt.Sprint("in use/over/waiting ", want), func() bool {
		var got []string
		for _, d := range team.Status.Devices {
			got = append(got, fmt.Sprintf("%d/%d/%d", d.InUse, d.Over, d.Waiting))
		}
		return team.Status.ObservedGeneration == team.Generation && slices.Equal(got, want)
	})
}

// awaitProblem waits until a Team's condition is true with a matching message, or false if the pattern is empty.
func (e *env) awaitProblem(team *lockstep.Team, conditionType, messagePattern string) {
	e.Helper()
	message := regexp.MustCompile(messagePattern)
	e.Await(team, conditionType+" "+messagePattern, func() bool {
		condition := meta.FindStatusCondition(team.Status.Conditions, conditionType)
		return condition != nil && (condition.Status == metav1.ConditionTrue) == (messagePattern != "") && message.MatchString(condition.Message)
	})
}

// seriesOf returns the values of a metric's series that have the given labels, each as name=value.
func (e *env) seriesOf(scheduler *testcluster.Component, name string, labels ...string) (values []float64) {
	e.Helper()
	families, err := scheduler.Metrics(e.Context())
	e.Must(err)
	for _, series := range families[name].GetMetric() {
		lacking := slices.Clone(labels)
		for _, label := range series.GetLabel() {
			lacking = slices.DeleteFunc(lacking, func(l string) bool { return l == label.GetName()+"="+label.GetValue() })
		}
		if len(lacking) == 0 {
			values = append(values, series.GetCounter().GetValue()+series.GetGauge().GetValue())
		}
	}
	return values
}

func (e *env) awaitSeries(name string, labels []string, want ...float64) {
	e.Helper()
	e.Eventually(func() error {
		if got := e.seriesOf(e.scheduler, name, labels...); !slices.Equal(got, want) {
			return fmt.Errorf("%s%v is %v, want %v", name, labels, got, want)
		}
		return nil
	})
}

func TestTeamShowsWhatItUsesAndWaitsForInEachEntry(t *testing.T) {
	e := alone(t)
	team := e.ownTeam(1)
	team.Spec.Devices = slices.Insert(team.Spec.Devices, 0,
		lockstep.TeamDevices{Resource: string(testcluster.GPU), NodeSelector: map[string]string{rack: "a"}, Guaranteed: 3, Max: new(int32(8))})
	e.createTeam(team)
	e.AddNode(4, in(rack, "a"))
	other := e.AddNode(2, in(rack, "b"))
	e.awaitUse(team, "0/0/0", "0/0/0")

	// A gang is over as a whole, and the pods of other schedulers count.
	e.AwaitBound(e.AddGang("within", 2, 1, selectingRack("a"))...)
	over := e.AddGang("over", 2, 1, selectingRack("a"))
	e.AwaitBound(over...)
	e.AddPod(1, on(other), scheduledBy("another"))
	waits := e.AddGang("waits", 2, 1, selectingRack("a"))
	e.AddPod(2, selectingRack("b"))
	e.AddPodGroup("incomplete", 2)
	e.AddMember("incomplete", 1)
	e.awaitUse(team, "4/2/2", "1/0/2")
	e.expectTable([]string{"teams"},
		"NAME DEVICES GUARANTEED MAX IN USE OVER WAITING PROBLEMS AGE",
		team.Name+` nvidia.com/gpu\[a\],nvidia.com/gpu 3,1 8,- 4,1 2,0 2,2 \w+`)

	tenant := []string{"team=" + team.Name, "namespace=" + e.Namespace, "resource=nvidia.com/gpu"}
	entry := []string{"team=" + team.Name, "resource=nvidia.com/gpu", "nodes=" + rack + "=a"}
	e.awaitSeries("lockstep_devices_in_use", tenant, 5)
	e.awaitSeries("lockstep_devices_waiting", tenant, 4)
	e.awaitSeries("lockstep_team_guaranteed_devices", entry, 3)
	e.awaitSeries("lockstep_team_max_devices", entry[:1], 8)
	e.awaitSeries("lockstep_team_within_devices", entry, 2)
	e.awaitSeries("lockstep_team_over_devices", entry, 2)
	e.Eventually(func() error {
		if seconds := e.seriesOf(e.scheduler, "lockstep_device_seconds_total", tenant...); len(seconds) != 1 || seconds[0] == 0 {
			return fmt.Errorf("the device-seconds are %v", seconds)
		}
		return nil
	})

	e.SetPhase(corev1.PodSucceeded, over...)
	e.AwaitBound(waits...)
	e.awaitUse(team, "4/2/0", "1/0/2")
}

func TestTeamCountsTheDevicesOfAClass(t *testing.T) {
	e := alone(t)
	class := e.NewDeviceClass()
	team := e.ownTeam(1)
	team.Spec.Devices[0].Resource = class.Name
	e.createTeam(team)
	e.awaitProblem(team, lockstep.ConditionResourceNotFound, "^"+class.Name+": no node")

	withDevice := e.WithDevice()
	e.AddDevices(e.AddNode(0), 2)
	e.awaitProblem(team, lockstep.ConditionResourceNotFound, "")
	e.AwaitBound(e.AddGang("within", 1, 0, withDevice)...)
	e.AwaitBound(e.AddPod(0, withDevice))
	e.AddGang("waits", 2, 0, withDevice)
	e.awaitUse(team, "2/1/2")
}

func TestTeamsTellTheirProblemsUntilThoseAreSolved(t *testing.T) {
	e := alone(t)
	e.AddNode(4)
	e.AwaitBound(e.AddPod(1))
	later := e.Namespace + "-later"
	older := e.createTeam(e.onOwnNodes(e.ownTeam(3)))
	younger := e.createTeam(e.onOwnNodes(testcluster.Team(older.Name+"-younger", 2, e.Namespace, later)))
	e.awaitProblem(older, lockstep.ConditionNamespaceConflict, e.Namespace+" belongs to this Team, and the younger Team "+younger.Name)
	e.awaitProblem(younger, lockstep.ConditionNamespaceConflict, e.Namespace+" belongs to the older Team "+older.Name+",")
	e.awaitProblem(older, lockstep.ConditionNamespaceNotFound, "")
	e.awaitProblem(younger, lockstep.ConditionNamespaceNotFound, "^the namespace "+later+" does not exist$")
	for _, team := range []*lockstep.Team{older, younger} {
		e.awaitProblem(team, lockstep.ConditionOvercommitted, "add up to 5 on nodes that have 4")
	}
	e.awaitUse(older, "1/0/0")
	e.awaitUse(younger, "0/0/0")
	e.expectTable([]string{"teams"}, younger.Name+` .* NamespaceConflict,NamespaceNotFound,Overcommitted \w+`)

	e.AddNode(1)
	e.awaitProblem(younger, lockstep.ConditionOvercommitted, "")
	e.Must(cluster.CreateNamespace(e.Context(), later))
	e.Delete(older)
	e.awaitUse(younger, "1/0/0")
	e.Await(younger, "no problem", func() bool { return younger.Status.Summary.Problems == "" })
}

func TestTeamIsWrittenRarelyAndOnlyForAChange(t *testing.T) {
	e := alone(t)
	e.startOwnTeamScheduler()
	e.AddNode(1)
	team := e.createTeam(e.ownTeam(1))
	e.AwaitBound(e.AddPod(1))
	e.awaitUse(team, "1/0/0")
	writes := func() int {
		return len(slices.DeleteFunc(e.proxy.Writes(""), func(r testcluster.Request) bool { return !isTeamWrite(r) }))
	}

	before := writes()
	start := time.Now()
	for i := range 50 {
		e.AddGang(fmt.Sprint("job", i), 1, 1)
		time.Sleep(50 * time.Millisecond)
	}
	e.awaitUse(team, "1/0/50")
	// A slow machine only raises the bound.
	if got, most := writes()-before, 1+int(time.Since(start)/(3*time.Second)); got > most {
		t.Errorf("50 arrivals took %d writes, want at most %d", got, most)
	}

	time.Sleep(teamRound)
	before = writes()
	time.Sleep(2 * teamRound)
	if got := writes() - before; got > 0 {
		t.Errorf("nothing changed, yet the Team was written %d times", got)
	}

	refusal := e.refuse(isTeamWrite)
	e.AddPod(1)
	e.AwaitHits(refusal, 1)
	refusal.Lift()
	e.awaitUse(team, "1/0/51")
}

func TestUseIsRightAfterARestart(t *testing.T) {
	e := alone(t)
	e.startOwnTeamScheduler()
	node := e.AddNode(7)
	team := e.createTeam(e.ownTeam(3))
	e.AwaitBound(e.AddGang("within", 2, 1)...)
	e.AwaitBound(e.AddGang("over", 2, 1)...)
	ends := e.AddGang("ends", 3, 1)
	e.AwaitRunning(ends...)
	e.awaitUse(team, "7/5/0")

	e.scheduler.Kill()
	e.scheduler = nil
	e.SetPhase(corev1.PodSucceeded, ends...)
	e.AddPod(1, on(node))
	e.AddGang("waits", 4, 1)
	e.startOwnScheduler()
	e.awaitUse(team, "5/2/4")
	e.awaitSeries("lockstep_devices_in_use", []string{"namespace=" + e.Namespace}, 5)
}

func TestStandbyTellsNothingAboutUseUntilItTakesOver(t *testing.T) {
	e := alone(t)
	e.startOwnTeamScheduler(leaderElection(true))
	e.AddNode(4)
	e.expectSchedulerAwake()
	leader := e.scheduler
	standbyProxy := fixture.StartProxy(t, cluster)
	standby := e.launchScheduler(leaderElection(true), func(config *schedulerv1.KubeSchedulerConfiguration) {
		config.ClientConnection.Kubeconfig = standbyProxy.Kubeconfig
	})
	e.awaitLog(standby, "(?i)attempting to acquire leader lease")
	team := e.createTeam(e.ownTeam(2))
	e.AwaitBound(e.AddGang("within", 2, 1)...)
	e.AwaitBound(e.AddPod(1))
	e.AddGang("waits", 3, 1)
	e.awaitUse(team, "3/1/3")

	// The status is stale when the standby takes over.
	e.refuse(isTeamWrite)
	e.AwaitBound(e.AddPod(1))
	time.Sleep(teamRound)
	if slices.ContainsFunc(standbyProxy.Writes(""), isTeamWrite) {
		t.Error("the standby wrote a Team")
	}
	for _, name := range []string{"lockstep_devices_in_use", "lockstep_device_seconds_total", "lockstep_team_guaranteed_devices"} {
		if values := e.seriesOf(standby, name); len(values) > 0 {
			t.Errorf("the standby reports %s: %v", name, values)
		}
	}

	e.Terminate(leader.Process)
	e.scheduler = standby
	e.awaitUse(team, "4/2/3")
	e.awaitSeries("lockstep_devices_in_use", []string{"namespace=" + e.Namespace}, 4)
}

func TestUseFollowsAWorkloadThatStopsAndGoesOn(t *testing.T) {
	for name, c := range map[string]struct {
		workload   func(metav1.ObjectMeta, corev1.PodTemplateSpec) client.Object
		stop, goOn string
	}{
		"suspension": {func(object metav1.ObjectMeta, pods corev1.PodTemplateSpec) client.Object {
			return &batchv1.Job{ObjectMeta: object, Spec: batchv1.JobSpec{Parallelism: new(int32(2)), Completions: new(int32(2)), Template: pods}}
		}, `{"suspend": true}`, `{"suspend": false}`},
		"scale to zero": {func(object metav1.ObjectMeta, pods corev1.PodTemplateSpec) client.Object {
			pods.Spec.RestartPolicy = corev1.RestartPolicyAlways
			return &appsv1.Deployment{ObjectMeta: object, Spec: appsv1.DeploymentSpec{
				Replicas: new(int32(2)), Selector: &metav1.LabelSelector{MatchLabels: pods.Labels}, Template: pods,
			}}
		}, `{"replicas": 0}`, `{"replicas": 2}`},
	} {
		t.Run(name, func(t *testing.T) {
			e := alone(t)
			e.AddNode(2)
			team := e.createTeam(e.ownTeam(2))
			// Room that was wrongly held for a repair would count as use for the rest of the test.
			e.Create(&lockstep.GangTemplate{
				ObjectMeta: e.Meta(lockstep.AutoTemplate), Spec: lockstep.GangTemplateSpec{Policy: scheduling.Policy{RepairSeconds: new(int32(forever))}},
			})
			pods := corev1.PodTemplateSpec{Spec: e.NewPod("", "", 1).Spec}
			pods.Labels = map[string]string{lockstep.GangLabel: lockstep.AutoTemplate}
			workload := c.workload(e.Meta("work"), pods)
			e.Create(workload)
			defer e.Delete(workload, client.PropagationPolicy(metav1.DeletePropagationBackground))
			e.awaitUse(team, "2/0/0")
			// Use that ends between two samples makes no series.
			e.awaitSeries("lockstep_devices_in_use", []string{"team=" + team.Name}, 2)

			e.Patch(workload, `{"spec": `+c.stop+`}`)
			e.AwaitPodCount(0)
			e.awaitUse(team, "0/0/0")
			e.awaitSeries("lockstep_devices_in_use", []string{"team=" + team.Name}, 0)
			e.Patch(workload, `{"spec": `+c.goOn+`}`)
			e.awaitUse(team, "2/0/0")
		})
	}
}

func TestGuaranteeBeyondTheClusterAndItsDeletionHarmNothing(t *testing.T) {
	e := alone(t)
	e.AddNode(2)
	team := e.createTeam(e.onOwnNodes(e.ownTeam(10_000_000)))
	e.awaitProblem(team, lockstep.ConditionOvercommitted, "add up to 10000000 on nodes that have 2")
	running := e.AddGang("running", 2, 1)
	e.AwaitRunning(running...)
	waits := e.AddGang("waits", 2, 1)
	e.awaitUse(team, "2/0/2")

	e.Delete(team)
	e.awaitSeries("lockstep_team_guaranteed_devices", []string{"team=" + team.Name})
	e.awaitSeries("lockstep_devices_in_use", []string{"team=", "namespace=" + e.Namespace}, 2)
	e.AwaitStatus("running", "no guarantee", func(s scheduling.PodGroupStatus) bool { return s.Scheduler == nil || s.Scheduler.Guarantee == "" })
	e.expectSurvivors(2, running...)
	e.SetPhase(corev1.PodSucceeded, running...)
	e.AwaitBound(waits...)
}

func TestMetricsCountOnlyReclaimedVictimsAsSuch(t *testing.T) {
	e := alone(t)
	owner := alone(t)
	e.AddNode(3)
	e.AwaitRunning(e.AddGang("borrower", 2, 1)...)
	e.AwaitRunning(e.AddPod(1))
	ours := []string{"team=", "namespace=" + e.Namespace}
	e.AwaitBound(e.AddGang("urgent", 1, 1, priority(high))...)
	e.awaitSeries("lockstep_reclaimed_pods_total", ours, 0)

	e.awaitUse(owner.createTeam(owner.ownTeam(2)), "0/0/0")
	owner.AwaitBound(owner.AddGang("owner", 2, 1, func(pod *corev1.Pod) { pod.Spec.NodeSelector = e.Labels() })...)
	e.awaitSeries("lockstep_reclaimed_pods_total", ours, 2)
}
