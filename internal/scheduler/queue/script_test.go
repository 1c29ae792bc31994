package queue_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/loop"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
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
	*queue.Queue
	loop       *loop.Loop
	ranking    order.Ranking
	args       *configv1.LockstepArgs
	catalog    *source.Catalog
	stored     statuses
	now        time.Time
	pods       map[string]*corev1.Pod
	created    map[string]int
	generation int64
	// roomFreeAt is when a gang that does not fit is expected to start.
	roomFreeAt time.Time
}

// newScript takes the plugin's arguments in YAML.
func newScript(t *testing.T, args string) *script {
	s := &script{T: t, args: parseArgs(t, args), ranking: order.ByTurn, stored: newStatuses(), now: epoch, pods: map[string]*corev1.Pod{}, created: map[string]int{}}
	s.catalog = source.NewCatalog(s.args)
	s.restart()
	return s
}

// restart replaces the scheduler by one that has only the API server to go by.
func (s *script) restart() {
	s.loop = newLoop(s.args, s.ranking, s.stored, nil)
	s.Queue = s.loop.Queue
	for _, ref := range s.catalog.Gangs() {
		s.Gangs.Set([]gang.Change{{Gang: ref, Definition: s.catalog.Gang(ref)}}, s.now)
	}
	for _, pod := range s.pods {
		s.Pods.Set(pod, s.now)
	}
	s.Gangs.RestoreRuns(s.now)
	s.loop.TakeOver(s.now)
}

func (s *script) podGroup(name string, groupSpec spec) {
	pg := newPodGroup(name, groupSpec)
	s.generation++
	pg.Generation = s.generation
	s.Gangs.Set(s.catalog.SetPodGroup(podGroupRef(name), pg), s.now)
}

// gangGroup sets the GangGroup called x.
func (s *script) gangGroup(podGroups ...string) {
	const name = "x"
	gg := newGangGroup(name, s.now, podGroups...)
	s.generation++
	gg.Generation = s.generation
	s.Gangs.Set(s.catalog.SetGangGroup(gangGroupRef(name), gg), s.now)
}

// effects reports what is due, stores the reports, and returns all effects since the last call.
func (s *script) effects() loop.Effects {
	s.Renumber()
	s.loop.Report(s.now)
	effects := s.loop.TakeEffects(s.now)
	for _, written := range effects.Reports {
		s.stored.reports[written.Gang] = written
	}
	return effects
}

// status returns what is stored about a PodGroup, once all that is due has been.
func (s *script) status(name string) schedulingv1alpha1.SchedulerStatus {
	s.effects()
	return ptr.Deref(s.stored.reports[podGroupRef(name)].Status, schedulingv1alpha1.SchedulerStatus{})
}

func (s *script) add(group string, n int, options ...podOption) {
	for range n {
		name := fmt.Sprint(group, s.created[group])
		s.created[group]++
		s.pods[name] = newPod(name, s.now, append(options, inGroup(group))...)
		s.Pods.Set(s.pods[name], s.now)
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
	s.Pods.Set(pod, s.now)
}

func (s *script) remove(name string) {
	s.Pods.Delete(s.pods[name], s.now)
	delete(s.pods, name)
}

func (s *script) wait(d time.Duration) {
	s.loop.TellReporter(s.now)
	s.now = s.now.Add(d)
	s.Tick(s.now)
}

// begin starts the next attempt, which must be that of the named gang.
func (s *script) begin(name string) *queue.Attempt {
	s.Helper()
	t := s.Begin(s.now)
	if t == nil {
		s.Fatalf("no attempt is due, want one for %s", name)
	}
	expect(s.T, "the gang whose attempt it is", t.Gang.Name, name)
	return t
}

func (s *script) noAttempt() {
	s.Helper()
	if t := s.Begin(s.now); t != nil {
		s.Fatalf("%v has an attempt, want none", t.Gang.Ref)
	}
}

// start releases the named gang, and shows its members bound. borrows puts them in lent room.
func (s *script) start(name string, borrows bool) {
	s.Helper()
	for _, slot := range s.releaseInto(name, borrows) {
		s.edit(slot.Pod.Name, onNode(slot.Node), boundAt(s.now))
	}
}

func (s *script) releaseInto(name string, lentRoom bool) []plan.Slot {
	s.Helper()
	t := s.begin(name)
	expect(s.T, "may borrow", !lentRoom || len(t.Lent) > 0, true)
	slots := slotsOf(t, t.Root.Size())
	for i := range slots {
		slots[i].Borrowed = lentRoom
	}
	expect(s.T, "released", t.Commit(slots) && t.Release(s.now), true)
	return t.Members()
}

// slotsOf puts the needed members on nodes n0, n1 and so on. The first few are free.
func slotsOf(t *queue.Attempt, free int) (slots []plan.Slot) {
	for _, part := range t.Root.WithPlaceholdersAsMembers().Leaves() {
		for _, member := range part.Members {
			slots = append(slots, plan.Slot{Candidate: member, Node: fmt.Sprint("n", len(slots)), Free: len(slots) < free})
		}
	}
	return slots
}

// fail ends t without a fit, with one slot free if the gang may hold any. All nodes are one pool.
func (s *script) fail(t *queue.Attempt, victims ...string) {
	failure := plan.Decision{Refusal: plan.Refusal{Message: "no room", Wakeup: plan.Wakeup{RefusedBy: []string{refusedByRoom}}}}
	for _, name := range victims {
		failure.Victims = append(failure.Victims, s.pods[name])
	}
	switch {
	case len(t.Victims) > 0:
		failure.Obstacle = plan.AwaitsVictims
	case len(victims) > 0:
		failure.Action = plan.Evict
	case t.Ages && !slices.ContainsFunc(t.AllOthers(), isAgeing):
		failure.Action = plan.Hold
		failure.Ageing = &plan.Ageing{From: s.roomFreeAt, Terms: &hold.Terms{Evicts: t.Rights.ByPriority}}
	case t.Gathers:
		failure.Action = plan.Hold
	}
	if failure.Purpose() != "" {
		failure.Slots = slotsOf(t, 1)
	}
	if t.Forecast || failure.Ageing != nil {
		failure.Outlook = &plan.Outlook{Start: s.roomFreeAt}
	}
	t.Refuse(&failure, s.now)
}

// failAll fails every attempt that is due, and returns their number.
func (s *script) failAll() (n int) {
	for t := s.Begin(s.now); t != nil; t = s.Begin(s.now) {
		s.fail(t)
		n++
	}
	return n
}

// judged gives an event the same urgency for every gang.
func judged(urgency plan.Urgency) func(*plan.Wakeup) plan.Urgency {
	return func(*plan.Wakeup) plan.Urgency { return urgency }
}

func (s *script) commit(name string) *queue.Attempt {
	s.Helper()
	t := s.begin(name)
	expect(s.T, "committed", t.Commit(slotsOf(t, t.Root.Size())), true)
	return t
}

func (s *script) release(name string) {
	s.Helper()
	s.releaseInto(name, false)
}

// run creates a gang whose members are bound to n0, n1 and so on.
func (s *script) run(name string, size int, options ...podOption) {
	s.podGroup(name, spec{MinMember: int32(size)}) //nolint:gosec // Sizes are small.
	for i := range size {
		s.add(name, 1, append(options, onNode(fmt.Sprint("n", i)))...)
	}
}

func (s *script) refuse(name string) bool {
	return s.Binds.Returned(s.pods[name].UID, "refused", s.now)
}

// holds checks the whole ledger. Each hold is written as "kind member node".
func (s *script) holds(want ...string) {
	s.Helper()
	var got []string
	for _, h := range slices.Concat(slices.Collect(maps.Values(s.Holds().ByNode))...) {
		got = append(got, fmt.Sprintf("%s %s %s", h.Purpose, h.Pod.Name, h.Node()))
	}
	slices.Sort(got)
	expectAll(s.T, "holds", got, want...)
}

// told checks the notices that are due, each written as "member event/mark/node".
func (s *script) told(want ...string) {
	s.Helper()
	var got []string
	for _, n := range s.effects().Notices {
		got = append(got, fmt.Sprintf("%s %s/%s/%s", n.Pod.Name, n.Event.Reason, n.Status.Reason, n.Status.Node))
	}
	slices.Sort(got)
	expectAll(s.T, "notices", got, want...)
}

// events checks the Events that are due, each written as "object reason".
func (s *script) events(want ...string) {
	s.Helper()
	var got []string
	for _, e := range s.effects().Events {
		got = append(got, e.Regarding.Name+" "+e.Reason)
	}
	slices.Sort(got)
	expectAll(s.T, "events", got, want...)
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
