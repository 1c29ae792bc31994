package vacate

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
)

// A unit's class says how much it costs to take its room. For preemption that is its priority, and for ageing
// its end in milliseconds. These classes lie beyond all such.
const (
	// terminating units leave anyway.
	terminating = math.MinInt64
	// forfeit units have to leave as soon as that lets the gang start.
	forfeit = terminating + 1
	// unknownEnd units will end some time.
	unknownEnd = awaitsRepair - 1
	// awaitsRepair units are of a broken gang, to another that is broken. They do no work until one of the two has room.
	awaitsRepair = endless - 1
	// endless units are services, stuck, or have been waited for in vain.
	endless = math.MaxInt64
)

// These are added to a victim's priority. Each is beyond any priority.
const (
	// reclaimedService puts services after all jobs, where it is not their priority that lets them be evicted.
	reclaimedService = 1 << 33
	// guaranteed puts the work that is within a guarantee after all that is over.
	guaranteed = 1 << 34
)

// unit is pods that leave together or not at all: a plain pod, a surplus member or a set of them, or a gang's minimum.
type unit struct {
	onNodes []*unitOnNode
	class   int64
	// size is its number of pods for preemption, and their share of a node for ageing.
	size float64
	// devices and stopsIn count for preemption only: how many its pods have, and how long the slowest may take to stop.
	devices float64
	stopsIn time.Duration
	// endsWith counts for ageing only. It is the same for the units that are expected to end together.
	endsWith types.UID
	// heldBy is set if it only fills the room of that hold.
	heldBy *hold.Hold
	// minimum is set for a gang's minimum, which takes the gang's surplus with it.
	minimum bool
	surplus []*unit
	// parent is the minimum of a surplus member's gang.
	parent *unit
	// started is when its oldest pod did, in nanoseconds. The youngest lose the least work.
	started int64
	// budgets counts its pods under each disruption budget.
	budgets map[*disruptionBudget]int
	// removed is set while it is off the snapshot, and hidden while it is off one node to see what that gains.
	removed, hidden bool
}

// unitOnNode is a unit's pods on one node.
type unitOnNode struct {
	unit *unit
	node int
	pods []fwk.PodInfo
}

// disruptionBudget is a PodDisruptionBudget, with the disruptions that it still allows.
type disruptionBudget struct {
	selector  labels.Selector
	disrupted map[string]metav1.Time
	allowed   int
}

func (u *unit) setRemoved(removed bool) {
	u.removed = removed
	for b, pods := range u.budgets {
		if removed {
			b.allowed -= pods
		} else {
			b.allowed += pods
		}
	}
}

// countUnder counts pod under those of budgets that cover it.
func (u *unit) countUnder(budgets []*disruptionBudget, pod *corev1.Pod) {
	for _, b := range budgets {
		if _, counted := b.disrupted[pod.Name]; !counted && b.selector.Matches(labels.Set(pod.Labels)) {
			if u.budgets == nil {
				u.budgets = map[*disruptionBudget]int{}
			}
			u.budgets[b]++
		}
	}
}

// withSurplus returns units, each followed by the surplus that would go with it.
func withSurplus(units ...*unit) (all []*unit) {
	for _, u := range units {
		all = append(all, u)
		for _, extra := range u.surplus {
			if !extra.removed {
				all = append(all, extra)
			}
		}
	}
	return all
}

func onNodesOf(units []*unit) (all []*unitOnNode) {
	for _, u := range units {
		all = append(all, u.onNodes...)
	}
	return all
}

// violations counts the pods of units that their budgets do not allow to go.
func violations(units ...*unit) (n int) {
	var used map[*disruptionBudget]int
	for _, u := range units {
		for b, pods := range u.budgets {
			if used == nil {
				used = map[*disruptionBudget]int{}
			}
			used[b] += pods
		}
	}
	for b, pods := range used {
		n += max(pods-max(b.allowed, 0), 0)
	}
	return n
}

// isSurplus reports whether u's gang goes on running without it.
func (u *unit) isSurplus() bool { return u.parent != nil }

// byClass orders units by budget, then class, then being more than surplus, the most important first.
func byClass(a, b *unit) int {
	return cmp.Or(fit.CompareBool(violations(b) > 0, violations(a) > 0), cmp.Compare(b.class, a.class), fit.CompareBool(a.isSurplus(), b.isSurplus()))
}

// byImportance orders units by how much is lost with them, the most first.
func byImportance(a, b *unit) int {
	return cmp.Or(byClass(a, b), fit.CompareBool(b.budgets != nil, a.budgets != nil),
		cmp.Compare(b.devices, a.devices), cmp.Compare(b.stopsIn, a.stopsIn), cmp.Compare(b.size, a.size), cmp.Compare(a.started, b.started))
}

// cost is what some room costs. Its fields are compared in order. The sums are for each member that gains a slot.
type cost struct {
	violations int
	class      int64
	// unknownEnds counts the jobs that have to end, and do not say when. Room is free only once the last of them has ended, and
	// stands idle from the first. A small job ends no sooner than a large one, so their number says more than their size.
	unknownEnds float64
	// endsJobs is set unless all units are surplus, and jobDevices counts the devices of the jobs that end.
	endsJobs   bool
	jobDevices float64
	devices    float64
	stopsIn    time.Duration
	size       float64
	// notHeld is set on a node where the gang holds no room yet.
	notHeld bool
	age     int64
}

// costOf returns the cost of the leaving of units, which makes room for the given number of members.
func costOf(units []*unit, members int) cost {
	c := cost{violations: violations(units...), class: terminating, age: math.MinInt64}
	unknownEnds := sets.Set[types.UID]{}
	for _, u := range units {
		if u.class == unknownEnd {
			unknownEnds.Insert(u.endsWith)
		}
		c.class = max(c.class, u.class)
		c.age = max(c.age, -u.started)
		c.stopsIn = max(c.stopsIn, u.stopsIn)
		c.size += u.size / float64(members)
		c.devices += u.devices / float64(members)
		gangGoesOn := u.isSurplus() && !slices.Contains(units, u.parent)
		if !gangGoesOn && u.class != terminating {
			c.endsJobs = true
			c.jobDevices += u.devices / float64(members)
		}
	}
	c.unknownEnds = float64(len(unknownEnds)) / float64(members)
	return c
}

func (c cost) compare(other cost) int {
	// Sums of shares differ in the last bit by the order in which they were added.
	const precision = 1e9
	compareSums := func(a, b float64) int { return cmp.Compare(math.Round(a*precision), math.Round(b*precision)) }
	return cmp.Or(
		cmp.Compare(c.violations, other.violations),
		cmp.Compare(c.class, other.class),
		compareSums(c.unknownEnds, other.unknownEnds),
		fit.CompareBool(c.endsJobs, other.endsJobs),
		compareSums(c.jobDevices, other.jobDevices),
		compareSums(c.devices, other.devices),
		cmp.Compare(c.stopsIn, other.stopsIn),
		compareSums(c.size, other.size),
		fit.CompareBool(c.notHeld, other.notHeld),
		cmp.Compare(c.age, other.age))
}
