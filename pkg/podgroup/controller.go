package podgroup

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/crdcheck"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/pkg/generated/clientset/versioned"
	lockstepinformers "github.com/lockstep-scheduler/lockstep/pkg/generated/informers/externalversions/lockstep/v1alpha1"
	schedulinginformers "github.com/lockstep-scheduler/lockstep/pkg/generated/informers/externalversions/scheduling/v1alpha1"
)

const (
	controllerName = "lockstep-controller"
	workers        = 4
	// maxRetryDelay bounds how long status stays wrong after the API server has recovered.
	maxRetryDelay = 10 * time.Second
	// flushTimeout is below the manager's and the kubelet's 30 s of grace.
	flushTimeout = 20 * time.Second
)

// Options is what the controller has to know about the scheduler and its own manager.
type Options struct {
	// SchedulerNames are the names of the scheduler's profiles.
	SchedulerNames []string
	// Args are the plugin's arguments, with their defaults.
	Args *configv1.LockstepArgs
	// LeaderElect says that the manager takes part in an election, and so may be a standby.
	LeaderElect bool
}

type reconciler struct {
	options Options
	config  *rest.Config
	kube    kubernetes.Interface
	groups  versioned.Interface

	// These are used in place of the manager's cache, because the GangGroup informer may start at any time and
	// the pod handler looks groups up for every event.
	pods, podGroups, gangGroups cache.SharedIndexInformer

	catalog catalog
	witness *witness
	pacer   *pacer
	queue   priorityqueue.PriorityQueue[gangKey]
	synced  atomic.Bool

	// olderSchema is set while the API server drops Lockstep's fields from a PodGroup's status.
	// Whoever sets it sends on fieldsDropped, which has room for that.
	olderSchema   atomic.Bool
	fieldsDropped chan struct{}
}

// Setup adds the controller to mgr, where it runs while mgr leads. It fails if the cluster serves no PodGroups.
func Setup(ctx context.Context, mgr manager.Manager, options Options) error {
	served, err := crdcheck.Check(ctx, mgr.GetConfig())
	if err != nil {
		return err
	}
	r, err := newReconciler(mgr, options)
	if err != nil {
		return err
	}
	return errors.Join(
		metrics.Registry.Register(memberLossDeletions),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return r.run(ctx, served) })),
		mgr.AddReadyzCheck("synced", func(*http.Request) error { return r.ready(mgr.Elected()) }),
	)
}

func newReconciler(mgr manager.Manager, options Options) (*reconciler, error) {
	protobuf := rest.CopyConfig(mgr.GetConfig())
	protobuf.ContentType = runtime.ContentTypeProtobuf
	kube, err := kubernetes.NewForConfigAndClient(protobuf, mgr.GetHTTPClient())
	if err != nil {
		return nil, fmt.Errorf("create the client for pods: %w", err)
	}
	groups, err := versioned.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, fmt.Errorf("create the client for groups: %w", err)
	}
	membersOnly := func(list *metav1.ListOptions) { list.LabelSelector = schedulingv1alpha1.PodGroupLabel }
	r := &reconciler{
		options: options, config: mgr.GetConfig(), kube: kube, groups: groups,
		pods:          coreinformers.NewFilteredPodInformer(kube, metav1.NamespaceAll, 0, nil, membersOnly),
		podGroups:     schedulinginformers.NewPodGroupInformer(groups, metav1.NamespaceAll, 0, podGroupIndexers),
		gangGroups:    lockstepinformers.NewGangGroupInformer(groups, metav1.NamespaceAll, 0, gangGroupIndexers),
		pacer:         newPacer(),
		fieldsDropped: make(chan struct{}, 1),
		queue: priorityqueue.New(controllerName, func(o *priorityqueue.Opts[gangKey]) {
			o.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[gangKey](100*time.Millisecond, maxRetryDelay)
		}),
	}
	r.catalog = catalog{podGroups: r.podGroups.GetIndexer(), gangGroups: r.gangGroups.GetIndexer()}
	r.witness = newWitness(r.catalog, options)
	return r, errors.Join(r.pods.SetTransform(trim), r.podGroups.SetTransform(trim), r.gangGroups.SetTransform(trim))
}

// ready counts a standby as ready, or a rolling update could never replace the leader.
func (r *reconciler) ready(elected <-chan struct{}) error {
	standby := r.options.LeaderElect
	select {
	case <-elected:
		standby = false
	default:
	}
	if !standby && !r.synced.Load() {
		return errors.New("the caches have not synced")
	}
	return nil
}

// run reconciles until ctx ends, and then writes what it had postponed.
func (r *reconciler) run(ctx context.Context, served crdcheck.Served) error {
	logger := klog.FromContext(ctx)
	loop, err := controller.NewTypedUnmanaged(controllerName, controller.TypedOptions[gangKey]{
		Reconciler:              r,
		MaxConcurrentReconciles: workers,
		NewQueue: func(string, workqueue.TypedRateLimiter[gangKey]) workqueue.TypedRateLimitingInterface[gangKey] {
			return r.queue
		},
		LogConstructor: func(key *gangKey) logr.Logger {
			if key == nil {
				return logger
			}
			return logger.WithValues("gang", key.ObjectName)
		},
	})
	if err != nil {
		return fmt.Errorf("create the controller: %w", err)
	}
	// The informers outlive ctx, so that the flush can get over a conflict.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWatching()
	if synced, err := r.watch(watching, served, ctx.Done()); !synced {
		return err
	}
	r.recall()
	r.synced.Store(true)
	go r.followSchema(ctx)
	if err := loop.Start(ctx); err != nil {
		return fmt.Errorf("run the controller: %w", err)
	}
	flushing, cancel := context.WithTimeout(watching, flushTimeout)
	defer cancel()
	r.flush(flushing)
	return nil
}

// watch starts the informers, and reports whether their handlers saw all that exists before giveUp was closed.
func (r *reconciler) watch(ctx context.Context, served crdcheck.Served, giveUp <-chan struct{}) (bool, error) {
	pods, podsErr := r.pods.AddEventHandler(handle(r.podChanged))
	podGroups, podGroupsErr := r.podGroups.AddEventHandler(handle(r.podGroupChanged))
	gangGroups, gangGroupsErr := r.gangGroups.AddEventHandler(handle(r.gangGroupChanged))
	if err := errors.Join(podsErr, podGroupsErr, gangGroupsErr); err != nil {
		return false, fmt.Errorf("register event handlers: %w", err)
	}
	go r.pods.RunWithContext(ctx)
	go r.podGroups.RunWithContext(ctx)
	go func() {
		if served.GangGroups || crdcheck.WaitForGangGroups(ctx, r.config) == nil {
			r.gangGroups.RunWithContext(ctx)
		}
	}()
	synced := []cache.InformerSynced{pods.HasSynced, podGroups.HasSynced}
	if served.GangGroups {
		synced = append(synced, gangGroups.HasSynced)
	}
	return cache.WaitForCacheSync(giveUp, synced...), nil
}

// recall takes over from the previous controller.
func (r *reconciler) recall() {
	now, waiting := time.Now(), 0
	r.witness.recall(now)
	for _, obj := range r.pods.GetStore().List() {
		if standing(obj.(*corev1.Pod)) == gang.Waiting {
			waiting++
		}
	}
	r.pacer.backlog(waiting, now)
}

// followSchema completes every status once an older PodGroup CRD has been replaced.
func (r *reconciler) followSchema(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.fieldsDropped:
		}
		if crdcheck.WaitForCurrentSchema(ctx, r.config) != nil {
			return
		}
		r.olderSchema.Store(false)
		for _, obj := range r.catalog.podGroups.List() {
			r.touchPodGroup(cache.MetaObjectToName(obj.(*schedulingv1alpha1.PodGroup)))
		}
	}
}

// flush writes the status of every gang that has changes. It deletes nothing: that can wait for the next leader.
func (r *reconciler) flush(ctx context.Context) {
	keys := r.pacer.drain()
	workqueue.ParallelizeUntil(ctx, workers, len(keys), func(i int) {
		err := retry.OnError(retry.DefaultBackoff, func(error) bool { return ctx.Err() == nil }, func() error {
			if v := r.view(keys[i]); v != nil {
				return r.writeStatus(ctx, v, time.Now())
			}
			return nil
		})
		if err != nil {
			klog.FromContext(ctx).Error(err, "Could not write a status before shutting down", "gang", keys[i].ObjectName)
		}
	})
}
