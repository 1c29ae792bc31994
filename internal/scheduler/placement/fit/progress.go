package fit

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/amount"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// progress is what the [tries] have found so far.
type progress struct {
	search  *Search
	members quantifier
	// slots is nil if they have found no room. respected are the holds whose room the slots leave alone.
	slots     []plan.Slot
	respected []*hold.Hold
	// overridden and lent are those of the request's holds that are not among them.
	overridden, lent hold.ByNode
}

// run makes one try, if it is due.
func (p *progress) run(t try) {
	for t.when(p) {
		holds := t.holds(p)
		slots := p.search.placeAround(holds)
		if slots != nil || t.mandatory {
			p.adopt(slots, holds)
		}
		if !t.mandatory {
			return
		}
	}
}

func (p *progress) adopt(slots []plan.Slot, respected []*hold.Hold) {
	p.slots = slots
	p.respected = respected
	p.overridden = byNodeWithout(p.search.Request.Overridden, respected)
	p.lent = byNodeWithout(p.search.Request.Lent, respected)
	for i := range slots {
		slots[i].Borrowed = len(p.lent[slots[i].Node]) > 0
	}
}

func byNodeWithout(holds, excluded []*hold.Hold) hold.ByNode {
	if len(holds) == 0 {
		return nil
	}
	return hold.GroupByNode(slices.DeleteFunc(slices.Clone(holds), sets.New(excluded...).Has))
}

func always(*progress) bool { return true }

func mayOverride(p *progress) bool { return p.slots != nil && len(p.overridden) > 0 }

func takesMoreThanItHolds(p *progress) bool { return mayOverride(p) && p.overusedNode() != "" }

func borrows(p *progress) bool {
	return slices.ContainsFunc(p.slots, func(slot plan.Slot) bool { return slot.Borrowed })
}

func blockingHolds(p *progress) []*hold.Hold { return p.search.Request.Others }

func plusOverridden(p *progress) []*hold.Hold {
	return slices.Concat(p.respected, p.search.Request.Overridden)
}

func plusOverriddenOnThatNode(p *progress) []*hold.Hold {
	return slices.Concat(p.respected, p.overridden[p.overusedNode()])
}

func plusLent(p *progress) []*hold.Hold { return slices.Concat(p.respected, p.search.Request.Lent) }

// overusedNode returns a node with overridden holds on which the slots take more of something than the gang holds there, or "".
func (p *progress) overusedNode() string {
	left := map[string]amount.List{}
	for _, h := range p.search.Request.Own {
		left[h.Node()] = left[h.Node()].Plus(amount.FromResourceList(gang.Requests(h.Pod)), 1)
	}
	for _, slot := range p.slots {
		if len(p.overridden[slot.Node]) == 0 {
			continue
		}
		left[slot.Node] = left[slot.Node].Plus(amount.FromResourceList(gang.Requests(slot.Pod)), -1)
		if left[slot.Node].AnyNegative() {
			return slot.Node
		}
	}
	return ""
}
