package placement

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// epoch is when the pods of these tests start, and their plans are made.
var epoch = time.Now().Truncate(time.Second)

func endsIn(minutes int) podOption {
	return func(pod *corev1.Pod) {
		pod.Spec.ActiveDeadlineSeconds = new(int64(minutes * 60))
		pod.Status.StartTime = &metav1.Time{Time: epoch}
	}
}

func ownedBy(kind string) podOption {
	return func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Controller: new(true)}}
	}
}

func stuck(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{Time: epoch.Add(-time.Hour)} }

func selecting(inRack string) podOption {
	return func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{rack: inRack} }
}

func aged(members ...[]plan.Candidate) *plan.Request {
	request := needs(members...)
	request.Ages = true
	request.Now = epoch
	return request
}

// holdsOf returns the holds that the queue makes of a failure.
func holdsOf(failure *plan.Decision) (holds []*hold.Hold) {
	for _, slot := range failure.Slots {
		h := &hold.Hold{
			Owner: gang.ID{Ref: gang.Ref{Name: "holder"}}, Purpose: failure.Purpose(), Pod: gang.Assigned(slot.Pod, slot.Node), Shape: slot.Shape,
			Key: order.Key{Priority: gang.Priority(slot.Pod), Since: epoch}, Until: epoch.Add(24 * time.Hour),
			Awaited: awaitedOn(failure, slot.Node),
		}
		if failure.Ageing != nil {
			h.From = failure.Ageing.From
			h.Terms = failure.Ageing.Terms
		}
		holds = append(holds, h)
	}
	return holds
}

// awaitedOn returns the pods on a node that a gang waits for, if it ages.
func awaitedOn(failure *plan.Decision, node string) []types.UID {
	if failure.Ageing == nil {
		return nil
	}
	return failure.Ageing.Awaited[node]
}

// behind puts request after the gang that failed.
func behind(failure *plan.Decision, request *plan.Request) *plan.Request {
	request.Key.Since = epoch.Add(time.Second)
	request.Now = epoch
	request.Pledge = hold.PledgeOf(request.Root.Leaves()[0].Members[0].Pod, epoch)
	request.Others, request.Lent = hold.Set{Ranking: order.ByTurn, ByNode: hold.GroupByNode(holdsOf(failure))}.Against(request.Claimant)
	return request
}

// outlook describes a failure's outlook, as in "30m0s after a-1".
func outlook(failure *plan.Decision) string {
	start := "unknown"
	if !failure.Outlook.Start.IsZero() {
		start = failure.Outlook.Start.Sub(epoch).String()
	}
	var sets []string
	for _, ref := range failure.Outlook.BlockedBy {
		sets = append(sets, rackOf(ref.Name))
	}
	return start + " after " + strings.Join(sets, ", ")
}

func TestAnAgeingGangHoldsWhatIsFreeFirst(t *testing.T) {
	for name, tc := range map[string]struct {
		// first, second and third run on a-0, a-1 and a-2, with 8, 4 and 1 GPUs. The gang needs two whole nodes.
		first, second, third []podOption
		slots, outlook       string
	}{
		"by their ends":                     {[]podOption{endsIn(10)}, []podOption{endsIn(20)}, []podOption{endsIn(30)}, "a-0:1 a-1:1", "20m0s after second, first"},
		"by their sizes if no end is known": {nil, nil, nil, "a-1:1 a-2:1", "unknown after second, third"},
		"a known end before an unknown one": {[]podOption{endsIn(10)}, nil, nil, "a-0:1 a-2:1", "unknown after third, first"},
		"not a service":                     {nil, nil, []podOption{ownedBy("ReplicaSet")}, "a-0:1 a-1:1", "unknown after first, second"},
		"not a stuck pod":                   {nil, nil, []podOption{stuck}, "a-0:1 a-1:1", "unknown after first, second"},
		"a StatefulSet's pod that has an end": {
			[]podOption{endsIn(30)}, []podOption{endsIn(10)}, []podOption{ownedBy("StatefulSet"), endsIn(20)}, "a-1:1 a-2:1", "20m0s after third, second",
		},
		"a service that it may preempt": {
			[]podOption{endsIn(10)}, []podOption{endsIn(20)}, []podOption{ownedBy("ReplicaSet"), priority(-1)}, "a-0:1 a-2:1", "10m0s after first, third",
		},
		"nothing if it would need a service's room": {nil, []podOption{ownedBy("StatefulSet")}, []podOption{ownedBy("ReplicaSet")}, "", "unknown after third"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.addNodes("a", 8, 8, 8)
			c.run("first", 8, on("a-0"), tc.first...)
			c.run("second", 4, on("a-1"), tc.second...)
			c.run("third", 1, on("a-2"), tc.third...)
			request := aged(c.members("job", 2, 8))
			request.Rights.SomeAreLower = true
			_, failure := c.decide(request)
			expect(t, "slots", byNode(failure.Slots), tc.slots)
			expect(t, "outlook", outlook(failure), tc.outlook)
			expect(t, "victims", bySet(failure.Victims), "")
			if says := strings.Contains(failure.Message, "only if a service"); says != (tc.slots == "") {
				t.Errorf("the message is %q", failure.Message)
			}
		})
	}
}

func TestAnAgeingGangWaitsForTheFewestJobsWhoseEndsAreUnknown(t *testing.T) {
	for name, tc := range map[string]struct {
		// One job has all of a-0. Three pods of one GPU run on a-1, and so many of them are the minimum of a gang.
		minimum int
		options []podOption
		slots   string
	}{
		"one large job before three small ones": {slots: "a-0:1"},
		"a gang is one job":                     {minimum: 3, slots: "a-1:1"},
		"a sweep is a job for each pod":         {minimum: 1, slots: "a-0:1"},
		"any number of known ends go first":     {options: []podOption{endsIn(30)}, slots: "a-1:1"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.addNodes("a", 8, 8)
			c.run("large", 8, on("a-0"))
			small := c.run("small", 1, on("a-1", "a-1", "a-1"), tc.options...)
			if tc.minimum > 0 {
				c.gang(tc.minimum, small)
			}
			_, failure := c.decide(aged(c.members("job", 1, 8)))
			expect(t, "slots", byNode(failure.Slots), tc.slots)
		})
	}
}

func TestAHoldLeavesWhatTheAwaitedPodsGiveBack(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 8)
	awaited := c.run("other", 4, on("a-0"))[0]
	_, holder := c.decide(aged(c.members("job", 1, 6)))
	fitting := func() string {
		slots, _ := c.decide(behind(holder, surplusOf(plan.Part{Members: c.members("small", 8, 1)})))
		return byNode(slots)
	}
	expect(t, "slots while the pod runs", fitting(), "a-0:2")
	c.delete(awaited)
	expect(t, "slots once it has gone", fitting(), "a-0:2")
}

func TestRoomThatAHolderAwaitsIsNotPreemptedForAnother(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 8)
	c.run("other", 8, on("a-0"))
	polite := aged(c.members("job", 1, 8, high))
	polite.Rights.Preempts = false
	polite.Rights.SomeAreLower = false
	_, holder := c.decide(polite)
	_, failure := c.decide(behind(holder, needs(c.members("later", 1, 4, high))))
	expect(t, "victims", bySet(failure.Victims), "")
}

func TestOneGangAgesInEachPool(t *testing.T) {
	for name, tc := range map[string]struct {
		first, second []podOption
		want          string
	}{
		"separate pools":                     {[]podOption{selecting("a")}, []podOption{selecting("b")}, "b:1"},
		"the same pool":                      {[]podOption{selecting("a")}, []podOption{selecting("a")}, ""},
		"both anywhere":                      {nil, nil, ""},
		"the second anywhere":                {[]podOption{selecting("a")}, nil, "b:1"},
		"the first anywhere, holding a":      {nil, []podOption{selecting("b")}, "b:1"},
		"the first anywhere, and its pool a": {nil, []podOption{selecting("a")}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.fill("a", 2, endsIn(10))
			c.fill("b", 2, endsIn(20))
			_, first := c.decide(aged(c.members("first", 1, 1, tc.first...)))
			_, second := c.decide(behind(first, aged(c.members("second", 1, 1, tc.second...))))
			expect(t, "the second's slots", byRack(second.Slots), tc.want)
		})
	}
}

func TestHeldRoomIsBorrowedOnlyIfThereIsNoOther(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 8, 8)
	c.run("other", 4, on("a-0"), endsIn(60))
	_, holder := c.decide(aged(c.members("job", 2, 8)))
	c.addNodes("b", 2)
	borrowed := func(members, minutes int) string {
		slots, _ := c.decide(behind(holder, needs(c.members("short", members, 1, endsIn(minutes)))))
		return tally(slots, func(s plan.Slot) string { return fmt.Sprint(rackOf(s.Node), "/", s.Borrowed) })
	}
	expect(t, "two members", borrowed(2, 60), "b/false:2")
	expect(t, "all that is free", borrowed(14, 60), "a/true:12 b/false:2")
	expect(t, "a minute too long", borrowed(3, 61), "")
}

func TestABorrowerIsEvictedWholeOnceItAloneIsInTheWay(t *testing.T) {
	c := newCluster(t)
	other := c.fill("other", 1)
	borrower := c.fill("borrower", 2, high)
	c.gang(3, append(borrower, c.run("borrower", 0, on("other-0"), high)...))
	victims := func(promised time.Time) string {
		request := aged(c.members("job", 3, 1))
		request.Rights.Preempts = false
		request.Rights.AddBorrower(borrower[0].UID, c.occupants.Gangs[borrower[0].UID], promised, epoch)
		_, failure := c.decide(request)
		return bySet(failure.Victims)
	}
	expect(t, "victims while another pod is in the way", victims(epoch), "")
	c.delete(other[0])
	expect(t, "victims before the promised end", victims(epoch.Add(time.Millisecond)), "")
	expect(t, "victims", victims(epoch), "borrower:3")
}

func TestTheMessageNamesTheMemberThatKeepsAGangFromPreempting(t *testing.T) {
	for occupant, blames := range map[int32]bool{0: true, 100: false} {
		c := newCluster(t)
		c.fill("other", 1, priority(occupant))
		launcher := c.members("launcher", 1, 0)
		request := needs(launcher, c.members("worker", 1, 1, high))
		request.Weakest = launcher[0].Pod
		request.BestPriority = 100
		_, failure := c.decide(request)
		if strings.HasSuffix(failure.Message, "it would preempt at priority 100, but member "+launcher[0].Pod.Name+" has priority 0") != blames || failure.Victims != nil {
			t.Errorf("beside a pod of priority %d, the message is %q and the victims are %q", occupant, failure.Message, bySet(failure.Victims))
		}
	}
}

func TestOnlyAGangThatNeverFitsIsToldSo(t *testing.T) {
	for name, tc := range map[string]struct {
		request func(*cluster) *plan.Request
		never   bool
	}{
		"all that there is":   {func(c *cluster) *plan.Request { return needs(c.members("job", 15, 1)) }, false},
		"a DaemonSet's share": {func(c *cluster) *plan.Request { return needs(c.members("job", 16, 1)) }, true},
		"one to a node":       {func(c *cluster) *plan.Request { return needs(c.members("job", 3, 1, hostPort)) }, true},
		"no such node":        {func(c *cluster) *plan.Request { return needs(c.members("job", 1, 1, selecting("c"))) }, true},
		"two shapes together": {func(c *cluster) *plan.Request { return needs(c.members("job", 2, 7), c.members("aide", 3, 1)) }, true},
		"one rack": {func(c *cluster) *plan.Request {
			return requestOf(plan.Part{Members: c.members("job", 8, 1), Topology: oneRack})
		}, false},
		"more than one rack": {func(c *cluster) *plan.Request {
			return requestOf(plan.Part{Members: c.members("job", 9, 1), Topology: oneRack})
		}, true},
		"a smaller substitute": {func(c *cluster) *plan.Request {
			return requestOf(plan.Part{Members: c.members("job", 2, 8), Substitutes: c.members("aide", 1, 7)})
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.addNodes("a", 8)
			c.addNodes("b", 8)
			c.run("daemon", 1, on("a-0"), ownedBy("DaemonSet"))
			c.run("service", 7, on("a-0", "b-0"), ownedBy("ReplicaSet"))
			_, failure := c.decide(tc.request(c))
			never := failure.Obstacle == plan.NeverFits
			if never != tc.never || strings.HasSuffix(failure.Message, neverFits) != tc.never {
				t.Errorf("never fits: %t, with the message %q", never, failure.Message)
			}
		})
	}
}

// firstStart returns the first minute in which n members fit, by brute force, or -1.
func (c *cluster) firstStart(n, gpus int, inRack bool) int {
	for minute := range 61 {
		ended := slices.DeleteFunc(slices.Clone(c.pods), func(pod *corev1.Pod) bool {
			return gang.Limit(pod) == 0 || gang.Limit(pod) > time.Duration(minute)*time.Minute
		})
		for _, capacity := range c.capacities(inRack, func(node *corev1.Node) int { return c.freeGPUs(node, ended...) / gpus }) {
			if fitsByBruteForce(n, capacity) {
				return minute
			}
		}
	}
	return -1
}

func TestTheExpectedStartIsTheEarliestAndLendingNeverMovesItBack(t *testing.T) {
	borrowers := 0
	others := 0
	rapid.Check(t, func(t *rapid.T) {
		c := randomCluster(t)
		submit := func(holder *plan.Decision) []plan.Slot {
			end := endsIn(rapid.IntRange(1, 60).Draw(t, "minutes"))
			if rapid.IntRange(0, 7).Draw(t, "service") == 7 {
				end = ownedBy("ReplicaSet")
			}
			slots, _ := c.decide(behind(holder, needs(c.members("other", rapid.IntRange(1, 3).Draw(t, "size"), rapid.IntRange(1, 3).Draw(t, "gpus"), end))))
			c.commit(slots)
			return slots
		}
		for range rapid.IntRange(2, 12).Draw(t, "running") {
			submit(&plan.Decision{})
		}
		n := rapid.IntRange(1, 6).Draw(t, "members")
		gpus := rapid.IntRange(1, 6).Draw(t, "gpus")
		inRack := rapid.Bool().Draw(t, "inRack")
		request := aged(c.members("job", n, gpus))
		previous := math.MaxInt
		if inRack {
			request.Root.Children[0].Topology = oneRack
		}
		for range 8 {
			_, holder := c.decide(request)
			start := c.firstStart(n, gpus, inRack)
			switch {
			case start > previous, start < 0 && previous != math.MaxInt:
				t.Fatalf("the start has moved from minute %d to %d", previous, start)
			case holder == nil, start < 0 && holder.Slots == nil:
				return
			case holder.Ageing == nil || !holder.Ageing.From.Equal(epoch.Add(time.Duration(start)*time.Minute)):
				t.Fatalf("the gang can start in minute %d, and holds %q on the terms %+v", start, byNode(holder.Slots), holder.Ageing)
			}
			previous = start
			request.Own = holdsOf(holder)
			if slots := submit(holder); slices.ContainsFunc(slots, func(s plan.Slot) bool { return s.Borrowed }) {
				borrowers++
			} else if slots != nil {
				others++
			}
		}
	})
	if borrowers == 0 || others == 0 {
		t.Errorf("%d gangs have borrowed room and %d have found other room; want some of each", borrowers, others)
	}
}

func TestAGangThatNeedsACordonedNodeIsNotToldThatItNeverFits(t *testing.T) {
	for size, want := range map[int]string{2: "cordoned or not ready, such as a-1", 3: "would not fit an empty cluster"} {
		c := newCluster(t)
		c.addNodes("a", 1, 1)
		c.editNode(1, func(node *corev1.Node) { node.Spec.Unschedulable = true })
		_, failure := c.decide(aged(c.members("job", size, 1)))
		expect(t, failure.Message+" ends with "+want, strings.HasSuffix(failure.Message, want), true)
		expect(t, "never fits", failure.Obstacle == plan.NeverFits, size == 3)
	}
}

func TestRoomThatIsHeldForAServiceIsNotWaitedFor(t *testing.T) {
	for owner, want := range map[string]hold.Purpose{"Job": hold.Ageing, "StatefulSet": ""} {
		c := newCluster(t)
		c.addNodes("a", 1, 1)
		request := aged(c.members("job", 2, 1))
		repair := holdFor(gang.Assigned(c.pod("lost", 1, ownedBy(owner)), "a-0"))
		request.Others = []*hold.Hold{repair}
		_, failure := c.decide(request)
		expect(t, "the hold behind the repair of a "+owner, failure.Purpose(), want)
	}
}

func TestTheHoldsOfOthersDoNotChangeWhetherAGangHasRoomInSight(t *testing.T) {
	for name, tc := range map[string]struct {
		// The gang needs a-0 and a-1. A job runs on a-0, which another gang holds, and this runs on a-1.
		owner            string
		hadNone, hasNone bool
	}{
		"it still has none behind a service":      {owner: "ReplicaSet", hadNone: true, hasNone: true},
		"it has some once that is a job":          {owner: "Job", hadNone: true},
		"it cannot tell if it has never found so": {owner: "ReplicaSet"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.addNodes("a", 8, 8)
			c.run("first", 8, on("a-0"), endsIn(10))
			c.run("second", 8, on("a-1"), ownedBy(tc.owner))
			_, holder := c.decide(aged(c.members("small", 1, 8)))
			expect(t, "slots", byNode(holder.Slots), "a-0:1")

			request := behind(holder, aged(c.members("large", 2, 8)))
			request.HadNoRoomInSight = tc.hadNone
			_, failure := c.decide(request)
			if failure.NoRoomInSight != tc.hasNone {
				t.Errorf("NoRoomInSight is %t: %s", failure.NoRoomInSight, failure.Message)
			}
		})
	}
}
