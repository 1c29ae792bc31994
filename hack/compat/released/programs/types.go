//go:build ignore

// Package example uses every released field and constant of the API types.
package example

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
)

var (
	count      int32
	generation int64

	policy = scheduling.Policy{
		Mode: scheduling.ModeStrict, ReserveAfterSeconds: &count, RepairSeconds: &count, MemberLossPolicy: scheduling.MemberLossKeep,
	}
	topology = &scheduling.Topology{Required: "block", Preferred: "rack"}

	podGroup = scheduling.PodGroup{
		ObjectMeta: metav1.ObjectMeta{Name: "workers"},
		Spec: scheduling.PodGroupSpec{
			MinMember: count, MinResources: corev1.ResourceList{}, ScheduleTimeoutSeconds: &count,
			GangGroup: &scheduling.GangGroupReference{Name: "job"}, Topology: topology, Policy: policy,
		},
		Status: scheduling.PodGroupStatus{
			Phase: scheduling.PhasePending, Mode: scheduling.ModeNonStrict, OccupiedBy: "ml/job", ScheduleStartTime: &metav1.Time{},
			Members: count, Scheduled: count, Running: count, Succeeded: count, Failed: count,
			Departures:         scheduling.Departures{CleanedUp: count, Lost: count, Unexplained: count},
			ObservedGeneration: generation, Conditions: []metav1.Condition{},
		},
	}
	gangGroup = lockstep.GangGroup{
		ObjectMeta: metav1.ObjectMeta{Name: "job"},
		Spec: lockstep.GangGroupSpec{
			PodGroups: []lockstep.PodGroupReference{{Name: "workers"}}, ScheduleTimeoutSeconds: &count, Topology: topology, Policy: policy,
		},
		Status: lockstep.GangGroupStatus{
			Phase: scheduling.PhaseScheduling, Mode: scheduling.ModeStrict, Groups: count, ReadyGroups: count,
			ObservedGeneration: generation, Conditions: []metav1.Condition{},
		},
	}

	_ = []runtime.Object{
		podGroup.DeepCopy(), &scheduling.PodGroupList{Items: []scheduling.PodGroup{podGroup}},
		gangGroup.DeepCopy(), &lockstep.GangGroupList{Items: []lockstep.GangGroup{gangGroup}},
	}
	_ = runtime.NewSchemeBuilder(scheduling.AddToScheme, lockstep.AddToScheme)
	_ = []schema.GroupVersion{scheduling.SchemeGroupVersion, lockstep.SchemeGroupVersion}
	_ = []schema.GroupResource{scheduling.Resource("podgroups"), lockstep.Resource("ganggroups")}

	_ = []scheduling.Phase{scheduling.PhaseRunning, scheduling.PhaseFinished, scheduling.PhaseFailed}
	_ = []scheduling.MemberLossPolicy{scheduling.MemberLossDeleteGroup}
	_ = []scheduling.Mode{podGroup.Spec.Mode, gangGroup.Spec.Mode}
)

// A map literal does not compile with a constant key twice, so each of these does not unless its constant has the released value.
var (
	_ = map[bool]int{false: 0, scheduling.ConditionDegraded == "Degraded": 1}
	_ = map[bool]int{false: 0, scheduling.ConditionScheduled == "Scheduled": 1}
	_ = map[bool]int{false: 0, scheduling.PodGroupLabel == "scheduling.x-k8s.io/pod-group": 1}
	_ = map[bool]int{false: 0, scheduling.ReasonConflict == "Conflict": 1}
	_ = map[bool]int{false: 0, scheduling.ReasonEvicted == "Evicted": 1}
	_ = map[bool]int{false: 0, scheduling.ReasonGroupDeleted == "GroupDeleted": 1}
	_ = map[bool]int{false: 0, scheduling.ReasonMemberLost == "MemberLost": 1}
	_ = map[bool]int{false: 0, scheduling.ReasonMemberMissing == "MemberMissing": 1}
	_ = map[bool]int{false: 0, scheduling.ReasonRecovered == "Recovered": 1}
	_ = map[bool]int{false: 0, scheduling.ReasonReserving == "Reserving": 1}
	_ = map[bool]int{false: 0, scheduling.ReasonScheduled == "Scheduled": 1}
	_ = map[bool]int{false: 0, scheduling.ReasonUnschedulable == "Unschedulable": 1}
	_ = map[bool]int{false: 0, scheduling.ReasonWaitingForGangGroup == "WaitingForGangGroup": 1}
	_ = map[bool]int{false: 0, scheduling.ReasonWaitingForMembers == "WaitingForMembers": 1}
)
