// Command controller keeps the status of PodGroups and GangGroups true, and applies memberLossPolicy.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/lockstep-scheduler/lockstep/internal/process/lease"
	"github.com/lockstep-scheduler/lockstep/internal/process/readiness"
	"github.com/lockstep-scheduler/lockstep/internal/process/version"
	"github.com/lockstep-scheduler/lockstep/pkg/podgroup"
)

const (
	program = "lockstep-controller"
	// At this rate, the status of 1,000 gangs is written in three seconds.
	clientQPS   = 250
	clientBurst = 250
	// namespaceFile exists in a pod.
	namespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
)

// controller-runtime adds --kubeconfig.
var (
	leaderElect     = flag.Bool("leader-elect", true, "Work only while holding the Lease "+program+": in the pod's namespace, or outside a pod in that of the scheduler's Lease.")
	metricsAddress  = flag.String("metrics-bind-address", ":8080", "Address of /metrics; 0 turns it off.")
	probeAddress    = flag.String("health-probe-bind-address", ":8081", "Address of /healthz and /readyz; 0 turns them off.")
	schedulerConfig = flag.String("scheduler-config", "", "The scheduler's configuration file, for its scheduler names and the plugin's arguments. Without it: lockstep, and the built-in defaults.")
	printVersion    = flag.Bool("version", false, "Print the version and exit.")
)

func main() {
	klog.InitFlags(nil)
	flag.Parse()
	if *printVersion {
		fmt.Println(program, version.Get())
		return
	}
	log.SetLogger(klog.Background())
	if err := run(signals.SetupSignalHandler()); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", program, err)
		klog.FlushAndExit(klog.ExitFlushTimeout, 1)
	}
	klog.Flush()
}

func run(ctx context.Context) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: a flag's value follows an equals sign", flag.Arg(0))
	}
	options, err := loadOptions(*schedulerConfig)
	if err != nil {
		return err
	}
	options.LeaderElect = *leaderElect
	restConfig, err := config.GetConfig()
	if err != nil {
		return fmt.Errorf("load the kubeconfig: %w", err)
	}
	restConfig.QPS = clientQPS
	restConfig.Burst = clientBurst
	// An API server compresses each event of a watch by itself, which slows down the binds that cause them.
	restConfig.DisableCompression = true
	restConfig.UserAgent = program + "/" + version.Get()

	options.Namespace = ownNamespace(options.LeaseNamespace)
	leaseName := types.NamespacedName{Namespace: options.Namespace, Name: program}
	mgr, err := manager.New(restConfig, manager.Options{
		LeaderElection:                *leaderElect,
		LeaderElectionID:              leaseName.Name,
		LeaderElectionNamespace:       leaseName.Namespace,
		LeaderElectionReleaseOnCancel: true,
		Metrics:                       metricsserver.Options{BindAddress: *metricsAddress},
		HealthProbeBindAddress:        *probeAddress,
	})
	if err != nil {
		return fmt.Errorf("create the manager: %w", err)
	}
	if err := errors.Join(addProbes(mgr, leaseName), podgroup.Setup(ctx, mgr, options.Options)); err != nil {
		return err
	}
	if *leaderElect {
		kube, err := kubernetes.NewForConfig(restConfig)
		if err != nil {
			return fmt.Errorf("create the client for the Lease: %w", err)
		}
		lease.Adopt(ctx, kube, leaseName)
	}
	klog.Background().Info("Starting", "version", version.Get(), "schedulerNames", options.SchedulerNames)
	return mgr.Start(ctx)
}

// addProbes keeps liveness apart from the API server, whose troubles a restart would not mend.
func addProbes(mgr manager.Manager, leaseName types.NamespacedName) error {
	contested := &leaseName
	if !*leaderElect {
		contested = nil
	}
	check, err := readiness.New(mgr.GetConfig(), contested)
	if err != nil {
		return err
	}
	return errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("api-server", func(request *http.Request) error { return check.Ready(request.Context()) }),
	)
}

// ownNamespace is the pod's, if this runs in one.
func ownNamespace(outsidePod string) string {
	if namespace, err := os.ReadFile(namespaceFile); err == nil {
		return string(namespace)
	}
	return outsidePod
}
