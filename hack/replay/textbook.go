package main

import "slices"

// textbook is a model of a batch scheduler. It puts each pod on the fullest node that has room for it.
type textbook struct {
	timeline
	// free holds the free GPUs of each node.
	free    []int
	waiting []int
	// deadlines says when the running jobs end at the latest. A scheduler knows their limits, and not their durations.
	deadlines endings
	// nodesOf holds the node of each pod of each job that has started.
	nodesOf [][]int
	runs    []run
}

func newTextbook(t trace) *textbook {
	return &textbook{
		timeline: timeline{jobs: t.jobs}, free: slices.Repeat([]int{t.gpusPerNode}, t.nodes),
		nodesOf: make([][]int, len(t.jobs)), runs: make([]run, len(t.jobs)),
	}
}

// playFIFO starts the jobs strictly in the order of their submission.
func playFIFO(t trace) outcome {
	b := newTextbook(t)
	for b.next() != never {
		b.step()
		b.startInOrder()
	}
	return outcome{policy: "fifo", runs: b.runs}
}

// playBackfill is the policy known as EASY: room is reserved for the first job that waits, and later ones may pass
// it as long as they do not delay it.
func playBackfill(t trace) outcome {
	b := newTextbook(t)
	for b.next() != never {
		b.step()
		b.startInOrder()
		b.backfill()
	}
	return outcome{policy: "backfill", runs: b.runs}
}

// step moves the clock to the next event. It frees the room of the jobs that end then, and queues those that are submitted.
func (b *textbook) step() {
	ended, submitted := b.advance(b.next())
	for _, i := range ended {
		b.deadlines.remove(i)
		for _, node := range b.nodesOf[i] {
			b.free[node] += b.jobs[i].gpus
		}
	}
	b.waiting = append(b.waiting, submitted...)
}

// startInOrder starts the waiting jobs up to the first that does not fit.
func (b *textbook) startInOrder() {
	for len(b.waiting) > 0 && fits(b.jobs[b.waiting[0]], b.free) {
		b.start(b.waiting[0], b.free)
		b.waiting = b.waiting[1:]
	}
}

// fits reports whether all of j's pods fit into room, which holds GPUs by node.
func fits(j job, room []int) bool {
	pods := 0
	for _, gpus := range room {
		pods += gpus / j.gpus
	}
	return pods >= j.pods
}

// start runs a job that fits into room, which is all or part of what is free.
func (b *textbook) start(i int, room []int) {
	j := b.jobs[i]
	var fullestFirst []int
	for node := range room {
		fullestFirst = append(fullestFirst, node)
	}
	slices.SortStableFunc(fullestFirst, func(m, n int) int { return room[m] - room[n] })
	for _, node := range fullestFirst {
		pods := min(room[node]/j.gpus, j.pods-len(b.nodesOf[i]))
		b.nodesOf[i] = append(b.nodesOf[i], slices.Repeat([]int{node}, pods)...)
		b.free[node] -= pods * j.gpus
	}
	b.runs[i] = b.started(i, j.runTime())
	b.deadlines.add(b.deadlineOf(j), i)
}

// deadlineOf returns the latest end of j if it starts now.
func (b *textbook) deadlineOf(j job) seconds {
	if j.longestRun() == noLimit {
		return never
	}
	return b.now + j.longestRun()
}

// backfill starts the jobs that fit beside the first one's reservation, or that are sure to have left it in time.
// A reservation that waits for a job without a limit has no time, and none of it is lent.
func (b *textbook) backfill() {
	if len(b.waiting) < 2 {
		return
	}
	reserved, at := b.reservation(b.jobs[b.waiting[0]])
	unreserved := b.freeBeside(reserved)
	left := b.waiting[:1]
	for _, i := range b.waiting[1:] {
		room := unreserved
		if at != never && b.deadlineOf(b.jobs[i]) <= at {
			room = b.free
		}
		if fits(b.jobs[i], room) {
			b.start(i, room)
			unreserved = b.freeBeside(reserved)
		} else {
			left = append(left, i)
		}
	}
	b.waiting = left
}

func (b *textbook) freeBeside(reserved []int) []int {
	room := make([]int, len(b.free))
	for node := range room {
		room[node] = max(b.free[node]-reserved[node], 0)
	}
	return room
}

// reservation returns the GPUs of each node that a job which does not fit will get, and the time by which it is sure
// to have them. It takes the room that is free, and then room in the order in which the limits free it.
func (b *textbook) reservation(j job) (reserved []int, at seconds) {
	reserved = make([]int, len(b.free))
	spare := make([]int, len(b.free))
	missing := j.pods
	offer := func(node, gpus int) {
		spare[node] += gpus
		pods := min(spare[node]/j.gpus, missing)
		missing -= pods
		spare[node] -= pods * j.gpus
		reserved[node] += pods * j.gpus
	}
	for node, gpus := range b.free {
		offer(node, gpus)
	}
	for rest := b.deadlines; missing > 0; rest = rest[1:] {
		at = rest[0].at
		for _, node := range b.nodesOf[rest[0].job] {
			offer(node, b.jobs[rest[0].job].gpus)
		}
	}
	return reserved, at
}
