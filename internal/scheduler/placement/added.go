package placement

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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
	if len(nodes) == 0 || slices.ContainsFunc(request.Root.Leaves(), func(leaf *plan.Part) bool { return p.lacksObjects(t, leaf) }) {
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

// lacksObjects reports whether a group waits for something that no node brings, such as a claim. Its first member and its first placeholder speak for it.
func (p *Planner) lacksObjects(t *trial.Trial, leaf *plan.Part) bool {
	speakers := slices.Clip(leaf.Members[:min(len(leaf.Members), 1)])
	if leaf.Placeholders.Obstacle != "" {
		return true
	}
	if leaf.Placeholders.Count > 0 {
		for first := range leaf.Placeholders.Each {
			speakers = append(speakers, first)
			break
		}
	}
	return slices.ContainsFunc(speakers, func(member plan.Candidate) bool {
		pod := member.Pod
		isMissing := func(v corev1.Volume) bool {
			claim := v.PersistentVolumeClaim
			return claim != nil && !p.cluster.NewClaims.Exists(types.NamespacedName{Namespace: pod.Namespace, Name: claim.ClaimName})
		}
		lacksDevices := len(pod.Spec.ResourceClaims) > 0 && !t.Cluster.ProfileOf(pod).PreEnqueue(t.Ctx, pod).IsSuccess()
		return lacksDevices || slices.ContainsFunc(pod.Spec.Volumes, isMissing)
	})
}

// addedNodes returns the nodes that are new, and whose room the request may hold.
func addedNodes(t *trial.Trial, request *plan.Request) []int {
	after := gang.Latest(request.AddedAfter, request.Now.Add(-hold.NewNodeAge))
	required := request.Root.RequiredLabels()
	return slices.DeleteFunc(t.AllNodes(), func(node int) bool {
		lacksLabel := func(key string) bool { return !metav1.HasLabel(t.Nodes[node].Node().ObjectMeta, key) }
		return !createdAt(t, node).After(after) || slices.ContainsFunc(required, lacksLabel)
	})
}

func createdAt(t *trial.Trial, node int) time.Time {
	return t.Nodes[node].Node().CreationTimestamp.Time
}

// withMembersFor makes members of no more placeholders than nodes could take, and leaves out the substitutes.
// It leaves out the topology too, since nothing says yet in which domain the nodes will be enough.
func withMembersFor(t *trial.Trial, root *plan.Part, nodes []int) *plan.Part {
	podsLeft := 0
	for _, node := range nodes {
		podsLeft += t.Nodes[node].GetAllocatable().GetAllowedPodNumber()
	}
	some := root.Map(func(leaf *plan.Part) {
		leaf.Topology = gang.Topology{}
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
	some.Topology = gang.Topology{}
	return some
}
