package queue

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// Snapshot is what some gangs are like at one moment. It is plain data, which later changes to the queue do not reach.
type Snapshot struct {
	At    time.Time
	Gangs []GangState
}

// GangState is what one gang is like. A new leader restores the part of it that is [Durable].
type GangState struct {
	Gang  gang.ID
	Phase Phase
	// Diagnosis says why the gang waits. It is zero if it does not, or has yet to be tried.
	Diagnosis gang.Diagnosis
	// Preparing, unless empty, says whose volumes or devices it waits for on its nodes.
	Preparing string
	// HasQuorum is set if the gang has the members that it needs, and LacksRoom if it has yet to find nodes for its minimum.
	HasQuorum, LacksRoom bool
	// Key is its place in the order, and Place that in the line. They are zero unless it lacks room.
	Key   order.Key
	Place Place
	// Sharing says what its namespace's use has to do with that place. It is empty if nothing, and behind the front of the line.
	Sharing string
	// Groups has an entry for each group that has pending members.
	Groups []GroupState
	// Unplaceable is a replacement for which there is no room, in a gang that is deleted if it cannot be repaired. It is empty for any other.
	Unplaceable types.UID
	// Held has what each of its holds is for.
	Held []HeldRoom
	// Occupied has, by node, the devices of the pods that have to leave that room.
	Occupied map[string]share.Amounts

	Durable
}

// GroupState is the members of one group that wait.
type GroupState struct {
	// Shortage says what the gang lacks, as this group sees it. It is zero if the gang has its quorum.
	Shortage gang.Diagnosis
	// Pending are the members, the most important first.
	Pending []*corev1.Pod
}

// Durable is what the next leader could not work out from the gang's pods and groups.
type Durable struct {
	Period Period
	// Patience is how long the gang waits for a pod in its way to leave. It is 0 as long as that is maxHoldSeconds.
	Patience time.Duration
	// WaitingSince is zero if the members' creation shows it.
	WaitingSince time.Time
	// Turn is the one that it has kept over an eviction, or zero.
	Turn time.Time
	// Guarantee is empty if the gang has no devices, or no Team guarantees any.
	Guarantee schedulingv1alpha1.Guarantee
	// HeldRoom is set if it held room by a plan. It is only ever read back.
	HeldRoom bool
	// AsksForMore is set for a running gang that waits for more room than it has had.
	AsksForMore bool
	// BindRefusedAt is when the bind of a pending member first failed, or zero.
	BindRefusedAt time.Time
	RunsAtLimit   RunsAtLimit
	// Eviction is nil unless the gang is being evicted whole.
	Eviction *EvictionRecord
	// Holds are the gang's own. Only those whose purpose is stored outlast a leader.
	Holds []*hold.Hold
	// Loans are those of its room.
	Loans []hold.Loan
}

// PhaseOf returns a gang's phase. One that the queue does not know is Idle.
func (q *Queue) PhaseOf(ref gang.Ref) Phase {
	if e := q.registry.gangs[ref]; e != nil {
		return e.phase
	}
	return Idle
}

// Snapshot describes those of the named gangs that the queue knows. It takes time in proportion to their members.
func (q *Queue) Snapshot(gangs []gang.Ref, now time.Time) Snapshot {
	snapshot := Snapshot{At: now}
	for _, ref := range gangs {
		if e := q.registry.gangs[ref]; e != nil {
			snapshot.Gangs = append(snapshot.Gangs, q.stateOf(e))
		}
	}
	return snapshot
}

func (q *Queue) stateOf(e *entry) GangState {
	state := GangState{
		Gang:      e.id(),
		Phase:     e.phase,
		Diagnosis: e.diagnosis,
		Preparing: e.start.preparing,
		HasQuorum: e.quorum.Met(),
		LacksRoom: e.lacksRoom(),
		Durable: Durable{
			Period:      e.period.Period,
			Patience:    e.patience.length,
			Guarantee:   q.Teams.statusOf(e),
			RunsAtLimit: e.history.runsAtLimit,
			Eviction:    evictionUnderWay(e),
			Holds:       q.holds.of(e, hold.Any),
			Loans:       q.loans.of(e),
		},
	}
	state.Held = q.heldRoom(state.Holds)
	state.Occupied = q.stock.awaitedBy(state.Holds)
	state.Place.Holders = e.place.Holders
	if state.LacksRoom && e.diagnosis.Reason != "" {
		state.Key = e.summary.key
		state.Place = e.place.Place
		state.AsksForMore = e.summary.asksForMore
		if membersHideAge := e.summary.waitingSince.Before(e.summary.completeAt) || e.summary.mayHaveBeenGated; membersHideAge {
			state.WaitingSince = e.summary.waitingSince
		}
		if w := q.book.Waiter(e.ref()); w != nil {
			state.Turn = w.KeptTurn
			if e.place.Front && e.place.Position > 0 {
				state.Sharing = q.book.DescribePlace(w)
			}
		}
	}
	oldest := state.addPending(e)
	isBeyondRepair := state.LacksRoom && e.diagnosis.Reason == schedulingv1alpha1.ReasonUnschedulable && isBroken(e) && !e.reclaimsLater
	if isBeyondRepair && oldest != nil && e.Policy.MemberLossPolicy == schedulingv1alpha1.MemberLossDeleteGroup {
		state.Unplaceable = oldest.pod.UID
	}
	return state
}

// addPending lists e's pending members, and returns the oldest, or nil.
func (s *GangState) addPending(e *entry) (oldest *member) {
	for i, g := range e.groups {
		var group GroupState
		if !e.quorum.Met() {
			group.Shortage = e.quorum.SeenFrom(e.Groups[i], e.quorum.Groups[i])
		}
		for _, m := range g.where((*member).pending) {
			group.Pending = append(group.Pending, m.pod)
			s.BindRefusedAt = gang.Earliest(s.BindRefusedAt, m.refusedAt)
			if oldest == nil || byAge(m, oldest) < 0 {
				oldest = m
			}
		}
		if len(group.Pending) > 0 {
			s.Groups = append(s.Groups, group)
		}
	}
	return oldest
}
