package queue

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/multimap"
	"github.com/lockstep-scheduler/lockstep/internal/quantities"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// ReasonExceedsQuota replaces Unschedulable on a member whose gang a quota keeps from starting, so that no autoscaler acts on it.
const ReasonExceedsQuota = "ExceedsQuota"

// Quotas takes in the ResourceQuotas. Room that is held for pods which do not exist counts against what is left of them.
type Quotas struct {
	registry       *registry
	holds          *holdBook
	phases         *phases
	placeholders   *placeholderWatch
	effects        *Effects
	use            *quotaUses
	hasVolumeClaim func(types.NamespacedName) bool
	// short holds, by namespace, the gangs that a quota has stopped from holding room.
	short multimap.Map[string, *entry]
}

func newQuotas(config Config, registry *registry, holds *holdBook, placeholders *placeholderWatch) *Quotas {
	return &Quotas{
		registry:       registry,
		holds:          holds,
		phases:         holds.phases,
		placeholders:   placeholders,
		effects:        holds.effects,
		use:            newQuotaUses(config.QuotaUsage),
		hasVolumeClaim: config.HasVolumeClaim,
		short:          multimap.Map[string, *entry]{},
	}
}

// Set records the named ResourceQuota as it is now, with nil if it is gone.
func (q *Quotas) Set(name types.NamespacedName, object *corev1.ResourceQuota) {
	q.use.set(name, object, q.registry.pods.byUID)
}

// bill is what some of a gang's holds count for against one quota.
type bill struct {
	// holds are those whose pods do not exist, the oldest first. charges has what each counts for.
	holds   []*hold.Hold
	charges []corev1.ResourceList
	// paid is what those members count for that have come and wait for such room. The quota has charged them already.
	paid corev1.ResourceList
}

func (q *Quotas) billOf(e *entry, use *quotaUse, purposes func(hold.Purpose) bool) (b bill) {
	hasOwnHold := sets.New[types.UID]()
	for _, h := range q.holds.of(e, hold.Any) {
		switch {
		case !q.registry.pods.hasGone(h.Pod.UID):
			hasOwnHold.Insert(h.Pod.UID)
		case purposes(h.Purpose):
			b.holds = append(b.holds, h)
		}
	}
	if len(b.holds) == 0 {
		return b
	}
	slices.SortFunc(b.holds, hold.OldestFirst)
	byShape := map[gang.Shape]corev1.ResourceList{}
	for _, h := range b.holds {
		if _, known := byShape[h.Shape]; !known {
			byShape[h.Shape] = q.use.usageOf(use.object, h.Pod)
		}
		b.charges = append(b.charges, byShape[h.Shape])
	}
	for m := range e.all {
		if state := m.counted().State; (state == gang.Pending || state == gang.Gated) && !hasOwnHold.Has(m.pod.UID) {
			b.paid = quota.Add(b.paid, use.byPod[m.pod.UID])
		}
	}
	return b
}

func (b bill) total() (sum corev1.ResourceList) {
	for _, charge := range b.charges {
		sum = quota.Add(sum, charge)
	}
	return quota.SubtractWithNonNegativeResult(sum, b.paid)
}

func (q *Quotas) holdersIn(namespace string) []*entry {
	return sortByName(slices.DeleteFunc(slices.Collect(q.holds.holders), func(e *entry) bool { return e.Root.Namespace != namespace }))
}

// leftFor returns what is left of a quota beside the pods, and the holds of other gangs that do not yield to e.
func (q *Quotas) leftFor(e *entry, use *quotaUse) corev1.ResourceList {
	left := use.left()
	for _, other := range q.holdersIn(e.Root.Namespace) {
		if other == e {
			continue
		}
		purposes := hold.Purpose.Firm
		if q.phases.ranking.Before(other.period.key, e.summary.key) {
			purposes = hold.Any
		}
		left = quota.SubtractWithNonNegativeResult(left, q.billOf(other, use, purposes).total())
	}
	return left
}

// shortfall says that a quota has too little left for the pods that a gang still lacks. The zero value says that none has.
type shortfall struct {
	message string
	// forMinimum is set if its minimum could not be completed: it has too little for the placeholders, or for the members once they have their limit.
	forMinimum bool
}

// refuses is [Quotas.shortfallOf] for the start of an attempt. A gang that is refused is woken once it would no longer be.
func (q *Quotas) refuses(e *entry) shortfall {
	found := q.shortfallOf(e)
	if found.message != "" {
		q.short.Insert(e.Root.Namespace, e)
	}
	return found
}

// shortfallOf is for a gang that has its quorum.
func (q *Quotas) shortfallOf(e *entry) (found shortfall) {
	for _, use := range q.use.in(e.Root.Namespace) {
		if message := cmp.Or(q.describeRefusedStorage(e, use), q.describeRefusedLimits(e, use)); message != "" {
			return shortfall{message: message, forMinimum: true}
		}
		found.message = cmp.Or(found.message, q.describeRefusedClaims(use, neededPods(e)))
		placeholders, all := q.usageToCome(e, use)
		if len(all) == 0 {
			continue
		}
		left := q.leftFor(e, use)
		describe := func(needed corev1.ResourceList, name corev1.ResourceName) string {
			return fmt.Sprintf("ResourceQuota %s has %s %s left, and the members that have yet to be created need %s",
				use.object.Name, new(left[name]), name, new(needed[name]))
		}
		if name := firstExceeded(placeholders, left); name != "" {
			return shortfall{message: describe(placeholders, name), forMinimum: true}
		}
		if name := firstExceeded(all, left); name != "" && found.message == "" {
			found.message = describe(all, name)
		}
	}
	return found
}

// RefuseClaimsOf reports whether a plain pod could not get its devices even if it had a node.
func (q *Quotas) RefuseClaimsOf(pod *corev1.Pod) bool {
	return slices.ContainsFunc(q.use.in(pod.Namespace), func(use *quotaUse) bool {
		return q.describeRefusedClaims(use, slices.Values([]*corev1.Pod{pod})) != ""
	})
}

// describeRefusedClaims says how a quota keeps pending pods from their DRA devices, or returns "". A pod that asks for those
// by an extended resource passes such a quota at its creation, because its claim is made only once it has a node.
func (q *Quotas) describeRefusedClaims(use *quotaUse, pending iter.Seq[*corev1.Pod]) string {
	isPerClass := func(name corev1.ResourceName) bool {
		return strings.HasSuffix(string(name), corev1.ResourceClaimsPerClass)
	}
	perClass := slices.DeleteFunc(quota.ResourceNames(use.used), func(name corev1.ResourceName) bool { return !isPerClass(name) })
	if firstExceeded(quota.Mask(use.used, perClass), use.object.Spec.Hard) == "" {
		return ""
	}
	var needed corev1.ResourceList
	for pod := range pending {
		needed = quota.Add(needed, quota.Mask(use.byPod[pod.UID], perClass))
	}
	left := use.object.Spec.Hard
	for uid, usage := range use.byPod {
		if q.registry.pods.byUID[uid].Spec.NodeName != "" {
			left = quota.SubtractWithNonNegativeResult(left, usage)
		}
	}
	name := firstExceeded(needed, left)
	if name == "" {
		return ""
	}
	return fmt.Sprintf("ResourceQuota %s has %s %s left, and its claims need %s", use.object.Name, new(left[name]), name, new(needed[name]))
}

// neededPods yields the pending members that the gang needs.
func neededPods(e *entry) iter.Seq[*corev1.Pod] {
	return func(yield func(*corev1.Pod) bool) {
		for i, g := range e.groups {
			pending := g.where((*member).pending)
			for _, m := range pending[:min(len(pending), e.quorum.Groups[i].Present())] {
				if !yield(m.pod) {
					return
				}
			}
		}
	}
}

// usageToCome returns what the pods that a gang lacks will count for against a quota: those that its placeholders
// stand for, and all of them. The others are missing replacements, and those that its minResources are for.
func (q *Quotas) usageToCome(e *entry, use *quotaUse) (placeholders, all corev1.ResourceList) {
	var like *corev1.Pod
	var present corev1.ResourceList
	for m := range e.all {
		if m.pending() || m.onNode() {
			like = m.pod
			present = quota.Add(present, use.byPod[m.pod.UID])
		}
	}
	if like == nil {
		return nil, nil
	}
	for i, g := range e.groups {
		share := e.quorum.Groups[i]
		if share.Expected > 0 {
			sample := placeholdersFor(e, i, share.Expected, like).Sample
			placeholders = quota.Add(placeholders, quantities.Times(q.use.usageOf(use.object, sample.Pod), share.Expected))
		}
		if pending := g.where((*member).pending); share.Missing > 0 && len(pending) > 0 {
			all = quota.Add(all, quantities.Times(use.byPod[pending[0].pod.UID], share.Missing))
		}
	}
	all = quota.Add(all, placeholders)
	if resources := minResourcesOf(e); len(resources) > 0 && !e.quorum.Continues {
		whole := gang.Requesting(resources, e.Root.Namespace, "", "", 0)
		inheritScope(&whole.Spec, like)
		all = quota.Max(all, quota.SubtractWithNonNegativeResult(q.use.usageOf(use.object, whole), present))
	}
	return placeholders, quota.RemoveZeros(all)
}

// review ends the holds that their quotas no longer allow, and wakes the gangs that may hold room again.
func (q *Quotas) review(now time.Time) {
	namespaces := sets.List(q.use.changed.Insert(q.holds.ledger.TakeChanged()...))
	clear(q.use.changed)
	for _, namespace := range namespaces {
		if uses := q.use.in(namespace); len(uses) > 0 {
			q.enforce(uses, q.holdersIn(namespace))
		}
		for _, e := range sortByName(q.short[namespace].UnsortedList()) {
			switch {
			case !q.registry.knows(e):
				q.short.Delete(namespace, e)
			case !e.quorum.Met() || q.shortfallOf(e).message == "":
				q.short.Delete(namespace, e)
				q.placeholders.recheck(e, now)
			}
		}
	}
}

// enforce is for the quotas and the holders of one namespace. Gangs that run keep their room first.
func (q *Quotas) enforce(uses []*quotaUse, holders []*entry) {
	slices.SortStableFunc(holders, func(a, b *entry) int { return cmp.Compare(min(b.Count(gang.Bound), 1), min(a.Count(gang.Bound), 1)) })
	for _, use := range uses {
		left := use.left()
		for _, e := range holders {
			left = q.fitWithin(e, q.billOf(e, use, hold.Purpose.Retained), left)
		}
	}
	for _, e := range holders {
		holdsByPlan := q.holds.has(e, hold.Purpose.Planned)
		if holdsByPlan && e.quorum.Met() && q.shortfallOf(e).message != "" {
			q.phases.wake(e)
		}
	}
}

// fitWithin ends those of a bill's holds for which too little is left, and returns what the others leave.
func (q *Quotas) fitWithin(e *entry, b bill, left corev1.ResourceList) corev1.ResourceList {
	allowed := quota.Add(left, b.paid)
	excess := sets.New[*hold.Hold]()
	for i, h := range b.holds {
		if firstExceeded(b.charges[i], allowed) == "" {
			allowed = quota.Subtract(allowed, b.charges[i])
		} else {
			excess.Insert(h)
		}
	}
	switch {
	case len(excess) == 0:
	case e.phase == Attempting:
		// Its holds stay as they are until the attempt ends.
		q.use.changed.Insert(e.Root.Namespace)
	default:
		q.holds.endWhere(e, hold.Purpose.Retained, excess.Has)
		q.short.Insert(e.Root.Namespace, e)
		q.effects.tell(e, Updated)
	}
	// What the gang's own members have paid for goes to no other gang.
	unspent := quota.SubtractWithNonNegativeResult(allowed, left)
	return quota.Subtract(allowed, unspent)
}
