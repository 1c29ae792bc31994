package pagetest

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	lockstep "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	scheduling "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

const (
	// GPU is the kind of device, of which each node has gpusPerNode.
	GPU         = "nvidia.com/gpu"
	gpusPerNode = 8
	rackLabel   = "example.com/rack"
)

// UID returns that of the group which a job of this name has.
func UID(name string) types.UID { return types.UID("uid-" + name) }

// job is a workload of one gang. Its namespace is also the name of its Team, if there is one.
type job struct {
	namespace, kind, name, user string
	pods                        int32
	gpus                        int64
	// age is for how long it has been in its state, waited how long it was in the line, and limit 0 for none.
	age, waited, limit time.Duration
}

func (j job) devices() view.DeviceCounts { return view.DeviceCounts{GPU: int64(j.pods) * j.gpus} }

type builder struct {
	*view.Objects
	now time.Time
}

func newBuilder(now time.Time, racks, nodesPerRack int) *builder {
	b := &builder{now: now, Objects: &view.Objects{Overview: &lockstep.Overview{}}}
	b.Overview.Status.TopologyLevels = []string{rackLabel}
	for i := range racks * nodesPerRack {
		devices := view.DeviceCounts{GPU: gpusPerNode}
		labels := map[string]string{rackLabel: fmt.Sprint("rack-", i/nodesPerRack+1)}
		b.Nodes = append(b.Nodes, &view.Node{Name: fmt.Sprintf("gpu-%02d", i), Labels: labels, State: view.NodeReady, Capacity: devices, Allocatable: devices})
	}
	return b
}

func (b *builder) in(d time.Duration) *metav1.Time { return &metav1.Time{Time: b.now.Add(d)} }

func (b *builder) addGroup(j job, phase scheduling.Phase, run scheduling.Run) *scheduling.PodGroup {
	run.Members = j.pods
	run.Devices = j.devices()
	run.LimitSeconds = int64(j.limit.Seconds())
	run.User = j.user
	group := &scheduling.PodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: j.namespace, Name: j.name + "-mcg4cvku2s", UID: UID(j.name)}}
	group.Spec.Workload = &scheduling.Workload{Kind: j.kind, Name: j.name}
	group.Status.Phase = phase
	group.Status.Runs = []scheduling.Run{run}
	group.Status.Scheduler = &scheduling.SchedulerStatus{}
	b.PodGroups = append(b.PodGroups, group)
	return group
}

// run puts one pod of j on each node from the first.
func (b *builder) run(j job, first int) {
	group := b.addGroup(j, scheduling.PhaseRunning, scheduling.Run{QueuedTime: *b.in(-j.age - j.waited), StartTime: b.in(-j.age)})
	for i := range int(j.pods) {
		name := fmt.Sprint(j.name, "-", i)
		b.BoundPods = append(b.BoundPods, &view.Pod{
			Namespace: j.namespace, Name: name, UID: UID(name), Group: group.Name, Node: b.Nodes[first+i].Name, Devices: view.DeviceCounts{GPU: j.gpus},
		})
	}
}

// wait puts j at the end of the line.
func (b *builder) wait(j job) *scheduling.PodGroup {
	group := b.addGroup(j, scheduling.PhasePending, scheduling.Run{QueuedTime: *b.in(-j.age)})
	line := &b.Overview.Status.Line
	line.Gangs++
	group.Status.QueuePosition = min(line.Gangs, 20)
	group.Status.Conditions = []metav1.Condition{{
		Type: scheduling.ConditionScheduled, Status: metav1.ConditionFalse, Reason: "Unschedulable",
		Message: fmt.Sprintf("there is no room for its %d members: insufficient %s", j.pods, GPU),
	}}
	return group
}

func (b *builder) hold(group *scheduling.PodGroup, nodes []*view.Node) {
	status := group.Status.Scheduler
	for _, node := range nodes {
		status.HeldNodes = append(status.HeldNodes, scheduling.HeldNode{Name: node.Name, Devices: node.Capacity})
		status.HeldNodeCount++
	}
}

func (b *builder) end(j job, ran time.Duration, reason scheduling.RunEndReason, message string) {
	run := scheduling.Run{QueuedTime: *b.in(-j.age - ran - j.waited), StartTime: b.in(-j.age - ran), EndTime: b.in(-j.age), Reason: reason, Message: message}
	stop := &scheduling.Stop{Reason: scheduling.StopFailed, Message: message, Time: run.EndTime}
	if reason == scheduling.RunSucceeded {
		stop.Reason = scheduling.StopSucceeded
	}
	b.addGroup(j, scheduling.PhaseFinished, run).Spec.Workload.Stopped = stop
}

// reserve takes a rack. Without a namespace it is for maintenance.
func (b *builder) reserve(name, rack string, start, end time.Duration, namespaces ...string) {
	onTheHour := func(d time.Duration) *metav1.Time { return &metav1.Time{Time: b.now.Add(d).Truncate(time.Hour)} }
	reservation := &lockstep.NodeReservation{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: lockstep.NodeReservationSpec{
		NodeSelector: &lockstep.NodeSelector{MatchLabels: map[string]lockstep.NodeLabelValue{rackLabel: lockstep.NodeLabelValue(rack)}},
		Start:        *onTheHour(start), End: onTheHour(end), Namespaces: namespaces,
	}}
	b.Reservations = append(b.Reservations, reservation)
	coming := lockstep.ComingReservation{Start: reservation.Spec.Start, End: reservation.Spec.End}
	if len(namespaces) == 0 {
		coming.Name = name
	}
	for _, node := range b.Nodes {
		if node.Labels[rackLabel] == rack {
			coming.Nodes++
		}
	}
	b.Overview.Status.Reservations = append(b.Overview.Status.Reservations, coming)
}

// addTeam sums up the jobs of the namespace that has the Team's name. Those that are not covered by its guarantee are over.
func (b *builder) addTeam(name string, guaranteed int64, ceiling *int32) {
	status := lockstep.TeamDevicesStatus{Resource: GPU, Guaranteed: guaranteed}
	for _, group := range b.PodGroups {
		if group.Namespace != name {
			continue
		}
		devices := group.Status.Runs[0].Devices[GPU]
		switch {
		case group.Status.Phase == scheduling.PhasePending:
			status.Waiting += devices
		case group.Status.Phase != scheduling.PhaseRunning:
		case status.InUse-status.Over+devices <= guaranteed:
			status.InUse += devices
			group.Status.Scheduler.Guarantee = scheduling.GuaranteeWithin
		default:
			status.InUse += devices
			status.Over += devices
			group.Status.Scheduler.Guarantee = scheduling.GuaranteeOver
		}
	}
	b.Teams = append(b.Teams, &lockstep.Team{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       lockstep.TeamSpec{Namespaces: []string{name}, Devices: []lockstep.TeamDevices{{Resource: GPU, Max: ceiling}}},
		Status:     lockstep.TeamStatus{Devices: []lockstep.TeamDevicesStatus{status}},
	})
}

// count gives the Overview the totals of the map, and returns them.
func (b *builder) count() *lockstep.DeviceTotals {
	c := view.New(b.Objects, b.now)
	totals := lockstep.DeviceTotals{Resource: GPU}
	for _, rack := range c.Racks(GPU, "").Racks {
		totals.Total += rack.Total
		totals.InUse += rack.InUse
		totals.Held += rack.Held
		totals.Reserved += rack.Reserved
		totals.Unschedulable += rack.Unschedulable
		totals.Free += rack.Free
		for _, node := range rack.Nodes {
			totals.Nodes++
			if node.Free == node.Total {
				totals.FreeNodes++
			}
		}
	}
	for _, job := range c.Queue() {
		if job.State == view.Waiting {
			totals.Waiting += job.Devices[GPU]
		}
	}
	totals.Openings = []lockstep.Opening{{Devices: totals.Free, Nodes: totals.FreeNodes}}
	b.Overview.Status.Devices = []lockstep.DeviceTotals{totals}
	return &b.Overview.Status.Devices[0]
}
