package main

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// starvedHolders returns the gangs that hold or have lent room, and that only pods which have to give it back keep waiting:
// borrowers past their promise, and those of lower priority. One whose victims are still there is left to behindStuckVictims.
func (w *world) starvedHolders(now time.Time) (found []finding) {
	for _, g := range w.gangs {
		need, complete := g.need()
		lent := g.root().Loans
		if !complete || need == 0 || !g.holds() && len(lent) == 0 || len(w.victimsOf(g.name)) > 0 {
			continue
		}
		owes := func(pod *corev1.Pod) bool {
			return priority(pod) < priority(g.pods[0]) || slices.ContainsFunc(lent, func(loan schedulingv1alpha1.Loan) bool {
				isDue := !loan.Until.IsZero() && now.After(loan.Until.Time) && now.After(limitDue(pod))
				return isDue && loan.Borrower.UID == pod.UID
			})
		}
		if w.slots(g) < int64(need) && w.without(owes).slots(g) >= int64(need) {
			found = append(found, finding{starved, g.name, fmt.Sprintf("it would fit without its %d borrowers and the pods of lower priority", len(lent))})
		}
	}
	return found
}

// overtaken returns the ageing gangs that would not fit even if all pods went but those of latecomers. A latecomer has no higher
// priority, came after the gang, started while that was ageing, and has no promise left to run on.
func (w *world) overtaken(h history, now time.Time) (found []finding) {
	for _, g := range w.gangs {
		holder := h.of(g.name)
		if holder.ageing.IsZero() {
			continue
		}
		latecomer := func(pod *corev1.Pod) bool {
			r := h.of(pod.Labels[jobLabel])
			l := r.lives[pod.UID]
			// Ages are known to the second, so a pod of the same second may have come first.
			cameFirst := func(theirs *life) bool {
				return slices.ContainsFunc(g.pods, func(own *corev1.Pod) bool { return !own.CreationTimestamp.Before(&theirs.pod.CreationTimestamp) })
			}
			return l != nil && r.priority <= holder.priority && !r.has(cameFirst) && holder.ageing.Sub(l.run) <= verdictDelay && !r.due(l).After(now)
		}
		if w.without(occupies).mightStart(g.name) && !w.without(func(pod *corev1.Pod) bool { return !latecomer(pod) }).mightStart(g.name) {
			found = append(found, finding{starved, g.name, "pods that came after it have taken the room that it holds"})
		}
	}
	return found
}

// deadlocked returns the gangs that hold room, if each of them would fit in the free room but for the others.
// Whatever the order among them is, the first should start.
func (w *world) deadlocked() (found []finding) {
	// Nominations are left out with the pods that carry them.
	running := slices.DeleteFunc(slices.Clone(w.pods), waits)
	for _, g := range w.gangs {
		need, complete := g.need()
		// A gang that has been whole may hold room for some replacements while others are missing.
		mayHold := g.holds() || g.agesUnseen()
		if !mayHold || need == 0 || !complete && len(g.filter(active)) == 0 {
			continue
		}
		if alone := (&world{nodes: w.nodes, pods: running}); !complete || alone.slots(g) < int64(need) {
			return nil
		}
		found = append(found, finding{deadlock, g.name, "every gang that holds room would fit in the free room"})
	}
	return found
}

// heldForEndlessPods returns the ageing gangs that would not fit if all pods went but those that they can neither preempt nor outwait:
// services, and the staged pod that never ends once the gang has existed for maxHold.
func (w *world) heldForEndlessPods(now time.Time) (found []finding) {
	for _, g := range w.gangs {
		if !g.ages() || len(g.pods) == 0 {
			continue
		}
		age := now.Sub(g.pods[0].CreationTimestamp.Time)
		goes := func(pod *corev1.Pod) bool {
			givenUp := poolOf(pod) == endlessPool && age > maxHold
			return !isService(pod) && !givenUp || priority(pod) < priority(g.pods[0])
		}
		if !w.without(goes).mightStart(g.name) {
			found = append(found, finding{heldInVain, g.name, fmt.Sprintf("it is %s old, and could start only if an endless pod ended", age.Round(time.Second))})
		}
	}
	return found
}

// idleNominations returns the gangs that have a nominated member while no pod is being deleted.
func (w *world) idleNominations() (found []finding) {
	if slices.ContainsFunc(w.pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }) {
		return nil
	}
	for _, g := range w.gangs {
		if pods := g.filter(nominated); len(pods) > 0 && groupOf(pods[0]) != "" {
			found = append(found, finding{misnominated, g.name, fmt.Sprintf("%s is nominated, and no victim is leaving", pods[0].Name)})
		}
	}
	return found
}
