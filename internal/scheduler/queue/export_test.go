package queue

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Doubts reports whether a gang wants the room of its placeholders planned again.
func (q *Queue) Doubts(ref gang.Ref) bool {
	return q.gangs[ref] != nil && q.gangs[ref].anticipation.unsure
}

// GivesUpOn reports whether a gang takes some pod for a service because it has waited for it in vain.
func (q *Queue) GivesUpOn(ref gang.Ref, pod types.UID) bool {
	return q.gangs[ref].patience.givenUp.Has(pod)
}

// Remains counts what q still keeps, by where. It is empty for a queue that knows of nothing.
func (q *Queue) Remains() map[string]int {
	remains := map[string]int{}
	for where, n := range map[string]int{
		"gangs": len(q.gangs), "groups": len(q.groups), "members": len(q.members), "binding": q.Binding(),
		"pods": len(q.pods.byUID), "priorities": len(q.pods.priorities), "evicted": len(q.pods.evicted),
		"waiting": len(q.phases.waiting), "queued": len(q.phases.queued), "unsorted": len(q.phases.unsorted), "sleeping": len(q.phases.sleeping),
		"holders": len(q.holds.holders()), "holds": len(q.Holds()), "reports": len(q.reporter.due),
		"lenders": len(q.loans.byLender), "borrowers": len(q.loans.byPod), "broken": len(q.idlers.broken), "never ran": len(q.idlers.neverRan), "stranded": len(q.stranded),
	} {
		if n != 0 {
			remains[where] = n
		}
	}
	if q.phases.attempt != nil {
		remains["attempt"] = 1
	}
	return remains
}
