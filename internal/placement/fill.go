package placement

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// filling is the method that uses free room only.
type filling struct{ *session }

func (f filling) capacity(sh *shape, nodes []int) []int {
	rows := f.rows(sh, nodes)
	capacity := make([]int, len(nodes))
	for n, i := range nodes {
		switch {
		case !rows[i].status.IsSuccess():
		case f.hasAssumed(f.nodes[i]):
			capacity[n] = sh.copies(f.nodes[i], nil)
		default:
			// The filters may ignore a resource, and then know better.
			capacity[n] = max(rows[i].room, 1)
		}
	}
	return capacity
}

// place follows the profile's scores. Those tend to spread, which can strand a gang of mixed
// shapes on a cluster that would hold it, so such a gang gets a second try, packed tightly.
func (f filling) place(parts []gang.Part, nodes []int) bool {
	batches := hardestFirst(f, f.batches(parts), nodes)
	start, before := f.checkpoint(), len(f.slots)
	rest := f.claimHeld(batches, nodes)
	if f.partial && len(f.slots) > before || f.sweep(parts, rest, f.picker(nodes, false)) {
		return true
	}
	f.rollback(start)
	return len(batches) > 1 && f.sweep(parts, batches, f.picker(nodes, true)) || f.huddle(parts, batches, nodes)
}

// huddle tries members with an affinity for each other in each domain that has room for them all.
// Left to itself, the first of them picks a domain without regard to the others.
func (f filling) huddle(parts []gang.Part, batches []*batch, nodes []int) bool {
	i := slices.IndexFunc(batches, func(b *batch) bool { return b.huddlesBy != "" })
	return i >= 0 && slices.ContainsFunc(f.survey(f, batches[i].huddlesBy, parts, nodes).fitting(), func(d *domain) bool {
		return f.sweep(parts, batches, f.picker(d.nodes, false))
	})
}

// scored is a node in a shape's ranking.
type scored struct {
	node  int
	score int64
}

// picker takes the fast path where it can: nodes are ranked once for a shape, and a member takes
// the best that passes the filters. Only that node is then scored again.
func (f filling) picker(nodes []int, pack bool) picker {
	rankings := map[*shape]*ranking[scored]{}
	return func(sh *shape, member gang.Candidate, _ int) bool {
		c := f.rankedCycle(sh, member)
		if c == nil {
			return f.exact(member, nodes, true)
		}
		if rankings[sh] == nil {
			rankings[sh] = f.rank(sh, nodes, pack)
		}
		for r := rankings[sh]; r.Len() > 0 && f.err == nil; r.dropBest() {
			if i := r.best().node; f.tryCycle(c, member, i, true) {
				r.replaceBest(scored{i, f.score(sh, i, pack)})
				return true
			}
			// What turned this member away may not apply to the next, so the ranking has lost a node.
			sh.lossy = sh.lossy || !c.local
		}
		if c.local && !sh.lossy {
			f.refuseLocal(sh, c, nodes)
			return false
		}
		delete(rankings, sh)
		return f.exact(member, nodes, true)
	}
}

// anonymous reports whether nothing tells the pods of a shape apart, so that one cycle serves them
// all. Some pod's anti-affinity might single one out by its labels.
func (s *session) anonymous(sh *shape) bool {
	repellers, _ := s.snapshot.HavePodsWithRequiredAntiAffinityList()
	return sh.local && sh.stock && len(repellers) == 0
}

// rankedCycle returns member's cycle if it can take its node from the shape's ranking.
func (s *session) rankedCycle(sh *shape, member gang.Candidate) *cycle {
	if !sh.ranked || sh.admit(s.ctx, member.Pod) != nil {
		return nil
	}
	if s.anonymous(sh) {
		return sh.cycle
	}
	if c := sh.begin(s.ctx, member.Pod); c.ranked {
		return c
	}
	return nil
}

func (s *session) rank(sh *shape, nodes []int, pack bool) *ranking[scored] {
	rows := s.rows(sh, nodes)
	s.normalise(sh)
	items := make([]scored, 0, len(nodes))
	for _, i := range nodes {
		switch {
		case !rows[i].status.IsSuccess():
		case pack || s.hasAssumed(s.nodes[i]):
			items = append(items, scored{i, s.score(sh, i, pack)})
		default:
			items = append(items, scored{i, rows[i].fixed + rows[i].load})
		}
	}
	return newRanking(items, func(a, b scored) bool { return a.score > b.score || a.score == b.score && a.node < b.node })
}

// score rates a node as it is now.
func (s *session) score(sh *shape, i int, pack bool) int64 {
	if pack {
		return -int64(sh.copies(s.nodes[i], nil))
	}
	raw, status := sh.RunRawScorePlugins(s.ctx, sh.state, sh.pod, s.nodes[i])
	s.passes(status)
	return sh.table.rows[i].fixed + sh.load(raw)
}

// tryNode places member on one given node.
func (s *session) tryNode(sh *shape, member gang.Candidate, i int, free bool) bool {
	if c := s.rankedCycle(sh, member); c != nil {
		return s.tryCycle(c, member, i, free)
	}
	return s.exact(member, []int{i}, free)
}

func (s *session) tryCycle(c *cycle, member gang.Candidate, i int, free bool) bool {
	node := s.nodes[i]
	if !s.passes(c.RunFilterPluginsWithNominatedPods(s.ctx, c.state, c.pod, node)) ||
		!c.local && !s.reserve(c.profile, c.state, member.Pod, node.Node().Name) {
		return false
	}
	s.take(member, node.Node().Name, free)
	return true
}

// reserve takes pod's volumes and devices, so that the next member cannot plan on them.
func (s *session) reserve(fw *profile, state fwk.CycleState, pod *corev1.Pod, node string) bool {
	start, standIn := s.checkpoint(), gang.StandIn(pod, node)
	s.undo = append(s.undo, func() { fw.RunReservePluginsUnreserve(s.ctx, state, standIn, node) })
	status := fw.RunReservePluginsReserve(s.ctx, state, standIn, node)
	if !s.passes(status) {
		s.refusal = refusal{pod: pod, reason: status.Message()}
		s.rollback(start)
	}
	return status.IsSuccess()
}

// exact places member as kube-scheduler would, extenders included.
func (s *session) exact(member gang.Candidate, nodes []int, free bool) bool {
	fw, state := s.profiles[member.Pod.Spec.SchedulerName], framework.NewCycleState()
	if status := fw.admit(s.ctx, member.Pod); !s.passes(status) {
		s.refusal = refusal{pod: member.Pod, reason: status.Message()}
		return false
	}
	// A nominated node would be tried first, wherever it is.
	pod := *member.Pod
	pod.Status.NominatedNodeName = ""
	s.restrict(nodes)
	result, err := s.schedulePod(s.ctx, fw.Framework, state, &framework.QueuedPodInfo{PodInfo: &framework.PodInfo{Pod: &pod}})
	s.snapshot.ForgetPlacement()
	if fitError, ok := errors.AsType[*framework.FitError](err); ok {
		s.refuseExact(member.Pod, state, fitError)
		return false
	} else if err != nil {
		if s.refusal = (refusal{pod: member.Pod, reason: noNodes}); !errors.Is(err, scheduler.ErrNoNodesAvailable) {
			s.fail(err)
		}
		return false
	}
	if !s.reserve(fw, state, member.Pod, result.SuggestedHost) {
		return false
	}
	s.take(member, result.SuggestedHost, free)
	return true
}

// restrict hides all other nodes from schedulePod, until the snapshot's ForgetPlacement.
func (s *session) restrict(nodes []int) {
	if len(nodes) == len(s.nodes) {
		return
	}
	placement := &fwk.Placement{Nodes: make([]fwk.NodeInfo, len(nodes))}
	for n, i := range nodes {
		placement.Nodes[n] = s.nodes[i]
	}
	s.fail(s.snapshot.AssumePlacement(placement))
}
