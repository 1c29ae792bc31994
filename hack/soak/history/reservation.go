package history

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/hack/soak/observer"
)

const (
	// lastEnd lets a reservation end while nobody does anything, and early enough for a gang that misses that to show.
	lastEnd = int((Length + 2*observer.Grace) / time.Second)
	// distantStart is after every history.
	distantStart = 3600
)

// Reservation is one version of a NodeReservation. Its times are in seconds from the beginning of the history.
type Reservation struct {
	Name string
	// Key and Value are the label of its nodes.
	Key   string
	Value string
	Start int
	// End is 0 for one that lasts until it is deleted.
	End   int `json:",omitempty"`
	Drain int
	// Namespaces are none for maintenance.
	Namespaces []string `json:",omitempty"`
}

// reserve adds the steps that announce a reservation, and may edit and delete it.
func (h *History) reserve(d *dice, number int) {
	name := fmt.Sprintf("window%d-%s", number, h.Name)
	step := Step{At: d.time(0, pick(d, 3*time.Second, 30*time.Second)), Action: ApplyReservation}
	step.Reservation = h.newReservation(d, name, step.At)
	h.Steps = append(h.Steps, step)
	if d.uses("edits of reservations") {
		step.At += d.time(time.Second, 15*time.Second)
		step.Reservation = h.newReservation(d, name, step.At)
		h.Steps = append(h.Steps, step)
	}
	if step.Reservation.End == 0 || d.IntN(6) == 0 {
		step.Action = DeleteReservation
		step.At = d.time(step.At+time.Second, Length)
		h.Steps = append(h.Steps, step)
	}
}

// newReservation makes up one that is written at some time. It may have begun by then.
func (h *History) newReservation(d *dice, name string, written time.Duration) *Reservation {
	notice := pick(d, d.between(-3, 30), d.between(30, 60))
	r := &Reservation{Name: name, Start: min(int(written/time.Second)+notice, lastEnd-10), Drain: pick(d, 0, 20, 600, 600)}
	r.End = min(r.Start+d.between(5, 45), lastEnd)
	switch d.IntN(10) {
	case 0, 1:
		r.End = 0
	case 2:
		r.Start += distantStart
		r.End += distantStart
	}
	node := d.IntN(h.Pool.Nodes)
	r.Key = pick(d, corev1.LabelHostname, observer.RackLabel, observer.RackLabel, poolLabel)
	r.Value = map[string]string{corev1.LabelHostname: h.Pool.nodeName(node), observer.RackLabel: h.Pool.rackOf(node), poolLabel: h.Name}[r.Key]
	if d.uses("reservations for a namespace") {
		r.Namespaces = []string{pick(d, h.Tenants...).Namespace}
	}
	return r
}

// spec is for a history that began at some time.
func (r *Reservation) spec(began time.Time) lockstepv1alpha1.NodeReservationSpec {
	at := func(seconds int) metav1.Time { return metav1.NewTime(began.Add(time.Duration(seconds) * time.Second)) }
	spec := lockstepv1alpha1.NodeReservationSpec{
		NodeSelector: &lockstepv1alpha1.NodeSelector{MatchLabels: map[string]lockstepv1alpha1.NodeLabelValue{r.Key: lockstepv1alpha1.NodeLabelValue(r.Value)}},
		Start:        at(r.Start),
		Namespaces:   r.Namespaces,
		DrainSeconds: new(int32(r.Drain)), //nolint:gosec // It is one of a few small numbers.
	}
	if r.End != 0 {
		spec.End = new(at(r.End))
	}
	return spec
}

// object has only the name.
func (r *Reservation) object() *lockstepv1alpha1.NodeReservation {
	return &lockstepv1alpha1.NodeReservation{ObjectMeta: metav1.ObjectMeta{Name: r.Name}}
}
