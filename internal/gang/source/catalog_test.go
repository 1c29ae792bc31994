package source_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

const namespace = "team"

type (
	spec       = schedulingv1alpha1.PodGroupSpec
	policy     = schedulingv1alpha1.Policy
	gangGroups = []*lockstepv1alpha1.GangGroup
)

func newGangGroup(name string, second int64, podGroups ...string) *lockstepv1alpha1.GangGroup {
	gg := &lockstepv1alpha1.GangGroup{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name), CreationTimestamp: metav1.Unix(second, 0)}}
	for _, podGroup := range podGroups {
		gg.Spec.PodGroups = append(gg.Spec.PodGroups, lockstepv1alpha1.PodGroupReference{Name: podGroup})
	}
	return gg
}

// catalogs returns two catalogs with the same objects, which have seen them in opposite orders.
func catalogs(t *testing.T, podGroups map[string]spec, groups gangGroups) (both []*source.Catalog) {
	var steps []func(*source.Catalog)
	for name, s := range podGroups {
		pg := &schedulingv1alpha1.PodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name)}, Spec: s}
		steps = append(steps, func(c *source.Catalog) { c.SetPodGroup(source.PodGroupRef(namespace, name), pg) })
	}
	for _, gg := range groups {
		steps = append(steps, func(c *source.Catalog) { c.SetGangGroup(source.GangGroupRef(namespace, gg.Name), gg) })
	}
	for range 2 {
		c := newCatalog(t)
		for _, step := range steps {
			step(c)
		}
		both = append(both, c)
		slices.Reverse(steps)
	}
	return both
}

func TestPodGroupBelongsToTheGangGroupThatItNamesElseTheOlder(t *testing.T) {
	older := newGangGroup("y", 1, "a")
	newer := newGangGroup("x", 2, "b", "a")
	for name, tc := range map[string]struct {
		// aNames is the GangGroup that PodGroup a names.
		aNames           string
		gangGroups       gangGroups
		of, gang, reason string
	}{
		"alone":                {"", nil, "a", "a", ""},
		"missing":              {"", nil, "c", "c", "PodGroupNotFound"},
		"listed":               {"", gangGroups{newer}, "a", "x: b a", ""},
		"names a missing one":  {"z", nil, "a", "a", "WaitingForGangGroup"},
		"not listed by it":     {"z", gangGroups{older, newGangGroup("z", 1, "b")}, "a", "a", "WaitingForGangGroup"},
		"sibling is missing":   {"", gangGroups{newGangGroup("x", 1, "a", "c")}, "a", "x: a", "WaitingForGangGroup"},
		"the older wins":       {"", gangGroups{newer, older}, "a", "y: a", ""},
		"the other conflicts":  {"", gangGroups{newer, older}, "b", "x: b", "Conflict"},
		"the named one wins":   {"x", gangGroups{newer, older}, "a", "x: b a", ""},
		"the name breaks ties": {"", gangGroups{older, newGangGroup("x", 1, "a")}, "a", "x: a", ""},
		"conflict comes first": {"y", gangGroups{newGangGroup("x", 1, "c", "a", "b")}, "b", "x: b", "Conflict"},
	} {
		podGroups := map[string]spec{"a": {}, "b": {MinMember: math.MinInt32}}
		if tc.aNames != "" {
			podGroups["a"] = spec{GangGroup: &schedulingv1alpha1.GangGroupReference{Name: tc.aNames}}
		}
		for _, c := range catalogs(t, podGroups, tc.gangGroups) {
			definition := c.GangOf(source.PodGroupRef(namespace, tc.of))
			var words []string
			if definition.Root.Kind == source.KindGangGroup {
				words = append(words, definition.Root.Name+":")
			}
			for _, leaf := range definition.Root.Leaves() {
				words = append(words, leaf.Name)
			}
			if got := strings.Join(words, " "); got != tc.gang || definition.Obstacle.Reason != tc.reason {
				t.Errorf("%s: got %q with the obstacle %q, want %q with %q", name, got, definition.Obstacle.Reason, tc.gang, tc.reason)
			}
		}
	}
}

func TestPolicyIsLookedUpFieldByField(t *testing.T) {
	gg := newGangGroup("x", 1, "a", "b")
	gg.Spec.ReserveAfterSeconds = new(int32(-1))
	c := catalogs(t, map[string]spec{
		"a":     {ScheduleTimeoutSeconds: new(int32(-5)), ExpectedRunSeconds: new(int32(-5)), Policy: policy{Mode: "NonStrict", RepairSeconds: new(int32(0))}},
		"b":     {ScheduleTimeoutSeconds: new(int32(math.MaxInt32)), ExpectedRunSeconds: new(int32(math.MaxInt32)), Policy: policy{Mode: "Strict", ReserveAfterSeconds: new(int32(7))}},
		"plain": {},
	}, gangGroups{gg})[0]
	for podGroup, want := range map[string]gang.Policy{
		"plain": {Mode: "Strict", MemberLossPolicy: "Keep", Timeout: time.Minute, ReserveAfter: 5 * time.Minute, Repair: 30 * time.Second},
		"a":     {Mode: "NonStrict", MemberLossPolicy: "Keep", Timeout: math.MaxInt32 * time.Second, ReserveAfter: -time.Second, ExpectedRun: math.MaxInt32 * time.Second},
	} {
		if got := c.GangOf(source.PodGroupRef(namespace, podGroup)).Policy; got != want {
			t.Errorf("%s: got %+v, want %+v", podGroup, got, want)
		}
	}
}

func TestPromiseOfAGangGroupGoesBeforeThatOfItsPodGroups(t *testing.T) {
	gg := newGangGroup("x", 1, "a")
	gg.Spec.ExpectedRunSeconds = new(int32(60))
	c := catalogs(t, map[string]spec{"a": {ExpectedRunSeconds: new(int32(1))}}, gangGroups{gg})[0]
	if got := c.GangOf(source.PodGroupRef(namespace, "a")).Policy.ExpectedRun; got != time.Minute {
		t.Errorf("got %v, want a minute", got)
	}
}
