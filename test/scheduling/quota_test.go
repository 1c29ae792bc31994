package scheduling

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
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
