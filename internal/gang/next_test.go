package gang_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// live plays a script like [play], in which "min" changes minMember from 2. A member has the digit in its name as its index if it is written with an i.
func live(life gang.Life, script string) *history {
	h := &history{Gang: newGang(2), now: epoch, members: map[string]gang.Member{}}
	h.Groups[0].Life = life
	for step := range strings.SplitSeq(script, ";") {
		words := strings.Fields(step)
		for _, name := range words[1:] {
			if words[0] == "min" {
				h.Groups[0].MinMember, _ = strconv.Atoi(name)
			} else {
				h.act(words[0], name)
			}
			h.NoteMinimum()
		}
	}
	return h
}

// next describes what the gang asks for: its step, how many members it needs, and those that may be placed.
func (h *history) next() string {
	q := h.Next()
	if !q.Met() {
		return q.Message
	}
	var admitted []string
	for name, m := range h.members {
		if q.Admits(&m) {
			admitted = append(admitted, name)
		}
	}
	slices.Sort(admitted)
	step := map[gang.Step]string{gang.Start: "start", gang.Repair: "repair", gang.Grow: "grow", gang.Extend: "extend"}[q.Step]
	return fmt.Sprint(step, " ", q.Need(), " ", admitted)
}

func TestWhatAGangAsksForNext(t *testing.T) {
	const (
		grows        = "bind a0 a1; min 4; create a2 a3; "
		growsIndexed = "bind i0 i1; min 4; create i2 i3; "
	)
	for name, tc := range map[string]struct {
		life         gang.Life
		script, want string
	}{
		"growth waits whole":                 {gang.Service, "bind a0 a1; min 4; create a2", "PodGroup a has 3 of 4 members"},
		"growth is complete":                 {gang.Service, grows + "min 4", "grow 2 [a2 a3]"},
		"a loss goes before growth":          {gang.Service, grows + "fail a0", "repair 1 [a2 a3]"},
		"growth goes on after the repair":    {gang.Service, grows + "fail a0; bind a2; create a4", "grow 2 [a3 a4]"},
		"growth replaces no other index":     {gang.Service, growsIndexed + "kill i0", "PodGroup a has 3 of 4 members"},
		"the lost index comes back":          {gang.Service, growsIndexed + "delete i0; create i0", "repair 1 [i0]"},
		"what has shrunk grows like any":     {gang.Service, "min 4; bind a0 a1 a2 a3; min 2; delete a2 a3; min 4; create a4 a5", "grow 2 [a4 a5]"},
		"growth that has begun is kept":      {gang.Service, grows + "bind a2; fail a0", "repair 1 [a3]"},
		"a service restarts as it was":       {gang.Service, grows + "fail a0 a1", "start 2 [a2 a3]"},
		"a service that never ran needs all": {gang.Service, "create a0 a1; min 4", "PodGroup a has 2 of 4 members"},
		"any other gang restarts whole":      {gang.Fixed, grows + "fail a0 a1", "PodGroup a has 2 of 4 members"},
		"an update's next pod":               {gang.Service, "bind a0 a1; create b0 b1", "grow 1 [b0 b1]"},
		"a service's surplus":                {gang.Service, "bind a0 a1; create a2", "extend 0 [a2]"},
		"a Job's next pod":                   {gang.Batch, "bind a0 a1; succeed a0; create a2", "grow 1 [a2]"},
		"a Job's next wave":                  {gang.Batch, "bind a0 a1; succeed a0 a1; create a2", "PodGroup a has 1 of 2 members"},
		"a Job's short last wave":            {gang.Batch, "bind a0 a1; succeed a0 a1; min 1; create a2", "start 1 [a2]"},
		"a Job's retry beside a success":     {gang.Batch, "min 3; bind a0 a1 a2; succeed a0; fail a1; create a3", "repair 1 [a3]"},
		"successes count for a fixed size":   {gang.Fixed, "bind a0 a1; succeed a0; create a2", "extend 0 [a2]"},
	} {
		expect(t, name, live(tc.life, tc.script).next(), tc.want)
	}
}

func TestSurplusThatWaitsStartsOnlyOnceTheMinimumIsRaised(t *testing.T) {
	h := live(gang.Service, "bind a0 a1; create a2")
	h.Groups[0].SurplusWaits = true
	expect(t, "before", h.next(), "PodGroup a runs its minMember of 2, and its surplusPolicy is Wait")
	h.Groups[0].MinMember = 3
	expect(t, "after", h.next(), "grow 1 [a2]")
}

func TestEachPodOfASweepTakesItsPlaceInLine(t *testing.T) {
	h := live(gang.Batch, "min 1; bind a0; create a1 a2")
	h.Independent = true
	expect(t, "next", h.next(), "grow 1 [a1 a2]")
}

func TestServiceWhoseGroupIsMadeWhileItRunsHasReachedAsMuch(t *testing.T) {
	for life, want := range map[gang.Life]string{gang.Service: "repair 1 [a2]", gang.Fixed: "PodGroup a has 2 of 4 members"} {
		h := live(life, "min 4; bind a0 a1")
		h.Adopt()
		h.act("fail", "a0")
		h.act("create", "a2")
		expect(t, "next", h.next(), want)
	}
}

func TestOrderedServiceCannotReplaceAPodWhileAnotherIsNotReady(t *testing.T) {
	h := live(gang.Service, "bind a0 a1; delete a1")
	h.Groups[0].Placeholder = &gang.Placeholder{}
	expect(t, "while it is not", h.ReplaceableFrom(h.now), h.now)
	m := h.members["a0"]
	m.Ready = true
	h.SetMember(&m)
	expect(t, "once it is", h.ReplaceableFrom(h.now).IsZero(), true)
}

func TestRestartedProcessKnowsTheMinimumThatWasReached(t *testing.T) {
	h := live(gang.Fixed, "bind a0 a1; min 4; create a2 a3; delete a0")
	h.Gang = h.restarted(gang.StoredRun{Reached: h.Groups[0].Reached()})
	expect(t, "next", h.next(), "repair 1 [a2 a3]")
}

func TestDeletedPodThatItsJobCountsAsSucceededIsNoLoss(t *testing.T) {
	for tracked, want := range map[bool]int{true: 0, false: 1} {
		h := live(gang.Fixed, "bind a0 a1; kill a0")
		m := h.members["a0"]
		m.Phase = corev1.PodSucceeded
		m.Job.Tracked = tracked
		h.SetMember(&m)
		h.SetMember(&m)
		expect(t, "need", h.Next().Need(), want)
		expect(t, "completed", h.Groups[0].Members.Completed(), 1-want)
	}
}
