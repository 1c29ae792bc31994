package page

import (
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

type teams struct {
	Rows  []shareRow
	Pager pager
	// HasTeams is false if all rows are of namespaces, and MayReadTeams says whether that is for lack of rights.
	HasTeams, MayReadTeams bool
}

type shareRow struct {
	Key, Owner string
	// Link leads to its jobs, and MapLink to its devices on the map.
	Link, MapLink string
	Colour        colour
	// Members and Devices say whom and what the row is about.
	Members, Devices     string
	InUse, Over, Waiting int64
	Guaranteed, Max      string
	State                schedulingv1alpha1.Guarantee
	Problems             []string
	Bar                  []segment
	// GuaranteeAt and MaxAt are on the bar, if Guaranteed and Max are set.
	GuaranteeAt, MaxAt percent
}

func teamsOf(s *snapshot, a address) teams {
	shares := s.Shares()
	t := teams{MayReadTeams: s.MayRead("teams")}
	// The bars of one kind of device have one scale, so that teams can be compared.
	scales := map[string]int64{}
	for i := range shares {
		t.HasTeams = t.HasTeams || shares[i].Team != ""
		scales[shares[i].Resource] = max(scales[shares[i].Resource], extentOf(&shares[i]))
	}
	shares, t.Pager = paged(shares, rowsPerPage, a)
	for i := range shares {
		t.Rows = append(t.Rows, shareRowOf(s, &shares[i], scales[shares[i].Resource]))
	}
	return t
}

// extentOf returns how many devices a share's bar has to span. A long line is cut, or it would dwarf all else.
func extentOf(s *view.Share) int64 {
	extent := s.InUse
	if s.Guaranteed != nil {
		extent = max(extent, *s.Guaranteed)
	}
	if s.Max != nil {
		extent = max(extent, int64(*s.Max))
	}
	return max(extent, min(s.InUse+s.Waiting, 2*max(extent, 1)))
}

func shareRowOf(s *snapshot, sh *view.Share, scale int64) shareRow {
	c := s.colours.of(sh.Owner())
	row := shareRow{
		Owner:    sh.Owner(),
		Link:     at("line").with("namespace", sh.Owner()).String(),
		MapLink:  at("racks").with("owner", sh.Owner()).with("resource", sh.Resource).String(),
		Colour:   c,
		Members:  "namespace",
		Devices:  strings.TrimSpace(sh.Resource + " " + labels.Set(sh.NodeSelector).String()),
		InUse:    sh.InUse,
		Over:     sh.Over,
		Waiting:  sh.Waiting,
		State:    sh.State,
		Problems: sh.Problems,
		Bar: stacked(scale,
			amount{paint: paint{Colour: c}, Devices: sh.InUse - sh.Over},
			amount{paint: paint{c, over}, Devices: sh.Over},
			amount{paint: paint{c, waiting}, Devices: min(sh.Waiting, scale-sh.InUse)},
		),
	}
	if sh.Team != "" {
		row.Link = at("line").with("team", sh.Team).String()
		row.Members = strings.Join(sh.Namespaces, ", ")
	}
	row.Key = row.Link + " " + row.Devices
	if sh.Guaranteed != nil {
		row.Guaranteed = number(*sh.Guaranteed)
		row.GuaranteeAt = share(*sh.Guaranteed, scale)
	}
	if sh.Max != nil {
		row.Max = number(int64(*sh.Max))
		row.MaxAt = share(int64(*sh.Max), scale)
	}
	return row
}
