package share

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// team is the account of a Team that exists.
type team struct {
	*Team
	// entries are the spec's, with the names under which their resources are counted. capacity has what the nodes of each have.
	entries  Entries
	capacity []int64
	// total holds the entries whose resource is on no node that the team has no entry for.
	total EntrySet

	// guaranteedToAny holds the resources that some Team is guaranteed.
	guaranteedToAny sets.Set[corev1.ResourceName]
	// selectedNodes are the nodes that the selector of some Team's guarantee names.
	selectedNodes sets.Set[string]

	// runs and waiters are in the order of the last balance, with the newest at the end.
	runs    []*Run
	waiters []*Waiter
	// used has the devices of all runs, for each entry.
	used []int64
	// keeps is set while some waiter keeps a part of the ceiling, or of the guarantee for later. Who may pass that one changes with the time since balancedAt.
	keeps      bool
	balancedAt time.Time
	// keepsUntil, unless zero, is when that waiter's patience runs out.
	keepsUntil time.Time
}

// rebuildTeams makes the accounts of all teams anew. If two list a namespace, the older has it.
func (b *Book) rebuildTeams() {
	b.outdated = false
	if len(b.specs) == 0 && len(b.teams) == 0 {
		return
	}
	b.changes.Nodes = true
	former := b.teams
	b.shortages = nil
	b.teams = map[string]*team{}
	b.teamOf = map[string]*team{}
	guaranteed := sets.New[corev1.ResourceName]()
	clear(b.changedTeams)
	clear(b.keepingTeams)
	for _, spec := range slices.SortedFunc(maps.Values(b.specs), oldestFirst) {
		t := b.newTeam(spec)
		b.teams[spec.Name] = t
		b.changedTeams.Insert(t)
		t.guaranteedToAny = guaranteed
		for _, entry := range t.entries {
			if entry.Guaranteed > 0 {
				guaranteed.Insert(entry.Resource)
			}
		}
		for _, name := range spec.Namespaces {
			b.teamOf[name] = cmp.Or(b.teamOf[name], t)
		}
	}
	b.guarantees = len(guaranteed) > 0
	b.findSelectedNodes()
	b.changes.Teams = !maps.EqualFunc(former, b.teams, func(a, b *team) bool { return a.Team == b.Team && reflect.DeepEqual(a.entries, b.entries) })
	for _, ns := range b.namespaces {
		ns.team = b.teamOf[ns.name]
	}
	for _, r := range b.runs {
		b.enrolRun(r)
	}
	for _, w := range b.waiters {
		b.enrolWaiter(w)
	}
}

// findSelectedNodes works out the selectedNodes of all teams.
func (b *Book) findSelectedNodes() {
	selected := sets.New[string]()
	for _, t := range b.teams {
		for i, entry := range t.entries {
			if entry.Guaranteed == 0 || len(entry.NodeSelector) == 0 {
				continue
			}
			for name, n := range b.nodes {
				if t.entries.on(entry.Resource, n.labels) == i {
					selected.Insert(name)
				}
			}
		}
	}
	for _, t := range b.teams {
		t.selectedNodes = selected
	}
}

func oldestFirst(a, b *Team) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
}

func (b *Book) newTeam(spec *Team) *team {
	t := &team{Team: spec, entries: spec.Entries.withClassesResolved(b.config.ResourceOfClass)}
	t.capacity = make([]int64, len(t.entries))
	t.used = make([]int64, len(t.entries))
	for i, entry := range t.entries {
		if len(entry.NodeSelector) == 0 {
			t.total |= t.entries.about(entry.Resource)
		}
		if len(entry.NodeSelector) == 0 && t.entries.about(entry.Resource) == EntrySet(0).with(i) {
			t.capacity[i] = b.capacity.Of(entry.Resource)
			continue
		}
		for _, n := range b.nodes {
			if t.entries.on(entry.Resource, n.labels) == i {
				t.capacity[i] += n.allocatable.Of(entry.Resource)
			}
		}
	}
	return t
}

func (b *Book) balanceTeam(t *team, now time.Time) {
	t.runs = slices.DeleteFunc(t.runs, func(r *Run) bool { return r.gone })
	t.waiters = slices.DeleteFunc(t.waiters, isGone)
	b.coverRuns(t)
	slices.SortFunc(t.waiters, inTeamOrder)
	t.keeps = false
	verdicts := t.coverWaiters(b.runs, now)
	t.applyCeilings(verdicts, b.nodes, b.config.Patience, now)
	for i, w := range t.waiters {
		b.setVerdict(w, verdicts[i])
	}
	t.balancedAt = now
	b.keepingTeams.Delete(t)
	if t.keeps {
		b.keepingTeams.Insert(t)
	}
}

// touchTeam has a team balanced again. It does nothing for nil.
func (b *Book) touchTeam(t *team) {
	if t != nil {
		b.changedTeams.Insert(t)
	}
}
