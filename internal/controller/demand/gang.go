// Package demand shows node autoscalers the members that a gang's placeholders stand for.
//
// Cluster Autoscaler and Karpenter add nodes for pods that are Unschedulable, and keep the nodes that such pods would fit on.
// So each member that does not exist yet gets a demand pod: it asks for the member's room, says that it is Unschedulable,
// and names a scheduler that does not exist. Demand pods are in Lockstep's own namespace. In the tenant's, they would take
// the quota that the members need, and the controller would need the right to create pods everywhere.
package demand

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// Stage says how far a gang has got.
type Stage uint8

const (
	// Undecided is a gang that the scheduler is about to try, or to start. It keeps its demand pods, and gets no more.
	Undecided Stage = iota
	// LacksRoom is a gang that waits for room.
	LacksRoom
	// Started is a gang that runs, and has room for the members that it awaits. Their nodes may be empty until they come.
	Started
)

// Gang is a gang that awaits members.
type Gang struct {
	Root  *gang.Spec
	Stage Stage
	// Until, unless zero, is when the gang stops asking for room.
	Until  time.Time
	Groups []Group
}

// Group is one PodGroup of a [Gang].
type Group struct {
	*gang.Spec
	// Placed, Pending and Expected divide the minimum into the members that have a node, wait for one, and do not exist.
	Placed, Pending, Expected int
	// Sample is a member of the group. It is zero if there is none.
	Sample Member
}

// Member identifies a pod of the gang's namespace.
type Member struct {
	Name string
	UID  types.UID
}

func (g *Gang) equal(other *Gang) bool {
	if g == nil || other == nil {
		return g == other
	}
	return g.Root == other.Root && g.Stage == other.Stage && g.Until.Equal(other.Until) && slices.Equal(g.Groups, other.Groups)
}
