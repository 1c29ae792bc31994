package scheduling

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const podGroupNotFound = "PodGroupNotFound"

func TestLabelThatNamesNoPodGroupIsReported(t *testing.T) {
	a := parallel(t)
	a.node(2)
	job := a.members("late", 2, 1)
	a.told(podGroupNotFound, "late", job...)
	a.unbound(job...)
	a.group("late", 2)
	a.binds(job...)
}

func TestDeletedGroupLetsGoOfItsRoomAndARecreatedOneStartsAfresh(t *testing.T) {
	a := parallel(t)
	a.pod(1, on(a.node(3)))
	group := a.group("job", 3, nonStrict(forever))
	job := a.members("job", 3, 1)
	a.reserving(2, job...)

	a.remove(group)
	a.waits(podGroupNotFound, job...)
	passerBy := a.pod(2)
	a.binds(passerBy)
	a.remove(passerBy)

	a.group("job", 2)
	_, err := cluster.AwaitBound(t.Context(), a.name, "job", 2)
	a.must(err)
}

func TestDeletionsThatTheSchedulerMissedStillCount(t *testing.T) {
	a := parallel(t)
	a.ownScheduler()
	a.node(8)
	a.group("job", 3)
	doomed := a.group("doomed", 2)
	job, orphan := a.members("job", 2, 1), a.member("doomed", 1)
	a.waits(scheduling.ReasonWaitingForMembers, job[0], job[1], orphan)

	// An expired watch makes an informer list again, and report what has gone meanwhile by tombstones.
	reads := func(r testcluster.Request) bool { return r.Verb == "watch" || r.Verb == "list" }
	blackout := a.stall(reads, apierrors.NewResourceExpired("injected by a test"))
	a.proxy.Disconnect()
	blackout.strikes(1)
	a.remove(job[0])
	a.remove(doomed)
	job[0] = a.member("job", 1)
	blackout.lift()

	a.waits(podGroupNotFound, orphan)
	a.waits(scheduling.ReasonWaitingForMembers, job...)
	a.binds(append(job, a.member("job", 1))...)
}

func TestMembersOfAnotherSchedulerAreCalledOut(t *testing.T) {
	a := parallel(t)
	a.node(8)
	a.group("job", 2)
	ours, theirs := a.member("job", 1), a.member("job", 1, scheduledBy("elsewhere"))
	a.reports("job", scheduling.ReasonWaitingForMembers, "another scheduler")
	a.waits(scheduling.ReasonWaitingForMembers, ours)
	a.unbound(theirs)
}

func TestAbsurdMinMemberIsRefusedAndDelaysNobody(t *testing.T) {
	a := parallel(t)
	a.node(2)
	a.group("absurd", 2_000_000_000, nonStrict(forever), reserveAfter(0))
	member := a.member("absurd", 1)
	a.told("", "100,?000", member)
	a.awaitStatus("absurd", "the limit", func(status scheduling.PodGroupStatus) bool {
		return slices.ContainsFunc(status.Conditions, func(c metav1.Condition) bool { return regexp.MustCompile("100,?000").MatchString(c.Message) })
	})
	a.binds(a.gang("sane", 2, 1)...)
	a.unbound(member)
}

func TestExtremeSecondsAndLongNamesAreHarmless(t *testing.T) {
	for name, seconds := range map[string]int32{"negative": math.MinInt32, "zero": 0, "huge": math.MaxInt32} {
		t.Run(name, func(t *testing.T) {
			a := parallel(t)
			occupant := a.pod(1, on(a.node(2)))
			longest := strings.Repeat("n", 63)
			a.group(longest, 2, nonStrict(seconds), reserveAfter(math.MaxInt32), repairFor(math.MaxInt32))
			job := a.members(longest, 2, 1)
			a.reserving(1, job...)
			a.remove(occupant)
			a.binds(job...)
		})
	}
}

// refusesToStart requires that a component exits with an error, and that its output matches.
func (a *arena) refusesToStart(component *testcluster.Component, pattern string) {
	a.Helper()
	code, err := component.Wait(a.Context())
	a.must(err)
	if code == 0 {
		a.Errorf("%s exited with 0", component)
	}
	a.logs(component, pattern)
}

func (a *arena) logs(component *testcluster.Component, pattern string) {
	a.Helper()
	wanted := regexp.MustCompile(pattern)
	a.eventually(func() error {
		log, err := component.Log()
		if a.must(err); !wanted.MatchString(log) {
			return fmt.Errorf("%s does not say %q", component, pattern)
		}
		return nil
	})
}

func TestBadConfigurationStopsTheSchedulerWithItsName(t *testing.T) {
	withoutPlugin := func(config *schedulerv1.KubeSchedulerConfiguration) {
		config.Profiles = append(config.Profiles, schedulerv1.KubeSchedulerProfile{SchedulerName: new("stock")})
	}
	for name, test := range map[string]struct {
		options []configOption
		says    string
	}{
		"unknown argument":       {[]configOption{withArguments(`{"maxHoldSecs": 1}`)}, "unknown field.*maxHoldSecs"},
		"impossible number":      {[]configOption{withArguments(`{"repairSeconds": -1}`)}, "repairSeconds: Invalid value"},
		"unknown mode":           {[]configOption{withArguments(`{"mode": "Lax"}`)}, "mode: Unsupported value.*Lax"},
		"unequal profiles":       {[]configOption{withSecondProfile("second"), withArguments(`{"mode": "NonStrict"}`)}, "(?m)^E.*arguments"},
		"profile without plugin": {[]configOption{withoutPlugin}, "(?m)^E.*(stock|PrioritySort)"},
	} {
		t.Run(name, func(t *testing.T) {
			a := parallel(t)
			a.refusesToStart(a.launchScheduler(test.options...), test.says)
		})
	}
}

func TestMissingCRDsAreNamedWithTheCommandThatInstallsThem(t *testing.T) {
	const command = "kubectl apply.*config/crd"
	a := parallel(t)
	bare, err := testcluster.Start(t.Context(), testcluster.Options{SkipCRDs: true})
	a.must(err)
	t.Cleanup(func() { bare.Stop(t.Failed()) })
	start := func() []*testcluster.Component {
		scheduler, err := bare.StartScheduler(testcluster.SchedulerOptions{})
		a.must(err)
		controller, err := bare.StartController()
		a.must(err)
		return []*testcluster.Component{scheduler, controller}
	}
	for _, component := range start() {
		a.refusesToStart(component, command)
	}

	// PodGroups alone are enough to work with.
	a.must(bare.InstallCRDs(testcluster.Path("config", "crd", "scheduling.x-k8s.io_podgroups.yaml")))
	for _, component := range start() {
		a.logs(component, command)
	}
	for _, object := range []client.Object{
		testcluster.Node("node", 2, nil),
		testcluster.PodGroup(metav1.NamespaceDefault, "job", 2),
		testcluster.Member(metav1.NamespaceDefault, "job-0", "job", 1),
		testcluster.Member(metav1.NamespaceDefault, "job-1", "job", 1),
	} {
		a.must(bare.Create(t.Context(), object))
	}
	_, err = bare.AwaitBound(t.Context(), metav1.NamespaceDefault, "job", 2)
	a.must(err)
	a.must(bare.Check())
}
