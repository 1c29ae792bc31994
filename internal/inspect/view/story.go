package view

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Story says in a few sentences why a job waits or has stopped, and what its owner can do.
type Story struct {
	// Facts begin with the one that sums the job up.
	Facts  []string `json:"facts"`
	Advice []string `json:"advice,omitempty"`
}

func (s *Story) tell(format string, args ...any) {
	s.Facts = append(s.Facts, strings.TrimSuffix(fmt.Sprintf(format, args...), ".")+".")
}

// plainWord matches a first word that is no name of a field or an object.
var plainWord = regexp.MustCompile(`^[a-z]+[ ,]`)

// timestamp matches what [gang.Timestamp] writes.
var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)

// tellClauses makes a sentence of each part of a status message, and writes its times like all others.
func (s *Story) tellClauses(message string, now time.Time) {
	message = timestamp.ReplaceAllStringFunc(message, func(text string) string {
		if t, err := time.Parse(time.RFC3339, text); err == nil {
			return Clock(t, now)
		}
		return text
	})
	for clause := range strings.SplitSeq(message, "; ") {
		if plainWord.MatchString(clause) {
			clause = strings.ToUpper(clause[:1]) + clause[1:]
		}
		s.tell("%s", clause)
	}
}

func (s *Story) advise(format string, args ...any) {
	s.Advice = append(s.Advice, fmt.Sprintf(format, args...))
}

// Explain tells a job's story.
func (c *Cluster) Explain(job *Job) Story {
	t := &teller{Cluster: c, job: job}
	switch {
	case job.State == Waiting:
		t.waits()
	case job.Reason == ReasonPodsLeft:
		t.hasPodsLeft()
	case job.State == Running:
		t.runs()
	default:
		t.hasStopped()
	}
	return t.story
}

// ExplainMember tells the story of a gang to somebody who has asked about one of its pods.
func (c *Cluster) ExplainMember(pod *Pod, job *Job) Story {
	var story Story
	switch {
	case pod.Ending.Reason != "":
		story.tell("pod/%s is a member of %s, and %s", pod.Name, job.Title(), c.withNames(cmp.Or(pod.Ending.Message, "succeeded"), pod.Namespace))
	case pod.Node != "":
		story.tell("pod/%s is a member of %s, on node %s", pod.Name, job.Title(), pod.Node)
	case job.State == Waiting:
		story.tell("pod/%s is a member of %s, and waits with it", pod.Name, job.Title())
	default:
		story.tell("pod/%s is a member of %s, and waits%s", pod.Name, job.Title(), gang.AfterColon(c.withNames(pod.Message, pod.Namespace)))
	}
	whole := c.Explain(job)
	return Story{Facts: append(story.Facts, whole.Facts...), Advice: whole.Advice}
}

// ExplainPodless tells the story of a workload that has neither pods nor groups. warnings has its Events, the latest first.
func ExplainPodless(workload *unstructured.Unstructured, warnings []corev1.Event) (story Story) {
	title := strings.ToLower(workload.GetKind()) + "/" + workload.GetName()
	// A field of another type counts as absent.
	suspended, _, _ := unstructured.NestedBool(workload.Object, "spec", "suspend")
	suspendedByPolicy, _, _ := unstructured.NestedBool(workload.Object, "spec", "runPolicy", "suspend")
	if suspended || suspendedByPolicy {
		story.tell("%s is suspended, so it has no pods and is not in Lockstep's line", title)
		story.advise(resumeAdvice)
		return story
	}
	story.tell("%s has no pods, so it is not in Lockstep's line", title)
	if len(warnings) > 0 {
		story.tell("Its latest warning is %s: %s", warnings[0].Reason, warnings[0].Message)
	}
	story.advise("See kubectl describe %s.", title)
	return story
}

const resumeAdvice = "It joins the line when it is resumed, by you or by whatever has suspended it, such as Kueue."

type teller struct {
	*Cluster
	job   *Job
	story Story
}

// size writes what the job has or asks for.
func (t *teller) size() string {
	pods := gang.Counted(int(t.job.Pods), "pod")
	if len(t.job.Devices) == 0 {
		return pods
	}
	return pods + " with " + Devices(t.job.Devices)
}

func (t *teller) waits() {
	job := t.job
	if job.Pods > 0 && job.Reason != schedulingv1alpha1.ReasonWaitingForMembers {
		t.story.tell("%s has waited for %s to start %s", job.Title(), Span(t.Now.Sub(job.Since)), t.size())
	} else {
		t.story.tell("%s has waited for %s", job.Title(), Span(t.Now.Sub(job.Since)))
	}
	if t.objects.Leaderless.Scheduler {
		t.story.tell("No Lockstep scheduler is leading, so nothing starts")
		t.story.advise("Ask an administrator to look at the scheduler's pods.")
		return
	}
	t.place()
	t.story.tellClauses(cmp.Or(job.Message, "Lockstep has yet to report on it"), t.Now)
	t.earlierRun()
	t.adviseWaiter()
}

// place says where the job stands in the line.
func (t *teller) place() {
	job := t.job
	switch {
	case job.Position == 1:
		t.story.tell("It is next in line")
	case job.Position >= exactPositions:
		t.story.tell("It is number %d or later in line", job.Position)
	case job.Position > 0:
		t.story.tell("It is number %d in line", job.Position)
	}
	if job.Promoted {
		t.story.tell("An administrator has promoted it")
	}
	if len(job.BlockedBy) > 0 && job.Reason != schedulingv1alpha1.ReasonExceedsTeamMax {
		t.story.tell("The room that it needs is used by, or held for, %s", describeOthers(job.BlockedBy, job.Namespace))
	}
	if job.HeldNodeCount > 0 {
		t.story.tell("Room is held for it on %s", gang.Counted(int(job.HeldNodeCount), "node"))
	}
	switch {
	case job.LatestStart.After(t.Now):
		t.story.tell("It starts by %s, if the jobs in its way end on time, and none comes before it", Moment(job.LatestStart, t.Now))
	case !job.LatestStart.IsZero():
		t.story.tell("It should have started by %s, but a job in its way has not ended on time", Moment(job.LatestStart, t.Now))
	}
}

// describeOthers names those that the reader can see, and counts the rest.
func describeOthers(others []Other, namespace string) string {
	var names []string
	strangers := 0
	for _, other := range others {
		if other.Title == "" {
			strangers++
		} else if name := other.Describe(namespace); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	switch {
	case strangers == 1:
		names = append(names, "a job of another namespace")
	case strangers > 1:
		names = append(names, fmt.Sprintf("%d jobs of other namespaces", strangers))
	}
	return Listed(names)
}

func (t *teller) runs() {
	job := t.job
	t.story.tell("%s has run for %s, in %s", job.Title(), Span(t.Now.Sub(job.Since)), t.size())
	t.lacks()
	switch {
	case job.EndsBy.After(t.Now):
		t.story.tell("Its pods end by %s", Moment(job.EndsBy, t.Now))
	case !job.EndsBy.IsZero():
		t.story.tell("It should have ended by %s", Moment(job.EndsBy, t.Now))
	}
	if job.EndIsPromised {
		t.story.tell("That is its own promise. If it has borrowed room that is held for another job, it is evicted once it is late and that job could start")
	}
	switch job.Guarantee {
	case schedulingv1alpha1.GuaranteeWithin:
		t.story.tell("It is within its team's guarantee, so no other team can evict it")
	case schedulingv1alpha1.GuaranteeOver:
		t.story.tell("No guarantee covers it, so it is evicted if a team wants its own devices back")
		t.story.advise("Save checkpoints.")
	}
	t.earlierRun()
}

// lacks says what a job that runs waits for, or what is wrong with it.
func (t *teller) lacks() {
	job := t.job
	if job.Reason == ReasonGrowing {
		t.story.tell("It has been made larger, and its new pods start together")
	}
	if len(job.Awaited) > 0 {
		t.story.tell("Further pods of it wait for %s", Devices(job.Awaited))
	}
	t.place()
	if job.Message != "" {
		t.story.tellClauses(job.Message, t.Now)
	}
	if !t.adviseOn(job.Reason, job.Message) && len(job.Awaited) > 0 {
		t.story.advise("Wait. They start by themselves when there is room.")
	}
}

// hasPodsLeft is for a workload that has stopped before all its pods have.
func (t *teller) hasPodsLeft() {
	job := t.job
	what := "are still on their nodes"
	if len(job.Devices) > 0 {
		what = "still have " + Devices(job.Devices)
	}
	if job.Stop.Reason == schedulingv1alpha1.StopSuspended {
		t.story.tell("%s is suspended, and its pods %s while they stop", job.Title(), what)
		return
	}
	t.story.tell("%s has %s, but some of its pods %s", job.Title(), strings.ToLower(string(job.Stop.Reason)), what)
	if job.Stop.Message != "" {
		t.story.tell("Its status says: %s", job.Stop.Message)
	}
	t.story.advise("Unless they are stopping, delete them or the workload, so that others get the room. A Kubeflow job does that by itself with cleanPodPolicy: Running.")
}

// earlierRun says what became of the run before the present one.
func (t *teller) earlierRun() {
	runs := t.job.Runs
	if len(runs) > 1 && !runs[len(runs)-2].Started.IsZero() {
		t.tellEnd("Its run before this", &runs[len(runs)-2])
	}
}

func (t *teller) hasStopped() {
	job := t.job
	when := Moment(job.Since, t.Now)
	switch job.State {
	case Suspended:
		t.story.tell("%s has been suspended since %s%s", job.Title(), when, gang.AfterColon(job.Message))
		t.story.advise(resumeAdvice)
	case Succeeded:
		t.story.tell("%s succeeded at %s", job.Title(), when)
	case Failed:
		t.story.tell("%s failed at %s%s", job.Title(), when, gang.AfterColon(job.Message))
	default:
		t.story.tell("%s is not in line, and does not run%s", job.Title(), gang.AfterColon(job.Message))
		t.adviseOn(job.Reason, job.Message)
	}
	if last := job.LastRun(); last != nil && !last.Ended.IsZero() {
		t.tellEnd("Its last run", last)
		t.adviseAfter(last)
	}
}

// endings says how a run ended, as the rest of a sentence about it.
var endings = map[schedulingv1alpha1.RunEndReason]string{
	schedulingv1alpha1.RunSucceeded:    "succeeded",
	schedulingv1alpha1.RunFailed:       "failed",
	schedulingv1alpha1.RunEndedAtLimit: "reached its limit",
	schedulingv1alpha1.RunPreempted:    "was preempted",
	schedulingv1alpha1.RunReclaimed:    "was evicted, since no guarantee covered it,",
	schedulingv1alpha1.RunEvicted:      "was evicted",
	schedulingv1alpha1.RunSuspended:    "was suspended",
	schedulingv1alpha1.RunDeleted:      "had its pods deleted",
}

func (t *teller) tellEnd(subject string, run *Run) {
	if run.Started.IsZero() {
		t.story.tell("It had waited for %s, and never started", Span(run.Waited()))
		return
	}
	ending, known := endings[run.Reason]
	if !known {
		ending = "ended"
	}
	detail := gang.AfterColon(run.Message)
	switch {
	case run.EvictedFor != nil:
		detail = ", to make room for " + run.EvictedFor.Describe(t.job.Namespace)
	case run.Reason == schedulingv1alpha1.RunSucceeded, run.Message == t.job.Message:
		detail = ""
	}
	t.story.tell("%s waited for %s and %s after %s%s", subject, Span(run.Waited()), ending, Span(run.Ran()), detail)
}
