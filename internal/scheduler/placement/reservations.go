package placement

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/rights"
)

const (
	// mostReplans bounds how often a gang looks for other room, because it would start too late for the room that it has found.
	mostReplans = 3
	// evictionLag is allowed on top of the victims' grace period, for their deletion and for the news that they have gone.
	evictionLag = 5 * time.Second
)

// decideAroundReservations is for a gang that may be kept off some nodes for a time. If it would start sooner once
// they are open again, or only then, it waits for that.
func (p *Planner) decideAroundReservations(ctx context.Context, request *plan.Request) (*plan.Decision, error) {
	d, stay, err := p.decideInTime(ctx, *request)
	if err != nil || d.Action == plan.Start || stay.View == nil {
		return d, err
	}
	pods := visitorsOf(request)
	if len(d.Slots) > 0 {
		d.RetryAt = gang.Earliest(d.RetryAt, request.Stay.NextClosing(pods))
	}
	all := p.blockersOf(stay, pods, nil)
	d.Reserved = len(all) > 0
	// A gang that only lacks room most likely lacks it where its devices are. An extender may provide devices that no node shows.
	blockers := all
	if d.Reserved && !d.Hopeless() {
		blockers = p.blockersOf(stay, pods, gang.Devices(pods...))
	}
	if len(blockers) == 0 || d.Action == plan.Evict || d.Obstacle == plan.AwaitsVictims || len(d.StaleClaims) > 0 {
		return d, nil
	}
	firstEnd, _ := endsOf(blockers)
	later, last, err := p.foresee(ctx, request, firstEnd, all)
	if err == nil && later == nil && d.Hopeless() {
		later, err = p.decideWithoutReservations(ctx, request)
	}
	if err == nil {
		weigh(later, d, describeBlockers(blockers, stay, pods), describeLast(last, blockers[0]))
	}
	return d, err
}

// weigh makes a later plan, which may be nil, the decision if it is better. why describes the reservations in the gang's way,
// and until the one whose end that plan is for.
func weigh(later, d *plan.Decision, why, until string) {
	switch {
	case later != nil && later.Obstacle == plan.NeverFits:
		d.Message = later.Message
	case later != nil && isBetter(later, d):
		waitFor(later, d, why+until)
	default:
		d.Message += "; it is kept off the nodes of " + why
	}
	if later != nil {
		d.RetryAt = gang.Earliest(d.RetryAt, later.RetryAt)
	}
}

// visitorsOf returns a pod of each shape that a request brings to the nodes. Its minResources are for pods like the first, on any node.
func visitorsOf(request *plan.Request) []*corev1.Pod {
	pods := request.Root.Samples()
	if len(request.MinResources) == 0 || len(pods) == 0 {
		return pods
	}
	anywhere := *pods[0]
	anywhere.Spec.NodeSelector = nil
	anywhere.Spec.Affinity = nil
	return append(pods, &anywhere)
}

// stayAfter returns the stay of a gang that evicts victims now. They may go at any time within their grace period.
func stayAfter(request *plan.Request, victims []*corev1.Pod) calendar.Stay {
	stay := request.Stay
	stay.By = request.StartAfter(victims).Add(evictionLag)
	return stay
}

// isTooLate reports whether a reservation has closed some of the room that a request has found, if it has that only for a later stay.
func isTooLate(request *plan.Request, slots []plan.Slot, then calendar.Stay) bool {
	if then.View == nil || !then.By.After(request.Stay.By) {
		return false
	}
	if len(request.MinResources) > 0 {
		// The slots need not show where that room is.
		first := request.Root.Samples()[0]
		if closure := then.ClosureFor(first); closure != nil && closure != request.Stay.ClosureFor(first) {
			return true
		}
	}
	return plan.BlockerOf(then, slots) != nil
}

// decideInTime turns down room that a reservation will have closed to the gang by the time that it is free.
// It also returns the stay that the decision is for.
func (p *Planner) decideInTime(ctx context.Context, request plan.Request) (*plan.Decision, calendar.Stay, error) {
	d, err := p.decideAmongOptions(ctx, &request)
	for replans := 0; err == nil; replans++ {
		switch {
		case d.Action == plan.Evict && len(request.Stay.Retained) > 0:
			// A gang that evicts gives up the room that it has retained, and with that its right to those nodes.
			request.Stay.Retained = nil
		case !d.TooLateAt.IsZero() && replans < mostReplans:
			request.Stay.By = d.TooLateAt
		default:
			return d, request.Stay, nil
		}
		refusedBy := d.RefusedBy
		if d, err = p.decideAmongOptions(ctx, &request); err == nil {
			// The gang still starts on the nodes that it has turned down, if their pods end early.
			listenTo(d, refusedBy)
		}
	}
	return d, request.Stay, err
}

// listenTo makes a decision's wake-up cover what another plan has found in the way, on other nodes.
func listenTo(d *plan.Decision, refusedBy []string) {
	d.Filter = nil
	d.RefusedBy = sets.List(sets.New(d.RefusedBy...).Insert(refusedBy...))
}

// blockersOf returns the reservations that keep pods off nodes which have one of some devices. Without devices, any node counts.
func (p *Planner) blockersOf(stay calendar.Stay, pods []*corev1.Pod, devices map[corev1.ResourceName]int64) []*calendar.Reservation {
	return stay.Blockers(pods, func(name string) *corev1.Node {
		info, exists := p.cluster.Node(name)
		if !exists {
			return nil
		}
		matters := len(devices) == 0
		for device := range devices {
			matters = matters || info.GetAllocatable().GetScalarResources()[device] > 0
		}
		if !matters {
			return nil
		}
		return info.Node()
	})
}

// decideWithoutReservations only shows whether those are all that makes the gang hopeless.
func (p *Planner) decideWithoutReservations(ctx context.Context, request *plan.Request) (*plan.Decision, error) {
	free := deferred(request)
	free.Stay.View = nil
	free.Rights = rights.ToEvict{}
	free.Ages = false
	free.Forecast = false
	d, err := p.decideAmongOptions(ctx, &free)
	// Whoever has asked for an outlook has had all that there is.
	if err == nil && d.Outlook == nil && request.Forecast {
		d.Outlook = &plan.Outlook{}
	}
	return d, err
}

// isBetter reports whether a gang does better to wait for the end of a reservation than for the other nodes.
func isBetter(later, now *plan.Decision) bool {
	switch {
	case now.Hopeless():
		return true
	case later.Action != now.Action:
		return later.Action == plan.Hold
	case later.Outlook == nil || later.Outlook.Start.IsZero():
		return now.NoRoomInSight
	}
	return now.Outlook == nil || now.Outlook.Start.IsZero() || later.Outlook.Start.Before(now.Outlook.Start)
}

// waitFor makes a later plan the decision. What wakes the gang stays, since it starts sooner if the open nodes get room.
func waitFor(later, d *plan.Decision, why string) {
	if later.Action == plan.Hold {
		d.Action = plan.Hold
		d.Slots = later.Slots
		d.Ageing = later.Ageing
		d.OnAddedNodes = false
		listenTo(d, later.RefusedBy)
	}
	d.Message = "it waits for " + why
	if later.Message != "" {
		d.Message += "; besides, " + later.Message
	}
	d.Obstacle = later.Obstacle
	d.Unresolvable = later.Unresolvable
	// Until it holds room, the gang keeps none of its team's guarantee or ceiling from others.
	d.NoRoomInSight = later.Action != plan.Hold
	d.Deadlocked = false
	d.Holders = later.Holders
	d.Pool = later.Pool
	d.Outlook = later.Outlook
}

// describeBlockers names the first of some reservations, and says why it is in the way if it has yet to begin.
func describeBlockers(blockers []*calendar.Reservation, stay calendar.Stay, pods []*corev1.Pod) string {
	first := blockers[0]
	text := first.String()
	hasNoLimit := func(pod *corev1.Pod) bool { return stay.Limits.LongestRun(pod, stay.By) == 0 }
	switch {
	case first.HasBegun(stay.From):
	case slices.ContainsFunc(pods, hasNoLimit) && first.Drains(stay.By):
		text += ", since it has no activeDeadlineSeconds"
	default:
		text += ", since it would not have ended by then"
	}
	if len(blockers) > 1 {
		text += fmt.Sprintf(" (and %s)", gang.Counted(len(blockers)-1, "other reservation"))
	}
	return text
}

// describeLast names the reservation after which a gang can start, unless that is nil or has been named.
func describeLast(last, named *calendar.Reservation) string {
	if last == nil || last == named {
		return ""
	}
	return "; it can start after " + last.String()
}
