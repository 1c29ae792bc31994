package pack_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/placement/pack"
)

func gpus(n int64) corev1.ResourceList {
	return corev1.ResourceList{"example.com/gpu": *resource.NewQuantity(n, resource.DecimalSI)}
}

// newPod returns a pod with n devices that ends after the given seconds. With 0 its end is not known.
func newPod(n, seconds int64) *corev1.Pod {
	return &corev1.Pod{Spec: corev1.PodSpec{
		ActiveDeadlineSeconds: &seconds, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: gpus(n)}}},
	}}
}

func endOf(pod *corev1.Pod) time.Time { return gang.EndOf(pod, time.Time{}, time.Unix(0, 0)) }

// node has some devices, of which one pod uses some.
type node struct{ has, used, endsAfter, preference, score int64 }

func (n node) choiceFor(t *testing.T, pod *corev1.Pod) *pack.Choice {
	info := framework.NewNodeInfo(newPod(n.used, n.endsAfter))
	info.SetNode(&corev1.Node{Status: corev1.NodeStatus{Allocatable: gpus(n.has)}})
	podInfo, err := framework.NewPodInfo(pod)
	if err != nil {
		t.Fatal(err)
	}
	return &pack.Choice{Preference: n.preference, Fit: pack.DemandOf(podInfo).UsageOf(info, endOf).FitFor(endOf(pod)), Score: n.score}
}

func TestOrderOfNodes(t *testing.T) {
	for name, tc := range map[string]struct {
		pod           *corev1.Pod
		better, worse node
	}{
		"the pod's preferences go first":  {newPod(1, 0), node{has: 8, preference: 1}, node{has: 8, used: 7, score: 100}},
		"used before empty":               {newPod(1, 900), node{has: 8, used: 1, endsAfter: 10}, node{has: 8, score: 100}},
		"least prolonging before fullest": {newPod(1, 900), node{has: 8, used: 1, endsAfter: 800}, node{has: 8, used: 7, endsAfter: 10}},
		"an unknown end is not prolonged": {newPod(1, 900), node{has: 8, used: 1}, node{has: 8, used: 7, endsAfter: 800}},
		"fullest if the end is not known": {newPod(1, 0), node{has: 8, used: 7, endsAfter: 10}, node{has: 8, used: 1, endsAfter: 800}},
		"the smaller of two empty nodes":  {newPod(1, 0), node{has: 2}, node{has: 8, score: 100}},
		"no devices for a pod without":    {newPod(0, 0), node{}, node{has: 8, used: 7, score: 100}},
		"the score breaks ties":           {newPod(1, 0), node{has: 8, used: 4, score: 2}, node{has: 8, used: 4, score: 1}},
	} {
		better := tc.better.choiceFor(t, tc.pod)
		worse := tc.worse.choiceFor(t, tc.pod)
		if better.Compare(worse) >= 0 || worse.Compare(better) <= 0 {
			t.Errorf("%s: %+v does not go before %+v", name, better, worse)
		}
	}
}
