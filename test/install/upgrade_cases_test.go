package install_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
)

// upgradeCases each leave gangs under the last release, call upgrade, and go on under today's programs.
// By the time that upgrade returns, their pods and groups have been found unchanged.
var upgradeCases = map[string]func(e *env, upgrade func()){
	"Groups":       groupsRunOn,
	"Job":          jobRunsOn,
	"Services":     servicesRunOn,
	"Line":         lineKeepsItsOrder,
	"Ageing":       ageingGangKeepsItsRoomAndItsLoan,
	"Gathering":    gatheringGangKeepsItsRoom,
	"Repair":       lostMemberKeepsItsRoom,
	"Placeholders": placeholdersKeepTheirRoom,
	"WaitingSet":   waitingStatefulSetDoesNotStartInPart,
	"StartingSet":  startingStatefulSetKeepsItsRoom,
	"MinResources": minResourcesKeepTheirRoom,
}

const deploymentName = "deployment"

func groupsRunOn(e *env, upgrade func()) {
	e.AddNode(16, func(node *corev1.Node) { node.Labels[corev1.LabelTopologyZone] = "a" })
	e.startGang("renamed", func(pod *corev1.Pod) { pod.Spec.SchedulerName = "scheduler-plugins-scheduler" })
	e.startGang("surplus")
	e.AddMember("surplus", 1)
	e.awaitGroupRunning("surplus", 3)

	roles := []string{"servers", "workers"}
	job := e.AddGangGroup("job", roles)
	for _, role := range roles {
		e.AddPodGroup(role, 1, partOf(job), func(group *v1alpha1.PodGroup) {
			group.Spec.Topology = &v1alpha1.Topology{Required: corev1.LabelTopologyZone}
		})
		e.AddMember(role, 1)
	}
	for _, role := range roles {
		e.awaitGroupRunning(role, 1)
	}
	e.Await(job, "phase Running", func() bool { return job.Status.Phase == v1alpha1.PhaseRunning })

	// Only the stored status tells that this gang's missing member has succeeded.
	shrunk := e.startGang("shrunk")
	e.SetPhase(corev1.PodSucceeded, shrunk[0])
	e.AwaitStatus("shrunk", "a success", func(status v1alpha1.PodGroupStatus) bool { return status.Succeeded == 1 })
	e.DeleteAndWait(shrunk[0])
	e.AwaitStatus("shrunk", "a member cleaned up", func(status v1alpha1.PodGroupStatus) bool { return status.Departures.CleanedUp == 1 })

	e.SetPhase(corev1.PodSucceeded, e.startGang("finished")...)
	e.AwaitPhase("finished", v1alpha1.PhaseFinished)

	e.AddPodGroup("incomplete", 2)
	e.awaitWaiting(v1alpha1.ReasonWaitingForMembers, e.AddMember("incomplete", 1))
	e.AwaitStatus("incomplete", "a member", func(status v1alpha1.PodGroupStatus) bool { return status.Members == 1 })

	upgrade()

	for group, devices := range map[string]int64{"renamed": 2, "surplus": 3, "shrunk": 1} {
		e.AwaitStatus(group, fmt.Sprint("one open run, and ", devices, " GPUs in use"), func(status v1alpha1.PodGroupStatus) bool {
			return len(status.Runs) == 1 && status.Runs[0].EndTime == nil && status.DevicesInUse[string(testcluster.GPU)] == devices
		})
	}
	e.SetPhase(corev1.PodSucceeded, shrunk[1])
	e.AwaitPhase("shrunk", v1alpha1.PhaseFinished)
	e.AddMember("incomplete", 1)
	e.awaitGroupRunning("incomplete", 2)
}

func jobRunsOn(e *env, upgrade func()) {
	e.AddNode(2)
	e.addTemplate(v1alpha1.Policy{})
	job := e.addJob()
	e.awaitMadeGroups(2)

	upgrade()

	e.AwaitRunsOf(job.Name, "runs 2")
	e.SetPhase(corev1.PodSucceeded, e.ListPods()...)
	e.AwaitStopped(job.Name, v1alpha1.PhaseFinished, "")
	e.AwaitRunsOf(job.Name, "Succeeded 2")
}

func servicesRunOn(e *env, upgrade func()) {
	e.AddNode(4)
	deployment := &appsv1.Deployment{ObjectMeta: e.Meta(deploymentName)}
	deployment.Spec.Replicas = new(int32(2))
	deployment.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	deployment.Spec.Selector, deployment.Spec.Template = e.serviceTemplate(deployment.Name)
	set := e.newStatefulSet()
	e.Create(deployment, set)
	e.awaitMadeGroups(2, 2)

	upgrade()

	e.AwaitRunsOf(deployment.Name, "runs 2")
	e.AwaitRunsOf(set.Name, "runs 2")
	e.awaitMadeGroups(2, 2)
}

// lineKeepsItsOrder has a gang at the front whose pods are the youngest, so only its stored status tells its place.
func lineKeepsItsOrder(e *env, upgrade func()) {
	e.AddNode(2)
	e.Create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "urgent"}, Value: 100})
	line := []string{"preempted", "older", "job", "younger"}
	preempted := e.startGang("preempted")
	e.awaitNextSecond()
	e.AddGang("older", 2, 1)
	e.awaitNextSecond()
	e.addTemplate(v1alpha1.Policy{})
	e.addJob()
	e.AwaitPodCount(6)
	e.awaitNextSecond()
	e.AddGang("younger", 2, 1)
	running := e.startGang("urgent", func(pod *corev1.Pod) { pod.Spec.PriorityClassName = "urgent" })
	e.AwaitGone(preempted...)
	e.AddMembers("preempted", 2, 1)
	e.awaitLine(line)

	upgrade()

	for len(line) > 0 {
		e.awaitLine(line)
		e.SetPhase(corev1.PodSucceeded, running...)
		e.Eventually(func() error {
			if running = e.ListPods(client.MatchingFields{"status.phase": string(corev1.PodRunning)}); len(running) != 2 {
				return fmt.Errorf("%d pods run, want 2", len(running))
			}
			return nil
		})
		for _, pod := range running {
			if !strings.HasPrefix(pod.Name, line[0]) {
				e.Fatalf("%s has started, but it was the turn of %s", pod.Name, line[0])
			}
		}
		line = line[1:]
	}
}

// ageingGangKeepsItsRoomAndItsLoan waits for another tenant's gang, and lends to one. The last release named both in its status.
func ageingGangKeepsItsRoomAndItsLoan(e *env, upgrade func()) {
	e.AddNode(4)
	neighbour := newEnv(e.T, e.Cluster)
	addNeighbour := func(name string, size, promise int32) []*corev1.Pod {
		neighbour.AddPodGroup(name, size, func(group *v1alpha1.PodGroup) { group.Spec.ExpectedRunSeconds = &promise })
		members := neighbour.AddMembers(name, int(size), 1, func(pod *corev1.Pod) { pod.Spec.NodeSelector = e.Labels() })
		neighbour.awaitGroupRunning(name, size)
		return members
	}
	blocker := addNeighbour("secret-blocker", 2, 3600)
	ageing := e.AddPodGroup("ageing", 4, func(group *v1alpha1.PodGroup) { group.Spec.ReserveAfterSeconds = new(int32(0)) })
	e.AddMembers("ageing", 4, 1)
	e.awaitHold("ageing", "a hold for its age", func(status v1alpha1.SchedulerStatus) bool { return status.AgesUntil != nil })
	borrower := addNeighbour("secret-borrower", 1, 1800)
	e.awaitHold("ageing", "a loan", func(status v1alpha1.SchedulerStatus) bool { return len(status.Loans) == 1 })
	later := e.addLaterGang()

	upgrade()

	e.awaitHeldGPUs("ageing", 4)
	e.Await(ageing, "an expected start, and no name of the neighbour's", func() bool {
		return ageing.Status.ExpectedStartTime != nil && !strings.Contains(string(asJSON(e, ageing.Status)), "secret")
	})
	e.SetPhase(corev1.PodSucceeded, blocker...)
	e.awaitHold("ageing", "only the borrower in its way", func(status v1alpha1.SchedulerStatus) bool {
		return len(status.HeldNodes) == 1 && status.HeldNodes[0].Occupied[string(testcluster.GPU)] == 1
	})
	neighbour.AwaitRunning(borrower...)
	e.SetPhase(corev1.PodSucceeded, borrower...)
	e.awaitGroupRunning("ageing", 4)
	e.ExpectNoNode(later)
}

func gatheringGangKeepsItsRoom(e *env, upgrade func()) {
	e.AddNode(3)
	blocker := e.startGang("blocker")
	e.AddPodGroup("gathering", 3, func(group *v1alpha1.PodGroup) {
		group.Spec.Mode = v1alpha1.ModeNonStrict
		group.Spec.ScheduleTimeoutSeconds = new(int32(1800))
	})
	e.AddMembers("gathering", 3, 1)
	e.awaitHold("gathering", "a slot", func(status v1alpha1.SchedulerStatus) bool { return status.GathersUntil != nil })
	later := e.addLaterGang()

	upgrade()

	e.awaitHeldGPUs("gathering", 1)
	// The old controller drops this field, if it is left to run beside today's scheduler.
	e.Kubectl("patch", "podgroup/gathering", "--namespace="+e.Namespace, "--subresource=status", "--type=merge", `--patch={"status": {"scheduler": {"heldNodes": null}}}`)
	e.awaitHeldGPUs("gathering", 1)
	e.SetPhase(corev1.PodSucceeded, blocker...)
	e.awaitGroupRunning("gathering", 3)
	e.ExpectNoNode(later)
}

func lostMemberKeepsItsRoom(e *env, upgrade func()) {
	e.AddNode(2)
	e.AddPodGroup("job", 2, func(group *v1alpha1.PodGroup) { group.Spec.RepairSeconds = new(int32(1800)) })
	lost := e.AddMembers("job", 2, 1)[0]
	e.awaitGroupRunning("job", 2)
	e.DeleteAndWait(lost)
	e.AwaitStatus("job", "a lost member", func(status v1alpha1.PodGroupStatus) bool {
		return status.Departures.Lost == 1 && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionDegraded)
	})
	e.awaitHold("job", "a repair", func(status v1alpha1.SchedulerStatus) bool { return len(status.Repairs) == 1 })
	later := e.addLaterGang()

	upgrade()

	e.awaitHeldGPUs("job", 1)
	e.AddMember("job", 1)
	e.AwaitStatus("job", "a recovery", func(status v1alpha1.PodGroupStatus) bool {
		return status.Running == 2 && meta.IsStatusConditionFalse(status.Conditions, v1alpha1.ConditionDegraded)
	})
	e.ExpectNoNode(later)
}

// placeholdersKeepTheirRoom although the last release did not store where that was.
func placeholdersKeepTheirRoom(e *env, upgrade func()) {
	e.AddNodes(3, 1)
	job := e.AddGangGroup("job", []string{"leader", "workers"})
	e.AddPodGroup("workers", 2, partOf(job), func(group *v1alpha1.PodGroup) {
		group.Spec.Placeholder = &v1alpha1.Placeholder{Resources: gpus(1), NodeSelector: e.Labels()}
	})
	e.AddPodGroup("leader", 1, partOf(job))
	e.AddMember("leader", 1)
	e.awaitGroupRunning("leader", 1)
	e.AwaitReason("workers", v1alpha1.ReasonReserving, "")
	later := e.addLaterGang()

	upgrade()

	e.Await(job, "two placeholders", func() bool { return job.Status.Scheduler != nil && len(job.Status.Scheduler.Placeholders) == 2 })
	e.AddMembers("workers", 2, 1)
	e.awaitGroupRunning("workers", 2)
	e.ExpectNoNode(later)
}

// waitingStatefulSetDoesNotStartInPart would, if today's controller ran beside the old scheduler.
func waitingStatefulSetDoesNotStartInPart(e *env, upgrade func()) {
	e.AddNode(1)
	e.Create(e.newStatefulSet())
	e.AwaitPodCount(1)
	e.awaitWaiting(v1alpha1.ReasonUnschedulable, e.ListPods()[0])
	e.AwaitReason(e.ListLivePodGroups()[0].Name, v1alpha1.ReasonUnschedulable, "")

	upgrade()

	e.AddNode(1)
	e.awaitMadeGroups(2)
}

// startingStatefulSetKeepsItsRoom although today's controller writes its placeholder anew.
func startingStatefulSetKeepsItsRoom(e *env, upgrade func()) {
	e.AddNode(2)
	set := e.newStatefulSet()
	set.Spec.Template.Annotations = map[string]string{kubelet.StartSeconds: "1800"}
	e.Create(set)
	e.AwaitPodCount(1)
	first := e.ListPods()[0]
	e.AwaitBound(first)
	group := e.ListLivePodGroups()[0].Name
	e.AwaitReason(group, v1alpha1.ReasonReserving, "")
	later := e.addLaterGang()

	upgrade()

	e.awaitHeldGPUs(group, 1)
	e.Annotate(kubelet.StartSeconds, "0", first)
	e.AwaitReason(group, v1alpha1.ReasonScheduled, "")
	e.ExpectNoNode(later)
}

func minResourcesKeepTheirRoom(e *env, upgrade func()) {
	e.AddNode(2)
	e.AddPodGroup("job", 1, func(group *v1alpha1.PodGroup) {
		group.Spec.MinResources = gpus(2)
		group.Spec.ScheduleTimeoutSeconds = new(int32(1800))
	})
	e.AddMember("job", 1)
	e.awaitGroupRunning("job", 1)
	e.awaitHold("job", "unused resources", func(status v1alpha1.SchedulerStatus) bool { return len(status.UnusedResources) == 1 })
	later := e.addLaterGang()

	upgrade()

	e.awaitHeldGPUs("job", 1)
	e.AddMember("job", 1)
	e.awaitGroupRunning("job", 2)
	e.ExpectNoNode(later)
}

// serviceTemplate returns a labelled template of pods with one GPU each, and its selector.
func (e *env) serviceTemplate(app string) (*metav1.LabelSelector, corev1.PodTemplateSpec) {
	template := corev1.PodTemplateSpec{Spec: e.NewPod("", "", 1).Spec}
	template.Labels = map[string]string{lockstep.GangLabel: "auto", "app": app}
	template.Spec.RestartPolicy = corev1.RestartPolicyAlways
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}, template
}

// newStatefulSet returns one of two pods, of which the second is made once the first is ready.
func (e *env) newStatefulSet() *appsv1.StatefulSet {
	set := &appsv1.StatefulSet{ObjectMeta: e.Meta("set")}
	set.Spec.Replicas = new(int32(2))
	set.Spec.Selector, set.Spec.Template = e.serviceTemplate(set.Name)
	return set
}

func partOf(parent *lockstep.GangGroup) fixture.PodGroupOption {
	return func(group *v1alpha1.PodGroup) { group.Spec.GangGroup = &v1alpha1.GangGroupReference{Name: parent.Name} }
}

func gpus(count int64) corev1.ResourceList {
	return corev1.ResourceList{testcluster.GPU: *resource.NewQuantity(count, resource.DecimalSI)}
}

func asJSON(e *env, status v1alpha1.PodGroupStatus) []byte {
	e.Helper()
	content, err := json.Marshal(status)
	e.Must(err)
	return content
}

// addLaterGang adds a gang of one pod that would fit, were the free GPUs not held.
func (e *env) addLaterGang() *corev1.Pod {
	e.Helper()
	e.awaitNextSecond()
	pod := e.AddGang("later", 1, 1)[0]
	e.AwaitReason("later", v1alpha1.ReasonUnschedulable, "")
	e.awaitWaiting(v1alpha1.ReasonUnschedulable, pod)
	return pod
}

// awaitNextSecond makes what follows younger than what came before, since an object's age is in whole seconds.
func (e *env) awaitNextSecond() {
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
}

func (e *env) awaitHold(group, wanted string, holds func(v1alpha1.SchedulerStatus) bool) {
	e.Helper()
	e.AwaitStatus(group, wanted, func(status v1alpha1.PodGroupStatus) bool { return status.Scheduler != nil && holds(*status.Scheduler) })
}

// awaitHeldGPUs reads a field that only today's scheduler writes.
func (e *env) awaitHeldGPUs(group string, count int64) {
	e.Helper()
	e.awaitHold(group, fmt.Sprint(count, " GPUs held on one node"), func(status v1alpha1.SchedulerStatus) bool {
		return len(status.HeldNodes) == 1 && status.HeldNodes[0].Devices[string(testcluster.GPU)] == count
	})
}

// awaitLine waits until the groups that have a position stand in this order. A group may have a longer name, as that of a Job has.
func (e *env) awaitLine(want []string) {
	e.Helper()
	e.Eventually(func() error {
		groups := slices.DeleteFunc(e.ListLivePodGroups(), func(group v1alpha1.PodGroup) bool { return group.Status.QueuePosition == 0 })
		slices.SortFunc(groups, func(a, b v1alpha1.PodGroup) int { return int(a.Status.QueuePosition - b.Status.QueuePosition) })
		var got []string
		for _, group := range groups {
			got = append(got, group.Name)
		}
		if !slices.EqualFunc(got, want, strings.HasPrefix) {
			return fmt.Errorf("the line is %v, want %v", got, want)
		}
		return nil
	})
}
