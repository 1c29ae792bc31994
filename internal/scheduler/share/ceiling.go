package share

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
)

// ceilingLine tells a team's waiters, one after the other, what its ceilings leave them.
type ceilingLine struct {
	team  *team
	nodes map[string]node
	now   time.Time
	// patience is how long an overdue waiter first waits for some run to end.
	patience time.Duration
	// capped are the entries that have a ceiling.
	capped EntrySet
	// awaited has, for each owner, the devices of each entry that are held for its waiter.
	awaited map[gang.Ref][]int64
	// promised has, for each entry, the devices of the waiters so far that the ceiling has room for together.
	promised []int64
	// hoped is the same for those that cannot start on the nodes that there are. They count only against each other,
	// so that they keep no other from holding room, and together ask for no more nodes than the ceiling allows.
	hoped []int64
	kept  []keptCeiling
}

// keptCeiling is what the first overdue waiter keeps of one ceiling. Smaller jobs would otherwise pass it for ever.
type keptCeiling struct {
	devices int64
	// from is when the team's runs will have left it that much and it can start, or zero if that is not known. Whoever ends by then may pass.
	from time.Time
}

// applyCeilings completes the verdicts of the team's waiters, which must be sorted.
func (t *team) applyCeilings(verdicts []Verdict, nodes map[string]node, patience time.Duration, now time.Time) {
	t.keepsUntil = time.Time{}
	line := ceilingLine{team: t, nodes: nodes, patience: patience, now: now, awaited: t.awaitedByOwner()}
	for i := range t.entries {
		if t.entries[i].hasMax() {
			line.capped = line.capped.with(i)
		}
	}
	if line.capped == 0 {
		return
	}
	line.promised = make([]int64, len(t.entries))
	line.hoped = make([]int64, len(t.entries))
	line.kept = make([]keptCeiling, len(t.entries))
	for _, within := range []bool{true, false} {
		for i, w := range t.waiters {
			if isWithin := verdicts[i].Guarantee != ""; isWithin == within {
				line.judge(w, &verdicts[i])
			}
		}
	}
}

func (t *team) awaitedByOwner() map[gang.Ref][]int64 {
	awaited := map[gang.Ref][]int64{}
	for _, r := range t.runs {
		if !slices.ContainsFunc(r.awaited, func(n int64) bool { return n > 0 }) {
			continue
		}
		if awaited[r.Owner] == nil {
			awaited[r.Owner] = make([]int64, len(t.entries))
		}
		addTo(awaited[r.Owner], r.awaited)
	}
	return awaited
}

// judge fills in what the ceiling means to one waiter.
func (l *ceilingLine) judge(w *Waiter, v *Verdict) {
	t := l.team
	held := l.awaited[w.Owner]
	w.room = w.room[:0]
	for entry := range t.entries {
		w.room = append(w.room, t.roomUnderCeiling(entry, l.keptFrom(w, entry), held))
	}
	for _, amount := range w.Amounts {
		about := t.entries.about(amount.Name)
		full := about.where(func(i int) bool { return w.room[i] < amount.Value })
		lacksRoomBeside := func(entry int, ahead int64) bool {
			return t.roomUnderCeiling(entry, l.keptFrom(w, entry)+ahead, held) < amount.Value
		}
		taken := about.where(func(i int) bool { return lacksRoomBeside(i, l.promisedBefore(w, i)) })
		promised := about.where(func(i int) bool { return lacksRoomBeside(i, l.promised[i]) })
		hasNoOtherNodes := about&t.total != 0
		v.Full |= full
		v.Capped = v.Capped || (hasNoOtherNodes && full == about)
		v.Behind = v.Behind || (hasNoOtherNodes && taken == about)
		v.Yields = v.Yields || (hasNoOtherNodes && promised == about)
	}
	for _, amount := range w.Surplus {
		v.Short += max(amount.Value-w.roomFor(amount.Name, v.Full), 0)
	}
	l.claim(w, v, held)
}

// roomUnderCeiling returns how many devices of an entry a waiter may take, if so many are for others. It may always
// take what is held for it, even if the ceiling has been lowered since. held is nil if nothing is.
func (t *team) roomUnderCeiling(entry int, forOthers int64, held []int64) int64 {
	room := max(t.entries[entry].Max-t.used[entry]-forOthers, 0)
	if held != nil {
		room += held[entry]
	}
	return room
}

// roomFor returns how many devices of a resource the waiter may take on any node that the given entries leave open to it.
func (w *Waiter) roomFor(resource corev1.ResourceName, closed EntrySet) int64 {
	room := int64(unlimited)
	for entry := range (w.namespace.team.entries.about(resource) &^ closed).all {
		room = min(room, w.room[entry])
	}
	return room
}

// HasRoomFor reports whether the ceilings leave the waiter so much of its surplus.
func (w *Waiter) HasRoomFor(amounts Amounts) bool {
	return len(w.room) == 0 || !slices.ContainsFunc(amounts, func(a Amount) bool { return a.Value > w.roomFor(a.Name, w.Verdict.Full) })
}

func (w *Waiter) isOutOfTheWay() bool { return w.finding.Hopeless || w.finding.Stuck }

func (l *ceilingLine) promisedBefore(w *Waiter, entry int) int64 {
	if w.isOutOfTheWay() {
		return l.promised[entry] + l.hoped[entry]
	}
	return l.promised[entry]
}

// keptFrom returns how much of a ceiling the waiter has to leave to one that is overdue.
func (l *ceilingLine) keptFrom(w *Waiter, entry int) int64 {
	kept := l.kept[entry]
	// A gang that lacks members would never end, and the overdue one may be waiting for just that.
	if w.endsBy(kept.from, l.now) || w.Key.Standing == order.PartlyBound {
		return 0
	}
	return kept.devices
}

// claim takes a waiter's part of the ceilings from those after it.
func (l *ceilingLine) claim(w *Waiter, v *Verdict, held []int64) {
	t := l.team
	for _, amount := range w.Amounts {
		entry := l.likelyEntry(w, v, amount)
		if !l.capped.has(entry) {
			continue
		}
		lacking := amount.Value
		if held != nil {
			lacking = max(lacking-held[entry], 0)
		}
		switch {
		case w.isOutOfTheWay() && !v.Behind:
			l.hoped[entry] += lacking
		case w.isOutOfTheWay():
		case w.finding.Overdue && l.kept[entry].devices == 0 && l.mayKeep(w, entry, lacking):
			l.kept[entry] = keptCeiling{lacking, gang.Latest(t.roomComesAt(entry, lacking), w.finding.NotBefore)}
			t.keeps = true
			w.closesLine = true
		case !v.Behind:
			l.promised[entry] += lacking
		}
	}
}

// mayKeep reports whether an overdue waiter has reason to expect that a ceiling will have room for so many devices.
func (l *ceilingLine) mayKeep(w *Waiter, entry int, devices int64) bool {
	t := l.team
	switch {
	case !t.couldEverHave(entry, devices):
		return false
	case t.used[entry]+devices <= t.entries[entry].Max, t.roomComesAt(entry, devices).After(l.now):
		return true
	}
	lasts := w.patience.lasts(t, entry, l.patience, l.now)
	if lasts {
		t.keepsUntil = gang.Earliest(t.keepsUntil, w.patience.until)
	}
	return lasts
}

// likelyEntry returns the entry for which one of a waiter's resources will count, or noEntry if it may be any node.
func (l *ceilingLine) likelyEntry(w *Waiter, v *Verdict, amount Amount) int {
	entries := l.team.entries
	about := entries.about(amount.Name)
	anyEntry := func(int) bool { return true }
	switch {
	case about&v.Entries != 0:
		return (about & v.Entries).first(anyEntry)
	case w.finding.HeldOn != "":
		return entries.on(amount.Name, l.nodes[w.finding.HeldOn].labels)
	case about&(about-1) == 0 && about&l.team.total != 0:
		return about.first(anyEntry)
	case w.finding.AtCeiling:
		return (about & v.Full &^ w.finding.Unfit).first(func(i int) bool { return amount.Value <= entries[i].Max })
	}
	return noEntry
}

// couldEverHave reports whether a ceiling has room for so many devices beside the team's services.
func (t *team) couldEverHave(entry int, devices int64) bool {
	for _, r := range t.runs {
		if r.service {
			devices += r.use[entry]
		}
	}
	return devices <= t.entries[entry].Max
}

// roomComesAt returns when enough of the team's runs will have ended for a ceiling to have room for so many devices.
// It is zero if that is now, or is not known.
func (t *team) roomComesAt(entry int, devices int64) (at time.Time) {
	missing := t.used[entry] + devices - t.entries[entry].Max
	ending := slices.DeleteFunc(slices.Clone(t.runs), func(r *Run) bool { return r.end.IsZero() })
	slices.SortFunc(ending, func(a, b *Run) int { return a.end.Compare(b.end) })
	for _, r := range ending {
		if missing <= 0 {
			break
		}
		missing -= r.use[entry]
		at = r.end
	}
	if missing > 0 {
		return time.Time{}
	}
	return at
}
