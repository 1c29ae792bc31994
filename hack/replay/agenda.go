package main

import (
	"slices"
	"sort"
)

// task is something that the cluster's administrator does at a set time.
type task struct {
	at seconds
	do func()
}

// agenda is ordered by time, and within one second by when the tasks were added.
type agenda []task

func (a *agenda) add(at seconds, do func()) {
	i := sort.Search(len(*a), func(i int) bool { return (*a)[i].at > at })
	*a = slices.Insert(*a, i, task{at, do})
}

// next returns the time of the first task, or never.
func (a *agenda) next() seconds {
	if len(*a) == 0 {
		return never
	}
	return (*a)[0].at
}

// runUntil does the tasks that are due.
func (a *agenda) runUntil(now seconds) {
	for ; a.next() <= now; *a = (*a)[1:] {
		(*a)[0].do()
	}
}
