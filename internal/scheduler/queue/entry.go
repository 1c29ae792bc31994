package queue

import (
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// entry is one gang in the queue.
type entry struct {
	gang.Gang
	// groups has an element for each of Gang.Groups.
	groups []*group
	quorum gang.Quorum
	// version counts the changes to the gang's members and definition.
	version int

	// root and victim are derived from the members when they are needed. They are nil after a change.
	root   *plan.Part
	victim *victim
	// precedence and asks are worked out with root. precedence stays as it is while the gang is in the heap.
	precedence gang.Precedence
	asks       asks
	age        age
	// inherited is set if the run was under way when this replica took over, so that its binds may be unfinished.
	inherited bool
	// postponed is set while the gang, which fits, lets shorter ones try first. It is how long the gang runs.
	postponed time.Duration
	// resumed is set once such a gang has let enough others go first.
	resumed bool

	phase     Phase
	heapIndex int
	sleep     sleep
	backoff   backoff
	period    holdPeriod
	patience  patience
	report    report

	anticipation anticipation
	restart      restart
	failures     failures
}

func (e *entry) ref() gang.Ref { return e.Root.Ref }

func (e *entry) id() gang.ID { return gang.ID{Ref: e.ref(), UID: e.Root.UID} }

// exists reports whether the gang has a group in the API server. Members may name one that does not exist, and a plain pod has none.
func (e *entry) exists() bool { return e.Root.UID != "" && !e.isPlainPod() }

func sortByName(entries []*entry) []*entry {
	slices.SortFunc(entries, func(a, b *entry) int { return a.ref().Compare(b.ref()) })
	return entries
}

func (e *entry) changed() {
	e.version++
	e.root = nil
	e.victim = nil
	e.anticipation.unsure = e.anticipation.unsure && len(e.placedByUs()) > 0
	if e.repairing() {
		e.quorum = e.RepairQuorum()
	} else {
		e.quorum = e.Quorum()
	}
}

// idle is true of a gang that needs no plan: it has no pending member, and no placeholder that needs room.
func (e *entry) idle() bool { return e.Count(gang.Pending) == 0 && !e.lacksRoom() }

// hasMembersToPlace is also true of a gang that runs and has surplus members pending.
func (e *entry) hasMembersToPlace() bool { return e.quorum.Met() && !e.idle() }

// lacksRoom is true of a gang that has the members for its minimum, and not yet the nodes.
func (e *entry) lacksRoom() bool {
	return e.quorum.Met() && (e.quorum.Present() > 0 || e.anticipation.unsure && e.quorum.Expected() > 0)
}

// began returns when the current run did, or zero.
func (e *entry) began() time.Time { return e.groups[0].counts.Run().Began }

// promisedEnd returns when the current run has promised to end, or zero.
func (e *entry) promisedEnd() time.Time {
	if e.Policy.ExpectedRun == 0 || e.began().IsZero() {
		return time.Time{}
	}
	return e.began().Add(e.Policy.ExpectedRun)
}

// overdue reports whether the gang has waited long enough to age.
func (e *entry) overdue(now time.Time) bool {
	return e.Policy.ReserveAfter >= 0 && e.lacksRoom() && now.Sub(e.precedence.Since) >= e.Policy.ReserveAfter
}

// all yields the gang's members, in no order.
func (e *entry) all(yield func(*member) bool) {
	for _, g := range e.groups {
		for _, m := range g.members {
			if !yield(m) {
				return
			}
		}
	}
}

// victim is a running gang as others may evict it.
type victim struct {
	plan.VictimGang
	// lowest is the lowest priority among its members.
	lowest int32
}

// asVictim returns nil for a gang that does not run, and for members without a group, which are evicted one by one.
// A member that has borrowed its room as surplus stays surplus, whatever its rank.
func (e *entry) asVictim(loans *loans) *victim {
	if e.victim != nil || !e.exists() || !e.Running() {
		return e.victim
	}
	v := &victim{plan.VictimGang{Gang: e.id(), Priority: math.MinInt32, Began: e.began(), Surplus: sets.New[types.UID]()}, math.MaxInt32}
	for i, g := range e.groups {
		var own, borrowed []*member
		for _, m := range g.where((*member).onNode) {
			if loans.owesAsSurplus(m.pod.UID) {
				borrowed = append(borrowed, m)
			} else {
				own = append(own, m)
			}
		}
		for n, m := range append(own, borrowed...) {
			v.Priority = max(v.Priority, gang.Priority(m.pod))
			v.lowest = min(v.lowest, gang.Priority(m.pod))
			if n >= e.Groups[i].MinMember {
				v.Surplus.Insert(m.pod.UID)
			}
		}
	}
	e.victim = v
	return v
}
