package podgroup

import (
	"context"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/lockstep-scheduler/lockstep/internal/controller/quota"
	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/multimap"
)

// quotas finds the ResourceQuota that keeps a gang's missing members from being created.
type quotas struct {
	kube   kubernetes.Interface
	lister corelisters.ResourceQuotaLister

	mu sync.Mutex
	// short holds the gangs that have some members and lack others, by namespace.
	short multimap.Map[string, gang.Ref]
}

func newQuotas(kube kubernetes.Interface, informer cache.SharedIndexInformer) *quotas {
	return &quotas{kube: kube, lister: corelisters.NewResourceQuotaLister(informer.GetIndexer()), short: multimap.Map[string, gang.Ref]{}}
}

func (q *quotas) shortIn(namespace string) []gang.Ref {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.short[namespace].UnsortedList()
}

func (q *quotas) forget(ref gang.Ref) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.short.Delete(ref.Namespace, ref)
}

// refusing says which quota would refuse one more pod like a member of a group that is short, or returns "".
func (q *quotas) refusing(ctx context.Context, observed *observedGang) string {
	sample := observed.memberOfShortGroup()
	if sample == nil {
		q.forget(observed.gang.Root.Ref)
		return ""
	}
	q.mu.Lock()
	q.short.Insert(observed.gang.Root.Namespace, observed.gang.Root.Ref)
	q.mu.Unlock()
	all, err := q.lister.ResourceQuotas(observed.gang.Root.Namespace).List(labels.Everything())
	if err != nil || len(all) == 0 {
		return ""
	}
	pod, err := q.kube.CoreV1().Pods(observed.gang.Root.Namespace).Get(ctx, sample.Name, metav1.GetOptions{})
	if err != nil {
		// The status is true without the cause.
		return ""
	}
	if limit, refused := quota.Refusing(all, pod); refused {
		return fmt.Sprintf("ResourceQuota %s has too little %s left for the others; raise it, or wait for other pods to end. "+
			"Plain Jobs that each have a part of it take turns; other workloads can wait for each other for ever, unless Kueue admits them whole",
			limit.Quota, limit.Resource)
	}
	return ""
}

// memberOfShortGroup returns a member of a group that lacks some, or else of another group of such a gang. It returns nil if there is none.
func (o *observedGang) memberOfShortGroup() (sample *gang.Member) {
	if !slices.ContainsFunc(o.groups, func(g *observedGroup) bool { return g.quorum.Missing+g.quorum.Expected > 0 }) {
		return nil
	}
	for _, group := range o.groups {
		for m := range group.Members.Current() {
			if m.State == gang.Pending || m.State == gang.Bound {
				sample = m
				if group.quorum.Missing+group.quorum.Expected > 0 {
					return m
				}
				break
			}
		}
	}
	return sample
}
