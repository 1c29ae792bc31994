package gang_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// history plays a script against a gang of one group, on a clock that moves two seconds a step. Steps are separated by
// semicolons, and each is a verb and some members. A member's controller is the first letter of its name, and x is none.
type history struct {
	gang.Gang
	now     time.Time
	members map[string]gang.Member
}

func play(minMember int, script string) *history {
	h := &history{Gang: newGang(minMember), now: epoch, members: map[string]gang.Member{}}
	for step := range strings.SplitSeq(script, ";") {
		h.now = h.now.Add(2 * time.Second)
		words := strings.Fields(step)
		for _, name := range words[1:] {
			h.act(words[0], name)
		}
	}
	return h
}

func (h *history) act(verb, name string) {
	m, exists := h.members[name]
	if !exists {
		m = gang.Member{Group: h.Groups[0].Ref, Name: name, UID: types.UID(name), Controller: types.UID(strings.TrimPrefix(name[:1], "x")), Created: h.now}
		m.Index = gang.NoIndex
		if name[0] == 'i' {
			m.Index = int64(name[1] - '0')
		}
	}
	m.State = map[string]gang.PodState{
		"create": gang.Pending, "gate": gang.Gated, "foreign": gang.Foreign, "bind": gang.Bound,
		"succeed": gang.Succeeded, "fail": gang.Failed, "kill": gang.Terminating,
	}[verb]
	switch verb {
	case "bind":
		m.Node = "node"
		m.BoundAt = h.now
	case "succeed", "fail":
		m.EndedAt = h.now
	case "delete":
		delete(h.members, name)
		h.Groups[0].Members.Delete(m.UID)
		return
	}
	h.members[name] = m
	h.SetMember(&m)
}

// restarted returns the gang as a process sees it that lists the members now, and finds stored in the status.
func (h *history) restarted(stored gang.StoredRun) gang.Gang {
	g := newGang(h.Groups[0].MinMember)
	for _, m := range h.members {
		g.SetMember(&m)
	}
	g.RestoreRun(func(gang.Ref) gang.StoredRun { return stored })
	return g
}

const firstRun = "create a0 a1; bind a0 a1; succeed a0 a1; "

func TestQuorumLetsRetriesThroughAndMakesRerunsGangs(t *testing.T) {
	for name, tc := range map[string]struct {
		script string
		need   int
		met    bool
	}{
		"enough are pending":               {"create x0 x1 x2", 2, true},
		"gated":                            {"create x0; gate x1", 2, false},
		"another scheduler's":              {"create x0; foreign x1", 2, false},
		"one is bound":                     {"create x0; bind x1", 1, true},
		"terminating":                      {"create x0; bind x1; kill x1", 2, false},
		"failed":                           {"create x0; bind x1; fail x1", 2, false},
		"succeeded while one runs":         {"bind x0 x1; succeed x1", 0, true},
		"cleaned up while one runs":        {"bind x0 x1; succeed x1; delete x1", 0, true},
		"cleaned up and none runs":         {"bind a0 a1; succeed a1; delete a1 a0; create a2", 2, false},
		"retry by the same controller":     {"bind a0 a1; succeed a0; fail a1; create a2", 1, true},
		"retry by another of the run's":    {"bind a0 b0; succeed a0; fail b0; create b1", 1, true},
		"rerun by another":                 {firstRun + "create b0", 2, false},
		"whole rerun":                      {firstRun + "create b0 b1", 2, true},
		"pods without a controller":        {"bind x0 x1; succeed x0; fail x1; create x2", 2, false},
		"a retry does not wait for reruns": {"bind a0 a1; succeed a0; fail a1; create a2 b0", 1, true},
		"a rerun that is partly bound":     {firstRun + "create b0 b1; bind b0", 1, true},
		"a rerun loses a member":           {firstRun + "create b0 b1; bind b0 b1; fail b0", 1, false},
		"its old pods are cleaned up":      {firstRun + "create b0 b1; bind b0 b1; kill a0; delete a0 a1 b0", 1, false},
		"a retry in a rerun":               {firstRun + "create b0 b1; bind b0 b1; succeed b0; fail b1; create b2", 1, true},
		"the first controller comes back":  {firstRun + "create b0 b1; bind b0 b1; succeed b0 b1; create a2", 2, false},
		"all members have been replaced":   {"bind x0 x1 x2; succeed x0; delete x1; bind x3; delete x2", 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			h := play(2, tc.script)
			for who, g := range map[string]gang.Gang{"live": h.Gang, "restarted": h.restarted(gang.StoredRun{Run: h.Groups[0].Members.Run()})} {
				expect(t, who+": met", g.Quorum().Met(), tc.met)
				expect(t, who+": need", g.Quorum().Need(), tc.need)
			}
		})
	}
}

func TestTheMembersProveARunThatTheStatusHasMissed(t *testing.T) {
	first := gang.StoredRun{Run: gang.Run{Began: epoch.Add(4 * time.Second), CleanedUp: 1}}
	for name, tc := range map[string]struct {
		script  string
		started int
	}{
		"a rerun":                        {firstRun + "create b0 b1; bind b0 b1", 2},
		"a rerun that is partly bound":   {firstRun + "create b0 b1; bind b0", 1},
		"a rerun without controllers":    {"create x0 x1; bind x0 x1; succeed x0 x1; bind x2 x3", 2},
		"a third run":                    {firstRun + "bind b0 b1; succeed b0 b1; bind c0 c1", 2},
		"not the same controller's pods": {firstRun + "bind a2 a3", 5},
		"not pods that overlapped":       {"create a0 a1; bind a0 a1; bind b0 b1; succeed a0 a1", 5},
		"not fewer than the minimum":     {firstRun + "bind b0", 4},
	} {
		expect(t, name, play(2, tc.script).restarted(first).Groups[0].Started(), tc.started)
	}
}

func TestAStoredRunIsAdoptedUnlessItIsAnEarlierOne(t *testing.T) {
	h := play(2, firstRun+"create b0 b1; bind b0 b1; delete b0")
	current := h.Groups[0].Members.Run()
	expect(t, "adopts an earlier run", h.Groups[0].Members.AdoptRun(gang.StoredRun{Run: gang.Run{Began: epoch, CleanedUp: 5}}), false)

	g := h.restarted(gang.StoredRun{})
	expect(t, "need before the status is seen", g.Quorum().Need(), 0)
	g.Groups[0].Members.AdoptRun(gang.StoredRun{Run: current})
	expect(t, "need afterwards", g.Quorum().Need(), 1)
}

func TestGangsAboveTheLimitAreRefused(t *testing.T) {
	for name, tc := range map[string]struct {
		minMembers []int
		message    string
	}{
		"at the limit": {[]int{gang.MaxMembers}, "PodGroup a has 0 of 100000 members"},
		"in sum":       {[]int{gang.MaxMembers, 1}, "minMember adds up to 100001; a gang may have at most 100000"},
		"past int32":   {[]int{math.MaxInt32, math.MaxInt32}, "minMember adds up to 4294967294; a gang may have at most 100000"},
	} {
		expect(t, name, newGang(tc.minMembers...).Quorum().Message, tc.message)
	}
}

func TestPlaceholdersStandInOnlyForAGangThatHasAMember(t *testing.T) {
	for name, tc := range map[string]struct {
		script   string
		expected int
		met      bool
	}{
		"nobody":             {"create", 0, false},
		"only a gated one":   {"gate x0", 0, false},
		"only a failed one":  {"bind x0; fail x0", 0, false},
		"one is pending":     {"create x0", 2, true},
		"one runs, one came": {"bind x0; create x1", 1, true},
		"all have come":      {"create x0 x1 x2 x3", 0, true},
	} {
		h := play(3, tc.script)
		h.Groups[0].Placeholder = &gang.Placeholder{}
		expect(t, name+": met", h.Quorum().Met(), tc.met)
		expect(t, name+": expected", h.Quorum().Expected(), tc.expected)
	}
}

func TestPlaceholderDoesNotStandInForAnotherGroup(t *testing.T) {
	g := newGang(1, 2)
	g.Groups[1].Placeholder = &gang.Placeholder{}
	g.SetMember(&gang.Member{Group: g.Groups[1].Ref, UID: "worker"})
	expect(t, "without the leader", g.Quorum().Message, "PodGroup a has 0 of 1 member")
	g.SetMember(&gang.Member{Group: g.Groups[0].Ref, UID: "leader"})
	expect(t, "with it", g.Quorum().Met(), true)
}

func TestOneReplacementMeetsTheQuorumOfARepair(t *testing.T) {
	for script, met := range map[string]bool{"": false, "; create x3": true} {
		h := play(3, "bind x0 x1 x2; fail x0 x1"+script)
		h.Groups[0].Placeholder = &gang.Placeholder{}
		expect(t, "met", h.Next().Met(), met)
		expect(t, "expected", h.Next().Expected(), 0)
	}
}

func TestMembersOfTwoRevisionsNeverStartTogether(t *testing.T) {
	for state, met := range map[gang.PodState]bool{gang.Pending: false, gang.Bound: false, gang.Failed: true, gang.Terminating: true} {
		g := newGang(1, 1)
		g.SetMember(&gang.Member{Group: g.Groups[1].Ref, UID: "old", Revision: "1", State: state})
		for _, group := range g.Groups {
			g.SetMember(&gang.Member{Group: group.Ref, UID: types.UID(group.Name), Revision: "2"})
		}
		expect(t, state.String(), g.Quorum().Met(), met)
		expect(t, state.String()+", in a repair", g.Next().Met(), met)
	}
}
