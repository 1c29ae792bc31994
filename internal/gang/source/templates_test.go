package source_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

type (
	template = lockstepv1alpha1.GangTemplateSpec
	topology = schedulingv1alpha1.Topology
)

var groupA = source.PodGroupRef(namespace, "a")

func setTemplate(c *source.Catalog, name string, s template) []gang.Change {
	return c.SetTemplate(types.NamespacedName{Namespace: namespace, Name: name}, &lockstepv1alpha1.GangTemplate{Spec: s})
}

func using(name string, s spec) spec {
	s.GangTemplate = &schedulingv1alpha1.GangTemplateReference{Name: name}
	return s
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestTemplateComesAfterTheGroupsAndBeforeTheArguments(t *testing.T) {
	one := new(int32(1))
	two := new(int32(2))
	three := new(int32(3))
	gg := newGangGroup("x", 1, "a", "b")
	gg.Spec.RepairSeconds = one
	c := catalogs(t, map[string]spec{
		"a": using("first", spec{}), "b": using("second", spec{Policy: policy{RepairSeconds: two, ReserveAfterSeconds: two}}),
	}, gangGroups{gg})[0]
	setTemplate(c, "first", template{ScheduleTimeoutSeconds: three, Policy: policy{RepairSeconds: three, ReserveAfterSeconds: three}})
	setTemplate(c, "second", template{ScheduleTimeoutSeconds: one, Policy: policy{Mode: "NonStrict"}})
	expect(t, "policy", c.GangOf(groupA).Policy,
		gang.Policy{Repair: time.Second, ReserveAfter: 2 * time.Second, Timeout: 3 * time.Second, Mode: "NonStrict", MemberLossPolicy: "Keep"})
}

func TestGangWaitsForAnyTemplateButAuto(t *testing.T) {
	for name, reason := range map[string]string{"auto": "", "fast": "WaitingForTemplate"} {
		c := catalogs(t, map[string]spec{"a": using(name, spec{}), "b": {}}, nil)[0]
		c.SetTemplate(types.NamespacedName{Namespace: "other", Name: name}, &lockstepv1alpha1.GangTemplate{})
		expect(t, "without "+name, c.GangOf(groupA).Obstacle.Reason, reason)
		expect(t, "gangs that change", len(setTemplate(c, name, template{Policy: policy{Mode: "NonStrict"}})), 1)
		expect(t, "with "+name, c.GangOf(groupA).Obstacle.Reason, "")
		expect(t, "mode", c.GangOf(groupA).Policy.Mode, "NonStrict")
		c.SetTemplate(types.NamespacedName{Namespace: namespace, Name: name}, nil)
		expect(t, "once it is deleted", c.GangOf(groupA).Obstacle.Reason, reason)
	}
}

func TestTopologyOfATemplateIsSharedOnlyIfAllRolesNameIt(t *testing.T) {
	type topologies struct{ root, a, b gang.Topology }
	rack := gang.Topology{Required: "rack", Preferred: "host"}
	own := gang.Topology{Preferred: "switch"}
	for templateOfB, want := range map[string]topologies{
		"rack": {root: rack, b: own},
		"zone": {a: rack, b: gang.Topology{Required: "zone", Preferred: "switch"}},
		"auto": {a: rack, b: own},
	} {
		c := catalogs(t, map[string]spec{
			"a": using("rack", spec{}), "b": using(templateOfB, spec{Topology: &topology{Preferred: "switch"}}),
		}, gangGroups{newGangGroup("x", 1, "a", "b")})[0]
		setTemplate(c, "rack", template{Topology: &topology{Required: "rack", Preferred: "host"}})
		setTemplate(c, "zone", template{Topology: &topology{Required: "zone", Preferred: "host"}})
		root := c.GangOf(groupA).Root
		expect(t, templateOfB, topologies{root.Topology, root.Children[0].Topology, root.Children[1].Topology}, want)
	}
}

func TestMembersNameTheTemplateUnlessTheirPodGroupDoes(t *testing.T) {
	c := catalogs(t, map[string]spec{"a": {}, "b": using("own", spec{})}, nil)[0]
	choose := func(pod types.UID, group, name string) int {
		labels := map[string]string{schedulingv1alpha1.PodGroupLabel: group, "lockstep-scheduler.io/gang": name}
		return len(c.SetTemplateChoice(pod, source.TemplateChoiceOf(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Labels: labels}})))
	}
	setTemplate(c, "slow", template{Policy: policy{Mode: "NonStrict"}})
	expect(t, "changes for the first member", choose("a0", "a", "slow"), 1)
	expect(t, "changes for the second", choose("a1", "a", "slow"), 0)
	expect(t, "mode", c.GangOf(groupA).Policy.Mode, "NonStrict")
	choose("a2", "a", "fast")
	expect(t, "where they differ", c.TemplateOf(groupA), "fast")
	for _, pod := range []types.UID{"a2", "a1", "a0"} {
		c.SetTemplateChoice(pod, source.TemplateChoice{})
	}
	expect(t, "once they have gone", c.TemplateOf(groupA), "slow")
	choose("b0", "b", "slow")
	expect(t, "of a group that names one", c.TemplateOf(source.PodGroupRef(namespace, "b")), "own")
}
