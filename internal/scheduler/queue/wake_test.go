package queue_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// scriptedFilter is a wake filter that says what the test wants, and notes the holds that it was shown last.
type scriptedFilter struct {
	blocked  bool
	blocking []*hold.Hold
}

func (*scriptedFilter) PodLeft(string, *corev1.Pod) plan.Urgency { return plan.Later }

func (f *scriptedFilter) StillBlocked(blocking, _ []*hold.Hold) bool {
	f.blocking = blocking
	return f.blocked
}

func (s *script) refuseWith(name string, filter plan.WakeFilter) {
	s.Helper()
	s.begin(name).Refuse(&plan.Decision{Refusal: plan.Refusal{Wakeup: plan.Wakeup{Filter: filter}}}, s.now)
}

func TestTheEndOfAHoldPlansOnlyTheGangsThatItsRoomCouldHelp(t *testing.T) {
	s := newScript(t, "reserveAfterSeconds: 0")
	for _, name := range []string{"a", "b", "c", "d"} {
		s.job(name, 1)
	}
	behind := &scriptedFilter{blocked: true}
	s.fail(s.begin("a"))
	s.refuseWith("b", &scriptedFilter{})
	s.refuseWith("c", behind)
	s.refuseWith("d", nil)

	s.add("a", 1)
	s.remove("a1")
	s.start("a", false)
	s.fail(s.begin("b"))
	s.holds("ageing b0 n0")
	s.noAttempt()
	expect(t, "the holder that the gang behind is shown", behind.blocking[0].Owner.Name, "b")
	s.fail(s.begin("d"))
	s.noAttempt()

	// It still hears of the end of a hold that it has never been planned around.
	behind.blocked = false
	s.remove("b0")
	s.begin("c")
}

func TestAGangThatWouldOnlyBePostponedIsNotPlanned(t *testing.T) {
	for name, tc := range map[string]struct {
		pool    plan.Pool
		planned bool
	}{
		"in the pool of the gang that ages": {plan.Pool{}, false},
		"in another pool":                   {plan.PoolOf([]string{"n9"}, 10), true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newLenderWith(t, byAge)
			s.job("a-long", 1)
			s.job("b-short", 1, limited(time.Minute))
			filter := &scriptedFilter{}
			refusal := plan.Refusal{Pool: tc.pool, Wakeup: plan.Wakeup{Filter: filter, RefusedBy: []string{"a plugin"}}}
			s.begin("a-long").Refuse(&plan.Decision{Refusal: refusal}, s.now)
			s.begin("b-short").Refuse(&plan.Decision{Refusal: refusal}, s.now)

			s.Wake("a plugin", judged(plan.InTurn))
			if tc.planned {
				s.begin("a-long")
				return
			}
			s.noAttempt()
			s.start("b-short", false)
			s.fail(s.begin(lender))
			filter.blocked = true
			s.noAttempt()
			_, due := s.Head()
			expect(t, "a gang is due", due, false)
		})
	}
}

func TestAGangIsNotTriedWhileItsStaleClaimsAreBeingReleased(t *testing.T) {
	s := newScript(t, "{}")
	s.job("a", 2)
	claims := []types.NamespacedName{{Namespace: namespace, Name: "claim"}}
	refusal := plan.Refusal{StaleClaims: claims, Wakeup: plan.Wakeup{RefusedBy: []string{refusedByRoom}}}
	s.begin("a").Refuse(&plan.Decision{Refusal: refusal}, s.now)
	stale := s.effects().StaleClaims
	expect(t, "releases", len(stale), 1)
	expectAll(t, "claims", stale[0].Claims, claims...)

	s.Wake(refusedByRoom, judged(plan.Now))
	s.add("a", 1)
	s.wait(time.Hour)
	s.noAttempt()

	s.Binds.ClaimsReleased(stale[0], s.now)
	s.noAttempt()
	s.wait(time.Second)
	s.release("a")
}
