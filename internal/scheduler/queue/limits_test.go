package queue_test

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/runlimit"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// limitRuns gives the script's namespace a Team with that maxRunSeconds.
func (s *script) limitRuns(longest time.Duration) {
	s.Teams.Set("t", &share.Team{Name: "t", Namespaces: []string{namespace}, Limits: runlimit.Team{Name: "t", Max: longest}}, s.now)
}

// startLimited is start for a gang that gets a limit from its Team.
func (s *script) startLimited(name string) {
	s.Helper()
	for _, slot := range s.releaseInto(name, false) {
		s.pods[slot.Pod.Name] = slot.Limit.Applied(slot.Pod)
		s.edit(slot.Pod.Name, onNode(slot.Node), boundAt(s.now))
	}
}

func TestGangThatKeepsReachingItsLimitWaitsUntilTheLimitIsLifted(t *testing.T) {
	s := newScript(t, "")
	s.limitRuns(time.Hour)
	s.job("a", 1, ownedBy("job"))
	for run := range 7 {
		s.startLimited("a")
		s.wait(time.Hour)
		s.edit(fmt.Sprint("a", run), outOfTime)
		s.add("a", 1, ownedBy("job"))
	}
	s.noAttempt()
	s.wait(time.Minute)
	expect(t, "reason", s.status("a").Reason, schedulingv1alpha1.ReasonRunLimitReached)

	s.Teams.Set("t", nil, s.now)
	s.start("a", false)
}

func TestWorkloadsRunsAtTheLimitCountOverItsRestarts(t *testing.T) {
	s := newScript(t, "")
	s.limitRuns(time.Hour)
	s.manage(1)
	s.add("a", 1, ownedBy("first"))
	for run := range 7 {
		s.startLimited("a")
		s.wait(time.Hour)
		s.edit(fmt.Sprint("a", run), outOfTime)
		s.add("a", 1, ownedBy(types.UID(fmt.Sprint("restart-", run))))
	}
	s.noAttempt()
	s.wait(time.Minute)
	expect(t, "reason", s.status("a").Reason, schedulingv1alpha1.ReasonRunLimitReached)
}

func TestPromotionIsSpentThoughAGroupHasJoinedSince(t *testing.T) {
	s := newScript(t, "")
	promoted := newPodGroup("b", spec{MinMember: 1})
	promoted.Status.PromotedAt = new(metav1.NewTime(s.now))
	s.Gangs.Set(s.catalog.SetPodGroup(podGroupRef("b"), promoted), s.now)
	s.gangGroup("b")
	s.add("b", 1)
	s.wait(time.Minute)
	s.start("x", false)
	s.edit("b0", succeeded)
	s.job("a", 1)
	s.gangGroup("a", "b")
	s.add("b", 1)
	expect(t, "promoted at", s.begin("x").Key.Promoted, 0)
}

func TestReplacementThatIsSlowToBindDoesNotRunIntoAReservation(t *testing.T) {
	s := newScript(t, "{repairSeconds: 0}")
	s.limitRuns(time.Hour)
	s.job("a", 2)
	s.startLimited("a")
	s.reserve(time.Hour + time.Minute)
	s.edit("a0", crashed)
	s.add("a", 1)
	attempt := s.commit("a")
	expect(t, "closed at once", attempt.Closes(s.now) != "", false)
	expect(t, "closed once its volumes are there", attempt.Closes(s.now.Add(2*time.Minute)) != "", true)
}
