package main

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

const (
	lockstep = "lockstep"
	// lockstepChart keeps the rate limit of config/scheduler.yaml, which is the chart's.
	lockstepChart = "lockstep-chart"
	// blind binds pods to the nodes in turn and decides nothing: the floor for any scheduler.
	blind  = "blind"
	stock  = "stock"
	inTree = "in-tree"

	gangGate = "--feature-gates=GenericWorkload=true"
)

var allSubjects = []string{lockstep, lockstepChart, blind, stock, inTree}

func isLockstep(subject string) bool { return subject == lockstep || subject == lockstepChart }

func dialectOf(subject string) dialect {
	if subject == inTree {
		return kubernetesGroups
	}
	return lockstepGroups
}

func (d dialect) apiServerFlags() []string {
	if d == kubernetesGroups {
		return []string{gangGate, "--runtime-config=scheduling.k8s.io/v1beta1=true"}
	}
	return nil
}

// startSubject does not wait for the subject. The scheduler is the first of r.components.
func (r *run) startSubject(ctx context.Context) error {
	if r.subject == blind {
		return r.bindBlindly(ctx)
	}
	options := testcluster.SchedulerOptions{Stock: !isLockstep(r.subject), Flags: []string{testcluster.ProfilingFlag}}
	if r.subject == inTree {
		options.Flags = append(options.Flags, gangGate)
	}
	if r.subject != lockstepChart {
		options.Configure = func(config *schedulerv1.KubeSchedulerConfiguration) {
			config.ClientConnection.QPS = float32(*qps)
			config.ClientConnection.Burst = int32(*qps) //nolint:gosec // A rate, far below the maximum.
		}
	}
	scheduler, err := r.cluster.StartScheduler(options)
	if err != nil {
		return err
	}
	r.components = append(r.components, scheduler)
	if !isLockstep(r.subject) {
		return nil
	}
	controller, err := r.cluster.StartController()
	if err != nil {
		return err
	}
	r.components = append(r.components, controller)
	return nil
}

// bindBlindly does what no scheduler can do without: it lists the nodes and the pods, watches both, and binds.
func (r *run) bindBlindly(ctx context.Context) error {
	config := rest.CopyConfig(r.cluster.Config)
	config.DisableCompression = true
	kube, err := protobufClient(config, float32(*qps))
	if err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactory(kube, 0)
	nodes := factory.Core().V1().Nodes().Informer()
	pods := factory.Core().V1().Pods().Informer()
	factory.Start(ctx.Done())
	if synced := cache.WaitFor(ctx, "", nodes.HasSyncedChecker(), pods.HasSyncedChecker()); !synced {
		return context.Cause(ctx)
	}
	names := nodes.GetStore().ListKeys()
	var binds errgroup.Group
	binds.SetLimit(parallelWrites)
	next := 0
	bind := func(object any) {
		binding := &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: object.(*corev1.Pod).Name},
			Target:     corev1.ObjectReference{Kind: "Node", Name: names[next%len(names)]},
		}
		next++
		binds.Go(func() error {
			if err := kube.CoreV1().Pods(namespace).Bind(ctx, binding, metav1.CreateOptions{}); err != nil {
				r.fail(fmt.Errorf("bind %s: %w", binding.Name, err))
			}
			return nil
		})
	}
	if _, err := pods.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: bind}); err != nil {
		return fmt.Errorf("watch pods: %w", err)
	}
	return nil
}

// protobufClient has no rate limit if rate is negative.
func protobufClient(config *rest.Config, rate float32) (kubernetes.Interface, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.QPS = rate
	config.Burst = int(rate)
	return kubernetes.NewForConfig(config)
}
