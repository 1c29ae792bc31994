package warning

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
)

const hour = time.Hour

var midnight = time.Date(2027, 1, 5, 0, 0, 0, 0, time.UTC)

// world is a watch on a clock that starts at midnight.
type world struct {
	testing.TB
	watch   *Watch
	now     time.Time
	pods    map[string]*corev1.Pod
	windows []calendar.Window
}

func newWorld(t testing.TB) *world {
	return &world{TB: t, watch: NewWatch(gangOf), now: midnight, pods: map[string]*corev1.Pod{}}
}

// gangOf puts the groups left and right in one GangGroup.
func gangOf(group gang.Ref) *gang.Definition {
	switch group.Name {
	case "missing":
		return source.Undefined(group, nil)
	case "left", "right":
		group = source.GangGroupRef(group.Namespace, "both")
	}
	return &gang.Definition{Root: &gang.Spec{Ref: group, UID: types.UID(group.Name)}, Independent: group.Name == "sweep"}
}

type option = func(*corev1.Pod)

func in(group string) option {
	return func(p *corev1.Pod) { p.Labels = map[string]string{schedulingv1alpha1.PodGroupLabel: group} }
}

func limit(length time.Duration) option {
	return func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = new(int64(length / time.Second)) }
}

func teamLimit(length time.Duration) option {
	return func(p *corev1.Pod) { *p = *gang.WithTeamLimit(p, "vision", length) }
}

func on(node string) option { return func(p *corev1.Pod) { p.Spec.NodeName = node } }

func ownedBy(kind, name string) option {
	return func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: name, UID: types.UID(name), Controller: new(true)}}
	}
}

func succeeded(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }

func deleted(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{Time: midnight} }

func outOfTime(p *corev1.Pod) {
	p.Status.Phase = corev1.PodFailed
	p.Status.Reason = "DeadlineExceeded"
}

// start starts the named pods now, on node n unless an option says otherwise.
func (w *world) start(names string, options ...option) {
	for name := range strings.FieldsSeq(names) {
		w.pods[name] = &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(w.now)},
			Spec:       corev1.PodSpec{NodeName: "n"},
			Status:     corev1.PodStatus{StartTime: &metav1.Time{Time: w.now}},
		}
	}
	w.edit(names, options...)
}

func (w *world) edit(names string, options ...option) {
	for name := range strings.FieldsSeq(names) {
		w.pods[name] = w.pods[name].DeepCopy()
		for _, option := range options {
			option(w.pods[name])
		}
		w.watch.SetPod(w.pods[name])
	}
}

// reserve adds or replaces a reservation of node n, which drains for an hour and lasts for one.
func (w *world) reserve(name string, start time.Duration, namespaces ...string) {
	w.cancel(name)
	r := &calendar.Reservation{Name: name, Start: midnight.Add(start), End: midnight.Add(start + hour), Drain: hour, Namespaces: sets.New(namespaces...)}
	w.windows = append(w.windows, calendar.Window{Reservation: r, Nodes: sets.New("n")})
	slices.SortStableFunc(w.windows, func(a, b calendar.Window) int { return a.Start.Compare(b.Start) })
}

func (w *world) cancel(name string) {
	w.windows = slices.DeleteFunc(w.windows, func(window calendar.Window) bool { return window.Name == name })
}

func (w *world) restart() {
	w.watch = NewWatch(gangOf)
	w.watch.Restore(slices.Collect(maps.Values(w.pods)), w.now)
}

// expect moves the clock to some time after midnight, and requires exactly these warnings. Each pattern matches a part of "reason for name: message".
func (w *world) expect(at time.Duration, patterns ...string) []Warning {
	w.Helper()
	w.now = midnight.Add(at)
	warnings := w.watch.Due(w.windows, w.now)
	var lines []string
	for _, warning := range warnings {
		lines = append(lines, fmt.Sprintf("%s for %s: %s", warning.Reason, warning.Regarding.Name, warning.Message))
	}
	slices.Sort(lines)
	if !slices.EqualFunc(lines, patterns, func(line, pattern string) bool { return regexp.MustCompile(pattern).MatchString(line) }) {
		w.Fatalf("at %v the warnings are %q, want %q", at, lines, patterns)
	}
	return warnings
}

func numbered(prefix string, count int) string {
	var names strings.Builder
	for i := range count {
		fmt.Fprintf(&names, "%s%d ", prefix, i)
	}
	return names.String()
}

func TestAWarningComesItsLeadBeforeTheLimit(t *testing.T) {
	for length, lead := range map[time.Duration]time.Duration{
		2 * time.Second: time.Second, 8 * time.Minute: 4 * time.Minute, 20 * time.Minute: 5 * time.Minute, 5 * hour: 30 * time.Minute, 168 * hour: hour,
	} {
		w := newWorld(t)
		w.start("a", limit(length))
		w.expect(length - lead - time.Millisecond)
		w.expect(length-lead, "RunLimitNear for a: pod a will be stopped at "+gang.Timestamp(midnight.Add(length))+", when it reaches its own limit of "+length.String())
		w.expect(length - time.Millisecond)
	}
}

func TestAGangHearsOfItsLimitOnceInEachRun(t *testing.T) {
	const near = "RunLimitNear for both: member .* of GangGroup both will be stopped .* the limit of 10h0m0s that Team vision sets"
	const ended = "EndedAtLimit for both: member .* of GangGroup both ended at the limit of 10h0m0s that Team vision sets"
	w := newWorld(t)
	w.start("a0 a1", in("left"), teamLimit(10*hour))
	w.expect(time.Second)
	w.start("b0", in("right"), teamLimit(10*hour))
	w.expect(9*hour, near)
	w.expect(9*hour + time.Minute)
	w.start("joins", in("right"), teamLimit(59*time.Minute))
	w.expect(10*hour - time.Minute)
	w.edit("a0 a1 joins", outOfTime)
	w.expect(10*hour, ended)

	// The next run begins while a member of the last is still stopping.
	w.start("a2", in("left"), teamLimit(10*hour))
	w.edit("b0", outOfTime)
	w.expect(11 * hour)
	w.expect(19*hour, near)
	w.edit("a2", outOfTime)
	w.expect(20*hour, ended)
	if left := len(w.watch.pods) + len(w.watch.runs.current) + len(w.watch.limits.waiting); left > 0 {
		t.Errorf("%d records are left", left)
	}
}

func TestASweepHearsOnce(t *testing.T) {
	w := newWorld(t)
	w.start("a", in("sweep"), limit(hour))
	w.expect(55*time.Minute, "RunLimitNear for sweep")
	w.start("b", in("sweep"), limit(hour))
	w.edit("a", outOfTime)
	w.expect(hour, "EndedAtLimit for sweep")
	w.start("c", in("sweep"), limit(hour))
	w.expect(114 * time.Minute)
	w.expect(119 * time.Minute)
	w.edit("b c", outOfTime)
	w.expect(2 * hour)
}

func TestALaunchersShortLimitDoesNotUseUpTheWarning(t *testing.T) {
	w := newWorld(t)
	w.start("launcher", in("job"), limit(time.Minute))
	w.start("worker", in("job"), limit(10*hour))
	w.expect(40*time.Second, "member launcher")
	w.edit("launcher", succeeded)
	w.expect(9*hour, "member worker")
}

func TestAWarningFollowsThePod(t *testing.T) {
	w := newWorld(t)
	w.start("done gone lowered late", limit(10*hour))
	w.start("given")
	w.start("waits", limit(hour), on(""))
	w.edit("done", succeeded)
	w.edit("gone", deleted)
	w.edit("lowered", limit(2*hour))
	w.edit("given", limit(3*hour))
	w.edit("late", func(p *corev1.Pod) { p.Status.StartTime = &metav1.Time{Time: midnight.Add(30 * time.Minute)} })
	w.expect(59 * time.Minute)
	w.expect(119*time.Minute, "for lowered")
	w.expect(179*time.Minute, "for given")
	w.expect(9 * hour)
	w.expect(9*hour+30*time.Minute, "for late")
}

func TestWorkloadsHearOnce(t *testing.T) {
	w := newWorld(t)
	w.start("a", ownedBy("Job", "plain"), limit(hour))
	w.start("b", ownedBy("Job", "plain"), limit(hour), in("missing"))
	for i := range 100 {
		w.start(fmt.Sprint("member", i), in("job"), ownedBy("Job", strconv.Itoa(i/2)), limit(hour))
	}
	controllers := map[string]int{}
	for _, warning := range w.expect(55*time.Minute, "for : pod [ab] ", "for a:", "for b:", "for job:") {
		names := sets.New[string]()
		for _, pod := range warning.WorkloadsOf {
			names.Insert(pod.OwnerReferences[0].Name)
		}
		controllers[warning.Regarding.Name] = min(len(names), maxControllers)
		if len(names) > maxControllers+1 {
			t.Errorf("%d workloads hear %q", len(names), warning.Message)
		}
	}
	if want := map[string]int{"": 1, "a": 0, "b": 0, "job": maxControllers}; !maps.Equal(controllers, want) {
		t.Errorf("the warnings are for %v workloads, want %v", controllers, want)
	}
}

func TestANewLeaderWarnsOnTheSameOccasions(t *testing.T) {
	w := newWorld(t)
	w.reserve("rack", 5*hour)
	w.start("a", in("job"), limit(10*hour))
	w.now = w.now.Add(time.Second)
	w.start("b", in("job"), limit(10*hour))
	occasions := sets.New[string]()
	again := func(at time.Duration, pattern string) {
		t.Helper()
		first := w.expect(at, pattern)[0].Occasion
		w.restart()
		if second := w.expect(at, pattern)[0].Occasion; second != first || occasions.Has(first) {
			t.Errorf("the occasions of %s are %q and then %q, after %q", pattern, first, second, sets.List(occasions))
		}
		occasions.Insert(first)
	}
	again(hour, ReasonInReservationsWay)
	again(4*hour, ReasonInReservationsWay)
	again(9*hour+time.Minute, ReasonRunLimitNear)
	w.edit("b a", outOfTime)
	again(10*hour+time.Minute, ReasonEndedAtLimit)
	w.expect(11 * hour)
	w.restart()
	w.expect(11 * hour)
}

func TestNobodyIsToldToSaveWorkAfterTheLimit(t *testing.T) {
	w := newWorld(t)
	w.start("a", limit(hour))
	w.expect(hour)
}

func TestWhoIsInAReservationsWay(t *testing.T) {
	w := newWorld(t)
	w.start("endless")
	w.start("long", limit(9*hour))
	w.start("slow", limit(8*hour), func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(30)) })
	w.start("short", limit(8*hour))
	w.start("elsewhere", on("other"))
	w.start("daemon", ownedBy("DaemonSet", "d"))
	w.start("leaving", deleted)
	w.start("invited", func(p *corev1.Pod) { p.Namespace = "secret" })
	w.expect(0)
	w.reserve("rack", 8*hour, "secret")
	for _, warning := range w.expect(0,
		"for endless: pod endless will be in the way of NodeReservation rack from 2027-01-05T08:00:00Z until 2027-01-05T09:00:00Z on node n, as it has no limit",
		"for long: .* until 2027-01-05T09:00:00Z; save", "for slow: .* until 2027-01-05T08:00:30Z; save",
	) {
		if strings.Contains(warning.Message, "secret") {
			t.Errorf("%q names another namespace", warning.Message)
		}
	}
	w.start("newcomer")
	w.expect(hour, "for newcomer")
	w.windows[0].Nodes = sets.New("other")
	w.expect(hour, "for elsewhere")
	w.reserve("later", 20*hour)
	w.expect(hour, "for endless: .* later", "for invited: .* later", "for newcomer: .* later")
}

func TestAGangHearsOfTheFirstReservationAtEachStage(t *testing.T) {
	w := newWorld(t)
	for i := range 1000 {
		w.reserve(fmt.Sprint("r", i), time.Duration(10+10*i)*hour)
	}
	w.start(numbered("a", 500), in("job"))
	w.expect(0, "for job: .* will be in the way of NodeReservation r0 ")
	w.start("joins", in("job"))
	w.reserve("r0", 10*hour, "edited")
	w.cancel("r7")
	w.expect(hour)
	w.reserve("r0", 5*hour)
	w.expect(hour, "r0 from 2027-01-05T05")
	w.expect(4*hour, "will be in the way of NodeReservation r0 ")
	w.expect(4*hour + time.Minute)
	w.expect(5*hour, " is in the way of NodeReservation r0 ")
	w.expect(6*hour, "will be in the way of NodeReservation r1 ")

	w.edit(numbered("a", 500)+"joins", succeeded)
	w.start("again", in("job"))
	w.expect(7*hour, "member again .* r1 ")
}

func TestWarningsOfAReservationArePacedAndStayTrue(t *testing.T) {
	w := newWorld(t)
	w.reserve("rack", 8*hour)
	w.expect(0)
	w.start(numbered("a", runsPerRound))
	w.start("done")
	w.start("stays leaves", in("job"))
	w.expect(0, slices.Repeat([]string{"for a"}, runsPerRound)...)
	w.edit("done leaves", succeeded)
	w.expect(0)
	w.expect(0, "member stays")
	w.expect(0)
}

// BenchmarkDue has 1,000 reservations of 20 nodes each, and 100,000 pods on 5,000 nodes.
func BenchmarkDue(b *testing.B) {
	w := newWorld(b)
	for i := range 1000 {
		w.reserve(strconv.Itoa(i), time.Duration(10+i)*hour)
		w.windows[i].Nodes = sets.New(strings.Fields(numbered(fmt.Sprint(i%250, "-"), 20))...)
	}
	for i := range 100_000 {
		w.start(strconv.Itoa(i), in(strconv.Itoa(i/100)), on(fmt.Sprint(i%250, "-", i/250%20)), limit(100*hour))
	}
	for len(w.watch.Due(w.windows, w.now)) > 0 {
		w.now = w.now.Add(time.Second)
	}
	b.Run("no change", func(b *testing.B) {
		for b.Loop() {
			w.watch.Due(w.windows, w.now)
		}
	})
	b.Run("a change of the calendar", func(b *testing.B) {
		for b.Loop() {
			w.windows[0].Nodes = w.windows[0].Nodes.Clone()
			w.watch.Due(w.windows, w.now)
		}
	})
}
