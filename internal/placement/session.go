package placement

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// session is the work on one request. Each change that it makes to the snapshot is journalled,
// so that a trial can be taken back. A node is known by its index in nodes.
type session struct {
	*Planner
	ctx     context.Context
	request *gang.Request
	// parts are the request's. If it is for surplus members, they stand in Needed, and partial is set:
	// placing some of them is a success.
	parts   []gang.Part
	partial bool
	need    int

	nodes    []fwk.NodeInfo
	all      []int
	indexes  map[string]int
	shapes   map[gang.Shape]*shape
	standIns StandIns

	undo  []func()
	slots []gang.Slot
	// assumed counts, by node, the pods that were added without a change of the node's generation.
	assumed map[string]int
	// copied is set while the snapshot is a copy, from which pods can be removed too.
	copied bool
	// effort counts the members placed, over all trials.
	effort int

	// blockers are the plugins that turned a member away, and refused are those members.
	blockers sets.Set[string]
	refused  []*corev1.Pod
	// refusal is the latest, and closest the failed trial that got furthest.
	refusal refusal
	closest shortfall
	// err is the first failure of a plugin. Nothing is placed after it.
	err error
}

func (p *Planner) newSession(ctx context.Context, request *gang.Request) *session {
	s := &session{
		Planner: p, ctx: ctx, request: request, parts: request.Parts, need: request.Need(),
		shapes: map[gang.Shape]*shape{}, standIns: StandIns{},
		assumed: map[string]int{}, blockers: sets.New[string](),
	}
	if s.partial = s.need == 0; s.partial {
		s.parts = slices.Clone(s.parts)
		for i := range s.parts {
			s.parts[i].Needed, s.parts[i].Spare = s.parts[i].Spare, nil
			s.need += len(s.parts[i].Needed)
		}
	}
	s.nodes, s.err = p.snapshot.List()
	s.all = make([]int, len(s.nodes))
	for i := range s.all {
		s.all[i] = i
	}
	return s
}

func (s *session) fail(err error) { s.err = cmp.Or(s.err, err) }

// passes is true for success. It records a plugin's error, or else which plugin refused.
func (s *session) passes(status *fwk.Status) bool {
	switch {
	case status.IsSuccess():
		return true
	case !status.IsRejected():
		s.fail(status.AsError())
	case status.Plugin() != "":
		s.blockers.Insert(status.Plugin())
	}
	return false
}

func (s *session) index(name string) (int, bool) {
	if s.indexes == nil {
		s.indexes = make(map[string]int, len(s.nodes))
		for i, node := range s.nodes {
			s.indexes[node.Node().Name] = i
		}
	}
	i, ok := s.indexes[name]
	return i, ok
}

func (s *session) hasAssumed(node fwk.NodeInfo) bool {
	return len(s.assumed) > 0 && s.assumed[node.Node().Name] > 0
}

func (s *session) checkpoint() int { return len(s.undo) }

func (s *session) rollback(checkpoint int) {
	for _, undo := range slices.Backward(s.undo[checkpoint:]) {
		undo()
	}
	s.undo = s.undo[:checkpoint]
}

// copySnapshot makes removing pods possible, at the cost of copying every node.
func (s *session) copySnapshot() {
	if err := s.snapshot.StartMutations(); err != nil {
		s.fail(fmt.Errorf("copy the snapshot: %w", err))
		return
	}
	original := s.nodes
	s.nodes, _ = s.snapshot.List()
	s.copied = true
	s.undo = append(s.undo, func() {
		s.fail(s.snapshot.EndMutations())
		s.nodes, s.copied = original, false
	})
}

// add puts a pod on the node that it names.
func (s *session) add(info *framework.PodInfo) {
	pod := info.Pod
	logger, node := klog.FromContext(s.ctx), pod.Spec.NodeName
	if s.copied {
		s.fail(s.snapshot.AddPod(info, node))
		s.undo = append(s.undo, func() { s.fail(s.snapshot.RemovePod(logger, pod, node)) })
		return
	}
	s.fail(s.snapshot.AssumePod(info))
	s.assumed[node]++
	s.undo = append(s.undo, func() {
		s.fail(s.snapshot.ForgetPod(logger, pod))
		if s.assumed[node]--; s.assumed[node] == 0 {
			delete(s.assumed, node)
		}
	})
}

// remove takes a pod off its node in the copied snapshot.
func (s *session) remove(info fwk.PodInfo) {
	node := info.GetPod().Spec.NodeName
	s.fail(s.snapshot.RemovePod(klog.FromContext(s.ctx), info.GetPod(), node))
	s.undo = append(s.undo, func() { s.fail(s.snapshot.AddPod(info, node)) })
}

// assumeHolds fills the room that is held for others, so that every plugin sees it taken.
func (s *session) assumeHolds() {
	for i, hold := range s.request.Others {
		if node, err := s.snapshot.Get(hold.Node()); err == nil && !Hosts(node, hold.Pod) {
			// One member can be behind two holds, and the snapshot knows pods by UID.
			standIn := *hold.Pod
			standIn.UID += types.UID("/" + strconv.Itoa(i))
			hold.Pod = &standIn
			s.add(s.standIns.Of(hold))
		}
	}
}

// take gives member the node.
func (s *session) take(member gang.Candidate, node string, free bool) {
	// The copy keeps the shape's parsed affinity and summed requests, which are dear to work out.
	info := *s.shape(member).info
	info.Pod = gang.StandIn(member.Pod, node)
	s.add(&info)
	s.effort++
	s.slots = append(s.slots, gang.Slot{Candidate: member, Node: node, Free: free})
	s.undo = append(s.undo, func() { s.slots = s.slots[:len(s.slots)-1] })
}
