package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const (
	rackLabel   = "rack"
	middleClass = "middle"
	highClass   = "high"

	racks, nodesPerRack, gpusPerNode = 3, 4, 8
	// maxJobs ask for about twice the GPUs that there are.
	maxJobs         = 20
	arrivalsPerTick = 2
	loadTick        = 250 * time.Millisecond
	// linger is how long a finished job's objects stay.
	linger = 2 * time.Second
)

// weather says what the load does besides keeping the objects of its jobs in existence.
type weather int

const (
	// still does nothing else.
	still weather = iota
	// ebbing also ends jobs.
	ebbing
	// stormy also starts jobs, and disturbs nodes, groups and members.
	stormy
)

// load plays the users, operators and administrators of the cluster. It retries by looking again at each tick.
type load struct {
	cluster  *testcluster.Cluster
	observer *observer
	report   *report

	jobDice, faultDice *rand.Rand
	nodes              []*node
	jobs               []*job
	serial             int
	nextDisturbance    time.Time
}

func newLoad(ctx context.Context, cluster *testcluster.Cluster, observer *observer, report *report) (*load, error) {
	l := &load{cluster: cluster, observer: observer, report: report, jobDice: random(1), faultDice: random(2)}
	for i := range racks * nodesPerRack {
		labels := map[string]string{rackLabel: fmt.Sprintf("rack-%d", i/nodesPerRack)}
		l.nodes = append(l.nodes, &node{template: testcluster.Node(fmt.Sprintf("node-%02d", i), gpusPerNode, labels)})
	}
	return l, errors.Join(
		l.createTenants(ctx),
		l.moveToDRA(ctx, l.nodes[:nodesPerRack]),
		l.create(ctx, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: middleClass}, Value: 10}),
		l.create(ctx, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: highClass}, Value: 100}),
	)
}

// runUntil fails only on a request that can never succeed. The API server may be away at any time.
func (l *load) runUntil(ctx context.Context, weather weather, done func() bool) error {
	for !done() {
		for _, err := range l.step(ctx, weather) {
			if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
				return fmt.Errorf("apply the load: %w", err)
			}
		}
		if !sleep(ctx, loadTick) {
			return ctx.Err()
		}
	}
	return nil
}

func (l *load) step(ctx context.Context, weather weather) []error {
	w, now := l.observer.world(), time.Now()
	errs := []error{l.tendNodes(ctx, w, weather == stormy), l.reapClaims(ctx, w)}
	if weather != still {
		errs = append(errs, l.enforceDeadlines(ctx, w))
	}
	if weather == stormy {
		errs = append(errs, l.disturb(ctx, w))
		for range min(maxJobs-len(l.jobs), arrivalsPerTick) {
			l.serial++
			j := randomJob(l.jobDice, fmt.Sprintf("%s-job%04d", pick(l.jobDice, namespaces...), l.serial))
			j.born, l.jobs = now, append(l.jobs, j)
			l.report.tally("Load: " + string(j.habit))
		}
	}
	jobErrs := make([]error, len(l.jobs))
	var operators sync.WaitGroup
	for i, j := range l.jobs {
		g := w.gang(j.name)
		if weather != still {
			j.advance(g, now)
		}
		operators.Go(func() { jobErrs[i] = l.operate(ctx, j, g) })
	}
	operators.Wait()
	l.jobs = slices.DeleteFunc(l.jobs, func(j *job) bool { return j.removed })
	return append(errs, jobErrs...)
}

// enforceDeadlines does what the simulated kubelets do not.
func (l *load) enforceDeadlines(ctx context.Context, w *world) error {
	return l.fail(ctx, w.filter(pastDeadline), deadlineExceeded)
}

func (l *load) operate(ctx context.Context, j *job, g *gang) error {
	switch {
	case j.removing:
		err := removeJob(ctx, l.cluster, l.observer, j.name)
		j.removed = err == nil
		return err
	case j.finishing:
		return l.finish(ctx, j, g)
	case j.restarter != nil:
		return l.restartOrSustain(ctx, j, g)
	}
	return l.sustain(ctx, j, g)
}

// sustain creates what a job lacks.
func (l *load) sustain(ctx context.Context, j *job, g *gang) error {
	for _, template := range j.objects {
		if !j.lacks(g, template) {
			continue
		}
		if err := l.create(ctx, template); err != nil {
			return err
		}
		if _, isPod := template.(*corev1.Pod); isPod {
			j.created.Insert(template.GetName())
		}
	}
	if !j.replaces {
		return nil
	}
	return l.deletePods(ctx, g.filter(func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed }))
}

// finish lets the bound members succeed. The others are no longer wanted.
func (l *load) finish(ctx context.Context, j *job, g *gang) error {
	errs := []error{l.deletePods(ctx, g.filter(waits))}
	running := g.filter(active)
	for _, pod := range running {
		errs = append(errs, l.cluster.SetPhase(ctx, pod.DeepCopy(), corev1.PodSucceeded))
	}
	if len(running) == 0 && j.finished.IsZero() {
		j.finished = time.Now()
		l.report.tally(jobsFinished)
	}
	return errors.Join(errs...)
}

// clear removes every job.
func (l *load) clear(ctx context.Context) error {
	for _, j := range l.jobs {
		j.removing = true
	}
	return testcluster.Eventually(ctx, func() error {
		if err := errors.Join(l.step(ctx, still)...); err != nil {
			return err
		}
		if left := len(l.observer.world().gangs); left > 0 {
			return fmt.Errorf("the objects of %d jobs are left", left)
		}
		return nil
	})
}

func (l *load) create(ctx context.Context, template client.Object) error {
	return client.IgnoreAlreadyExists(l.cluster.Create(ctx, template.DeepCopyObject().(client.Object)))
}

func (l *load) deletePods(ctx context.Context, pods []*corev1.Pod) error {
	var errs []error
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil {
			l.observer.excusePod(pod)
			errs = append(errs, client.IgnoreNotFound(l.cluster.Delete(ctx, pod.DeepCopy(), client.Preconditions{UID: &pod.UID})))
		}
	}
	return errors.Join(errs...)
}

func removeJob(ctx context.Context, cluster *testcluster.Cluster, observer *observer, name string) error {
	observer.excuseJob(name)
	for _, kind := range []client.Object{&corev1.Pod{}, &schedulingv1alpha1.PodGroup{}, &lockstepv1alpha1.GangGroup{}} {
		if err := cluster.DeleteAllOf(ctx, kind, client.InNamespace(namespaceOf(name)), client.MatchingLabels{jobLabel: name}); err != nil {
			return fmt.Errorf("remove %s: %w", name, err)
		}
	}
	return nil
}
