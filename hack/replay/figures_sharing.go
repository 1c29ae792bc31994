package main

import (
	"maps"
	"math"
	"slices"
)

// lightUsers returns the half of the users who ask for the least GPU time, and how many users there are.
// A namespace's jobs without a user count as one user's.
func lightUsers(t trace) (light map[owner]bool, all int) {
	asked := map[owner]float64{}
	for _, j := range t.jobs {
		asked[j.owner] += j.work()
	}
	median := slices.Sorted(maps.Values(asked))[(len(asked)-1)/2]
	light = map[owner]bool{}
	for user, work := range asked {
		if work <= median {
			light[user] = true
		}
	}
	return light, len(asked)
}

// meanOfUsers returns the mean of some users' mean waits, so that each counts the same however many jobs they have.
func meanOfUsers(t trace, o outcome, users map[owner]bool) float64 {
	byUser := map[owner]waits{}
	for i, j := range t.jobs {
		if users[j.owner] {
			byUser[j.owner] = append(byUser[j.owner], o.wait(t, i))
		}
	}
	var means waits
	for _, w := range byUser {
		means = append(means, w.mean())
	}
	slices.Sort(means)
	return means.mean()
}

// waitsOfTeam returns the waits of a team's jobs, or for nil of those in no Team.
func waitsOfTeam(t trace, o outcome, of *team) waits {
	teamOf := t.teams.byNamespace()
	return waitsWhere(t, o, func(i int) bool { return teamOf[t.jobs[i].namespace] == of })
}

// waitsWithinGuarantee returns the waits of the jobs for which their team's guarantee had room when they came,
// beside all that the team ran or had waiting.
func waitsWithinGuarantee(t trace, o outcome) waits {
	teamOf := t.teams.byNamespace()
	within := make([]bool, len(t.jobs))
	asked := map[*team]int{}
	again := timeline{jobs: t.jobs}
	for again.next() != never {
		ended, submitted := again.advance(again.next())
		for _, i := range ended {
			asked[teamOf[t.jobs[i].namespace]] -= t.jobs[i].size()
		}
		for _, i := range submitted {
			team := teamOf[t.jobs[i].namespace]
			asked[team] += t.jobs[i].size()
			within[i] = team != nil && asked[team] <= team.guaranteed()
			again.ends.add(o.runs[i].end, i)
		}
	}
	return waitsWhere(t, o, func(i int) bool { return within[i] })
}

// meanWaitAlone returns a team's mean wait under backfill, on the whole nodes that its guarantee comes to.
// It is NaN if one of its jobs would never fit those.
func meanWaitAlone(t trace, of *team) float64 {
	teamOf := t.teams.byNamespace()
	own := trace{cluster: cluster{nodes: min(of.guaranteed()/t.gpusPerNode, maxNodes), gpusPerNode: t.gpusPerNode}}
	for _, j := range t.jobs {
		if teamOf[j.namespace] != of {
			continue
		}
		if own.podsThatFit(j.gpus) < j.pods {
			return math.NaN()
		}
		own.jobs = append(own.jobs, j)
	}
	return waitsOf(own, playBackfill(own), 1, anySize).mean()
}
