package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// claimTries is how many members of one shape are tried after a refusal if they have claims,
// which differ from member to member.
const claimTries = 4

// method is a way to find room: in what is free, or by making pods leave.
type method interface {
	// capacity estimates, for each of nodes, how many members of sh it could take.
	capacity(sh *shape, nodes []int) []int
	// place puts the needed members of parts on nodes, or fails and changes nothing.
	place(parts []gang.Part, nodes []int) bool
}

// picker places one member if it can. left is how many of its shape are still to place.
type picker func(sh *shape, member gang.Candidate, left int) bool

// sweep places batches one member at a time, and spare members for those that do not fit.
// If it fails, it records how far it got and changes nothing.
func (s *session) sweep(parts []gang.Part, batches []*batch, pick picker) bool {
	start, before := s.checkpoint(), len(s.slots)
	var missing []wanted
	var first refusal
	for {
		placed := len(s.slots)
		missing, first, batches = s.pass(batches, pick)
		// Only an affinity or a spread can turn a refusal into a pass as other members arrive.
		if len(s.slots) == placed || !slices.ContainsFunc(batches, func(b *batch) bool { return !b.local }) || len(s.shapes) == 1 {
			break
		}
	}
	if s.err == nil && (s.substitute(parts, missing, pick) || s.partial && len(s.slots) > before) {
		return true
	}
	s.recordShortfall(first)
	s.rollback(start)
	return false
}

// pass tries each member once. It returns those that are left, the first refusal, and their batches.
func (s *session) pass(batches []*batch, pick picker) (missing []wanted, first refusal, rest []*batch) {
	for _, b := range batches {
		tries := 1
		if hasClaims(b.pod) {
			tries = claimTries
		}
		var left []wanted
		for n, member := range b.members {
			if tries > 0 && s.err == nil {
				if pick(b.shape, member.Candidate, len(b.members)-n) {
					continue
				}
				tries--
				s.refused = append(s.refused, member.Pod)
				if first.pod == nil {
					first = s.refusal
				}
			}
			left = append(left, member)
		}
		if left != nil {
			missing, rest = append(missing, left...), append(rest, &batch{b.shape, left})
		}
	}
	return missing, first, rest
}

func hasClaims(pod *corev1.Pod) bool {
	return len(pod.Spec.ResourceClaims) > 0 || slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil || v.Ephemeral != nil
	})
}

// substitute places a spare member of the same PodGroup for each missing one.
func (s *session) substitute(parts []gang.Part, missing []wanted, pick picker) bool {
	refusals := map[gang.Shape]int{}
	for _, member := range missing {
		refusals[member.Shape] = 1
	}
	next := make([]int, len(parts))
	for _, member := range missing {
		for placed := false; !placed; next[member.part]++ {
			if next[member.part] == len(parts[member.part].Spare) {
				return false
			}
			spare := parts[member.part].Spare[next[member.part]]
			n := refusals[spare.Shape]
			// The turn was won at the gang's priority, which a lower member must not borrow.
			if n >= claimTries || n > 0 && !hasClaims(spare.Pod) || gang.Priority(spare.Pod) < s.request.Rank.Priority {
				continue
			}
			if placed = pick(s.shape(spare), spare, 1); !placed {
				refusals[spare.Shape]++
				s.refused = append(s.refused, spare.Pod)
			}
		}
	}
	return true
}

// hardestFirst orders batches so that the shapes with the fewest places to go choose first.
func hardestFirst(m method, batches []*batch, nodes []int) []*batch {
	if len(batches) < 2 {
		return batches
	}
	places := map[*batch]int{}
	for _, b := range batches {
		for _, n := range m.capacity(b.shape, nodes) {
			places[b] += n
		}
	}
	slices.SortStableFunc(batches, func(a, b *batch) int {
		return cmp.Or(compareBool(a.follows, b.follows), cmp.Compare(places[a], places[b]))
	})
	return batches
}

// compareBool puts false first.
func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// claimHeld puts members into the room that is held for their gang on nodes, and returns the others.
// That keeps plans stable, and cannot lose a placement that an earlier search found.
func (s *session) claimHeld(batches []*batch, nodes []int) (rest []*batch) {
	if len(s.request.Own) == 0 {
		return batches
	}
	allowed := sets.New(nodes...)
	byMember, byShape := map[types.UID]int{}, map[gang.Shape][]int{}
	for _, b := range batches {
		for _, member := range b.members {
			byMember[member.Pod.UID] = -1
		}
	}
	for _, hold := range s.request.Own {
		i, ok := s.index(hold.Node())
		switch {
		case !ok || !allowed.Has(i):
		case byMember[hold.Pod.UID] == -1:
			byMember[hold.Pod.UID] = i
		default:
			byShape[hold.Shape] = append(byShape[hold.Shape], i)
		}
	}
	for _, b := range batches {
		var left []wanted
		for _, member := range b.members {
			i := byMember[member.Pod.UID]
			if unowned := byShape[b.key]; i < 0 && len(unowned) > 0 {
				i, byShape[b.key] = unowned[0], unowned[1:]
			}
			if i < 0 || !s.tryNode(b.shape, member.Candidate, i, true) {
				left = append(left, member)
			}
		}
		if left != nil {
			rest = append(rest, &batch{b.shape, left})
		}
	}
	return rest
}
