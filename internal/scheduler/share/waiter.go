package share

import (
	"iter"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
)

// Request is what a gang or a plain pod waits for.
type Request struct {
	Owner gang.Ref
	// Key lacks its Share.
	Key     order.Key
	User    string
	Amounts Amounts
	// Surplus is set for members of which any may start, and is the sum of them all. Amounts are then what the smallest needs.
	Surplus Amounts
	// Sweep is set for independent members, and is the sum of all that wait. Amounts are then what the next needs. It is only reported.
	Sweep Amounts
	// Claimed has the part of those that is not among the requests of its pods, by the pod whose claim it is in.
	Claimed map[types.UID]Amounts
	// Limit is how long it runs at most, or 0 if it has no limit.
	Limit time.Duration
	// Run is the one that its members will be a part of.
	Run        types.UID
	Service    bool
	AlwaysOver bool
	// KeptTurn, unless zero, is the turn that it had before it was evicted.
	KeptTurn time.Time
	// NodeSelector is that of one of its pods. It only decides under which entry it is shown as waiting.
	NodeSelector map[string]string
}

// Waiter is a request, and what the book has made of it.
type Waiter struct {
	// The book fills in the Share of the request's key.
	Request
	Verdict Verdict

	finding   Finding
	namespace *namespace
	// room has how many devices it may take of each of its team's entries. It is empty if none has a ceiling.
	room []int64
	// closesLine is set if it is the first that does not fit in some guarantee, or keeps a part of some ceiling.
	closesLine bool
	patience   patience
	// ticket is what its turn is worked out from. It is its own unless the people of its namespace have swapped theirs.
	ticket ticket
	// due orders the waiters of a namespace for their loads.
	due time.Time
	// userTurn orders it among the jobs of its namespace's people. It is zero until there are two of those.
	userTurn time.Time
	// fresh is set until it has had a turn, and reported while it is among the changes.
	fresh, reported, gone bool
}

// Verdict is what its Team means to a waiter. The zero value is for one that is over any guarantee, and under any ceiling.
type Verdict struct {
	// Guarantee names the Team within whose guarantee it is, and Entries has the entry for each of its resources.
	Guarantee string
	Entries   EntrySet
	// Full are the entries whose ceiling has no room for it, and Capped is set if that leaves it no node.
	Full   EntrySet
	Capped bool
	// Behind is set if the ceiling has no room for it beside its team's waiters that go first. It may still start, as
	// whatever fits does, but it needs no further node.
	Behind bool
	// Yields is set if it is Behind even without the waiters that cannot start. It then holds no room and evicts nobody.
	// This does not depend on its own finding, since a plan without those rights finds out less.
	Yields bool
	// Short is how many devices of its Surplus the ceiling has no room for.
	Short int64
}

// Finding is what the last plan for a waiter has shown.
type Finding struct {
	// Hopeless is set if the end of no pod could let it start. It is then in the way of none of its team's other waiters.
	Hopeless bool
	// Stuck is set if it could not start even once all pods have ended that are expected to. It keeps its own place, and is in nobody's way either.
	Stuck bool
	// AwaitsWindow is set if that is because of a reservation.
	AwaitsWindow bool
	// Unfit are the entries on whose nodes it could never start.
	Unfit EntrySet
	// Overdue is set if it has waited so long that those after it must leave it its part of the ceiling.
	Overdue bool
	// AtCeiling is set if a ceiling was in its way.
	AtCeiling bool
	// HeldOn, unless empty, is a node on which it holds room.
	HeldOn string
	// NotBefore, unless zero, is the end of the maintenance for which it holds room, or has. Whoever ends by then may pass it.
	NotBefore time.Time
}

// endsBy reports whether the waiter will have ended by some time, if it starts now.
func (w *Waiter) endsBy(then, now time.Time) bool {
	return w.Limit > 0 && !now.Add(w.Limit).After(then)
}

// RequestedBy is [RequestedBy] with the names under which DRA devices are counted. A request is summed up from these.
func (b *Book) RequestedBy(pod *corev1.Pod) Amounts {
	return RequestedBy(pod).withClassesResolved(b.config.ResourceOfClass)
}

// Waiter returns the waiter of a gang or a plain pod, or nil.
func (b *Book) Waiter(owner gang.Ref) *Waiter { return b.waiters[owner] }

// Waiters yields all waiters, in no order.
func (b *Book) Waiters() iter.Seq[*Waiter] { return maps.Values(b.waiters) }

// Wait records what its owner waits for now. Until the next balance, a new waiter has the latest turn that it could.
func (b *Book) Wait(request Request) *Waiter {
	old := b.waiters[request.Owner]
	var before Request
	if old != nil {
		before = old.Request
	}
	if !slices.Equal(before.Surplus, request.Surplus) || !slices.Equal(before.Sweep, request.Sweep) {
		b.sumsVersion++
	}
	if old != nil && old.continuesAs(&request) {
		request.Key.Share = old.Key.Share
		old.Request = request
		b.touchTeam(old.namespace.team)
		return old
	}
	w := &Waiter{Request: request, namespace: b.namespace(request.Owner.Namespace), fresh: true}
	w.ticket = newTicket(request.Key.Since)
	w.Key.Turn = w.turnAt(w.ticket, b.config.MaxDelay)
	if old != nil {
		// A gang that has become younger is not the one that has waited for the room.
		if !request.Key.Since.After(old.Key.Since) {
			w.Key.HoldsSince = old.Key.HoldsSince
		}
		w.Key.Guarantee = old.Key.Guarantee
		w.Verdict = old.Verdict
		b.StopWaiting(request.Owner)
	}
	b.waiters[request.Owner] = w
	w.namespace.add(w)
	b.enrolWaiter(w)
	return w
}

// continuesAs reports whether request differs from the waiter's in nothing that its turn, or any other's, depends on.
func (w *Waiter) continuesAs(request *Request) bool {
	key := w.Key
	key.Share = order.Share{}
	return key == request.Key && w.User == request.User && w.Limit == request.Limit && slices.Equal(w.Amounts, request.Amounts)
}

// enrolWaiter enters a waiter with its namespace's team.
func (b *Book) enrolWaiter(w *Waiter) {
	// What was found may not hold for other entries or other nodes.
	w.finding.Unfit = 0
	w.room = nil
	t := w.namespace.team
	if t == nil {
		b.setVerdict(w, Verdict{})
		return
	}
	t.waiters = append(t.waiters, w)
	b.touchTeam(t)
}

// SumsVersion returns a number that changes when the Surplus or the Sweep of some waiter does.
func (b *Book) SumsVersion() uint64 { return b.sumsVersion }

// StopWaiting forgets the waiter of a gang or a plain pod, if there is one.
func (b *Book) StopWaiting(owner gang.Ref) {
	w := b.waiters[owner]
	if w == nil {
		return
	}
	if w.Surplus != nil || w.Sweep != nil {
		b.sumsVersion++
	}
	w.gone = true
	delete(b.waiters, owner)
	b.namespace(owner.Namespace).remove(w)
	b.touchTeam(w.namespace.team)
}

// Note takes in what a plan has shown. An entry stays unfit until the waiter, its Team or the nodes change.
func (b *Book) Note(w *Waiter, finding Finding) {
	// What has kept it from all nodes may be all that has kept it from those of an entry.
	if !w.finding.Hopeless || finding.Hopeless {
		finding.Unfit |= w.finding.Unfit
	}
	// Those who pass it may take its hold away. If that took their right to pass away in turn, both would be planned for ever.
	finding.NotBefore = gang.Latest(finding.NotBefore, w.finding.NotBefore)
	// The same goes for those who take its part of the ceiling. A plan under that ceiling has not looked at the reserved nodes.
	if finding.AtCeiling && w.finding.AwaitsWindow {
		finding.Stuck = true
		finding.AwaitsWindow = true
	}
	if w.gone || w.finding == finding {
		return
	}
	ns := b.namespace(w.Owner.Namespace)
	ns.count(w, -1)
	w.finding = finding
	ns.count(w, 1)
	b.touchTeam(ns.team)
}

// ForgetWindows is for a change of the calendar, after which a waiter may start sooner than it has found.
func (b *Book) ForgetWindows() {
	for _, w := range b.waiters {
		if !w.finding.NotBefore.IsZero() || w.finding.AwaitsWindow {
			w.finding.NotBefore = time.Time{}
			w.finding.Stuck = w.finding.Stuck && !w.finding.AwaitsWindow
			w.finding.AwaitsWindow = false
			b.touchTeam(w.namespace.team)
		}
	}
}

// SetHoldsSince changes that field of a waiter's key. Its turn stays as it is for as long as the time is not zero.
func (b *Book) SetHoldsSince(w *Waiter, since time.Time) {
	w.Key.HoldsSince = since
	ns := b.namespace(w.Owner.Namespace)
	ns.eased = true
	b.touchTeam(ns.team)
}

func (b *Book) setVerdict(w *Waiter, verdict Verdict) {
	if w.Verdict != verdict {
		w.Verdict = verdict
		w.Key.Guarantee = verdict.Guarantee
		b.report(w)
	}
}

func (b *Book) report(w *Waiter) {
	if !w.reported {
		w.reported = true
		b.changes.Waiters = append(b.changes.Waiters, w)
	}
}

// IsInOthersWay reports whether the waiter has been given a part of its team's guarantee or ceiling, or is the one that others wait behind for that.
// It is also true of one that would be, if it were not stuck.
func (w *Waiter) IsInOthersWay() bool {
	return w.Key.Within() || w.closesLine || w.finding.Stuck || (len(w.room) > 0 && !w.Verdict.Behind)
}

// IsStuck returns that part of what its last plan has shown.
func (w *Waiter) IsStuck() bool { return w.finding.Stuck }

// ReclaimAfter returns how long a waiter that is within a guarantee waits before it reclaims. It reports false if it never does.
func (w *Waiter) ReclaimAfter() (time.Duration, bool) {
	t := w.namespace.team
	if t == nil || !w.Key.Within() {
		return 0, false
	}
	return t.ReclaimAfter, t.ReclaimAfter >= 0
}
