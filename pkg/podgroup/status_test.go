package podgroup

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func describe(conditions []metav1.Condition) (reasons, messages string) {
	for _, c := range conditions {
		reasons += fmt.Sprintf(" %s=%s", c.Status, c.Reason)
		messages += c.Message + "\n"
	}
	return reasons, messages
}

func TestPodGroupStatus(t *testing.T) {
	const complete = "group a 3; create a0 a1 a2; "
	const limited = running + "team-limit a0 a1 a2; "
	const atLimit = " False=WaitingForMembers True=EndedAtLimit"
	// want is the phase, members/scheduled/running/succeeded/failed, and the conditions.
	for _, tc := range []struct{ script, want, mention string }{
		{"group a 0", "Pending 0/0/0/0/0 False=WaitingForMembers", "0 of 1"},
		{"group a 3; create a0 a1", "Pending 2/0/0/0/0 False=WaitingForMembers", "2 of 3"},
		{"group a 2000000000; create a0", "Pending 1/0/0/0/0 False=Unschedulable", "at most 100000"},
		{complete + "gate a0", "Pending 3/0/0/0/0 False=WaitingForMembers", "scheduling gates"},
		{complete + "kill a0", "Pending 2/0/0/0/0 False=WaitingForMembers", "2 of 3"},
		{complete + "foreign a0", "Pending 3/0/0/0/0 False=WaitingForMembers", "another scheduler"},
		{complete + "sync", "Pending 3/0/0/0/0", ""},
		{complete + "no-room a0 a1 a2", "Pending 3/0/0/0/0 False=Unschedulable", "2 of 3 members fit"},
		{complete + "ramble a0 a1 a2", "Pending 3/0/0/0/0 False=Unschedulable", "é..."},
		{complete + "hold a0 a1 a2", "Pending 3/0/0/0/0 False=Reserving", "holding room"},
		{complete + "bind a0", "Pending 3/1/0/0/0 False=Reserving", "2 more"},
		{complete + "bind a0 a1 a2; run a0", "Scheduling 3/3/1/0/0 True=Scheduled", ""},
		{running + "foreign a0", "Running 3/3/3/0/0 True=Scheduled", "another scheduler: 1"},
		{running + "create a3; no-room a3", "Running 4/3/3/0/0 True=Scheduled", ""},
		{running + "succeed a0", "Running 3/3/2/1/0 True=Scheduled", ""},
		{running + "succeed a0; delete a0; sync; restart", "Running 2/2/2/0/0 True=Scheduled", ""},
		{running + "start a3; succeed a0 a1 a2", "Running 4/4/1/3/0 True=Scheduled", ""},
		{running + "succeed a0 a1 a2", "Finished 3/3/0/3/0 True=Scheduled", ""},
		{running + "succeed a0 a1 a2; delete a0 a1 a2", "Finished 0/0/0/0/0 True=Scheduled", ""},
		{running + "succeed a0 a1 a2; sync; blind; delete a0 a1 a2; restart", "Finished 0/0/0/0/0 True=Scheduled", ""},
		{running + "succeed a0 a1 a2; sync; create a3", "Pending 4/3/0/3/0 False=WaitingForMembers", "1 of 3"},
		{rerun, "Running 6/3/3/0/0 True=Scheduled", ""},
		{rerun + "; fail a3", "Failed 6/2/2/0/1 False=WaitingForMembers True=MemberLost", "a3 failed"},
		{rerun + "; delete a0 a1 a2 a3", "Pending 2/2/2/0/0 False=WaitingForMembers True=MemberLost", "2 of 3"},
		{complete + "refuse a0", "Pending 3/0/0/0/0 False=Unschedulable", "binding rejected"},
		{running + "group a 4", "Pending 3/3/3/0/0 False=WaitingForMembers", "3 of 4"},
		{running + "fail a0", "Failed 3/2/2/0/1 False=WaitingForMembers True=MemberLost", "a0 failed"},
		{running + "fail a0; sync; create a3; no-room a3", "Pending 4/2/2/0/1 False=Unschedulable True=MemberLost", "within 30s"},
		{running + "fail a0; sync; start a3", "Running 4/3/3/0/1 True=Scheduled False=Recovered", ""},
		{running + "fail a0 a1 a2", "Failed 3/0/0/0/3 False=WaitingForMembers True=MemberLost", ""},
		{running + "delete a0 a1 a2", "Pending 0/0/0/0/0 False=WaitingForMembers", ""},
		{running + "blind; delete a0; restart", "Pending 2/2/2/0/0 False=WaitingForMembers Unknown=MemberMissing", "may have succeeded"},
		{running + "fail a0; preempt a1 a2; delete a0 a1 a2; sync; restart", "Pending 0/0/0/0/0 False=WaitingForMembers True=Evicted", "by ns/urgent"},
		{running + "preempt a0; delete a0 a1 a2; sync; start a3 a4 a5", "Running 3/3/3/0/0 True=Scheduled False=Recovered", ""},
		{"group a 1; start a0", "Running 1/1/1/0/0 True=Scheduled", "1 member is scheduled"},
		{"group a 2; placeholder a; start a0", "Pending 1/1/1/0/0 False=Reserving", "1 member is bound and 1 more has yet"},
		{running + "refused a0", "Failed 3/2/2/0/1 False=WaitingForMembers True=MemberLost", "a0 failed on node node (OutOfnvidia.com/gpu): Pod was rejected"},
		{running + "limit a0 a1 a2; time-out a0", "Failed 3/2/2/0/1" + atLimit, "member a0 ended at its own limit of 1m0s (activeDeadlineSeconds)"},
		{limited + "time-out a0 a1 a2", "Failed 3/0/0/0/3" + atLimit, "member a0 ended at the limit of 1h0m0s that Team vision sets"},
		{limited + "fail a0; sync; time-out a1; delete a2", "Failed 2/0/0/0/2" + atLimit, "member a1 ended"},
		{limited + "time-out a0; delete a0 a1 a2", "Pending 0/0/0/0/0" + atLimit, "Team vision"},
		{limited + "blind; fail a0 a2; time-out a1; restart", "Failed 3/0/0/0/3" + atLimit, "member a1 ended"},
		{limited + "fail a0; sync; blind; time-out a1 a2; restart", "Failed 3/0/0/0/3" + atLimit, "member a1 ended"},
		{"group a 2; sync; blind; start a0 a1; team-limit a0 a1; time-out a0 a1; restart", "Failed 2/0/0/0/2" + atLimit, "Team vision"},
		{limited + "time-out a0 a1 a2; sync; start a3 a4 a5", "Running 6/3/3/0/0 True=Scheduled False=Recovered", ""},
		{limited + "time-out a0 a1 a2; sync; start a3 a4 a5; sync; fail a3 a4 a5", "Failed 6/0/0/0/3 False=WaitingForMembers True=MemberLost", "a3 failed"},
		{limited + "start a3; time-out a0; succeed a1 a2 a3", "Finished 4/3/0/3/1 True=Scheduled", ""},
		{limited + "preempt a0; time-out a0 a1 a2", "Failed 3/0/0/0/3 False=WaitingForMembers True=Evicted", "by ns/urgent"},
		{early + "delete a0; sync; start a3", "Pending 3/3/3/0/0 False=Reserving", "1 more has yet"},
		{complete + "bind a0 a1 a2; pulling a0", "Scheduling 3/3/0/0/0 True=Scheduled", ""},
		{complete + "bind a0 a1 a2; bad-image a1", "Scheduling 3/3/0/0/0 True=ImageError True=ImageError", "member a1 on node node cannot get its image trainer:v2"},
		{complete + "bind a0 a1 a2; no-secret a1", "Scheduling 3/3/0/0/0 True=ConfigError True=ConfigError", "CreateContainerConfigError"},
		{running + "crash a1 a2", "Running 3/3/3/0/0 True=CrashLoop True=CrashLoop", "1 other member cannot run"},
		{running + "crash a1; sync; retry a1; wait 60", "Running 3/3/3/0/0 True=Scheduled False=Recovered", ""},
		{running + "start a3; crash a3", "Running 4/4/4/0/0 True=Scheduled", ""},
		{running + "start a3; crash a3; delete a0", "Running 3/3/3/0/0 True=CrashLoop True=CrashLoop", "member a3"},
		{early + "bad-image a0", "Pending 3/3/3/0/0 False=Reserving True=ImageError", "member a0"},
		{running + "crash a1; sync; delete a0", "Pending 2/2/2/0/0 False=WaitingForMembers True=MemberLost", "a0 was deleted"},
		{running + "crash a1; sync; delete a0 a1 a2", "Pending 0/0/0/0/0 False=WaitingForMembers", ""},
		{running + "node-down", "Running 3/3/3/0/0 True=NodeNotReady True=NodeNotReady", "out-of-service"},
		{running + "node-gone", "Running 3/3/3/0/0 True=NodeNotReady True=NodeNotReady", "has been deleted"},
		{running + "node-down; sync; node-up", "Running 3/3/3/0/0 True=Scheduled False=Recovered", ""},
		{"group a 1 g; create a0", "Pending 1/0/0/0/0 False=WaitingForGangGroup", "GangGroup g does not exist"},
		{"group a 1; group b 2; gang g a b; create a0 b0", "Pending 1/0/0/0/0 False=WaitingForGangGroup", "PodGroup b has 1 of 2"},
		{"group a 1; group b 1; gang g a b; create a0 b0; no-room b0", "Pending 1/0/0/0/0 False=Unschedulable", "members fit"},
	} {
		t.Run(tc.script, func(t *testing.T) {
			w := play(t, tc.script+"; sync")
			s := w.podGroup("a").Status
			reasons, messages := describe(s.Conditions)
			if got := fmt.Sprintf("%s %d/%d/%d/%d/%d%s", s.Phase, s.Members, s.Scheduled, s.Running, s.Succeeded, s.Failed, reasons); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
			if !strings.Contains(messages, tc.mention) {
				t.Errorf("messages %q lack %q", messages, tc.mention)
			}
			for _, c := range s.Conditions {
				if len(c.Message) > 1024 || !utf8.ValidString(c.Message) {
					t.Errorf("the message of %s has %d bytes, or a broken character", c.Type, len(c.Message))
				}
			}
			for _, step := range []string{"sync", "restart; sync"} {
				w.play(step)
				if diff := cmp.Diff(s, w.podGroup("a").Status); diff != "" {
					t.Errorf("%q changes the status:\n%s", step, diff)
				}
			}
		})
	}
}

func TestGangGroupStatus(t *testing.T) {
	const groups = "group a 1; group b 1; gang g a b; "
	for _, tc := range []struct{ script, want, mention string }{
		{"gang g a b", "Pending 0/2 False=WaitingForGangGroup", "PodGroup a"},
		{"group a 1; gang g a b; start a0", "Pending 1/2 False=WaitingForGangGroup", "PodGroup b"},
		{"group a 1; gang older a; gang g a; create a0", "Pending 0/1 False=Conflict", "older"},
		{"group a 1 g; gang older a; gang g a; start a0", "Running 1/1 True=Scheduled", ""},
		{groups + "create a0", "Pending 1/2 False=WaitingForMembers", "PodGroup b has 0 of 1"},
		{groups + "create a0 b0; no-room a0 b0", "Pending 2/2 False=Unschedulable", "members fit"},
		{groups + "start a0; create b0; bind b0", "Scheduling 2/2 True=Scheduled", ""},
		{pair + "succeed b0; delete b0", "Running 2/2 True=Scheduled", ""},
		{pair + "succeed a0 a1 b0", "Finished 2/2 True=Scheduled", ""},
		{pair + "crash b0", "Running 2/2 True=CrashLoop True=CrashLoop", "member b0"},
		{pair + "crash b0; sync; retry b0; wait 60", "Running 2/2 True=Scheduled False=Recovered", "2 PodGroups are scheduled"},
		{pair + "crash a0; fail b0", "Failed 1/2 False=WaitingForMembers True=MemberLost", "b0 failed"},
		{pair + "team-limit a0 a1 b0; time-out a0 a1 b0", "Failed 0/2 False=WaitingForMembers True=EndedAtLimit", "Team vision"},
		{pair + "team-limit a0 a1 b0; fail a0 a1; time-out b0", "Failed 0/2 False=WaitingForMembers True=EndedAtLimit", "member b0 ended"},
		{pair + "fail b0", "Failed 1/2 False=WaitingForMembers True=MemberLost", "b0 failed"},
	} {
		t.Run(tc.script, func(t *testing.T) {
			s := play(t, tc.script+"; sync").gangGroups["g"].Status
			reasons, messages := describe(s.Conditions)
			if got := fmt.Sprintf("%s %d/%d%s", s.Phase, s.ReadyGroups, s.Groups, reasons); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
			if !strings.Contains(messages, tc.mention) {
				t.Errorf("messages %q lack %q", messages, tc.mention)
			}
		})
	}
}

func TestStatusNamesTheWorkloadAndWhenItWasComplete(t *testing.T) {
	w := play(t, "group a 2; create a0; own a0; sync")
	if s := w.podGroup("a").Status; s.OccupiedBy != "ns/job" || s.ScheduleStartTime != nil {
		t.Errorf("an incomplete group is occupied by %q since %v", s.OccupiedBy, s.ScheduleStartTime)
	}
	for _, tc := range []struct{ step, completedBy string }{
		{"create a1; sync", "a1"},
		{"bind a0 a1; start a2; sync", "a1"},
		{"succeed a0 a1 a2; sync", "a1"},
		{"create a3 a4; sync", "a4"},
	} {
		w.play(tc.step)
		if got, want := w.podGroup("a").Status.ScheduleStartTime, w.pods[tc.completedBy].CreationTimestamp; !got.Equal(&want) {
			t.Errorf("after %q the start time is %v, want %v", tc.step, got, want)
		}
	}
}

func TestAPromotionOutlastsTheControllersWrites(t *testing.T) {
	w := play(t, "group a 1; group b 1; group c 1; gang g a b; create a0 b0 c0")
	promoted := &metav1.Time{Time: w.now}
	w.gangGroups["g"].Status.PromotedAt = promoted
	w.podGroup("c").Status.PromotedAt = promoted
	for _, step := range []string{"sync", "bind a0 b0 c0; sync", "fail a0 c0; restart; sync"} {
		w.play(step)
		if ofGang, ofGroup := w.gangGroups["g"].Status.PromotedAt, w.podGroup("c").Status.PromotedAt; !promoted.Equal(ofGang) || !promoted.Equal(ofGroup) {
			t.Errorf("after %q the GangGroup is promoted at %v and the PodGroup at %v", step, ofGang, ofGroup)
		}
	}
}

func TestTheKubeletsRetriesChangeNoStatus(t *testing.T) {
	for _, steps := range [][]string{{"pull-error a1", "bad-image a1", "pull-error a1"}, {"crash a1 a2", "retry a1", "retry a2", "crash a1", "restart"}} {
		w := play(t, running+steps[0]+"; sync")
		first := w.podGroup("a").Status
		for _, step := range steps[1:] {
			w.play(step + "; sync")
			if diff := cmp.Diff(first, w.podGroup("a").Status); diff != "" {
				t.Errorf("%q changes the status:\n%s", step, diff)
			}
		}
	}
}

func TestACrashLoopIsLookedAtAgainWhenItMayBeOver(t *testing.T) {
	w := play(t, running+"crash a0; retry a0")
	if next := w.observe("a").nextSettling(w.now); next.Sub(w.now) != time.Minute {
		t.Errorf("the next look is in %v, want a minute", next.Sub(w.now))
	}
}

func TestPassingStatesAreHeldBack(t *testing.T) {
	const complete = "group a 2; create a0 a1"
	for script, want := range map[string]bool{
		"group a 2; create a0":                     false,
		complete:                                   true,
		complete + "; no-room a0 a1":               false,
		complete + "; bind a0":                     true,
		complete + "; bind a0 a1":                  false,
		complete + "; bind a0 a1; sync; run a0":    true,
		complete + "; bind a0 a1; sync; run a0 a1": false,
	} {
		if got := play(t, script).observe("a").isTransient(); got != want {
			t.Errorf("after %q: in passing is %t, want %t", script, got, want)
		}
	}
}
