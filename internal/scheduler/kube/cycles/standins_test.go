package cycles

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

func TestANodeKeepsOnlyItsLastReduction(t *testing.T) {
	pod := func(uid types.UID, cpus int64) *corev1.Pod {
		requests := corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(cpus, resource.DecimalSI)}
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: uid}, Spec: corev1.PodSpec{
			NodeName: t.Name(), Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}},
		}}
	}
	holding := func(cpus int64) []*hold.Hold {
		member := pod("member", cpus)
		return []*hold.Hold{{Purpose: hold.Ageing, Pod: member, Shape: gang.ShapeOf(member), Terms: &hold.Terms{}, Awaited: []types.UID{"a", "b"}}}
	}
	node := framework.NewNodeInfo(pod("a", 1))
	cluster := newCluster()
	expect := func(holds []*hold.Hold, want int64) PodInfo {
		t.Helper()
		standIn := cluster.StandInsNow(node, holds)[0]
		if requests := gang.Requests(standIn.Pod); requests.Cpu().Value() != want {
			t.Errorf("the stand-in requests %v, want %d CPUs", requests.Cpu(), want)
		}
		return standIn
	}

	holds := holding(8)
	if first := expect(holds, 7); first != expect(holds, 7) {
		t.Error("nothing has changed, and the stand-in was made again")
	}
	node.AddPod(pod("b", 2))
	expect(holds, 5)
	expect(holding(4), 1)
	if cached := cluster.reducedStandIns.Len(); cached > 1 {
		t.Errorf("%d reductions of one node are cached", cached)
	}
}
