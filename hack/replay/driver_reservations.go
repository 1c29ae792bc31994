package main

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
)

// reserveAll fills in the nodes of each of a trace's reservations, and has it created when it is announced.
func (d *driver) reserveAll(t trace) error {
	for i := range t.reservations {
		r := &t.reservations[i]
		r.nodes = sets.New[string]()
		for name, node := range d.nodes {
			if r.Selector.Matches(labels.Set(node.Labels)) {
				r.nodes.Insert(name)
			}
		}
		if len(r.nodes) == 0 {
			first := d.nodes[slices.Min(slices.Collect(maps.Keys(d.nodes)))]
			return fmt.Errorf("the NodeReservation %q selects none of the replay's nodes, the first of which has the labels %s", r.Name, labels.Set(first.Labels))
		}
		d.reserve(*r)
	}
	return nil
}

func (d *driver) reserve(r reservation) {
	d.agenda.add(r.announced, func() { d.queue.Reservations.Set(r.Name, r.Reservation, d.now.time()) })
	if r.end != never {
		d.lastChange = max(d.lastChange, r.end)
	}
}

// cordonAll does without the reservations that are for maintenance. A cordon cannot stand in for the others.
func (d *driver) cordonAll(t trace) {
	for _, r := range t.reservations {
		if !r.IsMaintenance() {
			d.reserve(r)
			continue
		}
		d.agenda.add(t.cordonTime(r), func() { d.addCordons(r.nodes, 1) })
		if r.end != never {
			d.agenda.add(r.end, func() { d.addCordons(r.nodes, -1) })
			d.lastChange = max(d.lastChange, r.end)
		}
	}
}

// addCordons changes the count of each node's cordons, and marks it as kubectl cordon does while it has any.
func (d *driver) addCordons(nodes sets.Set[string], change int) {
	for _, name := range sets.List(nodes) {
		d.cordons[name] += change
		old := d.nodes[name]
		node := old.DeepCopy()
		node.Spec.Unschedulable = d.cordons[name] > 0
		d.nodes[name] = node
		d.scheduler.Upstream().Cache.UpdateNode(d.logger, old, node)
		d.queue.Nodes.Set(name, node, d.now.time())
		d.observe(hints.ClusterEvent{Type: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.UpdateNodeTaint}, Old: old, New: node})
	}
}
