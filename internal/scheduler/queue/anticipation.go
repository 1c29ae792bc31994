package queue

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// anticipation is a started gang's wait for the members that its placeholders stand for.
// They are planned again with each member that comes, so that it cannot take the room of another.
type anticipation struct {
	// until is when their room is no longer held. It is zero while none is awaited.
	until time.Time
	// unsure is set if the gang needs a plan, with or without a pending member, because it may not have that room.
	unsure bool
}

// follow ends the wait of a gang that is whole or has stopped.
func (a *anticipation) follow(e *entry) {
	if !e.Running() || e.quorum.Need() == 0 {
		*a = anticipation{}
	}
}

// resumeAnticipation is for a gang that runs after all, because a bind which seemed to have failed has happened. Its placeholders
// have been held meanwhile, but nothing has watched over their room.
func (r *holdRules) resumeAnticipation(e *entry) {
	if !e.anticipation.until.IsZero() || !e.Running() || e.quorum.Need() == 0 {
		return
	}
	if holds := r.ledger.Of(e.ref(), hold.Placeholder.Is); len(holds) > 0 {
		e.anticipation = anticipation{until: holds[0].Until, unsure: true}
		e.changed()
	}
}

// placedByUs returns the members that speak for a gang which asks for placeholders only. One of another scheduler has no profile to plan with.
func (e *entry) placedByUs() []*member {
	return slices.DeleteFunc(slices.Collect(e.all), func(m *member) bool { return !m.onNode() || !m.counted().Ours })
}

func isAnticipated(slot plan.Slot) bool { return slot.HeldAs != "" }

// placeholdersFor stands for n members of a group. They have the priority and the scheduler of like.
func placeholdersFor(group *gang.Spec, n int, like *corev1.Pod) plan.Placeholders {
	if n == 0 {
		return plan.Placeholders{}
	}
	sample := &corev1.Pod{Spec: *group.Placeholder, ObjectMeta: metav1.ObjectMeta{
		Namespace: group.Namespace, Name: group.Name + "-placeholder", UID: group.UID + "/placeholder",
		Labels: map[string]string{schedulingv1alpha1.PodGroupLabel: group.Name},
	}}
	sample.Spec.Priority = like.Spec.Priority
	sample.Spec.SchedulerName = like.Spec.SchedulerName
	inheritScope(&sample.Spec, like)
	return plan.Placeholders{Sample: plan.Candidate{Pod: sample, Shape: gang.ShapeOf(sample), HeldAs: hold.Placeholder}, Count: n}
}

// inheritScope gives a made-up pod those fields of like by which a ResourceQuota chooses its pods.
func inheritScope(spec *corev1.PodSpec, like *corev1.Pod) {
	spec.PriorityClassName = like.Spec.PriorityClassName
	spec.ActiveDeadlineSeconds = like.Spec.ActiveDeadlineSeconds
}

// keepOffPlaceholders makes surplus members respect the room that their own gang holds for its minimum.
func (a *Attempt) keepOffPlaceholders() {
	a.Others = append(a.Others, a.queue.holds.ledger.Of(a.Gang, hold.Placeholder.Is)...)
	a.Own = slices.DeleteFunc(a.Own, func(h *hold.Hold) bool { return h.Kind == hold.Placeholder })
}

// anticipate holds what a released attempt has planned for members to come.
func (r *holdRules) anticipate(a *Attempt, now time.Time) {
	e := a.entry
	if len(a.MinResources) > 0 {
		r.drop(e, hold.MinResources.Is, always)
	}
	r.useResources(e, a.slots, now)
	for _, slot := range a.anticipated {
		if slot.HeldAs == hold.MinResources {
			r.keepUnused(e, gang.Requests(slot.Pod), slot.Node, a.Precedence.Priority, now.Add(min(e.Policy.Timeout, r.maxHold)), now)
		}
	}
	if !a.Surplus {
		r.replacePlaceholders(a, now)
	}
}

func (r *holdRules) replacePlaceholders(a *Attempt, now time.Time) {
	e := a.entry
	old := r.ledger.Of(a.Gang, hold.Placeholder.Is)
	e.anticipation.unsure = false
	for _, h := range old {
		r.ledger.Remove(h)
	}
	taken := slices.Clone(a.slots)
	for _, slot := range a.anticipated {
		if slot.HeldAs != hold.Placeholder {
			continue
		}
		e.anticipation.until = cmp.Or(e.anticipation.until, now.Add(r.maxHold))
		// The group may have left the gang since the plan.
		i := slices.IndexFunc(e.groups, func(g *group) bool { return g.ref.Name == slot.Pod.Labels[schedulingv1alpha1.PodGroupLabel] })
		if i >= 0 && now.Before(e.anticipation.until) {
			r.keep(hold.Placeholder, e.groups[i], gang.Assigned(slot.Pod, slot.Node), slot.Devices, now, e.anticipation.until)
			e.groups[i].heldDevices = new(devicesOrClaims(slot.Pod))
			taken = append(taken, slot)
			// The plan has not seen what happened during the attempt.
			e.anticipation.unsure = e.anticipation.unsure || a.nodesChanged || slices.Contains(a.disturbed, slot.Node)
		}
	}
	// While members come one by one, others are woken only if room has come free.
	if len(old) > 0 && (len(taken) == len(a.slots) || leavesRoom(old, taken)) {
		r.announceFree(old[0])
	}
}

// leavesRoom reports whether slots take less of something, on some node, than holds did.
func leavesRoom(holds []*hold.Hold, slots []plan.Slot) bool {
	more := map[room]int{}
	samples := map[gang.Shape]*corev1.Pod{}
	for _, h := range holds {
		more[roomOf(h)]--
		samples[h.Shape] = h.Pod
	}
	for _, slot := range slots {
		more[room{slot.Node, slot.Shape}]++
		samples[slot.Shape] = slot.Pod
	}
	type share struct {
		node string
		name corev1.ResourceName
	}
	balance := map[share]float64{}
	for changed, n := range more {
		if n == 0 {
			continue
		}
		for name, quantity := range gang.Requests(samples[changed.shape]) {
			balance[share{changed.node, name}] += float64(n) * quantity.AsApproximateFloat64()
		}
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(balance)), func(amount float64) bool { return amount < 0 })
}

// keepUnused holds a part of e's minResources on one node.
func (r *holdRules) keepUnused(e *entry, resources corev1.ResourceList, node string, priority int32, until, now time.Time) {
	pod := gang.Requesting(resources, e.ref().Namespace, e.Root.UID+types.UID("/"+node), node, priority)
	for m := range e.all {
		inheritScope(&pod.Spec, m.pod)
		if !gang.Ended(m.pod) {
			break
		}
	}
	r.keep(hold.MinResources, e.groups[0], pod, nil, now, until)
}

// useResources takes what members request off the unused minResources of their gang: on their own nodes first, then on others.
func (r *holdRules) useResources(e *entry, members []plan.Slot, now time.Time) {
	holds := r.ledger.Of(e.ref(), hold.MinResources.Is)
	if len(holds) == 0 || len(members) == 0 {
		return
	}
	slices.SortFunc(holds, oldestHold)
	left := map[string]corev1.ResourceList{}
	for _, h := range holds {
		left[h.Node()] = gang.Requests(h.Pod)
	}
	for _, slot := range members {
		requests := gang.Requests(slot.Pod)
		offset(requests, left[slot.Node])
		for _, h := range holds {
			offset(requests, left[h.Node()])
		}
	}
	r.drop(e, hold.MinResources.Is, always)
	for _, h := range holds {
		if resources := left[h.Node()]; len(resources) > 0 {
			r.keepUnused(e, resources, h.Node(), h.Precedence.Priority, h.Until, now)
		}
	}
}

// offset takes off both lists what they have in common.
func offset(a, b corev1.ResourceList) {
	for name, x := range a {
		y, common := b[name]
		if !common {
			continue
		}
		delete(a, name)
		delete(b, name)
		switch x.Sub(y); x.Sign() {
		case 1:
			a[name] = x
		case -1:
			x.Neg()
			b[name] = x
		}
	}
}

// doubtPlaceholders has the room for a gang's placeholders planned again.
func (q *Queue) doubtPlaceholders(e *entry, now time.Time) {
	if !e.anticipation.unsure && now.Before(e.anticipation.until) {
		e.anticipation.unsure = true
		q.refresh(e, now)
	}
	q.phases.wake(e)
}

// checkPlaceholdersUnder is for a pod that has arrived on a node. It may have taken a placeholder's room, by its priority or through another scheduler.
func (q *Queue) checkPlaceholdersUnder(pod *corev1.Pod, now time.Time) {
	ignores := func(precedence gang.Precedence) bool {
		return gang.Priority(pod) > precedence.Priority || !q.profiles.Has(pod.Spec.SchedulerName)
	}
	if a := q.phases.attempt; a != nil && ignores(a.Precedence) {
		a.disturbed = append(a.disturbed, pod.Spec.NodeName)
	}
	for _, h := range slices.Collect(q.holds.ledger.On(pod.Spec.NodeName)) {
		if h.Kind == hold.Placeholder && ignores(h.Precedence) {
			q.doubtPlaceholders(q.gangs[h.Gang], now)
		}
	}
}

// giveUpPlaceholders stops looking for their room once it would no longer be held.
func (q *Queue) giveUpPlaceholders(e *entry, now time.Time) {
	if e.anticipation.unsure && !now.Before(e.anticipation.until) {
		e.anticipation.unsure = false
		q.refresh(e, now)
	}
}

// restorePlaceholders has a new leader plan them again. Their time counts from the start of the run.
func (q *Queue) restorePlaceholders(e *entry, now time.Time) {
	if e.Running() && !e.repairing() && e.quorum.Expected() > 0 {
		e.anticipation.until = e.began().Add(q.holds.maxHold)
		q.doubtPlaceholders(e, now)
	}
}
