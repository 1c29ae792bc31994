package gang

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// Ref names a group. A gang is named by the group at its root.
type Ref struct {
	Kind, Namespace, Name string
}

// KindPod is the kind of a reference to one pod, where that acts by itself.
const KindPod = "Pod"

// PodRef names a pod that acts by itself.
func PodRef(pod *corev1.Pod) Ref { return Ref{KindPod, pod.Namespace, pod.Name} }

func (r Ref) String() string { return r.Kind + " " + r.Namespace + "/" + r.Name }

// Compare orders references by their fields.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Namespace, other.Namespace), cmp.Compare(r.Name, other.Name), cmp.Compare(r.Kind, other.Kind))
}

// Spec is one group in a gang's tree. A leaf has members, and any other group has children.
type Spec struct {
	Ref
	// UID is empty for a group that members name and that does not exist.
	UID     types.UID
	Created time.Time
	// MinMember is at least 1 for a leaf, and 0 otherwise.
	MinMember    int
	MinResources corev1.ResourceList
	// FirstRank is the rank of the first member. SurplusStep, if over 1, is how many consecutive ranks start together beyond the minimum.
	FirstRank, SurplusStep int
	// Life says how MinMember follows the workload. SurplusWaits is set if no more than that many members may run.
	Life         Life
	SurplusWaits bool
	// Placeholder, unless nil, is what a member that does not exist yet will ask for.
	Placeholder *Placeholder
	Topology    Topology
	Children    []*Spec
}

// Leaves returns the groups under s that have members, in order.
func (s *Spec) Leaves() (leaves []*Spec) {
	if s.MinMember > 0 {
		return []*Spec{s}
	}
	for _, child := range s.Children {
		leaves = append(leaves, child.Leaves()...)
	}
	return leaves
}

// Topology holds the node labels by which all members under a group must, or should, be close.
type Topology struct {
	Required, Preferred string
	Segments            Segments
}

// Segments says that each Size consecutive ranks must share a domain of the label Required. Its zero value asks for nothing.
type Segments struct {
	Size     int
	Required string
}

// Policy is a gang's settings, with every field decided.
type Policy struct {
	Mode             schedulingv1alpha1.Mode
	MemberLossPolicy schedulingv1alpha1.MemberLossPolicy
	// Timeout is how long a NonStrict gang gathers, and how long unused minResources are held.
	Timeout time.Duration
	// ReserveAfter is negative for never.
	ReserveAfter time.Duration
	Repair       time.Duration
	// ExpectedRun is how long the gang has promised that a run takes. It is 0 if the gang has not said.
	ExpectedRun time.Duration
	// ExpectedEnd is when the gang has promised to have ended, whenever it starts. It is zero if the gang has not said.
	ExpectedEnd time.Time
}

// Definition is what the API objects say about a gang. It never changes.
type Definition struct {
	Root   *Spec
	Policy Policy
	// Obstacle says why the gang cannot start whatever its members do. It is zero if nothing does.
	Obstacle Diagnosis
	// FollowsWorkload is set if the groups shrink and go with their workload. Any other member that is deleted will be replaced.
	FollowsWorkload bool
	// Independent is set if no member needs another, as in a sweep. Each is then evicted by itself.
	Independent bool
	// Lineage, unless empty, is shared by the gangs of a namespace that take each other's place, as the clusters of a RayJob do.
	Lineage string
	// PromotedAt, unless zero, is when an administrator gave it the first turn of its priority.
	PromotedAt time.Time
}

// Change says that the gang of that name has a new definition, or with nil that there is no such gang.
type Change struct {
	Gang       Ref
	Definition *Definition
}

// Gang is a definition together with its members.
type Gang struct {
	*Definition
	// Groups are the leaves of the tree.
	Groups []Group
}

// Group is a leaf of a gang's tree, with its members.
type Group struct {
	*Spec
	Members *Members
}

// New joins a definition with the members of each of its leaves.
func New(definition *Definition, membersOf func(Ref) *Members) Gang {
	g := Gang{Definition: definition}
	for _, leaf := range definition.Root.Leaves() {
		g.Groups = append(g.Groups, Group{leaf, membersOf(leaf.Ref)})
	}
	return g
}

// group returns one of the gang's groups.
func (g Gang) group(ref Ref) Group {
	return g.Groups[slices.IndexFunc(g.Groups, func(group Group) bool { return group.Ref == ref })]
}

// Count returns the number of members of the current run that are in the given state.
func (g Gang) Count(state PodState) (n int) {
	for _, group := range g.Groups {
		n += group.Members.Count(state)
	}
	return n
}

// Running reports whether some member is on a node.
func (g Gang) Running() bool { return g.Count(Bound) > 0 }
