package queue_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
)

const (
	maxHold        = 200 * time.Second
	maxAgeing      = 1000 * time.Second
	shortestPeriod = 10 * time.Second
	longestBackoff = 8 * time.Second
	// turnLimit is far more steps than the gangs need to come to rest while nothing else happens.
	turnLimit = 200

	releases               = "releases"
	retractions            = "retractions"
	reruns                 = "runs beside the members of an earlier one"
	resumedEvictions       = "evictions that a restart cut short"
	aborts                 = "aborts"
	promiseLoans           = "loans on a promise"
	priorityLoans          = "loans to a lower priority"
	plainLoans             = "loans to a plain pod"
	restoredLoans          = "loans that outlived a leader"
	overstays              = "evictions of an overstayer"
	keptAges               = "attempts with a kept age"
	repairsBeforeGrowth    = "replacements while growth waits"
	raisedMinimums         = "attempts for a raised minimum"
	postponements          = "postponements"
	sideBySide             = "gangs that age side by side"
	behindServices         = "gangs that only a service keeps from ageing"
	replannedPlaceholders  = "plans for placeholders alone"
	strandedMembers        = "members on a deleted node"
	avoidedNodes           = "attempts that avoid a node"
	stuckVictims           = "evictions in place of a stuck victim"
	backOffs               = "pauses after another scheduler took the room"
	renewedRepairs         = "repair holds that wait for a pod to go"
	keptRooms              = "restarts that keep their room"
	loneReplacements       = "replacements that start by themselves"
	leavingBorrowers       = "borrowers that leave their gang"
	evictionsAfterMinRun   = "evictions once minRunSeconds have passed"
	endlessPods            = "pods that a gang has waited for in vain"
	deadlocks              = "evictions that end a deadlock"
	startsAfterLoans       = "expected starts that were met after a loan"
	crossings              = "gangs that go before an older one"
	earlierTurns           = "turns that move"
	swappedTurns           = "turns that people swap"
	defendedHolds          = "holds that keep an earlier turn out"
	reclaims               = "reclaims"
	sparedGuarantees       = "guarantees that keep a higher priority out"
	fencedPlans            = "plans on the nodes of a guarantee"
	widerStarts            = "starts outside the nodes of a guarantee"
	ceilings               = "gangs that only a ceiling keeps waiting"
	unseenBinds            = "ceilings that a bind fills before it shows"
	keptCeilings           = "ceilings that are kept for an overdue gang"
	restoredGuarantees     = "guarantees that outlived a leader"
	comebacks              = "victims that come back at once"
	teamLimits             = "runs under a Team's limit"
	joinedLimits           = "members that join a run under a Team's limit"
	barredGangs            = "gangs that wait for the end of their run"
	promotions             = "attempts of a promoted gang"
	startsBeforeWindows    = "starts on a node that is reserved later"
	retainedStarts         = "starts in retained room on a closed node"
	holdsForEnds           = "holds for the end of a maintenance"
	evictionsBesideWindows = "evictions while some nodes are reserved"
)

var trace = flag.Bool("trace-history", false, "log each step of a failing history")

// world is one history.
type world struct {
	t       *rapid.T
	tracing bool
	// log is its trace, and shortest is shared by all histories.
	log      []string
	shortest *[]string
	// rand is seeded anew for each step, so that shrinking can leave steps out.
	rand   *rand.Rand
	args   *configv1.LockstepArgs
	now    time.Time
	faulty bool
	api    cluster
	tenants
	// endsAtLimit counts the pods that have reached the limit of their Team.
	endsAtLimit int
	// real is nil if the toy planner is used.
	real *realCluster
	// expected is nil unless the history is still orderly, and has no Teams.
	expected map[types.UID]*expectation
	process
	// reached counts what the histories got to see.
	reached map[string]int
}

// steps has each kind of step as often as it is likely.
var steps = slices.Concat(
	times(7, (*world).submitJob), times(2, (*world).addOddMember), times(3, (*world).addPlainPod),
	times(5, (*world).endPod), times(4, (*world).deletePod), times(2, (*world).finishTermination), times(3, (*world).editPod),
	times(3, (*world).changePodGroup), times(2, (*world).changeGangGroup), times(2, (*world).changeNode),
	times(8, (*world).seeSomething), times(14, (*world).seeAll),
	times(14, func(w *world) { w.stepAttempt() }), times(9, (*world).takeAttempts),
	times(10, func(w *world) { w.stepFlight() }), times(2, (*world).finishFlights),
	times(3, func(w *world) { w.stepEviction() }), times(1, (*world).preemptForPlainPod),
	times(8, (*world).passTime), times(1, (*world).restart), times(2, (*world).schedulePlainPod),
	times(4, (*world).stopJob), times(2, (*world).failNode), times(2, (*world).refill), times(1, (*world).stickVictims),
	times(3, (*world).dodgeLoan), times(1, (*world).crowdOutReplacements), times(3, (*world).deleteHeldNode), times(2, (*world).startAhead),
	times(1, (*world).breakTwoJobs), times(4, (*world).changeTeam), times(2, (*world).contend), times(1, (*world).comeBack),
)

// stepsOfAdministrators returns the steps that only some histories have.
func (w *world) stepsOfAdministrators() (more []func(*world)) {
	if w.hasPromotions {
		more = append(more, followedUp((*world).promote))
	}
	if w.hasReservations {
		more = slices.Concat(more, times(2, followedUp((*world).changeCalendar)), times(1, followedUp((*world).reserveHeldNode)))
	}
	return more
}

// followedUp lets the scheduler catch up with a step at once, while the history is orderly.
func followedUp(step func(*world)) func(*world) {
	return func(w *world) {
		step(w)
		if !w.faulty {
			w.flow(time.Second)
		}
	}
}

func times(n int, step func(*world)) []func(*world) { return slices.Repeat([]func(*world){step}, n) }

func TestPromisesHoldInRandomHistories(t *testing.T) {
	runHistories(t, "2000", nil,
		releases, aborts, retractions, reruns, resumedEvictions, "gathering holds", "ageing holds", "preemption holds", "bind holds", "repair holds",
		promiseLoans, priorityLoans, plainLoans, restoredLoans, overstays, keptAges, raisedMinimums, repairsBeforeGrowth, postponements, sideBySide, behindServices, startsAfterLoans,
		keptRooms, loneReplacements, "placeholder holds", "minResources holds", replannedPlaceholders, strandedMembers, avoidedNodes, stuckVictims, backOffs, renewedRepairs,
		leavingBorrowers, evictionsAfterMinRun, endlessPods, deadlocks,
		crossings, earlierTurns, swappedTurns, defendedHolds, reclaims, sparedGuarantees, fencedPlans, widerStarts, ceilings, unseenBinds, keptCeilings, restoredGuarantees, comebacks,
		teamLimits, joinedLimits, barredGangs, promotions)
}

func TestPromisesHoldWithTheRealPlanner(t *testing.T) {
	runHistories(t, "300", newRealCluster(t),
		"gathering holds", "ageing holds", "preemption holds", "placeholder holds", "minResources holds", promiseLoans, keptRooms, loneReplacements, avoidedNodes,
		stuckVictims, evictionsAfterMinRun, crossings, defendedHolds, reclaims, sparedGuarantees, fencedPlans, ceilings, comebacks,
		teamLimits, promotions, startsBeforeWindows, retainedStarts, holdsForEnds, evictionsBesideWindows)
}

// runHistories runs so many from a fixed seed, unless -rapid.checks and -rapid.seed say otherwise. Some must get to each of wanted.
func runHistories(t *testing.T, checks string, realPlanner *realCluster, wanted ...string) {
	defaultFlags(t, map[string]string{"rapid.checks": checks, "rapid.seed": "1", "rapid.nofailfile": "true", "rapid.shrinktime": "5s"})
	args := parseArgs(t, "{maxHoldSeconds: 200, maxAgeingSeconds: 1000, reserveAfterSeconds: 60}")
	// Slices of slices are long when drawn, and can still shrink to nothing.
	histories := rapid.SliceOfN(rapid.SliceOfN(rapid.Uint64(), 0, 20), 10, 12)
	reached := map[string]int{}
	var shortest []string
	t.Cleanup(func() {
		if len(shortest) > 0 {
			t.Log(strings.Join(shortest, "\n"))
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		w := &world{t: t, tracing: *trace, shortest: &shortest, args: new(*args), real: realPlanner, now: epoch, reached: reached}
		w.run(rapid.Uint64().Draw(t, "salt"), histories.Draw(t, "steps"))
	})
	t.Log(reached)
	for _, what := range wanted {
		if reached[what] == 0 {
			t.Errorf("no history had any %s", what)
		}
	}
}

func defaultFlags(t *testing.T, values map[string]string) {
	flag.Visit(func(f *flag.Flag) { delete(values, f.Name) })
	for name, value := range values {
		// Unlike flag.Set, this does not make the flag look given to the next test.
		if err := flag.Lookup(name).Value.Set(value); err != nil {
			t.Fatal(err)
		}
	}
}

func (w *world) run(salt uint64, history [][]uint64) {
	source := rand.NewPCG(salt, 0)
	w.rand = rand.New(source) //nolint:gosec // A history has to repeat.
	w.api.capacity = room{pick(w, 2, 3, 4), pick(w, 1, 2), pick(w, 0, 2)}
	w.api.racks = [nodes]int{0, 1, 2}
	w.api.statuses = newStatuses()
	// A history may begin in an orderly way, which gets it to loans far more often, and may stay so.
	orderly := pick(w, 0, 0, 3, 5, len(history))
	if orderly == 0 {
		w.args.MinRunSeconds = new(pick[int32](w, 0, 45))
	}
	w.chooseTenants()
	choices := slices.Concat(orderlySteps, w.stepsOfAdministrators())
	w.restart()
	// What a guarantee or a ceiling allows can change at any time, so a gang cannot count on its start.
	if !w.hasTeams {
		w.expected = map[types.UID]*expectation{}
	}
	for i, seeds := range history {
		if i == orderly {
			w.faulty = true
			w.expected = nil
			choices = slices.Concat(steps, w.stepsOfAdministrators(), w.stepsOfAdministrators())
			if w.hasReservations {
				choices = append(choices, (*world).hurryBeforeWindow, (*world).failBeforeWindow)
			}
		}
		// rapid favours small numbers, which would otherwise repeat the same few steps.
		salt++
		for _, seed := range seeds {
			source.Seed(salt, seed)
			w.step(pick(w, choices...))
		}
		w.reached["steps"] += len(seeds)
	}
	w.faulty = false
	w.expected = nil
	w.step((*world).calmDown)
	w.step((*world).comeBack)
	w.step((*world).endReservations)
	w.step((*world).finishJobs)
	w.step((*world).deleteEverything)
}

func (w *world) step(do func(*world)) {
	if w.tracing {
		w.logf("%v %s", w.now.Sub(epoch), path.Ext(runtime.FuncForPC(reflect.ValueOf(do).Pointer()).Name()))
	}
	do(w)
	w.takeEffects()
	w.observe()
	w.checkHolds()
	w.checkBinding()
	if !w.isQuiet() {
		return
	}
	// A change of turns, guarantees or ceilings wakes nobody until the next tick.
	w.state.Balance(w.now)
	if w.isQuiet() {
		w.checkShares()
		w.checkAsleep()
	}
}

// isQuiet is true if no attempt is due or under way.
func (w *world) isQuiet() bool {
	_, due := w.state.Head()
	return !due && w.attempt == nil
}

// passTime may jump past deadlines, and the tick may come late.
func (w *world) passTime() {
	w.loop.TellReporter(w.now)
	w.now = w.now.Add(pick(w, 100*time.Millisecond, 300*time.Millisecond, time.Second, 3*time.Second, 9*time.Second, 25*time.Second, 70*time.Second, time.Hour))
	if w.oneIn(2) {
		w.endDuePods()
	}
	if !w.oneIn(5) {
		w.tick()
	}
}

func (w *world) takeAttempts() {
	for n := 0; w.stepAttempt(); n++ {
		w.require(n < turnLimit, "no livelock: the attempts do not end")
	}
}

func (w *world) finishFlights() {
	for w.stepFlight() {
		w.checkBinding()
	}
}

// rest lets all that is under way finish, while time stands still.
func (w *world) rest() {
	for n := 0; ; n++ {
		w.require(n < turnLimit, "no livelock: the cluster does not come to rest")
		w.seeAll()
		w.takeAttempts()
		w.finishFlights()
		for w.stepEviction() {
			w.checkBinding()
		}
		w.state.Balance(w.now)
		if w.isQuiet() && len(w.api.watch) == 0 {
			return
		}
	}
}

// wait lets every backoff pass.
func (w *world) wait() {
	for again := true; again; again = w.lastFailure.Equal(w.now) {
		w.loop.TellReporter(w.now)
		w.now = w.now.Add(longestBackoff)
		w.tick()
		w.rest()
	}
}

func (w *world) terminate() (found bool) {
	for _, p := range slices.Clone(w.api.pods) {
		if p.leaving {
			p.gone = true
			found = true
			w.write(p)
		}
	}
	return found
}

// calmDown is the end of the faults. The gangs must come to rest, and say why they wait.
func (w *world) calmDown() {
	w.rest()
	w.wait()
	// A tick's report can move gangs in the line, and the next tick then has them planned.
	for quiet, n := 0, 0; quiet < 2; n++ {
		w.require(n < 10, "no livelock: each tick queues a gang although nothing has changed")
		w.tick()
		quiet++
		if _, due := w.state.Head(); due {
			quiet = 0
		}
		w.rest()
	}
	w.checkAsleep()
	for w.terminate() {
		w.rest()
	}
	for range 2 {
		w.loop.TellReporter(w.now)
		w.now = w.now.Add(time.Minute)
		w.report()
		w.seeAll()
	}
	w.checkMarks()
	w.checkPositions()
	w.checkHeldNodesAreStored()
	w.checkLoansAreStored(w.now)
}

// finishJobs ends whatever runs, until nothing more starts. Only gangs that can never fit may be left.
func (w *world) finishJobs() {
	for slices.ContainsFunc(w.api.pods, (*toyPod).runs) {
		for _, p := range slices.Clone(w.api.pods) {
			if p.runs() {
				p.gone = true
				w.write(p)
			}
		}
		w.rest()
		w.checkHolds()
	}
	if len(w.holds(func(h *hold.Hold) bool { return !byPlan(h) })) == 0 {
		w.checkNoneFits()
	}
	w.loop.TellReporter(w.now)
	w.now = w.now.Add(maxAgeing)
	if w.wait(); slices.ContainsFunc(w.api.pods, (*toyPod).runs) {
		w.finishJobs()
	}
	w.checkNoneFits()
	w.require(len(w.state.Holds().ByNode) == 0, "bounded holds: one is left at the end")
}

func (w *world) checkNoneFits() {
	for _, g := range w.gangs {
		c := w.claim(g)
		w.require(c == nil || !c.fits(w.api.capacity.only(w.belowCeilings(g, c, 0))) || !w.isExact(c) || w.isBarred(g), "no deadlock: %v never starts in an empty cluster", g.key)
	}
}

func (w *world) deleteEverything() {
	for _, p := range w.api.pods {
		p.leaving = true
	}
	w.terminate()
	w.api.specs = specs{}
	if w.oneIn(2) {
		w.seeSpecs()
	}
	w.seeAll()
	w.takeEffects()
	w.require(w.loop.Reporter.Len() == 0, "leak: the reporter remembers %d gangs and members", w.loop.Reporter.Len())
	remains := w.state.Remains()
	w.require(len(remains) == 0, "no leak: the queue keeps %v", remains)
}

func (w *world) require(ok bool, format string, args ...any) {
	if !ok {
		w.saveTrace(format, args...)
		w.t.Fatalf(format, args...)
	}
}

func (w *world) logf(format string, args ...any) {
	if w.tracing {
		w.log = append(w.log, fmt.Sprintf(format, args...))
	}
}

// saveTrace keeps the shortest trace that ends in a failure. With the real planner, a history may not fail a second time.
func (w *world) saveTrace(format string, args ...any) {
	w.log = append(w.log, fmt.Sprintf(format, args...))
	if len(*w.shortest) == 0 || len(w.log) < len(*w.shortest) {
		*w.shortest = w.log
	}
}

func (w *world) logSpec(object any) {
	if w.tracing {
		raw, err := json.Marshal(object)
		w.require(err == nil, "marshal: %v", err)
		w.logf("  API: %s", raw)
	}
}

func (w *world) oneIn(n int) bool { return w.rand.IntN(n) == 0 }
func (w *world) fault(n int) bool { return w.faulty && w.oneIn(n) }

func pick[T any](w *world, from ...T) T { return from[w.rand.IntN(len(from))] }

// some returns a random item that matches.
func some[T any](w *world, items []T, match func(T) bool) (item T, ok bool) {
	start := w.rand.IntN(len(items) + 1)
	for i := range items {
		if item := items[(start+i)%len(items)]; match(item) {
			return item, true
		}
	}
	return item, false
}

func always[T any](T) bool { return true }
func never[T any](T) bool  { return false }
