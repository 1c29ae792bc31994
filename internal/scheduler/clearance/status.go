package clearance

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
)

// tally counts a reservation's nodes. Each is clear, unlimited, overdue, late, or none of those if it will be clear in time.
type tally struct {
	nodes, clear int32
	// unlimited nodes have a pod with no limit, and overdue ones a pod that should have ended long ago. Late ones will be clear after the start.
	unlimited, overdue, late int32
	// last is the latest end that is known.
	last time.Time
}

func (ns *Nodes) tally(w calendar.Window, now time.Time) (t tally) {
	for name := range w.Nodes {
		l := ns.loadOn(name, w.Namespaces)
		t.nodes++
		t.last = gang.Latest(t.last, l.last)
		switch {
		case l.isEmpty():
			t.clear++
		case l.unlimited:
			t.unlimited++
		case gang.IsOverdue(l.first, now):
			t.overdue++
		case l.last.After(w.Start):
			t.late++
		}
	}
	return t
}

// StatusOf returns the status that a reservation should have.
func (ns *Nodes) StatusOf(w calendar.Window, now time.Time) lockstepv1alpha1.NodeReservationStatus {
	t := ns.tally(w, now)
	status := lockstepv1alpha1.NodeReservationStatus{Phase: phaseOf(w, now), Nodes: t.nodes, ClearNodes: t.clear, ObservedGeneration: w.Generation}
	switch {
	case status.Phase == lockstepv1alpha1.ReservationEnded:
		status.Message = fmt.Sprintf("it ended at %s, and does nothing", gang.Timestamp(w.End))
	case status.Phase == lockstepv1alpha1.ReservationNoNodes:
		status.Message = "nodeSelector matches no node"
	case t.clear == t.nodes:
		status.AllClear = "now"
		status.Message = "all nodes are clear"
	case t.unlimited+t.overdue > 0:
		status.AllClear = "unknown"
		status.Message = t.describe(w.HasBegun(now))
	default:
		status.AllClearTime = &metav1.Time{Time: t.last}
		status.AllClear = gang.Timestamp(t.last)
		status.Message = t.describe(w.HasBegun(now))
	}
	return status
}

func phaseOf(w calendar.Window, now time.Time) lockstepv1alpha1.ReservationPhase {
	switch {
	case w.HasEnded(now):
		return lockstepv1alpha1.ReservationEnded
	case len(w.Nodes) == 0:
		return lockstepv1alpha1.ReservationNoNodes
	case w.HasBegun(now):
		return lockstepv1alpha1.ReservationActive
	case w.Drains(now):
		return lockstepv1alpha1.ReservationDraining
	}
	return lockstepv1alpha1.ReservationUpcoming
}

// describe is for nodes of which some are not clear.
func (t *tally) describe(hasBegun bool) string {
	inTheWay := t.unlimited + t.overdue + t.late
	ofAll := gang.Counted(int(t.nodes), "node")
	var summary string
	switch {
	case hasBegun:
		summary = fmt.Sprintf("pods still run on %d of %s", t.nodes-t.clear, ofAll)
	case inTheWay == 0:
		return "all nodes will be clear by the start"
	default:
		summary = fmt.Sprintf("%d of %s will not be clear by the start", inTheWay, ofAll)
	}
	var causes []string
	add := func(nodes int32, cause string) {
		if nodes > 0 {
			causes = append(causes, fmt.Sprintf("%d with pods %s", nodes, cause))
		}
	}
	add(t.unlimited, "that have no limit")
	add(t.overdue, "that should have ended by now")
	add(t.late, "whose limit ends after the start")
	if len(causes) == 0 {
		return summary
	}
	return summary + ": " + strings.Join(causes, ", ")
}
