// Package trial tries members out on the scheduler's snapshot. It is the only code that changes the
// snapshot or runs Reserve during a plan, and it can undo all that it does.
package trial

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/calendar"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/hold"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/cycles"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/dra"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/plan"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/share"
)

// Trial is the snapshot during the work on one request. A node is known by its index in Nodes.
type Trial struct {
	Ctx     context.Context
	Cluster *cycles.Cluster
	Nodes   []fwk.NodeInfo
	// Devices is the same for DRA devices, which the snapshot only counts.
	Devices *dra.Picture
	// Fence closes some nodes to the members that ask for devices.
	Fence share.Fence
	// Stay closes those that are reserved.
	Stay calendar.Stay
	// Slots are the members that are placed now.
	Slots []plan.Slot
	// RefusedBy are the plugins that have refused a member.
	RefusedBy sets.Set[string]
	// Changed names a node each time that a pod is put on it or taken off. It only grows.
	Changed []string

	editor *cycles.Editor
	undo   []func()
	// assumed counts, by node, the pods that were added without a change of the node's generation.
	assumed  map[string]int
	standIns []cycles.PodInfo
	// placeholders are those that are placed. To a member they are stand-ins too, since it is bound before they come.
	placeholders []cycles.PodInfo
	// standInsOn has the same by node.
	standInsOn map[string][]fwk.PodInfo
	indexes    map[string]int
	shapes     map[gang.Shape]*Shape
	follower   follower
	// charged are the allowances that pay for each placement.
	charged []*plan.Allowance
	err     error
}

// New starts a trial on cluster's snapshot as it is. The caller must roll back all that it does.
func New(ctx context.Context, cluster *cycles.Cluster) *Trial {
	return &Trial{
		Ctx:        ctx,
		Cluster:    cluster,
		Nodes:      cluster.Nodes(),
		Devices:    cluster.Devices.NewPicture(),
		RefusedBy:  sets.New[string](),
		editor:     cluster.Edit(ctx),
		assumed:    map[string]int{},
		shapes:     map[gang.Shape]*Shape{},
		standInsOn: map[string][]fwk.PodInfo{},
	}
}

// ChargePlacementsTo spends one unit of allowance for each member that is placed until stop is called, also if that is undone.
// Calls may be nested.
func (t *Trial) ChargePlacementsTo(allowance *plan.Allowance) (stop func()) {
	t.charged = append(t.charged, allowance)
	return func() { t.charged = t.charged[:len(t.charged)-1] }
}

// Err returns the first failure of a plugin or of the snapshot. Nothing is to be placed after it.
func (t *Trial) Err() error { return t.err }

// Fail records err, unless it is nil or there has been an earlier one.
func (t *Trial) Fail(err error) { t.err = cmp.Or(t.err, err) }

// Note records what a status other than success says: which plugin refused, or its error.
func (t *Trial) Note(status *fwk.Status) {
	switch {
	case status.IsSuccess():
	case !status.IsRejected():
		t.Fail(status.AsError())
	case status.Plugin() != "":
		t.RefusedBy.Insert(status.Plugin())
	}
}

// Filter runs a cycle's filters on a node, and notes their verdict.
func (t *Trial) Filter(cycle *cycles.Cycle, node int) *fwk.Status {
	status := cycle.Filter(t.Ctx, t.Nodes[node])
	t.Note(status)
	return status
}

// AllNodes returns the index of every node.
func (t *Trial) AllNodes() []int {
	all := make([]int, len(t.Nodes))
	for i := range all {
		all[i] = i
	}
	return all
}

// Index returns the index of the named node, if it exists.
func (t *Trial) Index(name string) (int, bool) {
	if t.indexes == nil {
		t.indexes = make(map[string]int, len(t.Nodes))
		for i := range t.Nodes {
			t.indexes[t.Name(i)] = i
		}
	}
	i, ok := t.indexes[name]
	return i, ok
}

// Name returns the name of a node.
func (t *Trial) Name(node int) string { return t.Nodes[node].Node().Name }

// Touched reports whether the trial has put pods on a node that the node's generation does not show.
func (t *Trial) Touched(node int) bool { return len(t.assumed) > 0 && t.assumed[t.Name(node)] > 0 }

// Mark is a state to roll back to.
type Mark int

// Checkpoint returns the present state.
func (t *Trial) Checkpoint() Mark { return Mark(len(t.undo)) }

// Rollback undoes all that has been done since mark.
func (t *Trial) Rollback(mark Mark) {
	for _, undo := range slices.Backward(t.undo[mark:]) {
		undo()
	}
	t.undo = t.undo[:mark]
}

// OnRollback adds a step to what a rollback undoes.
func (t *Trial) OnRollback(undo func()) { t.undo = append(t.undo, undo) }

// journal takes the result of an edit of the snapshot.
func (t *Trial) journal(undo func() error, err error) {
	t.Fail(err)
	if err == nil {
		t.OnRollback(func() { t.Fail(undo()) })
	}
}

// AllowRemovals makes Remove and Hide possible, at the cost of copying every node. leaves must be true of the pods
// whose DRA devices are free to take.
func (t *Trial) AllowRemovals(leaves func(types.UID) bool) {
	original := t.Nodes
	t.Devices.Leaves = leaves
	t.OnRollback(func() {
		t.Nodes = original
		t.Devices.Leaves = nil
	})
	t.journal(t.editor.Copy())
	t.Nodes = t.Cluster.Nodes()
}

// ReplaceNode shows another version of a node, with the same name and labels. The node gets a new generation each way,
// so no verdict about one version is taken for the other.
func (t *Trial) ReplaceNode(node int, version *corev1.Node) {
	info := t.Nodes[node]
	original := info.Node()
	info.SetNode(version)
	t.OnRollback(func() { info.SetNode(original) })
}

func (t *Trial) add(info cycles.PodInfo) {
	t.noteChange(info.Pod.Spec.NodeName)
	t.journal(t.editor.Add(info))
	if t.editor.Copied() {
		return
	}
	node := info.Pod.Spec.NodeName
	t.assumed[node]++
	t.OnRollback(func() {
		t.assumed[node]--
		if t.assumed[node] == 0 {
			delete(t.assumed, node)
		}
	})
}

// Remove takes a pod off its node.
func (t *Trial) Remove(pod fwk.PodInfo) {
	t.noteChange(pod.GetPod().Spec.NodeName)
	t.journal(t.editor.Remove(pod))
	t.tellFollower(pod, false, pod.GetPod().DeletionTimestamp == nil)
}

func (t *Trial) noteChange(node string) {
	note := func() { t.Changed = append(t.Changed, node) }
	note()
	t.OnRollback(note)
}

// Occupy fills the room of holds, so that every plugin sees it taken. standIns makes the pods for that, for one node.
func (t *Trial) Occupy(holds []*hold.Hold, standIns func(fwk.NodeInfo, []*hold.Hold) []cycles.PodInfo) {
	before := len(t.standIns)
	t.OnRollback(func() { t.standIns = t.standIns[:before] })
	t.OnRollback(t.Devices.Take(hold.DevicesOf(holds)))
	for name, onNode := range hold.GroupByNode(holds) {
		node, exists := t.Cluster.Node(name)
		if !exists {
			continue
		}
		earlier := t.standInsOn[name]
		t.OnRollback(func() { t.standInsOn[name] = earlier })
		for _, info := range standIns(node, onNode) {
			t.AddStandIn(info)
			t.standIns = append(t.standIns, info)
			t.standInsOn[name] = append(t.standInsOn[name], info)
		}
	}
}

// AddStandIn puts a made-up pod on the node that it names, as if it ran there.
func (t *Trial) AddStandIn(info cycles.PodInfo) {
	t.add(info)
	t.tellFollower(info, true, false)
}

// HeldAgainst reports whether a node has no room for a member of sh only because room is held there.
func (t *Trial) HeldAgainst(sh *Shape, node fwk.NodeInfo) bool {
	standIns := t.standInsOn[node.Node().Name]
	return len(standIns) > 0 && sh.Countable() && sh.Demand.Copies(node, nil) == 0 && sh.Demand.Copies(node, standIns) > 0
}

// Begin runs PreFilter for pod, with all that the trial has done so far.
func (t *Trial) Begin(pod *corev1.Pod) *cycles.Cycle {
	standIns := t.standIns
	if len(t.placeholders) > 0 && !gang.IsPlaceholder(pod) {
		standIns = slices.Concat(standIns, t.placeholders)
	}
	return t.Cluster.ProfileOf(pod).Begin(t.Ctx, pod, standIns, t.Scope(pod))
}

// Scope returns what a cycle for pod has to know of the trial, besides the snapshot.
func (t *Trial) Scope(pod *corev1.Pod) cycles.Scope {
	return cycles.Scope{Devices: t.Devices, Fence: cycles.AllOf(t.Stay.Fence(pod), t.Fence.For(pod))}
}

// SharedClosure returns the reservations that close nodes to pod, which may be nil. It reports false if its
// fence depends on more than those, and so is like that of no other gang's pods.
func (t *Trial) SharedClosure(pod *corev1.Pod) (closure *calendar.Closure, shared bool) {
	closure = t.Stay.ClosureFor(pod)
	hasExceptions := closure != nil && len(t.Stay.Retained) > 0
	return closure, !hasExceptions && t.Fence.For(pod) == nil
}

// Stays reports whether an empty cluster would still have a pod. To a team with a guarantee, one that has devices never
// comes with its node, or any tenant could keep those from their owner with a DaemonSet.
func (t *Trial) Stays(pod *corev1.Pod) bool {
	if !gang.Permanent(pod) {
		return false
	}
	return !t.Fence.HasGuarantee() || !gang.HasDevices(pod)
}

// HasStandIns reports whether held room is filled, or a placeholder is placed.
func (t *Trial) HasStandIns() bool { return len(t.standIns)+len(t.placeholders) > 0 }

// Place puts a member on a node that has passed its cycle's filters, with its volumes and devices. If a plugin
// refuses to reserve those, it changes nothing and returns that plugin's status.
func (t *Trial) Place(cycle *cycles.Cycle, slot plan.Slot) *fwk.Status {
	if !cycle.Local {
		status, undo := cycle.Reserve(t.Ctx, slot.Node)
		t.Note(status)
		if !status.IsSuccess() {
			undo()
			return status
		}
		t.OnRollback(undo)
		slot.Devices = cycle.Devices()
	}
	// The copy keeps the shape's parsed affinity and summed requests.
	info := *t.Shape(slot.Candidate).info
	if cycles.TakesNodeResources(slot.Pod) {
		info = *t.Cluster.PodInfo(slot.Pod, slot.Shape)
	}
	info.Pod = gang.Assigned(slot.Pod, slot.Node)
	t.add(&info)
	t.tellFollower(&info, true, t.follower.isLike(slot.Candidate))
	if slot.HeldAs == hold.Placeholder {
		t.placeholders = append(t.placeholders, &info)
		t.OnRollback(func() { t.placeholders = t.placeholders[:len(t.placeholders)-1] })
	}
	for _, allowance := range t.charged {
		allowance.Spend(1)
	}
	t.Slots = append(t.Slots, slot)
	t.OnRollback(func() { t.Slots = t.Slots[:len(t.Slots)-1] })
	return nil
}

// Hide takes pods off a node for one cycle's filters only. It is much cheaper than Remove and is not
// journalled, so the caller must Unhide them before it does anything else to the trial.
func (t *Trial) Hide(cycle *cycles.Cycle, node int, pods []fwk.PodInfo) {
	for _, pod := range pods {
		t.Fail(t.Nodes[node].RemovePod(klog.FromContext(t.Ctx), pod.GetPod()))
		t.Note(cycle.NoteRemoved(t.Ctx, pod, t.Nodes[node]))
	}
}

// Unhide puts back pods that were hidden.
func (t *Trial) Unhide(cycle *cycles.Cycle, node int, pods []fwk.PodInfo) {
	for _, pod := range pods {
		t.Nodes[node].AddPodInfo(pod)
		t.Note(cycle.NoteAdded(t.Ctx, pod, t.Nodes[node]))
	}
}
