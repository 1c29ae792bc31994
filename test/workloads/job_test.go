package workloads_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

var inBackground = client.PropagationPolicy(metav1.DeletePropagationBackground)

func TestEachRunOfACronJobIsAGangAndIsToldWhyItWaits(t *testing.T) {
	e := newEnv(t, 4)
	cron := &batchv1.CronJob{ObjectMeta: e.Meta("nightly"), Spec: batchv1.CronJobSpec{
		Schedule: "0 0 1 1 *", JobTemplate: batchv1.JobTemplateSpec{Spec: e.job("nightly", 3).Spec},
	}}
	e.Create(cron)
	e.Kubectl("-n", e.Namespace, "create", "job", "first", "--from=cronjob/nightly")
	first := e.awaitPods("nightly", 3, 0)
	e.Kubectl("-n", e.Namespace, "create", "job", "second", "--from=cronjob/nightly")
	second := &batchv1.Job{ObjectMeta: e.Meta("second")}
	e.Refresh(second)
	for _, object := range []client.Object{second, cron} {
		e.awaitTold(object, scheduling.ReasonUnschedulable, "^PodGroup second-.*: 1 of 3 members fit")
	}
	e.awaitPods("nightly", 3, 3)

	e.SetPhase(corev1.PodSucceeded, first...)
	e.awaitTold(second, scheduling.ReasonScheduled, "")
	e.awaitPods("nightly", 3, 0)
	e.AwaitStopped("first", scheduling.PhaseFinished, "^Job first has succeeded")
	if groups := e.awaitMinimums(3); !metav1.IsControlledBy(&groups[0], second) {
		t.Errorf("the group that goes on belongs to %v", groups[0].OwnerReferences)
	}
}

func TestJobIsFollowedThroughScalingSuspensionAndDeletion(t *testing.T) {
	e := newEnv(t, 4)
	e.setAutoTemplate(scheduling.Policy{RepairSeconds: new(forever)})
	job := e.job("job", 2)
	job.Spec.Completions = nil
	e.Create(job)
	e.awaitPods("job", 2, 0)
	for _, size := range []int32{4, 3} {
		e.Edit(job, func() { job.Spec.Parallelism = &size })
		e.awaitPods("job", int(size), 0)
		e.awaitMinimums(size)
	}
	e.AwaitBound(e.AddPod(1))

	rival := e.AddPod(1)
	e.Patch(job, `{"spec": {"suspend": true}}`)
	e.AwaitBound(rival)
	e.AwaitStopped("job", scheduling.PhaseSuspended, "")
	e.Patch(job, `{"spec": {"suspend": false}}`)
	e.awaitTold(job, scheduling.ReasonUnschedulable, "2 of 3 members fit")
	e.awaitPods("job", 0, 3)
	e.Delete(rival)
	e.awaitPods("job", 3, 0)

	rivals := e.AddPods(3, 1)
	e.Delete(job, inBackground)
	e.AwaitBound(rivals...)
	e.expectNoLoss()
}

func TestJobThatIsSuspendedWhileItWaitsKeepsItsPlaceUnlessItGrows(t *testing.T) {
	for first, resumedWith := range map[string]int32{"older": 2, "younger": 3} {
		t.Run(first, func(t *testing.T) {
			e := newEnv(t, 3)
			occupants := e.AddPods(3, 1)
			e.AwaitRunning(occupants...)
			older := e.job("older", 2)
			older.Spec.Completions = nil
			for _, job := range []*batchv1.Job{older, e.job("younger", 2)} {
				e.Create(job)
				e.awaitTold(job, scheduling.ReasonUnschedulable, "")
				awaitNextSecond()
			}
			e.Patch(older, `{"spec": {"suspend": true}}`)
			e.awaitMinimums(2)
			e.awaitPods("older", 0, 0)
			e.Patch(older, fmt.Sprintf(`{"spec": {"suspend": false, "parallelism": %d}}`, resumedWith))
			for _, group := range e.awaitMinimums(2, resumedWith) {
				e.AwaitReason(group.Name, scheduling.ReasonUnschedulable, "")
			}

			e.SetPhase(corev1.PodSucceeded, occupants...)
			e.awaitPods(first, 2, 0)
		})
	}
}

func TestShrinkingIsNotLossEvenUnderDeleteGroup(t *testing.T) {
	e := newEnv(t, 3)
	e.setAutoTemplate(scheduling.Policy{RepairSeconds: new(int32(0)), MemberLossPolicy: scheduling.MemberLossDeleteGroup})
	job := e.job("job", 3)
	e.Create(job)
	e.awaitPods("job", 3, 0)
	e.Patch(job, `{"spec": {"parallelism": 2}}`)
	group := e.awaitMinimums(2)[0]
	e.AwaitStatus(group.Name, "two members", func(s scheduling.PodGroupStatus) bool { return s.Running == 2 && s.Members == 2 })
	e.expectNoLoss()

	// A real loss still is one.
	e.SetPhase(corev1.PodFailed, e.awaitPods("job", 2, 0)[0])
	e.awaitTold(&group, scheduling.ConditionDegraded, "")
}

func TestJobThatFailsForGoodFreesItsRoomAtOnce(t *testing.T) {
	e := newEnv(t, 2)
	e.setAutoTemplate(scheduling.Policy{RepairSeconds: new(forever)})
	job := e.job("job", 2)
	job.Spec.BackoffLimit = new(int32(0))
	e.Create(job)
	pods := e.awaitPods("job", 2, 0)
	rivals := e.AddPods(2, 1)
	e.SetPhase(corev1.PodFailed, pods[0])
	e.AwaitBound(rivals...)
}

func TestRepairOutlastsTheJobsBackoff(t *testing.T) {
	e := newEnv(t, 2)
	// The Job controller waits 10 s before it replaces a pod that has failed.
	e.setAutoTemplate(scheduling.Policy{RepairSeconds: new(int32(5)), MemberLossPolicy: scheduling.MemberLossDeleteGroup})
	e.Create(e.job("job", 2))
	pods := e.awaitPods("job", 2, 0)
	rival := e.AddPod(1)
	e.SetPhase(corev1.PodFailed, pods[0])
	repaired := e.awaitPods("job", 2, 0)
	if !slices.ContainsFunc(repaired, func(pod *corev1.Pod) bool { return pod.UID == pods[1].UID }) {
		t.Errorf("%s has gone with the failed pod", pods[1].Name)
	}
	e.SetPhase(corev1.PodSucceeded, repaired...)
	e.AwaitBound(rival)
}

func TestShortLastWaveStartsAfterTheFirstIsForgotten(t *testing.T) {
	e := newEnv(t, 3)
	job := e.job("job", 3)
	job.Spec.Completions = new(int32(5))
	e.Create(job)
	e.SetPhase(corev1.PodSucceeded, e.awaitPods("job", 3, 0)...)
	e.Await(job, "three completions", func() bool { return job.Status.Succeeded == 3 })
	e.awaitPods("job", 2, 0)
	e.Patch(job, `{"spec": {"suspend": true}}`)
	e.awaitMinimums()
	e.DeleteAll(&corev1.Pod{})
	e.AwaitPodCount(0)
	e.Patch(job, `{"spec": {"suspend": false}}`)
	e.awaitPods("job", 2, 0)
}

func TestJobWaitsForItsTemplateAndFollowsIt(t *testing.T) {
	e := newEnv(t, 2)
	e.AddNodes(2, 1, func(node *corev1.Node) { node.Labels[rack] = "close" })
	job := e.job("job", 2)
	job.Spec.Template.Labels[lockstep.GangLabel] = "close"
	e.Create(job)
	e.awaitTold(job, scheduling.ReasonWaitingForTemplate, "GangTemplate close does not exist.*create it")
	e.awaitPods("job", 0, 2)
	e.Create(&lockstep.GangTemplate{ObjectMeta: e.Meta("close"), Spec: lockstep.GangTemplateSpec{Topology: &scheduling.Topology{Required: rack}}})
	if racks := e.AwaitDomains(rack, e.awaitPods("job", 2, 0)...); racks["close"] != 2 {
		t.Errorf("the pods are in the racks %v", racks)
	}
}

func TestTemplateCutsAnIndexedJobIntoSegments(t *testing.T) {
	e := newEnv(t, 0)
	for _, name := range []string{"a", "b"} {
		e.AddNodes(3, 1, func(node *corev1.Node) { node.Labels[rack] = name })
	}
	segments := &scheduling.Topology{Segments: &scheduling.Segments{Size: 2, Required: rack}}
	e.Create(&lockstep.GangTemplate{ObjectMeta: e.Meta("pairs"), Spec: lockstep.GangTemplateSpec{Topology: segments}})
	job := e.job("job", 4)
	job.Spec.Template.Labels[lockstep.GangLabel] = "pairs"
	job.Spec.CompletionMode = new(batchv1.IndexedCompletion)
	e.Create(job)
	pods := e.awaitPods("job", 4, 0)
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return int(workload.IndexOf(a) - workload.IndexOf(b)) })
	for pair := range slices.Chunk(pods, 2) {
		if racks := e.AwaitDomains(rack, pair...); len(racks) != 1 {
			t.Errorf("%s and %s are in the racks %v", pair[0].Name, pair[1].Name, racks)
		}
	}
}

func TestTemplateSuppliesWhatAHandWrittenGroupDoesNotSet(t *testing.T) {
	e := newEnv(t, 2)
	e.setAutoTemplate(scheduling.Policy{Mode: scheduling.ModeNonStrict, MemberLossPolicy: scheduling.MemberLossDeleteGroup, RepairSeconds: new(forever)})
	e.AddPodGroup("own", 2, func(group *scheduling.PodGroup) { group.Spec.RepairSeconds = new(int32(0)) })
	members := e.AddMembers("own", 2, 1, func(pod *corev1.Pod) { pod.Labels[lockstep.GangLabel] = lockstep.AutoTemplate })
	e.AwaitRunning(members...)
	e.AwaitStatus("own", "the template's mode", func(s scheduling.PodGroupStatus) bool { return s.Mode == scheduling.ModeNonStrict })
	e.awaitMinimums(2)
	e.Delete(members[0])
	e.AwaitGone(members[1])
}

func TestHandWrittenGroupOfTheDerivedNameIsLeftAlone(t *testing.T) {
	e := newEnv(t, 1)
	job := e.job(strings.Repeat("a.b", 21), 2)
	job.Spec.Template.Labels[appLabel] = "job"
	job.Spec.Suspend = new(true)
	e.Create(job)
	own := e.AddPodGroup(workload.Identity{Kind: "Job", Name: job.Name, UID: job.UID}.PodGroupName(), 1)
	e.Patch(job, `{"spec": {"suspend": false}}`)
	e.awaitTold(job, "NameTaken", own.Name)
	e.awaitPods("job", 1, 1)
	e.awaitMinimums(1)
	e.Delete(own)
	e.awaitMinimums(2)
}
