package history

import (
	"time"
)

// Kind is what a user submits.
type Kind string

// The first three have the gang label.
const (
	Job         Kind = "Job"
	StatefulSet Kind = "StatefulSet"
	Deployment  Kind = "Deployment"
	// Pod is a bare pod in no gang.
	Pod Kind = "Pod"
	// Elastic is a Job in a hand-written PodGroup, whose minimum may be less than its size.
	Elastic Kind = "Elastic"
	// Stages is a Job of one pod and a later Job of the rest, in a hand-written GangGroup with a placeholder.
	Stages Kind = "Stages"
)

// Workload is what a user has written. A zero stands for a field that was left out, and times are in seconds.
type Workload struct {
	Name   string  `json:",omitempty"`
	Kind   Kind    `json:",omitempty"`
	Tenant *Tenant `json:"-"`
	Pods   int     `json:",omitempty"`
	PodSpec
	Gang

	// These are for a Job. Suffix tells the Jobs of Stages apart.
	Suffix             string `json:"-"`
	Completions        int    `json:",omitempty"`
	Indexed            bool   `json:",omitempty"`
	RetriesPerIndex    int    `json:",omitempty"`
	IgnoresDisruptions bool   `json:",omitempty"`
	// These are for a StatefulSet.
	Ordered      bool `json:",omitempty"`
	FirstOrdinal int  `json:",omitempty"`
	// These are for a Deployment. With neither, it has Kubernetes' default strategy.
	Recreates bool `json:",omitempty"`
	FullSurge bool `json:",omitempty"`

	submitted time.Duration
}

// PodSpec is what a workload's pods ask for, and how they behave.
type PodSpec struct {
	GPUs int `json:",omitempty"`
	// Claims is set if they ask through a ResourceClaimTemplate.
	Claims   bool   `json:",omitempty"`
	Priority string `json:",omitempty"`
	User     string `json:",omitempty"`
	// Apart is an anti-affinity among them.
	Apart     bool `json:",omitempty"`
	Sandboxed bool `json:",omitempty"`
	// Restarts is restartPolicy Always.
	Restarts bool `json:",omitempty"`
	// Run is 0 for pods that never end.
	Run   int `json:",omitempty"`
	Limit int `json:",omitempty"`
	// Start and Stop are how long they take to start, and to stop after SIGTERM.
	Start      int  `json:",omitempty"`
	Stop       int  `json:",omitempty"`
	ExitsClean bool `json:",omitempty"`
}

// Gang is what a workload's GangTemplate or groups say.
type Gang struct {
	Minimum      int    `json:",omitempty"`
	Promise      int    `json:",omitempty"`
	NonStrict    bool   `json:",omitempty"`
	ReserveAfter *int32 `json:",omitempty"`
	DeleteGroup  bool   `json:",omitempty"`
	OneRack      bool   `json:",omitempty"`
	SegmentSize  int    `json:",omitempty"`
}

func newWorkload(d *dice, name string, kind Kind, tenant *Tenant, pool Pool) *Workload {
	w := &Workload{Name: name, Kind: kind, Tenant: tenant}
	w.PodSpec = newPodSpec(d, pool)
	if w.Kind != Pod {
		w.Gang = newGang(d)
	}
	// Most workloads fit the empty pool, and many need all of it. The limits of their namespace may yet be in the way.
	nodes := pool.Nodes
	if w.OneRack {
		nodes = min(nodes, pool.NodesPerRack)
	}
	slots := nodes * (pool.GPUsPerNode / w.GPUs)
	if w.Apart {
		slots = nodes
	}
	w.Pods = min(pick(d, 1, 2, 2, 3, 4, 6, 6), slots+pick(d, 0, 0, 0, 0, 0, 0, 0, 1))
	switch w.Kind {
	case Job:
		w.shapeJob(d)
	case StatefulSet:
		w.shapeStatefulSet(d)
	case Deployment:
		w.Restarts = true
		w.Recreates = d.IntN(2) == 0
		w.FullSurge = !w.Recreates && d.IntN(2) == 0
	case Pod:
		w.Pods = 1
		w.Restarts = d.uses("notebooks")
		if !w.Restarts {
			w.chooseTimes(d)
		}
	case Elastic, Stages:
		w.shapeHandWritten(d)
	}
	return w
}

func newPodSpec(d *dice, pool Pool) PodSpec {
	spec := PodSpec{
		GPUs:       pick(d, 1, max(pool.GPUsPerNode/2, 1), pool.GPUsPerNode),
		Claims:     pool.DRA && d.uses("claims"),
		Apart:      d.uses("anti-affinity") && d.IntN(2) == 0,
		Sandboxed:  d.uses("RuntimeClass"),
		ExitsClean: d.uses("exit code 0"),
	}
	if d.enabled("priorities") {
		spec.Priority = pick(d, "low", "low", "", "", "high", "patient", "urgent", "urgent")
	}
	if d.uses("users") {
		spec.User = pick(d, "ann", "bo")
	}
	if d.uses("slow starts") {
		spec.Start = d.between(1, 3)
	}
	if d.uses("slow stops") {
		spec.Stop = pick(d, 2, 7, 10)
	}
	return spec
}

func newGang(d *dice) Gang {
	gang := Gang{
		NonStrict:   d.uses("NonStrict") && d.IntN(3) == 0,
		DeleteGroup: d.uses("DeleteGroup"),
		OneRack:     d.uses("required topology") && d.IntN(3) == 0,
	}
	if d.uses("reserveAfterSeconds") {
		gang.ReserveAfter = new(pick[int32](d, 0, 0, -1))
	}
	return gang
}

// chooseTimes says how long the pods run, and what they or their gang say of that.
func (w *Workload) chooseTimes(d *dice) {
	if !d.uses("endless jobs") {
		w.Run = pick(d, 3, 6, 15, 25)
	}
	// The last of these is too little for most.
	said := pick(d, w.Run+3, w.Run+20, 300, 4, 4)
	switch {
	case !d.enabled("ends"):
	case w.Kind != Pod && d.uses("promises"):
		w.Promise = said
	default:
		w.Limit = said
	}
}

func (w *Workload) shapeJob(d *dice) {
	w.chooseTimes(d)
	w.Indexed = d.IntN(3) > 0
	if w.Indexed && d.uses("backoffLimitPerIndex") {
		w.RetriesPerIndex = 1
	}
	w.IgnoresDisruptions = d.uses("podFailurePolicy")
	switch {
	case w.Run > 0 && w.Run < 12 && d.uses("waves"):
		w.Completions = w.Pods + d.between(1, w.Pods)
	case w.Indexed:
		w.chooseSegments(d)
	}
}

func (w *Workload) shapeStatefulSet(d *dice) {
	w.Restarts = true
	w.Ordered = d.IntN(2) == 0
	w.chooseSegments(d)
	if d.uses("ordinals") {
		w.FirstOrdinal = 1
	}
}

func (w *Workload) chooseSegments(d *dice) {
	if !w.OneRack && w.Pods > 1 && d.uses("segments") {
		w.SegmentSize = min(d.between(2, 3), w.Pods)
	}
}

// shapeHandWritten makes pods that never succeed, since a hand-written minimum does not follow what has completed.
func (w *Workload) shapeHandWritten(d *dice) {
	w.Pods = max(w.Pods, 2)
	w.Indexed = true
	w.ExitsClean = false
	w.RetriesPerIndex = 100
	if d.enabled("ends") {
		w.Promise = pick(d, 5, 15, 30, 300)
	}
	if w.Kind == Elastic {
		w.Minimum = d.between(1, w.Pods)
		return
	}
	// The hand-written placeholder has no affinities and no overhead.
	w.Apart = false
	w.Sandboxed = false
}
