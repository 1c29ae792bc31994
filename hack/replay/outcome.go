package main

import "slices"

// run is one stretch of time for which a job has had its GPUs.
type run struct {
	// job is an index into the trace.
	job        int
	start, end seconds
}

// stay is the time for which one pod of a run has been on a node.
type stay struct {
	run
	node string
}

// outcome is what one policy has made of a trace.
type outcome struct {
	policy string
	// runs has, for each job, the run in which it finished.
	runs []run
	// evicted are the runs that were cut short.
	evicted []run
	// stays are those of all runs. The textbook policies have none.
	stays []stay
}

// wait returns the hours by which job i has ended later than if it had started at once. Work that it did twice counts.
func (o outcome) wait(t trace, i int) float64 {
	return float64(o.runs[i].end-t.jobs[i].submit-t.jobs[i].runTime()) / float64(hour)
}

func (o outcome) allRuns() []run { return slices.Concat(o.runs, o.evicted) }
