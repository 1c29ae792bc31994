package queue

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

// Eviction is pods that have to be deleted for one preemptor.
type Eviction struct {
	Preemptor gang.ID
	Victims   []*corev1.Pod
	// Causes says why each victim goes.
	Causes map[types.UID]rights.Cause
	// Recorded maps each victim whose gang is evicted whole to that gang. Its latest report must be stored
	// before the deletion, so that the next leader can finish what this one does not.
	Recorded map[types.UID]gang.Ref
	// MaxGrace, unless 0, is the most time that a victim gets to stop.
	MaxGrace time.Duration
	// Overstayers counts the gangs and plain pods among the victims that are past their promise.
	Overstayers int
}

// Explain returns the reason and the message for a victim's Event and condition.
func (e *Eviction) Explain(victim *corev1.Pod) gang.Diagnosis {
	cause := e.Causes[victim.UID]
	return gang.Diagnosis{Reason: string(cause), Message: "evicted " + cause.Explain(e.Preemptor, victim.Namespace)}
}

// MaxGraceOf returns the most time that a victim gets to stop, or nil. One that is past its promise gets what its spec says, whoever has deleted it.
func (e *Eviction) MaxGraceOf(victim *corev1.Pod) *time.Duration {
	switch {
	case e.Causes[victim.UID] == rights.Overstayed:
		return new(gang.GracePeriod(victim))
	case e.MaxGrace > 0:
		return &e.MaxGrace
	}
	return nil
}

// EvictionRecord describes the victims in a gang that is evicted whole by their times, since a status is too small to list them.
type EvictionRecord struct {
	Preemptor gang.ID
	Cause     rights.Cause
	// CreatedUntil is when the last of them was created, and BoundUntil when the last was bound. That is zero if some bind has yet to show.
	CreatedUntil, BoundUntil time.Time
}

// Evictions takes in the decisions to evict, and those that could not be carried out.
type Evictions struct {
	registry *registry
	phases   *phases
	holds    *holdBook
	settler  *settler
	pods     *Pods
	effects  *Effects
}

// ForPlainPod decides that these pods are to be deleted for a plain pod of higher priority.
func (es *Evictions) ForPlainPod(preemptor gang.ID, victims []*corev1.Pod, now time.Time) {
	es.evict(Eviction{Preemptor: preemptor, Victims: victims, Causes: allFor(rights.Preempted, victims)}, now)
}

// Cancel takes back the eviction of a pod that was not deleted after all.
func (es *Evictions) Cancel(uid types.UID, now time.Time) {
	es.registry.pods.setEvicted(uid, false)
	if m := es.registry.members[uid]; m != nil {
		es.pods.update(m, m.pod, now)
	}
	for e := range es.holds.holders {
		if slices.ContainsFunc(e.period.victims, func(victim *corev1.Pod) bool { return victim.UID == uid }) {
			e.period.forgetVictims()
			es.phases.wake(e)
		}
	}
}

// resume goes on with the eviction of a gang that the last leader has begun.
func (es *Evictions) resume(e *entry, record *EvictionRecord, now time.Time) {
	describes := func(m *member) bool {
		wasBound := record.BoundUntil.IsZero() || !m.counted().BoundAt.After(record.BoundUntil)
		return m.onNode() && wasBound && !m.counted().Created.After(record.CreatedUntil)
	}
	var victims []*corev1.Pod
	for _, g := range e.groups {
		for _, m := range g.where(describes) {
			victims = append(victims, m.pod)
		}
	}
	eviction := Eviction{Preemptor: record.Preemptor, Victims: victims, Causes: allFor(record.Cause, victims)}
	if record.Cause == rights.Reclaimed {
		eviction.MaxGrace = es.holds.reclaimGrace()
	}
	es.evict(eviction, now)
	e.eviction = record
}

func allFor(cause rights.Cause, victims []*corev1.Pod) map[types.UID]rights.Cause {
	causes := make(map[types.UID]rights.Cause, len(victims))
	for _, pod := range victims {
		causes[pod.UID] = cause
	}
	return causes
}

// evict has victims deleted. Members among them stop counting at once, and their gangs get no repair hold.
func (es *Evictions) evict(eviction Eviction, now time.Time) {
	victims := eviction.Victims
	if len(victims) == 0 {
		return
	}
	eviction.Recorded = map[types.UID]gang.Ref{}
	losses := es.lossesBy(victims)
	for e := range losses {
		e.eviction = evictionUnderWay(e)
	}
	pods := es.registry.pods
	for _, pod := range victims {
		if pods.hasGone(pod.UID) {
			continue
		}
		isNews := pod.DeletionTimestamp == nil && !pods.evicted.Has(pod.UID)
		if isNews && !es.pods.InGang(pod.UID) && eviction.Causes[pod.UID] == rights.Overstayed {
			eviction.Overstayers++
		}
		pods.setEvicted(pod.UID, true)
		if m := es.registry.members[pod.UID]; m != nil {
			es.pods.update(m, m.pod, now)
		}
	}
	for _, e := range sortByName(slices.Collect(maps.Keys(losses))) {
		es.noteLoss(&eviction, e, losses[e], now)
	}
	es.effects.Evictions = append(es.effects.Evictions, eviction)
}

// lossesBy returns the members on nodes among victims, by their gang.
func (es *Evictions) lossesBy(victims []*corev1.Pod) map[*entry][]*member {
	losses := map[*entry][]*member{}
	for _, pod := range victims {
		if m := es.registry.members[pod.UID]; m != nil && m.onNode() && m.group.entry.exists() {
			losses[m.group.entry] = append(losses[m.group.entry], m)
		}
	}
	return losses
}

// noteLoss is for a gang that has just lost these members to eviction.
func (es *Evictions) noteLoss(eviction *Eviction, e *entry, lost []*member, now time.Time) {
	cause := eviction.Causes[lost[0].pod.UID]
	what := fmt.Sprintf("%d members are evicted ", len(lost))
	if len(lost) == 1 {
		what = "1 member is evicted "
	}
	es.effects.record(e.id(), corev1.EventTypeWarning, string(cause), what+cause.Explain(eviction.Preemptor, e.Root.Namespace))
	if cause == rights.Overstayed {
		eviction.Overstayers++
	}
	// Neither a broken promise nor a run that never began keeps a place in line.
	brokePromise := cause == rights.Overstayed && !e.Running()
	if brokePromise || cause == rights.NeverRan {
		e.history.forfeitAge()
		es.settler.refresh(e, now)
	}
	// One deletion cannot be cut short, and a gang that still runs has lost only surplus.
	if len(lost) == 1 || e.Running() {
		return
	}
	for _, m := range lost {
		eviction.Recorded[m.pod.UID] = e.ref()
	}
	e.eviction = recordOf(eviction.Preemptor, cause, lost, e.eviction)
	es.effects.tell(e, EvictedWhole)
}

// recordOf also covers the victims of an earlier eviction that is still under way, if there is one.
func recordOf(preemptor gang.ID, cause rights.Cause, victims []*member, earlier *EvictionRecord) *EvictionRecord {
	record := &EvictionRecord{Preemptor: preemptor, Cause: cause}
	allBound := true
	for _, m := range victims {
		record.CreatedUntil = gang.Latest(record.CreatedUntil, m.counted().Created)
		record.BoundUntil = gang.Latest(record.BoundUntil, m.counted().BoundAt)
		allBound = allBound && m.state == bound
	}
	if earlier != nil {
		record.CreatedUntil = gang.Latest(record.CreatedUntil, earlier.CreatedUntil)
	}
	if earlier != nil || !allBound {
		record.BoundUntil = time.Time{}
	}
	return record
}

// evictionUnderWay returns the record of e's eviction while some victim has yet to be deleted, and otherwise nil.
func evictionUnderWay(e *entry) *EvictionRecord {
	if e.eviction == nil {
		return nil
	}
	for m := range e.all {
		if m.counted().State == gang.Terminating && m.pod.DeletionTimestamp == nil && !m.stranded {
			return e.eviction
		}
	}
	return nil
}
