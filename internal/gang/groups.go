package gang

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

// The kinds of gang.
const (
	KindPodGroup  = "PodGroup"
	KindGangGroup = "GangGroup"
)

// namespace is the scheduler's [Source].
type namespace struct {
	name       string
	groups     map[string]*group
	gangGroups map[string]*lockstepv1alpha1.GangGroup
	// listing maps a PodGroup's name to the GangGroups that list it.
	listing index[string]
	// naming maps a GangGroup's name to the PodGroups that name it.
	naming index[string]
}

// group exists while its PodGroup or one of its members does.
type group struct {
	namespace *namespace
	name      string
	spec      *schedulingv1alpha1.PodGroup
	roster    Roster
	entry     *entry
}

func (n *namespace) PodGroup(name string) *schedulingv1alpha1.PodGroup {
	if g := n.groups[name]; g != nil {
		return g.spec
	}
	return nil
}

func (n *namespace) GangGroup(name string) *lockstepv1alpha1.GangGroup { return n.gangGroups[name] }

func (n *namespace) Listing(podGroup string) (listing []*lockstepv1alpha1.GangGroup) {
	for name := range n.listing[podGroup] {
		listing = append(listing, n.gangGroups[name])
	}
	return listing
}

func (n *namespace) Roster(podGroup string) *Roster { return &n.groups[podGroup].roster }

func (s *State) namespace(name string) *namespace {
	if s.namespaces[name] == nil {
		s.namespaces[name] = &namespace{
			name: name, groups: map[string]*group{}, gangGroups: map[string]*lockstepv1alpha1.GangGroup{},
			listing: index[string]{}, naming: index[string]{},
		}
	}
	return s.namespaces[name]
}

func (n *namespace) group(name string) *group {
	if n.groups[name] == nil {
		n.groups[name] = &group{namespace: n, name: name}
	}
	return n.groups[name]
}

// sameSpec is true across the status writes that make up most updates.
func sameSpec(a, b metav1.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetGeneration() == b.GetGeneration()
}

// SetPodGroup records the named PodGroup as it is now. pg is nil if it is gone.
func (s *State) SetPodGroup(name types.NamespacedName, pg *schedulingv1alpha1.PodGroup, now time.Time) {
	n := s.namespace(name.Namespace)
	g := n.group(name.Name)
	if g.spec != nil && pg != nil && sameSpec(g.spec, pg) {
		return
	}
	if g.spec != nil && g.spec.Spec.GangGroup != nil {
		n.naming.remove(g.spec.Spec.GangGroup.Name, g.name)
	}
	if g.spec = pg; pg != nil && pg.Spec.GangGroup != nil {
		n.naming.add(pg.Spec.GangGroup.Name, g.name)
	}
	s.regroup(n, []string{name.Name}, now)
}

// SetGangGroup records the named GangGroup as it is now. gg is nil if it is gone.
func (s *State) SetGangGroup(name types.NamespacedName, gg *lockstepv1alpha1.GangGroup, now time.Time) {
	n := s.namespace(name.Namespace)
	old := n.gangGroups[name.Name]
	if old != nil && gg != nil && sameSpec(old, gg) {
		return
	}
	affected := n.naming[name.Name].UnsortedList()
	if old != nil {
		delete(n.gangGroups, name.Name)
		for _, ref := range old.Spec.PodGroups {
			affected = append(affected, ref.Name)
			n.listing.remove(ref.Name, name.Name)
		}
	}
	if gg != nil {
		n.gangGroups[name.Name] = gg
		for _, ref := range gg.Spec.PodGroups {
			affected = append(affected, ref.Name)
			n.listing.add(ref.Name, name.Name)
		}
	}
	slices.Sort(affected)
	s.regroup(n, slices.Compact(affected), now)
}

// regroup resolves again every gang that one of the named PodGroups is, was or could be part of.
func (s *State) regroup(n *namespace, podGroups []string, now time.Time) {
	gangGroups := sets.New[string]()
	for _, name := range podGroups {
		maps.Copy(gangGroups, n.listing[name])
		g := n.groups[name]
		if g != nil && g.entry != nil && g.entry.key.Kind == KindGangGroup {
			gangGroups.Insert(g.entry.key.Name)
		}
		var alone Gang
		switch {
		case g == nil:
		case g.spec == nil && len(g.roster.members) == 0:
			delete(n.groups, name)
		case Owner(n, g.spec) == nil:
			alone = Resolve(n, name)
		}
		s.setGang(n, Key{KindPodGroup, n.name, name}, alone, now)
	}
	for _, name := range sets.List(gangGroups) {
		var g Gang
		if gg := n.gangGroups[name]; gg != nil {
			g = ResolveGangGroup(n, gg)
		}
		s.setGang(n, Key{KindGangGroup, n.name, name}, g, now)
	}
	if len(n.groups) == 0 && len(n.gangGroups) == 0 {
		delete(s.namespaces, n.name)
	}
}

// setGang makes g the gang of that key. A gang without groups, or with a new UID, starts from nothing.
func (s *State) setGang(n *namespace, key Key, g Gang, now time.Time) {
	var uid types.UID
	if object := g.object(); object != nil {
		uid = object.GetUID()
	}
	e := s.entries[key]
	if e != nil && e.Occupying() > 0 {
		s.wakeAll(blockerGangs, key)
	}
	if e != nil && (len(g.Groups) == 0 || e.uid != uid) {
		s.dropPlanned(e)
		s.dropKept(e, anyHold)
		s.setPhase(e, idle)
		s.waiters.Delete(e)
		delete(s.entries, key)
		e = nil
	}
	if len(g.Groups) == 0 {
		return
	}
	if e == nil {
		e = &entry{key: key, uid: uid}
		s.entries[key] = e
	}
	e.Gang, e.policy = g, g.Policy(s.args)
	for _, part := range g.Groups {
		n.groups[part.Name].entry = e
	}
	// What was kept for a PodGroup that has left would be in the way of its own members.
	s.dropKept(e, func(h Hold) bool {
		return !slices.ContainsFunc(g.Groups, func(part Group) bool { return part.Name == GroupOf(h.Pod) })
	})
	s.refresh(e, now)
}

// object returns the gang's GangGroup or PodGroup, or nil if that does not exist.
func (g Gang) object() metav1.Object {
	switch {
	case g.GangGroup != nil:
		return g.GangGroup
	case len(g.Groups) > 0 && g.Groups[0].PodGroup != nil:
		return g.Groups[0].PodGroup
	}
	return nil
}
