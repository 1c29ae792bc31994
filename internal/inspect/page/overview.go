package page

import (
	"cmp"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// frontOfLine is how many waiting jobs the overview names.
const frontOfLine = 4

type overview struct {
	Kinds []kindTotals
	// Line says how long the line is, and Front has the first of those in it that the reader can see.
	Line         string
	Front        []jobRow
	Reservations []string
	Map          rackMap
}

// kindTotals is the totals of one kind of device.
type kindTotals struct {
	Resource string
	Total    int64
	Nodes    string
	Bar      []segment
	Figures  []figure
	Openings []string
}

// figure is one of the totals, with a remark. One that is not on the bar has no paint.
type figure struct {
	amount
	Remark string
}

func overviewOf(s *snapshot, _ address) overview {
	status := s.Status()
	o := overview{Line: status.DescribeLine(), Map: mapOf(s, at("racks"))}
	for i := range status.Devices {
		o.Kinds = append(o.Kinds, totalsOf(s, &status.Devices[i]))
	}
	for _, job := range s.Queue() {
		if job.State == view.Waiting && len(o.Front) < frontOfLine {
			o.Front = append(o.Front, rowOf(s, job))
		}
	}
	for _, reservation := range status.Reservations {
		o.Reservations = append(o.Reservations, s.DescribeReservation(reservation))
	}
	return o
}

func totalsOf(s *snapshot, totals *lockstepv1alpha1.DeviceTotals) kindTotals {
	inUse := amount{paint{Colour: anyTeam}, totals.InUse, "in use"}
	own := amount{paint: inUse.paint, Devices: totals.InUse - totals.Lent}
	lent := amount{paint: paint{anyTeam, borrowed}, Devices: totals.Lent}
	kept := amount{paint{anyTeam, held}, totals.Held, "held"}
	setAside := amount{paint{noTeam, reserved}, totals.Reserved, "reserved"}
	down := amount{paint{noTeam, unschedulable}, totals.Unschedulable, "unschedulable"}
	free := amount{paint{Colour: noTeam}, totals.Free, "free"}
	loans := ""
	if totals.Lent > 0 {
		loans = number(totals.Lent) + " of them borrowed"
	}
	return kindTotals{
		Resource: totals.Resource,
		Total:    totals.Total,
		Nodes:    gang.Counted(int(totals.Nodes), "node"),
		Bar:      stacked(totals.Total, own, lent, kept, setAside, down),
		Figures: []figure{
			{inUse, cmp.Or(loans, "by pods")},
			{kept, "idle, for a gang"},
			{setAside, "idle, by a reservation"},
			{down, "down or cordoned"},
			{free, gang.Counted(int(totals.FreeNodes), "whole node")},
			{amount{Devices: totals.Waiting, Label: "waited for"}, "by the line"},
		},
		Openings: s.DescribeOpenings(totals),
	}
}
