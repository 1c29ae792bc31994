package scheduling

import (
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
)

func gpuCounts(n int64) scheduling.DeviceCounts {
	return scheduling.DeviceCounts{string(testcluster.GPU): n}
}

func (e *env) expectMessage(run scheduling.Run, part string) {
	e.Helper()
	if !strings.Contains(run.Message, part) {
		e.Errorf("the run's message is %q, want %q in it", run.Message, part)
	}
}

func TestARunWaitsStartsAndSucceeds(t *testing.T) {
	e := parallel(t)
	e.AddPodGroup("job", 3)
	ann := labelled(lockstep.UserLabel, "ann")
	members := append(e.AddMembers("job", 2, 2, ann, limit(forever)), e.AddMember("job", 0, ann, limit(600)))
	expect := func(status scheduling.RunsStatus, inUse scheduling.DeviceCounts, column string) {
		t.Helper()
		run := status.Runs[0]
		asked := maps.Equal(run.Devices, gpuCounts(4)) && run.MembersWithDevices == 2 && run.LimitSeconds == forever && run.User == "ann"
		if !asked || !maps.Equal(status.DevicesInUse, inUse) || status.Devices != column {
			t.Errorf("the status is %+v", status)
		}
	}
	expect(e.AwaitRuns("job", "waits 3"), nil, "4 nvidia.com/gpu")

	e.AddNode(4)
	e.AwaitRunning(members...)
	status := e.AwaitRuns("job", "runs 3")
	expect(status, gpuCounts(4), "4 nvidia.com/gpu")
	firstBind := gang.Earliest(gang.BoundAt(members[0]), gang.Earliest(gang.BoundAt(members[1]), gang.BoundAt(members[2])))
	if run := status.Runs[0]; !run.QueuedTime.Equal(&members[0].CreationTimestamp) || !run.StartTime.Time.Equal(firstBind) {
		t.Errorf("the run is %+v, want it queued at %v and started at %v", run, members[0].CreationTimestamp, firstBind)
	}

	e.SetPhase(corev1.PodSucceeded, members...)
	expect(e.AwaitRuns("job", "Succeeded 3"), nil, "")
}

func TestARunSaysWhichMemberFailedAndWhoseLimitItWas(t *testing.T) {
	e := parallel(t)
	e.AddNode(2)
	members := e.AddGang("job", 2, 1)
	e.AwaitRunning(members...)
	e.Annotate(kubelet.Crash, "3", members[1])
	e.AwaitPodPhase(corev1.PodFailed, members[1])
	e.DeleteAndWait(members[0])
	e.AddMembers("job", 2, 1, limit(1))

	runs := e.AwaitRuns("job", "Failed 2, EndedAtLimit 2").Runs
	e.expectMessage(runs[0], "member "+members[1].Name+" failed")
	e.expectMessage(runs[0], "exited with code 3")
	e.expectMessage(runs[1], "its own limit of 1s")
}

func TestAPreemptedRunNamesItsPreemptor(t *testing.T) {
	e := parallel(t)
	e.AddNode(2)
	e.AwaitRunning(e.AddGang("victim", 2, 1)...)
	urgent := e.AddPodGroup("urgent", 1)
	e.AwaitBound(e.AddMember("urgent", 2, priority(high)))
	e.AddMembers("victim", 2, 1)

	run := e.AwaitRuns("victim", "Preempted 2, waits 2").Runs[0]
	e.expectMessage(run, "which has a higher priority")
	want := scheduling.Reference{Kind: "PodGroup", Namespace: e.Namespace, Name: urgent.Name, UID: urgent.UID}
	if run.EvictedFor == nil || *run.EvictedFor != want {
		t.Errorf("it was evicted for %+v, want %+v", run.EvictedFor, want)
	}
}

func TestAReclaimedRunNamesNoOtherTenant(t *testing.T) {
	e := alone(t)
	e.AddNode(2)
	e.addTeam(guaranteed(2))
	guest, here := e.neighbour()
	guest.AwaitRunning(guest.AddGang("job", 2, 1, here)...)
	owed := e.AddPodGroup("owed", 1)
	e.AwaitBound(e.AddMember("owed", 2))

	run := guest.AwaitRuns("job", "Reclaimed 2").Runs[0]
	if want := (scheduling.Reference{Kind: "PodGroup", UID: owed.UID}); run.EvictedFor == nil || *run.EvictedFor != want {
		t.Errorf("it was evicted for %+v, want %+v", run.EvictedFor, want)
	}
	guest.expectNoMentionOf(e.Namespace+"/", owed.Name+",", `"`+owed.Name+`"`)
}

func TestARunCountsEachClaimOnceByItsClass(t *testing.T) {
	e := parallel(t)
	own := e.WithDevice()
	e.Create(&resourcev1.ResourceClaim{ObjectMeta: e.Meta("shared"), Spec: e.claimFor(resourcev1.ExactDeviceRequest{Count: 3})})
	members := e.AddGang("job", 2, 0, own, usingClaim("shared"))
	want := scheduling.DeviceCounts{e.Namespace: 5}
	e.AwaitStatus("job", "the devices that it asks for", func(s scheduling.PodGroupStatus) bool {
		return fixture.SummarizeRuns(s.Runs) == "waits 2" && maps.Equal(s.Runs[0].Devices, want) && s.Devices == "5 "+e.Namespace
	})

	e.AddDevices(e.AddNode(0), 5)
	e.AwaitRunning(members...)
	e.AwaitStatus("job", "its devices in use", func(s scheduling.PodGroupStatus) bool { return maps.Equal(s.DevicesInUse, want) })

	e.SetPhase(corev1.PodSucceeded, members...)
	if status := e.AwaitRuns("job", "Succeeded 2"); !maps.Equal(status.Runs[0].Devices, want) || status.Runs[0].MembersWithDevices != 2 || len(status.DevicesInUse) > 0 {
		t.Errorf("the status is %+v", status)
	}
}

func TestAGangGroupHasTheRunsAndItsPodGroupsShowItsDevices(t *testing.T) {
	e := parallel(t)
	e.AddNode(4)
	job := e.addServersAndWorkers(1)
	members := append(e.AddMembers("workers", 2, 1), e.AddMember("servers", 1))
	e.AwaitRunning(members...)
	e.Await(job, "a run", func() bool {
		return fixture.SummarizeRuns(job.Status.Runs) == "runs 3" && maps.Equal(job.Status.DevicesInUse, gpuCounts(3))
	})
	for _, group := range []string{"servers", "workers"} {
		e.AwaitStatus(group, "only the gang's devices", func(s scheduling.PodGroupStatus) bool {
			return s.Devices == "3 nvidia.com/gpu" && len(s.Runs) == 0 && len(s.DevicesInUse) == 0
		})
	}
	e.SetPhase(corev1.PodSucceeded, members...)
	e.Await(job, "its end", func() bool { return fixture.SummarizeRuns(job.Status.Runs) == "Succeeded 3" })
}
