package queue

import (
	"math/rand/v2"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// holdRules decides when room is held and when it is let go, and wakes the gangs that this concerns.
// The holds that come from a plan are in holds_planned.go, those of members in holds_kept.go, and those of members to come in anticipation.go.
type holdRules struct {
	ledger    *hold.Ledger
	gangs     map[gang.Ref]*entry
	phases    *phases
	effects   *Effects
	devicesOf func(types.UID) []hold.Device

	// maxAgeing bounds an ageing hold, and maxHold any other.
	maxHold, maxAgeing time.Duration
	// maxOutage is how long an ageing hold outlasts the loss of a node that it needs.
	maxOutage time.Duration
	jitter    *rand.Rand
}

func newHoldRules(config Config, gangs map[gang.Ref]*entry, phases *phases, effects *Effects) *holdRules {
	if config.DevicesOf == nil {
		config.DevicesOf = func(types.UID) []hold.Device { return nil }
	}
	return &holdRules{
		ledger: hold.NewLedger(), gangs: gangs, phases: phases, effects: effects, devicesOf: config.DevicesOf,
		maxHold: time.Duration(*config.Args.MaxHoldSeconds) * time.Second, maxAgeing: time.Duration(*config.Args.MaxAgeingSeconds) * time.Second,
		maxOutage: time.Duration(*config.Args.ReserveAfterSeconds) * time.Second,
		jitter:    rand.New(rand.NewPCG(config.Seed, 0)), //nolint:gosec // Jitter is no secret.
	}
}

// holders returns the gangs that hold room, in no order.
func (r *holdRules) holders() (holders []*entry) {
	for ref := range r.ledger.Holders() {
		holders = append(holders, r.gangs[ref])
	}
	return holders
}

func always(*hold.Hold) bool { return true }

// drop ends those of e's holds that are of the given kinds and match, and reports whether there were any.
func (r *holdRules) drop(e *entry, kinds func(hold.Kind) bool, match func(*hold.Hold) bool) bool {
	var dropped *hold.Hold
	for _, h := range r.ledger.Of(e.ref(), kinds) {
		if match(h) {
			r.ledger.Remove(h)
			dropped = h
		}
	}
	if dropped != nil {
		r.announceFree(dropped)
	}
	return dropped != nil
}

// announceFree wakes those that h, which has ended, may have been in the way of.
func (r *holdRules) announceFree(h *hold.Hold) {
	r.effects.Freed = h.Pod
	r.phases.wakeAll(blockerHolds, h.Gang)
}

// wakePlannersOn has the gangs plan again whose planned holds on node match.
func (r *holdRules) wakePlannersOn(node string, match func(*hold.Hold) bool) {
	for h := range r.ledger.On(node) {
		if h.Kind.Planned() && match(h) {
			r.phases.wake(r.gangs[h.Gang])
		}
	}
}

// trim ends the holds that e's members no longer call for.
func (r *holdRules) trim(e *entry) {
	if r.ledger.Count(e.ref(), hold.Any) == 0 {
		return
	}
	if !e.hasMembersToPlace() {
		// The next plan holds anew what the victims free.
		e.period.victims = nil
		r.dropPlanned(e)
	}
	switch {
	case e.Running():
		for i, g := range e.groups {
			need := e.quorum.Groups[i].Need
			r.limit(g, hold.Placeholder, need)
			r.limit(g, hold.Repair, need-r.ledger.CountIn(e.ref(), g.ref, hold.Placeholder))
		}
		return
	case e.restart.underWay():
		for i, g := range e.groups {
			r.limit(g, hold.Repair, e.Groups[i].MinMember)
		}
	default:
		// A gang that has nobody left is not repaired. It starts again, in its place in the order.
		r.drop(e, hold.Repair.Is, always)
	}
	if !e.quorum.Met() {
		r.drop(e, hold.Bind.Is, always)
	}
	if r.ledger.Count(e.ref(), hold.Bind.Is) == 0 {
		r.drop(e, hold.Kind.Anticipates, always)
	}
}
