package gang

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// MaxMembers is the largest sum of minMember that one gang may have.
const MaxMembers = 100_000

// Quorum says whether a gang has the members that it needs.
type Quorum struct {
	// Diagnosis is zero if the quorum is met.
	Diagnosis
	// Groups has an entry for each of the gang's Groups.
	Groups []GroupQuorum
	// Continues is set if the members to place would join the current run, and not begin a new one.
	Continues bool
	// Step says what they are placed for. Only [Gang.Next] sets it.
	Step Step

	// controllers, unless nil, limits the quorum to their pods, and admits to those that it is true of.
	controllers sets.Set[types.UID]
	admits      func(*Member) bool
	// mixed is set if members of two revisions keep it from being met.
	mixed bool
}

// GroupQuorum is one group's share of a quorum.
type GroupQuorum struct {
	// Need is how many more members need a node.
	Need int
	// Missing is how many of those do not exist or cannot be placed.
	Missing int
	// Expected is how many do not exist and are not missed, because a placeholder stands for them.
	Expected int
}

// Present returns how many of the members that the group needs exist and wait.
func (q GroupQuorum) Present() int { return q.Need - q.Missing - q.Expected }

// Met reports whether the gang may be placed, or already is.
func (q Quorum) Met() bool { return q.Reason == "" }

// Need returns how many more members need a node. It is 0 for a gang that is whole.
func (q Quorum) Need() int { return q.sum(func(g GroupQuorum) int { return g.Need }) }

// Present returns how many of those exist and wait.
func (q Quorum) Present() int { return q.sum(GroupQuorum.Present) }

// Expected returns how many of those a placeholder stands for.
func (q Quorum) Expected() int { return q.sum(func(g GroupQuorum) int { return g.Expected }) }

func (q Quorum) sum(of func(GroupQuorum) int) (n int) {
	for _, group := range q.Groups {
		n += of(group)
	}
	return n
}

// Admits reports whether m may be placed under this quorum.
func (q Quorum) Admits(m *Member) bool {
	controllerAdmitted := q.controllers == nil || q.controllers.Has(m.Controller)
	if m.State != Pending || !controllerAdmitted {
		return false
	}
	return q.admits == nil || q.admits(m)
}

// Quorum counts the gang's members. Those that have succeeded count while the gang runs, and for
// retries. Any other pending members have to make up the whole minimum, and begin a new run. A service that
// has stopped starts again with the minimum that it has reached, and grows afterwards.
func (g Gang) Quorum() Quorum {
	if g.Running() {
		return g.count(Quorum{Continues: true})
	}
	// The check for pending members keeps the clean-up of a finished gang from walking its controllers for each pod.
	if g.Count(Pending) > 0 {
		if controllers := g.retryControllers(); g.countPendingOf(controllers) > 0 {
			if retry := g.count(Quorum{Continues: true, controllers: controllers}); retry.Met() {
				return retry
			}
		}
	}
	return g.count(Quorum{})
}

// retryControllers returns the controllers whose new pods continue the current run.
func (g Gang) retryControllers() sets.Set[types.UID] {
	if g.Count(Succeeded) == 0 {
		return nil
	}
	controllers := sets.New[types.UID]()
	for _, group := range g.Groups {
		for controller := range group.Members.endedBy {
			controllers.Insert(controller)
		}
	}
	return controllers
}

func (g Gang) countPendingOf(controllers sets.Set[types.UID]) (n int) {
	for _, group := range g.Groups {
		n += group.Members.countPendingOf(controllers)
	}
	return n
}

func (ms *Members) countPendingOf(controllers sets.Set[types.UID]) (n int) {
	for controller := range controllers {
		n += ms.pendingBy[controller]
	}
	return n
}

// count fills in q, of which Continues, Step and controllers are set.
func (g Gang) count(q Quorum) Quorum {
	q.Diagnosis = g.Obstacle
	q.Groups = make([]GroupQuorum, len(g.Groups))
	size := 0
	for _, group := range g.Groups {
		size += q.minimumOf(group)
	}
	if size > MaxMembers && q.Met() {
		q.Diagnosis = Diagnosis{schedulingv1alpha1.ReasonUnschedulable,
			fmt.Sprintf("minMember adds up to %d; a gang may have at most %d", size, MaxMembers)}
	}
	if q.Met() && g.mixesRevisions() {
		q.mixed = true
		q.Diagnosis = Diagnosis{schedulingv1alpha1.ReasonWaitingForMembers, "members from before a restart or an update have yet to be deleted"}
	}
	hasMember := g.Count(Pending)+g.Count(Bound) > 0
	for i, group := range g.Groups {
		need := q.minimumOf(group)
		pending := group.Members.Count(Pending)
		if q.Continues {
			need = max(need-group.Started(), 0)
		}
		if q.controllers != nil {
			pending = group.Members.countPendingOf(q.controllers)
		}
		absent := max(need-pending, 0)
		if group.Placeholder != nil && hasMember {
			q.Groups[i] = GroupQuorum{Need: need, Expected: absent}
			continue
		}
		q.Groups[i] = GroupQuorum{Need: need, Missing: absent}
		if absent > 0 && q.Met() {
			q.Diagnosis = group.shortage(absent, q.minimumOf(group))
		}
	}
	return q
}

func (g Gang) mixesRevisions() bool {
	var first string
	for _, group := range g.Groups {
		for revision := range group.Members.revisions {
			if first != "" && revision != first {
				return true
			}
			first = revision
		}
	}
	return false
}

// SeenFrom returns the diagnosis of a quorum that is not met, as one group sees it. share is that group's.
func (q Quorum) SeenFrom(group Group, share GroupQuorum) Diagnosis {
	switch {
	case q.mixed, q.Reason != schedulingv1alpha1.ReasonWaitingForMembers:
		return q.Diagnosis
	case share.Missing > 0:
		return group.shortage(share.Missing, q.minimumOf(group))
	}
	return Diagnosis{schedulingv1alpha1.ReasonWaitingForGangGroup, q.Message}
}

// minimumOf returns the number of members that the quorum has asked of a group.
func (q Quorum) minimumOf(group Group) int {
	if group.Members.reached.wasWhole && q.Step != Repair {
		return group.MinMember
	}
	return group.Minimum()
}

func (g Group) shortage(missing, minimum int) Diagnosis {
	message := fmt.Sprintf("%s %s has %d of %s", g.Kind, g.Name, minimum-missing, Counted(minimum, "member"))
	if n := g.Members.Count(Gated); n > 0 {
		message += fmt.Sprintf("; %d more behind scheduling gates", n)
	}
	if n := g.Members.Count(Foreign); n == 1 {
		message += "; 1 more names another scheduler"
	} else if n > 1 {
		message += fmt.Sprintf("; %d more name another scheduler", n)
	}
	return Diagnosis{schedulingv1alpha1.ReasonWaitingForMembers, message}
}
