package main

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// bindSlack is how long before its bind a pod may have been given its room.
const bindSlack = troubleTime

// history is what the API server has shown of each job, by name.
type history map[string]*record

// record is the past of one job.
type record struct {
	name  string
	lives map[types.UID]*life
	// aliases are what Lockstep may call it: its name, and in other namespaces the UID of a pod or a group.
	aliases sets.Set[string]
	// priority is that of all its pods, and promise is its expectedRunSeconds.
	priority int32
	promise  time.Duration
	// least is the lowest minMember that each PodGroup has had, and undefined is when a group was last seen missing.
	least     map[string]int32
	undefined time.Time
	// repair is its repairSeconds.
	repair time.Duration
	// definition is that of its groups when they were first complete, and altered is set once they have been seen to differ.
	definition string
	altered    bool
	// wholeAs is their definition when the current run was last seen whole, or "".
	wholeAs string
	// ageing is since when its status has shown it to age without a break, or zero.
	ageing time.Time
	// loans are those that it was said to have taken. A short one never reaches the lender's status, and a crash can lose the Event.
	loans sets.Set[loan]
}

// loan comes from an Event or from the lender's status.
type loan struct {
	// lender is one of that job's aliases.
	lender string
	// pod is empty for an Event, which does not say which members have borrowed.
	pod      types.UID
	at       time.Time
	promised bool
}

// mayBind reports whether l can be a pod that took the loan.
func (n loan) mayBind(l *life) bool {
	if n.pod != "" {
		return n.pod == l.pod.UID
	}
	return !n.at.Before(l.pod.CreationTimestamp.Time) && n.at.Sub(l.bound) <= time.Second
}

// life is the past of one pod.
type life struct {
	// pod is its latest version.
	pod *corev1.Pod
	// bound is when it got a node, and left is when it was seen to end or be deleted. Each is zero until then.
	bound, left time.Time
	// gone is when it ceased to exist, or zero.
	gone time.Time
	// run is when its run began: the last bind that found no other pod of the job on a node.
	run time.Time
}

func (h history) of(job string) *record {
	if h[job] == nil {
		h[job] = &record{name: job, lives: map[types.UID]*life{}, least: map[string]int32{}, aliases: sets.New(job), loans: sets.New[loan]()}
	}
	return h[job]
}

// noteObject takes a pod or a group.
func (h history) noteObject(object metav1.Object) {
	if job := object.GetLabels()[jobLabel]; job != "" {
		h.of(job).aliases.Insert(string(object.GetUID()))
	}
}

// called returns the job that has the alias, or an empty record.
func (h history) called(alias string) *record {
	for _, r := range h {
		if r.aliases.Has(alias) {
			return r
		}
	}
	return history{}.of(alias)
}

// note takes each version of a pod, with gone set for the last.
func (h history) note(pod *corev1.Pod, gone bool, now time.Time) {
	r := h.of(pod.Labels[jobLabel])
	l := cmp.Or(r.lives[pod.UID], &life{})
	if pod.Spec.NodeName != "" && l.bound.IsZero() {
		l.bound = cmp.Or(boundAt(pod), now)
		l.run = l.bound
		if running := r.filter(func(other *life) bool { return other != l && other.runs() }); len(running) > 0 {
			l.run = running[0].run
		}
	}
	if l.left.IsZero() && (gone || ended(pod) || pod.DeletionTimestamp != nil) {
		l.left = now
	}
	if gone {
		l.gone = now
	}
	l.pod, r.lives[pod.UID], r.priority = pod, l, priority(pod)
	if !r.has((*life).runs) {
		r.wholeAs = ""
	}
}

// noteGroups takes in what the groups of w say.
func (h history) noteGroups(w *world, now time.Time) {
	for name, g := range w.gangs {
		r := h.of(name)
		r.noteDefinition(g, now)
		r.promise, r.ageing = cmp.Or(g.root().promise, r.promise), cmp.Or(r.ageing, now)
		if !g.ages() {
			r.ageing = time.Time{}
		}
		for _, lent := range g.root().Loans {
			h.called(string(lent.Borrower.UID)).loans.Insert(loan{lender: name, pod: lent.Borrower.UID, promised: !lent.Until.IsZero()})
		}
	}
}

func (r *record) noteDefinition(g *gang, now time.Time) {
	minimums, definition := g.minimums(), g.definition()
	if minimums == nil {
		r.undefined, r.altered = now, r.definition != ""
		return
	}
	for group, minimum := range minimums {
		r.least[group] = min(cmp.Or(r.least[group], minimum), minimum)
	}
	_, policy := g.spec()
	r.repair, r.definition = time.Duration(ptr.Deref(policy.RepairSeconds, 0))*time.Second, cmp.Or(r.definition, definition)
	r.altered = r.altered || definition != r.definition
	if g.whole() && r.has((*life).runs) {
		r.wholeAs = definition
	}
}

// recall tells w what its gangs are called, and which have been whole.
func (h history) recall(w *world) *world {
	for name, g := range w.gangs {
		g.aliases = h.of(name).aliases.Clone()
		wholeAs := h.of(name).wholeAs
		g.wasWhole = wholeAs != "" && wholeAs == g.definition()
	}
	return w
}

// borrowed reports whether l may have taken a loan that matches.
func (r *record) borrowed(l *life, match func(loan) bool) bool {
	return slices.ContainsFunc(r.loans.UnsortedList(), func(n loan) bool { return n.mayBind(l) && match(n) })
}

// jobOf takes the name of a pod or a group. A job's name has one hyphen, and begins the names of its objects.
func jobOf(object string) string {
	parts := strings.Split(object, "-")
	return strings.Join(parts[:min(len(parts), 2)], "-")
}

func (r *record) filter(keep func(*life) bool) (kept []*life) {
	for _, l := range r.lives {
		if keep(l) {
			kept = append(kept, l)
		}
	}
	return kept
}

func (r *record) has(match func(*life) bool) bool { return len(r.filter(match)) > 0 }

// waited reports whether the job had a pod waiting at some time between from and to.
func (r *record) waited(from, to time.Time) bool {
	return r.has(func(l *life) bool {
		until := cmp.Or(l.bound, l.left)
		return !l.pod.CreationTimestamp.After(to) && (until.IsZero() || !until.Before(from))
	})
}

// wasBroken reports whether the job both ran and waited maxHold before the given time, give or take the time that an eviction takes.
func (r *record) wasBroken(at time.Time) bool {
	from := at.Add(-maxHold - evictionTime)
	to := at.Add(-maxHold + time.Second)
	return r.waited(from, to) && r.has(func(l *life) bool { return !l.bound.IsZero() && l.run.Before(to) && (l.runs() || l.left.After(to)) })
}

// due returns from when l has overstayed, or zero if it made no promise.
func (r *record) due(l *life) time.Time {
	var ends []time.Time
	if r.promise > 0 {
		ends = append(ends, l.run.Add(r.promise))
	}
	if limit(l.pod) > 0 {
		ends = append(ends, limitDue(l.pod))
	}
	if len(ends) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(ends, time.Time.Compare)
}

func (l *life) runs() bool { return !l.bound.IsZero() && l.left.IsZero() }

// leaving reports whether the pod was on its way out at the given time, give or take slack.
func (l *life) leaving(at time.Time, slack time.Duration) bool {
	return !l.left.IsZero() && l.left.Sub(at) < slack && (l.gone.IsZero() || at.Sub(l.gone) < slack)
}
