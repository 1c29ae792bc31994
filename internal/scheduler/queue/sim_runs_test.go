package queue_test

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// The model's notion of a run, and what it expects a restart to keep.

// ownsPartOfRun reports whether a new pod of owner would be a retry.
func (w *world) ownsPartOfRun(g *modelGang, owner types.UID) bool {
	return owner != "" && w.has(g, (*seenPod).succeeded) &&
		w.has(g, func(p *seenPod) bool { return p.counts() && p.ended() && !p.earlier && p.owner == owner })
}

// start is called just before a member of group gets a node.
func (w *world) start(group int, owner types.UID) {
	g := w.gangOf[group]
	if d := w.demand(g); d.runs || w.ownsPartOfRun(g, owner) && (d.retries || !d.complete) {
		return
	}
	g.began = w.now.Truncate(time.Second)
	if w.has(g, (*seenPod).succeeded) {
		w.reached[reruns]++
	}
	for _, i := range g.groups {
		w.cleanedUp[i] = 0
		for _, p := range w.members(i, always) {
			p.earlier = p.counts() && p.ended()
		}
	}
}

// foresee follows the runs, just before the scheduler sees the next version of a pod.
func (w *world) foresee(was *seenPod, next *toyPod) {
	moved := was.group != next.group
	if was.group != none && was.succeeded() && (moved || next.gone || next.leaving || !next.completed()) {
		w.cleanedUp[was.group]++
	}
	// A member that changes groups leaves before it joins.
	if moved && was.group != none {
		w.leaveGroup(was, next)
	}
	if next.group == none || next.gone || next.node == none || !moved && (was.node != none || was.placed) {
		return
	}
	w.start(next.group, next.owner)
}

func (w *world) leaveGroup(was *seenPod, next *toyPod) {
	if was.occupies() {
		w.followLeaver(was)
	}
	w.byUID[next.uid()].group = none
	w.forgetEmptyGroups()
	w.observe()
}

// forgetEmptyGroups drops the cleaned-up members of a PodGroup of which nothing is left.
func (w *world) forgetEmptyGroups() {
	for i := range w.cleanedUp {
		if w.seen.podGroups[i] == nil && w.count(i, always) == 0 {
			w.cleanedUp[i] = 0
			w.hadMinimum[i] = 0
			w.wasWhole[i] = false
		}
	}
}

// restoreModel is for a scheduler that has just listed everything. No controller has stored a run for it.
func (w *world) restoreModel() {
	w.cleanedUp = [podGroups]int{}
	w.hadMinimum = [podGroups]int{}
	w.wasWhole = [podGroups]bool{}
	for _, g := range w.gangs {
		var began time.Time
		g.began = time.Time{}
		for _, p := range w.pods {
			if p.group != none && w.gangOf[p.group] == g && p.node != none && w.provesRunBegan(g, p.boundAt) {
				began = later(began, p.boundAt)
			}
		}
		report := w.api.statuses.reports[g.key]
		if report.UID != g.uid {
			delete(w.api.statuses.reports, g.key)
			report.Status = nil
		}
		for _, i := range g.groups {
			for _, p := range w.members(i, always) {
				p.earlier = p.counts() && p.ended() && p.boundAt.Before(began)
				if report.Status != nil && report.Status.BindRefusedAt != nil && p.waits() {
					p.refused = report.Status.BindRefusedAt.Time
				}
			}
		}
	}
	w.observe()
}

// restoreWaiting takes in what the last leader has stored about the gangs that wait.
func (w *world) restoreWaiting() {
	for _, g := range w.gangs {
		status := w.api.statuses.reports[g.key].Status
		if status != nil && len(status.Repairs) > 0 && !w.has(g, (*seenPod).occupies) {
			g.departures = append(g.departures, departure{at: w.now, cause: byHearsay, restarts: true})
		}
		if d := w.demand(g); d.runs && d.absent != [podGroups]int{} {
			g.awaitsSince = w.now
			g.inherited = true
		}
		if status != nil && !w.isIdle(g) {
			w.restorePast(g, status)
			w.restoreLoans(g, status.Loans)
		}
	}
}

// provesRunBegan reports whether the members that were bound before t must be of an earlier run than the rest.
func (w *world) provesRunBegan(g *modelGang, t time.Time) bool {
	before := func(p *seenPod) bool { return p.node != none && p.boundAt.Before(t) }
	stillMatters := func(p *seenPod) bool {
		return before(p) && (!p.ended() || p.leaving ||
			p.owner != "" && w.has(g, func(other *seenPod) bool { return other.node != none && !before(other) && other.owner == p.owner }))
	}
	return w.has(g, before) && !w.has(g, stillMatters) && !slices.ContainsFunc(g.groups, func(i int) bool {
		return w.count(i, before) > 0 && w.count(i, always)-w.count(i, before) < w.minMember(i)
	})
}
