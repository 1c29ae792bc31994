package feed

import (
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/dra"
)

// calls notes what an observer is shown.
type calls []string

func (c *calls) PodChanged(pod *corev1.Pod) { *c = append(*c, "changed "+string(pod.UID)) }
func (c *calls) PodDeleted(pod *corev1.Pod) { *c = append(*c, "deleted "+string(pod.UID)) }

func TestATombstoneAndARecreatedPodAreDeletions(t *testing.T) {
	var got calls
	users := dra.NewDevices(informers.NewSharedInformerFactory(fake.NewSimpleClientset(), 0)).Users
	handler := &podHandler{mu: &sync.Mutex{}, observer: &got, users: users, next: cache.ResourceEventHandlerFuncs{}}
	first := newMember("")
	second := first.DeepCopy()
	second.UID = "second"
	handler.OnUpdate(first, second)
	handler.OnDelete(cache.DeletedFinalStateUnknown{Obj: second})
	if want := []string{"deleted a", "changed second", "deleted second"}; !slices.Equal(got, want) {
		t.Errorf("the observer is shown %q, want %q", got, want)
	}
}
