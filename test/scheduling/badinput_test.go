package scheduling

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

const podGroupNotFound = "PodGroupNotFound"

func TestLabelThatNamesNoPodGroupIsReported(t *testing.T) {
	e := parallel(t)
	e.AddNode(2)
	job := e.AddMembers("late", 2, 1)
	e.AwaitEvent(podGroupNotFound, "late", job...)
	e.expectUnbound(job...)
	e.AddPodGroup("late", 2)
	e.AwaitBound(job...)
}

func TestDeletedGroupLetsGoOfItsRoomAndARecreatedOneStartsAfresh(t *testing.T) {
	e := parallel(t)
	e.AddPod(1, on(e.AddNode(3)))
	group := e.AddPodGroup("job", 3, nonStrict(forever))
	job := e.AddMembers("job", 3, 1)
	e.awaitHolding(2, job...)

	e.DeleteAndWait(group)
	e.awaitWaiting(podGroupNotFound, job...)
	passerBy := e.AddPod(2)
	e.AwaitBound(passerBy)
	e.DeleteAndWait(passerBy)

	e.AddPodGroup("job", 2)
	e.AwaitBoundMembers("job", 2)
}

func TestDeletionsThatTheSchedulerMissedStillCount(t *testing.T) {
	e := parallel(t)
	e.startOwnScheduler()
	e.AddNode(8)
	e.AddPodGroup("job", 3)
	doomed := e.AddPodGroup("doomed", 2)
	job := e.AddMembers("job", 2, 1)
	orphan := e.AddMember("doomed", 1)
	e.awaitWaiting(scheduling.ReasonWaitingForMembers, job[0], job[1], orphan)

	// An expired watch makes an informer list again, and report what has gone meanwhile by tombstones.
	reads := func(r testcluster.Request) bool { return r.Verb == "watch" || r.Verb == "list" }
	blackout := e.stall(reads, apierrors.NewResourceExpired("injected by a test"))
	e.proxy.Disconnect()
	e.AwaitHits(blackout, 1)
	e.DeleteAndWait(job[0])
	e.DeleteAndWait(doomed)
	job[0] = e.AddMember("job", 1)
	blackout.Lift()

	e.awaitWaiting(podGroupNotFound, orphan)
	e.awaitWaiting(scheduling.ReasonWaitingForMembers, job...)
	e.AwaitBound(append(job, e.AddMember("job", 1))...)
}

func TestMembersOfAnotherSchedulerAreCalledOut(t *testing.T) {
	e := parallel(t)
	e.AddNode(8)
	e.AddPodGroup("job", 2)
	ours := e.AddMember("job", 1)
	theirs := e.AddMember("job", 1, scheduledBy("elsewhere"))
	e.AwaitReason("job", scheduling.ReasonWaitingForMembers, "another scheduler")
	e.awaitWaiting(scheduling.ReasonWaitingForMembers, ours)
	e.expectUnbound(theirs)
}

func TestAbsurdMinMemberIsRefusedAndDelaysNobody(t *testing.T) {
	e := parallel(t)
	e.AddNode(2)
	e.AddPodGroup("absurd", 2_000_000_000, nonStrict(forever), reserveAfter(0))
	member := e.AddMember("absurd", 1)
	e.AwaitEvent("", "100,?000", member)
	e.AwaitStatus("absurd", "the limit", func(status scheduling.PodGroupStatus) bool {
		return slices.ContainsFunc(status.Conditions, func(c metav1.Condition) bool { return regexp.MustCompile("100,?000").MatchString(c.Message) })
	})
	e.AwaitBound(e.AddGang("sane", 2, 1)...)
	e.expectUnbound(member)
}

func TestHugeNumbersOfPlaceholdersCostNoMemory(t *testing.T) {
	const groups, size = 5, 100_000
	e := alone(t)
	e.startOwnScheduler()
	e.AddNode(2)
	e.awaitNodesKnown()
	before := e.metric("go_memstats_alloc_bytes_total", "")
	for range groups {
		name := e.NextName("huge")
		e.AddPodGroup(name, size, e.expecting("1"), reserveAfter(0))
		e.AddMember(name, 1)
		e.awaitDiagnosis(name, scheduling.ReasonUnschedulable, "would not fit an empty cluster")
	}
	e.AddNode(2)
	e.awaitDiagnosis("huge-0", scheduling.ReasonReserving, "holding room")
	// A pod takes well over a thousand bytes.
	if each := (e.metric("go_memstats_alloc_bytes_total", "") - before) / (groups * size); each <= 0 || each > 100 {
		t.Errorf("the scheduler has allocated %.0f bytes for each placeholder", each)
	}
	e.AwaitBound(e.AddGang("sane", 2, 1)...)
}

func TestExtremeSecondsAndLongNamesAreHarmless(t *testing.T) {
	t.Parallel()
	for name, seconds := range map[string]int32{"negative": math.MinInt32, "zero": 0, "huge": math.MaxInt32} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			occupant := e.AddPod(1, on(e.AddNode(2)))
			longest := strings.Repeat("n", 63)
			e.AddPodGroup(longest, 2, nonStrict(seconds), reserveAfter(math.MaxInt32), repairFor(math.MaxInt32))
			job := e.AddMembers(longest, 2, 1)
			e.awaitHolding(1, job...)
			e.DeleteAndWait(occupant)
			e.AwaitBound(job...)
		})
	}
}

// expectFailedStart requires that a component exits with an error, and that its output matches.
func (e *env) expectFailedStart(component *testcluster.Component, pattern string) {
	e.Helper()
	if code, _ := e.AwaitExit(component.Process); code == 0 {
		e.Errorf("%s exited with 0", component)
	}
	e.awaitLog(component, pattern)
}

func (e *env) awaitLog(component *testcluster.Component, pattern string) {
	e.Helper()
	wanted := regexp.MustCompile(pattern)
	e.Eventually(func() error {
		log, err := component.Log()
		if e.Must(err); !wanted.MatchString(log) {
			return fmt.Errorf("%s does not say %q", component, pattern)
		}
		return nil
	})
}

func TestBadConfigurationStopsTheSchedulerWithItsName(t *testing.T) {
	t.Parallel()
	withoutPlugin := func(config *schedulerv1.KubeSchedulerConfiguration) {
		config.Profiles = append(config.Profiles, schedulerv1.KubeSchedulerProfile{SchedulerName: new("stock")})
	}
	for name, test := range map[string]struct {
		options []configOption
		says    string
	}{
		"unknown argument":       {[]configOption{withArguments(`{"maxHoldSecs": 1}`)}, "unknown field.*maxHoldSecs"},
		"impossible number":      {[]configOption{withArguments(`{"repairSeconds": -1}`)}, "repairSeconds: Invalid value"},
		"no time to age":         {[]configOption{withArguments(`{"maxAgeingSeconds": 0}`)}, "maxAgeingSeconds: Invalid value"},
		"unknown mode":           {[]configOption{withArguments(`{"mode": "Lax"}`)}, "mode: Unsupported value.*Lax"},
		"unequal profiles":       {[]configOption{withSecondProfile("second"), withArguments(`{"mode": "NonStrict"}`)}, "(?m)^E.*arguments"},
		"profile without plugin": {[]configOption{withoutPlugin}, "(?m)^E.*(stock|PrioritySort)"},
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			e.expectFailedStart(e.launchScheduler(test.options...), test.says)
		})
	}
}

func TestMissingCRDsAreNamedWithTheCommandThatInstallsThem(t *testing.T) {
	const command = "kubectl apply.*config/crd"
	e := parallel(t)
	bare := fixture.StartCluster(t, testcluster.Options{SkipCRDs: true})
	start := func() []*testcluster.Component {
		scheduler, err := bare.StartScheduler(testcluster.SchedulerOptions{})
		e.Must(err)
		controller, err := bare.StartController()
		e.Must(err)
		return []*testcluster.Component{scheduler, controller}
	}
	for _, component := range start() {
		e.expectFailedStart(component, command)
	}

	// PodGroups alone are enough to work with.
	e.Must(bare.InstallCRDs(testcluster.Path("config", "crd", "scheduling.x-k8s.io_podgroups.yaml")))
	for _, component := range start() {
		e.awaitLog(component, command)
	}
	f := fixture.New(t, bare)
	f.AddNode(2)
	f.AwaitBound(f.AddGang("job", 2, 1)...)
}

func TestAPromiseOfDecadesIsHarmless(t *testing.T) {
	e := parallel(t)
	e.AddNode(4)
	occupants := e.addPromisingGang("occupant", math.MaxInt32)
	e.AwaitRunning(occupants...)
	holder := e.addAgeingGang("holder", 1, 3)
	e.awaitExpectedStart("holder", occupants[0], math.MaxInt32)
	// Both end before the occupant does, but one only after the hold.
	e.awaitUnschedulable(e.addPromisingGang("years", math.MaxInt32/2)...)
	brief := e.addPromisingGang("brief", forever)
	e.AwaitRunning(brief...)
	e.SetPhase(corev1.PodSucceeded, append(brief, occupants...)...)
	e.AwaitBound(holder...)
}
