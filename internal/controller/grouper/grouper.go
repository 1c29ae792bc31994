// Package grouper keeps PodGroups and GangGroups for the workloads whose pods ask for a gang, and tells
// each workload's user why its gang waits.
//
// A gang's groups are made when its first pod comes. They follow the workload's size, are stopped while it is suspended
// and once it has ended, and go with it. Package workload knows the kinds.
package grouper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
	"github.com/lockstep-scheduler/lockstep/pkg/generated/clientset/versioned"
)

const (
	name    = "lockstep-grouper"
	workers = 8
	// retryInterval is the pause before a workload is reconciled again if it waits for something that causes no watch event.
	retryInterval = time.Second
	// byWorkload is the index of the groups that are made from workloads.
	byWorkload = "workload"
	// byHeir is the index of those that a RayJob owns, or will inherit.
	byHeir = "heir"
)

// Config is what a grouper is made from.
type Config struct {
	REST      *rest.Config
	Kube      kubernetes.Interface
	Groups    versioned.Interface
	Workloads dynamic.Interface
	// SchedulerNames are the names of the scheduler's profiles.
	SchedulerNames []string
	// The caller runs these informers.
	PodGroups, GangGroups cache.SharedIndexInformer
	// PassRuns gives the runs of a stopped gang to another, and reports whether the status of that has them.
	PassRuns func(from, to gang.Ref) bool
}

// Grouper reconciles one workload at a time. A [gang.Ref] with the workload's kind names it.
type Grouper struct {
	config Config
	queue  priorityqueue.PriorityQueue[gang.Ref]
	kinds  map[string]*watchedKind
	pods   *podCounts
	events *eventRecorder
	// templates holds the GangTemplates.
	templates cache.SharedIndexInformer
}

// New returns a grouper that does nothing until it is run.
func New(config Config) (*Grouper, error) {
	g := &Grouper{
		config: config, kinds: map[string]*watchedKind{}, pods: newPodCounts(), events: newEventRecorder(config.Kube),
		queue: priorityqueue.New(name, func(o *priorityqueue.Opts[gang.Ref]) {
			o.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[gang.Ref](100*time.Millisecond, 30*time.Second)
		}),
	}
	errs := []error{g.watchTemplates()}
	for _, kind := range workload.Kinds() {
		watched, err := g.watchKind(kind)
		g.kinds[kind.API().Name()] = watched
		errs = append(errs, err)
	}
	errs = append(errs, g.followJobs(g.kinds[workload.JobKind].informer))
	groupChanged := func(obj any) {
		if key, made := workloadOf(obj); made {
			g.queue.Add(key)
		}
		if key, found := heirOf(obj); found {
			g.queue.Add(key)
		}
	}
	groupDeleted := func(obj any) {
		key, made := workloadOf(obj)
		if made && g.kinds[key.Kind] == nil {
			// Pods may name a controller that is gone. The garbage collector then deletes its group as fast as that is made.
			g.queue.AddAfter(key, retryInterval)
			return
		}
		groupChanged(obj)
	}
	for _, informer := range []cache.SharedIndexInformer{config.PodGroups, config.GangGroups} {
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: groupChanged, DeleteFunc: groupDeleted,
			// A group may pass from one owner to another.
			UpdateFunc: func(old, obj any) {
				groupChanged(old)
				groupChanged(obj)
			},
		})
		errs = append(errs, err, informer.AddIndexers(cache.Indexers{byWorkload: indexBy(workloadOf), byHeir: indexBy(heirOf)}))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, fmt.Errorf("watch the workloads: %w", err)
	}
	return g, nil
}

// indexBy indexes the objects for which keyOf finds a workload.
func indexBy(keyOf func(obj any) (gang.Ref, bool)) cache.IndexFunc {
	return func(obj any) ([]string, error) {
		if key, found := keyOf(obj); found {
			return []string{key.String()}, nil
		}
		return nil, nil
	}
}

// workloadOf returns the workload from which a group was made, if it was.
func workloadOf(obj any) (gang.Ref, bool) {
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = tombstone.Obj
	}
	group, ok := obj.(metav1.Object)
	if !ok || !source.Managed(group) || len(group.GetOwnerReferences()) == 0 {
		return gang.Ref{}, false
	}
	owner := group.GetOwnerReferences()[0]
	if workload.IsOfUnknownKind(group) {
		return keyOfUnknown(group.GetNamespace(), owner.Name, owner.UID), true
	}
	return gang.Ref{Kind: workload.KindNameOf(&owner), Namespace: group.GetNamespace(), Name: owner.Name}, true
}

// Run works until ctx ends. The pods that exist must have been counted.
func (g *Grouper) Run(ctx context.Context) {
	logger := klog.FromContext(ctx)
	loop, err := controller.NewTypedUnmanaged(name, controller.TypedOptions[gang.Ref]{
		Reconciler: g, MaxConcurrentReconciles: workers,
		NewQueue: func(string, workqueue.TypedRateLimiter[gang.Ref]) workqueue.TypedRateLimitingInterface[gang.Ref] {
			return g.queue
		},
		LogConstructor: func(key *gang.Ref) logr.Logger {
			if key == nil {
				return logger
			}
			return logger.WithValues("workload", *key)
		},
	})
	if err == nil {
		for _, kind := range g.kinds {
			go kind.run(ctx, g.config.REST)
		}
		go g.templates.RunWithContext(ctx)
		if cache.WaitForCacheSync(ctx.Done(), g.templates.HasSynced) {
			err = loop.Start(ctx)
		}
	}
	if err != nil {
		logger.Error(err, "No gang is made from a workload")
	}
}

// Reconcile brings one workload's groups up to date, and records Events on it.
func (g *Grouper) Reconcile(ctx context.Context, key gang.Ref) (reconcile.Result, error) {
	kind := g.kinds[key.Kind]
	pods := g.pods.of(key)
	have := g.groupsOf(key)
	if kind == nil {
		return g.reconcileUnknown(ctx, key, pods, have)
	}
	// The size of a JobSet depends on its Jobs.
	if !kind.informer.HasSynced() || !g.kinds[workload.JobKind].informer.HasSynced() {
		kind.discoverNow()
		return retryIf(len(pods) > 0 || !have.isEmpty()), nil
	}
	w := kind.get(key)
	// A RayJob has no groups but those of a cluster that has gone.
	if w == nil || key.Kind == workload.RayJobKind {
		return g.reconcileGone(ctx, key, have)
	}
	if w.Heir != nil {
		// KubeRay makes a deleted cluster again under the same name. The heir sees to the rest, once it has the former groups.
		if _, err := g.leave(ctx, have.takeOthers(w)); err != nil {
			return reconcile.Result{}, err
		}
	}
	if awaitsCollection(kind.API(), w, pods, have, time.Now()) {
		_, err := g.apply(ctx, have, groups{})
		return retryIf(err == nil), err
	}
	interrupted, err := g.resume(ctx, kind, w)
	if err != nil {
		return reconcile.Result{}, err
	}
	if w.Deleted {
		return g.reconcileGone(ctx, key, have)
	}
	w, err = g.withSizesNow(ctx, key, w, pods, have)
	if err != nil {
		return reconcile.Result{}, err
	}
	want, problems := groupsFor(kind.API(), g.withMinMembers(w, pods, have), pods, have)
	problems = append(problems, g.joinPair(kind, w, want)...)
	retry, err := g.settle(ctx, key, kind.API(), w, state{pods, have}, want, problems)
	if err != nil {
		return reconcile.Result{}, err
	}
	return retryIf(retry || interrupted), nil
}

// reconcileGone is for the groups of a workload that has gone, or is going.
func (g *Grouper) reconcileGone(ctx context.Context, key gang.Ref, have groups) (reconcile.Result, error) {
	g.events.forget(key)
	retry, err := g.leave(ctx, have)
	return retryIf(retry && err == nil), err
}

// state is what a workload has now.
type state struct {
	pods map[Pod]int
	have groups
}

// settle writes the groups that w should have, and tells its user how they stand. retry is set if it waits for something that causes no watch event.
func (g *Grouper) settle(ctx context.Context, key gang.Ref, api workload.API, w *workload.Workload, now state, want groups, problems []workload.Problem) (retry bool, _ error) {
	taken, err := g.apply(ctx, now.have, want)
	if apierrors.IsAlreadyExists(err) {
		// The cache has yet to show that group.
		return true, nil
	}
	problems = append(problems, taken...)
	if refusal := refusalIn(err); refusal != nil {
		problems = append(problems, *refusal)
	}
	now.have = now.have.live()
	drafts, postponed := draftsOfGangs(w, now.have, now.pods, time.Now())
	recordErr := g.events.recordNew(ctx, key, api, w, append(drafts, draftsOfProblems(problems)...))
	unseen, reportErr := g.reportToNatives(ctx, w, now)
	if err = cmp.Or(err, recordErr, reportErr); err != nil {
		return false, err
	}
	return postponed || unseen || len(taken) > 0, nil
}

func retryIf(retry bool) reconcile.Result {
	if retry {
		return reconcile.Result{RequeueAfter: retryInterval}
	}
	return reconcile.Result{}
}

// groupsOf returns the groups that have been made from a workload.
func (g *Grouper) groupsOf(key gang.Ref) groups {
	return g.groupsBy(byWorkload, key)
}

func (g *Grouper) groupsBy(index string, key gang.Ref) groups {
	return groups{indexed[*schedulingv1alpha1.PodGroup](g.config.PodGroups, index, key), indexed[*lockstepv1alpha1.GangGroup](g.config.GangGroups, index, key)}
}

func indexed[G metav1.Object](informer cache.SharedIndexInformer, index string, key gang.Ref) map[string]G {
	// The index exists.
	objects, _ := informer.GetIndexer().ByIndex(index, key.String())
	byName := map[string]G{}
	for _, obj := range objects {
		byName[obj.(G).GetName()] = obj.(G)
	}
	return byName
}

// StillNeeds reports whether pg's workload, as the API server has it now, needs all of pg's minimum.
// It is true of a PodGroup that was not made from a workload.
func (g *Grouper) StillNeeds(ctx context.Context, pg *schedulingv1alpha1.PodGroup) (bool, error) {
	key, made := workloadOf(pg)
	kind := g.kinds[key.Kind]
	if !made || kind == nil {
		return true, nil
	}
	if !g.templates.HasSynced() {
		return false, nil
	}
	w, err := kind.fetch(ctx, key)
	if w == nil {
		return false, err
	}
	pods := g.pods.of(key)
	have := g.groupsOf(key)
	w, err = g.withSizesNow(ctx, key, w, pods, have)
	if err != nil {
		return false, err
	}
	want, _ := groupsFor(kind.API(), g.withMinMembers(w, pods, have), pods, have)
	wanted := source.LivePodGroup(want.podGroups[pg.Name])
	return wanted != nil && sameOwner(wanted, pg) && wanted.Spec.MinMember >= pg.Spec.MinMember, nil
}
