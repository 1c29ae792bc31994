package placement

import (
	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// census is an upper bound on the members of one shape that the cluster has room for. Whatever else
// a gang asks for, it cannot start, hold or evict while it needs more than that.
//
// A node is counted again when room on it comes free. Room that is taken stays counted.
type census struct {
	probe
	// leaves is true of the pods whose room the gang could get, by eviction or by ageing.
	leaves func(*corev1.Pod) bool
	// holds are those of other gangs, by node. The end of one wakes the gang.
	holds map[string][]heldRoom
	room  map[string]int
	total int
}

type heldRoom struct {
	pod  *corev1.Pod
	info fwk.PodInfo
}

// takeCensus returns nil unless there is room for fewer than need members of sh.
func (s *session) takeCensus(sh *shape, p probe, turn *gang.Turn, need int) *census {
	c := &census{probe: p, holds: map[string][]heldRoom{}, room: map[string]int{}}
	ages, priority := turn.Reserve == gang.HoldAgeing, turn.Rank.Priority
	clears := ages || turn.MayPreempt
	// Where there is no pod of lower priority now, one may come.
	evicts := gang.MayPreempt(sh.pod) || turn.MayPreempt
	c.leaves = func(pod *corev1.Pod) bool {
		return evicts && gang.Priority(pod) < priority || ages && !permanent(pod) || clears && pod.DeletionTimestamp != nil
	}
	for _, hold := range turn.Others {
		c.holds[hold.Node()] = append(c.holds[hold.Node()], heldRoom{hold.Pod, s.standIns.Like(hold)})
	}
	for i, r := range s.rows(sh, s.all) {
		if r.status.Code() == fwk.UnschedulableAndUnresolvable || !clears && !r.status.IsSuccess() {
			continue
		}
		if c.count(s.nodes[i]); c.total >= need {
			return nil
		}
	}
	return c
}

// count brings a node's room up to date.
func (c *census) count(node fwk.NodeInfo) {
	var without, with []fwk.PodInfo
	for _, info := range node.GetPods() {
		if c.leaves(info.GetPod()) {
			without = append(without, info)
		}
	}
	name := node.Node().Name
	for _, hold := range c.holds[name] {
		if !Hosts(node, hold.pod) {
			with = append(with, hold.info)
		}
	}
	room := c.copies(node, without, with...)
	c.total += room - c.room[name]
	if c.room[name] = room; room == 0 {
		delete(c.room, name)
	}
}
