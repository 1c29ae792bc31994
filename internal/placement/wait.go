package placement

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/hold"
	"github.com/lockstep-scheduler/lockstep/internal/placement/fit"
	"github.com/lockstep-scheduler/lockstep/internal/placement/victims"
	"github.com/lockstep-scheduler/lockstep/internal/plan"
)

// wait works out what a gang that does not fit in the free room does about that, and what it is told.
type wait struct {
	*fit.Search
	failure *plan.Failure
	// contested are the holds of others on nodes that the gang could use.
	contested []*hold.Hold
	// ages is set if the gang holds room for its age as soon as enough of the pods in its way are ones that end.
	ages bool
}

func newWait(s *fit.Search, failure *plan.Failure) *wait {
	w := &wait{Search: s, failure: failure, contested: s.Request.AllOthers()}
	if usable := s.UsableNodes(); len(w.contested) > 0 && len(usable) < len(s.Trial.Nodes) {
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
	if w.TooLargeFor(w.UsableNodes()) || !w.EmptyClusterHasMinResources() {
		w.failure.NeverFits, w.failure.Outlook = true, &plan.Outlook{}
		w.failure.Message += "; the gang would not fit an empty cluster"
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
	if request.Ages || request.Forecast {
		w.lookAhead()
	}
	// A gang that gathers holds free slots only.
	if w.failure.Slots == nil && request.Gathers && closest.Fitted > 0 {
		if room, _ := victims.FirstFree(w.Search, w.UsableNodes()); room != nil {
			w.failure.Slots, w.failure.HoldKind = room.Slots, hold.Gathering
		}
	}
}

// preempt reports whether evictions make room for the gang.
func (w *wait) preempt() bool {
	request, overstayed := w.Request, false
	for pod := range request.Borrowers {
		overstayed = overstayed || request.Overstays(pod)
	}
	if !overstayed && (!request.MayPreempt || !w.FirstShape().Cycle.Profile.Preempts) {
		return false
	}
	room := victims.Preempt(w.Search)
	if room == nil {
		return false
	}
	w.failure.Slots, w.failure.HoldKind, w.failure.Victims, w.failure.Outlook = room.Slots, hold.Preemption, room.Leaving, &room.Outlook
	return true
}

// blameWeakest says so if the gang would preempt but for a member of low priority.
func (w *wait) blameWeakest(kept *fit.KeptTables) {
	weakest := w.Request.Weakest
	if weakest == nil {
		return
	}
	atBest := *w.Request
	atBest.Precedence.Priority, atBest.MayPreempt = atBest.BestPriority, true
	overtaken := func(h *hold.Hold) bool { return !h.Precedes(atBest.Precedence) }
	atBest.Others, atBest.Lent = slices.DeleteFunc(atBest.AllOthers(), overtaken), nil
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
	w.ages = w.Request.Ages
	room, behindEndless := victims.FirstFree(w.Search, nodes)
	if found := cmp.Or(room, behindEndless); found != nil {
		w.failure.Outlook = &found.Outlook
	}
	switch {
	case w.ages && room != nil:
		w.failure.Slots, w.failure.HoldKind, w.failure.Awaited, w.failure.Terms = room.Slots, hold.Ageing, room.Awaited(), w.termsOf(room)
	case w.ages && behindEndless != nil:
		w.failure.Message += fmt.Sprintf("; it holds no room, because it could start only if a service or a stuck pod ended, such as %s", behindEndless.BlockedBy[0].DescribeTo(w.Request.Gang.Namespace))
	}
}

func (w *wait) termsOf(room *victims.Room) *hold.Terms {
	terms := &hold.Terms{NeededAt: room.Start, Preempts: w.Request.Preempts && w.FirstShape().Cycle.Profile.Preempts, Nodes: sets.New[string]()}
	for _, i := range w.UsableNodes() {
		terms.Nodes.Insert(w.Trial.Name(i))
	}
	return terms
}
