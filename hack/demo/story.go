package main

import (
	"fmt"
	"time"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

type scene struct {
	caption string
	play    func(demo)
}

var story = []scene{
	{"One label makes a Job of 6 pods a gang. It takes 24 of the 32 GPUs.", func(d demo) {
		d.apply("job.yaml")
		d.awaitGroupRunning("pretrain", 6)
		d.lockstep("queue", `job/pretrain +Running +- +24 gpu`)
		d.lockstep("status", `nvidia.com/gpu +32 +24 +0 +0 +0 +8 `)
	}},
	{"A second Job needs 16. Two of its pods would fit, but none starts, and it is told why.", func(d demo) {
		d.apply("second-job.yaml")
		d.awaitWaiting("finetune", "Unschedulable")
		d.lockstep("queue", `job/finetune +Waiting +1 +16 gpu`)
		d.lockstep("why job/finetune", `held for.*job/pretrain`)
	}},
	{"The first Job finishes, and the second starts whole.", func(d demo) {
		d.finish("pretrain")
		d.awaitGroupRunning("finetune", 4)
		d.lockstep("queue", `job/finetune +Running`)
		d.lockstep("history", `job/pretrain +24 gpu .* Succeeded`)
	}},
	{"A NonStrict gang needs all 32 GPUs. It holds the 16 that are free, and starts nothing yet.", func(d demo) {
		d.apply("non-strict.yaml")
		d.awaitWaiting("sweep", "Reserving")
		d.lockstep("queue", `sweep +Reserving`)
		d.lockstep("nodes", `sweep`)
	}},
	{"The other 16 come free, and it starts.", func(d demo) {
		d.finish("finetune")
		d.awaitGroupRunning("sweep", 8)
		d.lockstep("queue", `sweep +Running`)
	}},
	{"A GangGroup starts two Jobs of different shapes as one gang.", func(d demo) {
		d.apply("gang-group.yaml")
		d.awaitWaiting("servers", "Unschedulable")
		d.awaitWaiting("workers", "Unschedulable")
		d.finish("sweep")
		d.awaitGroupRunning("servers", 2)
		d.awaitGroupRunning("workers", 3)
		d.lockstep("queue", `ganggroup/\S+ +Running`)
	}},
	{"A gang needs all 32 GPUs and holds the 8 that are free. The Job in its way says how long it runs, so the gang knows when it starts.", func(d demo) {
		d.finish("servers")
		d.finish("workers")
		d.apply("backfill.yaml", "-l", "step=1")
		d.awaitGroupRunning("distill", 3)
		d.apply("backfill.yaml", "-l", "step=2")
		d.awaitExpectedStart("scale-up")
		d.lockstep("why job/scale-up", `It starts by`)
		d.lockstep("status", `up to 8 .*with a limit of at most`)
	}},
	{"A short Job borrows the held GPUs, because it promises to end before they are needed.", func(d demo) {
		d.apply("backfill.yaml", "-l", "step=3")
		d.awaitGroupRunning("evaluate", 2)
		d.awaitBorrowing("evaluate")
		d.kubectl("get", "events", "--field-selector", "reason=Borrowing")
		d.finish("evaluate")
		d.finish("distill")
		d.awaitGroupRunning("scale-up", 4)
		d.lockstep("queue", `job/scale-up +Running`)
	}},
	{"Segments keep neighbouring ranks together: the first two of these pods share a rack, and so do the last two.", func(d demo) {
		d.finish("scale-up")
		d.apply("segments.yaml")
		d.awaitGroupRunning("pipeline", 4)
		d.expectSegments("pipeline", 2)
		d.kubectl("get", "nodes", "-o", `custom-columns=NODE:.metadata.name,RACK:.metadata.labels.example\.com/rack`)
		d.kubectl("get", "pods", "-l", "job-name=pipeline", "-o", "custom-columns=POD:.metadata.name,NODE:.spec.nodeName")
	}},
	{"A whole gang can ask to stay close: these share a rack.", func(d demo) {
		d.finish("pipeline")
		d.apply("topology.yaml")
		d.awaitGroupRunning("allreduce", 4)
		d.expectOneDomain("allreduce", rackLabel)
		d.kubectl("get", "pods", "-l", "job-name=allreduce", "-o", "custom-columns=POD:.metadata.name,NODE:.spec.nodeName")
	}},
	{"An urgent gang needs 3 whole nodes, and 2 are free. The gang in its way is evicted whole.", func(d demo) {
		d.apply("preemption.yaml")
		d.awaitGroupRunning("hotfix", 3)
		d.awaitEvicted("allreduce", "Preempted", 4)
		d.lockstep("why job/allreduce", `was preempted .*job/hotfix`)
	}},
	{"The urgent Job finishes, and the evicted one comes back. The eviction has cost it no retry, although it has no failure policy.", func(d demo) {
		d.finish("hotfix")
		d.awaitGroupRunning("allreduce", 4)
		d.expectNothingCounted("allreduce")
		d.kubectl("get", "job", "allreduce", "-o", "custom-columns=JOB:.metadata.name,READY:.status.ready,FAILED:.status.failed")
		d.kubectl("events", "--for", "job/allreduce", "--types", "Warning")
	}},
	{"It is the same with GPUs that pods claim through DRA. These two pods start together, in one NVLink clique.", func(d demo) {
		d.playDriver()
		d.apply("devices.yaml")
		d.awaitGroupRunning("moe", 2)
		d.expectOneDomain("moe", cliqueLabel)
		d.kubectl("get", "resourceclaims")
	}},
	{"A sweep is no gang. This one wants 48 GPUs at once, and its trials start in the 16 that are free.", func(d demo) {
		d.apply("sweep.yaml")
		d.awaitGroupRunning("trials", 4)
		d.lockstep("queue", `job/trials +Running +\S+ +16 gpu \+32`)
	}},
	{"Two Teams own 16 GPUs each. While speech is away, vision uses all 32. Half of them can be reclaimed.", func(d demo) {
		d.kubectl("delete", "jobs", "trials", "allreduce", "--cascade=foreground")
		vision := d.in("vision")
		d.apply("teams.yaml", "-l", "step=1")
		vision.awaitGuarantee("detector", 2, scheduling.GuaranteeWithin)
		d.apply("teams.yaml", "-l", "step=2")
		vision.awaitGuarantee("ablation", 2, scheduling.GuaranteeOver)
		d.awaitTeam("vision", 32, 16, 0)
		d.awaitTeam("speech", 0, 0, 0)
		d.lockstep("teams", `vision +nvidia.com/gpu +16 +- +32 +16 +0 +Over`)
		d.lockstep("why job/ablation -n vision", `No guarantee covers it`)
	}},
	{"Speech wants its GPUs back. The gang that is over vision's guarantee is evicted whole, is told why, and waits again.", func(d demo) {
		vision := d.in("vision")
		d.apply("teams.yaml", "-l", "step=3")
		d.in("speech").awaitGuarantee("transcribe", 2, scheduling.GuaranteeWithin)
		vision.awaitEvicted("ablation", "Reclaimed", 2)
		d.awaitTeam("vision", 16, 0, 16)
		d.awaitTeam("speech", 16, 0, 0)
		d.lockstep("history -n vision", `job/ablation .* Reclaimed`)
		d.lockstep("teams", `vision +nvidia.com/gpu +16 +- +16 +0 +16 +Within`)
	}},
	{"A rack goes down in two hours. A Job of three days waits for the end of that, and one with its Team's default limit of an hour runs meanwhile.", func(d demo) {
		d.kubectl("delete", "-f", "examples/teams.yaml", "-l", "step in (2,3)", "--cascade=foreground")
		d.in("vision").finish("detector")
		d.finish("moe")
		d.apply("maintenance.yaml", "-l", "step=1")
		d.moveWindow("rack-1-firmware", 2*time.Hour)
		d.awaitTeamKnown("everyone")
		d.apply("maintenance.yaml", "-l", "step=2")
		d.awaitGroupRunning("smoke-test", 4)
		d.AwaitReason(d.groupOf("long-run"), scheduling.ReasonUnschedulable, "waits for NodeReservation rack-1-firmware")
		d.awaitClearNodes("rack-1-firmware", 0)
		d.lockstep("nodes", `rack-1 .*rack-1-firmware`)
		d.lockstep("why job/long-run", `rack-1-firmware`)
	}},
}

func play(d demo) {
	for i, scene := range story {
		fmt.Printf("\n=== %d/%d  %s\n", i+1, len(story), scene.caption)
		scene.play(d)
	}
	fmt.Println("\nEvery gang started whole. `make cluster` keeps such a cluster running for you, and `make cluster FILL=1` a busy one.")
}
