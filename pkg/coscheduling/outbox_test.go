package coscheduling

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/fake"
	corelisters "k8s.io/client-go/listers/core/v1"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// withOutbox runs test on a fake clock. The first requests fail with the given errors.
func withOutbox(t *testing.T, failures []error, test func(t *testing.T, o *outbox, client *fake.Clientset)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		pods := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
		must(t, errors.Join(pods.Add(pod("waiting", "")), pods.Add(pod("bound", "n"))))
		client := &fake.Clientset{}
		client.AddReactor("*", "*", func(clienttesting.Action) (handled bool, _ runtime.Object, err error) {
			if len(failures) > 0 {
				err, failures = failures[0], failures[1:]
			}
			return true, nil, err
		})
		o := newOutbox(client, client, corelisters.NewPodLister(pods))
		o.start(t.Context())
		test(t, o, client)
	})
}

func scheduled() *podEvent {
	return &podEvent{regarding: podReference(pod("bound", "n")), time: time.Now()}
}

func expectRequests(t *testing.T, client *fake.Clientset, after time.Duration, want int) {
	t.Helper()
	time.Sleep(after)
	if synctest.Wait(); len(client.Actions()) != want {
		t.Fatalf("%d requests, want %d", len(client.Actions()), want)
	}
}

func TestWritesYieldToBindsForALimitedTime(t *testing.T) {
	withOutbox(t, nil, func(t *testing.T, o *outbox, client *fake.Clientset) {
		end := o.beginBind()
		o.record(scheduled())
		expectRequests(t, client, yieldLimit-time.Second, 0)
		expectRequests(t, client, 2*time.Second, 1)
		o.record(scheduled())
		expectRequests(t, client, time.Second, 1)
		end()
		expectRequests(t, client, time.Second, 2)
	})
}

func TestWritesWaitOutARushOfBindsButNotATrickle(t *testing.T) {
	for gap, want := range map[time.Duration]int{bindShadow / 2: 0, 10 * bindShadow: 1} {
		withOutbox(t, nil, func(t *testing.T, o *outbox, client *fake.Clientset) {
			for i := range 100 {
				if o.beginBind()(); i == 50 {
					o.record(scheduled())
				}
				time.Sleep(gap)
			}
			expectRequests(t, client, 0, want)
			expectRequests(t, client, 2*maxShadow, 1)
		})
	}
}

func TestAShutdownDoesNotYield(t *testing.T) {
	withOutbox(t, nil, func(t *testing.T, o *outbox, client *fake.Clientset) {
		defer o.beginBind()()
		o.record(scheduled())
		o.hurry.Store(true)
		expectRequests(t, client, time.Second, 1)
	})
}

func TestAnEventOutlastsAnOutageButNotARefusal(t *testing.T) {
	for want, err := range map[int]error{
		21:           apierrors.NewTooManyRequests("busy", 1),
		maxTries + 1: apierrors.NewForbidden(schema.GroupResource{}, "event", errors.New("no")),
	} {
		withOutbox(t, slices.Repeat([]error{err}, 20), func(t *testing.T, o *outbox, client *fake.Clientset) {
			o.record(scheduled())
			if expectRequests(t, client, time.Hour, want); o.backlog() != 0 {
				t.Errorf("the backlog is %d", o.backlog())
			}
		})
	}
}

func TestOnlyTheLatestNewsReachesAPodThatStillWaits(t *testing.T) {
	conflict := apierrors.NewConflict(schema.GroupResource{}, "waiting", errors.New("stale"))
	withOutbox(t, []error{conflict}, func(t *testing.T, o *outbox, client *fake.Clientset) {
		news := func(p *corev1.Pod, message string) gang.Notice {
			return gang.Notice{Pod: p, Mark: gang.Mark{Diagnosis: gang.Diagnosis{Reason: "Unschedulable", Message: message}}}
		}
		first := news(pod("waiting", ""), "first")
		first.Event = first.Mark.Diagnosis
		o.notify([]gang.Notice{first, news(pod("bound", "n"), "late")})
		expectRequests(t, client, time.Millisecond, 1)
		o.notify([]gang.Notice{news(pod("waiting", ""), "second")})
		expectRequests(t, client, time.Minute, 3)
		patch := string(client.Actions()[1].(clienttesting.PatchAction).GetPatch())
		if !strings.Contains(patch, "second") || !strings.Contains(patch, `"resourceVersion":"1"`) || !client.Actions()[2].Matches("create", "events") {
			t.Errorf("got the patch %s and then %v", patch, client.Actions()[2])
		}
	})
}
