package cluster

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"

	"github.com/lockstep-scheduler/lockstep/internal/inspect/view"
)

// maxGenerations bounds a chain of owners, which can be a circle.
const maxGenerations = 8

// Family finds an object of any kind in one namespace, and what that has made through its controllers.
type Family struct {
	namespace string
	mapper    meta.RESTMapper
	objects   dynamic.Interface
	metadata  metadata.Interface
	core      coreclient.CoreV1Interface
	// controllers has the controller of each object of the kinds that have been listed.
	controllers map[schema.GroupKind]map[types.UID]*metav1.OwnerReference
}

// NewFamily sends no request yet.
func NewFamily(kubectl genericclioptions.RESTClientGetter, namespace string) (*Family, error) {
	config, err := kubectl.ToRESTConfig()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	mapper, err := kubectl.ToRESTMapper()
	if err != nil {
		return nil, fmt.Errorf("use the kubeconfig: %w", err)
	}
	config.QPS = -1
	// The mapper has made a client from the same configuration, so these do not fail.
	return &Family{
		namespace: namespace, mapper: mapper, controllers: map[schema.GroupKind]map[types.UID]*metav1.OwnerReference{},
		objects: dynamic.NewForConfigOrDie(config), metadata: metadata.NewForConfigOrDie(config), core: coreclient.NewForConfigOrDie(config),
	}, nil
}

// Get takes a type as kubectl does, such as sts or jobs.batch.
func (f *Family) Get(ctx context.Context, kind, name string) (*unstructured.Unstructured, error) {
	withVersion, withoutVersion := schema.ParseResourceArg(kind)
	found, err := f.mapper.KindFor(withoutVersion.WithVersion(""))
	if err != nil && withVersion != nil {
		found, err = f.mapper.KindFor(*withVersion)
	}
	if err != nil {
		return nil, err
	}
	mapping, err := f.mapper.RESTMapping(found.GroupKind(), found.Version)
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		return nil, fmt.Errorf("a %s is no workload, group or pod", found.Kind)
	}
	return f.objects.Resource(mapping.Resource).Namespace(f.namespace).Get(ctx, name, metav1.GetOptions{})
}

// Pods returns the pods that descend from object, or object itself if it is a pod.
func (f *Family) Pods(ctx context.Context, object *unstructured.Unstructured) ([]*view.Pod, error) {
	pods := newFeed(f.core.RESTClient(), "pods", view.PodOf)
	pods.namespace = f.namespace
	if object.GroupVersionKind() == corev1.SchemeGroupVersion.WithKind("Pod") {
		pods.fields = "metadata.name=" + object.GetName()
	}
	if err := pods.list(ctx); err != nil {
		return nil, err
	}
	own := slices.DeleteFunc(valuesOf[view.Pod](pods), func(pod *view.Pod) bool {
		return pod.UID != object.GetUID() && !f.DescendsFrom(ctx, pod.Controller, object.GetUID())
	})
	slices.SortFunc(own, func(a, b *view.Pod) int { return b.Created.Compare(a.Created) })
	return own, nil
}

// DescendsFrom reports whether a controller, which may be nil, is the ancestor or was made by it. The chain ends at a kind that the caller cannot list.
func (f *Family) DescendsFrom(ctx context.Context, controller *metav1.OwnerReference, ancestor types.UID) bool {
	for range maxGenerations {
		if controller == nil || controller.UID == ancestor {
			return controller != nil
		}
		kind := schema.FromAPIVersionAndKind(controller.APIVersion, controller.Kind).GroupKind()
		if f.controllers[kind] == nil {
			f.controllers[kind] = f.controllersOf(ctx, kind)
		}
		controller = f.controllers[kind][controller.UID]
	}
	return false
}

func (f *Family) controllersOf(ctx context.Context, kind schema.GroupKind) map[types.UID]*metav1.OwnerReference {
	controllers := map[types.UID]*metav1.OwnerReference{}
	mapping, err := f.mapper.RESTMapping(kind)
	if err != nil {
		return controllers
	}
	list, err := f.metadata.Resource(mapping.Resource).Namespace(f.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return controllers
	}
	for i := range list.Items {
		controllers[list.Items[i].UID] = metav1.GetControllerOf(&list.Items[i])
	}
	return controllers
}

// Warnings returns the object's warning Events, the latest first, or none if the caller cannot list them.
func (f *Family) Warnings(ctx context.Context, object *unstructured.Unstructured) []corev1.Event {
	selector := "type=Warning,involvedObject.uid=" + string(object.GetUID())
	events, err := f.core.Events(f.namespace).List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err != nil {
		return nil
	}
	slices.SortFunc(events.Items, func(a, b corev1.Event) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	return events.Items
}
