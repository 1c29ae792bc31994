package queue

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/multimap"
)

// registry holds the gangs, their groups and their members, and keeps the counts of members true.
type registry struct {
	profiles sets.Set[string]

	gangs   map[gang.Ref]*entry
	groups  map[gang.Ref]*group
	members map[types.UID]*member
	pods    podIndex
	// stranded holds the members that have no node any more, by its name.
	stranded multimap.Map[string, *member]
	// binding counts the members in that state.
	binding int
}

// group is a leaf of some gang's tree. It exists while its PodGroup or one of its members does.
type group struct {
	ref     gang.Ref
	entry   *entry
	members map[types.UID]*member
	counts  gang.Members
	// reached is the largest minimum with which its gang has been whole since it began to run, or 0.
	reached int
	// had is what its members on nodes requested before it fell below its minimum. It is nil if it has not, or that is not known.
	had corev1.ResourceList
	// heldDevices is how many devices its placeholder had when room was last held for it. It is nil if that is not known.
	heldDevices *int64
	// inCycle holds the members that are pending and that kube-scheduler has yet to give back.
	inCycle sets.Set[*member]
}

func newRegistry(profiles sets.Set[string]) *registry {
	return &registry{
		profiles: profiles, gangs: map[gang.Ref]*entry{}, groups: map[gang.Ref]*group{}, members: map[types.UID]*member{},
		stranded: multimap.Map[string, *member]{},
		pods:     podIndex{byUID: map[types.UID]*corev1.Pod{}, priorities: map[int32]int{}, evicted: sets.New[types.UID]()},
	}
}

// group returns the named group, and makes it if it has to.
func (r *registry) group(ref gang.Ref) *group {
	if r.groups[ref] == nil {
		r.groups[ref] = &group{ref: ref, members: map[types.UID]*member{}, inCycle: sets.New[*member]()}
	}
	return r.groups[ref]
}

// where returns the members that match, the most important first.
func (g *group) where(match func(*member) bool) (found []*member) {
	for _, m := range g.members {
		if match(m) {
			found = append(found, m)
		}
	}
	slices.SortFunc(found, byImportance)
	return found
}

// transition is the only way to change a member's state.
func (r *registry) transition(m *member, event memberEvent) {
	r.setState(m, event)
	r.recount(m)
}

func (r *registry) setState(m *member, event memberEvent) {
	if m.state == binding {
		r.binding--
	}
	m.state = m.state.after(event)
	if m.state == binding {
		r.binding++
	}
}

// recount tells the member's gang how it counts now. That is what its pod says, except that the scheduler
// knows of a release and of an eviction before the API server does, and that a member without its node counts for nothing.
func (r *registry) recount(m *member) {
	g := m.group
	counted := source.MemberOf(m.pod, g.ref, r.profiles.Has(m.pod.Spec.SchedulerName))
	if r.pods.evicted.Has(m.pod.UID) {
		counted.State = gang.Terminating
	}
	switch {
	case counted.Node != "":
		m.node = counted.Node
		r.setState(m, seeBound)
		if m.stranded && counted.State == gang.Bound {
			counted.State = gang.Terminating
		}
	case m.state == binding && counted.State != gang.Pending:
		r.setState(m, withdraw)
	case m.state == binding:
		counted.State = gang.Bound
		counted.Node = m.node
		counted.BoundAt = m.releasedAt.Truncate(time.Second)
	}
	g.entry.SetMember(counted)
	g.inCycle.Delete(m)
	if counted.State == gang.Pending && m.state.inCycle() {
		g.inCycle.Insert(m)
	}
}

func (r *registry) add(m *member) {
	r.members[m.pod.UID] = m
	m.group.members[m.pod.UID] = m
	r.recount(m)
}

func (r *registry) remove(m *member) {
	r.setState(m, withdraw)
	delete(r.members, m.pod.UID)
	delete(m.group.members, m.pod.UID)
	m.group.inCycle.Delete(m)
	r.stranded.Delete(m.node, m)
	m.group.counts.Delete(m.pod.UID)
}

// EndOf returns when a pod that has a node will have ended, or zero if that is not known.
func (r *registry) EndOf(pod *corev1.Pod, now time.Time) time.Time {
	var promised time.Time
	if m := r.members[pod.UID]; m != nil {
		promised = m.group.entry.promisedEnd()
	}
	return gang.EndOf(pod, promised, now)
}

// podIndex is what the rules need to know about every pod that has not ended, member or not.
type podIndex struct {
	byUID      map[types.UID]*corev1.Pod
	priorities map[int32]int
	// evicted holds the pods whose eviction has been decided.
	evicted sets.Set[types.UID]
}

// set records a pod as it is now, and reports whether it has just arrived on a node.
func (x podIndex) set(pod *corev1.Pod) (arrived bool) {
	if gang.Ended(pod) {
		x.delete(pod.UID)
		return false
	}
	old, known := x.byUID[pod.UID]
	if known {
		x.uncount(old)
	}
	x.byUID[pod.UID] = pod
	x.priorities[gang.Priority(pod)]++
	return pod.Spec.NodeName != "" && (!known || old.Spec.NodeName == "")
}

func (x podIndex) delete(uid types.UID) {
	if pod, known := x.byUID[uid]; known {
		x.uncount(pod)
	}
	delete(x.byUID, uid)
	delete(x.evicted, uid)
}

func (x podIndex) uncount(pod *corev1.Pod) {
	priority := gang.Priority(pod)
	x.priorities[priority]--
	if x.priorities[priority] == 0 {
		delete(x.priorities, priority)
	}
}

// hasGone reports whether a pod has ended, or does not exist.
func (x podIndex) hasGone(uid types.UID) bool { return x.byUID[uid] == nil }

// hasBelow reports whether some pod has a lower priority.
func (x podIndex) hasBelow(priority int32) bool {
	for p := range x.priorities {
		if p < priority {
			return true
		}
	}
	return false
}
