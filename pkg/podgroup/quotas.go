package podgroup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	resourcehelper "k8s.io/component-helpers/resource"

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
	slices.SortFunc(all, func(a, b *corev1.ResourceQuota) int { return cmp.Compare(a.Name, b.Name) })
	for _, quota := range all {
		if name := exhausted(quota, usageOf(pod)); name != "" {
			return fmt.Sprintf("ResourceQuota %s has too little %s left for the others; jobs that each get a part of a quota "+
				"can wait for each other for ever, so raise it, or let Kueue admit whole jobs", quota.Name, name)
		}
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

// usageOf returns what a pod counts for, under the names that quotas use.
func usageOf(pod *corev1.Pod) corev1.ResourceList {
	one := resource.MustParse("1")
	usage := corev1.ResourceList{corev1.ResourcePods: one, "count/pods": one}
	for name, amount := range gang.Requests(pod) {
		usage[name] = amount
		usage[corev1.DefaultResourceRequestsPrefix+name] = amount
	}
	for name, amount := range resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}) {
		usage["limits."+name] = amount
	}
	return usage
}

// exhausted returns a resource of which the quota has too little for that usage, or "".
// A quota that has not counted even one such pod has scopes that leave the pod out.
func exhausted(quota *corev1.ResourceQuota, usage corev1.ResourceList) corev1.ResourceName {
	for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
		used := quota.Status.Used[name].DeepCopy()
		more := usage[name]
		counted := more.Sign() > 0 && used.Cmp(more) >= 0
		used.Add(more)
		if counted && used.Cmp(quota.Status.Hard[name]) > 0 {
			return name
		}
	}
	return ""
}
