package scheduling

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

// addNodeWithHungryDevices adds a node of 64 CPUs with two devices, each of which takes 48 of them.
func addNodeWithHungryDevices(f *fixture.Fixture) *corev1.Node {
	node := f.AddNode(0, func(node *corev1.Node) { node.Status.DeclaredFeatures = []string{"DRANodeAllocatableResources"} })
	slice := testcluster.DeviceSlice(node.Name, f.Driver(), "gpu", 2)
	for i := range slice.Spec.Devices {
		slice.Spec.Devices[i].NodeAllocatableResources = map[corev1.ResourceName]resourcev1.NodeAllocatableResource{
			corev1.ResourceCPU: {Mapping: &resourcev1.NodeAllocatableMapping{DeviceMultiplier: new(resource.MustParse("48"))}},
		}
	}
	// Admission refuses the slice until it has seen the node.
	f.Eventually(func() error { return f.Cluster.Create(context.Background(), slice) })
	return node
}

func TestSchedulerFollowsTheServersGates(t *testing.T) {
	t.Parallel()
	own := fixture.StartCluster(t, testcluster.Options{ControllerManager: true, Kubelets: true, APIServerFlags: []string{
		"--feature-gates=DRANodeAllocatableResources=true,DRAListTypeAttributes=true,DRAOptionalNodeOperations=true,DRADeviceBindingConditions=false",
	}})
	scheduler := fixture.New(t, own).StartLockstep(testcluster.SchedulerOptions{})
	withDevice := func(f *fixture.Fixture) fixture.PodOption {
		claim := f.WithDevice()
		return func(pod *corev1.Pod) {
			claim(pod)
			pod.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: "gpu"}}
		}
	}
	const refused = "FailedScheduling"

	t.Run("a gang counts the CPUs of its members' devices", func(t *testing.T) {
		f := fixture.New(t, own)
		addNodeWithHungryDevices(f)
		job := f.AddGang("job", 2, 0, withDevice(f))
		f.AwaitReason("job", scheduling.ReasonUnschedulable, "1 of 2 members fit.*Insufficient cpu")
		addNodeWithHungryDevices(f)
		if nodes := f.AwaitDomains(corev1.LabelHostname, job...); len(nodes) != 2 {
			t.Errorf("the members are on %v, want a node each", nodes)
		}
	})
	t.Run("a gang and a plain pod wait for the end of a pod that has only CPUs", func(t *testing.T) {
		f := fixture.New(t, own)
		device := withDevice(f)
		first := f.AddPod(0, cpus("32"), on(addNodeWithHungryDevices(f)))
		second := f.AddPod(0, cpus("32"), on(addNodeWithHungryDevices(f)))
		f.AwaitRunning(first, second)
		waiting := append(f.AddGang("job", 1, 0, device), f.AddPod(0, device))
		f.AwaitReason("job", scheduling.ReasonUnschedulable, "Insufficient cpu")
		f.AwaitEvent(refused, "Insufficient cpu", waiting[1])
		f.DeleteAndWait(first)
		f.DeleteAndWait(second)
		f.AwaitBound(waiting...)
	})
	t.Run("a hold keeps the CPUs of its devices", func(t *testing.T) {
		f := fixture.New(t, own)
		free := addNodeWithHungryDevices(f)
		f.AwaitRunning(f.AddPod(0, cpus("64"), on(addNodeWithHungryDevices(f))))
		f.AddPodGroup("job", 2, reserveAfter(0))
		f.AddMembers("job", 2, 0, withDevice(f))
		f.AwaitReason("job", scheduling.ReasonReserving, "")
		nextSecond()
		large := f.AddPod(0, cpus("32"))
		f.AwaitEvent(refused, "room held for", large)
		if nodes := f.AwaitDomains(corev1.LabelHostname, f.AddPod(0, cpus("16"))); nodes[free.Name] != 1 {
			t.Errorf("a pod that fits beside the hold is on %v", nodes)
		}
	})
	scheduler.Kill()
	if _, log := fixture.New(t, own).AwaitExit(scheduler.Process); !strings.Contains(log, `"DRADeviceBindingConditions":false`) {
		t.Error("the scheduler has not turned off a gate that is off on the server")
	}
}

func TestDeviceThatLeavesItsSliceWhileInUseCostsNoOther(t *testing.T) {
	e := parallel(t)
	node := e.AddNode(0)
	slice := testcluster.DeviceSlice(node.Name, e.Driver(), "gpu", 2)
	slice.Labels = e.Labels()
	e.Create(slice)
	device := e.WithDevice()
	first := e.AddPod(0, device)
	e.AwaitBound(first)
	used := e.DeviceOf(first)
	e.Edit(slice, func() {
		slice.Spec.Pool.Generation++
		if strings.HasSuffix(used, slice.Spec.Devices[0].Name) {
			slice.Spec.Devices = slice.Spec.Devices[1:]
		} else {
			slice.Spec.Devices = slice.Spec.Devices[:1]
		}
	})
	// A gang of two is refused either way, and gives the scheduler time to see the slice.
	pair := e.AddGang("pair", 2, 0, device)
	e.AwaitReason("pair", scheduling.ReasonUnschedulable, "1 of 2 members fit")
	e.AwaitBound(e.AddPod(0, device))
	e.expectUnbound(pair...)
}

func TestPlaceholderToleratesItsDevicesOnlyWhereAdmissionLetsPods(t *testing.T) {
	t.Parallel()
	for _, plugin := range []string{"ExtendedResourceToleration", "Priority"} {
		t.Run("with the plugin "+plugin, func(t *testing.T) {
			f := fixture.New(t, fixture.StartCluster(t, testcluster.Options{Kubelets: true, APIServerFlags: []string{"--enable-admission-plugins=" + plugin}}))
			f.StartLockstep(testcluster.SchedulerOptions{})
			f.AddNode(0)
			f.AddNode(1, func(node *corev1.Node) {
				node.Spec.Taints = []corev1.Taint{{Key: string(testcluster.GPU), Effect: corev1.TaintEffectNoSchedule}}
			})
			f.AddPodGroup("job", 2, func(group *scheduling.PodGroup) {
				group.Spec.Placeholder = &scheduling.Placeholder{Resources: corev1.ResourceList{testcluster.GPU: resource.MustParse("1")}}
			})
			driver := f.AddMember("job", 0)
			if plugin == "Priority" {
				f.AwaitReason("job", scheduling.ReasonUnschedulable, "untolerated taint")
				f.ExpectNoNode(driver)
				return
			}
			f.AwaitBound(driver)
			f.AwaitBound(f.AddMember("job", 1))
		})
	}
}
