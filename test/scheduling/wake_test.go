package scheduling

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// obstacle keeps a gang of two members with one GPU each from starting. It returns the one change that lets it start.
type obstacle func(e *env, group *scheduling.PodGroup) (members []*corev1.Pod, lift func())

// testWakeUps runs each obstacle alone, since another test's events could stand in for a lost wake-up.
// The scheduler's periodic flush cannot: it comes later than the tests wait.
func testWakeUps(t *testing.T, obstacles map[string]obstacle) {
	for name, obstruct := range obstacles {
		t.Run(name, func(t *testing.T) {
			e := alone(t)
			members, lift := obstruct(e, e.AddPodGroup("job", 2))
			e.awaitUnschedulable(members...)
			lift()
			e.AwaitBound(members...)
		})
	}
}

func TestChangeOfANodeWakesTheGang(t *testing.T) {
	testWakeUps(t, map[string]obstacle{
		"added": func(e *env, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			e.AddNode(1)
			return e.AddMembers("job", 2, 1), func() { e.AddNode(1) }
		},
		"grows": func(e *env, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			node := e.AddNode(1)
			return e.AddMembers("job", 2, 1), func() {
				e.EditStatus(node, func() { node.Status = testcluster.Node(node.Name, 2, nil).Status })
			}
		},
		"labelled": func(e *env, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			node := e.AddNode(2)
			return e.AddMembers("job", 2, 1, selectingRack("a")), func() { e.Edit(node, func() { node.Labels[rack] = "a" }) }
		},
		"untainted": func(e *env, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			node := e.AddNode(2, tainted)
			return e.AddMembers("job", 2, 1), func() { e.Edit(node, func() { node.Spec.Taints = nil }) }
		},
		"uncordoned": func(e *env, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			node := e.AddNode(2, cordoned)
			return e.AddMembers("job", 2, 1), func() { e.Edit(node, func() { node.Spec.Unschedulable = false }) }
		},
		"joins the required domain": func(e *env, group *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			e.Edit(group, func() { topology(rack, "")(group) })
			e.AddNode(1, in(rack, "a"))
			node := e.AddNode(1, in(rack, "b"))
			return e.AddMembers("job", 2, 1), func() { e.Edit(node, func() { node.Labels[rack] = "a" }) }
		},
		"gets a volume": func(e *env, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			node := e.AddNode(2)
			e.AddVolume(node, e.Namespace)
			return e.AddMembers("job", 2, 1, e.WithVolume(e.Namespace, fixture.NoProvisioner)), func() { e.AddVolume(node, e.Namespace) }
		},
		"gets a device": func(e *env, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			node := e.AddNode(2)
			e.AddDevices(node, 1)
			return e.AddMembers("job", 2, 1, e.WithDevice()), func() { e.AddDevices(node, 1) }
		},
	})
}

func TestChangeOfAnotherPodWakesTheGang(t *testing.T) {
	caches := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "cache"}}
	testWakeUps(t, map[string]obstacle{
		"deleted": func(e *env, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			occupant := e.AddPod(1, on(e.AddNode(2)))
			return e.AddMembers("job", 2, 1), func() { e.DeleteAndWait(occupant) }
		},
		"succeeds": func(e *env, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			occupant := e.AddPod(1, on(e.AddNode(2)))
			return e.AddMembers("job", 2, 1), func() { e.SetPhase(corev1.PodSucceeded, occupant) }
		},
		"shrinks": func(e *env, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			occupant := e.AddPod(0, on(e.AddNode(2)), cpus("40"))
			return e.AddMembers("job", 2, 1, cpus("20")), func() {
				e.Refresh(occupant)
				cpus("10")(occupant)
				e.Must(cluster.SubResource("resize").Update(e.Context(), occupant))
			}
		},
		"loses the label that repels": func(e *env, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			cache := e.AddPod(0, on(e.AddNode(2)), labelled("app", "cache"))
			return e.AddMembers("job", 2, 1, awayFrom(caches)), func() { e.Edit(cache, func() { cache.Labels = nil }) }
		},
		"is bound and attracts": func(e *env, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			e.AddNode(2)
			return e.AddMembers("job", 2, 1, beside(caches)), func() { e.AddPod(0, labelled("app", "cache")) }
		},
		"stops holding room": func(e *env, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			e.AddPod(1, on(e.AddNode(3)), priority(top))
			e.AddPodGroup("gatherer", 3, nonStrict(forever))
			gatherer := e.AddMembers("gatherer", 3, 1, priority(high))
			e.awaitHolding(2, gatherer...)
			return e.AddMembers("job", 2, 1), func() { e.DeleteAndWait(gatherer[0]) }
		},
	})
}

func cpus(amount string) fixture.PodOption {
	return func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
	}
}

func TestChangeOfTheGangItselfWakesIt(t *testing.T) {
	testWakeUps(t, map[string]obstacle{
		"minMember lowered": func(e *env, group *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			e.Edit(group, func() { group.Spec.MinMember = 3 })
			e.AddNode(2)
			members := e.AddMembers("job", 2, 1)
			nextSecond()
			e.awaitUnschedulable(e.AddMember("job", 3))
			return members, func() { e.Edit(group, func() { group.Spec.MinMember = 2 }) }
		},
		"minResources dropped": func(e *env, group *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			e.Edit(group, func() { minGPUs(1000)(group) })
			e.AddNode(2)
			return e.AddMembers("job", 2, 1), func() { e.Edit(group, func() { group.Spec.MinResources = nil }) }
		},
		"topology dropped": func(e *env, group *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			e.Edit(group, func() { topology(rack, "")(group) })
			e.AddNode(2)
			return e.AddMembers("job", 2, 1), func() { e.Edit(group, func() { group.Spec.Topology = nil }) }
		},
		"the member that did not fit gains a toleration": func(e *env, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			e.AddNode(2, tainted)
			members := []*corev1.Pod{e.AddMember("job", 1, tolerant), e.AddMember("job", 1)}
			return members, func() { e.Edit(members[1], func() { tolerant(members[1]) }) }
		},
		"a surplus member arrives that fits in place of a needed one": func(e *env, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			e.AddNode(2)
			first := e.AddMember("job", 1)
			e.awaitUnschedulable(e.AddMember("job", 3))
			return []*corev1.Pod{first}, func() { e.AwaitBound(e.AddMember("job", 1)) }
		},
		"the PodGroup that did not fit leaves the GangGroup": func(e *env, group *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			e.Edit(group, func() { partOf("both")(group) })
			both := e.AddGangGroup("both", []string{"job", "oversized"})
			e.AddNode(2)
			e.AddGang("oversized", 1, 3)
			return e.AddMembers("job", 2, 1), func() { e.Edit(both, func() { both.Spec.PodGroups = both.Spec.PodGroups[:1] }) }
		},
	})
}

func TestLiftingTheLastGateWakesTheGang(t *testing.T) {
	e := alone(t)
	e.AddNode(2)
	e.AddPodGroup("job", 2)
	free := e.AddMember("job", 1)
	held := e.AddMember("job", 1, gated)
	e.awaitWaiting(scheduling.ReasonWaitingForMembers, free)
	e.Edit(held, func() { held.Spec.SchedulingGates = nil })
	e.AwaitBound(free, held)
}

func TestGangWakesWhenANamespaceComesToMatchItsAffinity(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler()
	e.AddPod(0, on(e.AddNode(2)), labelled("app", "cache"))
	job := e.AddGang("job", 2, 1, beside(&metav1.LabelSelector{MatchLabels: map[string]string{"app": "cache"}}), func(pod *corev1.Pod) {
		pod.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].NamespaceSelector =
			&metav1.LabelSelector{MatchLabels: map[string]string{"team": e.Namespace}}
	})
	e.awaitUnschedulable(job...)

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}}
	e.Edit(namespace, func() { namespace.Labels["team"] = e.Namespace })
	e.AwaitBound(job...)
}

func TestGangWakesWhenItsCSIDriverArrivesOnANode(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler()
	node := e.AddNode(2)
	driver := e.Namespace + ".csi.example.com"
	csiNode := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}
	e.Create(csiNode, &storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: driver}, Spec: storagev1.CSIDriverSpec{PreventPodSchedulingIfMissing: new(true)}})
	job := e.AddGang("job", 2, 1, func(pod *corev1.Pod) {
		e.AddVolume(node, "", func(volume *corev1.PersistentVolume) {
			volume.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: pod.Name}}
			claim := &corev1.PersistentVolumeClaim{ObjectMeta: e.Meta(pod.Name), Spec: corev1.PersistentVolumeClaimSpec{
				VolumeName: volume.Name, StorageClassName: new(""), AccessModes: volume.Spec.AccessModes,
				Resources: corev1.VolumeResourceRequirements{Requests: volume.Spec.Capacity},
			}}
			volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: e.Namespace, Name: claim.Name}
			e.Create(claim)
		})
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pod.Name}}}}
	})
	for _, pod := range job {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: e.Meta(pod.Name)}
		e.Await(claim, "bound", func() bool { return claim.Status.Phase == corev1.ClaimBound })
	}
	e.awaitDiagnosis("job", scheduling.ReasonUnschedulable, "CSI driver")
	e.awaitNoWrites()

	e.Edit(csiNode, func() { csiNode.Spec.Drivers = []storagev1.CSINodeDriver{{Name: driver, NodeID: node.Name}} })
	e.AwaitBound(job...)
}

func TestGangWakesWhenDevicesThatWereReservedInMemoryComeFree(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler()
	e.AddDevices(e.AddNode(0), 2)
	withDevice := e.WithDevice()
	stall := e.stall(func(r testcluster.Request) bool {
		return r.Namespace == e.Namespace && r.Resource == "resourceclaims" && r.Verb == "update"
	}, nil)
	first := e.AddGang("first", 2, 0, withDevice)
	e.AwaitHits(stall, 2)
	second := e.AddGang("second", 2, 0, withDevice)
	e.awaitUnschedulable(second...)

	// The claims go with their pods, while the allocations that were never written still count.
	for _, pod := range first {
		e.DeleteAndWait(pod)
	}
	e.Eventually(func() error {
		var claims resourcev1.ResourceClaimList
		e.Must(cluster.List(e.Context(), &claims, client.InNamespace(e.Namespace)))
		if len(claims.Items) > len(second) {
			return fmt.Errorf("%d claims are left", len(claims.Items))
		}
		return nil
	})
	e.awaitUnschedulable(second...)
	stall.Lift()
	e.AwaitBound(second...)
}
