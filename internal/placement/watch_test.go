package placement

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"pgregory.net/rapid"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// end deletes pod, and returns what that means to the gang that missed.
func (c *cluster) end(pod *corev1.Pod, miss *Miss) (urgency gang.Urgency) {
	c.delete(pod)
	vacancy := c.planner.Vacancy(pod)
	for _, blocker := range miss.Blockers {
		urgency = max(urgency, miss.Watch.Judge(c.ctx, blocker, vacancy))
	}
	return urgency
}

func TestAWatchAsksForAPlanOnlyOnceThereMayBeRoom(t *testing.T) {
	// The gang needs three members of 2 GPUs. Pods of 2 GPUs end on these nodes in turn; the first has only one GPU.
	ends := on("a-0", "a-1", "a-1", "a-2")
	const never, later, now = gang.Never, gang.Later, gang.Now
	for name, tc := range map[string]struct {
		edit func(*cluster, *gang.Turn)
		want []gang.Urgency
	}{
		"Strict":           {func(*cluster, *gang.Turn) {}, []gang.Urgency{never, later, later, now}},
		"it gathers":       {func(_ *cluster, turn *gang.Turn) { turn.Reserve = gang.HoldGathering }, []gang.Urgency{never, now, now, now}},
		"it ages":          {func(_ *cluster, turn *gang.Turn) { turn.Reserve = gang.HoldAgeing }, []gang.Urgency{never, now, now, now}},
		"the room is held": {func(c *cluster, turn *gang.Turn) { turn.Others = []gang.Hold{holdOn(c, "a-1", 1)} }, []gang.Urgency{never, later, later, later}},
		"a smaller spare":  {func(c *cluster, turn *gang.Turn) { turn.Parts[0].Spare = c.members("job", 1, 1) }, []gang.Urgency{later, later, now, now}},
		"a launcher": {func(c *cluster, turn *gang.Turn) {
			turn.Parts = append(turn.Parts, gang.Part{Needed: c.members("job", 1, 0)})
		}, []gang.Urgency{later, later, later, now}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.addNodes("a", 1, 4, 2)
			pods := c.run("other", 2, ends)
			turn := needs(c.members("job", 3, 2))
			tc.edit(c, turn)
			_, miss := c.decide(turn)
			var got []gang.Urgency
			for _, pod := range pods {
				got = append(got, c.end(pod, miss))
			}
			if !slices.Equal(got, tc.want) {
				t.Errorf("got %v, want %v", got, tc.want)
			}
		})
	}
}

func TestAWatchDoesNotCountResourcesThatTheFiltersIgnore(t *testing.T) {
	c := newConfiguredCluster(t, func(profile *config.KubeSchedulerProfile) {
		for _, plugin := range profile.PluginConfig {
			if args, ok := plugin.Args.(*config.NodeResourcesFitArgs); ok {
				args.IgnoredResources = []string{string(gpu)}
			}
		}
	})
	c.addNodes("a", 1)
	others := c.run("other", 0, slices.Repeat(on("a-0"), 63))
	if _, miss := c.decide(needs(c.members("job", 2, 1))); c.end(others[0], miss) != gang.Now {
		t.Error("the gang sleeps on, although there is a CPU for each member")
	}
}

func TestAPreemptorHearsOfTheMemberThatProtectedItsVictims(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 0, 8)
	launcher := c.run("victim", 0, on("a-0"), high)[0]
	c.gang(2, append(c.run("victim", 8, on("a-1")), launcher))
	launcher.Labels[schedulingv1alpha1.PodGroupLabel] = "victim"
	if _, miss := c.decide(needs(c.members("job", 1, 8, high))); c.end(launcher, miss) != gang.Now {
		t.Error("the gang sleeps on, although it may now evict the worker")
	}
}

func (c *cluster) randomTurn(t *rapid.T) *gang.Turn {
	level := priority(rapid.SampledFrom([]int32{0, 10}).Draw(t, "priority"))
	members := func(least, most int) []gang.Candidate {
		constraint := rapid.SampledFrom([]podOption{level, level, hostPort, repels("job")}).Draw(t, "constraint")
		return c.members("job", rapid.IntRange(least, most).Draw(t, "members"), rapid.IntRange(0, 5).Draw(t, "gpus"), level, constraint)
	}
	turn := needs(members(1, 8))
	switch rapid.IntRange(0, 5).Draw(t, "kind") {
	case 0:
		turn.Parts = append(turn.Parts, gang.Part{Needed: members(1, 3)})
	case 1:
		turn.Parts[0].Spare = members(1, 3)
	case 2:
		turn.Parts[0].Topology = oneRack
	case 3:
		turn.Parts[0].Needed, turn.Parts[0].Spare = nil, turn.Parts[0].Needed
	}
	if turn.Need() > 0 {
		turn.Reserve = rapid.SampledFrom([]gang.HoldKind{"", "", gang.HoldGathering, gang.HoldAgeing}).Draw(t, "reserve")
	}
	turn.Others = []gang.Hold{holdOn(c, rapid.SampledFrom(c.nodes).Draw(t, "held").Name, rapid.IntRange(0, 2).Draw(t, "heldGPUs"))}
	return turn
}

// gains returns the slots that a miss gives its gang to hold.
func gains(turn *gang.Turn, miss *Miss) (n int) {
	for _, slot := range miss.Slots {
		if slot.Free || turn.Reserve != gang.HoldGathering {
			n++
		}
	}
	return n
}

// sleepThrough ends pods until the watch of a miss asks for a plan, and checks that none was needed
// before. It then puts the pods back, and returns the urgencies that came up.
func (c *cluster) sleepThrough(t *rapid.T, turn *gang.Turn, first *Miss) (seen []gang.Urgency) {
	var ended []*corev1.Pod
	for urgency := gang.Never; first.Watch != nil && urgency != gang.Now && len(c.pods) > 0; {
		pod := rapid.SampledFrom(c.pods).Draw(t, "ends")
		ended, urgency = append(ended, pod), max(urgency, c.end(pod, first))
		seen = append(seen, urgency)
		switch _, again := c.decide(turn); {
		case urgency == gang.Now:
		case again == nil || len(again.Victims) > 0 || gains(turn, again) > gains(turn, first):
			t.Fatalf("the gang sleeps, although a plan goes from %+v to %+v", first, again)
		case urgency == gang.Never && again.Message != first.Message:
			t.Fatalf("the gang still says %q, and not %q", first.Message, again.Message)
		}
	}
	for _, pod := range ended {
		c.bind(pod, pod.Spec.NodeName)
	}
	return seen
}

func TestAGangThatItsWatchLetsSleepHasNothingToGain(t *testing.T) {
	seen := sets.New[gang.Urgency]()
	rapid.Check(t, func(t *rapid.T) {
		c := randomCluster(t)
		c.populate(t)
		for range 12 {
			turn := c.randomTurn(t)
			if _, miss := c.decide(turn); miss != nil {
				seen.Insert(c.sleepThrough(t, turn, miss)...)
			}
		}
	})
	if !seen.HasAll(gang.Never, gang.Later, gang.Now) {
		t.Errorf("not every urgency came up: %v", sets.List(seen))
	}
}
