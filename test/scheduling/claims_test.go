package scheduling

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

var (
	oneGiB        = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	readWriteOnce = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
)

// withVolume gives each pod a claim of its own, which binds once the pod has a node.
func (a *arena) withVolume() podOption {
	a.Helper()
	a.create(&storagev1.StorageClass{
		ObjectMeta:        metav1.ObjectMeta{Name: a.name},
		Provisioner:       "kubernetes.io/no-provisioner",
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	})
	return func(pod *corev1.Pod) {
		a.create(&corev1.PersistentVolumeClaim{ObjectMeta: a.meta(pod.Name), Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &a.name,
			AccessModes:      readWriteOnce,
			Resources:        corev1.VolumeResourceRequirements{Requests: oneGiB},
		}})
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pod.Name},
		}}}
	}
}

// volume creates a local volume, whose name starts with its node's.
func (a *arena) volume(node *corev1.Node) {
	a.Helper()
	a.create(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: a.next(node.Name + ".volume")}, Spec: corev1.PersistentVolumeSpec{
		StorageClassName:       a.name,
		AccessModes:            readWriteOnce,
		Capacity:               oneGiB,
		PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Name}}},
		}}}},
	}})
}

// deviceClaim asks for one of the arena's devices.
func (a *arena) deviceClaim() resourcev1.ResourceClaimSpec {
	a.Helper()
	a.must(client.IgnoreAlreadyExists(cluster.Create(a.Context(), &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: a.name}})))
	return resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{
		{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: a.name}},
	}}}
}

// withDevice gives each pod a claim of its own, from a template.
func (a *arena) withDevice() podOption {
	a.Helper()
	a.create(&resourcev1.ResourceClaimTemplate{ObjectMeta: a.meta("gpu"), Spec: resourcev1.ResourceClaimTemplateSpec{Spec: a.deviceClaim()}})
	return func(pod *corev1.Pod) {
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("gpu")}}
	}
}

// device publishes one device in a pool of its own, whose name starts with its node's.
func (a *arena) device(node *corev1.Node) {
	a.Helper()
	pool := a.next(node.Name + ".pool")
	a.create(&resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: pool, Labels: map[string]string{arenaLabel: a.name}},
		Spec: resourcev1.ResourceSliceSpec{
			Driver:   "gpu.example.com",
			NodeName: &node.Name,
			Pool:     resourcev1.ResourcePool{Name: pool, Generation: 1, ResourceSliceCount: 1},
			Devices:  []resourcev1.Device{{Name: "gpu"}},
		},
	})
}

func (a *arena) volumeOf(pod *corev1.Pod) string {
	a.Helper()
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: a.meta(pod.Name)}
	a.refresh(claim)
	return claim.Spec.VolumeName
}

func (a *arena) deviceOf(pod *corev1.Pod) string {
	a.Helper()
	for _, status := range pod.Status.ResourceClaimStatuses {
		claim := &resourcev1.ResourceClaim{ObjectMeta: a.meta(*status.ResourceClaimName)}
		if a.refresh(claim); claim.Status.Allocation != nil {
			return claim.Status.Allocation.Devices.Results[0].Pool
		}
	}
	return ""
}

func TestTwoMembersNeverGetTheSameVolumeOrDevice(t *testing.T) {
	for name, kind := range map[string]struct {
		claim   func(*arena) podOption
		supply  func(*arena, *corev1.Node)
		grantOf func(*arena, *corev1.Pod) string
	}{
		"volume": {(*arena).withVolume, (*arena).volume, (*arena).volumeOf},
		"device": {(*arena).withDevice, (*arena).device, (*arena).deviceOf},
	} {
		t.Run(name, func(t *testing.T) {
			a := parallel(t)
			nodes := a.nodes(2, 8)
			kind.supply(a, nodes[0])
			kind.supply(a, nodes[0])
			job := a.gang("job", 3, 1, kind.claim(a))
			a.reports("job", scheduling.ReasonUnschedulable, "2 of 3 members fit")
			a.unbound(job...)
			for _, pod := range job {
				if grant := kind.grantOf(a, pod); grant != "" {
					t.Errorf("%s has taken %s although its gang does not fit", pod.Name, grant)
				}
			}

			kind.supply(a, nodes[1])
			a.binds(job...)
			granted := sets.New[string]()
			for _, pod := range job {
				grant := kind.grantOf(a, pod)
				if granted.Has(grant) || !strings.HasPrefix(grant, pod.Spec.NodeName+".") {
					t.Errorf("%s on %s got %q; the others have %v", pod.Name, pod.Spec.NodeName, grant, sets.List(granted))
				}
				granted.Insert(grant)
			}
		})
	}
}

func TestMembersThatShareAnUnallocatedClaimAreToldSo(t *testing.T) {
	a := parallel(t)
	a.device(a.node(8))
	a.create(&resourcev1.ResourceClaim{ObjectMeta: a.meta("interconnect"), Spec: a.deviceClaim()})
	job := a.gang("job", 2, 1, func(pod *corev1.Pod) {
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "link", ResourceClaimName: new("interconnect")}}
	})
	a.told("", "(?i)share.*(interconnect|ResourceClaim)|interconnect.*share", job...)
	a.unbound(job...)
}
