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
	*fit.Search
	failure *plan.Failure
	// contested are the holds of others on nodes that the gang could use. Any node counts for minResources.
	contested []*hold.Hold
	// ages is set if the gang holds room for its age as soon as enough of the pods in its way are ones that end.
	ages bool
}

func newWait(s *fit.Search, failure *plan.Failure) *wait {
	w := &wait{Search: s, failure: failure, contested: s.Request.AllOthers()}
	if usable := s.UsableNodes(); len(w.contested) > 0 && len(usable) < len(s.Trial.Nodes) && len(s.Request.MinResources) == 0 {
		w.contested = slices.DeleteFunc(w.contested, func(h *hold.Hold) bool {
			node, exists := s.Trial.Index(h.Node())
			_, suits := slices.BinarySearch(usable, node)
			return !exists || !suits
		})
	}
	for rest := slices.Clone(w.contested); len(rest) > 0 && len(failure.Holders) < victims.MaxBlockers; {
		first := hold.First(rest)
		failure.Holders = append(failure.Holders, first.Holder())
		rest = slices.DeleteFunc(rest, func(h *hold.Hold) bool { return h.Gang == first.Gang })
	}
	return w
}

func (w *wait) decide(closest fit.Shortfall, kept *fit.KeptTables) {
	request := w.Request
	if w.TooLargeFor(w.UsableNodes()) || !w.EmptyNodesHaveMinResources(w.UncordonedNodes()) {
		w.explainTooLarge(kept)
		return
	}
	if request.Forecast {
		w.failure.Outlook = &plan.Outlook{BlockedBy: w.failure.Holders}
	}
	if closest.Hopeless {
		return
	}
	evicts := w.preempt()
	if evicts || request.Surplus {
		return
	}
	w.blameWeakest(kept)
	w.blameGracePeriod()
	if request.Ages || request.Forecast {
		w.lookAhead()
	}
	// A gang that gathers holds free slots only.
	if w.failure.Slots == nil && request.Gathers && closest.Fitted > 0 {
		if room, _ := victims.FirstFree(w.Search, w.UsableNodes()); room != nil {
			w.failure.Slots = room.Slots
			w.failure.HoldKind = hold.Gathering
		}
	}
}

func (w *wait) contestsAgeing() bool {
	return slices.ContainsFunc(w.contested, func(h *hold.Hold) bool { return h.Kind == hold.Ageing })
}

// explainTooLarge is for a gang that the nodes in service could not take even if they were empty.
func (w *wait) explainTooLarge(kept *fit.KeptTables) {
	w.failure.Outlook = &plan.Outlook{}
	node := heldNodeOutOfService(w.Search)
	w.failure.Outage = node != ""
	if node == "" {
		node = missedNode(w.Search, kept)
	}
	if node != "" {
		w.blameOutage(node)
		return
	}
	w.failure.NeverFits = true
	w.failure.Message += "; " + tooLarge
}

func (w *wait) blameOutage(node string) {
	w.failure.Message += "; it cannot do without nodes that are cordoned or not ready, such as " + node
}

// blameGracePeriod says so if no limit or promise would let the gang borrow the room that is held in its way.
func (w *wait) blameGracePeriod() {
	if w.Request.StopsQuickly || !w.contestsAgeing() {
		return
	}
	pods := w.Request.Root.Pods()
	if i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return !hold.StopsQuickly(pod) }); i >= 0 {
		w.failure.Message += fmt.Sprintf("; it cannot borrow held room, because the terminationGracePeriodSeconds of %s is over %.0f",
			pods[i].Name, hold.MaxBorrowerGrace.Seconds())
	}
}

// preempt reports whether evictions make room for the gang.
func (w *wait) preempt() bool {
	request := w.Request
	someForfeit := len(request.Forfeits) > 0
	for pod := range request.Borrowers {
		someForfeit = someForfeit || request.Overstays(pod)
	}
	if !someForfeit && (!request.MayPreempt || !w.FirstShape().Cycle.Profile.Preempts) {
		return false
	}
	room := victims.Preempt(w.Search)
	if room == nil {
		return false
	}
	w.failure.Slots = room.Slots
	w.failure.HoldKind = hold.Preemption
	w.failure.Victims = room.Leaving
	w.failure.Outlook = &room.Outlook
	return true
}

// blameWeakest says so if the gang would preempt but for a member of low priority.
func (w *wait) blameWeakest(kept *fit.KeptTables) {
	weakest := w.Request.Weakest
	if weakest == nil {
		return
	}
	atBest := *w.Request
	atBest.Precedence.Priority = atBest.BestPriority
	atBest.MayPreempt = true
	overtaken := func(h *hold.Hold) bool { return !h.Precedes(atBest.Precedence) }
	atBest.Others = slices.DeleteFunc(atBest.AllOthers(), overtaken)
	atBest.Lent = nil
	if victims.Preempt(fit.NewSearch(w.Trial, &atBest, w.Residents, kept)) != nil {
		w.failure.Message += fmt.Sprintf("; it would preempt at priority %d, but member %s has priority %d",
			atBest.BestPriority, weakest.Name, gang.Priority(weakest))
	}
}

// lookAhead finds the room that will be free first, and holds it if the gang ages.
func (w *wait) lookAhead() {
	nodes := victims.NodesToAgeOn(w.Search, w.contested)
	if len(nodes) == 0 || len(nodes) < len(w.UsableNodes()) && w.TooLargeFor(nodes) {
		return
	}
	// The room for minResources may be anywhere, so it would be in the pool of any gang that ages ahead of this one.
	if len(w.Request.MinResources) > 0 && w.contestsAgeing() && len(w.MissingResources()) > 0 {
		return
	}
	w.ages = w.Request.Ages
	room, behindEndless := victims.FirstFree(w.Search, nodes)
	if found := cmp.Or(room, behindEndless); found != nil {
		w.failure.Outlook = &found.Outlook
	}
	w.failure.Deadlocked = behindEndless != nil && behindEndless.Deadlocked()
	switch {
	case !w.ages:
	case room != nil:
		w.holdForAge(room)
	case heldNodeOutOfService(w.Search) != "":
		w.failure.Outage = true
		w.blameOutage(heldNodeOutOfService(w.Search))
	case behindEndless != nil:
		w.blameEndless(behindEndless)
	}
}

func (w *wait) holdForAge(room *victims.Room) {
	terms := &hold.Terms{NeededAt: room.Start, Preempts: w.Request.Preempts && w.FirstShape().Cycle.Profile.Preempts, Nodes: sets.New[string]()}
	for _, i := range w.UsableNodes() {
		terms.Nodes.Insert(w.Trial.Name(i))
	}
	// The room for minResources can be on nodes that suit no member.
	for _, slot := range room.Slots {
		terms.Nodes.Insert(slot.Node)
	}
	w.failure.Slots = room.Slots
	w.failure.HoldKind = hold.Ageing
	w.failure.Terms = terms
	w.failure.Awaited = room.Awaited()
	w.failure.Outwaited = room.Outwaited
}

// blameEndless says why a gang that is old enough holds no room. It would have room if some pods ended that are not expected to.
func (w *wait) blameEndless(room *victims.Room) {
	blocker := room.BlockedBy[0].DescribeTo(w.Request.Gang.Namespace)
	if room.Deadlocked() {
		w.failure.Message += "; it could start only in the room of another gang that lacks members too, such as " + blocker
		return
	}
	w.failure.Message += "; it holds no room, because it could start only if a service or a stuck pod ended, such as " + blocker
	if slices.ContainsFunc(room.Outwaited, w.Request.Endless.Has) {
		w.failure.Message += "; the pods that it has waited for in vain count as services until one of them ends"
	}
}
