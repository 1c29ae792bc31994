// Package coscheduling runs kube-scheduler with gang scheduling.
//
// It is the adapter between the scheduler and Lockstep's rules: pods, groups and cluster events go in, and
// attempts, binds, evictions and writes come out.
package coscheduling

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/kubernetes/cmd/kube-scheduler/app" //nolint:depguard // Its Option is part of this package's API.

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/command"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/host"
)

// NewCommand returns the scheduler's command line, which is kube-scheduler's. Further plugins can
// be built in with [app.WithPlugin].
func NewCommand(plugins ...app.Option) *cobra.Command {
	return command.New(func(ctx context.Context, s *host.Scheduler) command.Engine { return newEngine(ctx, s) }, plugins)
}
