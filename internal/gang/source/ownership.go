package source

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/multimap"
)

// ownership knows which GangGroup each PodGroup belongs to: the one that it names, or else the oldest that lists it.
//
// Any number of GangGroups may list the same PodGroups. A change therefore reaches only the GangGroups whose
// definition depends on it: the PodGroup's owners before and after, and those whose obstacle names that PodGroup.
type ownership struct {
	// named holds each PodGroup that exists, with the GangGroup that it names or else zero.
	named map[gang.Ref]gang.Ref
	// lists holds the list of each GangGroup.
	lists map[gang.Ref]*podGroupList
	// listedBy maps a PodGroup to the lists that have it, oldest GangGroup first.
	listedBy map[gang.Ref][]*podGroupList
	// namedBy maps a GangGroup to the PodGroups that name it.
	namedBy multimap.Map[gang.Ref, gang.Ref]
	// obstacleOf maps a PodGroup to the GangGroups whose obstacle it is.
	obstacleOf multimap.Map[gang.Ref, gang.Ref]
}

// podGroupList is the PodGroups that one GangGroup lists. The CRD lets it list each only once.
type podGroupList struct {
	gangGroup gang.Ref
	created   time.Time
	podGroups []gang.Ref
	// states has an entry for each of podGroups, and positions maps a PodGroup to the index of that entry.
	states    []entryState
	positions map[gang.Ref]int
	// obstacle is the first PodGroup that belongs to another GangGroup, or else the first that is missing, or else zero.
	obstacle gang.Ref
}

// entryState is what a listed PodGroup is to the GangGroup that lists it.
type entryState uint8

const (
	entryMissing entryState = iota
	entryOwned
	entryOwnedByAnother
)

func newOwnership() ownership {
	return ownership{
		named:      map[gang.Ref]gang.Ref{},
		lists:      map[gang.Ref]*podGroupList{},
		listedBy:   map[gang.Ref][]*podGroupList{},
		namedBy:    multimap.Map[gang.Ref, gang.Ref]{},
		obstacleOf: multimap.Map[gang.Ref, gang.Ref]{},
	}
}

// ownerOf returns the GangGroup that a PodGroup belongs to, which need not exist or list it.
// It returns zero if there is none, or if the PodGroup does not exist.
func (o *ownership) ownerOf(podGroup gang.Ref) gang.Ref {
	named, exists := o.named[podGroup]
	if !exists || named != (gang.Ref{}) {
		return named
	}
	if lists := o.listedBy[podGroup]; len(lists) > 0 {
		return lists[0].gangGroup
	}
	return gang.Ref{}
}

// rootOf returns the name of a PodGroup's gang: its owner if that lists it, and otherwise the PodGroup itself.
func (o *ownership) rootOf(podGroup gang.Ref) gang.Ref {
	if list := o.lists[o.ownerOf(podGroup)]; list != nil && list.has(podGroup) {
		return list.gangGroup
	}
	return podGroup
}

// setPodGroup takes a PodGroup's new spec, with nil if it is gone. It returns the gangs that have to be defined again.
func (o *ownership) setPodGroup(ref gang.Ref, pg *schedulingv1alpha1.PodGroup) sets.Set[gang.Ref] {
	affected := o.obstacleOf[ref].Clone().Insert(ref, o.rootOf(ref))
	o.namedBy.Delete(o.named[ref], ref)
	switch {
	case pg == nil:
		delete(o.named, ref)
	case pg.Spec.GangGroup == nil:
		o.named[ref] = gang.Ref{}
	default:
		o.named[ref] = GangGroupRef(ref.Namespace, pg.Spec.GangGroup.Name)
		o.namedBy.Insert(o.named[ref], ref)
	}
	for _, list := range o.listedBy[ref] {
		o.updateEntry(list, ref)
		o.updateObstacle(list)
		if list.obstacle == ref {
			affected.Insert(list.gangGroup)
		}
	}
	return affected.Insert(o.rootOf(ref))
}

// setGangGroup is [ownership.setPodGroup] for a GangGroup.
func (o *ownership) setGangGroup(ref gang.Ref, gg *lockstepv1alpha1.GangGroup) sets.Set[gang.Ref] {
	before := o.lists[ref]
	after := newPodGroupList(ref, gg)
	formerOwners := map[gang.Ref]gang.Ref{}
	for _, list := range []*podGroupList{before, after} {
		if list != nil {
			for _, podGroup := range list.podGroups {
				formerOwners[podGroup] = o.ownerOf(podGroup)
			}
		}
	}
	if before != nil {
		o.removeList(before)
	}
	if after != nil {
		o.addList(after)
	}

	affected := o.namedBy[ref].Clone().Insert(ref)
	for podGroup, formerOwner := range formerOwners {
		affected.Insert(podGroup)
		if o.ownerOf(podGroup) != formerOwner {
			affected.Insert(o.changeOwner(podGroup, formerOwner)...)
		}
	}
	for gangRef := range affected {
		if list := o.lists[gangRef]; list != nil {
			o.updateObstacle(list)
		}
	}
	return affected
}

// changeOwner updates the entries of a PodGroup's former and new owner. It returns those two, and the GangGroups whose
// obstacle names the owner. To all others that list it, the PodGroup belongs to another GangGroup as it did before.
func (o *ownership) changeOwner(podGroup, formerOwner gang.Ref) []gang.Ref {
	affected := o.obstacleOf[podGroup].UnsortedList()
	for _, owner := range []gang.Ref{formerOwner, o.ownerOf(podGroup)} {
		if list := o.lists[owner]; list != nil && list.has(podGroup) {
			o.updateEntry(list, podGroup)
			affected = append(affected, owner)
		}
	}
	return affected
}

func (o *ownership) addList(list *podGroupList) {
	o.lists[list.gangGroup] = list
	for _, podGroup := range list.podGroups {
		i, _ := slices.BinarySearchFunc(o.listedBy[podGroup], list, oldestFirst)
		o.listedBy[podGroup] = slices.Insert(o.listedBy[podGroup], i, list)
		o.updateEntry(list, podGroup)
	}
}

func (o *ownership) removeList(list *podGroupList) {
	delete(o.lists, list.gangGroup)
	o.obstacleOf.Delete(list.obstacle, list.gangGroup)
	for _, podGroup := range list.podGroups {
		i, _ := slices.BinarySearchFunc(o.listedBy[podGroup], list, oldestFirst)
		o.listedBy[podGroup] = slices.Delete(o.listedBy[podGroup], i, i+1)
		if len(o.listedBy[podGroup]) == 0 {
			delete(o.listedBy, podGroup)
		}
	}
}

func (o *ownership) updateEntry(list *podGroupList, podGroup gang.Ref) {
	state := entryOwnedByAnother
	if _, exists := o.named[podGroup]; !exists {
		state = entryMissing
	} else if o.ownerOf(podGroup) == list.gangGroup {
		state = entryOwned
	}
	list.states[list.positions[podGroup]] = state
}

func (o *ownership) updateObstacle(list *podGroupList) {
	obstacle := cmp.Or(list.first(entryOwnedByAnother), list.first(entryMissing))
	if obstacle == list.obstacle {
		return
	}
	o.obstacleOf.Delete(list.obstacle, list.gangGroup)
	list.obstacle = obstacle
	if obstacle != (gang.Ref{}) {
		o.obstacleOf.Insert(obstacle, list.gangGroup)
	}
}

// newPodGroupList returns nil if gg is nil.
func newPodGroupList(ref gang.Ref, gg *lockstepv1alpha1.GangGroup) *podGroupList {
	if gg == nil {
		return nil
	}
	list := &podGroupList{
		gangGroup: ref,
		created:   gg.CreationTimestamp.Time,
		states:    make([]entryState, len(gg.Spec.PodGroups)),
		positions: make(map[gang.Ref]int, len(gg.Spec.PodGroups)),
	}
	for i, entry := range gg.Spec.PodGroups {
		podGroup := PodGroupRef(ref.Namespace, entry.Name)
		list.podGroups = append(list.podGroups, podGroup)
		list.positions[podGroup] = i
	}
	return list
}

func oldestFirst(a, b *podGroupList) int {
	return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.gangGroup.Name, b.gangGroup.Name))
}

func (l *podGroupList) has(podGroup gang.Ref) bool {
	_, listed := l.positions[podGroup]
	return listed
}

// first returns the first PodGroup that is in the given state, or zero.
func (l *podGroupList) first(state entryState) gang.Ref {
	if i := slices.Index(l.states, state); i >= 0 {
		return l.podGroups[i]
	}
	return gang.Ref{}
}

// owned returns the PodGroups that belong to the GangGroup, in the order of its list.
func (l *podGroupList) owned() (podGroups []gang.Ref) {
	for i, state := range l.states {
		if state == entryOwned {
			podGroups = append(podGroups, l.podGroups[i])
		}
	}
	return podGroups
}
