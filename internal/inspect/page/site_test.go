package page

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/cluster"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/page/pagetest"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

var noon = time.Date(2027, 1, 5, 12, 0, 0, 0, time.UTC)

// testSite has a clock that only the test moves.
type testSite struct {
	*site
	t      testing.TB
	source *pagetest.Source
	now    time.Time
}

func newTestSite(t testing.TB, objects *view.Objects) *testSite {
	s := &testSite{t: t, source: pagetest.NewSource(objects), now: noon}
	s.site = newSite(newSnapshots(t.Context(), s.source, Options{}, func() time.Time { return s.now }))
	return s
}

// ask is for a tab that shows a version, or none.
func (s *testSite) ask(path, version string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodGet, "/"+path, nil)
	request.Header.Set(versionHeader, version)
	answer := httptest.NewRecorder()
	s.ServeHTTP(answer, request)
	return answer
}

func (s *testSite) html(path string) string {
	s.t.Helper()
	answer := s.ask(path, "")
	// The template writes the second where it refuses a value.
	if answer.Code != http.StatusOK || strings.Contains(answer.Body.String(), "ZgotmplZ") {
		s.t.Fatalf("%s: %d %s", path, answer.Code, answer.Body)
	}
	return answer.Body.String()
}

var tags = regexp.MustCompile(`<[^>]*>`)

func (s *testSite) text(path string) string {
	s.t.Helper()
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(s.html(path), " "))), " ")
}

// shows takes a pattern for the text of each path.
func (s *testSite) shows(patterns map[string]string) {
	s.t.Helper()
	for path, pattern := range patterns {
		if text := s.text(path); !regexp.MustCompile(pattern).MatchString(text) {
			s.t.Errorf("/%s lacks %q: %.3000s", path, pattern, text)
		}
	}
}

func TestViewsOfABusyCluster(t *testing.T) {
	newTestSite(t, pagetest.Busy(noon)).shows(map[string]string{
		"":                           `512 nvidia.com/gpu on 64 nodes 413 in use 12 of them borrowed 28 held .* 20 reserved .* 8 unschedulable .* 43 free 4 whole nodes`,
		"line":                       `Active 26 Running 20 Waiting 6 Stopped 12 .* job/depth .* over guarantee .* Waiting #1 64 gpu 3h10m 1d starts by 14:25 holds room`,
		"line?q=ANA+pytorch":         `Active 2 Running 1 Waiting 1 Stopped 0`,
		"line?team=speech":           `Active 6 Running 5 Waiting 1`,
		"line?namespace=gone":        `gone .* No job in this state matches`,
		"line?state=stopped":         `job/depth-v1 .* Failed .* ago 7h EndedAtLimit`,
		"line?state=x&page=-3":       `jobset/pretrain-70b`,
		"job?uid=uid-video-pretrain": `Waiting 01:00 1h 02:00 5h 96 gpu Reclaimed for job/reward-model in language`,
		"job?uid=gone":               `No such job`,
		"teams":                      `vision Over guarantee .* 130 in use 96 guaranteed 256 max 40 over 128 waiting`,
		"racks?resource=none":        `rack-7 16 free .* Maintenance from 18:00 rack-8 .* Reserved until 22:00`,
		"racks?q=quick-eval":         `speech 8 .* rack-5 0 free gpu-35 *$`,
		"racks?rack=rack-9":          `No node matches`,
		"node?name=gpu-46":           `State Down Rack rack-6`,
		"node?name=gone":             `You see no node of this name`,
		"timeline?range=1h":          `11:15 11:30 11:45 12:00 .* now Reservation 8 nodes .* job/reward-model-v1 [^/]*$`,
		"timeline?q=long-context":    `firmware .* waited for 3h10m starts by 14:25 .* then runs for at most 1d`,
	})
}

func TestEmptyViewsSayWhy(t *testing.T) {
	s := newTestSite(t, &view.Objects{})
	s.shows(map[string]string{
		"":         `There are no totals.* The cluster has no nodes.* The line is empty.* No maintenance`,
		"line":     `Nothing runs or waits`,
		"teams":    `No Team owns devices`,
		"timeline": `No job has waited or run`,
	})
	s = newTestSite(t, &view.Objects{Nodes: []*view.Node{{Name: "10.0.0.1", State: view.NodeDown}, {Name: "cpu-0.example.com"}}})
	s.shows(map[string]string{"racks": `down or cordoned .* All nodes 10.0.0.1 cpu-0 No node has .* --rack-label`, "node?name=10.0.0.1": `No devices .* State Down`})
}

func TestNoMapBeforeTheNodesAreRead(t *testing.T) {
	s := newTestSite(t, pagetest.Busy(noon))
	s.source.Change(func(state *cluster.State) { state.NodesRead = false })
	s.shows(map[string]string{"": `413 in use .* Reading the nodes`, "racks": `Reading the nodes`, "node?name=gpu-00": `Reading the nodes`})
}

func TestNamesStayText(t *testing.T) {
	const (
		odd   = "\"'><odd a=b>&amp;\x1b\u0085\u202e"
		shown = "\"'><odd a=b>&amp;\ufffd\ufffd\ufffd"
	)
	objects := pagetest.Busy(noon)
	for _, group := range objects.PodGroups {
		group.Spec.Workload.Part = odd
		group.Status.Runs[0].User = odd
		group.Status.Runs[0].Message = odd
		for i := range group.Status.Conditions {
			group.Status.Conditions[i].Message = odd
		}
	}
	objects.Teams[0].Name = odd
	objects.Teams[0].Status.Conditions = []metav1.Condition{{Status: metav1.ConditionTrue, Message: odd}}
	objects.Nodes[0].Name = odd
	objects.Overview.Status.Reservations[0].Name = odd
	s := newTestSite(t, objects)
	escaped := url.QueryEscape(odd)
	for _, path := range []string{
		"", "line?team=" + escaped, "job?uid=uid-long-context", "teams", "racks?owner=" + escaped, "racks?q=" + escaped, "node?name=" + escaped, "timeline",
	} {
		if document := s.html(path); strings.Contains(document, "<odd") || strings.ContainsAny(document, "\x1b\u0085\u202e") {
			t.Errorf("/%s has a name as it was: %s", path, document)
		}
		if !strings.Contains(s.text(path), shown) {
			t.Errorf("/%s does not show the name: %s", path, s.text(path))
		}
	}
}

func TestTabsShareASnapshotThatIsMadeOnDemand(t *testing.T) {
	s := newTestSite(t, pagetest.Busy(noon))
	change := func() { s.source.Change(func(*cluster.State) {}) }
	expect := func(when, version string, code, reads int) {
		t.Helper()
		if got := s.ask("line", version).Code; got != code || s.source.Reads() != reads {
			t.Fatalf("%s: got %d after %d reads, want %d after %d", when, got, s.source.Reads(), code, reads)
		}
	}
	expect("at first", "", http.StatusOK, 1)
	expect("for another tab", "", http.StatusOK, 1)
	change()
	expect("right after a change", "1", http.StatusNoContent, 1)
	s.now = s.now.Add(time.Second)
	expect("a second after it", "1", http.StatusOK, 2)
	s.now = s.now.Add(5 * time.Second)
	expect("without a change", "2", http.StatusNoContent, 2)
	s.now = s.now.Add(longestUse)
	expect("once the times are old", "2", http.StatusOK, 3)

	s.snapshots.last.cost = 300 * time.Millisecond
	change()
	s.now = s.now.Add(2 * time.Second)
	expect("soon after a costly one", "3", http.StatusNoContent, 3)
	s.now = s.now.Add(time.Second)
	expect("at ten times its cost", "3", http.StatusOK, 4)
}

func TestOwnersKeepTheirColours(t *testing.T) {
	// owning gives each namespace a running pod, the first the largest.
	owning := func(namespaces ...string) *view.Cluster {
		objects := &view.Objects{}
		for i, namespace := range namespaces {
			objects.PlainPods = append(objects.PlainPods, &view.Pod{Namespace: namespace, Node: "n", Devices: view.DeviceCounts{"gpu": int64(99 - i)}})
		}
		return view.New(objects, noon)
	}
	var colours palette
	for _, step := range []struct{ active, want string }{
		{"b a", "map[a:c2 b:c1]"},
		{"c a", "map[a:c2 b:c1 c:c3]"},
		{"d e f g h i a b c", "map[a:c2 b:c1 c:c3 d:c4 e:c5 f:c6 g:c7]"},
		{"d e f g h i a c", "map[a:c2 c:c3 d:c4 e:c5 f:c6 g:c7 h:c1]"},
	} {
		colours = colours.next(owning(strings.Fields(step.active)...))
		if got := fmt.Sprint(colours); got != step.want {
			t.Fatalf("with %s the colours are %s, want %s", step.active, got, step.want)
		}
	}
}

var largeViews = []string{"", "line", "teams", "racks", "timeline", "job?uid=uid-train-7"}

func TestViewsOfALargeClusterStayLight(t *testing.T) {
	for _, nodesPerRack := range []int{1, 8, 5000} {
		s := newTestSite(t, pagetest.Large(noon, nodesPerRack))
		for _, path := range append(largeViews, "racks?rack=rack-1") {
			document := s.html(path)
			if elements := strings.Count(document, "<") - strings.Count(document, "</"); len(document) > 500<<10 || elements > 6000 {
				t.Errorf("with racks of %d, /%s has %d bytes and %d elements", nodesPerRack, path, len(document), elements)
			}
		}
		if nodesPerRack == 5000 {
			s.shows(map[string]string{"racks?rack=rack-1&page=99": `gpu-4999 .*4,865–5,000 of 5,000`, "line?page=2": `101–200 of 10,000`, "racks": `\d+ more .* Each tile is a node`})
		}
	}
}

// BenchmarkLargeCluster measures a view after a change, which takes a new snapshot.
func BenchmarkLargeCluster(b *testing.B) {
	s := newTestSite(b, pagetest.Large(noon, 8))
	for _, path := range largeViews {
		b.Run("/"+path, func(b *testing.B) {
			size := 0
			for b.Loop() {
				s.now = s.now.Add(longestUse)
				size = s.ask(path, "").Body.Len()
			}
			b.ReportMetric(float64(size)/1024, "KiB")
		})
	}
}
