package scheduling

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// obstacle keeps a gang of two members with one GPU each from starting. It returns the one change that lets it start.
type obstacle func(a *arena, group *scheduling.PodGroup) (members []*corev1.Pod, lift func())

// testWakeUps runs each obstacle alone, since another test's events could stand in for a lost wake-up.
// The scheduler's periodic flush cannot: it comes later than the tests wait.
func testWakeUps(t *testing.T, obstacles map[string]obstacle) {
	for name, obstruct := range obstacles {
		t.Run(name, func(t *testing.T) {
			a := alone(t)
			members, lift := obstruct(a, a.group("job", 2))
			a.unschedulable(members...)
			lift()
			a.binds(members...)
		})
	}
}

func TestChangeOfANodeWakesTheGang(t *testing.T) {
	testWakeUps(t, map[string]obstacle{
		"added": func(a *arena, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			a.node(1)
			return a.members("job", 2, 1), func() { a.node(1) }
		},
		"grows": func(a *arena, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			node := a.node(1)
			return a.members("job", 2, 1), func() {
				a.editStatus(node, func() { node.Status = testcluster.Node(node.Name, 2, nil).Status })
			}
		},
		"labelled": func(a *arena, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			node := a.node(2)
			return a.members("job", 2, 1, selectingRack("a")), func() { a.edit(node, func() { node.Labels[rack] = "a" }) }
		},
		"untainted": func(a *arena, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			node := a.node(2, tainted)
			return a.members("job", 2, 1), func() { a.edit(node, func() { node.Spec.Taints = nil }) }
		},
		"uncordoned": func(a *arena, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			node := a.node(2, func(node *corev1.Node) { node.Spec.Unschedulable = true })
			return a.members("job", 2, 1), func() { a.edit(node, func() { node.Spec.Unschedulable = false }) }
		},
		"joins the required domain": func(a *arena, group *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			a.edit(group, func() { topology(rack, "")(group) })
			a.node(1, in(rack, "a"))
			node := a.node(1, in(rack, "b"))
			return a.members("job", 2, 1), func() { a.edit(node, func() { node.Labels[rack] = "a" }) }
		},
		"gets a volume": func(a *arena, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			node := a.node(2)
			a.volume(node)
			return a.members("job", 2, 1, a.withVolume()), func() { a.volume(node) }
		},
		"gets a device": func(a *arena, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			node := a.node(2)
			a.device(node)
			return a.members("job", 2, 1, a.withDevice()), func() { a.device(node) }
		},
	})
}

func TestChangeOfAnotherPodWakesTheGang(t *testing.T) {
	caches := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "cache"}}
	testWakeUps(t, map[string]obstacle{
		"deleted": func(a *arena, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			occupant := a.pod(1, on(a.node(2)))
			return a.members("job", 2, 1), func() { a.remove(occupant) }
		},
		"succeeds": func(a *arena, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			occupant := a.pod(1, on(a.node(2)))
			return a.members("job", 2, 1), func() { a.end(corev1.PodSucceeded, occupant) }
		},
		"shrinks": func(a *arena, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			occupant := a.pod(0, on(a.node(2)), cpus("40"))
			return a.members("job", 2, 1, cpus("20")), func() {
				a.refresh(occupant)
				cpus("10")(occupant)
				a.must(cluster.SubResource("resize").Update(a.Context(), occupant))
			}
		},
		"loses the label that repels": func(a *arena, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			cache := a.pod(0, on(a.node(2)), labelled("app", "cache"))
			return a.members("job", 2, 1, awayFrom(caches)), func() { a.edit(cache, func() { cache.Labels = nil }) }
		},
		"is bound and attracts": func(a *arena, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			a.node(2)
			return a.members("job", 2, 1, beside(caches)), func() { a.pod(0, labelled("app", "cache")) }
		},
		"stops holding room": func(a *arena, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			a.pod(1, on(a.node(3)), priority(top))
			a.group("gatherer", 3, nonStrict(forever))
			gatherer := a.members("gatherer", 3, 1, priority(high))
			a.reserving(2, gatherer...)
			return a.members("job", 2, 1), func() { a.remove(gatherer[0]) }
		},
	})
}

func cpus(amount string) podOption {
	return func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
	}
}

func TestChangeOfTheGangItselfWakesIt(t *testing.T) {
	testWakeUps(t, map[string]obstacle{
		"minMember lowered": func(a *arena, group *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			a.edit(group, func() { group.Spec.MinMember = 3 })
			a.node(2)
			members := a.members("job", 2, 1)
			nextSecond()
			a.unschedulable(a.member("job", 3))
			return members, func() { a.edit(group, func() { group.Spec.MinMember = 2 }) }
		},
		"minResources dropped": func(a *arena, group *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			a.edit(group, func() { minGPUs(1000)(group) })
			a.node(2)
			return a.members("job", 2, 1), func() { a.edit(group, func() { group.Spec.MinResources = nil }) }
		},
		"topology dropped": func(a *arena, group *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			a.edit(group, func() { topology(rack, "")(group) })
			a.node(2)
			return a.members("job", 2, 1), func() { a.edit(group, func() { group.Spec.Topology = nil }) }
		},
		"the member that did not fit gains a toleration": func(a *arena, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			a.node(2, tainted)
			members := []*corev1.Pod{a.member("job", 1, tolerant), a.member("job", 1)}
			return members, func() { a.edit(members[1], func() { tolerant(members[1]) }) }
		},
		"a surplus member arrives that fits in place of a needed one": func(a *arena, _ *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			a.node(2)
			first := a.member("job", 1)
			a.unschedulable(a.member("job", 3))
			return []*corev1.Pod{first}, func() { a.binds(a.member("job", 1)) }
		},
		"the PodGroup that did not fit leaves the GangGroup": func(a *arena, group *scheduling.PodGroup) ([]*corev1.Pod, func()) {
			a.edit(group, func() { partOf("both")(group) })
			both := a.gangGroup("both", []string{"job", "oversized"})
			a.node(2)
			a.gang("oversized", 1, 3)
			return a.members("job", 2, 1), func() { a.edit(both, func() { both.Spec.PodGroups = both.Spec.PodGroups[:1] }) }
		},
	})
}

func TestLiftingTheLastGateWakesTheGang(t *testing.T) {
	a := alone(t)
	a.node(2)
	a.group("job", 2)
	free, held := a.member("job", 1), a.member("job", 1, gated)
	a.waits(scheduling.ReasonWaitingForMembers, free)
	a.edit(held, func() { held.Spec.SchedulingGates = nil })
	a.binds(free, held)
}
