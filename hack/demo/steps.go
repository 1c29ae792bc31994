package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// demo has the steps that the scenes are made of. A step that fails ends the demo.
type demo struct {
	*fixture.Fixture
}

// in returns the steps for the objects of another namespace.
func (d demo) in(namespace string) demo {
	other := *d.Fixture
	other.Namespace = namespace
	return demo{&other}
}

func (d demo) kubectl(args ...string) {
	fmt.Printf("\n$ kubectl %s\n", strings.Join(args, " "))
	fmt.Print(d.Kubectl(args...))
}

func (d demo) apply(example string, flags ...string) {
	d.kubectl(append([]string{"apply", "-f", "examples/" + example}, flags...)...)
}

// podsOf returns the pods of a Job.
func (d demo) podsOf(job string) []*corev1.Pod {
	return d.ListPods(client.MatchingLabels{batchv1.JobNameLabel: job})
}

// groupOf waits for the PodGroup of a Job, and returns its name. One that is written by hand has the Job's.
func (d demo) groupOf(job string) (name string) {
	d.Eventually(func() error {
		var groups scheduling.PodGroupList
		d.Must(d.Cluster.List(context.Background(), &groups))
		for _, group := range groups.Items {
			if owner := metav1.GetControllerOf(&group); group.Name == job || owner != nil && owner.Name == job {
				name = group.Name
				return nil
			}
		}
		return fmt.Errorf("the Job %s has no PodGroup", job)
	})
	return name
}

// finish spares the audience the wait for a Job's pods to end by themselves.
func (d demo) finish(name string) {
	fmt.Printf("\n(skipping ahead: %s finishes)\n", name)
	d.SetPhase(corev1.PodSucceeded, d.podsOf(name)...)
	job := &batchv1.Job{ObjectMeta: d.Meta(name)}
	d.Await(job, "completion", func() bool { return job.Status.CompletionTime != nil })
}

// lockstep shows a command of the plugin, once that prints what the pattern matches.
func (d demo) lockstep(command, pattern string) {
	fmt.Printf("\n$ kubectl lockstep %s\n", command)
	outcome := d.AwaitPlugin(d.Cluster.Kubeconfig, pattern, strings.Fields(command)...)
	fmt.Print(outcome.Stdout, outcome.Stderr)
}

func (d demo) awaitGroupRunning(job string, members int) {
	d.AwaitStatus(d.groupOf(job), "running", func(status scheduling.PodGroupStatus) bool {
		return status.Phase == scheduling.PhaseRunning && int(status.Running) == members
	})
}

// awaitGuarantee requires that a Job runs, and that its group says whether it can be reclaimed.
func (d demo) awaitGuarantee(job string, members int, want scheduling.Guarantee) {
	d.awaitGroupRunning(job, members)
	d.AwaitStatus(d.groupOf(job), string(want), func(status scheduling.PodGroupStatus) bool {
		return status.Scheduler != nil && status.Scheduler.Guarantee == want
	})
}

// awaitTeam requires these numbers of a Team that has one entry.
func (d demo) awaitTeam(name string, inUse, over, waiting int64) {
	team := &lockstep.Team{ObjectMeta: metav1.ObjectMeta{Name: name}}
	d.Await(team, fmt.Sprintf("%d in use, %d over and %d waiting", inUse, over, waiting), func() bool {
		return slices.ContainsFunc(team.Status.Devices, func(devices lockstep.TeamDevicesStatus) bool {
			return devices.InUse == inUse && devices.Over == over && devices.Waiting == waiting
		})
	})
}

func (d demo) awaitTeamKnown(name string) {
	team := &lockstep.Team{ObjectMeta: metav1.ObjectMeta{Name: name}}
	d.Await(team, "a status", func() bool { return team.Status.ObservedGeneration == team.Generation })
}

// moveWindow has a reservation of four hours start after some time, and waits until the scheduler knows.
func (d demo) moveWindow(name string, startsIn time.Duration) {
	start := time.Now().Add(startsIn).UTC()
	d.kubectl("patch", "nodereservation", name, "--type=merge", "-p",
		fmt.Sprintf(`{"spec":{"start":%q,"end":%q}}`, start.Format(time.RFC3339), start.Add(4*time.Hour).Format(time.RFC3339)))
	d.awaitClearNodes(name, int32(smallCluster.nodesPerRack)) //nolint:gosec // It is 2.
}

func (d demo) awaitClearNodes(name string, count int32) {
	reservation := &lockstep.NodeReservation{ObjectMeta: metav1.ObjectMeta{Name: name}}
	d.Await(reservation, fmt.Sprint(count, " clear nodes"), func() bool {
		return reservation.Status.ObservedGeneration == reservation.Generation && reservation.Status.ClearNodes == count
	})
}

// awaitWaiting requires that a Job's group gives this reason for its wait, and that no member has started.
func (d demo) awaitWaiting(job, reason string) {
	d.AwaitReason(d.groupOf(job), reason, "")
	d.ExpectNoNode(d.podsOf(job)...)
}

// awaitExpectedStart requires that a Job's group holds room, and knows when it will start.
func (d demo) awaitExpectedStart(job string) {
	d.awaitWaiting(job, scheduling.ReasonReserving)
	d.AwaitStatus(d.groupOf(job), "an expected start", func(status scheduling.PodGroupStatus) bool { return status.ExpectedStartTime != nil })
}

// awaitBorrowing requires that a Job's group is told that it runs in held room.
func (d demo) awaitBorrowing(job string) {
	group := d.groupOf(job)
	d.Eventually(func() error {
		if !slices.ContainsFunc(d.ListEvents("Borrowing"), func(event corev1.Event) bool { return event.InvolvedObject.Name == group }) {
			return fmt.Errorf("%s has no Borrowing Event", group)
		}
		return nil
	})
}

// awaitEvicted requires that no member is left on a node, and that each was told why.
func (d demo) awaitEvicted(job, reason string, members int) {
	d.AwaitStatus(d.groupOf(job), "stopped", func(status scheduling.PodGroupStatus) bool { return status.Scheduled == 0 })
	d.Eventually(func() error {
		events := slices.DeleteFunc(d.ListEvents(reason), func(event corev1.Event) bool { return event.InvolvedObject.Kind != "Pod" })
		if len(events) != members {
			return fmt.Errorf("%d pods have a %s Event, want the %d of %s", len(events), reason, members, job)
		}
		return nil
	})
}

// expectNothingCounted requires that a Job has all its pods ready, and that none has counted as failed or succeeded.
func (d demo) expectNothingCounted(name string) {
	job := &batchv1.Job{ObjectMeta: d.Meta(name)}
	d.Await(job, "all its pods ready", func() bool { return ptr.Equal(job.Status.Ready, job.Spec.Parallelism) })
	if job.Status.Failed+job.Status.Succeeded > 0 {
		d.Must(fmt.Errorf("%s counts %d failed pods and %d that have succeeded", name, job.Status.Failed, job.Status.Succeeded))
	}
}

// expectSegments requires that each run of so many ranks of a Job is in one rack.
func (d demo) expectSegments(job string, size int) {
	pods := slices.SortedFunc(slices.Values(d.podsOf(job)), func(a, b *corev1.Pod) int { return int(workload.IndexOf(a) - workload.IndexOf(b)) })
	for segment := range slices.Chunk(pods, size) {
		if used := d.AwaitDomains(rackLabel, segment...); len(used) != 1 {
			d.Must(fmt.Errorf("the segment of %s is spread over %v", segment[0].Name, used))
		}
	}
}

func (d demo) expectOneDomain(job, label string) {
	if used := d.AwaitDomains(label, d.podsOf(job)...); len(used) != 1 {
		d.Must(fmt.Errorf("%s is spread over %v", job, used))
	}
}
