package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/pkg/generated/clientset/versioned"
	"github.com/lockstep-scheduler/lockstep/pkg/generated/informers/externalversions"
)

const reviewInterval = 250 * time.Millisecond

// observer watches the API server directly, and applies the rules that hold at all times.
type observer struct {
	report    *report
	informers []cache.SharedIndexInformer
	suspects  suspects
	// overQuota has less time than the other suspects, except underFaults.
	overQuota   suspects
	underFaults atomic.Bool

	mu        sync.Mutex
	deletions *deletions
	evictions *evictions
	restarts  *restarts
}

func observe(ctx context.Context, cluster *testcluster.Cluster, report *report) (*observer, error) {
	groupClient, err := versioned.NewForConfig(cluster.Config)
	if err != nil {
		return nil, fmt.Errorf("connect the observer: %w", err)
	}
	builtIn := informers.NewSharedInformerFactory(cluster.Kube, 0)
	core := builtIn.Core().V1()
	groups := externalversions.NewSharedInformerFactory(groupClient, 0)
	o := &observer{report: report, evictions: newEvictions(report)}
	o.deletions, o.restarts = newDeletions(report, o.evictions.history), newRestarts(report, o.evictions.history)
	o.informers = []cache.SharedIndexInformer{
		core.Pods().Informer(), core.Nodes().Informer(), builtIn.Resource().V1().ResourceClaims().Informer(),
		groups.Scheduling().V1alpha1().PodGroups().Informer(), groups.Lockstep().V1alpha1().GangGroups().Informer(),
	}
	if _, err := core.Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { o.podChanged(pod.(*corev1.Pod), false) },
		UpdateFunc: func(old, pod any) { o.podUpdated(old.(*corev1.Pod), pod.(*corev1.Pod)) },
		DeleteFunc: o.podDeleted,
	}); err != nil {
		return nil, fmt.Errorf("watch pods: %w", err)
	}
	for _, informer := range append([]cache.SharedIndexInformer{core.Events().Informer()}, o.informers...) {
		if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { o.created(object.(metav1.Object)) },
			UpdateFunc: func(_, object any) { o.stored(object.(metav1.Object)) },
		}); err != nil {
			return nil, fmt.Errorf("watch objects: %w", err)
		}
		go informer.RunWithContext(ctx)
		if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			return nil, ctx.Err()
		}
	}
	go wait.Until(o.review, reviewInterval, ctx.Done())
	return o, nil
}

func (o *observer) world() *world {
	var objects []metav1.Object
	for _, informer := range o.informers {
		for _, object := range informer.GetStore().List() {
			objects = append(objects, object.(metav1.Object))
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.evictions.history.recall(newWorld(objects...))
}

func (o *observer) review() {
	w, now := o.world(), time.Now()
	partial := slices.DeleteFunc(w.stalled(), func(f finding) bool { return f.count != partlyStarted })
	o.report.add(append(w.overcommits(), w.doubleBooked()...)...)
	o.record(func() {
		o.deletions.review(w, now)
		o.evictions.review(w, now)
		o.restarts.review(w, now)
		wrong := slices.Concat(partial, w.wrongDevices(), w.starvedHolders(now), w.behindStuckVictims(now), w.heldForEndlessPods(now), w.overtaken(o.evictions.history, now))
		o.report.add(o.suspects.overdue(wrong, now, grace)...)
	})
	lag := quotaGrace
	if o.underFaults.Load() {
		lag = grace
	}
	o.report.add(o.overQuota.overdue(w.heldBeyondQuota(), now, lag)...)
}

// stored takes each version of every object that is watched.
func (o *observer) stored(object metav1.Object) {
	o.report.add(leaks(object)...)
	o.record(func() { o.evictions.history.noteObject(object) })
}

func (o *observer) created(object metav1.Object) {
	o.stored(object)
	if event, isEvent := object.(*corev1.Event); isEvent {
		switch event.Reason {
		case "Borrowing":
			o.borrowed(event)
		case "NodeAvoided":
			o.report.tally("Seen: nodes that a gang came to avoid")
		}
	}
}

func (o *observer) borrowed(event *corev1.Event) {
	borrower := jobOf(event.InvolvedObject.Name)
	n := loan{lender: aliasIn(event.Message), at: event.EventTime.Time, promised: strings.Contains(event.Message, "has promised")}
	o.record(func() { o.evictions.history.of(borrower).loans.Insert(n) })
	switch {
	case !n.promised:
		o.report.tally("Seen: loans to a lower priority")
	case !strings.Contains(borrower, probeMark):
		o.report.tally(loans)
	}
}

// awaitVerdicts returns once every eviction and nomination has been judged.
func (o *observer) awaitVerdicts(ctx context.Context) error {
	return testcluster.Eventually(ctx, func() (err error) {
		o.record(func() {
			if left := len(o.evictions.open) + len(o.evictions.nominations); left > 0 {
				err = fmt.Errorf("%d evictions and nominations are still to be judged", left)
			}
		})
		return err
	})
}

func (o *observer) record(change func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	change()
}

func (o *observer) podChanged(pod *corev1.Pod, gone bool) {
	o.record(func() {
		o.deletions.changed(pod, gone, time.Now())
		o.evictions.changed(pod, gone, time.Now())
		o.restarts.changed(pod, gone, time.Now())
	})
}

func (o *observer) podUpdated(old, pod *corev1.Pod) {
	if old.UID != pod.UID {
		o.podDeleted(cache.DeletedFinalStateUnknown{Obj: old})
	}
	o.podChanged(pod, false)
	if old.Spec.NodeName != pod.Spec.NodeName {
		o.report.tally("Seen: pods bound")
		o.report.add(o.world().overcommits()...)
	}
}

func (o *observer) podDeleted(object any) {
	if tombstone, missed := object.(cache.DeletedFinalStateUnknown); missed {
		pod := tombstone.Obj.(*corev1.Pod)
		o.record(func() {
			o.deletions.missed(pod, time.Now())
			o.evictions.history.note(pod, true, time.Now())
			o.restarts.changed(pod, true, time.Now())
		})
		o.noteGap()
		return
	}
	o.podChanged(object.(*corev1.Pod), true)
}

// noteGap is for when a scheduler or the observer has listed the pods, and so may have missed versions of them.
func (o *observer) noteGap() {
	o.record(func() { o.restarts.gap = time.Now() })
}

// excusePod and excuseJob announce the soak's own deletions.
func (o *observer) excusePod(pod *corev1.Pod) {
	o.record(func() { o.deletions.ownPods.Insert(pod.UID) })
}

func (o *observer) excuseJob(name string) {
	o.record(func() { o.deletions.ownJobs.Insert(name) })
}
