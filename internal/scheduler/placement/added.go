package placement

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/fit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/trial"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// holdAddedRoom has a gang that could otherwise only wait hold what is free on the nodes that were added for it.
// Unlike any other hold, this needs no room for all members to be in sight, since the other nodes are yet to come.
func (p *Planner) holdAddedRoom(t *trial.Trial, request *plan.Request, d *plan.Decision) {
	keepsItsHolds := d.Obstacle == plan.AwaitsVictims || d.Obstacle == plan.Outage
	onlyWaits := d.Action == plan.Wait && !keepsItsHolds && len(d.StaleClaims) == 0
	if request.AddedAfter.IsZero() || !request.BindsTogether() || !onlyWaits {
		return
	}
	nodes := addedNodes(t, request)
	cannotBeWhole := slices.ContainsFunc(request.Root.Leaves(), func(leaf *plan.Part) bool { return leaf.Placeholders.Obstacle != "" })
	if len(nodes) == 0 || cannotBeWhole {
		return
	}
	some := *request
	some.MinResources = nil
	// A search for any member would be content with the room that the gang holds already.
	some.Own = nil
	some.Root = withMembersFor(t, request.Root, nodes)
	if some.Root.Size() == 0 {
		return
	}
	p.shareNewVolumes(&some)
	some.Min = plan.AnyMember
	slots := fit.NewSearch(t, &some, p.tables).PlaceOn(nodes)
	// A node joins with taints, and gets its devices later. The plugins that refuse it hear when that changes.
	d.RefusedBy = sets.List(sets.New(d.RefusedBy...).Union(t.RefusedBy))
	if len(slots) == 0 {
		return
	}
	d.Action = plan.Hold
	d.OnAddedNodes = true
	d.Slots = slots
	for _, slot := range slots {
		node, _ := t.Index(slot.Node)
		d.RetryAt = gang.Earliest(d.RetryAt, createdAt(t, node).Add(hold.NewNodeAge))
	}
}

// addedNodes returns the nodes that are new, and whose room the request may hold.
func addedNodes(t *trial.Trial, request *plan.Request) []int {
	after := gang.Latest(request.AddedAfter, request.Now.Add(-hold.NewNodeAge))
	return slices.DeleteFunc(t.AllNodes(), func(node int) bool { return !createdAt(t, node).After(after) })
}

func createdAt(t *trial.Trial, node int) time.Time {
	return t.Nodes[node].Node().CreationTimestamp.Time
}

// withMembersFor makes members of no more placeholders than nodes could take, and leaves out the substitutes.
func withMembersFor(t *trial.Trial, root *plan.Part, nodes []int) *plan.Part {
	podsLeft := 0
	for _, node := range nodes {
		podsLeft += t.Nodes[node].GetAllocatable().GetAllowedPodNumber()
	}
	return root.Map(func(leaf *plan.Part) {
		placeholders := leaf.Placeholders
		leaf.Placeholders = plan.Placeholders{}
		leaf.Substitutes = nil
		// Room for a part of a step is of use too, since more nodes will come.
		leaf.SurplusStep = 0
		if placeholders.Count == 0 {
			return
		}
		leaf.Members = slices.Clip(leaf.Members)
		left := capacityOfEmptyNodes(t, placeholders.Sample)
		for member := range placeholders.Each {
			if left == 0 || podsLeft == 0 {
				return
			}
			leaf.Members = append(leaf.Members, member)
			left--
			podsLeft--
		}
	})
}
