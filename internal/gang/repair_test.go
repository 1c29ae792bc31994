package gang_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

func TestTheTimeForRepairStartsWhenAReplacementCouldFirstExist(t *testing.T) {
	const (
		all = "a0 a1 a2 a3 a4 a5 a6 a7"
		job = "job " + all + "; wait 100; "
		// never stands for the zero time.
		never = -1
	)
	// live and restarted are in seconds from the start of the script.
	for name, tc := range map[string]struct {
		script          string
		live, restarted int
	}{
		"nothing is lost":                      {job + "wait 1", never, never},
		"a pod is stopping":                    {"bind a0 a1; kill a0; wait 80", 80, 80},
		"it has ended and is still there":      {"bind a0 a1; kill a0; fail a0; wait 80", 80, 80},
		"it is stuck":                          {"bind a0 a1; kill a0; wait 500", 90, 90},
		"it has gone":                          {"bind a0 a1; kill a0; wait 20; gone a0", never, never},
		"a succeeded pod is cleaned up":        {"bind a0 a1; succeed a0; kill a0; wait 20", never, 20},
		"no Job controller tracks it":          {"owned a0 a1; fail a0", never, never},
		"one failure":                          {job + "fail a0; untrack a0", 110, 110},
		"four":                                 {job + "fail a0 a1 a2 a3; untrack a0 a1 a2 a3", 180, 180},
		"the most":                             {job + "fail " + all, 700, 700},
		"from the last failure":                {job + "fail a0; wait 50; fail a1", 170, 170},
		"the end of the finalizer was missed":  {job + "blind; fail a0; untrack a0", never, 110},
		"deleted pods count":                   {job + "kill a0 a1; gone a0 a1", 120, never},
		"once, and from their end":             {job + "kill a0; wait 20; fail a0; untrack a0; gone a0", 130, never},
		"also if they exit with 0":             {job + "fail a1; kill a0; succeed a0; gone a0", 120, 110},
		"one that went unseen counts":          {job + "gone a0; fail a1", 120, 110},
		"the clean-up of a failed pod":         {job + "fail a0; untrack a0; wait 50; kill a0; gone a0", 110, never},
		"a success starts the count again":     {job + "fail a0 a1 a2; wait 1; succeed a3; wait 1; fail a4", 112, 112},
		"a success ends the backoff":           {job + "fail a0 a1 a2; wait 5; succeed a3", 105, 105},
		"an eviction adds nothing":             {job + "preempt a0; untrack a0; kill a0; fail a0; wait 1", 101, 101},
		"unless the Job counts it":             {job + "preempt a0; kill a0; fail a0; wait 1", 110, 110},
		"the Job scales down":                  {job + "untrack a0; kill a0; gone a0", never, never},
		"each Job has its own count":           {"own-job a0 a1 a2; fail a0 a1 a2", 10, 10},
		"each index has its own":               {job + "third-try a0 a1; fail a0 a1; wait 1; succeed a2", 140, 140},
		"an index's count is out of range":     {job + "countless-tries a0; fail a0", 700, 700},
		"the count outlasts the pods and runs": {"job a0; kill a0; gone a0; wait 10; job a1; kill a1; gone a1", 30, never},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(2).play(tc.script)
			seconds := func(g gang.Gang) int {
				if from := g.ReplaceableFrom(c.now); !from.IsZero() {
					return int(from.Sub(epoch) / time.Second)
				}
				return never
			}
			expect(t, "live", seconds(c.Gang), tc.live)
			expect(t, "restarted", seconds(c.restarted(gang.Run{})), tc.restarted)
		})
	}
}

func TestABackoffIsKeptWhileOtherJobsComeAndGo(t *testing.T) {
	c := newCluster(1).play("job a0 a1 a2; fail a0 a1; gone a0 a1")
	for i := range 100 {
		c.play(fmt.Sprintf("wait 20; own-job ax%d; fail ax%[1]d; gone ax%[1]d", i))
	}
	c.play("fail a2")
	expect(t, "the backoff", c.ReplaceableFrom(c.now).Sub(c.now), 40*time.Second)
}
