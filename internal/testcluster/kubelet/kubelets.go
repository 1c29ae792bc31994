// Package kubelet stands in for the kubelet of every node of a test cluster. No container runs: a pod's annotations say what its
// containers would do, and the methods of Kubelets what happens to a node. Phases, reasons, conditions and container statuses
// are a real kubelet's, which package kubeletcases checks.
//
// By default it is cheap. A bound pod runs after one write, and a deleted one goes after two.
// A pod that something else has given the phase Succeeded or Failed is left as it is.
package kubelet

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

const workers = 4

// Options says what the kubelets do besides running pods.
type Options struct {
	// Heartbeats makes each kubelet renew its node's Lease and keep the Ready condition, as the node-lifecycle controller expects.
	Heartbeats bool
}

// Kubelets are the kubelets of all nodes. Each is up until it is told otherwise, also that of a node that does not exist yet.
// The methods that take a node's name act at once, and the API shows the result a little later.
type Kubelets struct {
	api       *apiServer
	options   Options
	audit     audit
	podQueue  queue
	nodeQueue queue
	stop      func()

	mu     sync.Mutex
	byName map[string]*kubelet
}

// Run starts the kubelets. They run until Stop.
func Run(ctx context.Context, kube kubernetes.Interface, options Options) (*Kubelets, error) {
	factory := informers.NewSharedInformerFactory(kube, 0)
	api, err := newAPIServer(kube, factory)
	if err != nil {
		return nil, err
	}
	ks := &Kubelets{api: api, options: options, podQueue: newQueue(), nodeQueue: newQueue(), byName: map[string]*kubelet{}}
	if err := errors.Join(ks.watch(), ks.audit.watchClaims(factory.Resource().V1().ResourceClaims().Informer())); err != nil {
		return nil, err
	}

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	factory.Start(ctx.Done())
	var running sync.WaitGroup
	for range workers {
		running.Go(func() { ks.podQueue.work(ctx, ks.syncPod) })
		running.Go(func() { ks.nodeQueue.work(ctx, ks.syncNode) })
	}
	ks.stop = func() {
		cancel()
		ks.podQueue.ShutDown()
		ks.nodeQueue.ShutDown()
		running.Wait()
		factory.Shutdown()
	}
	return ks, nil
}

// Stop ends all kubelets for good.
func (ks *Kubelets) Stop() { ks.stop() }

// Check reports if a node has ever been given more GPUs than it has, or two claims the same device,
// or if the API server has found a status invalid, which no retry would mend.
func (ks *Kubelets) Check() error { return ks.audit.check() }

// Kill makes a node's kubelet write nothing more. Its pods stay as they are, and deleted ones stay Terminating.
func (ks *Kubelets) Kill(node string) {
	ks.change(node, func(k *kubelet) { k.state = down })
}

// Start brings a node's kubelet back after Kill or ShutDown. The containers of a killed one have run on meanwhile.
func (ks *Kubelets) Start(node string) {
	ks.change(node, func(k *kubelet) { k.state = up })
}

// ShutDown begins a graceful node shutdown, unless the kubelet is dead. The node is not ready and refuses new pods.
// Each pod gets SIGTERM and its own grace period, ends by its exit code and is not deleted. After the last, the node is as after Kill.
func (ks *Kubelets) ShutDown(node string) {
	ks.change(node, func(k *kubelet) {
		if k.state != up {
			return
		}
		k.state = shuttingDown
		k.reportsReadiness = true
		for _, run := range k.runs {
			run.stop(nodeShutdown, time.Now())
		}
	})
}

// SetHealthyDevices says how many of a node's GPUs work. Admission goes by that at once, and the Node's allocatable a second later.
// Pods that run are not affected.
func (ks *Kubelets) SetHealthyDevices(node string, n int64) {
	ks.change(node, func(k *kubelet) {
		k.healthyDevices = &n
		k.publishDevicesAt = time.Now().Add(deviceLag)
	})
}

// RemoveImage makes an image one that a node lacks and cannot pull. Containers that run are not affected.
func (ks *Kubelets) RemoveImage(node, image string) {
	ks.change(node, func(k *kubelet) { k.absentImages.Insert(image) })
}

// AddImage undoes RemoveImage.
func (ks *Kubelets) AddImage(node, image string) {
	ks.change(node, func(k *kubelet) { k.absentImages.Delete(image) })
}

// change edits a node's kubelet, and has it look at its node and its pods again.
func (ks *Kubelets) change(node string, edit func(*kubelet)) {
	k := ks.lock(node)
	defer k.mu.Unlock()
	edit(k)
	ks.nodeQueue.Add(cache.ObjectName{Name: node})
	for _, pod := range ks.api.podsOn(node) {
		ks.podQueue.Add(cache.MetaObjectToName(pod))
	}
}

// lock returns a node's kubelet, which the caller has to unlock.
func (ks *Kubelets) lock(node string) *kubelet {
	ks.mu.Lock()
	k := ks.byName[node]
	if k == nil {
		k = &kubelet{
			apiServer: ks.api, name: node, runs: map[types.UID]*podRun{}, absentImages: sets.New[string](), reportsReadiness: ks.options.Heartbeats,
		}
		ks.byName[node] = k
	}
	ks.mu.Unlock()
	k.mu.Lock()
	return k
}

func (ks *Kubelets) watch() error {
	podChanged := func(pod any) { ks.podQueue.Add(cache.MetaObjectToName(pod.(*corev1.Pod))) }
	if _, err := ks.api.pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    podChanged,
		UpdateFunc: func(_, pod any) { podChanged(pod) },
		DeleteFunc: ks.forgetPod,
	}); err != nil {
		return fmt.Errorf("watch pods: %w", err)
	}
	nodeChanged := func(node any) { ks.nodeQueue.Add(cache.MetaObjectToName(node.(*corev1.Node))) }
	if _, err := ks.api.nodes.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    nodeChanged,
		UpdateFunc: func(_, node any) { nodeChanged(node) },
	}); err != nil {
		return fmt.Errorf("watch nodes: %w", err)
	}
	return nil
}

func (ks *Kubelets) forgetPod(item any) {
	if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = missed.Obj
	}
	if pod := item.(*corev1.Pod); pod.Spec.NodeName != "" {
		k := ks.lock(pod.Spec.NodeName)
		defer k.mu.Unlock()
		delete(k.runs, pod.UID)
		ks.resumeShutdown(k)
	}
}

// resumeShutdown has a kubelet that is shutting down see whether its last pod has ended.
func (ks *Kubelets) resumeShutdown(k *kubelet) {
	if k.state == shuttingDown {
		ks.nodeQueue.Add(cache.ObjectName{Name: k.name})
	}
}

func (ks *Kubelets) syncPod(ctx context.Context, name cache.ObjectName, clock *clock) error {
	pod := ks.api.pod(name)
	if pod == nil || pod.Spec.NodeName == "" {
		return nil
	}
	k := ks.lock(pod.Spec.NodeName)
	defer k.mu.Unlock()
	// The pod may have changed or gone during the wait for the lock.
	if ks.api.pod(name) != pod {
		return nil
	}
	// The audit comes before a refusal can hide the fault. The nodes' watch may lag behind the pods', so an unknown node proves nothing.
	if node := ks.api.node(k.name); node != nil && pod.Status.Phase == corev1.PodPending {
		ks.audit.checkNode(node, ks.api.podsOn(k.name))
	}
	ks.resumeShutdown(k)
	err := k.syncPod(ctx, pod, clock)
	if apierrors.IsInvalid(err) {
		ks.audit.note(fmt.Errorf("the stand-in for the kubelets wrote an invalid status: %w", err))
	}
	return err
}

func (ks *Kubelets) syncNode(ctx context.Context, name cache.ObjectName, clock *clock) error {
	k := ks.lock(name.Name)
	defer k.mu.Unlock()
	node := ks.api.node(name.Name)
	if node == nil {
		return nil
	}
	if ks.options.Heartbeats {
		if err := k.renewLease(ctx, node, clock); err != nil {
			return err
		}
	}
	return k.syncNode(ctx, node, clock)
}
