package share_test

import (
	"math/rand/v2"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

func TestTurnIsLengthTimesOnePlusLoad(t *testing.T) {
	c := newCluster(t, 16)
	c.run("other/job", 1)
	c.run("own/job", 4)
	c.expectDelay(c.wait("own/first", 8, limit(time.Hour)), 90*time.Minute)
	c.expectDelay(c.wait("own/second", 1, limit(2*time.Hour)), 5*time.Hour)
	c.expectDelay(c.wait("own/due-before-both", 1, limit(10*time.Minute)), 15*time.Minute)
	c.expectDelay(c.wait("own/no-limit", 1), maxDelay)
	c.expectDelay(c.wait("idle/week", 1, limit(7*24*time.Hour)), 24*time.Hour)
}

func TestTurnMovesEarlierAsLoadFallsAndNeverBack(t *testing.T) {
	c := newCluster(t, 16)
	c.run("other/job", 1)
	c.run("own/job", 8)
	w := c.wait("own/next", 1, limit(time.Hour))
	c.expectDelay(w, 2*time.Hour)
	c.end("other/job")
	c.expectDelay(w, 90*time.Minute)
	c.run("own/more", 8)
	c.expectDelay(w, 90*time.Minute)
	c.end("own/job")
	c.end("own/more")
	c.expectDelay(w, time.Hour)
}

func TestJobWithoutDevicesCountsCPUsAndTakesNoShareOfDevices(t *testing.T) {
	c := newCluster(t, 16)
	cpus := share.Amounts{{Name: corev1.ResourceCPU, Value: 5000}}
	c.run("system/dns", 0, func(charge *share.Charge) { charge.Amounts = cpus })
	c.run("own/job", 0, func(charge *share.Charge) { charge.Amounts = cpus.Plus(gpus(4), 1) })
	c.expectDelay(c.wait("own/cpu", 0, limit(time.Hour), func(r *share.Request) { r.Amounts = cpus }), 2*time.Hour)
	c.expectDelay(c.wait("own/gpu", 1, limit(time.Hour)), 75*time.Minute)
}

func TestJobThatCanNeverStartAddsNoLoad(t *testing.T) {
	c := newCluster(t, 16)
	huge := c.wait("own/huge", 1600, limit(time.Minute))
	w := c.wait("own/next", 1, limit(time.Hour))
	c.expectDelay(w, maxDelay)
	c.note(huge, share.Finding{Hopeless: true})
	c.expectDelay(w, time.Hour)
}

func TestMoreNamespacesDoNotRaiseATeamsShare(t *testing.T) {
	c := newCluster(t, 40)
	c.team("a a2", devices{Guaranteed: 8})
	c.team("away", devices{Guaranteed: 30})
	c.run("guest/job", 1)
	c.run("a/job", 6)
	c.run("a2/job", 6)
	// The team has its 8 and half of the other 32, and each of its namespaces half of that.
	c.expectDelay(c.wait("a/next", 1, limit(time.Hour)), 90*time.Minute)
}

func TestGuaranteesBeyondTheClusterLeaveOthersTheLatestTurn(t *testing.T) {
	c := newCluster(t, 4)
	c.team("a", devices{Guaranteed: 1000})
	c.run("a/job", 1)
	c.expectDelay(c.wait("guest/first", 1, limit(time.Hour)), time.Hour)
	c.expectDelay(c.wait("guest/second", 1, limit(time.Hour)), maxDelay)
}

func TestPeopleTakeTurnsWithTheirNamespacesTickets(t *testing.T) {
	c := newCluster(t, 4)
	c.run("lab/running", 4, func(charge *share.Charge) { charge.User = "u1" })
	c.wait("lab/sweep1", 1, by("u1"))
	c.run("other/running", 4)
	c.wait("other/job", 1)
	c.wait("lab/sweep2", 1, by("u1"))
	c.wait("lab/one", 1, by("u2"))
	c.expectOrder("lab/one other/job lab/sweep1 lab/sweep2")
}

func TestNoChoiceOfUserLabelsGainsANamespaceAStart(t *testing.T) {
	// startsOf returns the namespace of each start, where jobs of one size come and go at random.
	startsOf := func(seed uint64, label func(job int) string) (namespaces string) {
		random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // The history must be repeatable.
		c := newCluster(t, 400)
		var running []string
		for i := range 200 {
			waiting := c.waiting(func(*share.Waiter) bool { return true })
			switch step := random.IntN(5); {
			case step < 2:
				c.wait(numbered("a/", i), 1, limit(time.Hour), by(label(i)))
			case step == 2:
				c.wait(numbered("b/", i), 1, limit(time.Hour))
			case step == 3 && len(waiting) > 0:
				user := c.Waiter(refOf(waiting[0])).User
				c.run(waiting[0], 1, func(charge *share.Charge) { charge.User = user })
				running = append(running, waiting[0])
				namespaces += refOf(waiting[0]).Namespace
			case len(running) > 3:
				c.end(running[0])
				running = running[1:]
			}
		}
		return namespaces
	}
	for seed := range uint64(20) {
		plain := startsOf(seed, func(int) string { return "" })
		for name, label := range map[string]func(int) string{
			"a label for each job": func(job int) string { return numbered("u", job) },
			"three labels":         func(job int) string { return numbered("u", job%3) },
		} {
			if got := startsOf(seed, label); got != plain {
				t.Errorf("seed %d, %s: the namespaces start in the order %s, and without labels %s", seed, name, got, plain)
			}
		}
	}
}

func TestNothingIsLeftOnceAllHasGone(t *testing.T) {
	c := newCluster(t, 4)
	c.team("a", devices{Guaranteed: 2, Max: new(int32(2))})
	c.run("a/job", 2)
	c.wait("a/next", 1, by("u1"))
	c.StopWaiting(refOf("a/next"))
	c.end("a/job")
	if n := c.Len(); n != 0 {
		t.Errorf("the book remembers %d things", n)
	}
}
