// Package report decides what users are told about gangs, and when: the scheduler's part of a group's status, and the
// conditions and Events of groups and their pending members.
//
// It hears the queue's news and reads its snapshots. It never calls the queue, so it cannot change what is scheduled.
package report

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
)

const (
	// delay keeps a short wait from costing any write.
	delay = time.Second
	// interval is the least time between two messages with the same reason.
	interval = 5 * time.Second
	// A gang whose members are still arriving is reported once they have paused for
	// arrivalPause, or after arrivalLimit.
	arrivalPause = 2 * time.Second
	arrivalLimit = 30 * time.Second
	// resendAfter is how long a report may take to show in the gang's status. After that it is taken to be lost.
	resendAfter = time.Minute
)

// Stored shows what a gang's status says now. It returns nil and zero if the gang has none.
type Stored func(ref gang.Ref) (*schedulingv1alpha1.SchedulerStatus, schedulingv1alpha1.WaitingStatus)

// Writes are what has to be sent to the API server.
type Writes struct {
	Reports []Report
	Notices []Notice
	Events  []queue.Event
}

// Reporter remembers what each gang and member has been told. It is not safe for concurrent use.
type Reporter struct {
	stored  Stored
	stories map[gang.Ref]*story
	members members
	// due holds the gangs that have something to say.
	due sets.Set[*story]
	// leading is set once this replica has taken over. A standby listens, and writes nothing.
	leading bool
	writes  Writes
}

// story is what one gang has said.
type story struct {
	gang gang.ID
	// published is its last report, and publishedObstacles what was in its way then.
	published          Report
	publishedAt        time.Time
	publishedObstacles string
	// waitedSince is set from the release of a gang whose wait has had an Event until its first bind.
	waitedSince time.Time
	wait
}

// wait is the part of a story that ends when the gang stops waiting.
type wait struct {
	// due is zero while there is nothing to say, and pendingSince is since when there has been something.
	due, pendingSince time.Time
	sentAt            time.Time
	sentReason        string
	// lastEvent is the reason of the last Event that the group itself has had.
	lastEvent string
	// inheritedReason is the one that the last leader gave, until the members have been told anything.
	inheritedReason string
	// unplaceable is set from when a report names an unplaceable member until its retraction is known to be stored.
	unplaceable bool
}

// hasStatus is false for members that name a group which does not exist.
func (s *story) hasStatus() bool { return s.gang.UID != "" }

// New returns a reporter that knows of no gang.
func New(stored Stored) *Reporter {
	return &Reporter{stored: stored, stories: map[gang.Ref]*story{}, members: members{}, due: sets.New[*story]()}
}

// TakeWrites returns what has become due to be written since the last call.
func (r *Reporter) TakeWrites() Writes {
	writes := r.writes
	r.writes = Writes{}
	return writes
}

// Hear takes in the news and the Events among the queue's effects. It returns the gangs that have to be given to [Reporter.ReportNow].
func (r *Reporter) Hear(effects *queue.Effects, now time.Time) (urgent []gang.Ref) {
	for _, news := range effects.News {
		r.hear(news, now)
		if news.Topic == queue.EvictedWhole {
			urgent = append(urgent, news.Gang.Ref)
		}
	}
	if r.leading {
		r.writes.Events = append(r.writes.Events, effects.Events...)
	}
	return urgent
}

func (r *Reporter) hear(news queue.News, now time.Time) {
	s := r.stories[news.Gang.Ref]
	switch news.Topic {
	case queue.Added:
		r.add(news.Gang, now)
	case queue.Removed:
		r.due.Delete(s)
		delete(r.stories, news.Gang.Ref)
	case queue.LacksMembers:
		r.setDue(s, now.Add(arrivalPause), now)
		s.due = gang.Earliest(s.due, s.pendingSince.Add(arrivalLimit))
	case queue.StoppedWaiting:
		s.wait = wait{}
		r.due.Delete(s)
		r.scheduleIfPublished(s, news.Reason, now)
	case queue.MembersChanged, queue.HoldsChanged:
		r.scheduleIfPublished(s, news.Reason, now)
	case queue.Updated:
		r.schedule(s, news.Reason, now)
	case queue.Released:
		s.noteRelease(news.WaitedSince)
	case queue.Started:
		r.noteStart(s, now)
	case queue.Lent:
		// The next leader cannot do without this.
		r.setDue(s, now, now)
	case queue.MemberUpdated:
		if overwritten := r.members.follow(news.Before, news.Member); overwritten {
			r.schedule(s, news.Reason, now)
		}
	case queue.MemberRemoved:
		delete(r.members, news.Member.UID)
	case queue.EvictedWhole:
	}
}

// add is for a gang that is new to the queue. If it is a PodGroup that has come back from a GangGroup,
// its status may still say what it did before, and has to be taken back.
func (r *Reporter) add(id gang.ID, now time.Time) {
	s := &story{gang: id}
	r.stories[id.Ref] = s
	if r.leading {
		r.inherit(s, now)
	}
}

// inherit counts what is stored as said, and returns that. It returns nil if there is none.
func (r *Reporter) inherit(s *story, now time.Time) *schedulingv1alpha1.SchedulerStatus {
	status, waiting := r.stored(s.gang.Ref)
	if status == nil || !s.hasStatus() {
		return nil
	}
	r.publish(s, Report{s.gang.Ref, s.gang.UID, status, waiting}, "", now)
	return status
}

// TakeOver reads back what the last leader has stored, so that nothing is said twice. It returns what the queue has to restore.
func (r *Reporter) TakeOver(now time.Time) map[gang.Ref]queue.Durable {
	r.leading = true
	durable := map[gang.Ref]queue.Durable{}
	for ref, s := range r.stories {
		if status := r.inherit(s, now); status != nil {
			s.lastEvent = status.Reason
			s.inheritedReason = status.Reason
			durable[ref] = durableOf(s.gang, status)
		}
	}
	return durable
}

// StatusChanged takes a change to the scheduler's part of a gang's stored status. If that said what was last reported, somebody else
// has overwritten it, and the gang is reported again. A client does so if its Go types lack a field.
func (r *Reporter) StatusChanged(id gang.ID, before, after *schedulingv1alpha1.SchedulerStatus, now time.Time) {
	s := r.stories[id.Ref]
	if s == nil || s.gang != id || s.published.Status == nil || !equality.Semantic.DeepEqual(s.published.Status, before) {
		return
	}
	s.published.Status = after
	r.schedule(s, s.sentReason, now)
}

// schedule has a gang reported soon. reason is why it waits now.
func (r *Reporter) schedule(s *story, reason string, now time.Time) {
	due := now.Add(delay)
	if reason == s.sentReason {
		due = gang.Latest(due, s.sentAt.Add(interval))
	}
	r.setDue(s, gang.Earliest(s.due, due), now)
}

func (r *Reporter) scheduleIfPublished(s *story, reason string, now time.Time) {
	if s.published.Status != nil {
		r.schedule(s, reason, now)
	}
}

func (r *Reporter) setDue(s *story, due, now time.Time) {
	if s.due.IsZero() {
		s.pendingSince = now
	}
	s.due = due
	r.due.Insert(s)
}

func (s *story) noteRelease(waitedSince time.Time) {
	if s.lastEvent != "" {
		s.waitedSince = waitedSince
	}
	s.lastEvent = ""
}

// noteStart ends the story of a gang's wait, if it has been told.
func (r *Reporter) noteStart(s *story, now time.Time) {
	if !s.waitedSince.IsZero() {
		waited := duration.HumanDuration(now.Sub(s.waitedSince))
		r.record(s, corev1.EventTypeNormal, gang.Diagnosis{Reason: schedulingv1alpha1.ReasonScheduled, Message: "starts after a wait of " + waited})
	}
	s.waitedSince = time.Time{}
}

func (r *Reporter) record(s *story, eventType string, diagnosis gang.Diagnosis) {
	r.writes.Events = append(r.writes.Events, queue.Event{Regarding: s.gang, Type: eventType, Diagnosis: diagnosis})
}

// Due returns the gangs that have to be given to [Reporter.Report] now, in no order. There are none on a standby.
func (r *Reporter) Due(now time.Time) (gangs []gang.Ref) {
	if !r.leading {
		return nil
	}
	for s := range r.due {
		if !now.Before(s.due) {
			gangs = append(gangs, s.gang.Ref)
		}
	}
	return gangs
}

// Report writes what the gangs of a snapshot and their members have not been told yet.
func (r *Reporter) Report(snapshot queue.Snapshot) {
	for i := range snapshot.Gangs {
		state := &snapshot.Gangs[i]
		s := r.stories[state.Gang.Ref]
		s.due = time.Time{}
		r.due.Delete(s)
		if state.Diagnosis.Reason != "" {
			s.sentAt = snapshot.At
			s.sentReason = state.Diagnosis.Reason
			r.writes.Notices = append(r.writes.Notices, r.members.notices(state, s.inheritedReason)...)
			s.inheritedReason = ""
		}
		if s.hasStatus() {
			r.reportGroup(s, state, snapshot.At)
		}
	}
}

func (r *Reporter) reportGroup(s *story, state *queue.GangState, now time.Time) {
	if reason := state.Diagnosis.Reason; state.LacksRoom && reason != "" && reason != s.lastEvent {
		eventType := corev1.EventTypeWarning
		if reason == schedulingv1alpha1.ReasonReserving {
			eventType = corev1.EventTypeNormal
		}
		s.lastEvent = reason
		r.record(s, eventType, fullDiagnosis(state))
	}
	current := reportOf(state, s)
	lost := now.Sub(s.publishedAt) >= resendAfter && !current.says(r.stored(s.gang.Ref))
	if !lost && current.says(s.published.Status, s.published.Waiting) {
		r.watchForEnd(s, now)
		return
	}
	if due := s.publishedAt.Add(moveInterval); now.Before(due) && current.onlyMoves(&s.published) {
		r.setDue(s, due, now)
		r.watchForEnd(s, now)
		return
	}
	r.publish(s, current, state.Place.Obstacles, now)
	r.writes.Reports = append(r.writes.Reports, current)
}

// ReportNow writes the status of the gangs of a snapshot, whether or not that is due.
func (r *Reporter) ReportNow(snapshot queue.Snapshot) {
	for i := range snapshot.Gangs {
		state := &snapshot.Gangs[i]
		s := r.stories[state.Gang.Ref]
		r.publish(s, reportOf(state, s), state.Place.Obstacles, snapshot.At)
		r.writes.Reports = append(r.writes.Reports, s.published)
	}
}

// publish counts a report as said.
func (r *Reporter) publish(s *story, report Report, obstacles string, now time.Time) {
	s.published = report
	s.publishedAt = now
	s.publishedObstacles = obstacles
	if report.Status != nil && report.Status.UnplaceableMember != "" {
		s.unplaceable = true
	}
	r.watchForEnd(s, now)
}

// watchForEnd looks at a gang again while its status lists retained room or an eviction, so that the next leader does not
// restore one that has ended.
func (r *Reporter) watchForEnd(s *story, now time.Time) {
	status := s.published.Status
	if status == nil {
		return
	}
	if len(status.Repairs)+len(status.UnusedResources) > 0 || status.Eviction != nil {
		r.setDue(s, gang.Earliest(s.due, now.Add(delay)), now)
	}
}

// Retraction returns the report that takes back a gang's unplaceable member, or nil if its status cannot name one.
// The controller may be about to delete the gang on that word, so nothing may be done for the gang until the retraction is stored.
func (r *Reporter) Retraction(ref gang.Ref) *Report {
	s := r.stories[ref]
	if s == nil || !s.unplaceable {
		return nil
	}
	retraction := s.published
	retraction.Status = retraction.Status.DeepCopy()
	if retraction.Status != nil {
		retraction.Status.UnplaceableMember = ""
	}
	return &retraction
}

// Retracted records that a retraction has been stored.
func (r *Reporter) Retracted(retraction *Report, now time.Time) {
	if s := r.stories[retraction.Gang]; s != nil && s.gang.UID == retraction.UID {
		s.unplaceable = false
		r.publish(s, *retraction, s.publishedObstacles, now)
	}
}

// Len returns the number of gangs and members that the reporter remembers.
func (r *Reporter) Len() int { return len(r.stories) + len(r.members) + len(r.due) }
