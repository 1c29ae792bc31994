package main

import (
	"math"
	"slices"
)

// waits are in hours, shortest first. The figures of no waits are NaN.
type waits []float64

// waitsWhere returns the waits of some jobs, which are given by their index in the trace.
func waitsWhere(t trace, o outcome, counts func(i int) bool) (w waits) {
	for i := range t.jobs {
		if counts(i) {
			w = append(w, o.wait(t, i))
		}
	}
	slices.Sort(w)
	return w
}

// waitsOf returns the waits of the jobs that have from least to most GPUs.
func waitsOf(t trace, o outcome, least, most int) waits {
	return waitsWhere(t, o, func(i int) bool { return t.jobs[i].size() >= least && t.jobs[i].size() <= most })
}

func (w waits) mean() float64 {
	var sum float64
	for _, wait := range w {
		sum += wait
	}
	return sum / float64(len(w))
}

// percentile returns the shortest wait that p percent of the jobs do not exceed.
func (w waits) percentile(p int) float64 {
	if len(w) == 0 {
		return math.NaN()
	}
	return w[(len(w)*p+99)/100-1]
}

// overlap returns how much of the time from start to end lies between from and to.
func overlap(start, end seconds, from, to float64) float64 {
	return max(min(float64(end), to)-max(float64(start), from), 0)
}

// gpuUse returns the mean share of GPUs in use between two moments.
func gpuUse(t trace, o outcome, from, to float64) float64 {
	var used float64
	for _, r := range o.allRuns() {
		used += float64(t.jobs[r.job].size()) * overlap(r.start, r.end, from, to)
	}
	return used / (to - from) / float64(t.gpus())
}

// queueLength returns the mean number of jobs that wait between two moments.
func queueLength(t trace, o outcome, from, to float64) float64 {
	var waited float64
	for i, j := range t.jobs {
		waited += overlap(j.submit, o.runs[i].start, from, to)
	}
	for _, r := range o.evicted {
		waited -= overlap(r.start, r.end, from, to)
	}
	return waited / (to - from)
}

// workLost returns the GPU time that evictions have cost, as a share of what the jobs need.
func workLost(t trace, o outcome) float64 {
	var used, needed float64
	for _, r := range o.allRuns() {
		used += float64(t.jobs[r.job].size()) * float64(r.end-r.start)
	}
	for _, j := range t.jobs {
		needed += j.work()
	}
	return (used - needed) / needed
}
