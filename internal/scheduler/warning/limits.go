package warning

import (
	"container/heap"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

const shortestLead, longestLead = 5 * time.Minute, time.Hour

// leadOf returns how long before the end of a limit its warning comes.
func leadOf(limit time.Duration) time.Duration {
	return min(max(limit/10, shortestLead), limit/2, longestLead)
}

// deadlineOf returns when the kubelet begins to stop a pod that has a node and a limit.
func deadlineOf(pod *corev1.Pod) time.Time {
	return gang.StartOf(pod, gang.BoundAt(pod)).Add(gang.Limit(pod))
}

// limitNews is what a run has heard of its limit.
type limitNews struct {
	// length and deadline are those of the last limit that it was warned of.
	length   time.Duration
	deadline time.Time
	// reachedAt is the deadline of the first pod that has ended at its own, or zero.
	reachedAt time.Time
}

// covers reports whether the last warning does for r too. It does not if that was about a short-lived
// pod, such as a launcher, and had passed before r's longer limit came near.
func (n *limitNews) covers(r *resident) bool {
	return gang.Limit(r.pod) <= n.length || r.warnAt.Before(n.deadline)
}

// limits warns runs before their limit, and tells them when they have reached it.
type limits struct {
	waiting byWarnAt
	// reached are the warnings about that which have yet to be given.
	reached []Warning
}

// follow takes in a new version of a pod. Its limit may have been set or lowered, and its kubelet may have started it.
func (l *limits) follow(r *resident) {
	limit := gang.Limit(r.pod)
	if limit <= 0 {
		return
	}
	warnAt := deadlineOf(r.pod).Add(-leadOf(limit))
	if warnAt.Equal(r.warnAt) {
		return
	}
	l.stopWaiting(r)
	r.warnAt = warnAt
	heap.Push(&l.waiting, r)
}

func (l *limits) stopWaiting(r *resident) {
	if r.position != notWaiting {
		heap.Remove(&l.waiting, r.position)
	}
}

// forget is for a pod that has ended or is being deleted.
func (l *limits) forget(r *resident) {
	l.stopWaiting(r)
	if !gang.RanOutOfTime(r.pod) {
		return
	}
	for _, run := range r.runs {
		if run.limit.reachedAt.IsZero() {
			run.limit.reachedAt = deadlineOf(r.pod)
			l.reached = append(l.reached, run.warning(r.pod, ReasonEndedAtLimit, "ended at "+gang.DescribeLimit(r.pod), ""))
		}
	}
}

func (l *limits) due(now time.Time) []Warning {
	warnings := l.reached
	l.reached = nil
	for len(l.waiting) > 0 && !now.Before(l.waiting[0].warnAt) {
		r := heap.Pop(&l.waiting).(*resident)
		deadline := deadlineOf(r.pod)
		for _, run := range r.runs {
			if now.Before(deadline) && !run.limit.covers(r) {
				run.limit.length = gang.Limit(r.pod)
				run.limit.deadline = deadline
				what := fmt.Sprintf("will be stopped at %s, when it reaches %s; save its work before then", gang.Timestamp(deadline), gang.DescribeLimit(r.pod))
				warnings = append(warnings, run.warning(r.pod, ReasonRunLimitNear, what, run.limit.length.String()))
			}
		}
	}
	return warnings
}

const notWaiting = -1

// byWarnAt is a heap of the pods whose limit is not near yet.
type byWarnAt []*resident

func (h *byWarnAt) Len() int { return len(*h) }

func (h *byWarnAt) Less(i, j int) bool { return (*h)[i].warnAt.Before((*h)[j].warnAt) }

func (h *byWarnAt) Swap(i, j int) {
	first := (*h)[i]
	h.put((*h)[j], i)
	h.put(first, j)
}

func (h *byWarnAt) put(r *resident, position int) {
	(*h)[position] = r
	r.position = position
}

func (h *byWarnAt) Push(item any) {
	*h = append(*h, nil)
	h.put(item.(*resident), len(*h)-1)
}

func (h *byWarnAt) Pop() any {
	last := len(*h) - 1
	r := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	r.position = notWaiting
	return r
}
