package main

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// longestGraceOfABorrower is in seconds. A pod that takes longer to stop borrows nothing.
const longestGraceOfABorrower = 300

// restarts checks that a gang keeps its room from the failure of a member until its first new pod.
type restarts struct {
	report  *report
	history history

	// pods follows the watch version by version, so what it holds was once true.
	pods map[types.UID]*corev1.Pod
	open []*restart
	// gap is when a scheduler or the observer last had to list the pods. A list can hide a failure.
	gap time.Time
}

// restart is the time for which one gang's room must stay its own.
type restart struct {
	job string
	// before is all pods as they were just before the failure, and room is the gang's GPUs by node.
	before       map[types.UID]*corev1.Pod
	room         map[string]int64
	since, until time.Time
	// fullest is the most that other jobs have used of each of those nodes.
	fullest map[string]int64
	// excused is set by anything that may free the room.
	excused bool
}

func newRestarts(report *report, h history) *restarts {
	return &restarts{report: report, history: h, pods: map[types.UID]*corev1.Pod{}}
}

// changed takes each version of a pod, with gone set for the last.
func (rs *restarts) changed(pod *corev1.Pod, gone bool, now time.Time) {
	if old := rs.pods[pod.UID]; old != nil && active(old) && !failedAt(pod).IsZero() {
		rs.begin(pod)
	}
	if rs.pods[pod.UID] = pod; gone {
		delete(rs.pods, pod.UID)
	}
	for _, r := range rs.open {
		if pod.Labels[jobLabel] == r.job {
			r.noteMember(pod, now)
		} else {
			rs.noteOther(r, pod, now)
		}
	}
}

// begin follows a gang only if it is certain which room is held: it ran with just its minimum, cannot have borrowed, and has no quota.
func (rs *restarts) begin(failed *corev1.Pod) {
	if failed.Namespace == quotaNamespace {
		return
	}
	job := failed.Labels[jobLabel]
	past, room, members := rs.history.of(job), map[string]int64{}, map[string]int32{}
	for _, pod := range rs.pods {
		if pod.Labels[jobLabel] != job {
			continue
		}
		if !active(pod) || ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0) <= longestGraceOfABorrower {
			return
		}
		room[pod.Spec.NodeName] += request(pod)
		members[groupOf(pod)]++
	}
	if since := failedAt(failed); past.repair > 0 && maps.Equal(members, past.least) {
		rs.open = append(rs.open, &restart{
			job: job, before: maps.Clone(rs.pods), room: room, since: since, until: since.Add(past.repair), fullest: map[string]int64{},
		})
	}
}

func (r *restart) noteMember(pod *corev1.Pod, now time.Time) {
	switch {
	case r.before[pod.UID] != nil:
		r.excused = r.excused || preemptorOf(pod) != "" || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Reason == deadlineExceeded
	case now.Before(r.until):
		// From here on the gang may have been given other room, before any bind shows that.
		r.until = now
	}
}

func (rs *restarts) noteOther(r *restart, pod *corev1.Pod, now time.Time) {
	node := pod.Spec.NodeName
	if nominated(pod) {
		node = pod.Status.NominatedNodeName
	}
	if old := r.before[pod.UID]; r.room[node] == 0 || old != nil && old.Spec.NodeName != "" {
		return
	}
	// The gang may have been chosen as a victim just as its operator deleted it.
	r.excused = r.excused || priority(pod) > rs.history.of(r.job).priority || rs.displaced(r, pod, node)
	if !now.Before(r.until) {
		return
	}
	var used int64
	for _, other := range rs.pods {
		if active(other) && other.Spec.NodeName == node && other.Labels[jobLabel] != r.job {
			used += request(other)
		}
	}
	r.fullest[node] = max(r.fullest[node], used)
}

// displaced reports whether pod's gang, of the same priority, had lost a member on node first, and a higher priority has come there since.
// The node then has more holds than room, and the older hold wins.
func (rs *restarts) displaced(r *restart, pod *corev1.Pod, node string) bool {
	overtaken := func(lost *life) bool {
		// The times of the API are rounded down to seconds.
		if age := r.since.Sub(lost.left); lost.pod.Spec.NodeName != node || age < -time.Second || age > grace {
			return false
		}
		cameSince := func(l *life) bool { return l.pod.Spec.NodeName == node && lost.left.Sub(l.bound) <= time.Second }
		for _, other := range rs.history {
			if other.priority > priority(pod) && other.has(cameSince) {
				return true
			}
		}
		return false
	}
	return priority(pod) == rs.history.of(r.job).priority && rs.history.of(pod.Labels[jobLabel]).has(overtaken)
}

// review judges each restart a little after its end, since an excuse may come on another watch.
func (rs *restarts) review(w *world, now time.Time) {
	rs.open = slices.DeleteFunc(rs.open, func(r *restart) bool {
		for node := range r.room {
			r.excused = r.excused || w.nodes[node] == nil
		}
		if r.excused || rs.history.of(r.job).altered || w.gang(r.job).minimums() == nil || r.since.Sub(rs.gap) < verdictDelay {
			return true
		}
		if now.Sub(r.until) < verdictDelay {
			return false
		}
		rs.judge(r, w)
		return true
	})
}

func (rs *restarts) judge(r *restart, w *world) {
	rs.report.tally(restartsJudged)
	for node, room := range r.room {
		if total := gpusOf(w.nodes[node]); r.fullest[node]+room > total {
			rs.report.add(finding{robbed, r.job, fmt.Sprintf("it had %d of the %d GPUs of %s when a member failed at %s, and others used %d before %s",
				room, total, node, r.since.Format(time.TimeOnly), r.fullest[node], r.until.Format(time.TimeOnly))})
		}
	}
}

// failedAt returns when a pod failed that was not being deleted, or zero.
func failedAt(pod *corev1.Pod) time.Time {
	if pod.Status.Phase != corev1.PodFailed || pod.DeletionTimestamp != nil {
		return time.Time{}
	}
	return conditionSince(pod, corev1.PodReady, corev1.ConditionFalse)
}
