package main

import (
	"fmt"
	"math"
	"slices"
	"time"
)

const defaultSet = "default"

// workload is a cluster and the pods to place on it. Without arrivals or a turnover, the clock starts with the subject.
// With them, it starts at the first arrival or end, once the subject has dealt with the backlog.
type workload struct {
	name, set, about string
	subjects         []string

	nodes   []pool
	backlog []batch
	// blocked gangs exist from the start and cannot fit. They are not waited for.
	blocked []batch
	// settle is the longest wait for the subject to fall quiet before the arrivals.
	settle   time.Duration
	arrivals batch
	turnover turnover
	// every is the time between two gangs that arrive or end. At 0 they come as fast as they can be created.
	every time.Duration
	// runFor is how long a gang runs once it is whole. At 0 it runs for ever.
	runFor time.Duration
}

type pool struct {
	count int
	gpus  int64
}

// batch is a number of equal gangs.
type batch struct {
	name        string
	gangs, size int
	gpus        int64
	kind        podKind
	// shapes, if set, is how many different CPU requests the gangs take turns to make.
	shapes int
	// unlike gives each member a CPU request of its own.
	unlike bool
	// namespaces, if set, is how many namespaces the gangs are dealt to.
	namespaces int
	// limited gives the gangs run limits, and lets them age at once.
	limited bool
}

type podKind int

const (
	ordinary podKind = iota
	// plain pods are in no group.
	plain
	antiAffine
	spread
	claiming
	// Pods of these two kinds belong to a Job. The first name a PodGroup, and the others have the label that asks for one.
	jobWithGroup
	jobWithLabel
)

func (b batch) gangName(i int) string { return fmt.Sprintf("%s-%04d", b.name, i) }

func (b batch) namespaceOf(i int) string {
	if b.namespaces == 0 {
		return namespace
	}
	return fmt.Sprintf("tenant-%04d", i%b.namespaces)
}

// timed returns the batches whose pods have to bind.
func (w workload) timed() []batch {
	return append(slices.Clone(w.backlog), w.arrivals)
}

// scaler applies the scale factor to a count.
type scaler func(int) int

func catalog(factor float64) []workload {
	n := func(count int) int { return int(math.Ceil(float64(count) * factor)) }
	return slices.Concat(defaultWorkloads(n), plainWorkloads(n), exactWorkloads(n), claimWorkloads(n), jobWorkloads(n), sharingWorkloads(n), scalingWorkloads(n))
}

func defaultWorkloads(n scaler) []workload {
	// Blind binding means nothing where some pods must wait.
	schedulers := []string{lockstep, lockstepChart, stock, inTree}
	return inSet(defaultSet, allSubjects,
		filling("many-small-gangs", pool{n(1000), 8}, batch{gangs: n(1000), size: 8, gpus: 1}),
		filling("one-huge-gang", pool{n(5000), 8}, batch{gangs: 1, size: n(5000), gpus: 8}),
		oversubscribed("oversubscribed", n, ordinary, schedulers),
		behindBlocked("behind-a-blocked-queue", n, 50, schedulers),
		workload{
			name: "idle-latency", about: fmt.Sprintf("one gang of 8 arrives at %d idle nodes", n(1000)),
			nodes: []pool{{n(1000), 8}}, settle: 5 * time.Second, arrivals: batch{name: "job", gangs: 1, size: 8, gpus: 1},
		},
	)
}

func plainWorkloads(n scaler) []workload {
	pods := batch{name: "plain", gangs: n(4000), size: 1, gpus: 1, kind: plain}
	nodes := []pool{{32, 8}, {n(1000), 4}}
	waiting := blockedGangs(n(250))
	waiting[0].shapes = 25
	return inSet("plain", []string{lockstep, stock},
		workload{name: "plain-backlog", about: fmt.Sprintf("%d plain pods wait", pods.gangs), nodes: nodes, backlog: []batch{pods}},
		workload{
			name: "plain-arrivals", about: "the same pods arrive at once, and each runs for a second",
			nodes: nodes, settle: 5 * time.Second, arrivals: pods, runFor: time.Second,
		},
		workload{
			name: "plain-behind-gangs", about: fmt.Sprintf("they do so while %d members of %d shapes wait", 40*n(250), waiting[0].shapes),
			nodes: nodes, blocked: waiting, settle: 2 * time.Minute, arrivals: pods, runFor: time.Second,
		},
		workload{
			name: "plain-behind-shapes", about: fmt.Sprintf("they do so while a gang of %d shapes lacks one node", n(500)), subjects: []string{lockstep},
			nodes: []pool{{n(500) - 1, 8}, {n(533), 4}}, blocked: []batch{{name: "blocked", gangs: 1, size: n(500), gpus: 8, unlike: true}},
			settle: 20 * time.Second, arrivals: pods, runFor: time.Second,
		},
	)
}

func exactWorkloads(n scaler) []workload {
	nodes := pool{max(zones, n(1000)), 8}
	gangs := func(kind podKind) batch { return batch{gangs: 4, size: n(500), gpus: 1, kind: kind} }
	return inSet("exact", []string{lockstep, stock},
		filling("anti-affinity", nodes, gangs(antiAffine)),
		filling("topology-spread", nodes, gangs(spread)),
		filling("device-claims", nodes, gangs(claiming)),
	)
}

// claimWorkloads have gangs contend for DRA devices.
func claimWorkloads(n scaler) []workload {
	return inSet("claims", nil, oversubscribed("oversubscribed-claims", n, claiming, []string{lockstep, inTree}))
}

// jobWorkloads show what it costs to have the controller make the groups.
func jobWorkloads(n scaler) []workload {
	jobs := func(kind podKind) batch { return batch{gangs: n(1000), size: 8, gpus: 1, kind: kind} }
	return inSet("jobs", []string{lockstep},
		filling("jobs-with-groups", pool{n(1000), 8}, jobs(jobWithGroup)),
		filling("jobs-with-label", pool{n(1000), 8}, jobs(jobWithLabel)),
	)
}

// scalingWorkloads come in pairs, of which the second has ten times as much of one thing.
func scalingWorkloads(n scaler) []workload {
	large := pool{n(5000), 10}
	return inSet("scaling", []string{lockstep, blind},
		filling("gang-size-x1", large, batch{gangs: 1, size: n(5000), gpus: 1}),
		filling("gang-size-x10", large, batch{gangs: 1, size: n(50000), gpus: 1}),
		filling("gangs-x1", large, batch{gangs: n(500), size: 10, gpus: 1}),
		filling("gangs-x10", large, batch{gangs: n(5000), size: 10, gpus: 1}),
		behindBlocked("blocked-x1", n, 50, []string{lockstep}),
		behindBlocked("blocked-x10", n, 500, []string{lockstep}),
		filling("nodes-x1", pool{n(500), 10}, batch{gangs: n(500), size: 10, gpus: 1}),
		filling("nodes-x10", large, batch{gangs: n(500), size: 10, gpus: 1}),
		withClaims("claims-x1", n(2000)),
		withClaims("claims-x10", n(20000)),
	)
}

// withClaims is one gang that claims every device of the cluster, one for each member.
func withClaims(name string, members int) workload {
	const devicesPerNode = 8
	nodes := (members + devicesPerNode - 1) / devicesPerNode
	w := filling(name, pool{nodes, devicesPerNode}, batch{gangs: 1, size: members, gpus: 1, kind: claiming})
	w.subjects = []string{lockstep}
	return w
}

// inSet names the set of workloads, and the subjects of those that have none.
func inSet(set string, subjects []string, workloads ...workload) []workload {
	for i := range workloads {
		workloads[i].set = set
		if workloads[i].subjects == nil {
			workloads[i].subjects = subjects
		}
	}
	return workloads
}

// filling is a backlog that fits all at once.
func filling(name string, nodes pool, gangs batch) workload {
	gangs.name = "job"
	about := fmt.Sprintf("%d × %d members wait for %d nodes", gangs.gangs, gangs.size, nodes.count)
	return workload{name: name, about: about, nodes: []pool{nodes}, backlog: []batch{gangs}}
}

func oversubscribed(name string, n scaler, kind podKind, subjects []string) workload {
	return workload{
		name: name, about: "one-second gangs of 64, 16 and 4 queue for a tenth of the GPUs that they need",
		subjects: subjects, nodes: []pool{{max(8, n(32)), 8}}, runFor: time.Second,
		backlog: []batch{
			{name: "large", gangs: n(16), size: 64, gpus: 1, kind: kind},
			{name: "medium", gangs: n(64), size: 16, gpus: 1, kind: kind},
			{name: "small", gangs: n(128), size: 4, gpus: 1, kind: kind},
		},
	}
}

func behindBlocked(name string, n scaler, blocked int, subjects []string) workload {
	return workload{
		name: name, about: fmt.Sprintf("%d gangs of 4 arrive, ten a second, behind %d gangs of 40 that cannot fit", n(100), n(blocked)),
		subjects: subjects, nodes: []pool{{32, 8}, {n(468), 2}},
		blocked: blockedGangs(n(blocked)), settle: time.Duration(blocked) * 300 * time.Millisecond,
		arrivals: batch{name: "small", gangs: n(100), size: 4, gpus: 1}, every: 100 * time.Millisecond,
	}
}

// blockedGangs each need 40 nodes with 8 GPUs, where there are 32.
func blockedGangs(count int) []batch {
	return []batch{{name: "blocked", gangs: count, size: 40, gpus: 8}}
}
