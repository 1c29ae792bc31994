package share

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
)

// inTeamOrder is the order in which a team's waiters get its guarantee.
func inTeamOrder(a, b *Waiter) int {
	if c := cmp.Or(cmp.Compare(b.Key.Priority, a.Key.Priority), cmp.Compare(a.Key.Standing, b.Key.Standing), trueFirst(a.Service, b.Service)); c != 0 {
		return c
	}
	return order.AmongPeers(&a.Key, &b.Key)
}

// guaranteeLine hands what a team does not run of its guarantee to its waiters, one after the other.
type guaranteeLine struct {
	team *team
	// uncounted are the runs of a lower priority than any waiter so far.
	uncounted []*Run
	// taken has, for each entry, the devices of the other runs and of the waiters that are within.
	taken []int64
	// covered is the same without the runs that are over, and with no waiters but replacements.
	covered []int64
	// services has those of the runs that will not end.
	services []int64
	// closed are the entries that some waiter has not fitted in. Nobody passes that one, so a large gang gets its turn.
	closed EntrySet
	// later is what the waiters so far have of both, if they cannot start before some maintenance ends.
	later laterPart
	now   time.Time
}

// laterPart is a part of a guarantee that is not needed before some time. Whoever ends by then may use it.
type laterPart struct {
	from   time.Time
	taken  []int64
	closed EntrySet
}

// coverWaiters returns a verdict for each of the team's waiters, with nothing about the ceiling. They and its runs must be sorted.
func (t *team) coverWaiters(runs map[types.UID]*Run, now time.Time) []Verdict {
	line := guaranteeLine{team: t, uncounted: t.runs, taken: make([]int64, len(t.entries)), covered: make([]int64, len(t.entries))}
	line.services = make([]int64, len(t.entries))
	line.later.taken = make([]int64, len(t.entries))
	line.now = now
	verdicts := make([]Verdict, len(t.waiters))
	for i, w := range t.waiters {
		if entries := line.admit(w, runs[w.Run]); entries != 0 {
			verdicts[i] = Verdict{Guarantee: t.Name, Entries: entries}
		}
	}
	return verdicts
}

// admit returns the entries within which a waiter is, or none. own is the run that it joins, or nil.
func (l *guaranteeLine) admit(w *Waiter, own *Run) EntrySet {
	w.closesLine = false
	for len(l.uncounted) > 0 && l.uncounted[0].priority >= w.Key.Priority {
		addTo(l.taken, l.uncounted[0].use)
		if l.uncounted[0].Guarantee != "" {
			addTo(l.covered, l.uncounted[0].use)
		}
		if l.uncounted[0].service {
			addTo(l.services, l.uncounted[0].use)
		}
		l.uncounted = l.uncounted[1:]
	}
	switch {
	case w.AlwaysOver, l.team.asksForOthers(w.Amounts):
		return 0
	case own == nil:
	case own.Guarantee == "":
		// A gang is within as a whole.
		return 0
	case l.team.hasRoomFor(w, own):
		return own.entries()
	case w.Key.Standing == order.PartlyBound:
		return l.admitReplacements(w, own)
	}
	if w.finding.Hopeless {
		return 0
	}
	chosen, tooFull := l.choose(w, own)
	if w.finding.Stuck {
		return chosen
	}
	w.closesLine = tooFull&^l.closedTo(w) != 0
	taken := l.taken
	if notBefore := w.finding.NotBefore; !notBefore.After(l.now) {
		l.closed |= tooFull
	} else {
		taken = l.later.taken
		l.later.closed |= tooFull
		l.later.from = gang.Earliest(l.later.from, notBefore)
		l.team.keeps = true
	}
	for entry := range chosen.all {
		taken[entry] += l.team.lacks(w, own, entry)
	}
	return chosen
}

// passesLater reports whether the waiter will have ended when the later part is needed.
// That must not depend on its own finding, which depends on its verdict in turn.
func (l *guaranteeLine) passesLater(w *Waiter) bool { return w.endsBy(l.later.from, l.now) }

func (l *guaranteeLine) closedTo(w *Waiter) EntrySet {
	if l.passesLater(w) {
		return l.closed
	}
	return l.closed | l.later.closed
}

func (l *guaranteeLine) takenBefore(w *Waiter, entry int) int64 {
	if l.passesLater(w) {
		return l.taken[entry]
	}
	return l.taken[entry] + l.later.taken[entry]
}

// admitReplacements is for a run that is within, and has lost members for which no room is held.
// It may be within only because they are missing, and would then reclaim for a gang that is over once they have started.
func (l *guaranteeLine) admitReplacements(w *Waiter, own *Run) EntrySet {
	entries := own.entries()
	for entry := range entries.all {
		if l.covered[entry]+l.team.lacks(w, own, entry) > l.team.entries[entry].Guaranteed {
			return 0
		}
	}
	for entry := range entries.all {
		l.covered[entry] += l.team.lacks(w, own, entry)
	}
	return entries
}

// choose returns the first entry with room for each of the waiter's resources that the team has entries for, or none.
// tooFull are those that it could have used, if it is for their lack of room that it gets none.
func (l *guaranteeLine) choose(w *Waiter, own *Run) (chosen, tooFull EntrySet) {
	entries := l.team.entries
	for _, amount := range w.Amounts {
		about := entries.about(amount.Name)
		if about == 0 {
			continue
		}
		possible := (about &^ w.finding.Unfit).where(func(i int) bool { return l.services[i]+l.team.lacks(w, own, i) <= entries[i].Guaranteed })
		if possible == 0 {
			return 0, 0
		}
		entry := (possible &^ l.closedTo(w)).first(func(i int) bool { return l.takenBefore(w, i)+l.team.lacks(w, own, i) <= entries[i].Guaranteed })
		if entry == noEntry {
			tooFull |= possible
		} else {
			chosen = chosen.with(entry)
		}
	}
	if tooFull != 0 {
		return 0, tooFull
	}
	return chosen, 0
}

// lacks returns how many devices a waiter would add to an entry, beyond the room that is held for it there.
func (t *team) lacks(w *Waiter, own *Run, entry int) int64 {
	asked := w.Amounts.Of(t.entries[entry].Resource)
	if own == nil {
		return asked
	}
	return max(asked-own.awaited[entry], 0)
}

// hasRoomFor reports whether the waiter asks for no more than is held for it, which counts as running.
func (t *team) hasRoomFor(w *Waiter, own *Run) bool {
	for _, amount := range w.Amounts {
		about := t.entries.about(amount.Name)
		held := int64(0)
		for entry := range about.all {
			held += own.awaited[entry]
		}
		if about != 0 && held < amount.Value {
			return false
		}
	}
	return true
}

// entries returns those that the run has devices of.
func (r *Run) entries() (used EntrySet) {
	for entry, n := range r.use {
		if n > 0 {
			used = used.with(entry)
		}
	}
	return used
}

// asksForOthers reports whether there is a device among amounts that another Team is guaranteed, and that this one has no entry for.
// A guarantee of one resource would otherwise shelter any amount of another from its owners.
func (t *team) asksForOthers(amounts Amounts) bool {
	return slices.ContainsFunc(amounts, func(a Amount) bool { return t.guaranteedToAny.Has(a.Name) && t.entries.about(a.Name) == 0 })
}
