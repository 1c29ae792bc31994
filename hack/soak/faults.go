package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const (
	// spellTime is shorter than the time in which a leader must renew its Lease.
	spellTime = 3 * time.Second
	// aftermath is how long after a fault the programs may still be catching up, with their watches backing off.
	aftermath = 15 * time.Second
)

// fault is harm to Lockstep's processes or to their requests.
type fault struct {
	name   string
	inject func(context.Context) error
}

// faultsOf leaves every second round calm, since a fault blurs the rules about time, and a new leader makes up for a lost wake-up.
func (l *lockstep) faultsOf(round int) []fault {
	refuse := func(chosen testcluster.RequestFilter, reply *apierrors.StatusError) func(context.Context) error {
		return l.spell(func(proxy *testcluster.Proxy) *testcluster.Fault { return proxy.RefuseWith(chosen, reply) })
	}
	switch {
	case !*harm:
	case round%4 == 1:
		return []fault{
			{"scheduler killed", l.stopLeader(false, kill)},
			{"controller killed", l.stopLeader(true, kill)},
			{"429 for half of all requests", refuse(coin, apierrors.NewTooManyRequests("injected by the soak", 1))},
			{"500 for half of the writes to claims", refuse(someClaimWrites, testcluster.ErrInjected)},
			{"replies to binds lost", l.spell(func(proxy *testcluster.Proxy) *testcluster.Fault { return proxy.LoseReplies(someBinds) })},
		}
	case round%4 == 3:
		return []fault{
			{"scheduler sent SIGTERM", l.stopLeader(false, (*incarnation).Terminate)},
			{"API server restarted", l.cluster.RestartAPIServer},
			{"500 for half of all requests", refuse(coin, testcluster.ErrInjected)},
			{"watches expired", refuse(isWatch, apierrors.NewResourceExpired("injected by the soak"))},
		}
	}
	return nil
}

// injectFaults goes through the faults of a round. The seed fixes their order and the pauses between them.
func (l *lockstep) injectFaults(ctx context.Context, seed uint64, round int) error {
	dice := rand.New(rand.NewPCG(seed, uint64(round))) //nolint:gosec // It has to be repeatable.
	faults := l.faultsOf(round)
	for _, i := range dice.Perm(len(faults)) {
		testcluster.Sleep(ctx, time.Duration(1000+dice.IntN(7000))*time.Millisecond)
		log.Printf("Fault: %s", faults[i].name)
		start := time.Now()
		err := errors.Join(faults[i].inject(ctx), l.awaitLeaders(ctx))
		l.observer.Outages.Note(start, time.Now().Add(aftermath))
		if err != nil {
			return fmt.Errorf("%s: %w", faults[i].name, err)
		}
		l.report.tally("Fault: "+faults[i].name, 1)
	}
	return nil
}

// stopLeader holds back half of the leader's binds, and signals it once there has been one or some seconds have passed.
func (l *lockstep) stopLeader(isController bool, signal func(*incarnation) error) func(context.Context) error {
	return func(ctx context.Context) error {
		leader := l.leader(isController)
		if leader == nil {
			return errors.New("there is no leader")
		}
		stalled := leader.proxy.Stall(someBinds, nil)
		defer stalled.Lift()
		for waited := 0; !isController && stalled.Hits() == 0 && waited < 20; waited++ {
			testcluster.Sleep(ctx, 250*time.Millisecond)
		}
		leader.current.Load().doomed.Store(true)
		return signal(leader.current.Load())
	}
}

func kill(process *incarnation) error {
	process.Kill()
	return nil
}

// spell breaks every connection, and has each proxy inject a fault for a while.
func (l *lockstep) spell(inject func(*testcluster.Proxy) *testcluster.Fault) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, r := range l.replicas {
			defer inject(r.proxy).Lift()
			r.proxy.Disconnect()
		}
		testcluster.Sleep(ctx, spellTime)
		return nil
	}
}

func coin(testcluster.Request) bool { return rand.IntN(2) == 0 } //nolint:gosec // Not a secret.

func isWatch(request testcluster.Request) bool { return request.Verb == "watch" }

func someBinds(request testcluster.Request) bool {
	return request.Subresource == "binding" && coin(request)
}

func someClaimWrites(r testcluster.Request) bool {
	return r.Resource == "resourceclaims" && r.Verb == "update" && coin(r)
}
