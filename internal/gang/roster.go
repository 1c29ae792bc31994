package gang

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Roster counts the members of one PodGroup, by UID. The zero value is empty.
type Roster struct {
	// CleanedUp is the number of members that succeeded and were then deleted. They go on
	// counting while the gang runs, or a late retry would wait for ever.
	CleanedUp int

	members map[types.UID]*member
	counts  [standings]int
	// out counts the waiting members that the framework has yet to give back.
	out int
	// waitingBy and succeededBy count members by their controller.
	waitingBy, succeededBy map[types.UID]int
}

// Add counts pod, which must not be on the roster yet. ours is as for [StandingOf].
func (r *Roster) Add(pod *corev1.Pod, ours bool) {
	r.add(&member{pod: pod, standing: StandingOf(pod, ours), arrival: pod.CreationTimestamp.Time})
}

// Count returns the number of members with the given standing.
func (r *Roster) Count(standing Standing) int { return r.counts[standing] }

func (r *Roster) occupying() int { return r.counts[Bound] + r.counts[Placed] }

func (r *Roster) add(m *member) {
	if r.members == nil {
		r.members = map[types.UID]*member{}
		r.waitingBy, r.succeededBy = map[types.UID]int{}, map[types.UID]int{}
	}
	r.members[m.pod.UID] = m
	r.tally(m, 1)
}

func (r *Roster) remove(m *member) {
	r.tally(m, -1)
	delete(r.members, m.pod.UID)
}

// edit is the only way to change a member's pod, standing or out.
func (r *Roster) edit(m *member, change func()) {
	r.tally(m, -1)
	change()
	r.tally(m, 1)
}

func (r *Roster) tally(m *member, delta int) {
	r.counts[m.standing] += delta
	if m.standing == Waiting && m.out {
		r.out += delta
	}
	switch owner := m.controller(); {
	case owner == "":
	case m.standing == Waiting:
		count(r.waitingBy, owner, delta)
	case m.standing == Succeeded:
		count(r.succeededBy, owner, delta)
	}
}

// oldest returns the members that match, oldest first.
func (r *Roster) oldest(match func(*member) bool) []*member {
	var found []*member
	for _, m := range r.members {
		if match(m) {
			found = append(found, m)
		}
	}
	slices.SortFunc(found, byAge)
	return found
}

func count[K comparable](counts map[K]int, key K, delta int) {
	if counts[key] += delta; counts[key] == 0 {
		delete(counts, key)
	}
}
