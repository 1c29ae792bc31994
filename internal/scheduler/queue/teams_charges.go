package queue

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// charges tells the book of shares what room each namespace has. That is the room of its pods, from the moment at which
// they are given a node until they have gone, and the room that is held firmly for it. The stock is told of the first.
type charges struct {
	book      *share.Book
	stock     *stock
	registry  *registry
	holds     *holdBook
	loans     *loans
	occupancy *occupancy

	// heldBy lists, for each owner, the pods whose room it holds firmly. held has the charges for that, by the pod.
	// A pod that has changed gangs can have several.
	heldBy map[gang.Ref][]types.UID
	held   map[types.UID][]*share.Charge
}

func newCharges(book *share.Book, stock *stock, holds *holdBook, occupancy *occupancy) *charges {
	return &charges{
		book:      book,
		stock:     stock,
		registry:  holds.registry,
		holds:     holds,
		loans:     occupancy.loans,
		occupancy: occupancy,
		heldBy:    map[gang.Ref][]types.UID{},
		held:      map[types.UID][]*share.Charge{},
	}
}

// update charges anew what has changed since the last call, and returns those pods.
func (c *charges) update(now time.Time) []types.UID {
	owners := sets.New(c.holds.ledger.TakeFirmlyChanged()...)
	for _, e := range c.registry.takeRecounted() {
		c.markSurplus(e)
		if len(c.heldBy[e.ref()]) > 0 {
			owners.Insert(e.ref())
		}
	}
	for owner := range owners {
		c.forgetHolds(owner)
		if e := c.registry.gangs[owner]; e != nil {
			c.noteHolds(e)
		}
	}
	claims := sets.New[types.UID]()
	changed := c.registry.pods.takeChanged()
	for _, uid := range changed {
		charge := c.chargeOf(uid, now)
		c.registry.claims.follow(uid, charge != nil, claims)
		c.stock.setUse(uid, charge)
		c.chargeOnce(uid, charge)
	}
	for uid := range claims {
		charge := c.chargeOfClaim(uid, now)
		c.stock.setUse(uid, charge)
		c.book.Charge(uid, charge)
	}
	return changed
}

// chargeOnce charges either the room that a pod has, which may be nil, or what is held for it. The hold counts for a member that
// is still stopping. The pod does if it runs on, as after a bind whose reply was lost.
func (c *charges) chargeOnce(uid types.UID, own *share.Charge) {
	stays := own != nil && !own.Awaits && !c.isLeaving(uid)
	for i, held := range c.held[uid] {
		switch {
		case stays:
			held = nil
		case i == 0:
			// Under the pod's name, the hold keeps what the book knows of a node that is lost.
			own = held
			held = nil
		}
		c.book.Charge(holdID(uid, c.held[uid][i].Owner), held)
	}
	c.book.Charge(uid, own)
}

// isLeaving is for a pod that exists.
func (c *charges) isLeaving(uid types.UID) bool {
	return c.registry.pods.byUID[uid].DeletionTimestamp != nil || c.registry.pods.evicted.Has(uid)
}

// holdID names the charge for the room that a further owner holds for a pod.
func holdID(pod types.UID, owner gang.Ref) types.UID {
	return pod + types.UID("/"+string(owner.Kind)+"/"+owner.Name)
}

func (c *charges) forgetHolds(owner gang.Ref) {
	for _, uid := range c.heldBy[owner] {
		c.book.Charge(holdID(uid, owner), nil)
		c.registry.pods.changed.Insert(uid)
		c.held[uid] = slices.DeleteFunc(c.held[uid], func(held *share.Charge) bool { return held.Owner == owner })
		if len(c.held[uid]) == 0 {
			delete(c.held, uid)
		}
	}
	delete(c.heldBy, owner)
}

// markSurplus notes which of e's members its minimum can do without. Those of a sweep each stand for themselves instead.
func (c *charges) markSurplus(e *entry) {
	var surplus sets.Set[types.UID]
	if c.registry.knows(e) && e.exists() && !e.Independent {
		surplus = c.occupancy.surplusOf(e)
	}
	if len(surplus)+len(e.surplus) > 0 {
		c.registry.pods.changed.Insert(surplus.SymmetricDifference(e.surplus).UnsortedList()...)
	}
	for uid := range surplus {
		// A more important member has taken its place in the minimum, so it can be reclaimed now.
		if e.guarantee.team != "" && !e.surplus.Has(uid) && c.registry.members[uid].state == bound {
			c.holds.phases.wakeRefusedBy(refusedByGangs, e.ref())
			break
		}
	}
	e.surplus = surplus
}

// runOf returns the run that a pod of e's minimum belongs to.
func runOf(e *entry, pod types.UID) types.UID {
	if e.exists() && !e.Independent {
		return e.Root.UID
	}
	return pod
}

func newCharge(owner gang.Ref, pod *corev1.Pod, node string, amounts share.Amounts) *share.Charge {
	return &share.Charge{
		Owner:    owner,
		User:     share.UserOf(pod),
		Node:     node,
		Amounts:  amounts,
		Run:      pod.UID,
		Priority: gang.Priority(pod),
		Service:  gang.IsService(pod),
	}
}

func (c *charges) noteHolds(e *entry) {
	byShape := map[gang.Shape]share.Amounts{}
	asksForSurplus := asksBeyondMinimum(e)
	for _, h := range c.holds.of(e, hold.Purpose.Firm) {
		if _, known := byShape[h.Shape]; !known {
			byShape[h.Shape] = share.RequestedBy(h.Pod)
		}
		charge := newCharge(e.ref(), h.Pod, h.Node(), byShape[h.Shape])
		charge.Since = h.Created
		charge.Awaits = !asksForSurplus || (h.Purpose != hold.Repair && h.Purpose != hold.Placeholder)
		isForPendingMember := h.Purpose == hold.Preemption || h.Purpose == hold.Bind
		charge.AlwaysOver = h.Key.Standing == order.Surplus || (asksForSurplus && isForPendingMember)
		if !charge.AlwaysOver {
			charge.Run = runOf(e, h.Pod.UID)
		}
		others := slices.DeleteFunc(c.held[h.Pod.UID], func(held *share.Charge) bool { return held.Owner == charge.Owner })
		c.held[h.Pod.UID] = append(others, charge)
		c.registry.pods.changed.Insert(h.Pod.UID)
		c.heldBy[e.ref()] = append(c.heldBy[e.ref()], h.Pod.UID)
	}
}

// chargeOf returns the room that a pod has, or nil.
func (c *charges) chargeOf(uid types.UID, now time.Time) *share.Charge {
	pod := c.registry.pods.byUID[uid]
	if pod == nil {
		return nil
	}
	m := c.registry.members[uid]
	if m != nil && m.group.entry.isPlainPod() {
		m = nil
	}
	node, isNominated := c.nodeOf(pod, m)
	if node == "" {
		return nil
	}
	charge := newCharge(gang.PodRef(pod), pod, node, share.RequestedBy(pod))
	charge.Awaits = isNominated
	charge.AlwaysOver = c.isLeaving(uid)
	charge.Borrowed = c.loans.owes(uid)
	charge.Since = gang.StartOf(pod, now)
	charge.End = gang.EndOf(pod, time.Time{}, now)
	if m == nil {
		return charge
	}
	e := m.group.entry
	charge.Owner = e.ref()
	charge.AlwaysOver = charge.AlwaysOver || e.surplus.Has(uid)
	if !charge.AlwaysOver {
		charge.Run = runOf(e, uid)
	}
	return charge
}

// nodeOf returns the node on which a pod has room, or "". m is nil for a plain pod, which also has the room that it has evicted for.
func (c *charges) nodeOf(pod *corev1.Pod, m *member) (node string, isNominated bool) {
	switch {
	case m != nil && m.stranded:
		return "", false
	case pod.Spec.NodeName != "":
		return pod.Spec.NodeName, false
	case m != nil && m.state == binding:
		return m.node, false
	case m != nil:
		return "", false
	}
	if placed, found := c.registry.pods.placed[pod.UID]; found {
		return placed.node, false
	}
	return pod.Status.NominatedNodeName, true
}
