package main

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
)

// evictSlowPod fills the node with a pod that never stops and with a gang, and evicts the first for a gang that needs the room of either.
func (s *story) evictSlowPod(edits ...func(*schedulingv1alpha1.PodGroup, *corev1.Pod)) {
	s.submitMany("slow", 1, 4, func(_ *schedulingv1alpha1.PodGroup, pod *corev1.Pod) {
		pod.Annotations = map[string]string{kubelet.SlowToStop: ""}
	})
	s.start("slow")
	s.run(edits...)
	s.submit("holder", 2, urgent, ageing)
	s.evict("slow")
}

func TestAStuckVictimIsGivenUp(t *testing.T) {
	late := stuckAfter + time.Second
	for name, test := range map[string]struct {
		play func(*story)
		want []findingKey
	}{
		"it is still waited for": {func(s *story) { s.evictSlowPod(); s.pass(late) }, []findingKey{{behindStuck, "holder"}}},
		"it has time left":       {func(s *story) { s.evictSlowPod(); s.pass(stuckAfter) }, nil},
		"there is no other":      {func(s *story) { s.evictSlowPod(urgent); s.pass(late) }, nil},
		"the gang has started":   {func(s *story) { s.evictSlowPod(); s.pass(late); s.evict("victim"); s.start("holder") }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory()
			test.play(s)
			expect(t, s.world().behindStuckVictims(s.now), test.want...)
			expect(t, s.world().starvedHolders(s.now))
		})
	}
}

func TestASlowVictimIsNotGivenUpEarly(t *testing.T) {
	tell(t, inVain, map[string]func(*story){
		"it has time left": func(s *story) { s.evictSlowPod(); s.pass(stuckAfter); s.evict("victim") },
	})
	tell(t, "", map[string]func(*story){
		"it is stuck":            func(s *story) { s.evictSlowPod(); s.pass(stuckAfter + time.Second); s.evict("victim") },
		"a new leader nominates": func(s *story) { s.evictSlowPod(); s.pass(stuckAfter); s.nominate("holder") },
	})
}
