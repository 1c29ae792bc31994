//go:build ignore

// Package example adds the controller to a manager of its own.
package example

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	configv1 "github.com/lockstep-scheduler/lockstep/apis/config/v1"
	"github.com/lockstep-scheduler/lockstep/pkg/podgroup"
)

func addController(ctx context.Context, mgr manager.Manager) error {
	args, err := configv1.ParseArgs([]byte("mode: NonStrict"))
	if err != nil {
		return err
	}
	return podgroup.Setup(ctx, mgr, podgroup.Options{SchedulerNames: []string{"lockstep"}, Args: args, LeaderElect: true})
}
