package segment

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// ranks holds the ranks of the members that are cut together.
type ranks struct {
	byPod  map[*corev1.Pod]workload.Rank
	byRank map[workload.Rank]*corev1.Pod
}

func (r ranks) of(pod *corev1.Pod) (workload.Rank, bool) {
	rank, ranked := r.byPod[pod]
	return rank, ranked
}

func (r ranks) set(pod *corev1.Pod, rank workload.Rank) {
	r.byPod[pod] = rank
	r.byRank[rank] = pod
}

// add fails for a pod that lacks a rank and is no chief, and for one whose rank another has.
func (r ranks) add(pod *corev1.Pod) error {
	rank, ranked := workload.RankOf(pod)
	switch other := r.byRank[rank]; {
	case !ranked && workload.IsChief(pod):
	case !ranked:
		return fmt.Errorf("topology.segments needs a rank for each member, and %s has none; a Job gives ranks with completionMode: Indexed", pod.Name)
	case other != nil:
		return fmt.Errorf("topology.segments needs a different rank for each member, and %s and %s have the same rank, %d", other.Name, pod.Name, rank.Number)
	default:
		r.set(pod, rank)
	}
	return nil
}

// ranksOf fails if a member that is to be placed has no rank of its own.
func ranksOf(leaves []*plan.Part) (ranks, error) {
	r := ranks{map[*corev1.Pod]workload.Rank{}, map[workload.Rank]*corev1.Pod{}}
	for _, leaf := range leaves {
		for _, member := range leaf.Bound {
			if rank, ranked := workload.RankOf(member.Pod); ranked {
				r.set(member.Pod, rank)
			}
		}
	}
	for _, leaf := range leaves {
		for _, member := range leaf.Members {
			if member.HeldAs != "" {
				continue
			}
			if err := r.add(member.Pod); err != nil {
				return r, err
			}
		}
	}
	for _, leaf := range leaves {
		r.addPlaceholders(leaf)
	}
	for _, leaf := range leaves {
		r.numberPlaceholders(leaf)
	}
	for _, leaf := range leaves {
		for _, member := range leaf.Substitutes {
			_ = r.add(member.Pod) // The gang can start without it.
		}
	}
	return r, nil
}

// addPlaceholders takes in those of leaf's placeholders that have a rank which no other member has.
func (r ranks) addPlaceholders(leaf *plan.Part) {
	for _, member := range leaf.Members {
		if member.HeldAs == "" {
			continue
		}
		if rank, ranked := workload.RankOf(member.Pod); ranked && r.byRank[rank] == nil {
			r.set(member.Pod, rank)
		}
	}
}

// numberPlaceholders gives leaf's other placeholders the lowest ranks that are free, in the series of its other members.
func (r ranks) numberPlaceholders(leaf *plan.Part) {
	var next workload.Rank
	switch {
	case len(leaf.Bound) > 0:
		next = r.byPod[leaf.Bound[0].Pod]
	case len(leaf.Members) > 0:
		next = r.byPod[leaf.Members[0].Pod]
	}
	next.Number = leaf.FirstRank
	for _, member := range leaf.Members {
		if _, ranked := r.of(member.Pod); ranked || member.HeldAs == "" {
			continue
		}
		for r.byRank[next] != nil {
			next.Number++
		}
		r.set(member.Pod, next)
	}
}
