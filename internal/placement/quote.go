package placement

import (
	"cmp"
	"slices"

	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
)

// quote is the price of one more slot on a node.
type quote struct {
	node int
	// priced is false until the node has been looked at, and again after it has changed.
	priced  bool
	price   price
	victims []*unit
}

func (q quote) before(other quote) bool {
	return cmp.Or(compareBool(q.priced, other.priced), q.price.compare(other.price), cmp.Compare(q.node, other.node)) < 0
}

// quote finds the cheapest units whose leaving lets one more member onto a node.
func (c *clearing) quote(m *market, sh *shape, cy *cycle, i, left int) (quote, bool) {
	node := c.nodes[i]
	offer := func(victims []*unit, gained int) quote {
		for _, u := range victims {
			gained = max(gained, c.gain(m, sh, u))
		}
		q := quote{node: i, priced: true, victims: victims, price: priceOf(withSurplus(victims), max(min(gained, left), 1))}
		q.price.strange = !c.held.Has(node.Node().Name)
		return q
	}
	status := cy.RunFilterPluginsWithNominatedPods(c.ctx, cy.state, cy.pod, node)
	if c.passes(status) {
		return offer(nil, 1), true
	}
	present := c.present(i)
	if status.Code() != fwk.Unschedulable || len(present) == 0 {
		return quote{}, false
	}
	victims, gained := c.spare(sh, cy, node, present)
	if victims == nil {
		return quote{}, false
	}
	best := offer(victims, gained)
	// Sparing large gangs first can cost several small ones where one large one would have done.
	if best.price.gangs > 0 && len(present) > 1 {
		slices.SortStableFunc(present, func(a, b *stay) int { return cmp.Or(byClass(a.unit, b.unit), cmp.Compare(a.size, b.size)) })
		if other := offer(c.spare(sh, cy, node, present)); other.before(best) {
			best = other
		}
	}
	return best, true
}

// spare takes stays off a node and puts back as many as it can, in order. It returns the units that
// have to go, or nil if even all are not enough, and how many members the node would then take.
func (c *clearing) spare(sh *shape, cy *cycle, node fwk.NodeInfo, stays []*stay) (victims []*unit, room int) {
	fits := func() bool { return c.passes(cy.RunFilterPluginsWithNominatedPods(c.ctx, cy.state, cy.pod, node)) }
	if c.lift(cy, node, stays...); !fits() {
		c.lower(cy, node, stays...)
		return nil, 0
	}
	var off []*stay
	for _, st := range stays {
		if st.parent != nil && slices.Contains(victims, st.parent) {
			off = append(off, st)
		} else if c.lower(cy, node, st); !fits() {
			c.lift(cy, node, st)
			off, victims = append(off, st), append(victims, st.unit)
		}
	}
	defer c.lower(cy, node, off...)
	return victims, sh.copies(node, nil)
}

// gain estimates how many slots the leaving of a whole gang would open.
func (c *clearing) gain(m *market, sh *shape, u *unit) int {
	if !u.whole {
		return 0
	}
	if _, known := m.gains[u]; !known {
		byNode, gain := map[int][]fwk.PodInfo{}, 0
		for _, st := range stays(withSurplus([]*unit{u})) {
			if m.nodes.Has(st.node) {
				byNode[st.node] = append(byNode[st.node], st.pods...)
			}
		}
		for i, pods := range byNode {
			if sh.table.rows[i].status.Code() != fwk.UnschedulableAndUnresolvable {
				gain += sh.copies(c.nodes[i], pods) - sh.copies(c.nodes[i], nil)
			}
		}
		m.gains[u] = gain
	}
	return m.gains[u]
}

// lift takes pods off a node for the length of a quote, and lower puts them back.
func (c *clearing) lift(cy *cycle, node fwk.NodeInfo, stays ...*stay) {
	for _, st := range stays {
		for _, pod := range st.pods {
			c.fail(node.RemovePod(klog.FromContext(c.ctx), pod.GetPod()))
			if !cy.local {
				c.passes(cy.RunPreFilterExtensionRemovePod(c.ctx, cy.state, cy.pod, pod, node))
			}
		}
	}
}

func (c *clearing) lower(cy *cycle, node fwk.NodeInfo, stays ...*stay) {
	for _, st := range stays {
		for _, pod := range st.pods {
			node.AddPodInfo(pod)
			if !cy.local {
				c.passes(cy.RunPreFilterExtensionAddPod(c.ctx, cy.state, cy.pod, pod, node))
			}
		}
	}
}
