package pagetest

import (
	"fmt"
	"slices"
	"time"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

const (
	minute = time.Minute
	hour   = time.Hour
)

// running has each job with its first node.
var running = []struct {
	job
	first int
}{
	{job{"language", "JobSet", "pretrain-70b", "bo", 12, 8, 31 * hour, 2 * hour, 72 * hour}, 0},
	{job{"vision", "PyTorchJob", "detector", "ana", 8, 8, 7*hour + 12*minute, 40 * minute, 16 * hour}, 16},
	{job{"language", "Job", "reward-model", "di", 4, 8, 5*hour + 5*minute, 25 * minute, 9 * hour}, 12},
	{job{"speech", "MPIJob", "transcribe", "eli", 4, 8, 6*hour + 20*minute, 10 * minute, 12 * hour}, 24},
	{job{"vision", "Job", "segmenter", "cy", 3, 8, 3*hour + 35*minute, hour, 6 * hour}, 32},
	{job{"robotics", "RayJob", "grasp-policy", "fay", 3, 8, 4*hour + 48*minute, 5 * minute, 10 * hour}, 40},
	{job{"vision", "Job", "depth", "ana", 3, 8, 2*hour + 10*minute, 95 * minute, 7 * hour}, 48},
	{job{"vision", "Job", "ablation", "cy", 2, 8, 100 * minute, 30 * minute, 5 * hour}, 51},
	{job{"speech", "Job", "vocoder", "eli", 2, 4, 55 * minute, 0, 4 * hour}, 28},
	{job{"robotics", "Job", "sim-eval", "gus", 2, 2, 34 * minute, 0, 2 * hour}, 28},
	{job{"language", "LeaderWorkerSet", "chat-serving", "", 2, 4, 98 * hour, 0, 0}, 43},
	{job{"speech", "Job", "diarize", "hal", 1, 6, 3 * hour, 15 * minute, 8 * hour}, 30},
	{job{"robotics", "Job", "notebook", "fay", 1, 1, 9 * hour, 0, 0}, 43},
	{job{"vision", "Job", "label-check", "ana", 1, 2, 21 * minute, 0, hour}, 44},
	{job{"robotics", "JobSet", "deadline-sweep", "gus", 5, 8, 2*hour + 30*minute, 0, 11 * hour}, 56},
	{job{"robotics", "Job", "deadline-eval", "fay", 1, 4, 48 * minute, 0, 3 * hour}, 61},
	{job{"speech", "Job", "align", "hal", 1, 8, 75 * minute, 20 * minute, 4 * hour}, 53},
	{job{"language", "Job", "distil", "di", 1, 8, 8 * hour, 3 * hour, 24 * hour}, 45},
	{job{"speech", "Job", "quick-eval", "eli", 1, 8, 12 * minute, 0, hour}, 35},
	{job{"robotics", "Job", "smoke-test", "gus", 1, 4, 6 * minute, 0, 30 * minute}, 36},
}

var waiting = []job{
	{"language", "JobSet", "long-context", "di", 8, 8, 3*hour + 10*minute, 0, 24 * hour},
	{"speech", "MPIJob", "multilingual", "eli", 4, 8, 2*hour + 5*minute, 0, 6 * hour},
	{"vision", "PyTorchJob", "video-pretrain", "ana", 12, 8, 5 * hour, 0, 48 * hour},
	{"robotics", "RayJob", "world-model", "fay", 4, 8, 44 * minute, 0, 12 * hour},
	{"vision", "Job", "diffusion", "cy", 4, 8, 26 * minute, 0, 0},
	{"language", "Job", "rlhf", "bo", 6, 8, 9 * minute, 0, 8 * hour},
}

// Busy returns 64 nodes in 8 racks with four Teams and some 40 jobs. It has all that the page can mark.
func Busy(now time.Time) *view.Objects {
	b := newBuilder(now, 8, 8)
	b.Nodes[46].State = view.NodeDown
	for _, r := range running {
		b.run(r.job, r.first)
	}
	var line []*scheduling.PodGroup
	for _, j := range waiting {
		line = append(line, b.wait(j))
	}
	for i := range 12 {
		j := running[i+2].job
		j.name += "-v1"
		j.age = time.Duration(i+1) * 47 * minute
		switch i % 6 {
		case 1:
			b.end(j, j.limit/5, scheduling.RunFailed, "pod "+j.name+"-0 exited with 137 (OOMKilled)")
		case 4:
			b.end(j, j.limit, scheduling.RunEndedAtLimit, "it ended at its limit")
		default:
			b.end(j, max(j.limit/2, hour), scheduling.RunSucceeded, "")
		}
	}
	b.reserve("paper-deadline", "rack-8", -3*hour, 10*hour, "robotics")
	b.reserve("firmware", "rack-7", 6*hour, 9*hour)
	b.addTeam("language", 224, nil)
	b.addTeam("robotics", 96, new(int32(128)))
	b.addTeam("speech", 64, new(int32(128)))
	b.addTeam("vision", 96, new(int32(256)))

	holder := &line[0].Status
	holder.ExpectedStartTime = b.in(2*hour + 25*minute)
	holder.BlockedBy = []scheduling.Reference{{Kind: "PodGroup", UID: UID("segmenter")}}
	b.hold(line[0], b.Nodes[32:40])
	for _, pod := range []string{"quick-eval-0", "smoke-test-0"} {
		holder.Scheduler.Loans = append(holder.Scheduler.Loans, scheduling.Loan{Borrower: scheduling.Reference{Kind: "Pod", UID: UID(pod)}})
	}
	line[1].Status.ExpectedStartTime = b.in(3*hour + 55*minute)
	evicted := &line[2].Status
	evicted.Runs = slices.Insert(evicted.Runs, 0, scheduling.Run{
		QueuedTime: *b.in(-11 * hour), StartTime: b.in(-10 * hour), EndTime: b.in(-5 * hour), Members: 12, Devices: waiting[2].devices(),
		Reason: scheduling.RunReclaimed, EvictedFor: &scheduling.Reference{Kind: "PodGroup", UID: UID("reward-model")},
	})

	totals := b.count()
	totals.Lent = 12
	totals.Openings = []lockstep.Opening{{Devices: 27, Nodes: 2}, {Devices: 71, Nodes: 7, Until: holder.ExpectedStartTime}}
	return b.Objects
}

// Large returns 5,000 nodes and 10,000 gangs of 40 Teams. Nearly half of the gangs run.
func Large(now time.Time, nodesPerRack int) *view.Objects {
	const (
		nodes = 5000
		gangs = 10000
		teams = 40
	)
	b := newBuilder(now, nodes/nodesPerRack, nodesPerRack)
	next := func(team int, pods int32, gpus int64) job {
		i := len(b.PodGroups)
		return job{fmt.Sprint("team-", team), "Job", fmt.Sprint("train-", i), "ana", pods, gpus, time.Duration(i%600) * minute, 10 * minute, 12 * hour}
	}
	// The last nodes stay idle, to be held and reserved.
	const busy = 4880
	for node := 0; node < busy; node += 4 {
		// A few teams have most of the cluster.
		team := node / 28 * 7 % 9
		if team > 6 {
			team = node % 37
		}
		b.run(next(team, 2, 8), node)
		b.run(next(team, 2, 4), node+2)
		b.run(next(team, 1, 4), node+2)
		if node%20 != 0 {
			b.run(next(team, 1, 4), node+3)
		} else if node%300 == 0 {
			b.Nodes[node+3].State = view.NodeDown
		}
	}
	for len(b.PodGroups) < gangs {
		b.wait(next(len(b.PodGroups)%teams, 4, 8))
	}
	b.hold(b.PodGroups[gangs-teams], b.Nodes[busy:busy+60])
	b.reserve("firmware", b.Nodes[nodes-1].Labels[rackLabel], -hour, 3*hour)
	for team := range teams {
		b.addTeam(fmt.Sprint("team-", team), 1000, nil)
	}
	b.count()
	return b.Objects
}
