package gang

import (
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Running is a gang as a victim. It never changes.
type Running struct {
	Gang Key
	// Priority is the highest among its members.
	Priority int32
	// Surplus are the members that it can lose one by one. The others go all together or not at all.
	Surplus sets.Set[types.UID]
}

// Occupants is what choosing victims has to know about the pods on the nodes.
type Occupants struct {
	// Gangs maps each member that has a node to its gang.
	Gangs map[types.UID]*Running
	// Evicted are on their way out, whether or not the API server shows that yet.
	Evicted sets.Set[types.UID]
}

// Occupants returns the running gangs as they are now.
func (s *State) Occupants() Occupants {
	o := Occupants{Gangs: make(map[types.UID]*Running, len(s.members)), Evicted: s.evicted.Clone()}
	for _, e := range s.entries {
		running := e.asVictim()
		if running == nil {
			continue
		}
		for _, group := range e.Groups {
			for uid, m := range group.Roster.members {
				if m.occupies() {
					o.Gangs[uid] = running
				}
			}
		}
	}
	return o
}

// AtStake reports whether a pod of the given priority could evict a member of some gang, or could
// count on an eviction that only this state knows of.
func (s *State) AtStake(priority int32) bool {
	if !s.hasBelow(priority) {
		return false
	}
	if len(s.evicted) > 0 {
		return true
	}
	for _, e := range s.entries {
		if e.asVictim() != nil && e.lowest < priority {
			return true
		}
	}
	return false
}

// InGang reports whether the pod is a member of a PodGroup that exists.
func (s *State) InGang(uid types.UID) bool {
	g := s.members[uid]
	return g != nil && g.spec != nil
}

// asVictim returns nil for a gang that occupies nothing, and for members without a PodGroup,
// which are victims one by one.
func (e *entry) asVictim() *Running {
	if e.uid == "" || e.Occupying() == 0 {
		return nil
	}
	if e.running != nil {
		return e.running
	}
	e.running, e.lowest = &Running{Gang: e.key, Priority: math.MinInt32, Surplus: sets.New[types.UID]()}, math.MaxInt32
	for _, group := range e.Groups {
		for i, m := range group.Roster.oldest((*member).occupies) {
			e.running.Priority, e.lowest = max(e.running.Priority, Priority(m.pod)), min(e.lowest, Priority(m.pod))
			if i >= group.MinMember() {
				e.running.Surplus.Insert(m.pod.UID)
			}
		}
	}
	return e.running
}

// Evict records that these pods are to be evicted. Members among them stop counting at once, and
// their gangs get no repair hold.
func (s *State) Evict(victims []*corev1.Pod, now time.Time) {
	for _, pod := range victims {
		if _, exists := s.pods[pod.UID]; exists {
			s.evicted.Insert(pod.UID)
			s.restate(pod.UID, now)
		}
	}
}

// Spare takes back the eviction of a pod that was not deleted after all.
func (s *State) Spare(uid types.UID, now time.Time) {
	s.evicted.Delete(uid)
	s.restate(uid, now)
	for e := range s.holders {
		for _, victim := range e.round.victims {
			if victim.UID == uid {
				e.round.victims = nil
				s.wake(e)
			}
		}
	}
}

func (s *State) restate(uid types.UID, now time.Time) {
	if g, m := s.find(uid); m != nil {
		s.updateMember(g, m, m.pod, now)
	}
}
