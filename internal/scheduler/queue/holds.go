package queue

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
)

// holdBook is the ledger of holds, and wakes the gangs that the end of a hold concerns. What is held is decided by
// [plannedHolds], [retryHolds] and [absentPods].
type holdBook struct {
	ledger    *hold.Ledger
	registry  *registry
	phases    *phases
	effects   *Effects
	devicesOf func(types.UID) []hold.Device

	maxHold, maxAgeing time.Duration
}

func newHoldBook(config Config, registry *registry, phases *phases, effects *Effects) *holdBook {
	if config.DevicesOf == nil {
		config.DevicesOf = func(types.UID) []hold.Device { return nil }
	}
	return &holdBook{
		ledger:    hold.NewLedger(),
		registry:  registry,
		phases:    phases,
		effects:   effects,
		devicesOf: config.DevicesOf,
		maxHold:   seconds(config.Args.MaxHoldSeconds),
		maxAgeing: seconds(config.Args.MaxAgeingSeconds),
	}
}

func (b *holdBook) now() hold.Set { return b.ledger.Freeze(b.phases.ranking) }

// limit returns how long e holds room for a purpose at most.
func (b *holdBook) limit(e *entry, purpose hold.Purpose) time.Duration {
	return purpose.Limit(hold.Limits{MaxHold: b.maxHold, MaxAgeing: b.maxAgeing, Timeout: e.Policy.Timeout, Repair: e.Policy.Repair})
}

// reclaimGrace is the most time that the victims of a reclaim get to stop. They have gone well before their room is no longer held.
func (b *holdBook) reclaimGrace() time.Duration { return max(b.maxHold/2, time.Second) }

// holders yields the gangs that hold room, in no order. An owner that is no gang is left out.
func (b *holdBook) holders(yield func(*entry) bool) {
	for owner := range b.ledger.Owners() {
		if e := b.registry.gangs[owner]; e != nil && !yield(e) {
			return
		}
	}
}

// holdersOn returns the gangs that have a hold on node which matches.
func (b *holdBook) holdersOn(node string, match func(*hold.Hold) bool) (gangs []*entry) {
	for h := range b.ledger.On(node) {
		if e := b.registry.gangs[h.Owner.Ref]; e != nil && match(h) && !slices.Contains(gangs, e) {
			gangs = append(gangs, e)
		}
	}
	return gangs
}

func (b *holdBook) of(e *entry, purposes func(hold.Purpose) bool) []*hold.Hold {
	return b.ledger.Of(e.ref(), purposes)
}

func (b *holdBook) has(e *entry, purposes func(hold.Purpose) bool) bool {
	return b.ledger.Count(e.ref(), purposes) > 0
}

// find returns the hold of one purpose for m, or nil.
func (b *holdBook) find(m *member, purpose hold.Purpose) *hold.Hold {
	return b.ledger.Find(m.group.entry.ref(), m.group.ref, purpose, m.pod.UID)
}

// newRetained returns a hold for room that a pod of g has had until the given time. pod names the node.
// Such a hold ranks like a gang that is partly bound.
func (b *holdBook) newRetained(purpose hold.Purpose, g *group, pod *corev1.Pod, devices []hold.Device, since time.Time) *hold.Hold {
	e := g.entry
	key := order.Key{Priority: gang.Priority(pod), Standing: order.PartlyBound, Since: since, TieBreak: string(e.Root.UID)}
	key.Guarantee = e.guarantee.team
	key.Turn = since
	return &hold.Hold{
		Owner:   e.id(),
		Group:   g.ref,
		Purpose: purpose,
		Key:     key,
		Pod:     pod,
		Shape:   gang.ShapeOf(pod),
		Devices: devices,
		Free:    true,
		Created: since,
		Until:   since.Add(b.limit(e, purpose)),
	}
}

// retainedUntil returns when the first of e's retained holds ends, or zero.
func (b *holdBook) retainedUntil(e *entry) (until time.Time) {
	for _, h := range b.of(e, hold.Purpose.Retained) {
		until = gang.Earliest(until, h.Until)
	}
	return until
}

// end ends some holds of one owner.
func (b *holdBook) end(holds ...*hold.Hold) {
	for _, h := range holds {
		b.ledger.Remove(h)
	}
	b.announce(holds)
}

// endAll ends all of e's holds whose purposes match.
func (b *holdBook) endAll(e *entry, purposes func(hold.Purpose) bool) { b.end(b.of(e, purposes)...) }

// endWhere ends those of them that match, and reports whether there were any.
func (b *holdBook) endWhere(e *entry, purposes func(hold.Purpose) bool, match func(*hold.Hold) bool) bool {
	ended := slices.DeleteFunc(b.of(e, purposes), func(h *hold.Hold) bool { return !match(h) })
	b.end(ended...)
	return len(ended) > 0
}

// endFor ends the hold of one purpose for m, and returns it. It returns nil if there is none.
func (b *holdBook) endFor(m *member, purpose hold.Purpose) *hold.Hold {
	h := b.find(m, purpose)
	if h != nil {
		b.end(h)
	}
	return h
}

// announce wakes the gangs and plain pods that some holds of one owner may have been in the way of.
func (b *holdBook) announce(freed []*hold.Hold) {
	if len(freed) == 0 {
		return
	}
	b.effects.Freed = freed[0].Pod
	b.phases.wakeRefusedBy(refusedByHolds, freed[0].Owner.Ref)
}

// tellOwners gives news of the gangs whose holds have changed since the last call.
func (b *holdBook) tellOwners() {
	for _, owner := range b.ledger.TakeChangedOwners() {
		if e := b.registry.gangs[owner]; e != nil {
			b.effects.tell(e, HoldsChanged)
		}
	}
}

// rekey gives e's holds the share of the key that the gang has now.
func (b *holdBook) rekey(e *entry) {
	var changed []*hold.Hold
	crossedGuarantee := false
	for _, h := range b.of(e, hold.Any) {
		current := h.Key.Share
		current.Guarantee = e.guarantee.team
		if h.Purpose.Planned() {
			current = e.period.key.Share
		}
		if current == h.Key.Share {
			continue
		}
		crossedGuarantee = crossedGuarantee || current.Guarantee != h.Key.Guarantee
		rekeyed := *h
		rekeyed.Key.Share = current
		b.ledger.Put(&rekeyed)
		changed = append(changed, h)
	}
	if !crossedGuarantee {
		return
	}
	// Who yields to whom has changed, for this gang and against it.
	b.announce(changed)
	for other := range b.holders {
		if b.has(other, hold.Purpose.Planned) {
			b.phases.wake(other)
		}
	}
}
