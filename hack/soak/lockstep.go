package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/lockstep-scheduler/lockstep/hack/soak/history"
	"github.com/lockstep-scheduler/lockstep/hack/soak/observer"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster"
)

// lockstep is two schedulers and two controllers, with leader election.
type lockstep struct {
	cluster     *testcluster.Cluster
	observer    *observer.Observer
	report      *report
	replicas    []*replica
	supervisors sync.WaitGroup
}

// start returns once both programs have a leader. The processes run until ctx ends.
func (l *lockstep) start(ctx context.Context) error {
	config, err := l.cluster.WriteSchedulerConfig(testcluster.SchedulerOptions{Configure: shortenTimes})
	if err != nil {
		return err
	}
	for i, name := range []string{"scheduler 1", "scheduler 2", "controller 1", "controller 2"} {
		r := &replica{name: name, isController: i >= 2, report: l.report}
		if r.proxy, err = l.cluster.StartProxy(); err != nil {
			return err
		}
		r.launch = func() (*testcluster.Component, error) {
			if r.isController {
				return l.cluster.StartController("--kubeconfig="+r.proxy.Kubeconfig, "--scheduler-config="+config, "--leader-elect=true", "-v=2")
			}
			return l.cluster.StartScheduler(testcluster.SchedulerOptions{
				LeaderElect: true, Kubeconfig: r.proxy.Kubeconfig, Configure: shortenTimes, Flags: []string{"-v=2", testcluster.ProfilingFlag},
			})
		}
		r.current.Store(&incarnation{})
		r.proxy.Intercept(func(_ context.Context, request testcluster.Request) *apierrors.StatusError {
			l.noteRequest(r, request)
			return nil
		})
		l.replicas = append(l.replicas, r)
		l.supervisors.Go(func() {
			defer r.proxy.Close()
			r.supervise(ctx)
		})
	}
	err = l.awaitLeaders(ctx)
	l.supervisors.Go(func() { l.takePulse(ctx) })
	return err
}

// shortenTimes leaves time for changes of leader, and lets the rules act that take minutes or hours by default.
func shortenTimes(config *schedulerv1.KubeSchedulerConfiguration) {
	const arguments = `{"maxHoldSeconds": %.0f, "reserveAfterSeconds": %.0f, "repairSeconds": %.0f}`
	config.Profiles[0].PluginConfig[0].Args.Raw = fmt.Appendf(nil, arguments,
		observer.MaxHold.Seconds(), observer.ReserveAfter.Seconds(), observer.Repair.Seconds())
	config.LeaderElection.LeaseDuration.Duration = 10 * time.Second
	config.LeaderElection.RenewDeadline.Duration = 8 * time.Second
	config.LeaderElection.RetryPeriod.Duration = time.Second
}

func (l *lockstep) noteRequest(r *replica, request testcluster.Request) {
	switch {
	case request.Resource == "leases" && request.Verb == "update":
		r.current.Load().renewed.Store(time.Now().Unix())
	case request.Resource == "pods" && request.Verb == "delete":
		l.observer.NoteDeletion(observer.Deletion{At: time.Now(), Namespace: request.Namespace, Pod: request.Name, ByController: r.isController})
	}
}

// leader returns nil while no scheduler, or no controller, holds its Lease.
func (l *lockstep) leader(isController bool) *replica {
	if i := slices.IndexFunc(l.replicas, func(r *replica) bool { return r.isController == isController && r.current.Load().leads() }); i >= 0 {
		return l.replicas[i]
	}
	return nil
}

func (l *lockstep) awaitLeaders(ctx context.Context) error {
	return testcluster.Eventually(ctx, func() error {
		if l.leader(false) == nil || l.leader(true) == nil {
			return errors.New("no scheduler or no controller holds its Lease")
		}
		return nil
	})
}

const pulseInterval = 3 * time.Second

// takePulse keeps asking how far the scheduler is behind, so that a busy machine does not pass for a broken promise.
// It asks with a pod that is last in the order and fits no node, and so changes nothing for the others.
func (l *lockstep) takePulse(ctx context.Context) {
	for i := 0; ctx.Err() == nil; i++ {
		pod := testcluster.Pod(metav1.NamespaceDefault, fmt.Sprint("pulse", i), 0)
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "none"}
		pod.Spec.PriorityClassName = history.LowestPriority
		start := time.Now()
		// If the pod is never tried, the wait for it is one long outage.
		_ = testcluster.Eventually(ctx, func() error {
			err := l.cluster.Get(ctx, client.ObjectKeyFromObject(pod), pod)
			if apierrors.IsNotFound(err) {
				err = l.cluster.Create(ctx, pod)
			}
			if err != nil || len(pod.Status.Conditions) == 0 {
				return errors.New("the pod has not been tried")
			}
			return l.cluster.Delete(ctx, pod)
		})
		if time.Since(start) > pulseInterval {
			l.observer.Outages.Note(start, time.Now())
		}
		testcluster.Sleep(ctx, pulseInterval)
	}
}
