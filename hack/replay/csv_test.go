package main

import (
	"slices"
	"strings"
	"testing"
)

const header = "submit,duration,limit,pods,gpus\n"

var twoNodes = cluster{nodes: 2, gpusPerNode: 8}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// traceOf parses rows that are in the order of the header, for two nodes.
func traceOf(t *testing.T, rows ...string) trace {
	t.Helper()
	parsed, err := parseTrace([]byte(header+strings.Join(rows, "\n")), twoNodes)
	must(t, err)
	return parsed
}

// sharedTrace is like traceOf, with a namespace and a user at the start of each row, and with the Teams in a YAML text.
func sharedTrace(t *testing.T, teamsYAML string, rows ...string) trace {
	t.Helper()
	parsed, err := parseTrace([]byte("namespace,user,"+header+strings.Join(rows, "\n")), twoNodes)
	must(t, err)
	if teamsYAML != "" {
		ts, err := parseTeams([]byte(teamsYAML))
		must(t, err)
		parsed.setTeams(ts)
	}
	return parsed
}

func TestWaysToWriteOneTrace(t *testing.T) {
	nobody := owner{namespace: "default"}
	want := []job{{submit: 0, duration: 100, limit: 200, pods: 2, gpus: 8, owner: nobody}, {submit: 30, duration: 50, pods: 1, gpus: 1, owner: nobody}}
	for name, text := range map[string]string{
		"plain":           header + "0,100,200,2,8\n30,50,,1,1\n",
		"spreadsheet":     "\ufeff\"Submit\",DURATION,Limit,Pods,GPUs\r\n0,100,200,2,8\r\n30,50,,1,1",
		"CR":              "submit,duration,limit,pods,gpus\r0,100,200,2,8\r30,50,,1,1\r",
		"CR, last unused": "submit,duration,limit,pods,gpus,note\r0,100,200,2,8,a\r30,50,,1,1,b\r",
		"mixed line ends": "submit,duration,limit,pods,gpus,note\n0,100,200,2,8,\"a\rb\"\r30,50,,1,1,b\r\n",
		"other order":     "gpus,pods,limit,duration,submit\n8,2,200,100,0\n1,1,,50,30\n",
		"empty rows":      "\n,,,,\n" + header + "0,100,200,2,8\n\n  \n,,\n30,50,,1,1\n,,,,\n",
		"spaces":          "submit, duration , limit, pods, gpus\n0, \"100\", 200 , 2, 8\n30, 50, , 1, 1\n",
		"unsorted":        header + "30,50,,1,1\n0,100,200,2,8\n",
		"Unix times":      header + "1700000000,100,200,2,8\n1700000030,50,,1,1\n",
		"fractions":       header + "0.2,99.7,2e2,2.0,8\n30.4,50,,1,1\n",
		"empty names":     "namespace,user," + header + ",,0,100,200,2,8\n,,30,50,,1,1\n",
		"further columns": "note,submit,duration,limit,pods,gpus,,\n\"Doe, J\",0,100,200,2,8,,\nx,30,50,,1,1,,\n",
	} {
		got, err := parseTrace([]byte(text), twoNodes)
		if err != nil || !slices.Equal(got.jobs, want) {
			t.Errorf("%s: got %v and error %v, want %v", name, got.jobs, err, want)
		}
	}
}

func TestAMisspeltLimitColumnIsPointedOut(t *testing.T) {
	got, err := parseTrace([]byte("submit,duration,limits,pods,gpus\n0,100,50,1,1\n"), twoNodes)
	must(t, err)
	if text := describe(got); !strings.Contains(text, "0 with a limit") || !strings.Contains(text, `Columns not used: ["limits"]`) {
		t.Errorf("got %q", text)
	}
}

func TestOwnersAreReadAndATeamColumnIsNot(t *testing.T) {
	got, err := parseTrace([]byte("Team,User,Namespace,"+header+"vision, ann ,vision-dev,0,100,,1,1\n"), twoNodes)
	must(t, err)
	if want := (owner{namespace: "vision-dev", user: "ann"}); got.jobs[0].owner != want {
		t.Errorf("got %+v, want %+v", got.jobs[0].owner, want)
	}
	if text := describe(got); !strings.Contains(text, `Columns not used: ["team"]`) {
		t.Errorf("got %q", text)
	}
}

func TestBadTraces(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{"", "the file is empty"},
		{header + ",,,,\n", "no jobs"},
		{"submit,duration,pods\n0,1,1\n", `line 1: the header "submit,duration,pods" has no column "gpus"`},
		{"0,100,200,2,8\n", `has no column "submit"`},
		{"submit,duration,pods,gpus,Pods\n", "line 1, column 5 (pods): column 3 has the same name"},
		{"submit;duration;pods;gpus\n0;1;1;1\n", "separated by semicolons"},
		{"\"submit\";\"duration\"\n", "not semicolons"},
		{"submit\tduration\tpods\tgpus\n", "separated by tabs"},
		{"submit,duration,pods,gpus\r0,1,1,1\r0,x,1,1\r", "line 3, column 2"},
		{"submit,duration,pods,gpus\r\n0,1,1,1\r\n0,x,1,1\r\n", "line 3, column 2"},
		{"\xff\xfes\x00u\x00", "UTF-16"},
		{header + "0,1,1,1,1\n\n0,NaN,1,1,1\n", `line 4, column 2 (duration): "NaN" must be a plain number of seconds`},
		{header + "-1,1,1,1,1\n", `line 2, column 1 (submit): "-1"`},
		{header + "1700000000000,1,1,1,1\n", "column 1 (submit)"},
		{header + "0,1e999,1,1,1\n", "column 2 (duration)"},
		{header + "0,,1,1,1\n", "column 2 (duration)"},
		{header + "0,\"1,000\",1,1,1\n", `"1,000" must be a plain number`},
		{header + "0,1,0,1,1\n", "or empty for none"},
		{header + "0,1,1,1.5,1\n", `column 4 (pods): "1.5" must be a whole number`},
		{header + "0,1,1,1,0\n", "column 5 (gpus)"},
		{header + "0,1,1,1\n", "line 2: the row has 4 columns and the header has 5"},
		{header + "0,1\"0,1,1,1\n", "line 2, column 4"},
		{header + "0,1,1,1,9\n", "column 5 (gpus): the job can never start"},
		{"namespace," + header + "Vision,0,1,1,1,1\n", `line 2, column 1 (namespace): "Vision" must be the name of a namespace`},
		{"user,User," + header, "column 2 (user): column 1 has the same name"},
		// The cluster has the 15 GPUs, but no node takes two such pods.
		{header + "0,1,1,3,5\n", "column 4 (pods): the job can never start"},
	} {
		_, err := parseTrace([]byte(test.text), twoNodes)
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q: got error %v, want %q", test.text, err, test.want)
		}
	}
}
