package runs

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// aftermath is how long a loss that has left a gang its minimum is taken for the cause of those that follow.
const aftermath = time.Minute

// Terms are what a gang's groups say about its runs.
type Terms struct {
	// Minimum is the number of members that the gang needs.
	Minimum int
	// Batch is set if other pods follow those that succeed, and Independent if no member needs another.
	Batch, Independent bool
	// Workload is nil unless the groups are made from one.
	Workload *schedulingv1alpha1.Workload
}

func (t Terms) stop() *schedulingv1alpha1.Stop {
	if t.Workload == nil {
		return nil
	}
	return t.Workload.Stopped
}

// course is what has become of the members of the latest run. It decides when that run is over, and why.
type course struct {
	// cause is the loss that the gang has not got over, or zero.
	cause   Ending
	causeAt time.Time
	// recalled is such a loss that an earlier process has seen, or that none has. Only its status tells of it.
	recalled Ending

	succeeded int
	// ran holds the controllers of the members that have ended by themselves. retries counts the pending members of those.
	ran     sets.Set[types.UID]
	retries int

	// stopping holds the members that are being deleted and still take room. All of them are stuck after stuckAt.
	stopping sets.Set[types.UID]
	stuckAt  time.Time
	// lastEnd is when the latest member ceased to take room or to wait.
	lastEnd time.Time

	// leftover is set while the run has only members that waited during the run before it.
	leftover bool
}

func newCourse() course {
	return course{ran: sets.New[types.UID](), stopping: sets.New[types.UID]()}
}

// isWhole reports whether the gang has its minimum, with so many members bound.
func (c *course) isWhole(bound int, terms Terms) bool {
	if terms.Batch {
		return bound >= terms.Minimum
	}
	return bound+c.succeeded >= terms.Minimum
}

// noteLoss takes a member that has left without succeeding. The first cause stands, since the others usually follow from it.
// Only an eviction or a limit says more, as a member often crashes while the one that is being stopped still saves its work.
func (c *course) noteLoss(loss Ending, at time.Time, wasWhole bool) {
	gotOver := wasWhole && (c.cause.saysLittle() || at.Sub(c.causeAt) > aftermath)
	unexplained := c.cause.Reason == "" || c.cause.Reason == schedulingv1alpha1.RunEndUnknown
	saysMore := loss.isImposed() && !c.cause.isImposed()
	if gotOver || unexplained || saysMore {
		c.cause = loss
		c.causeAt = at
	}
}

// recover takes note that the gang has got over its losses.
func (c *course) recover() {
	c.cause = Ending{}
	c.recalled = Ending{}
}

// loss returns the cause, or the recalled one where that says more.
func (c *course) loss() Ending {
	saysMore := c.recalled.isImposed() && !c.cause.isImposed() || !c.recalled.saysLittle() && c.cause.saysLittle()
	if saysMore || c.cause.Reason == "" {
		return c.recalled
	}
	return c.cause
}

// goesOn reports whether a run that has started, and has no member bound now, is only between pods. So many members wait.
func (c *course) goesOn(waiting int, terms Terms) bool {
	hasLost := c.loss().Reason != ""
	mayRetry := !hasLost || c.loss().Reason == schedulingv1alpha1.RunFailed
	hasProgressed := c.succeeded > 0 || terms.Independent
	switch {
	case terms.stop() != nil, !mayRetry, !hasProgressed:
		return false
	case waiting == 0:
		// The workload will make another pod, or say that it has stopped.
		return terms.Batch && terms.Workload != nil
	case c.retries > 0:
		return true
	}
	// These are the next stage of a workload, or the rest of a gang whose first members were quick.
	return !hasLost && (terms.Batch || c.succeeded < terms.Minimum)
}

// ending says why the run has ended.
func (c *course) ending(started bool, terms Terms) Ending {
	switch e := c.loss().withVerdict(terms.Workload); {
	case e.Reason != "":
		return e
	case !started:
		return Ending{Reason: schedulingv1alpha1.RunDeleted, Message: "its members were deleted before it started"}
	case c.succeeded > 0:
		return Ending{Reason: schedulingv1alpha1.RunSucceeded, Message: "its members succeeded"}
	}
	return Unexplained
}

// Unexplained is the ending of a run whose members have gone without a trace.
var Unexplained = Ending{Reason: schedulingv1alpha1.RunEndUnknown, Message: "its members went while the controller was not watching"}
