package placement

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/victims"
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
	for rest := slices.Clone(w.contested); len(rest) > 0 && len(decision.Holders) < victims.MaxBlockers; {
		first := hold.First(s.Request.Ranking, rest)
		decision.Holders = append(decision.Holders, first.Owner)
		rest = slices.DeleteFunc(rest, func(h *hold.Hold) bool { return h.Owner == first.Owner })
	}
	return w
}

func (w *wait) decide(closest fit.Shortfall, kept *fit.KeptTables) {
	request := w.search.Request
	if w.search.TooLargeFor(w.search.UsableNodes()) || !w.search.MinResources.FitEmptyNodes(w.search.MinResources.UncordonedNodes()) {
		w.explainTooLarge(kept)
		return
	}
	if request.Forecast {
		w.decision.Outlook = &plan.Outlook{BlockedBy: w.decision.Holders}
	}
	if closest.Hopeless {
		return
	}
	evicts := w.preempt()
	if evicts || request.Min == plan.AnyMember {
		return
	}
	w.blameWeakest(kept)
	w.blameGracePeriod()
	if request.Ages || request.Forecast {
		w.lookAhead()
	}
	// A gang that gathers holds free slots only.
	if w.decision.Slots == nil && request.Gathers && closest.Fitted > 0 {
		if room, _ := victims.FirstFree(w.search, w.search.UsableNodes()); room != nil {
			w.decision.Slots = room.Slots
			w.decision.Action = plan.Hold
		}
	}
}

func (w *wait) contestsAgeing() bool {
	return slices.ContainsFunc(w.contested, func(h *hold.Hold) bool { return h.Purpose == hold.Ageing })
}

// explainTooLarge is for a gang that the nodes in service could not take even if they were empty.
func (w *wait) explainTooLarge(kept *fit.KeptTables) {
	w.decision.Outlook = &plan.Outlook{}
	node := heldNodeOutOfService(w.search)
	if node != "" {
		w.decision.Obstacle = plan.Outage
	} else {
		node = missedNode(w.search, kept)
	}
	if node != "" {
		w.blameOutage(node)
		return
	}
	w.decision.Obstacle = plan.NeverFits
	w.decision.Message += "; " + tooLarge
}

func (w *wait) blameOutage(node string) {
	w.decision.Message += "; it cannot do without nodes that are cordoned or not ready, such as " + node
}

// blameGracePeriod says so if no limit or promise would let the gang borrow the room that is held in its way.
func (w *wait) blameGracePeriod() {
	if w.search.Request.StopsQuickly || !w.contestsAgeing() {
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
	if !w.search.Request.Rights.Any() {
		return false
	}
	room := victims.Preempt(w.search)
	if room == nil {
		return false
	}
	w.decision.Slots = room.Slots
	w.decision.Action = plan.Evict
	w.decision.Victims = room.Leaving
	w.decision.Outlook = &room.Outlook
	return true
}

// blameWeakest says so if the gang would preempt but for a member of low priority.
func (w *wait) blameWeakest(kept *fit.KeptTables) {
	weakest := w.search.Request.Weakest
	if weakest == nil {
		return
	}
	atBest := *w.search.Request
	atBest.Key.Priority = atBest.BestPriority
	atBest.Rights.Priority = atBest.BestPriority
	atBest.Rights.SomeAreLower = true
	overtaken := func(h *hold.Hold) bool { return h.YieldsTo(atBest.Ranking, atBest.Key) }
	atBest.Others = slices.DeleteFunc(atBest.AllOthers(), overtaken)
	atBest.Lent = nil
	if victims.Preempt(fit.NewSearch(w.search.Trial, &atBest, kept)) != nil {
		w.decision.Message += fmt.Sprintf("; it would preempt at priority %d, but member %s has priority %d",
			atBest.BestPriority, weakest.Name, gang.Priority(weakest))
	}
}

// lookAhead finds the room that will be free first, and holds it if the gang ages.
func (w *wait) lookAhead() {
	nodes := victims.NodesToAgeOn(w.search, w.contested)
	if len(nodes) == 0 || len(nodes) < len(w.search.UsableNodes()) && w.search.TooLargeFor(nodes) {
		return
	}
	// The room for minResources may be anywhere, so it would be in the pool of any gang that ages ahead of this one.
	if len(w.search.Request.MinResources) > 0 && w.contestsAgeing() && len(w.search.MinResources.Missing()) > 0 {
		return
	}
	w.ages = w.search.Request.Ages
	room, behindEndless := victims.FirstFree(w.search, nodes)
	if found := cmp.Or(room, behindEndless); found != nil {
		w.decision.Outlook = &found.Outlook
	}
	w.decision.Deadlocked = behindEndless != nil && behindEndless.Deadlocked()
	switch {
	case !w.ages:
	case room != nil:
		w.holdForAge(room)
	case heldNodeOutOfService(w.search) != "":
		w.decision.Obstacle = plan.Outage
		w.blameOutage(heldNodeOutOfService(w.search))
	case behindEndless != nil:
		w.blameEndless(behindEndless)
	}
}

func (w *wait) holdForAge(room *victims.Room) {
	terms := &hold.Terms{Evicts: w.search.Request.Rights.ByPriority, Nodes: sets.New[string]()}
	for _, i := range w.search.UsableNodes() {
		terms.Nodes.Insert(w.search.Trial.Name(i))
	}
	// The room for minResources can be on nodes that suit no member.
	for _, slot := range room.Slots {
		terms.Nodes.Insert(slot.Node)
	}
	w.decision.Slots = room.Slots
	w.decision.Action = plan.Hold
	w.decision.Ageing = &plan.Ageing{From: room.Start, Terms: terms, Awaited: room.Awaited(), Outwaited: room.Outwaited}
}

// blameEndless says why a gang that is old enough holds no room. It would have room if some pods ended that are not expected to.
func (w *wait) blameEndless(room *victims.Room) {
	blocker := room.BlockedBy[0].DescribeTo(w.search.Request.Gang.Namespace)
	if room.Deadlocked() {
		w.decision.Message += "; it could start only in the room of another gang that lacks members too, such as " + blocker
		return
	}
	w.decision.Message += "; it holds no room, because it could start only if a service or a stuck pod ended, such as " + blocker
	if slices.ContainsFunc(room.Outwaited, w.search.Request.Endless.Has) {
		w.decision.Message += "; the pods that it has waited for in vain count as services until one of them ends"
	}
}
