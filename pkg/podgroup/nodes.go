package podgroup

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// storedNode is how the informer stores a node.
type storedNode struct {
	meta metav1.ObjectMeta
	// outage says what is wrong with a node that is not ready, as the end of a sentence about it. It is empty for any other.
	outage string
}

// GetObjectMeta lets the informer read the node's key and version.
func (n *storedNode) GetObjectMeta() metav1.Object { return &n.meta }

func storeNode(node *corev1.Node) *storedNode {
	stored := &storedNode{meta: metav1.ObjectMeta{Name: node.Name, UID: node.UID, ResourceVersion: node.ResourceVersion}}
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue {
			stored.outage = "is not ready" + inParentheses(c.Reason)
		}
	}
	return stored
}

func inParentheses(reason string) string {
	if reason == "" {
		return ""
	}
	return " (" + reason + ")"
}

// nodeDeleted is the outage of a node that has gone from under its members. It lasts as long as they do.
const nodeDeleted = "has been deleted"

// nodeIndex knows which nodes cannot run pods, and which groups have members on each node.
// The pods of a dead node go on saying what its kubelet last wrote, so they cannot tell.
type nodeIndex struct {
	outages map[string]string
	// members counts the bound members, by node and group.
	members map[string]map[gang.Ref]int
}

func newNodeIndex() nodeIndex {
	return nodeIndex{outages: map[string]string{}, members: map[string]map[gang.Ref]int{}}
}

// setOutage takes "" for a node that is well. It returns the groups that have members there.
func (x nodeIndex) setOutage(node, outage string) []gang.Ref {
	x.outages[node] = outage
	x.prune(node)
	return slices.Collect(maps.Keys(x.members[node]))
}

// count counts a version of a member in or out. m may be nil.
func (x nodeIndex) count(m *gang.Member, delta int) {
	if m == nil || m.State != gang.Bound {
		return
	}
	if x.members[m.Node] == nil {
		x.members[m.Node] = map[gang.Ref]int{}
	}
	groups := x.members[m.Node]
	groups[m.Group] += delta
	if groups[m.Group] == 0 {
		delete(groups, m.Group)
	}
	x.prune(m.Node)
}

func (x nodeIndex) prune(node string) {
	empty := len(x.members[node]) == 0
	if empty {
		delete(x.members, node)
	}
	outage := x.outages[node]
	deletedAndEmpty := outage == nodeDeleted && empty
	if outage == "" || deletedAndEmpty {
		delete(x.outages, node)
	}
}

// outagesUnder returns a copy of the outages of the nodes that the members are on.
func (x nodeIndex) outagesUnder(members *gang.Members) map[string]string {
	if len(x.outages) == 0 {
		return nil
	}
	outages := map[string]string{}
	for m := range members.Current() {
		if outage, found := x.outages[m.Node]; found {
			outages[m.Node] = outage
		}
	}
	return outages
}
