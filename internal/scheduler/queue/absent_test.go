package queue_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

func sized(n int) podOption { return withRequests(cpus(n)) }

// awaiting starts the first of three members on n0. The placeholders ask for two CPUs.
func awaiting(t *testing.T) *script {
	s := newScript(t, "{maxHoldSeconds: 100}")
	s.podGroup("a", spec{MinMember: 3, Placeholder: &schedulingv1alpha1.Placeholder{Resources: cpus(2)}})
	s.noAttempt()
	s.add("a", 1)
	s.release("a")
	s.holds("placeholder a-placeholder n1", "placeholder a-placeholder n2")
	s.noAttempt()
	s.effects()
	return s
}

// join releases the next member into n1, and leaves the last placeholder on n2.
func (s *script) join(options ...podOption) {
	s.Helper()
	s.add("a", 1, options...)
	t := s.begin("a")
	slots := slotsOf(t, 2)
	slots[0].Node = "n1"
	slots[1].Node = "n2"
	expect(s.T, "released", t.Commit(slots) && t.Release(s.now), true)
}

func TestMemberThatComesDoesNotExtendThePlaceholdersTime(t *testing.T) {
	s := awaiting(t)
	s.wait(99 * time.Second)
	s.join(sized(2))
	s.holds("placeholder a-placeholder n2")
	s.wait(time.Second)
	s.holds()
}

func TestMemberWakesOthersOnlyIfItIsSmallerThanItsPlaceholder(t *testing.T) {
	for size, freed := range map[int]bool{1: true, 2: false} {
		s := awaiting(t)
		s.join(sized(size))
		expect(t, "room is announced", s.effects().Freed != nil, freed)
	}
}

func TestPlaceholdersEndWithTheirGang(t *testing.T) {
	s := awaiting(t)
	s.edit("a0", onNode("n0"), succeeded)
	s.holds()
}

func TestGroupThatIsResumedIsANewGangAlsoIfItsStopWasNotSeen(t *testing.T) {
	s := awaiting(t)
	next := s.catalog.PodGroup(podGroupRef("a")).Spec
	next.Workload = &schedulingv1alpha1.Workload{Kind: "Job", Name: "a"}
	s.podGroup("a", next)
	s.holds("placeholder a-placeholder n1", "placeholder a-placeholder n2")
	s.wait(time.Second)
	next.Workload = &schedulingv1alpha1.Workload{Kind: "Job", Name: "a", ResumeTime: &metav1.Time{Time: s.now}}
	s.podGroup("a", next)
	s.holds()
}

func TestGroupThatLosesItsResumeTimeIsTheSameGang(t *testing.T) {
	s := newScript(t, "{maxHoldSeconds: 100}")
	next := spec{MinMember: 3, Placeholder: &schedulingv1alpha1.Placeholder{Resources: cpus(2)}}
	s.podGroup("a", next)
	s.wait(time.Second)
	next.Workload = &schedulingv1alpha1.Workload{Kind: "Job", Name: "a", ResumeTime: &metav1.Time{Time: s.now}}
	s.podGroup("a", next)
	s.add("a", 1)
	s.release("a")
	next.Workload = nil
	s.podGroup("a", next)
	s.holds("placeholder a-placeholder n1", "placeholder a-placeholder n2")
}

func TestPlaceholdersEndWithTheHoldOfAFailedBind(t *testing.T) {
	s := awaiting(t)
	s.refuse("a0")
	s.wait(50 * time.Second)
	s.release("a")
	s.refuse("a0")
	s.wait(50 * time.Second)
	s.holds()
}

func TestPlaceholdersArePlannedAgainIfTheirRoomMayBeGone(t *testing.T) {
	arrives := func(options ...podOption) func(*script) {
		return func(s *script) { s.Pods.Set(newPod("other", s.now, append(options, onNode("n1"))...), s.now) }
	}
	for name, event := range map[string]func(*script){
		"a higher priority": arrives(priority(1)),
		"another scheduler": arrives(foreign),
		"a node changes":    func(s *script) { s.Nodes.Shrunk(s.now) },
		"a new leader":      func(s *script) { s.edit("a0", onNode("n0")); s.restart() },
		"during an attempt": func(s *script) {
			s.Nodes.Shrunk(s.now)
			attempt := s.commit("a")
			arrives(foreign)(s)
			attempt.Release(s.now)
		},
		"a bind seems to fail during one": func(s *script) {
			s.Nodes.Shrunk(s.now)
			attempt := s.begin("a")
			s.refuse("a0")
			s.edit("a0", onNode("n0"))
			attempt.Requeue(s.now)
			s.wait(time.Second)
		},
		"a node changes during one": func(s *script) {
			s.Nodes.Shrunk(s.now)
			attempt := s.commit("a")
			s.Nodes.Shrunk(s.now)
			attempt.Release(s.now)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := awaiting(t)
			event(s)
			attempt := s.commit("a")
			expect(t, "placeholders", attempt.Root.Size(), 2)
			expect(t, "members", len(attempt.Members()), 0)
			expect(t, "released", attempt.Release(s.now), true)
			s.noAttempt()
		})
	}
	s := awaiting(t)
	arrives()(s)
	s.noAttempt()
}

// releaseWithUnused releases the gang a, and leaves so many CPUs of its minResources on n1.
func (s *script) releaseWithUnused(n int) {
	s.Helper()
	t := s.begin("a")
	unused := plan.Candidate{Pod: gang.Requesting(cpus(n), namespace, "", "n1", 0), HeldAs: hold.MinResources}
	expect(s.T, "released", t.Commit(append(slotsOf(t, 1), plan.Slot{Candidate: unused, Node: "n1"})) && t.Release(s.now), true)
}

func TestMembersUseUpUnusedMinResourcesWhichEndWithTheTimeout(t *testing.T) {
	s := newScript(t, "{}")
	s.podGroup("a", spec{MinMember: 1, MinResources: cpus(4)})
	s.add("a", 1, sized(1))
	s.releaseWithUnused(3)
	s.edit("a0", onNode("n0"))
	s.wait(30 * time.Second)
	s.add("a", 1, sized(2))
	s.start("a", false)
	s.wait(29 * time.Second)
	s.effects()
	s.restart()
	expect(t, "holds", len(s.Holds().ByNode["n1"]), 1)
	expect(t, "CPUs held", sizeOf(s.Holds().ByNode["n1"][0].Pod), 1)
	s.wait(time.Second)
	s.holds()
}

func TestUnusedMinResourcesEndWhenAGangThatNeverRanHasToEvict(t *testing.T) {
	s := newScript(t, "{}")
	s.run("v", 1)
	s.podGroup("a", spec{MinMember: 1, MinResources: cpus(4)})
	s.add("a", 1, sized(1), priority(1))
	s.releaseWithUnused(3)
	s.refuse("a0")
	s.wait(time.Second)
	s.fail(s.begin("a"), "v0")
	s.holds("preemption a0 n0")
}

func TestPlaceholdersLetNoSurplusMemberPassAnAgeingGang(t *testing.T) {
	s := newScript(t, "{reserveAfterSeconds: 0}")
	s.job("a", 1)
	s.podGroup("b", spec{MinMember: 1, Placeholder: &schedulingv1alpha1.Placeholder{Resources: cpus(1)}})
	s.gangGroup("a", "b")
	s.start("x", false)
	s.job("c", 2)
	s.fail(s.begin("c"))
	s.add("a", 1)
	s.holds("ageing c0 n0", "ageing c1 n1", "placeholder b-placeholder n1")
	expect(t, "holds in its way", len(s.begin("x").Others), 3)
}

func TestPlaceholdersAreWatchedAgainAfterABindWhoseReplyWasLost(t *testing.T) {
	s := awaiting(t)
	s.refuse("a0")
	s.edit("a0", onNode("n0"))
	s.wait(time.Second)
	expect(t, "placeholders are planned again", s.begin("a").Root.Size(), 2)
}
