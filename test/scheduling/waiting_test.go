package scheduling

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// The line is one for the whole scheduler, so the tests of positions run alone.

// awaitExpectedStart waits until a PodGroup expects to start the given seconds, and its grace period, after a running pod got its node.
func (e *env) awaitExpectedStart(group string, pod *corev1.Pod, seconds time.Duration) {
	e.Helper()
	e.AwaitRunning(pod)
	if gang.Limit(pod) > 0 {
		seconds += gang.GracePeriod(pod) / time.Second
	}
	earliest := pod.CreationTimestamp.Add((seconds - 1) * time.Second)
	latest := pod.Status.StartTime.Add((seconds + 1) * time.Second)
	e.AwaitStatus(group, fmt.Sprint("a start by ", latest), func(s scheduling.PodGroupStatus) bool {
		return s.ExpectedStartTime != nil && s.ExpectedStartTime.After(earliest) && !s.ExpectedStartTime.After(latest)
	})
}

// awaitWaitingStatus waits until the PodGroups say exactly this about their wait.
func (e *env) awaitWaitingStatus(want scheduling.WaitingStatus, groups ...string) {
	e.Helper()
	for _, group := range groups {
		e.AwaitStatus(group, fmt.Sprintf("%+v", want), func(s scheduling.PodGroupStatus) bool { return cmp.Equal(s.WaitingStatus, want) })
	}
}

func (e *env) blockers(kind, name string) []scheduling.Reference {
	uid := e.Kubectl("get", "-n", e.Namespace, kind, name, "-o", "jsonpath={.metadata.uid}")
	return []scheduling.Reference{{Kind: kind, Namespace: e.Namespace, Name: name, UID: types.UID(uid)}}
}

// expectTable requires that kubectl get prints a match for each pattern, in which a space stands for any number of them.
func (e *env) expectTable(args []string, patterns ...string) {
	e.Helper()
	table := e.Kubectl(append([]string{"get", "-n", e.Namespace}, args...)...)
	e.Logf("kubectl get %v\n%s", args, table)
	squeezed := regexp.MustCompile(" +").ReplaceAllString(table, " ")
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)^" + pattern + " ?$").MatchString(squeezed) {
			e.Errorf("no line matches %q", pattern)
		}
	}
}

func TestStatusTellsEachGangItsPlaceUntilItStarts(t *testing.T) {
	e := alone(t)
	occupant, holder := e.addLender(priority(highPolite))
	second := e.AddGang("second", 2, 1)
	e.AddGang("giant", 5, 1, priority(high))
	end := occupant.Status.StartTime.DeepCopy()
	end.Time = end.Add(forever*time.Second + gang.GracePeriod(occupant))
	e.awaitWaitingStatus(scheduling.WaitingStatus{
		QueuePosition: 1, ExpectedStartTime: end, BlockedBy: e.blockers(gang.KindPod, occupant.Name), Priority: new(int32(100)),
	}, "holder")
	e.awaitWaitingStatus(scheduling.WaitingStatus{
		QueuePosition: 2, BlockedBy: e.blockers("PodGroup", "holder"), Priority: new(int32(0)),
	}, "second")
	e.awaitWaitingStatus(scheduling.WaitingStatus{Priority: new(int32(100))}, "giant")
	for group, reason := range map[string]string{"holder": scheduling.ReasonReserving, "second": scheduling.ReasonUnschedulable, "giant": scheduling.ReasonUnschedulable} {
		e.AwaitReason(group, reason, "")
	}
	start := end.UTC().Format(time.RFC3339)
	e.expectTable([]string{"pg"},
		"NAME PHASE MIN SCHEDULED RUNNING REASON GUARANTEE POSITION EXPECTED START AGE WORKLOAD",
		`holder Pending 1 0 0 Reserving 1 `+start+` \w+`,
		`second Pending 2 0 0 Unschedulable 2 \w+`,
		`giant Pending 5 0 0 Unschedulable \w+`)
	e.expectTable([]string{"pg", "-o", "wide"},
		"NAME .* AGE WORKLOAD MODE DEVICES PRIORITY BLOCKED BY MESSAGE",
		"holder .* Strict 3 nvidia.com/gpu 100 "+occupant.Name+" holding room .*",
		"second .* Strict 2 nvidia.com/gpu 0 holder .* room is held for PodGroup "+e.Namespace+"/holder",
		"giant .* Strict 5 nvidia.com/gpu 100 .* would not fit an empty cluster.*")

	e.SetPhase(corev1.PodSucceeded, occupant)
	e.AwaitBound(holder...)
	e.awaitWaitingStatus(scheduling.WaitingStatus{}, "holder")
	e.awaitWaitingStatus(scheduling.WaitingStatus{
		QueuePosition: 1, BlockedBy: e.blockers("PodGroup", "holder"), Priority: new(int32(0)),
	}, "second")
	e.DeleteAndWait(second[0])
	e.awaitWaitingStatus(scheduling.WaitingStatus{}, "second")
}

func TestAGangGroupAndItsPodGroupsTellTheSamePlace(t *testing.T) {
	e := alone(t)
	e.AddNode(4)
	occupants := e.addPromisingGang("occupant", forever)
	e.AwaitRunning(occupants...)
	job := e.addServersAndWorkers(1)
	members := append(e.AddMembers("workers", 2, 1), e.AddMember("servers", 1, priority(high)))
	awaitAll := func(want scheduling.WaitingStatus) {
		e.awaitWaitingStatus(want, "servers", "workers")
		e.Await(job, fmt.Sprintf("%+v", want), func() bool { return cmp.Equal(job.Status.WaitingStatus, want) })
	}
	// The first in line learns its start without holding room.
	e.awaitExpectedStart("workers", occupants[0], forever)
	e.Refresh(job)
	awaitAll(scheduling.WaitingStatus{
		QueuePosition: 1, ExpectedStartTime: job.Status.ExpectedStartTime, BlockedBy: e.blockers("PodGroup", "occupant"),
		Priority: new(int32(0)),
	})
	e.awaitGangGroupReason(job, scheduling.ReasonUnschedulable)
	e.AwaitStatus("servers", "the gang's devices", func(s scheduling.PodGroupStatus) bool { return s.Devices == "3 nvidia.com/gpu" })
	e.expectTable([]string{"ganggroups", "-o", "wide"},
		"NAME PHASE GROUPS READY REASON GUARANTEE POSITION EXPECTED START AGE WORKLOAD MODE DEVICES PRIORITY BLOCKED BY MESSAGE",
		`job Pending 2 2 Unschedulable 1 \S+Z \w+ Strict 3 nvidia.com/gpu 0 occupant 2 of 3 members fit.*`)

	e.SetPhase(corev1.PodSucceeded, occupants...)
	e.AwaitBound(members...)
	job = &lockstep.GangGroup{ObjectMeta: e.Meta(job.Name)}
	awaitAll(scheduling.WaitingStatus{})
}

func TestGangLearnsThatItWouldNotFitAnEmptyCluster(t *testing.T) {
	const never = "would not fit an empty cluster"
	// Two racks have one node of 2 GPUs each.
	for name, add := range map[string]func(*env) []*corev1.Pod{
		"too many members":   func(e *env) []*corev1.Pod { return e.AddGang("job", 5, 1) },
		"a member too large": func(e *env) []*corev1.Pod { return e.AddGang("job", 1, 3) },
		"a pod that comes with its node": func(e *env) []*corev1.Pod {
			node := e.AddNode(3)
			e.AddPod(1, on(node), func(pod *corev1.Pod) {
				pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, Controller: new(true)}}
			})
			return e.AddGang("job", 1, 3)
		},
		"topology": func(e *env) []*corev1.Pod {
			e.AddPodGroup("job", 3, topology(rack, ""))
			return e.AddMembers("job", 3, 1)
		},
		"minResources": func(e *env) []*corev1.Pod {
			e.AddPodGroup("job", 1, minGPUs(100_000))
			return e.AddMembers("job", 1, 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := alone(t)
			e.AddPod(1, on(e.AddNode(2, in(rack, "left"))))
			e.AddNode(2, in(rack, "right"))
			job := add(e)
			e.AwaitReason("job", scheduling.ReasonUnschedulable, never)
			e.AwaitStatus("job", "no position", func(s scheduling.PodGroupStatus) bool { return s.QueuePosition == 0 })
			e.expectTable([]string{"pg", "-o", "wide"}, "job .*"+never)
			e.awaitAskingForNodes(job...)

			// A node that is large enough gives the gang a place in line, although it is full.
			large := e.AddNode(100_000, in(rack, "large"), cordoned)
			e.AddPod(100_000, on(large))
			e.expectSchedulerAwake()
			e.Edit(large, func() { large.Spec.Unschedulable = false })
			e.AwaitStatus("job", "a position", func(s scheduling.PodGroupStatus) bool {
				return s.QueuePosition == 1 && !regexp.MustCompile(never).MatchString(s.Scheduler.Message)
			})
		})
	}
}

func TestGangLearnsWhichMemberKeepsItFromPreempting(t *testing.T) {
	e := parallel(t)
	occupant := e.AddPod(2, on(e.AddNode(2)))
	e.AddPodGroup("job", 2)
	urgent := e.AddMember("job", 1, priority(high))
	weak := e.AddMember("job", 1)
	e.AwaitReason("job", scheduling.ReasonUnschedulable, "it would preempt at priority 100, but member "+weak.Name+" has priority 0")
	e.expectSurvivors(1, occupant)
	e.DeleteAndWait(weak)
	e.AwaitBound(urgent, e.AddMember("job", 1, priority(high)))
}
