package gang_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// source has PodGroups a and b, of which a may name a GangGroup.
type source struct {
	aNames     string
	gangGroups []*lockstepv1alpha1.GangGroup
}

func (s source) PodGroup(name string) *schedulingv1alpha1.PodGroup {
	switch {
	case name == "a" && s.aNames != "":
		return newPodGroup(name, spec{GangGroup: &schedulingv1alpha1.GangGroupReference{Name: s.aNames}})
	case name == "a", name == "b":
		return newPodGroup(name, spec{})
	}
	return nil
}

func (s source) GangGroup(name string) *lockstepv1alpha1.GangGroup {
	if i := slices.IndexFunc(s.gangGroups, func(gg *lockstepv1alpha1.GangGroup) bool { return gg.Name == name }); i >= 0 {
		return s.gangGroups[i]
	}
	return nil
}

func (s source) Listing(podGroup string) []*lockstepv1alpha1.GangGroup {
	return slices.DeleteFunc(slices.Clone(s.gangGroups), func(gg *lockstepv1alpha1.GangGroup) bool {
		return !slices.Contains(gg.Spec.PodGroups, lockstepv1alpha1.PodGroupReference{Name: podGroup})
	})
}

func (source) Roster(string) *gang.Roster { return &gang.Roster{} }

func TestPodGroupBelongsToTheGangGroupThatItNamesElseTheOlder(t *testing.T) {
	type list = []*lockstepv1alpha1.GangGroup
	older, newer := newGangGroup("y", epoch, "a"), newGangGroup("x", epoch.Add(time.Second), "b", "a")
	for name, tc := range map[string]struct {
		source
		resolve, gang, reason string
	}{
		"alone":                {source{}, "a", "a", ""},
		"missing":              {source{}, "c", "c", "PodGroupNotFound"},
		"listed":               {source{"", list{newer}}, "a", "x: b a", ""},
		"names a missing one":  {source{"z", nil}, "a", "a", "WaitingForGangGroup"},
		"not listed by it":     {source{"z", list{older, newGangGroup("z", epoch, "b")}}, "a", "a", "WaitingForGangGroup"},
		"sibling is missing":   {source{"", list{newGangGroup("x", epoch, "a", "c")}}, "a", "x: a", "WaitingForGangGroup"},
		"the older wins":       {source{"", list{newer, older}}, "a", "y: a", ""},
		"the other conflicts":  {source{"", list{newer, older}}, "b", "x: b", "Conflict"},
		"the named one wins":   {source{"x", list{newer, older}}, "a", "x: b a", ""},
		"the name breaks ties": {source{"", list{older, newGangGroup("x", epoch, "a")}}, "a", "x: a", ""},
		"conflict comes first": {source{"y", list{newGangGroup("x", epoch, "c", "a", "b")}}, "b", "x: b", "Conflict"},
	} {
		t.Run(name, func(t *testing.T) {
			g := gang.Resolve(tc.source, tc.resolve)
			var words []string
			if g.GangGroup != nil {
				words = append(words, g.GangGroup.Name+":")
			}
			for _, group := range g.Groups {
				words = append(words, group.Name)
			}
			expect(t, "gang", strings.Join(words, " "), tc.gang)
			expect(t, "obstacle", g.Obstacle.Reason, tc.reason)
		})
	}
}

func TestQuorumLetsRetriesThroughAndMakesRerunsGangs(t *testing.T) {
	type member = []podOption
	bound, job, rerun := onNode("n"), ownedBy("job"), ownedBy("rerun")
	for name, tc := range map[string]struct {
		members         []member
		cleanedUp, need int
		met             bool
	}{
		"enough wait":                      {[]member{{}, {}, {}}, 0, 2, true},
		"gated":                            {[]member{{}, {gated}}, 0, 2, false},
		"another scheduler's":              {[]member{{}, {foreign}}, 0, 2, false},
		"bound by another scheduler":       {[]member{{}, {foreign, bound}}, 0, 1, true},
		"terminating":                      {[]member{{}, {bound, leaving}}, 0, 2, false},
		"failed":                           {[]member{{}, {bound, crashed}}, 0, 2, false},
		"killed with exit code 0":          {[]member{{job}, {job, succeeded, leaving}}, 0, 2, false},
		"succeeded while one runs":         {[]member{{bound}, {succeeded}}, 0, 0, true},
		"cleaned up while one runs":        {[]member{{bound}}, 1, 0, true},
		"cleaned up and none runs":         {[]member{{job}}, 1, 2, false},
		"retry by the same controller":     {[]member{{job, succeeded}, {job}}, 0, 1, true},
		"rerun by another":                 {[]member{{job, succeeded}, {job, succeeded}, {rerun}}, 0, 2, false},
		"whole rerun":                      {[]member{{job, succeeded}, {rerun}, {rerun}}, 0, 2, true},
		"pods without a controller":        {[]member{{succeeded}, {}}, 0, 2, false},
		"a retry does not wait for reruns": {[]member{{job, succeeded}, {job}, {rerun}}, 0, 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			roster := &gang.Roster{CleanedUp: tc.cleanedUp}
			for i, options := range tc.members {
				pod := newPod(strings.Repeat("p", i+1), epoch, options...)
				roster.Add(pod, pod.Spec.SchedulerName == scheduler)
			}
			q := gang.Gang{Groups: []gang.Group{{Name: "a", PodGroup: newPodGroup("a", spec{MinMember: 2}), Roster: roster}}}.Quorum()
			expect(t, "met", q.Met(), tc.met)
			expect(t, "need", q.Need(), tc.need)
		})
	}
}

func TestGangsAboveTheLimitAreRefused(t *testing.T) {
	for name, tc := range map[string]struct {
		minMembers []int32
		message    string
	}{
		"negative":     {[]int32{math.MinInt32}, "PodGroup a has 0 of 1 members"},
		"at the limit": {[]int32{gang.MaxMembers}, "PodGroup a has 0 of 100000 members"},
		"in sum":       {[]int32{gang.MaxMembers, 0}, "minMember adds up to 100001; a gang may have at most 100000"},
		"past int32":   {[]int32{math.MaxInt32, math.MaxInt32}, "minMember adds up to 4294967294; a gang may have at most 100000"},
	} {
		t.Run(name, func(t *testing.T) {
			var g gang.Gang
			for _, n := range tc.minMembers {
				g.Groups = append(g.Groups, gang.Group{Name: "a", PodGroup: newPodGroup("a", spec{MinMember: n}), Roster: &gang.Roster{}})
			}
			expect(t, "message", g.Quorum().Message, tc.message)
		})
	}
}

func TestPolicyIsLookedUpFieldByField(t *testing.T) {
	args := parseArgs(t, "{}")
	first := newPodGroup("a", spec{ScheduleTimeoutSeconds: new(int32(-5)), Policy: policy{Mode: "NonStrict", RepairSeconds: new(int32(0))}})
	second := newPodGroup("b", spec{ScheduleTimeoutSeconds: new(int32(math.MaxInt32)), Policy: policy{Mode: "Strict", ReserveAfterSeconds: new(int32(7))}})
	gg := newGangGroup("x", epoch, "a", "b")
	gg.Spec.ReserveAfterSeconds = new(int32(-1))

	expect(t, "policy of a missing PodGroup", gang.Gang{Groups: []gang.Group{{}}}.Policy(args),
		gang.Policy{Mode: "Strict", MemberLossPolicy: "Keep", Timeout: time.Minute, ReserveAfter: 5 * time.Minute, Repair: 30 * time.Second})
	expect(t, "policy", gang.Gang{GangGroup: gg, Groups: []gang.Group{{PodGroup: first}, {PodGroup: second}}}.Policy(args),
		gang.Policy{Mode: "NonStrict", MemberLossPolicy: "Keep", Timeout: math.MaxInt32 * time.Second, ReserveAfter: -time.Second})
}

func TestOrderIsPriorityThenPartlyBoundThenAgeThenUID(t *testing.T) {
	late := epoch.Add(time.Hour)
	ranks := []gang.Rank{
		{Priority: math.MaxInt32, Since: late, UID: "z"},
		{PartlyBound: true, Since: late, UID: "z"},
		gang.RankOf(newPod("z", epoch), epoch),
		// Being seen late costs a pod less than a second.
		gang.RankOf(newPod("a", epoch), late),
		{Since: epoch.Add(time.Second), UID: "a"},
		{Since: epoch.Add(time.Second), UID: "b"},
		{Priority: math.MinInt32, PartlyBound: true},
	}
	for i, a := range ranks {
		for j, b := range ranks {
			if a.Before(b) != (i < j) {
				t.Errorf("rank %d before rank %d: got %t", i, j, a.Before(b))
			}
		}
	}
}

func TestShapeIsWhatAPodAsksOfANode(t *testing.T) {
	base := func(p *corev1.Pod) { p.Spec.Containers = requesting("1") }
	volume := func(source corev1.VolumeSource) podOption {
		return func(p *corev1.Pod) { p.Spec.Volumes = []corev1.Volume{{Name: "v", VolumeSource: source}} }
	}
	claim := func(name string) podOption {
		return volume(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}})
	}
	for name, tc := range map[string]struct {
		a, b podOption
		same bool
	}{
		"labels":        {base, inGroup("a"), true},
		"node":          {base, onNode("n"), true},
		"hostname":      {base, func(p *corev1.Pod) { p.Spec.Hostname = "worker-1" }, true},
		"environment":   {base, func(p *corev1.Pod) { p.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "RANK"}} }, true},
		"token volume":  {base, volume(corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{}}), true},
		"claim's name":  {claim("one"), claim("two"), true},
		"a claim":       {base, claim("one"), false},
		"resources":     {base, func(p *corev1.Pod) { p.Spec.Containers = requesting("2") }, false},
		"host port":     {base, func(p *corev1.Pod) { p.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}} }, false},
		"node selector": {base, func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"rack": "1"} }, false},
		"priority":      {base, priority(1), false},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := newPod("a", epoch, base, tc.a), newPod("b", epoch, base, tc.b)
			before := b.String()
			expect(t, "same shape", gang.ShapeOf(a) == gang.ShapeOf(b), tc.same)
			expect(t, "the pod afterwards", b.String(), before)
		})
	}
}
