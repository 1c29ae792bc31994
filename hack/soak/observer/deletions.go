package observer

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// jobBackoff is the least time for which the Job controller waits after a failure.
const jobBackoff = 10 * time.Second

// isLoss is true of a bound member that failed before its limit, or was deleted before it ended.
func (l *life) isLoss() bool {
	succeeded := l.endedFirst && l.pod.Status.Phase == corev1.PodSucceeded
	return !l.bound.IsZero() && !l.gone.IsZero() && !succeeded && !l.reachedLimit()
}

func (l *life) reachedLimit() bool {
	limit := limitOf(l.pod)
	return limit > 0 && !l.bound.IsZero() && l.left.Sub(l.bound) > limit-time.Second-watchSkew
}

// replacementPossible returns the earliest time from which repairSeconds can count.
func (r *Record) replacementPossible(lost *life) time.Time {
	isJob := !r.worldAt(lost.left).gang(lost.workload).restartsForEver
	if isJob && lost.endedFirst {
		// The Job controller counts from a time that is rounded down to a second.
		return lost.left.Add(jobBackoff - time.Second)
	}
	return lost.gone
}

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

// judgeDeletions looks for the right behind each of Lockstep's deletions. The scheduler's are evictions, and have rules of their own.
func (r *Record) judgeDeletions() []Finding {
	var found []Finding
	for _, deletion := range r.deletions {
		lives := r.livesOf(workloadOf(deletion.Pod))
		i := slices.IndexFunc(lives, func(l *life) bool {
			return l.pod.Name == deletion.Pod && l.left.Sub(deletion.At).Abs() < watchSkew
		})
		// The pod had left already, or the observer has missed its last versions.
		if i < 0 || !r.outages.calm(deletion.At, deletion.At) && !deletion.ByController {
			continue
		}
		switch {
		case deletion.ByController && !r.mayDeleteGroup(lives[i]):
			found = append(found, newFinding(GroupDeletedEarly, lives[i].workload, deletion.At, "the controller deleted %s", deletion.Pod))
		case !deletion.ByController && lives[i].cause == "" && evictionCause(lives[i].pod) == "":
			found = append(found, newFinding(DeletedUnjustly, lives[i].workload, deletion.At, "the scheduler deleted %s", deletion.Pod))
		}
	}
	return found
}

// mayDeleteGroup follows "When DeleteGroup deletes" in docs/api.md.
func (r *Record) mayDeleteGroup(deleted *life) bool {
	at := deleted.left
	g := r.worldAt(at).gang(deleted.workload)
	if g.MemberLossPolicy != schedulingv1alpha1.MemberLossDeleteGroup || deleted.bound.IsZero() {
		return false
	}
	return slices.ContainsFunc(r.livesOf(g.name), func(lost *life) bool {
		succeeded := lost.endedFirst && lost.pod.Status.Phase == corev1.PodSucceeded && !g.restartsForEver
		if lost == deleted || lost.bound.IsZero() || lost.left.IsZero() || lost.left.After(at) || succeeded {
			return false
		}
		possible := lost.left.Add(MaxHold)
		if !lost.gone.IsZero() {
			possible = earliest(possible, r.replacementPossible(lost))
		}
		due := at.Sub(possible) > Repair-watchSkew
		had := r.worldAt(lost.left.Add(-time.Nanosecond)).gang(g.name).count(active)
		madeGood := slices.ContainsFunc(r.between(lost.left, at.Add(-r.outages.lagAt(at))), func(w *world) bool {
			then := w.gang(g.name)
			return then.count(active) >= min(had, then.minimum) && w.at.After(lost.left)
		})
		return due && !madeGood
	})
}

func (r *Record) deletedWithGroup(l *life) bool {
	return slices.ContainsFunc(r.deletions, func(d Deletion) bool { return d.ByController && d.Pod == l.pod.Name })
}

// judgeJobs compares what each Job has counted with the pods that ended or were deleted other than by Lockstep.
func (r *Record) judgeJobs() []Finding {
	var found []Finding
	for _, job := range r.jobs {
		var failures, successes int32
		var victim *life
		rule := EvictionCounted
		for _, l := range r.livesOf(workloadOf(job.Name)) {
			switch {
			case controllerOf(l.pod) != job.UID || l.left.IsZero():
			case l.evicted() && !l.reachedLimit():
				victim = l
			case r.deletedWithGroup(l):
				victim = l
				rule = DeletionCounted
			case l.pod.Status.Phase == corev1.PodFailed || l.bound.IsZero():
				failures++
			case l.endedFirst:
				successes++
			default:
				// A deleted pod that may have exited with 0 counts as either, by the Job's policy.
				failures++
				successes++
			}
		}
		if victim != nil && (job.Status.Failed > failures || job.Status.Succeeded > successes) {
			found = append(found, newFinding(rule, victim.workload, victim.left,
				"it counts %d failures and %d successes, and without Lockstep it had at most %d and %d",
				job.Status.Failed, job.Status.Succeeded, failures, successes))
		}
	}
	return found
}
