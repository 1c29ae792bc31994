package placement

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

func prefers(inRack string) podOption {
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: corev1.NodeSelectorTerm{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: rack, Operator: corev1.NodeSelectorOpIn, Values: []string{inRack}}},
			}}},
		}}
	}
}

func cpus(n string) podOption {
	return func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse(n)
	}
}

func TestPacking(t *testing.T) {
	for name, tc := range map[string]struct {
		members, gpus int
		options       []podOption
		off           bool
		want          string
	}{
		"the fullest node that takes it":           {members: 1, gpus: 2, want: "short-0:1"},
		"the next when that is full":               {members: 5, gpus: 1, want: "long-0:3 short-0:2"},
		"the smallest empty node":                  {members: 1, gpus: 7, want: "empty-1:1"},
		"the fullest of those that outlast it":     {members: 1, gpus: 1, options: []podOption{endsIn(10)}, want: "short-0:1"},
		"beside pods that end later":               {members: 1, gpus: 1, options: []podOption{endsIn(30)}, want: "long-0:1"},
		"a used node even if it outlasts them all": {members: 1, gpus: 1, options: []podOption{endsIn(600)}, want: "long-0:1"},
		"its own preference first":                 {members: 2, gpus: 1, options: []podOption{prefers("empty")}, want: "empty-1:2"},
		"no devices: off their nodes, and spread":  {members: 4, options: []podOption{cpus("30")}, want: "plain-0:2 plain-1:2"},
		"no devices: on their nodes if it must":    {members: 3, options: []podOption{cpus("64"), selecting("empty")}, want: "empty-0:1 empty-1:1 empty-2:1"},
		"turned off":                               {members: 3, gpus: 1, options: []podOption{cpus("30")}, off: true, want: "empty-0:1 empty-1:1 empty-2:1"},
	} {
		for _, path := range []string{"ranked", "searched"} {
			t.Run(name+"/"+path, func(t *testing.T) {
				c := newCluster(t)
				c.planner.cluster.Packs = !tc.off
				c.addNodes("empty", 8, 7, 8)
				c.addNodes("short", 8)
				c.addNodes("long", 8)
				c.addNodes("plain", 0, 0)
				c.run("other", 6, on("short-0"), endsIn(20), cpus("20"))
				c.run("other", 2, on("long-0"), endsIn(40), cpus("20"))
				request := needs(c.members("job", tc.members, tc.gpus, tc.options...))
				first := request.Root.Leaves()[0].Members[0].Pod
				request.Now = epoch
				request.Pledge = hold.PledgeOf(first, epoch)
				// With a Score plugin that the planner does not know, each member goes through kube-scheduler's own search, as a plain pod does.
				c.planner.cluster.ProfileOf(first).Known = path == "ranked"
				slots, _ := c.decide(request)
				expect(t, "slots", byNode(slots), tc.want)
			})
		}
	}
}

func TestPackingFindsItsNodeAmongMoreThanKubeSchedulerSamples(t *testing.T) {
	c := newCluster(t)
	c.addRacks(1000, 1)
	c.addNodes("used", 8)
	c.addNodes("plain", 0)
	c.run("other", 1, on("used-0"))
	c.planner.cluster.ProfileOf(c.pods[0]).Known = false
	for _, tc := range []struct {
		members []plan.Candidate
		want    string
	}{
		{c.members("job", 7, 1), "used:7"},
		{c.members("job", 9, 1), "r0:2 used:7"},
		{c.members("job", 7, 0), "plain:7"},
		{c.members("job", 7, 1, selecting("r0")), "r0:7"},
		{c.members("job", 7, 1, prefers("r0")), "r0:7"},
	} {
		slots, _ := c.decide(needs(tc.members))
		expect(t, "slots", byRack(slots), tc.want)
	}
}
