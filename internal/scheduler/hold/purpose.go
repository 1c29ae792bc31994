package hold

import (
	"maps"
	"slices"
	"time"
)

// Purpose says why room is held. The metrics call it the hold's kind.
type Purpose string

const (
	// Gathering is a free slot that a NonStrict gang has collected.
	Gathering Purpose = "gathering"
	// Ageing is a slot, free or not, for a gang that has waited too long.
	Ageing Purpose = "ageing"
	// Added is a free slot on a node that has joined the cluster while the gang waited, and so was probably added for it.
	Added Purpose = "added"
	// Preemption is a slot of a gang that has evicted others.
	Preemption Purpose = "preemption"
	// Bind is the slot of a member whose bind failed.
	Bind Purpose = "bind"
	// Repair is the slot of a lost member.
	Repair Purpose = "repair"
	// Placeholder is the slot of a member that has yet to be created, in a gang that has started.
	Placeholder Purpose = "placeholder"
	// MinResources is a part of a started gang's minResources that its members do not use yet.
	MinResources Purpose = "minResources"
)

// NewNodeAge is how long a node counts as added. The rest of a scale-up has come by then, and Cluster Autoscaler
// by default leaves an empty node standing for as long.
const NewNodeAge = 10 * time.Minute

// Limits are the settings that bound one gang's holds.
type Limits struct {
	MaxHold, MaxAgeing time.Duration
	// Timeout and Repair are those of the gang's policy.
	Timeout, Repair time.Duration
}

// beneficiary says whom the room is for.
type beneficiary uint8

const (
	// waitingGang is a gang that has not had the room. Its hold comes from a plan, and the next plan replaces it.
	waitingGang beneficiary = iota
	// refusedMember exists, and has had the room.
	refusedMember
	// replacement does not exist yet. The member that it replaces has had the room.
	replacement
	// podToCome does not exist yet. Its gang has started with the room.
	podToCome
)

// traits is all that differs between purposes.
type traits struct {
	heldFor beneficiary
	// firm holds yield only to a guarantee or a higher priority. The others yield to whatever goes before their owner.
	firm bool
	// lent room may be used by whoever does not delay the owner.
	lent bool
	// stored holds are listed in the owner's status, because no plan would make them again as they were.
	stored bool
	// limit is how long the room is held at most.
	limit func(Limits) time.Duration
}

var purposes = map[Purpose]traits{
	Gathering:    {heldFor: waitingGang, limit: timeout},
	Ageing:       {heldFor: waitingGang, lent: true, limit: maxAgeing},
	Added:        {heldFor: waitingGang, limit: newNodeAge},
	Preemption:   {heldFor: waitingGang, firm: true, limit: maxHold},
	Bind:         {heldFor: refusedMember, firm: true, limit: maxHold},
	Repair:       {heldFor: replacement, firm: true, stored: true, limit: repair},
	Placeholder:  {heldFor: podToCome, firm: true, stored: true, limit: maxHold},
	MinResources: {heldFor: podToCome, firm: true, stored: true, limit: timeout},
}

func maxHold(l Limits) time.Duration    { return l.MaxHold }
func maxAgeing(l Limits) time.Duration  { return l.MaxAgeing }
func timeout(l Limits) time.Duration    { return min(l.Timeout, l.MaxHold) }
func newNodeAge(l Limits) time.Duration { return min(NewNodeAge, l.MaxHold) }
func repair(l Limits) time.Duration     { return min(l.Repair, l.MaxHold) }

// Purposes lists every purpose.
func Purposes() []Purpose { return slices.Sorted(maps.Keys(purposes)) }

// Limit returns how long room is held for p at most.
func (p Purpose) Limit(limits Limits) time.Duration { return purposes[p].limit(limits) }

// Any matches every purpose.
func Any(Purpose) bool { return true }

// Is matches the purpose p.
func (p Purpose) Is(other Purpose) bool { return p == other }

// Planned matches the holds that come from a plan, and that the next plan replaces.
func (p Purpose) Planned() bool { return purposes[p].heldFor == waitingGang }

// Retained matches all others. Their owner has had the room, or has started with it.
func (p Purpose) Retained() bool { return !p.Planned() }

// ForPodToCome matches the room of the pods that a gang has started without.
func (p Purpose) ForPodToCome() bool { return purposes[p].heldFor == podToCome }

// Firm matches the holds that yield only to a guarantee or a higher priority.
func (p Purpose) Firm() bool { return purposes[p].firm }

// Lent matches the holds whose room can be borrowed.
func (p Purpose) Lent() bool { return purposes[p].lent }

// Stored matches the holds that a status lists.
func (p Purpose) Stored() bool { return purposes[p].stored }
