package cli

import (
	"encoding/csv"
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

const gpu = "nvidia.com/gpu"

var now = time.Date(2027, 1, 5, 12, 0, 0, 0, time.UTC)

// clusterWith has one gang, which has run once and waits again. text is wherever a tenant can put any.
func clusterWith(namespace, text string) *view.Cluster {
	at := func(hours time.Duration) *metav1.Time { return &metav1.Time{Time: now.Add(hours * time.Hour)} }
	devices := view.DeviceCounts{gpu: 100_000, text: 8}
	pg := &schedulingv1alpha1.PodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "group", UID: "group"}}
	pg.Spec.Workload = &schedulingv1alpha1.Workload{Kind: text, Name: text, Part: text}
	pg.Status.Phase = schedulingv1alpha1.PhasePending
	pg.Status.QueuePosition = 9000
	pg.Status.ExpectedStartTime = at(1000)
	pg.Status.Conditions = []metav1.Condition{{Type: schedulingv1alpha1.ConditionScheduled, Status: metav1.ConditionFalse, Reason: "WaitingForGangGroup", Message: text}}
	pg.Status.Scheduler = &schedulingv1alpha1.SchedulerStatus{HeldNodes: []schedulingv1alpha1.HeldNode{{Name: namespace, Devices: devices}}}
	pg.Status.Runs = []schedulingv1alpha1.Run{
		{QueuedTime: *at(-900), StartTime: at(-800), EndTime: at(-700), Members: 4, MembersWithDevices: 4, Devices: devices, User: text, Reason: "Failed", Message: text},
		{QueuedTime: *at(-700), Members: 4, Devices: devices, LimitSeconds: 1 << 62},
	}
	team := &lockstepv1alpha1.Team{ObjectMeta: metav1.ObjectMeta{Name: namespace}, Spec: lockstepv1alpha1.TeamSpec{Namespaces: []string{namespace}}}
	overview := &lockstepv1alpha1.Overview{Status: lockstepv1alpha1.OverviewStatus{Devices: []lockstepv1alpha1.DeviceTotals{{Resource: gpu, Total: 8}}}}
	node := &view.Node{Name: namespace, Labels: map[string]string{"rack": namespace}, State: view.NodeReady, Capacity: devices, Allocatable: devices}
	return view.New(&view.Objects{
		Overview: overview, PodGroups: []*schedulingv1alpha1.PodGroup{pg}, Teams: []*lockstepv1alpha1.Team{team}, Nodes: []*view.Node{node},
	}, now)
}

// printouts returns what each command prints in a format.
func printouts(t rapid.TB, c *view.Cluster, f format) map[string]string {
	commands := map[string]func(*output) error{
		"status":  func(o *output) error { return printStatus(c, o) },
		"queue":   func(o *output) error { return printQueue(c, o) },
		"teams":   func(o *output) error { return printTeams(c, o) },
		"nodes":   func(o *output) error { return printNodes(c, o, mapFlags{}) },
		"history": func(o *output) error { return printHistory(c, o, "") },
		"why":     func(o *output) error { return printAnswers(answersFor(c, match{jobs: c.Jobs}), o) },
	}
	printed := map[string]string{}
	for name, command := range commands {
		o := &output{format: f, allNamespaces: true}
		if err := command(o); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		printed[name] = o.body.String() + o.notes.String()
	}
	return printed
}

func TestTablesFitWhateverTheNames(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		namespace := strings.Repeat("n", rapid.IntRange(1, 63).Draw(t, "namespace"))
		text := strings.Repeat("x", rapid.IntRange(1, 253).Draw(t, "text"))
		for command, printed := range printouts(t, clusterWith(namespace, text), formatDefault) {
			for line := range strings.Lines(printed) {
				// A sentence does not break a name.
				if command != "why" && utf8.RuneCountInString(line) > lineWidth+1 {
					t.Fatalf("%s prints:\n%s", command, line)
				}
			}
		}
	})
}

const hostile = "=cmd|'/c calc'!A1\x1b[2J\a\r\nfake\trow\u009b31m\u202eevil\x7f\"<b>"

func TestTenantsTextCannotActOnATerminal(t *testing.T) {
	plain := printouts(t, clusterWith("vision", "plain"), formatWide)
	for _, f := range []format{formatDefault, formatWide, formatJSON, formatYAML} {
		for command, printed := range printouts(t, clusterWith("vision", hostile), f) {
			isTable := f == formatDefault || f == formatWide
			hasControls := strings.ContainsFunc(printed, func(r rune) bool { return r != '\n' && unicode.IsControl(r) })
			if hasControls || isTable && strings.Contains(printed, "\u202e") {
				t.Errorf("%s -o %q prints %q", command, f, printed)
			}
			if f == formatWide && command != "why" && strings.Count(printed, "\n") != strings.Count(plain[command], "\n") {
				t.Errorf("%s has gained rows:\n%s", command, printed)
			}
		}
	}
}

func TestJSONAndYAMLKeepTheText(t *testing.T) {
	c := clusterWith("vision", hostile)
	var fromJSON, fromYAML struct{ Items []view.Job }
	if err := json.Unmarshal([]byte(printouts(t, c, formatJSON)["queue"]), &fromJSON); err != nil || fromJSON.Items[0].Message != hostile {
		t.Errorf("JSON gives %+v (%v)", fromJSON, err)
	}
	if err := yaml.Unmarshal([]byte(printouts(t, c, formatYAML)["queue"]), &fromYAML); err != nil || fromYAML.Items[0].Message != hostile {
		t.Errorf("YAML gives %+v (%v)", fromYAML, err)
	}
}

func TestTraceHasNoFormula(t *testing.T) {
	o := &output{format: formatCSV, allNamespaces: true}
	if err := printHistory(clusterWith("vision", hostile), o, ""); err != nil {
		t.Fatal(err)
	}
	records, err := csv.NewReader(&o.body).ReadAll()
	if err != nil || len(records) != 2 {
		t.Fatalf("got %q (%v)", records, err)
	}
	if got, want := strings.Join(records[1][1:6], ","), "360000,,4,25000,vision"; got != want {
		t.Errorf("the run is %s, want %s", got, want)
	}
	for _, cell := range records[1][6:8] {
		if !strings.HasPrefix(cell, "'=cmd") || strings.ContainsAny(cell, "\x1b\r\n") {
			t.Errorf("a cell is %q", cell)
		}
	}
}

func TestClippedOutputFitsTheScreen(t *testing.T) {
	o := &output{}
	o.body.WriteString("header\n1\n2\n3\n4\n5\n")
	o.clip(5)
	if got, want := o.body.String()+o.notes.String(), "header\n1\n2\n3 more lines do not fit.\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestListLosesWholeNames(t *testing.T) {
	for width, want := range map[int]string{40: "vision 40, language 8, speech 4", 25: "vision 40, language 8 +1", 20: "vision 40 +2", 9: "vis…40 +2"} {
		if got := shortenList("vision 40, language 8, speech 4", width); got != want {
			t.Errorf("in %d columns: got %q, want %q", width, got, want)
		}
	}
}
