package host

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAnIdleSchedulerKeepsNoDeletedPodInItsSnapshot(t *testing.T) {
	r := newRig(t, newPod("a", "job", "n"), newNode("1"))
	must(t, r.Cluster.Refresh(r.ctx))
	podsOnNode := func() int {
		node, _ := r.Cluster.Node("n")
		return len(node.GetPods())
	}
	if podsOnNode() != 1 {
		t.Fatal("the snapshot lacks the pod from the start")
	}
	go r.cycle()
	t.Cleanup(r.sched.SchedulingQueue.Close)

	must(t, r.client.CoreV1().Pods("default").Delete(r.ctx, "a", metav1.DeleteOptions{}))
	r.eventually("the snapshot has dropped the pod", func() bool {
		r.snapshot.inUse.Lock()
		defer r.snapshot.inUse.Unlock()
		return podsOnNode() == 0
	})
}
