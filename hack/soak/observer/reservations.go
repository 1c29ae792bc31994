package observer

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
)

// furthestEnd is beyond the end of any pod that gives one, and so beyond any start that Lockstep can foresee.
const furthestEnd = 15 * time.Minute

var namedReservation = regexp.MustCompile(`NodeReservation ([\w-]+)`)

// reservation is what a NodeReservation says. The soak's select their nodes by matchLabels.
type reservation struct {
	name     string
	selector labels.Set
	start    time.Time
	// end is zero for one that lasts until it is deleted.
	end        time.Time
	drain      time.Duration
	namespaces []string
}

func newReservation(object *lockstepv1alpha1.NodeReservation) *reservation {
	v := &reservation{
		name:       object.Name,
		selector:   labels.Set{},
		start:      object.Spec.Start.Time,
		end:        ptr.Deref(object.Spec.End, metav1.Time{}).Time,
		drain:      seconds(object.Spec.DrainSeconds),
		namespaces: object.Spec.Namespaces,
	}
	for key, value := range object.Spec.NodeSelector.MatchLabels {
		v.selector[key] = string(value)
	}
	return v
}

func (v *reservation) hasEnded(at time.Time) bool { return !v.end.IsZero() && !at.Before(v.end) }

// concerns reports whether g has to respect the reservation on a node, at some time or later.
func (v *reservation) concerns(g *gang, n *node, at time.Time) bool {
	return n != nil && !v.hasEnded(at) && !slices.Contains(v.namespaces, g.namespace) && v.selector.AsSelector().Matches(n.labels)
}

// closesAt returns from when a pod of g with some limit would be in the way. A limit of 0 is none.
func (v *reservation) closesAt(g *gang, limit time.Duration) time.Time {
	if limit == 0 {
		return v.start.Add(-v.drain)
	}
	return v.start.Add(-limit - g.grace)
}

// mayBeClosed returns a test for the nodes that a reservation may close to g at some time from one to the other.
func (w *world) mayBeClosed(g *gang, from, to time.Time) func(*node) bool {
	return func(n *node) bool {
		return slices.ContainsFunc(w.reservations, func(v *reservation) bool {
			return v.concerns(g, n, from) && slices.ContainsFunc(g.possibleLimits(), func(limit time.Duration) bool {
				margin := (limit + g.grace) / 10
				return !to.Add(margin).Before(v.closesAt(g, limit))
			})
		})
	}
}

// mayComeToClose returns a test for the nodes that may be closed to g by the time that they have room.
func (w *world) mayComeToClose(g *gang, now time.Time) func(*node) bool {
	return w.mayBeClosed(g, now, now.Add(furthestEnd))
}

// surelyCloses reports whether the reservation keeps g off a node from one time to the other. Room that g has had is open until the start.
func (v *reservation) surelyCloses(g *gang, n *node, from, to time.Time) bool {
	closesAt := v.start
	if g.lastBind.IsZero() {
		closesAt = v.closesAt(g, g.runLimit())
	}
	return v.concerns(g, n, to) && from.After(closesAt)
}

// surelyClosed returns a test for the nodes that are closed to g from one time to the other.
func (w *world) surelyClosed(g *gang, from, to time.Time) func(*node) bool {
	return func(n *node) bool {
		return slices.ContainsFunc(w.reservations, func(v *reservation) bool { return v.surelyCloses(g, n, from, to) })
	}
}

// isReservedAgainst reports whether a node is reserved for others than g, or for nobody, at some time from one to the other.
func (w *world) isReservedAgainst(g *gang, n *node, from, to time.Time) bool {
	return slices.ContainsFunc(w.reservations, func(v *reservation) bool { return v.concerns(g, n, from) && !to.Before(v.start) })
}

// closedToHolds returns a test for the nodes on which g cannot age. A gang holds room for the end of a maintenance only.
func (w *world) closedToHolds(g *gang, now time.Time) func(*node) bool {
	return func(n *node) bool {
		return slices.ContainsFunc(w.reservations, func(v *reservation) bool {
			return (v.end.IsZero() || len(v.namespaces) > 0) && v.surelyCloses(g, n, now, now)
		})
	}
}

// lastOpening returns the last time, up to now, at which a reservation has ended, or was written or deleted.
func (w *world) lastOpening(now time.Time) time.Time {
	last := w.reservationsChanged
	for _, v := range w.reservations {
		if v.hasEnded(now) {
			last = latest(last, v.end)
		}
	}
	return last
}

// isInTheWay is about a pod that was bound to a reserved node, and might not have left it by the start.
func (r *Record) isInTheWay(l *life) string {
	decided := l.bound.Add(-r.outages.lagAt(l.bound))
	mayHaveHeld := r.mayHaveRetained(l)
	var name string
	g := r.worldAt(l.bound).gang(l.workload)
	for _, w := range r.around(l.bound) {
		i := slices.IndexFunc(w.reservations, func(v *reservation) bool {
			closesAt := v.closesAt(g, l.limit)
			if due := g.limitUnder(w.teamOf(g.namespace)); r.keptEarlierLimit(l, due) {
				closesAt = latest(closesAt, v.closesAt(g, due))
			}
			if mayHaveHeld {
				closesAt = v.start
			}
			return v.concerns(g, w.node(l.pod.Spec.NodeName), l.bound) && decided.After(closesAt)
		})
		if i < 0 {
			return ""
		}
		name = w.reservations[i].name
	}
	return fmt.Sprintf("with a limit of %s, in the way of NodeReservation %s", l.limit, name)
}

// mayHaveRetained reports whether a pod's gang may have had room on its node already: for a lost member, a placeholder or a bind that failed.
func (r *Record) mayHaveRetained(l *life) bool {
	g := r.worldAt(l.bound).gang(l.workload)
	recently := l.bound.Add(-2 * MaxHold)
	if g.kind == kindPod {
		return false
	}
	return !r.outages.calm(recently, l.bound) || slices.ContainsFunc(r.livesOf(l.workload), func(other *life) bool {
		cameFirst := !other.bound.IsZero() && other.bound.Before(l.bound)
		lostThere := other.pod.Spec.NodeName == l.pod.Spec.NodeName && other.left.After(recently) && other.left.Before(l.bound)
		return cameFirst && (lostThere || g.later > 0)
	})
}

// namesPastReservation is about a gang that is told to wait for a reservation which has ended or gone.
func namesPastReservation(w *world, g *gang, now time.Time) string {
	told := namedReservation.FindStringSubmatch(g.schedulerStatus().Message)
	if told == nil || g.next() == nil || slices.ContainsFunc(w.reservations, func(v *reservation) bool { return v.name == told[1] && !v.hasEnded(now) }) {
		return ""
	}
	return "it was told: " + g.schedulerStatus().Message
}

// waitsForReservation is true of a pod that waits, and names a reservation as the cause.
func waitsForReservation(pod *corev1.Pod) bool {
	return waits(pod) && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return namedReservation.MatchString(c.Message) })
}

// startedBeforeWindow is true of a pod that has used a node in the time before its reservation, thanks to its limit.
func (r *Record) startedBeforeWindow(l *life) bool {
	if l.limit == 0 {
		return false
	}
	w := r.worldAt(l.bound)
	g := w.gang(l.workload)
	return slices.ContainsFunc(w.reservations, func(v *reservation) bool {
		return v.concerns(g, w.node(l.pod.Spec.NodeName), l.bound) && l.bound.After(v.closesAt(g, 0))
	})
}
