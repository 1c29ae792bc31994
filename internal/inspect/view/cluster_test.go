package view

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

const gpu = "nvidia.com/gpu"

var now = time.Date(2027, 1, 5, 12, 0, 0, 0, time.UTC)

func minutesAgo(n time.Duration) *metav1.Time { return &metav1.Time{Time: now.Add(-n * time.Minute)} }

// waitingGang returns the PodGroup of a Job that has waited for an hour for 16 GPUs.
func waitingGang(namespace, name string, position int32) *schedulingv1alpha1.PodGroup {
	pg := &schedulingv1alpha1.PodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name + "-hash", UID: types.UID(name)}}
	pg.Spec.Workload = &schedulingv1alpha1.Workload{Kind: "Job", Name: name}
	pg.Status.Phase = schedulingv1alpha1.PhasePending
	pg.Status.QueuePosition = position
	pg.Status.Runs = []schedulingv1alpha1.Run{{QueuedTime: *minutesAgo(60), Members: 2, Devices: DeviceCounts{gpu: 16}}}
	pg.Status.Conditions = []metav1.Condition{{Type: "Scheduled", Status: metav1.ConditionFalse, Reason: "Unschedulable", Message: "0 of 2 members fit"}}
	return pg
}

func runningGang(namespace, name string) *schedulingv1alpha1.PodGroup {
	pg := waitingGang(namespace, name, 0)
	pg.Status.Phase = schedulingv1alpha1.PhaseRunning
	pg.Status.Conditions = nil
	pg.Status.Runs[0].StartTime = minutesAgo(30)
	return pg
}

func waitingPod(name string) *Pod {
	return &Pod{Namespace: "a", Name: name, UID: types.UID(name), Devices: DeviceCounts{gpu: 1}, Created: minutesAgo(90).Time}
}

func TestQueueIsInTheOrderOfTheLine(t *testing.T) {
	ended := runningGang("a", "ended")
	ended.Spec.Workload.Stopped = &schedulingv1alpha1.Stop{Reason: schedulingv1alpha1.StopSucceeded}
	ended.Status.Runs[0].EndTime = minutesAgo(1)
	urgent := waitingGang("a", "urgent-at-300", 300)
	urgent.Status.Priority = new(int32(10))
	overview := &lockstepv1alpha1.Overview{}
	overview.Status.Line.Front = []types.UID{"second-pool", "pod-at-front", "first-pool"}
	c := New(&Objects{
		Overview: overview,
		PodGroups: []*schedulingv1alpha1.PodGroup{
			waitingGang("a", "never-fits", 0), waitingGang("a", "at-300", 300), urgent, waitingGang("a", "first-pool", 1),
			waitingGang("b", "second-pool", 1), ended, runningGang("b", "runs"),
		},
		PlainPods: []*Pod{waitingPod("pod-behind"), waitingPod("pod-at-front"), {Name: "no-devices"}},
	}, now)

	var got []string
	for _, job := range c.Queue() {
		got = append(got, job.Name)
	}
	want := []string{"runs", "second-pool", "pod-at-front", "first-pool", "urgent-at-300", "at-300", "pod-behind", "never-fits"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestGangGroupIsOneJob(t *testing.T) {
	servers := runningGang("a", "servers")
	gg := &lockstepv1alpha1.GangGroup{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "both", UID: "both"}}
	gg.Spec.PodGroups = []lockstepv1alpha1.PodGroupReference{{Name: servers.Name}, {Name: "missing"}}
	gg.Status.Phase = schedulingv1alpha1.PhaseRunning
	gg.Status.RunsStatus = servers.Status.RunsStatus
	servers.Spec.ExpectedRunSeconds = new(int32(3600))
	c := New(&Objects{PodGroups: []*schedulingv1alpha1.PodGroup{servers}, GangGroups: []*lockstepv1alpha1.GangGroup{gg}}, now)
	if len(c.Jobs) != 1 || c.Job(servers.UID).Title() != "ganggroup/both" || !c.Jobs[0].EndsBy.Equal(now.Add(30*time.Minute)) {
		t.Errorf("got %d jobs, of which the first is %+v", len(c.Jobs), c.Jobs[0])
	}
}

// The words are the scheduler's own, so that a change to them shows here.
func TestOthersAreNamedAsFarAsTheReaderSeesThem(t *testing.T) {
	own := runningGang("a", "own")
	foreign := runningGang("b", "foreign")
	waiter := waitingGang("a", "waiter", 1)
	var mentions []string
	for _, pg := range []*schedulingv1alpha1.PodGroup{own, foreign} {
		id := gang.ID{Ref: source.PodGroupRef(pg.Namespace, pg.Name), UID: pg.UID}
		waiter.Status.BlockedBy = append(waiter.Status.BlockedBy, id.ReferenceIn("a"))
		mentions = append(mentions, id.DescribeTo("a"))
	}
	waiter.Status.Conditions[0].Message = "room is held for " + strings.Join(mentions, " and ")

	for _, test := range []struct {
		visible []*schedulingv1alpha1.PodGroup
		want    []string
	}{
		{[]*schedulingv1alpha1.PodGroup{own, foreign, waiter}, []string{"held for job/own and job/foreign in b.", "held for, job/own and job/foreign in b."}},
		{[]*schedulingv1alpha1.PodGroup{own, waiter}, []string{"(UID foreign).", "held for, job/own and a job of another namespace."}},
	} {
		c := New(&Objects{PodGroups: test.visible}, now)
		told := strings.Join(c.Explain(c.Job("waiter")).Facts, " ")
		for _, want := range test.want {
			if !strings.Contains(told, want) {
				t.Errorf("%q lacks %q", told, want)
			}
		}
	}
}

func TestOnlyAMissingTemplateIsToBeCreated(t *testing.T) {
	for message, want := range map[string]string{
		"GangTemplate big does not exist in namespace a":                                  "Create that GangTemplate",
		"GangTemplate big has no minMember, and nothing else gives the size of this gang": "as minMember in a GangTemplate",
	} {
		pg := waitingGang("a", "waiter", 0)
		pg.Status.Conditions[0].Reason = schedulingv1alpha1.ReasonWaitingForTemplate
		pg.Status.Conditions[0].Message = message
		c := New(&Objects{PodGroups: []*schedulingv1alpha1.PodGroup{pg}}, now)
		if advice := c.Explain(c.Jobs[0]).Advice; len(advice) != 1 || !strings.Contains(advice[0], want) {
			t.Errorf("the advice on %q is %q, want %q", message, advice, want)
		}
	}
}

func TestAdviceNamesALimitOnlyWhereThatHelps(t *testing.T) {
	inTwoHours := minutesAgo(-120)
	for name, test := range map[string]struct {
		openings     []lockstepv1alpha1.Opening
		limitSeconds int64
		want         bool
	}{
		"enough for a short job":    {[]lockstepv1alpha1.Opening{{Devices: 8}, {Devices: 16, Until: inTwoHours}}, 0, true},
		"too few":                   {[]lockstepv1alpha1.Opening{{Devices: 8, Until: inTwoHours}}, 0, false},
		"enough for any limit":      {[]lockstepv1alpha1.Opening{{Devices: 16}, {Devices: 32, Until: inTwoHours}}, 0, false},
		"its limit is short enough": {[]lockstepv1alpha1.Opening{{Devices: 16, Until: inTwoHours}}, 600, false},
		"the opening has passed":    {[]lockstepv1alpha1.Opening{{Devices: 16, Until: minutesAgo(1)}}, 0, false},
	} {
		pg := waitingGang("a", "waiter", 2)
		pg.Status.Runs[0].LimitSeconds = test.limitSeconds
		overview := &lockstepv1alpha1.Overview{}
		overview.Status.Devices = []lockstepv1alpha1.DeviceTotals{{Resource: gpu, Openings: test.openings}}
		c := New(&Objects{Overview: overview, PodGroups: []*schedulingv1alpha1.PodGroup{pg}}, now)
		advice := strings.Join(c.Explain(c.Jobs[0]).Advice, " ")
		if strings.Contains(advice, "a limit of at most 1h58m") != test.want {
			t.Errorf("%s: the advice is %q", name, advice)
		}
	}
}

func TestPromotionLastsForOneStartAndOverAnEviction(t *testing.T) {
	for _, evictedFor := range []*schedulingv1alpha1.Reference{nil, {Kind: "Pod", UID: "urgent"}} {
		pg := waitingGang("a", "again", 1)
		pg.Status.PromotedAt = minutesAgo(100)
		earlier := schedulingv1alpha1.Run{QueuedTime: *minutesAgo(110), StartTime: minutesAgo(90), EndTime: minutesAgo(60), EvictedFor: evictedFor}
		pg.Status.Runs = append([]schedulingv1alpha1.Run{earlier}, pg.Status.Runs...)
		if job := New(&Objects{PodGroups: []*schedulingv1alpha1.PodGroup{pg}}, now).Jobs[0]; job.Promoted != (evictedFor != nil) {
			t.Errorf("after an eviction for %v, promoted is %t", evictedFor, job.Promoted)
		}
	}
}

func TestNodeRoomAddsUp(t *testing.T) {
	for name, test := range map[string]struct {
		node              NodeUse
		capacity, healthy int64
		want              Room
	}{
		"held room that is in use": {NodeUse{State: NodeReady, Room: Room{InUse: 6}, HeldFor: []Use{{Devices: 8}}}, 8, 8, Room{Total: 8, InUse: 6, Held: 2}},
		"idle beside what is held": {NodeUse{State: NodeReady, Room: Room{InUse: 6}, HeldFor: []Use{{Devices: 6}}, occupied: 6}, 8, 8, Room{Total: 8, InUse: 6, Free: 2}},
		"an unhealthy device":      {NodeUse{State: NodeReady, Room: Room{InUse: 2}}, 8, 7, Room{Total: 8, InUse: 2, Unschedulable: 1, Free: 5}},
		"devices lost under a pod": {NodeUse{State: NodeReady, Room: Room{InUse: 8}}, 4, 4, Room{Total: 8, InUse: 8}},
		"down":                     {NodeUse{State: NodeDown, Room: Room{InUse: 2}, HeldFor: []Use{{Devices: 8}}}, 8, 8, Room{Total: 8, InUse: 2, Unschedulable: 6}},
		"reserved":                 {NodeUse{State: NodeReady, Reservation: &Window{Active: true}}, 8, 8, Room{Total: 8, Reserved: 8}},
		"reserved later":           {NodeUse{State: NodeReady, Reservation: &Window{}}, 8, 8, Room{Total: 8, Free: 8}},
	} {
		test.node.divide(test.capacity, test.healthy)
		if test.node.Room != test.want {
			t.Errorf("%s: got %+v, want %+v", name, test.node.Room, test.want)
		}
	}
}

func TestSharedClaimCountsOnce(t *testing.T) {
	pods := []*Pod{
		{Namespace: "a", Name: "first", UID: "first", Node: "node", Claims: []string{"shared"}},
		{Namespace: "a", Name: "second", UID: "second", Node: "node", Claims: []string{"shared"}},
	}
	m := New(&Objects{
		BoundPods:     pods,
		Claims:        []*Claim{{Namespace: "a", Name: "shared", Devices: DeviceCounts{"gpu.nvidia.com": 2}, FirstUser: "first"}},
		Nodes:         []*Node{{Name: "node", State: NodeReady}},
		SliceDevices:  map[string]DeviceCounts{"node": {"gpu.nvidia.com": 8}},
		ExtendedNames: map[string]string{"gpu.nvidia.com": gpu},
	}, now).Racks(gpu, "")
	if got, want := m.Racks[0].Room, (Room{Total: 8, InUse: 2, Free: 6}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestSpan(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Minute: "0s", 59 * time.Second: "59s", 90 * time.Second: "1m30s", 2 * time.Hour: "2h",
		178*time.Minute + time.Second: "2h58m", 49 * time.Hour: "2d1h", Seconds(1 << 62): "106751d23h",
	} {
		if got := Span(d); got != want {
			t.Errorf("%v is written as %s, want %s", d, got, want)
		}
	}
}

func TestPodsThatAnEndedWorkloadHasLeftStayInTheQueue(t *testing.T) {
	pg := runningGang("a", "done")
	pg.Spec.Workload.Stopped = &schedulingv1alpha1.Stop{Reason: schedulingv1alpha1.StopSucceeded}
	pg.Status.DevicesInUse = DeviceCounts{gpu: 8}
	c := New(&Objects{PodGroups: []*schedulingv1alpha1.PodGroup{pg}}, now)
	if len(c.Queue()) != 1 || c.Shares()[0].InUse != 8 {
		t.Fatalf("the job is %+v, and the shares are %+v", c.Jobs[0], c.Shares())
	}
	if got, want := c.Explain(c.Jobs[0]).Facts[0], "job/done has succeeded, but some of its pods still have 8 nvidia.com/gpu."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}

	pg.Generation++
	if job := New(&Objects{PodGroups: []*schedulingv1alpha1.PodGroup{pg}}, now).Jobs[0]; job.State != Succeeded {
		t.Errorf("before the status has followed the stop, the job is %+v", job)
	}
}

func TestRayJobIsOneJobWhileItsRunsAreHandedOver(t *testing.T) {
	former := runningGang("a", "former")
	former.Spec.Workload = &schedulingv1alpha1.Workload{Kind: "RayJob", Name: "train", Stopped: &schedulingv1alpha1.Stop{Reason: schedulingv1alpha1.StopSuspended}}
	next := waitingGang("a", "a-next", 1)
	next.Spec.Workload = &schedulingv1alpha1.Workload{Kind: "RayJob", Name: "train"}
	c := New(&Objects{PodGroups: []*schedulingv1alpha1.PodGroup{former, next}}, now)
	if len(c.Jobs) != 1 || c.Jobs[0].State != Waiting {
		t.Errorf("the jobs are %+v", c.Jobs)
	}
}

func TestAJobHasNotFailedUntilItSaysSo(t *testing.T) {
	pg := runningGang("a", "train")
	pg.Status.Phase = schedulingv1alpha1.PhaseFailed
	pg.Status.Runs[0].EndTime = minutesAgo(1)
	pg.Status.Runs[0].Reason = schedulingv1alpha1.RunEndedAtLimit
	for want, stop := range map[State]*schedulingv1alpha1.Stop{Idle: nil, Failed: {Reason: schedulingv1alpha1.StopFailed}} {
		pg.Spec.Workload.Stopped = stop
		c := New(&Objects{PodGroups: []*schedulingv1alpha1.PodGroup{pg}}, now)
		advice := fmt.Sprint(c.Explain(c.Jobs[0]))
		if got := c.Jobs[0].State; got != want || strings.Contains(advice, "submit it again") != (want == Failed) {
			t.Errorf("the job is %s, want %s, with the story %s", got, want, advice)
		}
	}
}

func TestTheTimesOfAMessageAreInTheReadersZone(t *testing.T) {
	var story Story
	story.tellClauses("it waits for NodeReservation r from 2027-01-05T14:00:00Z until 2027-01-05T23:00:00Z; 2027-13-05T14:00:00Z is no time", now.In(time.FixedZone("", 2*60*60)))
	want := []string{"It waits for NodeReservation r from 16:00 until Jan 6 01:00.", "2027-13-05T14:00:00Z is no time."}
	if diff := cmp.Diff(want, story.Facts); diff != "" {
		t.Error(diff)
	}
}
