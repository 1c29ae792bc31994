package scheduling

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/storage/volume"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

func (e *env) csiDriver() string { return e.Namespace + ".csi.example.com" }

// addStorageClass returns the spec of a claim whose volume is provisioned once a pod that uses it has a node. The test is the provisioner.
func (e *env) addStorageClass(mode corev1.PersistentVolumeAccessMode) corev1.PersistentVolumeClaimSpec {
	e.Helper()
	e.Create(&storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}, Provisioner: e.csiDriver(), VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	})
	return corev1.PersistentVolumeClaimSpec{
		StorageClassName: &e.Namespace, AccessModes: []corev1.PersistentVolumeAccessMode{mode},
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}
}

// addVolumeClaim makes a claim called data. The option mounts it.
func (e *env) addVolumeClaim(spec corev1.PersistentVolumeClaimSpec) (*corev1.PersistentVolumeClaim, fixture.PodOption) {
	e.Helper()
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: e.Meta("data"), Spec: spec}
	e.Create(claim)
	return claim, func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
		}}}
	}
}

// awaitAsked waits until the scheduler has asked for a claim's volume, and returns the node that it has named.
func (e *env) awaitAsked(claim *corev1.PersistentVolumeClaim) string {
	e.Helper()
	e.Await(claim, "a selected node", func() bool { return claim.Annotations[volume.AnnSelectedNode] != "" })
	return claim.Annotations[volume.AnnSelectedNode]
}

// provision makes the volume for a claim. Unless onlyInRack is empty, the nodes of other racks cannot mount it.
func (e *env) provision(claim *corev1.PersistentVolumeClaim, onlyInRack string) {
	e.Helper()
	provided := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}, Spec: corev1.PersistentVolumeSpec{
		StorageClassName: e.Namespace, AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests,
		ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: e.csiDriver(), VolumeHandle: claim.Name}},
	}}
	if onlyInRack != "" {
		provided.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: rack, Operator: corev1.NodeSelectorOpIn, Values: []string{onlyInRack}}},
		}}}}
	}
	e.Create(provided)
}

func TestMembersOnSeveralNodesShareANewVolume(t *testing.T) {
	e := parallel(t)
	e.AddNodes(3, 1)
	claim, mounting := e.addVolumeClaim(e.addStorageClass(corev1.ReadWriteMany))
	job := e.AddGang("job", 3, 1, mounting)
	e.awaitAsked(claim)
	e.expectUnbound(job...)

	e.provision(claim, "")
	e.AwaitBound(job...)
}

func TestGangMovesToWhereItsNewVolumeCanBeMounted(t *testing.T) {
	e := parallel(t)
	e.AddNode(1, in(rack, "a"))
	e.AddNode(1, in(rack, "b"))
	claim, mounting := e.addVolumeClaim(e.addStorageClass(corev1.ReadWriteMany))
	job := e.AddGang("job", 2, 1, mounting)
	var first corev1.Node
	e.Get("", e.awaitAsked(claim), &first)
	e.AddNode(1, in(rack, first.Labels[rack]))

	e.provision(claim, first.Labels[rack])
	e.awaitBoundIn(rack, first.Labels[rack], job...)
}

func withVolumeTimeout(config *schedulerv1.KubeSchedulerConfiguration) {
	config.Profiles[0].PluginConfig = append(config.Profiles[0].PluginConfig, schedulerv1.PluginConfig{
		Name: "VolumeBinding", Args: runtime.RawExtension{Raw: []byte(`{"bindTimeoutSeconds": 5}`)},
	})
}

func TestGangWhoseVolumeNeverComesBindsNobodyAndLetsGo(t *testing.T) {
	e := parallel(t)
	style := deviceStyles["template"]
	e.addClass()
	e.startOwnScheduler(withVolumeTimeout)
	e.addDeviceNode(style)
	claim, mounting := e.addVolumeClaim(e.addStorageClass(corev1.ReadWriteOnce))
	e.AddPodGroup("job", 2)
	job := []*corev1.Pod{e.AddMember("job", 0, style.ask(e, 1)), e.AddMember("job", 0, style.ask(e, 1), mounting)}
	e.awaitAsked(claim)
	other := e.AddGang("other", 2, 0, style.ask(e, 1))

	e.AwaitEvent("", "no member was bound.*PersistentVolumeClaim data", job...)
	e.AwaitBound(other...)
	e.expectUnbound(job...)
}

func TestMemberThatGoesWhileAVolumeIsMadeStopsItsGang(t *testing.T) {
	e := parallel(t)
	e.AddNode(3)
	claim, mounting := e.addVolumeClaim(e.addStorageClass(corev1.ReadWriteOnce))
	e.AddPodGroup("job", 3)
	job := append(e.AddMembers("job", 2, 1), e.AddMember("job", 1, mounting))
	e.awaitAsked(claim)
	e.DeleteAndWait(job[0])
	e.expectSchedulerAwake()

	e.provision(claim, "")
	e.AwaitBound(e.AddPod(3))
	e.expectUnbound(job[1:]...)
}

func TestGangSaysWhichVolumeItWaitsFor(t *testing.T) {
	e := parallel(t)
	e.AddNode(2)
	claim, mounting := e.addVolumeClaim(e.addStorageClass(corev1.ReadWriteOnce))
	e.AddPodGroup("job", 2)
	job := []*corev1.Pod{e.AddMember("job", 1), e.AddMember("job", 1, mounting)}
	e.awaitAsked(claim)
	e.AwaitReason("job", scheduling.ReasonPreparing, "volumes and devices of job-1.*PersistentVolumeClaim data")

	e.provision(claim, "")
	e.AwaitBound(job...)
	e.AwaitStatus("job", "no reason to wait", func(s scheduling.PodGroupStatus) bool { return s.Scheduler == nil || s.Scheduler.Reason == "" })
}

func TestPodGroupThatGoesWhileAVolumeIsMadeStopsItsGang(t *testing.T) {
	e := parallel(t)
	e.AddNode(2)
	claim, mounting := e.addVolumeClaim(e.addStorageClass(corev1.ReadWriteOnce))
	group := e.AddPodGroup("job", 2)
	job := []*corev1.Pod{e.AddMember("job", 1), e.AddMember("job", 1, mounting)}
	e.awaitAsked(claim)
	e.Delete(group)
	e.AwaitBound(e.AddPod(2))
	e.expectUnbound(job...)
}

func TestHoldForAMemberWithAnEphemeralVolumeFailsNoOtherPlan(t *testing.T) {
	e := parallel(t)
	node := e.AddNode(2)
	e.Create(&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
		{Name: e.csiDriver(), NodeID: node.Name, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(25))}},
	}}})
	spec := e.addStorageClass(corev1.ReadWriteOnce)
	claim, mounting := e.addVolumeClaim(spec)
	e.provision(claim, "")
	e.AddPod(1, on(node))
	e.AddPodGroup("holder", 1, reserveAfter(0))
	e.awaitHolding(1, e.AddMember("holder", 2, func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{
			Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: spec}},
		}}}
	}))
	e.AwaitBound(e.AddGang("job", 2, 0, mounting)...)
	e.AwaitBound(e.AddPod(0, mounting))
}
