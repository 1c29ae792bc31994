package scheduling

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// expecting gives a group a placeholder of so many GPUs on the test's nodes.
func (e *env) expecting(gpus string) fixture.PodGroupOption {
	return func(group *scheduling.PodGroup) {
		group.Spec.Placeholder = &scheduling.Placeholder{Resources: corev1.ResourceList{testcluster.GPU: resource.MustParse(gpus)}, NodeSelector: e.Labels()}
	}
}

// addLeader creates the gang "job": a leader of 2 GPUs, and two workers of 2 GPUs that do not exist yet.
func (e *env) addLeader() *corev1.Pod {
	e.Helper()
	e.AddGangGroup("job", []string{"leader", "workers"})
	e.AddPodGroup("workers", 2, partOf("job"), e.expecting("2"))
	e.AddPodGroup("leader", 1, partOf("job"))
	return e.AddMember("leader", 2)
}

func TestLeaderStartsOnlyWithRoomForWorkersThatComeLater(t *testing.T) {
	e := parallel(t)
	e.AddNodes(2, 2)
	leader := e.addLeader()
	e.awaitUnschedulable(leader)
	e.AwaitReason("leader", scheduling.ReasonUnschedulable, "2 of 3 members fit")

	e.AddNode(2)
	e.AwaitBound(leader)
	e.AwaitReason("workers", scheduling.ReasonReserving, "2 more have yet to be created")
	rival := e.AddPod(1)
	e.awaitUnschedulable(rival)

	// Neither is quite what the placeholder said, and they come one at a time.
	e.AwaitBound(e.AddMember("workers", 2, withHostPort))
	e.expectUnbound(rival)
	e.AwaitBound(e.AddMember("workers", 1), rival)
}

func TestSurplusKeepsOffTheRoomOfItsOwnGangsPlaceholders(t *testing.T) {
	e := parallel(t)
	e.AddNodes(3, 2)
	e.AwaitBound(e.addLeader())
	surplus := e.AddMember("leader", 2)
	e.awaitUnschedulable(surplus)
	e.AwaitBound(e.AddMembers("workers", 2, 2)...)
	e.expectUnbound(surplus)
}

func TestPlaceholdersMoveWhenTheirRoomIsLost(t *testing.T) {
	e := parallel(t)
	nodes := e.AddNodes(3, 2)
	leader := e.addLeader()
	e.AwaitBound(leader)
	for _, node := range nodes {
		if node.Name != leader.Spec.NodeName {
			e.Delete(node)
			break
		}
	}
	e.AwaitBound(e.AddPod(2, priority(high)))
	e.AwaitReason("workers", scheduling.ReasonUnschedulable, "0 of 2 members fit")

	e.AddNodes(2, 2)
	e.AwaitReason("workers", scheduling.ReasonReserving, "2 more have yet to be created")
	e.awaitUnschedulable(e.AddPod(1))
	e.AwaitBound(e.AddMembers("workers", 2, 2)...)
}

func TestPlaceholdersLetGoWhenTheGangEnds(t *testing.T) {
	e := parallel(t)
	e.AddNodes(3, 2)
	leader := e.addLeader()
	e.AwaitRunning(leader)
	rivals := e.AddPods(3, 2)
	e.awaitUnschedulable(rivals...)
	e.SetPhase(corev1.PodSucceeded, leader)
	e.AwaitBound(rivals...)
}

func TestPlaceholdersAreHeldOverARestartAndNoLongerThanMaxHoldSeconds(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler()
	e.AddNodes(3, 2)
	e.AwaitBound(e.addLeader())
	// A gang that another scheduler has started is left to that one.
	e.AddPodGroup("foreign", 2, e.expecting("2"))
	e.AddMember("foreign", 0, scheduledBy("other"), on(e.AddNode(0)))
	e.awaitNodesKnown()
	e.scheduler.Kill()
	rival := e.AddPod(2)
	e.startOwnScheduler()
	e.awaitUnschedulable(rival)
	e.scheduler.Kill()
	e.startOwnScheduler(withArguments(`{"maxHoldSeconds": 3}`))
	e.AwaitBound(rival)
}

// changing edits the placeholder that an earlier option has set.
func changing(change func(*scheduling.Placeholder)) fixture.PodGroupOption {
	return func(group *scheduling.PodGroup) { change(group.Spec.Placeholder) }
}

func TestRoomForTheGrowthOfAnOldGangIsHeldOverARestart(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler()
	e.AddNodes(3, 1)
	group := e.AddPodGroup("job", 1, e.expecting("1"))
	e.AwaitRunning(e.AddMember("job", 1))
	e.scheduler.Kill()
	longAgo := metav1.NewTime(time.Now().Add(-24 * time.Hour))
	e.EditStatus(group, func() { group.Status.RunStartTime = &longAgo })
	e.startOwnScheduler()

	e.Patch(group, `{"spec": {"minMember": 3}}`)
	e.AwaitBound(e.AddMember("job", 1))
	e.AwaitStatus("job", "the held room", func(s scheduling.PodGroupStatus) bool {
		return s.Scheduler != nil && len(s.Scheduler.Placeholders) == 1
	})
	e.scheduler.Kill()
	rival := e.AddPod(1)
	e.startOwnScheduler()
	e.awaitUnschedulable(rival)
	e.AwaitBound(e.AddMember("job", 1))
	e.AwaitStatus("job", "no held room", func(s scheduling.PodGroupStatus) bool { return s.Scheduler == nil })
}

func TestHeldRoomFollowsAnEditOfThePlaceholder(t *testing.T) {
	e := parallel(t)
	e.AddNodes(2, 2)
	group := e.AddPodGroup("job", 2, e.expecting("2"))
	e.AwaitBound(e.AddMember("job", 2))
	rival := e.AddPod(1)
	e.awaitUnschedulable(rival)
	e.Patch(group, `{"spec": {"placeholder": {"resources": {"nvidia.com/gpu": "1"}}}}`)
	e.AwaitBound(rival)

	rival = e.AddPod(1)
	e.awaitUnschedulable(rival)
	e.Patch(group, `{"spec": {"placeholder": null}}`)
	e.AwaitBound(rival)
}

func TestGangAgesForAPlaceholdersSlotThatIsPartlyTaken(t *testing.T) {
	e := parallel(t)
	e.AddNodes(2, 2)
	e.AddPodGroup("job", 2, e.expecting("2"), reserveAfter(1))
	e.AwaitBound(e.AddMember("job", 2))
	urgent := e.AddPod(1, priority(high))
	e.AwaitRunning(urgent)
	e.awaitDiagnosis("job", scheduling.ReasonReserving, "^holding room for 1 member as it comes free")
	rival := e.AddPod(1)
	e.awaitUnschedulable(rival)

	e.SetPhase(corev1.PodSucceeded, urgent)
	e.AwaitReason("job", scheduling.ReasonReserving, "1 more has yet to be created")
	e.expectUnbound(rival)
	e.AwaitBound(e.AddMember("job", 2))
}

func TestHandWrittenPlaceholderIsACopyOfAMemberOnlyIfItSaysSo(t *testing.T) {
	e := parallel(t)
	e.AddNode(4)
	e.AddPodGroup("copied", 2, e.expecting("1"), changing(func(p *scheduling.Placeholder) { p.CopyOf = &scheduling.MemberSelector{} }))
	e.AddMember("copied", 1, awayFrom(membersOf("copied")))
	e.AwaitReason("copied", scheduling.ReasonUnschedulable, "1 of 2 members fit.*anti-affinity")
	e.AddPodGroup("written", 2, e.expecting("1"))
	e.AwaitBound(e.AddMember("written", 1, withHostPort))
}

func TestPlaceholdersKeepApartAndDoNotRepelTheirMembers(t *testing.T) {
	repel := awayFrom(membersOf("workers"))
	repelling := &corev1.Pod{}
	repel(repelling)
	for name, test := range map[string]struct {
		placeholder func(*scheduling.Placeholder)
		member      fixture.PodOption
	}{
		"anti-affinity": {func(p *scheduling.Placeholder) { p.PodAntiAffinity = repelling.Spec.Affinity.PodAntiAffinity }, repel},
		"host port": {func(p *scheduling.Placeholder) {
			p.Containers = []scheduling.PlaceholderContainer{{HostPorts: []scheduling.HostPort{{Port: 29500}}}}
		}, withHostPort},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			e.AddNode(8)
			e.AddGangGroup("job", []string{"leader", "workers"})
			e.AddPodGroup("workers", 2, partOf("job"), e.expecting("1"), changing(test.placeholder))
			e.AddPodGroup("leader", 1, partOf("job"))
			leader := e.AddMember("leader", 1)
			e.AwaitReason("leader", scheduling.ReasonUnschedulable, "of 3 members fit")
			e.expectUnbound(leader)

			e.AddNode(8)
			e.AwaitBound(leader)
			e.awaitUnschedulable(e.AddPod(0, func(pod *corev1.Pod) {
				withHostPort(pod)
				pod.Spec.Affinity = repelling.Spec.Affinity
			}))
			e.AwaitBound(e.AddMember("workers", 1, test.member))
			e.AwaitBound(e.AddMember("workers", 1, test.member))
		})
	}
}

func TestPlaceholderSatisfiesNoAffinityOfAMember(t *testing.T) {
	e := parallel(t)
	e.AddNode(8)
	e.AddGangGroup("job", []string{"leader", "workers"})
	e.AddPodGroup("workers", 1, partOf("job"), e.expecting("1"))
	e.AddPodGroup("leader", 1, partOf("job"))
	leader := e.AddMember("leader", 1, beside(membersOf("workers")))
	e.AwaitReason("leader", scheduling.ReasonUnschedulable, "pod affinity")
	e.AwaitBound(leader, e.AddMember("workers", 1))
}

func TestWhatAPlaceholderNamesIsWaitedForAndDelaysNobody(t *testing.T) {
	for name, test := range map[string]struct {
		placeholder func(p *scheduling.Placeholder, name string)
		message     string
		create      func(e *env, node *corev1.Node)
	}{
		"RuntimeClass": {
			func(p *scheduling.Placeholder, name string) { p.RuntimeClassName = name },
			"RuntimeClass %s does not exist",
			func(e *env, _ *corev1.Node) {
				e.Create(&nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}, Handler: "sandbox"})
			},
		},
		"ResourceClaimTemplate": {
			func(p *scheduling.Placeholder, name string) {
				p.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: &name}}
			},
			"ResourceClaimTemplate %s does not exist",
			func(e *env, node *corev1.Node) {
				e.Create(&resourcev1.ResourceClaimTemplate{ObjectMeta: e.Meta(e.Namespace), Spec: resourcev1.ResourceClaimTemplateSpec{Spec: e.DeviceClaim()}})
				e.AddDevices(node, 1)
			},
		},
		"ResourceClaim": {
			func(p *scheduling.Placeholder, name string) {
				p.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &name}}
			},
			"%s",
			func(e *env, node *corev1.Node) {
				e.Create(&resourcev1.ResourceClaim{ObjectMeta: e.Meta(e.Namespace), Spec: e.DeviceClaim()})
				e.AddDevices(node, 1)
			},
		},
		"PersistentVolumeClaim": {
			func(p *scheduling.Placeholder, name string) {
				p.Volumes = []scheduling.PlaceholderVolume{{Name: "data", ClaimName: name}}
			},
			`persistentvolumeclaim "%s" not found`,
			func(e *env, node *corev1.Node) {
				e.WithVolume(e.Namespace, fixture.NoProvisioner)(&corev1.Pod{ObjectMeta: e.Meta(e.Namespace)})
				e.AddVolume(node, e.Namespace)
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			node := e.AddNode(2)
			e.AddPodGroup("job", 2, e.expecting("1"), reserveAfter(0), changing(func(p *scheduling.Placeholder) { test.placeholder(p, e.Namespace) }))
			member := e.AddMember("job", 1)
			e.AwaitReason("job", scheduling.ReasonUnschedulable, fmt.Sprintf(test.message, e.Namespace))
			other := e.AddPod(2)
			e.AwaitRunning(other)
			e.SetPhase(corev1.PodSucceeded, other)
			e.expectUnbound(member)
			test.create(e, node)
			e.AwaitBound(member)
		})
	}
}

func TestImpossiblePlaceholderIsNamed(t *testing.T) {
	e := parallel(t)
	e.AddNode(2)
	for _, amount := range []string{"-1", "9E"} {
		group := e.AddPodGroup(e.NextName("job"), 2, e.expecting(amount))
		member := e.AddMember(group.Name, 1)
		e.AwaitReason(group.Name, scheduling.ReasonUnschedulable, "amount of nvidia.com/gpu must be from 0 to 1P")
		e.expectUnbound(member)
	}

	e.AddPodGroup("wide", 2, e.expecting("1"), func(group *scheduling.PodGroup) {
		for i := range 100 {
			group.Spec.Placeholder.Resources[corev1.ResourceName(fmt.Sprint("example.com/r", i))] = resource.Quantity{}
		}
	})
	member := e.AddMember("wide", 1)
	e.AwaitReason("wide", scheduling.ReasonUnschedulable, "names 101 resources, and may name 100")
	e.expectUnbound(member)
}

func TestUnusedMinResourcesAreHeldUntilMembersUseThem(t *testing.T) {
	e := alone(t)
	e.startOwnScheduler()
	e.AddNodes(2, 3)
	timeout := func(group *scheduling.PodGroup) { group.Spec.ScheduleTimeoutSeconds = new(int32(forever)) }
	e.AddPodGroup("first", 1, minGPUs(5), timeout)
	e.AwaitBound(e.AddMember("first", 1))
	e.AddPodGroup("second", 1, minGPUs(2))
	second := e.AddMember("second", 1)
	e.awaitDiagnosis("second", scheduling.ReasonUnschedulable, "minResources needs 2 nvidia.com/gpu, and 1 is free")

	e.AwaitStatus("first", "the held resources", func(s scheduling.PodGroupStatus) bool {
		return s.Scheduler != nil && len(s.Scheduler.UnusedResources) > 0
	})
	e.scheduler.Kill()
	e.startOwnScheduler()
	executors := e.AddMembers("first", 4, 1)
	e.AwaitBound(executors...)
	e.expectUnbound(second)
	// Nothing is held any more, so the GPUs of members that end are free.
	e.AwaitRunning(executors[0])
	e.SetPhase(corev1.PodSucceeded, executors[0])
	e.AwaitBound(second)
}

func TestUnusedMinResourcesAreHeldForTheTimeoutOnly(t *testing.T) {
	e := alone(t)
	e.AddNode(2)
	e.AddPodGroup("job", 1, minGPUs(2), func(group *scheduling.PodGroup) { group.Spec.ScheduleTimeoutSeconds = new(int32(2)) })
	e.AwaitBound(e.AddMember("job", 1))
	e.AwaitBound(e.AddPod(1))
}

func TestPlaceholderRepelsAPlainPodThatNoMemberWould(t *testing.T) {
	e := parallel(t)
	e.AddNode(8)
	noisy := map[string]string{"test/noisy": "yes"}
	repelling := &corev1.Pod{}
	awayFrom(&metav1.LabelSelector{MatchLabels: noisy})(repelling)
	e.AddPodGroup("job", 2, e.expecting("1"), changing(func(p *scheduling.Placeholder) { p.PodAntiAffinity = repelling.Spec.Affinity.PodAntiAffinity }))
	e.AwaitBound(e.AddMember("job", 1))
	e.awaitUnschedulable(e.AddPod(1, func(pod *corev1.Pod) { pod.Labels = noisy }))
}
