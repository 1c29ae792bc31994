package placement

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	appconfig "k8s.io/kubernetes/cmd/kube-scheduler/app/config"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/host"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

const deviceClass = "gpu.example.com"

// deviceCluster is a cluster whose GPUs are DRA devices. The test describes it, and then starts it.
type deviceCluster struct {
	*cluster
	host.Hooks
	objects []runtime.Object
	// counted has each pod as the scheduler has last seen it, with its devices counted.
	counted sync.Map
}

// newDeviceCluster has nodes n-0, n-1 and so on, with the devices gpu-0, gpu-1 and so on.
func newDeviceCluster(t reporter, nodes, devices int) *deviceCluster {
	c := &deviceCluster{cluster: newCluster(t), objects: []runtime.Object{&resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: deviceClass}}}}
	c.addNodes("n", make([]int, nodes)...)
	for _, node := range c.nodes {
		slice := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Spec: resourcev1.ResourceSliceSpec{
			Driver: deviceClass, NodeName: &node.Name, Pool: resourcev1.ResourcePool{Name: node.Name, ResourceSliceCount: 1},
		}}
		for i := range devices {
			slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{Name: fmt.Sprint("gpu-", i)})
		}
		c.objects = append(c.objects, node, slice)
	}
	return c
}

// claim makes a pod, and the claim that it has for so many devices. Only the claim is in the cluster.
func (c *deviceCluster) claim(set string, devices int, options ...podOption) (*corev1.Pod, *resourcev1.ResourceClaim) {
	pod := c.pod(set, 0, options...)
	pod.Labels[schedulingv1alpha1.PodGroupLabel] = set
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &pod.Name}}
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: "claim-" + pod.UID}}
	claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{
		DeviceClassName: deviceClass, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: int64(devices),
	}}}
	c.objects = append(c.objects, claim)
	return pod, claim
}

// ended returns a pod that has gone, and whose claim still has these devices of a node.
func (c *deviceCluster) ended(set, node string, devices ...int) *corev1.Pod {
	pod, claim := c.claim(set, len(devices))
	pod.Spec.NodeName = node
	claim.Status.Allocation = &resourcev1.AllocationResult{}
	claim.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: pod.Name, UID: pod.UID}}
	for _, i := range devices {
		claim.Status.Allocation.Devices.Results = append(claim.Status.Allocation.Devices.Results, hold.Device{Driver: deviceClass, Pool: node, Device: fmt.Sprint("gpu-", i)})
	}
	return pod
}

func (c *deviceCluster) running(set, node string, devices ...int) {
	c.objects = append(c.objects, c.ended(set, node, devices...))
}

// start returns the members of a gang that waits.
func (c *deviceCluster) start(members, devices int, podOptions ...podOption) (waiting []plan.Candidate) {
	for range members {
		pod, _ := c.claim("job", devices, podOptions...)
		c.objects = append(c.objects, pod)
		waiting = append(waiting, plan.Candidate{Pod: pod})
	}
	config, err := options.LoadConfigFromFile(logr.Discard(), "../../../config/scheduler.yaml")
	c.must(err)
	config.Profiles[0].SchedulerName = corev1.DefaultSchedulerName
	ctx, cancel := context.WithCancel(klog.NewContext(c.ctx, logr.Discard()))
	c.t.Cleanup(cancel)
	client := fake.NewSimpleClientset(c.objects...)
	s, err := host.New(ctx, &appconfig.Config{ComponentConfig: *config, Client: client, EventBroadcaster: events.NewEventBroadcasterAdapterWithContext(ctx, client)})
	c.must(err)
	c.must(s.Attach(ctx, c))
	s.Informers.Start(ctx.Done())
	cache.WaitFor(ctx, "", s.Synced()...)
	c.must(s.Upstream().WaitForHandlersSync(ctx))
	c.sched = s.Upstream()
	c.planner = New(s.Cluster)
	for i := range waiting {
		pod, _ := c.counted.Load(waiting[i].Pod.UID)
		waiting[i] = plan.Candidate{Pod: pod.(*corev1.Pod), Shape: gang.ShapeOf(pod.(*corev1.Pod))}
	}
	return waiting
}

func (c *deviceCluster) PodChanged(pod *corev1.Pod)     { c.counted.Store(pod.UID, pod) }
func (*deviceCluster) Observe(hints.ClusterEvent)       {}
func (*deviceCluster) ClaimOf(*corev1.Pod) queue.Claim  { return queue.Claim{} }
func (*deviceCluster) NodeChanged(string, *corev1.Node) {}
func (*deviceCluster) LeftToPlanner(types.UID) bool     { return false }
func (c *deviceCluster) EndOf(pod *corev1.Pod, at time.Time) time.Time {
	return c.occupants.EndOf(pod, at)
}

func TestVictimHasGoneOnlyWhenItsClaimIsEmpty(t *testing.T) {
	c := newDeviceCluster(t, 2, 1)
	victim := c.ended("first", "n-0", 0)
	c.running("second", "n-1", 0)
	request := needs(c.start(1, 1, high))

	// Whoever has evicted it, its devices are as good as free.
	if slots, failure := c.decide(request); slots != nil || len(failure.Victims) > 0 {
		t.Fatalf("got slots %v and failure %+v, want a wait without victims", slots, failure)
	}
	request.Victims = []*corev1.Pod{victim}
	if _, failure := c.decide(request); failure.Obstacle != plan.AwaitsVictims {
		t.Errorf("the gang does not wait for its victim's claim: %+v", failure)
	}
}

// On a node to which any pod is nominated, kube-scheduler filters with a copy of the cycle's state.
func TestDevicesAreFoundOnANodeWithANominatedPod(t *testing.T) {
	c := newDeviceCluster(t, 1, 2)
	nominated := c.pod("low", 0)
	nominated.Status.NominatedNodeName = "n-0"
	c.objects = append(c.objects, nominated)
	c.running("victim", "n-0", 0)
	members := c.start(2, 1, high)
	if len(c.sched.SchedulingQueue.NominatedPodsForNode("n-0")) == 0 {
		t.Fatal("the scheduler does not know of the nomination")
	}

	if slots, failure := c.decide(needs(members[:1])); len(slots) != 1 {
		t.Errorf("one member does not get the free device: %+v", failure)
	}
	if _, failure := c.decide(needs(members)); len(failure.Victims) != 1 {
		t.Errorf("two members do not evict for the other device: %+v", failure)
	}
}

func TestAgeingHoldTakesTheDevicesThatItWaitsFor(t *testing.T) {
	c := newDeviceCluster(t, 1, 4)
	c.running("long", "n-0", 1, 2, 3)
	request := needs(c.start(1, 2))
	request.Ages = true
	_, failure := c.decide(request)
	if len(failure.Slots) != 1 {
		t.Fatalf("it holds nothing: %+v", failure)
	}
	expect(t, "held devices", tally(failure.Slots[0].Devices, func(d hold.Device) string { return d.Device }), "gpu-1:1 gpu-2:1")
}

func TestDeallocationPlansOnlyAGangThatHasEnoughDevices(t *testing.T) {
	for members, want := range map[int]plan.Urgency{1: plan.Now, 2: plan.Later} {
		c := newDeviceCluster(t, 2, 1)
		c.ended("first", "n-0", 0)
		c.running("second", "n-1", 0)
		_, failure := c.decide(needs(c.start(members, 1)))
		if !slices.Contains(failure.RefusedBy, cycles.DynamicResources) || failure.Filter.PodLeft(cycles.DynamicResources, nil) != want {
			t.Errorf("a gang of %d is blocked by %v, and planned %v; want %v", members, failure.RefusedBy, failure.Filter.PodLeft(cycles.DynamicResources, nil), want)
		}
	}
}

// BenchmarkDeviceVictims is BenchmarkVictims with a claim for each GPU.
func BenchmarkDeviceVictims(b *testing.B) {
	for _, gpus := range []int{1, 8} {
		b.Run(fmt.Sprint("memberGPUs=", gpus), func(b *testing.B) {
			c := newDeviceCluster(b, 1000, 8)
			for i := range 8000 {
				c.running("low", c.nodes[i%1000].Name, i/1000)
			}
			failure := c.measure(b, needs(c.start(512, gpus, high)), true)
			if len(failure.Victims) != 512*gpus {
				b.Fatalf("found %d victims", len(failure.Victims))
			}
		})
	}
}
