package scheduling

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// overviewRound outlasts the pause between two writes of the Overview.
const overviewRound = 4 * time.Second

// awaitTotals waits until the Overview has these numbers for a kind of device, and so many openings. It returns the Overview and those.
func (e *env) awaitTotals(want lockstep.DeviceTotals, openings int) (overview *lockstep.Overview, found []lockstep.Opening) {
	e.Helper()
	e.Eventually(func() error {
		overview = &lockstep.Overview{}
		if err := e.Cluster.Get(e.Context(), client.ObjectKey{Name: lockstep.OverviewName}, overview); err != nil {
			return err
		}
		for _, got := range overview.Status.Devices {
			found = got.Openings
			got.Openings = nil
			if fmt.Sprint(got) == fmt.Sprint(want) && len(found) == openings {
				return nil
			}
		}
		return fmt.Errorf("the Overview has %+v, want %+v with %d openings", overview.Status.Devices, want, openings)
	})
	return overview, found
}

func (e *env) expectNoTenantIn(overview *lockstep.Overview) {
	e.Helper()
	text, err := json.Marshal(overview)
	e.Must(err)
	if strings.Contains(string(text), e.Namespace) {
		e.Errorf("the Overview names a tenant: %s", text)
	}
}

// keepingTo returns the option of a pod that would end so long after an opening does, if it started now.
func keepingTo(opening lockstep.Opening, after time.Duration) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		grace(1)(pod)
		limit(int64(time.Until(opening.Until.Add(after)).Seconds()) - 1)(pod)
	}
}

func TestJobThatKeepsToAnOpeningStartsAndALongerOneDoesNot(t *testing.T) {
	e := inOwnCluster(t)
	occupant, holder := e.addLender()
	// The holder fits on neither of these. The reservation is too far off to drain its node.
	e.AddNode(1)
	e.AddNode(2, reserved)
	window := e.reserve(14*24*time.Hour, e.Namespace+"-other")

	// The occupant gives 2 of the holder's 3 back, so one idle GPU is held.
	totals := lockstep.DeviceTotals{Resource: string(testcluster.GPU), Total: 7, InUse: 2, Held: 1, Free: 4, Waiting: 3, Nodes: 3, FreeNodes: 2}
	overview, openings := e.awaitTotals(totals, 3)
	anyLimit, untilWindow, untilHolder := openings[0], openings[1], openings[2]
	if anyLimit != (lockstep.Opening{Devices: 2, Nodes: 1}) || untilWindow.Devices != 4 || untilWindow.Nodes != 2 || untilHolder.Devices != 5 {
		t.Fatalf("the openings are %+v", openings)
	}
	e.AwaitStatus(groupOf(holder), "its held node", func(s scheduling.PodGroupStatus) bool {
		want := []scheduling.HeldNode{{
			Name: occupant.Spec.NodeName, Devices: scheduling.DeviceCounts{totals.Resource: 3}, Occupied: scheduling.DeviceCounts{totals.Resource: 2},
		}}
		return s.Scheduler != nil && s.Scheduler.HeldNodeCount == 1 && reflect.DeepEqual(s.Scheduler.HeldNodes, want)
	})
	var group scheduling.PodGroup
	e.Get(e.Namespace, groupOf(holder), &group)
	if line := overview.Status.Line; line.Gangs != 1 || !slices.Equal(line.Front, []types.UID{group.UID}) {
		t.Errorf("the line is %+v, want only %s", line, group.UID)
	}
	if r := overview.Status.Reservations; len(r) != 1 || !r[0].Start.Equal(&window.Spec.Start) || r[0].Nodes != 1 {
		t.Errorf("the reservations are %+v", r)
	}
	e.expectNoTenantIn(overview)

	const slack = 5 * time.Minute
	for i, opening := range []lockstep.Opening{untilWindow, untilHolder} {
		size := int32(opening.Devices) //nolint:gosec // It is 4 or 5.
		tooLong := e.AddGang(fmt.Sprint("too-long-", i), size, 1, keepingTo(opening, slack))
		e.awaitUnschedulable(tooLong...)
		for _, pod := range tooLong {
			e.Delete(pod)
		}
		job := e.AddGang(fmt.Sprint("in-time-", i), size, 1, keepingTo(opening, -slack))
		e.AwaitRunning(job...)
		if opening == untilWindow {
			e.SetPhase(corev1.PodSucceeded, job...)
		}
	}
	// Both members on the holder's node run on a loan.
	e.awaitTotals(lockstep.DeviceTotals{Resource: totals.Resource, Total: 7, InUse: 7, Lent: 2, Waiting: 3, Nodes: 3}, 0)
}

func TestOverviewCountsEachDeviceOnceAndIsWrittenOnlyForAChange(t *testing.T) {
	e := inOwnCluster(t)
	busy := e.AddNode(8)
	e.AddNode(2, cordoned)
	e.AddNode(4, reserved)
	e.AddNode(4, func(node *corev1.Node) { node.Status.Allocatable[testcluster.GPU] = resource.MustParse("3") })
	window := e.reserve(-time.Minute)
	others := e.AddPod(2, on(busy), scheduledBy("another"))
	leaving := e.AddPod(1, on(busy), slowToStop, grace(forever))
	e.AwaitRunning(others, leaving)
	e.Delete(leaving)
	madeUp := func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceName(e.Namespace + ".example.com/made-up"): resource.MustParse("1")}
	}
	e.awaitUnschedulable(e.AddPod(0, madeUp))

	class := e.NewDeviceClass()
	withDevice := e.WithDevice()
	e.AddDevices(busy, 3)
	e.AwaitRunning(e.AddPod(0, withDevice))

	gpus := lockstep.DeviceTotals{Resource: string(testcluster.GPU), Total: 18, InUse: 3, Reserved: 4, Unschedulable: 3, Free: 8, Nodes: 4}
	e.awaitTotals(lockstep.DeviceTotals{Resource: class.Name, Total: 3, InUse: 1, Free: 2, Nodes: 1}, 1)
	overview, _ := e.awaitTotals(gpus, 1)
	status := overview.Status
	if len(status.Devices) != 2 || status.Devices[0].Resource != gpus.Resource || status.Line.PlainPods != 1 || status.Line.Gangs != 0 {
		t.Errorf("the Overview has %+v", status)
	}
	if len(status.Reservations) != 1 || status.Reservations[0].Name != window.Name {
		t.Errorf("the reservations are %+v", status.Reservations)
	}

	writes := func() int { return summarize(e.proxy.Writes(metav1.NamespaceNone))["update overviews"] }
	before := writes()
	e.EditStatus(busy, func() { busy.Status.Conditions[0].LastHeartbeatTime = metav1.Now() })
	e.EditStatus(others, func() { others.Status.Message = "still busy" })
	time.Sleep(overviewRound)
	if after := writes(); after != before {
		t.Errorf("the writes went from %d to %d while nothing changed", before, after)
	}

	e.Edit(overview, func() { overview.Status.Devices = nil })
	e.awaitTotals(gpus, 1)
	e.Delete(overview)
	e.awaitTotals(gpus, 1)

	// The devices of a class that stands for an extended resource count under that name alone.
	e.Edit(class, func() { class.Spec.ExtendedResourceName = new(e.Driver() + "/gpu") })
	overview, _ = e.awaitTotals(lockstep.DeviceTotals{Resource: *class.Spec.ExtendedResourceName, Total: 3, InUse: 1, Free: 2, Nodes: 1}, 1)
	if len(overview.Status.Devices) != 2 {
		t.Errorf("the Overview has %+v", overview.Status.Devices)
	}
}
