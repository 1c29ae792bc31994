package coscheduling

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
)

type event = hints.ClusterEvent

func added(kind fwk.EventResource, obj runtime.Object) event {
	return event{Type: fwk.ClusterEvent{Resource: kind, ActionType: fwk.Add}, New: obj}
}

func ended(p *corev1.Pod) event {
	return event{Type: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete}, Old: p}
}

func updated(kind fwk.EventResource, action fwk.ActionType, old, obj runtime.Object) event {
	return event{Type: fwk.ClusterEvent{Resource: kind, ActionType: action}, Old: old, New: obj}
}

func tainted(key string) func(*corev1.Node) {
	return func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}} }
}

func labelled(key string) func(*corev1.Node) { return func(n *corev1.Node) { n.Labels[key] = "yes" } }

func cordoned(n *corev1.Node) { n.Spec.Unschedulable = true }

func onPort(port int32) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: port, Protocol: corev1.ProtocolTCP}}
	}
}

func about(app string) []corev1.PodAffinityTerm {
	return []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}}}
}

func volumeClaim(name string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: meta(name), Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: new("local")}}
}

func deviceClaim(name string) *resourcev1.ResourceClaim {
	return &resourcev1.ResourceClaim{ObjectMeta: meta(name), Spec: resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{
		Requests: []resourcev1.DeviceRequest{{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{
			DeviceClassName: "gpu", AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 1,
		}}},
	}}}
}

func mounts(p *corev1.Pod) {
	p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
}

func claims(p *corev1.Pod) {
	p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("device")}}
}

// obstacle keeps a gang of one from starting.
type obstacle struct {
	cluster       []runtime.Object
	member        func(*corev1.Pod)
	spec          schedulingv1alpha1.PodGroupSpec
	queues, skips map[string]event
}

func nodeObstacles() map[string]obstacle {
	heartbeat := updated(fwk.Node, fwk.UpdateNodeCondition, node("n", 1), node("n", 1))
	return map[string]obstacle{
		"no nodes": {queues: map[string]event{"a node": added(fwk.Node, node("n", 1))}, skips: map[string]event{"a volume claim": added(fwk.PersistentVolumeClaim, volumeClaim("data"))}},
		"resources": {
			cluster: []runtime.Object{node("n", 1), pod("other", "n")},
			queues: map[string]event{
				"a node":       added(fwk.Node, node("new", 1)),
				"a node grows": updated(fwk.Node, fwk.UpdateNodeAllocatable, node("n", 1), node("n", 2)),
			},
			skips: map[string]event{
				"a node that is too small": added(fwk.Node, node("new", 0)),
				"a node shrinks":           updated(fwk.Node, fwk.UpdateNodeAllocatable, node("n", 2), node("n", 1)),
				"a heartbeat":              heartbeat,
				"an unrelated bind":        added(fwk.AssignedPod, pod("new", "n")),
				"a pod's status":           updated(fwk.AssignedPod, fwk.Update, pod("other", "n"), pod("other", "n")),
				"a member's nomination":    ended(edited(members(1)[0].(*corev1.Pod), func(p *corev1.Pod) { p.Status.NominatedNodeName = "n" })),
			},
		},
		"a taint": {
			cluster: []runtime.Object{node("n", 1, tainted("a"))},
			queues:  map[string]event{"it goes": updated(fwk.Node, fwk.UpdateNodeTaint, node("n", 1, tainted("a")), node("n", 1))},
			skips: map[string]event{
				"another takes its place": updated(fwk.Node, fwk.UpdateNodeTaint, node("n", 1, tainted("a")), node("n", 1, tainted("b"))),
				"a pod ends":              ended(pod("other", "n")),
			},
		},
		"a cordon": {
			cluster: []runtime.Object{node("n", 1, cordoned)},
			queues:  map[string]event{"it is lifted": updated(fwk.Node, fwk.UpdateNodeTaint, node("n", 1, cordoned), node("n", 1))},
			skips:   map[string]event{"a cordoned node": added(fwk.Node, node("new", 1, cordoned))},
		},
		"a node selector": {
			cluster: []runtime.Object{node("n", 1)}, member: func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"fast": "yes"} },
			queues: map[string]event{"the label": updated(fwk.Node, fwk.UpdateNodeLabel, node("n", 1), node("n", 1, labelled("fast")))},
			skips:  map[string]event{"another label": updated(fwk.Node, fwk.UpdateNodeLabel, node("n", 1), node("n", 1, labelled("slow")))},
		},
		"a topology": {
			cluster: []runtime.Object{node("n", 1)}, spec: schedulingv1alpha1.PodGroupSpec{Topology: &schedulingv1alpha1.Topology{Required: "rack"}},
			queues: map[string]event{"the label": updated(fwk.Node, fwk.UpdateNodeLabel, node("n", 1), node("n", 1, labelled("rack")))},
			skips:  map[string]event{"a heartbeat": heartbeat},
		},
		"minResources": {
			cluster: []runtime.Object{node("n", 1)}, spec: schedulingv1alpha1.PodGroupSpec{MinResources: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("9")}},
			queues: map[string]event{"a node that takes no member": added(fwk.Node, node("new", 0)), "a pod ends": ended(pod("other", "n"))},
			skips:  map[string]event{"an unrelated bind": added(fwk.AssignedPod, pod("new", "n"))},
		},
	}
}

func podObstacles() map[string]obstacle {
	return map[string]obstacle{
		"a host port": {
			cluster: []runtime.Object{node("n", 8), pod("other", "n", onPort(80))}, member: onPort(80),
			queues: map[string]event{"its user ends": ended(pod("other", "n", onPort(80)))},
			skips:  map[string]event{"another's user ends": ended(pod("third", "n", onPort(81)))},
		},
		"an affinity": {
			cluster: []runtime.Object{node("n", 8)},
			member: func(p *corev1.Pod) {
				p.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: about("friend")}}
			},
			queues: map[string]event{
				"the friend binds":  added(fwk.AssignedPod, pod("friend", "n")),
				"a pod becomes one": updated(fwk.AssignedPod, fwk.UpdatePodLabel, pod("other", "n"), pod("other", "n", func(p *corev1.Pod) { p.Labels["app"] = "friend" })),
			},
			skips: map[string]event{"a stranger binds": added(fwk.AssignedPod, pod("other", "n"))},
		},
		"an anti-affinity": {
			cluster: []runtime.Object{node("n", 8), pod("foe", "n")},
			member: func(p *corev1.Pod) {
				p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: about("foe")}}
			},
			queues: map[string]event{"the foe ends": ended(pod("foe", "n"))},
			skips:  map[string]event{"a stranger ends": ended(pod("other", "n"))},
		},
		"a spread": {
			cluster: []runtime.Object{node("n", 8)},
			member: func(p *corev1.Pod) {
				p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
					MaxSkew: 1, TopologyKey: "zone", WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: about("member-0")[0].LabelSelector,
				}}
			},
			queues: map[string]event{"a node in a zone": added(fwk.Node, node("new", 1, labelled("zone")))},
			skips:  map[string]event{"a node in none": added(fwk.Node, node("new", 1)), "a stranger binds": added(fwk.AssignedPod, pod("other", "n"))},
		},
	}
}

func claimObstacles() map[string]obstacle {
	local := &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: "local"}, Provisioner: "kubernetes.io/no-provisioner", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
	class := &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}}
	allocated := edited(deviceClaim("other"), func(c *resourcev1.ResourceClaim) { c.Status.Allocation = &resourcev1.AllocationResult{} })
	return map[string]obstacle{
		"a missing volume claim": {
			cluster: []runtime.Object{node("n", 1)}, member: mounts,
			queues: map[string]event{"it appears": added(fwk.PersistentVolumeClaim, volumeClaim("data"))},
			skips:  map[string]event{"another appears": added(fwk.PersistentVolumeClaim, volumeClaim("other"))},
		},
		"no volume": {
			cluster: []runtime.Object{node("n", 1), local, volumeClaim("data")}, member: mounts,
			queues: map[string]event{"a volume": added(fwk.PersistentVolume, &corev1.PersistentVolume{}), "a storage class": added(fwk.StorageClass, local)},
			skips:  map[string]event{"an unchanged class": updated(fwk.StorageClass, fwk.Update, local, local), "a device class": added(fwk.DeviceClass, class)},
		},
		"a missing device claim": {
			cluster: []runtime.Object{node("n", 1)}, member: claims,
			queues: map[string]event{"a node": added(fwk.Node, node("new", 1))},
			skips:  map[string]event{"a pod ends": ended(pod("other", "n"))},
		},
		"no device": {
			cluster: []runtime.Object{node("n", 1), class, deviceClaim("device")}, member: claims,
			queues: map[string]event{
				"a slice":           added(fwk.ResourceSlice, &resourcev1.ResourceSlice{}),
				"a device class":    added(fwk.DeviceClass, class),
				"a claim is freed":  updated(fwk.ResourceClaim, fwk.Update, allocated, deviceClaim("other")),
				"its claim appears": added(fwk.ResourceClaim, deviceClaim("device")),
			},
			skips: map[string]event{"another claim appears": added(fwk.ResourceClaim, deviceClaim("other"))},
		},
	}
}

func (o obstacle) rig(t *testing.T) *rig {
	t.Helper()
	var edits []func(*corev1.Pod)
	if o.member != nil {
		edits = append(edits, o.member)
	}
	return newRig(t, o.spec, append(members(1, edits...), o.cluster...)...)
}

func TestAGangWakesForExactlyTheEventsThatCouldHelpIt(t *testing.T) {
	for _, obstacles := range []map[string]obstacle{nodeObstacles(), podObstacles(), claimObstacles()} {
		for name, o := range obstacles {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				r := o.rig(t)
				for want, events := range map[bool]map[string]event{true: o.queues, false: o.skips} {
					for what, ev := range events {
						r.AttemptGang()
						if r.gangIsDue() || r.rules.binding() > 0 {
							t.Fatal("the gang is not asleep")
						}
						r.sched.SchedulingQueue.MoveAllToActiveOrBackoffQueue(r.logger, ev.Type, ev.Old, ev.New, nil)
						if got := r.gangIsDue(); got != want {
							t.Errorf("%s: woken is %v, want %v", what, got, want)
						}
					}
				}
			})
		}
	}
}

func TestFreedRoomWakesAGangOnceThereIsEnough(t *testing.T) {
	for name, free := range map[string]func(*rig, *corev1.Pod) event{
		"pods end": func(r *rig, p *corev1.Pod) event {
			must(r.t, r.sched.Cache.RemovePod(r.logger, p))
			return ended(p)
		},
		"pods are scaled down": func(r *rig, p *corev1.Pod) event {
			smaller := edited(p, func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests[gpu] = resource.MustParse("0") })
			must(r.t, r.sched.Cache.UpdatePod(r.logger, p, smaller))
			return updated(fwk.AssignedPod, fwk.UpdatePodScaleDown, p, smaller)
		},
	} {
		t.Run(name, func(t *testing.T) {
			first := pod("first", "n")
			second := pod("second", "n")
			r := newRig(t, schedulingv1alpha1.PodGroupSpec{MinMember: 2}, append(members(2), node("n", 2), first, second)...)
			r.AttemptGang()
			r.Observe(free(r, first))
			if r.gangIsDue() {
				t.Error("the gang woke for half of the room that it needs")
			}
			r.Observe(free(r, second))
			if !r.gangIsDue() {
				t.Error("the gang did not wake")
			}
		})
	}
}

func TestAWokenGangIsPlannedUnlessItsRoomHasBeenTaken(t *testing.T) {
	for _, taken := range []bool{false, true} {
		occupant := pod("occupant", "n")
		r := newRig(t, schedulingv1alpha1.PodGroupSpec{}, append(members(1), node("n", 1), occupant)...)
		r.AttemptGang()
		must(t, r.sched.Cache.RemovePod(r.logger, occupant))
		r.Observe(ended(occupant))
		if taken {
			must(t, r.sched.Cache.AddPod(r.logger, pod("quicker", "n")))
		}
		if planned := r.rules.loop.Plan(r.ctx) != nil; planned == taken {
			t.Errorf("the room is taken: %t, and the gang is planned: %t", taken, planned)
		}
	}
}

func TestAnEventDuringThePlanIsNotLost(t *testing.T) {
	r := nodeObstacles()["resources"].rig(t)
	attempt := r.rules.loop.Plan(r.ctx)
	r.Observe(added(fwk.Node, node("new", 1)))
	attempt.Act()
	if !r.gangIsDue() {
		t.Error("the gang sleeps, although a node came after its snapshot was taken")
	}
}

func TestADeletedNodeWakesGangsOnlyOnceTheCacheHasDroppedIt(t *testing.T) {
	r := nodeObstacles()["a topology"].rig(t)
	r.AttemptGang()
	r.sched.SchedulingQueue.MoveAllToActiveOrBackoffQueue(r.logger, fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Delete}, node("n", 1), nil, nil)
	if r.gangIsDue() {
		t.Fatal("the gang woke while the node was still in the cache")
	}
	must(t, r.sched.Cache.RemoveNode(r.logger, node("n", 1)))
	if !r.gangIsDue() {
		t.Error("the gang did not wake")
	}
}
