package main

import (
	"context"
	"fmt"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// step does one thing on the cluster, or waits until one thing is true of it.
type step func(context.Context, *testcluster.Cluster) error

type scene struct {
	caption string
	steps   []step
}

var podGroups = kubectl("get", "podgroups", "-o", "wide")

var story = []scene{
	{"A Job of 6 pods takes 24 of the 32 GPUs.", []step{
		apply("job.yaml"),
		running("pretrain", 6),
		podGroups,
	}},
	{"A second Job needs 16. Two of its pods would fit, but none starts, and its group says why.", []step{
		apply("second-job.yaml"),
		waiting("finetune", "Unschedulable"),
		podGroups,
	}},
	{"The first Job finishes, and the second starts whole.", []step{
		finish("pretrain"),
		running("finetune", 4),
		podGroups,
	}},
	{"A NonStrict gang needs all 32 GPUs. It holds the 16 that are free, and starts nothing yet.", []step{
		apply("non-strict.yaml"),
		waiting("sweep", "Reserving"),
		podGroups,
	}},
	{"The other 16 come free, and it starts.", []step{
		finish("finetune"),
		running("sweep", 8),
		podGroups,
	}},
	{"A GangGroup starts two Jobs of different shapes as one gang.", []step{
		apply("gang-group.yaml"),
		waiting("servers", "Unschedulable"),
		waiting("workers", "Unschedulable"),
		finish("sweep"),
		running("servers", 2),
		running("workers", 3),
		kubectl("get", "ganggroups"),
		podGroups,
	}},
	{"With a topology, a gang's pods stay close: these share a rack.", []step{
		finish("servers"),
		finish("workers"),
		apply("topology.yaml"),
		running("allreduce", 4),
		inOneRack("allreduce"),
		kubectl("get", "nodes", "-o", `custom-columns=NODE:.metadata.name,RACK:.metadata.labels.example\.com/rack`),
		kubectl("get", "pods", "-l", "job-name=allreduce", "-o", "custom-columns=POD:.metadata.name,NODE:.spec.nodeName"),
	}},
	{"An urgent gang needs 3 whole nodes, and 2 are free. The gang in its way is evicted whole.", []step{
		apply("preemption.yaml"),
		running("hotfix", 3),
		evicted("allreduce", 4),
		kubectl("get", "events", "--field-selector", "reason=Preempted"),
		podGroups,
	}},
}

func play(ctx context.Context, cluster *testcluster.Cluster) error {
	for i, scene := range story {
		fmt.Printf("\n=== %d/%d  %s\n", i+1, len(story), scene.caption)
		for _, step := range scene.steps {
			if err := step(ctx, cluster); err != nil {
				return fmt.Errorf("scene %d: %w", i+1, err)
			}
		}
	}
	fmt.Println("\nEvery gang started whole. `make cluster` keeps such a cluster running for you.")
	return nil
}
