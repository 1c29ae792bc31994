package placement

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
)

// repelsRank keeps the members of one rank out of the pod's rack.
func repelsRank(rank int) podOption {
	return func(pod *corev1.Pod) {
		selector := &metav1.LabelSelector{MatchLabels: map[string]string{batchv1.JobCompletionIndexAnnotation: strconv.Itoa(rank)}}
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: rack, LabelSelector: selector}}}}
	}
}

// The ranked path runs one PreFilter for many members. The exact path runs one for each, and so does commit.
func TestMembersThatShareAPreFilterObeyTheirOwn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newCluster(t)
		for r := range rapid.IntRange(2, 4).Draw(t, "racks") {
			c.addNodes(fmt.Sprint("r", r), rapid.SliceOfN(rapid.IntRange(1, 4), 4, 6).Draw(t, "gpus")...)
		}
		someNodes := func(most int) []*corev1.Node {
			return rapid.SliceOfNDistinct(rapid.SampledFrom(c.nodes), 0, most, (*corev1.Node).GetName).Draw(t, "nodes")
		}
		// These count for the members' spread, and can be evicted.
		for _, node := range someNodes(len(c.nodes)) {
			c.bind(c.pod("job", 1), node.Name)
		}
		hermits := someNodes(1)
		for _, node := range hermits {
			c.bind(c.pod("hermit", 0, high, repelsRank(rapid.IntRange(0, 5).Draw(t, "repelled"))), node.Name)
		}
		constraint := rapid.SampledFrom([]podOption{spreads(rack), spreads(corev1.LabelHostname), repels("job")}).Draw(t, "constraint")
		request := needs(c.ranks(0, rapid.IntRange(1, 30).Draw(t, "last"), 1, constraint, high))

		profile := c.planner.cluster.ProfileOf(c.pod("any", 0))
		profile.Known = false
		exact, _ := c.decide(request)
		profile.Known = true
		slots, failure := c.decide(request)
		if len(hermits) == 0 && (exact == nil) != (slots == nil) {
			t.Fatalf("the ranked path gives %q and the exact path %q", byNode(slots), byNode(exact))
		}
		if slots == nil {
			for _, victim := range failure.Victims {
				c.delete(victim)
			}
			slots = failure.Slots
		}
		c.commit(slots)
	})
}

func TestAHugeGangStillGetsWhatItPrefers(t *testing.T) {
	const racks, members = 4, 1100
	c := newCluster(t)
	c.addNodes("a", slices.Repeat([]int{8}, 4000)...)
	for i := range c.nodes {
		c.editNode(i, func(node *corev1.Node) { node.Labels[rack] = fmt.Sprint("r", i%racks) })
	}
	count := func(key, spreadBy string) (counts []int) {
		slots, _ := c.decide(needs(c.members("job", members, 1, spreadsSoftly(spreadBy))))
		byValue := map[string]int{}
		for _, slot := range slots {
			node, _ := c.planner.cluster.Node(slot.Node)
			byValue[node.Node().Labels[key]]++
		}
		return slices.Sorted(maps.Values(byValue))
	}
	if perRack := count(rack, rack); len(perRack) != racks || perRack[racks-1]-perRack[0] > members/100 {
		t.Errorf("the racks have %v members", perRack)
	}
	if nodes := len(count(corev1.LabelHostname, rack)); nodes > members/6 {
		t.Errorf("the members take %d nodes of 8 GPUs", nodes)
	}
	expect(t, "nodes of members that spread over hosts", len(count(corev1.LabelHostname, corev1.LabelHostname)), members)
}
