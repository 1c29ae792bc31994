package placement

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// stuckAfter is how long past its grace period a terminating pod is still expected to go.
const stuckAfter = time.Minute

// unit is pods that leave together or not at all: a plain pod, a surplus member, or a gang's minimum.
type unit struct {
	stays []*stay
	// priority is below every real one for a unit that is leaving anyway.
	priority int64
	// size is what its leaving costs: its number of pods, or their share of a node.
	size float64
	// whole is set for a gang's minimum, which takes the gang's surplus with it.
	whole   bool
	surplus []*unit
	parent  *unit
	// started is when its oldest pod did, in nanoseconds. The youngest lose the least work.
	started int64
	// budgets counts its pods under each disruption budget.
	budgets map[*budget]int
	gone    bool
}

const leaving = math.MinInt64

// stay is a unit's pods on one node.
type stay struct {
	*unit
	node int
	pods []fwk.PodInfo
}

// budget is a PodDisruptionBudget, with the disruptions that it still allows.
type budget struct {
	selector  labels.Selector
	disrupted map[string]metav1.Time
	allowed   int
}

func (c *clearing) addPod(u *unit, node int, info fwk.PodInfo) {
	if len(u.stays) == 0 || u.stays[len(u.stays)-1].node != node {
		st := &stay{unit: u, node: node}
		u.stays, c.stays[node] = append(u.stays, st), append(c.stays[node], st)
	}
	st := u.stays[len(u.stays)-1]
	st.pods = append(st.pods, info)
	started := info.GetPod().CreationTimestamp.UnixNano()
	if t := info.GetPod().Status.StartTime; t != nil {
		started = t.UnixNano()
	}
	if u.started == 0 || started < u.started {
		u.started = started
	}
}

// findVictims makes a unit of everything that the request may evict or wait for.
// It reports whether any of it has a lower priority.
func (c *clearing) findVictims(occupants gang.Occupants) (found bool) {
	budgets, minimums := c.readBudgets(), map[*gang.Running]*unit{}
	minimum := func(running *gang.Running) *unit {
		if minimums[running] == nil {
			minimums[running] = &unit{priority: int64(running.Priority), whole: true}
		}
		return minimums[running]
	}
	below := c.request.Rank.Priority
	for i, node := range c.nodes {
		for _, info := range node.GetPods() {
			pod := info.GetPod()
			running := occupants.Gangs[pod.UID]
			var u *unit
			switch {
			case c.spokenFor.Has(pod.UID) || stuck(pod):
				continue
			case pod.DeletionTimestamp != nil || occupants.Evicted.Has(pod.UID):
				found = found || gang.Priority(pod) < below
				c.addPod(&unit{priority: leaving}, i, info)
				continue
			case gang.Priority(pod) >= below, running != nil && running.Gang == c.request.Gang:
				continue
			case running == nil:
				u = &unit{priority: int64(gang.Priority(pod))}
			case running.Surplus.Has(pod.UID):
				u = &unit{priority: int64(gang.Priority(pod)), parent: minimum(running)}
				u.parent.surplus = append(u.parent.surplus, u)
			case running.Priority < below:
				u = minimum(running)
			default:
				continue
			}
			found = true
			u.size++
			u.cover(pod, budgets[pod.Namespace])
			c.addPod(u, i, info)
		}
	}
	return found
}

// findTenants makes a unit of every pod that will end of its own accord: an empty cluster is one
// without them.
func (c *clearing) findTenants(occupants gang.Occupants) {
	demand := c.sample().demand
	for i, node := range c.nodes {
		for _, info := range node.GetPods() {
			pod := info.GetPod()
			if running := occupants.Gangs[pod.UID]; permanent(pod) || c.spokenFor.Has(pod.UID) || running != nil && running.Gang == c.request.Gang {
				continue
			}
			u := &unit{}
			for _, d := range demand {
				if has := valueOf(node.GetAllocatable(), d.resource); has > 0 {
					u.size = max(u.size, float64(takenBy(info, d.resource))/float64(has))
				}
			}
			if pod.DeletionTimestamp != nil {
				u.priority, u.size = leaving, 0
			}
			c.addPod(u, i, info)
		}
	}
}

func stuck(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) > stuckAfter
}

// permanent is true of the pods that come with a node.
func permanent(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
}

func (c *clearing) readBudgets() map[string][]*budget {
	all, err := c.budgets.List(labels.Everything())
	c.fail(err)
	budgets := map[string][]*budget{}
	for _, pdb := range all {
		if selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector); err == nil {
			budgets[pdb.Namespace] = append(budgets[pdb.Namespace],
				&budget{selector, pdb.Status.DisruptedPods, int(pdb.Status.DisruptionsAllowed)})
		}
	}
	return budgets
}

func (u *unit) cover(pod *corev1.Pod, budgets []*budget) {
	for _, b := range budgets {
		if _, counted := b.disrupted[pod.Name]; !counted && b.selector.Matches(labels.Set(pod.Labels)) {
			if u.budgets == nil {
				u.budgets = map[*budget]int{}
			}
			u.budgets[b]++
		}
	}
}

// withSurplus returns units, each followed by the surplus that would go with it.
func withSurplus(units []*unit) (all []*unit) {
	for _, u := range units {
		all = append(all, u)
		for _, extra := range u.surplus {
			if !extra.gone {
				all = append(all, extra)
			}
		}
	}
	return all
}

// violations counts the pods of units that their budgets do not allow to go.
func violations(units ...*unit) (n int) {
	var used map[*budget]int
	for _, u := range units {
		for b, pods := range u.budgets {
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

// byClass orders units by budget, then priority, then being a gang, the dearest first.
func byClass(a, b *unit) int {
	return cmp.Or(compareBool(violations(b) > 0, violations(a) > 0), cmp.Compare(b.priority, a.priority), compareBool(b.whole, a.whole))
}

// dearestFirst orders units by how much is lost with them.
func dearestFirst(a, b *unit) int {
	return cmp.Or(byClass(a, b), compareBool(b.budgets != nil, a.budgets != nil), cmp.Compare(b.size, a.size), cmp.Compare(a.started, b.started))
}

// price is what some room costs. Its fields are compared in order.
type price struct {
	violations int
	priority   int64
	// gangs and size are for each member that gains a slot.
	gangs, size float64
	// strange is set on a node where the gang holds no room yet.
	strange bool
	age     int64
}

// priceOf prices the leaving of units, which makes room for the given number of members.
func priceOf(units []*unit, members int) price {
	p := price{violations: violations(units...), priority: leaving, age: math.MinInt64}
	for _, u := range units {
		p.priority, p.age = max(p.priority, u.priority), max(p.age, -u.started)
		p.size += u.size / float64(members)
		if u.whole {
			p.gangs += 1 / float64(members)
		}
	}
	return p
}

func (p price) compare(q price) int {
	// Sums of shares differ in the last bit by the order in which they were added.
	const precision = 1e9
	round := func(x float64) int64 { return int64(math.Round(x * precision)) }
	return cmp.Or(cmp.Compare(p.violations, q.violations), cmp.Compare(p.priority, q.priority),
		cmp.Compare(round(p.gangs), round(q.gangs)), cmp.Compare(round(p.size), round(q.size)),
		compareBool(p.strange, q.strange), cmp.Compare(p.age, q.age))
}

// present returns the stays on a node whose units have not gone, the dearest first.
func (c *clearing) present(node int) []*stay {
	stays := slices.DeleteFunc(slices.Clone(c.stays[node]), func(st *stay) bool { return st.gone })
	slices.SortStableFunc(stays, func(a, b *stay) int { return dearestFirst(a.unit, b.unit) })
	return stays
}
