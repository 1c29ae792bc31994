package command

import (
	"context"
	"errors"
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	appconfig "k8s.io/kubernetes/cmd/kube-scheduler/app/config"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"

	"github.com/lockstep-scheduler/lockstep/internal/scheduler/kube/host"
)

// setup stands in for app.Setup, which leaves no moment at which to replace the pod informer.
func setup(ctx context.Context, opts *options.Options, newEngine func(context.Context, *host.Scheduler) Engine, plugins []app.Option) (*appconfig.CompletedConfig, *host.Scheduler, Engine, error) {
	c, err := configure(ctx, opts)
	if err != nil {
		return nil, nil, nil, err
	}
	s, err := host.New(ctx, c, plugins...)
	if err != nil {
		return nil, nil, nil, err
	}
	if err := options.LogOrWriteConfig(klog.FromContext(ctx), opts.WriteConfigTo, &c.ComponentConfig, s.CompletedProfiles); err != nil {
		return nil, nil, nil, err
	}
	engine := newEngine(ctx, s)
	if err := errors.Join(s.Attach(ctx, engine), engine.Start(c.KubeConfig)); err != nil {
		return nil, nil, nil, err
	}
	return new(c.Complete()), s, engine, nil
}

func configure(ctx context.Context, opts *options.Options) (c *appconfig.Config, err error) {
	if opts.ComponentConfig, err = latest.Default(); err != nil {
		return nil, fmt.Errorf("default the configuration: %w", err)
	}
	if err := errors.Join(opts.Validate()...); err != nil {
		return nil, err
	}
	// With this gate, kube-scheduler's own cycle for groups would take the members of Kubernetes' PodGroups.
	if utilfeature.DefaultFeatureGate.Enabled(features.GenericWorkload) {
		klog.FromContext(ctx).Info("Turning off a feature that Lockstep provides itself", "featureGate", features.GenericWorkload)
		if err := utilfeature.DefaultMutableFeatureGate.SetFromMap(map[string]bool{string(features.GenericWorkload): false}); err != nil {
			return nil, err
		}
	}
	if c, err = opts.Config(ctx); err != nil {
		return nil, err
	}
	// An API server compresses each event of a watch by itself, which slows down the binds that cause them.
	c.KubeConfig.DisableCompression = true
	if c.Client, err = kubernetes.NewForConfig(rest.AddUserAgent(rest.CopyConfig(c.KubeConfig), "scheduler")); err != nil {
		return nil, fmt.Errorf("make the client: %w", err)
	}
	return c, adaptToServer(ctx, c.Client)
}

// adaptToServer turns off what an API server older than 1.37 does not serve. The scheduler would
// wait for ever for the informer to sync.
func adaptToServer(ctx context.Context, client kubernetes.Interface) error {
	if !utilfeature.DefaultFeatureGate.Enabled(features.DRADeviceTaintRules) {
		return nil
	}
	var served metav1.APIResourceList
	err := client.Discovery().RESTClient().Get().AbsPath("/apis", resourcev1.SchemeGroupVersion.String()).Do(ctx).Into(&served)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the API server does not serve %s: Lockstep needs Kubernetes 1.34 or later", resourcev1.SchemeGroupVersion)
	} else if err != nil {
		return fmt.Errorf("discover %s: %w", resourcev1.SchemeGroupVersion, err)
	}
	if slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == "devicetaintrules" }) {
		return nil
	}
	klog.FromContext(ctx).Info("Turning off a feature that the API server does not serve", "featureGate", features.DRADeviceTaintRules)
	return utilfeature.DefaultMutableFeatureGate.SetFromMap(map[string]bool{string(features.DRADeviceTaintRules): false})
}
