// Package overview works out the status of the Overview from a census: the totals of the cluster, without a tenant's name.
//
// Nothing in that status moves with the clock. It changes only with the census, and when an opening or a reservation starts or ends.
package overview

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// These are the most that the CRD lets a status list.
const (
	maxKinds        = 64
	maxOpenings     = 8
	maxFront        = 256
	maxReservations = 32
)

// StatusOf sums a census up. It leaves out the topology levels and the Lease, which are configuration.
// expires, unless zero, is when the same census would give another status.
func StatusOf(census queue.Census, now time.Time) (status lockstepv1alpha1.OverviewStatus, expires time.Time) {
	windows := slices.DeleteFunc(slices.Clone(census.Windows), func(w calendar.Window) bool { return w.HasEnded(now) })
	for _, w := range windows {
		expires = gang.Earliest(expires, w.NextChange(now))
	}
	kinds := map[corev1.ResourceName]*kind{}
	for _, n := range nodesOf(census, windows) {
		for _, amount := range n.devices() {
			if kinds[amount.Name] == nil {
				kinds[amount.Name] = newKind(amount.Name)
			}
			kinds[amount.Name].add(n, amount, now)
		}
	}
	awaited := slices.Clone(census.Surplus)
	for _, w := range census.Line {
		if !w.Aside {
			awaited = append(awaited, w.Amounts)
		}
	}
	for _, amount := range slices.Concat(awaited...) {
		if k := kinds[amount.Name]; k != nil {
			k.Waiting += amount.Value
		}
	}
	for _, k := range kinds {
		k.Openings = k.steps.openings()
		expires = gang.Earliest(expires, k.steps.firstEnd())
		status.Devices = append(status.Devices, k.DeviceTotals)
	}
	slices.SortFunc(status.Devices, func(a, b lockstepv1alpha1.DeviceTotals) int {
		return cmp.Or(cmp.Compare(interest(b.Resource), interest(a.Resource)), cmp.Compare(b.Total, a.Total), cmp.Compare(a.Resource, b.Resource))
	})
	status.Devices = first(status.Devices, maxKinds)
	status.Line = lineOf(census)
	for _, w := range first(windows, maxReservations) {
		status.Reservations = append(status.Reservations, reservationOf(w))
	}
	return status, expires
}

// kind is the totals of one kind of device, while the nodes are added up.
type kind struct {
	lockstepv1alpha1.DeviceTotals
	steps steps
}

func newKind(name corev1.ResourceName) *kind {
	return &kind{DeviceTotals: lockstepv1alpha1.DeviceTotals{Resource: gang.DeviceKind(name)}, steps: steps{}}
}

// add counts each of a node's devices once, as the first that it is of in use, unschedulable, reserved, held and free.
// Pods count for no more than the node has, since a pod that names its node can ask for any number.
func (k *kind) add(n *node, all share.Amount, now time.Time) {
	requested, borrowed := n.inUse(all.Name)
	inUse := min(requested, all.Value)
	idle := max(n.Allocatable.Of(all.Name)-inUse, 0)
	if n.OutOfService {
		idle = 0
	}
	k.Nodes++
	k.Total += all.Value
	k.InUse += inUse
	k.Lent += min(borrowed, inUse, n.lendable(all.Name))
	k.Unschedulable += all.Value - inUse - idle
	if n.reservation != nil && n.reservation.HasBegun(now) {
		k.Reserved += idle
		return
	}
	held := min(idle, n.heldAgainst(all.Name, time.Time{}))
	k.Held += held
	k.Free += idle - held
	if idle-held == all.Value {
		k.FreeNodes++
	}
	if idle > 0 {
		k.steps.add(n, all, idle, now)
	}
}

func lineOf(census queue.Census) (line lockstepv1alpha1.Line) {
	waiters := make([]*queue.InLine, len(census.Line))
	for i := range census.Line {
		waiters[i] = &census.Line[i]
		if waiters[i].IsPlainPod {
			line.PlainPods++
		} else {
			line.Gangs++
		}
	}
	slices.SortFunc(waiters, func(a, b *queue.InLine) int {
		switch {
		case a.Aside == b.Aside:
			return census.Ranking(a.Key, b.Key)
		case a.Aside:
			return 1
		}
		return -1
	})
	for _, w := range first(waiters, maxFront) {
		line.Front = append(line.Front, w.UID)
	}
	return line
}

func reservationOf(w calendar.Window) lockstepv1alpha1.ComingReservation {
	coming := lockstepv1alpha1.ComingReservation{Start: metav1.NewTime(w.Start), Nodes: gang.APICount(len(w.Nodes))}
	if w.IsMaintenance() {
		coming.Name = w.Name
	}
	if !w.End.IsZero() {
		coming.End = new(metav1.NewTime(w.End))
	}
	return coming
}

func first[T any](list []T, n int) []T { return list[:min(len(list), n)] }

// interest puts GPUs before other devices. Some plugins offer a thousand shares of one network card.
func interest(resource string) int {
	if strings.Contains(resource, "gpu") {
		return 1
	}
	return 0
}
