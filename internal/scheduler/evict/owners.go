package evict

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/lockstep-scheduler/lockstep/internal/workload"
)

// maxOwners ends a cycle of owners. The longest real chain is a Job, its JobSet and their TrainJob, or that under one more controller.
const maxOwners = 4

// owner is a workload above a pod.
type owner struct {
	metav1.OwnerReference
	// object is nil if the owner has not been read.
	object *unstructured.Unstructured
}

func referencesTo(owners []owner) []metav1.OwnerReference {
	references := make([]metav1.OwnerReference, len(owners))
	for i, o := range owners {
		references[i] = o.OwnerReference
	}
	return references
}

// WorkloadsOf returns the controllers of some pods of one namespace, the controllers of those, and so on, each once.
func (e *Evictor) WorkloadsOf(ctx context.Context, pods []*corev1.Pod) (workloads []metav1.OwnerReference) {
	owners := &ownerCache{evictor: e}
	for _, pod := range pods {
		for _, o := range owners.of(ctx, pod) {
			if !slices.ContainsFunc(workloads, func(known metav1.OwnerReference) bool { return known.UID == o.UID }) {
				workloads = append(workloads, o.OwnerReference)
			}
		}
	}
	return workloads
}

// ownerCache reads each owner once in an eviction. Evictions are rare, so the scheduler watches no workloads for them.
type ownerCache struct {
	evictor *Evictor
	// reads maps an ownerKey to the function that returns the object.
	reads sync.Map
}

// ownerKey has the namespace too, since a pod may give any UID for its owner.
type ownerKey struct {
	namespace string
	uid       types.UID
}

// of returns pod's controller, the controller of that, and so on.
func (c *ownerCache) of(ctx context.Context, pod *corev1.Pod) []owner {
	var owners []owner
	next := metav1.GetControllerOf(pod)
	for next != nil && isWorkload(next) && len(owners) < maxOwners {
		object := c.get(ctx, pod, *next)
		owners = append(owners, owner{OwnerReference: *next, object: object})
		if object == nil {
			break
		}
		next = metav1.GetControllerOf(object)
	}
	return owners
}

func isWorkload(owner *metav1.OwnerReference) bool {
	return owner.Kind != "Pod" && owner.Kind != "Node"
}

func (c *ownerCache) get(ctx context.Context, pod *corev1.Pod, reference metav1.OwnerReference) *unstructured.Unstructured {
	read := sync.OnceValue(func() (object *unstructured.Unstructured) {
		c.evictor.retry(ctx, shortBackoff, "read the pod's "+reference.Kind, pod, func() (err error) {
			object, err = c.evictor.getOwner(ctx, pod.Namespace, reference)
			return err
		})
		return object
	})
	first, _ := c.reads.LoadOrStore(ownerKey{pod.Namespace, reference.UID}, read)
	return first.(func() *unstructured.Unstructured)()
}

// getOwner returns nil for an owner that is gone, that the scheduler may not read, or whose kind is of no interest.
func (e *Evictor) getOwner(ctx context.Context, namespace string, reference metav1.OwnerReference) (object *unstructured.Unstructured, _ error) {
	_, isRead := workload.ResourceOf(reference)
	if !isRead || len(rest.IsValidPathSegmentName(reference.Name)) > 0 {
		return nil, nil //nolint:nilnil // There is nothing to read.
	}
	data, err := aimAt(e.client.Discovery().RESTClient().Get(), namespace, reference).Do(ctx).Raw()
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil, nil //nolint:nilnil // A retry would not help.
	} else if err != nil {
		return nil, err
	}
	found := &unstructured.Unstructured{}
	if err := found.UnmarshalJSON(data); err != nil {
		return nil, err
	}
	if found.GetUID() == reference.UID {
		object = found
	}
	return object, nil
}

// aimAt points a request at an owner. The scheduler's client asks for protobuf, which custom resources lack.
func aimAt(request *rest.Request, namespace string, reference metav1.OwnerReference) *rest.Request {
	resource, _ := workload.ResourceOf(reference)
	return request.AbsPath("apis", resource.Group, resource.Version).Namespace(namespace).Resource(resource.Resource).Name(reference.Name).
		SetHeader("Accept", runtime.ContentTypeJSON)
}

// rerunOwners has each owner of a marked pod run again, if it would otherwise end with that pod.
func (e *Evictor) rerunOwners(ctx context.Context, t *target) {
	for _, o := range t.owners {
		if t.state == marked && workload.RerunOf(t.Pod, o.object, time.Now()) != nil {
			e.retry(ctx, shortBackoff, "rerun the pod's "+o.Kind, t.Pod, func() error { return e.rerun(ctx, t.Pod, o.OwnerReference) })
		}
	}
}

// rerun reads the owner afresh, since its operator writes to it all the time.
func (e *Evictor) rerun(ctx context.Context, pod *corev1.Pod, reference metav1.OwnerReference) error {
	object, err := e.getOwner(ctx, pod.Namespace, reference)
	if err != nil {
		return err
	}
	patch := workload.RerunOf(pod, object, time.Now())
	if patch == nil {
		return nil
	}
	patch.Metadata.ResourceVersion = object.GetResourceVersion()
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	request := aimAt(e.client.Discovery().RESTClient().Patch(types.MergePatchType), pod.Namespace, reference)
	return request.SubResource(patch.Subresources()...).Body(data).Do(ctx).Error()
}
