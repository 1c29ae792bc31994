package queue_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/overview"
)

// setGPUNode adds a node of 8 GPUs.
func (s *script) setGPUNode(name string) {
	room := corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("8")}
	s.Nodes.Set(name, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Capacity: room, Allocatable: room}}, s.now)
}

func TestCensusKeepsItsVersionUntilItWouldChange(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 3600}")
	var version uint64
	changes := func(what string, want bool) {
		t.Helper()
		s.wait(time.Second)
		s.effects()
		expect(t, "a new version after "+what, s.CensusVersion() != version, want)
		version = s.CensusVersion()
	}
	s.setGPUNode("n0")
	changes("a new node", true)
	s.run("a", 1, withGPUs(2))
	changes("a bind", true)
	s.job("b", 1, withGPUs(8))
	s.failAll()
	changes("a gang that waits", true)

	s.setGPUNode("n0")
	s.edit("a0", func(pod *corev1.Pod) { pod.Status.Message = "busy" })
	s.run("c", 1)
	changes("a heartbeat, a pod's message and a pod without devices", false)

	s.remove("b0")
	changes("the end of a wait", true)
	s.edit("a0", succeeded)
	changes("the end of a pod", true)
}

func TestEveryWaitingMemberOfASweepCountsAsWaiting(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 3600}")
	s.setGPUNode("n0")
	s.setTeam(8, 100)
	template := &lockstepv1alpha1.GangTemplate{Spec: lockstepv1alpha1.GangTemplateSpec{MinMember: 1}}
	s.catalog.SetTemplate(types.NamespacedName{Namespace: namespace, Name: "independent"}, template)
	s.podGroup("a", spec{GangTemplate: &schedulingv1alpha1.GangTemplateReference{Name: "independent"}})
	var version uint64
	waitsFor := func(want int64) {
		t.Helper()
		s.failAll()
		s.wait(time.Second)
		s.effects()
		expect(t, "a new version", s.CensusVersion() != version, true)
		version = s.CensusVersion()
		status, _ := overview.StatusOf(s.Census(), s.now)
		expect(t, "waiting in the Overview", status.Devices[0].Waiting, want)
		usage := s.Teams.Usage()
		expect(t, "waiting in the Team", usage.Teams[0].Devices[0].Waiting, want)
		expect(t, "waiting in the namespace", usage.Namespaces[0].Waiting, want)
	}

	s.add("a", 4, withGPUs(2))
	waitsFor(8)
	s.add("a", 1, withGPUs(2))
	waitsFor(10)
	s.edit("a0", onNode("n0"))
	waitsFor(8)
}

// BenchmarkOverview has 5,000 nodes of 8 GPUs, 39,000 pods that run, and 10,000 gangs that wait with 11,000 pods. One holds 1,000 nodes.
func BenchmarkOverview(b *testing.B) {
	s := &script{args: parseArgs(b, "{}"), ranking: order.ByTurn, stored: newStatuses(), now: epoch, pods: map[string]*corev1.Pod{}, created: map[string]int{}}
	s.catalog = source.NewCatalog(s.args)
	s.restart()
	for i := range 5000 {
		s.setGPUNode(fmt.Sprint("n", i))
	}
	for i := range 39_000 {
		s.Pods.Set(newPod(fmt.Sprint("running-", i), s.now, withGPUs(1), onNode(fmt.Sprint("n", i%5000))), s.now)
	}
	s.podGroup("holder", spec{MinMember: 1000})
	s.add("holder", 1000, withGPUs(8))
	s.wait(24 * time.Hour)
	s.failAll()
	for i := range 10_000 {
		s.job(fmt.Sprint("waiting-", i, "-"), 1, withGPUs(8))
	}
	s.failAll()
	s.wait(time.Second)
	census := s.Census()
	if len(census.Uses) != 39_000 || len(census.Holds) != 1000 || len(census.Line) != 10_001 {
		b.Fatalf("%d uses, %d holds and %d in line", len(census.Uses), len(census.Holds), len(census.Line))
	}

	b.Run("UnderTheLockWhileNothingChanges", func(b *testing.B) {
		for b.Loop() {
			s.CensusVersion()
		}
	})
	b.Run("UnderTheLock", func(b *testing.B) {
		for b.Loop() {
			s.Census()
		}
	})
	b.Run("OutsideTheLock", func(b *testing.B) {
		for b.Loop() {
			overview.StatusOf(census, s.now)
		}
	})
}
