package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep-scheduler/lockstep/hack/soak/history"
	"github.com/lockstep-scheduler/lockstep/hack/soak/observer"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const (
	// restTime is enough for one gang to age for all its patience, and for a hold that outlasts that to count.
	restTime = observer.ReserveAfter + observer.MaxHold + observer.Grace + 5*time.Second
	// finaleLimit is only reached by a pool that keeps changing and gets nowhere.
	finaleLimit = 4 * time.Minute
)

type soak struct {
	cluster  *testcluster.Cluster
	report   *report
	observer *observer.Observer
	lockstep *lockstep
}

func (s *soak) run(ctx context.Context) (err error) {
	for _, object := range history.SharedObjects() {
		if err := s.cluster.Create(ctx, object); err != nil {
			return fmt.Errorf("create %s: %w", object.GetName(), err)
		}
	}
	if s.observer, err = observer.Start(ctx, s.cluster); err != nil {
		return err
	}
	s.lockstep = &lockstep{cluster: s.cluster, observer: s.observer, report: s.report}
	defer s.lockstep.supervisors.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := s.lockstep.start(ctx); err != nil {
		return err
	}
	for round := 1; round <= *rounds && err == nil; round++ {
		var chosen []*history.History
		for number := range *histories {
			if *only == "" || *only == history.Name(round, number) {
				chosen = append(chosen, history.New(*seed, round, number))
			}
		}
		if chosen != nil {
			err = s.play(ctx, round, chosen)
		}
	}
	return err
}

// play takes all pools through the same phases at the same time, because a change in one could wake a gang that another has forgotten.
func (s *soak) play(ctx context.Context, round int, chosen []*history.History) error {
	players := make([]history.Player, len(chosen))
	records := make([]*observer.Record, len(chosen))
	for i, h := range chosen {
		players[i] = history.Player{History: h, Cluster: s.cluster}
		record, stop := s.observer.Watch(h.Name)
		defer stop()
		records[i] = record
		if err := players[i].SetUp(ctx); err != nil {
			return err
		}
	}

	for _, player := range players {
		if err := player.AwaitTeams(ctx); err != nil {
			return err
		}
	}

	// 1. Users and machines do what their histories say, while Lockstep is harmed.
	log.Printf("Round %d begins", round)
	start := time.Now()
	storm, stormCtx := errgroup.WithContext(ctx)
	storm.Go(func() error { return s.lockstep.injectFaults(stormCtx, *seed, round) })
	for _, player := range players {
		storm.Go(func() error { return player.Play(stormCtx, start) })
	}
	if err := storm.Wait(); err != nil {
		return err
	}

	// 2. Nobody does anything.
	log.Print("The disturbances have stopped")
	restBegan := time.Now()
	testcluster.Sleep(ctx, restTime)
	for _, f := range s.observer.Overviews.Judge(records, restBegan, time.Now()) {
		s.report.fail(f.Rule, "%s in round %d, at %s: %s", f.Subject, round, f.At.Format(observer.TimeFormat), f.Detail)
	}

	// 3. The workloads that run make way for those that wait.
	finale, finaleCtx := errgroup.WithContext(ctx)
	for i, player := range players {
		finale.Go(func() error { return errors.Join(emptyPool(finaleCtx, player, records[i]), player.TearDown(finaleCtx)) })
	}
	err := finale.Wait()
	for i, h := range chosen {
		err = errors.Join(err, s.judge(h, records[i], start))
	}
	// A change of leader moves work from one process to another, so only a calm round can show growth.
	for _, r := range s.lockstep.replicas {
		err = errors.Join(err, r.measure(ctx, round%2 == 0))
	}
	return err
}

// emptyPool deletes each workload once it has had its turn, or has been found stuck.
func emptyPool(ctx context.Context, player history.Player, record *observer.Record) error {
	ctx, cancel := context.WithTimeout(ctx, finaleLimit)
	defer cancel()
	changed := time.Now()
	for tick := 0; !record.Empty(); tick++ {
		for _, name := range record.Unblock(changed, time.Now()) {
			changed = time.Now()
			if err := player.Remove(ctx, name); err != nil {
				return err
			}
		}
		if tick%5 == 0 {
			if err := player.Nudge(ctx); err != nil {
				return err
			}
		}
		if !testcluster.Sleep(ctx, time.Second) {
			return fmt.Errorf("%s did not empty: %w", player.Name, ctx.Err())
		}
	}
	return nil
}

// judge reports a history's findings.
func (s *soak) judge(h *history.History, record *observer.Record, start time.Time) error {
	s.report.tally("Histories", 1)
	for what, n := range record.Tally() {
		s.report.tally(what, n)
	}
	findings := record.Judge(time.Now())
	if len(findings) == 0 {
		return nil
	}
	told := fmt.Sprintf("%s began at %s\n%s\n%s", h.Name, start.Format(observer.TimeFormat), h.Until(history.Length), record.Transcript())
	transcript, err := s.cluster.WriteFile(h.Name+"-*.txt", []byte(told))
	for _, f := range findings {
		after := f.At.Sub(start)
		s.report.fail(f.Rule, "%s of %s, at %.1f s (%s): %s\n%sPlay it again with: make soak SEED=%d HISTORY=%s SOAKFLAGS='-faults=%t'\nAll that was seen is in %s",
			f.Subject, h.Name, after.Seconds(), f.At.Format(observer.TimeFormat), f.Detail, h.Until(after), *seed, h.Name, *harm, transcript)
	}
	return err
}

// exercised guards against counts that are zero because nothing happened, or because little could be judged.
func (s *soak) exercised(start time.Time) error {
	percent := int(100 * s.observer.Outages.JudgedShare(start, time.Now()))
	s.report.tally("Percent of the time in which states were judged", percent)
	needed := []string{
		"Completed Events of a Job", "Borrowing Events of a PodGroup", "Preempted Events of a Pod", "Reclaimed Events of a Pod",
		observer.WaitsAtCeiling, observer.WaitsForWindow, observer.EndsAtLimit,
	}
	for _, what := range needed {
		if s.report.tallies[what] == 0 {
			return fmt.Errorf("there were no %s", what)
		}
	}
	if percent < 33 {
		return errors.New("the scheduler was too often behind; play fewer histories, or leave it the machine")
	}
	return nil
}
