package main

import (
	"context"
	"errors"
	"log"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const (
	// steadyTime is how long a calm cluster must look right. It outlasts the pace of status.
	steadyTime = 6 * time.Second
	// waveTime lets the jobs that run come to their end.
	waveTime = 6 * time.Second
)

// soak has two rounds. Nothing is killed in the second, so that the processes live long enough to show growth.
func soak(ctx context.Context, cluster *testcluster.Cluster, report *report) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	observer, err := observe(ctx, cluster, report)
	if err != nil {
		return err
	}
	load, err := newLoad(ctx, cluster, observer, report)
	if err != nil {
		return err
	}
	faults := &faults{deployment: &deployment{network: newNetwork(report), listedPods: observer.noteGap}, cluster: cluster, observer: observer, report: report, dice: random(3)}
	defer faults.stop()
	if err := errors.Join(
		faults.start(ctx, cluster), cluster.Create(ctx, newProbeNode()), cluster.Create(ctx, newPoolNode(loanPool, 0, gpusPerNode)),
		cluster.Create(ctx, newPoolNode(pairPool, 0, gpusPerNode)), cluster.Create(ctx, newPoolNode(pairPool, 1, gpusPerNode)),
		cluster.Create(ctx, newPoolNode(endlessPool, 0, gpusPerNode)),
	); err != nil {
		return err
	}

	if err := round(ctx, load, faults, append(faults.crashes(), faults.apiFaults()...), *duration*6/10, faults.stageStuckVictim); err != nil {
		return err
	}
	before, err := faults.footprints(ctx, cluster)
	if err != nil {
		return err
	}
	// A new leader starts a gang's patience again, so this scene is left out of the first round.
	outwait := func(ctx context.Context) error { return faults.passEndlessPod(ctx, maxHold) }
	if err := round(ctx, load, faults, faults.apiFaults(), *duration*4/10, faults.stageStuckVictim, outwait); err != nil {
		return err
	}
	after, err := faults.footprints(ctx, cluster)
	if err != nil {
		return err
	}
	report.compare(before, after)
	return observer.awaitVerdicts(ctx)
}

// stageCalmScenes plays the scenes that faults would spoil.
func stageCalmScenes(ctx context.Context, load *load, faults *faults) error {
	for _, serves := range []func(*corev1.Pod){makeService, makeBareService} {
		if err := faults.passEndlessPod(ctx, 0, serves); err != nil {
			return err
		}
	}
	if err := faults.preemptSurplus(ctx); err != nil {
		return err
	}
	if err := faults.stageFailures(ctx, load); err != nil {
		return err
	}
	if err := faults.spendQuota(ctx, load); err != nil {
		return err
	}
	return faults.stageRestart(ctx, load)
}

// round applies load and faults beside the given scenes, checks the cluster at rest, and leaves it empty.
func round(ctx context.Context, load *load, faults *faults, deck []fault, length time.Duration, scenes ...func(context.Context) error) error {
	if err := stageCalmScenes(ctx, load, faults); err != nil {
		return err
	}
	load.observer.underFaults.Store(true)
	storm, stormCtx := errgroup.WithContext(ctx)
	storm.Go(func() error { return faults.inject(stormCtx, deck, time.Now().Add(length)) })
	for _, scene := range scenes {
		storm.Go(func() error { return scene(stormCtx) })
	}
	// The context also ends when all of those have returned.
	result := make(chan error, 1)
	go func() { result <- storm.Wait() }()
	if err := load.runUntil(ctx, stormy, func() bool { return stormCtx.Err() != nil }); err != nil {
		return err
	}
	if err := <-result; err != nil {
		return err
	}
	log.Print("The faults have stopped")
	if err := checkAtRest(ctx, load); err != nil {
		return err
	}
	load.observer.underFaults.Store(false)
	// Free room once more, for the gangs that had none: one that has been forgotten shows only now.
	end := time.Now().Add(waveTime)
	if err := load.runUntil(ctx, ebbing, func() bool { return time.Now().After(end) }); err != nil {
		return err
	}
	if err := checkAtRest(ctx, load); err != nil {
		return err
	}
	return load.clear(ctx)
}

// checkAtRest waits until nothing has looked wrong for steadyTime, and counts what stays wrong for all of grace.
// No job arrives or ends meanwhile, because that might make up for a lost wake-up.
func checkAtRest(ctx context.Context, load *load) error {
	var suspects suspects
	start := time.Now()
	lastWrong := start
	return load.runUntil(ctx, still, func() bool {
		now, w := time.Now(), load.observer.world()
		wrong := slices.Concat(w.stalled(), w.deadlocked(), w.starvedHolders(now), w.idleNominations(), w.wrongStatuses())
		if len(wrong) > 0 {
			lastWrong = now
		}
		overdue := suspects.overdue(wrong, now, grace)
		load.report.add(overdue...)
		if now.Sub(start) > 2*grace {
			// The cluster has not come to rest, though no one thing stayed wrong throughout.
			load.report.add(wrong...)
			return len(wrong) > 0 || now.Sub(lastWrong) > steadyTime
		}
		return len(overdue) > 0 && len(overdue) == len(wrong) || now.Sub(lastWrong) > steadyTime
	})
}
