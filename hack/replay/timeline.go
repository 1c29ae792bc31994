package main

import (
	"math"
	"slices"
	"sort"
)

// never is later than any moment of a replay.
const never seconds = math.MaxInt64

// ending is the moment at which a running job will end.
type ending struct {
	at seconds
	// job is an index into the trace.
	job int
}

// endings are ordered by their time, and within one second by when they were added.
type endings []ending

func (e *endings) add(at seconds, job int) {
	i := sort.Search(len(*e), func(i int) bool { return (*e)[i].at > at })
	*e = slices.Insert(*e, i, ending{at, job})
}

func (e *endings) remove(job int) {
	*e = slices.DeleteFunc(*e, func(other ending) bool { return other.job == job })
}

// first returns the time of the first ending, or never.
func (e *endings) first() seconds {
	if len(*e) == 0 {
		return never
	}
	return (*e)[0].at
}

// timeline hands out the submissions and the ends of a trace's jobs in the order of time.
type timeline struct {
	jobs []job
	now  seconds
	// submitted counts the jobs that have been handed out.
	submitted int
	ends      endings
}

// next returns the time of the next submission or end, or never.
func (t *timeline) next() seconds {
	if t.submitted == len(t.jobs) {
		return t.ends.first()
	}
	return min(t.ends.first(), t.jobs[t.submitted].submit)
}

// advance sets the clock, and returns the jobs that have ended by then and those that have been submitted.
func (t *timeline) advance(now seconds) (ended, submitted []int) {
	t.now = now
	for ; t.ends.first() <= now; t.ends = t.ends[1:] {
		ended = append(ended, t.ends[0].job)
	}
	for ; t.submitted < len(t.jobs) && t.jobs[t.submitted].submit <= now; t.submitted++ {
		submitted = append(submitted, t.submitted)
	}
	return ended, submitted
}

// started notes that a job runs from now, for so long.
func (t *timeline) started(job int, length seconds) run {
	t.ends.add(t.now+length, job)
	return run{job: job, start: t.now, end: t.now + length}
}
