package observer

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Rule is a kind of broken promise. docs/soak.md defines each.
type Rule string

// The rules, in the words of the report.
const (
	StartedInPart     Rule = "Started in part"
	TopologyBroken    Rule = "Topology broken"
	Overcommitted     Rule = "Overcommitted"
	WrongDevices      Rule = "Wrong devices"
	NeverRuns         Rule = "Fits and never runs"
	QuotaSplit        Rule = "Quota spent on pods that wait"
	RolloutStuck      Rule = "Rollout never ends"
	Idle              Rule = "Waits beside idle devices"
	WaitsForGrowth    Rule = "Replacement waits for growth"
	NotPreempting     Rule = "Waits for pods that it may evict"
	Deadlock          Rule = "Deadlock"
	Overtaken         Rule = "Overtaken while it ages"
	RoomLost          Rule = "Room lost before its repair"
	EvictedUnjustly   Rule = "Evicted without the right"
	EvictedInVain     Rule = "Evicted in vain"
	EvictedTooMuch    Rule = "Evicted more than was needed"
	EvictedInPart     Rule = "Evicted in part"
	EvictedAsSurplus  Rule = "Evicted as surplus"
	EvictedUntold     Rule = "Not told why it was evicted"
	DeletedUnjustly   Rule = "Deleted with no cause"
	GroupDeletedEarly Rule = "Deleted before DeleteGroup was due"
	DeletionCounted   Rule = "Deletion counted by a Job"
	EvictionCounted   Rule = "Eviction counted by a Job"
	NominatedInVain   Rule = "Nominated with no victim"
	BeyondQuota       Rule = "Held beyond the quota"
	WrongStatus       Rule = "Status disagrees with the pods"
	WrongRuns         Rule = "Runs disagree with the pods"
	WrongStop         Rule = "Group does not stop with its workload"
	WrongMessage      Rule = "Told that it can never fit"
	NamesOtherTenants Rule = "Names another namespace"
	PastMax           Rule = "Team past its max"
	GuaranteeBroken   Rule = "Evicted within its guarantee"
	ReclaimedEarly    Rule = "Reclaimed too early"
	ReclaimedInVain   Rule = "Reclaimed in vain"
	NotReclaiming     Rule = "Waits for devices that it may reclaim"
	EvictionLoop      Rule = "Eviction loop"
	AsksForNodes      Rule = "Unschedulable at the ceiling"
	WrongCeiling      Rule = "Told of a ceiling that has room"
	WrongGuarantee    Rule = "Wrong about its guarantee"
	InTheWay          Rule = "Bound in a reservation's way"
	WaitsAfterWindow  Rule = "Waits after a reservation"
	NamesPastWindow   Rule = "Told of a reservation that is over"
	WrongLimit        Rule = "Bound with the wrong limit"
	OutlastsRun       Rule = "Outlasts its run"

	WrongOverview       Rule = "Overview disagrees with the nodes and pods"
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
