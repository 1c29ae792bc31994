package host

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
)

// TurnBack stops the bind of a victim that waits in Permit or PreBind, and reports whether it could. Such a pod need not be deleted.
func (s *Scheduler) TurnBack(pod types.UID) bool {
	// All profiles share those pods.
	fw := s.sched.Profiles[sets.List(s.Profiles)[0]]
	if waiting := fw.GetWaitingPod(pod); waiting != nil {
		return waiting.Preempt(configv1.PluginName, "preempted")
	}
	preparing := fw.GetPodInPreBind(pod)
	return preparing != nil && preparing.CancelPod("preempted by "+configv1.PluginName)
}
