package clearance

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
)

var midnight = time.Date(2027, 1, 5, 0, 0, 0, 0, time.UTC)

func at(hour int) time.Time { return midnight.Add(time.Duration(hour) * time.Hour) }

// window drains from 6:00, and lasts from 8:00 until 12:00.
func window(name string, nodes ...string) calendar.Window {
	return calendar.Window{
		Reservation: &calendar.Reservation{Name: name, Generation: 1, Start: at(8), End: at(12), Drain: 2 * time.Hour},
		Nodes:       sets.New(nodes...),
	}
}

// pod has started at midnight. A limit of 0 hours is none.
func pod(namespace, node string, hours int64, edits ...func(*corev1.Pod)) *corev1.Pod {
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, UID: types.UID(fmt.Sprint(namespace, "/", node, "/", hours)), CreationTimestamp: metav1.NewTime(midnight)},
		Spec:       corev1.PodSpec{NodeName: node},
		Status:     corev1.PodStatus{StartTime: &metav1.Time{Time: midnight}},
	}
	if hours > 0 {
		p.Spec.ActiveDeadlineSeconds = new(hours * 3600)
	}
	for _, edit := range edits {
		edit(p)
	}
	return p
}

func ownedBy(kind string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Controller: new(true)}} }
}

func TestStatus(t *testing.T) {
	const (
		allClear = "Upcoming 2/2 now: all nodes are clear"
		inTime   = ": all nodes will be clear by the start"
	)
	succeeded := func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }
	deleted := func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{Time: at(2)} }
	slow := func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(30)) }
	withClaim := func(p *corev1.Pod) { p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} }
	unstarted := func(p *corev1.Pod) { p.Status.StartTime = nil }
	for name, c := range map[string]struct {
		// versions are shown in order.
		versions []*corev1.Pod
		hour     int
		want     string
	}{
		"no pods":                  {nil, 1, allClear},
		"pods elsewhere":           {[]*corev1.Pod{pod("x", "c", 0), pod("x", "", 0)}, 1, allClear},
		"pods that come with them": {[]*corev1.Pod{pod("x", "a", 0, ownedBy("DaemonSet")), pod("x", "b", 0, ownedBy("Node"))}, 1, allClear},
		"a DaemonSet with devices": {[]*corev1.Pod{pod("x", "a", 3, ownedBy("DaemonSet"), withClaim)}, 1, "Upcoming 1/2 2027-01-05T03:00:00Z" + inTime},
		"a pod that has ended":     {[]*corev1.Pod{pod("x", "a", 0), pod("x", "a", 0, succeeded)}, 1, allClear},
		"its own namespace":        {[]*corev1.Pod{pod("own", "a", 0)}, 1, allClear},
		"its own and another":      {[]*corev1.Pod{pod("own", "a", 0), pod("x", "a", 3), pod("x", "a", 4)}, 1, "Upcoming 1/2 2027-01-05T04:00:00Z" + inTime},
		"an end at the start":      {[]*corev1.Pod{pod("x", "a", 7), pod("x", "b", 8)}, 6, "Draining 0/2 2027-01-05T08:00:00Z" + inTime},
		"a deletion":               {[]*corev1.Pod{pod("x", "a", 0), pod("x", "a", 0, deleted)}, 1, "Upcoming 1/2 2027-01-05T02:00:00Z" + inTime},
		"a pod yet to start":       {[]*corev1.Pod{pod("x", "a", 3, unstarted)}, 1, "Upcoming 1/2 2027-01-05T03:00:00Z" + inTime},
		"a grace period": {[]*corev1.Pod{pod("x", "a", 8, slow)}, 1,
			"Upcoming 1/2 2027-01-05T08:00:30Z: 1 of 2 nodes will not be clear by the start: 1 with pods whose limit ends after the start"},
		"no limit": {[]*corev1.Pod{pod("x", "a", 0), pod("x", "a", 9), pod("x", "b", 9)}, 1,
			"Upcoming 0/2 unknown: 2 of 2 nodes will not be clear by the start: 1 with pods that have no limit, 1 with pods whose limit ends after the start"},
		"a stuck pod": {[]*corev1.Pod{pod("x", "a", 0, deleted), pod("x", "a", 7)}, 3,
			"Upcoming 1/2 unknown: 1 of 2 nodes will not be clear by the start: 1 with pods that should have ended by now"},
		"a pod that is stopping at the start": {[]*corev1.Pod{pod("x", "a", 8)}, 8, "Active 1/2 2027-01-05T08:00:00Z: pods still run on 1 of 2 nodes"},
		"after the start":                     {[]*corev1.Pod{pod("x", "a", 0)}, 9, "Active 1/2 unknown: pods still run on 1 of 2 nodes: 1 with pods that have no limit"},
		"after the end":                       {[]*corev1.Pod{pod("x", "a", 13)}, 12, "Ended 1/2 : it ended at 2027-01-05T12:00:00Z, and does nothing"},
	} {
		t.Run(name, func(t *testing.T) {
			w := window("r", "a", "b")
			w.Namespaces = sets.New("own")
			nodes := NewNodes()
			for _, version := range c.versions {
				nodes.SetPod(version)
				nodes.StatusOf(w, at(0))
			}
			s := nodes.StatusOf(w, at(c.hour))
			if got := fmt.Sprintf("%s %d/%d %s: %s", s.Phase, s.ClearNodes, s.Nodes, s.AllClear, s.Message); got != c.want {
				t.Errorf("got  %q\nwant %q", got, c.want)
			}
			if column, err := time.Parse(time.RFC3339, s.AllClear); (err == nil) != (s.AllClearTime != nil) || (err == nil && !column.Equal(s.AllClearTime.Time)) {
				t.Errorf("allClearTime is %v, and the column says %q", s.AllClearTime, s.AllClear)
			}
			for _, version := range c.versions {
				nodes.DeletePod(version)
			}
			if len(nodes.busy) > 0 {
				t.Errorf("%d nodes are left without pods", len(nodes.busy))
			}
		})
	}
}

func TestASelectorThatMatchesNoNodeShowsUntilTheEnd(t *testing.T) {
	for hour, want := range map[int]lockstepv1alpha1.ReservationPhase{1: "NoNodes", 9: "NoNodes", 12: "Ended"} {
		if got := NewNodes().StatusOf(window("r"), at(hour)); got.Phase != want || got.Message == "" {
			t.Errorf("at %d:00 the status is %+v, want %s and a message", hour, got, want)
		}
	}
}

// server stores what the rounds write.
type server struct {
	rounds  Rounds
	nodes   *Nodes
	windows []calendar.Window
	objects map[string]*lockstepv1alpha1.NodeReservation
	// refuses holds the names of those whose writes fail.
	refuses sets.Set[string]
}

func newServer(reservations int, nodes ...string) *server {
	s := &server{nodes: NewNodes(), objects: map[string]*lockstepv1alpha1.NodeReservation{}, refuses: sets.New[string]()}
	for i := range reservations {
		s.add(window(strconv.Itoa(i), nodes...))
	}
	return s
}

func (s *server) add(w calendar.Window) {
	s.windows = append(s.windows, w)
	s.objects[w.Name] = &lockstepv1alpha1.NodeReservation{ObjectMeta: metav1.ObjectMeta{Name: w.Name, Generation: w.Generation}}
}

func (s *server) round(hour int) (written []string) {
	for _, object := range s.rounds.Next(s.nodes, s.windows, func(name string) *lockstepv1alpha1.NodeReservation { return s.objects[name] }, at(hour)) {
		written = append(written, object.Name)
		if !s.refuses.Has(object.Name) {
			s.objects[object.Name] = object
		}
	}
	return written
}

func TestOnlyChangesAreWrittenAndAnEndIsFinal(t *testing.T) {
	s := newServer(1, "a")
	for _, step := range []struct {
		name         string
		change       func()
		hour, writes int
	}{
		{"its creation", func() {}, 1, 1},
		{"an hour", func() {}, 2, 0},
		{"a pod", func() { s.nodes.SetPod(pod("x", "a", 7)) }, 2, 1},
		{"a shorter pod", func() { s.nodes.SetPod(pod("x", "a", 3)) }, 2, 0},
		{"its end", func() {}, 12, 1},
		{"a node", func() { s.windows[0].Nodes.Insert("b") }, 13, 0},
		{"an edit that the calendar has yet to see", func() { s.objects["0"].Generation++ }, 13, 0},
		{"that edit", func() { s.windows[0].Generation++ }, 13, 1},
		{"its deletion", func() { delete(s.objects, "0") }, 13, 0},
	} {
		step.change()
		if written := s.round(step.hour); len(written) != step.writes {
			t.Errorf("%s causes %d writes, want %d", step.name, len(written), step.writes)
		}
	}
}

func TestRoundsAreBoundedPutNewSpecsFirstAndStarveNobody(t *testing.T) {
	const count = 200
	s := newServer(count, "a")
	for range count / perRound.writes {
		s.round(1)
	}
	// As many again are new, and stay so.
	for i := range count {
		s.add(window(fmt.Sprint("refused-", i), "a"))
		s.refuses.Insert(fmt.Sprint("refused-", i))
	}
	unwritten := sets.KeySet(s.objects)
	for i := range count / (perRound.writes - forNewSpecs.writes) * 2 {
		// Every round has something new to say about each.
		s.nodes.SetPod(pod("x", "a", int64(2+i)))
		written := s.round(1)
		if len(written) != perRound.writes || !s.refuses.HasAll(written[:forNewSpecs.writes]...) {
			t.Fatalf("round %d writes %v", i, written)
		}
		unwritten.Delete(written...)
	}
	if len(unwritten) > 0 {
		t.Errorf("never written: %v", sets.List(unwritten))
	}
	s.add(window("newest", "a"))
	if written := s.round(1); written[0] != "newest" {
		t.Errorf("a new reservation comes after %s", written[0])
	}
}

func numbered(count int) (names []string) {
	for i := range count {
		names = append(names, strconv.Itoa(i))
	}
	return names
}

func TestARoundLooksAtABoundedNumberOfNodes(t *testing.T) {
	s := newServer(6, numbered(perRound.nodes/4)...)
	if first, second := s.round(1), s.round(1); len(first)+len(second) != 6 || len(first) > 5 {
		t.Errorf("two rounds write %v and %v", first, second)
	}
}

// BenchmarkRound has 1,000 reservations, and 100,000 pods on 5,000 nodes.
func BenchmarkRound(b *testing.B) {
	for _, size := range []int{20, 5000} {
		b.Run(fmt.Sprint(size, " nodes each"), func(b *testing.B) {
			names := numbered(5000)
			s := newServer(0)
			racks := slices.Collect(slices.Chunk(names, size))
			for i := range 1000 {
				s.add(window(strconv.Itoa(i), racks[i%len(racks)]...))
			}
			for i := range 100_000 {
				s.nodes.SetPod(pod("x", names[i%5000], int64(2+i/5000)))
			}
			for slices.ContainsFunc(slices.Collect(maps.Values(s.objects)), func(r *lockstepv1alpha1.NodeReservation) bool { return r.Status.Phase == "" }) {
				s.round(1)
			}
			for b.Loop() {
				s.round(1)
			}
		})
	}
}
