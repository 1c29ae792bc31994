package runs

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// teardown is how soon after a run its pending members have to go, for them to have made no run of their own.
const teardown = 3 * time.Second

// replacement is how soon after the last pending member was deleted another has to come, for the wait to go on.
// A controller that restarts a workload often makes some pods twice.
const replacement = time.Minute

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

// Settle ends the run that is over, and begins one if members wait. It is called after any change of the terms.
func (j *Journal) Settle(terms Terms, now time.Time) {
	if j.bound.members > 0 {
		return
	}
	wasOpen := j.open() != nil
	if wasOpen && j.isOver(terms, now) {
		j.end(terms, now)
	}
	switch last := j.last(); {
	case j.open() != nil:
		// The workload may be resumed before its pods have gone.
		if stop := terms.stop(); stop != nil && stop.Reason == schedulingv1alpha1.StopSuspended {
			j.cause = j.loss().withVerdict(terms.Workload)
		}
	case terms.stop() != nil:
		if last != nil {
			backdate(last, terms.stop())
			// The pods' deletion can be seen before the workload's word on it.
			j.cause = endingIn(last).withVerdict(terms.Workload)
			j.cause.storeIn(last)
		}
	case j.waiting.members == 0:
	case j.retries > 0 && j.goesOn(j.waiting.members, terms):
		// Nothing had said that more pods would come.
		last.EndTime = nil
		Ending{}.storeIn(last)
	default:
		leftover := wasOpen && !endingIn(last).isImposed() && j.waitingSince.Before(last.EndTime.Time)
		j.begin(j.waitingSince)
		j.leftover = leftover
		j.raise()
	}
}

// backdate lets a run whose members went unseen end when its workload stopped, and not when the controller came back.
func backdate(run *schedulingv1alpha1.Run, stop *schedulingv1alpha1.Stop) {
	if run.Reason == schedulingv1alpha1.RunEndUnknown && stop.Time.Before(run.EndTime) && run.LastBindTime.Before(stop.Time) {
		run.EndTime = stamp(stop.Time.Time)
	}
}

// isOver is for an open run that has no member bound.
func (j *Journal) isOver(terms Terms, now time.Time) bool {
	waits := j.waiting.members > 0 && terms.stop() == nil
	if j.waits() {
		return !waits
	}
	// A gang that is back in line does not wait for the last of its old members to stop.
	isStopping := j.stopping.Len() > 0 && !now.After(j.stuckAt) && !waits
	return !isStopping && !j.goesOn(j.waiting.members, terms)
}

// Due returns when the open run ends if nothing changes, or zero.
func (j *Journal) Due() time.Time {
	if j.open() == nil || j.bound.members > 0 || j.stopping.Len() == 0 {
		return time.Time{}
	}
	return j.stuckAt.Add(time.Second)
}

// begin opens a run for members that wait since the given time. Those that replace pending members go on with their wait.
func (j *Journal) begin(queued time.Time) {
	if last := j.last(); isAbandonedWait(last) && queued.Sub(last.EndTime.Time) <= replacement {
		queued = last.QueuedTime.Time
		j.dropLast()
	}
	j.runs = append(j.runs, schedulingv1alpha1.Run{})
	j.runs = slices.Delete(j.runs, 0, max(len(j.runs)-schedulingv1alpha1.MaxRuns-1, 0))
	j.last().QueuedTime = *stamp(gang.Latest(queued, j.previousEnd()))
	j.course = newCourse()
}

func (j *Journal) end(terms Terms, now time.Time) {
	run := j.open()
	at := j.lastEnd
	switch stop := terms.stop(); {
	case j.stopping.Len() > 0:
		at = gang.Latest(at, gang.Earliest(j.stuckAt, now))
	case stop != nil && (at.IsZero() || j.waits() && j.waiting.members > 0):
		at = gang.Earliest(gang.TimeOf(stop.Time), now)
	case at.IsZero():
		at = now
	}
	if j.waits() && j.leftover && at.Sub(run.QueuedTime.Time) < teardown {
		j.dropLast()
		return
	}
	j.ending(run.StartTime != nil, terms).storeIn(run)
	for _, earlier := range []*metav1.Time{&run.QueuedTime, run.StartTime, run.LastBindTime} {
		at = gang.Latest(at, gang.TimeOf(earlier))
	}
	run.EndTime = stamp(at)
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

// Expected is members that do not exist yet, and that a placeholder stands for.
type Expected struct {
	Count int
	Like  *source.Coming
}

// Status returns what the gang's status should say. Later changes do not reach it. expected is called only if the gang waits.
func (j *Journal) Status(expected func() []Expected) schedulingv1alpha1.RunsStatus {
	status := schedulingv1alpha1.RunsStatus{DevicesInUse: j.claims.byKind(j.inUse.devices)}
	shown := status.DevicesInUse
	switch run := j.open(); {
	case j.waits():
		j.describeWait(run, expected())
		shown = run.Devices
	case run != nil && j.inUse.members == 0:
		shown = j.claims.byKind(j.waiting.devices)
	}
	if j.open() != nil && !j.waits() {
		status.DevicesAwaited = j.claims.byKind(j.waiting.devices)
	}
	status.Devices = describe(shown)
	for _, run := range j.runs[max(len(j.runs)-schedulingv1alpha1.MaxRuns, 0):] {
		status.Runs = append(status.Runs, *run.DeepCopy())
	}
	return status
}

// describeWait lets a run that has yet to start show exactly what it asks for.
func (j *Journal) describeWait(run *schedulingv1alpha1.Run, expected []Expected) {
	run.LimitSeconds = j.waiting.limitSeconds()
	user := j.waiting.user
	for _, e := range expected {
		facts := factsOfRequests(e.Like.Pod, e.Like.Devices)
		n := min(e.Count, gang.MaxMembers)
		j.waiting.count(facts, n)
		defer j.waiting.count(facts, -n)
	}
	j.waiting.user = user
	run.Members = gang.APICount(j.waiting.members)
	run.MembersWithDevices = gang.APICount(j.waiting.withDevices)
	run.Devices = j.claims.byKind(j.waiting.devices)
}

// last returns the latest run, or nil.
func (j *Journal) last() *schedulingv1alpha1.Run {
	if len(j.runs) == 0 {
		return nil
	}
	return &j.runs[len(j.runs)-1]
}

func (j *Journal) dropLast() { j.runs = j.runs[:len(j.runs)-1] }

// isAbandonedWait is true of a run that has ended before it started, only because its members have gone. run may be nil.
func isAbandonedWait(run *schedulingv1alpha1.Run) bool {
	return run != nil && run.StartTime == nil && run.EndTime != nil && endingIn(run).saysLittle()
}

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
