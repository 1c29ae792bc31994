package page

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// colour is a class of the style sheet.
type colour string

const (
	// otherTeams is shared by the owners for which no colour is left.
	otherTeams colour = "others"
	// anyTeam is for devices whose owner does not matter, and noTeam for those that have none.
	anyTeam colour = "ink"
	noTeam  colour = "track"
	// faded is for the owners that the reader has not picked.
	faded colour = "faded"
)

// teamColours are few, so that colour-blind readers can tell them apart.
var teamColours = []colour{"c1", "c2", "c3", "c4", "c5", "c6", "c7"}

// palette has the colours of the owners: Teams, and namespaces that are in none.
type palette map[string]colour

func (p palette) of(owner string) colour { return cmp.Or(p[owner], otherTeams) }

// next lets each owner keep its colour while it has a job that runs or waits, and gives the colours that are left to the largest.
// Owners without such a job keep theirs until it is needed.
func (p palette) next(c *view.Cluster) palette {
	sizes := map[string]int64{}
	for _, job := range c.Queue() {
		size := int64(0)
		if job.State == view.Running {
			for _, devices := range job.Devices {
				size += devices
			}
		}
		sizes[job.Owner()] += size
	}
	owners := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b)) })
	holders := map[colour]string{}
	for owner, c := range p {
		holders[c] = owner
	}
	isUnused := func(c colour) bool { return holders[c] == "" }
	isIdle := func(c colour) bool {
		_, isActive := sizes[holders[c]]
		return !isActive
	}
	for _, owner := range owners {
		if p[owner] != "" {
			continue
		}
		i := slices.IndexFunc(teamColours, isUnused)
		if i < 0 {
			i = slices.IndexFunc(teamColours, isIdle)
		}
		if i < 0 {
			break
		}
		holders[teamColours[i]] = owner
	}
	next := palette{}
	for c, owner := range holders {
		next[owner] = c
	}
	return next
}
