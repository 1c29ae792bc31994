package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// A probe is a gang that always fits: it needs no GPU, and has a node of its own that no fault touches.
const (
	probePool = "probes"
	// probeMark is in the name of every job that is not of the load.
	probeMark = "-probe"
	// largeProbe has more members than the scheduler has binds in flight.
	largeProbe, smallProbe = 80, 4
	// bindsBeforeSignal get through before the scheduler is signalled.
	bindsBeforeSignal = 5
)

func newProbeNode() *corev1.Node {
	node := newPoolNode(probePool, 0, 0)
	node.Status.Capacity[corev1.ResourcePods] = resource.MustParse("1000")
	node.Status.Allocatable = node.Status.Capacity
	return node
}

// nextProbe takes the namespaces in turn, so that the jobs of a scene are of different tenants.
func (f *faults) nextProbe() string {
	return f.nextProbeIn(openNamespaces[int(f.probes.Load())%len(openNamespaces)])
}

func (f *faults) nextProbeIn(namespace string) string {
	return fmt.Sprintf("%s%s%03d", namespace, probeMark, f.probes.Add(1))
}

func (f *faults) createProbe(ctx context.Context, name string, size int32) error {
	probe, _ := evenGang(name, size, 0)
	return f.createOn(ctx, probePool, probe)
}

// createOn creates a job whose pods can run in one pool only.
func (f *faults) createOn(ctx context.Context, pool string, j *job) error {
	for _, pod := range j.pods() {
		pod.Spec.NodeSelector = map[string]string{poolLabel: pool}
		pod.Spec.Tolerations = []corev1.Toleration{{Key: pool, Operator: corev1.TolerationOpExists}}
	}
	j.label()
	for _, object := range j.objects {
		// Just after a restart, the API server may refuse a request or two.
		if err := testcluster.Eventually(ctx, func() error { return client.IgnoreAlreadyExists(f.cluster.Create(ctx, object)) }); err != nil {
			return fmt.Errorf("create %s: %w", j.name, err)
		}
	}
	return nil
}

// awaitProbe returns when the probe was seen with size members bound, and removes it. If it never is, that is a finding of the given count.
func (f *faults) awaitProbe(ctx context.Context, name string, size int, otherwise count) (time.Time, error) {
	_, err := f.cluster.AwaitBound(ctx, namespaceOf(name), name, size)
	whole := time.Now()
	if err != nil && ctx.Err() == nil {
		f.report.add(finding{otherwise, name, err.Error()})
	}
	return whole, errors.Join(err, f.removeByName(ctx, name))
}

func (f *faults) timeNewGang(ctx context.Context, name string) (time.Time, error) {
	if err := f.createProbe(ctx, name, smallProbe); err != nil {
		return time.Time{}, err
	}
	return f.awaitProbe(ctx, name, smallProbe, leftWaiting)
}

// interruption is a scheduler that has been caught in the middle of binding a large probe.
type interruption struct {
	probe  string
	leader *incarnation
	// resume lets the leader's binds go on. Those of the other replica stay held until end.
	resume, end func()
}

func (f *faults) interrupt(ctx context.Context) (*interruption, error) {
	if err := f.ready(ctx); err != nil {
		return nil, err
	}
	probe := f.nextProbe()
	ended, end := context.WithCancel(ctx)
	resumed, resume := context.WithCancel(ctx)
	var binder atomic.Pointer[incarnation]
	var binds atomic.Int32
	for _, r := range f.schedulers {
		context.AfterFunc(ended, r.proxy.Intercept(func(request context.Context, info testcluster.Request) *apierrors.StatusError {
			if info.Subresource != "binding" || !strings.HasPrefix(info.Name, probe+"-") || binds.Add(1) <= bindsBeforeSignal {
				return nil
			}
			gate, process := ended, r.current.Load()
			if binder.CompareAndSwap(nil, process); binder.Load() == process {
				gate = resumed
			}
			select {
			case <-gate.Done():
			case <-request.Done():
			}
			return nil
		}))
	}
	err := f.createProbe(ctx, probe, largeProbe)
	if err == nil {
		err = testcluster.Eventually(ctx, func() error {
			if binder.Load() == nil {
				return fmt.Errorf("no scheduler binds %s", probe)
			}
			_, err := f.cluster.AwaitBound(ctx, namespaceOf(probe), probe, bindsBeforeSignal)
			return err
		})
	}
	return &interruption{probe, binder.Load(), resume, end}, err
}

func (f *faults) killScheduler(ctx context.Context) error {
	return f.handOver(ctx, "SIGKILL", func(caught *interruption) error {
		caught.leader.kill()
		return nil
	})
}

func (f *faults) terminateScheduler(ctx context.Context) error {
	return f.handOver(ctx, "SIGTERM", func(caught *interruption) error {
		caught.leader.doomed.Store(true)
		if err := caught.leader.Terminate(); err != nil {
			return err
		}
		// A scheduler that did not wait for its binds would be gone by then.
		sleep(ctx, 2*time.Second)
		caught.resume()
		if _, err := caught.leader.Wait(ctx); err != nil {
			return err
		}
		members, err := f.cluster.Members(ctx, namespaceOf(caught.probe), caught.probe)
		if err == nil {
			f.report.add(unfinished(caught.probe, members)...)
		}
		return err
	})
}

// unfinished takes the members of a released gang, as its scheduler left them.
func unfinished(name string, members []corev1.Pod) []finding {
	if bound := len(testcluster.Bound(members)); bound < len(members) {
		return []finding{{cutShort, name, fmt.Sprintf("the scheduler exited with %d of %d members bound", bound, len(members))}}
	}
	return nil
}

// handOver stops the leader in the middle of a gang and of a loan, and times its successor.
func (f *faults) handOver(ctx context.Context, signal string, stop func(*interruption) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	scene, err := f.stageLoan(ctx)
	if err != nil {
		return err
	}
	caught, err := f.interrupt(ctx)
	if err != nil {
		return err
	}
	if err := stop(caught); err != nil {
		return err
	}
	caught.end()
	if err := f.callIn(ctx, scene); err != nil {
		return err
	}
	fresh := f.nextProbe()
	whole, err := f.timeNewGang(ctx, fresh)
	if err != nil {
		return err
	}
	var lease coordinationv1.Lease
	if err := f.cluster.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "lockstep-scheduler"}, &lease); err != nil {
		return fmt.Errorf("read the Lease: %w", err)
	}
	f.report.takeover(fresh, signal, whole.Sub(lease.Spec.AcquireTime.Time))
	_, err = f.awaitProbe(ctx, caught.probe, largeProbe, partlyStarted)
	return errors.Join(err, f.awaitRepayment(ctx, scene))
}
