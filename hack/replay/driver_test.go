package main

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

const defaultConfig = "../../config/scheduler.yaml"

// busyTrace has enough contention for gangs to wait, age and hold room.
func busyTrace() trace { return makeUp(cluster{nodes: 8, gpusPerNode: 8}, 200, 1) }

// configWith writes the default configuration with one text replaced, and returns the path.
func configWith(t *testing.T, old, replacement string) string {
	t.Helper()
	raw, err := os.ReadFile(defaultConfig)
	must(t, err)
	if !strings.Contains(string(raw), old) {
		t.Fatalf("%s lacks %q", defaultConfig, old)
	}
	path := filepath.Join(t.TempDir(), "scheduler.yaml")
	must(t, os.WriteFile(path, []byte(strings.Replace(string(raw), old, replacement, 1)), 0o600)) //nolint:gosec // The test has made the path.
	return path
}

func driverFor(t *testing.T, jobs trace, config string) *driver {
	t.Helper()
	d, err := newDriver(klog.NewContext(t.Context(), logr.Discard()), jobs, options{config: config, seed: 1})
	must(t, err)
	return d
}

func played(t *testing.T, d *driver) outcome {
	t.Helper()
	o, err := d.play()
	must(t, err)
	return o
}

func TestJobsStartWholeAndNoNodeIsOvercommitted(t *testing.T) {
	jobs := busyTrace()
	d := driverFor(t, jobs, defaultConfig)
	ran := map[int]bool{}
	for !d.done() {
		must(t, d.step(min(d.next(), d.nextDeadline())))
		used := map[string]int{}
		for i, s := range d.byJob {
			if len(s.running) == 0 {
				continue
			}
			ran[i] = true
			if j, start := jobs.jobs[i], d.outcome.runs[i].start; len(s.running) != j.pods || start < j.submit || d.now >= start+j.runTime() {
				t.Fatalf("at %d, job %+v has run since %d with %d pods", d.now, j, start, len(s.running))
			}
			for _, pod := range s.running {
				used[pod.Spec.NodeName] += jobs.jobs[i].gpus
			}
		}
		for node, gpus := range used {
			if gpus > jobs.gpusPerNode {
				t.Fatalf("at %d, %s runs pods with %d GPUs", d.now, node, gpus)
			}
		}
	}
	if mean := waitsOf(jobs, d.outcome, 1, anySize).mean(); len(ran) != len(jobs.jobs) || mean == 0 {
		t.Errorf("%d of %d jobs ran, with a mean wait of %g hours; all should, and some should wait", len(ran), len(jobs.jobs), mean)
	}
}

func TestTwoReplaysAgree(t *testing.T) {
	first := played(t, driverFor(t, busyTrace(), defaultConfig))
	expectStarts(t, played(t, driverFor(t, busyTrace(), defaultConfig)), startsOf(first))
}

// This fails if Tick acts on a deadline that NextDeadline does not know.
func TestSkippingSecondsChangesNothing(t *testing.T) {
	for _, config := range []string{defaultConfig, configWith(t, "mode: Strict", "mode: NonStrict")} {
		want := played(t, driverFor(t, busyTrace(), config))
		d := driverFor(t, busyTrace(), config)
		for now := seconds(0); !d.done(); now++ {
			must(t, d.step(now))
		}
		expectStarts(t, d.outcome, startsOf(want))
	}
}

// This fails if a gang depends on a routine retry, because nothing wakes it when it could start or hold room.
func TestSkippingRoutineRetriesChangesNothing(t *testing.T) {
	d := driverFor(t, busyTrace(), defaultConfig)
	d.host.allRetries = true
	want := played(t, d)
	expectStarts(t, played(t, driverFor(t, busyTrace(), defaultConfig)), startsOf(want))
}

func TestAJobStartsWhenALimitFreesItsRoom(t *testing.T) {
	d := driverFor(t, traceOf(t, "0,100,40,2,8", "5,10,,2,8"), defaultConfig)
	must(t, d.step(0))
	pod := d.byJob[0].running[0]
	if limit := pod.Spec.ActiveDeadlineSeconds; limit == nil || *limit != 40 || !pod.Status.StartTime.Time.Equal(seconds(0).time()) {
		t.Errorf("the pod does not show its limit and its start: %v", pod)
	}
	expectStarts(t, played(t, d), []seconds{0, 40})
}

func TestTheConfigurationDecides(t *testing.T) {
	// The second job needs both nodes. Unless room is held for it, the third gets in its way.
	jobs := traceOf(t, "0,1000,,1,8", "1,100,,2,8", "900,5000,,1,8")
	after := func(value string) string {
		return configWith(t, "reserveAfterSeconds: ", "reserveAfterSeconds: "+value+" # ")
	}
	expectStarts(t, played(t, driverFor(t, jobs, after("10"))), []seconds{0, 1000, 1100})
	expectStarts(t, played(t, driverFor(t, jobs, after("86400"))), []seconds{0, 5900, 900})
}

func TestAnEvictedJobKeepsItsPlaceAndItsCheckpoints(t *testing.T) {
	// The second job would be next, if the first lost its place.
	d := driverFor(t, traceOf(t, "0,1000,,2,8", "10,50,,2,8"), defaultConfig)
	d.recovery = recovery{checkpoint: 100 * time.Second, restart: 7 * time.Second}
	must(t, d.step(0))
	must(t, d.step(10))
	victim := d.byJob[0].running[0]
	d.queue.Evictions.ForPlainPod(gang.ID{Ref: gang.Ref{Kind: "Pod", Name: "urgent"}}, d.byJob[0].running, d.now.time())
	must(t, d.step(250))
	if again := d.byJob[0].running; len(again) != 2 || again[0].UID == victim.UID || !maps.Equal(again[0].Labels, victim.Labels) {
		t.Fatalf("want new pods of the same group to run, got %v", again)
	}
	got := played(t, d)
	if want := []run{{0, 250, 1057}, {1, 1057, 1107}, {0, 0, 250}}; !slices.Equal(got.allRuns(), want) {
		t.Errorf("got the runs %v, want %v", got.allRuns(), want)
	}
}

func TestATeamReclaimsItsGuarantee(t *testing.T) {
	jobs := sharedTrace(t, teamOwning("a", 8)+teamOwning("b", 8), "a,,0,9000,,1,8", "a,,1,9000,9000,1,8", "b,,2000,100,,1,8")
	d := driverFor(t, jobs, defaultConfig)
	d.recovery = recovery{checkpoint: 30 * time.Minute, restart: 5 * time.Minute}
	got := played(t, d)
	if want := []run{{0, 0, 9000}, {1, 2400, 9900}, {2, 2300, 2400}, {1, 1, 2300}}; !slices.Equal(got.allRuns(), want) {
		t.Errorf("got the runs %v, want %v", got.allRuns(), want)
	}
}

func TestAJobWaitsAtItsTeamsMax(t *testing.T) {
	jobs := sharedTrace(t, teamWith("a", "namespaces: [a], devices: [{resource: nvidia.com/gpu, max: 8}]"), "a,,0,100,,1,8", "a,,1,100,,1,8")
	expectStarts(t, played(t, driverFor(t, jobs, defaultConfig)), []seconds{0, 100})
}

func TestPodsHaveTheirOwnersNamespaceAndLabel(t *testing.T) {
	d := driverFor(t, sharedTrace(t, "", "vision,ann,0,100,,1,8"), defaultConfig)
	must(t, d.step(0))
	if pod := d.byJob[0].running[0]; pod.Namespace != "vision" || pod.Labels[lockstepv1alpha1.UserLabel] != "ann" {
		t.Errorf("got a pod in %s with the labels %v", pod.Namespace, pod.Labels)
	}
}

func TestAJobThatTheProfileRefusesEndsTheReplay(t *testing.T) {
	config := configWith(t, "    pluginConfig:\n", `    pluginConfig:
      - name: NodeAffinity
        args:
          addedAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]
`)
	for _, allRetries := range []bool{false, true} {
		d := driverFor(t, traceOf(t, "0,100,,1,1"), config)
		d.host.allRetries = allRetries
		_, err := d.play()
		if err == nil || !strings.Contains(err.Error(), "never start") || !strings.Contains(err.Error(), "affinity") {
			t.Errorf("got error %v, want one that names the affinity", err)
		}
	}
}

func TestATeamsLimitsEndItsJobs(t *testing.T) {
	jobs := sharedTrace(t, teamWith("a", "namespaces: [a], defaultRunSeconds: 100, maxRunSeconds: 300")+teamWith("b", "namespaces: [b], maxRunSeconds: 50"),
		"a,,0,900,,1,1", "a,,0,900,200,1,1", "a,,0,900,800,1,1", "a,,0,30,,1,1", "b,,0,900,,1,1", "c,,0,900,,1,1")
	d := driverFor(t, jobs, defaultConfig)
	must(t, d.step(0))
	for i, s := range d.byJob {
		if got, want := gang.Limit(s.running[0]), time.Duration(jobs.jobs[i].longestRun())*time.Second; got != want {
			t.Errorf("the pod of job %d has the limit %v, want %v", i, got, want)
		}
	}
	want := []run{{0, 0, 100}, {1, 0, 200}, {2, 0, 300}, {3, 0, 30}, {4, 0, 50}, {5, 0, 900}}
	for _, got := range []outcome{played(t, d), playBackfill(jobs)} {
		if !slices.Equal(got.runs, want) {
			t.Errorf("%s: got the runs %v, want %v", got.policy, got.runs, want)
		}
	}
}

func TestARunAfterAnEvictionEndsAtItsTeamsLimit(t *testing.T) {
	d := driverFor(t, sharedTrace(t, teamWith("a", "namespaces: [a], maxRunSeconds: 100"), "a,,0,900,,1,8"), defaultConfig)
	d.recovery = recovery{restart: time.Minute}
	must(t, d.step(0))
	d.queue.Evictions.ForPlainPod(gang.ID{Ref: gang.Ref{Kind: "Pod", Name: "urgent"}}, d.byJob[0].running, d.now.time())
	must(t, d.step(10))
	if got, want := played(t, d).runs[0], (run{0, 10, 110}); got != want {
		t.Errorf("got the run %v, want %v", got, want)
	}
}
