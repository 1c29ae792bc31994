package usage

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// statusesOf returns Teams with the given entries, and their statuses on three nodes of 8 GPUs:
// a new one and an old one in rack 1, and an old one in rack 2.
func statusesOf(t *testing.T, entries ...string) ([]*lockstepv1alpha1.Team, *Statuses) {
	t.Helper()
	book := share.New(share.Config{})
	for i, labels := range []map[string]string{{"model": "new", "fast": "true", "rack": "1"}, {"model": "old", "rack": "1"}, {"model": "old", "rack": "2"}} {
		book.SetNode(fmt.Sprint(i), &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{"a.io/gpu": resource.MustParse("8")}},
		})
	}
	var teams []*lockstepv1alpha1.Team
	for i, text := range entries {
		team := &lockstepv1alpha1.Team{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}}
		if err := yaml.UnmarshalStrict([]byte("["+strings.ReplaceAll(text, "GPU", "resource: a.io/gpu")+"]"), &team.Spec.Devices); err != nil {
			t.Fatal(err)
		}
		book.SetTeam(team.Name, share.TeamOf(team))
		teams = append(teams, team)
	}
	book.Balance(time.Unix(1, 0))
	return teams, NewStatuses(book.Usage().Teams, nil, time.Unix(1, 0))
}

func TestOnlyTeamsThatCompeteForTooFewDevicesAreOvercommitted(t *testing.T) {
	const (
		anywhere = "{GPU, guaranteed: %d}"
		onNew    = "{GPU, nodeSelector: {model: new}, guaranteed: %d}"
		onFast   = "{GPU, nodeSelector: {fast: 'true'}, guaranteed: %d}"
		onOld    = "{GPU, nodeSelector: {model: old}, guaranteed: %d}"
		inRack   = "{GPU, nodeSelector: {rack: '1'}, guaranteed: %d}"
		nowhere  = "{GPU, nodeSelector: {rack: '9'}, guaranteed: %d}"
	)
	// want is the end of the condition's message.
	type team struct {
		entries    string
		guaranteed int
		want       string
	}
	for name, given := range map[string][]team{
		"all is owned":                    {{onNew, 8, ""}, {anywhere, 16, ""}},
		"the cluster":                     {{onNew, 8, "25 on nodes that have 24"}, {anywhere, 17, "25 on nodes that have 24"}, {anywhere, 0, ""}},
		"one model":                       {{onNew, 5, "9 on nodes that have 8"}, {onNew, 4, "9 on nodes that have 8"}, {onOld, 8, ""}, {anywhere, 1, ""}},
		"two selectors of the same nodes": {{onNew, 5, "9 on nodes that have 8"}, {onFast, 4, "9 on nodes that have 8"}},
		"a part of another's nodes":       {{onNew, 8, "17 on nodes that have 16"}, {inRack, 9, "17 on nodes that have 16"}},
		"selectors that overlap":          {{onOld, 16, "32 on nodes that have 24"}, {inRack, 16, "32 on nodes that have 24"}},
		"the narrowest shortage":          {{onNew, 30, "30 on nodes that have 8"}, {onOld, 1, "31 on nodes that have 24"}},
		"what an earlier entry leaves":    {{"{GPU, nodeSelector: {model: old}}, " + anywhere, 9, "9 on nodes that have 8"}},
		"no nodes":                        {{nowhere, 99, ""}, {anywhere, 24, ""}},
	} {
		var entries []string
		for _, g := range given {
			entries = append(entries, fmt.Sprintf(g.entries, g.guaranteed))
		}
		teams, statuses := statusesOf(t, entries...)
		for i, team := range teams {
			status, _ := statuses.Of(team)
			condition := meta.FindStatusCondition(status.Conditions, lockstepv1alpha1.ConditionOvercommitted)
			if want := given[i].want; (condition.Status == metav1.ConditionTrue) != (want != "") || !strings.HasSuffix(condition.Message, want) {
				t.Errorf("%s: Team %d is %s (%s), want %q", name, i, condition.Status, condition.Message, want)
			}
		}
	}
}

func TestSummaryHasAValueForEachEntry(t *testing.T) {
	teams, statuses := statusesOf(t, "{GPU, nodeSelector: {model: new, fast: 'true'}, guaranteed: 4, max: 6}, {GPU, guaranteed: 2}, {resource: deviceclass.resource.kubernetes.io/tpu, max: 0}")
	status, _ := statuses.Of(teams[0])
	want := lockstepv1alpha1.TeamSummary{
		Devices: "a.io/gpu[fast=true+new],a.io/gpu,tpu", Guaranteed: "4,2,0", Max: "6,-,0", InUse: "0,0,0", Over: "0,0,0", Waiting: "0,0,0", Problems: "ResourceNotFound",
	}
	if status.Summary != want {
		t.Errorf("the summary is %+v, want %+v", status.Summary, want)
	}
}

func TestUseOfAnotherSpecMakesNoStatus(t *testing.T) {
	teams, statuses := statusesOf(t, "{GPU}")
	edited := teams[0].DeepCopy()
	edited.Spec.Devices = nil
	for _, team := range []*lockstepv1alpha1.Team{edited, {ObjectMeta: metav1.ObjectMeta{Name: "new"}}} {
		if status, known := statuses.Of(team); known {
			t.Errorf("Team %s gets %+v", team.Name, status)
		}
	}
}
