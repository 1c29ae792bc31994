package main

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

const (
	// verdictDelay lets a cause arrive after its effect, as it may after a gap in a watch.
	verdictDelay = 2 * time.Second
	// A cause still counts for a while after it has passed, because deletions are retried and caches lag.
	lossMemory    = 10 * time.Second
	waitingMemory = 30 * time.Second
)

// deletions finds the cause of each pod's deletion: the load, a preemptor, or DeleteGroup after a loss.
type deletions struct {
	report *report
	// ownPods and ownJobs are what the load has said it will delete.
	ownPods sets.Set[types.UID]
	ownJobs sets.Set[string]

	seen    sets.Set[types.UID]
	pending []deletion
	// waited is when a pod of each priority was last seen waiting.
	waited map[int32]time.Time
	// broken is when each gang was last seen to lose a member, or to be short after that.
	broken      map[string]time.Time
	deleteGroup sets.Set[string]
}

type deletion struct {
	pod *corev1.Pod
	at  time.Time
}

func newDeletions(report *report) *deletions {
	return &deletions{
		report: report, ownPods: sets.New[types.UID](), ownJobs: sets.New[string](), seen: sets.New[types.UID](),
		waited: map[int32]time.Time{}, broken: map[string]time.Time{}, deleteGroup: sets.New[string](),
	}
}

// changed takes each version of a pod, with gone set for the last.
func (d *deletions) changed(pod *corev1.Pod, gone bool, now time.Time) {
	job := pod.Labels[jobLabel]
	switch {
	case d.seen.Has(pod.UID) || d.ownJobs.Has(job):
	case gone || pod.DeletionTimestamp != nil:
		d.seen.Insert(pod.UID)
		if pod.Spec.NodeName != "" && (d.ownPods.Has(pod.UID) || preempted(pod)) {
			d.broken[job] = now
		}
		if !d.ownPods.Has(pod.UID) {
			d.pending = append(d.pending, deletion{pod, now})
		}
	case pod.Status.Phase == corev1.PodFailed:
		d.broken[job] = now
	case waits(pod):
		d.waited[priority(pod)] = now
	}
}

// missed takes a pod that went during a gap in the watch. Its last version, and so its cause, is unknown.
func (d *deletions) missed(pod *corev1.Pod, now time.Time) {
	job := pod.Labels[jobLabel]
	if d.seen.Has(pod.UID) || d.ownJobs.Has(job) {
		return
	}
	d.broken[job] = now
	if !d.ownPods.Has(pod.UID) {
		d.report.tally("Seen: pods that went while the API server was away, not judged")
	}
}

// review notes the causes that w shows, and judges the deletions that are due.
func (d *deletions) review(w *world, now time.Time) {
	for name, g := range w.gangs {
		for _, pod := range g.filter(waits) {
			d.waited[priority(pod)] = now
		}
		if _, policy := g.spec(); policy.MemberLossPolicy == schedulingv1alpha1.MemberLossDeleteGroup {
			d.deleteGroup.Insert(name)
		}
		if now.Sub(d.broken[name]) < lossMemory && !g.whole() {
			d.broken[name] = now
		}
	}
	for len(d.pending) > 0 && now.Sub(d.pending[0].at) >= verdictDelay {
		d.judge(d.pending[0])
		d.pending = d.pending[1:]
	}
}

func (d *deletions) judge(deleted deletion) {
	pod, job := deleted.pod, deleted.pod.Labels[jobLabel]
	switch {
	case preempted(pod):
		for other, at := range d.waited {
			if other > priority(pod) && deleted.at.Sub(at) < waitingMemory {
				d.report.tally("Seen: pods preempted")
				return
			}
		}
		d.report.add(finding{causeless, pod.Name, "it was preempted while no pod of higher priority waited"})
	case pod.Spec.NodeName != "" && d.deleteGroup.Has(job) && deleted.at.Sub(d.broken[job]) < lossMemory:
		d.report.tally("Seen: members deleted by DeleteGroup")
	default:
		d.report.add(finding{causeless, pod.Name, "it was neither preempted nor bound in a DeleteGroup gang that had lost a member"})
	}
}

func priority(pod *corev1.Pod) int32 { return ptr.Deref(pod.Spec.Priority, 0) }

func preempted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Reason == corev1.PodReasonPreemptionByScheduler
	})
}
