package install_test

import (
	"fmt"
	"path"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// workloads are what the release must have the permissions for. A feature that needs a new one gets an entry here.
var workloads = []struct {
	name string
	run  func(*site)
}{
	{"gang", gangStartsWhole},
	{"full", gangWaitsForRoom},
	{"ganggroup", gangGroupStarts},
	{"volumes", gangGetsVolumes},
	{"devices", gangGetsDevices},
	{"preemption", gangPreempts},
	{"loss", brokenGangIsDeleted},
}

func (c *cluster) runWorkloads(t *testing.T) {
	t.Run("workloads", func(t *testing.T) {
		for _, workload := range workloads {
			t.Run(workload.name, func(t *testing.T) {
				t.Parallel()
				workload.run(c.site(t))
			})
		}
	})
}

// site is a test's own namespace and its own node of two GPUs, which have the same name.
type site struct {
	*cluster

	t    *testing.T
	name string
}

func (c *cluster) site(t *testing.T) *site {
	t.Helper()
	name := strings.ToLower(path.Base(t.Name()))
	must(t, c.CreateNamespace(t.Context(), name))
	c.create(t, testcluster.Node(name, 2, map[string]string{"site": name}))
	return &site{cluster: c, t: t, name: name}
}

// join creates a member of one GPU and some memory.
func (s *site) join(group, name string, edits ...func(*corev1.Pod)) *corev1.Pod {
	s.t.Helper()
	pod := testcluster.Member(s.name, name, group, 1)
	pod.Spec.NodeSelector = map[string]string{"site": s.name}
	pod.Spec.Containers[0].Resources.Limits[corev1.ResourceMemory] = resource.MustParse("1Gi")
	for _, edit := range edits {
		edit(pod)
	}
	s.create(s.t, pod)
	return pod
}

// start creates a gang that fills the node, and waits until both binaries have done their part.
func (s *site) start(group string, edits ...func(*corev1.Pod)) {
	s.t.Helper()
	s.create(s.t, testcluster.PodGroup(s.name, group, 2))
	s.join(group, group+"-0", edits...)
	s.join(group, group+"-1", edits...)
	s.awaitRunning(group, 2)
}

func (s *site) awaitRunning(name string, members int32) {
	s.t.Helper()
	s.eventually(s.t, func() error {
		var group v1alpha1.PodGroup
		s.get(s.t, s.name, name, &group)
		if group.Status.Phase != v1alpha1.PhaseRunning || group.Status.Running != members {
			return fmt.Errorf("PodGroup %s does not have %d running: %+v", name, members, group.Status)
		}
		return nil
	})
}

func (s *site) awaitEvent(pod, reason string) {
	s.t.Helper()
	s.eventually(s.t, func() error {
		var events corev1.EventList
		must(s.t, s.List(s.t.Context(), &events, client.InNamespace(s.name), client.MatchingFields{"involvedObject.name": pod, "reason": reason}))
		if len(events.Items) == 0 {
			return fmt.Errorf("%s has no %s Event", pod, reason)
		}
		return nil
	})
}

// awaitWaiting shows that the scheduler has seen the pod and left it unbound.
func (s *site) awaitWaiting(name, reason string) {
	s.t.Helper()
	s.awaitEvent(name, reason)
	var pod corev1.Pod
	if s.get(s.t, s.name, name, &pod); pod.Spec.NodeName != "" {
		s.t.Fatalf("%s was bound while %s", name, reason)
	}
}

func (s *site) awaitPods(want int) {
	s.t.Helper()
	s.eventually(s.t, func() error {
		var pods corev1.PodList
		must(s.t, s.List(s.t.Context(), &pods, client.InNamespace(s.name)))
		if len(pods.Items) != want {
			return fmt.Errorf("%d pods are left, want %d", len(pods.Items), want)
		}
		return nil
	})
}

func gangStartsWhole(s *site) {
	s.create(s.t, testcluster.PodGroup(s.name, "job", 2))
	s.join("job", "first")
	s.awaitWaiting("first", v1alpha1.ReasonWaitingForMembers)
	s.join("job", "second")
	s.awaitRunning("job", 2)
	s.awaitEvent("second", "Scheduled")
}

func gangWaitsForRoom(s *site) {
	s.start("old")
	s.create(s.t, testcluster.PodGroup(s.name, "new", 2))
	s.join("new", "new-0")
	s.join("new", "new-1")
	s.awaitWaiting("new-1", v1alpha1.ReasonUnschedulable)
	must(s.t, s.DeleteAllOf(s.t.Context(), &corev1.Pod{}, client.InNamespace(s.name), client.MatchingLabels{v1alpha1.PodGroupLabel: "old"}))
	s.awaitRunning("new", 2)
}

func gangGroupStarts(s *site) {
	job := testcluster.GangGroup(s.name, "job", "servers", "workers")
	s.create(s.t, job)
	for _, role := range []string{"servers", "workers"} {
		group := testcluster.PodGroup(s.name, role, 1)
		group.Spec.GangGroup = &v1alpha1.GangGroupReference{Name: job.Name}
		s.create(s.t, group)
		s.join(role, role+"-0")
	}
	s.eventually(s.t, func() error {
		if s.get(s.t, s.name, "job", job); job.Status.Phase != v1alpha1.PhaseRunning {
			return fmt.Errorf("the GangGroup is not running: %+v", job.Status)
		}
		return nil
	})
}

// gangGetsVolumes has one member take an existing volume and the other ask for a new one, which are different writes.
func gangGetsVolumes(s *site) {
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	volume := func(name string, claim *corev1.ObjectReference) *corev1.PersistentVolume {
		return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
			StorageClassName: name, Capacity: size, AccessModes: modes, ClaimRef: claim,
			PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}},
		}}
	}
	s.create(s.t, testcluster.PodGroup(s.name, "job", 2), volume("existing", nil))
	for name, provisioner := range map[string]string{"existing": "kubernetes.io/no-provisioner", "provisioned": "example.com/disks"} {
		s.create(s.t,
			&storagev1.StorageClass{
				ObjectMeta:  metav1.ObjectMeta{Name: name},
				Provisioner: provisioner, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
			},
			&corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: name},
				Spec: corev1.PersistentVolumeClaimSpec{
					StorageClassName: &name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size},
				},
			})
		s.join("job", name, func(pod *corev1.Pod) {
			source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
			pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
		})
	}
	var claim corev1.PersistentVolumeClaim
	s.eventually(s.t, func() error {
		if s.get(s.t, s.name, "provisioned", &claim); claim.Annotations["volume.kubernetes.io/selected-node"] != s.name {
			return fmt.Errorf("no node was chosen for the new volume: %v", claim.Annotations)
		}
		return nil
	})
	s.create(s.t, volume("provisioned", &corev1.ObjectReference{Namespace: s.name, Name: claim.Name, UID: claim.UID}))
	s.awaitRunning("job", 2)
}

func gangGetsDevices(s *site) {
	request := resourcev1.DeviceRequest{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "gpu"}}
	s.create(s.t,
		&resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}},
		&resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: s.name}, Spec: resourcev1.ResourceSliceSpec{
			Driver: "gpu.example.com", NodeName: &s.name,
			Pool:    resourcev1.ResourcePool{Name: s.name, ResourceSliceCount: 1},
			Devices: []resourcev1.Device{{Name: "gpu-0"}, {Name: "gpu-1"}},
		}},
		&resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: "gpu"}, Spec: resourcev1.ResourceClaimTemplateSpec{
			Spec: resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{request}}},
		}})
	s.start("job", func(pod *corev1.Pod) {
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("gpu")}}
	})
	var claims resourcev1.ResourceClaimList
	must(s.t, s.List(s.t.Context(), &claims, client.InNamespace(s.name)))
	devices := map[string]bool{}
	for _, claim := range claims.Items {
		if allocation := claim.Status.Allocation; allocation != nil {
			devices[allocation.Devices.Results[0].Device] = true
		}
	}
	if len(devices) != 2 {
		s.t.Errorf("two members run on the devices %v", devices)
	}
}

func gangPreempts(s *site) {
	s.create(s.t, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "urgent"}, Value: 100})
	s.start("low")
	s.start("high", func(pod *corev1.Pod) { pod.Spec.PriorityClassName = "urgent" })
	s.awaitEvent("low-0", "Preempted")
	s.awaitPods(2)
}

func brokenGangIsDeleted(s *site) {
	group := testcluster.PodGroup(s.name, "job", 2)
	group.Spec.MemberLossPolicy, group.Spec.RepairSeconds = v1alpha1.MemberLossDeleteGroup, new(int32(1))
	s.create(s.t, group)
	lost := s.join("job", "lost")
	s.join("job", "survivor")
	s.awaitRunning("job", 2)
	must(s.t, s.Delete(s.t.Context(), lost))
	s.awaitPods(0)
	s.awaitEvent("survivor", v1alpha1.ReasonGroupDeleted)
}
