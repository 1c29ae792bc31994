package workloads_test

import (
	"strconv"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

func amount(name corev1.ResourceName, text string) corev1.ResourceList {
	return corev1.ResourceList{name: resource.MustParse(text)}
}

// mostCPUs is more than half of a node's.
func mostCPUs(node *corev1.Node) corev1.ResourceList {
	return amount(corev1.ResourceCPU, strconv.FormatInt(node.Status.Allocatable.Cpu().Value()/2+1, 10))
}

// awaitNotStarted requires that an ordered StatefulSet has only its first pod, which waits for the given reason.
func (e *env) awaitNotStarted(set *appsv1.StatefulSet, messagePattern string) {
	e.Helper()
	e.AwaitReason(e.awaitMinimums(*set.Spec.Replicas)[0].Name, scheduling.ReasonUnschedulable, messagePattern)
	e.awaitPods(set.Name, 0, 1)
}

func TestLaterPodsGetTheDefaultsOfALimitRangeAsItIsNow(t *testing.T) {
	e := newEnv(t, 0)
	limits := &corev1.LimitRange{ObjectMeta: e.Meta("defaults"), Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
		{Type: corev1.LimitTypeContainer, DefaultRequest: mostCPUs(e.AddNode(8))},
	}}}
	e.Create(limits)
	set := e.statefulSet("set", 3)
	set.Spec.Template.Spec.Containers[0].Resources = corev1.ResourceRequirements{Limits: amount(testcluster.GPU, "1")}
	e.Create(set)
	e.awaitNotStarted(set, "would not fit an empty cluster")
	e.Edit(limits, func() { limits.Spec.Limits[0].DefaultRequest = amount(corev1.ResourceCPU, "1") })
	e.awaitPods("set", 3, 0)
}

func TestLaterPodsGetTheOverheadAndTolerationsOfTheirRuntimeClassAsItIsNow(t *testing.T) {
	e := newEnv(t, 0)
	node := e.AddNode(8, func(node *corev1.Node) {
		node.Spec.Taints = []corev1.Taint{{Key: "sandbox", Effect: corev1.TaintEffectNoSchedule}}
	})
	class := &nodev1.RuntimeClass{
		ObjectMeta: metav1.ObjectMeta{Name: e.Namespace},
		Handler:    "sandbox",
		Overhead:   &nodev1.Overhead{PodFixed: mostCPUs(node)},
		Scheduling: &nodev1.Scheduling{Tolerations: []corev1.Toleration{{Key: "sandbox", Operator: corev1.TolerationOpExists}}},
	}
	e.Create(class)
	set := e.statefulSet("set", 2)
	set.Spec.Template.Spec.RuntimeClassName = &class.Name
	e.Create(set)
	e.awaitNotStarted(set, "1 of 2 members fit.*Insufficient cpu")
	e.Edit(class, func() { class.Overhead.PodFixed = amount(corev1.ResourceCPU, "1") })
	e.awaitPods("set", 2, 0)
}

func TestLaterPodsAreSpread(t *testing.T) {
	e := newEnv(t, 0)
	inRack := func(name string) fixture.NodeOption { return func(node *corev1.Node) { node.Labels[rack] = name } }
	e.AddNode(8, inRack("a"))
	e.AddNode(1, inRack("b"))
	set := e.statefulSet("set", 6)
	set.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		TopologyKey: rack, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: set.Spec.Selector, MatchLabelKeys: []string{appsv1.ControllerRevisionHashLabelKey},
	}}
	e.Create(set)
	e.awaitNotStarted(set, "3 of 6 members fit")
	e.AddNode(2, inRack("b"))
	e.awaitPods("set", 6, 0)
}

func TestLaterPodsAreMadeFromTheTemplateAsItIsNow(t *testing.T) {
	e := newEnv(t, 0)
	e.AddNode(4)
	set := e.statefulSet("set", 3)
	twoGPUs := amount(testcluster.GPU, "2")
	oneGPU := set.Spec.Template.Spec.Containers[0].Resources
	set.Spec.Template.Spec.Containers[0].Resources = corev1.ResourceRequirements{Limits: twoGPUs}
	e.Create(set)
	e.awaitNotStarted(set, "2 of 3 members fit")
	e.Edit(set, func() { set.Spec.Template.Spec.Containers[0].Resources = oneGPU })
	e.awaitPods("set", 3, 0)
}

// withDisks gives each pod of a StatefulSet a claim for a local volume, which is chosen once the pod has a node.
func (e *env) withDisks(set *appsv1.StatefulSet) {
	e.WithVolume(e.Namespace, fixture.NoProvisioner)
	set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: &e.Namespace,
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:        corev1.VolumeResourceRequirements{Requests: amount(corev1.ResourceStorage, "1Gi")},
	}}}
}

func TestEachLaterPodNeedsADiskThoughItsClaimDoesNotExist(t *testing.T) {
	e := newEnv(t, 0)
	node := e.AddNode(8)
	set := e.statefulSet("set", 3)
	e.withDisks(set)
	e.AddVolume(node, e.Namespace)
	e.AddVolume(node, e.Namespace)
	e.Create(set)
	e.awaitNotStarted(set, "2 of 3 members fit.*persistent volumes")
	e.AddVolume(e.AddNode(8), e.Namespace)
	e.awaitPods("set", 3, 0)
}

func TestLaterPodsWaitForTheNodesOfTheDisksOfTheirOrdinals(t *testing.T) {
	for _, claimExists := range []bool{true, false} {
		t.Run("claim exists "+strconv.FormatBool(claimExists), func(t *testing.T) {
			e := newEnv(t, 0)
			nodes := e.AddNodes(3, 1)
			set := e.statefulSet("set", 2)
			set.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: 5}
			e.withDisks(set)
			for i, name := range []string{"data-set-5", "data-set-6"} {
				e.AddVolume(nodes[i], e.Namespace, func(pv *corev1.PersistentVolume) {
					pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: e.Namespace, Name: name}
				})
			}
			if claimExists {
				claim := &corev1.PersistentVolumeClaim{ObjectMeta: e.Meta("data-set-6"), Spec: set.Spec.VolumeClaimTemplates[0].Spec}
				e.Create(claim)
				e.Await(claim, "bound", func() bool { return claim.Status.Phase == corev1.ClaimBound })
			}
			busy := e.AddPod(1, func(pod *corev1.Pod) { pod.Spec.NodeName = nodes[1].Name })
			e.AwaitRunning(busy)
			e.Create(set)
			e.awaitNotStarted(set, "1 of 2 members fit")
			e.SetPhase(corev1.PodSucceeded, busy)
			e.awaitPods("set", 2, 0)
		})
	}
}

func TestLaterPodsWaitForTheDevicesThatTheirClaimsSelect(t *testing.T) {
	e := newEnv(t, 0)
	first := e.AddNode(0)
	second := e.AddNode(0)
	claim := e.DeviceClaim()
	claim.Devices.Requests[0].Exactly.Selectors = []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{
		Expression: `device.attributes["` + e.Driver() + `"].large`,
	}}}
	e.Create(&resourcev1.ResourceClaimTemplate{ObjectMeta: e.Meta("large"), Spec: resourcev1.ResourceClaimTemplateSpec{Spec: claim}})
	addLargeAndSmall := func(node *corev1.Node) {
		slice := testcluster.DeviceSlice(node.Name, e.Driver(), "gpu", 2)
		for i := range slice.Spec.Devices {
			slice.Spec.Devices[i].Attributes = map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"large": {BoolValue: new(i == 0)}}
		}
		e.Create(slice)
	}
	addLargeAndSmall(first)
	addLargeAndSmall(second)
	claiming := func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{}
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("large")}}
	}
	busy := e.AddPod(0, claiming)
	e.AwaitRunning(busy)

	set := e.statefulSet("set", 2)
	pod := &corev1.Pod{Spec: set.Spec.Template.Spec}
	claiming(pod)
	set.Spec.Template.Spec = pod.Spec
	e.Create(set)
	e.awaitNotStarted(set, "1 of 2 members fit.*suit the pod's claims")
	e.SetPhase(corev1.PodSucceeded, busy)
	e.awaitPods("set", 2, 0)
}

func TestOrderedStatefulSetWaitsForTheQuotaOfAllItsVolumes(t *testing.T) {
	e := newEnv(t, 2)
	quota := &corev1.ResourceQuota{ObjectMeta: e.Meta("disks"), Spec: corev1.ResourceQuotaSpec{Hard: amount(corev1.ResourcePersistentVolumeClaims, "1")}}
	e.Create(quota)
	e.Await(quota, "a status", func() bool { return len(quota.Status.Used) > 0 })
	set := e.statefulSet("set", 2)
	set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, Resources: corev1.VolumeResourceRequirements{Requests: amount(corev1.ResourceStorage, "1Gi")},
	}}}
	e.Create(set)
	e.awaitNotStarted(set, "has 0 persistentvolumeclaims left, and the volumes that have yet to be created need 1")
	e.Patch(quota, `{"spec": {"hard": {"persistentvolumeclaims": "2"}}}`)
	e.awaitNotStarted(set, "unbound immediate PersistentVolumeClaims")
}
