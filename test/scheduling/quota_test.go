package scheduling

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/fixture"
)

const gpuQuota = corev1.DefaultResourceRequestsPrefix + testcluster.GPU

// addQuota limits the namespace's GPUs, and waits until the API server enforces that.
func (e *env) addQuota(gpus string) *corev1.ResourceQuota {
	e.Helper()
	quota := &corev1.ResourceQuota{ObjectMeta: e.Meta("gpus"), Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{gpuQuota: resource.MustParse(gpus)}}}
	e.Create(quota)
	e.awaitQuotaUse(quota, 0)
	return quota
}

func (e *env) awaitQuotaUse(quota *corev1.ResourceQuota, gpus int64) {
	e.Helper()
	e.Await(quota, "its use", func() bool {
		used, counted := quota.Status.Used[gpuQuota]
		return counted && used.Value() == gpus
	})
}

func TestGangWhosePlaceholdersExceedItsQuotaNeitherEvictsNorStartsUntilThatIsRaised(t *testing.T) {
	e := parallel(t)
	e.AddNodes(2, 2)
	quota := e.addQuota("3")
	other, here := e.neighbour()
	theirs := other.AddGang("theirs", 2, 2, here)
	other.AwaitRunning(theirs...)
	e.AddPodGroup("job", 3, e.expecting("2"), reserveAfter(0))
	driver := e.AddMember("job", 0, priority(high))
	e.AwaitReason("job", scheduling.ReasonUnschedulable, "ResourceQuota gpus has 3 requests.nvidia.com/gpu left, .* need 4")
	e.awaitMarked("ExceedsQuota", 1, driver)
	other.expectSurvivors(2, theirs...)

	e.Edit(quota, func() { quota.Spec.Hard[gpuQuota] = resource.MustParse("4") })
	e.AwaitBound(driver)
	other.AwaitGone(theirs...)
}

func TestQuotaBindsAPlaceholderUnderEachNameOfItsDevices(t *testing.T) {
	t.Parallel()
	// In these names, %s stands for the DeviceClass.
	const extended, implicit = "example.com/%s", resourcev1.ResourceDeviceClassPrefix + "%s"
	for _, limit := range []string{"requests." + extended, "requests." + implicit, "%s" + corev1.ResourceClaimsPerClass} {
		t.Run(limit, func(t *testing.T) {
			e := parallel(t)
			named := func(format string) corev1.ResourceName { return corev1.ResourceName(fmt.Sprintf(format, e.Namespace)) }
			e.addClass()
			e.Create(&corev1.ResourceQuota{ObjectMeta: e.Meta("devices"), Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{named(limit): {}}}})
			e.addDeviceNode(deviceStyles["template"])
			for _, asked := range []string{extended, implicit} {
				group := e.AddPodGroup(e.NextName("job"), 2, func(group *scheduling.PodGroup) {
					group.Spec.Placeholder = &scheduling.Placeholder{Resources: corev1.ResourceList{named(asked): resource.MustParse("1")}, NodeSelector: e.Labels()}
				})
				e.AddMember(group.Name, 0)
				e.AwaitReason(group.Name, scheduling.ReasonUnschedulable, "has 0 "+string(named(limit))+" left")
			}
		})
	}
}

func TestNobodyIsEvictedForClaimsThatAQuotaWouldRefuse(t *testing.T) {
	t.Parallel()
	for name, add := range map[string]func(*env, ...fixture.PodOption) []*corev1.Pod{
		"a gang":      func(e *env, options ...fixture.PodOption) []*corev1.Pod { return e.AddGang("job", 1, 0, options...) },
		"a plain pod": func(e *env, options ...fixture.PodOption) []*corev1.Pod { return e.AddPods(1, 0, options...) },
	} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			style := deviceStyles["extended resource"]
			e.addClass()
			e.addDeviceNode(style)
			perClass := corev1.ResourceName(e.Namespace + corev1.ResourceClaimsPerClass)
			quota := &corev1.ResourceQuota{ObjectMeta: e.Meta("devices"), Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{perClass: {}}}}
			e.Create(quota)
			other, here := e.neighbour()
			theirs := other.AddPod(0, style.ask(e, 2), here)
			other.AwaitRunning(theirs)

			e.awaitUnschedulable(add(e, style.ask(e, 2), priority(high))...)
			other.expectSurvivors(1, theirs)
		})
	}
}

func TestAMemberThatArrivesIsNotChargedBesideItsPlaceholder(t *testing.T) {
	e := parallel(t)
	e.AddNodes(3, 2)
	e.addQuota("6")
	e.AwaitBound(e.addLeader())
	other, here := e.neighbour()
	rival := other.AddPod(1, here)
	other.awaitUnschedulable(rival)

	// Behind its gate the worker counts against the quota, and its room is still held.
	worker := e.AddMember("workers", 2, gated)
	e.awaitTicks()
	other.expectUnbound(rival)
	e.Edit(worker, func() { worker.Spec.SchedulingGates = nil })
	e.AwaitBound(worker)
	e.AwaitBound(e.AddMember("workers", 2))
	other.expectUnbound(rival)
}

func TestASecondGangDoesNotStartOnTheQuotaThatPlaceholdersHave(t *testing.T) {
	e := parallel(t)
	e.AddNodes(6, 2)
	e.addQuota("8")
	e.AwaitBound(e.addLeader())
	e.AddPodGroup("second", 3, e.expecting("2"))
	second := e.AddMember("second", 0)
	e.AwaitReason("second", scheduling.ReasonUnschedulable, "ResourceQuota gpus has 2 ")

	e.DeleteAndWait(e.ListMembers("leader")[0])
	e.AwaitBound(second)
}

func TestRoomForARepairIsGivenUpWhenItsTenantSpendsTheQuotaElsewhere(t *testing.T) {
	e := parallel(t)
	e.AddNodes(2, 2)
	quota := e.addQuota("2")
	e.AddPodGroup("first", 1, repairFor(forever))
	first := e.AddMember("first", 2)
	e.AwaitRunning(first)
	e.SetPhase(corev1.PodFailed, first)
	e.awaitQuotaUse(quota, 0)
	other, here := e.neighbour()
	theirs := other.AddGang("theirs", 2, 2, here)
	other.awaitUnschedulable(theirs...)
	// The gang would race the next pod for the room that is given up.
	other.DeleteAndWait(theirs[0])

	second := e.AddPod(2)
	e.AwaitRunning(second)
	other.AwaitBound(other.AddPod(2, here))
}

func TestMinResourcesAreHeldOnlyWithinTheQuota(t *testing.T) {
	e := alone(t)
	e.AddNodes(3, 2)
	e.addQuota("2")
	e.AddPodGroup("driver", 1, minGPUs(6), nonStrict(forever))
	e.AwaitBound(e.AddMember("driver", 0))
	other, here := e.neighbour()
	other.AwaitBound(other.AddGang("theirs", 2, 2, here)...)
	other.awaitUnschedulable(other.AddPod(1, here))
}
