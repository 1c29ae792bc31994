package kubelet

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

const byNode = "node"

// apiServer is the client and the caches that all kubelets share.
type apiServer struct {
	kube  kubernetes.Interface
	pods  cache.SharedIndexInformer
	nodes cache.SharedIndexInformer
}

func newAPIServer(kube kubernetes.Interface, factory informers.SharedInformerFactory) (*apiServer, error) {
	a := &apiServer{kube: kube, pods: factory.Core().V1().Pods().Informer(), nodes: factory.Core().V1().Nodes().Informer()}
	if err := a.pods.AddIndexers(cache.Indexers{byNode: func(pod any) ([]string, error) {
		return []string{pod.(*corev1.Pod).Spec.NodeName}, nil
	}}); err != nil {
		return nil, fmt.Errorf("index pods: %w", err)
	}
	return a, nil
}

// pod returns nil if the cache has none of that name.
func (a *apiServer) pod(name cache.ObjectName) *corev1.Pod {
	item, _, _ := a.pods.GetStore().GetByKey(name.String())
	pod, _ := item.(*corev1.Pod)
	return pod
}

// node returns nil if the cache has none of that name.
func (a *apiServer) node(name string) *corev1.Node {
	item, _, _ := a.nodes.GetStore().GetByKey(name)
	node, _ := item.(*corev1.Node)
	return node
}

func (a *apiServer) podsOn(node string) (pods []*corev1.Pod) {
	items, _ := a.pods.GetIndexer().ByIndex(byNode, node)
	for _, item := range items {
		pods = append(pods, item.(*corev1.Pod))
	}
	return pods
}
