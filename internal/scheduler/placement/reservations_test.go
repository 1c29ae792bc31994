package placement

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/runlimit"
)

// window is a maintenance of a rack, with its times in minutes after the epoch. An end of 0 is none. It drains from an hour before.
func window(inRack string, start, end int, namespaces ...string) *calendar.Reservation {
	r := &calendar.Reservation{
		Selector: labels.SelectorFromSet(labels.Set{rack: inRack}), Start: minute(start), Drain: time.Hour, Namespaces: sets.New(namespaces...),
	}
	if end != 0 {
		r.End = minute(end)
	}
	r.Name = inRack + "-" + r.Start.Sub(epoch).String()
	return r
}

func minute(n int) time.Time { return epoch.Add(time.Duration(n) * time.Minute) }

func stopsIn(minutes int) podOption {
	return func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(minutes * 60)) }
}

func cordon(node *corev1.Node) { node.Spec.Unschedulable = true }

func reboot(node *corev1.Node) {
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule})
}

// reserve returns a function that plans requests at the epoch, around some reservations.
func (c *cluster) reserve(reservations ...*calendar.Reservation) func(*plan.Request) ([]plan.Slot, *plan.Decision) {
	book := calendar.New()
	for _, node := range c.nodes {
		book.SetNode(node.Name, node)
	}
	for _, r := range reservations {
		book.Set(r.Name, r, epoch)
	}
	return func(request *plan.Request) ([]plan.Slot, *plan.Decision) {
		c.t.Helper()
		request.Now = epoch
		request.Stay = calendar.Stay{View: book.View(), Namespace: request.Gang.Namespace, From: epoch, By: epoch, Retained: request.Stay.Retained}
		c.must(c.planner.cluster.Refresh(c.ctx))
		return c.plan(request)
	}
}

func expectSays(t *testing.T, d *plan.Decision, words string) {
	t.Helper()
	if !strings.Contains(d.Message, words) {
		t.Errorf("the message is %q, want %q in it", d.Message, words)
	}
}

func TestAGangThatWaitsForAWindowExpectsToStartAtItsEnd(t *testing.T) {
	const day = 24 * 60
	for name, tc := range map[string]struct {
		// The gang needs a-0 and b-0 for an hour, since c-0 is too small. A pod runs on b-0 for 20 minutes.
		windows        []*calendar.Reservation
		slots, outlook string
		retryAt        time.Time
	}{
		"it holds room for the end of a maintenance": {windows: []*calendar.Reservation{window("a", 30, 120)}, slots: "a-0:1 b-0:1", outlook: "2h0m0s after other"},
		"or for the end of a pod, if that is later":  {windows: []*calendar.Reservation{window("a", -10, 10)}, slots: "a-0:1 b-0:1", outlook: "20m0s after other"},
		"but not until a day before": {
			windows: []*calendar.Reservation{window("a", 30, day+90)}, outlook: "25h30m0s after other", retryAt: minute(90),
		},
		"nor for a namespace's reservation": {windows: []*calendar.Reservation{window("a", 30, 120, "owner")}, outlook: "2h0m0s after other"},
		"nor on a node that a namespace has meanwhile": {
			windows: []*calendar.Reservation{window("a", 30, 120), window("b", -10, 60, "owner")}, outlook: "2h0m0s after other",
		},
		"it passes over a gap that is too short": {
			windows: []*calendar.Reservation{window("a", 30, 120), window("b", 150, 200), window("a", 200, 300)}, slots: "a-0:1 b-0:1", outlook: "5h0m0s after other",
		},
		"and takes one that is long enough": {
			windows: []*calendar.Reservation{window("a", 30, 120), window("b", 190, 200)}, slots: "a-0:1 b-0:1", outlook: "2h0m0s after other",
		},
		"it does not wait for the end of one that it does not need": {
			windows: []*calendar.Reservation{window("a", 30, 120), window("a", 40, 50), window("a", 45, 60), window("c", 30, 200), window("c", 40, 300)},
			slots:   "a-0:1 b-0:1", outlook: "2h0m0s after other",
		},
		"it cannot tell without an end": {windows: []*calendar.Reservation{window("a", 30, 0)}, outlook: "unknown after "},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.addNodes("a", 8)
			c.addNodes("b", 8)
			c.addNodes("c", 4)
			c.run("other", 8, on("b-0"), endsIn(20))
			request := aged(c.members("job", 2, 8, endsIn(60)))
			request.Forecast = true
			_, d := c.reserve(tc.windows...)(request)
			expect(t, "slots", byNode(d.Slots), tc.slots)
			expect(t, "outlook", outlook(d), tc.outlook)
			expect(t, "hopeless", d.Hopeless(), false)
			expect(t, "hears of the calendar", d.Reserved, true)
			expect(t, "tried again at", d.RetryAt, tc.retryAt)
			expectSays(t, d, "it waits for NodeReservation ")
			if d.Ageing != nil {
				expect(t, "the room is lent until", d.Ageing.From.Equal(d.Outlook.Start), true)
			}
		})
	}
}

func TestAGangThatIsTooLargeIsToldSoWhateverIsReserved(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 8)
	c.addNodes("b", 8)
	_, d := c.reserve(window("a", 30, 120))(aged(c.members("job", 3, 8)))
	expect(t, "obstacle", d.Obstacle, plan.NeverFits)
	expectSays(t, d, tooLarge)
}

func TestAGangCountsOnNodesBeingBackAtTheEndOfTheirMaintenance(t *testing.T) {
	for name, tc := range map[string]struct {
		reservation *calendar.Reservation
		// outages are those of a-0 and b-0.
		outages [2]func(*corev1.Node)
		slots   string
	}{
		"one that is cordoned":                   {window("a", -10, 120), [2]func(*corev1.Node){cordon}, "a-0:1 b-0:1"},
		"one that reboots":                       {window("a", -10, 120), [2]func(*corev1.Node){reboot}, "a-0:1 b-0:1"},
		"not one outside the maintenance":        {window("a", -10, 120), [2]func(*corev1.Node){cordon, cordon}, ""},
		"not one that is only given to a tenant": {window("a", -10, 120, "owner"), [2]func(*corev1.Node){cordon}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.addNodes("a", 8)
			c.addNodes("b", 8)
			for i, outage := range tc.outages {
				if outage != nil {
					c.editNode(i, outage)
				}
			}
			members := c.members("job", 2, 8)
			request := aged(members)
			request.Forecast = true
			_, d := c.reserve(tc.reservation)(request)
			expect(t, "slots", byNode(d.Slots), tc.slots)
			expect(t, "expects to start at the end", d.Outlook.Start.Equal(minute(120)), tc.slots != "")

			slots, _ := c.reserve()(aged(members))
			expect(t, "starts on a node that is not back", byNode(slots), "")
		})
	}
}

func TestAgeingTurnsDownRoomThatComesTooLate(t *testing.T) {
	for minutes, want := range map[int]string{20: "a-0:1", 40: "b-0:1"} {
		c := newCluster(t)
		c.addNodes("a", 8)
		c.addNodes("b", 8)
		c.run("first", 8, on("a-0"), endsIn(minutes))
		c.run("second", 8, on("b-0"), endsIn(50))
		_, d := c.reserve(window("a", 90, 600))(aged(c.members("job", 1, 8, endsIn(60))))
		expect(t, "slots", byNode(d.Slots), want)
		expect(t, "tried again when the node closes", d.RetryAt, minute(29).Add(30*time.Second))
	}
}

func TestNobodyIsEvictedFromRoomThatClosesBeforeItIsFree(t *testing.T) {
	for name, tc := range map[string]struct {
		// The gang has no limit, and a-0 closes to it so long after the epoch.
		closesIn time.Duration
		grace    int
		victims  string
	}{
		"in time":                       {10 * time.Minute, 5, "cheap:1"},
		"the victim stops too slowly":   {10 * time.Minute, 15, "dear:1"},
		"it may stop during the window": {10 * time.Minute, 180, "dear:1"},
		"no victim is gone in no time":  {time.Second, 0, "dear:1"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.addNodes("a", 8)
			c.addNodes("b", 8)
			c.run("cheap", 8, on("a-0"), stopsIn(tc.grace))
			c.run("dear", 8, on("b-0"), priority(1), stopsIn(tc.grace))
			r := window("a", 60, 120)
			r.Start = r.Start.Add(tc.closesIn)
			request := needs(c.members("job", 1, 8, priority(2)))
			_, d := c.reserve(r)(request)
			expect(t, "victims of a gang", bySet(d.Victims), tc.victims)

			request.Root = request.Root.Children[0]
			preemption, err := c.planner.Preempt(c.ctx, request)
			c.must(err)
			expect(t, "victims of a plain pod", bySet(preemption.Victims), tc.victims)
		})
	}
}

func TestAGangDoesNotEvictForTheNodesThatOnlyItsRetainedRoomOpens(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 8)
	c.addNodes("b", 8)
	decide := c.reserve(window("a", 30, 120))
	request := needs(c.members("job", 2, 8, priority(1)))
	request.Stay.Retained = map[string]time.Duration{"a-0": 0}
	slots, _ := decide(request)
	expect(t, "slots", byNode(slots), "a-0:1 b-0:1")

	c.run("other", 8, on("b-0"))
	_, d := decide(request)
	expect(t, "victims", bySet(d.Victims), "")
}

func TestPodsWithoutALimitPreferNodesThatAreNotReserved(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 8)
	c.addNodes("b", 8)
	// Packing would fill this node first.
	c.run("other", 4, on("a-0"))
	decide := c.reserve(window("a", 600, 700))
	for want, members := range map[string][]plan.Candidate{
		"a-0:1":       c.members("limited", 1, 4, endsIn(60)),
		"b-0:1":       c.members("unlimited", 1, 4),
		"a-0:1 b-0:2": c.members("large", 3, 4),
	} {
		slots, _ := decide(needs(members))
		expect(t, "slots", byNode(slots), want)
	}
}

func TestWhatIsClosedToOneGangSaysNothingOfTheNext(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 8)
	members := c.members("job", 1, 8)
	decide := c.reserve(window("a", 30, 120, "owner"))
	for range 2 {
		for _, tc := range []struct {
			namespace string
			retained  map[string]time.Duration
			slots     string
		}{{"default", nil, ""}, {"owner", nil, "a-0:1"}, {"default", map[string]time.Duration{"a-0": 0}, "a-0:1"}} {
			request := needs(members)
			request.Gang.Namespace = tc.namespace
			request.Stay.Retained = tc.retained
			slots, _ := decide(request)
			expect(t, "slots in "+tc.namespace, byNode(slots), tc.slots)
		}
	}
}

func TestAGangHearsOfTheEndOfAReservationOfNodesWithoutDevices(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 0)
	c.addNodes("b", 0)
	c.addNodes("c", 8)
	c.editNode(1, func(node *corev1.Node) { node.Labels["zone"] = "a" })
	c.run("other", 0, on("b-0"), hostPort)
	inZone := func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{"zone": "a"} }
	_, d := c.reserve(window("a", -10, 120))(needs(c.members("launcher", 1, 0, inZone, hostPort), c.members("worker", 1, 8)))
	expect(t, "hears of the calendar", d.Reserved, true)
}

func TestMinResourcesCountOnlyWhereTheGangMayRun(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 8)
	c.addNodes("b", 8)
	// Its member cannot use the reserved node, but the pods to come may.
	asking := func(options ...podOption) *plan.Request {
		request := aged(c.members("job", 1, 8, append(options, selecting("b"))...))
		request.MinResources = corev1.ResourceList{gpu: resource.MustParse("16")}
		return request
	}
	decide := c.reserve(window("a", 30, 120))
	slots, _ := decide(asking(endsIn(10)))
	expect(t, "slots of a gang that ends in time", byNode(slots), "a-0:1 b-0:1")

	_, d := decide(asking())
	expect(t, "hopeless", d.Hopeless(), false)
	expect(t, "hears of the calendar", d.Reserved, true)
	expect(t, "outlook", outlook(d), "2h0m0s after ")

	c.run("other", 8, on("b-0"), stopsIn(25))
	_, d = decide(asking(endsIn(10), priority(1)))
	expect(t, "victims that stop once the rest has closed", bySet(d.Victims), "")
}

func TestAGangWaitsForTheOneRackThatCanTakeIt(t *testing.T) {
	c := newCluster(t)
	racks(c)
	decide := c.reserve(window("b2", 30, 120))
	inOneRack := func(members int) *plan.Request {
		request := requestOf(plan.Part{Members: c.members("job", members, 1), Topology: oneRack})
		request.Ages = true
		return request
	}
	slots, _ := decide(inOneRack(4))
	expect(t, "slots of a gang that another rack takes", byRack(slots), "b1:4")

	_, d := decide(inOneRack(5))
	expect(t, "held", byRack(d.Slots), "b2:5")
	expect(t, "outlook", outlook(d), "2h0m0s after ")
	expect(t, "says that it never fits", strings.Contains(d.Message, tooLarge), false)
}

func TestNobodyIsEvictedForAMemberWhoseRunEndsFirst(t *testing.T) {
	for grace, victims := range map[int]string{5: "other:1", 15: ""} {
		c := newCluster(t)
		c.addNodes("a", 8, 8)
		c.run("other", 8, on("a-1"), stopsIn(grace))
		running := gang.WithTeamLimit(c.run("job", 8, on("a-0"), priority(1))[0], "t", 10*time.Minute)
		request := needs(c.members("job", 1, 8, priority(1)))
		request.Now = epoch
		request.Stay.Limits = runlimit.Team{}.Joining(request.Root.Pods(), []*corev1.Pod{running}, epoch)
		_, d := c.decide(request)
		expect(t, "victims", bySet(d.Victims), victims)
	}
}

func TestASubstituteHoldsNoNodeThatANamespaceHasMeanwhile(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 8)
	c.addNodes("b", 8)
	request := requestOf(plan.Part{Members: c.members("job", 1, 8, selecting("a"), endsIn(60)), Substitutes: c.members("aide", 1, 8, endsIn(60))})
	request.Ages = true
	_, d := c.reserve(window("a", 5, 120), window("a", 120, 300), window("b", 10, 120), window("b", -10, 60, "owner"))(request)
	expect(t, "slots", byNode(d.Slots), "")
}
