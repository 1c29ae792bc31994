package placement

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/order"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
)

// retainedOn is a repair hold of a group, for a member of another shape than any that is planned.
func retainedOn(c *cluster, group, node string) *hold.Hold {
	h := holdOn(c, node, 7)
	h.Group = gang.Ref{Name: group}
	return h
}

func TestMembersTakeTheHeldSlotsOfTheirOwnGroup(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 8, 8, 8, 8, 1)
	placeholder := c.members("absent", 1, 8)[0]
	placeholder.HeldAs = hold.Placeholder
	request := requestOf(
		plan.Part{Group: gang.Ref{Name: "leader"}, Members: c.members("leader", 1, 1)},
		plan.Part{Group: gang.Ref{Name: "workers"}, Members: append(c.members("worker", 1, 2), placeholder)})
	request.Own = []*hold.Hold{retainedOn(c, "workers", "a-4"), retainedOn(c, "workers", "a-2"), retainedOn(c, "workers", "a-1"), retainedOn(c, "leader", "a-3")}
	slots, _ := c.decide(request)
	expect(t, "slots", tally(slots, func(s plan.Slot) string { return s.Pod.Labels["set"] + "@" + s.Node }), "absent@a-1:1 leader@a-3:1 worker@a-2:1")
}

func TestAvoidedNodeIsUsedOnlyIfNoOtherWillDo(t *testing.T) {
	avoiding := func(members int) func(*cluster) *plan.Request {
		return func(c *cluster) *plan.Request {
			c.addNodes("a", 8, 8)
			request := needs(c.members("job", members, 8))
			request.Avoid = sets.New("a-0")
			request.Own = []*hold.Hold{retainedOn(c, "", "a-0")}
			return request
		}
	}
	runPlanCases(t, byNode, map[string]planCase{
		"another has room, though its own is held": {setUp: avoiding(1), want: "a-1:1"},
		"it needs both": {setUp: avoiding(2), want: "a-0:1 a-1:1"},
	})
}

func TestReplacementThatFitsDoesNotWaitForOneThatDoesNot(t *testing.T) {
	for minimum, want := range map[plan.Minimum]string{plan.AllOrElseAny: "a-0:1", plan.AllMembers: ""} {
		c := newCluster(t)
		c.addNodes("a", 8)
		request := needs(c.members("job", 2, 8))
		request.Min = minimum
		slots, _ := c.decide(request)
		expect(t, "slots", byNode(slots), want)
	}
}

func TestUnusedMinResourcesGetSlotsOnFewNodes(t *testing.T) {
	for gpus, want := range map[int64]string{2: "", 10: "a-2=8:1", 13: "a-1=3:1 a-2=8:1"} {
		c := newCluster(t)
		c.addNodes("a", 2, 4, 8, 8, 8)
		c.editNode(3, func(node *corev1.Node) { node.Spec.Unschedulable = true })
		request := needs(c.members("job", 1, 2))
		request.MinResources = corev1.ResourceList{gpu: *resource.NewQuantity(gpus, resource.DecimalSI), corev1.ResourcePods: resource.MustParse("5")}
		request.Own = []*hold.Hold{retainedOn(c, "", "a-0")}
		request.Others = []*hold.Hold{holdOn(c, "a-4", 8)}
		slots, _ := c.decide(request)
		expect(t, "members", byNode(slots[:1]), "a-0:1")
		unused := slices.DeleteFunc(slots, func(s plan.Slot) bool { return s.HeldAs != hold.MinResources })
		expect(t, "unused", tally(unused, func(s plan.Slot) string { return fmt.Sprint(s.Node, "=", gpusOf(s.Pod)) }), want)
	}
}

func TestStuckVictimIsGivenUpForAnother(t *testing.T) {
	for name, tc := range map[string]struct {
		late        time.Duration
		unreachable bool
		want        string
	}{
		"a minute late":          {late: time.Minute},
		"later":                  {late: time.Minute + time.Second, want: "other:1"},
		"on an unreachable node": {unreachable: true, want: "other:1"},
	} {
		c := newCluster(t)
		request := needs(c.members("job", 1, 1, high))
		request.Victims = c.fill("victim", 1, func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.NewTime(request.Now.Add(-tc.late))) })
		c.fill("other", 1)
		if tc.unreachable {
			c.editNode(0, func(node *corev1.Node) {
				node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}}
			})
		}
		_, failure := c.decide(request)
		expect(t, name, bySet(failure.Victims), tc.want)
		if failure.Obstacle == plan.AwaitsVictims {
			expect(t, name+": tried again after", failure.RetryAt.Sub(request.Now).String(), "1s")
		}
	}
}

func TestYoungPodIsSparedUnlessItBorrows(t *testing.T) {
	for name, tc := range map[string]struct {
		age     time.Duration
		borrows bool
		want    string
	}{
		"young":      {age: time.Minute},
		"old enough": {age: time.Minute + time.Second, want: "low:1"},
		"a borrower": {borrows: true, want: "low:1"},
	} {
		c := newCluster(t)
		request := needs(c.members("job", 1, 1, high))
		pods := c.fill("low", 1, func(pod *corev1.Pod) { pod.Status.StartTime = new(metav1.NewTime(request.Now.Add(-tc.age))) })
		if c.occupants.MinRun = time.Minute; tc.borrows {
			c.occupants.Borrowers = sets.New(pods[0].UID)
		}
		_, failure := c.decide(request)
		expect(t, name, bySet(failure.Victims), tc.want)
		if tc.want == "" {
			expect(t, name+": tried again after", failure.RetryAt.Sub(request.Now).String(), "1s")
		}
	}
}

func TestPodThatChangedGroupsCanBeBehindAHoldOfEach(t *testing.T) {
	for members, want := range map[int]string{1: "a-2:1", 2: ""} {
		c := newCluster(t)
		c.addNodes("a", 8, 8, 8)
		first := retainedOn(c, "old", "a-0")
		second := retainedOn(c, "new", "a-1")
		second.Pod.UID = first.Pod.UID
		request := needs(c.members("job", members, 8))
		request.Others = []*hold.Hold{first, second}
		slots, _ := c.decide(request)
		expect(t, "slots", byNode(slots), want)
	}
}

func TestOverriddenRoomIsTakenOnlyInThePlaceOfTheGangsOwn(t *testing.T) {
	// The gang has two members, and holds room for one on a-0. So does another gang.
	for gpus, want := range map[[2]int]string{{4, 2}: "a-0:1 a-1:1", {2, 2}: "a-0:1 a-1:1", {4, 0}: ""} {
		c := newCluster(t)
		c.addNodes("a", gpus[:]...)
		retained := func(name string, since time.Time) *hold.Hold {
			h := holdFor(gang.Assigned(c.pod(name, 2), "a-0"))
			h.Owner = gang.ID{Ref: gang.Ref{Name: name}}
			h.Key.Since = since
			return h
		}
		request := needs(c.members("job", 2, 2))
		request.Gang = gang.ID{Ref: gang.Ref{Name: "job"}}
		request.Own = []*hold.Hold{retained("job", epoch)}
		holds := hold.Set{Ranking: order.ByTurn, ByNode: hold.GroupByNode([]*hold.Hold{request.Own[0], retained("other", epoch.Add(time.Second))})}
		request.Others, _ = holds.Against(request.Claimant)
		request.Overridden = holds.Overridden(request.Claimant, request.Own)
		slots, _ := c.decide(request)
		expect(t, "slots", byNode(slots), want)
	}
}

func TestOverriddenRoomIsNotTakenForALargerMemberOrEvictedFor(t *testing.T) {
	c := newCluster(t)
	c.addNodes("a", 4)
	retained := func(name string, since time.Time) *hold.Hold {
		h := holdFor(gang.Assigned(c.pod(name, 1), "a-0"))
		h.Owner = gang.ID{Ref: gang.Ref{Name: name}}
		h.Key = order.Key{Since: since}
		return h
	}
	request := needs(c.members("job", 1, 4, high))
	request.Own = []*hold.Hold{retained("job", epoch)}
	request.Overridden = []*hold.Hold{retained("other", epoch.Add(time.Second))}
	if slots, _ := c.decide(request); slots != nil {
		t.Errorf("a member of 4 GPUs has taken the place of one of 1: %v", byNode(slots))
	}
	c.run("low", 1, on("a-0"))
	if _, failure := c.decide(request); len(failure.Victims) > 0 {
		t.Errorf("%s is evicted for room that is not the gang's", bySet(failure.Victims))
	}
}
