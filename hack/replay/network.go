package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// network puts the nodes in racks, and those in blocks. Without nodesPerRack there are none.
type network struct{ nodesPerRack, racksPerBlock int }

// racksOf returns the rack of each of so many nodes. As in a cloud, a node's name does not give its rack away.
func (n network) racksOf(nodes int) []int {
	racks := rand.New(rand.NewPCG(1, 1)).Perm(nodes) //nolint:gosec // Every replay gets the same network.
	for i := range racks {
		racks[i] /= n.nodesPerRack
	}
	return racks
}

// labels puts a node in its rack at the last of the topology levels, in its block at the one before, and all nodes together at any others.
func (n network) labels(levels []string, rack int) map[string]string {
	labels := map[string]string{}
	for i, key := range levels {
		switch len(levels) - i {
		case 1:
			labels[key] = fmt.Sprint("rack-", rack)
		case 2:
			labels[key] = fmt.Sprint("block-", rack/n.racksPerBlock)
		default:
			labels[key] = "all"
		}
	}
	return labels
}

// spans sums up how far apart the pods of the jobs that need several nodes have run.
type spans struct {
	network
	jobs, racks, fewestRacks, blocks int
	// neighbours counts the pairs of consecutive ranks, and crossings those of them that are in different racks.
	neighbours, crossings int
}

// add takes the rack of each of a job's pods, by rank.
func (s *spans) add(c cluster, j job, racks []int) {
	perNode := c.gpusPerNode / j.gpus
	if j.pods <= perNode {
		return
	}
	blocks := sets.New[int]()
	for _, rack := range racks {
		blocks.Insert(rack / s.racksPerBlock)
	}
	s.crossings += len(slices.Compact(slices.Clone(racks))) - 1
	perRack := perNode * s.nodesPerRack
	s.jobs++
	s.neighbours += j.pods - 1
	s.racks += sets.New(racks...).Len()
	s.fewestRacks += (j.pods + perRack - 1) / perRack
	s.blocks += blocks.Len()
}

// report is empty if no job was counted.
func (s *spans) report() string {
	if s.jobs == 0 {
		return ""
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\n%-38s %10s\n", fmt.Sprintf("Jobs that need several nodes (%d)", s.jobs), "lockstep")
	row := func(label string, sum, n int) { fmt.Fprintf(&text, "  %-36s %10.3f\n", label, float64(sum)/float64(n)) }
	row("racks, mean", s.racks, s.jobs)
	row("racks on an empty cluster, mean", s.fewestRacks, s.jobs)
	row("blocks, mean", s.blocks, s.jobs)
	row("neighbouring ranks in two racks", s.crossings, s.neighbours)
	return text.String()
}
