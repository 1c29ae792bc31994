package queue

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// Eviction is pods that have to be deleted for one preemptor.
type Eviction struct {
	Preemptor gang.ID
	Victims   []*corev1.Pod
	// Causes says why each victim goes.
	Causes map[types.UID]Cause
	// Recorded maps each victim whose gang is evicted whole to that gang. Its latest report must be stored
	// before the deletion, so that the next leader can finish what this one does not.
	Recorded map[types.UID]gang.Ref
	// Overstayers counts the gangs and plain pods among the victims that are past their promise.
	Overstayers int
}

// Explain returns the reason and the message for a victim's Event and condition.
func (e *Eviction) Explain(victim *corev1.Pod) gang.Diagnosis {
	cause := e.Causes[victim.UID]
	return gang.Diagnosis{Reason: string(cause), Message: "evicted " + cause.explain(e.Preemptor, victim.Namespace)}
}

// Cause says by what right a pod is evicted. It is the reason of the victim's Event.
type Cause string

const (
	// Preempted victims have a lower priority.
	Preempted Cause = "Preempted"
	// Overstayed victims have borrowed held room, and are past their promise.
	Overstayed Cause = "Overstayed"
	// NeverRan victims have never been ready, and an image or a crash loop has kept them from running for maxHoldSeconds.
	NeverRan Cause = "NeverRan"
	// Deadlocked victims lack members, and have waited for maxHoldSeconds for the room of a gang that waits for theirs.
	Deadlocked Cause = "Deadlocked"
)

// explain ends a sentence that says that something in the given namespace is evicted.
func (c Cause) explain(preemptor gang.ID, namespace string) string {
	var why string
	switch c {
	case Overstayed:
		why = "which lent its room only until the promised end"
	case NeverRan:
		why = "because an image or a crash loop has kept this gang from running for maxHoldSeconds"
	case Deadlocked:
		why = "because both gangs lack members and have waited for each other's room for maxHoldSeconds"
	default:
		why = "which has a higher priority"
	}
	return fmt.Sprintf("for %s, %s", preemptor.DescribeTo(namespace), why)
}

// Occupants returns the running gangs as they are now.
func (q *Queue) Occupants() plan.Occupants {
	o := plan.Occupants{Gangs: make(map[types.UID]*plan.VictimGang, len(q.members)), Evicted: q.pods.evicted.Clone(), MinRun: q.minRun, MaxHold: q.holds.maxHold}
	if q.minRun > 0 {
		o.Borrowers = sets.New[types.UID]()
		for _, pod := range q.Borrowers() {
			o.Borrowers.Insert(pod.UID)
		}
		q.addGangsOf(o.Borrowers)
	}
	for _, e := range q.gangs {
		v := e.asVictim(q.loans)
		if v == nil {
			continue
		}
		for m := range e.all {
			if m.onNode() {
				o.Gangs[m.pod.UID] = &v.VictimGang
			}
		}
	}
	return o
}

// addGangsOf adds to pods the members that would have to be evicted with them.
func (q *Queue) addGangsOf(pods sets.Set[types.UID]) {
	whole := sets.New[*entry]()
	for uid := range pods {
		if m := q.members[uid]; m != nil && m.onNode() {
			if v := m.group.entry.asVictim(q.loans); v != nil && !v.Surplus.Has(uid) {
				whole.Insert(m.group.entry)
			}
		}
	}
	for e := range whole {
		for m := range e.all {
			pods.Insert(m.pod.UID)
		}
	}
}

// ChoosesVictims reports whether a plain pod of the given priority cannot leave the choice of its victims to kube-scheduler: if it could
// evict a member of some gang, if it could count on an eviction that only the queue knows of, or if young pods are safe.
func (q *Queue) ChoosesVictims(priority int32) bool {
	for _, e := range q.gangs {
		if v := e.asVictim(q.loans); v != nil && v.lowest < priority {
			return true
		}
	}
	return len(q.pods.evicted) > 0 || q.minRun > 0
}

// Evict decides that these pods are to be deleted for a plain pod of higher priority. Members among them
// stop counting at once, and their gangs get no repair hold.
func (q *Queue) Evict(preemptor gang.ID, victims []*corev1.Pod, now time.Time) {
	q.evictFor(preemptor, victims, func(*corev1.Pod) Cause { return Preempted }, now)
}

// evict is [Queue.Evict] for the victims of a plan.
func (a *Attempt) evict(victims []*corev1.Pod, now time.Time) {
	gangOf := func(pod *corev1.Pod) *entry {
		if !a.queue.InGang(pod.UID) {
			return nil
		}
		return a.queue.members[pod.UID].group.entry
	}
	causes := map[*entry]Cause{}
	for _, pod := range victims {
		if e := gangOf(pod); e != nil && a.Overstays(pod.UID) {
			causes[e] = Overstayed
		}
	}
	a.queue.evictFor(a.entry.id(), victims, func(pod *corev1.Pod) Cause {
		if a.Overstays(pod.UID) {
			return Overstayed
		}
		return cmp.Or(causes[gangOf(pod)], a.forfeits[gangOf(pod)], Preempted)
	}, now)
}

// resumeEviction goes on with the eviction of a gang that the last leader has begun.
func (q *Queue) resumeEviction(e *entry, record *schedulingv1alpha1.Eviction, now time.Time) {
	e.report.eviction = record
	q.evictFor(gang.IDOf(record.Preemptor), e.victimsOf(record), func(*corev1.Pod) Cause { return cmp.Or(Cause(record.Reason), Preempted) }, now)
}

func (q *Queue) evictFor(preemptor gang.ID, victims []*corev1.Pod, causeOf func(*corev1.Pod) Cause, now time.Time) {
	if len(victims) == 0 {
		return
	}
	eviction := Eviction{Preemptor: preemptor, Victims: victims, Causes: map[types.UID]Cause{}, Recorded: map[types.UID]gang.Ref{}}
	losses := map[*entry][]*member{}
	for _, pod := range victims {
		eviction.Causes[pod.UID] = causeOf(pod)
		if _, exists := q.pods.byUID[pod.UID]; !exists {
			continue
		}
		isNews := pod.DeletionTimestamp == nil && !q.pods.evicted.Has(pod.UID)
		if isNews && !q.InGang(pod.UID) && eviction.Causes[pod.UID] == Overstayed {
			eviction.Overstayers++
		}
		q.pods.evicted.Insert(pod.UID)
		if m := q.members[pod.UID]; m != nil {
			if e := m.group.entry; m.onNode() && e.exists() {
				losses[e] = append(losses[e], m)
			}
			q.updateMember(m, m.pod, now)
		}
	}
	for _, e := range sortByName(slices.Collect(maps.Keys(losses))) {
		q.noteEviction(&eviction, e, losses[e], now)
	}
	q.effects.Evictions = append(q.effects.Evictions, eviction)
}

// noteEviction is for a gang that has just lost these members to eviction.
func (q *Queue) noteEviction(eviction *Eviction, e *entry, lost []*member, now time.Time) {
	cause := eviction.Causes[lost[0].pod.UID]
	what := fmt.Sprintf("%d members are evicted ", len(lost))
	if len(lost) == 1 {
		what = "1 member is evicted "
	}
	q.effects.record(e.id(), corev1.EventTypeWarning, string(cause), what+cause.explain(eviction.Preemptor, e.Root.Namespace))
	if cause == Overstayed {
		eviction.Overstayers++
	}
	if cause == Overstayed && !e.Running() || cause == NeverRan {
		// Neither a broken promise nor a run that never began keeps a place in line.
		e.age = age{}
		q.refresh(e, now)
	}
	// One deletion cannot be cut short, and a gang that still runs has lost only surplus.
	if len(lost) == 1 || e.Running() {
		return
	}
	for _, m := range lost {
		eviction.Recorded[m.pod.UID] = e.ref()
	}
	e.report.eviction = recordOf(eviction.Preemptor.ReferenceIn(e.Root.Namespace), lost, e.report.eviction)
	e.report.eviction.Reason = string(cause)
	q.effects.Reports = append(q.effects.Reports, q.reporter.publish(e, q.reporter.current(e), now))
}

// recordOf describes victims by their times, since a status has no room to list them. It also covers
// the victims of an earlier eviction that is still under way, if there is one.
func recordOf(preemptor schedulingv1alpha1.Reference, victims []*member, earlier *schedulingv1alpha1.Eviction) *schedulingv1alpha1.Eviction {
	var created, lastBind time.Time
	allBound := earlier == nil
	for _, m := range victims {
		created = gang.Latest(created, m.counted().Created)
		lastBind = gang.Latest(lastBind, m.counted().BoundAt)
		allBound = allBound && m.state == bound
	}
	record := &schedulingv1alpha1.Eviction{Preemptor: preemptor, CreatedUntil: metav1.NewTime(created)}
	if earlier != nil {
		record.CreatedUntil.Time = gang.Latest(created, earlier.CreatedUntil.Time)
	}
	if allBound {
		record.BoundUntil = apiTime(lastBind)
	}
	return record
}

// victimsOf returns the gang's members on nodes that record describes.
func (e *entry) victimsOf(record *schedulingv1alpha1.Eviction) (pods []*corev1.Pod) {
	described := func(m *member) bool {
		return m.onNode() && !m.counted().Created.After(record.CreatedUntil.Time) &&
			(record.BoundUntil == nil || !m.counted().BoundAt.After(record.BoundUntil.Time))
	}
	for _, g := range e.groups {
		for _, m := range g.where(described) {
			pods = append(pods, m.pod)
		}
	}
	return pods
}

// CancelEviction takes back the eviction of a pod that was not deleted after all.
func (q *Queue) CancelEviction(uid types.UID, now time.Time) {
	q.pods.evicted.Delete(uid)
	if m := q.members[uid]; m != nil {
		q.updateMember(m, m.pod, now)
	}
	for _, e := range q.holds.holders() {
		if slices.ContainsFunc(e.period.victims, func(victim *corev1.Pod) bool { return victim.UID == uid }) {
			e.period.victims = nil
			q.phases.wake(e)
		}
	}
}
