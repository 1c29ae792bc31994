package placement

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// addRacks adds 8-GPU nodes, spread evenly over racks.
func (c *cluster) addRacks(nodes, racks int) {
	for r := range racks {
		c.addNodes(fmt.Sprint("r", r), slices.Repeat([]int{8}, (nodes+r)/racks)...)
	}
}

// measure plans turn over and over. If cold, no table is kept from one plan to the next.
func (c *cluster) measure(b *testing.B, turn *gang.Turn, cold bool) (miss *Miss) {
	c.must(c.planner.Refresh(c.ctx))
	for b.Loop() {
		if cold {
			c.planner.tables.Clear()
		}
		var err error
		_, miss, err = c.planner.Decide(c.ctx, turn, func() gang.Occupants { return c.occupants })
		c.must(err)
	}
	return miss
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
				miss := c.measure(b, needs(c.members("job", 512, gpus, high)), true)
				if len(miss.Slots) != 512 {
					b.Fatalf("found %d slots", len(miss.Slots))
				}
				b.ReportMetric(float64(len(miss.Victims)), "victims")
			})
		}
	}
}

// BenchmarkTopology plans a gang of 64 over 5,000 nodes in 300 racks, with uneven load.
func BenchmarkTopology(b *testing.B) {
	for _, cold := range []bool{true, false} {
		for _, tc := range []struct {
			name     string
			topology schedulingv1alpha1.Topology
		}{{"none", schedulingv1alpha1.Topology{}}, {"required", oneRack}, {"preferred", fewRacks}} {
			b.Run(fmt.Sprintf("cold=%v/topology=%s", cold, tc.name), func(b *testing.B) {
				c := newCluster(b)
				c.addRacks(5000, 300)
				for i, node := range c.nodes {
					c.bind(c.pod("load", i*i%7), node.Name)
				}
				if miss := c.measure(b, turnOf(gang.Part{Needed: c.members("job", 64, 1), Topology: tc.topology}), cold); miss != nil {
					b.Fatal(miss.Message)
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
			if miss := c.measure(b, needs(c.members("job", 100, 1, options...)), true); miss != nil {
				b.Fatal(miss.Message)
			}
		})
	}
}
