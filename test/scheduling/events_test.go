package scheduling

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// awaitStory waits until a group has exactly these Events, in order. Each pattern matches the start of "type reason: message".
func (e *env) awaitStory(group string, patterns ...string) {
	e.Helper()
	want := regexp.MustCompile("^" + strings.Join(patterns, ".*\n") + ".*$")
	var story []string
	e.Eventually(func() error {
		events := slices.DeleteFunc(e.ListEvents(""), func(event corev1.Event) bool {
			return event.InvolvedObject.Name != group || e.isOfAnotherTest(event)
		})
		slices.SortFunc(events, func(a, b corev1.Event) int { return a.EventTime.Compare(b.EventTime.Time) })
		story = nil
		for _, event := range events {
			story = append(story, fmt.Sprintf("%s %s: %s", event.Type, event.Reason, event.Message))
		}
		if !want.MatchString(strings.Join(story, "\n")) {
			return fmt.Errorf("the Events of %s are %q, want %q", group, story, patterns)
		}
		return nil
	})
	e.Logf("%s: %q", group, story)
}

// testSchedulerName matches the name of a test's own scheduler, which is that of its namespace.
var testSchedulerName = regexp.MustCompile(`^t\d+$`)

// isOfAnotherTest is true of an Event from another test's scheduler. When that starts, it resumes any eviction that is under way in the cluster.
func (e *env) isOfAnotherTest(event corev1.Event) bool {
	return testSchedulerName.MatchString(event.ReportingController) && event.ReportingController != e.SchedulerName
}

func TestEventsTellHowAGangWaitedHeldStartedAndDegraded(t *testing.T) {
	e := parallel(t)
	occupant := e.AddPod(1, on(e.AddNode(2)))
	group := e.AddPodGroup("job", 2)
	job := e.AddMembers("job", 2, 1)
	e.AwaitReason("job", scheduling.ReasonUnschedulable, "")
	e.Edit(group, func() { reserveAfter(0)(group) })
	e.awaitHolding(2, job...)
	e.SetPhase(corev1.PodSucceeded, occupant)
	e.AwaitPhase("job", scheduling.PhaseRunning)
	e.SetPhase(corev1.PodFailed, job[0])
	e.awaitStory("job",
		"Warning Unschedulable: 1 of 2 members fit",
		"Normal Reserving: holding room for 2 members",
		"Normal Scheduled: starts after a wait of",
		"Warning Degraded: member job-0 failed")
}

func TestEventsOfAGangGroupAreOnTheGangGroup(t *testing.T) {
	e := parallel(t)
	occupant := e.AddPod(1, on(e.AddNode(3)))
	e.addServersAndWorkers(1)
	members := append(e.AddMembers("workers", 2, 1), e.AddMember("servers", 1))
	e.AwaitReason("workers", scheduling.ReasonUnschedulable, "")
	e.SetPhase(corev1.PodSucceeded, occupant)
	e.AwaitRunning(members...)
	e.AwaitBound(e.AddGang("urgent", 1, 1, priority(high))...)
	e.awaitStory("job",
		"Warning Unschedulable: 2 of 3 members fit",
		"Normal Scheduled: starts after a wait of",
		"Warning Preempted: 3 members are evicted for PodGroup .*/urgent",
		"Warning Degraded: ")
}

func TestEventsTellABorrowerItsTermsAndWhyItWasEvicted(t *testing.T) {
	t.Parallel()
	const (
		borrowing = "Normal Borrowing: starts in room that is held for PodGroup .*/holder; it "
		evicted   = " evicted for PodGroup .*/holder, which "
	)
	for name, c := range map[string]struct {
		holderPriority string
		borrow         claimant
		story          []string
	}{
		"a promise": {"", func(e *env) []*corev1.Pod { return e.addPromisingGang("job", moment) },
			[]string{borrowing + "has promised to end within", "Warning Overstayed: 2 members are" + evicted + "lent its room"}},
		"a lower priority": {high, func(e *env) []*corev1.Pod { return e.AddGang("job", 2, 1) },
			[]string{borrowing + "has a lower priority", "Warning Preempted: 2 members are" + evicted + "has a higher priority"}},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			occupant, holder := e.addLender(priority(c.holderPriority))
			e.overstay(c.borrow(e)...)
			e.SetPhase(corev1.PodSucceeded, occupant)
			e.AwaitBound(holder...)
			e.awaitStory("job", append(c.story, "Warning Degraded: ")...)
		})
	}
}

func TestEventsTellAPlainPodThatItBorrowedAndOverstayed(t *testing.T) {
	e := parallel(t)
	occupant, _ := e.addLender()
	pod := e.AddPod(2, limit(moment), grace(1), slowToStop)
	e.AwaitEvent("Borrowing", "held for PodGroup .*/holder; it has promised to end within 2s", pod)
	e.SetPhase(corev1.PodSucceeded, occupant)
	e.AwaitEvent("Overstayed", "evicted for PodGroup .*/holder", pod)
}
