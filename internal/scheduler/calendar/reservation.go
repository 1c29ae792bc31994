// Package calendar says which nodes are reserved when, and so which are closed to a pod that would run for some time.
package calendar

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Reservation is what an administrator has said about some nodes. It never changes.
type Reservation struct {
	Name string
	// UID and Generation tell one version from another.
	UID        types.UID
	Generation int64
	Selector   labels.Selector
	// End is zero for a reservation that lasts until it is deleted.
	Start, End time.Time
	// Drain is how long before Start the nodes stop taking pods without a limit.
	Drain time.Duration
	// Namespaces may use the nodes meanwhile. There are none for maintenance.
	Namespaces sets.Set[string]
}

// ReservationOf reads a NodeReservation. It returns nil for nil.
func ReservationOf(object *lockstepv1alpha1.NodeReservation) *Reservation {
	if object == nil {
		return nil
	}
	spec := &object.Spec
	return &Reservation{
		Name:       object.Name,
		UID:        object.UID,
		Generation: object.Generation,
		Selector:   spec.NodeSelector.AsSelector(),
		Start:      spec.Start.Time,
		End:        gang.TimeOf(spec.End),
		Drain:      time.Duration(ptr.Deref(spec.DrainSeconds, lockstepv1alpha1.DefaultDrainSeconds)) * time.Second,
		Namespaces: sets.New(spec.Namespaces...),
	}
}

// HasEnded reports whether the reservation is in the past at the given time.
func (r *Reservation) HasEnded(at time.Time) bool { return !r.End.IsZero() && !at.Before(r.End) }

// HasBegun reports whether its start has come.
func (r *Reservation) HasBegun(at time.Time) bool { return !at.Before(r.Start) }

// Drains reports whether the nodes have stopped taking pods without a limit.
func (r *Reservation) Drains(at time.Time) bool { return !at.Before(r.closesAt(0)) }

// IsMaintenance reports whether nobody may use the nodes.
func (r *Reservation) IsMaintenance() bool { return len(r.Namespaces) == 0 }

// maxMargin bounds the time that is allowed for a pod's way from its plan to its kubelet, which counts the limit.
const maxMargin = 30 * time.Second

// closesAt returns the time from which the nodes take no pod of others that runs for so long. A length of 0 is no limit.
func (r *Reservation) closesAt(length time.Duration) time.Time {
	if length == 0 {
		return r.Start.Add(-r.Drain)
	}
	return r.Start.Add(-length - min(length/10, maxMargin))
}

// LatestEnd returns the time before which a pod with a limit, however long, has to have ended for the nodes to take it.
func (r *Reservation) LatestEnd() time.Time { return r.Start.Add(-maxMargin) }

// String names the reservation and its times. It leaves out the namespaces, since tenants read it.
func (r *Reservation) String() string {
	text := fmt.Sprintf("NodeReservation %s from %s", r.Name, gang.Timestamp(r.Start))
	if r.End.IsZero() {
		return text
	}
	return text + " until " + gang.Timestamp(r.End)
}
