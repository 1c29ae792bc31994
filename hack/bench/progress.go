package main

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/pkg/generated/clientset/versioned"
	"github.com/lockstep-scheduler/lockstep/pkg/generated/informers/externalversions"
)

// checklist ticks off names, and remembers when it first and last did.
type checklist struct {
	mu   sync.Mutex
	open sets.Set[string]
	// spare is how many of the names may stay open.
	spare       int
	first, last time.Time
}

// tick reports whether the name was open.
func (c *checklist) tick(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.open.Has(name) {
		return false
	}
	c.open.Delete(name)
	c.last = time.Now()
	c.first = cmp.Or(c.first, c.last)
	return true
}

func (c *checklist) state() (open int, last time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(len(c.open)-c.spare, 0), c.last
}

func (c *checklist) began() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.first
}

// progress is what the API server has yet to show: the pods' binds and Scheduled Events, and the groups' status.
type progress struct {
	binds, events, statuses checklist
	// sizes and bound are by gang. Only the pod handler uses them.
	sizes map[string]int
	bound map[string][]*corev1.Pod
}

func newProgress(w workload, subject string) *progress {
	p := &progress{sizes: map[string]int{}, bound: map[string][]*corev1.Pod{}}
	p.binds.open = sets.New[string]()
	p.statuses.open = sets.New[string]()
	for _, b := range w.timed() {
		for i := range b.gangs {
			gang := b.gangName(i)
			p.sizes[gang] = b.size
			for member := range b.size {
				p.binds.open.Insert(podName(gang, member))
			}
			if b.kind != plain && subject != blind && subject != stock {
				p.statuses.open.Insert(gang)
			}
		}
	}
	if ends := w.turnover.ends; ends > 0 {
		// The scheduler chooses which gangs of the backlog start.
		p.statuses.spare = w.backlog[0].gangs - ends
		p.binds.spare = p.statuses.spare * w.backlog[0].size
		p.events.spare = p.binds.spare
	}
	if subject != blind {
		p.events.open = p.binds.open.Clone()
	}
	return p
}

// watch returns once every watch is under way.
func (r *run) watch(ctx context.Context) error {
	factory := informers.NewSharedInformerFactory(r.kube, 0)
	scheduled := informers.NewSharedInformerFactoryWithOptions(r.kube, 0,
		informers.WithTweakListOptions(func(o *metav1.ListOptions) { o.FieldSelector = "reason=Scheduled" }))
	groupClient, err := versioned.NewForConfig(r.cluster.Config)
	if err != nil {
		return fmt.Errorf("connect: %w", err)
	}
	groups := externalversions.NewSharedInformerFactory(groupClient, 0).Scheduling().V1alpha1().PodGroups().Informer()
	if r.subject == inTree {
		groups = factory.Scheduling().V1beta1().PodGroups().Informer()
	}
	see := func(object any) { r.see(ctx, object) }
	for _, informer := range []cache.SharedIndexInformer{factory.Core().V1().Pods().Informer(), scheduled.Core().V1().Events().Informer(), groups} {
		handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: see, UpdateFunc: func(_, object any) { see(object) }})
		if err != nil {
			return fmt.Errorf("watch: %w", err)
		}
		go informer.RunWithContext(ctx)
		if !cache.WaitForCacheSync(ctx.Done(), handler.HasSynced) {
			return context.Cause(ctx)
		}
	}
	return nil
}

func (r *run) see(ctx context.Context, object any) {
	switch o := object.(type) {
	case *corev1.Pod:
		if o.Spec.NodeName != "" && r.binds.tick(o.Name) && r.workload.runFor > 0 {
			gang := o.Labels[gangLabel]
			if r.bound[gang] = append(r.bound[gang], o); len(r.bound[gang]) == r.sizes[gang] {
				r.finishLater(ctx, r.bound[gang])
			}
		}
	case *corev1.Event:
		r.events.tick(o.InvolvedObject.Name)
	case *schedulingv1alpha1.PodGroup:
		if o.Status.Phase != "" && o.Status.Phase != schedulingv1alpha1.PhasePending {
			// A group that is made from a Job has a name of its own.
			r.statuses.tick(ptr.Deref(metav1.GetControllerOf(o), metav1.OwnerReference{Name: o.Name}).Name)
		}
	case *schedulingv1beta1.PodGroup:
		if meta.IsStatusConditionTrue(o.Status.Conditions, schedulingv1beta1.PodGroupInitiallyScheduled) {
			r.statuses.tick(o.Name)
		}
	}
}

// finishLater stands in for the kubelets of a gang that has just become whole, at one write for each pod.
// It stands in for the controller that deallocates claims too.
func (r *run) finishLater(ctx context.Context, pods []*corev1.Pod) {
	time.AfterFunc(r.workload.runFor, func() {
		for _, pod := range pods {
			pod = pod.DeepCopy()
			pod.ResourceVersion = ""
			pod.Status.Phase = corev1.PodSucceeded
			go func() {
				if _, err := r.kube.CoreV1().Pods(namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{}); err != nil {
					r.fail(fmt.Errorf("finish %s: %w", pod.Name, err))
				}
				for _, claim := range pod.Spec.ResourceClaims {
					if _, err := r.kube.ResourceV1().ResourceClaims(namespace).Patch(ctx, *claim.ResourceClaimName, types.MergePatchType,
						[]byte(`{"status": {"allocation": null, "reservedFor": null}}`), metav1.PatchOptions{}, "status"); err != nil {
						r.fail(fmt.Errorf("deallocate the claim of %s: %w", pod.Name, err))
					}
				}
			}()
		}
	})
}
