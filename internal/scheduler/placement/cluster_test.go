package placement

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/amount"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

const (
	gpu  corev1.ResourceName = "nvidia.com/gpu"
	rack string              = "rack"
)

// reporter is what testing.T, testing.B and rapid.T have in common.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// cluster is a real scheduler with the default profile, whose cache the test fills.
type cluster struct {
	t         reporter
	ctx       context.Context
	sched     *scheduler.Scheduler
	planner   *Planner
	nodes     []*corev1.Node
	pods      []*corev1.Pod
	occupants rights.Occupants
	serial    int
}

func newCluster(t reporter, objects ...runtime.Object) *cluster {
	return newConfiguredCluster(t, func(*config.KubeSchedulerProfile) {}, objects...)
}

func newConfiguredCluster(t reporter, configure func(*config.KubeSchedulerProfile), objects ...runtime.Object) *cluster {
	defaults, err := latest.Default()
	if err != nil {
		t.Fatalf("%v", err)
	}
	configure(&defaults.Profiles[0])
	ctx, cancel := context.WithCancel(klog.NewContext(context.Background(), logr.Discard()))
	t.Cleanup(cancel)
	client := fake.NewSimpleClientset(objects...)
	informers := scheduler.NewInformerFactory(client, 0, nil)
	var profiles []config.KubeSchedulerProfile
	sched, err := scheduler.New(ctx, client, informers, nil, func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		scheduler.WithProfiles(defaults.Profiles...),
		scheduler.WithBuildFrameworkCapturer(func(p config.KubeSchedulerProfile) { profiles = append(profiles, p) }))
	c := &cluster{t: t, ctx: ctx, sched: sched, occupants: rights.Occupants{Gangs: map[types.UID]*rights.RunningGang{}}}
	c.must(err)
	snapshot, err := cycles.NewCluster(sched, profiles)
	c.must(err)
	snapshot.Packs = true
	c.planner = New(snapshot)
	if len(objects) > 0 {
		informers.Start(ctx.Done())
		informers.WaitForCacheSync(ctx.Done())
	}
	return c
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%v", err)
	}
}

// addNodes adds one node for each number of GPUs. They are called <rack>-0, <rack>-1 and so on.
func (c *cluster) addNodes(inRack string, gpus ...int) {
	for i, n := range gpus {
		name := fmt.Sprintf("%s-%d", inRack, i)
		node := &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, rack: inRack, "zone": inRack[:1]}},
			Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("64"), corev1.ResourceMemory: resource.MustParse("512Gi"),
				corev1.ResourcePods: resource.MustParse("110"), gpu: *resource.NewQuantity(int64(n), resource.DecimalSI),
			}},
		}
		c.nodes = append(c.nodes, node)
		c.sched.Cache.AddNode(logr.Discard(), node)
	}
}

func (c *cluster) editNode(i int, edit func(*corev1.Node)) {
	node := c.nodes[i].DeepCopy()
	edit(node)
	c.sched.Cache.UpdateNode(logr.Discard(), c.nodes[i], node)
	c.nodes[i] = node
}

type podOption func(*corev1.Pod)

func priority(p int32) podOption { return func(pod *corev1.Pod) { pod.Spec.Priority = &p } }

func term(set, key string) []corev1.PodAffinityTerm {
	return []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"set": set}}}}
}

func repels(set string) podOption {
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: term(set, corev1.LabelHostname)}}
	}
}

func follows(set, key string) podOption {
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: term(set, key)}}
	}
}

func spreads(key string) podOption {
	return func(pod *corev1.Pod) {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: maps.Clone(pod.Labels)},
		}}
	}
}

func spreadsSoftly(key string) podOption {
	return func(pod *corev1.Pod) {
		spreads(key)(pod)
		pod.Spec.TopologySpreadConstraints[0].WhenUnsatisfiable = corev1.ScheduleAnyway
	}
}

func hostPort(pod *corev1.Pod) {
	pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80, Protocol: corev1.ProtocolTCP}}
}

func (c *cluster) pod(set string, gpus int, options ...podOption) *corev1.Pod {
	c.serial++
	name := fmt.Sprintf("%s-%d", set, c.serial)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name), Labels: map[string]string{"set": set}},
		Spec: corev1.PodSpec{SchedulerName: corev1.DefaultSchedulerName, Containers: []corev1.Container{{
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("1"), gpu: *resource.NewQuantity(int64(gpus), resource.DecimalSI),
			}},
		}}},
	}
	for _, option := range options {
		option(pod)
	}
	return pod
}

func gpusOf(pod *corev1.Pod) int { return quantity(pod.Spec.Containers[0].Resources.Requests) }

func quantity(list corev1.ResourceList) int { return int(list.Name(gpu, resource.DecimalSI).Value()) }

func (c *cluster) members(set string, n, gpus int, options ...podOption) (members []plan.Candidate) {
	for range n {
		pod := c.pod(set, gpus, options...)
		members = append(members, plan.Candidate{Pod: pod, Shape: gang.ShapeOf(pod)})
	}
	return members
}

// run puts a pod on each of nodes.
func (c *cluster) run(set string, gpus int, nodes []string, options ...podOption) (pods []*corev1.Pod) {
	for _, node := range nodes {
		pods = append(pods, c.bind(c.pod(set, gpus, options...), node))
	}
	return pods
}

func bound(pods []*corev1.Pod) (members []plan.BoundMember) {
	for _, pod := range pods {
		members = append(members, plan.BoundMember{Pod: pod, Node: pod.Spec.NodeName})
	}
	return members
}

func (c *cluster) bind(pod *corev1.Pod, node string) *corev1.Pod {
	bound := *pod
	bound.Spec.NodeName = node
	c.must(c.sched.Cache.AddPod(logr.Discard(), &bound))
	c.pods = append(c.pods, &bound)
	return &bound
}

func (c *cluster) delete(pod *corev1.Pod) {
	c.must(c.sched.Cache.RemovePod(logr.Discard(), pod))
	c.pods = slices.DeleteFunc(c.pods, func(p *corev1.Pod) bool { return p.UID == pod.UID })
}

// gang makes pods a running gang. Those after the first minimum are its surplus.
func (c *cluster) gang(minimum int, pods []*corev1.Pod) {
	running := &rights.RunningGang{Gang: gang.ID{Ref: gang.Ref{Namespace: "default", Name: pods[0].Name}}, Priority: math.MinInt32, Surplus: sets.New[types.UID]()}
	for i, pod := range pods {
		c.occupants.Gangs[pod.UID] = running
		running.Priority = max(running.Priority, gang.Priority(pod))
		if i >= minimum {
			running.Surplus.Insert(pod.UID)
		}
	}
}

// requestOf asks for a gang whose groups are parts.
func requestOf(parts ...plan.Part) *plan.Request {
	priority := gang.Priority(parts[0].Members[0].Pod)
	request := &plan.Request{
		Claimant: hold.Claimant{Gang: gang.ID{Ref: gang.Ref{Namespace: "default", Name: "waiting"}}, Key: order.Key{Priority: priority}},
		Root:     &plan.Part{},
		Ranking:  order.ByTurn,
		Rights:   rights.ToEvict{ByPriority: rights.ByPriority{Preempts: true, Priority: priority}, SomeAreLower: priority > 0},
		Now:      time.Now(),
	}
	for _, part := range parts {
		request.Root.Children = append(request.Root.Children, &part)
	}
	return request
}

func surplusOf(part plan.Part) *plan.Request {
	request := requestOf(part)
	request.Min = plan.AnyMember
	return request
}

// holdFor holds the room of a pod that names its node, firmly.
func holdFor(pod *corev1.Pod) *hold.Hold {
	return &hold.Hold{Purpose: hold.Repair, Pod: pod, Shape: gang.ShapeOf(pod)}
}

// holdSlots gives the gang the room of a failure's slots, as the queue would.
func holdSlots(request *plan.Request, failure *plan.Decision) {
	for _, slot := range failure.Slots {
		request.Own = append(request.Own, &hold.Hold{Purpose: failure.Purpose(), Pod: gang.Assigned(slot.Pod, slot.Node), Shape: slot.Shape})
	}
}

// plan returns the slots of a gang that starts, and the decision about any other.
func (c *cluster) plan(request *plan.Request) ([]plan.Slot, *plan.Decision) {
	c.t.Helper()
	request.Occupants = &c.occupants
	decision, err := c.planner.Decide(c.ctx, request)
	c.must(err)
	if decision.Action == plan.Start {
		return decision.Slots, nil
	}
	return nil, decision
}

// decide also checks that the planner leaves the snapshot as it found it.
func (c *cluster) decide(request *plan.Request) ([]plan.Slot, *plan.Decision) {
	c.t.Helper()
	c.must(c.planner.cluster.Refresh(c.ctx))
	before := c.picture()
	slots, failure := c.plan(request)
	if after := c.picture(); after != before {
		c.t.Fatalf("planning changed the snapshot from\n%s to\n%s", before, after)
	}
	return slots, failure
}

func (c *cluster) picture() string {
	repellers, _ := c.sched.Profiles[corev1.DefaultSchedulerName].SnapshotSharedLister().NodeInfos().HavePodsWithRequiredAntiAffinityList()
	var b strings.Builder
	for _, node := range c.planner.cluster.Nodes() {
		fmt.Fprintln(&b, node.Node().Name, node.GetGeneration(), len(node.GetPods()), amount.FreeOn(node, gpu), len(repellers))
	}
	return b.String()
}

// commit binds the slots one by one, each after the real filters have passed it.
func (c *cluster) commit(slots []plan.Slot) {
	c.t.Helper()
	for _, slot := range slots {
		c.must(c.planner.cluster.Refresh(c.ctx))
		if _, status := c.planner.cluster.ProfileOf(slot.Pod).Confirm(c.ctx, framework.NewCycleState(), slot.Pod, slot.Node); !status.IsSuccess() {
			c.t.Fatalf("%s was planned on %s, which refuses it: %v", slot.Pod.Name, slot.Node, status)
		}
		c.bind(slot.Pod, slot.Node)
	}
}

func on(nodes ...string) []string { return nodes }

func rackOf(node string) string { return node[:strings.LastIndex(node, "-")] }

// tally counts items by a key, as in "a:2 b:1".
func tally[T any](items []T, key func(T) string) string {
	counts := map[string]int{}
	for _, item := range items {
		counts[key(item)]++
	}
	var words []string
	for _, name := range sets.List(sets.KeySet(counts)) {
		words = append(words, fmt.Sprintf("%s:%d", name, counts[name]))
	}
	return strings.Join(words, " ")
}

func byRack(slots []plan.Slot) string {
	return tally(slots, func(s plan.Slot) string { return rackOf(s.Node) })
}
func byNode(slots []plan.Slot) string {
	return tally(slots, func(s plan.Slot) string { return s.Node })
}

func bySet(pods []*corev1.Pod) string {
	return tally(pods, func(pod *corev1.Pod) string { return pod.Labels["set"] })
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}
