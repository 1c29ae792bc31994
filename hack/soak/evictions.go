package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
)

// evictionTime is how long an eviction may take, with a change of leader in the middle.
const evictionTime = 30 * time.Second

// evictions judges who was evicted for whom, and the nominations that go with that.
type evictions struct {
	report  *report
	history history

	open        []*eviction
	nominations []sighting
}

// eviction is followed for evictionTime.
type eviction struct {
	victim *life
	// preemptor is the alias that the victim's condition gives.
	preemptor string
	// useful is set once the preemptor has had room or no need of it.
	useful bool
}

func newEvictions(report *report) *evictions { return &evictions{report: report, history: history{}} }

// changed takes each version of a pod, with gone set for the last.
func (e *evictions) changed(pod *corev1.Pod, gone bool, now time.Time) {
	lives := e.history.of(pod.Labels[jobLabel]).lives
	var old life
	if lives[pod.UID] != nil {
		old = *lives[pod.UID]
	}
	e.history.note(pod, gone, now)
	l := lives[pod.UID]
	if by := preemptorOf(pod); by != "" && old.left.IsZero() && (gone || pod.DeletionTimestamp != nil) {
		e.open = append(e.open, &eviction{victim: l, preemptor: by})
		e.judgeHaste(l, by)
	}
	if groupOf(pod) != "" && nominated(pod) && (old.pod == nil || !nominated(old.pod)) {
		e.report.tally("Seen: members nominated")
		e.nominations = append(e.nominations, sighting{pod, now})
	}
}

func (e *evictions) review(w *world, now time.Time) {
	e.history.noteGroups(w, now)
	e.open = slices.DeleteFunc(e.open, func(v *eviction) bool {
		age := now.Sub(v.victim.left)
		v.useful = v.useful || e.served(v, w)
		if age >= evictionTime {
			e.judgeRight(v)
			e.judgeUse(v)
			e.judgeRest(v)
		}
		return age >= evictionTime
	})
	for len(e.nominations) > 0 && now.Sub(e.nominations[0].at) >= evictionTime {
		e.judgeNomination(e.nominations[0])
		e.nominations = e.nominations[1:]
	}
}

func (e *evictions) judgeRight(v *eviction) {
	pod, at := v.victim.pod, v.victim.left
	preemptor := e.history.called(v.preemptor)
	says := func(words string) bool { return strings.Contains(evictionMessage(pod), words) }
	wrong := func(why string) {
		e.report.add(finding{unjust, pod.Name, fmt.Sprintf("it was evicted at %s for %s, %s", at.Format(time.TimeOnly), preemptor.name, why)})
	}
	switch objection := e.objection(v.victim, preemptor); {
	case !preemptor.waited(at.Add(-evictionTime), at):
		wrong("which was not waiting")
	case says("each other's room") && preemptor.wasBroken(at) && e.history.of(pod.Labels[jobLabel]).wasBroken(at):
		e.report.tally("Seen: pods evicted to end a deadlock")
	case objection != "":
		wrong("which has no higher priority, and " + objection)
	case preemptor.priority > priority(pod):
		e.report.tally("Seen: pods preempted")
	case !says("lent its room"):
		wrong("because it overstayed, but it was told: " + evictionMessage(pod))
	default:
		e.report.tally(overstays)
		if poolOf(pod) != "" {
			e.report.tally(overstays + ", of which staged")
		}
	}
}

// objection says why a job had no right to the room of a pod when that left, or returns "" if it had.
// A gang goes whole, so it is enough that one member has borrowed. That one's loan ends when it leaves.
func (e *evictions) objection(victim *life, preemptor *record) string {
	r := e.history.of(victim.pod.Labels[jobLabel])
	if preemptor.priority > r.priority {
		return ""
	}
	run := r.filter(func(l *life) bool {
		// A victim whose bind was still under way belongs to whichever run there is.
		sameRun := victim.bound.IsZero() || l.run.Equal(victim.run)
		leftBefore := !l.left.IsZero() && victim.left.Sub(l.left) > lossMemory && preemptorOf(l.pod) == ""
		return !l.bound.IsZero() && sameRun && !leftBefore
	})
	if run = slices.DeleteFunc(run, func(l *life) bool { return r.due(l).IsZero() }); len(run) == 0 {
		return "it had made no promise"
	}
	// The times of the API are rounded down to seconds.
	if run = slices.DeleteFunc(run, func(l *life) bool { return r.due(l).Sub(victim.left) > time.Second }); len(run) == 0 {
		return "its promise was not due"
	}
	if !slices.ContainsFunc(run, func(l *life) bool { return preemptor.waited(l.bound.Add(-bindSlack), l.bound.Add(time.Second)) }) {
		return "it had not started while that one waited"
	}
	// An Event names only the first of several lenders, and a plain pod has no status that would list the loan.
	isPlain := preemptor.has(func(l *life) bool { return groupOf(l.pod) == "" })
	owed := func(n loan) bool { return n.promised && preemptor.aliases.Has(n.lender) || isPlain && n.pod == "" }
	if !slices.ContainsFunc(run, func(l *life) bool { return r.borrowed(l, owed) }) {
		return "it had not borrowed from that one"
	}
	return ""
}

// served reports whether w shows that an eviction was of use. The preemptor may yet lose the room to a fault or to a newcomer.
func (e *evictions) served(v *eviction, w *world) bool {
	since := v.victim.left.Add(-bindSlack)
	preemptor := e.history.called(v.preemptor)
	if preemptor.has(func(l *life) bool { return l.bound.After(since) }) {
		return true
	}
	return w.without(func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil || boundAt(pod).After(since) }).mightStart(preemptor.name)
}

func (e *evictions) judgeUse(v *eviction) {
	if !v.useful {
		e.report.add(finding{inVain, v.victim.pod.Name, fmt.Sprintf("%s never had room after its eviction", e.history.called(v.preemptor).name)})
	}
}

// judgeRest looks at what an eviction has left of the victim's gang.
func (e *evictions) judgeRest(v *eviction) {
	pod, at := v.victim.pod, v.victim.left
	job := pod.Labels[jobLabel]
	r := e.history.of(job)
	// The scheduler cannot tell what a gang needs while one of its groups is missing.
	if at.Sub(r.undefined) < lossMemory {
		return
	}
	// A member that was lost just before may have seemed to make the victim a surplus one.
	spared := r.filter(func(l *life) bool {
		lostBefore := !l.left.IsZero() && at.Sub(l.left) > lossMemory && l.pod.Status.Phase != corev1.PodSucceeded
		return groupOf(l.pod) == groupOf(pod) && !l.bound.IsZero() && l.pod.CreationTimestamp.Time.Before(at) && preemptorOf(l.pod) == "" && !lostBefore
	})
	stayers := r.filter(func(l *life) bool { return l.runs() && l.run.Equal(v.victim.run) && at.Sub(l.bound) > time.Second })
	switch least := int(r.least[groupOf(pod)]); {
	case len(stayers) == 0:
	case len(spared) < least:
		e.report.add(finding{halfEvicted, job, fmt.Sprintf("the eviction of %s left it below its minimum, and %s still runs", pod.Name, stayers[0].pod.Name)})
	case r.borrowed(v.victim, func(loan) bool { return true }):
		// A member that has borrowed as surplus stays surplus, whatever its rank.
	case len(slices.DeleteFunc(spared, func(l *life) bool { return before(pod, l.pod) })) < least:
		e.report.add(finding{wrongSurplus, pod.Name, fmt.Sprintf("fewer than %d members go before it, and %s still runs", least, stayers[0].pod.Name)})
	}
}

// judgeHaste counts an eviction for a gang that should still be waiting for an earlier victim, one that is known to be slow.
func (e *evictions) judgeHaste(victim *life, by string) {
	awaited := func(l *life) bool {
		_, slow := l.pod.Annotations[kubelet.SlowToStop]
		return slow && l != victim && preemptorOf(l.pod) == by && l.gone.IsZero() && !stuck(l.pod, victim.left)
	}
	for job, r := range e.history {
		if r.has(awaited) {
			e.report.add(finding{inVain, victim.pod.Name, fmt.Sprintf("it was evicted for %s while %s still had time to leave", by, job)})
		}
	}
}

// judgeNomination looks for a victim: a pod that was leaving at about that time, and to whose room the gang had a right.
func (e *evictions) judgeNomination(n sighting) {
	job := n.pod.Labels[jobLabel]
	preemptor := e.history.of(job)
	victim := func(l *life) bool {
		return l.pod.DeletionTimestamp != nil && l.pod.Spec.NodeName == n.pod.Status.NominatedNodeName &&
			l.leaving(n.at, lossMemory) && e.objection(l, preemptor) == ""
	}
	evicted := func(l *life) bool { return preemptor.aliases.Has(preemptorOf(l.pod)) && l.leaving(n.at, evictionTime) }
	for _, r := range e.history {
		if r.has(evicted) || r.has(victim) {
			return
		}
	}
	e.report.add(finding{misnominated, job, fmt.Sprintf("%s was nominated at %s, and no victim was leaving", n.pod.Name, n.at.Format(time.TimeOnly))})
}

// reference matches how a message speaks of a gang or a pod: by name within its namespace, and elsewhere by UID.
var reference = regexp.MustCompile(`for (?:\w+ [\w-]+/([\w-]+)|a \w+ of another namespace \(UID ([^)]+)\))`)

// aliasIn returns the alias of the job that a message speaks of, or else the whole message.
func aliasIn(message string) string {
	if match := reference.FindStringSubmatch(message); match != nil {
		return cmp.Or(match[2], jobOf(match[1]))
	}
	return message
}

// preemptorOf returns an alias of the job for which pod is evicted, or "".
func preemptorOf(pod *corev1.Pod) string { return aliasIn(evictionMessage(pod)) }

func evictionMessage(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.DisruptionTarget && c.Reason == corev1.PodReasonPreemptionByScheduler {
			return c.Message
		}
	}
	return ""
}
