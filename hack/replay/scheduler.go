package main

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	appconfig "k8s.io/kubernetes/cmd/kube-scheduler/app/config"
	schedulerflags "k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/host"
)

// unusedHooks are never called, because the replay starts neither the informers nor the scheduler's loop.
type unusedHooks struct{ host.Hooks }

// NodeChanged is the exception. The replay tells its queue of the nodes itself.
func (unusedHooks) NodeChanged(string, *corev1.Node) {}

// newScheduler builds the scheduler that a configuration file describes, on a client that reaches no cluster.
// It also returns the name of the first profile.
func newScheduler(ctx context.Context, path string) (*host.Scheduler, string, error) {
	config, err := schedulerflags.LoadConfigFromFile(klog.FromContext(ctx), path)
	if err != nil {
		return nil, "", err
	}
	if err := validation.ValidateKubeSchedulerConfiguration(config); err != nil {
		return nil, "", err
	}
	if len(config.Extenders) > 0 {
		return nil, "", errors.New("a replay calls no extenders; use a copy of the file without them")
	}
	// With one worker, plugins see the nodes in the same order in every run.
	config.Parallelism = 1
	client := fake.NewSimpleClientset()
	s, err := host.New(ctx, &appconfig.Config{
		ComponentConfig: *config, Client: client, EventBroadcaster: events.NewEventBroadcasterAdapterWithContext(ctx, client),
	})
	if err != nil {
		return nil, "", err
	}
	if err := s.Attach(ctx, unusedHooks{}); err != nil {
		return nil, "", fmt.Errorf("collect the queueing hints: %w", err)
	}
	return s, config.Profiles[0].SchedulerName, nil
}
