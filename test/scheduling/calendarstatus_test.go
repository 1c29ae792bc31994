package scheduling

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/warning"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// A change of the calendar wakes other tests' gangs, so the tests with a reservation run alone.

// statusReserve reserves the test's nodes in a rack for an hour, and has them drain for ten minutes.
func (e *env) statusReserve(rackName string, startsIn time.Duration, namespaces ...string) *lockstep.NodeReservation {
	e.Helper()
	start := time.Now().Add(startsIn)
	reservation := testcluster.NodeReservation(e.NextName(e.Namespace), labels.Merge(e.Labels(), labels.Set{rack: rackName}), start, start.Add(time.Hour))
	reservation.Spec.DrainSeconds = new(int32(600))
	reservation.Spec.Namespaces = namespaces
	e.Create(reservation)
	e.Cleanup(func() { e.Must(client.IgnoreNotFound(cluster.Delete(context.Background(), reservation))) })
	return reservation
}

// statusAwait waits for a reservation's status, as a pattern for "phase clear/nodes allClear: message".
func (e *env) statusAwait(reservation *lockstep.NodeReservation, pattern string) {
	e.Helper()
	want := regexp.MustCompile("^" + pattern)
	e.Await(reservation, pattern, func() bool {
		s := reservation.Status
		return s.ObservedGeneration == reservation.Generation && want.MatchString(fmt.Sprintf("%s %d/%d %s: %s", s.Phase, s.ClearNodes, s.Nodes, s.AllClear, s.Message))
	})
}

// statusAwaitWarnings waits until exactly these objects have a Warning with this reason, each as "kind name", and requires that all messages match.
func (e *env) statusAwaitWarnings(reason, messagePattern string, objects ...string) {
	e.Helper()
	message := regexp.MustCompile(messagePattern)
	slices.Sort(objects)
	e.Eventually(func() error {
		var got []string
		for _, event := range e.ListEvents(reason) {
			if event.Type != corev1.EventTypeWarning || !message.MatchString(event.Message) {
				e.Fatalf("%s %s says %q, want a Warning that matches %q", event.Type, reason, event.Message, messagePattern)
			}
			got = append(got, event.InvolvedObject.Kind+" "+event.InvolvedObject.Name)
		}
		if slices.Sort(got); !slices.Equal(got, objects) {
			return fmt.Errorf("%s is on %q, want %q", reason, got, objects)
		}
		return nil
	})
}

func (e *env) statusAwaitEndedAtLimit(group, messagePattern string) {
	e.Helper()
	message := regexp.MustCompile(messagePattern)
	e.AwaitStatus(group, "an end at "+messagePattern, func(s scheduling.PodGroupStatus) bool {
		c := meta.FindStatusCondition(s.Conditions, scheduling.ConditionDegraded)
		return s.Running == 0 && c != nil && c.Reason == scheduling.ReasonEndedAtLimit && message.MatchString(c.Message)
	})
}

func TestAReservationsStatusFollowsItsNodes(t *testing.T) {
	e := alone(t)
	nodes := e.AddNodes(3, 1, in(rack, "a"))
	e.AddPod(1, on(e.AddNode(1, in(rack, "b"))))
	e.AddPodGroup("promises", 1, promising(60))
	endless := e.AddMember("promises", 1, on(nodes[0]))
	foreign := e.AddPod(1, on(nodes[1]), scheduledBy("another"), limit(forever))
	e.AwaitRunning(endless, foreign)
	end := gang.Timestamp(foreign.Status.StartTime.Add(forever*time.Second + gang.GracePeriod(foreign)))

	maintenance := e.statusReserve("a", 30*time.Minute)
	own := e.statusReserve("a", -time.Minute, e.Namespace)
	nowhere := e.statusReserve("c", time.Hour)
	past := e.statusReserve("a", -2*time.Hour)
	e.statusAwait(maintenance, "Upcoming 1/3 unknown: 2 of 3 nodes will not be clear by the start: 1 with pods that have no limit, 1 with pods whose limit ends after")
	e.statusAwait(own, "Active 3/3 now: all nodes are clear")
	e.statusAwait(nowhere, "NoNodes 0/0 : nodeSelector matches no node")
	e.statusAwait(past, "Ended 1/3 : it ended at")

	e.SetPhase(corev1.PodSucceeded, endless)
	e.Edit(maintenance, func() { maintenance.Spec.Start.Time = time.Now().Add(time.Hour) })
	e.statusAwait(maintenance, "Upcoming 2/3 "+end+": all nodes will be clear by the start")
	e.expectTable([]string{"nodereservations"}, "NAME PHASE START END NODES CLEAR ALL CLEAR AGE", maintenance.Name+` Upcoming \S+ \S+ 3 2 `+end+` \w+`)

	e.Delete(foreign, client.GracePeriodSeconds(0))
	e.AddNode(1, in(rack, "a"))
	e.statusAwait(maintenance, "Upcoming 4/4 now")
	e.statusAwait(own, "Active 4/4 now")
	for _, reservation := range []*lockstep.NodeReservation{past, nowhere} {
		before := reservation.ResourceVersion
		if e.Refresh(reservation); reservation.ResourceVersion != before {
			e.Errorf("%s was written again, as %+v", reservation.Name, reservation.Status)
		}
	}
}

func TestWhoeverIsInAReservationsWayIsToldOnceAtEachStage(t *testing.T) {
	e := alone(t)
	e.AddNode(8, in(rack, "a"))
	endless := e.AddGang("endless", 3, 1, e.newOwner())
	long := e.AddPod(1, limit(forever))
	e.AwaitRunning(slices.Concat(endless, e.AddGang("short", 2, 1, limit(900)), []*corev1.Pod{long, e.AddPod(1, on(e.AddNode(1, cordoned)))})...)
	told := []string{"PodGroup endless", "ConfigMap " + endless[0].OwnerReferences[0].Name, "Pod " + long.Name}

	reservation := e.statusReserve("a", 30*time.Minute, "secret")
	e.statusReserve("a", 40*time.Minute)
	message := "will be in the way of NodeReservation " + reservation.Name + ` from \S+ until \S+ on node \S+, as (it has no limit|its limit lets it run until \S+);`
	e.statusAwaitWarnings(warning.ReasonInReservationsWay, message, told...)
	e.Edit(reservation, func() { reservation.Spec.DrainSeconds = new(int32(3600)) })
	e.statusAwait(reservation, "Draining")
	e.statusAwaitWarnings(warning.ReasonInReservationsWay, message, slices.Repeat(told, 2)...)
}

func TestAJobIsWarnedOfItsTeamsLimitAndToldWhyItEnded(t *testing.T) {
	e := alone(t)
	e.AddNode(2)
	team := e.ownTeam(2)
	team.Spec.MaxRunSeconds = new(int32(4))
	e.awaitUse(e.createTeam(team), "0/0/0")
	e.awaitNodesKnown()
	pods := corev1.PodTemplateSpec{Spec: e.NewPod("", "", 1).Spec}
	pods.Labels = map[string]string{lockstep.GangLabel: lockstep.AutoTemplate}
	job := &batchv1.Job{ObjectMeta: e.Meta("train"), Spec: batchv1.JobSpec{Parallelism: new(int32(2)), Completions: new(int32(2)), Template: pods}}
	e.Create(job)
	defer e.Delete(job, client.PropagationPolicy(metav1.DeletePropagationBackground))
	var groups scheduling.PodGroupList
	e.Eventually(func() error {
		if e.Must(cluster.List(e.Context(), &groups, client.InNamespace(e.Namespace))); len(groups.Items) == 0 {
			return fmt.Errorf("%s has no PodGroup", job.Name)
		}
		return nil
	})
	group := groups.Items[0].Name
	whose := "the limit of 4s that Team " + team.Name + " sets"
	e.statusAwaitWarnings(warning.ReasonRunLimitNear, `will be stopped at \S+Z, when it reaches `+whose, "PodGroup "+group, "Job train")
	e.statusAwaitWarnings(warning.ReasonEndedAtLimit, "ended at "+whose, "PodGroup "+group, "Job train")
	e.statusAwaitEndedAtLimit(group, "ended at "+whose)
}

func TestARestartedSchedulerTellsOfLimitsAndRepeatsNothing(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler()
	e.AddNode(4)
	early := e.AddPod(1, limit(forever))
	near := e.AddPod(1, limit(forever))
	job := e.AddGang("job", 2, 1, limit(forever))
	e.AwaitRunning(append(job, early, near)...)
	e.Edit(early, func() { limit(1)(early) })
	const own = `its own limit of \S+ \(activeDeadlineSeconds\)`
	e.statusAwaitWarnings(warning.ReasonEndedAtLimit, own, "Pod "+early.Name)
	e.scheduler.Kill()

	for _, member := range job {
		e.Edit(member, func() { limit(1)(member) })
	}
	e.AwaitPodPhase(corev1.PodFailed, job...)
	e.statusAwaitEndedAtLimit("job", own)
	e.startOwnScheduler()
	e.statusAwaitWarnings(warning.ReasonEndedAtLimit, own, "Pod "+early.Name, "PodGroup job")
	// It is past half of this limit, or will be in a moment.
	e.Edit(near, func() { limit(int64(time.Since(near.Status.StartTime.Time).Seconds()) + 10)(near) })
	e.AwaitEvent(warning.ReasonRunLimitNear, own, near)
}
