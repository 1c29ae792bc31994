package gang

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// MaxMembers is the largest sum of minMember that one gang may have.
const MaxMembers = 100_000

// Quorum says whether a gang has the members that it needs.
type Quorum struct {
	// Diagnosis is zero if the quorum is met.
	Diagnosis
	// Needs holds, for each of the gang's Groups, how many more members need a node.
	Needs []int
	// Short holds, for each of the gang's Groups, how many of those do not exist or cannot be placed.
	Short []int

	// underway is set if members of this run have started already.
	underway bool
	// retriers, if not nil, limits the quorum to the pods of these controllers.
	retriers sets.Set[types.UID]
}

// Met reports whether the gang may be placed, or already is.
func (q Quorum) Met() bool { return q.Reason == "" }

// Need returns how many more members need a node. It is 0 for a gang that is whole.
func (q Quorum) Need() (n int) {
	for _, need := range q.Needs {
		n += need
	}
	return n
}

func (q Quorum) admits(m *member) bool {
	return m.standing == Waiting && (q.retriers == nil || q.retriers.Has(m.controller()))
}

// Quorum counts the gang's members. Succeeded ones count while some member still runs, or for
// the retries of a controller that owns one of them; a rerun by another controller starts from nothing.
func (g Gang) Quorum() Quorum {
	if g.Occupying() > 0 {
		return g.quorum(Quorum{underway: true}, func(r *Roster) int {
			return r.occupying() + r.counts[Succeeded] + r.CleanedUp
		})
	}
	if retriers := g.retriers(); retriers != nil {
		q := g.quorum(Quorum{underway: true, retriers: retriers}, func(r *Roster) int { return r.counts[Succeeded] })
		if q.Met() {
			return q
		}
	}
	return g.quorum(Quorum{}, func(*Roster) int { return 0 })
}

// retriers returns the controllers that own both a succeeded and a waiting member.
func (g Gang) retriers() (found sets.Set[types.UID]) {
	// The clean-up of a finished gang must not walk its controllers for each pod.
	if g.sum(func(r *Roster) int { return len(r.waitingBy) }) == 0 {
		return nil
	}
	for _, done := range g.Groups {
		for owner := range done.Roster.succeededBy {
			if g.sum(func(r *Roster) int { return r.waitingBy[owner] }) > 0 {
				if found == nil {
					found = sets.New[types.UID]()
				}
				found.Insert(owner)
			}
		}
	}
	return found
}

func (g Gang) quorum(q Quorum, started func(*Roster) int) Quorum {
	q.Diagnosis = g.Obstacle
	q.Needs, q.Short = make([]int, len(g.Groups)), make([]int, len(g.Groups))
	size := 0
	for _, group := range g.Groups {
		size += group.MinMember()
	}
	if size > MaxMembers && q.Met() {
		q.Diagnosis = Diagnosis{schedulingv1alpha1.ReasonUnschedulable,
			fmt.Sprintf("minMember adds up to %d; a gang may have at most %d", size, MaxMembers)}
	}
	for i, group := range g.Groups {
		waiting := group.Roster.counts[Waiting]
		if q.retriers != nil {
			waiting = 0
			for owner := range q.retriers {
				waiting += group.Roster.waitingBy[owner]
			}
		}
		q.Needs[i] = max(group.MinMember()-started(group.Roster), 0)
		q.Short[i] = max(q.Needs[i]-waiting, 0)
		if q.Short[i] > 0 && q.Met() {
			q.Diagnosis = group.shortage(q.Short[i])
		}
	}
	return q
}

// Of returns the diagnosis of a quorum that is not met, as one of the gang's groups sees it.
// short is that group's entry in Short.
func (q Quorum) Of(group Group, short int) Diagnosis {
	switch {
	case q.Reason != schedulingv1alpha1.ReasonWaitingForMembers:
		return q.Diagnosis
	case short > 0:
		return group.shortage(short)
	}
	return Diagnosis{schedulingv1alpha1.ReasonWaitingForGangGroup, q.Message}
}

func (g Group) shortage(short int) Diagnosis {
	message := fmt.Sprintf("PodGroup %s has %d of %d members", g.Name, g.MinMember()-short, g.MinMember())
	if n := g.Roster.counts[Gated]; n > 0 {
		message += fmt.Sprintf("; %d more behind scheduling gates", n)
	}
	if n := g.Roster.counts[Foreign]; n > 0 {
		message += fmt.Sprintf("; %d more name another scheduler", n)
	}
	return Diagnosis{schedulingv1alpha1.ReasonWaitingForMembers, message}
}
