package gang_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

var epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

type podOption = func(*corev1.Pod)

func newPod(name string, created time.Time, options ...podOption) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(created)}}
	for _, option := range options {
		option(pod)
	}
	return pod
}

func onNode(name string) podOption { return func(p *corev1.Pod) { p.Spec.NodeName = name } }

// newGang returns a gang with a group of each minMember. They are called a, b and so on.
func newGang(minMembers ...int) gang.Gang {
	root := &gang.Spec{UID: "gang"}
	for i, n := range minMembers {
		root.Children = append(root.Children, &gang.Spec{Ref: gang.Ref{Kind: "PodGroup", Name: fmt.Sprintf("%c", 'a'+i)}, MinMember: n})
	}
	return gang.New(&gang.Definition{Root: root}, func(gang.Ref) *gang.Members { return &gang.Members{} })
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
