package observer

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"
)

// Record is all that has been seen of one pool and its namespaces. It is judged as a whole, so a rule can look ahead.
type Record struct {
	outages *Outages

	mu      sync.Mutex
	objects map[types.UID]metav1.Object
	// worlds has one world for each change.
	worlds []*world
	lives  map[types.UID]*life
	// firstPod is when the first of them was seen.
	firstPod time.Time
	// samples has a pod of each workload, also of one that has none now.
	samples map[string]*corev1.Pod
	// claimSizes has the number of devices of each ResourceClaimTemplate.
	claimSizes map[string]int64
	// jobs has the last version of each Job, also of a deleted one.
	jobs      map[types.UID]*batchv1.Job
	events    []*corev1.Event
	deletions []Deletion
	leaks     []Finding
	// stalled has the findings of Unblock.
	stalled    []Finding
	transcript *transcript
}

// life is one pod from its creation on. A time is zero until it has come.
type life struct {
	// pod is the last version that was seen.
	pod      *corev1.Pod
	workload string
	bound    time.Time
	// limit is the activeDeadlineSeconds with which it was bound, and limited when it was first seen with that.
	limit   time.Duration
	limited time.Time
	// left is when it ended or its deletion began, and gone when it gave its room back.
	left time.Time
	gone time.Time
	// endedFirst is set if it ended before anybody deleted it.
	endedFirst bool
	// cause is what it had been told of its eviction when it left. Others may overwrite that later.
	cause string
}

// evicted is true of a pod that the scheduler has marked, and that was deleted before it ended.
func (l *life) evicted() bool { return l.cause != "" && !l.endedFirst }

// Deletion is a request of Lockstep's to delete a pod.
type Deletion struct {
	At        time.Time
	Namespace string
	Pod       string
	// ByController is false for the scheduler.
	ByController bool
}

func newRecord(outages *Outages) *Record {
	return &Record{
		outages:    outages,
		objects:    map[types.UID]metav1.Object{},
		worlds:     []*world{{}},
		lives:      map[types.UID]*life{},
		samples:    map[string]*corev1.Pod{},
		claimSizes: map[string]int64{},
		jobs:       map[types.UID]*batchv1.Job{},
		transcript: &transcript{last: map[types.UID]string{}},
	}
}

// note takes each version of an object, with deleted set for the last.
func (r *Record) note(at time.Time, object metav1.Object, deleted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.transcript.note(at, object, deleted)
	r.leaks = append(r.leaks, leaksOf(at, object)...)
	switch o := object.(type) {
	case *corev1.Event:
		r.events = append(r.events, o)
		return
	case *resourcev1.ResourceClaimTemplate:
		r.claimSizes[o.Name] = o.Spec.Spec.Devices.Requests[0].Exactly.Count
	case *batchv1.Job:
		r.jobs[o.UID] = o
	case *corev1.Pod:
		r.notePod(at, o, deleted)
	}
	r.objects[object.GetUID()] = object
	if deleted {
		delete(r.objects, object.GetUID())
	}

	w := newWorld(at, slices.SortedFunc(maps.Values(r.objects), byCreation))
	w.lastDeparture = r.now().lastDeparture
	w.reservationsChanged = r.now().reservationsChanged
	if !reflect.DeepEqual(w.reservations, r.now().reservations) {
		w.reservationsChanged = at
	}
	if l := r.lives[object.GetUID()]; l != nil && !l.bound.IsZero() {
		w.lastDeparture = latest(w.lastDeparture, l.gone)
	}
	for _, g := range w.gangs {
		if sample := r.samples[g.name]; sample != nil {
			g.shape = r.shapeOf(sample)
		}
		g.past = r.pastOf(g, at)
	}
	r.worlds = append(r.worlds, w)
}

func (r *Record) notePod(at time.Time, pod *corev1.Pod, deleted bool) {
	l := r.lives[pod.UID]
	if l == nil {
		l = &life{workload: workloadOf(pod.Name)}
		r.lives[pod.UID] = l
		r.firstPod = cmp.Or(r.firstPod, at)
		// After a gap in the watch, a pod may have its Team's limit when it is first seen.
		if r.samples[l.workload] == nil || !limitedByTeam(pod) {
			r.samples[l.workload] = pod
		}
	}
	l.pod = pod
	if l.bound.IsZero() && l.limit != limitOf(pod) {
		l.limit = limitOf(pod)
		l.limited = at
	}
	if l.bound.IsZero() && bound(pod) {
		l.bound = at
	}
	if l.left.IsZero() && (deleted || !live(pod)) {
		l.left = at
		l.cause = evictionCause(pod)
		l.endedFirst = !deleted && pod.DeletionTimestamp == nil
	}
	if l.gone.IsZero() && (deleted || ended(pod)) {
		l.gone = at
	}
}

func (r *Record) shapeOf(pod *corev1.Pod) shape {
	request := roomOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
	for _, claim := range pod.Spec.ResourceClaims {
		request.gpus += r.claimSizes[*claim.ResourceClaimTemplateName]
	}
	return shape{
		request:  request,
		priority: ptr.Deref(pod.Spec.Priority, 0),
		preempts: ptr.Deref(pod.Spec.PreemptionPolicy, "") != corev1.PreemptNever,
		apart:    pod.Spec.Affinity != nil,
		limit:    limitOf(pod),
		grace:    seconds(pod.Spec.TerminationGracePeriodSeconds),
		finite:   endsByItself(pod),
	}
}

// pastOf carries a gang's past over from the world before.
func (r *Record) pastOf(g *gang, at time.Time) past {
	before := r.now().gang(g.name)
	p := before.past
	p.hadGroup = p.hadGroup || len(g.podGroups) > 0
	p.reached = min(p.reached, g.minimum)
	if g.kind == kindJob {
		// The pod that follows one that has succeeded is no replacement.
		p.reached = max(p.reached-max(g.count(succeeded)-before.count(succeeded), 0), 0)
	}
	switch {
	case g.short() == 0:
		p.reached = g.minimum
	case !g.has(active) && !g.restartsForEver:
		p.reached = 0
	case p.reached > 0:
		p.reached = max(p.reached, g.count(active))
	}
	p.restarting = p.restarting && g.count(active) < p.reached
	if !g.has(active) {
		p.restarting = true
	}

	switch {
	case g.next() == nil || g.short() == 0:
		p.waitingSince = time.Time{}
	case p.waitingSince.IsZero() || g.minimum != before.minimum:
		p.waitingSince = at
	}

	if g.count(occupies) > before.count(occupies) {
		p.lastBind = at
	}
	if g.count(occupies) < before.count(occupies) {
		p.lastDeparture = at
	}
	return p
}

func (r *Record) now() *world { return r.worlds[len(r.worlds)-1] }

// between returns the worlds that were current at some time from one time to the other.
func (r *Record) between(from, to time.Time) []*world {
	first := sort.Search(len(r.worlds), func(i int) bool { return r.worlds[i].at.After(from) })
	end := sort.Search(len(r.worlds), func(i int) bool { return r.worlds[i].at.After(to) })
	return r.worlds[first-1 : max(end, first)]
}

func (r *Record) worldAt(at time.Time) *world { return r.between(at, at)[0] }

// around returns the worlds on which Lockstep may have based what it did at some time.
// They reach a little further, because the observer's watches are not in step with each other.
func (r *Record) around(at time.Time) []*world {
	return r.between(at.Add(-r.outages.lagAt(at)), at.Add(watchSkew))
}

// livesOf returns the pods of a workload, or all for "", the oldest first.
func (r *Record) livesOf(workload string) []*life {
	lives := slices.SortedFunc(maps.Values(r.lives), func(a, b *life) int { return byCreation(a.pod, b.pod) })
	return slices.DeleteFunc(lives, func(l *life) bool { return workload != "" && l.workload != workload })
}

func (r *Record) hasEvent(workload string, test func(*corev1.Event) bool) bool {
	return slices.ContainsFunc(r.events, func(event *corev1.Event) bool {
		return strings.HasPrefix(event.InvolvedObject.Name, workload) && test(event)
	})
}
