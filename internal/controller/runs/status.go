package runs

import (
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// Expected is members that do not exist yet, and that a placeholder stands for.
type Expected struct {
	Count int
	Like  *source.Coming
}

// Status returns what the gang's status should say. Later changes do not reach it. expected is called only if the gang waits.
func (j *Journal) Status(expected func() []Expected) schedulingv1alpha1.RunsStatus {
	status := schedulingv1alpha1.RunsStatus{DevicesInUse: j.claims.byKind(j.inUse.devices)}
	shown := status.DevicesInUse
	switch run := j.open(); {
	case j.waits():
		j.describeWait(run, expected())
		shown = run.Devices
	case run != nil && j.inUse.members == 0:
		shown = j.claims.byKind(j.waiting.devices)
	}
	if j.open() != nil && !j.waits() {
		status.DevicesAwaited = j.claims.byKind(j.waiting.devices)
	}
	status.Devices = describe(shown)
	for _, run := range j.runs[max(len(j.runs)-schedulingv1alpha1.MaxRuns, 0):] {
		status.Runs = append(status.Runs, *run.DeepCopy())
	}
	return status
}

// describeWait lets a run that has yet to start show exactly what it asks for.
func (j *Journal) describeWait(run *schedulingv1alpha1.Run, expected []Expected) {
	run.LimitSeconds = j.waiting.limitSeconds()
	user := j.waiting.user
	for _, e := range expected {
		facts := factsOfRequests(e.Like.Pod, e.Like.Devices)
		n := min(e.Count, gang.MaxMembers)
		j.waiting.count(facts, n)
		defer j.waiting.count(facts, -n)
	}
	j.waiting.user = user
	run.Members = gang.APICount(j.waiting.members)
	run.MembersWithDevices = gang.APICount(j.waiting.withDevices)
	run.Devices = j.claims.byKind(j.waiting.devices)
}
