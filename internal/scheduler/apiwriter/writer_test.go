package apiwriter

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	corelisters "k8s.io/client-go/listers/core/v1"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"

	"github.com/lockstep-scheduler/lockstep/internal/burst"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/report"
)

// withWriter runs test on a fake clock. The first requests fail with the given errors.
func withWriter(t *testing.T, failures []error, test func(t *testing.T, w *Writer, client *fake.Clientset)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		pods := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
		if err := errors.Join(pods.Add(pod("waiting", "")), pods.Add(pod("bound", "n"))); err != nil {
			t.Fatal(err)
		}
		client := &fake.Clientset{}
		client.AddReactor("*", "*", func(clienttesting.Action) (handled bool, _ runtime.Object, err error) {
			if len(failures) > 0 {
				err = failures[0]
				failures = failures[1:]
			}
			return true, nil, err
		})
		w := New(client, client, corelisters.NewPodLister(pods))
		w.Start(t.Context())
		test(t, w, client)
	})
}

func pod(name, node string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name), ResourceVersion: "1"}, Spec: corev1.PodSpec{NodeName: node}}
}

func scheduled() Event { return Event{Regarding: PodReference(pod("bound", "n"))} }

func expectRequests(t *testing.T, client *fake.Clientset, after time.Duration, want int) {
	t.Helper()
	time.Sleep(after)
	if synctest.Wait(); len(client.Actions()) != want {
		t.Fatalf("%d requests, want %d", len(client.Actions()), want)
	}
}

// beginBind keeps a bind in flight until end is called.
func beginBind(w *Writer) (end func()) {
	ended := make(chan struct{})
	go w.Bind(func() { <-ended })
	synctest.Wait()
	return func() { close(ended) }
}

func TestBindsBeyondTheLimitWaitTheirTurn(t *testing.T) {
	withWriter(t, nil, func(t *testing.T, w *Writer, _ *fake.Clientset) {
		start := time.Now()
		took := make([]time.Duration, ParallelBinds+1)
		var all sync.WaitGroup
		for i := range took {
			all.Go(func() {
				w.Bind(func() { time.Sleep(time.Second) })
				took[i] = time.Since(start)
			})
			synctest.Wait()
		}
		all.Wait()
		if want := append(slices.Repeat([]time.Duration{time.Second}, ParallelBinds), 2*time.Second); !slices.Equal(took, want) || w.Binding() {
			t.Errorf("the binds took %v, want %v; some are still counted: %t", took, want, w.Binding())
		}
	})
}

func TestABindDoesNotWaitForAWriterThatHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := New(nil, nil, nil)
		ctx, stop := context.WithCancel(t.Context())
		w.Start(ctx)
		stop()
		synctest.Wait()
		called := false
		if w.Bind(func() { called = true }); !called {
			t.Error("the bind was dropped, so its member would count as bound")
		}
	})
}

func TestWritesFindTheGapsBetweenSmallGangs(t *testing.T) {
	withWriter(t, nil, func(t *testing.T, w *Writer, client *fake.Clientset) {
		// A write that looked at a fixed interval could meet the next gang's binds each time.
		for gangs := 1; gangs <= 10; gangs++ {
			for range 4 {
				w.Bind(func() {})
			}
			w.Record(scheduled())
			expectRequests(t, client, longestYield-time.Nanosecond, gangs)
		}
	})
}

func TestWritesYieldToBindsForALimitedTime(t *testing.T) {
	withWriter(t, nil, func(t *testing.T, w *Writer, client *fake.Clientset) {
		end := beginBind(w)
		w.Record(scheduled())
		expectRequests(t, client, burst.MaxYield-time.Second, 0)
		expectRequests(t, client, 2*time.Second, 1)
		w.Record(scheduled())
		expectRequests(t, client, time.Second, 1)
		end()
		expectRequests(t, client, time.Second, 2)
	})
}

func TestWritesWaitOutABurstOfBindsButNotATrickle(t *testing.T) {
	for gap, want := range map[time.Duration]int{burst.PerBind / 2: 0, 10 * burst.PerBind: 1} {
		withWriter(t, nil, func(t *testing.T, w *Writer, client *fake.Clientset) {
			for i := range 100 {
				if w.Bind(func() {}); i == 50 {
					w.Record(scheduled())
				}
				time.Sleep(gap)
			}
			expectRequests(t, client, 0, want)
			expectRequests(t, client, 2*burst.MaxLull, 1)
		})
	}
}

func TestAShutdownDoesNotYield(t *testing.T) {
	withWriter(t, nil, func(t *testing.T, w *Writer, client *fake.Clientset) {
		defer beginBind(w)()
		w.Record(scheduled())
		w.Hurry()
		expectRequests(t, client, time.Second, 1)
	})
}

func TestEveryUnwrittenEventIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := &fake.Clientset{}
		w := New(client, client, corelisters.NewPodLister(cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)))
		go func() {
			// The last has to wait for a slot.
			for range MaxEvents + 1 {
				w.Record(scheduled())
			}
		}()
		news := gang.Diagnosis{Reason: "Unschedulable"}
		w.Notify([]report.Notice{{Pod: pod("a", ""), Event: news, Status: report.PodStatus{Diagnosis: news}}, {Pod: pod("b", ""), Event: news}})
		synctest.Wait()
		if events, conditions := w.Unwritten(); events != MaxEvents+3 || conditions != 1 {
			t.Errorf("%d Events and %d conditions are unwritten, want %d and 1", events, conditions, MaxEvents+3)
		}
		w.Start(t.Context())
		synctest.Wait()
		if events, conditions := w.Unwritten(); events != 0 || conditions != 0 {
			t.Errorf("%d Events and %d conditions are left", events, conditions)
		}
	})
}

func TestAnEventOutlastsAnOutageButNotARefusal(t *testing.T) {
	for want, err := range map[int]error{
		21:           apierrors.NewTooManyRequests("busy", 1),
		maxTries + 1: apierrors.NewForbidden(schema.GroupResource{}, "event", errors.New("no")),
	} {
		withWriter(t, slices.Repeat([]error{err}, 20), func(t *testing.T, w *Writer, client *fake.Clientset) {
			w.Record(scheduled())
			if expectRequests(t, client, time.Hour, want); w.Backlog() != 0 {
				t.Errorf("the backlog is %d", w.Backlog())
			}
		})
	}
}

func TestOnlyTheLatestNewsReachesAPodThatStillWaits(t *testing.T) {
	conflict := apierrors.NewConflict(schema.GroupResource{}, "waiting", errors.New("stale"))
	withWriter(t, []error{conflict}, func(t *testing.T, w *Writer, client *fake.Clientset) {
		news := func(p *corev1.Pod, message string) report.Notice {
			return report.Notice{Pod: p, Status: report.PodStatus{Diagnosis: gang.Diagnosis{Reason: "Unschedulable", Message: message}}}
		}
		first := news(pod("waiting", ""), "first")
		first.Event = first.Status.Diagnosis
		w.Notify([]report.Notice{first, news(pod("bound", "n"), "late")})
		expectRequests(t, client, time.Millisecond, 1)
		w.Notify([]report.Notice{news(pod("waiting", ""), "second")})
		expectRequests(t, client, time.Minute, 3)
		patch := string(client.Actions()[1].(clienttesting.PatchAction).GetPatch())
		if !strings.Contains(patch, "second") || !strings.Contains(patch, `"resourceVersion":"1"`) || !client.Actions()[2].Matches("create", "events") {
			t.Errorf("got the patch %s and then %v", patch, client.Actions()[2])
		}
	})
}
