package share

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Charge is room on one node that a namespace has: for a pod, or held firmly for one.
type Charge struct {
	// Owner is the gang or the plain pod whose room it is.
	Owner      gang.Ref
	User, Node string
	Amounts    Amounts
	// Run names the charges that are within a guarantee together or not at all.
	Run types.UID
	// AlwaysOver is set for surplus, and for a pod that is on its way out.
	AlwaysOver bool
	// Awaits is set if the room is held, and is what the owner's waiter would take.
	Awaits   bool
	Priority int32
	Service  bool
	// Borrowed is set for room that is on loan. Its lender must stay able to evict it.
	Borrowed bool
	// Since is when the room was taken. End is when it will be free, or zero if that is not known.
	Since, End time.Time

	// nodeLabels are the last that its node has had. The room that is held on a node which is lost still counts for that node's entry.
	nodeLabels map[string]string
}

// UserOf returns the person whose pod it is, or "".
func UserOf(pod *corev1.Pod) string { return pod.Labels[lockstepv1alpha1.UserLabel] }

// Run is the devices of a gang's minimum, or of a pod that runs by itself.
type Run struct {
	ID    types.UID
	Owner gang.Ref
	// Guarantee names the Team within whose guarantee the run is. It is empty for one that is over or gone.
	Guarantee string

	namespace *namespace
	charges   sets.Set[*Charge]
	// wasWithin keeps the guarantee from equals that have not had it.
	wasWithin bool
	gone      bool
	runSum
}

// SomeNode returns one of the nodes that the run has devices on, or "" if it is gone.
func (r *Run) SomeNode() string {
	for c := range r.charges {
		return c.Node
	}
	return ""
}

// runSum sums up the charges of a run that belongs to a team.
type runSum struct {
	// use has the devices for each of the team's entries, and awaited those of them that are held for the owner's waiter.
	use, awaited []int64
	// coverable is set if every device that an entry names is on that entry's nodes, and there is at least one.
	coverable         bool
	priority          int32
	service, borrowed bool
	since, end        time.Time
}

// Charge records the room that the pod with the given UID has, or that is held for it. nil is for none.
func (b *Book) Charge(pod types.UID, c *Charge) {
	old := b.charges[pod]
	if c != nil && len(c.Amounts) == 0 {
		c = nil
	}
	if old != nil {
		delete(b.charges, pod)
		b.namespace(old.Owner.Namespace).charge(old, -1)
		if old.Amounts.HasDevices() {
			b.run(old.Run, old.Owner).charges.Delete(old)
		}
	}
	if old != nil && c != nil && old.Node == c.Node {
		c.nodeLabels = old.nodeLabels
	}
	if c != nil {
		c.Amounts = c.Amounts.withClassesResolved(b.config.ResourceOfClass)
		b.charges[pod] = c
		b.namespace(c.Owner.Namespace).charge(c, 1)
		if c.Amounts.HasDevices() {
			b.run(c.Run, c.Owner).charges.Insert(c)
		}
	}
}

// Remember says whether a run has been within its guarantee, when it starts or when another leader has stored that. It is forgotten unless the run has
// devices by the next balance.
func (b *Book) Remember(id types.UID, owner gang.Ref, within bool) {
	b.run(id, owner).wasWithin = within
}

// Run returns the run with the given ID, or nil.
func (b *Book) Run(id types.UID) *Run { return b.runs[id] }

// IsWithin reports whether the run with the given ID exists, and is within a guarantee.
func (b *Book) IsWithin(id types.UID) bool { return b.runs[id] != nil && b.runs[id].Guarantee != "" }

// run returns a run that is about to change, and makes it if it has to.
func (b *Book) run(id types.UID, owner gang.Ref) *Run {
	r := b.runs[id]
	if r == nil {
		r = &Run{ID: id, namespace: b.namespace(owner.Namespace), charges: sets.New[*Charge]()}
		r.namespace.runs++
		b.runs[id] = r
		b.enrolRun(r)
		b.changes.Runs = append(b.changes.Runs, r)
	}
	r.Owner = owner
	b.changedRuns.Insert(r)
	return r
}

// enrolRun enters a run with its namespace's team.
func (b *Book) enrolRun(r *Run) {
	b.changedRuns.Insert(r)
	if t := r.namespace.team; t != nil {
		t.runs = append(t.runs, r)
		return
	}
	r.wasWithin = false
	b.setGuarantee(r, "")
}

func (b *Book) setGuarantee(r *Run, team string) {
	if r.Guarantee != team {
		r.Guarantee = team
		b.changes.Runs = append(b.changes.Runs, r)
	}
}

// sumUpRuns takes in the changes of charges, and forgets the runs that have none left.
func (b *Book) sumUpRuns() {
	for r := range b.changedRuns {
		t := r.namespace.team
		b.touchTeam(t)
		switch {
		case len(r.charges) == 0:
			r.gone = true
			r.Guarantee = ""
			delete(b.runs, r.ID)
			b.namespace(r.namespace.name).runs--
			b.changes.Runs = append(b.changes.Runs, r)
		case t != nil:
			r.runSum = t.sumOf(r.charges, b.nodes)
		}
	}
	b.changedRuns = emptied(b.changedRuns)
}

// emptied returns an empty set. Walking one that has once been large would take as long as it did then.
func emptied[T comparable](set sets.Set[T]) sets.Set[T] {
	if len(set) == 0 {
		return set
	}
	return sets.New[T]()
}

func (t *team) sumOf(charges sets.Set[*Charge], nodes map[string]node) runSum {
	entries := t.entries
	sum := runSum{use: make([]int64, len(entries)), awaited: make([]int64, len(entries)), priority: math.MaxInt32}
	mustBeOver := false
	endless := false
	for c := range charges {
		if n, exists := nodes[c.Node]; exists {
			c.nodeLabels = n.labels
		}
		for _, amount := range c.Amounts {
			entry := entries.on(amount.Name, c.nodeLabels)
			if entry == noEntry {
				mustBeOver = mustBeOver || entries.about(amount.Name) != 0
				continue
			}
			sum.coverable = true
			sum.use[entry] += amount.Value
			if c.Awaits {
				sum.awaited[entry] += amount.Value
			}
		}
		mustBeOver = mustBeOver || c.AlwaysOver || t.asksForOthers(c.Amounts)
		endless = endless || c.End.IsZero()
		sum.add(c)
	}
	sum.coverable = sum.coverable && !mustBeOver
	if endless {
		sum.end = time.Time{}
	}
	return sum
}

func (s *runSum) add(c *Charge) {
	s.priority = min(s.priority, c.Priority)
	s.service = s.service || c.Service
	s.borrowed = s.borrowed || c.Borrowed
	s.since = gang.Earliest(s.since, c.Since)
	s.end = gang.Latest(s.end, c.End)
}

// coverRuns hands the guarantee out among a team's runs, and leaves them sorted by falling priority.
func (b *Book) coverRuns(t *team) {
	slices.SortFunc(t.runs, byRightToGuarantee)
	clear(t.used)
	covered := make([]int64, len(t.entries))
	for _, r := range t.runs {
		addTo(t.used, r.use)
		// A lender counts on evicting its borrower, so that gets no guarantee which it did not start with.
		within := r.coverable && (!r.borrowed || r.wasWithin)
		for i, n := range r.use {
			within = within && covered[i]+n <= t.entries[i].Guaranteed
		}
		r.wasWithin = within
		if within {
			addTo(covered, r.use)
			b.setGuarantee(r, t.Name)
		} else {
			b.setGuarantee(r, "")
		}
	}
}

func byRightToGuarantee(a, b *Run) int {
	if c := cmp.Or(cmp.Compare(b.priority, a.priority), trueFirst(a.wasWithin, b.wasWithin), trueFirst(a.service, b.service)); c != 0 {
		return c
	}
	return cmp.Or(a.since.Compare(b.since), cmp.Compare(a.ID, b.ID))
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func addTo(sum, other []int64) {
	for i, n := range other {
		sum[i] += n
	}
}
