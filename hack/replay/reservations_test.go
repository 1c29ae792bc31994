package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	reservationHead = "---\napiVersion: lockstep-scheduler.io/v1alpha1\nkind: NodeReservation\n"
	firstNode       = "nodeSelector: {matchLabels: {kubernetes.io/hostname: node-00000}}"
)

// reservationWith returns a document for a NodeReservation with the given fields in its spec.
func reservationWith(spec string) string {
	return fmt.Sprintf("%smetadata: {name: work}\nspec: {%s}\n", reservationHead, spec)
}

// window returns a document for a NodeReservation whose times are Unix times.
func window(name string, announced, start, end int64, spec string) string {
	at := func(s int64) string { return dateText(time.Unix(s, 0)) }
	return fmt.Sprintf("%smetadata: {name: %s, creationTimestamp: %s}\nspec: {start: %s, end: %s, %s}\n", reservationHead, name, at(announced), at(start), at(end), spec)
}

// reservingOptions returns the options for a trace on two nodes, with reservations.
func reservingOptions(t *testing.T, manifests string, rows ...string) options {
	t.Helper()
	o := optionsFor(t)
	o.cluster = twoNodes
	o.reservations = filepath.Join(t.TempDir(), "reservations.yaml")
	must(t, os.WriteFile(o.reservations, []byte(manifests), 0o600))
	must(t, os.WriteFile(o.trace, []byte(header+strings.Join(rows, "\n")), 0o600))
	return o
}

// startsAround returns when the jobs start with the reservations, and with cordons in their place.
func startsAround(t *testing.T, manifests string, rows ...string) (reserved, cordoned []seconds) {
	t.Helper()
	o := reservingOptions(t, manifests, rows...)
	jobs, err := o.load()
	must(t, err)
	must(t, o.loadManifests(&jobs))
	reserving := driverFor(t, jobs, defaultConfig)
	must(t, reserving.reserveAll(jobs))
	cordoning := driverFor(t, jobs, defaultConfig)
	cordoning.cordonAll(jobs)
	return startsOf(played(t, reserving)), startsOf(played(t, cordoning))
}

func TestStartsAroundReservations(t *testing.T) {
	const every = "nodeSelector: {}"
	for name, test := range map[string]struct {
		manifests          string
		rows               []string
		reserved, cordoned []seconds
	}{
		"only a job that ends in time starts": {
			window("a", 0, 1000, 2000, every), []string{"0,10,5000,1,8", "1,10,100,1,8"}, []seconds{2000, 1}, []seconds{2000, 2000},
		},
		"nothing is known before the announcement": {
			window("a", 5, 1000, 2000, every), []string{"0,10,5000,1,8", "5,10,5000,1,8"}, []seconds{0, 2000}, []seconds{0, 2000},
		},
		"the cordon comes the longest limit before the start": {
			window("a", 0, 1000, 2000, every), []string{"0,10,300,1,8", "699,10,100,1,8", "700,10,100,1,8", "950,10,100,1,8"},
			[]seconds{0, 699, 700, 2000}, []seconds{0, 699, 2000, 2000},
		},
		"without a limit it comes at the announcement": {
			window("a", 1, 1000, 2000, every+", drainSeconds: 100"), []string{"0,10,,1,8", "20,10,,1,8", "900,10,,1,8"},
			[]seconds{0, 20, 2000}, []seconds{0, 2000, 2000},
		},
		"overlapping windows end with the last, days later": {
			window("a", 0, 10, 2000, every) + window("b", 0, 20, 900000, firstNode), []string{"0,10,5000,2,8"}, []seconds{900000}, []seconds{900000},
		},
		"a namespace's reservation is no cordon": {
			window("a", 0, 0, 2000, every+", namespaces: [default]"), []string{"0,10,5000,2,8"}, []seconds{0}, []seconds{0},
		},
	} {
		reserved, cordoned := startsAround(t, test.manifests, test.rows...)
		if !slices.Equal(reserved, test.reserved) || !slices.Equal(cordoned, test.cordoned) {
			t.Errorf("%s: got the starts %v and %v, want %v and %v", name, reserved, cordoned, test.reserved, test.cordoned)
		}
	}
}

func TestTheReportOnAWindow(t *testing.T) {
	// The first job runs through the window on half of a node. The second ends in time, and the third does not.
	o := reservingOptions(t, window("old", 0, 1, 2, firstNode)+window("work", 103600, 118000, 121600, "nodeSelector: {}")+teamOwning("a", 8),
		"100000,36000,36000,1,4", "103600,3600,7200,1,8", "110800,10800,10800,1,8")
	expectLines(t, o, "First submission: 1970-01-02T03:46:40Z", `outside the time of the trace: ["old"]`,
		"Reservation work: 2 of the nodes from day 0.21 for 1.0 hours, announced on day 0.04; the cordon is from day 0.04",
		"Before work lockstep cordon no window", "on its nodes 40 48 24", "on all nodes 40 48 24", "from before 1 1 1", "since announced 0 0 1")
}

func TestIdleTimeCountsTheSelectedNodes(t *testing.T) {
	o := reservingOptions(t, window("work", 0, 7200, 9000, "nodeSelector: {matchLabels: {replay/quarter: q2}}"), "0,3600,9000,1,8")
	expectLines(t, o, "on its nodes 16 16", "on all nodes 24 24 24")
}

func TestStartPutsTheTraceOnTheCalendar(t *testing.T) {
	o := reservingOptions(t, reservationWith(firstNode+", start: 2027-01-02T14:00:00+02:00"), "500,200000,,1,1")
	o.start = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	expectLines(t, o, "1 of the nodes from day 1.50, announced on day 0.00")
}

func TestBadReservations(t *testing.T) {
	const start = "start: 1970-01-01T00:01:00Z"
	selecting := func(selector string) string { return reservationWith(start + ", nodeSelector: " + selector) }
	good := firstNode + ", " + start
	for _, test := range []struct{ text, want string }{
		{teamOwning("a", 8), "no object of the kind NodeReservation"},
		{reservationWith(good) + reservationWith(good), "document 2: the NodeReservation \"work\": an earlier NodeReservation has the same name"},
		{reservationWith(start), "spec.nodeSelector is missing; write {} for every node"},
		{reservationWith(firstNode), "spec.start is missing"},
		{reservationWith(good + ", end: 1970-01-01T00:01:00Z"), "spec.end is 1970-01-01T00:01:00Z, and must be after start"},
		{reservationWith(good + ", end: 2027-01-05 08:00"), `"2027-01-05 08:00" must be a date and a time with its zone`},
		{reservationWith(good + ", until: 1"), `unknown field "spec.until"`},
		{reservationWith(good + ", drainSeconds: -1"), "spec.drainSeconds is -1"},
		{reservationWith(good + ", namespaces: [A]"), `spec.namespaces[0]: "A" must be`},
		{selecting("{rack: r7}"), `unknown field "spec.nodeSelector.rack"`},
		{selecting("{matchExpressions: [{key: a, operator: in, values: [b]}]}"), "spec.nodeSelector.matchExpressions[0].operator"},
		{selecting("{matchLabels: {rack: r7}}"), "selects none of the replay's nodes, the first of which has the labels kubernetes.io/hostname=node-00000,replay/quarter=q1"},
		{reservationWith(firstNode + ", start: " + exampleTime), "give the time of the first submission with -start"},
		{reservationWith(good), "never start although the cluster is empty; the first has 2 pods of 8 GPUs: it waits for NodeReservation work from 1970-01-01T00:01:00Z"},
	} {
		err := replay(t.Context(), reservingOptions(t, test.text, "0,100,100,2,8"), &strings.Builder{})
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q: got error %v, want %q", test.text, err, test.want)
		}
	}
}
