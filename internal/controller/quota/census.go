package quota

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"

	"github.com/lockstep-scheduler/lockstep/internal/gang"
	"github.com/lockstep-scheduler/lockstep/internal/gang/source"
)

// census counts the pods of a namespace at one moment. The status of a quota and that of a Job each follow the pods
// at their own pace, so a decision from those two would be taken back a moment later.
type census struct {
	quotas []*corev1.ResourceQuota
	// listed counts all pods. The other fields leave out those that are being deleted.
	listed int
	// used is what the pods count for, and ofServices the part of that which no pod will give back by ending.
	used, ofServices amounts
	byController     map[types.UID]*podSet
	byGroup          map[string]*podSet
}

// podSet is some pods that have not ended.
type podSet struct {
	count int
	used  amounts
	// started is set if one has a node.
	started bool
	// sample is one of them.
	sample *corev1.Pod
}

func newCensus(quotas []*corev1.ResourceQuota) *census {
	return &census{quotas: quotas, byController: map[types.UID]*podSet{}, byGroup: map[string]*podSet{}}
}

func takeCensus(ctx context.Context, kube kubernetes.Interface, namespace string, quotas []*corev1.ResourceQuota) (*census, error) {
	c := newCensus(quotas)
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return kube.CoreV1().Pods(namespace).List(ctx, options)
	})
	err := pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(pod runtime.Object) error {
		c.add(pod.(*corev1.Pod))
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list the pods: %w", err)
	}
	return c, nil
}

func (c *census) add(pod *corev1.Pod) {
	c.listed++
	if pod.DeletionTimestamp != nil {
		return
	}
	used := demandOf(pod).against(c.quotas)
	c.used = c.used.plus(used)
	if gang.Ended(pod) {
		return
	}
	if pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
		c.ofServices = c.ofServices.plus(used)
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		addTo(c.byController, owner.UID, pod, used)
	}
	if group, isMember := source.GroupOf(pod); isMember {
		addTo(c.byGroup, group.Name, pod, used)
	}
}

func addTo[K comparable](sets map[K]*podSet, key K, pod *corev1.Pod, used amounts) {
	set := sets[key]
	if set == nil {
		set = &podSet{sample: pod}
		sets[key] = set
	}
	set.count++
	set.used = set.used.plus(used)
	set.started = set.started || pod.Spec.NodeName != ""
}
