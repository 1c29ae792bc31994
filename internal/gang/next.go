package gang

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// Step says what a gang's members are placed for.
type Step uint8

const (
	// Start is for a gang that has yet to have its minimum.
	Start Step = iota
	// Repair is for the replacements of lost members, each of which may start alone.
	Repair
	// Grow is for members that start together, on top of the minimum that the gang has reached.
	Grow
	// Extend is for a gang that needs no member. Any that are pending are its surplus.
	Extend
)

// Next returns the quorum of the members that are to be placed next. Replacements come first, so that they never wait for growth.
func (g Gang) Next() Quorum {
	if !g.WasWhole() {
		return g.Quorum()
	}
	repair := g.repairQuorum()
	switch {
	case g.Growing() && repair.Present() == 0:
		growth := g.Quorum()
		growth.Step = Grow
		return growth
	case repair.Need() > 0:
		return repair
	}
	return g.surplusQuorum()
}

// repairQuorum is met as soon as there is one replacement. A repair hold keeps the room of the others, so no placeholder stands for them.
func (g Gang) repairQuorum() Quorum {
	q := g.count(Quorum{Continues: true, Step: Repair})
	if g.Growing() && q.Need() > 0 {
		q.admits = func(m *Member) bool { return g.group(m.Group).replaces(m) }
	}
	for i, group := range g.Groups {
		share := &q.Groups[i]
		share.Missing += share.Expected
		share.Expected = 0
		if q.admits != nil && share.Need > 0 {
			share.Missing = max(share.Need-group.Members.countPending(group.replaces), 0)
		}
	}
	hasOtherObstacle := !q.Met() && q.Reason != schedulingv1alpha1.ReasonWaitingForMembers
	if q.mixed || hasOtherObstacle {
		return q
	}
	q.Diagnosis = Diagnosis{}
	if short := slices.IndexFunc(q.Groups, func(share GroupQuorum) bool { return share.Missing > 0 }); short >= 0 && q.Present() == 0 {
		group := g.Groups[short]
		q.Diagnosis = group.shortage(q.Groups[short].Missing, group.Minimum())
	}
	return q
}

// surplusQuorum is for a gang that has all of its minMember.
func (g Gang) surplusQuorum() Quorum {
	q := g.Quorum()
	q.Step = Extend
	if !q.Met() || g.Count(Pending) == 0 {
		return q
	}
	// Surplus waits behind everyone else. That would starve the pods of a sweep, and an update that goes on only once its next pod runs.
	if i := slices.IndexFunc(g.Groups, func(group Group) bool { return g.Independent || group.surges() }); i >= 0 {
		q.Step = Grow
		q.Groups[i].Need = 1
		return q
	}
	q.admits = func(m *Member) bool { return !g.group(m.Group).isFull() }
	waits := func(group Group) bool { return group.Members.Count(Pending) > 0 }
	if !slices.ContainsFunc(g.Groups, func(group Group) bool { return waits(group) && !group.isFull() }) {
		full := g.Groups[slices.IndexFunc(g.Groups, waits)]
		q.Diagnosis = Diagnosis{ReasonSurplusWaits,
			fmt.Sprintf("%s %s runs its minMember of %d, and its surplusPolicy is Wait", full.Kind, full.Name, full.MinMember)}
	}
	return q
}

func (g Group) isFull() bool { return g.SurplusWaits && g.Members.Count(Bound) >= g.MinMember }

// surges reports whether a rolling update waits for a pod on top of the minimum. Where surplus waits, that is only one which
// the update has made on top of all others, and each revision then has a controller of its own.
func (g Group) surges() bool {
	if g.Life != Service || g.Members.Count(Pending) == 0 {
		return false
	}
	if !g.SurplusWaits && g.Updating() {
		return true
	}
	return activeDiffer(g.Members, func(m *Member) types.UID { return m.Controller })
}

// Updating reports whether the group is that of a service whose members come from several pod templates.
func (g Group) Updating() bool {
	return g.Life == Service && activeDiffer(g.Members, func(m *Member) string { return m.Template })
}

// activeDiffer reports whether the members that are pending or bound have more than one value of a field.
func activeDiffer[T comparable](ms *Members, field func(*Member) T) bool {
	var first *Member
	for m := range ms.Current() {
		switch {
		case m.State != Pending && m.State != Bound:
		case first == nil:
			first = m
		case field(m) != field(first):
			return true
		}
	}
	return false
}

func (ms *Members) countPending(match func(*Member) bool) (n int) {
	for m := range ms.Current() {
		if m.State == Pending && match(m) {
			n++
		}
	}
	return n
}
