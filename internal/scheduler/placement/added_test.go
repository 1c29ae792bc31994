package placement

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// withNodesOfAges returns a cluster whose nodes have two GPUs each, and were created so many minutes before the epoch.
func withNodesOfAges(t *testing.T, minutes ...int) *cluster {
	c := newCluster(t)
	gpus := make([]int, len(minutes))
	for i := range gpus {
		gpus[i] = 2
	}
	c.addNodes("a", gpus...)
	for i, age := range minutes {
		c.editNode(i, func(node *corev1.Node) {
			node.CreationTimestamp = metav1.NewTime(epoch.Add(-time.Duration(age) * time.Minute))
		})
	}
	return c
}

func waitingFor(minutes time.Duration, members []plan.Candidate) *plan.Request {
	request := needs(members)
	request.Now = epoch
	request.AddedAfter = epoch.Add(-minutes * time.Minute)
	return request
}

func TestGangHoldsOnlyNewNodesThatCameWhileItWaited(t *testing.T) {
	c := withNodesOfAges(t, 10, 7, 1)
	for waited, want := range map[time.Duration]string{60: "a-1:2 a-2:2", 5: "a-2:2", 1: ""} {
		_, d := c.decide(waitingFor(waited, c.members("job", 8, 1)))
		expect(t, "the held slots", byNode(d.Slots), want)
		expect(t, "holds added room", d.Purpose() == hold.Added, want != "")
	}
	_, d := c.decide(waitingFor(60, c.members("job", 8, 1)))
	expect(t, "the next plan", d.RetryAt.Sub(epoch), 3*time.Minute)
}

func TestAddedRoomIsWhatPodsAndEarlierGangsLeave(t *testing.T) {
	c := withNodesOfAges(t, 1, 1)
	c.run("small", 1, on("a-0"))
	_, first := c.decide(waitingFor(5, c.members("first", 2, 2)))
	expect(t, "the slots of the first", byNode(first.Slots), "a-1:1")
	request := waitingFor(5, c.members("second", 8, 1))
	request.Others = holdsOf(first)
	_, second := c.decide(request)
	expect(t, "the slots of the second", byNode(second.Slots), "a-0:1")
}

func TestGangAddsEachNewNodeToItsHold(t *testing.T) {
	c := withNodesOfAges(t, 1, 1, 1)
	request := waitingFor(5, slices.Concat(c.members("large", 2, 2), c.members("small", 6, 1)))
	request.Own = []*hold.Hold{holdFor(gang.Assigned(request.Root.Pods()[0], "a-0"))}
	_, d := c.decide(request)
	held := 0
	for _, slot := range d.Slots {
		held += gpusOf(slot.Pod)
	}
	expect(t, "the held GPUs", held, 6)
}

func TestNoMorePlaceholdersAreMadeThanAddedNodesCouldTake(t *testing.T) {
	c := withNodesOfAges(t, 1, 1)
	request := waitingFor(5, c.members("driver", 1, 1))
	made := 0
	request.Root.Children[0].Placeholders = plan.Placeholders{Sample: c.members("executor", 1, 1)[0], Count: gang.MaxMembers - 1, Each: func(yield func(plan.Candidate) bool) {
		for made < gang.MaxMembers-1 && yield(c.members("executor", 1, 1)[0]) {
			made++
		}
	}}
	_, d := c.decide(request)
	expect(t, "the held slots", byNode(d.Slots), "a-0:2 a-1:2")
	expect(t, "the placeholders that were made", made, 4)
}

func TestGangHoldsAddedNodesOfEveryDomain(t *testing.T) {
	c := withNodesOfAges(t, 1, 1, 1)
	for i, name := range []string{"r1", "r2"} {
		c.editNode(i, func(node *corev1.Node) { node.Labels["added/rack"] = name })
	}
	request := waitingFor(5, c.members("job", 3, 2))
	request.Root.Topology.Required = "added/rack"
	_, d := c.decide(request)
	expect(t, "the held slots", byNode(d.Slots), "a-0:1 a-1:1")
}

func TestGangThatLacksAClaimHoldsNoAddedNode(t *testing.T) {
	c := withNodesOfAges(t, 1)
	request := waitingFor(5, c.members("driver", 1, 1))
	executor := c.members("executor", 1, 2)[0]
	executor.Pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "missing"}}}}
	request.Root.Children[0].Placeholders = plan.Placeholders{Sample: executor, Count: 1, Each: slices.Values([]plan.Candidate{executor})}
	_, d := c.decide(request)
	expect(t, "the held slots", byNode(d.Slots), "")
}
