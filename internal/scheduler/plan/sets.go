package plan

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// SetOf cuts each series of ranks into sets of one size, counting from firstRank. It returns the set that rank is in,
// which is known by how far it begins after firstRank.
func SetOf(rank workload.Rank, firstRank, size int) workload.Rank {
	rank.Number = max(rank.Number-firstRank, 0) / size * size
	return rank
}

// SetOfPod is [SetOf] for the rank of pod. It returns false if that has none.
func SetOfPod(pod *corev1.Pod, firstRank, size int) (workload.Rank, bool) {
	rank, ranked := workload.RankOf(pod)
	return SetOf(rank, firstRank, size), ranked
}
