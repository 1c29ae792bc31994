package grouper

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// story follows the groups of one workload from change to change.
type story struct {
	*testing.T
	api      workload.API
	workload workload.Workload
	have     groups
}

func newStory(t *testing.T, roles ...workload.Role) *story {
	return &story{T: t, api: workload.API{Kind: "Set"}, workload: workload.Workload{Meta: metav1.ObjectMeta{Name: "w", UID: "uid"}, Roles: roles}}
}

func podIn(replica, role string) Pod {
	return Pod{Identity: workload.Identity{Replica: replica, Role: role}, template: "named"}
}

// expect reconciles, and compares the PodGroups. Each is written as its name without the hash, its minimum and its template, and why it is stopped.
func (s *story) expect(want string, pods ...Pod) []workload.Problem {
	s.Helper()
	counts := map[Pod]int{}
	for _, pod := range pods {
		counts[pod]++
	}
	var problems []workload.Problem
	s.have, problems = groupsFor(s.api, &s.workload, counts, s.have)
	var got []string
	for name, pg := range s.have.podGroups {
		text := fmt.Sprint(name[:strings.LastIndex(name, "-")], "=", pg.Spec.MinMember, ":", pg.Spec.GangTemplate.Name)
		if gg := pg.Spec.GangGroup; gg != nil {
			text += fmt.Sprint("/", len(s.have.gangGroups[gg.Name].Spec.PodGroups))
		}
		if stop := pg.Spec.Workload.Stopped; stop != nil {
			text += "!" + string(stop.Reason)
		}
		got = append(got, text)
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		s.Fatalf("got %q, want %q", got, want)
	}
	return problems
}

func TestGangGetsItsGroupsWithItsFirstPodAndKeepsThemUntilItsWorkloadGoes(t *testing.T) {
	s := newStory(t, workload.Role{Name: "init", Gang: "first", Size: 1, Template: "a"},
		workload.Role{Name: "x", Size: 2, Template: "a"}, workload.Role{Name: "y", Size: 3, Template: "b"},
		workload.Role{Name: "empty", Template: "a"}, workload.Role{Name: "unlabelled", Size: 1})
	s.expect("")
	s.expect("w-init=1:a", podIn("", "init"))
	s.expect("w-init=1:a w-x=2:a/2 w-y=3:b/2", podIn("", "y"))
	s.workload.Roles[1].Size = 0
	s.expect("w-init=1:a w-y=3:b/1")
	s.workload.Stop = &schedulingv1alpha1.Stop{Reason: schedulingv1alpha1.StopSuspended}
	s.expect("w-init=1:a!Suspended w-y=3:b/1!Suspended", podIn("", "y"))
	s.workload.Stop = nil
	s.expect("w-init=1:a w-y=3:b/1")
	s.workload.Deleted = true
	s.expect("", podIn("", "y"))
}

func TestGangThatHasEndedKeepsItsGroupsAndBeginsAgainOnlyWithAPod(t *testing.T) {
	s := newStory(t, workload.Role{Name: "x", Size: 2, Template: "a"}, workload.Role{Name: "y", Size: 3, Template: "a"})
	complete := func(i int) {
		s.workload.Roles[i].Size = 0
		s.workload.Roles[i].End = &schedulingv1alpha1.Stop{Reason: schedulingv1alpha1.StopSucceeded}
	}
	s.expect("w-x=2:a/2 w-y=3:a/2", podIn("", "y"))
	complete(0)
	s.expect("w-y=3:a/1", podIn("", "y"))
	complete(1)
	s.expect("w-y=3:a/1!Succeeded")
	s.workload.Roles = []workload.Role{{Name: "x", Size: 2, Template: "a"}, {Name: "y", Size: 3, Template: "a"}}
	s.expect("w-y=3:a/1!Succeeded")
	s.expect("w-x=2:a/2 w-y=3:a/2", podIn("", "x"))
}

func TestStoppedWorkloadDoesNotKeepTheGroupsOfAnEarlierOneOfItsName(t *testing.T) {
	s := newStory(t, workload.Role{Size: 1, Template: "a"})
	s.expect("w=1:a", podIn("", ""))
	s.workload.Meta.UID = "later"
	s.workload.Stop = &schedulingv1alpha1.Stop{Reason: schedulingv1alpha1.StopSuspended}
	s.expect("")
}

func TestGroupsNameWhatTheUserWrote(t *testing.T) {
	stages := []workload.Role{{Name: "init", Gang: "init"}, {Name: "x", Gang: "after init"}, {Name: "y", Gang: "after init"}}
	for want, test := range map[string]struct {
		workload workload.Workload
		replica  string
		roles    []workload.Role
	}{
		"Set w ":      {workload.Workload{Parent: &metav1.OwnerReference{Kind: "CronJob", Name: "nightly"}, Replicas: 1}, "0", nil},
		"RayJob ray ": {workload.Workload{Parent: &metav1.OwnerReference{Kind: "RayJob", Name: "ray"}, Roles: stages[1:]}, "", stages[1:]},
		"Set w 0":     {workload.Workload{Replicas: 2}, "0", nil},
		"Set w x":     {workload.Workload{Roles: stages}, "", stages[2:]},
		"Set w 1-y":   {workload.Workload{Roles: stages[1:], Replicas: 2}, "1", []workload.Role{{Name: "y", Gang: "only y"}}},
	} {
		test.workload.Meta.Name = "w"
		origin := originOf(workload.API{Kind: "Set"}, &test.workload, test.replica, test.roles)
		if got := origin.Kind + " " + origin.Name + " " + origin.Part; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for name, want := range map[string]string{strings.Repeat("a", 62) + ".b": strings.Repeat("a", 62), "system:node": ""} {
		if got := labelOf(&schedulingv1alpha1.Workload{Name: name}); got != want {
			t.Errorf("the label of %s is %q, want %q", name, got, want)
		}
	}
}

func TestLabelThatWasAddedAtAdmissionCountsForAllRoles(t *testing.T) {
	s := newStory(t, workload.Role{Name: "x", Size: 2}, workload.Role{Name: "y", Size: 3})
	s.expect("w-x=2:named/2 w-y=3:named/2", podIn("", "x"))
	s.expect("w-x=2:named/2 w-y=3:named/2")
}

func TestReplicasHaveTheSizeOfTheirRevisionAndGoWhenTheyAreNotWanted(t *testing.T) {
	s := newStory(t, workload.Role{Name: workload.RoleLeader, Size: 1, Template: "a"}, workload.Role{Name: workload.RoleWorkers, Size: 3, Template: "a"})
	s.workload.Replicas = 1
	old := podIn("0", workload.RoleLeader)
	surge := podIn("1", workload.RoleLeader)
	old.Size = 2
	surge.Size = 4
	s.expect("w-0-leader=1:a/2 w-0-workers=1:a/2 w-1-leader=1:a/2 w-1-workers=3:a/2", old, surge)
	s.expect("w-0-leader=1:a/2 w-0-workers=3:a/2", podIn("1", workload.RoleWorkers))
}

func TestPodsOfAnEarlierWorkloadOfTheSameNameGetNoGroup(t *testing.T) {
	s := newStory(t, workload.Role{Size: 1, Template: "a"})
	s.api.PodsKnowUID = true
	pod := podIn("", "")
	if problems := s.expect("", pod); len(problems) != 1 || !strings.Contains(problems[0].Message, "upgrade its operator") {
		t.Errorf("a pod without a UID gives %v", problems)
	}
	pod.UID = "earlier"
	s.expect("", pod)
	pod.UID = "uid"
	s.expect("w=1:a", pod)
}

func TestTooManyRolesAreRefusedByName(t *testing.T) {
	s := newStory(t)
	for i := range workload.MaxRoles + 1 {
		s.workload.Roles = append(s.workload.Roles, workload.Role{Name: fmt.Sprint(i), Size: 1, Template: "a"})
	}
	if problems := s.expect("", podIn("", "0")); len(problems) != 1 || !strings.Contains(problems[0].Message, "more than 256 roles") {
		t.Errorf("got %v", problems)
	}
}

func TestMinimumFollowsWhatTheWorkloadWillStillMake(t *testing.T) {
	for name, test := range map[string]struct {
		left          *int32
		min, expected int32
	}{
		"a Job that has completed nothing": {nil, 2, 4},
		"a Job that finishes":              {new(int32(1)), 4, 1},
		"a Job that is about to end":       {new(int32(0)), 3, 3},
	} {
		pg := &schedulingv1alpha1.PodGroup{Spec: schedulingv1alpha1.PodGroupSpec{MinMember: test.min}}
		if got := minimumOf(workload.Role{Size: 4, Left: test.left}, pg); got != test.expected {
			t.Errorf("%s: got %d, want %d", name, got, test.expected)
		}
	}
}

func TestOnlyTheCompletedJobsOfAJobSetsPresentAttemptLeaveItsMinimum(t *testing.T) {
	for name, test := range map[string]struct {
		of       workload.Identity
		expected int32
	}{
		"its own":                  {workload.Identity{UID: "uid", Role: "x", Revision: "1"}, 2},
		"one before its restart":   {workload.Identity{UID: "uid", Role: "x", Revision: "0"}, 6},
		"one of an earlier JobSet": {workload.Identity{UID: "earlier", Role: "x", Revision: "1"}, 6},
		"one of another role":      {workload.Identity{UID: "uid", Role: "y", Revision: "1"}, 6},
	} {
		w := &workload.Workload{Meta: metav1.ObjectMeta{UID: "uid"}, Restarts: 1, Roles: []workload.Role{{Name: "x", Size: 6}}}
		subtractCompleted(w, &workload.Completion{Of: test.of, Pods: 4})
		if got := w.Roles[0].Size; got != test.expected {
			t.Errorf("%s: got %d, want %d", name, got, test.expected)
		}
	}
}
