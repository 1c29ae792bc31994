package gang

import (
	"maps"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The Job controller replaces a failed pod after firstBackoff, and doubles that with each further failure.
// It reaches maxBackoff at maxFailures. None of this can be configured.
const (
	firstBackoff = 10 * time.Second
	maxBackoff   = 10 * time.Minute
	maxFailures  = 7
)

// JobPod is what the Job controller's backoff depends on. It is zero for a pod that no Job controls.
type JobPod struct {
	// Tracked is set while the pod has the finalizer without which the Job controller does not count its end.
	Tracked bool
	// Labelled is set if the pod has the label that a Job gives its pods. Unlike the finalizer, that outlasts the pod's end.
	Labelled bool
	// PerIndex is set under backoffLimitPerIndex, and IndexFailures is then how often the pod's index had failed before.
	PerIndex      bool
	IndexFailures uint8
	// FinishedAt is zero until the pod has ended or is being deleted. It is no earlier than the time from which the Job controller counts.
	FinishedAt time.Time
}

// BackoffAnnotations are the annotations of a pod that its [JobPod] depends on.
var BackoffAnnotations = []string{batchv1.JobIndexFailureCountAnnotation, batchv1.JobIndexIgnoredFailureCountAnnotation}

func jobPodOf(pod *corev1.Pod, owner *metav1.OwnerReference) JobPod {
	if owner.Kind != "Job" || owner.APIVersion != "batch/v1" {
		return JobPod{}
	}
	job := JobPod{
		Tracked:  slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer),
		Labelled: pod.Labels[batchv1.ControllerUidLabel] == string(owner.UID),
	}
	if Ended(pod) || pod.DeletionTimestamp != nil {
		job.FinishedAt = finishedAt(pod)
	}
	for _, key := range BackoffAnnotations {
		if value, found := pod.Annotations[key]; found {
			// A count that is too large is read as the largest, and one that is no number as 0.
			count, _ := strconv.ParseUint(value, 10, 8)
			job.PerIndex = true
			job.IndexFailures += uint8(min(count, maxFailures))
		}
	}
	return job
}

// finishedAt returns the latest of the times among which the Job controller chooses.
func finishedAt(pod *corev1.Pod) (at time.Time) {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if end := container.State.Terminated; end != nil {
			at = Latest(at, end.FinishedAt.Time)
		}
	}
	if notReady := Condition(pod, corev1.PodReady, corev1.ConditionFalse); notReady != nil {
		at = Latest(at, notReady.LastTransitionTime.Time)
	}
	// The clean-up of a pod does not move an end that is known.
	endIsKnown := Ended(pod) && !at.IsZero()
	if !endIsKnown {
		at = Latest(at, DeletedAt(pod))
	}
	return Latest(at, pod.CreationTimestamp.Time)
}

// jobOutcome is how the Job controller counts a pod.
type jobOutcome uint8

const (
	jobUnfinished jobOutcome = iota
	jobUncounted
	jobFailure
	jobSuccess
)

// jobOutcomeOf is for the first version of m that has finished. old is the version before, or nil.
func jobOutcomeOf(old, m *Member) jobOutcome {
	// The Job controller drops the finalizer once it has counted a pod, so a version that was not seen may have had it.
	// An eviction drops it before that.
	mayHaveBeenTracked := m.Job.Labelled
	if old != nil {
		mayHaveBeenTracked = old.Job.Tracked
	}
	countedUnseen := mayHaveBeenTracked && !m.Preempted()
	counted := m.Job.Tracked || countedUnseen
	switch {
	case !counted:
		return jobUncounted
	case m.Phase == corev1.PodSucceeded && m.StuckAt.IsZero():
		return jobSuccess
	case m.Phase == corev1.PodSucceeded && old == nil:
		// This may be the clean-up of a pod that has succeeded long ago.
		return jobUncounted
	}
	return jobFailure
}

// jobBackoff follows the backoff of one Job. It is a value, and copies share nothing that changes.
type jobBackoff struct {
	// failures holds the latest maxFailures, oldest first.
	failures    []failedPod
	lastSuccess time.Time
	// indexEnd is the last end of the backoff of a single index.
	indexEnd time.Time
}

type failedPod struct {
	uid types.UID
	at  time.Time
}

// withFailure counts m as failed at the given time. A pod counts once: a later version only moves its time.
func (b jobBackoff) withFailure(m *Member, at time.Time) jobBackoff {
	if m.Job.PerIndex {
		b.indexEnd = Latest(b.indexEnd, at.Add(backoffAfter(int(m.Job.IndexFailures)+1)))
		return b
	}
	failures := slices.Clone(b.failures)
	if i := slices.IndexFunc(failures, func(f failedPod) bool { return f.uid == m.UID }); i >= 0 {
		failures[i].at = Latest(failures[i].at, at)
	} else {
		failures = append(failures, failedPod{m.UID, at})
	}
	slices.SortFunc(failures, func(a, b failedPod) int { return a.at.Compare(b.at) })
	b.failures = failures[max(len(failures)-maxFailures, 0):]
	return b
}

// end returns when the Job controller makes pods again, or zero if none has failed.
func (b jobBackoff) end() time.Time {
	if len(b.failures) == 0 {
		return b.indexEnd
	}
	last := b.failures[len(b.failures)-1].at
	firstSinceSuccess := slices.IndexFunc(b.failures, func(f failedPod) bool { return !f.at.Before(b.lastSuccess) })
	if firstSinceSuccess < 0 {
		// A success ends the backoff that is under way.
		return Earliest(b.lastSuccess, last.Add(backoffAfter(len(b.failures))))
	}
	return last.Add(backoffAfter(len(b.failures) - firstSinceSuccess))
}

func backoffAfter(failures int) time.Duration {
	return min(firstBackoff<<(min(failures, maxFailures)-1), maxBackoff)
}

// jobBackoffs follows the Jobs that control a group's members. A Job's backoff outlasts its pods, and its gang's run.
type jobBackoffs struct {
	byJob map[types.UID]jobBackoff
	// pruneAt is the number of Jobs at which those without pods are forgotten.
	pruneAt int
}

// noteJobOutcome takes a new version of a member, and returns how the Job controller counts it. old is zero for a new member.
func (ms *Members) noteJobOutcome(old runMember, m *Member) jobOutcome {
	outcome := old.outcome
	at := m.Job.FinishedAt
	if at.IsZero() {
		return outcome
	}
	backoff := ms.backoffs.byJob[m.Controller]
	if outcome == jobUnfinished {
		outcome = jobOutcomeOf(old.Member, m)
		if outcome == jobFailure && old.Member != nil {
			// The Job controller sees this failure after the success too, whatever the pods' times say.
			at = Latest(at, backoff.lastSuccess)
		}
	}
	switch outcome {
	case jobFailure:
		ms.setBackoff(m.Controller, backoff.withFailure(m, at), at)
	case jobSuccess:
		if old.outcome == jobUnfinished {
			backoff.lastSuccess = Latest(backoff.lastSuccess, at)
			ms.setBackoff(m.Controller, backoff, at)
		}
	case jobUnfinished, jobUncounted:
	}
	return outcome
}

// noteUnseenEnd counts a pod as failed that went in a gap in the watch, at the last time that is known.
func (ms *Members) noteUnseenEnd(m runMember) {
	if m.outcome != jobUnfinished || !m.Job.Tracked {
		return
	}
	backoff := ms.backoffs.byJob[m.Controller]
	at := Latest(m.Created, backoff.lastSuccess)
	ms.setBackoff(m.Controller, backoff.withFailure(m.Member, at), at)
}

// setBackoff stores a Job's backoff after a pod has ended at the given time.
func (ms *Members) setBackoff(job types.UID, backoff jobBackoff, at time.Time) {
	const spareJobs = 16
	b := &ms.backoffs
	if len(b.byJob) >= b.pruneAt {
		live := map[types.UID]jobBackoff{}
		maps.Copy(live, b.byJob)
		maps.DeleteFunc(live, func(_ types.UID, other jobBackoff) bool { return other.end().Before(at) })
		for _, m := range ms.byUID {
			if other, found := b.byJob[m.Controller]; found {
				live[m.Controller] = other
			}
		}
		b.byJob = live
		b.pruneAt = 2*len(live) + spareJobs
	}
	b.byJob[job] = backoff
}
