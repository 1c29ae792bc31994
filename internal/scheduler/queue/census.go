package queue

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// Census is the devices of the whole cluster at one moment, and who has, holds and wants them. It is plain data, which later
// changes to the queue do not reach. Only Windows are in any order.
type Census struct {
	// Version is that of [Queue.CensusVersion].
	Version uint64
	Nodes   []*NodeDevices
	Uses    []*Use
	Holds   []HeldRoom
	// Surplus has what the gangs that run, and are in no line, wait for beyond their minimum.
	Surplus []share.Amounts
	Line    []InLine
	Ranking order.Ranking
	// Windows are all reservations, the first to start first.
	Windows []calendar.Window
}

// NodeDevices is what one node has.
type NodeDevices struct {
	Name string
	// Capacity includes the devices that are unhealthy, and lacks those of DRA.
	Capacity, Allocatable share.Amounts
	OutOfService          bool
}

// Use is the devices of one pod, or those of a ResourceClaim that are not among the requests of its pods.
type Use struct {
	UID     types.UID
	Node    string
	Amounts share.Amounts
	// Borrowed is set for room that is on loan, and Nominated for room that a plain pod has evicted for and has yet to get.
	Borrowed, Nominated bool
}

// HeldRoom is a hold, and what it is for under the names by which the nodes count that.
type HeldRoom struct {
	*hold.Hold
	Amounts share.Amounts
}

// InLine is a gang that lacks room, or a plain pod that has found none.
type InLine struct {
	UID     types.UID
	Key     order.Key
	Amounts share.Amounts
	// Aside is set if no room that comes free would let it start: it never fits, or its Team's ceiling keeps it waiting.
	Aside, IsPlainPod bool
}

// stock keeps the nodes and the uses for a census. It replaces an element that changes, so a census only copies pointers.
type stock struct {
	nodes map[string]*NodeDevices
	uses  map[types.UID]*Use
	// version counts the changes.
	version uint64
}

func newStock() *stock {
	return &stock{nodes: map[string]*NodeDevices{}, uses: map[types.UID]*Use{}}
}

// setNode records the named node as it is now, with nil if it is gone.
func (s *stock) setNode(name string, node *corev1.Node) {
	old := s.nodes[name]
	if node == nil {
		delete(s.nodes, name)
		s.version++
		return
	}
	n := &NodeDevices{name, share.AmountsOf(node.Status.Capacity), share.AmountsOf(node.Status.Allocatable), gang.IsOutOfService(node)}
	if old == nil || old.OutOfService != n.OutOfService || !slices.Equal(old.Capacity, n.Capacity) || !slices.Equal(old.Allocatable, n.Allocatable) {
		s.nodes[name] = n
		s.version++
	}
}

// setUse records the room that a pod or a claim has, with nil if it has none.
func (s *stock) setUse(uid types.UID, c *share.Charge) {
	old := s.uses[uid]
	if c == nil || !c.Amounts.HasDevices() {
		if old != nil {
			delete(s.uses, uid)
			s.version++
		}
		return
	}
	if old == nil || old.Node != c.Node || old.Borrowed != c.Borrowed || old.Nominated != c.Awaits || !slices.Equal(old.Amounts, c.Amounts) {
		s.uses[uid] = &Use{UID: uid, Node: c.Node, Amounts: c.Amounts, Borrowed: c.Borrowed, Nominated: c.Awaits}
		s.version++
	}
}

// awaitedBy sums up by node the devices of the pods that the holds of one gang wait for.
func (s *stock) awaitedBy(holds []*hold.Hold) map[string]share.Amounts {
	if len(holds) == 0 {
		return nil
	}
	byNode := map[string]share.Amounts{}
	for _, h := range holds {
		// The holds on one node share their list.
		if byNode[h.Node()] != nil {
			continue
		}
		for _, pod := range h.Awaited {
			if use := s.uses[pod]; use != nil {
				byNode[h.Node()] = byNode[h.Node()].Plus(use.Amounts, 1)
			}
		}
	}
	return byNode
}

// CensusVersion returns a number that changes when a census would. It takes constant time.
func (q *Queue) CensusVersion() uint64 {
	return q.stock.version + q.holds.ledger.Version() + q.line.version + q.Reservations.version + q.book.SumsVersion()
}

// Census describes the cluster as of the last tick. It copies, and leaves all sums and sorting to its reader.
func (q *Queue) Census() Census {
	return Census{
		Version: q.CensusVersion(),
		Nodes:   slices.AppendSeq(make([]*NodeDevices, 0, len(q.stock.nodes)), maps.Values(q.stock.nodes)),
		Uses:    slices.AppendSeq(make([]*Use, 0, len(q.stock.uses)), maps.Values(q.stock.uses)),
		Holds:   q.heldRoom(q.holds.ledger.All()),
		Line:    q.line.members(),
		Surplus: q.line.surplus(),
		Ranking: q.phases.ranking,
		Windows: q.Reservations.Windows(),
	}
}

func (q *Queue) heldRoom(holds []*hold.Hold) []HeldRoom {
	byShape := map[gang.Shape]share.Amounts{}
	room := make([]HeldRoom, len(holds))
	for i, h := range holds {
		amounts, known := byShape[h.Shape]
		if !known {
			amounts = q.book.RequestedBy(h.Pod)
			byShape[h.Shape] = amounts
		}
		room[i] = HeldRoom{h, amounts}
	}
	return room
}
