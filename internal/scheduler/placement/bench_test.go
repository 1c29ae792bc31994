package placement

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// addRacks adds 8-GPU nodes, spread evenly over racks.
func (c *cluster) addRacks(nodes, racks int) {
	for r := range racks {
		c.addNodes(fmt.Sprint("r", r), slices.Repeat([]int{8}, (nodes+r)/racks)...)
	}
}

// measure plans request over and over. If cold, no table is cached from one plan to the next.
func (c *cluster) measure(b *testing.B, request *plan.Request, cold bool) (failure *plan.Decision) {
	c.must(c.planner.cluster.Refresh(c.ctx))
	for b.Loop() {
		if cold {
			c.planner.tables = fit.NewTableCache()
		}
		_, failure = c.plan(request)
	}
	return failure
}

// BenchmarkVictims chooses victims for a gang of 512 on 1,000 nodes that 8,000 pods fill.
func BenchmarkVictims(b *testing.B) {
	for _, gangSize := range []int{1, 8, 500} {
		for _, gpus := range []int{1, 8} {
			b.Run(fmt.Sprintf("victimGangsOf=%d/memberGPUs=%d", gangSize, gpus), func(b *testing.B) {
				c := newCluster(b)
				c.addRacks(1000, 1)
				for i := range 8000 {
					c.bind(c.pod("low", 1), c.nodes[i%1000].Name)
				}
				if gangSize > 1 {
					for pods := range slices.Chunk(c.pods, gangSize) {
						c.gang(gangSize, pods)
					}
				}
				failure := c.measure(b, needs(c.members("job", 512, gpus, high)), true)
				if len(failure.Slots) != 512 {
					b.Fatalf("found %d slots", len(failure.Slots))
				}
				b.ReportMetric(float64(len(failure.Victims)), "victims")
			})
		}
	}
}

// BenchmarkTopology plans a gang of 64 over 5,000 nodes in 300 racks, with uneven load.
func BenchmarkTopology(b *testing.B) {
	for _, cold := range []bool{true, false} {
		for _, tc := range []struct {
			name     string
			topology gang.Topology
		}{{"none", gang.Topology{}}, {"required", oneRack}, {"preferred", fewRacks}} {
			b.Run(fmt.Sprintf("cold=%v/topology=%s", cold, tc.name), func(b *testing.B) {
				c := newCluster(b)
				c.addRacks(5000, 300)
				for i, node := range c.nodes {
					c.bind(c.pod("load", i*i%7), node.Name)
				}
				if failure := c.measure(b, requestOf(plan.Part{Members: c.members("job", 64, 1), Topology: tc.topology}), cold); failure != nil {
					b.Fatal(failure.Message)
				}
			})
		}
	}
}

// BenchmarkPaths plans a gang of 100 over 1,000 nodes on each path.
func BenchmarkPaths(b *testing.B) {
	for name, options := range map[string][]podOption{
		"fast": nil, "hostPort": {hostPort}, "antiAffinity": {repels("job")}, "spread": {spreads(corev1.LabelHostname)},
	} {
		b.Run(name, func(b *testing.B) {
			c := newCluster(b)
			c.addRacks(1000, 50)
			if failure := c.measure(b, needs(c.members("job", 100, 1, options...)), true); failure != nil {
				b.Fatal(failure.Message)
			}
		})
	}
}

// addNetwork adds 5,000 nodes of 8 GPUs in 5 zones, 25 blocks and 250 racks. The first nodes of each rack, up to so many, run a pod that fills them.
func (c *cluster) addNetwork(mostBusy int) {
	c.setLevels("zone", "block", rack)
	for r := range 250 {
		c.addNodes(fmt.Sprint("r", r), slices.Repeat([]int{8}, 20)...)
		for n := range 20 {
			c.editNode(r*20+n, func(node *corev1.Node) {
				node.Labels["zone"] = fmt.Sprint("z", r/50)
				node.Labels["block"] = fmt.Sprint("b", r/10)
			})
			if n < r%(mostBusy+1) {
				c.bind(c.pod("load", 8, endsIn(r+1)), c.nodes[r*20+n].Name)
			}
		}
	}
}

// BenchmarkSegments plans 4,096 members in segments of 16 on a network of three levels.
func BenchmarkSegments(b *testing.B) {
	for _, tc := range []struct {
		name           string
		gpus, mostBusy int
		ages, preempts bool
		fits, holds    bool
	}{
		{name: "fits", gpus: 4, mostBusy: 8, fits: true},
		{name: "fitsInOneZone", gpus: 1, mostBusy: 8, fits: true},
		{name: "neverFits", gpus: 8},
		{name: "waits", gpus: 4, mostBusy: 19},
		{name: "ages", gpus: 4, mostBusy: 19, ages: true, holds: true},
		{name: "preempts", gpus: 4, mostBusy: 19, preempts: true, holds: true},
	} {
		b.Run(tc.name, func(b *testing.B) {
			c := newCluster(b)
			c.addNetwork(tc.mostBusy)
			request := requestOf(plan.Part{Members: c.ranks(0, 4095, tc.gpus, high), Topology: inSegments(16)})
			request.Ages = tc.ages
			request.Rights.SomeAreLower = tc.preempts
			request.Now = epoch
			failure := c.measure(b, request, true)
			holds := failure != nil && failure.Slots != nil
			if tc.fits != (failure == nil) || tc.holds != holds {
				b.Fatalf("the failure is %v", failure)
			}
		})
	}
}

// BenchmarkShapes plans 500 members that each ask for other CPUs, on nodes that take them all or one too few.
func BenchmarkShapes(b *testing.B) {
	for _, nodes := range []int{1000, 5000} {
		for _, busy := range []int{0, nodes - 499} {
			b.Run(fmt.Sprintf("nodes=%d/fits=%v", nodes, busy == 0), func(b *testing.B) {
				c := newCluster(b)
				c.addRacks(nodes, 50)
				for _, node := range c.nodes[:busy] {
					c.bind(c.pod("load", 1), node.Name)
				}
				var members []plan.Candidate
				for i := range 500 {
					members = append(members, c.members("job", 1, 8, cpus(fmt.Sprint(1000+i, "m")))...)
				}
				if failure := c.measure(b, needs(members), true); (failure == nil) != (busy == 0) {
					b.Fatalf("the failure is %v", failure)
				}
			})
		}
	}
}

// BenchmarkGivingUp plans a gang for which the search runs out of effort, and then does so again to look for victims.
func BenchmarkGivingUp(b *testing.B) {
	c := newCluster(b)
	request := hardParts(c, 2)
	request.Ages = true
	if failure := c.measure(b, request, true); failure == nil {
		b.Fatal("the gang fits")
	}
}

// BenchmarkLargeGangs plans 4,096 members on a network of three levels, on each path.
func BenchmarkLargeGangs(b *testing.B) {
	for name, options := range map[string][]podOption{
		"fast": nil, "antiAffinity": {repels("job")}, "spread": {spreads("zone")},
		"spreadByHost": {spreads(corev1.LabelHostname)}, "spreadByRack": {spreads(rack)}, "softSpread": {spreadsSoftly("zone")},
		"softAntiAffinity": {func(pod *corev1.Pod) {
			pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
				{Weight: 1, PodAffinityTerm: term("job", corev1.LabelHostname)[0]}}}}
		}},
	} {
		b.Run(name, func(b *testing.B) {
			c := newCluster(b)
			c.addNetwork(0)
			if failure := c.measure(b, needs(c.ranks(0, 4095, 1, options...)), true); failure != nil {
				b.Fatal(failure.Message)
			}
		})
	}
}
