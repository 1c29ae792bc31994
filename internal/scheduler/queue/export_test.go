package queue

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// Rechecks reports whether a gang wants the room of its placeholders planned again.
func (q *Queue) Rechecks(ref gang.Ref) bool {
	e := q.registry.gangs[ref]
	return e != nil && e.awaited.recheck
}

// GivesUpOn reports whether a gang takes some pod for a service because it has waited for it in vain.
func (q *Queue) GivesUpOn(ref gang.Ref, pod types.UID) bool {
	return q.registry.gangs[ref].patience.givenUp.Has(pod)
}

// Waiter returns what the book of shares has made of a gang's request, or nil.
func (q *Queue) Waiter(ref gang.Ref) *share.Waiter { return q.book.Waiter(ref) }

// Balance is the part of a tick that no deadline calls for.
func (q *Queue) Balance(now time.Time) { q.Teams.balance(now) }

// HasPostponed reports whether a gang lets shorter ones try first.
func (q *Queue) HasPostponed(ref gang.Ref) bool {
	e := q.registry.gangs[ref]
	return e != nil && e.postponed != 0
}

// LongestRunOf returns how long the pending members of a gang are taken to keep their room at most, or 0.
func (q *Queue) LongestRunOf(ref gang.Ref) time.Duration { return q.registry.gangs[ref].summary.limit }

// IsBarred reports whether its Team's limit keeps a gang from starting members.
func (q *Queue) IsBarred(ref gang.Ref, now time.Time) bool {
	return limitObstacle(q.registry.gangs[ref], now).Reason != ""
}

// HoldForOther enters a hold whose owner is no gang.
func (q *Queue) HoldForOther(h *hold.Hold) { q.holds.ledger.Put(h) }

// Remains counts what q still keeps, by where. It is empty for a queue that knows of nothing.
func (q *Queue) Remains() map[string]int {
	r := q.registry
	q.Teams.balance(time.Time{})
	occupants := q.Occupants()
	remains := map[string]int{
		"gangs": len(r.gangs), "groups": len(r.groups), "members": len(r.members), "binding": q.Binds.UnderWay(), "stranded": len(r.stranded),
		"pods": len(r.pods.byUID), "priorities": len(r.pods.priorities), "evicted": len(r.pods.evicted),
		"waiting": len(q.phases.waiting), "queued": q.phases.queued.Len(), "unsorted": len(q.phases.unsorted), "sleeping": len(q.phases.sleeping),
		"holders": len(slices.Collect(q.holds.ledger.Owners())), "holds": len(q.Holds().ByNode),
		"lenders": len(q.loans.byLender), "borrowers": len(q.loans.byPod), "broken": len(q.idlers.broken), "never ran": len(q.idlers.neverRan),
		"occupants": len(occupants.Gangs), "promises": len(occupants.PromisedEnds), "guarantees": len(occupants.Guarantees),
		"shares": q.book.Len(), "held charges": len(q.Teams.charges.held), "hold order": len(q.holdOrder.holderOf), "placed": len(r.pods.placed),
	}
	if q.phases.attempt != nil {
		remains["attempt"] = 1
	}
	maps.DeleteFunc(remains, func(_ string, n int) bool { return n == 0 })
	return remains
}

// Attempt returns the one that is under way, or nil.
func (q *Queue) Attempt() *Attempt { return q.phases.attempt }
