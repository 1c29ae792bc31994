package scheduling

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// The tests that have a Team run alone, because a guarantee anywhere gives every gang with devices a status.

// addTeam gives the test's namespace a Team that reclaims at once.
func (e *env) addTeam(entries ...lockstep.TeamDevices) *lockstep.Team {
	e.Helper()
	team := e.ownTeam(0)
	team.Spec.Devices = entries
	e.createTeam(team)
	e.awaitTeamKnown(team)
	return team
}

func (e *env) awaitTeamKnown(team *lockstep.Team) {
	e.Helper()
	e.Await(team, "a status", func() bool { return team.Status.ObservedGeneration == team.Generation })
}

func guaranteed(gpus int32) lockstep.TeamDevices {
	return lockstep.TeamDevices{Resource: string(testcluster.GPU), Guaranteed: gpus}
}

func atMost(gpus int32) lockstep.TeamDevices {
	return lockstep.TeamDevices{Resource: string(testcluster.GPU), Max: &gpus}
}

func (e *env) awaitGuarantee(group string, want scheduling.Guarantee) {
	e.Helper()
	e.AwaitStatus(group, "guarantee "+string(want), func(s scheduling.PodGroupStatus) bool { return s.Scheduler != nil && s.Scheduler.Guarantee == want })
}

// addJob is for tests that play a job of one pod both as a gang and as a plain pod.
type addJob func(e *env, gpus int64, options ...fixture.PodOption) *corev1.Pod

func asGangAndAsPlainPod(t *testing.T, test func(*testing.T, addJob)) {
	t.Run("gang", func(t *testing.T) {
		test(t, func(e *env, gpus int64, options ...fixture.PodOption) *corev1.Pod {
			return e.AddGang(e.NextName("job"), 1, gpus, options...)[0]
		})
	})
	t.Run("plain pod", func(t *testing.T) { test(t, (*env).AddPod) })
}

func TestLightNamespacePassesASweep(t *testing.T) {
	asGangAndAsPlainPod(t, func(t *testing.T, add addJob) {
		e := alone(t)
		e.AddNode(4)
		running := e.AddPods(4, 1)
		e.AwaitRunning(running...)
		var sweep []*corev1.Pod
		for range 10 {
			sweep = append(sweep, add(e, 1))
		}
		e.awaitMarked(corev1.PodReasonUnschedulable, len(sweep), sweep...)
		light, here := e.neighbour()
		one := add(light, 1, here)
		light.awaitUnschedulable(one)

		e.SetPhase(corev1.PodSucceeded, running[0])
		light.AwaitBound(one)
		e.expectUnbound(sweep...)
	})
}

func TestVictimsReplacementDoesNotTakeTheFreedRoom(t *testing.T) {
	asGangAndAsPlainPod(t, func(t *testing.T, add addJob) {
		e := alone(t)
		e.AddNode(4)
		e.addTeam(guaranteed(4))
		guest, here := e.neighbour()
		template := guest.NewPod("", "", 2)
		here(template)
		priority(top)(template)
		template.Labels["app"] = "web"
		template.Spec.RestartPolicy = corev1.RestartPolicyAlways
		service := &appsv1.ReplicaSet{ObjectMeta: guest.Meta("web"), Spec: appsv1.ReplicaSetSpec{
			Replicas: new(int32(2)),
			Selector: &metav1.LabelSelector{MatchLabels: template.Labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: template.Labels}, Spec: template.Spec},
		}}
		guest.Create(service)
		guest.Await(service, "two ready pods", func() bool { return service.Status.ReadyReplicas == 2 })
		victims := guest.ListPods()

		owed := add(e, 4)
		e.AwaitRunning(owed)
		guest.AwaitEvent("Reclaimed", "within its Team's guarantee", victims...)
		guest.AwaitGone(victims...)
		guest.AwaitPodCount(2)
		guest.awaitMarked(corev1.PodReasonUnschedulable, 2, guest.ListPods()...)
		e.expectSurvivors(1, owed)
		guest.expectNoMentionOf(e.Namespace + "/")
	})
}

func TestReclaimTakesJobsBeforeServicesAndNothingThatFreesNoDevice(t *testing.T) {
	e := alone(t)
	node := e.AddNode(2)
	e.addTeam(guaranteed(1))
	guest, here := e.neighbour()
	job := guest.AddGang("job", 1, 1, here)
	withoutDevices := guest.AddPod(0, here)
	guest.AwaitRunning(job[0], withoutDevices)
	guest.awaitGuarantee("job", scheduling.GuaranteeOver)
	service := guest.AddPod(1, on(node), func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyAlways })
	guest.AwaitRunning(service)

	e.AwaitBound(e.AddGang("owed", 1, 1)...)
	e.awaitGuarantee("owed", scheduling.GuaranteeWithin)
	guest.AwaitGone(job...)
	guest.expectSurvivors(2, withoutDevices, service)
}

func TestSurplusAtTheCeilingOfASelectorAsksForNoNode(t *testing.T) {
	e := alone(t)
	e.AddNode(4)
	entry := atMost(1)
	entry.NodeSelector = e.Labels()
	e.addTeam(entry)
	minimum := e.AddGang("job", 1, 1)
	e.AwaitRunning(minimum...)
	surplus := e.AddMember("job", 1)
	e.awaitMarked(scheduling.ReasonExceedsTeamMax, 1, surplus)
	e.SetPhase(corev1.PodSucceeded, minimum...)
	e.AwaitBound(surplus)
}

func TestNobodyIsReclaimedForAGangThatWouldFitNowhere(t *testing.T) {
	e := alone(t)
	e.AddNodes(2, 2)
	e.addTeam(guaranteed(4))
	guest, here := e.neighbour()
	guests := guest.AddPods(4, 1, here)
	guest.AwaitRunning(guests...)
	e.AddGang("too-large", 1, 3)
	e.AwaitReason("too-large", scheduling.ReasonUnschedulable, "would not fit an empty cluster")
	guest.expectSurvivors(4, guests...)

	// Nor does it use up the guarantee, or keep the next gang from it.
	e.AwaitBound(e.AddGang("next", 1, 2)...)
	guest.expectSurvivors(2, guests...)
}

func TestNoPriorityEvictsWithinAnotherTeamsGuarantee(t *testing.T) {
	asGangAndAsPlainPod(t, func(t *testing.T, add addJob) {
		e := alone(t)
		e.AddNode(2)
		e.addTeam(guaranteed(1))
		within := add(e, 1)
		e.AwaitRunning(within)
		over := add(e, 1)
		e.AwaitRunning(over)
		guest, here := e.neighbour()
		guest.AwaitBound(add(guest, 1, here, priority(top)))
		e.AwaitGone(over)
		guest.awaitUnschedulable(add(guest, 1, here, priority(top)))
		e.expectSurvivors(1, within)
	})
}

func TestGroupSaysWhyItIsOverTheGuarantee(t *testing.T) {
	e := alone(t)
	e.AddNode(3)
	e.addTeam(guaranteed(2))
	e.AwaitRunning(e.AddGang("running", 3, 1)...)
	e.awaitGuarantee("running", scheduling.GuaranteeOver)
	e.AddGang("next", 1, 1)
	e.AwaitReason("next", scheduling.ReasonUnschedulable, "your team runs 3 of its 2 nvidia.com/gpu")
}

func TestCeilingCountsBindsThatHaveNotShown(t *testing.T) {
	asGangAndAsPlainPod(t, func(t *testing.T, add addJob) {
		e := alone(t)
		e.AddNode(8)
		e.addTeam(atMost(2))
		stall := e.stall(func(r testcluster.Request) bool { return r.Subresource == "binding" && r.Namespace == e.Namespace }, nil)
		first := add(e, 2)
		e.AwaitHits(stall, 1)
		second := add(e, 1)
		e.awaitMarked(scheduling.ReasonExceedsTeamMax, 1, second)
		stall.Lift()
		e.AwaitRunning(first)
		e.AwaitBound(add(e, 0))
		e.expectUnbound(second)

		e.SetPhase(corev1.PodSucceeded, first)
		e.AwaitBound(second)
	})
}

func TestOnlyAsManyJobsAskForNodesAsTheCeilingHasRoomFor(t *testing.T) {
	asGangAndAsPlainPod(t, func(t *testing.T, add addJob) {
		e := alone(t)
		e.AddNode(0)
		e.addTeam(atMost(2))
		first := add(e, 2)
		e.awaitAskingForNodes(first)
		e.awaitMarked(scheduling.ReasonExceedsTeamMax, 1, add(e, 1))
	})
}

func TestPlaceholdersAndSurplusCountForTheCeiling(t *testing.T) {
	e := alone(t)
	e.AddNodes(4, 2)
	team := e.addTeam(atMost(5))
	leader := e.addLeader()
	e.awaitMarked(scheduling.ReasonExceedsTeamMax, 1, leader)
	e.Edit(team, func() { team.Spec.Devices[0] = atMost(8) })
	e.AwaitBound(leader)

	e.AddNode(8)
	e.AddPodGroup("elastic", 1)
	e.AddMembers("elastic", 4, 1)
	e.AwaitBoundMembers("elastic", 2)
	e.AwaitBound(e.AddMembers("workers", 2, 2)...)
	e.expectSchedulerAwake()
	e.AwaitBoundMembers("elastic", 2)
}

func TestCeilingForSomeNodesLeavesTheOthers(t *testing.T) {
	asGangAndAsPlainPod(t, func(t *testing.T, add addJob) {
		e := alone(t)
		capped := e.AddNode(4)
		other := e.AddNode(2)
		entry := atMost(1)
		entry.NodeSelector = map[string]string{corev1.LabelHostname: capped.Name}
		e.addTeam(entry)
		e.awaitBoundOn(other, add(e, 2))
		e.awaitMarked(scheduling.ReasonExceedsTeamMax, 1, add(e, 3))
		e.awaitBoundOn(capped, add(e, 1))
	})
}

func TestGangThatItsTeamKeepsOffSomeNodesIsNotCalledTooLargeDuringAnOutage(t *testing.T) {
	t.Run("a ceiling", func(t *testing.T) {
		e := alone(t)
		e.AddNode(1, in(rack, e.Namespace))
		e.AddNode(1, in(rack, e.Namespace), cordoned)
		entry := atMost(1)
		entry.NodeSelector = map[string]string{rack: e.Namespace}
		e.addTeam(entry)
		e.awaitMarked(scheduling.ReasonExceedsTeamMax, 2, e.AddGang("job", 2, 1)...)
	})
	t.Run("a guarantee", func(t *testing.T) {
		e := alone(t)
		owned := e.AddNode(1)
		out := e.AddNode(1, cordoned)
		entry := guaranteed(2)
		entry.NodeSelector = map[string]string{corev1.LabelHostname: owned.Name}
		e.addTeam(entry)
		members := e.AddGang("job", 2, 1)
		e.awaitDiagnosis("job", scheduling.ReasonUnschedulable, "cannot do without nodes that are cordoned or not ready")
		e.Edit(out, func() { out.Spec.Unschedulable = false })
		e.AwaitBound(members...)
	})
}

func TestJobLeavesTheNodesOfItsGuaranteeRatherThanEvictOrWait(t *testing.T) {
	asGangAndAsPlainPod(t, func(t *testing.T, add addJob) {
		e := alone(t)
		owned := e.AddNode(2)
		other := e.AddNode(2)
		entry := guaranteed(2)
		entry.NodeSelector = map[string]string{corev1.LabelHostname: owned.Name}
		e.addTeam(entry)
		guest, here := e.neighbour()
		victim := guest.AddPod(2, here, on(owned))
		guest.AwaitRunning(victim)
		e.awaitBoundOn(other, add(e, 2))
		guest.expectSurvivors(1, victim)

		e.awaitBoundOn(owned, add(e, 2))
		guest.AwaitGone(victim)
	})
}

func TestEveryWayToAskForDRADevicesCountsForTheCeiling(t *testing.T) {
	template := func(e *env, request resourcev1.DeviceRequest) fixture.PodOption {
		name := e.NextName("gpu")
		request.Name = "gpu"
		spec := resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{request}}}
		e.Create(&resourcev1.ResourceClaimTemplate{ObjectMeta: e.Meta(name), Spec: resourcev1.ResourceClaimTemplateSpec{Spec: spec}})
		return usingTemplate(name)
	}
	// Each adds a job that takes two devices.
	for name, add := range map[string]func(e *env) []*corev1.Pod{
		"a count": func(e *env) []*corev1.Pod {
			return e.AddPods(1, 0, e.fromTemplate(resourcev1.ExactDeviceRequest{Count: 2}))
		},
		"all devices": func(e *env) []*corev1.Pod {
			return e.AddPods(1, 0, e.fromTemplate(resourcev1.ExactDeviceRequest{AllocationMode: resourcev1.DeviceAllocationModeAll}))
		},
		"alternatives": func(e *env) []*corev1.Pod {
			alternatives := []resourcev1.DeviceSubRequest{{Name: "two", DeviceClassName: e.Namespace, Count: 2}}
			return e.AddGang(e.NextName("job"), 1, 0, template(e, resourcev1.DeviceRequest{FirstAvailable: alternatives}))
		},
		"a shared claim": func(e *env) []*corev1.Pod {
			name := e.NextName("job")
			e.Create(&resourcev1.ResourceClaim{ObjectMeta: e.Meta(name), Spec: e.claimFor(resourcev1.ExactDeviceRequest{Count: 2})})
			return e.AddGang(name, 2, 0, usingClaim(name))
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := alone(t)
			e.addClass()
			for range 2 {
				e.addDeviceNode(deviceStyle{publish: twoDevices})
			}
			e.addTeam(lockstep.TeamDevices{Resource: e.Namespace, Max: new(int32(3))})
			first := add(e)
			e.AwaitRunning(first...)
			second := add(e)
			e.awaitMarked(scheduling.ReasonExceedsTeamMax, len(second), second...)
			e.SetPhase(corev1.PodSucceeded, first...)
			e.AwaitBound(second...)
		})
	}
}

func TestJobThatCannotStartKeepsNoOtherFromTheGuarantee(t *testing.T) {
	for name, broken := range map[string]fixture.PodOption{
		"a claim that does not exist": func(pod *corev1.Pod) {
			claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "missing"}
			pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
		},
		"an affinity for pods that do not exist": beside(membersOf("nobody")),
	} {
		t.Run(name, func(t *testing.T) {
			e := alone(t)
			e.AddNode(2)
			entry := guaranteed(2)
			entry.Max = new(int32(2))
			e.addTeam(entry)
			guest, here := e.neighbour()
			guest.AwaitRunning(guest.AddPods(2, 1, here)...)
			e.awaitUnschedulable(e.AddGang("broken", 1, 2, broken)...)
			e.AwaitBound(e.AddGang("next", 1, 1)...)
		})
	}
}

func TestNeitherADaemonSetNorAGracePeriodKeepsDevicesFromTheirOwner(t *testing.T) {
	e := alone(t)
	e.AddNode(2)
	e.addTeam(guaranteed(2))
	guest, here := e.neighbour()
	owner := guest.AddOwner()
	owner.APIVersion = "example.com/v1"
	owner.Kind = "DaemonSet"
	const week = 7 * 24 * 3600
	victim := guest.AddPod(2, here, slowToStop, grace(week), func(pod *corev1.Pod) { pod.OwnerReferences = []metav1.OwnerReference{owner} })
	guest.AwaitRunning(victim)

	e.AddGang("owed", 1, 2)
	guest.awaitTerminating(victim)
	if got := *victim.DeletionGracePeriodSeconds; got != 1800 {
		t.Errorf("the victim has %d s to stop, want half of maxHoldSeconds", got)
	}
}

func TestPlainPodStaysWithinTheGuaranteeOverARestart(t *testing.T) {
	e := alone(t)
	e.startOwnTeamScheduler()
	e.AddNode(6)
	e.addTeam(guaranteed(3))
	first := e.AddPod(1)
	e.AwaitRunning(first)
	older := e.AddPod(3)
	e.AwaitRunning(older)
	nextSecond()
	younger := e.AddPod(2)
	e.AwaitPods([]*corev1.Pod{younger}, "marked as within", func(pod *corev1.Pod) bool {
		_, condition := podutil.GetPodCondition(&pod.Status, lockstep.PodWithinGuarantee)
		return condition != nil && condition.Status == corev1.ConditionTrue
	})
	e.DeleteAndWait(first)
	e.scheduler.Kill()

	e.startOwnScheduler()
	guest, here := e.neighbour()
	guest.AwaitBound(guest.AddPod(3, here, priority(top), scheduledBy(e.SchedulerName)))
	e.AwaitGone(older)
	e.expectSurvivors(1, younger)
}

func TestGuaranteeForAnyNodesLeavesThoseThatAnotherSelects(t *testing.T) {
	asGangAndAsPlainPod(t, func(t *testing.T, add addJob) {
		e := alone(t)
		selected := e.AddNode(4)
		other := e.AddNode(4)
		// Packing would choose the node that is in use.
		e.AwaitRunning(e.AddPod(1, on(selected)))
		owner, _ := e.neighbour()
		entry := guaranteed(2)
		entry.NodeSelector = map[string]string{corev1.LabelHostname: selected.Name}
		owner.addTeam(entry)
		e.addTeam(guaranteed(4))
		e.awaitBoundOn(other, add(e, 2))
	})
}
