package workloads_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

const (
	suspend = `{"spec": {"suspend": true}}`
	resume  = `{"spec": {"suspend": false}}`
)

func (e *env) promote(group string) {
	e.Helper()
	e.Kubectl("-n", e.Namespace, "patch", "pg", group, "--subresource=status", "--type=merge",
		fmt.Sprintf(`--patch={"status": {"promotedAt": %q}}`, time.Now().UTC().Format(time.RFC3339)))
}

// expectSelected requires that kubectl lists the groups of exactly these workloads.
func (e *env) expectSelected(selector, want string) {
	e.Helper()
	if got := e.Kubectl("-n", e.Namespace, "get", "pg", selector, "--output=jsonpath={.items[*].spec.workload.name}"); got != want {
		e.Errorf("%s selects the groups of %q, want %q", selector, got, want)
	}
}

func TestGroupsNameTheirWorkloadAndLastAsLongAsItDoes(t *testing.T) {
	e := newEnv(t, 2)
	train := e.job("train", 2)
	e.Create(train)
	pods := e.awaitPods("train", 2, 0)
	group := e.awaitMinimums(2)[0]
	e.AwaitPhase(group.Name, scheduling.PhaseRunning)
	next := e.job("next", 2)
	e.Create(next)
	e.awaitTold(next, scheduling.ReasonUnschedulable, "")
	e.expectSelected("--field-selector=status.phase=Running", "train")
	e.expectSelected("--selector="+scheduling.WorkloadLabel+"=next", "next")
	if table := strings.Fields(e.Kubectl("-n", e.Namespace, "get", "pg", group.Name)); table[len(table)-1] != "train" {
		t.Errorf("kubectl shows %v", table)
	}

	e.SetPhase(corev1.PodSucceeded, pods...)
	finished := e.AwaitStopped("train", scheduling.PhaseFinished, "^Job train has succeeded: CompletionsReached")[0]
	if finished.UID != group.UID || finished.Spec.Workload.Stopped.Time == nil {
		t.Errorf("the group %s has become %s, stopped by %+v", group.UID, finished.UID, finished.Spec.Workload.Stopped)
	}
	e.awaitPods("next", 2, 0)
	e.AwaitPhase(e.awaitMinimums(2)[0].Name, scheduling.PhaseRunning)
	e.expectSelected("--field-selector=status.phase=Finished", "train")

	e.Delete(train, inBackground)
	e.Eventually(func() error {
		if left := e.Kubectl("-n", e.Namespace, "get", "pg", group.Name, "--ignore-not-found"); left != "" {
			return fmt.Errorf("the group outlasts its Job:\n%s", left)
		}
		return nil
	})
	e.expectNoLoss()
}

func TestGroupOfAFailedJobSaysWhy(t *testing.T) {
	for name, test := range map[string]struct {
		limit             func(*batchv1.Job)
		message, degraded string
	}{
		"the limit of its pods": {
			func(job *batchv1.Job) { job.Spec.Template.Spec.ActiveDeadlineSeconds = new(int64(2)) },
			"^Job job has failed: BackoffLimitExceeded: .*; member .* ended at", scheduling.ReasonEndedAtLimit,
		},
		// The Job controller deletes the pods, which is no loss.
		"its own deadline": {func(job *batchv1.Job) { job.Spec.ActiveDeadlineSeconds = new(int64(6)) }, "^Job job has failed: DeadlineExceeded: [^;]*$", ""},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t, 2)
			job := e.job("job", 2)
			job.Spec.BackoffLimit = new(int32(0))
			test.limit(job)
			e.Create(job)
			group := e.AwaitStopped("job", scheduling.PhaseFailed, test.message)[0]
			degraded := ""
			if c := meta.FindStatusCondition(group.Status.Conditions, scheduling.ConditionDegraded); c != nil {
				degraded = c.Reason
			}
			if degraded != test.degraded {
				t.Errorf("it is degraded by %q, want %q", degraded, test.degraded)
			}
		})
	}
}

func TestServiceThatIsScaledToZeroIsSuspendedAndForgetsItsMinimum(t *testing.T) {
	for kind, newWorkload := range rollingKinds {
		t.Run(kind, func(t *testing.T) {
			e := newEnv(t, 3)
			e.setAutoTemplate(scheduling.Policy{RepairSeconds: new(forever), MemberLossPolicy: scheduling.MemberLossDeleteGroup})
			workload, _ := newWorkload(e, 2)
			e.Create(workload)
			e.awaitPods("web", 2, 0)
			e.Patch(workload, `{"spec": {"replicas": 0}}`)
			group := e.AwaitStopped("web", scheduling.PhaseSuspended, " web is suspended: it is scaled to 0$")[0]
			rivals := e.AddPods(3, 1)
			e.AwaitBound(rivals...)
			e.DeleteAndWait(rivals[0])
			e.DeleteAndWait(rivals[1])

			// With the minimum that it had reached, two would start.
			e.Patch(workload, `{"spec": {"replicas": 3}}`)
			e.AwaitReason(group.Name, scheduling.ReasonUnschedulable, "2 of 3 members fit")
			e.DeleteAndWait(rivals[2])
			e.awaitPods("web", 3, 0)
			e.expectNoLoss()
		})
	}
}

func TestPromotionDoesNotOutlastABriefSuspension(t *testing.T) {
	e := newEnv(t, 2)
	occupants := e.AddPods(2, 1)
	e.AwaitRunning(occupants...)
	younger := e.job("younger", 2)
	for _, job := range []*batchv1.Job{e.job("older", 2), younger} {
		e.Create(job)
		e.awaitTold(job, scheduling.ReasonUnschedulable, "")
		awaitNextSecond()
	}
	group := &e.awaitMinimums(2, 2)[1]
	e.promote(group.Name)
	e.AwaitStatus(group.Name, "the first place", func(s scheduling.PodGroupStatus) bool { return s.QueuePosition == 1 })

	// The Job is resumed before the status can have followed.
	e.Patch(younger, suspend)
	e.Await(group, "its stop", func() bool { return group.Spec.Workload.Stopped != nil })
	e.Patch(younger, resume)
	e.AwaitStatus(group.Name, "the second place", func(s scheduling.PodGroupStatus) bool { return s.QueuePosition == 2 && s.PromotedAt == nil })
	e.SetPhase(corev1.PodSucceeded, occupants...)
	e.awaitPods("older", 2, 0)
}

// The test is not parallel, because it restarts both programs.
func TestStoppedGroupsRestOverARestartAndResumeAfresh(t *testing.T) {
	e := &env{t, fixture.New(t, cluster)}
	e.AddNodes(2, 1)
	e.setAutoTemplate(scheduling.Policy{RepairSeconds: new(forever), MemberLossPolicy: scheduling.MemberLossDeleteGroup})
	job := e.job("job", 2)
	e.Create(job)
	e.SetPhase(corev1.PodFailed, e.awaitPods("job", 2, 0)[0])
	e.AwaitStatus(e.awaitMinimums(2)[0].Name, "a repair hold", func(s scheduling.PodGroupStatus) bool {
		return s.Scheduler != nil && len(s.Scheduler.Repairs) > 0 && s.Departures.Lost == 1
	})
	e.Patch(job, suspend)
	group := &e.AwaitStopped("job", scheduling.PhaseSuspended, "^Job job is suspended: JobSuspended")[0]
	e.AwaitPodCount(1)
	e.AwaitStatus(group.Name, "only the failed member", func(s scheduling.PodGroupStatus) bool { return s.Members == 1 })
	e.Refresh(group)
	settled := group.ResourceVersion

	scheduler.Kill()
	controller.Kill()
	startLockstep(e.Fixture)
	rival := e.job("rival", 1)
	e.Create(rival)
	rivals := e.awaitPods("rival", 1, 0)
	e.AwaitPhase(e.awaitMinimums(1)[0].Name, scheduling.PhaseRunning)
	if e.Refresh(group); group.ResourceVersion != settled {
		t.Errorf("the stopped group has been written again: %+v", group.Status)
	}

	e.Patch(job, resume)
	e.AwaitReason(group.Name, scheduling.ReasonUnschedulable, "^1 of 2 members fit")
	if e.Refresh(group); group.Status.Departures != (scheduling.Departures{}) || len(group.Status.Conditions) != 1 {
		t.Errorf("the resumed group remembers its loss: %+v", group.Status)
	}
	e.SetPhase(corev1.PodSucceeded, rivals...)
	e.awaitPods("job", 2, 0)
	e.AwaitStatus(group.Name, "a run that has ended, and one under way", func(s scheduling.PodGroupStatus) bool {
		return len(s.Runs) == 2 && s.Runs[0].EndTime != nil && s.Runs[1].StartTime != nil
	})
}

func TestGroupFromBeforeAnUpgradeGetsItsWorkloadAndKeepsItsHoldAndPlace(t *testing.T) {
	e := newEnv(t, 2)
	e.setAutoTemplate(scheduling.Policy{RepairSeconds: new(forever)})
	// It has a resumeTime, whose loss must not count as another resumption.
	resumed := e.job("broken", 2)
	e.Create(resumed)
	e.awaitPods("broken", 2, 0)
	e.Patch(resumed, suspend)
	e.AwaitStopped("broken", scheduling.PhaseSuspended, "")
	e.AwaitPodCount(0)
	awaitNextSecond()
	e.Patch(resumed, resume)
	pods := e.awaitPods("broken", 2, 0)
	for _, name := range []string{"older", "younger"} {
		job := e.job(name, 1)
		e.Create(job)
		e.awaitTold(job, scheduling.ReasonUnschedulable, "")
		awaitNextSecond()
	}
	groups := e.awaitMinimums(2, 1, 1)
	broken := &groups[0]
	e.SetPhase(corev1.PodFailed, pods[0])
	isHeld := func(s scheduling.PodGroupStatus) bool {
		return s.Scheduler != nil && len(s.Scheduler.Repairs) == 1 && s.Departures.Lost == 1 && s.RunStartTime != nil
	}
	e.AwaitStatus(broken.Name, "a repair hold", isHeld)
	e.Refresh(broken)
	began := broken.Status.RunStartTime

	for _, group := range []*scheduling.PodGroup{broken, &groups[1]} {
		e.Patch(group, `{"metadata": {"labels": {"`+scheduling.WorkloadLabel+`": null}}, "spec": {"workload": null}}`)
		e.Await(group, "its workload", func() bool {
			return group.Spec.Workload != nil && group.Labels[scheduling.WorkloadLabel] != "" && group.Status.ObservedGeneration == group.Generation
		})
	}
	if !broken.Status.RunStartTime.Equal(began) {
		t.Errorf("the run that began at %s has the status %+v", began, broken.Status)
	}
	// The Job controller replaces the pod after 10 s.
	repaired := e.awaitPods("broken", 2, 0)
	e.ExpectNoNode(e.ListPods(client.MatchingLabels{appLabel: "older"})...)
	e.SetPhase(corev1.PodSucceeded, repaired[0])
	e.awaitPods("older", 1, 0)
}

func TestResumeTimeInTheFutureIsUndone(t *testing.T) {
	e := newEnv(t, 0)
	e.Create(e.job("job", 1))
	group := &e.awaitMinimums(1)[0]
	e.Patch(group, `{"spec": {"workload": {"resumeTime": "9999-12-31T23:59:59Z"}}}`)
	e.Await(group, "a resumeTime that has come", func() bool { return !group.Spec.Workload.ResumeTime.After(time.Now()) })
}

// The test is not parallel, because it changes the CRD.
func TestSuspensionFreesTheRoomUnderACRDThatDropsTheWorkload(t *testing.T) {
	e := &env{t, fixture.New(t, cluster)}
	rename := func(from, to string) {
		const fields = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/"
		e.Kubectl("patch", "crd", "podgroups.scheduling.x-k8s.io", "--type=json", fmt.Sprintf(`--patch=[{"op": "move", "from": %q, "path": %q}]`, fields+from, fields+to))
		e.Eventually(func() error {
			probe := &scheduling.PodGroup{ObjectMeta: e.Meta("probe"), Spec: scheduling.PodGroupSpec{MinMember: 1, Workload: &scheduling.Workload{Kind: "Job", Name: "job"}}}
			err := cluster.Create(t.Context(), probe, client.DryRunAll, client.FieldValidation("Strict"))
			if isKnown := err == nil; isKnown != (to == "workload") {
				return fmt.Errorf("the API server still has the former schema: %w", err)
			}
			return nil
		})
	}
	rename("workload", "unknown")
	defer rename("unknown", "workload")
	e.AddNodes(2, 1)
	e.setAutoTemplate(scheduling.Policy{RepairSeconds: new(forever)})
	job := e.job("job", 2)
	e.Create(job)
	e.awaitPods("job", 2, 0)
	group := e.awaitMinimums(2)[0]
	e.AwaitPhase(group.Name, scheduling.PhaseRunning)
	if e.Refresh(&group); group.Generation != 1 {
		t.Errorf("the group is in generation %d", group.Generation)
	}

	e.Patch(job, suspend)
	e.awaitMinimums()
	rivals := e.AddPods(2, 1)
	e.AwaitRunning(rivals...)
	e.Patch(job, resume)
	e.SetPhase(corev1.PodSucceeded, rivals...)
	e.awaitPods("job", 2, 0)
}
