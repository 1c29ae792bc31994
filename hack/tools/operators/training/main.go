// Command training runs the controllers of Kubeflow's training-operator, and listens on no port. The operator's own program
// serves its webhooks on every interface, and has no flag against that. They only validate.
package main

import (
	"errors"
	"flag"
	"fmt"

	kubeflowv1 "github.com/kubeflow/training-operator/pkg/apis/kubeflow.org/v1"
	"github.com/kubeflow/training-operator/pkg/config"
	controllers "github.com/kubeflow/training-operator/pkg/controller.v1"
	"github.com/kubeflow/training-operator/pkg/controller.v1/common"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	community "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
)

func main() {
	var kinds controllers.EnabledSchemes
	flag.Var(&kinds, "enable-scheme", "A kind to run the controller of")
	namespace := flag.String("namespace", "", "The namespace to watch")
	gangScheduler := flag.String("gang-scheduler-name", "", "The scheduler to write PodGroups for")
	flag.Parse()
	ctrl.SetLogger(klog.Background())
	klog.Fatal(run(kinds, *namespace, *gangScheduler))
}

func run(kinds controllers.EnabledSchemes, namespace, gangScheduler string) error {
	config.Config.PyTorchInitContainerImage = config.PyTorchInitContainerImageDefault
	config.Config.PyTorchInitContainerMaxTries = config.PyTorchInitContainerMaxTriesDefault
	config.Config.MPIKubectlDeliveryImage = config.MPIKubectlDeliveryImageDefault
	if err := errors.Join(kubeflowv1.AddToScheme(scheme.Scheme), community.AddToScheme(scheme.Scheme)); err != nil {
		return fmt.Errorf("register the kinds: %w", err)
	}
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Metrics: metrics.Options{BindAddress: "0"},
		Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
	})
	if err != nil {
		return fmt.Errorf("make the manager: %w", err)
	}
	gangs := common.GenNonGangSchedulerSetupFunc()
	if gangScheduler != "" {
		gangs = common.GenSchedulerPluginsSetupFunc(manager.GetClient(), gangScheduler)
	}
	for _, kind := range kinds {
		if err := controllers.SupportedSchemeReconciler[kind](manager, gangs, 1); err != nil {
			return fmt.Errorf("make the controller of %s: %w", kind, err)
		}
	}
	return manager.Start(ctrl.SetupSignalHandler())
}
