package view

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// remedy is the advice for a reason, or for a message that has a phrase. docs/troubleshooting.md has the same at length.
type remedy struct {
	reason, phrase string
	advice         string
}

const (
	endBeforeReservation = "Wait for the reservation to end, or set a limit (activeDeadlineSeconds in the pod template) that ends before it starts."
	waitForGate          = "Wait for whatever has set the scheduling gate, such as Kueue."
)

// remedies has the more particular first. Only the first that applies is given.
var remedies = []remedy{
	{phrase: "would not fit an empty cluster", advice: "Waiting will not help. Ask for less, or loosen the node selector or the topology."},
	{phrase: "no node has the label", advice: "Correct the label key in the topology, or have the nodes labelled."},
	{phrase: "the search ran out of effort", advice: "There may be room. Make the pods more alike."},
	{phrase: "topology.segments needs a rank", advice: "Give each pod a rank. A Job needs completionMode: Indexed."},
	{phrase: "ResourceQuota", advice: "Wait for the namespace's other pods to end, or ask for a larger ResourceQuota."},
	{phrase: "name another scheduler", advice: "Set schedulerName to Lockstep's in the pod template."},
	{phrase: "could start only if a service or a stuck pod ended", advice: "Ask an administrator to move the pod that is in the way."},
	{phrase: "it cannot borrow held room", advice: "Lower terminationGracePeriodSeconds to 300 or less, so that it can use room that is held for others."},
	{phrase: "since it would not have ended by then", advice: endBeforeReservation},
	{phrase: "since it has no activeDeadlineSeconds", advice: endBeforeReservation},
	{phrase: "less than this needs by itself", advice: "Waiting will not help. Ask for fewer devices, or for a higher max."},
	{phrase: "behind scheduling gates", advice: waitForGate},
	{phrase: "runs in a row have ended at the limit", advice: "Make it end in time, or ask for a longer limit. Then submit it anew."},
	{phrase: "has no minMember, and nothing else gives the size", advice: "Say how many pods start together, as minMember in a GangTemplate that the label names."},
	{reason: schedulingv1alpha1.ReasonRunLimitReached, advice: "Wait. It can start again once all its pods have stopped."},
	{reason: schedulingv1alpha1.ReasonExceedsTeamMax, advice: "Wait for your team's other jobs to end, ask for fewer devices, or ask for a higher max."},
	{reason: schedulingv1alpha1.ReasonPreparing, advice: "Wait. If it lasts, see the Events of that pod and of its claims."},
	{reason: schedulingv1alpha1.ReasonWaitingForMembers, advice: "See with kubectl describe why the workload does not make all its pods."},
	{reason: schedulingv1alpha1.ReasonWaitingForGangGroup, advice: "Create the groups and the pods that the gang still lacks."},
	{reason: schedulingv1alpha1.ReasonWaitingForTemplate, advice: "Create that GangTemplate, or give the label lockstep-scheduler.io/gang the value auto."},
	{reason: schedulingv1alpha1.ReasonConflict, advice: "List the PodGroup in one GangGroup only."},
	{reason: schedulingv1alpha1.ReasonImageError, advice: "Check the image's name and the pull secret."},
	{reason: schedulingv1alpha1.ReasonConfigError, advice: "Create the Secret or the ConfigMap that the pod needs."},
	{reason: schedulingv1alpha1.ReasonCrashLoop, advice: "Read the pod's log with kubectl logs --previous."},
	{reason: schedulingv1alpha1.ReasonNodeNotReady, advice: "Wait for the node, or delete its pod so that it is made again elsewhere."},
	{reason: gang.ReasonPodGroupNotFound, advice: "Create the PodGroup, or correct the pod's label. For a labelled workload, see its Events."},
	{reason: corev1.PodReasonSchedulingGated, advice: waitForGate},
}

// adviseOn reports whether it knows a remedy.
func (t *teller) adviseOn(reason, message string) bool {
	for _, r := range remedies {
		hasReason := r.reason != "" && r.reason == reason
		hasPhrase := r.phrase != "" && strings.Contains(message, r.phrase)
		if hasReason || hasPhrase {
			t.story.advise("%s", r.advice)
			return true
		}
	}
	return false
}

func (t *teller) adviseWaiter() {
	job := t.job
	if job.Message == "" || t.adviseOn(job.Reason, job.Message) {
		return
	}
	t.story.advise("Wait. It starts by itself when there is room.")
	if !t.adviseOpening() && job.LimitSeconds == 0 {
		t.story.advise("A short limit (activeDeadlineSeconds in the pod template) would give it an earlier turn, and let it use room that is held for others.")
	}
}

// adviseOpening says with what limit there are enough devices for the job now, and reports whether there is such a limit.
func (t *teller) adviseOpening() bool {
	job := t.job
	// The openings count the room that is held for this job as lent by it.
	if job.HeldNodeCount > 0 || len(job.Devices) != 1 {
		return false
	}
	for _, totals := range t.Status().Devices {
		for _, opening := range totals.Openings {
			needs := job.Devices[totals.Resource]
			if needs == 0 || opening.Devices < needs {
				continue
			}
			// If there are enough devices for its present limit, it waits for something else.
			if opening.Until == nil {
				return false
			}
			limit := t.longestLimit(opening)
			isShorter := job.LimitSeconds == 0 || limit < Seconds(job.LimitSeconds)
			if limit <= 0 || !isShorter {
				return false
			}
			t.story.advise("There are enough devices now for a limit of at most %s (activeDeadlineSeconds in the pod template).", Span(limit))
			return true
		}
	}
	return false
}

func (t *teller) adviseAfter(run *Run) {
	switch {
	case t.job.State == Suspended:
	case run.Reason == schedulingv1alpha1.RunEndedAtLimit && run.Started.IsZero():
		t.story.advise("A workload's own activeDeadlineSeconds runs while it waits. Move it to the pod template.")
	case run.Reason == schedulingv1alpha1.RunEndedAtLimit && t.job.State == Idle:
		t.story.advise("Give it a longer limit, or save checkpoints, so that its next run gets further.")
	case run.Reason == schedulingv1alpha1.RunEndedAtLimit:
		t.story.advise("Give it a longer limit, or save checkpoints and submit it again.")
	case run.Reason == schedulingv1alpha1.RunFailed && !run.Started.IsZero():
		t.story.advise("Read the pods' logs with kubectl logs, while they still exist.")
	}
}
