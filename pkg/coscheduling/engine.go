package coscheduling

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
	"github.com/lockstep-scheduler/lockstep/internal/process/crdcheck"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/apiwriter"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/hints"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/host"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/loop"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/pkg/generated/clientset/versioned"
)

const (
	// tickInterval is the precision of every deadline.
	tickInterval = 100 * time.Millisecond
	// shutdownLimit bounds the work after SIGTERM. It is below a pod's default grace period.
	shutdownLimit = 25 * time.Second
)

// engine implements [command.Engine]. It wires the parts together and sees to their life cycle.
type engine struct {
	*attempts
	*plainPods
	scheduler *host.Scheduler
	rules     *rules
	usage     *usagePublisher
	clearance *clearancePublisher
	warner    *warner
	// publishOverview runs until its context ends. It first waits for the CRD, if that is missing.
	publishOverview func(context.Context)
	// synced is closed once the queue knows every group and pod that existed at the start.
	synced  chan struct{}
	leading atomic.Bool
}

func newEngine(ctx context.Context, s *host.Scheduler) *engine {
	logger := klog.FromContext(ctx).WithName(configv1.PluginName)
	rules := newRules(ctx, logger, s)
	e := &engine{
		attempts:  &attempts{ctx: ctx, logger: logger, scheduler: s, rules: rules, nodes: s.Informers.Core().V1().Nodes().Lister()},
		plainPods: &plainPods{scheduler: s, rules: rules},
		scheduler: s,
		rules:     rules,
		synced:    make(chan struct{}),
	}
	e.metrics = newMetrics(e)
	rules.metrics = e.metrics
	return e
}

func (e *engine) Start(config *rest.Config) error {
	served, err := crdcheck.Check(e.ctx, config)
	if err != nil {
		return err
	}
	// Events get a rate limit of their own, as in kube-scheduler.
	eventClient, err := kubernetes.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("make the client for Events: %w", err)
	}
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeJSON
	config.AcceptContentTypes = runtime.ContentTypeJSON
	config.Wrap(crdcheck.RetryFirstWatch)
	groupClient, err := versioned.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("make the client for groups: %w", err)
	}
	groups := newGroupInformers(groupClient)
	e.connect(eventClient, groups.reports(groupClient))
	groupsSynced, err := groups.feed(e.ctx, e.rules, served, config)
	if err != nil {
		return err
	}
	quotasSynced, err := followQuotas(e.scheduler.Informers.Core().V1().ResourceQuotas(), e.rules)
	if err != nil {
		return err
	}
	admissionSynced, err := followAdmission(e.scheduler.Informers, e.rules)
	if err != nil {
		return err
	}
	teamsSynced, err := followTeams(e.ctx, groups.teams, e.rules, served, config)
	if err != nil {
		return err
	}
	reservationsSynced, err := followReservations(e.ctx, groups.reservations, e.rules, served, config)
	if err != nil {
		return err
	}
	e.usage = &usagePublisher{
		rules: e.rules, client: groupClient.LockstepV1alpha1().Teams(), teams: groups.teams.Lister(), namespaces: e.scheduler.Informers.Core().V1().Namespaces().Lister(),
	}
	calendar := &calendarSource{rules: e.rules, pods: e.scheduler.Informers.Core().V1().Pods().Informer(), reservations: groups.reservations.Lister()}
	e.clearance = &clearancePublisher{calendarSource: calendar, client: groupClient.LockstepV1alpha1().NodeReservations()}
	e.warner = newWarner(calendar)
	overview := &overviewPublisher{rules: e.rules, client: groupClient.LockstepV1alpha1().Overviews(), informer: groups.overviews}
	e.publishOverview = func(ctx context.Context) {
		crdcheck.RunOnceServed(ctx, config, crdcheck.Overviews, served.Overviews, overview.run)
	}
	legacyregistry.RawMustRegister(e.metrics.collectors()...)
	go e.run(slices.Concat(groupsSynced, teamsSynced, reservationsSynced, admissionSynced, e.scheduler.Synced(), []cache.DoneChecker{quotasSynced}))
	return nil
}

// connect gives the engine its ways to write.
func (e *engine) connect(eventClient kubernetes.Interface, reports *apiwriter.Reports) {
	pods := e.scheduler.Informers.Core().V1().Pods().Lister()
	e.rules.writer = apiwriter.New(e.scheduler.Client, eventClient, pods)
	e.rules.reports = reports
	e.rules.evictor = newEvictor(e.ctx, e.scheduler, e.rules, e.metrics.victims)
}

// run keeps the queue's time. It does so on a standby too, whose repair holds must be right when it takes over.
func (e *engine) run(informers []cache.DoneChecker) {
	synced := cache.WaitFor(e.ctx, "", informers...)
	if !synced {
		return
	}
	e.rules.Apply(e.rules.loop.Queue.Gangs.RestoreRuns)
	close(e.synced)
	wait.UntilWithContext(e.ctx, func(context.Context) { e.rules.Apply(e.rules.loop.Tick) }, tickInterval)
}

func (e *engine) Lead() error {
	select {
	case <-e.synced:
	case <-e.ctx.Done():
		return fmt.Errorf("wait for the groups to sync: %w", e.ctx.Err())
	}
	e.rules.writer.Start(e.ctx)
	e.rules.reports.Start(e.ctx)
	claims := claimSweeper{scheduler: e.scheduler, rules: e.rules}
	claims.deleteInherited(e.ctx)
	e.rules.apply(func(q *queue.Queue, now time.Time) {
		q.Nodes.Remove(func(node string) bool {
			_, err := e.nodes.Get(node)
			return err != nil
		}, now)
		e.rules.loop.TakeOver(now)
	})
	// This comes after the takeover, which has resumed the evictions of whole gangs.
	e.rules.evictor.finishLastLeadersWork()
	e.leading.Store(true)
	e.usage.start(e.ctx)
	go e.clearance.run(e.ctx)
	go e.warner.run(e.ctx)
	go claims.run(e.ctx)
	go e.publishOverview(e.ctx)
	return nil
}

// Shutdown waits for the binds, evictions and writes that are under way. It logs how many there are at its
// start too, because a shorter grace period or a second signal would leave no time for that at its end.
func (e *engine) Shutdown() {
	e.logger.Info("Finishing binds and writes before stopping", e.unfinished()...)
	e.rules.writer.Hurry()
	// A bind's Event is queued a moment after the bind shows, so one quiet look is not enough.
	quietLooks := 0
	err := wait.PollUntilContextTimeout(e.ctx, tickInterval, shutdownLimit, true, func(context.Context) (bool, error) {
		quietLooks++
		if e.rules.binding() > 0 || e.rules.writer.Binding() || e.rules.evictor.busy() || e.rules.backlog() > 0 {
			quietLooks = 0
		}
		return quietLooks > 1, nil
	})
	if err != nil {
		e.logger.Error(err, "Stopping before all binds and writes are done", e.unfinished()...)
		return
	}
	e.logger.Info("All binds and writes are done")
}

// unfinished returns the keys and values with which to log the work that is left.
func (e *engine) unfinished() []any {
	events, conditions := e.rules.writer.Unwritten()
	return []any{"binds", e.rules.binding(), "events", events, "podConditions", conditions, "groupStatuses", e.rules.reports.Backlog()}
}

func (e *engine) PodChanged(pod *corev1.Pod) {
	e.rules.apply(func(q *queue.Queue, now time.Time) {
		q.Gangs.Set(e.rules.catalog.SetTemplateChoice(pod.UID, source.TemplateChoiceOf(pod)), now)
		q.Pods.Set(pod, now)
	})
}

func (e *engine) PodDeleted(pod *corev1.Pod) {
	e.rules.apply(func(q *queue.Queue, now time.Time) {
		q.Pods.Delete(pod, now)
		q.Gangs.Set(e.rules.catalog.SetTemplateChoice(pod.UID, source.TemplateChoice{}), now)
	})
}

func (e *engine) Observe(event hints.ClusterEvent) {
	e.rules.Apply(func(now time.Time) { e.rules.loop.Observe(loop.ChangeOf(e.logger, e.scheduler.Hints, event), now) })
}

func (e *engine) EndOf(pod *corev1.Pod, now time.Time) time.Time {
	if !source.IsMember(pod) {
		return gang.EndOf(pod, time.Time{}, now)
	}
	return read(e.rules, func(q *queue.Queue) time.Time { return q.Pods.EndOf(pod, now) })
}

func (e *engine) Holds() hold.Set { return read(e.rules, (*queue.Queue).Holds) }

func (e *engine) LeftToPlanner(pod types.UID) bool {
	return read(e.rules, func(q *queue.Queue) bool { return q.Pods.InGang(pod) || q.PlainPods.IsGuaranteed(pod) })
}

// ClaimOf works out no turn while the first lists come in. It would be wrong, and cost a balance for each pod.
func (e *engine) ClaimOf(pod *corev1.Pod) (claim queue.Claim) {
	select {
	case <-e.synced:
		e.rules.apply(func(q *queue.Queue, now time.Time) { claim = q.PlainPods.ClaimOf(pod, now) })
	default:
		claim.Key = order.KeyOf(pod, time.Now())
	}
	return claim
}

func (e *engine) NodeChanged(name string, node *corev1.Node) {
	e.rules.apply(func(q *queue.Queue, now time.Time) { q.Nodes.Set(name, node, now) })
}

func (e *engine) Writer() *apiwriter.Writer { return e.rules.writer }
