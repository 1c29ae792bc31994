package main

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// slots returns how many of the gang's waiting members surely fit. It takes each to be as large as the largest,
// so that any order of placement would succeed.
func (w *world) slots(g *gang) int64 {
	var largest int64
	for _, pod := range g.filter(waits) {
		largest = max(largest, request(pod))
	}
	if largest == 0 {
		return int64(len(g.pods))
	}
	var key string
	if topology, _ := g.spec(); topology != nil {
		key = topology.Required
	}
	byDomain := map[string]int64{}
	for name, free := range w.free(g, true) {
		if node := w.nodes[name]; !node.Spec.Unschedulable {
			byDomain[node.Labels[key]] += free / largest
		}
	}
	var most int64
	for domain, slots := range byDomain {
		elsewhere := func(pod *corev1.Pod) bool {
			node := w.nodes[pod.Spec.NodeName]
			return key != "" && (node == nil || node.Labels[key] != domain)
		}
		if !slices.ContainsFunc(g.filter(occupies), elsewhere) {
			most = max(most, slots)
		}
	}
	return most - w.heldSlots(g, largest)
}

// mightStart is false only if a complete gang surely does not fit. It takes each member to be as small as the smallest,
// and knows no topology, cordon or hold.
func (w *world) mightStart(job string) bool {
	g := w.gang(job)
	need, complete := g.need()
	if !complete || need == 0 {
		return true
	}
	var smallest, slots int64 = math.MaxInt64, 0
	for _, pod := range g.filter(waits) {
		smallest = min(smallest, request(pod))
	}
	for _, free := range w.free(g, false) {
		slots += free / max(smallest, 1)
	}
	return slots >= int64(need)
}

// free returns the unused GPUs on each node that g could use, if asked less those that are nominated to others.
func (w *world) free(g *gang, lessNominated bool) map[string]int64 {
	taken := map[string]int64{}
	for _, pod := range w.pods {
		switch {
		case occupies(pod):
			taken[pod.Spec.NodeName] += request(pod)
		case lessNominated && nominated(pod) && pod.Labels[jobLabel] != g.name:
			taken[pod.Status.NominatedNodeName] += request(pod)
		}
	}
	free := map[string]int64{}
	for name, node := range w.nodes {
		if node.Labels[poolLabel] == poolOf(g.pods[0]) {
			free[name] = max(gpusOf(node)-taken[name], 0)
		}
	}
	return free
}

// heldSlots returns how many slots of the given size the gangs ahead of g can keep from it at most.
// The API does not show where a gang gathers or ages.
func (w *world) heldSlots(g *gang, size int64) (held int64) {
	for _, other := range w.gangs {
		if other == g || !other.mayHoldAgainst(g) {
			continue
		}
		for _, pod := range other.filter(waits) {
			if !nominated(pod) && poolOf(pod) == poolOf(g.pods[0]) && priority(pod) >= priority(g.pods[0]) {
				held += (request(pod) + size - 1) / size
			}
		}
	}
	return held
}

// mayHoldAgainst is false if g surely holds no room, or is surely later in line than other.
func (g *gang) mayHoldAgainst(other *gang) bool {
	if g.agesUnseen() {
		own := g.pods[0]
		return slices.ContainsFunc(other.pods, func(pod *corev1.Pod) bool {
			return priority(own) > priority(pod) || !pod.CreationTimestamp.Before(&own.CreationTimestamp)
		})
	}
	position := other.root().position
	return g.holds() && (position == 0 || g.root().position <= position)
}

// without returns the world as it would be if some pods took no room.
func (w *world) without(leaves func(*corev1.Pod) bool) *world {
	return &world{nodes: w.nodes, gangs: w.gangs, pods: slices.DeleteFunc(slices.Clone(w.pods), func(pod *corev1.Pod) bool { return occupies(pod) && leaves(pod) })}
}
