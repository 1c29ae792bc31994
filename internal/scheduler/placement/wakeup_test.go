package placement

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"pgregory.net/rapid"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// end deletes pod, and returns what that means to the gang that missed.
func (c *cluster) end(pod *corev1.Pod, failure *plan.Decision) (urgency plan.Urgency) {
	c.delete(pod)
	// Each cluster event has a pod of its own.
	left := *pod
	for _, blocker := range failure.RefusedBy {
		urgency = max(urgency, failure.Filter.PodLeft(blocker, &left))
	}
	return urgency
}

// stillBlocked is what the gang that missed finds when its turn comes, with the holds that its request has by then.
func (c *cluster) stillBlocked(request *plan.Request, failure *plan.Decision) bool {
	c.must(c.planner.cluster.Refresh(c.ctx))
	return failure.Filter != nil && failure.Filter.StillBlocked(request.Others, request.Lent)
}

func TestAWakeFilterAsksForAPlanOnlyOnceThereMayBeRoom(t *testing.T) {
	// The gang needs three members of 2 GPUs. Pods of 2 GPUs end on these nodes in request; the first has only one GPU.
	ends := on("a-0", "a-1", "a-1", "a-2")
	const never, later, inTurn, now = plan.Never, plan.Later, plan.InTurn, plan.Now
	for name, tc := range map[string]struct {
		edit func(*cluster, *plan.Request)
		want []plan.Urgency
	}{
		"Strict":           {func(*cluster, *plan.Request) {}, []plan.Urgency{never, later, later, inTurn}},
		"it gathers":       {func(_ *cluster, request *plan.Request) { request.Gathers = true }, []plan.Urgency{never, inTurn, inTurn, inTurn}},
		"it ages":          {func(_ *cluster, request *plan.Request) { request.Ages = true }, []plan.Urgency{never, now, now, now}},
		"replacements":     {func(_ *cluster, request *plan.Request) { request.Min = plan.AllOrElseAny }, []plan.Urgency{never, inTurn, inTurn, inTurn}},
		"the room is held": {func(c *cluster, request *plan.Request) { request.Others = []*hold.Hold{holdOn(c, "a-1", 1)} }, []plan.Urgency{never, later, later, later}},
		"a smaller spare":  {func(c *cluster, request *plan.Request) { request.Root.Children[0].Substitutes = c.members("job", 1, 1) }, []plan.Urgency{later, later, inTurn, inTurn}},
		"another role": {func(c *cluster, request *plan.Request) {
			*request = *needs(c.members("job", 2, 2), c.members("job", 1, 2, cpus("2")))
		}, []plan.Urgency{never, later, later, inTurn}},
		"a launcher": {func(c *cluster, request *plan.Request) {
			request.Root.Children = append(request.Root.Children, &plan.Part{Members: c.members("job", 1, 0)})
		}, []plan.Urgency{later, later, later, inTurn}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.addNodes("a", 1, 4, 2)
			pods := c.run("other", 2, ends)
			request := needs(c.members("job", 3, 2))
			tc.edit(c, request)
			_, failure := c.decide(request)
			var got []plan.Urgency
			for _, pod := range pods {
				got = append(got, c.end(pod, failure))
			}
			if !slices.Equal(got, tc.want) {
				t.Errorf("got %v, want %v", got, tc.want)
			}
		})
	}
}

func TestAGangIsShortAgainOnceOthersHaveTakenTheRoom(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 2, 2)
	pods := c.run("other", 2, on("a-0", "a-1"))
	request := needs(c.members("job", 1, 2))
	_, failure := c.decide(request)
	expect(t, "urgency", c.end(pods[0], failure), plan.InTurn)
	expect(t, "short while the room is free", c.stillBlocked(request, failure), false)
	c.run("ahead", 1, on("a-0"))
	expect(t, "short once it is taken", c.stillBlocked(request, failure), true)
	expect(t, "urgency of the next room", c.end(pods[1], failure), plan.InTurn)
	expect(t, "short after that", c.stillBlocked(request, failure), false)
}

func TestAGangOfManyShapesSleepsUntilThereMayBeRoom(t *testing.T) {
	for name, tc := range map[string]struct {
		free int
		last podOption
	}{
		"all of them lack one node": {39, cpus("2")},
		"one of them lacks its own": {60, func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{rack: "busy"} }},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.addNodes("cpu", make([]int, 200)...)
			c.addNodes("free", slices.Repeat([]int{8}, tc.free)...)
			c.addNodes("busy", 8)
			others := slices.Concat(c.run("other", 0, on("cpu-0", "free-0")), c.run("other", 8, on("busy-0")))
			members := c.members("job", 1, 8, tc.last)
			for i := range 39 {
				members = append(members, c.members("job", 1, 8, cpus(fmt.Sprint(100+i, "m")))...)
			}
			_, failure := c.decide(needs(members))
			var got []plan.Urgency
			for _, pod := range others {
				got = append(got, c.end(pod, failure))
			}
			if want := []plan.Urgency{plan.Never, plan.Later, plan.InTurn}; !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

func TestAWakeFilterDoesNotCountResourcesThatTheFiltersIgnore(t *testing.T) {
	c := newConfiguredCluster(t, func(profile *config.KubeSchedulerProfile) {
		for _, plugin := range profile.PluginConfig {
			if args, ok := plugin.Args.(*config.NodeResourcesFitArgs); ok {
				args.IgnoredResources = []string{string(gpu)}
			}
		}
	})
	c.addNodes("a", 1)
	others := c.run("other", 0, slices.Repeat(on("a-0"), 63))
	if _, failure := c.decide(needs(c.members("job", 2, 1))); c.end(others[0], failure) != plan.Now {
		t.Error("the gang sleeps on, although there is a CPU for each member")
	}
}

func TestAPreemptorHearsOfTheMemberThatProtectedItsVictims(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 0, 8)
	launcher := c.run("victim", 0, on("a-0"), high)[0]
	c.gang(2, append(c.run("victim", 8, on("a-1")), launcher))
	launcher.Labels[schedulingv1alpha1.PodGroupLabel] = "victim"
	if _, failure := c.decide(needs(c.members("job", 1, 8, high))); c.end(launcher, failure) != plan.Now {
		t.Error("the gang sleeps on, although it may now evict the worker")
	}
}

func (c *cluster) randomRequest(t *rapid.T, options ...podOption) *plan.Request {
	level := priority(rapid.SampledFrom([]int32{0, 10}).Draw(t, "priority"))
	members := func(least, most int) []plan.Candidate {
		constraint := rapid.SampledFrom([]podOption{level, level, hostPort, repels("job")}).Draw(t, "constraint")
		return c.members("job", rapid.IntRange(least, most).Draw(t, "members"), rapid.IntRange(0, 5).Draw(t, "gpus"), slices.Concat(options, []podOption{level, constraint})...)
	}
	request := needs(members(1, 8))
	switch rapid.IntRange(0, 5).Draw(t, "variant") {
	case 0:
		request.Root.Children = append(request.Root.Children, &plan.Part{Members: members(1, 3)})
	case 1:
		request.Root.Children[0].Substitutes = members(1, 3)
	case 2:
		request.Root.Children[0].Topology = oneRack
	case 3:
		request.Min = plan.AnyMember
	}
	if request.Min != plan.AnyMember {
		request.Ages = rapid.IntRange(0, 3).Draw(t, "ages") == 3
		request.Gathers = rapid.IntRange(0, 3).Draw(t, "gathers") == 3
	}
	request.Others = []*hold.Hold{holdOn(c, rapid.SampledFrom(c.nodes).Draw(t, "held").Name, rapid.IntRange(0, 2).Draw(t, "heldGPUs"))}
	return request
}

// gains returns the slots that a failure gives its gang to hold.
func gains(failure *plan.Decision) (n int) {
	for _, slot := range failure.Slots {
		if slot.Free || failure.Purpose() != hold.Gathering {
			n++
		}
	}
	return n
}

// improves reports whether a second plan starts the gang, evicts, or gives it more to hold than the first.
func improves(first, again *plan.Decision) bool {
	return again == nil || len(again.Victims) > 0 || gains(again) > gains(first)
}

// sleepThrough ends pods until the wake filter of a failure asks for a plan, and checks that none was needed
// before. It then puts the pods back, and returns the urgencies that came up.
func (c *cluster) sleepThrough(t *rapid.T, request *plan.Request, first *plan.Decision) (seen []plan.Urgency) {
	var ended []*corev1.Pod
	for urgency := plan.Never; first.Filter != nil && urgency < plan.InTurn && len(c.pods) > 0; {
		pod := rapid.SampledFrom(c.pods).Draw(t, "ends")
		ended = append(ended, pod)
		urgency = max(urgency, c.end(pod, first))
		seen = append(seen, urgency)
		switch _, again := c.decide(request); {
		case urgency >= plan.InTurn:
		case improves(first, again):
			t.Fatalf("the gang sleeps, although a plan goes from %+v to %+v", first, again)
		case urgency == plan.Never && again.Message != first.Message:
			t.Fatalf("the gang still says %q, and not %q", first.Message, again.Message)
		}
	}
	c.takeRoomAgain(t, request, first, ended)
	return seen
}

// takeRoomAgain puts the pods that have ended back one by one, and checks each time that the gang would go back to sleep.
func (c *cluster) takeRoomAgain(t *rapid.T, request *plan.Request, first *plan.Decision, ended []*corev1.Pod) {
	for _, pod := range ended {
		c.bind(pod, pod.Spec.NodeName)
		if !c.stillBlocked(request, first) {
			continue
		}
		if _, again := c.decide(request); improves(first, again) {
			t.Fatalf("the gang goes back to sleep, although a plan goes from %+v to %+v", first, again)
		}
	}
}

func TestAGangThatItsWakeFilterLetsSleepHasNothingToGain(t *testing.T) {
	seen := sets.New[plan.Urgency]()
	rapid.Check(t, func(t *rapid.T) {
		c := randomCluster(t)
		c.populate(t)
		for range 12 {
			request := c.randomRequest(t)
			if _, failure := c.decide(request); failure != nil {
				seen.Insert(c.sleepThrough(t, request, failure)...)
			}
		}
	})
	if !seen.HasAll(plan.Never, plan.Later, plan.InTurn, plan.Now) {
		t.Errorf("not every urgency came up: %v", sets.List(seen))
	}
}
