package podgroup

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/controller/runs"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

// journal keeps the runs of one gang. It is read from the root's status once, and from then on the status follows it.
type journal struct {
	*runs.Journal
	root types.UID
	// groups are the PodGroups whose members it has.
	groups sets.Set[gang.Ref]
}

// member returns the latest version of a member, or zero.
func (r *record) member(uid types.UID) runs.Member {
	return runs.Member{Member: r.members.Get(uid), Facts: r.facts[uid]}
}

// noteChange tells a gang's journal of a member's change. A group that does not exist has no journal.
func (t *memberTracker) noteChange(g gang.Gang, was, is runs.Member, now time.Time) {
	t.claims.CountUser(is, 1)
	t.claims.CountUser(was, -1)
	if j := t.journals[g.Root.Ref]; j != nil {
		j.Follow(was, is, t.termsOf(g), now)
	}
}

// uidOf returns that of the named gang, or "".
func (t *memberTracker) uidOf(ref gang.Ref) types.UID {
	if definition := t.catalog.Gang(ref); definition != nil {
		return definition.Root.UID
	}
	return ""
}

// termsOf returns what a gang's groups say about its runs.
func (t *memberTracker) termsOf(g gang.Gang) runs.Terms {
	terms := runs.Terms{Independent: g.Independent}
	for _, group := range g.Groups {
		terms.Minimum += group.Minimum()
		terms.Batch = terms.Batch || group.Life == gang.Batch
	}
	if gg := t.catalog.GangGroup(g.Root.Ref); gg != nil {
		terms.Workload = gg.Spec.Workload
	} else if pg := t.catalog.PodGroup(g.Root.Ref); pg != nil {
		terms.Workload = pg.Spec.Workload
	}
	return terms
}

// followDefinitions brings the journals of the gangs that have changed up to date.
func (t *memberTracker) followDefinitions(changes []gang.Change, now time.Time) {
	for _, change := range changes {
		if change.Definition == nil {
			delete(t.journals, change.Gang)
			continue
		}
		g := t.gang(change.Definition)
		if j := t.journals[change.Gang]; j != nil && j.root == g.Root.UID {
			t.regroup(j, g, now)
		} else {
			t.restoreJournal(g, now)
		}
	}
}

// regroup takes the members of the PodGroups that have joined a gang or left it.
func (t *memberTracker) regroup(j *journal, g gang.Gang, now time.Time) {
	terms := t.termsOf(g)
	groups := groupsOf(g)
	for group := range groups.Difference(j.groups) {
		for _, m := range t.membersOf(group) {
			j.Join(m, terms, now)
		}
	}
	for group := range j.groups.Difference(groups) {
		for _, m := range t.membersOf(group) {
			j.Follow(m, runs.Member{}, terms, now)
		}
	}
	j.groups = groups
	j.Settle(terms, now)
}

func groupsOf(g gang.Gang) sets.Set[gang.Ref] {
	groups := sets.New[gang.Ref]()
	for _, group := range g.Groups {
		groups.Insert(group.Ref)
	}
	return groups
}

func (t *memberTracker) membersOf(group gang.Ref) (members []runs.Member) {
	if r := t.records[group]; r != nil {
		for uid := range r.facts {
			members = append(members, r.member(uid))
		}
	}
	return members
}

// restoreJournal gives a gang the journal that its status and its pods show.
func (t *memberTracker) restoreJournal(g gang.Gang, now time.Time) {
	past := runs.Past{Root: g.Root, Runs: t.storedRuns(g.Root.Ref), Loss: t.storedLoss(g)}
	if len(past.Runs) == 0 {
		past.Runs = t.unrecordedRun(g)
	}
	for _, group := range g.Groups {
		past.Members = append(past.Members, t.membersOf(group.Ref)...)
		past.CleanedUp += t.catalog.StoredRun(group.Ref).CleanedUp
	}
	t.journals[g.Root.Ref] = &journal{Journal: runs.Restore(past, t.claims, t.termsOf(g), now), root: g.Root.UID, groups: groupsOf(g)}
}

// storedRuns returns those in the status of a gang that exists.
func (t *memberTracker) storedRuns(root gang.Ref) []schedulingv1alpha1.Run {
	if gg := t.catalog.GangGroup(root); gg != nil {
		return gg.Status.Runs
	}
	return t.catalog.PodGroup(root).Status.Runs
}

// passRuns gives the runs of a stopped gang to the one that has taken its place, and reports whether the status of that has them.
func (t *memberTracker) passRuns(from, to gang.Ref) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	former := t.journals[from]
	next := t.journals[to]
	if former == nil || next == nil || !former.Close(t.termsOf(t.gang(t.catalog.Gang(from))), t.catalog.Gang(to).Root.Created) {
		return false
	}
	next.Inherit(former.Journal)
	return former.IsKeptIn(t.storedRuns(to))
}

// unrecordedRun returns the run that is under way in a gang whose status has none, if its PodGroups say when that began.
// The members that it began with may have been replaced long ago.
func (t *memberTracker) unrecordedRun(g gang.Gang) []schedulingv1alpha1.Run {
	var queued, began, lastBind time.Time
	for _, group := range g.Groups {
		if stored := t.catalog.StoredRun(group.Ref); !group.Members.Supersede(stored) {
			began = gang.Earliest(began, stored.Began)
			queued = gang.Earliest(queued, gang.TimeOf(t.catalog.PodGroup(group.Ref).Status.ScheduleStartTime))
		}
		for m := range group.Members.Current() {
			lastBind = gang.Latest(lastBind, m.BoundAt)
		}
	}
	if began.IsZero() || !g.Running() {
		return nil
	}
	return []schedulingv1alpha1.Run{{
		QueuedTime: metav1.NewTime(gang.Earliest(queued, began)), StartTime: &metav1.Time{Time: began}, LastBindTime: &metav1.Time{Time: lastBind},
	}}
}

// storedLoss returns what a gang's status says about members that it has lost, or zero.
func (t *memberTracker) storedLoss(g gang.Gang) (loss runs.Ending) {
	status, _ := t.catalog.SchedulerStatus(g.Root.Ref)
	if status != nil && status.Eviction != nil {
		preemptor := gang.IDOf(status.Eviction.Preemptor)
		return runs.Ending{
			Reason:  runs.EvictionReason(cmp.Or(status.Eviction.Reason, string(schedulingv1alpha1.RunPreempted))),
			Message: "it was evicted for " + preemptor.DescribeTo(g.Root.Namespace), EvictedFor: preemptor.ReferenceIn(g.Root.Namespace),
		}
	}
	for _, group := range g.Groups {
		if degraded := degradedBy(t.catalog.PodGroup(group.Ref).Status.Conditions); isLoss(degraded.Reason) {
			return endingAfter(degraded, g.Root.Namespace)
		}
		if t.records[group.Ref].unexplained > int(t.catalog.PodGroup(group.Ref).Status.Departures.Unexplained) {
			loss = runs.Unexplained
		}
	}
	if status != nil && status.Turn != nil && loss == runs.Unexplained {
		// Only a gang that Lockstep has evicted keeps its turn.
		return runs.Ending{Reason: schedulingv1alpha1.RunEvicted, Message: "Lockstep evicted it while the controller was not watching"}
	}
	return loss
}

// endingAfter reads the Degraded condition of a group that has lost members.
func endingAfter(degraded gang.Diagnosis, namespace string) runs.Ending {
	e := runs.Ending{Reason: schedulingv1alpha1.RunFailed, Message: degraded.Message}
	_, preemption, preempted := strings.Cut(degraded.Message, corev1.PodReasonPreemptionByScheduler)
	switch {
	case degraded.Reason == schedulingv1alpha1.ReasonEndedAtLimit:
		e.Reason = schedulingv1alpha1.RunEndedAtLimit
	case preempted:
		e.Message = gang.WithoutOtherTenants(degraded.Message, namespace)
		e.Reason = runs.EvictionReason(string(rights.CauseIn(preemption)))
		preemptor, _ := gang.FindID(preemption, namespace)
		e.EvictedFor = preemptor.ReferenceIn(namespace)
	case strings.Contains(degraded.Message, " was evicted ("):
		e.Reason = schedulingv1alpha1.RunEvicted
	case strings.HasSuffix(degraded.Message, " was deleted"):
		e.Reason = schedulingv1alpha1.RunDeleted
	}
	return e
}

// runsOf returns what the status of a gang should say about its runs, and when that changes if nothing else does.
func (t *memberTracker) runsOf(observed *observedGang) (schedulingv1alpha1.RunsStatus, time.Time) {
	j := t.journals[observed.gang.Root.Ref]
	return j.Status(func() (expected []runs.Expected) {
		none := slices.Values([]*corev1.Pod{})
		for _, group := range observed.groups {
			if group.quorum.Expected > 0 {
				expected = append(expected, runs.Expected{Count: group.quorum.Expected, Like: source.PodToCome(group.Spec, none, none)})
			}
		}
		return expected
	}), j.Due()
}

// setClaim takes zero for a ResourceClaim that is gone.
func (t *memberTracker) setClaim(name types.NamespacedName, claim runs.Claim) (gangs []gang.Ref) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, group := range t.claims.Set(name, claim) {
		root := t.catalog.GangOf(group).Root.Ref
		if j := t.journals[root]; j != nil {
			j.Recount(name.Name)
			gangs = append(gangs, root)
		}
	}
	return gangs
}

// setClass takes the extended resource that a DeviceClass stands for, or "".
func (t *memberTracker) setClass(class, extendedName string) []gang.Ref {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.claims.SetClass(class, extendedName) {
		return nil
	}
	return t.catalog.Gangs()
}
