package install_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// scenarios are what the release must have the permissions for. A feature that needs a new one gets an entry here.
var scenarios = []struct {
	name string
	run  func(*env)
}{
	{"gang", gangStartsWhole},
	{"full", gangWaitsForRoom},
	{"ganggroup", gangGroupStarts},
	{"volumes", gangGetsVolumes},
	{"devices", gangGetsDevices},
	{"preemption", gangPreempts},
	{"loss", brokenGangIsDeleted},
	{"job", labelledJobFollowsItsTemplate},
	{"jobloss", brokenJobIsDeleted},
	{"demand", demandFollowsTheGang},
}

// runScenarios returns the namespace of each scenario, by name.
func (e *env) runScenarios() map[string]string {
	namespaces := map[string]string{}
	e.subtest("scenarios", func(e *env) {
		for _, scenario := range scenarios {
			e.subtest(scenario.name, func(e *env) {
				namespaces[scenario.name] = e.Namespace
				e.Parallel()
				scenario.run(e)
			})
		}
	})
	return namespaces
}

// startGang creates a gang of two members with one GPU each, and waits until both binaries have done their part.
func (e *env) startGang(group string, options ...fixture.PodOption) []*corev1.Pod {
	e.Helper()
	members := e.AddGang(group, 2, 1, options...)
	e.awaitGroupRunning(group, 2)
	return members
}

// awaitGroupRunning reads only fields that the community's schema has too, which AwaitStatus does not.
func (e *env) awaitGroupRunning(name string, members int32) {
	e.Helper()
	group := &v1alpha1.PodGroup{ObjectMeta: e.Meta(name)}
	e.Await(group, fmt.Sprint(members, " running"), func() bool {
		return group.Status.Phase == v1alpha1.PhaseRunning && group.Status.Running == members
	})
}

// awaitWaiting shows that the scheduler has seen the pod and left it unbound.
func (e *env) awaitWaiting(reason string, pod *corev1.Pod) {
	e.Helper()
	e.AwaitEvent(reason, "", pod)
	e.ExpectNoNode(pod)
}

func gangStartsWhole(e *env) {
	e.AddNode(2)
	e.AddPodGroup("job", 2)
	e.awaitWaiting(v1alpha1.ReasonWaitingForMembers, e.AddMember("job", 1))
	second := e.AddMember("job", 1)
	e.awaitGroupRunning("job", 2)
	e.AwaitEvent("Scheduled", "", second)
}

func gangWaitsForRoom(e *env) {
	e.AddNode(2)
	e.startGang("old")
	e.awaitWaiting(v1alpha1.ReasonUnschedulable, e.AddGang("new", 2, 1)[1])
	e.DeleteAll(&corev1.Pod{}, client.MatchingLabels{v1alpha1.PodGroupLabel: "old"})
	e.awaitGroupRunning("new", 2)
}

func gangGroupStarts(e *env) {
	e.AddNode(2)
	roles := []string{"servers", "workers"}
	job := e.AddGangGroup("job", roles)
	for _, role := range roles {
		e.AddPodGroup(role, 1, func(group *v1alpha1.PodGroup) { group.Spec.GangGroup = &v1alpha1.GangGroupReference{Name: job.Name} })
		e.AddMember(role, 1)
	}
	e.Await(job, "phase Running", func() bool { return job.Status.Phase == v1alpha1.PhaseRunning })
}

// gangGetsVolumes has one member take an existing volume and the other ask for a new one, which are different writes.
func gangGetsVolumes(e *env) {
	node := e.AddNode(2)
	e.AddVolume(node, "existing")
	e.AddPodGroup("job", 2)
	e.AddMember("job", 1, e.WithVolume("existing", fixture.NoProvisioner))
	second := e.AddMember("job", 1, e.WithVolume("provisioned", "example.com/disks"))
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: e.Meta(second.Name)}
	e.Await(claim, "a node chosen for the new volume", func() bool { return claim.Annotations["volume.kubernetes.io/selected-node"] == node.Name })
	e.AddVolume(node, "provisioned", func(volume *corev1.PersistentVolume) {
		volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	})
	e.awaitGroupRunning("job", 2)
}

func gangGetsDevices(e *env) {
	e.AddDevices(e.AddNode(2), 2)
	job := e.startGang("job", e.WithDevice())
	if first, second := e.DeviceOf(job[0]), e.DeviceOf(job[1]); first == "" || second == "" || first == second {
		e.Errorf("two members run on the devices %q and %q", first, second)
	}
}

func gangPreempts(e *env) {
	e.AddNode(2)
	e.Create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "urgent"}, Value: 100})
	low := e.startGang("low")
	e.startGang("high", func(pod *corev1.Pod) { pod.Spec.PriorityClassName = "urgent" })
	e.AwaitEvent("Preempted", "", low[0])
	e.AwaitPodCount(2)
}

func brokenGangIsDeleted(e *env) {
	e.AddNode(2)
	e.AddPodGroup("job", 2, func(group *v1alpha1.PodGroup) {
		group.Spec.MemberLossPolicy = v1alpha1.MemberLossDeleteGroup
		group.Spec.RepairSeconds = new(int32(1))
	})
	lost := e.AddMember("job", 1)
	survivor := e.AddMember("job", 1)
	e.awaitGroupRunning("job", 2)
	e.Delete(lost)
	e.AwaitPodCount(0)
	e.AwaitEvent(v1alpha1.ReasonGroupDeleted, "", survivor)
}
