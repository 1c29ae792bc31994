package main

import (
	"strings"
	"testing"
)

// expectText looks for lines in a report, whatever their spacing.
func expectText(t *testing.T, report string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(strings.Join(strings.Fields(report), " "), line) {
			t.Errorf("%q is missing from\n%s", line, report)
		}
	}
}

// outcomeWith returns an outcome in which the jobs have waited so many hours.
func outcomeWith(jobs trace, hours ...seconds) outcome {
	o := outcome{policy: "some"}
	for i, j := range jobs.jobs {
		start := j.submit + hours[i]*hour
		o.runs = append(o.runs, run{job: i, start: start, end: start + j.runTime()})
	}
	return o
}

func TestLightUsersCountAlikeHoweverManyJobsTheyHave(t *testing.T) {
	jobs := sharedTrace(t, "", "a,ann,0,10,,1,1", "a,ann,0,10,,1,1", "b,ann,0,30,,1,1", "a,bob,0,10,,1,8")
	expectText(t, describeOutcomes(jobs, []outcome{outcomeWith(jobs, 1, 3, 8, 100)}), "light users (2 of 3) 5.000")
}

func TestAJobIsWithinItsGuaranteeBesideWhatItsTeamRunsOrHasWaiting(t *testing.T) {
	// The first job still waits when the second comes, and ends just as the fourth comes.
	jobs := sharedTrace(t, teamOwning("a", 8), "a,,0,3600,,1,4", "a,,10,0,,1,8", "b,,10,10,,1,1", "a,,36000,10,,1,8")
	got := waitsWithinGuarantee(jobs, outcomeWith(jobs, 9, 1, 2, 3))
	if len(got) != 2 || got[0] != 3 || got[1] != 9 {
		t.Errorf("got the waits %v, want 3 and 9", got)
	}
}

func TestTeamsAreComparedWithNodesOfTheirOwn(t *testing.T) {
	// Alone, the second job of a would wait an hour. The guarantee of b comes to no whole node.
	teamsYAML := teamOwning("a", 8) + teamOwning("b", 7) + teamWith("c", "devices: [{resource: amd.com/gpu, guaranteed: 8}]")
	jobs := sharedTrace(t, teamsYAML, "a,,0,3600,,1,8", "a,,0,3600,,1,8", "b,,0,10,,1,1", "x,,0,10,,1,1")
	expectText(t, describeOutcomes(jobs, []outcome{outcomeWith(jobs, 1, 3, 4, 5)}),
		"Teams: 3, which are guaranteed 15 of the 16 GPUs", "Namespaces in no Team: 1, such as x", `["c: amd.com/gpu"]`, "99th percentile 4.000",
		"a (8) 2.000 b (7) 4.000 c (0) - in no Team 5.000", "own nodes, in hours some a 1.500 b - c -")
}

func TestWorkThatIsDoneTwiceIsLostAndCountsAsWaiting(t *testing.T) {
	jobs := traceOf(t, "0,7200,,1,8", "0,7200,,1,2")
	// The first job has saved one of the hour and a half for which it ran.
	o := outcome{runs: []run{{0, 2 * hour, 3 * hour}, {1, 0, 2 * hour}}, evicted: []run{{0, 0, 90 * minute}}}
	expectText(t, describeOutcomes(jobs, []outcome{o}), "worst 1.000", "runs cut short 1", "work lost, in percent 20.000")
	if got := queueLength(jobs, o, 0, float64(2*hour)); got != 0.25 {
		t.Errorf("%g jobs wait on average, want 0.25", got)
	}
}
