package queue_test

// What operators, users, nodes and other schedulers do to whole gangs.

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

// someJob returns the running members of some gang.
func (w *world) someJob() []*toyPod {
	healthy := func(p *toyPod) bool { return p.group != none && p.runs() && !p.leaving }
	first, found := some(w, w.api.pods, healthy)
	return slices.DeleteFunc(slices.Clone(w.api.pods), func(p *toyPod) bool {
		return !found || !healthy(p) || w.gangOf[p.group] != w.gangOf[first.group]
	})
}

// dawdle lets the scheduler catch up, or not, between two steps of an operator.
func (w *world) dawdle() {
	if w.oneIn(2) {
		w.step((*world).seeAll)
		w.loop.TellReporter(w.now)
		w.now = w.now.Add(pick[time.Duration](w, 0, 0, 1, 20, 40) * time.Second)
		w.step((*world).tick)
	}
	if w.oneIn(3) {
		w.step((*world).takeAttempts)
	}
}

// stopJob ends one member in some way and deletes the others. Usually it then makes them all again.
func (w *world) stopJob() {
	members := w.someJob()
	for i, p := range members {
		switch how := w.rand.IntN(6); {
		case w.api.pod(p.id) == nil:
			continue
		case i > 0 && how > 0, how == 1:
			p.leaving = true
		case how == 2:
			p.leaving = true
			p.drained = true
		default:
			p.phase = corev1.PodFailed
			p.timedOut = how == 3
		}
		w.write(p)
		w.dawdle()
	}
	if w.oneIn(4) {
		return
	}
	for _, p := range members {
		p.gone = true
		w.write(p)
	}
	for _, p := range members {
		w.dawdle()
		w.create(p.successor())
	}
}

// failNode has the members on one node fail, as often as their replacements come back to it.
func (w *world) failNode() {
	node := w.rand.IntN(nodes)
	for range pick(w, 1, 2, 3) {
		for _, p := range slices.Clone(w.api.pods) {
			if p.group != none && p.runs() && !p.leaving && p.node == node {
				p.phase = corev1.PodFailed
				w.write(p)
				w.create(p.successor())
			}
		}
		w.step((*world).rest)
	}
}

// refill has another scheduler put pods into the room that preemptors have freed.
func (w *world) refill() {
	w.step((*world).rest)
	w.terminate()
	for node := range nodes {
		if len(w.holds(func(h *hold.Hold) bool { return h.Purpose == hold.Preemption && h.Node() == nodeNames[node] })) > 0 {
			w.createIfItFits(toyPod{group: none, node: node, size: pick(w, 1, 2), foreign: true})
		}
	}
}

// fillCluster binds plain pods, of another scheduler if foreign is set, until no room is left.
func (w *world) fillCluster(foreign bool) {
	for node, size := range w.api.capacity {
		for range size {
			w.createIfItFits(toyPod{group: none, node: node, size: 1, foreign: foreign})
		}
	}
}

// crowdOutReplacements starts a job, and fills the cluster once all its members but one have failed. Room then comes free for one.
func (w *world) crowdOutReplacements() {
	group := w.rand.IntN(podGroups)
	pg := w.nextPodGroup(group)
	pg.Spec.MinMember = 3
	pg.Spec.ReserveAfterSeconds = pick(w, nil, new(int32(-1)))
	w.api.podGroups[group] = pg
	w.logSpec(pg)
	for range pg.Spec.MinMember {
		w.create(toyPod{group: group, node: none, size: 1})
	}
	w.step((*world).rest)
	members := slices.DeleteFunc(slices.Clone(w.api.pods), func(p *toyPod) bool { return p.group != group || !p.runs() })
	for _, p := range members[min(len(members), 1):] {
		p.phase = corev1.PodFailed
		w.write(p)
		w.create(p.successor())
	}
	w.fillCluster(false)
	w.step((*world).rest)
	w.change(func(p *toyPod) bool { return p.group == none && p.runs() }, func(p *toyPod) { p.gone = true })
	w.step((*world).rest)
}

// breakTwoJobs starts two jobs. Each loses a member, whose room a service takes for good, and then they wait.
func (w *world) breakTwoJobs() {
	groups := w.rand.Perm(podGroups)[:2]
	for _, group := range groups {
		pg := w.nextPodGroup(group)
		pg.Spec.MinMember = 2
		w.api.podGroups[group] = pg
		w.logSpec(pg)
		for range pg.Spec.MinMember {
			w.create(toyPod{group: group, node: none, size: 1})
		}
	}
	w.step((*world).rest)
	for _, group := range groups {
		w.change(func(p *toyPod) bool { return p.group == group && p.runs() }, func(p *toyPod) { p.phase = corev1.PodFailed })
		w.create(toyPod{group: group, node: none, size: 1})
	}
	for node, size := range w.api.capacity {
		for range size {
			w.createIfItFits(toyPod{group: none, node: node, size: 1, owner: "web", service: true})
		}
	}
	for range pick(w, 2, 3) {
		w.step((*world).rest)
		w.loop.TellReporter(w.now)
		w.now = w.now.Add(pick(w, maxHold/2, maxHold))
		w.step((*world).tick)
	}
}

// startAhead starts a job with the first of its members. Then another comes, or the job shrinks, or others take its room for good.
func (w *world) startAhead() {
	group := w.rand.IntN(podGroups)
	pg := w.nextPodGroup(group)
	if w.oneIn(3) {
		pg.Spec.MinResources = w.amount(3)
	} else {
		pg.Spec.MinMember = 3
		pg.Spec.Placeholder = &schedulingv1alpha1.Placeholder{Resources: w.amount(1)}
	}
	w.api.podGroups[group] = pg
	w.logSpec(pg)
	member := toyPod{group: group, node: none, size: 1}
	w.create(member)
	w.step((*world).rest)
	w.loop.TellReporter(w.now)
	w.now = w.now.Add(time.Second)
	switch w.rand.IntN(3) {
	case 0:
		w.create(member)
	case 1:
		pg = pg.DeepCopy()
		pg.Generation++
		pg.Spec.MinMember = max(pg.Spec.MinMember-1, 1)
		w.api.podGroups[group] = pg
		w.logSpec(pg)
	default:
		w.fillCluster(true)
		w.step((*world).rest)
		w.loop.TellReporter(w.now)
		w.now = w.now.Add(maxHold)
		w.step((*world).tick)
	}
	w.step((*world).rest)
}

// deleteHeldNode deletes a node on which a gang keeps room.
func (w *world) deleteHeldNode() {
	kept := w.holds(func(h *hold.Hold) bool { return !byPlan(h) })
	if node, found := some(w, w.rand.Perm(nodes), func(node int) bool {
		return slices.ContainsFunc(kept, func(h *hold.Hold) bool { return h.Node() == nodeNames[node] })
	}); found {
		w.api.capacity[node] = 0
		w.logf("  API: nodes %v", w.api.capacity)
		w.step((*world).seeAll)
		w.step((*world).tick)
	}
}

// stickVictims has an urgent job come to a full cluster. No victim goes, however long the job waits.
func (w *world) stickVictims() {
	w.fillCluster(false)
	group := w.rand.IntN(podGroups)
	w.writePodGroup(group)
	for range max(w.api.podGroups[group].Spec.MinMember, 1) {
		w.create(toyPod{group: group, node: none, size: 1, priority: 2})
	}
	for range pick(w, 2, 3) {
		w.step((*world).rest)
		w.loop.TellReporter(w.now)
		w.now = w.now.Add(pick[time.Duration](w, 30, 60, 61, 90) * time.Second)
		w.step((*world).tick)
	}
}

// dodgeLoan has a gang that runs in borrowed room delete a PodGroup, or take a member out of it.
func (w *world) dodgeLoan() {
	p, found := some(w, w.pods, func(p *seenPod) bool { return p.group != none && p.occupies() && w.borrows(p) })
	switch {
	case !found:
	case w.oneIn(2):
		w.api.podGroups[p.group] = nil
	default:
		w.change(func(stored *toyPod) bool { return stored.id == p.id && stored.node != none }, func(stored *toyPod) { stored.group = none })
	}
}
