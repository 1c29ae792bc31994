package queue

import (
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

// occupancy keeps what the planner has to know about the running gangs. Like kube-scheduler's snapshot of the nodes, that changes
// only when it is updated, and an update costs only as much as has changed. So a plan reads it without a lock.
type occupancy struct {
	registry *registry
	loans    *loans
	current  rights.Occupants
	// guarantees holds the changes to the current ones that are still to be made. An empty name is for a run that has none.
	guarantees rights.Guarantees
}

// occupant is what one gang has entered in the occupants.
type occupant struct {
	// running is nil for a gang that does not run, and for members without a group, which are evicted one by one.
	running *rights.RunningGang
	pods    []types.UID
}

func newOccupancy(args *configv1.LockstepArgs, registry *registry, loans *loans) *occupancy {
	return &occupancy{registry: registry, loans: loans, guarantees: rights.Guarantees{}, current: rights.Occupants{
		Guarantees:   rights.Guarantees{},
		Gangs:        map[types.UID]*rights.RunningGang{},
		PromisedEnds: map[types.UID]time.Time{},
		MinRun:       seconds(args.MinRunSeconds),
		MaxHold:      seconds(args.MaxHoldSeconds),
	}}
}

func (o *occupancy) update() *rights.Occupants {
	touched := o.registry.takeTouched()
	// All go before any comes, because a member may have moved from one of them to another.
	for _, e := range touched {
		for _, uid := range e.occupant.pods {
			delete(o.current.Gangs, uid)
			delete(o.current.PromisedEnds, uid)
		}
		e.occupant = occupant{}
	}
	for _, e := range touched {
		if o.registry.knows(e) {
			o.enter(e)
		}
	}
	for run, team := range o.guarantees {
		o.current.Guarantees[run] = team
		if team == "" {
			delete(o.current.Guarantees, run)
		}
	}
	clear(o.guarantees)
	if !o.current.Evicted.Equal(o.registry.pods.evicted) {
		o.current.Evicted = o.registry.pods.evicted.Clone()
	}
	if o.current.MinRun > 0 {
		o.current.Borrowers = o.borrowers()
	}
	return &o.current
}

// setGuarantee records the Team within whose guarantee a run is, or "". It reports whether the run was within one.
func (o *occupancy) setGuarantee(run types.UID, team string) (wasWithin bool) {
	before, changed := o.guarantees[run]
	if !changed {
		before = o.current.Guarantees[run]
	}
	o.guarantees[run] = team
	if team == o.current.Guarantees[run] {
		delete(o.guarantees, run)
	}
	return before != ""
}

// hasGainedGuarantee reports whether a run has come within a guarantee since the last update.
func (o *occupancy) hasGainedGuarantee(run types.UID) bool { return o.guarantees[run] != "" }

func (o *occupancy) enter(e *entry) {
	if e.exists() && e.Running() {
		e.occupant.running = o.describe(e)
	}
	promisedEnd := e.promisedEnd()
	if e.occupant.running == nil && promisedEnd.IsZero() {
		return
	}
	for m := range e.all {
		e.occupant.pods = append(e.occupant.pods, m.pod.UID)
		if e.occupant.running != nil && m.onNode() {
			o.current.Gangs[m.pod.UID] = e.occupant.running
		}
		if !promisedEnd.IsZero() {
			o.current.PromisedEnds[m.pod.UID] = promisedEnd
		}
	}
}

func (o *occupancy) describe(e *entry) *rights.RunningGang {
	running := &rights.RunningGang{Gang: e.id(), Priority: math.MinInt32, LowestPriority: math.MaxInt32, Began: e.began(), Surplus: o.surplusOf(e)}
	for m := range e.all {
		if m.onNode() {
			running.Priority = max(running.Priority, gang.Priority(m.pod))
			running.LowestPriority = min(running.LowestPriority, gang.Priority(m.pod))
			running.HasDevices = running.HasDevices || gang.HasDevices(m.pod)
		}
	}
	running.Sets = surplusSetsOf(e, running.Surplus)
	return running
}

// surplusOf returns the members on nodes that e can do without, or nil.
func (o *occupancy) surplusOf(e *entry) (surplus sets.Set[types.UID]) {
	for i, g := range e.groups {
		minimum := e.Groups[i].MinMember
		if e.Independent {
			minimum = 0
		}
		for _, m := range o.beyond(g, minimum) {
			if surplus == nil {
				surplus = sets.New[types.UID]()
			}
			surplus.Insert(m.pod.UID)
		}
	}
	return surplus
}

// beyond returns the members on nodes that a group has beyond its minimum. One that has borrowed its room as surplus stays surplus, whatever its rank.
func (o *occupancy) beyond(g *group, minimum int) []*member {
	if g.counts.Count(gang.Bound) <= minimum {
		return nil
	}
	own := g.where(func(m *member) bool { return m.onNode() && !o.loans.owesAsSurplus(m.pod.UID) })
	borrowed := g.where(func(m *member) bool { return m.onNode() && o.loans.owesAsSurplus(m.pod.UID) })
	return slices.Concat(own, borrowed)[minimum:]
}

// borrowers returns the pods that run on a loan, and the members that would have to be evicted with them.
func (o *occupancy) borrowers() sets.Set[types.UID] {
	pods := sets.New[types.UID]()
	whole := sets.New[*entry]()
	for _, pod := range o.loans.borrowers() {
		pods.Insert(pod.UID)
		if set := o.current.Gangs[pod.UID].SetOf(pod.UID); set != nil {
			pods.Insert(set.Members...)
		}
		if o.current.Gangs[pod.UID].Needs(pod.UID) {
			whole.Insert(o.registry.members[pod.UID].group.entry)
		}
	}
	for e := range whole {
		pods.Insert(e.occupant.pods...)
	}
	return pods
}
