package placement

import (
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// reprieveEffort is the number of placed members after which no further victim is tried for a reprieve.
const reprieveEffort = 4096

// preempt returns a slot for each member and the pods that must leave first, or nil if the request
// would not fit even then. Victims that are leaving already are among them.
func (s *session) preempt(occupants gang.Occupants) ([]gang.Slot, []*corev1.Pod) {
	defer s.rollback(s.checkpoint())
	c := s.newClearing()
	if !c.findVictims(occupants) || !c.prepare() {
		return nil, nil
	}
	start := c.checkpoint()
	if !c.arrange(c, c.all) || !c.hasMinResources() {
		return nil, nil
	}
	slots, units := slices.Clone(c.slots), slices.Clone(c.chosen)
	c.rollback(start)
	slots, units = c.reprieve(slots, units)

	c.evict(units...)
	var victims []*corev1.Pod
	for _, st := range stays(c.chosen) {
		for _, pod := range st.pods {
			victims = append(victims, pod.GetPod())
		}
	}
	// Waiting for equals to finish terminating is plain waiting, and holds nothing.
	if c.err != nil || !slices.ContainsFunc(victims, func(pod *corev1.Pod) bool { return gang.Priority(pod) < s.request.Rank.Priority }) {
		return nil, nil
	}
	return slots, victims
}

// reprieve spares the units that the others make unnecessary. The search takes the cheapest first,
// and a dear one that it needs later can free room enough to do without them.
func (c *clearing) reprieve(slots []gang.Slot, units []*unit) ([]gang.Slot, []*unit) {
	nodes := sets.New[int]()
	for _, st := range stays(units) {
		nodes.Insert(st.node)
	}
	for _, slot := range slots {
		i, _ := c.index(slot.Node)
		nodes.Insert(i)
	}
	onOffer, members := sets.List(nodes), len(slots)
	units = slices.DeleteFunc(slices.Clone(units), func(u *unit) bool { return u.parent != nil && slices.Contains(units, u.parent) })
	slices.SortStableFunc(units, func(a, b *unit) int {
		if order := compareBool(a.priority != leaving, b.priority != leaving); order != 0 {
			return order
		}
		return dearestFirst(a, b)
	})
	suffices := func(fewer []*unit) bool {
		defer c.rollback(c.checkpoint())
		c.evict(fewer...)
		if !c.arrange(filling{c.session}, onOffer) || len(c.slots) < members || !c.hasMinResources() {
			return false
		}
		slots, units = slices.Clone(c.slots), fewer
		return true
	}

	all := units
	sort.Search(len(all), func(n int) bool { return n > 0 && suffices(all[:n]) })
	limit := c.effort + reprieveEffort
	for i := 0; i < len(units) && len(units) > 1 && c.effort < limit; {
		c.effort++
		if units[i].priority == leaving || !suffices(slices.Delete(slices.Clone(units), i, i+1)) {
			i++
		}
	}
	return slots, units
}

// drain returns the slots that are closest to free, or nil if the request would not fit an empty cluster.
func (s *session) drain(occupants gang.Occupants) []gang.Slot {
	defer s.rollback(s.checkpoint())
	if _, _, ok := s.covers(func(name corev1.ResourceName) int64 {
		return s.sumOverNodes(func(node fwk.NodeInfo) int64 { return valueOf(node.GetAllocatable(), name) })
	}); !ok {
		return nil
	}
	c := s.newClearing()
	c.findTenants(occupants)
	if !c.prepare() || !c.arrange(c, c.all) {
		return nil
	}
	return slices.Clone(c.slots)
}
