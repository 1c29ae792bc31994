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
	pods    *podIndex
	claims  *claimUsers
	// stranded holds the members that have no node any more, by its name.
	stranded multimap.Map[string, *member]
	// binding counts the members in that state.
	binding int
	// touched holds the gangs that have changed since the occupants were last updated.
	touched sets.Set[*entry]
	// recounted holds those that have changed since they were last charged.
	recounted sets.Set[*entry]
}

// group is a leaf of some gang's tree. It exists while its PodGroup or one of its members does.
type group struct {
	ref     gang.Ref
	entry   *entry
	members map[types.UID]*member
	counts  gang.Members
	// had is what its members on nodes requested before it fell below its minimum. It is nil if it has not, or that is not known.
	had corev1.ResourceList
	// heldDevices is how many devices its placeholder had when room was last held for it. It is nil if that is not known.
	heldDevices *int64
	// inCycle holds the members that are pending and that kube-scheduler has yet to give back.
	inCycle sets.Set[*member]
}

func newRegistry(config Config) *registry {
	return &registry{
		profiles:  config.Profiles,
		claims:    newClaimUsers(config.UncountedClaimsOf),
		gangs:     map[gang.Ref]*entry{},
		groups:    map[gang.Ref]*group{},
		members:   map[types.UID]*member{},
		pods:      newPodIndex(),
		stranded:  multimap.Map[string, *member]{},
		touched:   sets.New[*entry](),
		recounted: sets.New[*entry](),
	}
}

// isOurs reports whether pod names one of this scheduler's profiles.
func (r *registry) isOurs(pod *corev1.Pod) bool { return r.profiles.Has(pod.Spec.SchedulerName) }

// gangOf returns the UID of the gang of a member whose group exists, and "" for any other pod.
func (r *registry) gangOf(pod types.UID) types.UID {
	if m := r.members[pod]; m != nil && m.group.entry.exists() {
		return m.group.entry.Root.UID
	}
	return ""
}

// knows is false for a gang that has been forgotten.
func (r *registry) knows(e *entry) bool { return r.gangs[e.ref()] == e }

func (r *registry) forget(e *entry) {
	delete(r.gangs, e.ref())
	// On a standby nobody takes the touched gangs, and none has been entered in the occupants.
	r.touched.Delete(e)
	if len(e.occupant.pods) > 0 {
		r.touch(e)
	}
}

func (r *registry) touch(e *entry) {
	r.touched.Insert(e)
	r.recounted.Insert(e)
}

func (r *registry) takeRecounted() []*entry { return takeAll(&r.recounted) }

func (r *registry) takeTouched() []*entry { return takeAll(&r.touched) }

// takeAll returns what a set has, and leaves a new one in its place. Walking a cleared set would take as long as it did at its largest.
func takeAll[T comparable](set *sets.Set[T]) []T {
	all := set.UnsortedList()
	if len(all) > 0 {
		*set = sets.New[T]()
	}
	return all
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
func (r *registry) transition(m *member, step memberStep) {
	r.setState(m, step)
	r.recount(m)
}

func (r *registry) setState(m *member, step memberStep) {
	if m.state == binding {
		r.binding--
	}
	m.state = m.state.after(step)
	if m.state == binding {
		r.binding++
	}
}

// recount tells the member's gang how it counts now. That is what its pod says, except that the scheduler
// knows of a release and of an eviction before the API server does, and that a member without its node counts for nothing.
func (r *registry) recount(m *member) {
	g := m.group
	r.pods.changed.Insert(m.pod.UID)
	counted := source.MemberOf(m.pod, g.ref, r.isOurs(m.pod))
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
	began := g.entry.began()
	g.entry.SetMember(&counted)
	if !g.entry.began().Equal(began) {
		r.touch(g.entry)
	}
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

// endOf returns when a pod that has a node will have ended, or zero if that is not known.
func (r *registry) endOf(pod *corev1.Pod, now time.Time) time.Time {
	var promised time.Time
	if m := r.members[pod.UID]; m != nil {
		promised = m.group.entry.promisedEnd()
	}
	return gang.EndOf(pod, promised, now)
}
