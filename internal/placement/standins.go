package placement

import (
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// StandIns works out the affinity and the requests of held members once for each shape.
type StandIns map[heldShape]*framework.PodInfo

// heldShape is equal for holds whose pods take the same room and repel the same pods.
type heldShape struct {
	namespace string
	shape     gang.Shape
}

// Like returns the PodInfo of hold's pod, or of one like it. It only reads s if it has seen the shape before.
func (s StandIns) Like(hold gang.Hold) *framework.PodInfo {
	key := heldShape{hold.Pod.Namespace, hold.Shape}
	info := s[key]
	if info == nil {
		// A pod whose affinity does not parse still takes its room.
		info, _ = framework.NewPodInfo(hold.Pod)
		info.CalculateResource()
		s[key] = info
	}
	return info
}

// Of returns a PodInfo of hold's own pod, to put on a node.
func (s StandIns) Of(hold gang.Hold) *framework.PodInfo {
	info := *s.Like(hold)
	info.Pod = hold.Pod
	return &info
}
