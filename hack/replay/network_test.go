package main

import (
	"os"
	"testing"
)

func TestSpansCountRacksBlocksAndCrossings(t *testing.T) {
	s := spans{network: network{nodesPerRack: 2, racksPerBlock: 2}}
	c := cluster{nodes: 8, gpusPerNode: 8}
	s.add(c, job{pods: 2, gpus: 4}, []int{0, 3})
	s.add(c, job{pods: 5, gpus: 8}, []int{0, 1, 0, 2, 2})
	if want := (spans{network: s.network, jobs: 1, racks: 3, fewestRacks: 3, blocks: 2, neighbours: 4, crossings: 3}); s != want {
		t.Errorf("got %+v, want %+v", s, want)
	}
}

func TestTheConfigurationsLevelsKeepJobsClose(t *testing.T) {
	o := optionsFor(t)
	o.cluster.nodes = 32
	o.network = network{nodesPerRack: 4, racksPerBlock: 2}
	o.config = configWith(t, "topologyLevels: []", "topologyLevels: [zone, block, rack]")
	must(t, os.WriteFile(o.trace, []byte(header+"0,60,,1,1\n0,60,,8,8\n0,60,,3,8\n"), 0o600))
	expectLines(t, o, "several nodes (2)", "racks, mean 1.500", "empty cluster, mean 1.500", "blocks, mean 1.000", "in two racks 0.111")
}
