// Package testcluster runs a real Kubernetes control plane on loopback, and Lockstep's real binaries against it.
// It serves the tests, the demo, the soak and the benchmark, so it reports errors and knows nothing of package testing.
// Package fixture builds on it.
//
// The programs come from the repository's bin directory, which `make tools build` fills.
package testcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	lockstepv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/lockstep/v1alpha1"
	schedulingv1alpha1 "github.com/lockstep-scheduler/lockstep/apis/scheduling/v1alpha1"
	"github.com/lockstep-scheduler/lockstep/internal/testcluster/kubelet"
)

// Options says what to start besides etcd and kube-apiserver.
type Options struct {
	// APIServerFlags follow the default flags, and so override them.
	APIServerFlags []string
	// ControllerManager starts kube-controller-manager, for Jobs, garbage collection and role aggregation.
	ControllerManager bool
	// Kubelets starts the stand-in that runs and stops bound pods. Without it they stay Pending.
	Kubelets bool
	// NodeLifecycle starts kube-controller-manager with its node-lifecycle controller. A node that is not ready, or whose kubelet
	// has been silent for 12 seconds, is then tainted, and its pods are evicted after their tolerationSeconds.
	NodeLifecycle bool
	// RealKubelets prepares the control plane for kubelets and pods in other network namespaces, with every controller.
	// The API server then listens on ServiceIP, which the caller must have. Package realnode sees to that.
	RealKubelets bool
	// SkipCRDs leaves config/crd uninstalled.
	SkipCRDs bool
	// AuditNamespace, unless empty, makes Check report any request that a ServiceAccount of this namespace is denied.
	AuditNamespace string
}

// Cluster is a running control plane. Its clients have every right, no cache and no rate limit.
type Cluster struct {
	// Client knows the built-in kinds, CRDs and Lockstep's kinds.
	client.Client
	Kube   kubernetes.Interface
	Config *rest.Config
	// Kubeconfig is the path of a file that holds Config.
	Kubeconfig string
	// Dir holds the logs, the credentials and etcd's data.
	Dir string
	// Kubelets is the stand-in for the kubelets, if Options asked for it.
	Kubelets *kubelet.Kubelets

	credentials credentials
	apiServer   *Process
	auditLog    string
	// auditForgiven is how many bytes of the audit log Check leaves out.
	auditForgiven atomic.Int64

	mu        sync.Mutex
	processes []*Process
}

// Start returns once the cluster is ready. It runs until Stop, or until this process ends; ctx bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	ctrllog.SetLogger(klog.Background())
	dir, err := os.MkdirTemp("", "lockstep-cluster-")
	if err != nil {
		return nil, fmt.Errorf("create the cluster's directory: %w", err)
	}
	c := &Cluster{Dir: dir}
	if err := c.start(ctx, options); err != nil {
		c.Stop(ctx.Err() == nil)
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, options Options) (err error) {
	if c.credentials, err = writeCredentials(c.Dir); err != nil {
		return err
	}
	auditFlags, err := c.audit(options.AuditNamespace)
	if err != nil {
		return err
	}
	if err := c.startControlPlane(ctx, options, auditFlags); err != nil {
		return err
	}
	if err := Eventually(ctx, func() error { return c.CreateNamespace(ctx, metav1.NamespaceDefault) }); err != nil {
		return err
	}
	if !options.SkipCRDs {
		if err := c.InstallCRDs(Path("config", "crd")); err != nil {
			return err
		}
	}
	if options.ControllerManager || options.NodeLifecycle || options.RealKubelets {
		if err := c.startControllerManager(ctx, options.nodeLifecycleFlags()); err != nil {
			return err
		}
	}
	if options.Kubelets {
		c.Kubelets, err = kubelet.Run(ctx, c.Kube, kubelet.Options{Heartbeats: options.NodeLifecycle})
	}
	return err
}

func (c *Cluster) connect(host string) (err error) {
	c.Config = &rest.Config{
		Host:            host,
		BearerToken:     c.credentials.token,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.credentials.cert},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
	if c.Kubeconfig, err = c.WriteKubeconfig(host, c.credentials.token); err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(
		clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, schedulingv1alpha1.AddToScheme, lockstepv1alpha1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return fmt.Errorf("register kinds: %w", err)
	}
	if c.Client, err = client.New(c.Config, client.Options{Scheme: scheme}); err != nil {
		return fmt.Errorf("connect to %s: %w", host, err)
	}
	if c.Kube, err = kubernetes.NewForConfig(c.Config); err != nil {
		return fmt.Errorf("connect to %s: %w", host, err)
	}
	return nil
}

// CreateNamespace makes sure that a namespace exists and admits pods, for which it needs a default ServiceAccount.
func (c *Cluster) CreateNamespace(ctx context.Context, name string) error {
	for _, object := range []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}},
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "default"}},
	} {
		if err := client.IgnoreAlreadyExists(c.Create(ctx, object)); err != nil {
			return fmt.Errorf("create namespace %s: %w", name, err)
		}
	}
	return nil
}

// Check reports what must never happen: an exit that nobody asked for, a panic, a data race, an overcommitted node
// or an audited request that was denied.
func (c *Cluster) Check() error {
	faults := []error{c.denial()}
	for _, process := range c.started() {
		faults = append(faults, process.Check())
	}
	if c.Kubelets != nil {
		faults = append(faults, c.Kubelets.Check())
	}
	return errors.Join(faults...)
}

// Stop kills every process and removes Dir, or with keepLogs only etcd's data.
func (c *Cluster) Stop(keepLogs bool) {
	if c.Kubelets != nil {
		c.Kubelets.Stop()
	}
	for _, process := range slices.Backward(c.started()) {
		process.Kill()
	}
	waste := c.Dir
	if keepLogs {
		waste = filepath.Join(c.Dir, etcdData)
	}
	if err := os.RemoveAll(waste); err != nil {
		klog.Background().Error(err, "Cannot remove the cluster's files")
	}
}

func (c *Cluster) started() []*Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.processes)
}
