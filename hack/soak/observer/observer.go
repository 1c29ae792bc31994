// Package observer watches the API server and judges what it sees by the user docs.
// It shares no code with Lockstep's rules, and is not told what the soak's users have done.
package observer

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
	"github.com/lockstep-scheduler/lockstep/pkg/generated/clientset/versioned"
	"github.com/lockstep-scheduler/lockstep/pkg/generated/informers/externalversions"
)

// The plugin's arguments in the soak. They are shortened so that their rules act within a history.
const (
	ReserveAfter = 5 * time.Second
	Repair       = 6 * time.Second
	MaxHold      = 30 * time.Second
)

// Observer keeps a Record for each pool. The name of a pool is the second word of the names of its namespaces, Teams, reservations and nodes.
type Observer struct {
	Outages   Outages
	Overviews Overviews

	mu      sync.Mutex
	records map[string]*Record
}

// Start watches the cluster until ctx ends.
func Start(ctx context.Context, cluster *testcluster.Cluster) (*Observer, error) {
	groupClient, err := versioned.NewForConfig(cluster.Config)
	if err != nil {
		return nil, fmt.Errorf("connect the observer: %w", err)
	}
	builtIn := informers.NewSharedInformerFactory(cluster.Kube, 0)
	groups := externalversions.NewSharedInformerFactory(groupClient, 0)
	o := &Observer{Outages: Outages{ends: map[time.Time]time.Time{}}, records: map[string]*Record{}}
	for _, informer := range []cache.SharedIndexInformer{
		builtIn.Core().V1().Pods().Informer(),
		builtIn.Core().V1().Nodes().Informer(),
		builtIn.Core().V1().Events().Informer(),
		builtIn.Core().V1().ResourceQuotas().Informer(),
		builtIn.Batch().V1().Jobs().Informer(),
		builtIn.Apps().V1().StatefulSets().Informer(),
		builtIn.Apps().V1().Deployments().Informer(),
		builtIn.Resource().V1().ResourceSlices().Informer(),
		builtIn.Resource().V1().ResourceClaims().Informer(),
		builtIn.Resource().V1().ResourceClaimTemplates().Informer(),
		groups.Scheduling().V1alpha1().PodGroups().Informer(),
		groups.Lockstep().V1alpha1().GangGroups().Informer(),
		groups.Lockstep().V1alpha1().GangTemplates().Informer(),
		groups.Lockstep().V1alpha1().Teams().Informer(),
		groups.Lockstep().V1alpha1().NodeReservations().Informer(),
		groups.Lockstep().V1alpha1().Overviews().Informer(),
	} {
		handler := cache.ResourceEventHandlerFuncs{AddFunc: o.added, UpdateFunc: o.updated, DeleteFunc: o.deleted}
		if _, err := informer.AddEventHandler(handler); err != nil {
			return nil, fmt.Errorf("watch objects: %w", err)
		}
		go informer.RunWithContext(ctx)
		if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			return nil, ctx.Err()
		}
	}
	return o, nil
}

// Watch keeps a record of a pool until stop is called.
func (o *Observer) Watch(pool string) (record *Record, stop func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.records[pool] = newRecord(&o.Outages)
	return o.records[pool], func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		delete(o.records, pool)
	}
}

// NoteDeletion is for the proxies, since no object says who has deleted it.
func (o *Observer) NoteDeletion(deletion Deletion) {
	if r := o.recordOf(deletion.Namespace); r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.deletions = append(r.deletions, deletion)
	}
}

func (o *Observer) added(object any) { o.note(object.(metav1.Object), false) }

func (o *Observer) updated(old, object any) {
	// After a gap in the watch, another object may have the name.
	if old.(metav1.Object).GetUID() != object.(metav1.Object).GetUID() {
		o.deleted(old)
	}
	o.added(object)
}

func (o *Observer) deleted(object any) {
	if tombstone, missed := object.(cache.DeletedFinalStateUnknown); missed {
		object = tombstone.Obj
	}
	o.note(object.(metav1.Object), true)
}

func (o *Observer) note(object metav1.Object, deleted bool) {
	if overview, ok := object.(*lockstepv1alpha1.Overview); ok {
		o.Overviews.note(time.Now(), overview, deleted)
		return
	}
	if r := o.recordOf(cmp.Or(object.GetNamespace(), object.GetName())); r != nil {
		r.note(time.Now(), object, deleted)
	}
}

// recordOf takes the name of a namespace, a Team, a reservation, a node or a node's ResourceSlice, and returns nil if its pool is not watched.
func (o *Observer) recordOf(name string) *Record {
	_, rest, _ := strings.Cut(name, "-")
	pool, _, _ := strings.Cut(rest, ".")
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.records[pool]
}
