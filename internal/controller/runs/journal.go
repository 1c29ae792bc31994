package runs

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Journal keeps the runs of one gang. It is not safe for concurrent use.
type Journal struct {
	claims *Claims
	// runs has one more than a status, since the last may turn out to have been none.
	runs []schedulingv1alpha1.Run
	course

	// inUse has the bound members, and those that are still stopping.
	waiting, bound, inUse *tally
	// waitingBy counts the pending members by their controller. waitingSince is when the first of them came.
	waitingBy    map[types.UID]int
	waitingSince time.Time
}

func newJournal(namespace string, claims *Claims) *Journal {
	certain := func(c Claim) amounts { return c.certain }
	return &Journal{
		claims: claims, course: newCourse(), waitingBy: map[types.UID]int{},
		waiting: newTally(claims, namespace, func(c Claim) amounts { return c.asked }),
		bound:   newTally(claims, namespace, certain),
		inUse:   newTally(claims, namespace, certain),
	}
}

// Follow takes a member's change. was is zero for a new member, and is for one that has gone.
func (j *Journal) Follow(was, is Member, terms Terms, now time.Time) {
	step := func(next Member) {
		j.apply(was, next, terms, now)
		j.Settle(terms, now)
		was = next
	}
	// A pod can be created with its node, and a watch can skip versions.
	if is.hasNode() && !was.hasNode() {
		if !was.is(gang.Pending) {
			step(is.whileIn(gang.Pending))
		}
		if !is.is(gang.Bound) {
			step(is.whileIn(gang.Bound))
		}
	}
	step(is)
}

// Join takes a member of a PodGroup that has been added to the gang. One that has left by then has had no part in its runs.
func (j *Journal) Join(m Member, terms Terms, now time.Time) {
	if m.is(gang.Pending) || m.is(gang.Bound) {
		j.Follow(Member{}, m, terms, now)
		return
	}
	j.inUse.follow(Member{}, m, Member.takesRoom)
}

// Recount takes the change of a claim that some member names.
func (j *Journal) Recount(claim string) {
	for _, t := range []*tally{j.waiting, j.bound, j.inUse} {
		t.countClaim(claim, 0)
	}
	j.raise()
}

// apply takes one step in a member's life, which is seen at the given time.
func (j *Journal) apply(was, is Member, terms Terms, seen time.Time) {
	wasWhole := j.isWhole(j.bound.members, terms)
	j.bound.follow(was, is, func(m Member) bool { return m.is(gang.Bound) })
	j.inUse.follow(was, is, Member.takesRoom)
	switch {
	case is.is(gang.Bound) && !was.is(gang.Bound):
		j.noteBind(is, terms)
	case was.is(gang.Bound) && !is.is(gang.Bound):
		j.noteDeparture(was, is, wasWhole, seen)
	}
	j.followWaiting(was, is, seen)
	if was.takesRoom() && !is.takesRoom() && j.stopping.Has(was.UID) {
		j.stopping.Delete(was.UID)
		ended := seen
		if is.Member != nil {
			ended = gang.Earliest(is.EndedAt, seen)
		}
		j.lastEnd = gang.Latest(j.lastEnd, ended)
	}
	if is.is(gang.Pending) || is.is(gang.Bound) {
		j.raise()
	}
}

func (j *Journal) followWaiting(was, is Member, seen time.Time) {
	j.waiting.follow(was, is, func(m Member) bool { return m.is(gang.Pending) })
	count := func(m Member, delta int) {
		addTo(j.waitingBy, m.Controller, delta)
		if j.ran.Has(m.Controller) {
			j.retries += delta
		}
	}
	switch {
	case is.is(gang.Pending) && !was.is(gang.Pending):
		count(is, 1)
		j.leftover = false
		since := is.Created
		if was.is(gang.Gated) {
			// Time behind a gate is no waiting.
			since = seen
		}
		if j.waiting.members == 1 || since.Before(j.waitingSince) {
			j.waitingSince = since
		}
	case was.is(gang.Pending) && !is.is(gang.Pending):
		count(was, -1)
		if j.waits() {
			j.lastEnd = gang.Latest(j.lastEnd, is.leftAtOr(seen))
		}
	}
}

func (j *Journal) noteBind(m Member, terms Terms) {
	if j.open() == nil {
		j.begin(gang.Earliest(j.waitingSince, m.BoundAt))
	}
	run := j.open()
	at := gang.Latest(m.BoundAt, j.previousEnd())
	if run.StartTime == nil {
		*run = schedulingv1alpha1.Run{QueuedTime: run.QueuedTime, User: run.User}
		j.lastEnd = time.Time{}
	}
	// Binds can be seen in another order than that of their times.
	run.StartTime = stamp(gang.Earliest(gang.TimeOf(run.StartTime), at))
	run.LastBindTime = stamp(gang.Latest(gang.TimeOf(run.LastBindTime), at))
	run.QueuedTime = *stamp(gang.Earliest(run.QueuedTime.Time, at))
	if j.isWhole(j.bound.members, terms) {
		j.recover()
	}
}

// noteDeparture takes a member that was bound, and has ended, is being deleted or has gone.
func (j *Journal) noteDeparture(was, is Member, wasWhole bool, seen time.Time) {
	last := is
	if is.Member == nil {
		last = was
	}
	at := last.leftAtOr(seen)
	if is.takesRoom() {
		j.stopping.Insert(is.UID)
		j.stuckAt = gang.Latest(j.stuckAt, is.StuckAt)
	} else {
		j.lastEnd = gang.Latest(j.lastEnd, at)
	}
	j.noteController(last)
	ending := last.ending.Value()
	if ending.Reason != schedulingv1alpha1.RunSucceeded {
		j.noteLoss(ending.ofMember(last.Name), at, wasWhole)
		return
	}
	j.succeeded++
	if wasWhole {
		j.recover()
	}
}

// noteController lets the next pods of a member's controller continue the run, if the member has ended by itself.
func (j *Journal) noteController(m Member) {
	reason := m.ending.Value().Reason
	endedByItself := reason == schedulingv1alpha1.RunSucceeded || reason == schedulingv1alpha1.RunFailed
	if endedByItself && m.Controller != "" && !j.ran.Has(m.Controller) {
		j.ran.Insert(m.Controller)
		j.retries += j.waitingBy[m.Controller]
	}
}

// raise lets the open run show the members that it has now, where they are more than it has had.
func (j *Journal) raise() {
	run := j.open()
	t := j.bound
	if j.waits() {
		t = j.waiting
	}
	if run == nil || t.members == 0 {
		return
	}
	run.Members = max(run.Members, gang.APICount(t.members))
	run.MembersWithDevices = max(run.MembersWithDevices, gang.APICount(t.withDevices))
	devices := j.claims.byKind(t.devices)
	if devices != nil {
		for kind, n := range run.Devices {
			devices[kind] = max(devices[kind], n)
		}
		run.Devices = bounded(devices)
	}
	run.LimitSeconds = t.limitSeconds()
	if t.user != "" {
		run.User = t.user
	}
}

// last returns the latest run, or nil.
func (j *Journal) last() *schedulingv1alpha1.Run {
	if len(j.runs) == 0 {
		return nil
	}
	return &j.runs[len(j.runs)-1]
}

func (j *Journal) dropLast() { j.runs = j.runs[:len(j.runs)-1] }

// open returns the run that waits or is under way, or nil.
func (j *Journal) open() *schedulingv1alpha1.Run {
	if last := j.last(); last != nil && last.EndTime == nil {
		return last
	}
	return nil
}

// waits reports whether the open run has yet to start.
func (j *Journal) waits() bool { return j.open() != nil && j.open().StartTime == nil }

// previousEnd returns when the latest run ended that has, or zero.
func (j *Journal) previousEnd() time.Time {
	for _, run := range slices.Backward(j.runs) {
		if run.EndTime != nil {
			return run.EndTime.Time
		}
	}
	return time.Time{}
}

// stamp returns a time as the API keeps it, so that a status which is read back is equal to the one that was written.
func stamp(t time.Time) *metav1.Time { return &metav1.Time{Time: t.Truncate(time.Second)} }
