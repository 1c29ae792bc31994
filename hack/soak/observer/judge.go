package observer

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Rule is a kind of broken promise.
type Rule string

// The rules, in the words of the report. Each comment says what breaks its rule.
const (
	// A run's first member was bound while the minimum lacked members, room or quota. Or a segment's first was, in a rack with too little room.
	StartedInPart Rule = "Started in part"
	// A member was bound outside the rack of its gang or its segment.
	TopologyBroken Rule = "Topology broken"
	// A node's pods, stopping ones included, ask for more GPUs or CPUs than it has.
	Overcommitted Rule = "Overcommitted"
	// A pod runs without its DRA devices, or waits and has some.
	WrongDevices Rule = "Wrong devices"
	// In the finale, a workload has had room, quota and room under its max for 20 s, and has neither finished nor come to run whole.
	NeverRuns Rule = "Fits and never runs"
	// A workload never runs because other waiting pods keep it from creating its own.
	QuotaSplit Rule = "Quota spent on pods that wait"
	// In the finale, an update has had room, quota and room under its max for 20 s, and has not ended. A Deployment's rolling update needs room
	// for one more pod.
	RolloutStuck Rule = "Rollout never ends"
	// A gang, a replacement, a surplus member or a plain pod fits the free room and its ceiling, and no gang that may go before it has a right to
	// a hold. An ageing gang has none behind a service, at its ceiling, or once its patience is over.
	Idle Rule = "Waits beside idle devices"
	// A replacement waits beside idle devices, in a workload that has been scaled beyond its room.
	WaitsForGrowth Rule = "Replacement waits for growth"
	// A gang waits although it fits the free room plus that of overdue borrowers, and of lower priorities that no other guarantee covers.
	NotPreempting Rule = "Waits for pods that it may evict"
	// Two gangs that have lost members wait for each other's room beyond maxHoldSeconds.
	Deadlock Rule = "Deadlock"
	// A later pod with no end has taken room that the first gang to age cannot do without. To a promoted gang, every equal that is not promoted is
	// later.
	Overtaken Rule = "Overtaken while it ages"
	// An equal or a lower priority has taken a lost member's room before repairSeconds were over. If the member was surely within, so has any pod
	// of another team.
	RoomLost Rule = "Room lost before its repair"
	// No waiting gang had the right that the victim was told of: a higher priority, a guarantee, a loan that was due, a deadlock, or that it never
	// ran.
	EvictedUnjustly Rule = "Evicted without the right"
	// No gang with the right to evict would have had room afterwards, under its max.
	EvictedInVain Rule = "Evicted in vain"
	// In a pool that stood still, a gang of no higher priority and fewer devices would have done.
	EvictedTooMuch Rule = "Evicted more than was needed"
	// The victim's gang runs on below its minimum.
	EvictedInPart Rule = "Evicted in part"
	// The victim's gang runs on without a member of its minimum that had not borrowed.
	EvictedAsSurplus Rule = "Evicted as surplus"
	// An overstayer was told another cause, or its workload has no Event.
	EvictedUntold Rule = "Not told why it was evicted"
	// The scheduler deleted a pod that it had not marked as evicted.
	DeletedUnjustly Rule = "Deleted with no cause"
	// The controller deleted a pod sooner than docs/api.md allows.
	GroupDeletedEarly Rule = "Deleted before DeleteGroup was due"
	// A Job counts a pod that DeleteGroup deleted.
	DeletionCounted Rule = "Deletion counted by a Job"
	// A Job counts an evicted pod as a failure or a success.
	EvictionCounted Rule = "Eviction counted by a Job"
	// A member is nominated while no pod leaves.
	NominatedInVain Rule = "Nominated with no victim"
	// The status lists repairs for which the quota has too little left.
	BeyondQuota Rule = "Held beyond the quota"
	// A group is missing, describes an old generation or miscounts. Or its phase, its condition or its place in line contradicts its pods.
	WrongStatus Rule = "Status disagrees with the pods"
	// A gang's runs are out of order, overlap or split one wait, or a pod was bound outside them. Or none is open while members wait or run, or
	// one is once all have ended.
	WrongRuns Rule = "Runs disagree with the pods"
	// A workload that is suspended or has ended has lost its group, or that is not stopped, has another phase, or keeps room, a place in line or a
	// promotion. Or a workload goes on, and its group is stopped.
	WrongStop Rule = "Group does not stop with its workload"
	// The message says "would not fit an empty cluster" of a gang that would.
	WrongMessage Rule = "Told that it can never fit"
	// Any field of a workload, pod, group, claim or Event has the name of the other namespace, of its own Team or of one of its objects.
	NamesOtherTenants Rule = "Names another namespace"
	// After a bind, a team's pods on an entry's nodes, stopping ones included, have more than its max. Room that may have been held since before
	// an edit is excused.
	PastMax Rule = "Team past its max"
	// A gang that was surely within was reclaimed, or preempted other than for a gang that may be within the same guarantee.
	GuaranteeBroken Rule = "Evicted within its guarantee"
	// No gang that gained room had waited for its Team's reclaimAfterSeconds.
	ReclaimedEarly Rule = "Reclaimed too early"
	// No gang with the right to reclaim would have had room afterwards on the nodes of one entry that guarantees something.
	ReclaimedInVain Rule = "Reclaimed in vain"
	// A gang that is surely within has waited reclaimAfterSeconds, and would fit the nodes of its entry without the work that is surely over or
	// says so.
	NotReclaiming Rule = "Waits for devices that it may reclaim"
	// While only the scheduler changed the pool, a workload was evicted again and again: two times more than the number of other gangs that
	// started.
	EvictionLoop Rule = "Eviction loop"
	// A pod is Unschedulable while what its team runs leaves it no room under the max. Under a node selector, a gang that is too large for its
	// pool is excused.
	AsksForNodes Rule = "Unschedulable at the ceiling"
	// A pod says ExceedsTeamMax while the max has room for all that its team runs and waits for.
	WrongCeiling Rule = "Told of a ceiling that has room"
	// A group says Within and is surely over, or the reverse.
	WrongGuarantee Rule = "Wrong about its guarantee"
	// A pod was bound to a node that was surely closed to it. Room that its gang may have retained is excused until the start, and a pod that
	// keeps the limit of an earlier attempt may go by the one that is due now.
	InTheWay Rule = "Bound in a reservation's way"
	// A gang has waited beside idle devices since a reservation ended, or was edited or deleted.
	WaitsAfterWindow Rule = "Waits after a reservation"
	// The message names a NodeReservation that has ended or gone.
	NamesPastWindow Rule = "Told of a reservation that is over"
	// A pod was bound with another activeDeadlineSeconds than its own and its Team's imply, or a service with any. One that joins a run may have
	// that run's, or less, and any may keep a shorter one that was due in an earlier attempt.
	WrongLimit Rule = "Bound with the wrong limit"
	// A member joined a run that its Team limits, with a limit that reaches past that of the others. A Job is excused once a pod has succeeded.
	OutlastsRun Rule = "Outlasts its run"
	// During the rest, the Overview's parts do not add up, or its nodes or GPUs are not what the pools have shown in the last 5 s. Held GPUs are
	// not judged.
	WrongOverview Rule = "Overview disagrees with the nodes and pods"
	// Some field of the Overview has the name of a namespace, a Team or a workload.
	OverviewNamesTenant Rule = "Overview names a tenant"
)

// Rules lists them all.
var Rules = []Rule{
	StartedInPart, TopologyBroken, Overcommitted, WrongDevices, NeverRuns, QuotaSplit, RolloutStuck, Idle, WaitsForGrowth, NotPreempting, Deadlock, Overtaken,
	RoomLost, EvictedUnjustly, EvictedInVain, EvictedTooMuch, EvictedInPart, EvictedAsSurplus, EvictedUntold, DeletedUnjustly, EvictionCounted,
	GroupDeletedEarly, DeletionCounted, NominatedInVain, BeyondQuota, WrongStatus, WrongRuns, WrongStop, WrongMessage, NamesOtherTenants,
	PastMax, GuaranteeBroken, ReclaimedEarly, ReclaimedInVain, NotReclaiming, EvictionLoop, AsksForNodes, WrongCeiling, WrongGuarantee,
	InTheWay, WaitsAfterWindow, NamesPastWindow, WrongLimit, OutlastsRun, WrongOverview, OverviewNamesTenant,
}

// Grace is how long something may look wrong while there is no outage. It is well above the pace of status,
// and well below the five minutes after which a forgotten pod would be tried again.
const Grace = 15 * time.Second

// Finding is one broken promise.
type Finding struct {
	Rule Rule
	// Subject is the workload, or else the node or namespace.
	Subject string
	// At is when it happened, or began.
	At     time.Time
	Detail string
}

func newFinding(rule Rule, subject string, at time.Time, format string, args ...any) Finding {
	return Finding{Rule: rule, Subject: subject, At: at, Detail: fmt.Sprintf(format, args...)}
}

// stateRule is about a state that must not last. Its check returns what is wrong with a gang, or "".
type stateRule struct {
	rule    Rule
	allowed time.Duration
	check   func(w *world, g *gang, now time.Time) string
}

// of gives rules of their own to a replacement that waits in a growing workload, and to a wait since some nodes were opened.
func (s stateRule) of(w *world, g *gang, since time.Time) Rule {
	switch {
	case s.rule != Idle:
	case g.brokeWhileGrowing():
		return WaitsForGrowth
	case since.Sub(w.lastOpening(since)).Abs() < watchSkew:
		return WaitsAfterWindow
	}
	return s.rule
}

// Judge applies every rule to the record up to a time. It returns the first finding of each rule and subject, in the order of time.
func (r *Record) Judge(end time.Time) []Finding {
	r.mu.Lock()
	defer r.mu.Unlock()
	stalled := slices.DeleteFunc(slices.Clone(r.stalled), func(f Finding) bool { return !r.outages.calm(f.At.Add(calmLag), f.At.Add(stallTime)) })
	found := slices.Concat(r.leaks, stalled, r.judgeDeletions(), r.judgeJobs())
	for _, rule := range r.stateRules() {
		found = append(found, r.judgeState(rule, end)...)
	}
	for _, l := range r.livesOf("") {
		if !l.bound.IsZero() {
			found = append(found, r.judgeBind(l)...)
		}
		if l.evicted() {
			found = slices.Concat(found, r.judgeEviction(l), r.judgeGuarantee(l), r.judgeLoop(l), r.judgeAftermath(l, end))
		}
	}

	slices.SortStableFunc(found, func(a, b Finding) int { return a.At.Compare(b.At) })
	var firsts []Finding
	for _, f := range found {
		if !slices.ContainsFunc(firsts, func(first Finding) bool { return first.Rule == f.Rule && first.Subject == f.Subject }) {
			firsts = append(firsts, f)
		}
	}
	return firsts
}

func (r *Record) stateRules() []stateRule {
	return []stateRule{
		{Idle, Grace, r.waitsBesideIdleDevices},
		{NotPreempting, Grace, r.waitsForEvictablePods},
		{Deadlock, MaxHold + Grace, isDeadlocked},
		{WrongDevices, Grace, hasWrongDevices},
		{NominatedInVain, Grace, isNominatedInVain},
		{BeyondQuota, Grace, holdsBeyondQuota},
		{WrongStatus, Grace, hasWrongStatus},
		{WrongRuns, Grace, hasWrongRuns},
		{WrongStop, Grace, hasWrongStop},
		{WrongMessage, Grace, isWronglyToldItCannotFit},
		{NotReclaiming, Grace, r.waitsToReclaim},
		{AsksForNodes, Grace, isUnschedulableAtCeiling},
		{WrongCeiling, Grace, isWronglyToldOfCeiling},
		{WrongGuarantee, Grace, r.hasWrongGuarantee},
		{NamesPastWindow, Grace, namesPastReservation},
	}
}

func (r *Record) judgeState(rule stateRule, end time.Time) []Finding {
	var found []Finding
	wrongSince := map[string]time.Time{}
	for now := r.worlds[1].at; now.Before(end); now = now.Add(time.Second / 2) {
		stillWrong := map[string]time.Time{}
		w := r.worldAt(now)
		for _, g := range w.gangs {
			detail := rule.check(w, g, now)
			if detail == "" || !r.outages.calm(now, now) {
				continue
			}
			since := cmp.Or(wrongSince[g.name], now)
			stillWrong[g.name] = since
			if now.Sub(since) > rule.allowed {
				found = append(found, newFinding(rule.of(w, g, since), g.name, since, "for over %s, %s", rule.allowed, detail))
			}
		}
		wrongSince = stillWrong
	}
	return found
}

// The counts of a tally that are not of Events.
const (
	WaitsAtCeiling     = "Pods that waited as " + reasonExceedsTeamMax
	WaitsForWindow     = "Pods that waited for a NodeReservation"
	EndsAtLimit        = "Pods that ended at their Team's limit"
	StartsBeforeWindow = "Pods that were bound with a limit ahead of a reservation"
)

// Tally counts some Events by their reason, so that a report can tell a rule that held from one that was never needed.
func (r *Record) Tally() map[string]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	tallied := []string{"Scheduled", "Completed", "GroupDeleted", reasonBorrowing, causePreempted, causeReclaimed, causeOverstayed, causeNeverRan, causeDeadlocked}
	tally := map[string]int{}
	for _, event := range r.events {
		if slices.Contains(tallied, event.Reason) && event.Series == nil {
			tally[event.Reason+" Events of a "+event.InvolvedObject.Kind]++
		}
	}
	for _, l := range r.lives {
		for what, happened := range map[string]bool{
			WaitsAtCeiling:     r.wasEver(l, waitsAs(reasonExceedsTeamMax)),
			WaitsForWindow:     r.wasEver(l, waitsForReservation),
			EndsAtLimit:        endedAtTeamsLimit(l.pod),
			StartsBeforeWindow: r.startedBeforeWindow(l),
		} {
			if happened {
				tally[what]++
			}
		}
	}
	return tally
}

// wasEver reports whether some version of a pod has passed a test.
func (r *Record) wasEver(l *life, test func(*corev1.Pod) bool) bool {
	return slices.ContainsFunc(r.worlds, func(w *world) bool {
		return w.gang(l.workload).has(func(pod *corev1.Pod) bool { return pod.UID == l.pod.UID && test(pod) })
	})
}
