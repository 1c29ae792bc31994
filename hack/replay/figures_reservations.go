package main

import "k8s.io/apimachinery/pkg/util/sets"

// idleOnNodes returns the GPU-hours for which a reservation's nodes were idle, from its announcement to its start.
func idleOnNodes(t trace, o outcome, r reservation) float64 {
	return idleBefore(t, o, r, len(r.nodes), r.nodes.Has)
}

// idleInCluster is the same for all nodes. Unlike idleOnNodes, it gains nothing from work that has only moved.
func idleInCluster(t trace, o outcome, r reservation) float64 {
	return idleBefore(t, o, r, t.nodes, func(string) bool { return true })
}

func idleBefore(t trace, o outcome, r reservation, nodes int, counts func(node string) bool) float64 {
	idle := float64(nodes*t.gpusPerNode) * float64(max(r.start-r.announced, 0))
	for _, s := range o.stays {
		if counts(s.node) {
			idle -= float64(t.jobs[s.job].gpus) * overlap(s.start, s.end, float64(r.announced), float64(r.start))
		}
	}
	return idle / float64(hour)
}

// inTheWay counts the jobs of others that are on a reservation's nodes at its start, by whether they started before its announcement.
func inTheWay(t trace, o outcome, r reservation) (earlier, later int) {
	jobs := sets.New[int]()
	for _, s := range o.stays {
		isThere := s.start <= r.start && s.end > r.start && r.nodes.Has(s.node)
		if !isThere || r.Namespaces.Has(t.jobs[s.job].namespace) || jobs.Has(s.job) {
			continue
		}
		jobs.Insert(s.job)
		if s.start < r.announced {
			earlier++
		} else {
			later++
		}
	}
	return earlier, later
}
