package queue_test

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/report"
)

// The toy cluster: what the API server has, and what users, kubelets and faults do to it.

const (
	nodes      = 3
	podGroups  = 4
	gangGroups = 2
	// none is the node of an unbound pod, and the PodGroup of a plain one.
	none = -1
)

var (
	nodeNames      = [nodes]string{"n0", "n1", "n2"}
	podGroupNames  = [podGroups]string{"a", "b", "c", "d"}
	gangGroupNames = [gangGroups]string{"x", "y"}
	joins          = [podGroups]podOption{inGroup("a"), inGroup("b"), inGroup("c"), inGroup("d")}
)

func requesting(cpu string) []corev1.Container {
	return []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}}}}
}

// amount returns so much of the history's one resource.
func (w *world) amount(n int) corev1.ResourceList {
	return corev1.ResourceList{w.resource: *resource.NewQuantity(int64(n), resource.DecimalSI)}
}

// room is an amount of the one resource for each node.
type room [nodes]int

func (r room) sum() (n int) {
	for _, amount := range r {
		n += max(amount, 0)
	}
	return n
}

// pool is the nodes that a pod may use, one bit for each. The zero value is all of them.
type pool uint8

func (p pool) has(node int) bool { return p == 0 || p&(1<<node) != 0 }

// label is on the pool's nodes.
func (p pool) label() string { return "pool-" + strconv.Itoa(int(p)) }

// toyPod is one version of a pod.
type toyPod struct {
	id, group, size, node       int
	namespace, user             string
	priority                    int32
	owner                       types.UID
	created, boundAt, leavingAt time.Time
	pool                        pool
	// limit is its activeDeadlineSeconds, and work is how long it takes to succeed. Each is 0 if there is none.
	limit, work time.Duration
	// limitedBy is the Team that has set its limit, if any. askedLimit is the one that it had before.
	limitedBy  string
	askedLimit time.Duration
	phase      corev1.PodPhase
	mark       report.PodStatus

	gated, foreign, polite   bool
	leaving, preempted, gone bool
	// service makes its owner a ReplicaSet, and slow gives it a long grace period.
	service, slow bool
	// timedOut is set if it has failed at its limit, and drained if it was evicted through the API.
	timedOut, drained bool
}

func (p *toyPod) uid() types.UID { return types.UID(strconv.Itoa(p.id)) }
func (p *toyPod) ended() bool    { return p.phase != "" }
func (p *toyPod) runs() bool     { return p.node != none && !p.ended() }
func (p *toyPod) pending() bool {
	return p.node == none && !p.ended() && !p.leaving && !p.gated && !p.foreign
}

func (p *toyPod) grace() time.Duration {
	if p.slow {
		return 301 * time.Second
	}
	return 0
}

// successor returns the pod that a controller makes in place of p.
func (p *toyPod) successor() toyPod {
	return toyPod{group: p.group, node: none, size: p.size, priority: p.priority, owner: p.owner, pool: p.pool, limit: p.ownLimit(), user: p.user}
}

func (p *toyPod) String() string {
	text := fmt.Sprintf("pod %d of %s/%s: group %d, size %d, priority %d, node %d, pool %03b, limit %v, work %v, owner %q %s %s %s",
		p.id, p.namespace, p.user, p.group, p.size, p.priority, p.node, p.pool, p.limit, p.work, p.owner, p.phase, p.mark.Reason, p.mark.Node)
	for trait, has := range map[string]bool{
		"gated": p.gated, "foreign": p.foreign, "polite": p.polite, "leaving": p.leaving, "preempted": p.preempted, "gone": p.gone, "service": p.service, "slow": p.slow,
		"limited by " + p.limitedBy: p.limitedBy != "", "timed out": p.timedOut, "drained": p.drained,
	} {
		if has {
			text += " " + trait
		}
	}
	return text
}

func (p *toyPod) object(requests corev1.ResourceList) *corev1.Pod {
	pod := newPod(string(p.uid()), p.created)
	pod.Namespace = p.namespace
	withRequests(requests)(pod)
	pod.Spec.Priority = new(p.priority)
	pod.Status.Phase = p.phase
	if p.group != none {
		joins[p.group](pod)
	}
	if p.user != "" {
		pod.Labels = labels.Merge(pod.Labels, labels.Set{lockstepv1alpha1.UserLabel: p.user})
	}
	if p.node != none {
		onNode(nodeNames[p.node])(pod)
		boundAt(p.boundAt)(pod)
	}
	if p.owner != "" {
		ownedBy(p.owner)(pod)
		if p.service {
			pod.OwnerReferences[0].Kind = "ReplicaSet"
		}
	}
	if p.pool != 0 {
		pod.Spec.NodeSelector = map[string]string{p.pool.label(): ""}
	}
	if p.limit > 0 {
		limited(p.limit)(pod)
	}
	if p.limitedBy != "" {
		pod.Annotations = map[string]string{schedulingv1alpha1.TeamLimitAnnotation: p.limitedBy}
	}
	if p.leaving {
		pod.DeletionTimestamp = new(metav1.NewTime(p.leavingAt))
	}
	if p.mark != (report.PodStatus{}) && p.node == none {
		marked(p.mark)(pod)
	}
	for _, trait := range []struct {
		has   bool
		apply podOption
	}{{p.gated, gated}, {p.foreign, foreign}, {p.polite, polite}, {p.slow, slowToStop}, {p.preempted, preempted}, {p.timedOut, outOfTime}, {p.drained && !p.preempted, drained}} {
		if trait.has {
			trait.apply(pod)
		}
	}
	return pod
}

// specs are the objects other than pods. One that is stored never changes.
type specs struct {
	capacity   room
	podGroups  [podGroups]*schedulingv1alpha1.PodGroup
	gangGroups [gangGroups]*lockstepv1alpha1.GangGroup
	teams      [teams]*toyTeam
	// racks has the rack of each node.
	racks        [nodes]int
	reservations [reservations]*toyReservation
}

type cluster struct {
	specs
	pods []*toyPod
	// watch holds the versions of pods that the scheduler has yet to see.
	watch    []toyPod
	ids      int
	statuses statuses
}

func (c *cluster) pod(id int) *toyPod {
	if i := slices.IndexFunc(c.pods, func(p *toyPod) bool { return p.id == id }); i >= 0 {
		return c.pods[i]
	}
	return nil
}

// write stores a change of p.
func (w *world) write(p *toyPod) {
	if p.node != none && p.boundAt.IsZero() {
		p.boundAt = w.now.Truncate(time.Second)
	}
	if p.leaving && p.leavingAt.IsZero() {
		p.leavingAt = w.now.Truncate(time.Second).Add(p.grace())
	}
	if p.timedOut && p.limitedBy != "" && !p.gone {
		w.endsAtLimit++
	}
	if w.tracing {
		w.logf("  API: %v", p)
	}
	w.api.watch = append(w.api.watch, *p)
	if p.gone {
		w.api.pods = slices.DeleteFunc(w.api.pods, func(other *toyPod) bool { return other == p })
	}
}

func (w *world) create(p toyPod) {
	w.api.ids++
	p.id = w.api.ids
	p.namespace = pick(w, w.namespaces[:]...)
	if p.group != none {
		p.namespace = w.namespaces[p.group]
	}
	p.created = w.now.Truncate(time.Second)
	w.api.pods = append(w.api.pods, &p)
	w.write(&p)
}

func (w *world) randomPod(group int) toyPod {
	return toyPod{
		group: group, node: none, size: pick(w, 1, 1, 2), priority: pick[int32](w, 0, 0, 0, 1, 2),
		owner: pick[types.UID](w, "", "job", "job", "rerun"), polite: w.oneIn(8), service: w.oneIn(8), slow: w.oneIn(10),
		pool: pick[pool](w, 0, 0, 0, 0, 0b001, 0b110, 0b011), limit: pick[time.Duration](w, 0, 0, 20, 100, 400) * time.Second, user: pick(w, w.users...),
	}
}

// change applies edit to some pod that matches.
func (w *world) change(match func(*toyPod) bool, edit func(*toyPod)) {
	if p, ok := some(w, w.api.pods, match); ok {
		edit(p)
		w.write(p)
	}
}

// submitJob creates about as many pods as a PodGroup needs, and usually the PodGroup too.
func (w *world) submitJob() {
	group := w.rand.IntN(podGroups)
	if w.api.podGroups[group] == nil && !w.oneIn(8) {
		w.writePodGroup(group)
	}
	n := 2
	if pg := w.api.podGroups[group]; pg != nil {
		n = int(pg.Spec.MinMember) + pick(w, 0, 0, 0, 0, 1, -1)
		if pg.Spec.Placeholder != nil && w.oneIn(2) {
			n = 1
		}
	}
	p := w.randomPod(group)
	for range n {
		w.create(p)
	}
}

func (w *world) addOddMember() {
	p := w.randomPod(w.rand.IntN(podGroups))
	p.gated = w.oneIn(3)
	p.foreign = w.oneIn(6)
	w.create(p)
}

// addPlainPod binds at once, as a scheduler that knows no holds would.
func (w *world) addPlainPod() {
	p := w.randomPod(none)
	p.node = w.rand.IntN(nodes)
	p.foreign = w.oneIn(3)
	w.createIfItFits(p)
}

func (w *world) createIfItFits(p toyPod) {
	free := w.api.capacity[p.node]
	for _, other := range w.api.pods {
		if other.runs() && other.node == p.node {
			free -= other.size
		}
	}
	if free >= p.size {
		w.create(p)
	}
}

// endPod lets a pod succeed or fail. Its controller may retry a failure.
func (w *world) endPod() {
	if p, ok := some(w, w.api.pods, (*toyPod).runs); ok {
		p.phase = pick(w, corev1.PodSucceeded, corev1.PodFailed)
		w.write(p)
		if p.group != none && p.phase == corev1.PodFailed && !w.oneIn(3) {
			w.create(p.successor())
		}
	}
}

// end returns when a pod that runs will end by itself, and how. The time is zero if it never will.
func (p *toyPod) end() (time.Time, corev1.PodPhase) {
	switch {
	case p.work > 0 && (p.limit == 0 || p.work <= p.limit):
		return p.boundAt.Add(p.work), corev1.PodSucceeded
	case p.limit > 0:
		return p.boundAt.Add(p.limit), corev1.PodFailed
	}
	return time.Time{}, ""
}

// endDuePods ends the pods that have done their work or reached their limit.
func (w *world) endDuePods() {
	for _, p := range w.api.pods {
		if end, phase := p.end(); p.runs() && !end.IsZero() && !w.now.Before(end) {
			p.phase = phase
			p.timedOut = phase == corev1.PodFailed
			w.write(p)
		}
	}
}

func (w *world) deletePod() {
	w.change(always, func(p *toyPod) {
		p.gone = !p.runs() || p.leaving || w.oneIn(4)
		p.leaving = true
		p.preempted = p.preempted || !p.gone && w.oneIn(6)
	})
}

func (w *world) finishTermination() {
	w.change(func(p *toyPod) bool { return p.leaving }, func(p *toyPod) { p.gone = true })
}

func (w *world) editPod() {
	switch w.rand.IntN(6) {
	case 0:
		w.change(func(p *toyPod) bool { return p.gated }, func(p *toyPod) { p.gated = false })
	case 1:
		w.change(always, func(p *toyPod) { p.owner = pick[types.UID](w, "", "job", "rerun") })
	case 2:
		w.change(func(p *toyPod) bool { return p.group != none }, func(p *toyPod) { p.group = pick(w, w.groupsIn(p.namespace)...) })
	case 3:
		w.change(func(p *toyPod) bool { return p.node == none && !p.gated }, func(p *toyPod) { p.node = w.rand.IntN(nodes) })
	case 4:
		w.change(func(p *toyPod) bool { return p.group != none && p.runs() }, func(p *toyPod) { p.group = none })
	default:
		w.change((*toyPod).pending, func(p *toyPod) { p.mark.Node = nodeNames[w.rand.IntN(nodes)] })
	}
}

func (w *world) randomPolicy() (policy schedulingv1alpha1.Policy, timeout *int32) {
	return schedulingv1alpha1.Policy{
		Mode:                pick(w, "", schedulingv1alpha1.ModeStrict, schedulingv1alpha1.ModeNonStrict),
		MemberLossPolicy:    pick(w, "", schedulingv1alpha1.MemberLossDeleteGroup),
		ReserveAfterSeconds: pick(w, nil, nil, new(int32(-1)), new(int32(0)), new(int32(20))),
		RepairSeconds:       pick(w, nil, nil, new(int32(0)), new(int32(5000))),
	}, pick(w, nil, new(int32(shortestPeriod/time.Second)), new(int32(2000)))
}

func (w *world) randomPromise() *int32 {
	return pick(w, nil, nil, new(int32(1)), new(int32(15)), new(int32(90)), new(int32(300)), new(int32(math.MaxInt32)))
}

// nextMeta edits old, or replaces it by a new object of the same name.
func (w *world) nextMeta(ref gang.Ref, old *metav1.ObjectMeta) metav1.ObjectMeta {
	if old != nil && !w.oneIn(4) {
		meta := *old
		meta.Generation++
		return meta
	}
	w.api.ids++
	return metav1.ObjectMeta{
		Namespace: ref.Namespace, Name: ref.Name, UID: types.UID(ref.Name + strconv.Itoa(w.api.ids)),
		CreationTimestamp: metav1.NewTime(w.now.Truncate(time.Second)),
	}
}

// nextPodGroup returns the next version of a PodGroup, with an empty spec.
func (w *world) nextPodGroup(i int) *schedulingv1alpha1.PodGroup {
	var old *metav1.ObjectMeta
	if pg := w.api.podGroups[i]; pg != nil {
		old = &pg.ObjectMeta
	}
	next := &schedulingv1alpha1.PodGroup{ObjectMeta: w.nextMeta(w.podGroupRef(i), old)}
	if old != nil && old.UID == next.UID {
		next.Status = w.api.podGroups[i].Status
	}
	return next
}

func (w *world) writePodGroup(i int) {
	pg := w.nextPodGroup(i)
	pg.Spec.MinMember = pick[int32](w, 0, 2, 2, 2, 3, 3)
	pg.Spec.Policy, pg.Spec.ScheduleTimeoutSeconds = w.randomPolicy()
	pg.Spec.ExpectedRunSeconds = w.randomPromise()
	pg.Labels = nil
	if w.oneIn(3) {
		pg.Labels = map[string]string{"app.kubernetes.io/managed-by": "lockstep-controller"}
	}
	if w.oneIn(4) {
		pg.Spec.Placeholder = &schedulingv1alpha1.Placeholder{Resources: w.amount(pick(w, 1, 1, 2))}
	}
	if w.oneIn(6) {
		pg.Spec.MinResources = w.amount(pick(w, 3, 4, 5))
	}
	if w.oneIn(10) {
		pg.Spec.GangGroup = &schedulingv1alpha1.GangGroupReference{Name: pick(w, gangGroupNames[:]...)}
	}
	w.api.podGroups[i] = pg
	w.logSpec(pg)
}

func (w *world) changePodGroup() {
	if i := w.rand.IntN(podGroups); w.oneIn(5) {
		w.api.podGroups[i] = nil
	} else {
		w.writePodGroup(i)
	}
}

func (w *world) changeGangGroup() {
	i := w.rand.IntN(gangGroups)
	var old *metav1.ObjectMeta
	if gg := w.api.gangGroups[i]; gg != nil {
		if old = &gg.ObjectMeta; w.oneIn(3) {
			w.api.gangGroups[i] = nil
			return
		}
	}
	gg := &lockstepv1alpha1.GangGroup{ObjectMeta: w.nextMeta(w.gangGroupRef(i), old)}
	gg.Spec.Policy, gg.Spec.ScheduleTimeoutSeconds = w.randomPolicy()
	gg.Spec.ExpectedRunSeconds = w.randomPromise()
	groups := w.groupsIn(gg.Namespace)
	w.rand.Shuffle(len(groups), reflect.Swapper(groups))
	for _, listed := range groups[:min(pick(w, 1, 2, 2), len(groups))] {
		gg.Spec.PodGroups = append(gg.Spec.PodGroups, lockstepv1alpha1.PodGroupReference{Name: podGroupNames[listed]})
		if w.api.podGroups[listed] == nil && !w.oneIn(4) {
			w.writePodGroup(listed)
		}
	}
	w.api.gangGroups[i] = gg
	w.logSpec(gg)
}

// changeNode resizes a node. One of size 0 does not exist.
func (w *world) changeNode() {
	w.api.capacity[w.rand.IntN(nodes)] = pick(w, 0, 1, 2, 3, 4)
	w.logf("  API: nodes %v", w.api.capacity)
}
