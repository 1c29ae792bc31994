package testcluster

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	resourcehelper "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// SlowToStop is an annotation. A deleted pod keeps running, and keeps its room, for as long as it carries it.
const SlowToStop = "testcluster.lockstep-scheduler.io/slow-to-stop"

// ExitCode is an annotation with the code that a pod's containers exit with when the pod is deleted. With 0 the pod succeeds.
// Like a real kubelet, the stand-in leaves such a pod in its last phase for a while, so that its controller sees that.
const ExitCode = "testcluster.lockstep-scheduler.io/exit-code"

const (
	// cleanUpTime is how long a pod with an ExitCode stays after its end, which the API rounds down to a second.
	// The Job controller waits a second before it looks.
	cleanUpTime    = 2500 * time.Millisecond
	kubeletWorkers = 4
	byNode         = "node"
)

// kubelets stands in for the kubelet of every node. A bound pod runs at once, and a deleted one fails and goes.
// A pod whose command is `sleep SECONDS` succeeds after that time; any other runs for ever.
type kubelets struct {
	kube  kubernetes.Interface
	pods  cache.Indexer
	nodes corelisters.NodeLister
	queue workqueue.TypedRateLimitingInterface[cache.ObjectName]
	stop  func()

	mu         sync.Mutex
	overcommit error
}

func startKubelets(ctx context.Context, kube kubernetes.Interface) (*kubelets, error) {
	factory := informers.NewSharedInformerFactory(kube, 0)
	pods := factory.Core().V1().Pods().Informer()
	k := &kubelets{
		kube:  kube,
		pods:  pods.GetIndexer(),
		nodes: factory.Core().V1().Nodes().Lister(),
		queue: workqueue.NewTypedRateLimitingQueue(
			workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](10*time.Millisecond, time.Second)),
	}
	if err := pods.AddIndexers(cache.Indexers{byNode: func(pod any) ([]string, error) {
		return []string{pod.(*corev1.Pod).Spec.NodeName}, nil
	}}); err != nil {
		return nil, fmt.Errorf("index pods: %w", err)
	}
	enqueue := func(pod any) { k.queue.Add(cache.MetaObjectToName(pod.(*corev1.Pod))) }
	if _, err := pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    enqueue,
		UpdateFunc: func(_, pod any) { enqueue(pod) },
	}); err != nil {
		return nil, fmt.Errorf("watch pods: %w", err)
	}
	if err := auditDevices(factory.Resource().V1().ResourceClaims().Informer(), k.noteOvercommit); err != nil {
		return nil, err
	}

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	factory.Start(ctx.Done())
	var workers sync.WaitGroup
	for range kubeletWorkers {
		workers.Go(func() { k.work(ctx) })
	}
	k.stop = func() {
		cancel()
		k.queue.ShutDown()
		workers.Wait()
		factory.Shutdown()
	}
	return k, nil
}

func (k *kubelets) work(ctx context.Context) {
	for {
		name, closed := k.queue.Get()
		if closed {
			return
		}
		pod, err := corelisters.NewPodLister(k.pods).Pods(name.Namespace).Get(name.Name)
		if err == nil && pod.Spec.NodeName != "" {
			err = k.advance(ctx, pod)
		}
		if client.IgnoreNotFound(err) != nil {
			k.queue.AddRateLimited(name)
		} else {
			k.queue.Forget(name)
		}
		k.queue.Done(name)
	}
}

// advance takes a bound pod one step further. The write brings it back for the next.
func (k *kubelets) advance(ctx context.Context, pod *corev1.Pod) error {
	_, slow := pod.Annotations[SlowToStop]
	stopping := pod.DeletionTimestamp != nil && !slow
	switch {
	case stopping && terminal(pod):
		return k.remove(ctx, pod)
	case stopping:
		return k.kill(ctx, pod)
	case pod.Status.Phase == corev1.PodPending:
		k.audit(pod.Spec.NodeName)
		return k.report(ctx, pod, corev1.PodRunning)
	}
	end, ends := endOfSleep(pod)
	if !ends {
		return nil
	}
	if left := time.Until(end); left > 0 {
		k.queue.AddAfter(cache.MetaObjectToName(pod), left)
		return nil
	}
	return k.report(ctx, pod, corev1.PodSucceeded)
}

// kill ends a pod that is being deleted.
func (k *kubelets) kill(ctx context.Context, pod *corev1.Pod) error {
	code, err := strconv.ParseInt(pod.Annotations[ExitCode], 10, 32)
	if err != nil {
		return k.report(ctx, pod, corev1.PodFailed)
	}
	pod = pod.DeepCopy()
	pod.Status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		end := &corev1.ContainerStateTerminated{ExitCode: int32(code), FinishedAt: metav1.Now()}
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: container.Name, State: corev1.ContainerState{Terminated: end}})
	}
	if code == 0 {
		return k.report(ctx, pod, corev1.PodSucceeded)
	}
	return k.report(ctx, pod, corev1.PodFailed)
}

// remove lets a deleted pod go that has ended.
func (k *kubelets) remove(ctx context.Context, pod *corev1.Pod) error {
	if _, lingers := pod.Annotations[ExitCode]; lingers {
		for _, container := range pod.Status.ContainerStatuses {
			if end := container.State.Terminated; end != nil && time.Since(end.FinishedAt.Time) < cleanUpTime {
				k.queue.AddAfter(cache.MetaObjectToName(pod), cleanUpTime-time.Since(end.FinishedAt.Time))
				return nil
			}
		}
	}
	return k.kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
}

func terminal(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func endOfSleep(pod *corev1.Pod) (time.Time, bool) {
	command := pod.Spec.Containers[0].Command
	if pod.Status.Phase != corev1.PodRunning || pod.Status.StartTime == nil || len(command) != 2 || command[0] != "sleep" {
		return time.Time{}, false
	}
	duration, err := time.ParseDuration(command[1] + "s")
	return pod.Status.StartTime.Add(duration), err == nil
}

// report updates rather than patches, so that a phase that a test has set meanwhile is not overwritten.
func (k *kubelets) report(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase) error {
	pod = pod.DeepCopy()
	pod.Status.Phase = phase
	ready := corev1.ConditionFalse
	if phase == corev1.PodRunning {
		ready, pod.Status.StartTime = corev1.ConditionTrue, new(metav1.Now())
	}
	others := slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	pod.Status.Conditions = slices.Concat(others, []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.Now()}})
	_, err := k.kube.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

// audit remembers if a node has been given more GPUs than it has. Pods arrive on one watch, in order,
// so whatever the cache holds was once true.
func (k *kubelets) audit(nodeName string) {
	pods, err := k.pods.ByIndex(byNode, nodeName)
	if err != nil {
		return
	}
	// The node's watch may lag behind the pods', so a node that is unknown here proves nothing.
	node, err := k.nodes.Get(nodeName)
	if err != nil {
		return
	}
	var used int64
	for _, item := range pods {
		// GPUs that a DRA driver provides are audited by their claims.
		if pod := item.(*corev1.Pod); !terminal(pod) && pod.Status.ExtendedResourceClaimStatus == nil {
			request := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})[GPU]
			used += request.Value()
		}
	}
	if room := node.Status.Capacity[GPU]; used > room.Value() {
		k.noteOvercommit(fmt.Errorf("node %s was overcommitted: %d of %d GPUs", nodeName, used, room.Value()))
	}
}

func (k *kubelets) noteOvercommit(err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.overcommit = err
}

func (k *kubelets) check() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.overcommit
}
