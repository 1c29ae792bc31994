package podgroup

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

func TestGapsInTheWatchBecomeAddsAndDeletes(t *testing.T) {
	var got []string
	handler := handle(func(before, after *corev1.Pod) {
		switch {
		case before == nil:
			got = append(got, "add "+string(after.UID))
		case after == nil:
			got = append(got, "delete "+string(before.UID))
		default:
			got = append(got, "update "+string(after.UID))
		}
	})
	first := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "1"}}
	namesake := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "2"}}
	handler.OnUpdate(first, first)
	handler.OnUpdate(first, namesake)
	handler.OnDelete(cache.DeletedFinalStateUnknown{Obj: namesake})
	handler.OnDelete(cache.DeletedFinalStateUnknown{})
	if want := []string{"update 1", "delete 1", "add 2", "delete 2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnInformerFindsWhatItStoresByName(t *testing.T) {
	meta := metav1.ObjectMeta{Namespace: "ns", Name: "a"}
	object := &unstructured.Unstructured{}
	object.SetNamespace(meta.Namespace)
	object.SetName(meta.Name)
	for want, stored := range map[string][]any{
		"ns/a": {Options{}.store(&corev1.Pod{ObjectMeta: meta}), workload.Read(workload.Kinds()[0], object, nil)},
		"a":    {storeNode(&corev1.Node{ObjectMeta: meta})},
	} {
		for _, obj := range stored {
			if key, err := cache.MetaNamespaceKeyFunc(obj); key != want {
				t.Errorf("the key of a %T is %q (%v), want %q", obj, key, err, want)
			}
		}
	}
}
