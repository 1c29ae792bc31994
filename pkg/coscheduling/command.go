// Package coscheduling runs kube-scheduler with gang scheduling.
//
// It is the adapter between the scheduler and Lockstep's rules: the scheduler's events and hooks go
// in, and turns, binds, evictions and writes come out.
package coscheduling

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/cli/globalflag"
	"k8s.io/component-base/compatibility"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/component-base/version/verflag"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"

	"github.com/lockstep-scheduler/lockstep/internal/version"
)

// drainLimit bounds the work after SIGTERM. It is below a pod's default grace period.
const drainLimit = 25 * time.Second

// NewCommand returns the scheduler's command line, which is kube-scheduler's. Further plugins can
// be built in with [app.WithPlugin].
func NewCommand(plugins ...app.Option) *cobra.Command {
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
			return run(cmd.Context(), opts, plugins)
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

// run keeps the scheduler and its Lease alive after a signal, until released gangs have bound.
func run(parent context.Context, opts *options.Options, plugins []app.Option) error {
	signalled, stopSignals := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	defer stopSignals()
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	defer cancel()
	klog.FromContext(ctx).Info("Starting Lockstep", "version", version.Get())

	stopSetup := context.AfterFunc(signalled, cancel)
	config, sched, e, err := setup(ctx, opts, plugins)
	if !stopSetup() {
		return nil
	}
	if err != nil {
		return err
	}
	legacyregistry.RawMustRegister(e.metrics.collectors()...)
	context.AfterFunc(signalled, func() {
		// A second signal ends the process at once.
		stopSignals()
		e.drain(drainLimit)
		cancel()
	})
	if err := app.Run(ctx, config, sched); ctx.Err() == nil {
		return err
	}
	return nil
}
