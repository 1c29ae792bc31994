package podgroup

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/controller/demand"
	"github.com/lockstep-scheduler/lockstep/internal/controller/grouper"
	"github.com/lockstep-scheduler/lockstep/internal/controller/quota"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/process/crdcheck"
	"github.com/lockstep-scheduler/lockstep/pkg/generated/clientset/versioned"
)

const (
	controllerName = "lockstep-controller"
	workers        = 4
	// maxRetryDelay bounds how long status stays wrong after the API server has recovered.
	maxRetryDelay = 10 * time.Second
)

// Options is what the controller has to know about the scheduler and its own manager.
type Options struct {
	// SchedulerNames are the names of the scheduler's profiles.
	SchedulerNames []string
	// Args are the plugin's arguments, with their defaults.
	Args *configv1.LockstepArgs
	// LeaderElect says that the manager takes part in an election, and so may be a standby.
	LeaderElect bool
	// Namespace is Lockstep's own. If it has the PodTemplate lockstep-demand, the controller keeps pods there that show
	// placeholders to node autoscalers. It keeps none if this is empty.
	Namespace string
}

type reconciler struct {
	options Options
	config  *rest.Config
	kube    kubernetes.Interface
	groups  versioned.Interface

	informers informers

	grouper *grouper.Grouper
	// demand is nil without [Options.Namespace].
	demand  *demand.Keeper
	quotas  *quotas
	arbiter *quota.Arbiter
	tracker *memberTracker
	pacer   *pacer
	queue   priorityqueue.PriorityQueue[gang.Ref]
	synced  atomic.Bool

	// olderSchema is set while the API server drops Lockstep's fields from a PodGroup's status.
	// Whoever sets it sends on fieldsDropped, whose buffer takes that one value.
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
	dynamicClient, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, fmt.Errorf("create the client for workloads: %w", err)
	}
	r := &reconciler{
		options: options, config: mgr.GetConfig(), kube: kube, groups: groups,
		tracker:       newMemberTracker(options.Args),
		pacer:         newPacer(),
		fieldsDropped: make(chan struct{}, 1),
		queue: priorityqueue.New(controllerName, func(o *priorityqueue.Opts[gang.Ref]) {
			o.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[gang.Ref](100*time.Millisecond, maxRetryDelay)
		}),
	}
	r.informers, err = newInformers(kube, groups, options)
	if err != nil {
		return nil, fmt.Errorf("create the informers: %w", err)
	}
	r.quotas = newQuotas(kube, r.informers.quotas)
	r.arbiter, err = quota.NewArbiter(kube, options.SchedulerNames, r.informers.quotas, r.informers.podGroups)
	if err != nil {
		return nil, err
	}
	if options.Namespace != "" {
		// A client of its own has a rate limit of its own, so demand pods do not delay Events and deletions.
		demandClient, err := kubernetes.NewForConfigAndClient(protobuf, mgr.GetHTTPClient())
		if err != nil {
			return nil, fmt.Errorf("create the client for demand pods: %w", err)
		}
		r.demand = demand.New(demand.Config{
			Kube: demandClient, Namespace: options.Namespace, Quotas: r.informers.quotas,
			Describe: func(ref gang.Ref) *demand.Gang { return demandOf(r.tracker, ref) },
		})
	}
	r.grouper, err = grouper.New(grouper.Config{
		REST: r.config, Kube: kube, Groups: groups, Workloads: dynamicClient, SchedulerNames: options.SchedulerNames,
		PodGroups: r.informers.podGroups, GangGroups: r.informers.gangGroups,
		PassRuns: func(from, to gang.Ref) bool {
			defer r.markChanged(to)
			return r.tracker.passRuns(from, to)
		},
	})
	return r, err
}

// ready asks nothing of a standby, whose caches are filled only once it leads.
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
