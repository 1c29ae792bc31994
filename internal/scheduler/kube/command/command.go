// Package command is kube-scheduler's command line, start-up and shutdown, for a scheduler that runs with an engine.
package command

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/cli/globalflag"
	"k8s.io/component-base/compatibility"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/component-base/version/verflag"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"

	"github.com/lockstep-scheduler/lockstep/internal/process/lease"
	"github.com/lockstep-scheduler/lockstep/internal/process/version"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/host"
)

// Engine is what runs inside the scheduler.
type Engine interface {
	host.Hooks
	// Start is called once the configuration is known to be good, before the scheduler's informers start.
	Start(config *rest.Config) error
	// Shutdown is called on SIGTERM. The scheduler and its Lease stay alive until it returns.
	Shutdown()
}

// New returns kube-scheduler's command line, for a scheduler that runs with the engine that newEngine makes.
func New(newEngine func(context.Context, *host.Scheduler) Engine, plugins []app.Option) *cobra.Command {
	opts := options.NewOptions()
	cmd := &cobra.Command{
		Use:               "lockstep-scheduler",
		Long:              "lockstep-scheduler is kube-scheduler with gang scheduling: the pods of a PodGroup or GangGroup start together or not at all.",
		Args:              cobra.NoArgs,
		PersistentPreRunE: func(*cobra.Command, []string) error { return opts.ComponentGlobalsRegistry.Set() },
		RunE: func(cmd *cobra.Command, _ []string) error {
			if asked := cmd.Flag("version").Value.String(); asked == string(verflag.VersionTrue) || asked == string(verflag.VersionRaw) {
				_, err := fmt.Fprintln(cmd.OutOrStdout(), cmd.Name(), version.Get())
				return err
			}
			if err := logsapi.ValidateAndApply(opts.Logs, opts.ComponentGlobalsRegistry.FeatureGateFor(compatibility.DefaultKubeComponent)); err != nil {
				return fmt.Errorf("set up logging: %w", err)
			}
			return run(cmd.Context(), opts, newEngine, plugins)
		},
	}
	global := opts.Flags.FlagSet("global")
	verflag.AddFlags(global)
	globalflag.AddGlobalFlags(global, cmd.Name(), logs.SkipLoggingConfigurationFlags())
	for _, set := range opts.Flags.FlagSets {
		cmd.Flags().AddFlagSet(set)
	}
	cliflag.SetUsageAndHelpFunc(cmd, *opts.Flags, 0)
	return cmd
}

// run returns once the engine has shut down, after a signal, the end of parent or an upgrade of the API server.
func run(parent context.Context, opts *options.Options, newEngine func(context.Context, *host.Scheduler) Engine, plugins []app.Option) error {
	signalled, stopSignals := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	defer stopSignals()
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	defer cancel()
	klog.FromContext(ctx).Info("Starting Lockstep", "version", version.Get())

	stopSetup := context.AfterFunc(signalled, cancel)
	p, err := setup(ctx, opts, newEngine, plugins)
	interrupted := !stopSetup()
	if interrupted {
		return nil
	}
	if err != nil {
		return err
	}
	config := p.config
	if err := extendReadiness(config.Config); err != nil {
		return err
	}
	if name := p.scheduler.Lease; name != nil {
		lease.Adopt(signalled, config.Client, *name)
	}
	context.AfterFunc(signalled, func() {
		// A second signal ends the process at once.
		stopSignals()
		p.scheduler.Stop()
		p.engine.Shutdown()
		cancel()
	})
	go func() {
		if upgraded := awaitUpgrade(signalled, config.Client.Discovery().RESTClient(), p.server.version, upgradeInterval); upgraded {
			klog.FromContext(ctx).Info("The API server has been upgraded, so the scheduler stops, to start again with its feature gates")
			stopSignals()
		}
	}()
	err = app.Run(ctx, config, p.scheduler.Upstream())
	if ctx.Err() != nil {
		// kube-scheduler reports the end of its context as an error.
		return nil
	}
	return err
}
