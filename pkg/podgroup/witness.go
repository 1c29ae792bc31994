package podgroup

import (
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
)

// witness sees every version of every member, in order, which a reconcile does not: by the time it runs,
// a pod may have succeeded and gone. It keeps the members itself, since an informer's store runs ahead of
// its handlers and would disagree with the histories.
type witness struct {
	catalog catalog
	options Options

	mu      sync.Mutex
	records map[cache.ObjectName]*record
}

// record belongs to the PodGroup of one name, which need not exist.
type record struct {
	members map[types.UID]*member
	bound   int
	history
}

func newWitness(c catalog, options Options) *witness {
	return &witness{catalog: c, options: options, records: map[cache.ObjectName]*record{}}
}

// observe takes a new member, or a new version of one.
func (w *witness) observe(m *member, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	name := m.groupName()
	r := w.record(name)
	was, is := gang.Waiting, standing(m.pod())
	if old := r.members[m.UID]; old != nil {
		was = standing(old.pod())
	}
	r.members[m.UID] = m
	if was == is {
		return
	}
	if is == gang.Bound {
		if r.bound == 0 {
			w.beginRun(name)
		}
		r.bound++
	}
	w.leave(name, was, m.pod(), now)
}

// remove takes a pod that is no longer a member of the group that it names.
func (w *witness) remove(m *member, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	name := m.groupName()
	r := w.record(name)
	if old := r.members[m.UID]; old != nil {
		delete(r.members, m.UID)
		w.leave(name, standing(old.pod()), nil, now)
	}
	w.prune(name)
}

// leave accounts for a member that no longer has the standing was. next is as for [history.depart].
func (w *witness) leave(name cache.ObjectName, was gang.Standing, next *corev1.Pod, now time.Time) {
	r := w.records[name]
	if was == gang.Bound {
		r.bound--
	}
	if was != gang.Bound && was != gang.Succeeded || next != nil && standing(next) == gang.Succeeded {
		return
	}
	g, _ := w.catalog.resolve(gangKey{ObjectName: name})
	for _, group := range g.Groups {
		if group.Name == name.Name && group.PodGroup != nil {
			r.depart(was, next, termsOf(g, group), now)
		}
	}
}

// beginRun wipes the histories of a gang that is about to get its first bound member.
func (w *witness) beginRun(name cache.ObjectName) {
	g, _ := w.catalog.resolve(gangKey{ObjectName: name})
	var records []*record
	for _, group := range g.Groups {
		if r := w.records[cache.NewObjectName(name.Namespace, group.Name)]; r != nil {
			if r.bound > 0 {
				return
			}
			records = append(records, r)
		}
	}
	for _, r := range records {
		r.history = history{}
	}
}

// forget drops the history of a PodGroup that was deleted.
func (w *witness) forget(name cache.ObjectName) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.record(name).history = history{}
	w.prune(name)
}

// recall restores the histories from status. It is for the start, once the existing members are known.
func (w *witness) recall(now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	keys := sets.New[gangKey]()
	for _, obj := range w.catalog.podGroups.List() {
		keys.Insert(w.catalog.keyOf(cache.MetaObjectToName(obj.(*schedulingv1alpha1.PodGroup))))
	}
	for key := range keys {
		g, found := w.catalog.resolve(key)
		if !found {
			continue
		}
		v := newView(g, w.snapshot(g), w.options)
		for _, group := range v.groups {
			name := cache.MetaObjectToName(group.PodGroup)
			w.record(name).history = v.recall(group, now)
			w.prune(name)
		}
	}
}

// view returns the gang as it is now.
func (w *witness) view(g gang.Gang) *view {
	w.mu.Lock()
	snapshots := w.snapshot(g)
	w.mu.Unlock()
	return newView(g, snapshots, w.options)
}

// snapshot copies the records of a gang's groups, after closing the losses that are made good or void.
func (w *witness) snapshot(g gang.Gang) []snapshot {
	snapshots := make([]snapshot, len(g.Groups))
	for i, group := range g.Groups {
		r := w.records[cache.MetaObjectToName(group.PodGroup)]
		if r == nil {
			continue
		}
		if r.Lost > 0 || r.clearing != nil {
			r.review(termsOf(g, group))
			if r.started() >= group.MinMember() {
				r.forgive()
			}
		}
		snapshots[i] = snapshot{members: slices.Collect(maps.Values(r.members)), history: r.history}
	}
	return snapshots
}

// started counts the members that make up the minimum.
func (r *record) started() int {
	n := r.bound + int(r.CleanedUp)
	for _, m := range r.members {
		if standing(m.pod()) == gang.Succeeded {
			n++
		}
	}
	return n
}

func (w *witness) beginClearing(v *view, c *clearing) {
	w.editHistories(v, func(h *history) { h.clearing = c })
}

// endClearing gives members that were bound in the meantime the full time to be joined by the rest.
func (w *witness) endClearing(v *view, c *clearing, now time.Time) {
	w.editHistories(v, func(h *history) {
		h.lostAt = now
		if h.Lost > 0 {
			h.cause = c.cause
		}
	})
}

func (w *witness) editHistories(v *view, edit func(*history)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, group := range v.groups {
		if r := w.records[cache.MetaObjectToName(group.PodGroup)]; r != nil {
			edit(&r.history)
		}
	}
}

func (w *witness) record(name cache.ObjectName) *record {
	r := w.records[name]
	if r == nil {
		r = &record{members: map[types.UID]*member{}}
		w.records[name] = r
	}
	return r
}

func (w *witness) prune(name cache.ObjectName) {
	if r := w.records[name]; len(r.members) == 0 && r.Departures == (schedulingv1alpha1.Departures{}) {
		delete(w.records, name)
	}
}
