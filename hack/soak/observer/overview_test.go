package observer

import (
	corev1 "k8s.io/api/core/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// showOverview publishes totals for the script's four nodes, and the names of some reservations.
func (s *script) showOverview(gpus lockstepv1alpha1.DeviceTotals, reservations ...string) {
	gpus.Resource = string(testcluster.GPU)
	gpus.Total = 4
	gpus.Nodes = 4
	overview := &lockstepv1alpha1.Overview{Status: lockstepv1alpha1.OverviewStatus{Devices: []lockstepv1alpha1.DeviceTotals{gpus}}}
	for _, name := range reservations {
		overview.Status.Reservations = append(overview.Status.Reservations, lockstepv1alpha1.ComingReservation{Name: name})
	}
	s.overviews.note(s.clock, overview, false)
}

var overviewCases = []ruleCase{
	{WrongOverview, "a pod that is not counted", func(s *script, breaks bool) {
		s.submit("amber-a", 1, plain)
		s.bind("amber-a", "n0")
		s.showOverview(either(breaks, lockstepv1alpha1.DeviceTotals{Free: 4}, lockstepv1alpha1.DeviceTotals{InUse: 1, Held: 1, Free: 2}))
		s.wait(2 * Grace)
	}},
	{WrongOverview, "a cordoned node that stays free", func(s *script, breaks bool) {
		s.showOverview(lockstepv1alpha1.DeviceTotals{Free: 4})
		edit(s, "n0", func(node *corev1.Node) { node.Spec.Unschedulable = true })
		s.wait(either(breaks, 2*Grace, Grace))
		s.showOverview(lockstepv1alpha1.DeviceTotals{Unschedulable: 1, Free: 3})
		s.wait(2 * Grace)
	}},
	{OverviewNamesTenant, "as a reservation", func(s *script, breaks bool) {
		s.showOverview(lockstepv1alpha1.DeviceTotals{Free: 4}, either(breaks, "amber-deadline", "firmware"))
	}},
}
