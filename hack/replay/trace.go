package main

import "cmp"

// seconds is a length of time, or a moment counted from the first submission.
type seconds int64

const (
	minute seconds = 60
	hour           = 60 * minute
	day            = 24 * hour

	// noLimit is the limit of a job that has none.
	noLimit seconds = 0
)

// job is one gang of pods that are all alike.
type job struct {
	submit, duration, limit seconds
	// teamLimit takes the place of limit, unless it is noLimit. Lockstep is not told of it, and works it out from the Team.
	teamLimit seconds
	// gpus is what each of the pods needs.
	pods, gpus int
	owner
}

// owner is whose job it is. user is empty if the trace does not say.
type owner struct{ namespace, user string }

// size returns the GPUs of the whole job.
func (j job) size() int { return j.pods * j.gpus }

// longestRun returns the limit that ends the job, or noLimit.
func (j job) longestRun() seconds { return cmp.Or(j.teamLimit, j.limit) }

// runTime returns how long the job keeps its GPUs.
func (j job) runTime() seconds {
	if j.longestRun() == noLimit {
		return j.duration
	}
	return min(j.duration, j.longestRun())
}

// work returns the GPU-seconds that the job needs.
func (j job) work() float64 { return float64(j.size()) * float64(j.runTime()) }

// cluster is a number of nodes that are all alike.
type cluster struct{ nodes, gpusPerNode int }

func (c cluster) gpus() int { return c.nodes * c.gpusPerNode }

// podsThatFit returns how many pods with so many GPUs each the empty cluster takes.
func (c cluster) podsThatFit(gpus int) int { return c.nodes * (c.gpusPerNode / gpus) }

// trace is what is played: at least one job, and a cluster that each of them fits.
type trace struct {
	cluster
	// jobs are in the order of submission, and the first is submitted at 0.
	jobs  []job
	teams teams
	// reservations are those that come within the time of the jobs, and unusedReservations the names of the others.
	reservations       []reservation
	unusedReservations []string
	// began is the Unix time of the first submission.
	began int64
	// unusedColumns are those of the file that mean nothing here.
	unusedColumns []string
}

func (t trace) lastSubmit() seconds { return t.jobs[len(t.jobs)-1].submit }
