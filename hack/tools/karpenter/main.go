// Command karpenter runs Karpenter's controllers with its kwok provider, which makes Node objects and no machines. It listens on no port.
// The provider's own program serves metrics and a health check on every interface, and has no flag against that.
package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-logr/zapr"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	kwok "sigs.k8s.io/karpenter/kwok/cloudprovider"
	karpenterv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/operator/logging"
	"sigs.k8s.io/karpenter/pkg/operator/options"
)

func main() {
	ctx := injection.WithOptionsOrDie(context.Background(), options.Injectables...)
	logger := zapr.NewLogger(logging.NewLogger(ctx, "controller"))
	log.SetLogger(logger)
	klog.Fatal(run(log.IntoContext(ctx, logger)))
}

func run(ctx context.Context) error {
	restConfig, err := config.GetConfig()
	if err != nil {
		return fmt.Errorf("load $KUBECONFIG: %w", err)
	}
	mgr, err := manager.New(restConfig, manager.Options{
		Metrics:     metricsserver.Options{BindAddress: "0"},
		BaseContext: func() context.Context { return ctx },
	})
	if err != nil {
		return fmt.Errorf("create the manager: %w", err)
	}
	if err := addIndexes(ctx, mgr.GetFieldIndexer()); err != nil {
		return fmt.Errorf("index the cache: %w", err)
	}
	instanceTypes, err := kwok.ConstructInstanceTypes(ctx)
	if err != nil {
		return fmt.Errorf("read the instance types: %w", err)
	}
	kube := mgr.GetClient()
	provider := kwok.NewCloudProvider(ctx, kube, instanceTypes)
	recorder := events.NewRecorder(mgr.GetEventRecorderFor("karpenter")) //nolint:staticcheck // Karpenter takes no other recorder.
	cluster := state.NewCluster(clock.RealClock{}, kube, provider)
	for _, c := range controllers.NewControllers(ctx, mgr, clock.RealClock{}, kube, recorder, provider, provider, cluster, nodeoverlay.NewInstanceTypeStore()) {
		if err := c.Register(ctx, mgr); err != nil {
			return fmt.Errorf("register a controller: %w", err)
		}
	}
	return mgr.Start(ctx)
}

// addIndexes adds those by which the controllers list objects.
func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	err := errors.Join(
		index(ctx, indexer, "spec.nodeName", func(pod *corev1.Pod) string { return pod.Spec.NodeName }),
		index(ctx, indexer, "spec.nodeName", func(attachment *storagev1.VolumeAttachment) string { return attachment.Spec.NodeName }),
		index(ctx, indexer, "spec.providerID", func(node *corev1.Node) string { return node.Spec.ProviderID }),
		index(ctx, indexer, "status.providerID", func(claim *karpenterv1.NodeClaim) string { return claim.Status.ProviderID }),
	)
	for field, of := range map[string]func(*karpenterv1.NodeClassReference) string{
		"group": func(class *karpenterv1.NodeClassReference) string { return class.Group },
		"kind":  func(class *karpenterv1.NodeClassReference) string { return class.Kind },
		"name":  func(class *karpenterv1.NodeClassReference) string { return class.Name },
	} {
		err = errors.Join(err,
			index(ctx, indexer, "spec.nodeClassRef."+field, func(claim *karpenterv1.NodeClaim) string { return of(claim.Spec.NodeClassRef) }),
			index(ctx, indexer, "spec.template.spec.nodeClassRef."+field, func(pool *karpenterv1.NodePool) string { return of(pool.Spec.Template.Spec.NodeClassRef) }),
		)
	}
	return err
}

func index[T any, P interface {
	*T
	client.Object
}](ctx context.Context, indexer client.FieldIndexer, field string, value func(P) string) error {
	return indexer.IndexField(ctx, P(new(T)), field, func(object client.Object) []string { return []string{value(object.(P))} })
}
