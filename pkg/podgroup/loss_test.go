package podgroup

import (
	"testing"
	"time"
)

const (
	running = "group a 3; start a0 a1 a2; sync; "
	// rerun is a second run, beside the pods of the first.
	rerun = running + "own a0 a1 a2; succeed a0 a1 a2; sync; create a3 a4 a5; own-rerun a3 a4 a5; bind a3 a4 a5; run a3 a4 a5"
	// pair is a running GangGroup.
	pair = "group a 2; group b 1; gang g a b; start a0 a1 b0; sync; "
	// early runs, and has a placeholder for its last member.
	early = "group a 4; placeholder a; start a0 a1 a2; sync; "
)

func TestDeleteGroupClearsABrokenGang(t *testing.T) {
	for name, script := range map[string]string{
		"a member is deleted":                            running + "delete a0",
		"a member fails":                                 running + "fail a0",
		"a killed member exits with 0":                   running + "kill a0; succeed a0",
		"before any status was written":                  "group a 3; start a0 a1 a2; delete a0",
		"before the last member was bound":               "group a 3; create a0 a1 a2; bind a0 a1; fail a0; bind a2",
		"the replacement has no room":                    running + "delete a0; create a3; no-room a3",
		"one of two is replaced":                         running + "delete a0 a1; create a3",
		"a latecomer of another index is no replacement": "group a 3; placeholder a; start a0/0 a1/1; fail a1/1; start a2/2",
		"one index of two is replaced":                   "group a 3; placeholder a; start a0/0 a1/1 a2/2; fail a0/0 a1/1; start a3/1",
		"one group of two is repaired":                   pair + "delete a0 b0; start a2",
		"the replacement is lost too":                    running + "delete a0; start a3; sync; fail a3",
		"after another's clean-up":                       running + "succeed a0; delete a0; fail a1",
		"the surplus is used up":                         running + "start a3; delete a3; sync; delete a0",
		"lowered, but not far enough":                    running + "delete a0 a1; group a 2",
		"a relist shows it terminating":                  running + "blind; kill a0; relist",
		"the loss is on record over a restart":           running + "delete a0; sync; restart",
		"it fails while the controller is down":          running + "blind; fail a0; restart",
		"it is lost after a restart":                     running + "restart; delete a0",
		"in a rerun of a finished group":                 running + "succeed a0 a1 a2; delete a0 a1 a2; sync; start a3 a4 a5; delete a3",
		"in a rerun begun during a restart":              running + "succeed a0 a1 a2; delete a0 a1 a2; sync; blind; start a3 a4 a5; restart; delete a3",
		"in a rerun whose old pods remain":               rerun + "; delete a3",
		"the same over a restart":                        rerun + "; sync; delete a3; sync; restart",
		"the same, begun during a restart":               rerun + "; restart; delete a3",
		"another PodGroup of the gang is broken":         pair + "delete b0",
		"the other PodGroup's loss is on record":         pair + "delete b0; sync; restart",
	} {
		t.Run(name, func(t *testing.T) {
			w := play(t, script)
			observed := w.observe("a")
			if brokenGroup, _ := observed.dueForDeletion(w.now); brokenGroup == nil {
				t.Errorf("nothing is deleted after %q", script)
			}
			if !observed.broken() {
				t.Errorf("after %q the gang would wait for a burst of binds", script)
			}
		})
	}
}

func TestDeleteGroupSparesAHealthyGang(t *testing.T) {
	for name, script := range map[string]string{
		"completion":                            running + "succeed a0",
		"clean-up":                              running + "succeed a0; sync; delete a0",
		"clean-up between two reconciles":       running + "succeed a0; delete a0",
		"clean-up in a gap in the watch":        running + "blind; succeed a0; delete a0; relist",
		"clean-up under way after a gap":        running + "blind; succeed a0; kill a0; relist",
		"clean-up while down":                   running + "blind; succeed a0; delete a0; restart",
		"clean-up before a restart":             running + "succeed a0; delete a0; sync; restart",
		"clean-up beside an old failure":        running + "fail a0; start a3; sync; blind; succeed a1; delete a1; restart",
		"clean-up beside a repaired failure":    running + "blind; fail a0; start a3; succeed a1; delete a1; restart",
		"clean-up after a repair while down":    running + "delete a0; sync; blind; start a3; succeed a1; delete a1; restart",
		"clean-up, then the surplus fails":      running + "start a3; sync; blind; succeed a0; delete a0; restart; sync; restart; fail a3",
		"clean-up of a finished PodGroup":       pair + "succeed b0; delete b0; sync; restart",
		"a label is taken off":                  running + "unlabel a0",
		"a surplus member is lost":              running + "start a3; delete a0",
		"raised minMember":                      running + "group a 5",
		"raised after a surplus loss":           running + "start a3; delete a3; group a 4",
		"raised after a repair":                 running + "fail a0; start a3; sync; group a 4",
		"raised while down":                     running + "start a3; sync; blind; fail a3; group a 4; restart",
		"scaled down":                           running + "delete a2; group a 2",
		"slow first bind":                       "group a 3; create a0 a1 a2; bind a0; sync",
		"a waiting member is deleted":           "group a 3; create a0 a1 a2; bind a0 a1; delete a2",
		"slow bind of a replacement":            running + "delete a0; create a3",
		"refused bind of a replacement":         running + "delete a0; create a3; refuse a3",
		"room is held for a replacement":        running + "delete a0; create a3; hold a3",
		"the scheduler has taken its word back": running + "delete a0; create a3; no-room a3; no-room-yet a3",
		"only the replacement's pod says so":    running + "delete a0; create a3; mark a3",
		"the word is about another replacement": running + "delete a0; create a3; no-room a3; delete a3; create a4",
		"repaired":                              running + "delete a0; sync; start a3",
		"repaired with a member still to come":  early + "delete a0; sync; start a3",
		"the same, twice":                       early + "delete a0 a1; start a3; fail a3; start a4 a5",
		"the same, by index":                    "group a 3; placeholder a; start a0/0 a1/1; fail a1/1; start a2/1",
		"the same, over a restart":              early + "delete a0; create a3; sync; restart; bind a3",
		"the same, before a restart":            early + "delete a0; start a3; sync; restart",
		"the same, in two groups":               "group a 3; group b 3; placeholder a b; gang g a b; start a0 a1 b0 b1; delete a0 b0; start a2 b2",
		"repaired while growth has no room":     running + "group a 4; create a3; no-room a3; delete a0; start a4",
		"a bad image":                           running + "bad-image a0",
		"a crash loop":                          running + "crash a0 a1 a2",
		"a dead node":                           running + "node-down",
		"a rerun that is partly bound":          running + "delete a0 a1 a2; start a3",
		"a rerun while down":                    running + "delete a0; sync; blind; delete a1 a2; start a3 a4; restart",
		"a rerun of a GangGroup":                pair + "delete a0 a1 b0; start a2 a3",
		"a recreated group":                     running + "delete a0; sync; ungroup a; group a 3",
		"a broken PodGroup joins":               "group a 1; group b 1; start a0 b0; delete b0; sync; gang g a b",
		"a listed PodGroup is missing":          "group a 2; gang g a b; start a0 a1; delete a0",
		"another scheduler's gang":              running + "foreign a1; delete a0",
	} {
		t.Run(name, func(t *testing.T) {
			w := play(t, script)
			observed := w.observe("a")
			if !observed.gang.Running() {
				t.Fatal("the script leaves nothing to delete")
			}
			if brokenGroup, _ := observed.dueForDeletion(w.now); brokenGroup != nil {
				t.Errorf("the gang is deleted after %q: %s", script, brokenGroup.history.cause.Message)
			}
		})
	}
}

func TestAGangThatFinishesHasLostNothing(t *testing.T) {
	w := play(t, running+"succeed a0; delete a0")
	if w.observe("a").groups[0].history.lost > 0 {
		t.Error("a member that has succeeded counts as lost")
	}
}

func TestEachLossGetsTheFullTimeForRepair(t *testing.T) {
	w := play(t, running+"delete a0")
	for _, step := range []string{"sync; fail a1", "sync; restart"} {
		w.play(step)
		if _, due := w.observe("a").dueForDeletion(w.now); due.Sub(w.now) != 30*time.Second {
			t.Errorf("after %q the gang is due in %v, want 30s", step, due.Sub(w.now))
		}
	}
}

func TestTheTimeForRepairCountsFromWhenAReplacementCouldExist(t *testing.T) {
	const job = "group a 5; start a0 a1 a2 a3 a4; track a0 a1 a2 a3 a4; "
	for name, tc := range map[string]struct {
		script string
		left   time.Duration
	}{
		"the pod is stopping":          {running + "stop a0; wait 1000", 30 * time.Second},
		"over a restart":               {running + "stop a0; sync; restart; wait 1000", 30 * time.Second},
		"it has gone":                  {running + "stop a0; wait 1000; unlabel a0; wait 10", 20 * time.Second},
		"another group's has gone":     {pair + "delete a0; stop b0; wait 1000; unlabel b0; wait 10", 20 * time.Second},
		"it stops for over an hour":    {running + "stop a0; wait 3590", 10 * time.Second},
		"the Job controller backs off": {job + "fail a0 a1 a2 a3", 110 * time.Second},
		"that over a restart":          {job + "fail a0 a1 a2 a3; sync; restart", 106 * time.Second},
		"no repair is wanted":          {job + "repair 0; fail a0", 0},
		"repairSeconds are never cut":  {job + "repair 7200; fail a0", 2 * time.Hour},
	} {
		w := play(t, tc.script)
		if _, due := w.observe("a").dueForDeletion(w.now); due.Sub(w.now) != tc.left {
			t.Errorf("%s: the gang is due in %v, want %v", name, due.Sub(w.now), tc.left)
		}
	}
}

func TestOwnDeletionsDoNotRestartTheTimeForRepair(t *testing.T) {
	w := play(t, pair+"fail b0")
	observed := w.observe("a")
	brokenGroup, due := observed.dueForDeletion(w.now)
	c, members := observed.planDeletion(brokenGroup)
	if len(members) != 2 {
		t.Fatalf("%d members are to be deleted, want the 2 bound ones", len(members))
	}
	w.tracker.beginDeletion(observed, c)
	w.play("stop a0; start b1")
	if _, again := w.observe("a").dueForDeletion(w.now); !again.Equal(due) {
		t.Errorf("the rest is due at %v, want %v", again, due)
	}
}

func TestNothingIsRememberedOfAGroupThatIsGone(t *testing.T) {
	for _, script := range []string{running + "delete a0 a1 a2; ungroup a", running + "ungroup a; delete a0 a1 a2", "start a0; delete a0"} {
		tracker := play(t, script+"; node-gone").tracker
		if n := len(tracker.records) + len(tracker.nodes.members) + len(tracker.nodes.outages); n > 0 {
			t.Errorf("after %q there are %d records", script, n)
		}
	}
}
