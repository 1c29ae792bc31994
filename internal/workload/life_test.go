package workload_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

func TestJobOfAJobSetSaysHowManyOfItsPodsWillNotRunAgain(t *testing.T) {
	const spec = `spec: {parallelism: 4, completions: 5, template: {metadata: {labels: {jobset.sigs.k8s.io/jobset-name: set,
		jobset.sigs.k8s.io/replicatedjob-name: workers, jobset.sigs.k8s.io/restart-attempt: "2"}}}}`
	of := workload.Identity{Kind: "JobSet", Name: "set", Role: "workers", Revision: "2"}
	for rest, want := range map[string]*workload.Completion{
		`status: {succeeded: 1}`: nil,
		`status: {succeeded: 1, uncountedTerminatedPods: {succeeded: [a]}}`:                {Of: of, Pods: 1},
		`status: {succeeded: 1, conditions: [{type: SuccessCriteriaMet, status: "True"}]}`: {Of: of, Pods: 4},
		`status: {succeeded: 5}, metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}`:    nil,
	} {
		if diff := cmp.Diff(want, read(t, "Job", "{"+spec+", "+rest+"}").Completion); diff != "" {
			t.Errorf("%s: %s", rest, diff)
		}
	}
}

func TestJobsOwnDeadlineEndsItFromItsStart(t *testing.T) {
	const started = `status: {startTime: "2026-01-01T00:00:00Z"}`
	want := time.Date(2026, time.January, 1, 0, 2, 0, 0, time.UTC)
	if got := read(t, "Job", `{spec: {activeDeadlineSeconds: 120}, `+started+`}`).EndsAt; got == nil || !got.Time.Equal(want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for _, manifest := range []string{started, `spec: {activeDeadlineSeconds: 120}`, `{spec: {activeDeadlineSeconds: 9000000000000}, ` + started + `}`} {
		if got := read(t, "Job", manifest).EndsAt; got != nil {
			t.Errorf("%s: got %v, want no end", manifest, got)
		}
	}
}
