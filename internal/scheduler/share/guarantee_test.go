package share_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

func service(c *share.Charge) { c.Service = true }

func model(name string) map[string]string { return map[string]string{"model": name} }

func TestWaitersAreWithinWhileTheyFitBesideAllThatRuns(t *testing.T) {
	c := newCluster(t, 32)
	c.team("a", devices{Guaranteed: 8})
	c.run("a/surplus", 2, func(charge *share.Charge) { charge.AlwaysOver = true })
	c.wait("a/never", 9)
	c.wait("a/first", 4)
	large := c.wait("a/large", 4)
	c.wait("a/small", 1)
	c.wait("guest/job", 1)
	c.expectRuns("", "a/surplus")
	c.expectWithin("a/first")
	if got, want := c.DescribePlace(large), "it is over the guarantee: your team runs 2 of its 8 nvidia.com/gpu, and the rest is for its gangs that are ahead"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	c.note(large, share.Finding{Hopeless: true})
	c.expectWithin("a/first a/small")
}

func TestGangThatStartsWithinStaysSoAndFreedGuaranteeGoesToTheOldest(t *testing.T) {
	c := newCluster(t, 32)
	c.team("a", devices{Guaranteed: 4})
	c.run("a/first", 2)
	c.run("a/large", 4)
	c.run("a/second", 2)
	c.run("a/third", 2)
	c.run("a/fourth", 2)
	c.expectRuns("a/first a/second", "a/large a/third a/fourth")
	c.end("a/first")
	c.expectRuns("a/second a/third", "a/large a/fourth")
	c.team("a", devices{Guaranteed: 2})
	c.expectRuns("a/second", "a/third")
	c.SetTeam("a", nil)
	c.Balance(c.now)
	c.expectRuns("", "a/second")
}

func TestHigherPrioritiesAndThenServicesGetTheGuaranteeFirst(t *testing.T) {
	c := newCluster(t, 32)
	c.team("a", devices{Guaranteed: 2})
	c.run("a/first", 2)
	c.run("a/job", 2)
	c.run("a/service", 2, service)
	c.expectRuns("a/first", "a/job a/service")
	c.end("a/first")
	c.expectRuns("a/service", "a/job")
	c.wait("a/equal", 2)
	c.wait("a/high", 2, func(r *share.Request) { r.Key.Priority = 1 })
	c.expectWithin("a/high")
	c.run("a/high", 2, func(charge *share.Charge) { charge.Priority = 1 })
	c.expectRuns("a/high", "a/service a/job")
}

func TestBorrowerGetsNoGuaranteeThatItDidNotStartWith(t *testing.T) {
	c := newCluster(t, 32)
	c.team("a", devices{Guaranteed: 2})
	c.run("a/job", 2, func(charge *share.Charge) { charge.Borrowed = true })
	c.expectRuns("", "a/job")
	c.run("a/job", 2)
	c.expectRuns("a/job", "")
}

func TestNodeCountsForTheFirstEntryThatMatchesIt(t *testing.T) {
	c := newCluster(t, 32)
	c.team("a", devices{NodeSelector: model("new"), Guaranteed: 2}, devices{Guaranteed: 4})
	c.run("a/on-new", 3)
	c.run("a/on-old", 3, func(charge *share.Charge) { charge.Node = "old" })
	c.expectRuns("a/on-old", "a/on-new")
	w := c.wait("a/next", 1)
	c.expectWithin("a/next")
	pod := &corev1.Pod{Spec: corev1.PodSpec{Overhead: newNode("", 1).Status.Allocatable}}
	if refuses := w.Fence().For(pod); refuses(newNode("new", 0)) == "" || refuses(newNode("old", 0)) != "" {
		t.Error("the gang is not kept to the nodes of the entry that has room")
	}
	if w.Fence().For(&corev1.Pod{}) != nil {
		t.Error("a member without devices is kept from some node")
	}
}

func TestResourceThatNoEntryNamesIsIgnored(t *testing.T) {
	c := newCluster(t, 32)
	c.team("a", devices{Guaranteed: 2, Max: new(int32(2))})
	nics := share.Amounts{{Name: "example.com/nic", Value: 100}}
	c.wait("a/both", 0, func(r *share.Request) { r.Amounts = nics.Plus(gpus(2), 1) })
	c.wait("a/nics", 0, func(r *share.Request) { r.Amounts = nics })
	c.expectWithin("a/both")
	c.expectCeiling("", "")
}

func TestOlderTeamHasANamespaceThatTwoList(t *testing.T) {
	c := newCluster(t, 32)
	c.team("z both", devices{Guaranteed: 1})
	c.team("a both", devices{Guaranteed: 8})
	if got := c.wait("both/job", 1).Key.Guarantee; got != "z" {
		t.Errorf("the job is within the guarantee of %q", got)
	}
}

func TestCeilingAdmitsWaitersInTheirOrder(t *testing.T) {
	c := newCluster(t, 32)
	c.team("a", devices{Max: new(int32(4))})
	c.run("a/job", 2)
	c.wait("a/never", 5)
	c.wait("a/large", 3)
	c.wait("a/first", 2)
	c.wait("a/second", 1)
	c.expectCeiling("a/never a/large", "a/second")
	c.run("a/first", 2)
	c.expectCeiling("a/never a/large a/second", "")
}

func TestJobsForWhichNoNodeExistsAskForNoMoreThanTheCeiling(t *testing.T) {
	c := newCluster(t, 32)
	c.team("a", devices{Max: new(int32(2))})
	for _, job := range []string{"a/first", "a/second"} {
		c.note(c.wait(job, 2), share.Finding{Hopeless: true})
	}
	c.wait("a/fits", 2)
	c.expectCeiling("", "a/second")
}

func TestOverdueJobKeepsItsPartOfTheCeilingFromThoseThatWouldDelayIt(t *testing.T) {
	for name, tc := range map[string]struct {
		running        func(*share.Charge)
		capped, behind string
	}{
		"behind a job that ends":     {func(c *share.Charge) { c.End = epoch.Add(2 * time.Hour) }, "a/large a/long", ""},
		"behind one that has no end": {func(*share.Charge) {}, "a/large a/short a/long", ""},
		"behind a service":           {service, "a/large", ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 32)
			c.team("a", devices{Max: new(int32(4))})
			c.run("a/job", 2, tc.running)
			large := c.wait("a/large", 4, limit(time.Minute))
			c.wait("a/short", 1, limit(time.Hour))
			c.wait("a/long", 1, limit(3*time.Hour))
			c.expectCeiling("a/large", "")
			c.note(large, share.Finding{Overdue: true, AtCeiling: true})
			c.expectCeiling(tc.capped, tc.behind)
		})
	}
}

func TestHeldRoomCanBeTakenPastALoweredCeiling(t *testing.T) {
	c := newCluster(t, 32)
	c.team("a", devices{Max: new(int32(1))})
	c.run("a/job", 2, func(charge *share.Charge) { charge.Awaits = true })
	c.wait("a/job", 2)
	c.wait("a/other", 1)
	c.expectCeiling("a/other", "")
}

func TestRunStaysWithinWhileRoomIsHeldOnANodeThatIsLost(t *testing.T) {
	c := newCluster(t, 32)
	c.team("a", devices{NodeSelector: model("new"), Guaranteed: 2})
	c.run("a/job", 2)
	c.SetNode("new", nil)
	c.run("a/job", 2, func(charge *share.Charge) { charge.Awaits = true })
	c.expectRuns("a/job", "")
}

func TestReplacementIsWithinOnlyIfItsGangWillBeSoAsAWhole(t *testing.T) {
	replaces := func(r *share.Request) { r.Key.Standing = order.PartlyBound }
	c := newCluster(t, 32)
	c.team("a", devices{Guaranteed: 6})
	c.run("a/whole", 2)
	c.run("a/over", 5)
	c.run("a/broken", 2)
	c.expectRuns("a/whole a/broken", "a/over")
	c.wait("a/broken", 2, replaces)
	c.expectWithin("a/broken")
	c.wait("a/broken", 3, replaces)
	c.expectWithin("")
}

func TestGuaranteeOfOneResourceSheltersNoneThatAnotherTeamOwns(t *testing.T) {
	c := newCluster(t, 32)
	c.team("a", devices{Resource: "example.com/nic", Guaranteed: 2})
	both := share.Amounts{{Name: "example.com/nic", Value: 1}}.Plus(gpus(8), 1)
	c.run("a/job", 0, func(charge *share.Charge) { charge.Amounts = both })
	c.wait("a/next", 0, func(r *share.Request) { r.Amounts = both })
	c.expectRuns("a/job", "")
	c.expectWithin("a/next")
	c.team("b", devices{Guaranteed: 32})
	c.expectRuns("", "a/job")
	c.expectWithin("")
}

func TestJobThatCouldNeverBeWithinBesideItsTeamsServicesIsSkipped(t *testing.T) {
	c := newCluster(t, 32)
	c.team("a", devices{Guaranteed: 16})
	c.run("a/service", 1, service)
	c.wait("a/whole", 16)
	c.wait("a/next", 4)
	c.expectWithin("a/next")
}

func TestCeilingIsNotKeptForEverBehindJobsThatDoNotEnd(t *testing.T) {
	c := newCluster(t, 32)
	c.team("a", devices{Max: new(int32(4))})
	c.run("a/endless", 1)
	c.run("a/slow", 1)
	c.note(c.wait("a/large", 4), share.Finding{Overdue: true, AtCeiling: true})
	c.wait("a/small", 1)
	for _, patience := range []time.Duration{time.Hour, 2 * time.Hour} {
		c.expectCeiling("a/large a/small", "")
		began := c.now
		c.now = c.NextDeadline()
		c.Balance(c.now)
		c.expectCeiling("a/large", "")
		if waited := c.now.Sub(began).Round(time.Minute); waited != patience {
			t.Errorf("the ceiling was kept for %s, want %s", waited, patience)
		}
		c.end("a/slow")
	}
}

func TestPlaceholdersDevicesCountUnderTheExtendedResourceOfTheirClass(t *testing.T) {
	c := newCluster(t, 32)
	c.Book = share.New(share.Config{ResourceOfClass: func(string) corev1.ResourceName { return gpu }})
	c.SetNode("new", newNode("new", 16))
	c.team("a", devices{Guaranteed: 2, Max: new(int32(3))})
	byClass := share.Amounts{{Name: "deviceclass.resource.kubernetes.io/gpu.example.com", Value: 3}}
	placeholder := &corev1.Pod{Spec: corev1.PodSpec{Overhead: corev1.ResourceList{byClass[0].Name: resource.MustParse("3")}}}
	c.wait("a/set", 1, func(r *share.Request) { r.Amounts = r.Amounts.Plus(c.RequestedBy(placeholder), 1) })
	c.expectWithin("")
	c.expectCeiling("a/set", "")
	c.run("a/set", 0, func(charge *share.Charge) { charge.Amounts = byClass })
	c.wait("a/next", 1)
	c.expectCeiling("a/next", "")

	// A pod that asks by the class is counted under both names, and has its devices once.
	c.run("a/set", 0, func(charge *share.Charge) {
		charge.Amounts = share.Amounts{{Name: byClass[0].Name, Value: 2}}.Plus(gpus(2), 1)
	})
	c.expectCeiling("", "")
}
