package warning

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
)

// runsPerRound paces the warnings about reservations. One for every node is news to all that runs, and other Events must not wait behind that.
const runsPerRound = 25

// stage says how near a reservation is. A run hears of it again at each, since Events expire.
type stage uint8

const (
	announced stage = iota + 1
	draining
	begun
)

func stageOf(r *calendar.Reservation, now time.Time) stage {
	switch {
	case r.HasBegun(now):
		return begun
	case r.Drains(now):
		return draining
	}
	return announced
}

// stagedWindow is a window at one moment.
type stagedWindow struct {
	calendar.Window
	stage stage
}

// isSame relies on a window's nodes being copied before any change.
func (w stagedWindow) isSame(other stagedWindow) bool {
	return w.Reservation == other.Reservation && w.stage == other.stage && reflect.ValueOf(w.Nodes).Pointer() == reflect.ValueOf(other.Nodes).Pointer()
}

// reservationNews is what a run has heard, and has yet to hear, of the reservations that it is in the way of.
type reservationNews struct {
	// first, unless nil, is the one that starts first, and inTheWay one of the pods that are in its way.
	first    *calendar.Reservation
	inTheWay types.UID
	queued   bool
	// start and stage are those that it has last heard of.
	start time.Time
	stage stage
}

func (n *reservationNews) hasHeard(now time.Time) bool {
	return n.first.Start.Equal(n.start) && stageOf(n.first, now) <= n.stage
}

// reservations warns runs of the first reservation that they are in the way of.
type reservations struct {
	// windows are those that have nodes and have not ended.
	windows []stagedWindow
	// onNode has the reservations of each node by their start, up to the first that admits nobody.
	onNode map[string][]*calendar.Reservation
	// changed are the pods that have to be looked at, and lookAtAll is set if all have to be.
	changed   []types.UID
	lookAtAll bool
	// queue has the runs that may have something to hear.
	queue []*run
}

// follow takes in a new version of a pod.
func (rs *reservations) follow(r *resident) {
	if len(rs.onNode[r.pod.Spec.NodeName]) > 0 {
		rs.changed = append(rs.changed, r.pod.UID)
	}
}

// set takes in the calendar. It looks at all pods only if that has changed.
func (rs *reservations) set(all []calendar.Window, pods map[types.UID]*resident, now time.Time) {
	var windows []stagedWindow
	for _, w := range all {
		if len(w.Nodes) > 0 && !w.HasEnded(now) {
			windows = append(windows, stagedWindow{w, stageOf(w.Reservation, now)})
		}
	}
	if !slices.EqualFunc(windows, rs.windows, stagedWindow.isSame) {
		rs.index(windows)
		rs.lookAtAll = true
	}
	if rs.lookAtAll {
		rs.startOver(pods, now)
	}
	for _, uid := range rs.changed {
		if r := pods[uid]; r != nil {
			rs.look(r, now)
		}
	}
	rs.changed = nil
}

func (rs *reservations) index(windows []stagedWindow) {
	rs.windows = windows
	rs.onNode = map[string][]*calendar.Reservation{}
	for _, w := range windows {
		for node := range w.Nodes {
			if earlier := rs.onNode[node]; len(earlier) == 0 || !earlier[len(earlier)-1].IsMaintenance() {
				rs.onNode[node] = append(earlier, w.Reservation)
			}
		}
	}
}

func (rs *reservations) startOver(pods map[types.UID]*resident, now time.Time) {
	rs.lookAtAll = false
	for _, r := range pods {
		for _, run := range r.runs {
			run.reservation.first = nil
		}
	}
	for _, r := range pods {
		rs.look(r, now)
	}
}

// firstInWayOf returns the first reservation that a pod is in the way of, or nil.
func (rs *reservations) firstInWayOf(pod *corev1.Pod) *calendar.Reservation {
	for _, reservation := range rs.onNode[pod.Spec.NodeName] {
		if reservation.Namespaces.Has(pod.Namespace) {
			continue
		}
		if end := gang.LimitedEnd(pod); end.IsZero() || end.After(reservation.Start) {
			return reservation
		}
		break
	}
	return nil
}

func (rs *reservations) look(r *resident, now time.Time) {
	reservation := rs.firstInWayOf(r.pod)
	if reservation == nil {
		return
	}
	for _, run := range r.runs {
		news := &run.reservation
		if news.first != nil && startsBefore(news.first, reservation) {
			continue
		}
		news.first = reservation
		news.inTheWay = r.pod.UID
		if !news.queued && !news.hasHeard(now) {
			news.queued = true
			rs.queue = append(rs.queue, run)
		}
	}
}

func startsBefore(a, b *calendar.Reservation) bool {
	return a.Start.Before(b.Start) || (a.Start.Equal(b.Start) && a.Name < b.Name)
}

func (rs *reservations) due(pods map[types.UID]*resident, now time.Time) (warnings []Warning) {
	for len(rs.queue) > 0 && len(warnings) < runsPerRound {
		run := rs.queue[0]
		rs.queue[0] = nil
		rs.queue = rs.queue[1:]
		news := &run.reservation
		news.queued = false
		switch r := pods[news.inTheWay]; {
		case run.residents == 0, news.first == nil, news.hasHeard(now):
		case r == nil, rs.firstInWayOf(r.pod) != news.first:
			// The pod has got out of the way while its run was queued, and another may still be in it.
			rs.lookAtAll = true
		default:
			news.start = news.first.Start
			news.stage = stageOf(news.first, now)
			warnings = append(warnings, run.warning(r.pod, ReasonInReservationsWay, describeWay(r.pod, news), fmt.Sprintln(news.start.Unix(), news.stage)))
		}
	}
	return warnings
}

func describeWay(pod *corev1.Pod, news *reservationNews) string {
	why := "it has no limit"
	if end := gang.LimitedEnd(pod); !end.IsZero() {
		why = "its limit lets it run until " + gang.Timestamp(end)
	}
	verb := "will be"
	remedy := "save its work before the start"
	if news.stage == begun {
		verb = "is"
		remedy = "save its work now"
	}
	return fmt.Sprintf("%s in the way of %s on node %s, as %s; %s, since an administrator may stop it", verb, news.first, pod.Spec.NodeName, why, remedy)
}
