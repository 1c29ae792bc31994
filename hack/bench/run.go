package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const (
	// eventsLost is the silence after which the Events that are missing count as dropped.
	eventsLost = 4 * time.Second
	// quietTime is how long a subject must have written nothing before pods arrive.
	quietTime = 2 * time.Second
)

// compare runs a workload's subjects. They take turns, so that a slow spell of the machine hits them alike.
func compare(ctx context.Context, w workload) ([]row, error) {
	results := map[string][]result{}
	for _, d := range []dialect{lockstepGroups, kubernetesGroups} {
		subjects := slices.DeleteFunc(slices.Clone(w.subjects), func(s string) bool { return dialectOf(s) != d })
		if len(subjects) == 0 {
			continue
		}
		if err := runAll(ctx, w, d, slices.Repeat(subjects, *repeats), results); err != nil {
			return nil, err
		}
	}
	var rows []row
	for _, subject := range w.subjects {
		rows = append(rows, row{w.name, subject, *limit, median(results[subject])})
	}
	return rows, nil
}

// runAll creates the workload once. Each run gets a new etcd and API server with a copy of it.
func runAll(ctx context.Context, w workload, d dialect, subjects []string, results map[string][]result) (err error) {
	log.Printf("%s: setting up", w.name)
	cluster, err := testcluster.Start(ctx, testcluster.Options{APIServerFlags: d.apiServerFlags()})
	if err != nil {
		return err
	}
	defer func() { cluster.Stop(err != nil && ctx.Err() == nil) }()
	if err := w.turnover.addNamespaces(ctx, cluster); err != nil {
		return err
	}
	objects := w.initialObjects(d)
	if err := w.addJobs(ctx, cluster, objects); err != nil {
		return err
	}
	if err := createAll(ctx, cluster, objects); err != nil {
		return err
	}
	if err := cluster.Checkpoint(); err != nil {
		return err
	}
	for _, subject := range subjects {
		if earlier := results[subject]; len(earlier) > 0 && min(earlier[0].lastBind, limit.Seconds()) > repeatWithin.Seconds() {
			continue
		}
		if err := cluster.Rewind(ctx); err != nil {
			return err
		}
		r := &run{cluster: cluster, workload: w, subject: subject, progress: newProgress(w, subject)}
		measured, err := r.execute(ctx)
		if err := errors.Join(err, cluster.Check()); err != nil {
			return fmt.Errorf("%s: %w", subject, err)
		}
		log.Print(row{w.name, subject, *limit, measured})
		results[subject] = append(results[subject], measured)
	}
	return nil
}

// run is one subject on one workload, once.
type run struct {
	*progress

	cluster    *testcluster.Cluster
	workload   workload
	subject    string
	kube       kubernetes.Interface
	components []*testcluster.Component
	// fail ends the run with an error.
	fail context.CancelCauseFunc
}

func (r *run) execute(ctx context.Context) (measured result, err error) {
	ctx, r.fail = context.WithCancelCause(ctx)
	defer func() {
		r.fail(nil)
		for _, component := range r.components {
			component.Kill()
		}
	}()
	start, before, err := r.begin(ctx)
	if err != nil {
		return result{}, err
	}
	var background errgroup.Group
	background.Go(func() error { return r.profile(ctx) })
	background.Go(func() error { return r.arrive(ctx, start) })
	background.Go(func() error { return r.endGangs(ctx, start) })
	measured = r.await(ctx, start)
	after, err := r.cost(ctx)
	measured.cost = after
	measured.cpuSeconds = after.cpuSeconds - before.cpuSeconds
	measured.controllerSeconds = after.controllerSeconds - before.controllerSeconds
	measured.starts = float64(r.workload.turnover.ends)
	measured.writes = after.writes - before.writes
	return measured, errors.Join(err, background.Wait(), context.Cause(ctx))
}

// begin starts the subject, and returns when the clock starts and what had been spent by then.
func (r *run) begin(ctx context.Context) (start time.Time, spent cost, err error) {
	if r.kube, err = protobufClient(r.cluster.Config, -1); err != nil {
		return start, spent, err
	}
	if err := r.watch(ctx); err != nil {
		return start, spent, err
	}
	start = time.Now()
	if err := r.startSubject(ctx); err != nil || r.workload.arrivals.gangs+r.workload.turnover.ends == 0 {
		return start, spent, err
	}
	if err := r.settle(ctx); err != nil {
		return start, spent, err
	}
	spent, err = r.cost(ctx)
	return time.Now(), spent, err
}

// settle waits until the subject is ready and has stopped writing, or has had its time to.
func (r *run) settle(ctx context.Context) error {
	for _, component := range r.components {
		if err := component.Ready(ctx); err != nil {
			return err
		}
	}
	var previous float64
	if len(r.workload.blocked)+len(r.workload.backlog) > 0 {
		// Every subject has something to say about those, so silence means that it has not begun.
		previous = -1
	}
	deadline := time.Now().Add(r.workload.settle)
	return wait.PollUntilContextCancel(ctx, quietTime, false, func(ctx context.Context) (bool, error) {
		writes, err := r.writes(ctx)
		quiet := writes == previous
		if writes > 0 {
			previous = writes
		}
		late := time.Now().After(deadline)
		if late && !quiet {
			log.Printf("%s: %s is still writing when the clock starts", r.workload.name, r.subject)
		}
		return quiet || late, err
	})
}

func (r *run) arrive(ctx context.Context, start time.Time) error {
	arrivals := r.workload.arrivals
	d := dialectOf(r.subject)
	var due []client.Object
	for i := range arrivals.gangs {
		due = append(due, arrivals.objects(i, d)...)
		if r.workload.every == 0 && i < arrivals.gangs-1 {
			continue
		}
		time.Sleep(time.Until(start.Add(time.Duration(i) * r.workload.every)))
		// The group goes first, as it does from an operator.
		if err := errors.Join(createAll(ctx, r.cluster, due[:1]), createAll(ctx, r.cluster, due[1:])); err != nil {
			return err
		}
		due = nil
	}
	return nil
}

// await follows the run to its end. The times are those of the watches, not of the polling.
func (r *run) await(ctx context.Context, start time.Time) result {
	within := func(done func() bool) bool {
		return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, *limit, true, func(context.Context) (bool, error) { return done(), nil }) == nil
	}
	measured := result{firstBind: math.Inf(1), lastBind: math.Inf(1), caughtUp: math.Inf(1)}
	allBound := within(func() bool { open, _ := r.binds.state(); return open == 0 })
	if first := r.binds.began(); !first.IsZero() {
		measured.firstBind = first.Sub(start).Seconds()
	}
	if !allBound {
		return measured
	}
	_, lastBind := r.binds.state()
	measured.lastBind = lastBind.Sub(start).Seconds()
	within(func() bool {
		events, lastEvent := r.events.state()
		statuses, lastStatus := r.statuses.state()
		last := slices.MaxFunc([]time.Time{lastBind, lastEvent, lastStatus}, time.Time.Compare)
		if statuses > 0 || events > 0 && time.Since(last) < eventsLost {
			return false
		}
		measured.caughtUp = last.Sub(start).Seconds()
		measured.lostEvents = float64(events)
		return true
	})
	return measured
}
