package workload_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestEachKindSaysWhyItHasStopped(t *testing.T) {
	const at = `lastTransitionTime: "2026-01-01T02:00:00+01:00"`
	for _, test := range []struct{ kind, manifest, want string }{
		{"Job", `status: {conditions: [{type: Suspended, status: "True"}]}`, ""},
		{"Job", `spec: {suspend: true}`, "Suspended||"},
		{"Job", `spec: {parallelism: 0}`, "Suspended|it is scaled to 0|"},
		{"Job", `{spec: {suspend: true}, status: {conditions: [{type: Suspended, status: "True", reason: JobSuspended, ` + at + `}]}}`, "Suspended|JobSuspended|01:00:00"},
		{"Job", `{spec: {suspend: true}, status: {conditions: [{type: Complete, status: "True", lastTransitionTime: soon}]}}`, "Succeeded||"},
		{"Job", `status: {conditions: [{type: FailureTarget, status: "True", reason: DeadlineExceeded, message: late, ` + at + `}, {type: Failed, status: "True"}]}`,
			"Failed|DeadlineExceeded: late|01:00:00"},
		{"Job", `status: {conditions: [{type: Failed, status: "True", message: x` + strings.Repeat("é", 300) + `}]}`, "Failed|x" + strings.Repeat("é", 255) + "|"},
		{"JobSet", `status: {conditions: [{type: Completed, status: "True", reason: AllJobsCompleted}]}`, "Succeeded|AllJobsCompleted|"},
		{"JobSet", `status: {conditions: [{type: Failed, status: "True", reason: ReachedMaxRestarts}]}`, "Failed|ReachedMaxRestarts|"},
		{"Deployment", `spec: {replicas: 0}`, "Suspended|it is scaled to 0|"},
		{"StatefulSet", `spec: {replicas: 0}`, "Suspended|it is scaled to 0|"},
		{"LeaderWorkerSet", `spec: {replicas: 0}`, "Suspended|it is scaled to 0|"},
		{"CronJob", `spec: {suspend: true}`, ""},
		{"PyTorchJob", `status: {conditions: [{type: Running, status: "False"}, {type: Succeeded, status: "True", message: done}]}`, "Succeeded|done|"},
		{"MPIJob", `status: {conditions: [{type: Failed, status: "True", reason: BackoffLimitExceeded}]}`, "Failed|BackoffLimitExceeded|"},
		{"v1 MPIJob", `{metadata: {annotations: {lockstep-scheduler.io/suspended-for-eviction: "true"}}, spec: {runPolicy: {suspend: true}}}`, ""},
		{"RayCluster", `spec: {suspend: true}`, "Suspended||"},
		{"RayCluster", `spec: {idleSuspend: true}`, "Suspended|it is idle|"},
		{"RayJob", `status: {jobDeploymentStatus: Suspending}`, ""},
		{"RayJob", `status: {jobDeploymentStatus: Complete, jobStatus: SUCCEEDED, endTime: "2026-01-01T01:00:00Z"}`, "Succeeded||01:00:00"},
		{"RayJob", `status: {jobDeploymentStatus: Complete, jobStatus: STOPPED, message: stopped}`, "Failed|stopped|"},
		{"SparkApplication", `status: {applicationState: {state: FAILED, errorMessage: no driver}, terminationTime: "2026-01-01T01:00:00Z"}`, "Failed|no driver|01:00:00"},
		{"SparkApplication", `status: {applicationState: {state: COMPLETED}, terminationTime: null}`, "Succeeded||"},
	} {
		got := ""
		if stop := read(t, test.kind, test.manifest).Stop; stop != nil {
			got = fmt.Sprintf("%s|%s|", stop.Reason, stop.Message)
			if stop.Time != nil {
				got += stop.Time.UTC().Format(time.TimeOnly)
			}
		}
		if got != test.want {
			t.Errorf("%s %s: got %q, want %q", test.kind, test.manifest, got, test.want)
		}
	}
}
