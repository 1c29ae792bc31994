package cluster

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
)

// pageSize bounds the objects that are in memory untrimmed.
const pageSize = 2000

// feed is the objects of one resource that match some selectors, each trimmed to what is shown of it.
type feed struct {
	resource string
	client   cache.Getter
	// namespace is empty for all, and for a resource that has none.
	namespace      string
	labels, fields string
	// example is an empty object of the kind.
	example runtime.Object
	// trim returns what to keep of an object, which has to be a [metav1.ObjectMetaAccessor].
	trim cache.TransformFunc
	// forNodes is set if only the map of the nodes needs the feed.
	forNodes bool
	store    cache.Store
}

// kept is how a store holds a T. An informer reads the key and the version from meta.
type kept[T any] struct {
	meta metav1.ObjectMeta
	// value is nil for an object of which nothing is shown.
	value *T
}

func (k *kept[T]) GetObjectMeta() metav1.Object { return &k.meta }

// object is a pointer to an API object of type O.
type object[O any] interface {
	*O
	runtime.Object
	metav1.Object
}

// newFeed returns a feed that keeps what trim returns of each object.
func newFeed[O, T any, P object[O]](client cache.Getter, resource string, trim func(P) *T) *feed {
	return &feed{
		resource: resource,
		client:   client,
		example:  P(new(O)),
		store:    cache.NewStore(cache.MetaNamespaceKeyFunc),
		trim: func(obj any) (any, error) {
			whole, isWhole := obj.(P)
			if !isWhole {
				// An informer passes in what has been trimmed before.
				return obj, nil
			}
			identity := metav1.ObjectMeta{Namespace: whole.GetNamespace(), Name: whole.GetName(), ResourceVersion: whole.GetResourceVersion()}
			return &kept[T]{meta: identity, value: trim(whole)}, nil
		},
	}
}

// withoutBulk keeps all of an object but for the bulkiest of its metadata.
func withoutBulk[O any, P object[O]](obj P) *O {
	obj.SetManagedFields(nil)
	obj.SetAnnotations(nil)
	return obj
}

// valuesOf returns what f has kept. f is nil if the resource is not read.
func valuesOf[T any](f *feed) (values []*T) {
	if f == nil {
		return nil
	}
	for _, obj := range f.store.List() {
		if value := obj.(*kept[T]).value; value != nil {
			values = append(values, value)
		}
	}
	return values
}

func (f *feed) listWatch() *cache.ListWatch {
	return cache.NewFilteredListWatchFromClient(f.client, f.resource, f.namespace, func(options *metav1.ListOptions) {
		options.LabelSelector = f.labels
		options.FieldSelector = f.fields
	})
}

// probe fails if the caller cannot list the resource in a namespace. It matches no object, and so costs the API server little.
func (f *feed) probe(ctx context.Context, namespace string) error {
	options := &metav1.ListOptions{FieldSelector: "metadata.name=-", ResourceVersion: "0"}
	return f.client.Get().Namespace(namespace).Resource(f.resource).VersionedParams(options, metav1.ParameterCodec).Do(ctx).Error()
}

// list fills the store once.
func (f *feed) list(ctx context.Context) error {
	pages := pager.New(f.listWatch().ListWithContext)
	pages.PageSize = pageSize
	pages.PageBufferSize = 1
	err := pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(obj runtime.Object) error {
		// Neither fails on an object that the API server has sent.
		trimmed, _ := f.trim(obj)
		return f.store.Add(trimmed)
	})
	if err != nil {
		return fmt.Errorf("list %s: %w", f.resource, err)
	}
	return nil
}
