package command

import (
	"context"
	"errors"
	"fmt"

	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	appconfig "k8s.io/kubernetes/cmd/kube-scheduler/app/config"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/apiwriter"
	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/host"
)

// parts is a scheduler that is ready to run.
type parts struct {
	config    *appconfig.CompletedConfig
	server    apiServer
	scheduler *host.Scheduler
	engine    Engine
}

// setup stands in for app.Setup, which leaves no moment at which to replace the pod informer.
func setup(ctx context.Context, opts *options.Options, newEngine func(context.Context, *host.Scheduler) Engine, plugins []app.Option) (*parts, error) {
	c, server, err := configure(ctx, opts)
	if err != nil {
		return nil, err
	}
	s, err := host.New(ctx, c, plugins...)
	if err != nil {
		return nil, err
	}
	if err := options.LogOrWriteConfig(klog.FromContext(ctx), opts.WriteConfigTo, &c.ComponentConfig, s.CompletedProfiles); err != nil {
		return nil, err
	}
	s.ToleratesDevices = server.toleratesDevices
	engine := newEngine(ctx, s)
	if err := errors.Join(s.Attach(ctx, engine), engine.Start(c.KubeConfig)); err != nil {
		return nil, err
	}
	return &parts{config: new(c.Complete()), server: server, scheduler: s, engine: engine}, nil
}

func configure(ctx context.Context, opts *options.Options) (c *appconfig.Config, server apiServer, err error) {
	// The default plugins depend on this.
	if err := setGates(ctx, "Turning off features that Lockstep provides itself", withoutGroupCycle(utilfeature.DefaultMutableFeatureGate)); err != nil {
		return nil, server, err
	}
	if opts.ComponentConfig, err = latest.Default(); err != nil {
		return nil, server, fmt.Errorf("default the configuration: %w", err)
	}
	if err := errors.Join(opts.Validate()...); err != nil {
		return nil, server, err
	}
	if c, err = opts.Config(ctx); err != nil {
		return nil, server, err
	}
	// An API server compresses each event of a watch by itself, which slows down the binds that cause them.
	c.KubeConfig.DisableCompression = true
	c.KubeConfig.Wrap(apiwriter.PaceRequests)
	if c.Client, err = kubernetes.NewForConfig(rest.AddUserAgent(rest.CopyConfig(c.KubeConfig), "scheduler")); err != nil {
		return nil, server, fmt.Errorf("make the client: %w", err)
	}
	if server, err = inspect(ctx, c.Client.Discovery().RESTClient()); err != nil {
		return nil, server, err
	}
	if err := setGates(ctx, "Following the API server's feature gates", changesFor(utilfeature.DefaultMutableFeatureGate, server)); err != nil {
		return nil, server, err
	}
	dropUnusableArguments(&c.ComponentConfig)
	return c, server, nil
}

func setGates(ctx context.Context, why string, changes gateValues) error {
	if len(changes) == 0 {
		return nil
	}
	klog.FromContext(ctx).Info(why, "featureGates", changes.byName())
	if err := utilfeature.DefaultMutableFeatureGate.SetFromMap(changes.byName()); err != nil {
		return fmt.Errorf("set feature gates: %w", err)
	}
	return nil
}

// dropUnusableArguments is for a configuration that was defaulted before the gates were known. A plugin refuses the arguments of a feature that is off.
func dropUnusableArguments(configuration *config.KubeSchedulerConfiguration) {
	if utilfeature.DefaultFeatureGate.Enabled(features.DRADeviceBindingConditions) {
		return
	}
	for _, profile := range configuration.Profiles {
		for _, plugin := range profile.PluginConfig {
			if args, ok := plugin.Args.(*config.DynamicResourcesArgs); ok {
				args.BindingTimeout = nil
			}
		}
	}
}
