package victims

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
)

// A victim's class says how reluctantly its room is taken. For preemption that is its priority, and for ageing
// its end in milliseconds. These classes lie beyond all such.
const (
	// terminating victims leave anyway.
	terminating = math.MinInt64
	// forfeit victims have to leave as soon as that lets the gang start.
	forfeit = terminating + 1
	// unknownEnd victims will end some time.
	unknownEnd = awaitsRepair - 1
	// awaitsRepair victims are of a broken gang, to another that is broken. They do no work until one of the two has room.
	awaitsRepair = endless - 1
	// endless victims are services, stuck, or have been waited for in vain.
	endless = math.MaxInt64
)

// victim is pods that leave together or not at all: a plain pod, a surplus member, or a gang's minimum.
type victim struct {
	onNodes []*victimOnNode
	class   int64
	// size is its number of pods for preemption, and their share of a node for ageing.
	size float64
	// devices and stopsIn count for preemption only: how many its pods have, and how long the slowest may take to stop.
	devices float64
	stopsIn time.Duration
	// heldBy is set if it only fills the room of that hold.
	heldBy *hold.Hold
	// minimum is set for a gang's minimum, which takes the gang's surplus with it.
	minimum bool
	surplus []*victim
	// parent is the minimum of a surplus member's gang.
	parent *victim
	// started is when its oldest pod did, in nanoseconds. The youngest lose the least work.
	started int64
	// budgets counts its pods under each disruption budget.
	budgets map[*budget]int
	// removed is set while it is off the snapshot, and lifted while it is off one node to see what that gains.
	removed, lifted bool
}

// victimOnNode is a victim's pods on one node.
type victimOnNode struct {
	victim *victim
	node   int
	pods   []fwk.PodInfo
}

// budget is a PodDisruptionBudget, with the disruptions that it still allows.
type budget struct {
	selector  labels.Selector
	disrupted map[string]metav1.Time
	allowed   int
}

func (v *victim) setRemoved(removed bool) {
	v.removed = removed
	for b, pods := range v.budgets {
		if removed {
			b.allowed -= pods
		} else {
			b.allowed += pods
		}
	}
}

// countUnder counts pod under those of budgets that cover it.
func (v *victim) countUnder(budgets []*budget, pod *corev1.Pod) {
	for _, b := range budgets {
		if _, counted := b.disrupted[pod.Name]; !counted && b.selector.Matches(labels.Set(pod.Labels)) {
			if v.budgets == nil {
				v.budgets = map[*budget]int{}
			}
			v.budgets[b]++
		}
	}
}

// withSurplus returns victims, each followed by the surplus that would go with it.
func withSurplus(victims ...*victim) (all []*victim) {
	for _, v := range victims {
		all = append(all, v)
		for _, extra := range v.surplus {
			if !extra.removed {
				all = append(all, extra)
			}
		}
	}
	return all
}

func onNodesOf(victims []*victim) (all []*victimOnNode) {
	for _, v := range victims {
		all = append(all, v.onNodes...)
	}
	return all
}

// violations counts the pods of victims that their budgets do not allow to go.
func violations(victims ...*victim) (n int) {
	var used map[*budget]int
	for _, v := range victims {
		for b, pods := range v.budgets {
			if used == nil {
				used = map[*budget]int{}
			}
			used[b] += pods
		}
	}
	for b, pods := range used {
		n += max(pods-max(b.allowed, 0), 0)
	}
	return n
}

// isSurplus reports whether v's gang goes on running without it.
func (v *victim) isSurplus() bool { return v.parent != nil }

// byClass orders victims by budget, then class, then being more than surplus, the most important first.
func byClass(a, b *victim) int {
	return cmp.Or(fit.CompareBool(violations(b) > 0, violations(a) > 0), cmp.Compare(b.class, a.class), fit.CompareBool(a.isSurplus(), b.isSurplus()))
}

// byImportance orders victims by how much is lost with them, the most first.
func byImportance(a, b *victim) int {
	return cmp.Or(byClass(a, b), fit.CompareBool(b.budgets != nil, a.budgets != nil),
		cmp.Compare(b.devices, a.devices), cmp.Compare(b.stopsIn, a.stopsIn), cmp.Compare(b.size, a.size), cmp.Compare(a.started, b.started))
}

// cost is what some room costs. Its fields are compared in order. The sums are for each member that gains a slot.
type cost struct {
	violations int
	class      int64
	// endsJobs is set unless all victims are surplus, and jobDevices counts the devices of the jobs that end.
	endsJobs   bool
	jobDevices float64
	devices    float64
	stopsIn    time.Duration
	size       float64
	// notHeld is set on a node where the gang holds no room yet.
	notHeld bool
	age     int64
}

// costOf returns the cost of the leaving of victims, which makes room for the given number of members.
func costOf(victims []*victim, members int) cost {
	c := cost{violations: violations(victims...), class: terminating, age: math.MinInt64}
	for _, v := range victims {
		c.class = max(c.class, v.class)
		c.age = max(c.age, -v.started)
		c.stopsIn = max(c.stopsIn, v.stopsIn)
		c.size += v.size / float64(members)
		c.devices += v.devices / float64(members)
		gangGoesOn := v.isSurplus() && !slices.Contains(victims, v.parent)
		if !gangGoesOn && v.class != terminating {
			c.endsJobs = true
			c.jobDevices += v.devices / float64(members)
		}
	}
	return c
}

func (c cost) compare(other cost) int {
	// Sums of shares differ in the last bit by the order in which they were added.
	const precision = 1e9
	compareSums := func(a, b float64) int { return cmp.Compare(math.Round(a*precision), math.Round(b*precision)) }
	return cmp.Or(
		cmp.Compare(c.violations, other.violations),
		cmp.Compare(c.class, other.class),
		fit.CompareBool(c.endsJobs, other.endsJobs),
		compareSums(c.jobDevices, other.jobDevices),
		compareSums(c.devices, other.devices),
		cmp.Compare(c.stopsIn, other.stopsIn),
		compareSums(c.size, other.size),
		fit.CompareBool(c.notHeld, other.notHeld),
		cmp.Compare(c.age, other.age))
}
