package placement

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/vacate"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

const tooLarge = "the gang would not fit an empty cluster"

// wait works out what a gang that does not fit in the free room does about that, and what it is told.
type wait struct {
	search   *fit.Search
	decision *plan.Decision
	// contested are the holds of others on nodes that the gang could use. Any node counts for minResources.
	contested []*hold.Hold
	// ages is set if the gang holds room for its age as soon as enough of the pods in its way are ones that end.
	ages bool
}

func newWait(s *fit.Search, decision *plan.Decision) *wait {
	w := &wait{search: s, decision: decision, contested: s.Request.AllOthers()}
	if usable := s.UsableNodes(); len(w.contested) > 0 && len(usable) < len(s.Trial.Nodes) && len(s.Request.MinResources) == 0 {
		w.contested = slices.DeleteFunc(w.contested, func(h *hold.Hold) bool {
			node, exists := s.Trial.Index(h.Node())
			_, suits := slices.BinarySearch(usable, node)
			return !exists || !suits
		})
	}
	for rest := slices.Clone(w.contested); len(rest) > 0 && len(decision.Holders) < vacate.MaxBlockers; {
		first := hold.First(s.Request.Ranking, rest)
		decision.Holders = append(decision.Holders, first.Owner)
		rest = slices.DeleteFunc(rest, func(h *hold.Hold) bool { return h.Owner == first.Owner })
	}
	return w
}

func (w *wait) decide(closest fit.Shortfall, cache *fit.TableCache) {
	request := w.search.Request
	if w.search.TooLargeFor(w.search.UsableNodes()) || !w.search.MinResources.FitEmptyNodes(w.search.MinResources.UncordonedNodes()) {
		w.explainTooLarge(cache)
		return
	}
	if request.Forecast {
		w.decision.Outlook = &plan.Outlook{BlockedBy: w.decision.Holders}
	}
	if closest.Unresolvable || len(w.search.UsableNodes()) == 0 {
		w.decision.Unresolvable = true
		return
	}
	evicts := w.preempt()
	if evicts || !w.decision.TooLateAt.IsZero() || request.Min == plan.AnyMember {
		return
	}
	w.explainWeakest(cache)
	w.explainGracePeriod()
	if request.Ages || request.Forecast {
		w.lookAhead()
		w.lookPastHolds(cache)
	}
	// A gang that gathers holds free slots only.
	if w.decision.Slots == nil && request.Gathers && closest.Fitted > 0 {
		if result, _ := vacate.FirstFree(w.search, w.search.UsableNodes()); result != nil {
			w.decision.Slots = result.Slots
			w.decision.Action = plan.Hold
		}
	}
}

func (w *wait) contestsAgeing() bool {
	return slices.ContainsFunc(w.contested, func(h *hold.Hold) bool { return h.Purpose == hold.Ageing })
}

// explainTooLarge is for a gang that the nodes in service could not take even if they were empty.
func (w *wait) explainTooLarge(cache *fit.TableCache) {
	w.decision.Outlook = &plan.Outlook{}
	node := heldNodeOutOfService(w.search)
	if node != "" {
		w.decision.Obstacle = plan.Outage
	} else {
		node = missedNode(w.search, cache)
		w.decision.Unresolvable = true
	}
	if node != "" {
		w.explainOutage(node)
		return
	}
	w.decision.Obstacle = plan.NeverFits
	w.decision.Message += "; " + tooLarge
}

func (w *wait) explainOutage(node string) {
	w.decision.Message += "; it cannot do without nodes that are cordoned or not ready, such as " + node
}

// explainGracePeriod says so if no limit or promise would let the gang borrow the room that is held in its way.
func (w *wait) explainGracePeriod() {
	if w.search.Request.StopsQuickly || w.search.Request.Deferred || !w.contestsAgeing() {
		return
	}
	pods := w.search.Request.Root.Pods()
	if i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return !hold.StopsQuickly(pod) }); i >= 0 {
		w.decision.Message += fmt.Sprintf("; it cannot borrow held room, because the terminationGracePeriodSeconds of %s is over %.0f",
			pods[i].Name, hold.MaxBorrowerGrace.Seconds())
	}
}

// preempt reports whether evictions make room for the gang.
func (w *wait) preempt() bool {
	request := w.search.Request
	if !request.Rights.Any() || request.Deferred {
		return false
	}
	result := vacate.Preempt(w.search)
	if result == nil {
		return false
	}
	// The run that the members would join may have reached its limit by then.
	if then := stayAfter(request, result.Leaving); then.Limits.IsOver(then.By) || w.turnsDown(result, then) {
		return false
	}
	w.decision.Slots = result.Slots
	w.decision.Action = plan.Evict
	w.decision.Victims = result.Leaving
	w.decision.Outlook = &result.Outlook
	return true
}

// turnsDown reports whether a reservation has closed some of the room by the time that the gang can start in it, and notes that time if so.
func (w *wait) turnsDown(result *vacate.Result, then calendar.Stay) bool {
	if !isTooLate(w.search.Request, result.Slots, then) {
		return false
	}
	w.decision.TooLateAt = then.By
	return true
}

// explainWeakest says so if the gang would preempt but for a member of low priority.
func (w *wait) explainWeakest(cache *fit.TableCache) {
	weakest := w.search.Request.Weakest
	if weakest == nil {
		return
	}
	atBest := *w.search.Request
	atBest.Key.Priority = atBest.BestPriority
	atBest.Rights.Priority = atBest.BestPriority
	atBest.Rights.SomeAreLower = true
	overtaken := func(h *hold.Hold) bool { return h.YieldsTo(atBest.Ranking, atBest.Key) }
	if vacate.Preempt(w.searchWithout(overtaken, atBest, cache)) != nil {
		w.decision.Message += fmt.Sprintf("; it would preempt at priority %d, but member %s has priority %d",
			atBest.BestPriority, weakest.Name, gang.Priority(weakest))
	}
}

// searchWithout returns a search in which some holds of others do not exist, and none of the rest can be borrowed.
func (w *wait) searchWithout(ignored func(*hold.Hold) bool, request plan.Request, cache *fit.TableCache) *fit.Search {
	request.Others = slices.DeleteFunc(request.AllOthers(), ignored)
	request.Lent = nil
	return fit.NewSearch(w.search.Trial, &request, cache)
}

// lookAhead finds the room that will be free first, and holds it if the gang ages.
func (w *wait) lookAhead() {
	nodes := vacate.NodesToAgeOn(w.search, w.contested)
	someAreClosed := len(nodes) < len(w.search.UsableNodes())
	tooFewAreOpen := someAreClosed && w.search.TooLargeFor(nodes)
	if len(nodes) == 0 || tooFewAreOpen {
		w.decision.NoRoomInSight = !someAreClosed
		return
	}
	// The room for minResources may be anywhere, so it would be in the pool of any gang that ages ahead of this one.
	if len(w.search.Request.MinResources) > 0 && w.contestsAgeing() && len(w.search.MinResources.Missing()) > 0 {
		return
	}
	w.ages = w.search.Request.Ages
	result, behindEndless := vacate.FirstFree(w.search, nodes)
	if result != nil && w.turnsDown(result, w.search.Request.Stay.At(result.Start)) {
		return
	}
	if found := cmp.Or(result, behindEndless); found != nil {
		w.decision.Outlook = &found.Outlook
	}
	w.decision.NoRoomInSight = result == nil && !slices.ContainsFunc(w.contested, isPlanned)
	w.decision.Deadlocked = behindEndless != nil && behindEndless.Deadlocked()
	if w.ages {
		w.age(result, behindEndless)
	}
}

func isPlanned(h *hold.Hold) bool { return h.Purpose.Planned() }

// lookPastHolds is for a gang that has had no room in sight, and now cannot tell because other waiting gangs hold room. Those of
// its team may hold that only because it is out of their way. If that put it in their way again, all would be planned for ever.
func (w *wait) lookPastHolds(cache *fit.TableCache) {
	request := w.search.Request
	if !request.HadNoRoomInSight || w.decision.NoRoomInSight || w.decision.Slots != nil || !slices.ContainsFunc(w.contested, isPlanned) {
		return
	}
	first := *request
	first.Ages = true
	s := w.searchWithout(isPlanned, first, cache)
	result, _ := vacate.FirstFree(s, s.UsableNodes())
	w.decision.NoRoomInSight = result == nil
}

// age holds the room that a look ahead has found, or says why there is none.
func (w *wait) age(result, behindEndless *vacate.Result) {
	switch {
	case result != nil:
		w.holdForAge(result)
	case heldNodeOutOfService(w.search) != "":
		w.decision.Obstacle = plan.Outage
		w.explainOutage(heldNodeOutOfService(w.search))
	case behindEndless != nil:
		w.explainEndless(behindEndless)
	}
}

func (w *wait) holdForAge(result *vacate.Result) {
	terms := &hold.Terms{Evicts: w.search.Request.Rights.ByPriority, Nodes: sets.New[string]()}
	for _, i := range w.search.UsableNodes() {
		terms.Nodes.Insert(w.search.Trial.Name(i))
	}
	// The room for minResources can be on nodes that suit no member.
	for _, slot := range result.Slots {
		terms.Nodes.Insert(slot.Node)
	}
	w.decision.Slots = result.Slots
	w.decision.Action = plan.Hold
	w.decision.Ageing = &plan.Ageing{From: result.Start, Terms: terms, Awaited: result.Awaited(), Outwaited: result.Outwaited}
	// Even if it cannot tell when it will start, it has no use for the room before its stay.
	if request := w.search.Request; request.Deferred {
		w.decision.Ageing.NotBefore = request.Stay.From
		w.decision.Ageing.From = gang.Latest(result.Start, request.Stay.From)
	}
}

// explainEndless says why a gang that is old enough holds no room. It would have room if some pods ended that are not expected to.
func (w *wait) explainEndless(result *vacate.Result) {
	blocker := result.BlockedBy[0].DescribeTo(w.search.Request.Gang.Namespace)
	if result.Deadlocked() {
		w.decision.Message += "; it could start only in the room of another gang that lacks members too, such as " + blocker
		return
	}
	w.decision.Message += "; it holds no room, because it could start only if a service or a stuck pod ended, such as " + blocker
	if slices.ContainsFunc(result.Outwaited, w.search.Request.Endless.Has) {
		w.decision.Message += "; the pods that it has waited for in vain count as services until one of them ends"
	}
}
