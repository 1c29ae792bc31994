package gang_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

type (
	spec   = schedulingv1alpha1.PodGroupSpec
	policy = schedulingv1alpha1.Policy
)

func newPodGroup(name string, s spec) *schedulingv1alpha1.PodGroup {
	return &schedulingv1alpha1.PodGroup{ObjectMeta: newMeta(name, epoch), Spec: s}
}

func newGangGroup(name string, created time.Time, podGroups ...string) *lockstepv1alpha1.GangGroup {
	gg := &lockstepv1alpha1.GangGroup{ObjectMeta: newMeta(name, created)}
	for _, podGroup := range podGroups {
		gg.Spec.PodGroups = append(gg.Spec.PodGroups, lockstepv1alpha1.PodGroupReference{Name: podGroup})
	}
	return gg
}

// script plays the scheduler by hand. The members of PodGroup a are a0, a1 and so on.
type script struct {
	*testing.T
	*gang.State
	now        time.Time
	pods       map[string]*corev1.Pod
	created    map[string]int
	generation int64
}

// newScript takes the plugin's arguments in YAML.
func newScript(t *testing.T, args string) *script {
	return &script{
		T: t, State: gang.NewState(parseArgs(t, args), schedulers, 1), now: epoch,
		pods: map[string]*corev1.Pod{}, created: map[string]int{},
	}
}

func (s *script) podGroup(name string, groupSpec spec) {
	pg := newPodGroup(name, groupSpec)
	s.generation++
	pg.Generation = s.generation
	s.SetPodGroup(named(name), pg, s.now)
}

// gangGroup sets the GangGroup called x.
func (s *script) gangGroup(podGroups ...string) {
	const name = "x"
	gg := newGangGroup(name, s.now, podGroups...)
	s.generation++
	gg.Generation = s.generation
	s.SetGangGroup(named(name), gg, s.now)
}

func (s *script) add(group string, n int, options ...podOption) {
	for range n {
		name := fmt.Sprint(group, s.created[group])
		s.created[group]++
		s.pods[name] = newPod(name, s.now, append(options, inGroup(group))...)
		s.SetPod(s.pods[name], s.now)
	}
}

// job creates a PodGroup and the members that it needs.
func (s *script) job(name string, size int, options ...podOption) {
	s.podGroup(name, spec{MinMember: int32(size)}) //nolint:gosec // Sizes are small.
	s.add(name, size, options...)
}

func (s *script) edit(name string, options ...podOption) {
	pod := s.pods[name].DeepCopy()
	for _, option := range options {
		option(pod)
	}
	s.pods[name] = pod
	s.SetPod(pod, s.now)
}

func (s *script) remove(name string) { s.DeletePod(s.pods[name], s.now) }

func (s *script) wait(d time.Duration) {
	s.now = s.now.Add(d)
	s.Tick(s.now)
}

// turn begins the next turn, which must be that of the named gang.
func (s *script) turn(name string) *gang.Turn {
	s.Helper()
	t := s.Next(s.now)
	if t == nil {
		s.Fatalf("no turn is due, want one for %s", name)
	}
	expect(s.T, "the gang whose turn it is", t.Gang.Name, name)
	return t
}

func (s *script) noTurn() {
	s.Helper()
	if t := s.Next(s.now); t != nil {
		s.Fatalf("%v has a turn, want none", t.Gang)
	}
}

// slotsOf puts the needed members on nodes n0, n1 and so on. The first few are free.
func slotsOf(t *gang.Turn, free int) (slots []gang.Slot) {
	for _, part := range t.Parts {
		for _, member := range part.Needed {
			slots = append(slots, gang.Slot{Candidate: member, Node: fmt.Sprint("n", len(slots)), Free: len(slots) < free})
		}
	}
	return slots
}

// miss ends t without a fit, with one slot free if the gang may hold any.
func (s *script) miss(t *gang.Turn, victims ...string) {
	miss := gang.Miss{Message: "no room", Blockers: []string{blockerRoom}, Members: []*corev1.Pod{t.Parts[0].Needed[0].Pod}}
	for _, name := range victims {
		miss.Victims = append(miss.Victims, s.pods[name])
	}
	if miss.Awaits = len(t.Victims) > 0; !miss.Awaits && (t.Reserve != "" || len(victims) > 0) {
		miss.Slots = slotsOf(t, 1)
	}
	s.Missed(t, miss, s.now)
}

// judged gives an event the same urgency for every gang.
func judged(urgency gang.Urgency) func(gang.Key, []*corev1.Pod) gang.Urgency {
	return func(gang.Key, []*corev1.Pod) gang.Urgency { return urgency }
}

func (s *script) commit(name string) *gang.Turn {
	s.Helper()
	t := s.turn(name)
	expect(s.T, "committed", s.Commit(t, slotsOf(t, t.Need())), true)
	return t
}

func (s *script) release(name string) {
	s.Helper()
	expect(s.T, "released", s.Release(s.commit(name), s.now), true)
}

// run creates a gang whose members are bound to n0, n1 and so on.
func (s *script) run(name string, size int, options ...podOption) {
	s.podGroup(name, spec{MinMember: int32(size)}) //nolint:gosec // Sizes are small.
	for i := range size {
		s.add(name, 1, append(options, onNode(fmt.Sprint("n", i)))...)
	}
}

func (s *script) refuse(name string) bool { return s.Returned(s.pods[name].UID, "refused", s.now) }

// holds checks the whole ledger. Each hold is written as "kind member node".
func (s *script) holds(want ...string) {
	s.Helper()
	var got []string
	for _, h := range slices.Concat(slices.Collect(maps.Values(s.Ledger()))...) {
		got = append(got, fmt.Sprintf("%s %s %s", h.Kind, h.Pod.Name, h.Node()))
	}
	slices.Sort(got)
	expectAll(s.T, "holds", got, want...)
}

// told checks the notices that are due, each written as "member event/mark/node".
func (s *script) told(want ...string) {
	s.Helper()
	var got []string
	for _, n := range s.Notices(s.now) {
		got = append(got, fmt.Sprintf("%s %s/%s/%s", n.Pod.Name, n.Event.Reason, n.Mark.Reason, n.Mark.Node))
	}
	slices.Sort(got)
	expectAll(s.T, "notices", got, want...)
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func expectAll[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
