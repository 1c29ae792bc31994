package coscheduling

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/apiwriter"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/queue"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/warning"
)

const (
	// warnInterval is the precision of a warning. It is short enough for a limit of two seconds.
	warnInterval = 250 * time.Millisecond
	// workloadReaders find the workloads above pods, and workloadBacklog is how many warnings may wait for them.
	workloadReaders = 2
	workloadBacklog = 1000
)

// warner records the Events about limits and reservations, on the leader.
type warner struct {
	*calendarSource
	forWorkloads chan warning.Warning

	mu sync.Mutex
	// changes are those of this scheduler's pods since the last round, in order.
	changes []podChange
}

func newWarner(source *calendarSource) *warner {
	return &warner{calendarSource: source, forWorkloads: make(chan warning.Warning, workloadBacklog)}
}

// run warns until ctx ends.
func (w *warner) run(ctx context.Context) {
	registration, err := w.followPods(w.note)
	if err != nil || !cache.WaitFor(ctx, "", registration.HasSyncedChecker()) {
		return
	}
	defer close(w.forWorkloads)
	for range workloadReaders {
		go w.tellWorkloads(ctx)
	}
	watch := warning.NewWatch(func(podGroup gang.Ref) *gang.Definition {
		return read(w.rules, func(*queue.Queue) *gang.Definition { return w.rules.catalog.GangOf(podGroup) })
	})
	watch.Restore(lastVersions(w.takeChanges()), time.Now())
	wait.UntilWithContext(ctx, func(context.Context) { w.round(watch) }, warnInterval)
}

func (w *warner) note(change podChange) {
	if w.rules.scheduler.Profiles.Has(change.pod.Spec.SchedulerName) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.changes = append(w.changes, change)
	}
}

func (w *warner) takeChanges() []podChange {
	w.mu.Lock()
	defer w.mu.Unlock()
	changes := w.changes
	w.changes = nil
	return changes
}

// lastVersions returns the pods that are there after some changes.
func lastVersions(changes []podChange) []*corev1.Pod {
	pods := map[types.UID]*corev1.Pod{}
	for _, change := range changes {
		pods[change.pod.UID] = change.pod
		if change.gone {
			delete(pods, change.pod.UID)
		}
	}
	return slices.Collect(maps.Values(pods))
}

// round reads the calendar after the pods, so that none is warned of a reservation whose deletion has let it start.
func (w *warner) round(watch *warning.Watch) {
	for _, change := range w.takeChanges() {
		if change.gone {
			watch.DeletePod(change.pod)
		} else {
			watch.SetPod(change.pod)
		}
	}
	for _, due := range watch.Due(w.windows(), time.Now()) {
		if due.Regarding != (gang.ID{}) {
			w.record(objectReference(due.Regarding), &due)
		}
		if len(due.WorkloadsOf) > 0 {
			w.forWorkloads <- due
		}
	}
}

func (w *warner) tellWorkloads(ctx context.Context) {
	for due := range w.forWorkloads {
		for _, owner := range w.rules.evictor.pods.WorkloadsOf(ctx, due.WorkloadsOf) {
			w.record(&corev1.ObjectReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: due.WorkloadsOf[0].Namespace, Name: owner.Name, UID: owner.UID}, &due)
		}
	}
}

func (w *warner) record(regarding *corev1.ObjectReference, due *warning.Warning) {
	w.rules.writer.Record(apiwriter.Event{
		Regarding: regarding, Profile: w.rules.evictor.profile,
		Type: corev1.EventTypeWarning, Reason: due.Reason, Action: "Running", Note: due.Message, Occasion: due.Occasion,
	})
}
